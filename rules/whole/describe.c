/* The values of all columns go through one sorter, with the column's number before each key. Those
 * that repeat within a batch go once, with their count as the tag. */
#include "rules/whole/describe.h"

#include <math.h>
#include <stdio.h>

#include "rules/spill/shelf.h"
#include "rules/whole/summary.h"
#include "rules/whole/whole.h"

#define DEFAULT_BINS 10

typedef struct described {
    size_t position;
    census census;
} described;

typedef struct describing {
    description *to;
    const rule *asked;
    bool only_numbers;
    summary_request request;
    field table;
    described *columns;
    size_t count;
    sorter values;

    size_t current; /* the column of the summary */
    summary summary;
    column slice;
    buffer weights, repeats;
} describing;

typedef struct describe_lane {
    record_format format;
    records made;
    order order;
    buffer bytes;
    size_t count;
    buffer censuses;
} describe_lane;

static status read_request(const rule *asked, summary_request *out, error *err) {
    const setting *given = setting_find(asked->settings, "percentiles");
    int64_t bins = setting_integer(asked->settings, "bins", DEFAULT_BINS);
    *out = (summary_request){asked->scope->job, {0.25, 0.5, 0.75}, 3, (size_t)bins};
    if (bins < 0 || bins > LIMIT_BINS)
        return FAIL(err, STATUS_USAGE, "'bins' takes a number from 0 to %d", LIMIT_BINS);
    if (given)
        out->share_count = setting_count(given);
    for (size_t i = 0; given && i < out->share_count; i++) {
        double share = NAN;
        if (i == LIMIT_QUANTILES || !setting_parse(setting_at(given, i), TYPE_FLOAT64, &share) ||
            !(share >= 0 && share <= 1))
            return FAIL(err, STATUS_USAGE, "'percentiles' takes up to %d numbers from 0 to 1",
                        LIMIT_QUANTILES);
        size_t at = i;
        for (; at && out->shares[at - 1] > share; at--)
            out->shares[at] = out->shares[at - 1];
        out->shares[at] = share;
    }
    return STATUS_OK;
}

static status add_statistic(field *schema, const char *name, const char *type, error *err) {
    field *added = field_add(schema, name, strlen(name), TYPE_NULL);
    return added ? type_parse(type, added, err) : FAIL_MEMORY(err);
}

/* In the order in which add_row() fills them. */
static status make_schema(const summary_request *request, field *schema, error *err) {
    static const char *const statistics[][2] = {
        {"column", "string"},   {"type", "string"},
        {"count", "int64"},     {"nulls", "int64"},
        {"nans", "int64"},      {"distinct", "int64"},
        {"mean", "json"},       {"std", "float64"},
        {"min", "json"},        {NULL, "json"},
        {"max", "json"},        {"top", "json"},
        {"top_count", "int64"}, {"histogram", "list<int64>"},
        {"edges", "json"}};
    schema->type = TYPE_STRUCT;
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        const char *name = statistics[i][0];
        for (size_t k = 0; k < (name ? 1 : request->share_count); k++) {
            char percent[32];
            long long millionths = name ? 0 : llround(request->shares[k] * 1e8);
            int size = snprintf(percent, sizeof percent, "%lld.%06lld", millionths / 1000000,
                                millionths % 1000000);
            while (percent[size - 1] == '0')
                size--;
            memcpy(percent + size - (percent[size - 1] == '.'), "%", 2);
            TRY(add_statistic(schema, name ? name : percent, statistics[i][1], err));
        }
    }
    return rule_refuse_twins(schema, err);
}

static status describe_start(void *state, const field *schema, error *err) {
    describing *self = state;
    const setting *names = setting_find(self->asked->settings, "columns");
    size_t most = setting_count(names) ? setting_count(names) : schema->child_count;
    memory_free(self->columns);
    self->count = 0;
    self->to->row_count = 0;
    if (!(self->columns = memory_new(most, sizeof *self->columns)))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < most; i++) {
        const char *name = setting_count(names) ? setting_at(names, i)->text : NULL;
        if (name ? !self->asked->strict && !field_find(schema, name)
                 : self->only_numbers && !type_is_number(schema->children[i].type))
            continue;
        size_t *position = &self->columns[self->count++].position;
        *position = i;
        TRY(name ? rule_find_column(schema, name, position, err) : STATUS_OK);
    }
    sorter_start(&self->values, self->asked->scope->job);
    return field_set_type(&self->table, schema, err);
}

/* Missing values are sorted last, so the first `count` records are the others. */
static void add_distinct(describe_lane *mine, uint32_t number, size_t count) {
    const char *const *sorted = mine->order.records;
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *from = sorted[first];
        while (end < count && record_same_key(from, sorted[end]))
            end++;
        size_t size = record_size(from) + 2 * sizeof(uint32_t);
        if (!buffer_reserve(&mine->bytes, size))
            return;
        char *record = mine->bytes.data + mine->bytes.size;
        record_set_sizes(record, size, sizeof number + record_key_size(from));
        store_64(record + RECORD_HEAD_BYTES, __builtin_bswap32(number));
        store_64(copy_padded(record + RECORD_HEAD_BYTES + sizeof number, from + RECORD_HEAD_BYTES,
                             record_size(from) - RECORD_HEAD_BYTES),
                 end - first);
        mine->bytes.size += size;
        mine->count++;
    }
}

static status describe_encode(void *state, void *lane, batch *rows, error *err) {
    const describing *self = state;
    describe_lane *mine = lane;
    buffer_reset(&mine->bytes);
    mine->censuses.size = 0;
    mine->count = 0;
    for (size_t i = 0; i < self->count; i++) {
        size_t position = self->columns[i].position;
        census found = census_take(&rows->children[position]);
        buffer_append(&mine->censuses, &found, sizeof found);
        record_format_release(&mine->format);
        record_format_add_key(&mine->format, position, (key_style){0});
        record_format_add_value(&mine->format, position);
        TRY(records_encode(&mine->made, &mine->format, rows, err));
        TRY(order_records(&mine->order, &mine->made.bytes, rows->length, false, err));
        add_distinct(mine, (uint32_t)i, found.count);
    }
    return buffer_status(&mine->censuses, err);
}

static status describe_write(void *state, void *lane, batch *rows, error *err) {
    describing *self = state;
    const describe_lane *mine = lane;
    self->to->row_count += rows->length;
    for (size_t i = 0; i < self->count; i++)
        census_add(&self->columns[i].census, (const census *)mine->censuses.data + i);
    return sorter_add(&self->values, &mine->bytes, mine->count, err);
}

static void describe_release(void *lane) {
    describe_lane *mine = lane;
    record_format_release(&mine->format);
    records_release(&mine->made);
    order_release(&mine->order);
    buffer_release(&mine->bytes);
    buffer_release(&mine->censuses);
}

static void append_text(column *to, const buffer *text) {
    if (text->size)
        column_append_bytes(to, text->data, text->size);
    else
        column_append_nulls(to, 1);
}

static status add_row(batch *to, const summary *from, error *err) {
    column *next = to->children;
    buffer type = {0};
    type_format(from->type, &type);
    column_append_bytes(next++, from->type->name, strlen(from->type->name));
    append_text(next++, &type);
    to->validity.failed |= type.failed;
    buffer_release(&type);
    column_append_fixed(next++, &from->census.count);
    column_append_fixed(next++, &from->census.null_count);
    column_append_fixed(next++, &from->census.nan_count);
    column_append_fixed(next++, &from->distinct);
    append_text(next++, &from->mean);
    if (isfinite(from->deviation))
        column_append_fixed(next++, &from->deviation);
    else
        column_append_nulls(next++, 1);
    append_text(next++, &from->min);
    for (size_t i = 0; i < from->request->share_count; i++)
        append_text(next++, &from->quantiles[i].text);
    append_text(next++, &from->max);
    append_text(next++, &from->top);
    column_append_fixed(next++, &from->top_count);
    for (size_t i = 0; i < from->bin_count; i++)
        column_append_fixed(next->children, &from->bins[i]);
    column_append_nested(next++);
    append_text(next, &from->edges);
    column_append_nested(to);
    return column_status(to, err);
}

/* Ends the columns before that one, and starts it unless it is past the last. */
static status advance_to(describing *self, size_t number, error *err) {
    while (self->current != number) {
        if (self->current != SIZE_MAX) {
            TRY(summary_finish(&self->summary, err));
            TRY(add_row(&self->to->rows, &self->summary, err));
        }
        if (++self->current == self->count)
            break;
        const described *next = &self->columns[self->current];
        summary_start(&self->summary, &self->request, &self->table.children[next->position],
                      &next->census);
        column_release(&self->slice);
    }
    return STATUS_OK;
}

static size_t column_of(const char *record) {
    return __builtin_bswap32(load_32(record + RECORD_HEAD_BYTES));
}

static status scan_turn(void *context, void *lane, merged *next, error *err) {
    (void)lane;
    describing *self = context;
    const char **sorted = next->order.records;
    if (!buffer_resize(&self->weights, next->count * sizeof(uint32_t)) ||
        !buffer_resize(&self->repeats, next->count))
        return FAIL_MEMORY(err);
    uint32_t *weights = (uint32_t *)self->weights.data;
    bool *repeats = (bool *)self->repeats.data;
    for (size_t i = 0; i < next->count; i++) {
        weights[i] = load_32(sorted[i] + record_size(sorted[i]) - sizeof *weights);
        repeats[i] = i ? record_same_key(sorted[i - 1], sorted[i]) : next->resumes;
    }
    for (size_t first = 0, end = 0; first < next->count; first = end) {
        TRY(advance_to(self, column_of(sorted[first]), err));
        for (; end < next->count && column_of(sorted[end]) == self->current; end++)
            sorted[end] = record_values(sorted[end]);
        TRY(column_renew(&self->slice, self->summary.type, err));
        TRY(records_decode(sorted + first, end - first, &self->slice, 1, err));
        TRY(summary_add(&self->summary, &self->slice, weights + first, repeats + first, err));
    }
    return STATUS_OK;
}

static status describe_all(describing *self, flow *in, error *err) {
    static const sink_ops sink = {sizeof(describe_lane), describe_start, describe_encode,
                                  describe_write, describe_release};
    static const merge_ops scan = {.turn = scan_turn};
    TRY(read_request(self->asked, &self->request, err));
    TRY(make_schema(&self->request, &self->to->schema, err));
    TRY(column_init(&self->to->rows, &self->to->schema, err));
    TRY(sink_drain(in, &sink, self, err));
    TRY(sorter_finish(&self->values, err));
    self->current = SIZE_MAX;
    TRY(merge_each(&self->values, &scan, self, err));
    return advance_to(self, self->count, err);
}

status description_make(description *self, const rule *asked, flow *in, bool only_numbers,
                        error *err) {
    describing *work = memory_new(1, sizeof *work);
    if (!work)
        return FAIL_MEMORY(err);
    work->to = self;
    work->asked = asked;
    work->only_numbers = only_numbers;
    status result = describe_all(work, in, err);
    field_release(&work->table);
    memory_free(work->columns);
    sorter_release(&work->values);
    summary_release(&work->summary);
    column_release(&work->slice);
    buffer_release(&work->weights);
    buffer_release(&work->repeats);
    memory_free(work);
    return result;
}

void description_release(description *self) {
    column_release(&self->rows);
    field_release(&self->schema);
}

static status describe_check(const rule *self, error *err) {
    summary_request request;
    return read_request(self, &request, err);
}

static status describe_apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    description made = {0};
    shelf kept = {0};
    status result = description_make(&made, self, inputs[0], false, err);
    if (!result)
        result = shelf_start(&kept, self->scope->job, &made.schema, err);
    if (!result)
        result = shelf_add(&kept, &made.rows, err);
    if (!result)
        result = shelf_replay(&kept, self->scope, outputs, err);
    shelf_release(&kept);
    description_release(&made);
    return result;
}

const rule_kind describe_rule = {
    "DescribeRule",
    (const parameter[]){{"columns", PARAMETER_TEXTS, false, true},
                        {"percentiles", PARAMETER_TEXTS},
                        {"bins", PARAMETER_INTEGER},
                        {0}},
    1,
    .use = COLUMNS_NAMED,
    .check = describe_check,
    .need = need_all_unless_named,
    .apply = describe_apply,
};
