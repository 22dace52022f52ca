/* Columns to text. Everything that writes values as text goes through here. */
#ifndef INTO_CORE_PRINT_H
#define INTO_CORE_PRINT_H

#include "core/column.h"
#include "core/job.h"

/* Gives the column cells, unless it has them. Binary becomes base64 and nested values become JSON.
 * In the cells of a timestamp, either `T` or a space follows the date: see timestamp_set_mark().
 * A failure names the row, but leaves the column to the caller. */
MUST_USE status column_print(column *self, const job *owner, error *err);
/* As column_print(), for text that is only shown or compared: no NaN or infinity is refused. */
MUST_USE status column_print_leniently(column *self, const job *owner, error *err);
/* As column_print(), for a target that holds plain text: strings in a json column lose their
 * quotes and escapes. Call it once for a batch. */
MUST_USE status column_print_plain(column *self, const job *owner, error *err);
/* As column_print_plain(), with a note if such a string can no longer be told from another value.
 */
MUST_USE status column_print_flat(column *self, job *owner, error *err);

/* Appends the bytes, which need BUFFER_PADDING after them, as base64. */
void print_base64(buffer *to, const char *data, size_t size);

/* Writes two lower-case digits for each byte, and returns their end. */
char *print_hexadecimal(char *to, const char *bytes, size_t count);
/* Appends the usual text of the UUID_BYTES bytes. */
void print_uuid(buffer *to, const char *bytes);

/* Chooses what stands between date and time, in a copy of a timestamp's cell. */
static inline void timestamp_set_mark(char *text, char mark) {
    if (LIKELY(is_digit(*text)))
        text[10] = mark;
}

/* Appends each row of a nested column as JSON, followed by `after`, which has at most 8 bytes.
 * `cells`, unless NULL, gets the place of each row's text, and null rows are then left out. */
MUST_USE status json_print_rows(column *self, const job *owner, const char *after, buffer *to,
                                cell *cells, error *err);

#endif
