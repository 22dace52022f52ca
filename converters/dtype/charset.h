/* The encoding of text that lies between binary values, and so is converted value by value. */
#ifndef INTO_CONVERTERS_DTYPE_CHARSET_H
#define INTO_CONVERTERS_DTYPE_CHARSET_H

#include <iconv.h>

#include "core/column.h"
#include "core/job.h"

/* For one thread at a time. A zeroed one may be closed. */
typedef struct charset {
    job *job;
    const char *name;  /* borrowed */
    iconv_t converter; /* NULL for UTF-8 */
    bool keeps_ascii;
    /* Drops, with a note, the first bytes of a character at which a value was cut off. */
    bool mends_cuts;
    buffer spare;
} charset;

/* A NULL `name` is UTF-8. It does nothing if the charset is open already. */
MUST_USE status charset_open(charset *self, job *owner, const char *name, error *err);
/* Appends the text as UTF-8. */
MUST_USE status charset_append(charset *self, const char *text, size_t size, buffer *to,
                               error *err);
/* Turns the bytes of a column into UTF-8. A failure names the row. */
MUST_USE status charset_decode(charset *self, column *values, error *err);
void charset_close(charset *self);

#endif
