/* BSON's grammar. Bytes that are read need BUFFER_PADDING after them.
 *
 * No name in this folder starts with `bson_`: the programs export their symbols, which would take
 * the place of the driver's. */
#ifndef INTO_CONVERTERS_MONGODB_BSON_ELEMENT_H
#define INTO_CONVERTERS_MONGODB_BSON_ELEMENT_H

#include "core/buffer.h"
#include "core/schema.h"
#include "core/simd.h"

#define LIMIT_DOCUMENT_BYTES (16 * MIB)
#define LIMIT_DOCUMENT_DEPTH 200 /* MongoDB's own */
#define EMPTY_DOCUMENT_BYTES 5

typedef enum element_kind {
    KIND_DOUBLE = 1,
    KIND_STRING,
    KIND_DOCUMENT,
    KIND_ARRAY,
    KIND_BINARY,
    KIND_UNDEFINED,
    KIND_OBJECT_ID,
    KIND_BOOL,
    KIND_DATE,
    KIND_NULL,
    KIND_REGEX,
    KIND_POINTER,
    KIND_CODE,
    KIND_SYMBOL,
    KIND_SCOPED_CODE,
    KIND_INT32,
    KIND_TIMESTAMP,
    KIND_INT64,
    KIND_DECIMAL,
    KIND_MAX_KEY = 0x7F,
    KIND_MIN_KEY = 0xFF,
} element_kind;

enum {
    SUBTYPE_PLAIN = 0,
    SUBTYPE_OLD_BINARY = 2,
    SUBTYPE_UUID = 4
};

/* Borrows from its document. */
typedef struct element {
    element_kind kind;
    const char *name; /* ends with a NUL */
    size_t name_size;
    const char *value;
    size_t size;
} element;

/* Where a document's or array's elements end: at its closing NUL. */
static inline const char *document_end(const char *document) {
    return document + load_32(document) - 1;
}

/* The size of a value that starts with its length, `extra` bytes being left out of that, and ends
 * with a NUL. SIZE_MAX if it is not so, or does not lie within `room`. */
static ALWAYS_INLINE size_t framed_size(const char *value, size_t room, size_t extra) {
    size_t size = load_32(value) + extra;
    return size >= EMPTY_DOCUMENT_BYTES && size <= room && !value[size - 1] ? size : SIZE_MAX;
}

/* For the kinds that element_read() does not know itself. */
size_t rare_value_size(element_kind kind, const char *value, size_t room);

/* Reads the element at `at`, which lies before `end`, and returns what follows it; NULL if it is
 * malformed. What a nested value holds is not looked at. */
static ALWAYS_INLINE const char *element_read(const char *at, const char *end, element *out) {
    uint32_t nuls = bytes16_mask((bytes16)(bytes16_load(at + 1) == 0));
    out->kind = (unsigned char)*at;
    out->name = at + 1;
    out->name_size = LIKELY(nuls) ? (size_t)__builtin_ctz(nuls) : strlen(at + 1);
    out->value = out->name + out->name_size + 1;
    if (UNLIKELY(out->value > end))
        return NULL;
    size_t room = (size_t)(end - out->value);
    switch (out->kind) {
    case KIND_STRING:
        out->size = framed_size(out->value, room, 4);
        break;
    case KIND_DOCUMENT:
    case KIND_ARRAY:
        out->size = framed_size(out->value, room, 0);
        break;
    case KIND_DOUBLE:
    case KIND_DATE:
    case KIND_INT64:
        out->size = 8;
        break;
    case KIND_INT32:
        out->size = 4;
        break;
    case KIND_NULL:
        out->size = 0;
        break;
    case KIND_OBJECT_ID:
        out->size = OBJECT_ID_BYTES;
        break;
    default:
        out->size = rare_value_size(out->kind, out->value, room);
    }
    return LIKELY(out->size <= room) ? out->value + out->size : NULL;
}

/* Whether all within a document that is `depth` levels down is well formed. Text is not checked. */
bool document_is_sound(const char *document, int depth);
/* Whether a sound document has this field. */
bool document_has(const char *document, const char *name);

/* Writing. These do not report failure one by one: ask buffer_status() after the last. */

/* Leaves room for a length, and returns its place for the call that closes the value. */
static inline size_t length_open(buffer *to) {
    size_t start = to->size;
    buffer_append(to, "\0\0\0", 4);
    return start;
}

static inline void length_set(buffer *to, size_t start, size_t length) {
    if (!to->failed)
        memcpy(to->data + start, &(uint32_t){(uint32_t)length}, 4);
}

static inline void document_close(buffer *to, size_t start) {
    buffer_append_byte(to, 0);
    length_set(to, start, to->size - start);
}

static inline void string_close(buffer *to, size_t start) {
    buffer_append_byte(to, 0);
    length_set(to, start, to->size - start - 4);
}

/* Appends an ObjectId's text. */
void object_id_print(buffer *to, const char *bytes);
/* Appends the value that the text of an annotated string spells. False if it spells none. */
MUST_USE bool annotated_parse(buffer *to, annotation kind, const char *text, size_t size);

#endif
