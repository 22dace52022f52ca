#include "converters/pickle/values.h"

#include <math.h>

#include "core/json_text.h"
#include "core/memory.h"
#include "core/moment.h"
#include "core/number.h"
#include "core/number_print.h"
#include "core/print.h"

#define MICROS 1000000
#define BIT(type) ((uint32_t)1 << (type))

/* A value, whatever class it came as. A container is TYPE_JSON. */
typedef struct scalar {
    type_id type;
    int128 integer; /* also a decimal's digits and a time's units */
    double real;
    int whole_digits;
    int scale;
    time_unit unit;
    bool zoned;
} scalar;

static bool is_integer(const pickle_value *value) {
    return value && value->kind == PICKLE_INTEGER && value->integer == (int64_t)value->integer;
}

static const uint8_t *bytes_of(const pickle_value *value, size_t size) {
    bool string = value && (value->kind == PICKLE_BYTES || value->kind == PICKLE_TEXT);
    return string && value->size == size ? (const uint8_t *)value->text : NULL;
}

static bool is_given(const pickle_value *value) {
    return value && value->kind != PICKLE_NONE;
}

static bool read_timedelta(const pickle_value *value, scalar *out) {
    *out = (scalar){TYPE_DURATION, .unit = UNIT_MICROSECOND};
    static const int64_t micros[] = {(int64_t)SECONDS_PER_DAY * MICROS, MICROS, 1};
    for (size_t i = 0; i < COUNT_OF(micros); i++) {
        if (!is_integer(pickle_argument(value, i)))
            return false;
        out->integer += pickle_argument(value, i)->integer * micros[i];
    }
    return true;
}

static bool read_day(const uint8_t *bytes, scalar *out) {
    if (!bytes || !date_is_valid(bytes[0] << 8 | bytes[1], bytes[2] & 0x7F, bytes[3]))
        return false;
    *out = (scalar){TYPE_DATE, date_days(bytes[0] << 8 | bytes[1], bytes[2] & 0x7F, bytes[3])};
    return true;
}

static bool read_clock(const uint8_t *bytes, scalar *out) {
    if (!bytes)
        return false;
    int64_t seconds = (bytes[0] & 0x7F) * 3600 + bytes[1] * 60 + bytes[2];
    *out = (scalar){TYPE_TIME, seconds * MICROS + (bytes[3] << 16 | bytes[4] << 8 | bytes[5]),
                    .unit = UNIT_MICROSECOND};
    return out->integer < (int64_t)SECONDS_PER_DAY * MICROS;
}

/* The clock is local, so only a zone that brings its offset along can be undone. */
static bool read_datetime(const pickle_value *value, scalar *out) {
    const uint8_t *bytes = bytes_of(pickle_argument(value, 0), 10);
    const pickle_value *zone = pickle_argument(value, 1);
    const pickle_value *pytz_seconds = pickle_made_by(zone, "_p") ? pickle_argument(zone, 1) : NULL;
    scalar day;
    scalar offset = {0};
    if (!read_day(bytes, &day) || !read_clock(bytes + 4, out))
        return false;
    if (is_integer(pytz_seconds))
        offset.integer = pytz_seconds->integer * MICROS;
    else if (is_given(zone) && !pickle_made_by(zone, "_UTC") &&
             !(pickle_made_by(zone, "timezone") &&
               read_timedelta(pickle_argument(zone, 0), &offset)))
        return false;
    out->type = TYPE_TIMESTAMP;
    out->integer += day.integer * SECONDS_PER_DAY * MICROS - offset.integer;
    out->zoned = is_given(zone);
    return true;
}

/* pandas gives the unit by NumPy's number for it, and none before its version 2. */
static bool read_pandas_time(const pickle_value *value, type_id type, size_t unit_at, scalar *out) {
    const pickle_value *count = pickle_argument(value, 0);
    const pickle_value *code = pickle_argument(value, unit_at);
    int128 unit = is_integer(code) ? code->integer - 7 : UNIT_NANOSECOND;
    if (!is_integer(count) || unit < UNIT_SECOND || unit > UNIT_NANOSECOND)
        return false;
    *out = (scalar){type, count->integer, .unit = (time_unit)unit,
                    .zoned = is_given(pickle_argument(value, 2))};
    return true;
}

static bool read_decimal(const pickle_value *text, scalar *out) {
    char padded[2 * BUFFER_PADDING] = {0};
    number spelt;
    if (!text || text->kind != PICKLE_TEXT || text->size > BUFFER_PADDING)
        return false;
    memcpy(padded, text->text, text->size);
    *out = (scalar){TYPE_FLOAT64};
    if (non_finite_parse(padded, text->size, &out->real))
        return true;
    if (!number_scan(padded, text->size, &spelt) || spelt.scale > DECIMAL_DIGITS)
        return false;
    *out =
        (scalar){TYPE_DECIMAL, .whole_digits = spelt.whole_digits, .scale = LARGER(spelt.scale, 0)};
    return number_to_scaled(&spelt, out->scale, &out->integer);
}

static bool read_numpy_time(const char *dtype, int64_t count, scalar *out) {
    static const char *const units[] = {"[s]", "[ms]", "[us]", "[ns]"};
    *out = (scalar){count == INT64_MIN ? TYPE_NULL
                    : dtype[1] == 'M'  ? TYPE_TIMESTAMP
                                       : TYPE_DURATION,
                    count};
    while (out->unit < COUNT_OF(units) && strcmp(dtype + 3, units[out->unit]) != 0)
        out->unit++;
    if (out->unit < COUNT_OF(units))
        return true;
    *out = (scalar){out->type ? TYPE_DATE : TYPE_NULL, count};
    return !out->type || (!strcmp(dtype + 1, "M8[D]") && count == (int32_t)count);
}

static bool read_numpy_scalar(const pickle_value *value, scalar *out) {
    char dtype[32] = {0};
    if (!pickle_as_dtype(pickle_argument(value, 0), dtype) || *dtype == '>')
        return false;
    size_t width = (size_t)(dtype[2] - '0');
    const uint8_t *bytes = bytes_of(pickle_argument(value, 1), width);
    if (!bytes || !width || width > 8 || is_digit(dtype[3]))
        return false;
    *out = (scalar){dtype[1] == 'b' ? TYPE_BOOL : TYPE_INT64,
                    dtype[1] != 'u' && bytes[width - 1] & 0x80 ? -1 : 0};
    memcpy(&out->integer, bytes, width);
    if (ascii_lower(dtype[1]) == 'm')
        return read_numpy_time(dtype, (int64_t)out->integer, out);
    if (dtype[1] != 'f' || (width != 4 && width != 8))
        return strchr("biu", dtype[1]);
    union {
        uint64_t bits;
        float single;
        double real;
    } both = {(uint64_t)out->integer};
    *out = (scalar){TYPE_FLOAT64, .real = width == 4 ? both.single : both.real};
    return true;
}

static bool read_object(const pickle_value *value, scalar *out) {
    const pickle_value *first = pickle_argument(value, 0);
    pickle_array array;
    if (pickle_made_by(value, "_nat_unpickle") || pickle_made_by(value, "__nat_unpickle"))
        return true;
    if (pickle_made_by(value, "date"))
        return read_day(bytes_of(first, 4), out);
    if (pickle_made_by(value, "time"))
        return !is_given(pickle_argument(value, 1)) && read_clock(bytes_of(first, 6), out);
    if (pickle_made_by(value, "datetime"))
        return read_datetime(value, out);
    if (pickle_made_by(value, "timedelta"))
        return read_timedelta(value, out);
    if (pickle_made_by(value, "_unpickle_timestamp") || pickle_made_by(value, "Timestamp"))
        return read_pandas_time(value, TYPE_TIMESTAMP, 3, out);
    if (pickle_made_by(value, "_timedelta_unpickle"))
        return read_pandas_time(value, TYPE_DURATION, 1, out);
    if (pickle_made_by(value, "Decimal"))
        return read_decimal(first, out);
    if (pickle_made_by(value, "scalar"))
        return read_numpy_scalar(value, out);
    out->type = TYPE_JSON;
    return pickle_as_array(value, &array) && !array.bytes && array.axis_count == 1;
}

static status read_scalar(const pickle_value *value, scalar *out, error *err) {
    static const type_id types[PICKLE_OBJECT + 1] = {
        [PICKLE_BOOL] = TYPE_BOOL,   [PICKLE_INTEGER] = TYPE_INT64, [PICKLE_FLOAT] = TYPE_FLOAT64,
        [PICKLE_TEXT] = TYPE_STRING, [PICKLE_BYTES] = TYPE_BINARY,  [PICKLE_LIST] = TYPE_JSON,
        [PICKLE_DICT] = TYPE_JSON};
    *out = (scalar){types[value->kind]};
    if (value->kind == PICKLE_FLOAT)
        out->real = value->real;
    if (value->kind == PICKLE_BOOL || value->kind == PICKLE_INTEGER)
        out->integer = value->integer;
    if (value->kind == PICKLE_OBJECT ? read_object(value, out) : value->kind != PICKLE_NAME)
        return STATUS_OK;
    if (value->kind == PICKLE_NAME && value->size > 3 &&
        !memcmp(value->text + value->size - 3, ".NA", 3))
        return STATUS_OK;
    const pickle_value *maker = value->kind == PICKLE_OBJECT ? value->items[0] : value;
    error_hint(err, "Pickled code is never run. Turn such objects into plain values in Python.");
    return FAIL(err, STATUS_DATA, "a pickled object of '%s' is not read",
                maker->kind == PICKLE_NAME ? excerpt_of(maker->text, maker->size).text
                                           : "a method");
}

static bool is_nan(const scalar *value) {
    return value->type == TYPE_FLOAT64 && isnan(value->real);
}

status pickle_survey_add(pickle_survey *self, const pickle_value *value, error *err) {
    scalar one;
    TRY(read_scalar(value, &one, err));
    self->nan |= is_nan(&one);
    if (one.type != TYPE_NULL && !is_nan(&one))
        self->types |= BIT(one.type);
    if (one.type == TYPE_INT64) {
        self->largest = LARGER(self->largest, one.integer < 0 ? ~one.integer : one.integer);
        for (int128 rest = one.integer; rest; rest /= 10)
            one.whole_digits++;
    }
    self->whole_digits = LARGER(self->whole_digits, one.whole_digits);
    self->scale = LARGER(self->scale, one.scale);
    self->unit = LARGER(self->unit, one.unit);
    self->zoned |= one.type == TYPE_TIMESTAMP && one.zoned;
    self->local |= one.type == TYPE_TIMESTAMP && !one.zoned;
    return STATUS_OK;
}

static type_id chosen_type(const pickle_survey *self) {
    uint32_t others = self->types & ~BIT(TYPE_INT64);
    if (!self->types)
        return self->nan ? TYPE_FLOAT64 : TYPE_NULL;
    if (!others && self->largest <= INT64_MAX)
        return TYPE_INT64;
    if (!others || others == BIT(TYPE_DECIMAL))
        return self->whole_digits + self->scale <= DECIMAL_DIGITS ? TYPE_DECIMAL : TYPE_JSON;
    if (others == BIT(TYPE_FLOAT64) && self->largest < (int64_t)1 << 53)
        return TYPE_FLOAT64;
    bool mixed = self->types & (self->types - 1) || (self->zoned && self->local);
    return mixed ? TYPE_JSON : (type_id)__builtin_ctz(self->types);
}

status pickle_survey_type(const pickle_survey *self, field *type, error *err) {
    type->type = chosen_type(self);
    if (type_is_temporal(type->type))
        type->unit = self->unit;
    if (type->type == TYPE_DECIMAL) {
        type->precision = DECIMAL_DIGITS;
        type->scale = self->scale;
    }
    if (type->type == TYPE_TIMESTAMP && self->zoned && !(type->zone = memory_copy_text("UTC")))
        return FAIL_MEMORY(err);
    return STATUS_OK;
}

static char *print_scalar(char *to, const scalar *value) {
    int64_t count = (int64_t)value->integer;
    switch (value->type) {
    case TYPE_BOOL:
        return stpcpy(to, count ? "true" : "false");
    case TYPE_INT64:
    case TYPE_DECIMAL:
        return print_decimal(to, value->integer, value->scale);
    case TYPE_FLOAT64:
        return print_double(to, value->real);
    case TYPE_DATE:
        return print_date(to, count);
    case TYPE_TIME:
        return print_time(to, count, value->unit);
    case TYPE_DURATION:
        return print_duration(to, count, value->unit);
    case TYPE_TIMESTAMP:
        return print_timestamp(to, count, value->unit, value->zoned, &(day_cache){0});
    default:
        return stpcpy(to, "null");
    }
}

static status refuse_range(error *err) {
    return FAIL(err, STATUS_UNFIT, "a pickled value is out of the range of its column's type");
}

static status append_json_leaf(buffer *to, const pickle_value *value, scalar one, bool as_key,
                               error *err) {
    if (one.type == TYPE_STRING) {
        json_append_string(to, value->text, value->size);
    } else if (one.type == TYPE_BINARY) {
        buffer padded = {0};
        buffer_append(&padded, value->text, value->size);
        buffer_append_byte(to, '"');
        print_base64(to, padded.data, padded.size);
        buffer_append_byte(to, '"');
        to->failed |= padded.failed;
        buffer_release(&padded);
    } else {
        if (type_is_temporal(one.type) && one.integer != (int64_t)one.integer)
            return refuse_range(err);
        if (is_nan(&one))
            one.type = TYPE_NULL;
        char text[2 * PRINTED_BYTES];
        size_t size = (size_t)(print_scalar(text, &one) - text);
        if (as_key || type_is_temporal(one.type) || isinf(one.real))
            json_append_string(to, text, size);
        else
            buffer_append(to, text, size);
    }
    return STATUS_OK;
}

static status append_json(buffer *to, const pickle_value *value, bool as_key, size_t depth,
                          size_t limit_bytes, error *err) {
    TRY(buffer_status(to, err));
    if (depth > LIMIT_NESTING)
        return FAIL(err, STATUS_LIMIT, "a pickled value is nested more than %d deep",
                    LIMIT_NESTING);
    if (to->size > limit_bytes)
        return FAIL(err, STATUS_LIMIT, "a pickled value expands past %zu bytes", limit_bytes);
    scalar one;
    TRY(read_scalar(value, &one, err));
    if (one.type != TYPE_JSON)
        return append_json_leaf(to, value, one, as_key, err);
    if (as_key)
        return FAIL(err, STATUS_DATA, "a pickled dict has a container as a key");
    pickle_array array;
    if (!pickle_as_array(value, &array))
        array = (pickle_array){.count = value->size, .objects = value->items};
    bool dict = value->kind == PICKLE_DICT;
    buffer_append_byte(to, dict ? '{' : '[');
    for (size_t i = 0; i < array.count; i++) {
        if (i)
            buffer_append_byte(to, dict && i % 2 ? ':' : ',');
        TRY(append_json(to, array.objects[i], dict && i % 2 == 0, depth + 1, limit_bytes, err));
    }
    buffer_append_byte(to, dict ? '}' : ']');
    return buffer_status(to, err);
}

static status append_exact(column *to, scalar one, error *err) {
    const field *type = to->field;
    for (int places = type->scale - one.scale + 3 * ((int)type->unit - (int)one.unit); places > 0;
         places--)
        if (__builtin_mul_overflow(one.integer, 10, &one.integer))
            return refuse_range(err);
    if (type->type != TYPE_DECIMAL && one.integer != (int64_t)one.integer)
        return refuse_range(err);
    column_append_fixed(to, &one.integer);
    return STATUS_OK;
}

status pickle_append(column *to, const pickle_value *value, size_t limit_bytes, buffer *scratch,
                     error *err) {
    type_id type = to->field->type;
    scalar one;
    TRY(read_scalar(value, &one, err));
    if (one.type == TYPE_NULL || (is_nan(&one) && type != TYPE_FLOAT64)) {
        column_append_nulls(to, 1);
    } else if (type == TYPE_JSON) {
        buffer_reset(scratch);
        TRY(append_json(scratch, value, false, 0, limit_bytes, err));
        column_append_bytes(to, scratch->data, scratch->size);
    } else if (one.type != type && !(one.type == TYPE_INT64 && type_is_number(type))) {
        return FAIL(err, STATUS_DATA, "a pickled value is not %s", type_excerpt(to->field).text);
    } else if (type_is_bytes(type)) {
        column_append_bytes(to, value->text, value->size);
    } else if (type == TYPE_BOOL) {
        column_append_bool(to, one.integer);
    } else if (type == TYPE_FLOAT64) {
        column_append_fixed(to, &(double){one.type == type ? one.real : (double)one.integer});
    } else {
        return append_exact(to, one, err);
    }
    return STATUS_OK;
}
