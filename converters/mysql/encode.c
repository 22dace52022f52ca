#include "converters/mysql/encode.h"

#include <math.h>

#include "converters/sql/table.h"
#include "core/conform.h"
#include "core/moment.h"
#include "core/number_print.h"
#include "core/powers.h"
#include "core/print.h"
#include "core/simd.h"

enum {
    FIRST_DAY = -719162, /* 0001-01-01; the server's year 0 lacks its leap day */
    LAST_DAY = 2932896,  /* 9999-12-31 */
    TIME_LIMIT_SECONDS = 839 * 3600,
    FIRST_YEAR = 1901,
    LAST_YEAR = 2155,
    LIMIT_FLOAT_PLACES = 30
};

/* Where a server's type stands for several of ours, the source's says which is meant. */
static status choose_type(field *out, const field *given, const field *existing, const declared *as,
                          bool zoned_as_datetime, error *err) {
    bool is_zoned = given->type == TYPE_TIMESTAMP && given->zone;
    bool stays =
        (given->type == TYPE_BOOL && type_is_integer(existing->type) &&
         as->kind != MYSQL_TYPE_BIT && as->kind != MYSQL_TYPE_YEAR) ||
        (given->type == TYPE_STRING && existing->type == TYPE_JSON) ||
        (type_is_nested(given->type) && existing->type == TYPE_JSON) ||
        (given->type == TYPE_STRING && existing->type == TYPE_STRING && !existing->annotation) ||
        (as->kind == MYSQL_TYPE_TIME &&
         (given->type == TYPE_TIME || given->type == TYPE_DURATION)) ||
        (as->kind == MYSQL_TYPE_TIMESTAMP && is_zoned) ||
        (as->kind == MYSQL_TYPE_DATETIME && given->type == TYPE_TIMESTAMP &&
         (!is_zoned || zoned_as_datetime));
    TRY(field_set_type(out, stays ? given : existing, err));
    out->required = false;
    if (!stays && as->kind == MYSQL_TYPE_TIME)
        out->type = TYPE_TIME;
    if (out->type == TYPE_BINARY && as->kind == MYSQL_TYPE_STRING)
        out->fixed_size = (uint32_t)as->length;
    return STATUS_OK;
}

static status match_columns(encoding *self, const field *schema, const table_facts *table,
                            size_t *places, bool zoned_as_datetime, error *err) {
    TRY(sql_match_columns(&mysql_dialect, schema, &table->schema, places, err));
    for (size_t i = 0; i < schema->child_count; i++) {
        const field *given = &schema->children[i];
        const field *existing = &table->schema.children[places[i]];
        if (name_list_has(&table->generated, existing->name)) {
            error_at_column(err, given->name);
            return FAIL(err, STATUS_UNFIT,
                        "the table generates this column, so it takes no values");
        }
        field *added = field_add(&self->schema, given->name, strlen(given->name), TYPE_NULL);
        if (!added)
            return FAIL_MEMORY(err);
        self->columns[i] = table->columns[places[i]];
        TRY(choose_type(added, given, existing, &self->columns[i], zoned_as_datetime, err));
    }
    return STATUS_OK;
}

status encoding_init(encoding *self, job *owner, const field *schema, const table_facts *table,
                     bool zoned_as_datetime, error *err) {
    *self = (encoding){owner,
                       {.type = TYPE_STRUCT},
                       memory_new(schema->child_count + 1, sizeof(declared)),
                       table->converts_text};
    size_t *places = memory_new(schema->child_count + 1, sizeof *places);
    status result = places && self->columns
                        ? match_columns(self, schema, table, places, zoned_as_datetime, err)
                        : FAIL_MEMORY(err);
    memory_free(places);
    return result;
}

void encoding_release(encoding *self) {
    field_release(&self->schema);
    memory_free(self->columns);
}

/* One column of one batch. */
typedef struct spelling {
    const column *values;
    const declared *as;
    job *job;
    day_cache day;
    bool noted_zero;
    error *err;
} spelling;

/* Each prints a value and returns its end: `to` itself for a null, and NULL after a failure. */
typedef char *speller(spelling *self, size_t row, char *to);

static char *refuse(spelling *self, const char *cause, const char *hint) {
    error_set(self->err, STATUS_UNFIT, "%s", cause);
    error_hint(self->err, "%s", hint);
    return NULL;
}

#define AS_TEXT_HINT "To keep it as text, add --type COLUMN=string."

static char *spell_boolean(spelling *self, size_t row, char *to) {
    *to = bit_get(self->values->values.data, row) ? '1' : '0';
    return to + 1;
}

static char *spell_bits(spelling *self, size_t row, char *to) {
    uint64_t value = ((const uint64_t *)self->values->values.data)[row];
    store_64(to, __builtin_bswap64(value));
    return to + sizeof value;
}

static char *spell_year(spelling *self, size_t row, char *to) {
    int16_t year = ((const int16_t *)self->values->values.data)[row];
    if (year && (year < FIRST_YEAR || year > LAST_YEAR))
        return refuse(self, "a YEAR holds only 1901 to 2155, and 0",
                      "Give the column a wider type.");
    return year ? print_signed(to, year) : stpcpy(to, "0000");
}

/* The server reads a FLOAT by way of a double, so it gets the digits of that double. */
static char *spell_float(spelling *self, size_t row, char *to) {
    const char *values = self->values->values.data;
    bool single = self->values->field->type == TYPE_FLOAT32;
    double value = single ? ((const float *)values)[row] : ((const double *)values)[row];
    if (UNLIKELY(!isfinite(value)))
        return self->job->non_finite == NON_FINITE_NULL
                   ? to
                   : refuse(self, "MySQL has no NaN or infinity",
                            "To write null in their place, add --non-finite null.");
    if (UNLIKELY(self->as->places <= LIMIT_FLOAT_PLACES)) {
        double scale = (double)power_of_ten_128((int)self->as->places);
        double rounded = rint(value * scale) / scale;
        if ((single ? (float)rounded : rounded) != value)
            return refuse(self, "the number has more places than the column keeps",
                          "Give the column more places.");
    }
    if (UNLIKELY(value == 0 && signbit(value) && !self->noted_zero)) {
        job_note(self->job, "the server may store -0.0 as 0.0");
        self->noted_zero = true;
    }
    return print_double(to, value);
}

static char *spell_date(spelling *self, size_t row, char *to) {
    int32_t days = ((const int32_t *)self->values->values.data)[row];
    return days < FIRST_DAY || days > LAST_DAY
               ? refuse(self, "MySQL holds only the years 1 to 9999", AS_TEXT_HINT)
               : print_date(to, days);
}

static bool check_fineness(spelling *self, int64_t value) {
    int spare_digits =
        3 * (int)self->values->field->unit - (int)SMALLER(self->as->places, MICROSECOND_DIGITS);
    if (spare_digits <= 0 || value % (int64_t)power_of_ten_128(spare_digits) == 0)
        return true;
    return refuse(self, "the time is finer than the column keeps",
                  self->as->places < MICROSECOND_DIGITS
                      ? "Give the column more places, as in DATETIME(6)."
                      : AS_TEXT_HINT);
}

static char *spell_timestamp(spelling *self, size_t row, char *to) {
    int64_t value = ((const int64_t *)self->values->values.data)[row];
    time_unit unit = self->values->field->unit;
    int128 day = (int128)SECONDS_PER_DAY * unit_per_second(unit);
    if (value < FIRST_DAY * day || value >= (LAST_DAY + 1) * day)
        return refuse(self, "MySQL holds only the years 1 to 9999", AS_TEXT_HINT);
    if (!check_fineness(self, value))
        return NULL;
    char *end = print_timestamp(to, value, unit, false, &self->day);
    timestamp_set_mark(to, ' ');
    return end;
}

static char *spell_time(spelling *self, size_t row, char *to) {
    int64_t value = ((const int64_t *)self->values->values.data)[row];
    time_unit unit = self->values->field->unit;
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    uint64_t hour = 3600 * (uint64_t)unit_per_second(unit);
    if (size / hour >= TIME_LIMIT_SECONDS / 3600)
        return refuse(self, "a TIME holds less than 839 hours", AS_TEXT_HINT);
    if (!check_fineness(self, value))
        return NULL;
    char clock[2 * PRINTED_BYTES];
    size_t clock_size = (size_t)(print_time(clock, (int64_t)(size % hour), unit) - clock);
    *to = '-';
    return mempcpy(print_unsigned(to + (value < 0), size / hour), clock + 2, clock_size - 2);
}

static ALWAYS_INLINE status spell_each(spelling *self, column *values, speller *spell) {
    buffer *text = &values->printed;
    text->size = 0;
    if (!buffer_resize(&values->cells, values->length * sizeof(cell)))
        return FAIL_MEMORY(self->err);
    for (size_t row = 0; row < values->length; row++) {
        if (!buffer_reserve(text, 2 * (size_t)PRINTED_BYTES))
            return FAIL_MEMORY(self->err);
        char *start = text->data + text->size;
        char *end = column_is_null(values, row) ? start : spell(self, row, start);
        if (!end) {
            self->err->row = row + 1;
            return STATUS_UNFIT;
        }
        column_cells(values)[row] =
            (cell){(uint32_t)text->size, end == start ? CELL_NULL : (int32_t)(end - start)};
        text->size += (size_t)(end - start);
    }
    values->text = text->data;
    return STATUS_OK;
}

static status point_at_bytes(column *values, error *err) {
    if (!buffer_resize(&values->cells, values->length * sizeof(cell)) ||
        !buffer_reserve(&values->values, 0))
        return FAIL_MEMORY(err);
    const int32_t *offsets = column_offsets(values);
    for (size_t row = 0; row < values->length; row++)
        column_cells(values)[row] =
            (cell){(uint32_t)offsets[row],
                   column_is_null(values, row) ? CELL_NULL : offsets[row + 1] - offsets[row]};
    values->text = values->values.data;
    return STATUS_OK;
}

static status spell_column(job *owner, column *values, const declared *as, error *err) {
    spelling self = {values, as, owner, .err = err};
    if (as->kind == MYSQL_TYPE_BIT)
        return spell_each(&self, values, spell_bits);
    if (as->kind == MYSQL_TYPE_YEAR)
        return spell_each(&self, values, spell_year);
    switch (values->field->type) {
    case TYPE_BOOL:
        return spell_each(&self, values, spell_boolean);
    case TYPE_FLOAT32:
    case TYPE_FLOAT64:
        return spell_each(&self, values, spell_float);
    case TYPE_DATE:
        return spell_each(&self, values, spell_date);
    case TYPE_TIMESTAMP:
        return spell_each(&self, values, spell_timestamp);
    case TYPE_TIME:
    case TYPE_DURATION:
        return spell_each(&self, values, spell_time);
    case TYPE_BINARY:
        return point_at_bytes(values, err);
    default:
        return column_print(values, owner, err);
    }
}

/* CHAR drops spaces from the end, and a TIMESTAMP takes a null for the present time. */
static status check_cells(const column *values, const declared *as, error *err) {
    bool trims = as->kind == MYSQL_TYPE_STRING && !as->is_binary;
    bool refuses_null = as->kind == MYSQL_TYPE_TIMESTAMP && as->flags & NOT_NULL_FLAG;
    for (size_t row = 0; (trims || refuses_null) && row < values->length; row++) {
        cell each = column_cells(values)[row];
        if (trims ? each.size <= 0 || values->text[each.start + (size_t)each.size - 1] != ' '
                  : each.size != CELL_NULL)
            continue;
        err->row = row + 1;
        return FAIL(err, STATUS_UNFIT, "%s",
                    trims ? "the column's type would drop the space at the end of the text"
                          : "the target allows no null here");
    }
    return STATUS_OK;
}

status encode_cells(const encoding *self, batch *rows, encoded *out, error *err) {
    TRY(column_renew(&out->rows, &self->schema, err));
    out->rows.length = rows->length;
    for (size_t i = 0; i < rows->child_count; i++) {
        column *values = &out->rows.children[i];
        status result = conform_rows(&rows->children[i], values, PARSE_EXACT, self->job, err);
        if (!result)
            result = spell_column(self->job, values, &self->columns[i], err);
        if (!result)
            result = check_cells(values, &self->columns[i], err);
        if (result) {
            error_at_column(err, values->field->name);
            return result;
        }
    }
    return STATUS_OK;
}

/* A backslash takes the meaning from the tab, newline or backslash after it. */
static ALWAYS_INLINE char *put_escaped(char *to, const char *text, size_t size) {
    for (const char *end = text + size; text < end;) {
        bytes16 block = bytes16_load(text);
        memcpy(to, &block, sizeof block);
        size_t span = SMALLER((size_t)(end - text), sizeof block);
        uint32_t specials =
            bytes16_mask((bytes16)((block == '\t') | (block == '\n') | (block == '\\')));
        size_t plain = (size_t)__builtin_ctz(specials | 1U << span);
        to += plain;
        text += plain;
        if (UNLIKELY(plain < span)) {
            *to++ = '\\';
            *to++ = *text++;
        }
    }
    return to;
}

status encode_lines(const encoding *self, encoded *out, error *err) {
    const batch *rows = &out->rows;
    buffer *lines = &out->lines;
    buffer_reset(lines);
    char *at = buffer_reserve(lines, 0) ? lines->data : NULL;
    for (size_t row = 0; at && row < rows->length; row++) {
        for (size_t i = 0; i < rows->child_count; i++) {
            const column *values = &rows->children[i];
            cell each = column_cells(values)[row];
            size_t size = (size_t)LARGER(each.size, 0);
            if (!(at = buffer_room(lines, at, 2 * size + 3)))
                break;
            if (each.size == CELL_NULL)
                at = mempcpy(at, "\\N", 2);
            else if (encoding_is_hexadecimal(self, i))
                at = print_hexadecimal(at, values->text + each.start, size);
            else
                at = put_escaped(at, values->text + each.start, size);
            *at++ = i + 1 < rows->child_count ? '\t' : '\n';
        }
    }
    if (!at)
        return FAIL_MEMORY(err);
    lines->size = (size_t)(at - lines->data);
    return STATUS_OK;
}

void encoded_release(encoded *self) {
    column_release(&self->rows);
    buffer_release(&self->lines);
}
