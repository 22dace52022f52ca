#include "lib/plan_call.h"

#include <stdio.h>

#include "lib/report.h"
#include "lib/split/split.h"
#include "rules/yaml/yaml.h"

static void call_start(plan_call *self, request *whole, const into_context *context) {
    *self = (plan_call){whole, context};
    self->plan = (rule_plan){
        {whole->run.job, &whole->graph, .dry = option_flag(&whole->general, "dry-run", false)},
        &self->values,
        plan_end_rules,
        self};
    self->plan.scope.target_path = whole->target.location;
}

static void call_release(plan_call *self) {
    plan_release(&self->plan);
    plan_ends_release(self);
    plan_checks_release(self);
    plan_values_release(self);
    setting_release(&self->document);
}

static status parse_plan(plan_call *self, const char *text, size_t size, error *err) {
    const yaml_ops *reader;
    if (size > LIMIT_PLAN_BYTES)
        return FAIL(err, STATUS_LIMIT, "a plan may have at most %zu MiB", LIMIT_PLAN_BYTES / MIB);
    TRY(module_symbol("yaml", "yaml_reader", (const void **)&reader, err));
    return reader->parse(text, size, &self->document, err);
}

static status load_plan(plan_call *self, const char *path, error *err) {
    const char *given = self->whole->plan_text;
    if (given)
        return parse_plan(self, given, strlen(given), err);
    buffer text = {0};
    status result = input_read_path(self->plan.scope.job, path, LIMIT_PLAN_BYTES, &text, err);
    if (!result)
        result = parse_plan(self, text.data, text.size, err);

    buffer_release(&text);
    return result;
}

static status at_plan(status result, const char *name, error *err) {
    if (result && !*err->place)
        error_at_place(err, name);
    return result;
}

/* --input and --output stand for a ReadRule or WriteRule of a named table. */
static status add_named_end(plan_call *self, const option *given, bool is_target, error *err) {
    const char *mark = strchr(given->value, '=');
    /* A URI alone may have the sign among its parameters, and a password before it. */
    if (!mark || mark == given->value ||
        memmem(given->value, (size_t)(mark - given->value), "://", 3))
        return FAIL(err, STATUS_USAGE, "--%s takes NAME=URI", given->name);
    setting wanted = {SETTING_MAP};
    char *name = memory_copy(given->value, (size_t)(mark - given->value));
    bool ready = name && setting_add(&wanted, "name", SETTING_TEXT, name) &&
                 setting_add(&wanted, "uri", SETTING_TEXT, mark + 1) &&
                 (!is_target || setting_add(&wanted, "if_exists", SETTING_TEXT,
                                            request_mode_name(self->whole->run.mode)));
    memory_free(name);
    if (!ready) {
        setting_release(&wanted);
        return FAIL_MEMORY(err);
    }
    name = wanted.items[0].text;
    size_t table = is_target ? plan_find_table(&self->plan, name) : NO_TABLE;
    status result =
        is_target && table == NO_TABLE
            ? FAIL(err, STATUS_USAGE, "no rule gives the table '%s' that --output names",
                   excerpt_of(name, strlen(name)).text)
            : plan_append(&self->plan, is_target ? &write_rule : &read_rule, &wanted,
                          is_target ? "--output" : "--input", &table, err);
    setting_release(&wanted);
    return result || is_target ? result : plan_name_table(&self->plan, name, table, err);
}

static status add_named_ends(plan_call *self, bool is_target, error *err) {
    const options *given = &self->whole->general;
    for (const option *each = given->items; each < given->items + given->count; each++)
        if (!strcmp(each->name, is_target ? "output" : "input"))
            TRY(add_named_end(self, each, is_target, err));
    return STATUS_OK;
}

static status add_document(plan_call *self, const char *name, size_t *table, error *err) {
    TRY(add_named_ends(self, false, err));
    TRY(at_plan(plan_add_document(&self->plan, &self->document, table, err), name, err));
    return add_named_ends(self, true, err);
}

static uint64_t count_rejected(const plan_call *self) {
    uint64_t count = 0;
    for (const flow_run *each = self->plan.scope.staged; each; each = each->earlier)
        count += each->run.rows_rejected;
    return count;
}

static void report_plan(const plan_call *self, cJSON *out) {
    cJSON *lists[2] = {0};
    uint64_t totals[2] = {0};
    report_add_text(out, "status", self->plan.scope.dry ? "checked" : "done");
    report_add_text(out, "name", setting_text(&self->document, "name", ""));
    lists[0] = cJSON_AddArrayToObject(out, "sources");
    lists[1] = cJSON_AddArrayToObject(out, "targets");
    for (const plan_end *each = self->ends; each; each = each->next) {
        const run *done = each->is_target ? &each->staged->run : &each->request->run;
        uint64_t rows = each->is_target ? done->rows_written : done->rows_read;
        cJSON *entry = report_add_object(lists[each->is_target]);
        totals[each->is_target] += rows;
        report_add_text(entry, each->is_target ? "target" : "source",
                        (each->is_target ? done->target : done->source)->label);
        report_add_count(entry, each->is_target ? "rows_written" : "rows_read", rows);
        if (!each->is_target)
            continue;
        report_add_text(entry, "status",
                        done->skipped          ? "skipped"
                        : self->plan.scope.dry ? "checked"
                                               : "done");
        cJSON_AddItemToObject(entry, "schema", schema_to_json(&done->schema));
    }
    report_add_count(out, "rows_read", totals[0]);
    report_add_count(out, "rows_written", totals[1]);
    report_add_count(out, "rows_rejected", count_rejected(self));
    report_add_notes(out, self->plan.scope.job);
}

static status read_plan(plan_call *self, const cJSON *document, error *err) {
    const cJSON *given = cJSON_GetObjectItemCaseSensitive(document, "plan");
    if (!cJSON_IsString(given))
        return FAIL(err, STATUS_USAGE,
                    "the request needs a \"plan\": the text of its YAML or JSON");
    TRY(at_plan(parse_plan(self, given->valuestring, strlen(given->valuestring), err), "the plan",
                err));
    return plan_values_read(self, cJSON_GetObjectItemCaseSensitive(document, "context"), err);
}

/* Hints name the options of a conversion, which a plan's run does not take. */
static void hint_for_plan(status result, error *err) {
    static const char *const own[] = {"--context", "--env",    "--input",
                                      "--output",  "--memory", "--help"};
    bool names_option = result && strstr(err->hint, "--");
    for (size_t i = 0; i < COUNT_OF(own); i++)
        names_option &= !strstr(err->hint, own[i]);
    size_t size = strlen(err->hint);
    if (names_option)
        snprintf(err->hint + size, sizeof err->hint - size, "%s",
                 result == STATUS_EXISTS
                     ? " For a rule that writes, that is its `if_exists`."
                     : " In a plan, those are `options` of a ReadRule or WriteRule.");
}

static status run_plan(plan_call *self, const cJSON *document, cJSON *out, error *err) {
    size_t table = NO_TABLE;
    TRY(read_plan(self, document, err));
    TRY(add_document(self, "the plan", &table, err));
    const plan_end *target = self->ends;
    while (target && !target->is_target)
        target = target->next;
    if (!target) {
        error_hint(err, "End it with a rule that writes, or add --output NAME=URI.");
        return FAIL(err, STATUS_USAGE, "the plan writes nothing");
    }
    if (self->whole->run.mode != IF_EXISTS_FAIL &&
        !option_text(&self->whole->general, "output", NULL))
        return FAIL(
            err, STATUS_USAGE,
            "--if-exists, --append and --replace are for --output; a rule has its own `if_exists`");
    status result = plan_rehearse(&self->plan, err);
    if (!result)
        result = plan_perform(&self->plan, err);
    hint_for_plan(result, err);
    TRY(result);
    TRY(plan_ends_commit(self, err));
    memory_charge(NULL);
    report_plan(self, out);
    return STATUS_OK;
}

status plan_call_run(request *self, const cJSON *document, const into_context *context, cJSON *out,
                     error *err) {
    plan_call call;
    TRY(request_read(self, document, NEEDS_PLAN, context, err));
    call_start(&call, self, context);
    status result = run_plan(&call, document, out, err);
    call_release(&call);
    return result;
}

/* The request's source, the rules of its --plan, those of its options, and `last`. */
static status add_conversion(plan_call *self, const rule_kind *last, error *err) {
    const char *path = option_text(&self->whole->general, "plan", NULL);
    size_t table = NO_TABLE;
    TRY(path ? at_plan(load_plan(self, path, err), path, err) : STATUS_OK);
    TRY(plan_values_read(self, NULL, err));
    TRY(plan_append(&self->plan, &request_source_rule, &(setting){0}, "the source", &table, err));
    TRY(path ? add_document(self, path, &table, err) : STATUS_OK);
    if (table == NO_TABLE)
        return FAIL(err, STATUS_USAGE,
                    "the target takes the one table of the plan that no rule "
                    "takes, but there is none or more than one");
    TRY(plan_options_add(self, &table, err));
    return plan_append(&self->plan, last, &(setting){0}, "the target", &table, err);
}

/* The request's own run has the figures of its source, and gets those of its target. */
static status take_figures(run *whole, const run *written, error *err) {
    size_t at = 0;
    while (at < written->route.count && !edge_writes(written->route.edges[at]))
        at++;
    for (; at < written->route.count && whole->route.count < LIMIT_ROUTE; at++)
        whole->route.edges[whole->route.count++] = written->route.edges[at];
    for (size_t i = 0; i < written->excluded_count; i++)
        if (written->reasons[i])
            TRY(run_exclude_for(whole, written->excluded[i], written->reasons[i], err));
    whole->route.send = written->route.send;
    whole->rows_written = written->rows_written;
    whole->bytes_written = written->bytes_written;
    whole->skipped = written->skipped;
    return field_set_type(&whole->schema, &written->schema, err);
}

static status convert(plan_call *self, error *err) {
    const options *given = &self->whole->general;
    TRY(add_conversion(self, &request_target_rule, err));
    if (self->whole->source.share)
        TRY(split_check_rules(self, err));
    /* Without these, the first rows find every mistake as soon as a rehearsal would. */
    static const char *const slow[] = {"plan", "sort", "dedupe"};
    bool rehearses = false;
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        rehearses |= option_text(given, slow[i], NULL) != NULL;
    TRY(rehearses ? plan_rehearse(&self->plan, err) : STATUS_OK);
    TRY(plan_perform(&self->plan, err));
    const plan_end *last = self->ends;
    while (last->next)
        last = last->next;
    self->whole->run.rows_rejected = count_rejected(self);
    TRY(take_figures(&self->whole->run, &last->staged->run, err));
    return plan_ends_commit(self, err);
}

status plan_call_convert(request *self, const into_context *context, error *err) {
    plan_call call;
    call_start(&call, self, context);
    status result = convert(&call, err);
    call_release(&call);
    return result;
}

static status take_schema(const rule *owner, flow *const *inputs, flow **outputs, error *err) {
    (void)outputs;
    return flow_schema(inputs[0], ((plan_call *)owner->state)->found, err);
}

status plan_call_inspect(request *self, const into_context *context, const rule_kind *last,
                         void *found, error *err) {
    plan_call call;
    call_start(&call, self, context);
    call.plan.scope.dry = true;
    call.found = found;
    status result = add_conversion(&call, last, err);
    if (!result)
        result = plan_perform(&call.plan, err);
    call_release(&call);
    return result;
}

status plan_call_discover(request *self, const into_context *context, error *err) {
    static const rule_kind schema_rule = {"schema", NULL, 1, true, .apply = take_schema};
    status result = plan_call_inspect(self, context, &schema_rule, &self->run.schema, err);
    self->run.rows_read = SIZE_UNKNOWN;
    return result;
}
