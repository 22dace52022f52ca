/* Pulls the rows of a flow from within a reader, for rules that give more batches than they take,
 * or take two flows side by side. */
#ifndef INTO_RULES_CURSOR_H
#define INTO_RULES_CURSOR_H

#include "rules/flow_ends.h"

/* A failure waits for its turn, since its line is known only then. */
typedef struct cursor_lane {
    inflow_lane in;
    status outcome;
    error failure;
} cursor_lane;

/* Starts zeroed, and must not move. Close it also after a failure. */
typedef struct flow_cursor {
    flow_run reading;
    inflow in;
    cursor_lane own; /* for flow_cursor_next() */
    bool ended;
} flow_cursor;

/* For a reader's `open`. `in.schema` is then the true schema. The flow must be repeatable. */
MUST_USE status flow_cursor_open(flow_cursor *self, flow *rows, error *err);
/* The reader's claim, decode and absorb, on a lane of its own. `next` gets the claim and the rows.
 */
MUST_USE status flow_cursor_claim(flow_cursor *self, cursor_lane *lane, piece *next, error *err);
void flow_cursor_decode(flow_cursor *self, cursor_lane *lane, piece *next);
MUST_USE status flow_cursor_absorb(flow_cursor *self, cursor_lane *lane, error *err);
/* All three at once, in the place of those. The rows last until the next call; NULL at the end. */
MUST_USE status flow_cursor_next(flow_cursor *self, batch **rows, error *err);
MUST_USE status flow_cursor_finish(flow_cursor *self, error *err);
void flow_cursor_close(flow_cursor *self);

#endif
