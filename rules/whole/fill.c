/* FillRule: a constant, or the column's mean or median, in the place of null and NaN. */
#include <math.h>

#include "core/conform.h"
#include "core/print.h"
#include "rules/steps.h"
#include "rules/whole/describe.h"
#include "rules/whole/whole.h"

typedef struct filler {
    const rule *asked;
    description statistics; /* without rows for a constant */
} filler;

typedef struct filling {
    const job *job;
    field schema;
    batch values; /* one for each column that is filled */
} filling;

typedef struct fill_lane {
    batch filled;
    batch converted;
} fill_lane;

static status fill_check(const rule *self, error *err) {
    const setting *value = setting_find(self->settings, "value");
    if (!value == !setting_find(self->settings, "method"))
        return FAIL(err, STATUS_USAGE, "it needs either 'value' or 'method'");
    bool fits = !value || value->kind != SETTING_LIST;
    for (size_t i = 0; value && i < value->count; i++)
        fits &= value->items[i].text && !setting_find(self->settings, "columns");
    return fits
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE,
                      "'value' takes one value, or without 'columns' a map from columns to values");
}

static void make_float(field *type) {
    *type = (field){type->name, TYPE_FLOAT64, type->required};
}

static status fill_by_constant(filling *self, const rule *asked, size_t position,
                               const setting *value, bool is_named, error *err) {
    field *type = &self->schema.children[position];
    column *to = &self->values.children[position];
    double number = 0;
    bool is_number = value->kind <= SETTING_FRACTION && setting_parse(value, TYPE_FLOAT64, &number);
    if (type_is_integer(type->type) && is_number && number != floor(number))
        make_float(type);
    if (type->type == TYPE_NULL || type->is_blank) {
        type->is_blank = false;
        type->type = value->kind == SETTING_INTEGER ? TYPE_INT64
                     : value->kind == SETTING_BOOL  ? TYPE_BOOL
                     : is_number                    ? TYPE_FLOAT64
                                                    : TYPE_STRING;
        column_reset(to);
    }
    status result = column_append_setting(to, value, err);
    if (result != STATUS_UNFIT || is_named)
        return result;
    job_note(asked->scope->job, "'%s' is not filled, since %s",
             excerpt_of(type->name, strlen(type->name)).text, err->cause);
    *err = (error){0};
    return STATUS_OK;
}

static status fill_by_constants(filling *self, const rule *asked, error *err) {
    const setting *value = setting_find(asked->settings, "value");
    bool is_map = value->kind == SETTING_MAP;
    const setting *names = is_map ? value : setting_find(asked->settings, "columns");
    bool is_named = is_map || setting_count(names);
    for (size_t i = 0; i < (is_named ? setting_count(names) : self->schema.child_count); i++) {
        const setting *own = is_map ? &value->items[i] : value;
        const char *name = is_map ? own->name : is_named ? setting_at(names, i)->text : NULL;
        size_t position = i;
        if (name && !asked->strict && !field_find(&self->schema, name))
            continue;
        TRY(name ? rule_find_column(&self->schema, name, &position, err) : STATUS_OK);
        TRY(fill_by_constant(self, asked, position, own, is_named, err));
    }
    return STATUS_OK;
}

static char *copy_statistic(const description *from, const char *name, size_t row) {
    size_t size = 0;
    const char *text = column_bytes(
        &from->rows.children[field_find(&from->schema, name) - from->schema.children], row, &size);
    bool is_quoted = size && *text == '"' && strcmp(name, "column") != 0;
    return memory_copy(text + is_quoted, size - 2 * (size_t)is_quoted);
}

/* A decimal is rounded to its places. Whole numbers become floats, whatever the statistic is. */
static status fill_by_statistic(filling *self, const rule *asked, const char *name, char *text,
                                error *err) {
    size_t position = 0;
    TRY(rule_find_column(&self->schema, name, &position, err));
    field *type = &self->schema.children[position];
    column *to = &self->values.children[position];
    const char *method = setting_text(asked->settings, "method", "");
    if (type_is_integer(type->type))
        make_float(type);
    if (!*text)
        return STATUS_OK;
    const setting value = {SETTING_FRACTION, .text = text};
    double number = 0;
    status result = column_append_setting(to, &value, err);
    if (result == STATUS_UNFIT && type->type == TYPE_DECIMAL &&
        setting_parse(&value, TYPE_FLOAT64, &number)) {
        *err = (error){0};
        column_append_fixed(to, &(int128){(int128)roundl(number * powl(10, type->scale))});
        result = column_status(to, err);
    }
    TRY(result);
    TRY(column_print_leniently(to, self->job, err));
    job_note(asked->scope->job, "gaps in '%s' are filled with its %s, %.*s",
             excerpt_of(name, strlen(name)).text, method, column_cells(to)->size,
             to->text + column_cells(to)->start);
    return STATUS_OK;
}

static status fill_by_statistics(filling *self, const filler *with, error *err) {
    const description *from = &with->statistics;
    const char *method = setting_text(with->asked->settings, "method", "");
    for (size_t row = 0; row < from->rows.length; row++) {
        char *name = copy_statistic(from, "column", row);
        char *least = copy_statistic(from, "min", row);
        char *text = copy_statistic(from, strcmp(method, "mean") ? "50%" : "mean", row);
        status result = name && least && text ? STATUS_OK : FAIL_MEMORY(err);
        if (!result && *least && !*text)
            result = FAIL(err, STATUS_UNFIT, "'%s' holds no numbers or times, so it has no %s",
                          excerpt_of(name, strlen(name)).text, method);
        if (!result)
            result = fill_by_statistic(self, with->asked, name, text, err);
        memory_free(name);
        memory_free(least);
        memory_free(text);
        TRY(result);
    }
    return STATUS_OK;
}

static status fill_open(void *state, stepping *context, error *err) {
    filling *self = state;
    const filler *with = context->argument;
    self->job = context->job;
    context->schema = &self->schema;
    TRY(field_set_type(&self->schema, context->input, err));
    TRY(column_init(&self->values, &self->schema, err));
    return with->statistics.rows.field ? fill_by_statistics(self, with, err)
                                       : fill_by_constants(self, with->asked, err);
}

static void fill_in_place(column *self, const column *value) {
    type_id type = self->field->type;
    size_t width = type_width(type);
    char *values = self->values.data;
    for (size_t row = 0; (self->null_count || type_is_float(type)) && row < self->length; row++)
        if (column_is_null(self, row) || (type == TYPE_FLOAT32 && isnan(((float *)values)[row])) ||
            (type == TYPE_FLOAT64 && isnan(((double *)values)[row])))
            memcpy(values + row * width, value->values.data, width);
    self->null_count = 0;
}

static void fill_copy(const column *from, const column *value, column *to) {
    for (size_t row = 0, end = 0; row < from->length; row = ++end) {
        while (end < from->length && !column_is_null(from, end))
            end++;
        column_append_range(to, from, row, end - row);
        column_append_range(to, value, 0, end < from->length);
    }
}

static status fill_apply(void *state, void *lane, piece *next, error *err) {
    const filling *self = state;
    fill_lane *mine = lane;
    TRY(column_renew(&mine->filled, &self->schema, err));
    TRY(column_renew(&mine->converted, &self->schema, err));
    mine->filled.length = next->rows->length;
    for (size_t i = 0; i < self->schema.child_count; i++) {
        const column *value = &self->values.children[i];
        column *from = &mine->converted.children[i];
        column *to = &mine->filled.children[i];
        status result = conform_rows(&next->rows->children[i], from, PARSE_EXACT, self->job, err);
        if (result) {
            error_at_column(err, to->field->name);
            return result;
        }
        if (value->length && type_width(to->field->type))
            fill_in_place(from, value);
        if (value->length && from->null_count)
            fill_copy(from, value, to);
        else
            column_swap(from, to);
    }
    next->rows = &mine->filled;
    return column_status(&mine->filled, err);
}

static void fill_release(void *lane) {
    fill_lane *mine = lane;
    column_release(&mine->filled);
    column_release(&mine->converted);
}

static void fill_close(void *state) {
    filling *self = state;
    column_release(&self->values);
    field_release(&self->schema);
}

static void filler_free(void *argument) {
    description_release(&((filler *)argument)->statistics);
    memory_free(argument);
}

static status add_fill(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    static const step_ops ops = {sizeof(filling), sizeof(fill_lane), fill_open,
                                 fill_apply,      fill_release,      fill_close};
    filler *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->asked = asked;
    flow *rows = NULL;
    status result = STATUS_OK;
    if (!setting_find(asked->settings, "method"))
        rows = flow_retain(inputs[0]);
    else if (!(result = flow_repeatable(inputs[0], &rows, err)))
        result = description_make(&self->statistics, asked, rows, true, err);
    if (result)
        filler_free(self);
    else
        result = flow_add_step(rows, &ops, self, filler_free, outputs, err);
    flow_release(rows);
    return result;
}

static status fill_need(const rule *self, column_need *need, error *err) {
    const setting *value = setting_find(self->settings, "value");
    for (size_t i = 0; value && i < value->count; i++)
        TRY(column_need_add(need, value->items[i].name, err));
    return STATUS_OK;
}

const rule_kind fill_rule = {
    "FillRule",
    (const parameter[]){{"columns", PARAMETER_TEXTS, false, true},
                        {"value", PARAMETER_ANY},
                        {"method", PARAMETER_CHOICE, .choices = "mean|median"},
                        {0}},
    1,
    .use = COLUMNS_PASSED,
    .check = fill_check,
    .need = fill_need,
    .apply = add_fill,
};
