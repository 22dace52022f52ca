/* A join first reads its held side. If that fits in memory the other side looks its rows up in a
 * hash table; else both are sorted by key. Either way gives the same rows in the same order. */
#ifndef INTO_RULES_WHOLE_JOIN_H
#define INTO_RULES_WHOLE_JOIN_H

#include "rules/whole/join_columns.h"
#include "rules/whole/join_table.h"

/* The held side, once it is read. A zeroed one may be released. */
typedef struct held_rows {
    const rule *asked;
    join_side side;
    bool is_sorted;
    join_table table; /* all of them, unless they are in the sorter */
    sorter *by_key;   /* borrowed; there the tag of a held record is NO_RECORD */
} held_rows;

/* Each takes what it needs of `held`, and leaves the rest to be released. The first sets
 * `is_sorted` and gives no flow if the table leaves too little memory to read the other side. */
MUST_USE status join_by_hash(held_rows *held, flow *probing, flow **out, error *err);
MUST_USE status join_by_sort(held_rows *held, flow *probing, flow **out, error *err);

#endif
