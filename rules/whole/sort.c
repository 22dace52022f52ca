#include "rules/whole/whole.h"

typedef struct sorting {
    sorted_table table;
    const rule *asked;
    record_format format;

    /* With a limit, records wait here, and those that cannot be among the first never go on. */
    size_t limit;
    records leaders;
    buffer cutoff; /* a record that `limit` records do not come after; empty until there is one */
    buffer spare;
    order order;
} sorting;

typedef struct sort_lane {
    merged sorted;
    batch rows;
} sort_lane;

static status sort_check(const rule *self, error *err) {
    const setting *ascending = setting_find(self->settings, "ascending");
    size_t count = setting_count(setting_find(self->settings, "sort_by"));
    if (setting_integer(self->settings, "limit", 0) < 0)
        return FAIL(err, STATUS_USAGE, "'limit' is below 0");
    bool fits = !ascending || ascending->kind == SETTING_BOOL ||
                (ascending->kind == SETTING_LIST && ascending->count == count);
    for (size_t i = 0; fits && i < setting_count(ascending); i++)
        fits = setting_at(ascending, i)->kind == SETTING_BOOL;
    return fits ? STATUS_OK
                : FAIL(err, STATUS_USAGE,
                       "'ascending' takes true or false, or one of them for each of 'sort_by'");
}

static void forget_leaders(sorting *self) {
    records_release(&self->leaders);
    buffer_release(&self->cutoff);
    buffer_release(&self->spare);
    order_release(&self->order);
}

static status sort_start(void *state, const field *schema, error *err) {
    sorting *self = state;
    const setting *settings = self->asked->settings;
    const setting *names = setting_find(settings, "sort_by");
    const setting *ascending = setting_find(settings, "ascending");
    key_style style = {.nulls_first = !strcmp(setting_text(settings, "na_position", ""), "first")};
    sorter_start(&self->table.sorter, self->asked->scope->job);
    record_format_release(&self->format);
    forget_leaders(self);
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

static status keep_first_leaders(sorting *self, error *err) {
    records *leaders = &self->leaders;
    TRY(order_records(&self->order, &leaders->bytes, leaders->count, false, err));
    const char *last = self->order.records[self->limit - 1];
    self->cutoff.size = self->spare.size = 0;
    buffer_append(&self->cutoff, last, record_size(last));
    self->order.count = leaders->count = self->limit;
    TRY(order_copy(&self->order, &(size_t){0}, &self->spare, SIZE_MAX, err));
    buffer_swap(&self->spare, &leaders->bytes);
    return buffer_status(&self->cutoff, err);
}

static status pass_leaders_on(sorting *self, error *err) {
    TRY(sorter_add(&self->table.sorter, &self->leaders.bytes, self->leaders.count, err));
    self->leaders.count = self->leaders.bytes.size = 0;
    return STATUS_OK;
}

static status sort_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    sorting *self = state;
    const records *made = lane;
    records *leaders = &self->leaders;
    if (!self->limit)
        return sorter_add(&self->table.sorter, &made->bytes, made->count, err);
    for (size_t i = 0; i < made->count; i++) {
        const char *record = records_at(made, i);
        if (self->cutoff.size && record_compare(record, self->cutoff.data) >= 0)
            continue;
        buffer_append(&leaders->bytes, record, record_size(record));
        leaders->count++;
    }
    TRY(buffer_status(&leaders->bytes, err));
    size_t most_bytes = SMALLER(self->asked->scope->job->memory_bytes / 32, 256 * MIB);
    if (leaders->bytes.size + leaders->count * ORDER_BYTES > most_bytes + made->bytes.size)
        return pass_leaders_on(self, err);
    return leaders->count / 2 >= self->limit ? keep_first_leaders(self, err) : STATUS_OK;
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
    forget_leaders(self);
    memory_free(self);
}

static status take_in(sorting *self, flow *rows, error *err) {
    static const sink_ops sink = {sizeof(records), sort_start, sort_encode, sort_write,
                                  records_lane_release};
    TRY(sink_drain(rows, &sink, self, err));
    TRY(pass_leaders_on(self, err));
    forget_leaders(self);
    return sorter_finish(&self->table.sorter, err);
}

static status sort_apply(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    static const reader_ops reader = {
        sizeof(sorted_reading),  sizeof(sort_lane),    sorted_open, sorted_claim, sort_decode,
        .release = sort_release, .close = sorted_close};
    sorting *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->asked = asked;
    self->limit = (size_t)setting_integer(asked->settings, "limit", 0);
    TRY(flow_from_result(asked, take_in(self, inputs[0], err), &reader, self, sort_free, outputs,
                         err));
    const setting *limit = setting_find(asked->settings, "limit");
    setting settings = {SETTING_MAP};
    status result = limit ? setting_add_copy(&settings, "n", limit, err) : STATUS_OK;
    if (limit && !result)
        result = rule_apply_part(asked, "HeadRule", &settings, outputs, err);
    setting_release(&settings);
    return result;
}

const rule_kind sort_rule = {
    "SortRule",
    (const parameter[]){{"sort_by", PARAMETER_TEXTS, true, true},
                        {"ascending", PARAMETER_ANY},
                        {"na_position", PARAMETER_CHOICE, .choices = "first|last"},
                        {"limit", PARAMETER_INTEGER},
                        {0}},
    1,
    .use = COLUMNS_PASSED,
    .check = sort_check,
    .apply = sort_apply,
};
