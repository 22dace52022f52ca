/* One conversion: route, move the rows, commit; and start over when an edge declines or a reader
 * corrects its guess. */
#ifndef INTO_GRAPH_RUN_H
#define INTO_GRAPH_RUN_H

#include "graph/route.h"
#include "graph/stage.h"

#define LIMIT_STEPS 32

/* A change that the request asks for, whatever the route. */
typedef struct step {
    const step_ops *ops;
    const void *argument;
    const char *label; /* names it in its failures; may be NULL */
} step;

typedef struct run {
    job *job;
    const graph *graph;
    endpoint *source;
    endpoint *target; /* for run_discover(), just a node of rows */
    if_exists mode;
    const field *pins;
    step steps[LIMIT_STEPS];
    size_t step_count;
    const node *via; /* where the steps run; NULL for right after the reader */

    const char *rejects_path; /* where rows with faults go; NULL makes them failures */
    uint64_t most_rejects;
    const struct run *rejects_before; /* may be NULL; a staged run whose rejects these follow */
    bool checks_in_order;             /* a step finds faults only in its turn */
    bool dry;           /* everything is done but the commit, and a stream gets nothing */
    bool without_rows;  /* a dry run that only opens and finishes its stages */
    bool settles_first; /* no stage but the reader sees a guessed schema */
    bool ignores_hints; /* the source's columns are not the target's, so its types say nothing */

    /* Those that the request rules out have no reason; those that declined have one. */
    const edge *excluded[LIMIT_EDGES];
    char *reasons[LIMIT_EDGES];
    size_t excluded_count;

    /* If the source is a rule's output, the format that its rows were first read from. */
    const node *first_format;

    /* Results. */
    route route;
    field schema;
    options dialect;
    uint64_t rows_read; /* SIZE_UNKNOWN if run_discover() had no need to count them */
    uint64_t rows_written;
    uint64_t rows_rejected;
    uint64_t bytes_read;
    uint64_t bytes_written;
    unsigned passes;      /* how often the source was opened */
    unsigned pass_number; /* from 1, and new for each pass within the job */
    bool skipped;
    bool appended; /* to a file that had bytes */
    struct pass *staged;
} run;

/* Finds the cheapest route between the stacks whose edges pass their checks. */
MUST_USE status run_find_route(run *self, const stack *from, const stack *to, const node *via,
                               route *out, error *err);
/* Sets `route`, and touches no data. */
MUST_USE status run_route(run *self, error *err);
/* Sets `schema` and `dialect`, reading as much as it takes to be sure of them. */
MUST_USE status run_discover(run *self, error *err);
/* After a failure the target is as it was, unless it is a stream. */
MUST_USE status run_convert(run *self, error *err);
/* run_convert() in two halves, so that several runs can commit together. Releasing the run between
 * them rolls it back, except for what it did in a session, which is that session's to undo. */
MUST_USE status run_stage(run *self, error *err);
MUST_USE status run_commit(run *self, error *err);
/* The rejects of a staged run have a commit of their own. */
MUST_USE status run_commit_rejects(run *self, error *err);
/* Deletes the target. */
MUST_USE status run_drop(run *self, error *err);
/* Asks the target what became of the commit that gave this receipt. */
MUST_USE status run_settle(run *self, const char *receipt, commit_fate *out, error *err);

static inline const node *run_source_format(const run *self) {
    return self->first_format ? self->first_format : endpoint_format(self->source);
}

void run_exclude(run *self, const edge *unwanted);
/* For an edge that has declined in another run. */
MUST_USE status run_exclude_for(run *self, const edge *unwanted, const char *reason, error *err);
void run_release(run *self);

/* Completes a failure of a stage: it happened on this edge (may be NULL), at this endpoint. */
static inline status blame(status result, const edge *along, const endpoint *at, error *err) {
    if (result == STATUS_UNIMPLEMENTED && !err->declined_by)
        err->declined_by = along;
    if (result && result != STATUS_CANCELLED && !*err->place && at->label)
        error_at_place(err, at->label);
    return result;
}

#endif
