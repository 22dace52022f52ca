/* Columns in Arrow's layout. A batch is a struct column whose children are the table's columns.
 *
 * Beyond Arrow's rules: offsets start at 0, a null string or list is empty, and the children of a
 * null struct are null. A null's value is arbitrary.
 *
 * A column may also carry its values as text, in `cells`. At the graph's node `fields`, strings
 * and json have nothing else, and other columns have cells only if the source's spelling is fit
 * to be written again. At the node `batches` there are values only. */
#ifndef INTO_CORE_COLUMN_H
#define INTO_CORE_COLUMN_H

#include "core/schema.h"

/* Offsets and cells count in 31 bits, so no buffer of a batch may pass this. */
#define LIMIT_COLUMN_BYTES ((size_t)INT32_MAX)

typedef struct cell {
    uint32_t start;
    int32_t size; /* CELL_NULL, or bytes */
} cell;

#define CELL_NULL (-1)

typedef struct column {
    const field *field; /* borrowed */
    size_t length;
    size_t null_count;
    buffer validity; /* a set bit for each value; meaningless while `null_count` is 0 */
    buffer offsets;  /* `length` + 1 int32 for bytes, lists and maps */
    buffer values;
    size_t child_count;
    struct column *children;

    const char *text; /* what the cells point into, borrowed and padded; NULL without cells */
    buffer cells;
    buffer printed;  /* holds the text when the column made it itself */
    bool cells_only; /* `length` is set, but validity, offsets and values are not */
} column;

typedef column batch;

/* Makes an empty column. Release it also after a failure. A zeroed column may be released. */
MUST_USE status column_init(column *self, const field *type, error *err);
/* Does not look at the field, which may be gone by now. */
void column_release(column *self);
/* Empties it and its children, and keeps their room. */
void column_reset(column *self);
/* Resets the column, or initialises it if it is still zeroed. */
MUST_USE status column_renew(column *self, const field *type, error *err);
/* Trades the contents of two columns of one type. Each keeps its field. */
void column_swap(column *a, column *b);
/* Bytes in use, with the children's. */
size_t column_size_bytes(const column *self);

static inline bool bit_get(const char *bits, size_t index) {
    return bits[index / 8] >> index % 8 & 1;
}

static inline void bit_set(char *bits, size_t index, bool value) {
    bits[index / 8] = (char)((bits[index / 8] & ~(1 << index % 8)) | value << index % 8);
}

static inline bool column_is_null(const column *self, size_t row) {
    return self->null_count && !bit_get(self->validity.data, row);
}

static inline int32_t *column_offsets(const column *self) {
    return (int32_t *)self->offsets.data;
}

static inline cell *column_cells(const column *self) {
    return (cell *)self->cells.data;
}

/* The value of a string, binary or json column. */
static inline const char *column_bytes(const column *self, size_t row, size_t *size) {
    const int32_t *offsets = column_offsets(self);
    *size = (size_t)(offsets[row + 1] - offsets[row]);
    return self->values.data + offsets[row];
}

/* The value of an integer, decimal, date or other time column, whatever its width. */
int128 column_integer(const column *self, size_t row);

/* Filling a column at once: this sizes validity, and offsets or fixed-width values, for `length`
 * rows. Write them, then set `null_count`. Validity starts all set; the rest is not zeroed. */
MUST_USE status column_resize(column *self, size_t length, error *err);

/* Filling a column row by row. These do not report failure one by one: ask column_status() before
 * the rows are read. */
void column_append_nulls(column *self, size_t count);
void column_append_bool(column *self, bool value);
/* `value` points at type_width() bytes. */
void column_append_fixed(column *self, const void *value);
void column_append_bytes(column *self, const char *data, size_t size);
/* Ends a row of a list, map or struct, after its items or members went into the children. */
void column_append_nested(column *self);
/* Appends rows of a column of the same type, which must have values. */
void column_append_range(column *self, const column *from, size_t start, size_t count);
void column_append_rows(column *self, const column *from, const uint32_t *rows, size_t count);
MUST_USE status column_status(const column *self, error *err);

/* Sets validity and `null_count` by the cells that are null. */
MUST_USE status column_validity_from_cells(column *self, error *err);
/* From `fields` to `batches`: copies text that only cells point at, and forgets all cells. */
MUST_USE status column_gather(column *self, error *err);
/* Gathers `from`, and makes `self`, which is zeroed or of the same type, a copy of it. */
MUST_USE status column_copy(column *self, column *from, error *err);
/* Appends a column that has values, for a scratch file. */
void column_pack(const column *self, buffer *to);
/* Replaces the rows of a column of the same type, and returns the end of the packed bytes. Ask
 * column_status() afterwards. */
const char *column_unpack(column *self, const char *from);
/* The row of a list or map that holds item `item` of its child. */
size_t column_row_of_item(const column *self, size_t item);

#endif
