#include "converters/hdf5/encode.h"

#include <math.h>

#include "converters/dtype/values.h"
#include "core/print.h"

#define NULL_NAN_BITS 0x7FF8000000000000
#define NULL_NAN_BITS_32 0x7FC00000
#define MICROSECONDS 1000000

typedef struct encoding {
    const table *table;
    value_room *room;
} encoding;

static status refuse(const char *what, error *err) {
    return FAIL(err, STATUS_UNFIT, "the dataset's type cannot hold %s", what);
}

static void put_bits(const slot *self, uint64_t bits, char *to) {
    if (self->big_endian)
        bits = __builtin_bswap64(bits) >> (64 - 8 * self->size_bytes);
    memcpy(to, &bits, self->size_bytes);
}

static void put_null(const table *into, const slot *self, char *to) {
    if (self->nulls == NULLS_NAN)
        put_bits(self, self->size_bytes == 4 ? NULL_NAN_BITS_32 : NULL_NAN_BITS, to);
    else if (self->nulls == NULLS_TEXT)
        memcpy(to, into->null_text, strlen(into->null_text));
    else
        put_bits(self, self->nulls == NULLS_NAT ? (uint64_t)NOT_A_TIME : UINT64_MAX, to);
}

static status text_of(const encoding *how, column *values, size_t row, bool raw, const char **text,
                      size_t *size, error *err) {
    if (values->field->type == TYPE_STRING || (raw && values->field->type == TYPE_BINARY)) {
        *text = column_bytes(values, row, size);
        return STATUS_OK;
    }
    TRY(column_print(values, how->table->file->job, err));
    *text = values->text + column_cells(values)[row].start;
    *size = (size_t)column_cells(values)[row].size;
    return STATUS_OK;
}

static status put_integer(const encoding *how, const slot *self, column *values, size_t row,
                          char *to, error *err) {
    int128 value = 0;
    if (self->labels) {
        const char *text;
        size_t size;
        TRY(text_of(how, values, row, false, &text, &size, err));
        if (!labels_code(self->labels, text, size, &value))
            return refuse("a name that is not among its own", err);
    } else {
        value = values->field->type == TYPE_BOOL ? bit_get(values->values.data, row)
                                                 : column_integer(values, row);
    }
    if (self->scale)
        value *= self->scale;
    if (self->base && (self->base != PERIOD_UNITS || (value - self->shift) % self->step))
        return refuse("this period", err);
    if (self->base)
        value = (value - self->shift) / self->step;
    if (self->kind == SLOT_TIMEVAL)
        value = value / MICROSECONDS * ((int128)1 << 32) + (uint32_t)(value % MICROSECONDS);
    put_bits(self, (uint64_t)value << self->low_bit, to);
    return self->labels || slot_integer(self, to) == value ? STATUS_OK
                                                           : refuse("a value of this size", err);
}

static status put_real(const slot *self, const column *values, size_t row, char *to, error *err) {
    type_id type = values->field->type;
    double value = type == TYPE_FLOAT64   ? ((const double *)values->values.data)[row]
                   : type == TYPE_FLOAT32 ? ((const float *)values->values.data)[row]
                   : type == TYPE_BOOL    ? bit_get(values->values.data, row)
                                          : (double)column_integer(values, row);
    bool narrow = self->size_bytes == 4;
    if (!self->is_usual || (narrow && !isnan(value) && (float)value != value))
        return refuse("this float", err);
    if (isnan(value) && self->nulls)
        put_bits(self, narrow ? KEPT_NAN_BITS_32 : KEPT_NAN_BITS, to);
    else
        put_bits(self, narrow ? load_32(&(float){(float)value}) : load_64(&value), to);
    return STATUS_OK;
}

static status put_bytes(const encoding *how, const slot *self, column *values, size_t row, char *to,
                        error *err) {
    const char *text;
    size_t size;
    TRY(text_of(how, values, row, self->kind == SLOT_LONG_BYTES || self->kind == SLOT_OPAQUE, &text,
                &size, err));
    if (self->kind == SLOT_LONG_BYTES) {
        memcpy(to, &(hvl_t){size, (void *)text}, sizeof(hvl_t));
        return STATUS_OK;
    }
    /* Only text within a nested value is not known to fit. */
    bool terminated = self->kind == SLOT_LONG_TEXT ||
                      (self->kind == SLOT_TEXT && self->padding == H5T_STR_NULLTERM);
    bool padded = self->kind == SLOT_TEXT && size &&
                  (!text[size - 1] || (self->padding == H5T_STR_SPACEPAD && text[size - 1] == ' '));
    if (padded || (terminated && size && memchr(text, 0, size)))
        return refuse("text with such a NUL or space", err);
    if (self->kind == SLOT_LONG_TEXT) {
        char *copy = value_room_take(size + 1, how->room);
        if (!copy)
            return FAIL_MEMORY(err);
        memcpy(to, &copy, sizeof copy);
        (to = copy)[size] = 0;
    } else if (self->kind == SLOT_OPAQUE ? size != self->size_bytes : size > self->size_bytes) {
        return refuse("a value of this length", err);
    }
    if (size)
        memcpy(to, text, size);
    return STATUS_OK;
}

static status put_value(const encoding *how, const slot *self, column *values, size_t row, char *to,
                        error *err);

static status put_items(const encoding *how, const slot *self, column *values, size_t row, char *to,
                        error *err) {
    size_t first = (size_t)column_offsets(values)[row];
    size_t count = (size_t)column_offsets(values)[row + 1] - first;
    size_t item_bytes = self->children->size_bytes;
    if (self->kind == SLOT_SEQUENCE) {
        hvl_t items = {count, value_room_take(count * item_bytes, how->room)};
        if (!items.p)
            return FAIL_MEMORY(err);
        memcpy(to, &items, sizeof items);
        to = memset(items.p, 0, count * item_bytes);
    } else if (count != self->count) {
        return refuse("a list of this length", err);
    }
    for (size_t i = 0; i < count; i++)
        TRY(put_value(how, self->children, values->children, first + i, to + i * item_bytes, err));
    return STATUS_OK;
}

static status put_value(const encoding *how, const slot *self, column *values, size_t row, char *to,
                        error *err) {
    if (values->field->type == TYPE_NULL || column_is_null(values, row)) {
        if (!self->nulls)
            return refuse("a null within a nested value", err);
        put_null(how->table, self, to);
        return STATUS_OK;
    }
    switch (self->kind) {
    case SLOT_INTEGER:
    case SLOT_BOOL:
    case SLOT_TIMEVAL:
        return put_integer(how, self, values, row, to, err);
    case SLOT_FLOAT:
        return put_real(self, values, row, to, err);
    case SLOT_SEQUENCE:
    case SLOT_ARRAY:
        return put_items(how, self, values, row, to, err);
    case SLOT_RECORD:
        for (size_t i = 0; i < self->child_count; i++)
            TRY(put_value(how, &self->children[i], &values->children[i], row,
                          to + self->children[i].offset_bytes, err));
        return STATUS_OK;
    default:
        return put_bytes(how, self, values, row, to, err);
    }
}

static bool has_nan(const column *values, size_t start, size_t count) {
    int found = 0;
    if (values->field->type == TYPE_FLOAT64)
        for (const double *at = (const double *)values->values.data + start, *end = at + count;
             at < end; at++)
            found |= isnan(*at);
    if (values->field->type == TYPE_FLOAT32)
        for (const float *at = (const float *)values->values.data + start, *end = at + count;
             at < end; at++)
            found |= isnan(*at);
    return found;
}

static status encode_column(records *self, const table *into, size_t index, column *values,
                            size_t start, error *err) {
    const binding *where = &into->bindings[index];
    const member *owner = &into->members[where->member];
    const slot *stored = &owner->slot;
    strided to = table_locate(into, self->parts, where->member, where->position);
    strided mask =
        where->mask == NO_MEMBER ? (strided){0} : table_locate(into, self->parts, where->mask, 0);
    size_t size = stored->size_bytes;
    bool copied = slot_is_same(stored, values->field) && !has_nan(values, start, self->row_count);
    if (copied)
        strided_copy(to, (strided){values->values.data + start * size, size}, self->row_count, size,
                     stored->big_endian);
    encoding how = {into, &self->room};
    for (size_t i = 0; (!copied || values->null_count) && i < self->row_count; i++) {
        char *at = to.first + i * to.stride_bytes;
        bool is_null = column_is_null(values, start + i);
        if (is_null && owner->numbers_rows) {
            store_64(at, (uint64_t)NOT_A_TIME);
        } else if (is_null && mask.first) {
            memset(at, 0, size);
            mask.first[i * mask.stride_bytes] = true;
        } else if ((is_null || !copied) && put_value(&how, stored, values, start + i, at, err)) {
            err->row = start + i + 1;
            return err->code;
        }
    }
    return STATUS_OK;
}

status records_encode(records *self, const table *into, batch *rows, size_t start, size_t count,
                      error *err) {
    if (!self->parts && !(self->parts = memory_new(into->part_count, sizeof *self->parts)))
        return FAIL_MEMORY(err);
    self->part_count = into->part_count;
    self->row_count = count;
    value_room_release(&self->room);
    self->room.limit_bytes = SIZE_MAX;
    for (size_t i = 0; i < into->part_count; i++) {
        self->parts[i].size = 0;
        buffer_append_repeated(&self->parts[i], 0, count * into->parts[i].record_bytes);
        TRY(buffer_status(&self->parts[i], err));
    }
    for (size_t row = 0; into->members->numbers_rows && row < count; row++)
        store_64(table_locate(into, self->parts, 0, 0).first + row * into->parts->record_bytes,
                 (uint64_t)NOT_A_TIME);
    for (size_t i = 0; i < rows->child_count; i++) {
        status result = encode_column(self, into, i, &rows->children[i], start, err);
        if (result) {
            error_at_column(err, rows->children[i].field->name);
            return result;
        }
    }
    return STATUS_OK;
}

void records_release(records *self) {
    for (size_t i = 0; i < self->part_count; i++)
        buffer_release(&self->parts[i]);
    memory_free(self->parts);
    value_room_release(&self->room);
}

static status prepare_slot(const job *owner, slot *self, error *err) {
    for (size_t i = 0; i < self->child_count; i++)
        TRY(prepare_slot(owner, &self->children[i], err));
    return self->labels ? labels_index_texts(self->labels, owner, err) : STATUS_OK;
}

status encode_prepare(table *into, error *err) {
    for (size_t i = 0; i < into->member_count; i++)
        TRY(prepare_slot(into->file->job, &into->members[i].slot, err));
    return STATUS_OK;
}
