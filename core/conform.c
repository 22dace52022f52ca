#include "core/conform.h"

#include "core/json_text.h"
#include "core/print.h"

status conform_refuse_column(const char *name, error *err) {
    error_hint(
        err, "Appending matches columns by name. Add the column to the target, or use --replace.");
    return FAIL(err, STATUS_UNFIT, "the target has no column '%s'",
                excerpt_of(name, strlen(name)).text);
}

static status check_members(const field *from, const field *to, error *err) {
    name_index given = {0};
    name_index wanted = {0};
    status result = field_index(from, &given, err);
    if (!result)
        result = field_index(to, &wanted, err);
    for (size_t i = 0; !result && i < from->child_count; i++) {
        const char *name = from->children[i].name;
        size_t found = name_index_find(&wanted, name, strlen(name));
        if (found == NAME_ABSENT)
            result = conform_refuse_column(name, err);
        else if ((result = conform_check(&from->children[i], &to->children[found], err)))
            error_at_column(err, name);
    }
    for (size_t i = 0; !result && i < to->child_count; i++) {
        const char *name = to->children[i].name;
        if (to->children[i].required && name_index_find(&given, name, strlen(name)) == NAME_ABSENT)
            result =
                FAIL(err, STATUS_UNFIT, "the target needs a column '%s', which the source lacks",
                     excerpt_of(name, strlen(name)).text);
    }
    name_index_release(&given);
    name_index_release(&wanted);
    return result;
}

/* Formats without maps keep one as a list of its entries, which is how it is laid out. */
static bool nest_alike(const field *from, const field *to) {
    return type_is_nested(to->type) &&
           (from->type == to->type || (from->type == TYPE_LIST && to->type == TYPE_MAP &&
                                       from->children->type == TYPE_STRUCT));
}

status conform_check(const field *from, const field *to, error *err) {
    if (nest_alike(from, to))
        return to->type == TYPE_STRUCT ? check_members(from, to, err)
                                       : conform_check(from->children, to->children, err);
    /* Text sources call a column of nothing but nulls a string, and that fits anything. */
    bool passes = type_is_nested(from->type)
                      ? to->type == TYPE_STRING || to->type == TYPE_JSON
                      : !type_is_nested(to->type) || from->type == TYPE_NULL ||
                            from->type == TYPE_STRING || from->type == TYPE_JSON;
    if (passes)
        return STATUS_OK;
    return FAIL(err, STATUS_UNFIT, "%s does not fit the type %s", type_excerpt(from).text,
                type_excerpt(to).text);
}

static status conform_members(column *from, column *to, parse_mode mode, const job *owner,
                              error *err) {
    name_index given = {0};
    status result = field_index(from->field, &given, err);
    for (size_t i = 0; !result && i < to->child_count; i++) {
        column *member = &to->children[i];
        const char *name = member->field->name;
        size_t found = name_index_find(&given, name, strlen(name));
        if (found == NAME_ABSENT)
            column_append_nulls(member, to->length);
        else
            result = conform_rows(&from->children[found], member, mode, owner, err);
        bool has_nulls = !result && member->null_count > to->null_count;
        for (size_t row = 0; has_nulls && member->field->required && !result; row++) {
            if (!column_is_null(member, row) || column_is_null(to, row))
                continue;
            err->row = row + 1;
            result = FAIL(err, STATUS_UNFIT, "the target allows no null here");
        }
        if (result == STATUS_UNFIT)
            error_at_column(err, name);
    }
    name_index_release(&given);
    return result;
}

static status conform_nested(column *from, column *to, parse_mode mode, const job *owner,
                             error *err) {
    to->length = from->length;
    to->null_count = from->null_count;
    buffer_swap(&to->validity, &from->validity);
    if (to->field->type == TYPE_STRUCT)
        return conform_members(from, to, mode, owner, err);
    buffer_swap(&to->offsets, &from->offsets);
    status result = conform_rows(from->children, to->children, mode, owner, err);
    if (result == STATUS_UNFIT && err->row)
        err->row = column_row_of_item(to, err->row - 1) + 1;
    return result;
}

/* Flat formats, and stores that lack nested types, keep such values as JSON. */
static bool append_nested(column *to, const char *text, size_t size) {
    buffer json = {0};
    buffer scratch = {0};
    bool fits = json_minify(text, size, &json) &&
                (json.failed || column_append_json(to, json.data, json.size, &scratch));
    bool failed = json.failed || scratch.failed;
    to->validity.failed |= failed;
    buffer_release(&json);
    buffer_release(&scratch);
    return fits || failed;
}

/* Appends one value, given the text that its old type prints. */
static bool append_converted(column *to, const field *old, const char *text, size_t size,
                             parse_mode mode) {
    bool is_quoted =
        old->type == TYPE_STRING || old->type == TYPE_BINARY || type_is_temporal(old->type);
    if (to->field->type == TYPE_JSON && is_quoted &&
        (mode == PARSE_EXACT || old->type != TYPE_STRING)) {
        json_append_string(&to->values, text, size);
        column_append_bytes(to, "", 0);
        return true;
    }
    if (to->field->type == TYPE_BINARY && mode == PARSE_EXACT) {
        if (old->type == TYPE_STRING)
            column_append_bytes(to, text, size);
        return old->type == TYPE_STRING;
    }
    if (old->type == TYPE_BOOL && type_is_number(to->field->type))
        return column_append_parsed(to, (char[BUFFER_PADDING]){size == 4 ? '1' : '0'}, 1, mode);
    /* Formats whose numbers are all doubles have 1.0 and 0.0 for a bool. */
    if (type_is_float(old->type) && to->field->type == TYPE_BOOL && size == 3 &&
        !memcmp(text + 1, ".0", 2))
        size = 1;
    return type_is_nested(to->field->type) ? append_nested(to, text, size)
                                           : column_append_parsed(to, text, size, mode);
}

/* False, with the column empty again, if a value is out of range. */
static bool convert_integers(const column *from, column *to) {
    size_t width = type_width(to->field->type);
    bool is_signed = type_is_signed(to->field->type);
    int128 end = (int128)1 << (8 * width - is_signed);
    bool fits = !column_resize(to, from->length, &(error){0});
    for (size_t row = 0; fits && row < from->length; row++) {
        int128 value = column_integer(from, row);
        fits = (value < end && value >= (is_signed ? -end : 0)) || column_is_null(from, row);
        store_64(to->values.data + row * width, (uint64_t)value);
    }
    if (!fits)
        column_reset(to);
    else if ((to->null_count = from->null_count))
        memcpy(to->validity.data, from->validity.data, to->validity.size);
    return fits;
}

/* Any type reaches any other through its text, so there is one set of rules for what fits. */
static status convert_values(column *from, column *to, parse_mode mode, const job *owner,
                             error *err) {
    if (type_is_integer(from->field->type) && type_is_integer(to->field->type) &&
        !from->cells_only && convert_integers(from, to))
        return STATUS_OK;
    if (from->field->type == TYPE_FLOAT32 && to->field->type == TYPE_FLOAT64) {
        for (size_t row = 0; row < from->length; row++) {
            if (column_is_null(from, row))
                column_append_nulls(to, 1);
            else
                column_append_fixed(to, &(double){((const float *)from->values.data)[row]});
        }
        return STATUS_OK;
    }
    TRY(to->field->type == TYPE_JSON || type_is_nested(to->field->type)
            ? column_print(from, owner, err)
            : column_print_plain(from, owner, err));
    for (size_t row = 0; row < from->length && !to->validity.failed; row++) {
        cell value = column_cells(from)[row];
        const char *text = from->text + value.start;
        if (value.size == CELL_NULL) {
            column_append_nulls(to, 1);
        } else if (!append_converted(to, from->field, text, (size_t)value.size, mode)) {
            err->row = row + 1;
            return value_refuse(to->field, text, (size_t)value.size, err);
        }
    }
    return STATUS_OK;
}

static status check_sizes(const column *self, error *err) {
    int32_t wanted = (int32_t)self->field->fixed_size;
    for (size_t row = 0; wanted && row < self->length; row++) {
        int32_t size = column_offsets(self)[row + 1] - column_offsets(self)[row];
        if (size == wanted || column_is_null(self, row))
            continue;
        err->row = row + 1;
        return FAIL(err, STATUS_UNFIT, "the target holds only values of size %d, not %d", wanted,
                    size);
    }
    return STATUS_OK;
}

status conform_rows(column *from, column *to, parse_mode mode, const job *owner, error *err) {
    if (nest_alike(from->field, to->field)) {
        TRY(conform_nested(from, to, mode, owner, err));
    } else if (field_same_type(from->field, to->field)) {
        column_swap(from, to);
        if (to->field->required)
            TRY(column_gather(to, err));
    } else {
        TRY(convert_values(from, to, mode, owner, err));
    }
    TRY(column_status(to, err));
    return check_sizes(to, err);
}
