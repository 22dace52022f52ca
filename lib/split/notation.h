/* What the steps hand to each other, as JSON. The readers take NULL, and never trust a value. */
#ifndef INTO_LIB_SPLIT_NOTATION_H
#define INTO_LIB_SPLIT_NOTATION_H

#include <cjson/cJSON.h>

#include "converters/files/layout.h"
#include "converters/text/profile.h"

static inline const cJSON *json_member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* The first item of a member that is an array or an object. */
static inline const cJSON *json_first(const cJSON *object, const char *name) {
    return json_member(object, name) ? json_member(object, name)->child : NULL;
}

const char *json_text(const cJSON *object, const char *name, const char *otherwise);
uint64_t json_count(const cJSON *object, const char *name, uint64_t otherwise);
void json_put_count(cJSON *object, const char *name, uint64_t count);
/* Appends the value and a line end, and deletes the value. */
void json_append_line(buffer *to, cJSON *value);

/* Each reader fills what is zeroed. Unlike a user's schema, these lose nothing. */
cJSON *columns_to_json(const field *table);
MUST_USE status columns_from_json(const cJSON *given, field *out, error *err);
cJSON *profile_to_json(const profile *self);
MUST_USE status profile_from_json(const cJSON *given, profile *out, error *err);
cJSON *hive_to_json(const hive *self);
MUST_USE status hive_from_json(const cJSON *given, hive *out, error *err);
cJSON *layout_to_json(const set_layout *self);
MUST_USE status layout_from_json(const cJSON *given, set_layout *out, error *err);
cJSON *file_to_json(const listed_file *self);
/* The result borrows its text. */
listed_file file_from_json(const cJSON *given);

#endif
