/* Tells rows apart by some of their columns, and counts the rows of each kind. */
#ifndef INTO_RULES_SHAPE_GROUPS_H
#define INTO_RULES_SHAPE_GROUPS_H

#include "rules/rule.h"

/* Zeroed, it has no columns, and all rows have the empty key. */
typedef struct column_list {
    size_t *positions;
    size_t count;
} column_list;

/* `names` may be NULL. Release the list also after a failure. */
MUST_USE status column_list_find(column_list *self, const field *table, const setting *names,
                                 error *err);
/* Sets `key` to bytes that only rows which agree in those columns share. */
MUST_USE status column_list_key(const column_list *self, const batch *rows, size_t row, buffer *key,
                                error *err);
void column_list_release(column_list *self);

typedef struct stratum {
    char *key;
    uint64_t row_count;
} stratum;

/* Starts zeroed. */
typedef struct strata {
    const setting *names;
    column_list columns;
    buffer key;
    name_index index; /* from keys to places in `list` */
    buffer list;      /* of stratum, in the order of their first rows */
    uint64_t row_count;
} strata;

/* Reads the flow. Without `names` all rows are of one stratum. Release it also after a failure. */
MUST_USE status strata_count(strata *self, flow *rows, const setting *names, error *err);
void strata_release(strata *self);

#endif
