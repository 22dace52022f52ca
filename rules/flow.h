/* A flow is a table that is not read until somebody asks: an origin, and the steps after it.
 * Reading one is a run of the graph, so rows go through all its steps on every core, and start over
 * when a source of text corrects its guess.
 *
 * Flows are counted references. Each function borrows `in`, and gives the caller one reference to
 * `*out`, which stays NULL after a failure. One thread uses them, outside of any pipeline. */
#ifndef INTO_RULES_FLOW_H
#define INTO_RULES_FLOW_H

#include "graph/run.h"

typedef struct flow flow;

typedef enum rehearsal {
    REHEARSAL_NONE,
    REHEARSAL_GUESSED, /* sources give no rows, and their schemas may be guesses */
    REHEARSAL_SETTLED, /* sources give no rows, but their true schemas */
} rehearsal;

/* Where rows have come from. */
typedef struct lineage {
    const node *format; /* of the first source, by which some targets read text */
    uint64_t sources;   /* a bit for each; past 64 they share them */
} lineage;

/* What the flows of one plan share. It outlives them. */
typedef struct flow_scope {
    job *job;
    const graph *graph;
    const char *label; /* of the rule at work; what it adds keeps the label for its failures */
    rehearsal rehearsal;
    bool dry;
    char *target_path; /* may be NULL; a source of many files leaves it out, as in any conversion */
    lineage lineage;   /* of the inputs of the rule at work */
    unsigned source_count;
    struct flow_run *staged; /* the runs that wait to be committed, the latest first */
    struct rule_part *parts; /* see rule_apply_part() */
} flow_scope;

flow *flow_retain(flow *self);
/* `self` may be NULL. */
void flow_release(flow *self);

/* Gives the reference to `*out` if `result` is STATUS_OK, and else releases it. Returns `result`.
 */
MUST_USE status flow_deliver(flow *self, status result, flow **out);

/* Frees an argument. It runs once the flow that took it is gone, or at once if there is none. */
typedef void argument_free(void *argument);

/* The step finds `argument` in its `stepping`. It is opened anew for each reading. `free` may be
 * NULL. */
MUST_USE status flow_add_step(flow *in, const step_ops *ops, void *argument, argument_free *free,
                              flow **out, error *err);
/* A flow of batches from a reader, which finds `argument` in `reading.source->handle`. It must give
 * the same rows each time that it is opened, and may be open twice at once. */
MUST_USE status flow_from_reader(flow_scope *scope, const reader_ops *ops, void *argument,
                                 argument_free *free, flow **out, error *err);
/* Reads the flow into a sink, which gets batches and finds `argument` in `writing.target->handle`.
 * A sink has no `commit`. If the reading starts over, the sink is closed without `finish`, and
 * opened again, perhaps with another schema. The schema that `start` gets is gone after `close`. */
MUST_USE status flow_drain(flow *in, const writer_ops *sink, void *argument, error *err);
/* Sets a zeroed field to the true schema, at the cost of a pass over text that no pass has seen. */
MUST_USE status flow_schema(flow *in, field *out, error *err);

/* Reads the flow once, and gives one that replays its rows from memory or a scratch file. */
MUST_USE status flow_keep(flow *in, flow **out, error *err);
/* For reading more than once: the flow itself if that is safe, as for a file; else flow_keep(). */
MUST_USE status flow_repeatable(flow *in, flow **out, error *err);

/* Tells the source of rows that will be dropped anyway, in the syntax of --filter. It does nothing
 * if others have references to `in`, or if a step on the way might mind. */
MUST_USE status flow_hint_filter(flow *in, const char *condition, error *err);

/* Whether a second reading may cost money, or find the rows gone. */
bool flow_is_read_once(const flow *self);
flow_scope *flow_scope_of(const flow *self);
/* Two flows with a source in common must not be open at once. */
lineage flow_lineage(const flow *self);

#endif
