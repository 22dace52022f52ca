#include "lib/split/notation.h"

/* A double holds every count up to here. */
#define LIMIT_COUNT 9e15

static uint64_t count_of(const cJSON *value, uint64_t otherwise) {
    bool fits = value && cJSON_IsNumber(value) && value->valuedouble >= 0 &&
                value->valuedouble < LIMIT_COUNT;
    return fits ? (uint64_t)value->valuedouble : otherwise;
}

const char *json_text(const cJSON *object, const char *name, const char *otherwise) {
    const char *text = cJSON_GetStringValue(json_member(object, name));
    return text ? text : otherwise;
}

uint64_t json_count(const cJSON *object, const char *name, uint64_t otherwise) {
    return count_of(json_member(object, name), otherwise);
}

void json_put_count(cJSON *object, const char *name, uint64_t count) {
    cJSON_AddNumberToObject(object, name, (double)count);
}

void json_append_line(buffer *to, cJSON *value) {
    char *text = cJSON_PrintUnformatted(value);
    buffer_format(to, "%s\n", text ? text : "");
    to->failed |= !text;
    cJSON_free(text);
    cJSON_Delete(value);
}

/* What the name of a type does not tell, for it and for each type within it. */
static void put_marks(const field *type, cJSON *list) {
    cJSON_AddItemToArray(
        list, cJSON_CreateNumber(type->fixed_size * 4.0 + type->is_blank * 2 + type->required));
    for (size_t i = 0; i < type->child_count; i++)
        put_marks(&type->children[i], list);
}

static const cJSON *take_marks(field *type, const cJSON *next) {
    uint64_t marks = count_of(next, 0);
    type->required = marks & 1;
    type->is_blank = marks & 2;
    type->fixed_size = (uint32_t)(marks / 4);
    next = next ? next->next : NULL;
    for (size_t i = 0; i < type->child_count; i++)
        next = take_marks(&type->children[i], next);
    return next;
}

cJSON *columns_to_json(const field *table) {
    cJSON *list = table->type || table->child_count ? cJSON_CreateArray() : cJSON_CreateNull();
    for (size_t i = 0; i < table->child_count; i++) {
        cJSON *each = cJSON_CreateObject();
        buffer type = {0};
        type_format(&table->children[i], &type);
        cJSON_AddStringToObject(each, "name", table->children[i].name);
        cJSON_AddStringToObject(each, "type", buffer_text(&type));
        put_marks(&table->children[i], cJSON_AddArrayToObject(each, "marks"));
        cJSON_AddItemToArray(list, each);
        buffer_release(&type);
    }
    return list;
}

status columns_from_json(const cJSON *given, field *out, error *err) {
    if (!cJSON_IsArray(given))
        return STATUS_OK;
    out->type = TYPE_STRUCT;
    for (const cJSON *each = given->child; each; each = each->next) {
        const char *name = json_text(each, "name", "");
        field *added = field_add(out, name, strlen(name), TYPE_NULL);
        TRY(added ? type_parse(json_text(each, "type", ""), added, err) : FAIL_MEMORY(err));
        take_marks(added, json_first(each, "marks"));
    }
    return STATUS_OK;
}

cJSON *profile_to_json(const profile *self) {
    const evidence *known = &self->evidence;
    cJSON *out = cJSON_CreateObject();
    json_put_count(out, "seen", known->seen);
    json_put_count(out, "spelt", known->spelt);
    json_put_count(out, "whole_digits", (uint64_t)known->whole_digits);
    json_put_count(out, "scale", (uint64_t)known->scale);
    json_put_count(out, "null_words", known->null_words);
    json_put_count(out, "shape", self->shape);
    cJSON *members = self->member_count ? cJSON_AddObjectToObject(out, "members") : NULL;
    for (size_t i = 0; i < self->member_count; i++)
        cJSON_AddItemToObject(members, self->members[i]->name, profile_to_json(self->members[i]));
    if (self->item)
        cJSON_AddItemToObject(out, "item", profile_to_json(self->item));
    return out;
}

status profile_from_json(const cJSON *given, profile *out, error *err) {
    out->evidence = (evidence){
        .seen = (uint32_t)json_count(given, "seen", 0),
        .whole_digits = (int)SMALLER(json_count(given, "whole_digits", 0), INT32_MAX / 2),
        .scale = (int)SMALLER(json_count(given, "scale", 0), INT32_MAX / 2),
        .null_words = (uint32_t)json_count(given, "null_words", 0),
        .spelt = (uint32_t)json_count(given, "spelt", 0)};
    out->shape = (unsigned)json_count(given, "shape", 0);
    for (const cJSON *each = json_first(given, "members"); each && each->string;
         each = each->next) {
        profile *member = profile_member(out, each->string, strlen(each->string));
        TRY(member ? profile_from_json(each, member, err) : FAIL_MEMORY(err));
    }
    if (!json_member(given, "item"))
        return STATUS_OK;
    return profile_item(out) ? profile_from_json(json_member(given, "item"), out->item, err)
                             : FAIL_MEMORY(err);
}

static status keys_from_json(const cJSON *given, field *out, error *err) {
    TRY(columns_from_json(json_member(given, "keys"), out, err));
    return out->child_count <= LIMIT_KEYS
               ? STATUS_OK
               : FAIL(err, STATUS_DATA, "the manifest has too many partition keys");
}

cJSON *hive_to_json(const hive *self) {
    cJSON *out = cJSON_CreateObject();
    cJSON *keys = columns_to_json(&self->keys);
    size_t level = 0;
    for (cJSON *each = keys ? keys->child : NULL; each; each = each->next, level++)
        if (self->positions[level] != SIZE_MAX)
            json_put_count(each, "position", self->positions[level]);
    cJSON_AddItemToObject(out, "keys", keys);
    return out;
}

status hive_from_json(const cJSON *given, hive *out, error *err) {
    TRY(keys_from_json(given, &out->keys, err));
    const cJSON *each = json_first(given, "keys");
    for (size_t level = 0; level < out->keys.child_count; each = each->next)
        out->positions[level++] = json_count(each, "position", SIZE_MAX);
    return STATUS_OK;
}

cJSON *layout_to_json(const set_layout *self) {
    cJSON *out = cJSON_CreateObject();
    cJSON_AddItemToObject(out, "keys", columns_to_json(&self->keys));
    cJSON_AddItemToObject(out, "columns", columns_to_json(&self->old));
    cJSON_AddItemToObject(out, "binding", columns_to_json(&self->old_types));
    cJSON_AddBoolToObject(out, "keys_stored", self->keys_stored);
    return out;
}

status layout_from_json(const cJSON *given, set_layout *out, error *err) {
    out->keys_stored = cJSON_IsTrue(json_member(given, "keys_stored"));
    TRY(keys_from_json(given, &out->keys, err));
    TRY(columns_from_json(json_member(given, "columns"), &out->old, err));
    return columns_from_json(json_member(given, "binding"), &out->old_types, err);
}

cJSON *file_to_json(const listed_file *self) {
    cJSON *out = cJSON_CreateObject();
    cJSON_AddStringToObject(out, "path", self->path);
    json_put_count(out, "bytes", self->size_bytes);
    cJSON_AddStringToObject(out, "version", self->version);
    return out;
}

listed_file file_from_json(const cJSON *given) {
    return (listed_file){(char *)json_text(given, "path", ""), json_count(given, "bytes", 0),
                         (char *)json_text(given, "version", "")};
}
