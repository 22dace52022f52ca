/* ForwardFillRule and BackFillRule. One step carries values down within runs of a group's rows. For
 * groups, and for going up, the rows are sorted so before it and sorted back after it, which holds
 * any number of groups in bounded memory. */
#include "rules/shape/groups.h"
#include "rules/shape/shape.h"

#define POSITION "into: the row's position"

typedef struct filling {
    column_list filled;
    column_list groups;
    column *carried; /* for each filled column, its last value so far */
    column spare;
    buffer keys[2];
    buffer starts;  /* for each row, whether a group starts there */
    buffer sources; /* uint32 */
    bool has_rows;
} filling;

static status fill_open(void *state, stepping *context, error *err) {
    filling *self = state;
    const rule *asked = context->argument;
    TRY(column_list_find(&self->filled, context->input, setting_find(asked->settings, "columns"),
                         err));
    TRY(column_list_find(&self->groups, context->input, setting_find(asked->settings, "group_by"),
                         err));
    self->carried = memory_new(self->filled.count, sizeof *self->carried);
    return self->carried ? STATUS_OK : FAIL_MEMORY(err);
}

static status find_starts(filling *self, const batch *rows, error *err) {
    buffer *keys = self->keys;
    if (!buffer_resize(&self->starts, rows->length))
        return FAIL_MEMORY(err);
    memset(self->starts.data, 0, rows->length);
    for (size_t row = 0; self->groups.count && row < rows->length; row++) {
        buffer_swap(&keys[0], &keys[1]);
        TRY(column_list_key(&self->groups, rows, row, &keys[0], err));
        self->starts.data[row] = (char)(keys[0].size != keys[1].size ||
                                        memcmp(keys[0].data, keys[1].data, keys[0].size) != 0);
    }
    self->starts.data[0] = (char)(self->starts.data[0] || !self->has_rows);
    self->has_rows = true;
    return STATUS_OK;
}

static status fill_gaps(filling *self, column *gappy, const column *carried, error *err) {
    uint32_t *sources = (uint32_t *)self->sources.data;
    size_t lead = 0;
    for (; lead < gappy->length && !self->starts.data[lead] && column_is_null(gappy, lead); lead++)
        sources[lead] = 0;
    for (size_t row = lead; row < gappy->length; row++)
        sources[row] = self->starts.data[row] || !column_is_null(gappy, row) ? (uint32_t)row
                                                                             : sources[row - 1];
    column_release(&self->spare);
    TRY(column_init(&self->spare, gappy->field, err));
    if (lead)
        column_append_rows(&self->spare, carried, sources, lead);
    column_append_rows(&self->spare, gappy, sources + lead, gappy->length - lead);
    column_swap(gappy, &self->spare);
    return column_status(gappy, err);
}

static status fill_apply(void *state, void *lane, piece *next, error *err) {
    filling *self = state;
    batch *rows = next->rows;
    (void)lane;
    TRY(find_starts(self, rows, err));
    if (!buffer_resize(&self->sources, rows->length * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < self->filled.count; i++) {
        column *each = &rows->children[self->filled.positions[i]];
        if (each->null_count)
            TRY(fill_gaps(self, each, &self->carried[i], err));
        TRY(column_renew(&self->carried[i], each->field, err));
        column_append_range(&self->carried[i], each, each->length - 1, 1);
        TRY(column_status(&self->carried[i], err));
    }
    return STATUS_OK;
}

static void fill_close(void *state) {
    filling *self = state;
    for (size_t i = 0; self->carried && i < self->filled.count; i++)
        column_release(&self->carried[i]);
    memory_free(self->carried);
    column_release(&self->spare);
    column_list_release(&self->filled);
    column_list_release(&self->groups);
    buffer_release(&self->keys[0]);
    buffer_release(&self->keys[1]);
    buffer_release(&self->starts);
    buffer_release(&self->sources);
}

static status apply_with(const rule *self, const char *kind, const char *name, const setting *value,
                         const char *other_name, const setting *other, flow **table, error *err) {
    setting settings = {SETTING_MAP};
    rule strict = *self;
    strict.strict = true;
    status result = setting_add_copy(&settings, name, value, err);
    if (!result && other)
        result = setting_add_copy(&settings, other_name, other, err);
    if (!result)
        result = rule_apply_part(&strict, kind, &settings, table, err);
    setting_release(&settings);
    return result;
}

static const setting position = {SETTING_TEXT, .text = POSITION};
static const setting flags[] = {{SETTING_BOOL, .text = "false"}, {SETTING_BOOL, .text = "true"}};

static status sort_into_runs(const rule *self, flow **table, error *err) {
    const setting *groups = setting_find(self->settings, "group_by");
    setting order = {SETTING_LIST};
    status result =
        apply_with(self, "AddRowNumbersRule", "output_column", &position, NULL, NULL, table, err);
    for (size_t i = 0; !result && i <= setting_count(groups); i++)
        result = setting_add_copy(
            &order, NULL, i < setting_count(groups) ? setting_at(groups, i) : &position, err);
    if (!result)
        result = apply_with(self, "SortRule", "sort_by", &order, "ascending",
                            &flags[self->kind == &forward_fill_rule], table, err);
    setting_release(&order);
    return result;
}

static status apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    static const step_ops ops = {
        sizeof(filling),      0, fill_open, fill_apply, NULL, fill_close, .in_order = true,
        .keeps_columns = true};
    const setting *order = setting_find(self->settings, "sort_by");
    bool needs_runs =
        self->kind == &back_fill_rule || setting_count(setting_find(self->settings, "group_by"));
    flow *filled = NULL;
    *outputs = flow_retain(inputs[0]);
    if (setting_count(order))
        TRY(apply_with(self, "SortRule", "sort_by", order, "ascending",
                       setting_find(self->settings, "sort_ascending"), outputs, err));
    TRY(needs_runs ? sort_into_runs(self, outputs, err) : STATUS_OK);
    TRY(flow_add_step(*outputs, &ops, (void *)self, NULL, &filled, err));
    flow_release(*outputs);
    *outputs = filled;
    if (!needs_runs)
        return STATUS_OK;
    TRY(apply_with(self, "SortRule", "sort_by", &position, NULL, NULL, outputs, err));
    return apply_with(self, "ProjectRule", "columns", &position, "exclude", &flags[true], outputs,
                      err);
}

static status check(const rule *self, error *err) {
    return setting_count(setting_find(self->settings, "columns"))
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE, "its 'columns' are empty");
}

static const parameter parameters[] = {{"columns", PARAMETER_TEXTS, true, true},
                                       {"sort_by", PARAMETER_TEXTS, false, true},
                                       {"sort_ascending", PARAMETER_FLAG},
                                       {"group_by", PARAMETER_TEXTS, false, true},
                                       {0}};

const rule_kind forward_fill_rule = {"ForwardFillRule",     parameters,     1,
                                     .use = COLUMNS_PASSED, .check = check, .apply = apply};
const rule_kind back_fill_rule = {"BackFillRule",        parameters,     1,
                                  .use = COLUMNS_PASSED, .check = check, .apply = apply};
