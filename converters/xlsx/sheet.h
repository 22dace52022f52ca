/* The rows of a sheet, one after the other, with each value as text. */
#ifndef INTO_CONVERTERS_XLSX_SHEET_H
#define INTO_CONVERTERS_XLSX_SHEET_H

#include "converters/xlsx/strings.h"
#include "converters/xlsx/value.h"

typedef struct sheet_cell {
    cell text;
    uint32_t row; /* free for the use of whoever copies it */
    uint16_t column;
    uint8_t kind; /* a cell_kind */
} sheet_cell;

/* What a note tells of. */
typedef struct sighting {
    uint64_t count;
    cell_place first;
} sighting;

static inline void sighting_add(sighting *self, cell_place where, uint64_t count) {
    self->first = self->count ? self->first : where;
    self->count += count;
}

typedef struct sheet {
    workbook book;
    styles styles;
    shared_strings strings;
    cell_range range; /* cells outside it are passed over */
    bool drops_errors;
    buffer asked; /* a shown_as in a byte for each column, for numbers whose format is no time's */

    const sheet_entry *entry;
    xml_stream xml;
    bool ended;
    uint32_t next_row;

    /* The latest row. A tab follows the text of each cell. */
    uint32_t row;
    buffer text;
    buffer cells;   /* those with a value */
    bool has_cells; /* with a value or not */
    bool is_hidden;

    sighting errors;
    sighting uncomputed;
} sheet;

/* Reads what the sheets of `book`, which is set already, share. */
MUST_USE status sheet_prepare(sheet *self, error *err);
/* Goes to the start of a sheet's rows. Any earlier sheet is left. */
MUST_USE status sheet_start(sheet *self, const sheet_entry *entry, error *err);
/* Sets the latest row, or `ended`. */
MUST_USE status sheet_next_row(sheet *self, error *err);
/* Passes over the remaining rows, checks the part, and appends a cell_range for each merged cell.
 */
MUST_USE status sheet_finish(sheet *self, buffer *merged, error *err);
/* A zeroed sheet may be released. */
void sheet_release(sheet *self);

static inline size_t sheet_cell_count(const buffer *cells) {
    return cells->size / sizeof(sheet_cell);
}

static inline sheet_cell *sheet_cell_at(const buffer *cells, size_t index) {
    return (sheet_cell *)cells->data + index;
}

/* Copies the latest row to the end of others, and marks its cells with `row`. */
void sheet_copy_row(const sheet *self, uint32_t row, buffer *text, buffer *cells);

#endif
