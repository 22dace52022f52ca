/* Raw columns (see dictionary.h) to typed ones and back. Any thread. */
#ifndef INTO_CONVERTERS_READSTAT_CELLS_H
#define INTO_CONVERTERS_READSTAT_CELLS_H

#include "converters/readstat/dictionary.h"

/* Sets the type of a field that has none yet. A `time` of TYPE_NULL means a plain value. */
void cells_type(const variable *about, type_id time, field *to);

/* These fill an empty column, and may take the raw one's buffers. */
MUST_USE status cells_read_text(const dictionary *about, charset *encoding, column *raw, column *to,
                                error *err);
MUST_USE status cells_read_labels(const dictionary *about, const variable *of, charset *encoding,
                                  const column *raw, column *to, error *err);
/* `needed` is the column's type if that holds all values; otherwise it is a wider one, and the
 * column is not filled. */
MUST_USE status cells_read_numbers(job *owner, meaning counts, column *raw, column *to,
                                   type_id *needed, error *err);

/* What a target holds. */
typedef struct capacity {
    job *job;
    file_kind kind;
    size_t text_bytes;
    bool fills_nulls;
    bool trims;
} capacity;

/* Fills an empty raw column from text, or from integers, floats, booleans or times, or refuses a
 * value by its row. */
MUST_USE status cells_write(const capacity *room, const meaning *counts, column *from, column *raw,
                            error *err);

#endif
