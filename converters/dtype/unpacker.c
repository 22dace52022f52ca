#include "converters/dtype/unpacker.h"

/* Enough rows for a batch to pay for its columns. */
#define LEAST_ROWS 256

/* Bytes that are asked for as binary must not be checked as text first. */
static void follow_pins(const field *pins, const dtype *layout, field *members, buffer *path) {
    size_t size = path->size;
    for (size_t i = 0; i < layout->child_count; i++, path->size = size) {
        const dtype *member = &layout->children[i];
        field *type = &members->children[i];
        const field *pin = pin_find(pins, buffer_text(path), type->name);
        if (pin && pin->type == TYPE_BINARY &&
            (member->kind == DTYPE_BYTES || member->kind == DTYPE_PASCAL))
            type->type = TYPE_BINARY;
        buffer_format(path, "%s%s", size ? "." : "", type->name);
        if (member->kind == DTYPE_STRUCT)
            follow_pins(pins, member, type, path);
    }
}

status unpacker_start(unpacker *self, error *err) {
    reading *context = self->context;
    if (!self->layout.size_bytes && self->row_count)
        return FAIL(err, STATUS_DATA, "its rows have no bytes");
    if (self->layout.size_bytes > job_record_limit_bytes(context->job)) {
        error_hint(err, "A row may take an eighth of --memory.");
        return FAIL(err, STATUS_LIMIT, "each row has %zu bytes", self->layout.size_bytes);
    }
    TRY(dtype_to_field(&self->layout, &self->schema, err));
    buffer path = {0};
    follow_pins(context->pins, &self->layout, &self->schema, &path);
    buffer_release(&path);
    context->schema = &self->schema;
    context->row_count = self->row_count;
    return STATUS_OK;
}

status unpacker_claim(void *state, void *lane, piece *next, error *err) {
    (void)err;
    unpacker *self = state;
    unpacker_lane *mine = lane;
    size_t row_bytes = LARGER(self->layout.size_bytes, 1);
    size_t wanted = LARGER(BATCH_BYTES / LARGER(row_bytes, 8),
                           SMALLER(LEAST_ROWS, 4 * BATCH_BYTES / row_bytes + 1));
    mine->first_row = self->next_row;
    mine->count = (size_t)SMALLER(wanted, self->row_count - self->next_row);
    self->next_row += mine->count;
    next->claim =
        (claim){!mine->count, self->next_row == self->row_count, 2 * mine->count * row_bytes};
    next->progress = (double)self->next_row / (double)LARGER(self->row_count, 1);
    return STATUS_OK;
}

status unpacker_prepare(const unpacker *self, unpacker_lane *lane, piece *next, error *err) {
    const reading *context = self->context;
    next->rows = &lane->rows;
    TRY(charset_open(&lane->encoding, context->job,
                     option_text(&context->source->options, "encoding", NULL), err));
    return column_renew(&lane->rows, &self->schema, err);
}

static status decode_run(const unpacker *self, const dtype *layout, unpacker_lane *lane, column *to,
                         error *err) {
    uint64_t offset = self->start_offset + layout->offset_bytes * self->row_count +
                      lane->first_row * layout->size_bytes;
    if (!buffer_resize(&lane->bytes, lane->count * layout->size_bytes))
        return FAIL_MEMORY(err);
    TRY(input_read_exactly(self->input, offset, lane->bytes.data, lane->bytes.size, err));
    return dtype_decode(layout, (strided){lane->bytes.data, layout->size_bytes}, lane->count,
                        &lane->encoding, to, err);
}

status unpacker_decode(void *state, void *lane, piece *next, error *err) {
    const unpacker *self = state;
    unpacker_lane *mine = lane;
    TRY(unpacker_prepare(self, mine, next, err));
    if (!self->by_column)
        return decode_run(self, &self->layout, mine, &mine->rows, err);
    mine->rows.length = mine->count;
    for (size_t i = 0; i < self->layout.child_count; i++) {
        status result =
            decode_run(self, &self->layout.children[i], mine, &mine->rows.children[i], err);
        if (result) {
            error_at_column(err, self->schema.children[i].name);
            return result;
        }
    }
    return STATUS_OK;
}

void unpacker_release_lane(void *lane) {
    unpacker_lane *mine = lane;
    buffer_release(&mine->bytes);
    charset_close(&mine->encoding);
    column_release(&mine->rows);
}

void unpacker_close(void *state) {
    unpacker *self = state;
    input_close(self->input);
    dtype_release(&self->layout);
    field_release(&self->schema);
}
