/* A join whose held side is in memory. It is a step on the other side's flow, unless matches could
 * make a batch too large: then the rows are joined in parts, onto a shelf. */
#include "rules/spill/key_table.h"
#include "rules/spill/shelf.h"
#include "rules/whole/join.h"

/* A step takes no key with more rows than this, and sizes for batches of this many rows. */
#define MOST_STEP_MATCHES 4
#define BATCH_ROWS (BATCH_BYTES / sizeof(int64_t))

#define NO_RECORD UINT32_MAX

typedef struct hashed {
    const rule *asked;
    join_side side;
    buffer bytes; /* records, each with the place of the next of its key as its tag */
    key_table numbers;
    uint32_t *firsts; /* for each key */
    buffer nulls;     /* the values that stand in for no match */
    bool has_repeats;
    bool fits_step;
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
    lookup found;
    size_t row; /* the next to be joined; `found` has the next match of each */
    buffer rows, cursors;
    batch repeated, matches, joined;
    shelf_lane shelved;
} probe_lane;

static void hashed_free(void *argument) {
    hashed *self = argument;
    join_side_release(&self->side);
    buffer_release(&self->bytes);
    key_table_release(&self->numbers);
    memory_free(self->firsts);
    buffer_release(&self->nulls);
    memory_free(self);
}

static bool fits_step(const hashed *self) {
    size_t most_bytes = self->asked->scope->job->memory_bytes / 16 / BATCH_ROWS;
    for (size_t key = 0; key < self->numbers.count; key++) {
        size_t count = 0;
        size_t size = 0;
        for (uint32_t at = self->firsts[key]; at != NO_RECORD;) {
            const char *record = self->bytes.data + at;
            size +=
                (size_t)(record + record_size(record) - record_values(record)) - sizeof(uint64_t);
            if (++count > MOST_STEP_MATCHES || size > most_bytes)
                return false;
            at = (uint32_t)record_tag(record);
        }
    }
    return true;
}

static status build(hashed *self, records *kept, lookup *found, error *err) {
    if (!buffer_resize(&kept->starts, kept->count * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    uint32_t *starts = (uint32_t *)kept->starts.data;
    for (size_t i = 0, at = 0; i < kept->count; at += record_size(records_at(kept, i++)))
        starts[i] = (uint32_t)at;
    TRY(key_table_start(&self->numbers, err));
    TRY(key_table_reserve(&self->numbers, kept->count, err));
    TRY(key_table_find(&self->numbers, kept, found, err));
    TRY(key_table_add(&self->numbers, kept, found, NULL, err));
    if (!(self->firsts = memory_resize(NULL, self->numbers.count, sizeof *self->firsts)))
        return FAIL_MEMORY(err);
    memset(self->firsts, 0xFF, self->numbers.count * sizeof *self->firsts);
    for (size_t i = kept->count; i-- > 0;) {
        uint32_t *first = &self->firsts[lookup_numbers(found)[i]];
        record_set_tag(records_at(kept, i), *first);
        *first = starts[i];
    }
    buffer_swap(&self->bytes, &kept->bytes);
    self->has_repeats = self->numbers.count < kept->count;
    self->fits_step = fits_step(self);
    records_append_nulls(&self->nulls, self->side.schema.children, self->side.schema.child_count);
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
    TRY(key_table_find(&self->held->numbers, &mine->keys, &mine->found, err));
    /* In a loop of their own, these loads do not wait for each other. */
    uint32_t *places = lookup_numbers(&mine->found);
    const uint32_t *firsts = self->held->firsts;
    for (size_t row = 0, length = rows->length; row < length; row++) {
        if (places[row] == KEY_ABSENT)
            continue;
        places[row] = firsts[places[row]];
        __builtin_prefetch(self->held->bytes.data + places[row]);
    }
    mine->row = 0;
    return STATUS_OK;
}

static size_t rows_bytes(const column *from, size_t first, size_t end) {
    type_id type = from->field->type;
    size_t size = (end - first) * LARGER(type_width(type), sizeof(int32_t));
    if (type_is_bytes(type) || type_is_repeated(type)) {
        first = (size_t)column_offsets(from)[first];
        end = (size_t)column_offsets(from)[end];
    }
    for (size_t i = 0; i < from->child_count; i++)
        size += rows_bytes(&from->children[i], first, end);
    return size + (type_is_bytes(type) ? end - first : 0);
}

/* Lists pairs of a row and a match's values, until they make `enough_bytes` more than the rows. */
static size_t list_pairs(const hashed *held, probe_lane *mine, const batch *rows, size_t most,
                         size_t enough_bytes) {
    bool keeps_all = join_kind_of(held->asked)->keeps_probing;
    uint32_t *places = lookup_numbers(&mine->found);
    uint32_t *chosen = (uint32_t *)mine->rows.data;
    const char **cursors = (const char **)mine->cursors.data;
    const char *bytes = held->bytes.data;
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
        if (!held->has_repeats || (places[row] = (uint32_t)record_tag(record)) == NO_RECORD)
            row++;
        else if (!held->fits_step)
            size += rows_bytes(rows, row, row + 1);
    }
    mine->row = row;
    return count;
}

/* Leaves in the lane's `joined` the next of the joined rows; for a step, all. */
static status join_some(const probing *self, probe_lane *mine, batch *rows, error *err) {
    const hashed *held = self->held;
    size_t most = rows->length * (held->has_repeats ? MOST_STEP_MATCHES : 1) + 1;
    most = held->fits_step ? most : BATCH_ROWS / 4;
    if (!buffer_resize(&mine->rows, most * sizeof(uint32_t)) ||
        !buffer_resize(&mine->cursors, most * sizeof(char *)))
        return FAIL_MEMORY(err);
    size_t count = list_pairs(held, mine, rows, most, held->fits_step ? SIZE_MAX : BATCH_BYTES);
    const uint32_t *chosen = (const uint32_t *)mine->rows.data;
    bool is_each_once = count == rows->length && mine->row == count;
    for (size_t i = 0; held->has_repeats && i < count; i++)
        is_each_once &= chosen[i] == i;
    if (!is_each_once) {
        TRY(column_renew(&mine->repeated, &self->side.schema, err));
        column_append_rows(&mine->repeated, rows, chosen, count);
        TRY(column_status(&mine->repeated, err));
    }
    TRY(batch_from_cursors(&mine->matches, &held->side.schema, (const char **)mine->cursors.data,
                           count, err));
    return join_columns_fill(&self->columns, is_each_once ? rows : &mine->repeated, &mine->matches,
                             &self->schema, &mine->joined, err);
}

static void probe_release(void *lane) {
    probe_lane *mine = lane;
    records_release(&mine->keys);
    lookup_release(&mine->found);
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

status join_by_hash(held_rows *held, flow *probing_rows, flow **out, error *err) {
    static const step_ops as_step = {sizeof(probing), sizeof(probe_lane), step_open,
                                     step_apply,      probe_release,      probe_close};
    static const sink_ops in_parts = {sizeof(probe_lane), probe_start, parts_encode, parts_write,
                                      probe_release};
    hashed *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (hashed){held->asked, held->side};
    held->side = (join_side){0};
    lookup found = {0};
    status result = build(self, &held->kept, &found, err);
    lookup_release(&found);
    records_release(&held->kept);
    if (!result && self->fits_step)
        return flow_add_step(probing_rows, &as_step, self, hashed_free, out, err);
    probing with = {self};
    if (!result)
        result = sink_drain(probing_rows, &in_parts, &with, err);
    if (!result)
        result = shelf_replay(&with.joined, held->asked->scope, out, err);
    probe_close(&with);
    hashed_free(self);
    return result;
}
