#include "rules/whole/measure.h"

typedef struct function {
    const char *name;
    fold_kind kind;
    const char *expression;
} function;

static const function functions[] = {
    {"min", FOLD_MIN},
    {"max", FOLD_MAX},
    {"mean", FOLD_MEAN},
    {"count", FOLD_COUNT},
    {"countNoNA", FOLD_PRESENT},
    {"sum", FOLD_SUM},
    {"first", FOLD_FIRST},
    {"last", FOLD_LAST},
    {"list", FOLD_LIST},
    {"tuple", FOLD_LIST},
    {"csv", FOLD_LIST, "','.join(str(v) for v in values)"},
};

static const function *function_named(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(functions); i++)
        if (!strcmp(functions[i].name, name))
            return &functions[i];
    return NULL;
}

static expression_source source_of(const rule *asked, const char *text, const char *name) {
    return (expression_source){text, .context = asked->context, .column_name = name};
}

static status check_functions(const setting *given, error *err) {
    for (size_t i = 0; i < LARGER(setting_count(given), 1); i++) {
        const char *name = setting_count(given) ? setting_at(given, i)->text : NULL;
        if (given->kind != SETTING_MAP && function_named(name))
            continue;
        name = name ? name : "";
        error_hint(err, "There are min, max, mean, count, countNoNA, sum, first, last, list, tuple "
                        "and csv.");
        error_at_column(err, given->name);
        return FAIL(err, STATUS_USAGE, "'%s' is no aggregation function",
                    excerpt_of(name, strlen(name)).text);
    }
    return STATUS_OK;
}

/* Whether the settings ask for a column of this name. */
static bool is_result(const rule *asked, const char *name) {
    const setting *plain = setting_find(asked->settings, "aggregations");
    for (size_t i = 0; plain && i < plain->count; i++) {
        const setting *each = &plain->items[i];
        size_t size = strlen(each->name);
        if (!strncmp(each->name, name, size) &&
            (each->kind == SETTING_LIST
                 ? name[size] == '_' && setting_has_text(each, name + size + 1)
                 : !name[size]))
            return true;
    }
    return setting_has_text(setting_find(asked->settings, "group_by"), name) ||
           setting_find(setting_find(asked->settings, "aggregation_expressions"), name);
}

static status check_types(const rule *asked, error *err) {
    const setting *types = setting_find(asked->settings, "aggregation_types");
    for (size_t i = 0; i < setting_count(types); i++) {
        const setting *each = &types->items[i];
        if (!is_result(asked, each->name) && !asked->strict)
            continue;
        if (!is_result(asked, each->name))
            return FAIL(err, STATUS_USAGE,
                        "'aggregation_types' names '%s', which is neither grouped nor aggregated",
                        excerpt_of(each->name, strlen(each->name)).text);
        field type = {0};
        status result = rule_parse_type(each->text ? each->text : "", &type, err);
        field_release(&type);
        TRY(result);
    }
    return STATUS_OK;
}

static status refuse_twice(const char *name, error *err) {
    return FAIL(err, STATUS_USAGE,
                "'%s' is in more than one of 'group_by', 'aggregations' and "
                "'aggregation_expressions'",
                excerpt_of(name, strlen(name)).text);
}

status measures_check(const rule *asked, error *err) {
    const setting *keys = setting_find(asked->settings, "group_by");
    const setting *plain = setting_find(asked->settings, "aggregations");
    const setting *written = setting_find(asked->settings, "aggregation_expressions");
    if (plain && plain->kind != SETTING_MAP)
        return FAIL(err, STATUS_USAGE, "'aggregations' takes a map from columns to functions");
    if (!setting_count(plain) && !setting_count(written))
        return FAIL(err, STATUS_USAGE, "it needs 'aggregations' or 'aggregation_expressions'");
    for (size_t i = 0; i < setting_count(plain); i++) {
        const setting *each = &plain->items[i];
        if (each->kind != SETTING_LIST &&
            (setting_has_text(keys, each->name) || setting_find(written, each->name)))
            return refuse_twice(each->name, err);
        TRY(check_functions(each, err));
    }
    for (size_t i = 0; i < setting_count(written); i++) {
        const setting *each = &written->items[i];
        if (setting_has_text(keys, each->name))
            return refuse_twice(each->name, err);
        expression_source source = source_of(asked, each->text ? each->text : "", each->name);
        TRY(expression_check(&source, err));
    }
    return check_types(asked, err);
}

static status add_value(measures *self, const field *table, size_t position, error *err) {
    const field *from = &table->children[position];
    if (self->values.child_count >= self->implied_count) {
        record_format_add_value(&self->whole, position);
        record_format_add_value(&self->resaved, self->values.child_count);
    }
    return field_add_copy(&self->values, from->name, from, err);
}

static bool only_reads(fold_kind kind) {
    return kind != FOLD_COUNT && !fold_is_pick(kind);
}

typedef struct binding {
    measures *to;
    const rule *asked;
    const field *table;
    field *result;
} binding;

static status bind_measure(const binding *with, const char *column_name, const char *name,
                           const function *applied, error *err) {
    measures *self = with->to;
    if (!with->asked->strict && !field_find(with->table, column_name))
        return STATUS_OK;
    if (field_find(with->result, name))
        return rule_refuse_taken(name, err);
    measure *made = &self->items[self->count++];
    *made = (measure){applied->kind, .slot = self->values.child_count, .lists.type = TYPE_STRUCT};
    TRY(rule_find_column(with->table, column_name, &made->position, err));
    const field *from = &with->table->children[made->position];
    self->has_lists |= applied->kind >= FOLD_LIST;
    /* A saved group has its picks among its values, so only the others can share theirs. */
    for (const measure *each = self->items; each < made; each++)
        if (each->position == made->position && only_reads(each->kind) && only_reads(made->kind))
            made->slot = each->slot;
    if (applied->kind != FOLD_COUNT && made->slot == self->values.child_count)
        TRY(add_value(self, with->table, made->position, err));
    field *folded = applied->expression ? field_add(&made->lists, "values", 6, TYPE_NULL)
                                        : field_add(with->result, name, strlen(name), TYPE_NULL);
    if (!folded)
        return FAIL_MEMORY(err);
    TRY(fold_result_type(applied->kind, from, folded, err));
    if (!applied->expression)
        return STATUS_OK;
    expression_source source = source_of(with->asked, applied->expression, column_name);
    TRY(expression_new(&source, &made->lists, with->asked->scope->job, &made->expression, err));
    return field_add_copy(with->result, name, expression_type(made->expression), err);
}

/* A list of functions makes a column for each, with the function's name after the column's. */
static status bind_functions(const binding *with, const setting *given, error *err) {
    for (size_t i = 0; i < setting_count(given); i++) {
        const char *applied = setting_at(given, i)->text;
        char *name = given->kind == SETTING_LIST ? memory_format("%s_%s", given->name, applied)
                                                 : memory_copy_text(given->name);
        status result = name ? bind_measure(with, given->name, name, function_named(applied), err)
                             : FAIL_MEMORY(err);
        memory_free(name);
        TRY(result);
    }
    return STATUS_OK;
}

status measures_bind(measures *self, const rule *asked, const field *table, field *result,
                     error *err) {
    const setting *keys = setting_find(asked->settings, "group_by");
    const setting *plain = setting_find(asked->settings, "aggregations");
    const setting *written = setting_find(asked->settings, "aggregation_expressions");
    size_t most = setting_count(written);
    for (size_t i = 0; i < setting_count(plain); i++)
        most += setting_count(&plain->items[i]);
    measures_release(self);
    field_release(result);
    self->values.type = result->type = TYPE_STRUCT;
    self->key_positions = memory_new(setting_count(keys), sizeof(size_t));
    if (!self->key_positions || !(self->items = memory_new(most, sizeof(measure))))
        return FAIL_MEMORY(err);
    for (size_t i = 0, position; i < setting_count(keys); i++) {
        const char *name = setting_at(keys, i)->text;
        if (field_find(result, name))
            continue;
        TRY(rule_find_column(table, name, &position, err));
        self->key_positions[self->key_count] = position;
        if (self->implied_count == self->key_count)
            self->implied_count += key_is_reversible(table->children[position].type);
        record_format_add_key(&self->keys, position, (key_style){0});
        record_format_add_key(&self->whole, position, (key_style){0});
        record_format_add_key(&self->resaved, self->key_count++, (key_style){0});
        TRY(add_value(self, table, position, err));
        TRY(field_add_copy(result, name, &table->children[position], err));
    }
    const binding with = {self, asked, table, result};
    for (size_t i = 0; i < setting_count(plain); i++)
        TRY(bind_functions(&with, &plain->items[i], err));
    for (size_t i = 0; i < setting_count(written); i++) {
        const setting *each = &written->items[i];
        TRY(bind_measure(&with, each->name, each->name, &(function){NULL, FOLD_ALL, each->text},
                         err));
    }
    return STATUS_OK;
}

void measures_release(measures *self) {
    for (size_t i = 0; i < self->count; i++) {
        expression_free(self->items[i].expression);
        field_release(&self->items[i].lists);
    }
    memory_free(self->items);
    memory_free(self->key_positions);
    record_format_release(&self->keys);
    record_format_release(&self->whole);
    record_format_release(&self->resaved);
    field_release(&self->values);
    *self = (measures){0};
}

status measures_convert(const rule *asked, const field *result, flow **table, error *err) {
    const setting *types = setting_find(asked->settings, "aggregation_types");
    if (!setting_count(types))
        return STATUS_OK;
    setting settings = {SETTING_MAP};
    setting *mapper = setting_add(&settings, "mapper", SETTING_MAP, NULL);
    status made = mapper ? STATUS_OK : FAIL_MEMORY(err);
    for (size_t i = 0; !made && i < types->count; i++)
        if (field_find(result, types->items[i].name))
            made = setting_add_copy(mapper, types->items[i].name, &types->items[i], err);
    /* A value that does not convert is a failure, whether or not missing columns are. */
    rule strictly = *asked;
    strictly.strict = true;
    if (!made && mapper->count)
        return rule_apply_part(&strictly, "TypeConversionRule", &settings, table, err);
    setting_release(&settings);
    return made;
}
