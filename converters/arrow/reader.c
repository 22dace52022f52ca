#include "converters/arrow/reader.h"

#define FIRST_SLICE_ROWS 1024
#define LIMIT_SLICE_ROWS 65536
/* Each array of a slice costs a few reads, so wide tables get larger slices. */
#define ARRAY_BYTES (16 * KIB)
/* What a column takes even without rows. */
#define COLUMN_BYTES (sizeof(column) + 4 * (size_t)BUFFER_PADDING)

/* Some writers put more digits into decimals than they declare. That must not reach a target that
 * trusts the type, so the run starts over with those columns widened. */
typedef struct lesson {
    size_t decimal_count;
    atomic_bool overflows[];
} lesson;

static status recall_lesson(arrow_reader *self, error *err) {
    endpoint *source = self->context->source;
    arrow_schema *schema = &self->messages.schema;
    size_t count = schema->decimal_count;
    if (!source->learnt) {
        lesson *fresh = memory_new(1, sizeof *fresh + count * sizeof(atomic_bool));
        if (!fresh)
            return FAIL_MEMORY(err);
        fresh->decimal_count = count;
        source->learnt = fresh;
        source->learnt_free = memory_free;
    }
    self->lesson = source->learnt;
    if (self->lesson->decimal_count != count)
        return FAIL(err, STATUS_IO, "it changed while it was being read");
    for (size_t i = 0; i < count; i++) {
        field *type = schema->decimals[i];
        if (self->lesson->overflows[i])
            type->precision = DECIMAL_DIGITS;
        self->context->provisional |= !source->settled && type->precision < DECIMAL_DIGITS;
    }
    return STATUS_OK;
}

static bool has_overflows(const arrow_reader *self, bool only_narrow) {
    const arrow_schema *schema = &self->messages.schema;
    for (size_t i = 0; i < schema->decimal_count; i++)
        if (self->lesson->overflows[i] &&
            (!only_narrow || schema->decimals[i]->precision < DECIMAL_DIGITS))
            return true;
    return false;
}

static void note_overflows(const arrow_reader *self) {
    if (has_overflows(self, false))
        job_note(self->context->job,
                 "some decimals have more digits than the file declares; their columns have the "
                 "precision %d",
                 DECIMAL_DIGITS);
}

status arrow_reader_start(arrow_reader *self, reading *context, next_body_function *next_body,
                          error *err) {
    job *owner = context->job;
    const arrow_schema *schema = &self->messages.schema;
    self->context = context;
    self->next_body = next_body;
    self->source = (body_source){
        &self->messages, memory_new(schema->dictionary_count, sizeof(dictionary *)),
        memory_new(owner->threads, sizeof(decoding)), .spare_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!self->source.dictionaries || !self->source.decodings)
        return FAIL_MEMORY(err);
    TRY(recall_lesson(self, err));
    note_overflows(self);
    self->slicer = (slicer){owner, .overflows = self->lesson->overflows};
    size_t share_bytes = owner->memory_bytes / 8 / pipeline_lane_count(owner);
    self->slice_bytes = SMALLER(LARGER(BATCH_BYTES, schema->node_count * ARRAY_BYTES), share_bytes);
    self->slice_rows = FIRST_SLICE_ROWS;
    if (schema->renamed_count)
        job_note(owner, "%zu repeated name%s of columns got an ending such as _2",
                 schema->renamed_count, plural(schema->renamed_count));
    context->schema = &schema->table;
    return STATUS_OK;
}

static status read_dictionary(arrow_reader *self, const dictionary_kind *kind, const body *values,
                              dictionary *to, error *err) {
    span all = {0, values->length};
    uint64_t limit_bytes = SMALLER(self->context->job->memory_bytes / 2, LIMIT_COLUMN_BYTES / 2);
    uint64_t weight_bytes = 0;
    self->slicer.body = values;
    TRY(slice_weigh(&self->slicer, kind->values, all, limit_bytes, &weight_bytes, err));
    if (weight_bytes > limit_bytes) {
        error_set_memory(err);
        return FAIL(err, STATUS_LIMIT, "a dictionary takes more than %llu MiB",
                    (unsigned long long)(limit_bytes / MIB));
    }
    TRY(column_init(&to->values, kind->type, err));
    TRY(slice_read(&self->slicer, kind->values, all, NULL, &to->values, err));
    slicer_release(&self->slicer);
    for (size_t i = 0; i < all.count; i++) {
        uint64_t value_bytes = column_weigh(&to->values, (span){i, 1});
        to->largest_bytes = LARGER(to->largest_bytes, value_bytes);
    }
    return STATUS_OK;
}

static status dictionary_append(dictionary *self, const dictionary *more, error *err) {
    column_append_range(&self->values, &more->values, 0, more->values.length);
    self->largest_bytes = LARGER(self->largest_bytes, more->largest_bytes);
    return column_status(&self->values, err);
}

/* Puts an empty dictionary in the place, and gives what was there. */
static status dictionary_renew(dictionary **place, dictionary **old, error *err) {
    *old = *place;
    if (!(*place = memory_new(1, sizeof **place)))
        return FAIL_MEMORY(err);
    (*place)->holders = 1;
    return STATUS_OK;
}

static status apply_delta(dictionary **place, const dictionary *delta, error *err) {
    status result = STATUS_OK;
    if ((*place)->holders > 1) {
        dictionary *shared;
        result = dictionary_renew(place, &shared, err);
        if (!result)
            result = column_init(&(*place)->values, delta->values.field, err);
        if (!result)
            result = dictionary_append(*place, shared, err);
        dictionary_let_go(shared);
    }
    return result ? result : dictionary_append(*place, delta, err);
}

static void drop_current(arrow_reader *self) {
    body_let_go(self->current);
    self->current = NULL;
}

status arrow_reader_set_dictionary(arrow_reader *self, size_t number, const body *values,
                                   error *err) {
    dictionary **place = &self->source.dictionaries[number];
    dictionary *old;
    status result = dictionary_renew(place, &old, err);
    dictionary_let_go(old);
    return result ? result
                  : read_dictionary(self, &self->messages.schema.dictionaries[number], values,
                                    *place, err);
}

static status take_dictionary(arrow_reader *self, error *err) {
    flat_table header = self->message.header;
    size_t number = arrow_schema_find_dictionary(&self->messages.schema,
                                                 flat_number(header, DICTIONARY_ID, 8, 0));
    if (number == NAME_ABSENT)
        return FAIL_DAMAGED(err, "it has a dictionary that no column uses");
    const dictionary_kind *kind = &self->messages.schema.dictionaries[number];
    dictionary **place = &self->source.dictionaries[number];
    bool is_delta = flat_number(header, DICTIONARY_IS_DELTA, 1, 0) && *place;
    if (*place && !is_delta && self->messages.is_file)
        return FAIL_DAMAGED(err, "it replaces a dictionary, which only a stream may");
    dictionary delta = {0};
    status result = body_open(&self->source, &self->message, flat_child(header, DICTIONARY_DATA),
                              kind->values, 1, kind->node_count, &self->current, err);
    if (!result)
        result = is_delta ? read_dictionary(self, kind, self->current, &delta, err)
                          : arrow_reader_set_dictionary(self, number, self->current, err);
    drop_current(self);
    if (!result && is_delta)
        result = apply_delta(place, &delta, err);
    column_release(&delta.values);
    self->has_deltas |= is_delta && !self->messages.is_file;
    if (result) {
        err->row = 0; /* it counts the dictionary's values */
        error_at_column(err, kind->type->name);
    }
    return result;
}

static status next_message(arrow_reader *self, bool *ended, error *err) {
    const arrow_schema *schema = &self->messages.schema;
    TRY(container_next(&self->messages, &self->message, err));
    *ended = self->message.kind == MESSAGE_END;
    if (self->message.kind == MESSAGE_DICTIONARY)
        return take_dictionary(self, err);
    return *ended ? STATUS_OK
                  : body_open(&self->source, &self->message, self->message.header,
                              schema->root.children, schema->root.child_count, schema->node_count,
                              &self->current, err);
}

/* Leaves `current` NULL at the end, and else with rows left. */
static status find_rows(arrow_reader *self, error *err) {
    bool ended = false;
    while (!self->current || self->next_row == self->current->length) {
        drop_current(self);
        self->next_row = 0;
        if (ended)
            break;
        TRY(self->next_body(self, &ended, err));
    }
    return STATUS_OK;
}

static status weigh_rows(arrow_reader *self, span rows, uint64_t limit_bytes,
                         uint64_t *weight_bytes, error *err) {
    const arrow_schema *schema = &self->messages.schema;
    self->slicer.body = self->current;
    *weight_bytes = 1;
    for (size_t i = 0; i < schema->root.child_count; i++) {
        status result = slice_weigh(&self->slicer, &schema->root.children[i], rows, limit_bytes,
                                    weight_bytes, err);
        if (result)
            error_at_column(err, schema->table.children[i].name);
        TRY(result);
    }
    return STATUS_OK;
}

/* Tries as many rows as the last slice suggests, and fewer until they fit. */
static status cut_slice(arrow_reader *self, span *rows, uint64_t *weight_bytes, error *err) {
    uint64_t limit_bytes;
    do {
        *rows = (span){self->next_row,
                       SMALLER(self->slice_rows, self->current->length - self->next_row)};
        limit_bytes =
            rows->count > 1 ? 2 * self->slice_bytes : job_record_limit_bytes(self->context->job);
        TRY(weigh_rows(self, *rows, limit_bytes, weight_bytes, err));
        uint64_t fitting = rows->count * self->slice_bytes / *weight_bytes;
        /* Whole bytes of the bitmaps need no shifting. */
        self->slice_rows =
            fitting < 64 ? LARGER(fitting, 1) : SMALLER(fitting, LIMIT_SLICE_ROWS) / 8 * 8;
    } while (*weight_bytes > limit_bytes && rows->count > 1);
    self->next_row += rows->count;
    if (*weight_bytes <= limit_bytes)
        return STATUS_OK;
    error_set_memory(err);
    err->row = 1;
    return FAIL(err, STATUS_LIMIT, "the row takes more than %llu MiB",
                (unsigned long long)(limit_bytes / MIB));
}

static status read_rows(const arrow_reader *self, reader_lane *lane, error *err) {
    const arrow_schema *schema = &self->messages.schema;
    lane->slicer.owner = self->context->job;
    lane->slicer.overflows = self->lesson->overflows;
    lane->slicer.body = lane->body;
    status result = column_renew(&lane->rows, &schema->table, err);
    lane->rows.length = lane->span.count;
    if (!result)
        result = slice_read_members(&lane->slicer, &schema->root, lane->span, &lane->rows, err);
    buffer_reset(&lane->slicer.numbers);
    buffer_reset(&lane->slicer.bytes);
    body_let_go(lane->body);
    lane->body = NULL;
    return result;
}

status arrow_reader_claim(void *state, void *lane_state, piece *next, error *err) {
    arrow_reader *self = state;
    reader_lane *lane = lane_state;
    TRY(find_rows(self, err));
    next->claim.ended = !self->current;
    if (next->claim.ended)
        return STATUS_OK;
    uint64_t weight_bytes;
    TRY(cut_slice(self, &lane->span, &weight_bytes, err));
    body_let_go(lane->body);
    lane->body = self->current;
    lane->body->holders++;
    next->claim.weight_bytes = weight_bytes + self->messages.schema.node_count * COLUMN_BYTES;
    double share = (double)self->next_row / (double)self->current->length;
    next->progress =
        ((double)self->message.body_offset + share * (double)self->message.body_bytes) /
        (double)self->messages.input->size_bytes;
    /* Were other threads still reading a dictionary when its next delta came, each delta would
     * cost a copy of the whole. */
    return self->has_deltas ? read_rows(self, lane, err) : STATUS_OK;
}

status arrow_reader_decode(void *state, void *lane_state, piece *next, error *err) {
    const arrow_reader *self = state;
    reader_lane *lane = lane_state;
    if (lane->body)
        TRY(read_rows(self, lane, err));
    next->rows = has_overflows(self, true) ? NULL : &lane->rows;
    return STATUS_OK;
}

status arrow_reader_finish(void *state, error *err) {
    arrow_reader *self = state;
    note_overflows(self);
    if (has_overflows(self, true) && self->context->source->spent)
        return FAIL_DAMAGED(err, "a decimal has more digits than its type allows");
    return has_overflows(self, true) ? FAIL(err, STATUS_AGAIN, "decimals must be widened")
                                     : STATUS_OK;
}

void arrow_reader_release(void *lane_state) {
    reader_lane *lane = lane_state;
    body_let_go(lane->body);
    slicer_release(&lane->slicer);
    column_release(&lane->rows);
}

void arrow_reader_close(void *state) {
    arrow_reader *self = state;
    drop_current(self);
    for (size_t i = 0; self->source.dictionaries && i < self->messages.schema.dictionary_count; i++)
        dictionary_let_go(self->source.dictionaries[i]);
    for (size_t i = 0; self->source.decodings && i < self->context->job->threads; i++)
        decoding_release(&self->source.decodings[i]);
    memory_free(self->source.dictionaries);
    memory_free(self->source.decodings);
    buffer_release(&self->source.spare);
    slicer_release(&self->slicer);
    container_close(&self->messages);
}

static status open_file(void *state, reading *context, error *err) {
    arrow_reader *self = state;
    TRY(container_open(&self->messages, context->job, context->input, err));
    return arrow_reader_start(self, context, next_message, err);
}

const reader_ops arrow_reader_ops = ARROW_READER_OPS(arrow_reader, open_file, arrow_reader_close);
