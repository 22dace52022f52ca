#include "rules/flow_ends.h"

/* Either an origin, or a step after its parent. */
struct flow {
    flow_scope *scope;
    size_t references;
    lineage lineage;
    flow *parent;
    size_t step_count; /* from the origin on */
    step step;
    void *argument;
    argument_free *free;

    run *pattern; /* of the origin; for a reader's, `own` */
    const reader_ops *reader;
    struct {
        run run;
        endpoint source;
    } * own;
};

static const node operator_node = {.name = "rule", .kind = NODE_STORE};
static const node sink_node = {.name = "rule", .kind = NODE_STORE};

flow *flow_retain(flow *self) {
    self->references++;
    return self;
}

void flow_release(flow *self) {
    while (self && !--self->references) {
        flow *parent = self->parent;
        if (self->own) {
            run_release(&self->own->run);
            endpoint_release(&self->own->source);
        }
        if (self->free)
            self->free(self->argument);
        memory_free(self->own);
        memory_free(self);
        self = parent;
    }
}

flow_scope *flow_scope_of(const flow *self) {
    return self->scope;
}

bool flow_is_read_once(const flow *self) {
    return endpoint_format(self->pattern->source)->read_once;
}

lineage flow_lineage(const flow *self) {
    return self->lineage;
}

static flow *flow_new(flow_scope *scope, void *argument, argument_free *free) {
    flow *self = memory_new(1, sizeof *self);
    if (self)
        *self = (flow){scope, 1, scope->lineage, .argument = argument, .free = free};
    else if (free)
        free(argument);
    return self;
}

status flow_deliver(flow *self, status result, flow **out) {
    if (result)
        flow_release(self);
    else
        *out = self;
    return result;
}

status flow_from_source(flow_scope *scope, run *pattern, flow **out, error *err) {
    scope->lineage =
        (lineage){endpoint_format(pattern->source), 1ULL << scope->source_count++ % 64};
    if (!(*out = flow_new(scope, NULL, NULL)))
        return FAIL_MEMORY(err);
    (*out)->pattern = pattern;
    (*out)->step_count = pattern->step_count;
    return STATUS_OK;
}

status flow_from_reader(flow_scope *scope, const reader_ops *ops, void *argument,
                        argument_free *free, flow **out, error *err) {
    flow *self = flow_new(scope, argument, free);
    if (!self || !(self->own = memory_new(1, sizeof *self->own)))
        return flow_deliver(self, FAIL_MEMORY(err), out);
    self->reader = ops;
    self->pattern = &self->own->run;
    self->pattern->source = &self->own->source;
    self->own->source = (endpoint){
        {{&operator_node}, 1}, .label = memory_copy_text(scope->label), .handle = argument};
    return flow_deliver(self, self->own->source.label ? STATUS_OK : FAIL_MEMORY(err), out);
}

void flow_set_rejects(flow *kept, const char *path, uint64_t most, bool checks_in_order) {
    kept->pattern->rejects_path = path;
    kept->pattern->most_rejects = most;
    kept->pattern->checks_in_order = checks_in_order;
}

status flow_add_step(flow *in, const step_ops *ops, void *argument, argument_free *free, flow **out,
                     error *err) {
    flow *self = flow_new(in->scope, argument, free);
    if (!self)
        return FAIL_MEMORY(err);
    if (in->step_count < LIMIT_STEPS)
        self->parent = flow_retain(in);
    else if (flow_keep(in, &self->parent, err))
        return flow_deliver(self, error_failed(err->code), out);
    self->step = (step){ops, argument, in->scope->label};
    self->step_count = self->parent->step_count + 1;
    self->pattern = self->parent->pattern;
    self->reader = self->parent->reader;
    return flow_deliver(self, STATUS_OK, out);
}

status flow_repeatable(flow *in, flow **out, error *err) {
    const node *format = endpoint_format(in->pattern->source);
    /* A database may have changed by then, and rejects would be written twice. */
    if (format->store_symbol || format->on_server || format->read_once || in->pattern->rejects_path)
        return flow_keep(in, out, err);
    *out = flow_retain(in);
    return STATUS_OK;
}

/* NULL if rows or columns that the caller does not need may matter to somebody else. */
static options *hints_of(const flow *in, const char *name) {
    options *hints = &in->pattern->source->options;
    if (in->pattern->step_count || in->scope->rehearsal || option_text(hints, name, NULL))
        return NULL;
    for (; in->references == 1; in = in->parent)
        if (!in->parent || !in->step.ops->keeps_columns || in->step.ops->in_order)
            return in->parent ? NULL : hints;
    return NULL;
}

status flow_hint_filter(flow *in, const char *condition, error *err) {
    options *hints = hints_of(in, "filter");
    if (!hints)
        return STATUS_OK;
    endpoint_forget(in->pattern->source);
    return options_add(hints, "filter", condition, err);
}

status flow_hint_columns(flow *in, const name_list *names, error *err) {
    options *hints = in->parent ? NULL : hints_of(in, "columns");
    if (!hints)
        return STATUS_OK;
    endpoint_forget(in->pattern->source);
    for (size_t i = 0; i < names->count; i++)
        TRY(options_add(hints, "columns", names->names[i], err));
    return options_add(hints, "columns-may-lack", "true", err);
}

static status prepare(flow_run *self, flow *in, const writer_ops *sink, error *err) {
    const run *pattern = in->pattern;
    flow_scope *scope = in->scope;
    run *plan = &self->run;
    const node *batches = graph_node_named(scope->graph, "batches", strlen("batches"));
    self->from = flow_retain(in);
    self->graph = *scope->graph;
    self->edges[0] = (edge){"rule.read", &operator_node, batches, 1, .reader = in->reader};
    self->edges[1] = (edge){"rule.write", batches, &sink_node, 1, .writer = sink};
    self->sink = (endpoint){{{sink ? &sink_node : batches}, 1},
                            .label = (char *)scope->label,
                            .location = scope->target_path,
                            .descriptor = -1};
    *plan = (run){.job = scope->job,
                  .graph = &self->graph,
                  .source = pattern->source,
                  .target = &self->sink,
                  .mode = pattern->mode,
                  .pins = pattern->pins,
                  .step_count = in->step_count,
                  .via = pattern->via,
                  .first_format = in->lineage.format,
                  .rejects_path = pattern->rejects_path,
                  .most_rejects = pattern->most_rejects,
                  .checks_in_order = pattern->checks_in_order,
                  .dry = scope->dry || scope->rehearsal,
                  .without_rows = scope->rehearsal && !in->reader,
                  .settles_first = scope->rehearsal == REHEARSAL_SETTLED};
    memcpy(plan->steps, pattern->steps, sizeof plan->steps);
    for (const flow *each = in; each->parent; each = each->parent) {
        plan->steps[each->step_count - 1] = each->step;
        plan->ignores_hints |= !each->step.ops->keeps_columns;
        if (!each->step.ops->takes_cells)
            plan->via = batches;
    }
    for (size_t i = 0; i < pattern->excluded_count; i++)
        run_exclude(plan, pattern->excluded[i]);
    return graph_add(&self->graph, &(converter){(const node *const[]){NULL}, self->edges}, err);
}

/* Leaves in the origin what its reading found, so that an edge that declined is not tried again. */
status flow_run_conclude(flow_run *self, error *err) {
    run *pattern = self->from->pattern;
    run *done = &self->run;
    for (size_t i = 0; i < done->excluded_count; i++)
        if (done->reasons[i] && !edge_writes(done->excluded[i]))
            TRY(run_exclude_for(pattern, done->excluded[i], done->reasons[i], err));
    if (self->from->scope->rehearsal)
        return STATUS_OK;
    job_keep_notes(done->job);
    pattern->passes += done->passes;
    options_release(&pattern->dialect);
    pattern->dialect = done->dialect;
    done->dialect = (options){0};
    pattern->route = (route){.fetch = done->route.fetch};
    for (size_t i = 0; i < done->route.count && !edge_writes(done->route.edges[i]); i++)
        pattern->route.edges[pattern->route.count++] = done->route.edges[i];
    pattern->rows_read = done->rows_read;
    pattern->rows_rejected = done->rows_rejected;
    pattern->bytes_read = done->bytes_read;
    return STATUS_OK;
}

void flow_run_release(flow_run *self) {
    run_release(&self->run);
    flow_release(self->from);
}

static void flow_run_free(flow_run *self) {
    flow_run_release(self);
    memory_free(self);
}

/* A run that has nothing to commit is freed. The others keep no flow, and so no operator's rows. */
static status stage(flow_run *self, status prepared, bool has_target, error *err) {
    flow_scope *scope = self->from->scope;
    status result = prepared ? prepared : run_stage(&self->run, err);
    if (!result)
        result = flow_run_conclude(self, err);
    if (result || scope->rehearsal || !(has_target || self->run.rejects_path)) {
        flow_run_free(self);
        return result;
    }
    if (self->from->reader)
        self->run.source = NULL;
    flow_release(self->from);
    self->from = NULL;
    self->earlier = scope->staged;
    scope->staged = self;
    return STATUS_OK;
}

status flow_drain(flow *in, const writer_ops *sink, void *argument, error *err) {
    flow_run *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    status prepared = prepare(self, in, sink, err);
    self->sink.handle = argument;
    return stage(self, prepared, false, err);
}

/* After a rule that has read all of the source, the target's rejects go to the source's file too.
 * Returns the run that has that file, if any. */
static run *follow_rejects(run *self, const run *pattern, const flow_scope *scope) {
    if (self->rejects_path || !pattern->rejects_path)
        return NULL;
    self->rejects_path = pattern->rejects_path;
    self->most_rejects = pattern->most_rejects;
    flow_run *earlier = scope->staged;
    while (earlier && earlier->run.rejects_path != pattern->rejects_path)
        earlier = earlier->earlier;
    self->rejects_before = earlier ? &earlier->run : NULL;
    return earlier ? &earlier->run : NULL;
}

status flow_stage(flow *in, const run *pattern, flow_run **out, error *err) {
    flow_scope *scope = in->scope;
    flow_run *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    status prepared = prepare(self, in, NULL, err);
    self->run.target = pattern->target;
    self->run.mode = pattern->mode;
    for (size_t i = 0; i < pattern->excluded_count; i++)
        run_exclude(&self->run, pattern->excluded[i]);
    run *before = follow_rejects(&self->run, pattern, scope);
    TRY(stage(self, prepared, true, err));
    if (before) {
        before->rows_rejected = self->run.rows_rejected;
        self->run.rows_rejected = 0;
    }
    *out = scope->rehearsal ? NULL : scope->staged;
    return STATUS_OK;
}

status flow_commit_rejects(flow_scope *self, error *err) {
    for (flow_run *each = self->staged; each; each = each->earlier)
        TRY(run_commit_rejects(&each->run, err));
    return STATUS_OK;
}

void flow_avoid_edge(flow *self, const edge *unwanted) {
    run_exclude(self->pattern, unwanted);
}

void flow_scope_release(flow_scope *self) {
    while (self->staged) {
        flow_run *latest = self->staged;
        self->staged = latest->earlier;
        flow_run_free(latest);
    }
}

status flow_run_discover(flow_run *self, flow *in, error *err) {
    TRY(prepare(self, in, NULL, err));
    /* Rows that are set aside have no say in the types, but they are written only with the rest. */
    self->run.dry = true;
    TRY(run_discover(&self->run, err));
    self->run.rows_read = in->pattern->rows_read;
    return flow_run_conclude(self, err);
}

status flow_schema(flow *in, field *out, error *err) {
    flow_run *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    status result = flow_run_discover(self, in, err);
    if (!result)
        result = field_set_type(out, &self->run.schema, err);
    flow_run_free(self);
    return result;
}
