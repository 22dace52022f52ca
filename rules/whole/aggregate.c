/* Groups are folded in a hash table for as long as that pays and fits. Then the table's groups go
 * to a sorter, and all later rows after them. The result always comes from that sorter, by key. */
#include "rules/spill/key_table.h"
#include "rules/whole/measure.h"

/* With this many groups, a table that hardly finds any key is given up. */
#define MANY_GROUPS 32768
/* About what one measure of one group takes while it is folded. */
#define MEASURE_BYTES 24

/* The groups that are being folded. */
typedef struct grouping {
    batch keys; /* in the first columns */
    size_t count;
    fold *folds;
    size_t fold_count;
} grouping;

typedef struct aggregating {
    sorted_table table;
    const rule *asked;
    measures measures;
    atomic_bool sorts;
    key_table numbers;
    grouping groups;
    size_t most_table_bytes;
} aggregating;

static status grouping_start(grouping *self, const measures *wanted, error *err) {
    if (!self->folds && !(self->folds = memory_new(wanted->count, sizeof *self->folds)))
        return FAIL_MEMORY(err);
    self->fold_count = wanted->count;
    self->count = 0;
    for (size_t i = 0; i < wanted->count; i++) {
        const measure *each = &wanted->items[i];
        TRY(fold_start(&self->folds[i], each->kind,
                       each->kind == FOLD_COUNT ? NULL : &wanted->values.children[each->slot],
                       err));
    }
    return column_renew(&self->keys, &wanted->values, err);
}

/* Adds a group for each of the rows that `firsts` lists. Without `positions`, the rows are the
 * values of records, and the caller adds the keys that those leave out. */
static status grouping_grow(grouping *self, const measures *wanted, const batch *rows,
                            const size_t *positions, const buffer *firsts, error *err) {
    size_t count = firsts->size / sizeof(uint32_t);
    if (!count)
        return STATUS_OK;
    self->count += count;
    for (size_t i = positions ? 0 : wanted->implied_count; i < wanted->key_count; i++)
        column_append_rows(&self->keys.children[i], &rows->children[positions ? positions[i] : i],
                           (const uint32_t *)firsts->data, count);
    for (size_t i = 0; i < self->fold_count; i++)
        TRY(fold_grow(&self->folds[i], self->count, err));
    return column_status(&self->keys, err);
}

static void grouping_release(grouping *self) {
    column_release(&self->keys);
    for (size_t i = 0; i < self->fold_count; i++)
        fold_release(&self->folds[i]);
    memory_free(self->folds);
    *self = (grouping){0};
}

typedef struct intake_lane {
    records made;
    bool for_sorter;
    lookup found;
    buffer firsts;
} intake_lane;

static void intake_release(void *lane) {
    intake_lane *mine = lane;
    records_release(&mine->made);
    lookup_release(&mine->found);
    buffer_release(&mine->firsts);
}

static status intake_start(void *state, const field *schema, error *err) {
    aggregating *self = state;
    job *owner = self->asked->scope->job;
    grouping_release(&self->groups);
    sorter_start(&self->table.sorter, owner);
    TRY(measures_bind(&self->measures, self->asked, schema, &self->table.schema, err));
    self->sorts = self->measures.has_lists;
    TRY(key_table_start(&self->numbers, err));
    self->most_table_bytes = SMALLER(spill_free_bytes(owner) / 5, 1024 * MIB);
    return grouping_start(&self->groups, &self->measures, err);
}

static status intake_encode(void *state, void *lane, batch *rows, error *err) {
    aggregating *self = state;
    intake_lane *mine = lane;
    mine->for_sorter = self->sorts;
    if (mine->for_sorter)
        return records_encode(&mine->made, &self->measures.whole, rows, err);
    TRY(records_encode(&mine->made, &self->measures.keys, rows, err));
    return key_table_find(&self->numbers, &mine->made, &mine->found, err);
}

static size_t table_bytes(const aggregating *self) {
    size_t size = key_table_size_bytes(&self->numbers) + column_size_bytes(&self->groups.keys);
    for (size_t i = 0; i < self->groups.fold_count; i++)
        size += fold_size_bytes(&self->groups.folds[i]);
    return size;
}

typedef struct saving {
    batch rows;
    records made;
    buffer bytes;
} saving;

/* A saved group is a record like a row's, with the states of its folds after the values. */
static status save_some(aggregating *self, saving *with, size_t first, size_t count, error *err) {
    const measures *wanted = &self->measures;
    fold *folds = self->groups.folds;
    TRY(column_renew(&with->rows, &wanted->values, err));
    with->rows.length = count;
    for (size_t i = 0; i < wanted->key_count; i++)
        column_append_range(&with->rows.children[i], &self->groups.keys.children[i], first, count);
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->items[i].kind != FOLD_COUNT)
            TRY(fold_save_rows(&folds[i], first, count, &with->rows.children[wanted->items[i].slot],
                               err));
    TRY(column_status(&with->rows, err));
    TRY(records_encode(&with->made, &wanted->resaved, &with->rows, err));
    with->bytes.size = 0;
    for (size_t group = 0; group < count; group++) {
        const char *record = records_at(&with->made, group);
        size_t start = with->bytes.size;
        buffer_append(&with->bytes, record, record_size(record));
        for (size_t i = 0; i < wanted->count; i++)
            fold_save(&folds[i], first + group, &with->bytes);
        TRY(buffer_status(&with->bytes, err));
        record_set_sizes(with->bytes.data + start, with->bytes.size - start,
                         record_key_size(record));
    }
    return sorter_add(&self->table.sorter, &with->bytes, count, err);
}

static status save_groups(aggregating *self, error *err) {
    size_t count = self->groups.count;
    size_t at_once = count * BATCH_BYTES / table_bytes(self) + 1;
    saving with = {0};
    status result = STATUS_OK;
    self->sorts = true;
    for (size_t first = 0; !result && first < count; first += at_once)
        result = save_some(self, &with, first, SMALLER(at_once, count - first), err);
    column_release(&with.rows);
    records_release(&with.made);
    buffer_release(&with.bytes);
    grouping_release(&self->groups);
    return result;
}

static status intake_write(void *state, void *lane, batch *rows, error *err) {
    aggregating *self = state;
    intake_lane *mine = lane;
    const measures *wanted = &self->measures;
    if (self->sorts) {
        if (!mine->for_sorter)
            TRY(intake_encode(state, lane, rows, err));
        return sorter_add(&self->table.sorter, &mine->made.bytes, mine->made.count, err);
    }
    mine->firsts.size = 0;
    TRY(key_table_add(&self->numbers, &mine->made, &mine->found, &mine->firsts, err));
    TRY(grouping_grow(&self->groups, wanted, rows, wanted->key_positions, &mine->firsts, err));
    for (size_t i = 0; i < wanted->count; i++)
        TRY(fold_add(&self->groups.folds[i], &rows->children[wanted->items[i].position],
                     lookup_numbers(&mine->found), rows->length, err));
    bool is_mostly_new = mine->firsts.size / sizeof(uint32_t) > rows->length / 8 * 7;
    if (table_bytes(self) > self->most_table_bytes ||
        (self->groups.count > MANY_GROUPS && is_mostly_new))
        return save_groups(self, err);
    return STATUS_OK;
}

typedef struct result_lane {
    merged sorted;
    bool is_folded;
    batch values;
    buffer numbers; /* uint32: the group of each record */
    buffer firsts;  /* uint32: the first record of each new group */
    buffer heads;   /* where each of those records starts */
    grouping groups;
    batch *lists; /* these two have one for each measure */
    expression_lane *expressions;
    size_t measure_count;
    batch rows;
} result_lane;

static status number_groups(result_lane *mine, error *err) {
    size_t length = mine->sorted.count;
    if (!buffer_resize(&mine->numbers, length * sizeof(uint32_t)) ||
        !buffer_resize(&mine->firsts, length * sizeof(uint32_t)) ||
        !buffer_resize(&mine->heads, length * sizeof(char *)))
        return FAIL_MEMORY(err);
    const char *const *sorted = mine->sorted.order.records;
    uint32_t *numbers = (uint32_t *)mine->numbers.data;
    uint32_t *firsts = (uint32_t *)mine->firsts.data;
    const char **heads = (const char **)mine->heads.data;
    uint32_t count = 0;
    for (size_t i = 0; i < length; i++) {
        firsts[count] = (uint32_t)i;
        heads[count] = sorted[i];
        count += !i || !record_same_key(sorted[i - 1], sorted[i]);
        numbers[i] = count - 1;
    }
    mine->firsts.size = count * sizeof *firsts;
    return STATUS_OK;
}

/* Sets up the new groups from their first records, whose values end at the cursors. */
static status open_groups(const measures *wanted, result_lane *mine, const char **cursors,
                          error *err) {
    grouping *groups = &mine->groups;
    const uint32_t *firsts = (const uint32_t *)mine->firsts.data;
    const char **heads = (const char **)mine->heads.data;
    TRY(grouping_start(groups, wanted, err));
    TRY(grouping_grow(groups, wanted, &mine->values, NULL, &mine->firsts, err));
    for (size_t group = 0, count = groups->count; group < count; group++) {
        const char *saved = cursors[firsts[group]];
        const char *end = heads[group] + record_size(heads[group]);
        for (size_t i = 0; saved < end; i++)
            saved = fold_load(&groups->folds[i], group, saved);
        heads[group] += RECORD_HEAD_BYTES;
    }
    for (size_t i = 0; i < wanted->implied_count; i++)
        TRY(key_decode(heads, groups->count, &groups->keys.children[i], err));
    return STATUS_OK;
}

static status fold_piece(const measures *wanted, result_lane *mine, error *err) {
    grouping *groups = &mine->groups;
    size_t length = mine->sorted.count;
    TRY(merged_sort(&mine->sorted, err));
    TRY(number_groups(mine, err));
    const char **cursors = merged_cursors(&mine->sorted);
    TRY(column_renew(&mine->values, &wanted->values, err));
    TRY(records_decode(cursors, length, mine->values.children + wanted->implied_count,
                       mine->values.child_count - wanted->implied_count, err));
    if (!mine->sorted.resumes)
        TRY(open_groups(wanted, mine, cursors, err));
    for (size_t i = 0; i < wanted->count; i++) {
        const measure *each = &wanted->items[i];
        TRY(fold_add(&groups->folds[i],
                     each->kind == FOLD_COUNT ? NULL : &mine->values.children[each->slot],
                     (const uint32_t *)mine->numbers.data, length, err));
    }
    return STATUS_OK;
}

/* A group that takes several pieces is folded here, where they come one after the other. */
static status result_claim(void *state, void *lane, piece *next, error *err) {
    const aggregating *from = (const aggregating *)((sorted_reading *)state)->table;
    result_lane *mine = lane;
    TRY(sorted_claim(state, lane, next, err));
    mine->is_folded = mine->sorted.goes_on;
    while (mine->is_folded) {
        TRY(job_check(from->asked->scope->job, err));
        TRY(fold_piece(&from->measures, mine, err));
        if (!mine->sorted.goes_on)
            break;
        TRY(sorted_claim(state, lane, next, err));
    }
    /* Many measures outweigh the records, each of which may be a group. */
    if (!mine->is_folded)
        next->claim.weight_bytes += mine->sorted.count * from->measures.count * MEASURE_BYTES;
    for (size_t i = 0; mine->is_folded && i < mine->groups.fold_count; i++)
        next->claim.weight_bytes += fold_size_bytes(&mine->groups.folds[i]);
    return STATUS_OK;
}

static status finish_measure(const measures *wanted, result_lane *mine, size_t index, column *to,
                             error *err) {
    const measure *each = &wanted->items[index];
    fold *folded = &mine->groups.folds[index];
    if (!each->expression)
        return fold_finish(folded, to, err);
    if (!mine->measure_count) {
        mine->lists = memory_new(wanted->count, sizeof *mine->lists);
        mine->expressions = memory_new(wanted->count, sizeof *mine->expressions);
        if (!mine->lists || !mine->expressions)
            return FAIL_MEMORY(err);
        mine->measure_count = wanted->count;
    }
    batch *lists = &mine->lists[index];
    TRY(column_renew(lists, &each->lists, err));
    lists->length = mine->groups.count;
    TRY(fold_finish(folded, lists->children, err));
    return expression_fill(each->expression, &mine->expressions[index], lists, NULL, to, err);
}

static status result_decode(void *state, void *lane, piece *next, error *err) {
    const aggregating *from = (const aggregating *)((sorted_reading *)state)->table;
    const measures *wanted = &from->measures;
    result_lane *mine = lane;
    if (!mine->is_folded)
        TRY(fold_piece(wanted, mine, err));
    TRY(column_renew(&mine->rows, &from->table.schema, err));
    mine->rows.length = mine->groups.count;
    for (size_t i = 0; i < wanted->key_count; i++)
        column_swap(&mine->rows.children[i], &mine->groups.keys.children[i]);
    for (size_t i = 0; i < wanted->count; i++)
        TRY(finish_measure(wanted, mine, i, &mine->rows.children[wanted->key_count + i], err));
    next->rows = &mine->rows;
    return STATUS_OK;
}

static void result_release(void *lane) {
    result_lane *mine = lane;
    merged_release(&mine->sorted);
    column_release(&mine->values);
    buffer_release(&mine->numbers);
    buffer_release(&mine->firsts);
    buffer_release(&mine->heads);
    grouping_release(&mine->groups);
    for (size_t i = 0; i < mine->measure_count; i++) {
        column_release(&mine->lists[i]);
        expression_lane_release(&mine->expressions[i]);
    }
    memory_free(mine->lists);
    memory_free(mine->expressions);
    column_release(&mine->rows);
}

static void aggregate_free(void *argument) {
    aggregating *self = argument;
    sorted_table_release(&self->table);
    grouping_release(&self->groups);
    measures_release(&self->measures);
    key_table_release(&self->numbers);
    memory_free(self);
}

static status take_in(aggregating *self, flow *rows, error *err) {
    static const sink_ops sink = {sizeof(intake_lane), intake_start, intake_encode, intake_write,
                                  intake_release};
    TRY(sink_drain(rows, &sink, self, err));
    if (!self->sorts)
        TRY(save_groups(self, err));
    key_table_release(&self->numbers);
    return sorter_finish(&self->table.sorter, err);
}

static status aggregate_apply(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    static const reader_ops reader = {
        sizeof(sorted_reading), sizeof(result_lane),       sorted_open,          result_claim,
        result_decode,          .release = result_release, .close = sorted_close};
    aggregating *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->asked = asked;
    flow *made = NULL;
    TRY(flow_from_result(asked, take_in(self, inputs[0], err), &reader, self, aggregate_free, &made,
                         err));
    status result = measures_convert(asked, &self->table.schema, &made, err);
    return flow_deliver(made, result, outputs);
}

const rule_kind aggregate_rule = {
    "AggregateRule",
    (const parameter[]){{"group_by", PARAMETER_TEXTS, true, true},
                        {"aggregations", PARAMETER_ANY, false, true},
                        {"aggregation_expressions", PARAMETER_MAP, false, true},
                        {"aggregation_types", PARAMETER_MAP},
                        {0}},
    1,
    .use = COLUMNS_NAMED,
    .check = measures_check,
    .apply = aggregate_apply,
};
