#include "converters/hdf5/storage.h"

#include <stdio.h>

#include "converters/dtype/values.h"
#include "core/print.h"

#define INTEGER_TEXT_BYTES 20
#define EXACT_IN_DOUBLE ((int64_t)1 << 53)
/* Text has a fixed width, which PyTables needs, unless one long value would bloat every row. */
#define ALWAYS_FIXED_BYTES 256
#define NEVER_FIXED_BYTES (32 * KIB)
#define MOST_BLOAT 8
#define NULL_TEXT_COUNT 4

static const char *null_text_at(const table *into, size_t index) {
    static const char *const texts[NULL_TEXT_COUNT] = {"nan", "<NA>", "__null__",
                                                       "\x01\x02null\x02\x01"};
    return !index && into->null_text ? into->null_text : texts[index];
}

const char *needs_null_text(const needs *self, const table *into) {
    size_t index = (size_t)__builtin_ctz(~self->null_texts);
    return index < NULL_TEXT_COUNT ? null_text_at(into, index) : NULL;
}

static bool is_plain(type_id type) {
    return type <= TYPE_FLOAT64 || type_is_temporal(type);
}

static bool is_textual(const slot *stored) {
    return stored->kind == SLOT_TEXT || stored->kind == SLOT_LONG_TEXT ||
           stored->kind == SLOT_LONG_BYTES;
}

/* Whether columns share their type there, and so can have no mask and no text of varying length. */
static bool has_blocks(layout form) {
    return form == LAYOUT_ARRAY || form == LAYOUT_PANDAS;
}

static status refuse_cell(size_t row, const char *cause, error *err) {
    err->row = row + 1;
    error_hint(err, "HDF5's layouts `table` and `columns` can hold it. To set such rows aside, add "
                    "--rejects FILE.");
    return FAIL(err, STATUS_UNFIT, "%s", cause);
}

static status survey_text(const table *into, column *values, needs *out, error *err) {
    TRY(column_print(values, into->file->job, err));
    const cell *cells = column_cells(values);
    bool may_have_nul = values->field->type == TYPE_STRING && values->values.size &&
                        memchr(values->values.data, 0, values->values.size);
    size_t null_sizes[NULL_TEXT_COUNT];
    size_t null_count = into->layout == LAYOUT_PANDAS ? NULL_TEXT_COUNT : 0;
    for (size_t i = 0; i < null_count; i++)
        null_sizes[i] = strlen(null_text_at(into, i));
    for (size_t row = 0; row < values->length; row++) {
        if (cells[row].size == CELL_NULL)
            continue;
        const char *text = values->text + cells[row].start;
        size_t size = (size_t)cells[row].size;
        out->widest_bytes = LARGER(out->widest_bytes, size);
        out->text_bytes += size;
        for (size_t i = 0; i < null_count; i++)
            if (size == null_sizes[i] && (!size || *text == *null_text_at(into, i)) &&
                !memcmp(text, null_text_at(into, i), size))
                out->null_texts |= 1U << i;
        if (!may_have_nul || !size)
            continue;
        out->inner_nul |= memchr(text, 0, size) != NULL;
        out->final_nul |= !text[size - 1];
        if (out->final_nul && has_blocks(into->layout))
            return refuse_cell(row, "text that ends in a NUL would lose it at a fixed width", err);
    }
    return STATUS_OK;
}

static status survey_wide_integers(const column *values, needs *out, error *err) {
    const int64_t *numbers = (const int64_t *)values->values.data;
    type_id type = values->field->type;
    int64_t lowest = type == TYPE_UINT64 ? 0 : -EXACT_IN_DOUBLE;
    for (size_t row = 0; row < values->length; row++) {
        if (LIKELY(type_is_integer(type) ? numbers[row] >= lowest && numbers[row] <= EXACT_IN_DOUBLE
                                         : numbers[row] != NOT_A_TIME) ||
            column_is_null(values, row))
            continue;
        out->past_double = true;
        if (type_is_integer(type))
            break;
        err->row = row + 1;
        return FAIL(err, STATUS_UNFIT, "the lowest time of its unit stands for null in HDF5");
    }
    return STATUS_OK;
}

static bool passes_nanoseconds(const column *values) {
    int64_t most = INT64_MAX / nanoseconds_in(values->field);
    for (size_t row = 0; row < values->length; row++) {
        int64_t value = (int64_t)column_integer(values, row);
        if (UNLIKELY(value > most || value < -most) && !column_is_null(values, row))
            return true;
    }
    return false;
}

static status check_labels(const table *into, const labels *known, column *values, error *err) {
    TRY(column_print_leniently(values, into->file->job, err));
    for (size_t row = 0; row < values->length; row++) {
        cell text = column_cells(values)[row];
        if (text.size == CELL_NULL ||
            labels_code(known, values->text + text.start, (size_t)text.size, &(int128){0}))
            continue;
        err->row = row + 1;
        return FAIL(err, STATUS_UNFIT, "'%s' is none of the column's categories",
                    excerpt_of(values->text + text.start, (size_t)text.size).text);
    }
    return STATUS_OK;
}

status needs_of(const table *into, size_t index, column *values, needs *out, error *err) {
    const slot *stored = table_slot(into, index);
    type_id type = values->field->type;
    *out = (needs){.nulls = values->null_count || type == TYPE_NULL, .row_count = values->length};
    out->nulls &= !into->members[into->bindings[index].member].numbers_rows;
    if (out->nulls && into->layout == LAYOUT_ARRAY && !is_plain(type)) {
        size_t row = 0;
        while (!column_is_null(values, row))
            row++;
        return refuse_cell(row, "an array that is not of numbers or times cannot hold a null", err);
    }
    if (stored->labels)
        return check_labels(into, stored->labels, values, err);
    if (type_is_integer(type))
        out->widest_bytes = INTEGER_TEXT_BYTES;
    if (type_is_temporal(type) && into->layout == LAYOUT_PANDAS)
        out->past_nanoseconds = passes_nanoseconds(values);
    if (is_plain(type))
        return type_width(type) == 8 && type != TYPE_FLOAT64
                   ? survey_wide_integers(values, out, err)
                   : STATUS_OK;
    bool raw = type == TYPE_BINARY && stored->kind == SLOT_LONG_BYTES;
    return is_textual(stored) && !raw ? survey_text(into, values, out, err) : STATUS_OK;
}

void needs_merge(needs *self, const needs *other) {
    self->nulls |= other->nulls;
    self->past_double |= other->past_double;
    self->past_nanoseconds |= other->past_nanoseconds;
    self->inner_nul |= other->inner_nul;
    self->final_nul |= other->final_nul;
    self->null_texts |= other->null_texts;
    self->widest_bytes = LARGER(self->widest_bytes, other->widest_bytes);
    self->text_bytes += other->text_bytes;
    self->row_count += other->row_count;
}

bool needs_are_met(const needs *self, const table *into, size_t index) {
    const slot *stored = table_slot(into, index);
    if (self->nulls && !stored->nulls && into->bindings[index].mask == NO_MEMBER)
        return false;
    if (self->past_nanoseconds && stored->scale == nanoseconds_in(&into->schema.children[index]))
        return false;
    if (stored->kind == SLOT_FLOAT)
        return stored->is_usual && !self->past_double;
    if (stored->kind == SLOT_LONG_TEXT)
        return !self->inner_nul;
    if (stored->kind != SLOT_TEXT)
        return true;
    bool terminated = stored->padding == H5T_STR_NULLTERM;
    if (stored->nulls &&
        (self->null_texts & 1 || (self->nulls && strlen(into->null_text) > stored->size_bytes)))
        return false;
    return self->widest_bytes + terminated <= stored->size_bytes &&
           stored->padding != H5T_STR_SPACEPAD && !(terminated ? self->inner_nul : self->final_nul);
}

hid_t storage_flag_type(void) {
    hid_t type = H5Tenum_create(H5T_STD_I8LE);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static void choose_text(layout form, type_id type, const needs *wanted, storage *out) {
    size_t width = LARGER(wanted->widest_bytes, 1);
    bool bloats =
        width > NEVER_FIXED_BYTES ||
        (width > ALWAYS_FIXED_BYTES && width * wanted->row_count > MOST_BLOAT * wanted->text_bytes);
    bool varies = !has_blocks(form) && (bloats || wanted->final_nul || type == TYPE_BINARY);
    if (varies && (type == TYPE_BINARY || wanted->inner_nul)) {
        out->type = H5Tvlen_create(H5T_STD_U8LE);
        return;
    }
    out->type = H5Tcopy(H5T_C_S1);
    H5Tset_size(out->type, varies ? H5T_VARIABLE : width);
    if (form == LAYOUT_PANDAS) {
        out->nulls = NULLS_TEXT;
        snprintf(out->dtype, sizeof out->dtype, "bytes%zu", 8 * width);
        return;
    }
    H5Tset_cset(out->type, H5T_CSET_UTF8);
    H5Tset_strpad(out->type, varies ? H5T_STR_NULLTERM : H5T_STR_NULLPAD);
}

/* Before version 3, pandas takes the times of any unit for nanoseconds. */
static void choose_time(const field *type, const needs *wanted, storage *out) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    bool is_span = type->type == TYPE_TIME || type->type == TYPE_DURATION;
    out->type = H5Tcopy(H5T_STD_I64LE);
    out->nulls = NULLS_NAT;
    snprintf(out->dtype, sizeof out->dtype, "%s64[%s]", is_span ? "timedelta" : "datetime",
             units[!wanted->past_nanoseconds ? UNIT_NANOSECOND
                   : type->type == TYPE_DATE ? UNIT_SECOND
                                             : type->unit]);
}

static void choose_number(layout form, type_id type, storage *out) {
    const hid_t types[] = {H5T_IEEE_F64LE, H5T_STD_B8LE,  H5T_STD_I8LE,   H5T_STD_I16LE,
                           H5T_STD_I32LE,  H5T_STD_I64LE, H5T_STD_U8LE,   H5T_STD_U16LE,
                           H5T_STD_U32LE,  H5T_STD_U64LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
    out->type =
        type == TYPE_BOOL && form != LAYOUT_PANDAS ? storage_flag_type() : H5Tcopy(types[type]);
    out->nulls = type_is_float(type) ? NULLS_NAN : NULLS_NONE;
    snprintf(out->dtype, sizeof out->dtype, "%.20s", type_excerpt(&(field){.type = type}).text);
}

status storage_choose(layout form, const field *type, const needs *wanted, storage *out,
                      error *err) {
    type_id kept = type->type;
    *out = (storage){0};
    if (kept == TYPE_NULL || (has_blocks(form) && wanted->nulls && kept < TYPE_FLOAT32))
        kept = TYPE_FLOAT64;
    if (type_is_float(kept) && wanted->past_double) {
        if (form == LAYOUT_ARRAY) {
            error_hint(err, "Use --layout table or --layout columns.");
            return FAIL(err, STATUS_UNFIT,
                        "the array has to be of float64, which cannot hold integers past 2^53");
        }
        kept = TYPE_STRING;
    }
    if (type_is_temporal(kept))
        choose_time(type, wanted, out);
    else if (is_plain(kept))
        choose_number(form, kept, out);
    else
        choose_text(form, kept, wanted, out);
    out->masked = wanted->nulls && !out->nulls;
    return STATUS_OK;
}
