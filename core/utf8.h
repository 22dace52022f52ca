/* Checking and making UTF-8. */
#ifndef INTO_CORE_UTF8_H
#define INTO_CORE_UTF8_H

#include "core/simd.h"

struct column;

/* The size of the character at `text`, or 0 if the bytes are not one. `size` is at least 1. */
size_t utf8_character_size(const char *text, size_t size);
/* The same, but also 0 for a control character, which must not reach a terminal. */
size_t utf8_printable_size(const char *text, size_t size);
/* Puts a question mark in the place of each byte that is not. */
void utf8_make_printable(char *text);
/* How many bytes from the start are whole, valid characters. Needs no padding. */
size_t utf8_valid_size(const char *text, size_t size, simd_level level);
/* The first of `count` rows of a column of bytes that is not valid, or `count`. */
size_t utf8_find_invalid(const struct column *values, size_t count, simd_level level);
/* The characters of valid text. */
static inline size_t utf8_count(const char *text, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += (text[i] & 0xC0) != 0x80;
    return count;
}

/* Writes up to four bytes and returns their end. */
char *utf8_encode(char *to, uint32_t code_point);
/* The code point of a valid character of that size. */
static inline uint32_t utf8_decode(const char *text, size_t size) {
    uint32_t point = (uint8_t)*text & (size == 1 ? 0x7FU : 0x7FU >> size);
    for (size_t i = 1; i < size; i++)
        point = point << 6 | (text[i] & 0x3F);
    return point;
}

#endif
