#include "rules/rule.h"

static bool is_scalar(const setting *given) {
    return given->kind < SETTING_LIST;
}

static bool has_only_scalars(const setting *given, bool allows_null) {
    for (size_t i = 0; i < given->count; i++)
        if (!is_scalar(&given->items[i]) || !(allows_null || given->items[i].kind))
            return false;
    return true;
}

/* What the value should have been; NULL if it is that. */
static const char *unmet(const parameter *wanted, const setting *given) {
    int64_t slot;
    switch (wanted->kind) {
    case PARAMETER_TEXT:
        return is_scalar(given) ? NULL : "text";
    case PARAMETER_FLAG:
        return given->text && is_choice("true|false|yes|no", given->text) ? NULL : "true or false";
    case PARAMETER_INTEGER:
        return given->kind == SETTING_INTEGER && setting_parse(given, TYPE_INT64, &slot)
                   ? NULL
                   : "a whole number";
    case PARAMETER_NUMBER:
        return setting_parse(given, TYPE_FLOAT64, &slot) ? NULL : "a number";
    case PARAMETER_CHOICE:
        return is_scalar(given) && is_choice(wanted->choices, given->text) ? NULL : wanted->choices;
    case PARAMETER_TEXTS:
        return given->kind != SETTING_MAP && has_only_scalars(given, false) ? NULL
                                                                            : "a list of names";
    case PARAMETER_MAP:
        return given->kind == SETTING_MAP && has_only_scalars(given, true)
                   ? NULL
                   : "a map from names to values";
    default:
        return NULL;
    }
}

/* Keeps the parameter whose name is the nearest so far. */
static void find_nearest(const parameter *list, const char *name, const parameter **nearest) {
    for (; list && list->name; list++)
        if (!*nearest || name_distance(name, list->name) < name_distance(name, (*nearest)->name))
            *nearest = list;
}

static status check_setting(const rule_kind *kind, const setting *given, error *err) {
    static const parameter common[] = {
        {"name", PARAMETER_TEXT}, {"description", PARAMETER_TEXT}, {"strict", PARAMETER_FLAG}, {0}};
    static const parameter inputs[3][3] = {
        {{0}},
        {{"named_input", PARAMETER_TEXT}},
        {{"named_input_left", PARAMETER_TEXT}, {"named_input_right", PARAMETER_TEXT}}};
    const parameter outputs[] = {
        {"named_output", PARAMETER_TEXT}, {kind->second_output, PARAMETER_TEXT}, {0}};
    const parameter *nearest = NULL;
    find_nearest(kind->parameters, given->name, &nearest);
    find_nearest(inputs[kind->input_count], given->name, &nearest);
    find_nearest(kind->is_final ? NULL : outputs, given->name, &nearest);
    find_nearest(common, given->name, &nearest);
    err->line = given->line;
    if (strcmp(nearest->name, given->name) != 0) {
        error_hint(err, "The nearest is '%s'.", nearest->name);
        return FAIL(err, STATUS_USAGE, "it has no parameter '%s'",
                    excerpt_of(given->name, strlen(given->name)).text);
    }
    const char *wanted = given->kind ? unmet(nearest, given) : NULL;
    if (wanted)
        return FAIL(err, STATUS_USAGE, "'%s' takes %s", given->name, wanted);
    err->line = 0;
    return STATUS_OK;
}

status rule_check(const rule *self, error *err) {
    const rule_kind *kind = self->kind;
    for (size_t i = 0; i < self->settings->count; i++)
        TRY(check_setting(kind, &self->settings->items[i], err));
    for (const parameter *each = kind->parameters; each && each->name; each++)
        if (each->required && !setting_find(self->settings, each->name))
            return FAIL(err, STATUS_USAGE, "it needs '%s'", each->name);
    return kind->check ? kind->check(self, err) : STATUS_OK;
}

status column_need_add(column_need *self, const char *name, error *err) {
    return self->all || name_list_has(&self->names, name) ? STATUS_OK
                                                          : name_list_add(&self->names, name, err);
}

bool column_need_has(const column_need *self, const field *about) {
    size_t size = strlen(about->name);
    for (size_t i = 0; i < self->names.count; i++) {
        const char *name = self->names.names[i];
        if (!strncmp(name, about->name, size) &&
            (!name[size] || (name[size] == '.' && about->child_count)))
            return true;
    }
    return self->all;
}

status rule_need(const rule *self, column_need *need, error *err) {
    const rule_kind *kind = self->kind;
    if (kind->use != COLUMNS_PASSED) {
        name_list_release(&need->names);
        *need = (column_need){.all = kind->use == COLUMNS_ALL};
    }
    for (const parameter *each = kind->parameters; each && each->name; each++) {
        const setting *given =
            each->names_columns ? setting_find(self->settings, each->name) : NULL;
        for (size_t i = 0; i < setting_count(given); i++) {
            const setting *item = setting_at(given, i);
            const char *name = given->kind == SETTING_MAP ? item->name : item->text;
            TRY(name ? column_need_add(need, name, err) : STATUS_OK);
        }
    }
    return kind->need ? kind->need(self, need, err) : STATUS_OK;
}

status rule_apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    for (size_t i = self->kind->input_count, sources = 0; i-- > 0;) {
        self->scope->lineage = flow_lineage(inputs[i]);
        self->scope->lineage.sources = sources |= self->scope->lineage.sources;
    }
    if (self->kind->apply)
        return self->kind->apply(self, inputs, outputs, err);
    return flow_add_step(inputs[0], self->kind->step, (void *)self, NULL, outputs, err);
}

typedef struct rule_part {
    rule rule;
    setting settings;
    struct rule_part *earlier;
} rule_part;

void rule_release_parts(flow_scope *scope) {
    while (scope->parts) {
        rule_part *latest = scope->parts;
        scope->parts = latest->earlier;
        setting_release(&latest->settings);
        memory_free(latest);
    }
}

status rule_apply_part(const rule *whole, const char *kind, setting *settings, flow **table,
                       error *err) {
    rule_part *self = memory_new(1, sizeof *self);
    if (!self) {
        setting_release(settings);
        return FAIL_MEMORY(err);
    }
    *self = (rule_part){*whole, *settings, whole->scope->parts};
    *settings = (setting){0};
    self->rule.kind = rule_kind_named(kind);
    self->rule.settings = &self->settings;
    whole->scope->parts = self;
    flow *outputs[2] = {0};
    TRY(rule_apply(&self->rule, table, outputs, err));
    flow_release(*table);
    *table = outputs[0];
    return STATUS_OK;
}

void hint_nearest_column(const field *table, const char *name, error *err) {
    const char *nearest = NULL;
    for (size_t i = 0; i < table->child_count; i++)
        if (!nearest || name_distance(name, table->children[i].name) < name_distance(name, nearest))
            nearest = table->children[i].name;
    if (nearest)
        error_hint(err, "The nearest name is '%s'. `into discover` lists them all.",
                   excerpt_of(nearest, strlen(nearest)).text);
}

status rule_find_column(const field *table, const char *name, size_t *position, error *err) {
    const field *found = field_find(table, name);
    *position = found ? (size_t)(found - table->children) : 0;
    if (found)
        return STATUS_OK;
    hint_nearest_column(table, name, err);
    return FAIL(err, STATUS_MISSING, "it has no column '%s'", excerpt_of(name, strlen(name)).text);
}

status rule_refuse_taken(const char *name, error *err) {
    return FAIL(err, STATUS_UNFIT, "it has a column '%s' already",
                excerpt_of(name, strlen(name)).text);
}

status rule_refuse_twins(const field *table, error *err) {
    name_index names = {0};
    status result = STATUS_OK;
    for (const field *each = table->children;
         !result && each < table->children + table->child_count; each++) {
        size_t size = strlen(each->name);
        if (name_index_find(&names, each->name, size) != NAME_ABSENT)
            result = rule_refuse_taken(each->name, err);
        else if (!name_index_add(&names, each->name, size, 0))
            result = FAIL_MEMORY(err);
    }
    name_index_release(&names);
    return result;
}

const char *rule_type_name(const char *name) {
    static const char *const pairs[][2] = {
        {"boolean", "bool"}, {"datetime", "timestamp[us]"}, {"timedelta", "duration[us]"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (!strcmp(name, pairs[i][0]))
            return pairs[i][1];
    return name;
}

status rule_parse_type(const char *name, field *out, error *err) {
    return type_parse(rule_type_name(name), out, err);
}
