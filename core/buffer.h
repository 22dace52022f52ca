/* Owned, growing bytes. A zeroed buffer is empty and ready. */
#ifndef INTO_CORE_BUFFER_H
#define INTO_CORE_BUFFER_H

#include "core/error.h"

/* This many bytes past the capacity may be read and scribbled on, so that hot loops can move
 * whole vectors without minding the end. */
#define BUFFER_PADDING 64

typedef struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed; /* some growth was refused, so bytes are missing; buffer_status() tells */
} buffer;

MUST_USE bool buffer_grow(buffer *bytes, size_t extra);

/* Makes room for `extra` more bytes. After success `data` is not NULL. */
MUST_USE static inline bool buffer_reserve(buffer *bytes, size_t extra) {
    return LIKELY(bytes->data && extra <= bytes->capacity - bytes->size) ||
           buffer_grow(bytes, extra);
}

/* Makes the capacity at least this, with memory_new_large(). */
MUST_USE bool buffer_reserve_large(buffer *bytes, size_t capacity);

/* Sets the size. Old bytes are kept and new ones are not zeroed. */
MUST_USE static inline bool buffer_resize(buffer *bytes, size_t size) {
    if (!buffer_reserve(bytes, size > bytes->size ? size - bytes->size : 0))
        return false;
    bytes->size = size;
    return true;
}

/* Appends do not report failure one by one: ask buffer_status() after the last. */
static inline void buffer_append(buffer *bytes, const void *data, size_t size) {
    if (buffer_reserve(bytes, size) && size) {
        memcpy(bytes->data + bytes->size, data, size);
        bytes->size += size;
    }
}

static inline void buffer_append_byte(buffer *bytes, char byte) {
    buffer_append(bytes, &byte, 1);
}

static inline void buffer_append_text(buffer *bytes, const char *text) {
    buffer_append(bytes, text, strlen(text));
}

void buffer_append_repeated(buffer *bytes, char byte, size_t count);
/* Appends the bytes between two `quote`s, doubling those within, as CSV and SQL do. */
void buffer_append_quoted(buffer *bytes, const char *text, size_t size, char quote);
PRINTF_LIKE(2) void buffer_format(buffer *bytes, const char *format, ...);

MUST_USE static inline status buffer_status(const buffer *bytes, error *err) {
    return UNLIKELY(bytes->failed) ? FAIL_MEMORY(err) : STATUS_OK;
}

/* The bytes as a C string, valid until the next change; "" after a failure. */
const char *buffer_text(buffer *bytes);
/* Empties the buffer for reuse. Room that only an outsized value needed is given back. */
void buffer_reset(buffer *bytes);
void buffer_release(buffer *bytes);

static inline void buffer_swap(buffer *a, buffer *b) {
    buffer was_a = *a;
    *a = *b;
    *b = was_a;
}

/* For loops that write through a pointer of their own: returns `cursor`, or where it has moved
 * to, with room for `extra` bytes after it; NULL if there is no memory. */
static ALWAYS_INLINE char *buffer_room(buffer *bytes, char *cursor, size_t extra) {
    if (LIKELY(cursor + extra <= bytes->data + bytes->capacity))
        return cursor;
    bytes->size = (size_t)(cursor - bytes->data);
    return buffer_grow(bytes, extra) ? bytes->data + bytes->size : NULL;
}

/* Copies in whole vectors, so both sides need padding. Returns the end of the copy. */
static ALWAYS_INLINE char *copy_padded(char *to, const char *from, size_t size) {
    memcpy(to, from, 32);
    for (size_t at = 32; UNLIKELY(at < size); at += 32)
        memcpy(to + at, from + at, 32);
    return to + size;
}

#endif
