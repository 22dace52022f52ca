/* Steps that reshape rows. They work at `fields` as well as at `batches`. */
#ifndef INTO_RULES_STEPS_H
#define INTO_RULES_STEPS_H

#include "graph/stage.h"

/* The `release` of a stage whose lane is a batch. */
void batch_lane_release(void *lane);

/* About the bytes that these rows take. */
size_t column_range_bytes(const column *from, size_t first, size_t end);

/* The lane of a step that drops rows. */
typedef struct row_choice {
    buffer rows;
    batch kept;
} row_choice;

/* Where to write the numbers of up to `count` rows; NULL if there is no memory. */
MUST_USE uint32_t *row_choice_room(row_choice *self, size_t count);
/* Leaves the piece with the first `count` of those, which are different and in order. */
MUST_USE status row_choice_keep(row_choice *self, size_t count, piece *next, error *err);
void row_choice_release(void *lane);

/* Turns the members of structs into columns with dotted names. It takes no argument. */
extern const step_ops flatten_step;

/* Keeps the columns that its argument, an `options`, lists under "columns", in that order. */
extern const step_ops select_step;

/* The argument of retype_step. */
typedef struct wanted_types {
    field pins;          /* see pin_find() */
    const field *layout; /* all the columns, in order; TYPE_NULL for what is kept as it is */
} wanted_types;

/* Gives columns the types that the user named, where the reader has not done so already. */
extern const step_ops retype_step;

#endif
