/* Rows go on a shelf, and their keys and numbers to a sorter, which tells the ones to keep. When
 * the first of each key is kept, a table of keys that were seen lets most repeats be dropped at
 * once. */
#include "rules/spill/key_table.h"
#include "rules/spill/shelf.h"
#include "rules/steps.h"
#include "rules/whole/whole.h"

typedef struct deduping {
    const rule *asked;
    bool needs_first; /* a row is kept only if it is the first of its key */
    bool needs_last;
    record_format format;
    shelf kept;
    sorter keys;
    key_table seen;
    size_t most_seen_bytes;
    atomic_bool asks_seen;

    parcel marks; /* a bit for each row on the shelf */
    buffer window;
    uint64_t window_row;
} deduping;

typedef struct dedupe_lane {
    shelf_lane shelved;
    records keys;
    lookup found;
    bool looked_up;
    row_choice choice;
    buffer marks;
} dedupe_lane;

static status dedupe_start(void *state, const field *schema, error *err) {
    deduping *self = state;
    job *owner = self->asked->scope->job;
    const setting *names = setting_find(self->asked->settings, "columns");
    record_format_release(&self->format);
    self->format.tag_bytes = sizeof(uint64_t);
    TRY(format_add_keys(&self->format, schema, names, (key_style){0}, err));
    for (size_t i = 0; !setting_count(names) && i < schema->child_count; i++)
        record_format_add_key(&self->format, i, (key_style){0});
    sorter_start(&self->keys, owner);
    TRY(shelf_start(&self->kept, owner, schema, err));
    self->most_seen_bytes = SMALLER(spill_free_bytes(owner) / 16, 1024 * MIB);
    self->asks_seen = !self->needs_last;
    return key_table_start(&self->seen, err);
}

/* Leaves the lane with the rows that were not found, and their keys. */
static status drop_seen(const deduping *self, dedupe_lane *mine, batch **rows, error *err) {
    uint32_t *chosen = row_choice_room(&mine->choice, mine->keys.count);
    if (!chosen)
        return FAIL_MEMORY(err);
    size_t count = lookup_keep_absent(&mine->found, chosen);
    TRY(column_renew(&mine->choice.kept, &self->kept.schema, err));
    column_append_rows(&mine->choice.kept, *rows, chosen, count);
    *rows = &mine->choice.kept;
    TRY(column_status(*rows, err));
    return records_encode(&mine->keys, &self->format, *rows, err);
}

static status dedupe_encode(void *state, void *lane, batch *rows, error *err) {
    deduping *self = state;
    dedupe_lane *mine = lane;
    TRY(records_encode(&mine->keys, &self->format, rows, err));
    mine->looked_up = self->asks_seen;
    if (mine->looked_up)
        TRY(key_table_find(&self->seen, &mine->keys, &mine->found, err));
    if (mine->looked_up && mine->found.absent_count < rows->length)
        TRY(drop_seen(self, mine, &rows, err));
    return shelf_put(&self->kept, &mine->shelved, rows, err);
}

static status dedupe_write(void *state, void *lane, batch *rows, error *err) {
    deduping *self = state;
    dedupe_lane *mine = lane;
    if (mine->looked_up && key_table_size_bytes(&self->seen) < self->most_seen_bytes)
        TRY(key_table_add(&self->seen, &mine->keys, &mine->found, NULL, err));
    else if (mine->keys.count > rows->length / 4 * 3)
        self->asks_seen = false;
    for (size_t i = 0; i < mine->keys.count; i++)
        record_set_tag(records_at(&mine->keys, i), self->kept.row_count + i);
    TRY(sorter_add(&self->keys, &mine->keys.bytes, mine->keys.count, err));
    return shelf_place(&self->kept, &mine->shelved, err);
}

static void dedupe_release(void *lane) {
    dedupe_lane *mine = lane;
    shelf_lane_release(&mine->shelved);
    records_release(&mine->keys);
    lookup_release(&mine->found);
    row_choice_release(&mine->choice);
    buffer_release(&mine->marks);
}

/* Lists the numbers of the rows to keep. */
static status mark_work(void *context, void *lane, merged *next, error *err) {
    const deduping *self = context;
    buffer *list = lane;
    if (!buffer_resize(list, next->count * sizeof(uint64_t)))
        return FAIL_MEMORY(err);
    uint64_t *numbers = (uint64_t *)list->data;
    const char *const *sorted = next->order.records;
    size_t count = 0;
    bool is_first = !next->resumes;
    for (size_t i = 0; i < next->count; i++) {
        bool is_last =
            i + 1 < next->count ? !record_same_key(sorted[i], sorted[i + 1]) : !next->goes_on;
        numbers[count] = record_tag(sorted[i]);
        count += (is_first | !self->needs_first) & (is_last | !self->needs_last);
        is_first = is_last;
    }
    list->size = count * sizeof *numbers;
    return STATUS_OK;
}

static status mark_turn(void *context, void *lane, merged *next, error *err) {
    (void)next;
    (void)err;
    const deduping *self = context;
    const buffer *list = lane;
    for (size_t at = 0; at < list->size; at += sizeof(uint64_t)) {
        uint64_t bit = load_64(list->data + at) - self->window_row;
        if (bit / 8 < self->window.size)
            bit_set(self->window.data, bit, true);
    }
    return STATUS_OK;
}

/* If the marks are too many for memory, each window of them takes a merge of its own. */
static status mark_rows(deduping *self, error *err) {
    static const merge_ops ops = {sizeof(buffer), mark_work, mark_turn, merge_release_buffer};
    key_table_release(&self->seen);
    TRY(sorter_finish(&self->keys, err));
    uint64_t size = (self->kept.row_count + 7) / 8;
    TRY(spill_reserve(&self->kept.spill, size, &self->marks, err));
    size_t most_bytes = spill_free_bytes(self->asked->scope->job) / 3 + 1;
    for (uint64_t at = 0; at < size; at += most_bytes) {
        self->window_row = at * 8;
        self->window.size = 0;
        buffer_append_repeated(&self->window, 0, (size_t)SMALLER(most_bytes, size - at));
        TRY(buffer_status(&self->window, err));
        TRY(merge_each(&self->keys, &ops, self, err));
        TRY(spill_write(&self->kept.spill, self->marks, at, self->window.data, self->window.size,
                        err));
    }
    buffer_release(&self->window);
    sorter_release(&self->keys);
    return STATUS_OK;
}

typedef struct dedupe_reading {
    const deduping *from;
    shelf_cursor at;
} dedupe_reading;

static status dedupe_open(void *state, reading *context, error *err) {
    (void)err;
    const deduping *from = context->source->handle;
    ((dedupe_reading *)state)->from = from;
    context->schema = &from->kept.schema;
    return STATUS_OK;
}

static status dedupe_claim(void *state, void *lane, piece *next, error *err) {
    (void)err;
    dedupe_reading *self = state;
    shelf_claim(&self->from->kept, &self->at, &((dedupe_lane *)lane)->shelved, next);
    return STATUS_OK;
}

static status dedupe_decode(void *state, void *lane, piece *next, error *err) {
    const deduping *from = ((dedupe_reading *)state)->from;
    dedupe_lane *mine = lane;
    TRY(shelf_decode(&from->kept, &mine->shelved, next, err));
    size_t length = next->rows->length;
    size_t skipped = mine->shelved.first_row % 8;
    mine->marks.size = 0;
    TRY(spill_read(&from->kept.spill, from->marks, mine->shelved.first_row / 8,
                   (skipped + length + 7) / 8, &mine->marks, err));
    uint32_t *chosen = row_choice_room(&mine->choice, length);
    if (!chosen)
        return FAIL_MEMORY(err);
    size_t count = 0;
    for (size_t row = 0; row < length; row++) {
        chosen[count] = (uint32_t)row;
        count += bit_get(mine->marks.data, skipped + row);
    }
    return row_choice_keep(&mine->choice, count, next, err);
}

static void dedupe_free(void *argument) {
    deduping *self = argument;
    record_format_release(&self->format);
    shelf_release(&self->kept);
    sorter_release(&self->keys);
    key_table_release(&self->seen);
    buffer_release(&self->window);
    memory_free(self);
}

static status dedupe_apply(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    static const sink_ops sink = {sizeof(dedupe_lane), dedupe_start, dedupe_encode, dedupe_write,
                                  dedupe_release};
    static const reader_ops reader = {
        sizeof(dedupe_reading), sizeof(dedupe_lane), dedupe_open,
        dedupe_claim,           dedupe_decode,       .release = dedupe_release};
    deduping *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    const char *keep = setting_text(asked->settings, "keep", "first");
    self->asked = asked;
    self->needs_first = strcmp(keep, "last") != 0;
    self->needs_last = strcmp(keep, "first") != 0;
    status result = sink_drain(inputs[0], &sink, self, err);
    if (!result)
        result = mark_rows(self, err);
    return flow_from_result(asked, result, &reader, self, dedupe_free, outputs, err);
}

const rule_kind dedupe_rule = {
    "DedupeRule",
    (const parameter[]){{"columns", PARAMETER_TEXTS, false, true},
                        {"keep", PARAMETER_CHOICE, .choices = "first|last|none"},
                        {0}},
    1,
    .use = COLUMNS_PASSED,
    .need = need_all_unless_named,
    .apply = dedupe_apply,
};
