/* CheckRule: what --schema and --rejects do for a source, anywhere in a plan. */
#include "lib/plan_call.h"

typedef struct checking {
    const rule *rule;
    given_schema schema;
    wanted_types types;
    buffer rejects_path;
} checking;

static checking **checks_of(const plan_call *call, size_t *count) {
    *count = call->checks.size / sizeof(checking *);
    return (checking **)call->checks.data;
}

static status read_schema(const rule *owner, given_schema *out, error *err) {
    const setting *given = setting_find(owner->settings, "schema");
    buffer path = {0};
    cJSON *document = given->text ? NULL : setting_to_json(given, false);
    status result = given->text ? plan_values_fill(owner->state, given->text, &path, err)
                    : document  ? schema_from_json(document, out, err)
                                : FAIL_MEMORY(err);
    if (!result && given->text)
        result = schema_from_file(owner->scope->job, buffer_text(&path), out, err);
    cJSON_Delete(document);
    buffer_release(&path);
    return result;
}

static status check(const rule *owner, error *err) {
    plan_call *call = owner->state;
    checking *self =
        buffer_reserve(&call->checks, sizeof(checking *)) ? memory_new(1, sizeof *self) : NULL;
    if (!self)
        return FAIL_MEMORY(err);
    buffer_append(&call->checks, &self, sizeof(checking *));
    self->rule = owner;
    TRY(read_schema(owner, &self->schema, err));
    TRY(given_schema_pin(&self->schema, &self->types, err));
    if (setting_find(owner->settings, "max_rejects") && !setting_find(owner->settings, "rejects"))
        return FAIL(err, STATUS_USAGE, "'max_rejects' needs 'rejects'");
    TRY(plan_values_fill(call, setting_text(owner->settings, "rejects", ""), &self->rejects_path,
                         err));
    return self->rejects_path.size ? plan_claim_rejects(call, buffer_text(&self->rejects_path), err)
                                   : STATUS_OK;
}

static status apply(const rule *owner, flow *const *inputs, flow **outputs, error *err) {
    size_t count;
    checking **found = checks_of(owner->state, &count);
    while ((*found)->rule != owner)
        found++;
    checking *self = *found;
    flow *kept = NULL;
    flow *typed = NULL;
    flow *checked = NULL;
    /* Checks count rows as their reader gave them, and rejects belong to a reading of their own. */
    TRY(flow_keep(inputs[0], &kept, err));
    flow_set_rejects(kept, self->rejects_path.size ? buffer_text(&self->rejects_path) : NULL,
                     (uint64_t)setting_integer(owner->settings, "max_rejects", -1),
                     constraints_need_order(&self->schema.checks));
    status result = flow_add_step(kept, &retype_step, &self->types, NULL, &typed, err);
    if (!result)
        result = flow_add_step(typed, &check_step, &self->schema.checks, NULL, &checked, err);
    /* Every row is checked, however few of them the later rules take. */
    if (!result)
        result = flow_keep(checked, outputs, err);
    flow_release(checked);
    flow_release(kept);
    flow_release(typed);
    return result;
}

const rule_kind check_rule = {
    "CheckRule",
    (const parameter[]){{"schema", PARAMETER_ANY, true},
                        {"rejects", PARAMETER_TEXT},
                        {"max_rejects", PARAMETER_INTEGER},
                        {0}},
    1,
    .always_runs = true,
    .check = check,
    .apply = apply,
};

bool plan_checks_span_rows(const plan_call *self) {
    size_t count;
    checking **all = checks_of(self, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i]->rejects_path.size || constraints_need_order(&all[i]->schema.checks))
            return true;
    return false;
}

void plan_checks_release(plan_call *self) {
    size_t count;
    checking **all = checks_of(self, &count);
    for (size_t i = 0; i < count; i++) {
        given_schema_release(&all[i]->schema);
        field_release(&all[i]->types.pins);
        buffer_release(&all[i]->rejects_path);
        memory_free(all[i]);
    }
    buffer_release(&self->checks);
}
