/* The columns of a join: their names and types, and how they come from those of its two sides. */
#ifndef INTO_RULES_WHOLE_JOIN_COLUMNS_H
#define INTO_RULES_WHOLE_JOIN_COLUMNS_H

#include "rules/whole/whole.h"

typedef enum side {
    SIDE_LEFT,
    SIDE_RIGHT
} side;

/* The `detail` of a kind of join. Rows come in the order of the probing side, and the other side is
 * the one that is held. */
typedef struct join_kind {
    side probing;
    bool keeps_probing; /* its rows without a match */
    bool keeps_held;    /* likewise; rows then come in the order of their keys */
} join_kind;

static inline const join_kind *join_kind_of(const rule *asked) {
    return asked->kind->detail;
}

/* What is known of one side. A zeroed one may be released. */
typedef struct join_side {
    field schema;
    size_t key_count;
    size_t *keys;         /* their positions */
    bool *has_values;     /* for each key of the held side: whether any row's is not null */
    record_format format; /* of the keys, and with `has_rows` of values and a tag too */
    field stored; /* those values: all columns but held keys that the other side's stand for */
} join_side;

MUST_USE status join_side_start(join_side *self, const rule *asked, side which, const field *schema,
                                bool has_rows, error *err);
void join_side_release(join_side *self);

/* A zeroed one may be released. */
typedef struct join_columns {
    const rule *asked;
    const join_side *sides[2];
    size_t *twins; /* for each left column, the right key that it stands for too, or NAME_ABSENT */
    bool *is_twin; /* for each right column */
} join_columns;

/* Replaces the columns of `result`. It borrows the sides, of which the held one is read already. */
MUST_USE status join_columns_start(join_columns *self, const rule *asked, const join_side *probing,
                                   const join_side *held, field *result, error *err);
/* Refuses probing rows whose keys are text where the other side's are not. */
MUST_USE status join_columns_check(const join_columns *self, const batch *probing, error *err);
/* Takes the stored columns of two batches of one length into `to`, which is zeroed or of that
 * schema. */
MUST_USE status join_columns_fill(const join_columns *self, batch *probing, batch *held,
                                  const field *result, batch *to, error *err);
void join_columns_release(join_columns *self);

MUST_USE status join_check(const rule *asked, error *err);
MUST_USE status join_need(const rule *asked, column_need *need, error *err);

#endif
