#include "converters/mysql/decode.h"

#include <stdio.h>

#include "core/json_text.h"
#include "core/moment.h"
#include "core/parse.h"
#include "core/utf8.h"

/* A row starts with a zero byte, and its bitmap of nulls with two spare bits. */
enum {
    FIRST_NULL_BIT = 10
};

/* One column of one batch. */
typedef struct column_task {
    decoding *decoding;
    source_column *source;
    const char *bytes;
    packet *packets;
    size_t null_bit;
    column *out;
} column_task;

static status refuse_packet(error *err) {
    return FAIL(err, STATUS_DATA, "the server sent a malformed row");
}

static void set_null(column *out, size_t row) {
    bit_set(out->validity.data, row, false);
    out->null_count++;
}

static ALWAYS_INLINE bool take_null(const column_task *task, size_t row) {
    if (LIKELY(!bit_get(task->bytes + task->packets[row].start, task->null_bit)))
        return false;
    set_null(task->out, row);
    return true;
}

/* Takes a value that starts with its size. NULL if it passes the end of the row. */
static ALWAYS_INLINE const char *take_sized(const column_task *task, size_t row, size_t *size) {
    packet *from = &task->packets[row];
    size_t at = from->at;
    *size = (unsigned char)task->bytes[at++];
    if (UNLIKELY(*size > 250)) {
        size_t width = *size == 252 ? 2 : *size == 253 ? 3 : 8;
        *size = load_64(task->bytes + at) & low_bits(8 * width);
        at += width;
    }
    if (UNLIKELY(at > from->end || *size > from->end - at))
        return NULL;
    from->at = (uint32_t)(at + *size);
    return task->bytes + at;
}

/* For a value that only the column's wide type holds. */
static status miss(const column_task *task, size_t row, const char *wide_type, error *err) {
    if (task->source->is_guess) {
        task->source->missed = true;
        return STATUS_OK;
    }
    const field *type = task->out->field;
    err->row = row + 1;
    error_hint(err, "Add --type %s=%s.", excerpt_of(type->name, strlen(type->name)).text,
               wide_type);
    return FAIL(err, STATUS_UNFIT, "the value does not fit the type %s", type_excerpt(type).text);
}

static ALWAYS_INLINE status decode_fixed(column_task task, size_t width, error *err) {
    char *values = task.out->values.data;
    for (size_t row = 0, count = task.out->length; row < count; row++) {
        packet *from = &task.packets[row];
        memcpy(values + row * width, task.bytes + from->at, width);
        if (take_null(&task, row))
            continue;
        from->at += (uint32_t)width;
        if (UNLIKELY(from->at > from->end))
            return refuse_packet(err);
    }
    return STATUS_OK;
}

static status decode_booleans(column_task task, error *err) {
    for (size_t row = 0; row < task.out->length; row++) {
        packet *from = &task.packets[row];
        if (take_null(&task, row))
            continue;
        unsigned char value = (unsigned char)task.bytes[from->at++];
        if (from->at > from->end)
            return refuse_packet(err);
        if (value > 1)
            TRY(miss(&task, row, "int8", err));
        bit_set(task.out->values.data, row, value);
    }
    return STATUS_OK;
}

static status decode_bits(const column_task *task, size_t row, const char *bytes, size_t size,
                          error *err) {
    uint64_t value = 0;
    if (size > sizeof value)
        return refuse_packet(err);
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (unsigned char)bytes[i];
    if (task->out->field->type == TYPE_BOOL)
        bit_set(task->out->values.data, row, value);
    else
        ((uint64_t *)task->out->values.data)[row] = value;
    return STATUS_OK;
}

/* The protocol leaves out the parts at the end that are zero. */
typedef struct civil_time {
    int year, month, day, hour, minute, second;
    uint32_t microseconds;
} civil_time;

static ALWAYS_INLINE civil_time civil_of(const char *bytes, size_t size) {
    uint64_t parts = load_64(bytes) & low_bits(8 * SMALLER(size, 7));
    return (civil_time){(uint16_t)parts,
                        (uint8_t)(parts >> 16),
                        (uint8_t)(parts >> 24),
                        (uint8_t)(parts >> 32),
                        (uint8_t)(parts >> 40),
                        (uint8_t)(parts >> 48),
                        size > 7 ? load_32(bytes + 7) : 0};
}

static excerpt civil_text(const declared *type, civil_time when) {
    excerpt out;
    int size =
        snprintf(out.text, sizeof out.text, "%04d-%02d-%02d %02d:%02d:%02d.%06u", when.year,
                 when.month, when.day, when.hour, when.minute, when.second, when.microseconds);
    out.text[type->kind == MYSQL_TYPE_DATE ? 10 : when.microseconds ? size : 19] = 0;
    return out;
}

static status take_zero_date(const column_task *task, size_t row, civil_time when, error *err) {
    const char *name = task->out->field->name;
    if (task->decoding->zero_dates_are_null) {
        task->decoding->zero_date_count++;
        set_null(task->out, row);
        return STATUS_OK;
    }
    err->row = row + 1;
    error_hint(err, "Add --zero-dates null, or keep the column as text with --type %s=string.",
               excerpt_of(name, strlen(name)).text);
    return FAIL(err, STATUS_DATA, "%s is not a date of the calendar",
                civil_text(&task->source->declared, when).text);
}

static ALWAYS_INLINE int64_t in_unit(int64_t seconds, uint32_t microseconds, time_unit unit) {
    return seconds * unit_per_second(unit) +
           (unit == UNIT_MICROSECOND ? microseconds : microseconds / 1000);
}

static status decode_dates(column_task task, error *err) {
    const field *type = task.out->field;
    char *values = task.out->values.data;
    for (size_t row = 0, size; row < task.out->length; row++) {
        if (take_null(&task, row))
            continue;
        const char *bytes = take_sized(&task, row, &size);
        if (!bytes)
            return refuse_packet(err);
        civil_time when = civil_of(bytes, size);
        if (UNLIKELY(!date_is_valid(when.year, when.month, when.day))) {
            TRY(take_zero_date(&task, row, when, err));
            continue;
        }
        int64_t days = date_days(when.year, when.month, when.day);
        if (type->type == TYPE_DATE)
            ((int32_t *)values)[row] = (int32_t)days;
        else
            ((int64_t *)values)[row] =
                in_unit(days * SECONDS_PER_DAY + when.hour * 3600 + when.minute * 60 + when.second,
                        when.microseconds, type->unit);
    }
    return STATUS_OK;
}

/* A sign, four bytes of days, hour, minute, second and four bytes of microseconds. */
static status decode_time(const column_task *task, size_t row, const char *bytes, size_t size,
                          error *err) {
    const field *type = task->out->field;
    unsigned char parts[12] = {0};
    memcpy(parts, bytes, SMALLER(size, sizeof parts));
    int64_t seconds = (int64_t)(uint16_t)load_32(parts + 1) * SECONDS_PER_DAY + parts[5] * 3600 +
                      parts[6] * 60 + parts[7];
    int64_t value = in_unit(seconds, load_32(parts + 8), type->unit);
    ((int64_t *)task->out->values.data)[row] = parts[0] ? -value : value;
    bool fits = type->type == TYPE_DURATION || (!parts[0] && seconds < SECONDS_PER_DAY);
    return fits ? STATUS_OK : miss(task, row, "duration", err);
}

static status decode_decimal(const column_task *task, size_t row, const char *text, size_t size,
                             error *err) {
    /* The mode allows the leading zeros of ZEROFILL. */
    bool fits = value_parse(task->out->field, text, size, PARSE_ASKED,
                            task->out->values.data + row * sizeof(int128));
    return fits ? STATUS_OK : miss(task, row, "string", err);
}

typedef status value_decoder(const column_task *task, size_t row, const char *bytes, size_t size,
                             error *err);

static ALWAYS_INLINE status decode_each(column_task task, value_decoder *decode, error *err) {
    for (size_t row = 0, size; row < task.out->length; row++) {
        if (take_null(&task, row))
            continue;
        const char *bytes = take_sized(&task, row, &size);
        TRY(bytes ? decode(&task, row, bytes, size, err) : refuse_packet(err));
    }
    return STATUS_OK;
}

/* The server lets surrogates into its UTF-8. */
static status check_text(const column *out, simd_level level, error *err) {
    size_t row = utf8_find_invalid(out, out->length, level);
    if (row == out->length)
        return STATUS_OK;
    err->row = row + 1;
    error_hint(err, "To get its bytes, read CAST(column AS BINARY) with --query.");
    return FAIL(err, STATUS_DATA, "the text is not valid UTF-8");
}

static status append_respelt(const column_task *task, size_t row, const char *bytes, size_t size,
                             error *err) {
    buffer *values = &task->out->values;
    if (task->out->field->type != TYPE_JSON) {
        buffer_append_text(values, civil_text(&task->source->declared, civil_of(bytes, size)).text);
    } else if (!json_minify(bytes, size, values) && !values->failed) {
        const char *name = task->out->field->name;
        err->row = row + 1;
        error_hint(err, "To keep it as text, add --type %s=string.",
                   excerpt_of(name, strlen(name)).text);
        return FAIL(err, STATUS_DATA, "'%s' is not JSON", excerpt_of(bytes, size).text);
    }
    return buffer_status(values, err);
}

static status decode_bytes(column_task task, error *err) {
    column *out = task.out;
    buffer *values = &out->values;
    int32_t *offsets = column_offsets(out);
    bool respelt = out->field->type == TYPE_JSON || declared_is_dated(&task.source->declared);
    offsets[0] = 0;
    for (size_t row = 0, size, count = out->length; row < count;
         offsets[++row] = (int32_t)values->size) {
        if (take_null(&task, row))
            continue;
        const char *bytes = take_sized(&task, row, &size);
        if (!bytes)
            return refuse_packet(err);
        if (respelt) {
            TRY(append_respelt(&task, row, bytes, size, err));
            continue;
        }
        if (!buffer_reserve(values, size))
            return FAIL_MEMORY(err);
        copy_padded(values->data + values->size, bytes, size);
        values->size += size;
    }
    return out->field->type == TYPE_BINARY || !values->size
               ? STATUS_OK
               : check_text(out, task.decoding->job->simd, err);
}

static status decode_column(column_task task, error *err) {
    type_id type = task.out->field->type;
    if (type_is_bytes(type))
        return decode_bytes(task, err);
    if (declared_is_dated(&task.source->declared))
        return decode_dates(task, err);
    if (task.source->declared.kind == MYSQL_TYPE_BIT)
        return decode_each(task, decode_bits, err);
    if (type_is_temporal(type))
        return decode_each(task, decode_time, err);
    if (type == TYPE_BOOL)
        return decode_booleans(task, err);
    switch (type_width(type)) {
    case 1:
        return decode_fixed(task, 1, err);
    case 2:
        return decode_fixed(task, 2, err);
    case 4:
        return decode_fixed(task, 4, err);
    case 8:
        return decode_fixed(task, 8, err);
    default:
        return decode_each(task, decode_decimal, err);
    }
}

status decode_rows(decoding *self, raw_rows *raw, batch *out, error *err) {
    packet *packets = (packet *)raw->packets.data;
    size_t count = raw->packets.size / sizeof *packets;
    size_t header_bytes = (FIRST_NULL_BIT + self->schema.child_count + 7) / 8;
    for (size_t row = 0; row < count; row++) {
        packets[row].at = packets[row].start + (uint32_t)header_bytes;
        if (packets[row].at > packets[row].end)
            return refuse_packet(err);
    }
    TRY(column_renew(out, &self->schema, err));
    out->length = count;
    for (size_t i = 0; i < out->child_count; i++) {
        column *each = &out->children[i];
        if (each->field->type == TYPE_NULL) {
            column_append_nulls(each, count);
            continue;
        }
        TRY(column_resize(each, count, err));
        each->null_count = 0;
        status result = decode_column((column_task){self, &self->columns[i], raw->bytes.data,
                                                    packets, FIRST_NULL_BIT + i, each},
                                      err);
        if (!result && each->null_count && each->field->required)
            result = FAIL(err, STATUS_DATA,
                          "the server sent a null for a column that it declares NOT NULL");
        if (result) {
            error_at_column(err, each->field->name);
            return result;
        }
    }
    return column_status(out, err);
}
