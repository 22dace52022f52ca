/* The first half of a route at work: a source's layers, its reader and the steps. */
#ifndef INTO_GRAPH_INFLOW_H
#define INTO_GRAPH_INFLOW_H

#include "graph/run.h"

typedef struct inflow_step {
    const step_ops *ops;
    const edge *edge; /* NULL for a step of the request */
    stepping context;
    void *state;
    const char *label;
    uint64_t passed; /* pieces that are past it, if it works in order */
} inflow_step;

/* Must not move once it is open. */
typedef struct inflow {
    reading context;
    const field *schema; /* of the rows that come out */
    input *layers[LIMIT_STACK];
    size_t layer_count;
    const edge *edge;
    const reader_ops *reader;
    void *state;
    inflow_step steps[LIMIT_STEPS + LIMIT_ROUTE];
    size_t step_count;
    uint64_t claimed;
    pthread_mutex_t order_lock;
    pthread_cond_t order_changed;
} inflow;

/* The lanes of each stage, for one piece. A zeroed lane is ready, and then serves one inflow. */
typedef struct inflow_lane {
    piece piece;
    uint64_t sequence;
    size_t rows_read;
    size_t steps_taken;
    faults faults;
    batch original; /* a copy of the rows as read, if faults are tolerated and have no text */
    void *stages[1 + LIMIT_STEPS + LIMIT_ROUTE];
} inflow_lane;

/* Opens the route's edges up to its writer. The steps of `owner` are among them if `source` is
 * that run's own. Close the inflow also after a failure. */
MUST_USE status inflow_open(inflow *self, run *owner, endpoint *source, const route *way,
                            const field *hints, error *err);
/* These three are a pipeline's claim, work and turn. Afterwards the lane's piece has the rows. */
MUST_USE status inflow_claim(inflow *self, inflow_lane *lane, error *err);
MUST_USE status inflow_work(inflow *self, inflow_lane *lane, bool with_steps, error *err);
MUST_USE status inflow_turn(inflow *self, inflow_lane *lane, status outcome, error *err);
MUST_USE status inflow_finish(inflow *self, error *err);
/* Leaves the lane zeroed. */
void inflow_release_lane(const inflow *self, inflow_lane *lane);
/* After its lanes are released. A zeroed inflow may be closed. */
void inflow_close(inflow *self);

#endif
