#include "converters/files/hive.h"

#include <limits.h>
#include <stdlib.h>

#include "converters/folder/paths.h"
#include "converters/text/evidence.h"
#include "core/parse.h"
#include "core/utf8.h"

#define NULL_NAME "__HIVE_DEFAULT_PARTITION__"
#define WAY_OUT "To take the folders as they are, add --no-hive."

/* A part of a name, unescaped. It has the padding that parsing needs. */
typedef struct plain_text {
    size_t size;
    char data[NAME_MAX + 1 + BUFFER_PADDING];
} plain_text;

typedef struct pair {
    plain_text key;
    plain_text value;
    bool is_null;
} pair;

static void unescape(const char *text, const char *end, plain_text *out) {
    for (out->size = 0; text < end && out->size < NAME_MAX;)
        out->data[out->size++] = percent_take(&text, end);
    memset(out->data + out->size, 0, BUFFER_PADDING);
}

/* Steps over the next folder of the path that is a partition. False if there is none. */
static bool next_pair(const char **path, pair *out) {
    for (const char *slash; (slash = strchr(*path, '/'));) {
        const char *start = *path;
        const char *mark = memchr(start, '=', (size_t)(slash - start));
        *path = slash + 1;
        if (!mark || mark == start)
            continue;
        unescape(start, mark, &out->key);
        unescape(mark + 1, slash, &out->value);
        out->is_null = starts_with(mark + 1, NULL_NAME "/");
        return true;
    }
    return false;
}

static bool is_text(const plain_text *self) {
    return utf8_valid_size(self->data, self->size, SIMD_PORTABLE) == self->size;
}

status hive_append_value(column *to, const char *path, error *err) {
    const field *type = to->field;
    pair found;
    bool has_key = false;
    while (!has_key && next_pair(&path, &found))
        has_key = !strcmp(found.key.data, type->name);
    const plain_text *value = &found.value;
    if (!has_key || found.is_null ||
        (!type_is_bytes(type->type) &&
         (!value->size || evidence_add_null_word(&(evidence){0}, value->data, value->size)))) {
        column_append_nulls(to, 1);
    } else if (type_is_nested(type->type) ||
               !column_append_parsed(to, value->data, value->size, PARSE_ASKED)) {
        error_at_column(err, type->name);
        return value_refuse(type, value->data, value->size, err);
    }
    return column_status(to, err);
}

static status find_key(hive *self, const plain_text *name, size_t *level, error *err) {
    if (strlen(name->data) != name->size || !is_text(name))
        return FAIL(err, STATUS_DATA, "the key of a partition is no name in UTF-8");
    const field *known = field_find(&self->keys, name->data);
    *level = known ? (size_t)(known - self->keys.children) : self->keys.child_count;
    if (known)
        return STATUS_OK;
    if (*level == LIMIT_KEYS)
        return FAIL(err, STATUS_LIMIT, "the folders have more than %d partition keys", LIMIT_KEYS);
    self->positions[*level] = SIZE_MAX;
    return field_add(&self->keys, name->data, name->size, TYPE_NULL) ? STATUS_OK : FAIL_MEMORY(err);
}

static status observe_path(hive *self, const char *path, evidence *seen, error *err) {
    bool met[LIMIT_KEYS] = {0};
    for (pair each; next_pair(&path, &each);) {
        size_t level;
        TRY(find_key(self, &each.key, &level, err));
        if (met[level] || !is_text(&each.value))
            return FAIL(err, STATUS_DATA,
                        met[level] ? "the partition key '%s' comes twice"
                                   : "the value of the partition key '%s' is not UTF-8",
                        excerpt_of(each.key.data, each.key.size).text);
        met[level] = true;
        if (!each.is_null && each.value.size)
            evidence_add_cell(&seen[level], SYNTAX_PLAIN, each.value.data, each.value.size,
                              &(token){0});
    }
    return STATUS_OK;
}

/* Takes the marker if it is that of this level. Sets `*declared` for the key that it names. */
static status read_marker(hive *self, const char *name, size_t wanted_level, bool adds,
                          bool *declared, error *err) {
    char *at;
    if (strtoul(name + strlen(MARKER_START), &at, 10) != wanted_level || *at != '.')
        return STATUS_OK;
    size_t position = strtoul(at + 1, &at, 10);
    const char *dot = *at == '.' ? strchr(at + 1, '.') : NULL;
    if (!dot)
        return STATUS_OK;
    plain_text type_text;
    plain_text key;
    unescape(at + 1, dot, &type_text);
    unescape(dot + 1, dot + strlen(dot), &key);
    if (!adds && !field_find(&self->keys, key.data))
        return STATUS_OK;
    size_t level;
    field type = {0};
    TRY(find_key(self, &key, &level, err));
    self->positions[level] = position;
    declared[level] = !type_parse(type_text.data, &type, &(error){0});
    status result =
        declared[level] ? field_set_type(&self->keys.children[level], &type, err) : STATUS_OK;
    field_release(&type);
    return result;
}

/* Fails at the first file whose value the key's type cannot hold. */
static status check_values(const field *key, const listing *found, error *err) {
    column scratch = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < found->count; i++) {
        result = column_renew(&scratch, key, err);
        if (!result)
            result = hive_append_value(&scratch, listing_below(found, i), err);
        if (result)
            error_at_place(err, found->files[i].path);
    }
    column_release(&scratch);
    return result;
}

/* The user's word counts first, then a marker's unless folders were added that belie it. */
static status choose_type(field *key, bool declared, const evidence *seen, const listing *found,
                          const reading *context, error *err) {
    const field *pin = pin_find(context->pins, "", key->name);
    if (pin) {
        TRY(field_set_type(key, pin, err));
        key->required = false;
        return check_values(key, found, err);
    }
    if (!declared || check_values(key, found, &(error){0})) {
        field inferred = evidence_type(seen, SYNTAX_PLAIN);
        TRY(field_set_type(key, &inferred, err));
        if (check_values(key, found, &(error){0}))
            TRY(field_set_type(key, &(field){.type = TYPE_STRING}, err));
    }
    if (seen->null_words && !type_is_bytes(key->type))
        job_note(
            context->job,
            "%s is read as null in the partition key '%s'; --type COLUMN=string keeps it as text",
            null_word_at(__builtin_ctz(seen->null_words)),
            excerpt_of(key->name, strlen(key->name)).text);
    return STATUS_OK;
}

status hive_read(hive *self, const listing *found, const reading *context, error *err) {
    evidence seen[LIMIT_KEYS] = {0};
    bool declared[LIMIT_KEYS] = {0};
    self->keys.type = TYPE_STRUCT;
    for (size_t i = 0; i < found->count; i++) {
        status result = observe_path(self, listing_below(found, i), seen, err);
        if (!result)
            continue;
        error_at_place(err, found->files[i].path);
        error_hint(err, WAY_OUT);
        return result;
    }
    /* A data set without rows has no partitions, so only its markers know the keys. */
    for (size_t level = 0; level < LIMIT_KEYS; level++)
        for (const char *name = NULL; (name = next_name(&found->markers, name));)
            TRY(read_marker(self, name, level, found->is_folder, declared, err));
    for (size_t level = 0; level < self->keys.child_count; level++)
        TRY(choose_type(&self->keys.children[level], declared[level], &seen[level], found, context,
                        err));
    return STATUS_OK;
}

void hive_release(hive *self) {
    field_release(&self->keys);
}

/* Letters and digits stay, as do the bytes in `kept`. */
static void escape(buffer *to, const char *text, size_t size, const char *kept, bool caseless,
                   bool hides_first) {
    for (size_t i = 0; i < size; i++) {
        char byte = text[i];
        bool has_case = (byte >= 'A' && byte <= 'Z') || (unsigned char)byte >= 0x80;
        bool stays = has_case ? !caseless
                              : is_digit(byte) || (byte >= 'a' && byte <= 'z') ||
                                    (byte && strchr(kept, byte));
        if (stays && (i || !hides_first))
            buffer_append_byte(to, byte);
        else
            buffer_format(to, "%%%02X", (unsigned char)byte);
    }
}

void hive_name_folder(buffer *to, const char *key, const char *text, size_t size, bool caseless) {
    /* Other readers pass over a folder that starts like a hidden one. */
    escape(to, key, strlen(key), "-_.", false, *key == '_' || *key == '.');
    buffer_append_byte(to, '=');
    if (text)
        escape(to, text, size, "-_.", caseless,
               spells(text, size, NULL_NAME) || spells(text, size, "null"));
    else
        buffer_append_text(to, NULL_NAME);
}

void hive_name_marker(buffer *to, size_t level, size_t position, const field *key) {
    buffer type = {0};
    type_format(key, &type);
    buffer_format(to, MARKER_START "%zu.%zu.", level, position);
    escape(to, type.data, type.size, "-_", false, false);
    buffer_append_byte(to, '.');
    escape(to, key->name, strlen(key->name), "-_", false, false);
    to->failed |= type.failed;
    buffer_release(&type);
}
