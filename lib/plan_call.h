/* A plan at work, within one request. */
#ifndef INTO_LIB_PLAN_CALL_H
#define INTO_LIB_PLAN_CALL_H

#include "lib/request.h"
#include "rules/flow_ends.h"
#include "rules/plan/plan.h"

/* What one rule reads or writes. */
typedef struct plan_end {
    const rule *rule;
    request *request; /* the whole one, or a part that the end owns */
    bool is_target;
    char *place; /* the same for all ends in one file or database; NULL for a stream */
    struct plan_end *earlier_write; /* the latest one at that place */
    bool is_written_too;            /* the plan writes at that place, before or after */
    session *session;               /* owned by the first write at a place */
    flow_run *staged;
    bool committed;
    struct plan_end *next;
} plan_end;

static inline endpoint *endpoint_of(const plan_end *self) {
    return self->is_target ? &self->request->target : &self->request->source;
}

static inline bool is_database(const plan_end *self) {
    return endpoint_format(endpoint_of(self))->store_symbol;
}

typedef struct plan_call {
    request *whole;
    const into_context *context;
    setting document;
    setting values;    /* of {context.X} */
    setting variables; /* those of {env.X} that the request sets */
    char *scratch_folder;
    rule_plan plan;
    plan_end *ends; /* in the order of the rules */
    name_list rejects_places;
    buffer checks; /* a pointer for each CheckRule: see lib/plan_check.c */
    void *found;   /* see plan_call_inspect() */
} plan_call;

/* Runs the request's "plan". */
MUST_USE status plan_call_run(request *self, const cJSON *document, const into_context *context,
                              cJSON *out, error *err);
/* These are run_convert() and run_discover() for a request that has been read and has rules. */
MUST_USE status plan_call_convert(request *self, const into_context *context, error *err);
MUST_USE status plan_call_discover(request *self, const into_context *context, error *err);
/* Gives the rows of such a request to a final rule that leaves its result in `found`. Nothing is
 * written. */
MUST_USE status plan_call_inspect(request *self, const into_context *context, const rule_kind *last,
                                  void *found, error *err);

/* lib/plan_values.c: sets `values` and `variables` from the document and the request. */
MUST_USE status plan_values_read(plan_call *self, const cJSON *given, error *err);
/* Appends the text with its {context.X} and {env.X} filled in. */
MUST_USE status plan_values_fill(plan_call *self, const char *text, buffer *out, error *err);
void plan_values_release(plan_call *self);
/* NULL if there is no memory. With `as_text` a number becomes a string, and keeps its digits. */
cJSON *setting_to_json(const setting *self, bool as_text);

/* lib/plan_options.c: appends the rules that options such as --sort stand for. */
MUST_USE status plan_options_add(plan_call *self, size_t *table, error *err);

/* lib/plan_rules.c: the rules that read and write. The last two use the request's own ends. */
extern const rule_kind *const plan_end_rules[];
extern const rule_kind read_rule, write_rule, request_source_rule, request_target_rule;
extern const rule_kind check_rule;
/* Whether some CheckRule sets rows aside, or compares them with each other. */
bool plan_checks_span_rows(const plan_call *self);
void plan_checks_release(plan_call *self);

/* lib/plan_places.c: sets the place of the latest end, and refuses what the plan could not do
 * there. */
MUST_USE status plan_end_locate(plan_call *call, plan_end *self, error *err);
/* Refuses a file of rejects that the plan uses otherwise. */
MUST_USE status plan_claim_rejects(plan_call *self, const char *path, error *err);
/* Whether it is in the folder that lasts for the run. */
bool plan_end_is_scratch(const plan_end *self);
/* For two ends in one database. */
bool plan_end_may_share_table(const plan_end *self, const plan_end *target);
/* Always fails: the end cannot follow that write. */
MUST_USE status plan_end_refuse_after(const plan_end *self, const plan_end *earlier, error *err);

/* lib/plan_ends.c. Without a `document`, the end is the request's own. */
MUST_USE status plan_end_add(const rule *owner, const cJSON *document, bool is_target, error *err);
/* A rule's `apply`, for one that has added an end. */
MUST_USE status plan_end_read(const rule *owner, flow *const *inputs, flow **outputs, error *err);
MUST_USE status plan_end_write(const rule *owner, flow *const *inputs, flow **outputs, error *err);
MUST_USE status plan_ends_commit(plan_call *self, error *err);
/* After the plan's release. */
void plan_ends_release(plan_call *self);

#endif
