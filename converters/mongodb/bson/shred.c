#include "converters/mongodb/bson/shred.h"

#include "converters/mongodb/bson/decimal128.h"
#include "converters/mongodb/bson/extended.h"
#include "core/print.h"
#include "core/utf8.h"

static ALWAYS_INLINE int64_t integer_value(const element *given) {
    return given->kind == KIND_INT32 ? (int32_t)load_32(given->value)
                                     : (int64_t)load_64(given->value);
}

static int128 scaled_value(const element *given, int scale) {
    if (given->kind != KIND_DECIMAL)
        return integer_value(given) * power_of_ten_128(scale);
    decimal128 parts = decimal128_load(given->value);
    int128 size = (int128)parts.coefficient * power_of_ten_128(scale + parts.exponent);
    return parts.negative ? -size : size;
}

static void shred_members(column *to, const profile *known, const char *document, bool canonical);
static void shred_items(column *to, const profile *known, const char *array, bool canonical);

static ALWAYS_INLINE void shred_value(column *to, const profile *known, const element *given,
                                      bool canonical) {
    const char *value = given->value;
    if (given->kind == KIND_NULL) {
        column_append_nulls(to, 1);
        return;
    }
    switch (to->field->type) {
    case TYPE_BOOL:
        column_append_bool(to, *value);
        break;
    case TYPE_INT32:
    case TYPE_TIMESTAMP:
        column_append_fixed(to, value);
        break;
    case TYPE_INT64:
        column_append_fixed(to, &(int64_t){integer_value(given)});
        break;
    case TYPE_FLOAT64:
        column_append_fixed(to, given->kind == KIND_DOUBLE
                                    ? (const void *)value
                                    : &(double){(double)integer_value(given)});
        break;
    case TYPE_DECIMAL:
        column_append_fixed(to, &(int128){scaled_value(given, to->field->scale)});
        break;
    case TYPE_BINARY:
        column_append_bytes(to, value + 5, given->size - 5);
        break;
    case TYPE_STRUCT:
        shred_members(to, known, value, canonical);
        break;
    case TYPE_LIST:
        shred_items(to, known->item, value, canonical);
        break;
    case TYPE_STRING:
        if (LIKELY(given->kind == KIND_STRING)) {
            column_append_bytes(to, value + 4, given->size - 5);
            break;
        }
        if (given->kind == KIND_OBJECT_ID)
            object_id_print(&to->values, value);
        else
            print_uuid(&to->values, value + 5);
        column_append_bytes(to, "", 0);
        break;
    default:
        extended_print(&to->values, given, canonical);
        column_append_bytes(to, "", 0);
    }
}

static void shred_members(column *to, const profile *known, const char *document, bool canonical) {
    size_t position = SIZE_MAX;
    size_t count = 0;
    element each;
    for (const char *at = document + 4, *end = document_end(document);
         at < end && (at = element_read(at, end, &each)); count++) {
        position = member_position(known, &each, position + 1);
        shred_value(&to->children[position], known->members[position], &each, canonical);
    }
    for (size_t i = 0; count < to->child_count && i < to->child_count; i++)
        if (to->children[i].length == to->length)
            column_append_nulls(&to->children[i], 1);
    column_append_nested(to);
}

static void shred_items(column *to, const profile *known, const char *array, bool canonical) {
    element each;
    for (const char *at = array + 4, *end = document_end(array);
         at < end && (at = element_read(at, end, &each));)
        shred_value(to->children, known, &each, canonical);
    column_append_nested(to);
}

static status check_text(const column *self, simd_level simd, error *err) {
    type_id type = self->field->type;
    for (size_t i = 0; i < self->child_count; i++) {
        if (!check_text(&self->children[i], simd, err))
            continue;
        if (type == TYPE_LIST)
            err->row = column_row_of_item(self, err->row - 1) + 1;
        else
            error_at_column(err, self->field->children[i].name);
        return STATUS_DATA;
    }
    size_t row = type == TYPE_STRING || type == TYPE_JSON
                     ? utf8_find_invalid(self, self->length, simd)
                     : self->length;
    if (row == self->length)
        return STATUS_OK;
    err->row = row + 1;
    return FAIL(err, STATUS_DATA, "its text is not UTF-8");
}

status documents_shred(const buffer *documents, const profile *root, extended_mode mode,
                       const job *owner, batch *rows, error *err) {
    for (size_t at = 0; at < documents->size; at += load_32(documents->data + at))
        shred_members(rows, root, documents->data + at, mode == EXTENDED_CANONICAL);
    TRY(column_status(rows, err));
    return check_text(rows, owner->simd, err);
}
