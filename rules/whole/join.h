/* A join first reads its held side. If that fits in memory the other side looks its rows up in a
 * hash table; else both are sorted by key. Either way gives the same rows in the same order. */
#ifndef INTO_RULES_WHOLE_JOIN_H
#define INTO_RULES_WHOLE_JOIN_H

#include "rules/whole/join_columns.h"

/* The tag of a held record in a sorter. A probing record's is the number of its row. */
#define HELD_TAG UINT64_MAX

/* The held side, once it is read. A zeroed one may be released. */
typedef struct held_rows {
    const rule *asked;
    join_side side;
    size_t room_bytes; /* that is left for a hash table */
    bool is_sorted;
    records kept;   /* all of them, unless they are in the sorter */
    sorter *by_key; /* borrowed */
} held_rows;

/* Each takes over the side and the records, and leaves the rest to be released. */
MUST_USE status join_by_hash(held_rows *held, flow *probing, flow **out, error *err);
MUST_USE status join_by_sort(held_rows *held, flow *probing, flow **out, error *err);

#endif
