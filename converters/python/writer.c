/* Pickles each batch, in protocol 4. */
#include "core/moment.h"
#include "core/number_print.h"
#include "graph/stage.h"

enum {
    OP_MARK = '(',
    OP_STOP = '.',
    OP_POP = '0',
    OP_BYTES = 'B',
    OP_FLOAT = 'G',
    OP_INT = 'J',
    OP_NONE = 'N',
    OP_CALL = 'R',
    OP_TEXT = 'X',
    OP_DICT = 'd',
    OP_GET = 'j',
    OP_LIST = 'l',
    OP_TUPLE = 't',
    OP_PROTOCOL = 0x80,
    OP_TRUE = 0x88,
    OP_FALSE = 0x89,
    OP_LONG = 0x8a,
    OP_REMEMBER = 0x94,
    OP_FRAME = 0x95,
};

/* What each pickle remembers first, in this order; the names of the columns follow. */
enum {
    KNOWN_DATE,
    KNOWN_TIME,
    KNOWN_DATETIME,
    KNOWN_TIMEDELTA,
    KNOWN_UTC,
    KNOWN_DECIMAL,
    KNOWN_JSON,
    KNOWN_COUNT
};

static const char *const known_names[KNOWN_COUNT] = {
    "datetime\ndate",         "datetime\ntime",   "datetime\ndatetime", "datetime\ntimedelta",
    "datetime\ntimezone.utc", "decimal\nDecimal", "json\nloads"};

#define MICROS 1000000
/* Our size, the protocol, and the size of pickle's own frame. Without that, Python reads each code
 * by a call of its own. */
#define HEAD_BYTES 19

typedef struct python_output {
    output *output;
    char row_end; /* OP_TUPLE, OP_DICT, or 0 for single values */
    buffer opening;
} python_output;

static void put(buffer *to, int code) {
    buffer_append_byte(to, (char)code);
}

static void put_sized(buffer *to, int code, size_t size) {
    char bytes[5] = {(char)code};
    memcpy(bytes + 1, &(uint32_t){(uint32_t)size}, 4);
    buffer_append(to, bytes, sizeof bytes);
}

static void put_bytes(buffer *to, int code, const void *data, size_t size) {
    put_sized(to, code, size);
    buffer_append(to, data, size);
}

static void put_integer(buffer *to, int128 value) {
    if (value == (int32_t)value) {
        put_sized(to, OP_INT, (uint32_t)value);
        return;
    }
    buffer_append(to, (char[]){(char)OP_LONG, 9}, 2);
    buffer_append(to, &value, 9);
}

static void start_call(buffer *to, size_t known) {
    put_sized(to, OP_GET, known);
    put(to, OP_MARK);
}

static void end_call(buffer *to) {
    buffer_append(to, (char[]){OP_TUPLE, OP_CALL}, 2);
}

static status refuse_time(const field *type, const char *why, error *err) {
    error_hint(err, "Read it into an Arrow table or a data frame, or with the type string.");
    return FAIL(err, STATUS_UNFIT, "Python's times cannot hold this %s: %s",
                type_excerpt(type).text, why);
}

/* The classes of datetime are made from their state: year, month and day, then the clock. */
static status put_moment(buffer *to, const field *type, int64_t days, int64_t micros, error *err) {
    if (days < date_days(1, 1, 1) || days > date_days(9999, 12, 31))
        return refuse_time(type, "its year is not from 1 to 9999", err);
    civil_date date = date_of_days(days);
    int64_t seconds = micros / MICROS;
    micros %= MICROS;
    const uint8_t state[] = {(uint8_t)(date.year >> 8), (uint8_t)date.year,
                             (uint8_t)date.month,       (uint8_t)date.day,
                             (uint8_t)(seconds / 3600), (uint8_t)(seconds / 60 % 60),
                             (uint8_t)(seconds % 60),   (uint8_t)(micros >> 16),
                             (uint8_t)(micros >> 8),    (uint8_t)micros};
    size_t start = type->type == TYPE_TIME ? 4 : 0;
    start_call(to, type->type == TYPE_DATE ? KNOWN_DATE : start ? KNOWN_TIME : KNOWN_DATETIME);
    put_bytes(to, OP_BYTES, state + start, type->type == TYPE_DATE ? 4 : sizeof state - start);
    if (type->zone)
        put_sized(to, OP_GET, KNOWN_UTC);
    end_call(to);
    return STATUS_OK;
}

static status put_temporal(buffer *to, const field *type, int64_t value, error *err) {
    if (type->type == TYPE_DATE)
        return put_moment(to, type, value, 0, err);
    int64_t per_second = unit_per_second(type->unit);
    int64_t per_day = per_second * SECONDS_PER_DAY;
    int64_t rest;
    int64_t days = floor_divide(value, per_day, &rest);
    if (type->unit == UNIT_NANOSECOND && rest % 1000)
        return refuse_time(type, "it has nanoseconds", err);
    int64_t micros = per_second > MICROS ? rest / 1000 : rest * (MICROS / per_second);
    if (type->type == TYPE_TIME && days)
        return refuse_time(type, "it is past the end of the day", err);
    if (type->type != TYPE_DURATION)
        return put_moment(to, type, days, micros, err);
    if (days < -999999999 || days > 999999999)
        return refuse_time(type, "it has a billion days or more", err);
    start_call(to, KNOWN_TIMEDELTA);
    put_integer(to, days);
    put_integer(to, 0);
    put_integer(to, micros);
    end_call(to);
    return STATUS_OK;
}

static status put_value(buffer *to, const column *from, size_t row, error *err);

/* The entries of a map are pairs, since its keys may repeat, or be what no dict takes. */
static status put_members(buffer *to, const column *from, size_t row, int end, bool is_table,
                          error *err) {
    put(to, OP_MARK);
    for (size_t i = 0; i < from->child_count; i++) {
        const char *name = from->children[i].field->name;
        if (end == OP_DICT && is_table)
            put_sized(to, OP_GET, KNOWN_COUNT + i);
        else if (end == OP_DICT)
            put_bytes(to, OP_TEXT, name, strlen(name));
        status result = put_value(to, &from->children[i], row, err);
        if (result && is_table)
            error_at_column(err, name);
        TRY(result);
    }
    put(to, end);
    return STATUS_OK;
}

static status put_items(buffer *to, const column *from, size_t row, error *err) {
    put(to, OP_MARK);
    for (size_t item = (size_t)column_offsets(from)[row];
         item < (size_t)column_offsets(from)[row + 1]; item++)
        TRY(from->field->type == TYPE_MAP
                ? put_members(to, from->children, item, OP_TUPLE, false, err)
                : put_value(to, from->children, item, err));
    put(to, OP_LIST);
    return STATUS_OK;
}

static void put_scalar(buffer *to, const column *from, size_t row) {
    type_id type = from->field->type;
    char digits[PRINTED_BYTES];
    size_t size = 0;
    if (type == TYPE_BOOL) {
        put(to, bit_get(from->values.data, row) ? OP_TRUE : OP_FALSE);
    } else if (type_is_integer(type)) {
        put_integer(to, column_integer(from, row));
    } else if (type_is_float(type)) {
        double value = type == TYPE_FLOAT32 ? ((const float *)from->values.data)[row]
                                            : ((const double *)from->values.data)[row];
        put(to, OP_FLOAT);
        buffer_append(to, &(uint64_t){__builtin_bswap64(load_64(&value))}, 8);
    } else if (type == TYPE_DECIMAL) {
        start_call(to, KNOWN_DECIMAL);
        put_bytes(to, OP_TEXT, digits,
                  (size_t)(print_decimal(digits, column_integer(from, row), from->field->scale) -
                           digits));
        end_call(to);
    } else {
        const char *data = column_bytes(from, row, &size);
        if (type == TYPE_JSON)
            start_call(to, KNOWN_JSON);
        put_bytes(to, type == TYPE_BINARY ? OP_BYTES : OP_TEXT, data, size);
        if (type == TYPE_JSON)
            end_call(to);
    }
}

static status put_value(buffer *to, const column *from, size_t row, error *err) {
    type_id type = from->field->type;
    if (type == TYPE_NULL || column_is_null(from, row))
        put(to, OP_NONE);
    else if (type_is_temporal(type))
        return put_temporal(to, from->field, (int64_t)column_integer(from, row), err);
    else if (type_is_nested(type))
        return type == TYPE_STRUCT ? put_members(to, from, row, OP_DICT, false, err)
                                   : put_items(to, from, row, err);
    else
        put_scalar(to, from, row);
    return STATUS_OK;
}

static status writer_open(void *state, writing *context, error *err) {
    python_output *self = state;
    const options *given = &context->target->options;
    self->output = context->output;
    self->row_end = (char)(option_is(given, "row-type", "value")  ? 0
                           : option_is(given, "row-type", "dict") ? OP_DICT
                                                                  : OP_TUPLE);
    return context->existing ? FAIL(err, STATUS_USAGE, "Python's rows are appended to in Python")
                             : STATUS_OK;
}

static status writer_start(void *state, const field *schema, error *err) {
    python_output *self = state;
    buffer *to = &self->opening;
    if (!self->row_end && schema->child_count > 1)
        return FAIL(err, STATUS_UNFIT, "a row of %zu columns is no single value",
                    schema->child_count);
    buffer_append(to, (char[HEAD_BYTES]){[8] = (char)OP_PROTOCOL, 4, (char)OP_FRAME}, HEAD_BYTES);
    for (size_t i = 0; i < KNOWN_COUNT + (self->row_end == OP_DICT ? schema->child_count : 0);
         i++) {
        if (i < KNOWN_COUNT)
            buffer_format(to, "c%s\n", known_names[i]);
        else
            put_bytes(to, OP_TEXT, schema->children[i - KNOWN_COUNT].name,
                      strlen(schema->children[i - KNOWN_COUNT].name));
        buffer_append(to, (char[]){(char)OP_REMEMBER, OP_POP}, 2);
    }
    put(to, OP_MARK);
    return buffer_status(to, err);
}

static status writer_encode(void *state, void *lane, batch *rows, error *err) {
    const python_output *self = state;
    buffer *to = lane;
    buffer_reset(to);
    buffer_append(to, self->opening.data, self->opening.size);
    for (size_t row = 0; row < rows->length; row++) {
        status result =
            self->row_end || !rows->child_count
                ? put_members(to, rows, row, self->row_end ? self->row_end : OP_TUPLE, true, err)
                : put_value(to, rows->children, row, err);
        err->row = result ? row + 1 : 0;
        TRY(result);
    }
    buffer_append(to, (char[]){OP_LIST, OP_STOP}, 2);
    TRY(buffer_status(to, err));
    store_64(to->data, to->size - 8);
    store_64(to->data + HEAD_BYTES - 8, to->size - HEAD_BYTES);
    return STATUS_OK;
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    return output_write_buffer(((python_output *)state)->output, lane, err);
}

static status writer_finish(void *state, error *err) {
    (void)state;
    (void)err;
    return STATUS_OK;
}

static void writer_release(void *lane) {
    buffer_release(lane);
}

static void writer_close(void *state) {
    buffer_release(&((python_output *)state)->opening);
}

const writer_ops python_writer = {sizeof(python_output),   sizeof(buffer),
                                  .open = writer_open,     .start = writer_start,
                                  .encode = writer_encode, .write = writer_write,
                                  .finish = writer_finish, .release = writer_release,
                                  .close = writer_close};
