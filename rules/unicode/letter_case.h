/* Letter case beyond ASCII. It is a module, so that utf8proc is loaded only for text that needs it.
 */
#ifndef INTO_RULES_UNICODE_LETTER_CASE_H
#define INTO_RULES_UNICODE_LETTER_CASE_H

#include "core/buffer.h"

typedef enum letter_case {
    CASE_LOWER,
    CASE_UPPER,
    CASE_CAPITAL, /* the first character in title case, and the rest in lower */
    CASE_TITLE,   /* that for each run of letters */
} letter_case;

typedef struct letter_case_ops {
    /* Appends valid UTF-8 in that case. One character may become several, as ß does SS. */
    void (*convert)(const char *text, size_t size, letter_case wanted, buffer *to);
} letter_case_ops;

extern const letter_case_ops unicode_case;

#endif
