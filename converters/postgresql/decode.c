/* A column at a time: each row has a cursor, and a column's values are found as cells first. */
#include "converters/postgresql/decode.h"

#include "converters/postgresql/numeric.h"
#include "core/json_text.h"
#include "core/print.h"
#include "core/utf8.h"

typedef struct decoder {
    const job *owner;
    const char *data;
    wire_kind kind;
} decoder;

static status refuse_malformed(error *err) {
    return FAIL(err, STATUS_DATA, "the server sent a malformed row");
}

static status refuse_value(size_t row, const char *what, error *err) {
    err->row = row + 1;
    return FAIL(err, STATUS_UNFIT, "%s", what);
}

/* Reads the length at `*at`, and steps over the value. False if that would pass `end`. */
static ALWAYS_INLINE bool take_cell(const char *data, uint32_t *at, size_t end, cell *out) {
    int32_t size = wire_load_32(data + *at);
    size_t next = (size_t)*at + 4 + (size_t)LARGER(size, 0);
    *out = (cell){*at + 4, size};
    *at = (uint32_t)next;
    return (next <= end) & (size >= CELL_NULL);
}

/* Numbers and times differ from ours by their byte order and by `shift`. */
static ALWAYS_INLINE bool swap_values(const decoder *self, column *to, int width, int64_t shift) {
    const cell *cells = column_cells(to);
    const char *data = self->data;
    char *values = to->values.data;
    bool wrong = false;
    for (size_t row = 0, length = to->length; row < length; row++) {
        const char *at = data + cells[row].start;
        uint64_t value = (uint64_t)(width == 8   ? wire_load_64(at)
                                    : width == 4 ? wire_load_32(at)
                                                 : wire_load_16(at));
        value = cells[row].size < 0 ? 0 : value + (uint64_t)shift;
        memcpy(values + row * (size_t)width, &value, (size_t)width);
        wrong |= (cells[row].size != width) & (cells[row].size != CELL_NULL);
    }
    return !wrong;
}

/* The extremes mean infinity. Shifted, both lie among the lowest values, below any true date. */
static status check_times(const column *self, error *err) {
    type_id type = self->field->type;
    for (size_t row = 0; type == TYPE_DATE && row < self->length; row++)
        if (((const int32_t *)self->values.data)[row] <= INT32_MIN + EPOCH_DAYS)
            return refuse_value(row, "an infinite date has no equal elsewhere", err);
    const int64_t *values = (const int64_t *)self->values.data;
    for (size_t row = 0; type == TYPE_TIMESTAMP && row < self->length; row++)
        if (values[row] <= INT64_MIN + EPOCH_MICROSECONDS)
            return refuse_value(
                row, "a timestamp that is infinite or past the year 294247 has no equal elsewhere",
                err);
    for (size_t row = 0; type == TYPE_TIME && row < self->length; row++)
        if ((uint64_t)values[row] >= MICROSECONDS_PER_DAY)
            return refuse_value(row, "24:00:00 is no time of day elsewhere", err);
    return STATUS_OK;
}

static status decode_swapped(const decoder *self, column *to, error *err) {
    type_id type = to->field->type;
    size_t width = type_width(type);
    bool whole = width == 8
                     ? swap_values(self, to, 8, type == TYPE_TIMESTAMP ? EPOCH_MICROSECONDS : 0)
                 : width == 4 ? swap_values(self, to, 4, type == TYPE_DATE ? EPOCH_DAYS : 0)
                              : swap_values(self, to, 2, 0);
    return whole ? check_times(to, err) : refuse_malformed(err);
}

static status decode_bools(const decoder *self, column *to, error *err) {
    const cell *cells = column_cells(to);
    bool wrong = false;
    memset(to->values.data, 0, to->values.size);
    for (size_t row = 0; row < to->length; row++) {
        bool value = (cells[row].size == 1) & (self->data[cells[row].start] != 0);
        ((uint8_t *)to->values.data)[row / 8] |= (uint8_t)(value << row % 8);
        wrong |= (cells[row].size != 1) & (cells[row].size != CELL_NULL);
    }
    return wrong ? refuse_malformed(err) : STATUS_OK;
}

static status decode_decimals(const decoder *self, column *to, error *err) {
    int128 *values = (int128 *)to->values.data;
    for (size_t row = 0; row < to->length; row++) {
        cell value = column_cells(to)[row];
        values[row] = 0;
        if (value.size != CELL_NULL &&
            !numeric_decode(self->data + value.start, (size_t)value.size, to->field, &values[row]))
            return refuse_value(row, "a numeric that is NaN, infinite or too long is no decimal",
                                err);
    }
    return STATUS_OK;
}

static status decode_intervals(const decoder *self, column *to, error *err) {
    int64_t *values = (int64_t *)to->values.data;
    for (size_t row = 0; row < to->length; row++) {
        cell value = column_cells(to)[row];
        const char *at = self->data + value.start;
        values[row] = 0;
        if (value.size == CELL_NULL)
            continue;
        if (value.size != 16)
            return refuse_malformed(err);
        int128 total = wire_load_64(at) + (int128)wire_load_32(at + 8) * MICROSECONDS_PER_DAY;
        values[row] = (int64_t)total;
        if (wire_load_32(at + 12) || values[row] != total)
            return refuse_value(
                row, "an interval of months, or of over 292,000 years, is no duration", err);
    }
    return STATUS_OK;
}

static bool append_uuid(buffer *to, const char *bytes, size_t size) {
    if (size == UUID_BYTES)
        print_uuid(to, bytes);
    return size == UUID_BYTES;
}

/* Values whose bytes differ from ours: uuid, json and jsonb. */
static status decode_respelt(const decoder *self, column *to, error *err) {
    size_t skip = self->kind == WIRE_JSONB;
    column_offsets(to)[0] = 0;
    for (size_t row = 0; row < to->length; row++) {
        cell value = column_cells(to)[row];
        const char *at = self->data + value.start;
        size_t size = (size_t)value.size;
        if (value.size != CELL_NULL) {
            if (self->kind == WIRE_UUID ? !append_uuid(&to->values, at, size)
                                        : skip && (!size || *at != JSONB_VERSION))
                return refuse_malformed(err);
            if (self->kind != WIRE_UUID && !json_minify(at + skip, size - skip, &to->values))
                return refuse_value(row, "the JSON nests too deeply, or holds half of a character",
                                    err);
        }
        column_offsets(to)[row + 1] = (int32_t)to->values.size;
    }
    return STATUS_OK;
}

static status decode_bytes(const decoder *self, column *to, error *err) {
    if (to->field->type == TYPE_JSON || self->kind == WIRE_UUID) {
        TRY(decode_respelt(self, to, err));
    } else {
        to->text = self->data;
        to->cells_only = true;
        TRY(column_gather(to, err));
    }
    size_t row = to->field->type == TYPE_BINARY
                     ? to->length
                     : utf8_find_invalid(to, to->length, self->owner->simd);
    if (row == to->length)
        return STATUS_OK;
    err->row = row + 1;
    return FAIL(err, STATUS_DATA, "the text is not UTF-8");
}

/* Turns the column's cells into values. */
static status decode_values(const decoder *self, column *to, error *err) {
    TRY(column_resize(to, to->cells.size / sizeof(cell), err));
    if (self->kind != WIRE_TEXT && self->kind != WIRE_BYTEA)
        TRY(column_validity_from_cells(to, err));
    type_id type = to->field->type;
    status result = type_is_bytes(type)     ? decode_bytes(self, to, err)
                    : type == TYPE_BOOL     ? decode_bools(self, to, err)
                    : type == TYPE_DECIMAL  ? decode_decimals(self, to, err)
                    : type == TYPE_DURATION ? decode_intervals(self, to, err)
                                            : decode_swapped(self, to, err);
    to->cells.size = 0;
    return result;
}

/* Appends a list whose size, and those of the lists within it, stand at `extents`. */
static bool take_list(const char *data, const char *extents, uint32_t *at, size_t end, column *to) {
    column *items = to->children;
    for (int32_t left = wire_load_32(extents); left > 0; left--) {
        cell item;
        if (items->child_count) {
            if (!take_list(data, extents + 8, at, end, items))
                return false;
            continue;
        }
        if (!take_cell(data, at, end, &item))
            return false;
        buffer_append(&items->cells, &item, sizeof item);
        items->length++;
    }
    column_append_nested(to);
    return wire_load_32(extents) > 0;
}

static status take_array(const decoder *self, size_t row, int depth, column *to, error *err) {
    cell value = column_cells(to)[row];
    const char *head = self->data + value.start;
    int32_t dimensions = value.size < 12 ? -1 : wire_load_32(head);
    if (dimensions < 0 || dimensions > LIMIT_DIMENSIONS || value.size < 12 + 8 * dimensions)
        return refuse_malformed(err);
    if (!dimensions) {
        column_append_nested(to);
        return STATUS_OK;
    }
    for (int i = 0; i < dimensions; i++)
        if (dimensions != depth || wire_load_32(head + 16 + 8 * i) != 1)
            return refuse_value(row, "the array has other dimensions or bounds than the rest", err);
    uint32_t at = value.start + 12 + 8 * (uint32_t)dimensions;
    size_t end = value.start + (size_t)value.size;
    return take_list(self->data, head + 12, &at, end, to) && at == end ? STATUS_OK
                                                                       : refuse_malformed(err);
}

static status decode_items(const decoder *self, column *list, error *err) {
    column *items = list->children;
    TRY(buffer_status(&items->cells, err));
    TRY(column_status(list, err));
    status result =
        items->child_count ? decode_items(self, items, err) : decode_values(self, items, err);
    if (result && err->row)
        err->row = column_row_of_item(list, err->row - 1) + 1;
    return result;
}

static status decode_arrays(const decoder *self, column *to, error *err) {
    int depth = 0;
    for (const column *level = to; level->child_count; level = level->children)
        depth++;
    for (size_t row = 0; row < to->cells.size / sizeof(cell); row++) {
        if (column_cells(to)[row].size == CELL_NULL)
            column_append_nulls(to, 1);
        else
            TRY(take_array(self, row, depth, to, err));
    }
    to->cells.size = 0;
    return decode_items(self, to, err);
}

static status decode_column(const decoder *self, copy_rows *from, column *to, error *err) {
    size_t count = copy_rows_count(from);
    size_t end = from->bytes.size;
    const char *data = self->data;
    uint32_t *cursors = (uint32_t *)from->starts.data;
    if (!buffer_resize(&to->cells, count * sizeof(cell)))
        return FAIL_MEMORY(err);
    cell *cells = column_cells(to);
    for (size_t row = 0; row < count; row++)
        if (UNLIKELY(!take_cell(data, &cursors[row], end, &cells[row])))
            return refuse_malformed(err);
    return to->child_count ? decode_arrays(self, to, err) : decode_values(self, to, err);
}

status copy_decode(copy_rows *from, const wire_kind *kinds, const job *owner, batch *to,
                   error *err) {
    uint32_t *cursors = (uint32_t *)from->starts.data;
    uint64_t starts = 0;
    to->length = copy_rows_count(from);
    for (size_t row = 0; row < to->length; row++) {
        if ((size_t)wire_load_16(from->bytes.data + cursors[row]) != to->child_count)
            return refuse_malformed(err);
        starts += cursors[row];
        cursors[row] += 2;
    }
    for (size_t i = 0; i < to->child_count; i++) {
        const char *name = to->children[i].field->name;
        status result = decode_column(&(decoder){owner, from->bytes.data, kinds[i]}, from,
                                      &to->children[i], err);
        if (result == STATUS_UNFIT)
            error_hint(err, "To read the column as text, add --type %s=string.",
                       excerpt_of(name, strlen(name)).text);
        if (result) {
            error_at_column(err, name);
            return result;
        }
    }
    /* Rows lie end to end, so they have no bytes to spare if their sizes add up. */
    uint64_t ends = 0;
    for (size_t row = 0; row < to->length; row++)
        ends += cursors[row];
    return ends == starts + from->bytes.size ? column_status(to, err) : refuse_malformed(err);
}
