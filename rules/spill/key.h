/* Values as keys: bytes that memcmp() puts in the values' order, and that are the same only for
 * values that count as the same. No key is the start of another, so they can be strung together.
 *
 * Zero has one key whatever its sign, and NaN has one, which goes between the numbers and null.
 * Text is ordered by code point, and nested values item by item. */
#ifndef INTO_RULES_SPILL_KEY_H
#define INTO_RULES_SPILL_KEY_H

#include "core/column.h"

/* A key starts with one of these. A value's is followed by the value. */
enum {
    KEY_NULL_FIRST = 0,
    KEY_VALUE = 1,
    KEY_NULL_LAST = 2,
};

/* With `by_value`, this follows a word that says all about its value. */
#define KEY_EXACT 0x80

typedef struct key_style {
    bool descending;  /* does not move NaN and null */
    bool nulls_first; /* and NaN after them */
    bool by_value;    /* the same key in every type that key_types_match() allows */
} key_style;

/* Appends the key of one row. */
void key_append(buffer *to, const column *from, size_t row, key_style style);

/* Two short cuts for whole columns, where rows that are not null have a simple key. */

/* True if it is KEY_VALUE, the bytes of `words[row]` and, with `by_value`, KEY_EXACT. */
bool key_words(const column *from, key_style style, uint64_t *words);
/* True if it is KEY_VALUE, then the bytes and a NUL, which are all inverted if descending. */
bool key_is_plain_text(const column *from);

/* Whether a key tells its value to the bit, which that of a float does not. */
bool key_is_reversible(type_id type);
/* Fills an empty column from `count` keys of such a type, which have a zeroed style and lie in
 * padded bytes. Each cursor is left after its key. */
MUST_USE status key_decode(const char **cursors, size_t count, column *to, error *err);

/* Whether values of the two types can be equal: any numbers, dates with timestamps, and so on. */
bool key_types_match(const field *a, const field *b);

#endif
