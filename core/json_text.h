/* The pieces of JSON's grammar, for row data. Text that is read needs BUFFER_PADDING after it. */
#ifndef INTO_CORE_JSON_TEXT_H
#define INTO_CORE_JSON_TEXT_H

#include "core/buffer.h"
#include "core/simd.h"

/* Where and why a text is not JSON. */
typedef struct json_fault {
    const char *at;
    const char *why;
} json_fault;

/* Records the fault and gives NULL, which is how the functions below fail. */
static inline const char *json_fail(json_fault *fault, const char *at, const char *why) {
    *fault = (json_fault){at, why};
    return NULL;
}

static inline bool json_is_space(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline const char *json_skip_space(const char *at, const char *end) {
    while (at < end && json_is_space(*at))
        at++;
    return at;
}

/* A bit for each quote, backslash or control character among the 32 bytes at `at`. */
static ALWAYS_INLINE uint32_t json_specials(const char *at) {
    bytes16 low = bytes16_load(at);
    bytes16 high = bytes16_load(at + 16);
    /* Flipping bit 1 puts the quote right above the control characters. */
    return bytes16_mask((bytes16)(((low ^ 2) <= 0x20) | (low == '\\'))) |
           bytes16_mask((bytes16)(((high ^ 2) <= 0x20) | (high == '\\'))) << 16;
}

/* Reads a string from just after its opening quote, and returns what follows the closing one.
 * Unless `*to` is NULL, the text is written there, unescaped, and `*to` moves to its end. That
 * needs room for as many bytes as are read, and padding. */
const char *json_read_string(const char *at, const char *end, char **to, json_fault *fault);
/* Steps over a number, true, false or null; also over NaN and Infinity, which Python writes. */
const char *json_skip_scalar(const char *at, const char *end, json_fault *fault);
/* Checks one value, appends it to `to` (unless NULL) without white space, and returns its end. */
const char *json_copy_value(const char *at, const char *end, buffer *to, json_fault *fault);
/* Appends the text as a TYPE_JSON value. False, with nothing appended, unless it is one JSON
 * value. It must be valid UTF-8 already. */
MUST_USE bool json_minify(const char *text, size_t size, buffer *to);

/* Appends the text in quotes, with escapes. Needs no padding. */
void json_append_string(buffer *to, const char *text, size_t size);
/* The same, and faster, for text that has padding. */
void json_append_padded(buffer *to, const char *text, size_t size, simd_level simd);

#endif
