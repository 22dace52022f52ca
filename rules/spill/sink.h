/* A shorter way to drain a flow, for operators whose state outlives the reading. */
#ifndef INTO_RULES_SPILL_SINK_H
#define INTO_RULES_SPILL_SINK_H

#include "rules/flow.h"

/* As those of `writer_ops`, but each gets the operator's own state. */
typedef struct sink_ops {
    size_t lane_size;
    /* Runs again if the reading starts over, and must then forget the rows so far. */
    status (*start)(void *self, const field *schema, error *err);
    status (*encode)(void *self, void *lane, batch *rows, error *err); /* may be NULL */
    status (*write)(void *self, void *lane, batch *rows, error *err);
    void (*release)(void *lane);
} sink_ops;

MUST_USE status sink_drain(flow *in, const sink_ops *ops, void *self, error *err);

#endif
