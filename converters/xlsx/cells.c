#include "converters/xlsx/cells.h"

#include <math.h>

#include "core/number.h"
#include "core/number_print.h"
#include "core/print.h"

#define LIMIT_CELL_CHARACTERS 32767

typedef struct encoding {
    cell_entries *out;
    column *from;
    bool from_1904;
    bool has_fractions; /* of a second, which the format is to show */
} encoding;

/* XML holds no control characters, U+FFFE or U+FFFF, and would turn a CR into a line feed. */
static size_t append_escaped(buffer *to, const char *text, size_t size) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t done = 0;
    size_t units = 0;
    for (size_t at = 0; at < size; at++) {
        unsigned byte = bytes[at];
        units += (size_t)((byte & 0xC0) != 0x80) + (byte >= 0xF0);
        if (LIKELY(byte >= ' ' && byte != '_' && byte != 0xEF) || byte == '\t' || byte == '\n')
            continue;
        /* An escape that follows would complete what is only the start of one here. */
        bool may_escape = byte == '_' && size - at > 6 && text[at + 1] == 'x' &&
                          hex_value(text[at + 2]) >= 0 && hex_value(text[at + 5]) >= 0;
        bool is_no_character =
            byte == 0xEF && size - at > 2 && bytes[at + 1] == 0xBF && bytes[at + 2] >= 0xBE;
        if (byte >= ' ' && !may_escape && !is_no_character)
            continue;
        buffer_append(to, text + done, at - done);
        buffer_format(to, "_x%04X_", is_no_character ? 0xFF40U + bytes[at + 2] : byte);
        done = at + (is_no_character ? 3 : 1);
        units += 6;
    }
    buffer_append(to, text + done, size - done);
    return units;
}

static status set_text(cell_entries *self, cell_entry *to, const char *text, size_t size,
                       bool to_mend, error *err) {
    *to = (cell_entry){.text = self->texts.size, (uint32_t)size, ENTRY_TEXT, to->style};
    if (to_mend || !size) {
        buffer_append_text(&self->texts, MARK_TO_MEND);
        self->needs_mending = true;
    }
    size_t units = append_escaped(&self->texts, text, size);
    buffer_append_byte(&self->texts, '\0');
    if (units <= LIMIT_CELL_CHARACTERS)
        return STATUS_OK;
    error_hint(err, "Shorten the value, or write another format. " HINT_REJECTS);
    return FAIL(err, STATUS_UNFIT, "a cell holds 32,767 characters, and this text takes %zu",
                units);
}

/* Whether the library's `%.16G` reads back as the same double. Below a power of two the doubles
 * are closer together, so there the nearest 16 digits may belong to the neighbour. */
static bool survives_printing(double value) {
    double size = fabs(value);
    if (size <= 0x1p53 && size == trunc(size))
        return !signbit(value) || size > 0;
    uint64_t digits = double_shortest(size).digits;
    uint64_t limit = load_64(&size) << 12 ? 10000000000000000 : 10000000000;
    while (digits >= limit && digits % 10 == 0)
        digits /= 10;
    return digits < limit && (size < 0x1p53 || size >= 1e16);
}

static status set_number(cell_entries *self, cell_entry *to, double value, error *err) {
    char text[PRINTED_BYTES];
    to->kind = ENTRY_NUMBER;
    to->number = value;
    return survives_printing(value)
               ? STATUS_OK
               : set_text(self, to, text, (size_t)(print_double(text, value) - text), true, err);
}

static double as_printed(char *text, char *end) {
    number spelt;
    return number_scan(text, (size_t)(end - text), &spelt) ? number_to_double(&spelt, NULL) : NAN;
}

/* A double holds any 15 digits, and any integer up to 2^53. */
static double exact_number(const column *from, size_t row) {
    char text[PRINTED_BYTES + BUFFER_PADDING];
    const field *type = from->field;
    if (type->type == TYPE_FLOAT64)
        return ((const double *)from->values.data)[row];
    if (type->type == TYPE_FLOAT32)
        return as_printed(text, print_float(text, ((const float *)from->values.data)[row]));
    int128 value = column_integer(from, row);
    int scale = type->type == TYPE_DECIMAL ? type->scale : 0;
    for (; scale && value % 10 == 0; scale--)
        value /= 10;
    int128 limit = scale ? 999999999999999 : (int128)1 << 53;
    if (value > limit || value < -limit)
        return NAN;
    return scale ? as_printed(text, print_decimal(text, value, scale)) : (double)(int64_t)value;
}

/* Days and their fraction; NAN if no serial number stands for it. */
static double exact_serial(encoding *self, size_t row) {
    const field *type = self->from->field;
    int128 count =
        column_integer(self->from, row) * (type->type == TYPE_DATE ? MILLISECONDS_PER_DAY : 1000);
    int64_t per_second = type->type == TYPE_DATE ? 1 : unit_per_second(type->unit);
    if (type->zone || count % per_second)
        return NAN;
    count /= per_second;
    self->has_fractions |= count % 1000 != 0;
    if (count >= (int128)LIMIT_DAYS * MILLISECONDS_PER_DAY)
        return NAN;
    if (type->type == TYPE_DATE || type->type == TYPE_TIMESTAMP) {
        count += (int128)epoch_days(self->from_1904) * MILLISECONDS_PER_DAY;
        /* Spreadsheets disagree about the days before March 1900. */
        if (count < (self->from_1904 ? 0 : (int128)61 * MILLISECONDS_PER_DAY))
            return NAN;
    }
    return count < 0 ? NAN : (double)(int64_t)count / MILLISECONDS_PER_DAY;
}

static own_style style_for(const field *type) {
    switch (type->type) {
    case TYPE_DATE:
        return STYLE_DATE;
    case TYPE_TIME:
        return STYLE_TIME;
    case TYPE_TIMESTAMP:
        return STYLE_TIMESTAMP;
    case TYPE_DURATION:
        return STYLE_DURATION;
    default:
        return type_is_integer(type->type) || (type->type == TYPE_DECIMAL && !type->scale)
                   ? STYLE_INTEGER
                   : STYLE_GENERAL;
    }
}

/* Text in the format of a number or time is read back as what it spells. */
static status spell_out(encoding *self, cell_entry *to, size_t row, job *owner, error *err) {
    column *from = self->from;
    if (!from->text) {
        TRY(column_print_leniently(from, owner, err));
        job_note(
            owner,
            "column '%s' has %s, which a sheet's numbers cannot hold, so those cells are text",
            excerpt_of(from->field->name, strlen(from->field->name)).text,
            type_is_float(from->field->type)    ? "NaN or infinity"
            : type_is_number(from->field->type) ? "numbers of more than 15 digits"
            : from->field->zone
                ? "times with a zone"
                : "values before March 1900, after 9999, below zero or finer than a millisecond");
    }
    cell printed = column_cells(from)[row];
    to->style = to->style ? to->style : STYLE_INTEGER;
    return set_text(self->out, to, from->text + printed.start, (size_t)printed.size, false, err);
}

static status encode_value(encoding *self, cell_entry *to, size_t row, job *owner, error *err) {
    const column *from = self->from;
    type_id type = from->field->type;
    if (type >= TYPE_STRING) {
        cell printed = column_cells(from)[row];
        return printed.size == CELL_NULL ? STATUS_OK
                                         : set_text(self->out, to, from->text + printed.start,
                                                    (size_t)printed.size, false, err);
    }
    if (type == TYPE_NULL || column_is_null(from, row))
        return STATUS_OK;
    if (type == TYPE_BOOL) {
        *to = (cell_entry){.number = bit_get(from->values.data, row), .kind = ENTRY_BOOL};
        return STATUS_OK;
    }
    to->number = type_is_number(type) ? exact_number(from, row) : exact_serial(self, row);
    if (!isfinite(to->number))
        return spell_out(self, to, row, owner, err);
    to->kind = ENTRY_NUMBER;
    return type_is_number(type) ? set_number(self->out, to, to->number, err) : STATUS_OK;
}

static status encode_column(encoding *self, cell_entry *to, job *owner, error *err) {
    column *from = self->from;
    own_style style = style_for(from->field);
    if (from->field->type >= TYPE_STRING)
        TRY(column_print_flat(from, owner, err));
    for (size_t row = 0; row < from->length; row++) {
        to[row] = (cell_entry){.style = (uint8_t)style};
        self->has_fractions = false;
        status result = encode_value(self, &to[row], row, owner, err);
        to[row].style += self->has_fractions;
        if (result) {
            error_at_cell(err, row, from->field->name);
            return result;
        }
    }
    return STATUS_OK;
}

static status start_over(cell_entries *self, size_t count, error *err) {
    buffer_reset(&self->texts);
    self->needs_mending = false;
    return buffer_resize(&self->list, count * sizeof(cell_entry)) ? STATUS_OK : FAIL_MEMORY(err);
}

status entries_from_rows(cell_entries *self, batch *rows, bool from_1904, job *owner, error *err) {
    TRY(start_over(self, rows->length * rows->child_count, err));
    for (size_t i = 0; i < rows->child_count; i++) {
        status result = encode_column(&(encoding){self, &rows->children[i], from_1904},
                                      (cell_entry *)self->list.data + i * rows->length, owner, err);
        if (result) {
            error_at_column(err, rows->children[i].field->name);
            return result;
        }
    }
    return buffer_status(&self->texts, err);
}

status entries_from_names(cell_entries *self, const field *schema, error *err) {
    TRY(start_over(self, schema->child_count, err));
    for (size_t i = 0; i < schema->child_count; i++) {
        cell_entry *to = (cell_entry *)self->list.data + i;
        to->style = STYLE_HEADER;
        TRY(set_text(self, to, schema->children[i].name, strlen(schema->children[i].name), false,
                     err));
    }
    return buffer_status(&self->texts, err);
}

void entries_release(cell_entries *self) {
    buffer_release(&self->list);
    buffer_release(&self->texts);
}
