/* Where flows meet the sources and targets of a request. */
#ifndef INTO_RULES_FLOW_ENDS_H
#define INTO_RULES_FLOW_ENDS_H

#include "graph/inflow.h"
#include "graph/store.h"
#include "rules/flow.h"

/* One reading of a flow. It must not move. */
typedef struct flow_run {
    run run;
    flow *from;
    graph graph; /* the scope's, with the edges of an operator's reader and sink */
    edge edges[3];
    endpoint sink;
    struct flow_run *earlier;
} flow_run;

/* `pattern` has the source, its pins, its steps, its rejects and the edges to avoid. It outlives
 * the flow, and gets the figures of the latest reading. */
MUST_USE status flow_from_source(flow_scope *scope, run *pattern, flow **out, error *err);
/* As flow_hint_filter(): the source may leave out the columns that are not among these. */
MUST_USE status flow_hint_columns(flow *in, const name_list *names, error *err);
/* Sets rows aside that fail in the steps after `kept`, which flow_keep() has just given. */
void flow_set_rejects(flow *kept, const char *path, uint64_t most, bool checks_in_order);
/* Writes the flow to the target of `pattern`, in its mode, all but the commit. The scope owns
 * `*out`, which is NULL after a rehearsal. */
MUST_USE status flow_stage(flow *in, const run *pattern, flow_run **out, error *err);
MUST_USE status flow_commit_rejects(flow_scope *self, error *err);
/* Rolls back what is staged and not committed. */
void flow_scope_release(flow_scope *self);

/* Prepares a zeroed reading that has no target, for a caller who pulls its inflow. */
MUST_USE status flow_run_discover(flow_run *self, flow *in, error *err);
/* Leaves the figures of that reading in the flow's origin. */
MUST_USE status flow_run_conclude(flow_run *self, error *err);
void flow_run_release(flow_run *self);
/* For later readings of the flow. */
void flow_avoid_edge(flow *self, const edge *unwanted);

#endif
