/* A join of two sides of any size. Both go through one sorter, where the held rows of a key come
 * before its probing ones. The joined rows go through a second, by the number of the probing row.
 * For an outer join they have no key there, and so stay as they come. */
#include "rules/whole/join.h"

typedef struct joining {
    sorted_table table;
    const join_kind *kind;
    join_side held, probing;
    join_columns columns;
    buffer held_nulls, probing_nulls;
} joining;

/* The making of a joining's table. */
typedef struct pairing {
    joining *to;
    const rule *asked;
    sorter *by_key;
    sorter_mark held_end;
    uint64_t row_count;

    /* The held records of a key that takes several pieces. */
    spill crowd;
    buffer parcels;
    buffer loaded;
    size_t loaded_index;
    bool was_probed;
} pairing;

typedef struct pair_lane {
    buffer bytes;
    size_t count;
    bool in_turn; /* only then can pairs be passed on, and their number be any */
    bool overflowed;
} pair_lane;

static status probing_start(void *state, const field *schema, error *err) {
    pairing *self = state;
    joining *to = self->to;
    sorter_rewind(self->by_key, self->held_end);
    self->row_count = 0;
    TRY(join_side_start(&to->probing, self->asked, to->kind->probing, schema, true, err));
    return join_columns_start(&to->columns, self->asked, &to->probing, &to->held, &to->table.schema,
                              err);
}

static status probing_encode(void *state, void *lane, batch *rows, error *err) {
    const joining *to = ((pairing *)state)->to;
    TRY(join_columns_check(&to->columns, rows, err));
    return records_encode(lane, &to->probing.format, rows, err);
}

static status probing_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    pairing *self = state;
    const records *made = lane;
    for (size_t i = 0; i < made->count; i++)
        record_set_tag(records_at(made, i), self->row_count + i);
    self->row_count += made->count;
    return sorter_add(self->by_key, &made->bytes, made->count, err);
}

static status pass_on(const pairing *self, pair_lane *mine, error *err) {
    TRY(job_check(self->asked->scope->job, err));
    TRY(sorter_add(&self->to->table.sorter, &mine->bytes, mine->count, err));
    buffer_reset(&mine->bytes);
    mine->count = 0;
    return STATUS_OK;
}

static ALWAYS_INLINE const char *values_of(const char *record, const join_side *of,
                                           const buffer *nulls, size_t *size) {
    *size = record ? record_size(record) - RECORD_HEAD_BYTES - record_key_size(record) -
                         of->format.tag_bytes
                   : nulls->size;
    return record ? record_values(record) : nulls->data;
}

/* Either record may be NULL. Out of turn, too many pairs end the work with STATUS_ENOUGH. */
static status add_pair(const pairing *self, pair_lane *mine, const char *probing, const char *held,
                       error *err) {
    const joining *to = self->to;
    if (!(probing ? held || to->kind->keeps_probing : to->kind->keeps_held))
        return STATUS_OK;
    if (mine->bytes.size > self->asked->scope->job->memory_bytes / 64)
        TRY(mine->in_turn ? pass_on(self, mine, err) : STATUS_ENOUGH);
    size_t sizes[2];
    const char *first = values_of(probing, &to->probing, &to->probing_nulls, &sizes[0]);
    const char *second = values_of(held, &to->held, &to->held_nulls, &sizes[1]);
    size_t key_size = to->kind->keeps_held ? 0 : sizeof(uint64_t);
    size_t size = RECORD_HEAD_BYTES + key_size + sizes[0] + sizes[1];
    if (!buffer_reserve(&mine->bytes, size))
        return FAIL_MEMORY(err);
    char *record = mine->bytes.data + mine->bytes.size;
    record_set_sizes(record, size, key_size);
    store_64(record + RECORD_HEAD_BYTES, probing ? __builtin_bswap64(record_tag(probing)) : 0);
    copy_padded(copy_padded(record + RECORD_HEAD_BYTES + key_size, first, sizes[0]), second,
                sizes[1]);
    mine->bytes.size += size;
    mine->count++;
    return STATUS_OK;
}

/* The tag of a probing record is the number of its row, whose upper half never is NO_RECORD. */
static size_t skip_held(const merged *from, size_t first, size_t end) {
    while (first < end && join_tag(from->order.records[first]) == NO_RECORD)
        first++;
    return first;
}

static status pair_keys(const pairing *self, pair_lane *mine, const merged *from, error *err) {
    const char *const *sorted = from->order.records;
    buffer_reset(&mine->bytes);
    mine->count = 0;
    for (size_t first = 0, end; first < from->count; first = end) {
        end = merged_key_end(from, first);
        size_t middle = skip_held(from, first, end);
        for (size_t i = first; (middle == first || middle == end) && i < end; i++)
            TRY(add_pair(self, mine, i < middle ? NULL : sorted[i], i < middle ? sorted[i] : NULL,
                         err));
        for (size_t i = middle; i < end; i++)
            for (size_t k = first; k < middle; k++)
                TRY(add_pair(self, mine, sorted[i], sorted[k], err));
    }
    return STATUS_OK;
}

/* Pairs a record, or NULL, with each held one of the crowded key. */
static status pair_with_crowd(pairing *self, pair_lane *mine, const char *probing, error *err) {
    size_t count = self->parcels.size / sizeof(parcel);
    for (size_t i = 0; i < count; i++) {
        parcel where = ((const parcel *)self->parcels.data)[i];
        if (self->loaded_index != i) {
            buffer_reset(&self->loaded);
            TRY(spill_read(&self->crowd, where, 0, where.size, &self->loaded, err));
            self->loaded_index = i;
        }
        for (size_t at = 0; at < where.size; at += record_size(self->loaded.data + at))
            TRY(add_pair(self, mine, probing, self->loaded.data + at, err));
    }
    return count ? STATUS_OK : add_pair(self, mine, probing, NULL, err);
}

static status pair_crowded_key(pairing *self, pair_lane *mine, const merged *from, error *err) {
    if (!from->resumes) {
        spill_release(&self->crowd);
        self->parcels.size = 0;
        self->loaded_index = SIZE_MAX;
        self->was_probed = false;
    }
    size_t middle = skip_held(from, 0, from->count);
    if (middle) {
        /* The records of one key lie in the piece in their order. */
        const char *last = from->order.records[middle - 1];
        buffer held = {from->bytes.data, (size_t)(last - from->bytes.data) + record_size(last)};
        parcel where;
        TRY(spill_put(&self->crowd, &held, &where, err));
        buffer_append(&self->parcels, &where, sizeof where);
        TRY(buffer_status(&self->parcels, err));
    }
    self->was_probed |= middle < from->count;
    for (size_t i = middle; i < from->count; i++)
        TRY(pair_with_crowd(self, mine, from->order.records[i], err));
    return from->goes_on || self->was_probed ? STATUS_OK : pair_with_crowd(self, mine, NULL, err);
}

static status pair_work(void *context, void *lane, merged *next, error *err) {
    pair_lane *mine = lane;
    mine->in_turn = false;
    status result =
        next->resumes || next->goes_on ? STATUS_OK : pair_keys(context, mine, next, err);
    mine->overflowed = result == STATUS_ENOUGH;
    return mine->overflowed ? STATUS_OK : result;
}

static status pair_turn(void *context, void *lane, merged *next, error *err) {
    pair_lane *mine = lane;
    mine->in_turn = true;
    if (next->resumes || next->goes_on)
        TRY(pair_crowded_key(context, mine, next, err));
    else if (mine->overflowed)
        TRY(pair_keys(context, mine, next, err));
    return pass_on(context, mine, err);
}

static status make_pairs(pairing *self, flow *probing, error *err) {
    static const sink_ops sink = {sizeof(records), probing_start, probing_encode, probing_write,
                                  records_lane_release};
    static const merge_ops ops = {sizeof(pair_lane), pair_work, pair_turn, merge_release_buffer};
    joining *to = self->to;
    TRY(sorter_settle(self->by_key, &self->held_end, err));
    TRY(sink_drain(probing, &sink, self, err));
    TRY(sorter_finish(self->by_key, err));
    records_append_nulls(&to->held_nulls, to->held.stored.children, to->held.stored.child_count);
    records_append_nulls(&to->probing_nulls, to->probing.schema.children,
                         to->probing.schema.child_count);
    if (to->held_nulls.failed || to->probing_nulls.failed)
        return FAIL_MEMORY(err);
    sorter_start(&to->table.sorter, self->asked->scope->job);
    TRY(merge_each(self->by_key, &ops, self, err));
    sorter_release(self->by_key);
    return sorter_finish(&to->table.sorter, err);
}

typedef struct joined_lane {
    merged sorted;
    batch probing, held, joined;
} joined_lane;

static status joined_decode(void *state, void *lane, piece *next, error *err) {
    const joining *from = (const joining *)((sorted_reading *)state)->table;
    joined_lane *mine = lane;
    size_t count = mine->sorted.count;
    TRY(merged_sort(&mine->sorted, err));
    const char **cursors = merged_cursors(&mine->sorted);
    TRY(batch_from_cursors(&mine->probing, &from->probing.schema, cursors, count, err));
    TRY(batch_from_cursors(&mine->held, &from->held.stored, cursors, count, err));
    next->rows = &mine->joined;
    return join_columns_fill(&from->columns, &mine->probing, &mine->held, &from->table.schema,
                             &mine->joined, err);
}

static void joined_release(void *lane) {
    joined_lane *mine = lane;
    merged_release(&mine->sorted);
    column_release(&mine->probing);
    column_release(&mine->held);
    column_release(&mine->joined);
}

static void joining_free(void *argument) {
    joining *self = argument;
    sorted_table_release(&self->table);
    join_side_release(&self->held);
    join_side_release(&self->probing);
    join_columns_release(&self->columns);
    buffer_release(&self->held_nulls);
    buffer_release(&self->probing_nulls);
    memory_free(self);
}

status join_by_sort(held_rows *held, flow *probing, flow **out, error *err) {
    static const reader_ops reader = {
        sizeof(sorted_reading), sizeof(joined_lane),       sorted_open,          sorted_claim,
        joined_decode,          .release = joined_release, .close = sorted_close};
    const rule *asked = held->asked;
    joining *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (joining){.kind = join_kind_of(asked), .held = held->side};
    held->side = (join_side){0};
    pairing with = {self, asked, held->by_key, .crowd.job = asked->scope->job};
    status result = make_pairs(&with, probing, err);
    spill_release(&with.crowd);
    buffer_release(&with.parcels);
    buffer_release(&with.loaded);
    return flow_from_result(asked, result, &reader, self, joining_free, out, err);
}
