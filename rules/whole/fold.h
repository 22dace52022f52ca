/* One aggregation of one column, for many groups at once. The values of a group are taken in the
 * order of their rows, so no result depends on how the rows were cut into batches. Null and NaN
 * count as missing. */
#ifndef INTO_RULES_WHOLE_FOLD_H
#define INTO_RULES_WHOLE_FOLD_H

#include "core/column.h"

typedef enum fold_kind {
    FOLD_COUNT, /* of rows; it has no values */
    FOLD_PRESENT,
    FOLD_SUM,
    FOLD_MEAN,
    /* These pick one of the values. */
    FOLD_MIN,
    FOLD_MAX,
    FOLD_FIRST,
    FOLD_LAST,
    /* These make lists, and need the rows of a group to come together. */
    FOLD_LIST,
    FOLD_ALL, /* with the missing values */
} fold_kind;

static inline bool fold_is_pick(fold_kind kind) {
    return kind >= FOLD_MIN && kind <= FOLD_LAST;
}

/* A zeroed fold may be started or released. */
typedef struct fold {
    fold_kind kind;
    const field *type; /* of the values */
    buffer states;
    column held; /* values that were picked or listed */
    size_t tidy_bytes;
    buffer present, words, rows;
} fold;

/* Sets a field without a type to that of the results, or refuses the values' type. */
MUST_USE status fold_result_type(fold_kind kind, const field *values, field *out, error *err);

/* Forgets all groups. */
MUST_USE status fold_start(fold *self, fold_kind kind, const field *type, error *err);
/* New groups start empty. */
MUST_USE status fold_grow(fold *self, size_t group_count, error *err);
/* Adds `length` rows, each to its group. */
MUST_USE status fold_add(fold *self, const column *values, const uint32_t *groups, size_t length,
                         error *err);
/* Fills an empty column with the result of each group. The fold is then fit only to be started. */
MUST_USE status fold_finish(fold *self, column *to, error *err);
size_t fold_size_bytes(const fold *self);
void fold_release(fold *self);

/* A group that is not a list can move to another fold as one row and a few bytes: that fold loads
 * the bytes into an empty group, and then adds the row as the group's first. */
MUST_USE status fold_save_rows(fold *self, size_t first, size_t count, column *to, error *err);
void fold_save(const fold *self, size_t group, buffer *to);
/* Returns the end of the bytes. */
const char *fold_load(fold *self, size_t group, const char *from);

#endif
