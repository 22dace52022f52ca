/* Turns a request's JSON into a run. */
#ifndef INTO_LIB_REQUEST_H
#define INTO_LIB_REQUEST_H

#include <cjson/cJSON.h>

#include "graph/run.h"
#include "lib/into.h"
#include "lib/schema_file.h"
#include "rules/steps.h"

/* Options that lib/split/ takes out of a request before that is read. */
#define SPLIT_OPTIONS "split-size split-by split-rows"
#define SPARK_OPTIONS "master spark-conf executor-program work"

typedef enum request_shape {
    NEEDS_SOURCE = 1,
    NEEDS_TARGET = 2,
    NEEDS_PLAN = 4,
    TAKES_RULES = 8 /* the command heeds `has_rules` */
} request_shape;

/* Starts zeroed, but for the node and `handle` of a target in this process. It must not move. */
typedef struct request {
    graph graph;
    options general;
    options specific; /* for the formats, not yet given to a side */
    job job;
    bool job_started;
    endpoint source;
    endpoint target;
    given_schema schema;
    wanted_types types;
    run run;
    const char *plan_text; /* borrowed; if it is set, the file of --plan is not read */
    bool keeps_rows;       /* the source's, which cannot be read again; it then `has_rules` */
    bool has_rules;        /* the run lacks them, --filter and --columns too: see lib/plan_call.h */
} request;

/* `shape` has the request_shape bits of the command. Release the request also after a failure. */
MUST_USE status request_read(request *self, const cJSON *document, int shape,
                             const into_context *context, error *err);
/* Only its first half: reads the options and starts the job, but leaves the endpoints alone. */
MUST_USE status request_start(request *self, const cJSON *document, int shape,
                              const into_context *context, error *err);
/* Reads a conversion that runs within another request's job. */
MUST_USE status request_read_part(request *self, job *owner, const cJSON *document, int shape,
                                  const into_context *context, error *err);
/* Refuses each general option that is not among the words of `allowed`. */
MUST_USE status request_refuse_options(const request *self, const char *allowed, const char *user,
                                       error *err);
non_finite_policy request_non_finite(const request *self);
const char *request_mode_name(if_exists mode);
void request_release(request *self);

#endif
