#include "core/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/memory.h"

#define KEPT_BYTES (4 * MIB)

bool buffer_grow(buffer *bytes, size_t extra) {
    char *data = NULL;
    size_t capacity = 0;
    if (extra < SIZE_MAX / 4) {
        /* Large buffers grow by less, since their spare room counts against the budget. */
        size_t step = bytes->capacity < MIB ? bytes->capacity : bytes->capacity / 4;
        capacity = LARGER(bytes->size + extra, bytes->capacity + step);
        data = memory_resize(bytes->data, capacity + BUFFER_PADDING, 1);
    }
    if (!data) {
        bytes->failed = true;
        return false;
    }
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

bool buffer_reserve_large(buffer *bytes, size_t capacity) {
    if (bytes->data && capacity <= bytes->capacity)
        return true;
    if (!bytes->size)
        buffer_release(bytes);
    bool is_large = bytes->capacity >= LARGE_PAGE_BYTES;
    char *data = is_large ? memory_resize(bytes->data, 1, capacity + BUFFER_PADDING)
                          : memory_new_large(capacity + BUFFER_PADDING);
    if (!data)
        return false;
    if (bytes->data && !is_large) {
        memcpy(data, bytes->data, bytes->size);
        memory_free(bytes->data);
    }
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

void buffer_append_repeated(buffer *bytes, char byte, size_t count) {
    if (!buffer_reserve(bytes, count))
        return;
    memset(bytes->data + bytes->size, byte, count);
    bytes->size += count;
}

void buffer_append_quoted(buffer *bytes, const char *text, size_t size, char quote) {
    buffer_append_byte(bytes, quote);
    for (const char *found; (found = memchr(text, quote, size));) {
        size_t taken = (size_t)(found - text) + 1;
        buffer_append(bytes, text, taken);
        buffer_append_byte(bytes, quote);
        text += taken;
        size -= taken;
    }
    buffer_append(bytes, text, size);
    buffer_append_byte(bytes, quote);
}

void buffer_format(buffer *bytes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0 || !buffer_reserve(bytes, (size_t)size))
        return;
    va_start(arguments, format);
    vsnprintf(bytes->data + bytes->size, (size_t)size + 1, format, arguments);
    va_end(arguments);
    bytes->size += (size_t)size;
}

const char *buffer_text(buffer *bytes) {
    if (!buffer_reserve(bytes, 0) || bytes->failed)
        return "";
    bytes->data[bytes->size] = '\0';
    return bytes->data;
}

void buffer_reset(buffer *bytes) {
    if (bytes->capacity > KEPT_BYTES)
        buffer_release(bytes);
    bytes->size = 0;
    bytes->failed = false;
}

void buffer_release(buffer *bytes) {
    memory_free(bytes->data);
    *bytes = (buffer){0};
}
