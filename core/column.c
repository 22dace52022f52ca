#include "core/column.h"

#include "core/memory.h"

static bool has_offsets(type_id type) {
    return type_is_bytes(type) || type_is_repeated(type);
}

static void reset_own(column *self) {
    buffer_reset(&self->validity);
    buffer_reset(&self->offsets);
    buffer_reset(&self->values);
    buffer_reset(&self->cells);
    buffer_reset(&self->printed);
    self->length = 0;
    self->null_count = 0;
    self->text = NULL;
    self->cells_only = false;
    if (has_offsets(self->field->type))
        buffer_append(&self->offsets, &(int32_t){0}, sizeof(int32_t));
    if (type_is_bytes(self->field->type))
        buffer_append(&self->values, "", 0);
}

status column_init(column *self, const field *type, error *err) {
    *self = (column){.field = type};
    reset_own(self);
    if (type->child_count) {
        self->children = memory_new(type->child_count, sizeof(column));
        if (!self->children)
            return FAIL_MEMORY(err);
        self->child_count = type->child_count;
    }
    for (size_t i = 0; i < self->child_count; i++)
        TRY(column_init(&self->children[i], &type->children[i], err));
    return self->offsets.failed || self->values.failed ? FAIL_MEMORY(err) : STATUS_OK;
}

void column_release(column *self) {
    for (size_t i = 0; i < self->child_count; i++)
        column_release(&self->children[i]);
    memory_free(self->children);
    buffer_release(&self->validity);
    buffer_release(&self->offsets);
    buffer_release(&self->values);
    buffer_release(&self->cells);
    buffer_release(&self->printed);
    *self = (column){0};
}

void column_reset(column *self) {
    reset_own(self);
    for (size_t i = 0; i < self->child_count; i++)
        column_reset(&self->children[i]);
}

status column_renew(column *self, const field *type, error *err) {
    if (self->field) {
        column_reset(self);
        return column_status(self, err);
    }
    /* Left half made, it would pass for a whole one when the caller tries again. */
    status result = column_init(self, type, err);
    if (result)
        column_release(self);
    return result;
}

static void take_contents(column *self, const column *from) {
    column kept = *self;
    *self = *from;
    self->field = kept.field;
    self->children = kept.children;
}

void column_swap(column *a, column *b) {
    column was_a = *a;
    take_contents(a, b);
    take_contents(b, &was_a);
    for (size_t i = 0; i < a->child_count; i++)
        column_swap(&a->children[i], &b->children[i]);
}

size_t column_size_bytes(const column *self) {
    size_t bytes = self->validity.size + self->offsets.size + self->values.size + self->cells.size +
                   self->printed.size;
    for (size_t i = 0; i < self->child_count; i++)
        bytes += column_size_bytes(&self->children[i]);
    return bytes;
}

int128 column_integer(const column *self, size_t row) {
    const char *values = self->values.data;
    switch (self->field->type) {
    case TYPE_INT8:
        return ((const int8_t *)values)[row];
    case TYPE_INT16:
        return ((const int16_t *)values)[row];
    case TYPE_INT32:
    case TYPE_DATE:
        return ((const int32_t *)values)[row];
    case TYPE_UINT8:
        return ((const uint8_t *)values)[row];
    case TYPE_UINT16:
        return ((const uint16_t *)values)[row];
    case TYPE_UINT32:
        return ((const uint32_t *)values)[row];
    case TYPE_UINT64:
        return ((const uint64_t *)values)[row];
    case TYPE_DECIMAL:
        return ((const int128 *)values)[row];
    default:
        return ((const int64_t *)values)[row];
    }
}

status column_resize(column *self, size_t length, error *err) {
    type_id type = self->field->type;
    size_t bitmap_bytes = (length + 7) / 8;
    if (length > LIMIT_COLUMN_BYTES || !buffer_resize(&self->validity, bitmap_bytes))
        return FAIL_MEMORY(err);
    memset(self->validity.data, 0xFF, bitmap_bytes);
    self->length = length;
    self->null_count = 0;
    bool sized = has_offsets(type)
                     ? buffer_resize(&self->offsets, (length + 1) * sizeof(int32_t))
                     : buffer_resize(&self->values,
                                     type == TYPE_BOOL ? bitmap_bytes : length * type_width(type));
    return sized ? STATUS_OK : FAIL_MEMORY(err);
}

status column_status(const column *self, error *err) {
    if (self->validity.failed || self->offsets.failed || self->values.failed)
        return FAIL_MEMORY(err);
    if (self->values.size > LIMIT_COLUMN_BYTES || self->length > LIMIT_COLUMN_BYTES)
        return FAIL(err, STATUS_LIMIT, "one batch of a column would pass 2 GiB");
    for (size_t i = 0; i < self->child_count; i++)
        TRY(column_status(&self->children[i], err));
    return STATUS_OK;
}

status column_validity_from_cells(column *self, error *err) {
    if (!buffer_resize(&self->validity, (self->length + 7) / 8))
        return FAIL_MEMORY(err);
    const cell *cells = column_cells(self);
    char *bits = self->validity.data;
    size_t length = self->length;
    size_t null_count = 0;
    for (size_t row = 0; row < length; row++)
        null_count += (uint32_t)cells[row].size >> 31;
    self->null_count = null_count;
    /* The last byte reads up to seven cells of padding. */
    for (size_t row = 0; null_count && row < length; row += 8) {
        uint32_t nulls = 0;
        for (size_t i = 0; i < 8; i++)
            nulls |= (uint32_t)cells[row + i].size >> 31 << i;
        bits[row / 8] = (char)~nulls;
    }
    return STATUS_OK;
}

static status gather_bytes(column *self, error *err) {
    const cell *cells = column_cells(self);
    const char *text = self->text;
    size_t length = self->length;
    size_t total = 0;
    for (size_t row = 0; row < length; row++)
        total += (size_t)LARGER(cells[row].size, 0);
    if (!buffer_resize(&self->values, total) ||
        !buffer_resize(&self->offsets, (length + 1) * sizeof(int32_t)))
        return FAIL_MEMORY(err);
    int32_t *offsets = column_offsets(self);
    char *values = self->values.data;
    int32_t end = 0;
    offsets[0] = 0;
    for (size_t row = 0; row < length; row++) {
        int32_t size = LARGER(cells[row].size, 0);
        copy_padded(values + end, text + cells[row].start, (size_t)size);
        end += size;
        offsets[row + 1] = end;
    }
    return column_validity_from_cells(self, err);
}

status column_gather(column *self, error *err) {
    if (self->cells_only)
        TRY(gather_bytes(self, err));
    self->cells_only = false;
    self->text = NULL;
    self->cells.size = 0;
    for (size_t i = 0; i < self->child_count; i++)
        TRY(column_gather(&self->children[i], err));
    return STATUS_OK;
}

status column_copy(column *self, column *from, error *err) {
    TRY(column_gather(from, err));
    TRY(column_renew(self, from->field, err));
    column_append_range(self, from, 0, from->length);
    return column_status(self, err);
}

size_t column_row_of_item(const column *self, size_t item) {
    size_t row = 0;
    while (row + 1 < self->length && (size_t)column_offsets(self)[row + 1] <= item)
        row++;
    return row;
}
