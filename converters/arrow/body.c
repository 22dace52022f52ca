#include "converters/arrow/body.h"

#include <unistd.h>

#include "core/place.h"
#include "core/workers.h"

/* Smaller bodies are read at once rather than a buffer at a time. */
#define SMALL_BODY_BYTES (64 * KIB)
#define SPILL_BYTES (256 * KIB)
/* More than any file holds, and small enough that sizes made of counts cannot overflow. */
#define LIMIT_COUNT ((uint64_t)1 << 48)
#define NOT_COMPRESSED UINT64_MAX

typedef struct binding {
    body *body;
    flat_vector nodes;
    flat_vector variadic_counts;
    size_t buffers_used;
    size_t counts_used;
} binding;

size_t body_buffer_count(layout_kind kind) {
    static const uint8_t buffer_counts[] = {
        [LAYOUT_NULL] = 0,        [LAYOUT_BITS] = 2,   [LAYOUT_FIXED] = 2, [LAYOUT_BYTES] = 3,
        [LAYOUT_FIXED_BYTES] = 2, [LAYOUT_VIEWS] = 2,  [LAYOUT_LIST] = 2,  [LAYOUT_LIST_VIEW] = 3,
        [LAYOUT_FIXED_LIST] = 1,  [LAYOUT_STRUCT] = 1, [LAYOUT_RUNS] = 0,  [LAYOUT_INDICES] = 2,
    };
    return buffer_counts[kind];
}

static bool bind(binding *state, const layout *form) {
    body_array *arrays = state->body->arrays;
    body_array *array = &arrays[form->node];
    memcpy(&array->node, state->nodes.items + form->node * sizeof(arrow_node), sizeof(arrow_node));
    array->first_buffer = state->buffers_used;
    array->buffer_count = body_buffer_count(form->kind);
    if (form->kind == LAYOUT_VIEWS) {
        if (state->counts_used == state->variadic_counts.count)
            return false;
        uint64_t more = load_64(state->variadic_counts.items + 8 * state->counts_used++);
        array->buffer_count += SMALLER(more, state->body->buffer_count);
    }
    state->buffers_used += array->buffer_count;
    for (size_t i = 0; form->kind != LAYOUT_INDICES && i < form->child_count; i++)
        if (!bind(state, &form->children[i]))
            return false;
    return array->node.length < LIMIT_COUNT && array->node.null_count <= array->node.length;
}

static bool place_buffers(body *self, const message *from) {
    for (size_t i = 0; i < self->buffer_count; i++) {
        arrow_buffer *each = &self->buffers[i];
        if (!each->size)
            each->offset = 0;
        if (each->offset > from->body_bytes || each->size > from->body_bytes - each->offset)
            return false;
        each->offset += from->body_offset;
    }
    return true;
}

/* Leaves the body with the smaller of its own memory and the spare, or else with the larger. */
static void trade_spare(body *self, bool wants_larger) {
    body_source *source = self->source;
    pthread_mutex_lock(&source->spare_lock);
    if ((source->spare.capacity > self->held.capacity) == wants_larger) {
        buffer own = self->held;
        self->held = source->spare;
        source->spare = own;
    }
    pthread_mutex_unlock(&source->spare_lock);
}

/* Two bodies are held at a time, and many threads need more of the memory for their own rows. */
static size_t limit_held_bytes(const body *self) {
    const job *owner = self->source->messages->owner;
    return owner->memory_bytes / LARGER(8, owner->threads);
}

static bool make_room(body *self, size_t size) {
    trade_spare(self, true);
    if (self->held.capacity >= size)
        return buffer_resize(&self->held, size);
    /* Rounding up lets the next batches, which are of about this size, use it too. */
    size_t capacity = SMALL_BODY_BYTES;
    while (capacity < size)
        capacity *= 2;
    buffer_release(&self->held);
    return buffer_reserve(&self->held, SMALLER(capacity, limit_held_bytes(self))) &&
           buffer_resize(&self->held, size);
}

static status hold_whole(body *self, const message *from, error *err) {
    if (!make_room(self, from->body_bytes))
        return FAIL_MEMORY(err);
    TRY(input_read_exactly(self->input, from->body_offset, self->held.data, from->body_bytes, err));
    for (size_t i = 0; i < self->buffer_count; i++)
        self->buffers[i].offset -= from->body_offset;
    self->input = NULL;
    return STATUS_OK;
}

typedef struct unpacking {
    body *body;
    const decoder_ops *decoder;
    packed_range *packed; /* for each buffer */
} unpacking;

static status write_at(int descriptor, uint64_t offset, const char *data, size_t size, error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(descriptor, data + done, size - done, (off_t)(offset + done));
        if (count <= 0) {
            error_hint(err, "Name a folder with room in TMPDIR.");
            return FAIL_SYSTEM(err, "cannot unpack a large batch to a scratch file");
        }
        done += (size_t)count;
    }
    return STATUS_OK;
}

/* Unpacks a buffer to its place, through `spill` if that is in the scratch file. */
static status unpack_to_place(const unpacking *work, size_t index, decoding *stream, char *spill,
                              error *err) {
    const body *self = work->body;
    const packed_range *packed = &work->packed[index];
    arrow_buffer target = self->buffers[index];
    size_t got = 0;
    size_t size = 0;
    if (packed->decoder)
        TRY(decoding_start(stream, work->body->source->messages->owner, packed, err));
    for (uint64_t done = 0; done < target.size && got == size; done += size) {
        char *to = spill ? spill : self->held.data + target.offset;
        size = spill ? SMALLER(target.size - done, SPILL_BYTES) : target.size;
        TRY(packed->decoder ? decoding_read(stream, to, size, &got, err)
                            : input_read(packed->input, packed->start + done, to, size, &got, err));
        if (spill)
            TRY(write_at(self->scratch, target.offset + done, to, got, err));
    }
    size_t excess = 0;
    if (packed->decoder && got == size)
        TRY(decoding_read(stream, (char[1]){0}, 1, &excess, err));
    return got == size && !excess
               ? STATUS_OK
               : FAIL_DAMAGED(err, "a compressed buffer does not have the size that it claims");
}

static status unpack_buffer(void *context, size_t index, size_t thread, error *err) {
    const unpacking *work = context;
    if (!work->body->buffers[index].size)
        return STATUS_OK;
    char *spill = NULL;
    if (work->body->scratch >= 0 && !(spill = memory_resize(NULL, SPILL_BYTES, 1)))
        return FAIL_MEMORY(err);
    status result =
        unpack_to_place(work, index, &work->body->source->decodings[thread], spill, err);
    memory_free(spill);
    return result;
}

/* Reads the size that starts each compressed buffer, and gives the buffers their new places. */
static status plan_unpacking(unpacking *work, uint64_t *total_bytes, error *err) {
    body *self = work->body;
    for (size_t i = 0; i < self->buffer_count; i++) {
        arrow_buffer stored = self->buffers[i];
        uint64_t size = 0;
        if (stored.size >= 8)
            TRY(input_read_exactly(self->input, stored.offset, (char *)&size, 8, err));
        work->packed[i] = (packed_range){size == NOT_COMPRESSED ? NULL : work->decoder, self->input,
                                         stored.offset + 8, stored.offset + stored.size};
        size = size == NOT_COMPRESSED ? stored.size - 8 : size;
        /* Neither codec shrinks anything by more than this. */
        if ((stored.size && stored.size < 8) || size >> 16 > stored.size ||
            size > LIMIT_COUNT - *total_bytes)
            return FAIL_DAMAGED(err, "a compressed buffer claims a size that it cannot have");
        self->buffers[i] = (arrow_buffer){*total_bytes, size};
        *total_bytes += size;
    }
    return STATUS_OK;
}

static status unpack_all(unpacking *work, error *err) {
    body *self = work->body;
    job *owner = work->body->source->messages->owner;
    uint64_t total_bytes = 0;
    TRY(plan_unpacking(work, &total_bytes, err));
    self->input = NULL;
    if (total_bytes > limit_held_bytes(self))
        TRY(scratch_open(&self->scratch, err));
    else if (!make_room(self, total_bytes))
        return FAIL_MEMORY(err);
    TRY(workers_each(owner->workers, self->buffer_count, unpack_buffer, work, err));
    return self->scratch < 0 ? STATUS_OK
                             : input_open_descriptor(owner, self->scratch, &self->input, err);
}

static status unpack(body *self, flat_table compression, error *err) {
    int64_t code = flat_number(compression, 0, 1, BODY_LZ4);
    if ((code != BODY_LZ4 && code != BODY_ZSTD) || flat_number(compression, 1, 1, 0))
        return FAIL(err, STATUS_DATA, "its buffers are compressed with neither lz4 nor zstd");
    unpacking work = {self, code == BODY_LZ4 ? &lz4_decoder : &zstd_decoder,
                      memory_new(self->buffer_count, sizeof(packed_range))};
    status result = work.packed ? unpack_all(&work, err) : FAIL_MEMORY(err);
    memory_free(work.packed);
    return result;
}

status body_new(body_source *source, size_t node_count, body **out, error *err) {
    size_t dictionary_count = source->messages->schema.dictionary_count;
    body *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (body){.source = source,
                   .holders = 1,
                   .arrays = memory_new(node_count, sizeof(body_array)),

                   .dictionaries = memory_new(dictionary_count, sizeof(dictionary *)),
                   .input = source->messages->input,
                   .scratch = -1};
    return self->arrays && self->dictionaries ? STATUS_OK : FAIL_MEMORY(err);
}

status body_take_buffers(body *self, const void *buffers, size_t count, error *err) {
    const body_source *source = self->source;
    if (!(self->buffers = (arrow_buffer *)memory_copy(buffers, count * sizeof(arrow_buffer))))
        return FAIL_MEMORY(err);
    self->buffer_count = count;
    self->dictionary_count = source->messages->schema.dictionary_count;
    for (size_t i = 0; i < self->dictionary_count; i++)
        if ((self->dictionaries[i] = source->dictionaries[i]))
            self->dictionaries[i]->holders++;
    return STATUS_OK;
}

status body_open(body_source *source, const message *from, flat_table records, const layout *forms,
                 size_t form_count, size_t node_count, body **out, error *err) {
    flat_vector buffers = flat_items(records, RECORDS_BUFFERS, sizeof(arrow_buffer));
    flat_table compression = flat_child(records, RECORDS_COMPRESSION);
    TRY(body_new(source, node_count, out, err));
    body *self = *out;
    TRY(body_take_buffers(self, buffers.items, buffers.count, err));
    binding state = {self, flat_items(records, RECORDS_NODES, sizeof(arrow_node)),
                     flat_items(records, RECORDS_VARIADIC_COUNTS, 8)};
    self->length = (uint64_t)flat_number(records, RECORDS_LENGTH, 8, 0);
    bool sound =
        !records.in->damaged && state.nodes.count == node_count && self->length < LIMIT_COUNT;
    for (size_t i = 0; sound && i < form_count; i++)
        sound = bind(&state, &forms[i]) && self->arrays[forms[i].node].node.length == self->length;
    if (!sound || state.buffers_used != buffers.count || !place_buffers(self, from))
        return FAIL_DAMAGED(
            err, "the batch at offset %llu does not agree with the schema or with its own size",
            (unsigned long long)from->body_offset);
    if (compression.at)
        return unpack(self, compression, err);
    return from->body_bytes <= SMALL_BODY_BYTES ? hold_whole(self, from, err) : STATUS_OK;
}

void dictionary_let_go(dictionary *self) {
    if (!self || --self->holders)
        return;
    column_release(&self->values);
    memory_free(self);
}

void body_let_go(body *self) {
    if (!self || --self->holders)
        return;
    for (size_t i = 0; i < self->dictionary_count; i++)
        dictionary_let_go(self->dictionaries[i]);
    if (self->scratch >= 0) {
        input_close(self->input);
        close(self->scratch);
    }
    if (self->borrowed.release)
        self->borrowed.release(&self->borrowed);
    trade_spare(self, false);
    buffer_release(&self->held);
    memory_free(self->dictionaries);
    memory_free(self->buffers);
    memory_free(self->arrays);
    memory_free(self);
}

static const arrow_buffer *buffer_of(const body *self, const layout *form, extent wanted) {
    return &self->buffers[self->arrays[form->node].first_buffer + wanted.buffer];
}

status body_check(const body *self, const layout *form, extent wanted, error *err) {
    if (wanted.buffer >= self->arrays[form->node].buffer_count)
        return FAIL_DAMAGED(err, "a value lies in a buffer that the batch does not have");
    uint64_t size = buffer_of(self, form, wanted)->size;
    return wanted.offset <= size && wanted.size <= size - wanted.offset
               ? STATUS_OK
               : FAIL_DAMAGED(err, "values lie past the end of their buffer");
}

status body_copy(const body *self, const layout *form, extent wanted, buffer *to, error *err) {
    TRY(body_check(self, form, wanted, err));
    uint64_t offset = buffer_of(self, form, wanted)->offset + wanted.offset;
    if (!buffer_resize(to, wanted.size))
        return FAIL_MEMORY(err);
    if (self->input)
        return input_read_exactly(self->input, offset, to->data, to->size, err);
    memcpy(to->data, self->held.data + offset, to->size);
    return STATUS_OK;
}

status body_view(const body *self, const layout *form, extent wanted, buffer *room,
                 const char **bytes, error *err) {
    TRY(self->input ? body_copy(self, form, wanted, room, err)
                    : body_check(self, form, wanted, err));
    *bytes = self->input ? room->data
                         : self->held.data + buffer_of(self, form, wanted)->offset + wanted.offset;
    return STATUS_OK;
}
