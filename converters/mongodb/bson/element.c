#include "converters/mongodb/bson/element.h"

#include "core/parse.h"
#include "core/print.h"

static size_t regex_size(const char *value, size_t room) {
    size_t pattern_size = strnlen(value, room) + 1;
    return pattern_size >= room
               ? SIZE_MAX
               : pattern_size + strnlen(value + pattern_size, room - pattern_size) + 1;
}

static size_t scoped_code_size(const char *value, size_t room) {
    size_t size = framed_size(value, room, 0);
    size_t code_size = size == SIZE_MAX ? SIZE_MAX : framed_size(value + 4, size - 4, 4);
    if (code_size == SIZE_MAX)
        return SIZE_MAX;
    size_t rest = size - 4 - code_size;
    return framed_size(value + 4 + code_size, rest, 0) == rest ? size : SIZE_MAX;
}

static size_t binary_size(const char *value) {
    size_t size = load_32(value);
    /* The old subtype says its length a second time. */
    bool agrees = value[4] != SUBTYPE_OLD_BINARY || (size_t)load_32(value + 5) + 4 == size;
    return agrees ? size + 5 : SIZE_MAX;
}

size_t rare_value_size(element_kind kind, const char *value, size_t room) {
    switch (kind) {
    case KIND_BOOL:
        return (unsigned char)*value <= 1 ? 1 : SIZE_MAX;
    case KIND_UNDEFINED:
    case KIND_MIN_KEY:
    case KIND_MAX_KEY:
        return 0;
    case KIND_TIMESTAMP:
        return 8;
    case KIND_DECIMAL:
        return 16;
    case KIND_BINARY:
        return binary_size(value);
    case KIND_CODE:
    case KIND_SYMBOL:
        return framed_size(value, room, 4);
    case KIND_POINTER: {
        size_t size = framed_size(value, room, 4);
        return size == SIZE_MAX ? size : size + OBJECT_ID_BYTES;
    }
    case KIND_REGEX:
        return regex_size(value, room);
    case KIND_SCOPED_CODE:
        return scoped_code_size(value, room);
    default:
        return SIZE_MAX;
    }
}

bool document_is_sound(const char *document, int depth) {
    if (depth > LIMIT_DOCUMENT_DEPTH)
        return false;
    element each;
    for (const char *at = document + 4, *end = document_end(document); at < end;) {
        if (!(at = element_read(at, end, &each)))
            return false;
        const char *inner = each.kind == KIND_DOCUMENT || each.kind == KIND_ARRAY ? each.value
                            : each.kind == KIND_SCOPED_CODE
                                ? each.value + 8 + load_32(each.value + 4)
                                : NULL;
        if (inner && !document_is_sound(inner, depth + 1))
            return false;
    }
    return true;
}

bool document_has(const char *document, const char *name) {
    element each;
    for (const char *at = document + 4, *end = document_end(document);
         at < end && (at = element_read(at, end, &each));)
        if (!strcmp(each.name, name))
            return true;
    return false;
}

void object_id_print(buffer *to, const char *bytes) {
    size_t start = to->size;
    if (buffer_resize(to, start + 2 * (size_t)OBJECT_ID_BYTES))
        print_hexadecimal(to->data + start, bytes, OBJECT_ID_BYTES);
}

bool annotated_parse(buffer *to, annotation kind, const char *text, size_t size) {
    char value[5 + UUID_BYTES] = {UUID_BYTES, 0, 0, 0, SUBTYPE_UUID};
    bool is_uuid = kind == ANNOTATION_UUID;
    bool spelt = is_uuid ? parse_uuid(value + 5, text, size)
                         : parse_hexadecimal(value, OBJECT_ID_BYTES, text, size);
    buffer_append(to, value, is_uuid ? sizeof value : OBJECT_ID_BYTES);
    return spelt;
}
