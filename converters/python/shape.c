#include "converters/python/shape.h"

#include "core/memory.h"

/* A dict with more different keys than this is data, not a record. */
#define LIMIT_MEMBERS 1000

status shape_find_member(shape *self, const char *name, size_t size, shape **out, error *err) {
    size_t found = name_index_find(&self->positions, name, size);
    if (found != NAME_ABSENT) {
        *out = shape_member(self, found);
        return STATUS_OK;
    }
    if (memchr(name, 0, size) || shape_member_count(self) == LIMIT_COLUMNS)
        return FAIL(err, STATUS_UNFIT, "a name has a NUL, or there are more than %d",
                    LIMIT_COLUMNS);
    if (!buffer_reserve(&self->members, sizeof(shape *)) || !(*out = memory_new(1, sizeof **out)))
        return FAIL_MEMORY(err);
    buffer_append(&self->members, out, sizeof(shape *));
    (*out)->name = memory_copy(name, size);
    return (*out)->name && name_index_add(&self->positions, (*out)->name, size,
                                          shape_member_count(self) - 1)
               ? STATUS_OK
               : FAIL_MEMORY(err);
}

status shape_add(shape *self, const pickle_value *value, size_t depth, size_t *visits_left,
                 error *err) {
    if (depth > LIMIT_NESTING || !(*visits_left)--)
        return FAIL(err, STATUS_LIMIT, "a value is too large, or nested more than %d deep",
                    LIMIT_NESTING);
    if (value->kind != PICKLE_LIST && value->kind != PICKLE_DICT)
        return pickle_survey_add(&self->leaves, value, err);
    bool is_dict = value->kind == PICKLE_DICT;
    self->has_dicts |= is_dict;
    self->has_lists |= !is_dict;
    if (!is_dict && !self->item && !(self->item = memory_new(1, sizeof *self->item)))
        return FAIL_MEMORY(err);
    for (size_t i = is_dict; i < value->size && !self->is_loose; i += 1 + is_dict) {
        const pickle_value *key = value->items[i - is_dict];
        shape *inner = self->item;
        self->is_loose =
            is_dict && (key->kind != PICKLE_TEXT || !key->size || memchr(key->text, 0, key->size) ||
                        shape_member_count(self) > LIMIT_MEMBERS);
        if (is_dict && !self->is_loose)
            TRY(shape_find_member(self, key->text, key->size, &inner, err));
        TRY(self->is_loose ? STATUS_OK
                           : shape_add(inner, value->items[i], depth + 1, visits_left, err));
    }
    return STATUS_OK;
}

static status find_type(const shape *self, field *type, error *err) {
    if (!self->has_lists && !self->has_dicts)
        return pickle_survey_type(&self->leaves, type, err);
    bool is_loose = self->is_loose || self->leaves.types ||
                    (self->has_dicts && (self->has_lists || !self->members.size));
    type->type = is_loose ? TYPE_JSON : self->has_lists ? TYPE_LIST : TYPE_STRUCT;
    if (type->type != TYPE_LIST)
        return is_loose ? STATUS_OK : shape_type_members(self, type, err);
    field *item = field_add(type, "item", strlen("item"), TYPE_NULL);
    return item ? find_type(self->item, item, err) : FAIL_MEMORY(err);
}

status shape_type_members(const shape *self, field *parent, error *err) {
    for (size_t i = 0; i < shape_member_count(self); i++) {
        const shape *each = shape_member(self, i);
        field *added = field_add(parent, each->name, strlen(each->name), TYPE_NULL);
        TRY(added ? find_type(each, added, err) : FAIL_MEMORY(err));
    }
    return STATUS_OK;
}

void shape_release(shape *self) {
    for (size_t i = 0; i <= shape_member_count(self); i++) {
        shape *inner = i ? shape_member(self, i - 1) : self->item;
        if (inner)
            shape_release(inner);
        memory_free(inner);
    }
    buffer_release(&self->members);
    name_index_release(&self->positions);
    memory_free(self->name);
}

static status refuse_change(error *err) {
    return FAIL(err, STATUS_IO, "it changed while it was being read");
}

status shape_append_dict(const shape *self, const pickle_value *dict, column *to, appending *tools,
                         error *err) {
    for (size_t i = 0; i + 1 < dict->size; i += 2) {
        const pickle_value *key = dict->items[i];
        size_t found = key->kind == PICKLE_TEXT
                           ? name_index_find(&self->positions, key->text, key->size)
                           : NAME_ABSENT;
        if (found == NAME_ABSENT || to->children[found].length > to->length)
            return refuse_change(err);
        status result = shape_append(shape_member(self, found), dict->items[i + 1],
                                     &to->children[found], tools, err);
        if (result)
            error_at_column(err, to->children[found].field->name);
        TRY(result);
    }
    for (size_t i = 0; dict->size / 2 < to->child_count && i < to->child_count; i++)
        if (to->children[i].length == to->length)
            column_append_nulls(&to->children[i], 1);
    column_append_nested(to);
    return STATUS_OK;
}

status shape_append(const shape *self, const pickle_value *value, column *to, appending *tools,
                    error *err) {
    type_id type = to->field->type;
    if (type == TYPE_STRUCT && value->kind == PICKLE_DICT)
        return shape_append_dict(self, value, to, tools, err);
    if (type != TYPE_LIST || value->kind != PICKLE_LIST)
        return pickle_append(to, value, tools->limit_bytes, &tools->scratch, err);
    for (size_t i = 0; i < value->size; i++)
        TRY(shape_append(self->item, value->items[i], to->children, tools, err));
    column_append_nested(to);
    return STATUS_OK;
}
