#include "rules/whole/whole.h"

typedef struct sorting {
    sorted_table table;
    const rule *asked;
    record_format format;
} sorting;

typedef struct sort_lane {
    merged sorted;
    batch rows;
} sort_lane;

static status sort_check(const rule *self, error *err) {
    const setting *ascending = setting_find(self->settings, "ascending");
    size_t count = setting_count(setting_find(self->settings, "sort_by"));
    bool fits = !ascending || ascending->kind == SETTING_BOOL ||
                (ascending->kind == SETTING_LIST && ascending->count == count);
    for (size_t i = 0; fits && i < setting_count(ascending); i++)
        fits = setting_at(ascending, i)->kind == SETTING_BOOL;
    return fits ? STATUS_OK
                : FAIL(err, STATUS_USAGE,
                       "'ascending' takes true or false, or one of them for each of 'sort_by'");
}

static status sort_start(void *state, const field *schema, error *err) {
    sorting *self = state;
    const setting *settings = self->asked->settings;
    const setting *names = setting_find(settings, "sort_by");
    const setting *ascending = setting_find(settings, "ascending");
    key_style style = {.nulls_first = !strcmp(setting_text(settings, "na_position", ""), "first")};
    sorter_start(&self->table.sorter, self->asked->scope->job);
    record_format_release(&self->format);
    for (size_t i = 0; i < setting_count(names); i++) {
        style.descending = ascending && !strcmp(setting_at(ascending, i)->text, "false");
        TRY(format_add_keys(&self->format, schema, setting_at(names, i), style, err));
    }
    format_add_all(&self->format, schema);
    return field_set_type(&self->table.schema, schema, err);
}

static status sort_encode(void *state, void *lane, batch *rows, error *err) {
    return records_encode(lane, &((sorting *)state)->format, rows, err);
}

static status sort_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    const records *made = lane;
    return sorter_add(&((sorting *)state)->table.sorter, &made->bytes, made->count, err);
}

static status sort_decode(void *state, void *lane, piece *next, error *err) {
    sort_lane *mine = lane;
    TRY(merged_sort(&mine->sorted, err));
    next->rows = &mine->rows;
    return batch_from_cursors(&mine->rows, &((sorted_reading *)state)->table->schema,
                              merged_cursors(&mine->sorted), mine->sorted.count, err);
}

static void sort_release(void *lane) {
    sort_lane *mine = lane;
    merged_release(&mine->sorted);
    column_release(&mine->rows);
}

static void sort_free(void *argument) {
    sorting *self = argument;
    sorted_table_release(&self->table);
    record_format_release(&self->format);
    memory_free(self);
}

static status sort_apply(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    static const sink_ops sink = {sizeof(records), sort_start, sort_encode, sort_write,
                                  records_lane_release};
    static const reader_ops reader = {
        sizeof(sorted_reading),  sizeof(sort_lane),    sorted_open, sorted_claim, sort_decode,
        .release = sort_release, .close = sorted_close};
    sorting *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->asked = asked;
    status result = sink_drain(inputs[0], &sink, self, err);
    if (!result)
        result = sorter_finish(&self->table.sorter, err);
    return flow_from_result(asked, result, &reader, self, sort_free, outputs, err);
}

const rule_kind sort_rule = {
    "SortRule",
    (const parameter[]){{"sort_by", PARAMETER_TEXTS, true, true},
                        {"ascending", PARAMETER_ANY},
                        {"na_position", PARAMETER_CHOICE, .choices = "first|last"},
                        {0}},
    1,
    .use = COLUMNS_PASSED,
    .check = sort_check,
    .apply = sort_apply,
};
