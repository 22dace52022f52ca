/* Batches that are set aside in a spill as they are, to be read again in order. */
#ifndef INTO_RULES_SPILL_SHELF_H
#define INTO_RULES_SPILL_SHELF_H

#include "rules/flow.h"
#include "rules/spill/spill.h"

/* A zeroed shelf may be released. */
typedef struct shelf {
    spill spill;
    field schema;
    buffer items;
    uint64_t row_count;
} shelf;

/* A zeroed lane is ready. */
typedef struct shelf_lane {
    buffer bytes;
    buffer items; /* what is put, and not yet in its place */
    batch rows;
    size_t index;       /* of the batch that is claimed */
    uint64_t first_row; /* of that batch */
} shelf_lane;

typedef struct shelf_cursor {
    size_t index;
    uint64_t row;
} shelf_cursor;

/* Empties the shelf for rows of this schema, which it copies. */
MUST_USE status shelf_start(shelf *self, job *owner, const field *schema, error *err);
/* Any thread. The rows have values. */
MUST_USE status shelf_put(shelf *self, shelf_lane *lane, const batch *rows, error *err);
/* In order: places what the lane has put after all that is there. */
MUST_USE status shelf_place(shelf *self, shelf_lane *lane, error *err);
/* Both of the above. */
MUST_USE status shelf_add(shelf *self, const batch *rows, error *err);
/* The halves of a reader. The rows are then in the lane, and in the piece. */
void shelf_claim(const shelf *self, shelf_cursor *at, shelf_lane *lane, piece *next);
MUST_USE status shelf_decode(const shelf *self, shelf_lane *lane, piece *next, error *err);
void shelf_lane_release(void *lane);
void shelf_release(shelf *self);

/* Moves the contents to a flow that replays them, and leaves the shelf zeroed. */
MUST_USE status shelf_replay(shelf *self, flow_scope *scope, flow **out, error *err);

#endif
