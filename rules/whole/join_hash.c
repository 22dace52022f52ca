/* A join whose held side is in memory. It is a step on the other side's flow, unless matches could
 * make a batch too large, or the table would leave the later rules and the target short of memory.
 * Then the rows are joined in parts, onto a shelf. */
#include "rules/spill/shelf.h"
#include "rules/steps.h"
#include "rules/whole/join.h"

/* A step takes no key with more rows than this, and sizes for batches of this many rows. */
#define MOST_STEP_MATCHES 4
#define BATCH_ROWS (BATCH_BYTES / sizeof(int64_t))

typedef struct hashed {
    const rule *asked;
    join_side side;
    join_table table;
    buffer nulls;   /* the values that stand in for no match */
    bool is_narrow; /* the matches of a batch's rows make one batch */
} hashed;

typedef struct probing {
    hashed *held;
    join_side side;
    join_columns columns;
    field schema;
    shelf joined;
} probing;

typedef struct probe_lane {
    records keys;
    buffer places; /* of the next match of each row */
    size_t row;    /* the next to be joined */
    buffer rows, cursors;
    batch repeated, matches, joined;
    shelf_lane shelved;
} probe_lane;

static void hashed_free(void *argument) {
    hashed *self = argument;
    join_side_release(&self->side);
    join_table_release(&self->table);
    buffer_release(&self->nulls);
    memory_free(self);
}

static status build(hashed *self, error *err) {
    const join_table *table = &self->table;
    TRY(join_table_index(&self->table, err));
    self->is_narrow =
        table->most_matches <= MOST_STEP_MATCHES &&
        table->most_matched_bytes <= self->asked->scope->job->memory_bytes / 16 / BATCH_ROWS;
    records_append_nulls(&self->nulls, self->side.stored.children, self->side.stored.child_count);
    return buffer_status(&self->nulls, err);
}

static status probe_start(void *state, const field *schema, error *err) {
    probing *self = state;
    const rule *asked = self->held->asked;
    TRY(join_side_start(&self->side, asked, join_kind_of(asked)->probing, schema, false, err));
    TRY(join_columns_start(&self->columns, asked, &self->side, &self->held->side, &self->schema,
                           err));
    return shelf_start(&self->joined, asked->scope->job, &self->schema, err);
}

static status look_up(probing *self, probe_lane *mine, const batch *rows, error *err) {
    TRY(join_columns_check(&self->columns, rows, err));
    TRY(records_encode(&mine->keys, &self->side.format, rows, err));
    mine->row = 0;
    return join_table_find(&self->held->table, &mine->keys, &mine->places, err);
}

/* Lists pairs of a row and a match's values, until they make `enough_bytes` more than the rows. */
static size_t list_pairs(const hashed *held, probe_lane *mine, const batch *rows, size_t most,
                         size_t enough_bytes) {
    bool keeps_all = join_kind_of(held->asked)->keeps_probing;
    uint32_t *places = (uint32_t *)mine->places.data;
    uint32_t *chosen = (uint32_t *)mine->rows.data;
    const char **cursors = (const char **)mine->cursors.data;
    const char *bytes = held->table.bytes.data;
    size_t count = 0;
    size_t row = mine->row;
    for (size_t size = 0, length = rows->length;
         row < length && count < most && size < enough_bytes;) {
        chosen[count] = (uint32_t)row;
        if (places[row] == NO_RECORD) {
            cursors[count] = held->nulls.data;
            count += keeps_all;
            size += keeps_all ? held->nulls.size : 0;
            row++;
            continue;
        }
        const char *record = bytes + places[row];
        cursors[count++] = record_values(record);
        size += record_size(record);
        if ((places[row] = join_tag(record)) == NO_RECORD)
            row++;
        else if (!held->is_narrow)
            size += column_range_bytes(rows, row, row + 1);
    }
    mine->row = row;
    return count;
}

/* Leaves in the lane's `joined` the next of the joined rows; all, if the table is narrow. */
static status join_some(const probing *self, probe_lane *mine, batch *rows, error *err) {
    const hashed *held = self->held;
    size_t most = rows->length * LARGER(held->table.most_matches, 1) + 1;
    most = held->is_narrow ? most : BATCH_ROWS / 4;
    if (!buffer_resize(&mine->rows, most * sizeof(uint32_t)) ||
        !buffer_resize(&mine->cursors, most * sizeof(char *)))
        return FAIL_MEMORY(err);
    size_t count = list_pairs(held, mine, rows, most, held->is_narrow ? SIZE_MAX : BATCH_BYTES);
    const uint32_t *chosen = (const uint32_t *)mine->rows.data;
    bool is_each_once = count == rows->length && mine->row == count;
    for (size_t i = 0; held->table.most_matches > 1 && i < count; i++)
        is_each_once &= chosen[i] == i;
    if (!is_each_once) {
        TRY(column_renew(&mine->repeated, &self->side.schema, err));
        column_append_rows(&mine->repeated, rows, chosen, count);
        TRY(column_status(&mine->repeated, err));
    }
    TRY(batch_from_cursors(&mine->matches, &held->side.stored, (const char **)mine->cursors.data,
                           count, err));
    return join_columns_fill(&self->columns, is_each_once ? rows : &mine->repeated, &mine->matches,
                             &self->schema, &mine->joined, err);
}

static void probe_release(void *lane) {
    probe_lane *mine = lane;
    records_release(&mine->keys);
    buffer_release(&mine->places);
    buffer_release(&mine->rows);
    buffer_release(&mine->cursors);
    column_release(&mine->repeated);
    column_release(&mine->matches);
    column_release(&mine->joined);
    shelf_lane_release(&mine->shelved);
}

static void probe_close(void *state) {
    probing *self = state;
    join_side_release(&self->side);
    join_columns_release(&self->columns);
    field_release(&self->schema);
    shelf_release(&self->joined);
}

static status step_open(void *state, stepping *context, error *err) {
    probing *self = state;
    self->held = (hashed *)context->argument;
    context->schema = &self->schema;
    return probe_start(self, context->input, err);
}

static status step_apply(void *state, void *lane, piece *next, error *err) {
    probe_lane *mine = lane;
    TRY(look_up(state, mine, next->rows, err));
    TRY(join_some(state, mine, next->rows, err));
    next->rows = &mine->joined;
    return faults_keep_rows(next->faults, (const uint32_t *)mine->rows.data, mine->joined.length,
                            err);
}

static status parts_encode(void *state, void *lane, batch *rows, error *err) {
    probing *self = state;
    probe_lane *mine = lane;
    TRY(look_up(self, mine, rows, err));
    while (mine->row < rows->length) {
        TRY(job_check(self->held->asked->scope->job, err));
        TRY(join_some(self, mine, rows, err));
        TRY(shelf_put(&self->joined, &mine->shelved, &mine->joined, err));
    }
    return STATUS_OK;
}

static status parts_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    return shelf_place(&((probing *)state)->joined, &((probe_lane *)lane)->shelved, err);
}

static status join_in_parts(hashed *self, flow *probing_rows, flow **out, error *err) {
    static const sink_ops sink = {sizeof(probe_lane), probe_start, parts_encode, parts_write,
                                  probe_release};
    probing with = {self};
    status result = sink_drain(probing_rows, &sink, &with, err);
    if (!result)
        result = shelf_replay(&with.joined, self->asked->scope, out, err);
    probe_close(&with);
    return result;
}

status join_by_hash(held_rows *held, flow *probing_rows, flow **out, error *err) {
    static const step_ops as_step = {sizeof(probing), sizeof(probe_lane), step_open,
                                     step_apply,      probe_release,      probe_close};
    const job *owner = held->asked->scope->job;
    size_t size = join_table_size_bytes(&held->table, &(records){0});
    size_t free_bytes = spill_free_bytes(owner);
    bool is_large = size > free_bytes / 16 && free_bytes < owner->budget.limit_bytes / 3 * 2;
    /* What a source needs shows only when it is read, so a large table takes a second try. */
    held->is_sorted = is_large && flow_is_read_once(probing_rows);
    if (held->is_sorted)
        return STATUS_OK;
    hashed *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (hashed){held->asked, held->side, held->table};
    *held = (held_rows){held->asked, .by_key = held->by_key};
    status result = build(self, err);
    if (!result && self->is_narrow && !is_large)
        return flow_add_step(probing_rows, &as_step, self, hashed_free, out, err);
    if (!result)
        result = join_in_parts(self, probing_rows, out, err);
    if (result == STATUS_LIMIT && is_large) {
        *held = (held_rows){held->asked, self->side, true, self->table, held->by_key};
        *self = (hashed){.nulls = self->nulls};
        *err = (error){0};
        result = STATUS_OK;
    }
    hashed_free(self);
    return result;
}
