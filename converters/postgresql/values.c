#include "converters/postgresql/values.h"

#include "converters/postgresql/numeric.h"
#include "core/conform.h"
#include "core/parse.h"
#include "core/powers.h"
#include "core/print.h"
#include "core/simd.h"
#include "core/utf8.h"

/* The days that the server's dates and timestamps span, counted from 2000. */
#define FIRST_DAY INT64_C(-2451545)
#define LAST_DATE_DAY INT64_C(2145031948)
#define LAST_TIMESTAMP_DAY INT64_C(106751982)

/* What the modifier of an interval says of its last field. */
enum {
    INTERVAL_DAY = 1 << 3,
    INTERVAL_HOUR = 1 << 10,
    INTERVAL_MINUTE = 1 << 11,
    INTERVAL_SECOND = 1 << 12
};

status values_start_own(wire_values *self, size_t row_count, error *err) {
    buffer_reset(&self->own_data);
    return buffer_reserve(&self->own_data, 0) &&
                   buffer_resize(&self->own_cells, row_count * sizeof(cell))
               ? STATUS_OK
               : FAIL_MEMORY(err);
}

status values_end_own(wire_values *self, error *err) {
    self->width = 0;
    self->data = self->own_data.data;
    self->cells = (const cell *)self->own_cells.data;
    return self->own_data.size > LIMIT_COLUMN_BYTES ? FAIL_MEMORY(err)
                                                    : buffer_status(&self->own_data, err);
}

static void point_at_fixed(wire_values *self, const column *from, const char *data, size_t width) {
    self->data = data;
    self->width = width;
    self->validity = from->null_count ? from->validity.data : NULL;
}

static status start_fixed(wire_values *self, const column *from, size_t width, error *err) {
    if (!buffer_resize(&self->own_data, from->length * width))
        return FAIL_MEMORY(err);
    point_at_fixed(self, from, self->own_data.data, width);
    return STATUS_OK;
}

static status refuse(column *from, size_t row, const char *why, const job *owner, error *err) {
    TRY(column_print(from, owner, err));
    cell value = column_cells(from)[row];
    err->row = row + 1;
    return FAIL(err, STATUS_UNFIT, "'%s' %s",
                excerpt_of(from->text + value.start, (size_t)value.size).text, why);
}

static status make_bools(wire_values *self, const column *from, error *err) {
    TRY(start_fixed(self, from, 1, err));
    const char *bits = from->values.data;
    char *bytes = self->own_data.data;
    for (size_t row = 0, length = from->length; row < length; row++)
        bytes[row] = (char)bit_get(bits, row);
    return STATUS_OK;
}

/* Integers of another width, and dates, which are shifted. */
static status make_integers(wire_values *self, column *from, const job *owner, error *err) {
    size_t width = type_width(self->wanted.type);
    bool date = self->wanted.type == TYPE_DATE;
    int128 highest = date ? LAST_DATE_DAY : ((int128)1 << (8 * width - 1)) - 1;
    int128 lowest = date ? FIRST_DAY : -highest - 1;
    TRY(start_fixed(self, from, width, err));
    for (size_t row = 0; row < from->length; row++) {
        int128 value = date ? (int64_t)((const int32_t *)from->values.data)[row] - EPOCH_DAYS
                            : column_integer(from, row);
        if (UNLIKELY(value < lowest || value > highest) && !column_is_null(from, row))
            return refuse(from, row, "is out of the range of the column's type", owner, err);
        store_64(self->own_data.data + row * width, (uint64_t)value);
    }
    return STATUS_OK;
}

/* The microseconds that the type rounds to. */
static int64_t time_step(wire_type type) {
    int digits = type.modifier & 0xFFFF;
    int fields = type.modifier >> 16;
    if (type.modifier < 0)
        return 1;
    if (type.kind != WIRE_INTERVAL || fields & INTERVAL_SECOND)
        return digits < 6 ? (int64_t)power_of_ten(6 - digits) : 1;
    return fields & INTERVAL_MINUTE ? 60000000
           : fields & INTERVAL_HOUR ? 3600000000
           : fields & INTERVAL_DAY  ? MICROSECONDS_PER_DAY
                                    : INT64_MAX;
}

static status make_microseconds(wire_values *self, column *from, wire_type type, const job *owner,
                                error *err) {
    bool nanoseconds = from->field->unit == UNIT_NANOSECOND;
    bool stamp = from->field->type == TYPE_TIMESTAMP;
    int64_t factor = nanoseconds ? 1 : unit_per_second(UNIT_MICROSECOND - from->field->unit);
    int64_t step = time_step(type);
    int64_t shift = stamp ? EPOCH_MICROSECONDS : 0;
    int128 lowest = stamp ? FIRST_DAY * MICROSECONDS_PER_DAY : INT64_MIN;
    int128 highest = stamp ? (LAST_TIMESTAMP_DAY + 1) * MICROSECONDS_PER_DAY - 1 : INT64_MAX;
    TRY(start_fixed(self, from, 8, err));
    const int64_t *given = (const int64_t *)from->values.data;
    int64_t *made = (int64_t *)self->own_data.data;
    for (size_t row = 0, length = from->length; row < length; row++) {
        int128 value = (int128)(nanoseconds ? given[row] / 1000 : given[row]) * factor - shift;
        made[row] = (int64_t)value;
        bool outside = value < lowest || value > highest;
        bool finer = (nanoseconds && given[row] % 1000) || (step > 1 && made[row] % step);
        if (LIKELY(!outside && !finer) || column_is_null(from, row))
            continue;
        error_hint(err, "To keep it as text, use --type with string for the column.");
        return refuse(from, row,
                      outside    ? "is out of the range of the column's type"
                      : step > 1 ? "is finer than the column keeps"
                                 : "is finer than the microseconds that PostgreSQL keeps",
                      owner, err);
    }
    return STATUS_OK;
}

/* The server adds days by the calendar, so only a type that has no hours is given days. */
static status make_intervals(wire_values *self, column *from, wire_type type, const job *owner,
                             error *err) {
    TRY(make_microseconds(self, from, type, owner, err));
    bool in_days = time_step(type) == MICROSECONDS_PER_DAY;
    if (!buffer_resize(&self->own_cells, from->length * sizeof(cell)) ||
        !buffer_resize(&self->own_data, from->length * 16))
        return FAIL_MEMORY(err);
    const int64_t *counts =
        (const int64_t *)self->own_data.data; /* widened in place, from the end */
    for (size_t row = from->length; row-- > 0;) {
        int64_t count = counts[row];
        char *to = self->own_data.data + row * 16;
        wire_store_64(to, in_days ? 0 : count);
        wire_store_32(to + 8, in_days ? (int32_t)(count / MICROSECONDS_PER_DAY) : 0);
        wire_store_32(to + 12, 0);
        ((cell *)self->own_cells.data)[row] =
            (cell){(uint32_t)row * 16, column_is_null(from, row) ? CELL_NULL : 16};
    }
    return values_end_own(self, err);
}

/* Types whose binary form is made from text: numeric, uuid and jsonb. */
static status make_respelt(wire_values *self, column *from, wire_type type, const job *owner,
                           error *err) {
    TRY(values_start_own(self, from->length, err));
    buffer *to = &self->own_data;
    for (size_t row = 0; row < from->length; row++) {
        cell value = column_cells(from)[row];
        const char *text = from->text + value.start;
        size_t size = (size_t)value.size;
        size_t start = to->size;
        wire_kind kind = value.size == CELL_NULL ? WIRE_OTHER : type.kind;
        if (kind == WIRE_NUMERIC && !numeric_encode(text, size, type.modifier, to))
            return refuse(from, row, "is no number that the column holds exactly", owner, err);
        if (kind == WIRE_UUID && buffer_resize(to, start + UUID_BYTES) &&
            !parse_uuid(to->data + start, text, size))
            return refuse(from, row, "is no UUID", owner, err);
        if (kind == WIRE_JSONB) {
            buffer_append_byte(to, JSONB_VERSION);
            buffer_append(to, text, size);
        }
        values_end_row(self, row, start, value.size == CELL_NULL);
    }
    return values_end_own(self, err);
}

static ALWAYS_INLINE bool holds_nul(const char *text, int32_t size) {
    for (int32_t at = 0; at < size; at += 16) {
        uint32_t found = bytes16_mask((bytes16)(bytes16_load(text + at) == 0));
        if (UNLIKELY(found))
            return at + __builtin_ctz(found) < size;
    }
    return false;
}

/* The server would cut spaces from the end of a text that is too long, and say nothing. */
static status make_text(wire_values *self, column *from, wire_type type, const job *owner,
                        error *err) {
    int32_t longest = type.kind == WIRE_TEXT && type.modifier >= 4 ? type.modifier - 4 : INT32_MAX;
    const cell *cells = column_cells(from);
    for (size_t row = 0, length = from->length; row < length; row++) {
        const char *text = from->text + cells[row].start;
        if (holds_nul(text, cells[row].size)) {
            error_hint(err, "A bytea column can hold it.");
            return refuse(from, row, "has a NUL character, which PostgreSQL's text cannot hold",
                          owner, err);
        }
        if (cells[row].size > longest &&
            (int32_t)utf8_count(text, (size_t)cells[row].size) > longest)
            return refuse(from, row, "is longer than the column allows", owner, err);
    }
    self->width = 0;
    self->data = from->text;
    self->cells = cells;
    return STATUS_OK;
}

static status make_binary(wire_values *self, const column *from, error *err) {
    if (!buffer_resize(&self->own_cells, from->length * sizeof(cell)))
        return FAIL_MEMORY(err);
    const int32_t *offsets = column_offsets(from);
    cell *cells = (cell *)self->own_cells.data;
    for (size_t row = 0; row < from->length; row++)
        cells[row] =
            (cell){(uint32_t)offsets[row],
                   column_is_null(from, row) ? CELL_NULL : offsets[row + 1] - offsets[row]};
    self->width = 0;
    self->data = from->values.data;
    self->cells = cells;
    return STATUS_OK;
}

/* Whether the functions above can take the values as they are. */
static bool serves_as(const field *given, const field *wanted) {
    if (type_is_integer(wanted->type))
        return type_is_integer(given->type);
    return given->type == wanted->type && !given->zone == !wanted->zone;
}

status values_make(wire_values *self, column *from, wire_type type, const job *owner, error *err) {
    self->wanted = wire_field(type);
    type_id wanted = self->wanted.type;
    if (wanted == TYPE_STRING || wanted == TYPE_DECIMAL) {
        TRY(column_print_plain(from, owner, err));
        return type.kind == WIRE_NUMERIC || type.kind == WIRE_UUID
                   ? make_respelt(self, from, type, owner, err)
                   : make_text(self, from, type, owner, err);
    }
    if (!serves_as(from->field, &self->wanted) &&
        !(wanted == TYPE_JSON && type_is_nested(from->field->type))) {
        TRY(column_renew(&self->converted, &self->wanted, err));
        parse_mode mode = wanted == TYPE_JSON && type.parses_strings ? PARSE_ASKED : PARSE_EXACT;
        TRY(conform_rows(from, &self->converted, mode, owner, err));
        from = &self->converted;
    }
    switch (wanted) {
    case TYPE_BOOL:
        return make_bools(self, from, err);
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
        return make_microseconds(self, from, type, owner, err);
    case TYPE_DURATION:
        return make_intervals(self, from, type, owner, err);
    case TYPE_BINARY:
        return make_binary(self, from, err);
    case TYPE_JSON:
        TRY(column_print(from, owner, err));
        return (type.kind == WIRE_JSONB ? make_respelt : make_text)(self, from, type, owner, err);
    default:
        if (wanted == TYPE_DATE || wanted != from->field->type)
            return make_integers(self, from, owner, err);
        point_at_fixed(self, from, from->values.data, type_width(wanted));
        return STATUS_OK;
    }
}

void values_release(wire_values *self) {
    buffer_release(&self->own_data);
    buffer_release(&self->own_cells);
    column_release(&self->converted);
}
