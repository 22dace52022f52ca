#include "lib/request.h"

#include <stdio.h>

#include "converters/arrow/process.h"
#include "converters/files/files.h"
#include "converters/registry.h"
#include "converters/rows/rows.h"
#include "graph/store.h"
#include "lib/connection.h"
#include "lib/option_table.h"
#include "lib/schema_file.h"
#include "lib/uri.h"
#include "rules/filter.h"

_Static_assert((int)INTO_ROOT_ANYWHERE == (int)ROOT_ANYWHERE &&
                   (int)INTO_ROOT_NOWHERE == (int)ROOT_NOWHERE,
               "the public values are the job's");

static status add_text(request *self, const char *name, const char *value, error *err) {
    name = !strcmp(name, "select") ? "columns" : !strcmp(name, "where") ? "filter" : name;
    const option_spec *general = strcmp(name, "compression") ? option_general(name) : NULL;
    return general ? options_add_checked(&self->general, general, value, err)
                   : options_add(&self->specific, name, value, err);
}

static status add_names(request *self, const char *name, const char *text, error *err) {
    name_list list = {0};
    status result = name_list_parse(&list, text, err);
    for (size_t i = 0; !result && i < list.count; i++)
        result = add_text(self, name, list.names[i], err);
    name_list_release(&list);
    return result;
}

static status add_value(request *self, const char *name, const cJSON *value, error *err) {
    char number[32];
    snprintf(number, sizeof number, "%.0f", value->valuedouble);
    if (cJSON_IsString(value))
        return add_text(self, name, value->valuestring, err);
    if (cJSON_IsBool(value))
        return add_text(self, name, cJSON_IsTrue(value) ? "true" : "false", err);
    if (cJSON_IsNumber(value) && value->valuedouble < 1e18 && value->valuedouble >= 0 &&
        value->valuedouble == (double)(int64_t)value->valuedouble)
        return add_text(self, name, number, err);
    return FAIL(err, STATUS_USAGE, "the option %s takes text, a whole number, true or false", name);
}

static status add_option(request *self, const cJSON *given, error *err) {
    char name[64];
    const option_spec *spec;
    snprintf(name, sizeof name, "%s", given->string);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    /* A document, in the place of columns, is for the server that sorts by it. */
    if (!strcmp(name, "sort") && cJSON_IsString(given) &&
        given->valuestring[strspn(given->valuestring, " ")] == '{')
        snprintf(name, sizeof name, "from-sort");
    TRY(option_lookup(&self->graph, name, &spec, err));
    if (cJSON_IsNull(given))
        return STATUS_OK;
    if (!strcmp(name, "schema") && !cJSON_IsString(given))
        return schema_from_json(given, &self->schema, err);
    if (option_may_stand_alone(spec) && cJSON_IsBool(given))
        return cJSON_IsTrue(given) ? add_text(self, name, "*", err) : STATUS_OK;
    if (spec->value && strstr(spec->value, ",...") && cJSON_IsString(given))
        return add_names(self, name, given->valuestring, err);
    if (!spec->repeats || !cJSON_IsArray(given))
        return add_value(self, name, given, err);
    for (const cJSON *each = given->child; each; each = each->next)
        TRY(add_value(self, name, each, err));
    return STATUS_OK;
}

static status read_options(request *self, const cJSON *document, int shape, error *err) {
    if (!cJSON_IsObject(document))
        return FAIL(err, STATUS_USAGE, "the request is not a JSON object");
    for (const cJSON *member = document->child; member; member = member->next) {
        bool is_options = !strcmp(member->string, "options");
        bool is_uri = (shape & NEEDS_SOURCE && !strcmp(member->string, "source")) ||
                      (shape & NEEDS_TARGET && !strcmp(member->string, "target")) ||
                      (shape & NEEDS_PLAN &&
                       has_word("plan context", member->string, strlen(member->string)));
        if (!is_options && !is_uri)
            return FAIL(err, STATUS_USAGE,
                        "this request takes no '%s'; options go under \"options\"",
                        excerpt_of(member->string, strlen(member->string)).text);
        if (is_options && !cJSON_IsObject(member))
            return FAIL(err, STATUS_USAGE, "the request's options are not a JSON object");
        for (const cJSON *each = is_options ? member->child : NULL; each; each = each->next)
            TRY(add_option(self, each, err));
    }
    return STATUS_OK;
}

non_finite_policy request_non_finite(const request *self) {
    if (option_is(&self->general, "non-finite", "null"))
        return NON_FINITE_NULL;
    return option_is(&self->general, "non-finite", "string") ? NON_FINITE_STRING : NON_FINITE_ERROR;
}

static status start_job(request *self, const into_context *context, error *err) {
    const options *given = &self->general;
    uint64_t threads = option_number(given, "threads", 0);
    uint64_t memory_bytes = option_number(given, "memory", 0);
    if (option_is(given, "threads", "0") || option_is(given, "memory", "0"))
        return FAIL(err, STATUS_USAGE, "--threads and --memory must be above 0");
    if (context->most_memory_bytes && memory_bytes > context->most_memory_bytes)
        return FAIL(err, STATUS_USAGE, "--memory may be at most %zuM here",
                    (size_t)(context->most_memory_bytes / MIB));
    if (!memory_bytes && context->most_memory_bytes < DEFAULT_MEMORY_BYTES)
        memory_bytes = context->most_memory_bytes;
    self->job_started = true;
    TRY(job_init(&self->job, (size_t)threads, (size_t)memory_bytes, err));
    job *owner = &self->job;
    if (context->most_threads)
        owner->threads = (size_t)SMALLER(owner->threads, context->most_threads);
    if (option_is(given, "simd", "portable"))
        owner->simd = SIMD_PORTABLE;
    if (option_is(given, "simd", "avx2"))
        owner->simd = SMALLER(owner->simd, SIMD_AVX2);
    owner->non_finite = request_non_finite(self);
    owner->root = context->root;
    owner->allowed_hosts = context->allowed_hosts;
    owner->input = context->input;
    owner->arriving_bytes = context->arriving_bytes;
    owner->root_is_top = context->root_is_top;
    owner->rejects = context->rejects;
    owner->before_commit = context->before_commit;
    owner->cancel = context->cancel;
    owner->progress = context->progress;
    owner->progress_context = context->progress_argument;
    return STATUS_OK;
}

static status read_own_end(const uri_request *given, endpoint *out, error *err) {
    out->stack.count = 1;
    out->descriptor = -1;
    if (given->format || given->compression)
        return FAIL(err, STATUS_USAGE, "rows in memory have no format and no compression");
    out->label = memory_copy_text(given->is_source ? "the rows given" : "the rows in memory");
    return out->label ? STATUS_OK : FAIL_MEMORY(err);
}

static status read_endpoint(request *self, const cJSON *document, bool is_source,
                            const into_context *context, error *err) {
    const char *side = is_source ? "source" : "target";
    uri_request given = {
        .job = self->run.job,
        .many = option_any_for(&self->specific, &files_node, is_source),
        .text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(document, side)),
        .is_source = is_source,
        .format = option_text(&self->general, is_source ? "from" : "to", NULL),
        .compression = is_source ? option_text(&self->specific, "from-compression", NULL)
                                 : option_text(&self->specific, "to-compression",
                                               option_text(&self->specific, "compression", NULL)),
        .descriptor = is_source ? context->input : context->output,
    };
    if (!given.text)
        return FAIL(err, STATUS_USAGE, "the request needs a \"%s\", as text", side);
    endpoint *out = is_source ? &self->source : &self->target;
    if (is_source && context->rows && !strcmp(given.text, "-"))
        *out = (endpoint){{{&array_stream_node}}, .handle = context->rows};
    if (out->handle)
        return read_own_end(&given, out, err);
    self->target.scratch = context->output_is_scratch;
    return connection_parse(&self->graph, context->connections, &given, out, err);
}

static status assign_options(request *self, int shape, error *err) {
    endpoint *source = shape & NEEDS_SOURCE ? &self->source : NULL;
    endpoint *target = shape & NEEDS_TARGET ? &self->target : NULL;
    for (const option *each = self->specific.items;
         each < self->specific.items + self->specific.count; each++) {
        bool is_compression =
            !strcmp(each->name, "compression") || !strcmp(each->name, "to-compression");
        /* Unless the format compresses by itself, the option has become a layer already. */
        if (source && !strcmp(each->name, "from-compression"))
            continue;
        if (target && is_compression &&
            !option_of_node(target->parts.count ? target->parts.nodes[0] : endpoint_format(target),
                            false, "compression"))
            continue;
        TRY(option_assign(&self->graph, each->name, each->value, source, target, err));
    }
    return STATUS_OK;
}

const char *request_mode_name(if_exists mode) {
    static const char *const names[] = {"fail", "append", "replace", "skip", "upsert"};
    return names[mode];
}

static status read_mode(const options *given, if_exists *out, error *err) {
    int count = 0;
    for (int i = 0; i <= IF_EXISTS_UPSERT; i++) {
        const char *name = request_mode_name((if_exists)i);
        if (!option_is(given, "if-exists", name) && !option_flag(given, name, false))
            continue;
        *out = (if_exists)i;
        count++;
    }
    return count <= 1
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE, "--append, --replace and --if-exists rule each other out");
}

static status check_stores(const request *self, error *err) {
    const node *target = endpoint_format(&self->target);
    if (self->run.mode == IF_EXISTS_UPSERT && target != &batches_node &&
        !option_of_node(target, false, "key"))
        return FAIL(err, STATUS_USAGE, "an upsert needs a database as its target");
    if (option_flag(&self->target.options, "as-is", false) &&
        option_text(&self->general, "to", NULL))
        return FAIL(err, STATUS_USAGE, "--as-is keeps each file's format, so it takes no --to");
    return STATUS_OK;
}

static status add_pin(field *pins, const char *text, error *err) {
    /* Both a column's name and a struct's members may hold an equals sign. */
    const char *mark = memrchr(
        text, '=',
        strstr(text, "=struct<") ? (size_t)(strstr(text, "=struct<") - text) + 1 : strlen(text));
    if (!mark)
        return FAIL(err, STATUS_USAGE, "--type takes COLUMN=TYPE, not '%s'",
                    excerpt_of(text, strlen(text)).text);
    field *pin = field_add(pins, text, (size_t)(mark - text), TYPE_NULL);
    return pin ? type_parse(mark + 1, pin, err) : FAIL_MEMORY(err);
}

static status read_general(request *self, const option *given, error *err) {
    if (!strcmp(given->name, "type"))
        return add_pin(&self->types.pins, given->value, err);
    if (!strcmp(given->name, "columns") && !self->has_rules)
        return options_add(&self->source.options, given->name, given->value, err);
    if (strcmp(given->name, "exclude-edge") != 0)
        return STATUS_OK;
    const edge *unwanted = graph_edge_named(&self->graph, given->value);
    if (!unwanted) {
        error_hint(err, "`into graph` lists the edges.");
        return FAIL(err, STATUS_USAGE, "there is no edge '%s'",
                    excerpt_of(given->value, strlen(given->value)).text);
    }
    run_exclude(&self->run, unwanted);
    return STATUS_OK;
}

static void add_step(run *plan, const step_ops *ops, const void *argument, const char *label) {
    plan->steps[plan->step_count++] = (step){ops, argument, label};
}

/* A row must match every --filter. The source is told too, so that it can skip what will not. */
static status plan_filter(request *self, error *err) {
    options *hints = &self->source.options;
    buffer all = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < self->general.count; i++) {
        const option *each = &self->general.items[i];
        if (strcmp(each->name, "filter") != 0)
            continue;
        result = filter_check(each->value, err);
        bool is_alone = !all.size && each->value == option_text(&self->general, "filter", NULL);
        buffer_format(&all, is_alone ? "%s%s" : "%s(%s)", all.size ? " and " : "", each->value);
    }
    if (!result && (all.size || all.failed))
        result =
            all.failed ? FAIL_MEMORY(err) : options_add(hints, "filter", buffer_text(&all), err);
    buffer_release(&all);
    if (!result && option_text(hints, "filter", NULL))
        add_step(&self->run, &filter_step, option_text(hints, "filter", NULL), NULL);
    return result;
}

/* A schema may come with the data or from a daemon's caller. So it says how rows are spelt, but not
 * where credentials go or what a server runs. */
static const option_spec *dialect_option(const request *self, const char *name) {
    endpoint local = {.stack = self->source.stack, .parts = self->source.parts};
    return endpoint_format(&local)->on_server || !strcmp(name, "query")
               ? NULL
               : option_of_endpoint(&self->graph, &local, true, name);
}

/* The schema's types become pins, and its dialect counts as options that were given first. */
static status apply_schema(request *self, error *err) {
    const char *path = option_text(&self->general, "schema", NULL);
    given_schema *schema = &self->schema;
    if (path)
        TRY(schema_from_file(self->run.job, path, schema, err));
    TRY(given_schema_pin(schema, &self->types, err));
    options given = self->source.options;
    status result = STATUS_OK;
    self->source.options = (options){0};
    for (const option *each = schema->dialect.items;
         !result && each < schema->dialect.items + schema->dialect.count; each++) {
        const option_spec *spec = dialect_option(self, each->name);
        if (spec)
            result = options_add_checked(&self->source.options, spec, each->value, err);
    }
    for (size_t i = 0; !result && i < given.count; i++)
        result = options_add(&self->source.options, given.items[i].name, given.items[i].value, err);
    options_release(&given);
    return result;
}

static status plan_rejects(request *self, error *err) {
    const options *given = &self->general;
    run *plan = &self->run;
    plan->rejects_path = option_text(given, "rejects", NULL);
    plan->most_rejects = option_number(given, "max-rejects", UINT64_MAX);
    plan->dry = option_flag(given, "dry-run", false);
    plan->checks_in_order = constraints_need_order(&self->schema.checks);
    if (self->schema.checks.count) {
        add_step(plan, &check_step, &self->schema.checks, NULL);
        TRY(options_add(&self->source.options, "is-checked", "true", err));
    }
    if (plan->rejects_path && uri_is_stream(plan->rejects_path) &&
        (!plan->job->rejects || strcmp(plan->rejects_path, "-") != 0))
        return FAIL(err, STATUS_USAGE, "--rejects takes a file, not a stream");
    return plan->rejects_path || plan->most_rejects == UINT64_MAX
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE, "--max-rejects needs --rejects FILE");
}

static status plan_steps(request *self, error *err) {
    const options *given = &self->general;
    wanted_types *types = &self->types;
    run *plan = &self->run;
    TRY(apply_schema(self, err));
    for (size_t i = 0; i < given->count; i++)
        TRY(read_general(self, &given->items[i], err));
    plan->pins = types->pins.child_count ? &types->pins : NULL;
    if (option_flag(given, "flatten", false)) {
        add_step(plan, &flatten_step, NULL, NULL);
        TRY(options_add(&self->source.options, "flatten", "true", err));
    }
    if (plan->pins || types->layout->type)
        add_step(plan, &retype_step, types, NULL);
    TRY(plan_rejects(self, err));
    if (self->has_rules)
        return STATUS_OK;
    TRY(plan_filter(self, err));
    if (option_text(given, "columns", NULL))
        add_step(plan, &select_step, given, "--select");
    return STATUS_OK;
}

static status read_settings(request *self, job *owner, const cJSON *document, int shape,
                            error *err) {
    self->run = (run){
        .job = owner, .graph = &self->graph, .source = &self->source, .target = &self->target};
    TRY(registry_fill(&self->graph, err));
    return read_options(self, document, shape, err);
}

static const char *find_option(const options *given, const char *words, bool among) {
    for (const option *each = given->items; each < given->items + given->count; each++)
        if (has_word(words, each->name, strlen(each->name)) == among)
            return each->name;
    return NULL;
}

status request_refuse_options(const request *self, const char *allowed, const char *user,
                              error *err) {
    const char *found = find_option(&self->general, allowed, false);
    return found ? FAIL(err, STATUS_USAGE, "--%s has no use in %s", found, user) : STATUS_OK;
}

static status find_rules(request *self, int shape, error *err) {
    const options *given = &self->general;
    const char *rule = find_option(given, "plan rename add sort dedupe sample limit", true);
    const char *for_plan = find_option(given, "context env input output", true);
    const char *for_splits = find_option(given, SPLIT_OPTIONS " " SPARK_OPTIONS, true);
    self->has_rules = rule;
    if (for_splits || option_is(given, "engine", "spark"))
        return FAIL(err, STATUS_USAGE, "--%s is for a conversion with --engine spark",
                    for_splits ? for_splits : "engine");
    if (shape & NEEDS_PLAN)
        return request_refuse_options(self,
                                      "threads memory simd non-finite dry-run context env input "
                                      "output if-exists append replace",
                                      "a plan's run; rules take options of their own", err);
    if (rule && !(shape & TAKES_RULES))
        return FAIL(err, STATUS_USAGE, "--%s is for a conversion of one table", rule);
    if (for_plan && !option_text(given, "plan", NULL))
        return FAIL(err, STATUS_USAGE, "--%s needs a plan", for_plan);
    return option_text(given, "seed", NULL) && !option_text(given, "sample", NULL)
               ? FAIL(err, STATUS_USAGE, "--seed needs --sample")
               : STATUS_OK;
}

static status read_ends(request *self, const cJSON *document, int shape,
                        const into_context *context, error *err) {
    TRY(find_rules(self, shape, err));
    if (shape & NEEDS_SOURCE)
        TRY(read_endpoint(self, document, true, context, err));
    if (shape & NEEDS_TARGET)
        TRY(read_endpoint(self, document, false, context, err));
    else
        self->target.stack = (stack){{&batches_node}, 1};
    size_t source_settings = self->source.options.count;
    size_t target_settings = self->target.options.count;
    TRY(assign_options(self, shape, err));
    TRY(connection_check_options(&self->source, source_settings, err));
    TRY(connection_check_options(&self->target, target_settings, err));
    TRY(read_mode(&self->general, &self->run.mode, err));
    TRY(check_stores(self, err));
    for (size_t i = 0; shape & TAKES_RULES && self->source.handle && i < self->graph.edge_count;
         i++)
        self->keeps_rows |= self->graph.edges[i]->may_restart &&
                            self->graph.edges[i]->to == endpoint_format(&self->target);
    self->has_rules |= self->keeps_rows;
    return plan_steps(self, err);
}

status request_start(request *self, const cJSON *document, int shape, const into_context *context,
                     error *err) {
    TRY(read_settings(self, &self->job, document, shape, err));
    return start_job(self, context, err);
}

status request_read(request *self, const cJSON *document, int shape, const into_context *context,
                    error *err) {
    TRY(request_start(self, document, shape, context, err));
    return read_ends(self, document, shape, context, err);
}

status request_read_part(request *self, job *owner, const cJSON *document, int shape,
                         const into_context *context, error *err) {
    TRY(read_settings(self, owner, document, shape, err));
    return read_ends(self, document, shape, context, err);
}

void request_release(request *self) {
    run_release(&self->run);
    field_release(&self->types.pins);
    given_schema_release(&self->schema);
    endpoint_release(&self->source);
    endpoint_release(&self->target);
    options_release(&self->general);
    options_release(&self->specific);
    if (self->job_started)
        job_release(&self->job);
}
