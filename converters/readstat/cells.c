#include "converters/readstat/cells.h"

#include "core/number_print.h"
#include "core/print.h"

#define LARGEST_EXACT_INTEGER (1LL << 53)

void cells_type(const variable *about, type_id time, field *to) {
    static const type_id types[] = {TYPE_STRING,  TYPE_INT8,    TYPE_INT16, TYPE_INT32,
                                    TYPE_FLOAT32, TYPE_FLOAT64, TYPE_STRING};
    to->type = time ? time : types[about->type];
    to->unit = time && time != TYPE_DATE ? UNIT_MICROSECOND : UNIT_SECOND;
}

static void set_null(column *self, size_t row) {
    bit_set(self->validity.data, row, false);
    self->null_count++;
}

static bool is_missing_text(const dictionary *about, const char *text, size_t size) {
    return about->stream.kind >= FILE_SAV ? size == 1 && *text == ' ' : !size;
}

status cells_read_text(const dictionary *about, charset *encoding, column *raw, column *to,
                       error *err) {
    TRY(column_resize(to, raw->length, err));
    buffer_swap(&to->values, &raw->values);
    buffer_swap(&to->offsets, &raw->offsets);
    int32_t *offsets = column_offsets(to);
    for (size_t row = 0, start = 0, end = 0; row < to->length; row++) {
        size_t size = (size_t)offsets[row + 1] - start;
        if (is_missing_text(about, to->values.data + start, size)) {
            set_null(to, row);
        } else {
            if (UNLIKELY(start != end))
                memmove(to->values.data + end, to->values.data + start, size);
            end += size;
        }
        start += size;
        offsets[row + 1] = (int32_t)end;
    }
    to->values.size = (size_t)offsets[to->length];
    return to->field->type == TYPE_STRING ? charset_decode(encoding, to, err) : STATUS_OK;
}

static void note_letters(job *owner) {
    job_note(owner, "missing values with a letter, such as .a, are null like the others");
}

status cells_read_labels(const dictionary *about, const variable *of, charset *encoding,
                         const column *raw, column *to, error *err) {
    buffer key = {0};
    for (size_t row = 0, size = sizeof(double); row < raw->length; row++) {
        bool is_text = variable_is_text(of);
        const char *value = is_text ? column_bytes(raw, row, &size) : raw->values.data + row * size;
        const char *label = dictionary_label(about, of, value, size, &key);
        double number = is_text ? 0 : ((const double *)raw->values.data)[row];
        char digits[PRINTED_BYTES];
        if (label) {
            column_append_bytes(to, label, strlen(label));
        } else if (is_text ? is_missing_text(about, value, size) : isnan(number)) {
            column_append_nulls(to, 1);
            if (!is_text && *value)
                note_letters(about->stream.job);
        } else if (is_text) {
            column_append_bytes(to, value, size);
        } else {
            bool is_whole = number == floor(number) && fabs(number) <= LARGEST_EXACT_INTEGER;
            char *end =
                is_whole ? print_decimal(digits, (int64_t)number, 0) : print_double(digits, number);
            column_append_bytes(to, digits, (size_t)(end - digits));
        }
    }
    to->values.failed |= key.failed;
    buffer_release(&key);
    TRY(column_status(to, err));
    return charset_decode(encoding, to, err);
}

/* Gives the type that the values need. */
static type_id read_times(job *owner, meaning counts, const double *numbers, column *to) {
    type_id type = counts.type = to->field->type;
    type_id needed = type;
    bool rounded = false;
    for (size_t row = 0; row < to->length; row++) {
        int64_t value = 0;
        if (!column_is_null(to, row) &&
            !meaning_to_microseconds(&counts, numbers[row], &value, &rounded))
            return TYPE_FLOAT64;
        if (type == TYPE_DATE ? value % DAY_US != 0
                              : type == TYPE_TIME && (value < 0 || value >= DAY_US))
            needed = counts.wider;
        if (type == TYPE_DATE)
            ((int32_t *)to->values.data)[row] = (int32_t)(value / DAY_US);
        else
            ((int64_t *)to->values.data)[row] = value;
    }
    if (rounded)
        job_note(owner,
                 "times in column '%s' are rounded to microseconds; --no-dates keeps the numbers",
                 to->field->name);
    return needed;
}

status cells_read_numbers(job *owner, meaning counts, column *raw, column *to, type_id *needed,
                          error *err) {
    size_t length = raw->length;
    double *numbers = (double *)raw->values.data;
    bool has_letters = false;
    TRY(column_resize(to, length, err));
    for (size_t row = 0; row < length; row++) {
        if (UNLIKELY(isnan(numbers[row]))) {
            has_letters |= (uint8_t)load_64(numbers + row) != 0;
            numbers[row] = 0;
            set_null(to, row);
        }
    }
    if (has_letters)
        note_letters(owner);
    type_id type = *needed = to->field->type;
    char *values = to->values.data;
    if (type == TYPE_FLOAT64)
        buffer_swap(&to->values, &raw->values);
    else if (type_is_temporal(type))
        *needed = read_times(owner, counts, numbers, to);
    for (size_t row = 0; type == TYPE_FLOAT32 && row < length; row++)
        ((float *)values)[row] = (float)numbers[row];
    for (size_t row = 0, width = type_width(type); type_is_integer(type) && row < length; row++)
        memcpy(values + row * width, &(int32_t){(int32_t)numbers[row]}, sizeof(int32_t));
    return STATUS_OK;
}

static status write_text_value(const capacity *room, const column *from, size_t row, column *raw,
                               error *err) {
    size_t size;
    const char *text = column_bytes(from, row, &size);
    while (room->kind != FILE_DTA && size && text[size - 1] == ' ') {
        size--;
        if (!room->trims) {
            error_hint(err, "To drop such spaces, add --trim-spaces.");
            return FAIL(err, STATUS_UNFIT,
                        "the text ends with a space, which would be taken for padding");
        }
    }
    if (size > room->text_bytes)
        return FAIL(err, STATUS_UNFIT, "the text has %zu bytes, but the target holds %zu", size,
                    room->text_bytes);
    if (!size && room->kind == FILE_SAV && !room->fills_nulls && column_is_null(from, row)) {
        error_hint(err, "To write empty text instead, add --fill-nulls.");
        return FAIL(err, STATUS_UNFIT, "SPSS has no null among text");
    }
    char *end = copy_padded(raw->values.data + column_offsets(raw)[row], text, size);
    column_offsets(raw)[row + 1] = (int32_t)(end - raw->values.data);
    return STATUS_OK;
}

static status write_text(const capacity *room, const column *from, column *raw, error *err) {
    const char *nul = memchr(from->values.data, 0, from->values.size);
    if (nul) {
        err->row = column_row_of_item(from, (size_t)(nul - from->values.data)) + 1;
        return FAIL(err, STATUS_UNFIT, "the target cannot hold a NUL in text");
    }
    if (!buffer_resize(&raw->values, from->values.size))
        return FAIL_MEMORY(err);
    size_t empty_count = 0;
    for (size_t row = 0; row < from->length; row++) {
        if (write_text_value(room, from, row, raw, err)) {
            err->row = row + 1;
            return STATUS_UNFIT;
        }
        empty_count += column_offsets(raw)[row + 1] == column_offsets(raw)[row];
    }
    raw->values.size = (size_t)column_offsets(raw)[raw->length];
    if (empty_count > from->null_count && room->kind != FILE_SAV)
        job_note(room->job,
                 "column '%s' has empty text, which the target takes for a missing value",
                 from->field->name);
    return STATUS_OK;
}

/* The largest numbers stand for missing values, and IBM's floats have a narrower range. */
static bool holds(const capacity *room, double number) {
    double size = fabs(number);
    if (room->kind == FILE_XPT)
        return size < 0x1p248 && (size >= 0x1p-260 || size == 0);
    return room->kind == FILE_DTA ? size < 0x1p1023 : size < 0x1.FFFFFFFFFFFFEp1023;
}

static bool number_at(const capacity *room, const meaning *counts, const column *from, size_t row,
                      double *out) {
    const field *type = from->field;
    if (type_is_float(type->type)) {
        *out = type->type == TYPE_FLOAT32 ? ((const float *)from->values.data)[row]
                                          : ((const double *)from->values.data)[row];
        return holds(room, *out) || isnan(*out);
    }
    int128 value = type->type == TYPE_BOOL    ? bit_get(from->values.data, row)
                   : type->type == TYPE_INT64 ? ((const int64_t *)from->values.data)[row]
                                              : column_integer(from, row);
    int64_t count = (int64_t)value;
    if (!type_is_temporal(type->type)) {
        *out = (double)count;
        return value <= LARGEST_EXACT_INTEGER && value >= -LARGEST_EXACT_INTEGER;
    }
    if (type->type != TYPE_DATE && type->unit == UNIT_NANOSECOND)
        return count % 1000 == 0 && meaning_to_number(counts, count / 1000, out);
    int64_t factor =
        type->type == TYPE_DATE ? DAY_US : unit_per_second(UNIT_MICROSECOND - type->unit);
    return !__builtin_mul_overflow(count, factor, &count) && meaning_to_number(counts, count, out);
}

status cells_write(const capacity *room, const meaning *counts, column *from, column *raw,
                   error *err) {
    TRY(column_resize(raw, from->length, err));
    if (from->field->type == TYPE_STRING)
        return write_text(room, from, raw, err);
    double *numbers = (double *)raw->values.data;
    bool has_nan = false;
    bool has_minus_zero = false;
    for (size_t row = 0; row < from->length; row++) {
        if (column_is_null(from, row)) {
            numbers[row] = raw_missing(0);
        } else if (LIKELY(number_at(room, counts, from, row, &numbers[row]))) {
            has_nan |= isnan(numbers[row]);
            has_minus_zero |= numbers[row] == 0 && signbit(numbers[row]);
        } else {
            TRY(column_print_leniently(from, room->job, err));
            cell shown = column_cells(from)[row];
            err->row = row + 1;
            error_hint(err, "To write the column as text, add --type COLUMN=string.");
            return FAIL(err, STATUS_UNFIT, "the target's numbers cannot hold %.*s exactly",
                        shown.size, from->text + shown.start);
        }
    }
    if (has_minus_zero && room->kind != FILE_DTA)
        job_note(room->job, "-0.0 in column '%s' is written as 0", from->field->name);
    if (has_nan)
        job_note(room->job, "NaN in column '%s' is written as a missing value", from->field->name);
    return STATUS_OK;
}
