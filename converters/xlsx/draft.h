/* A workbook of one sheet, which libxlsxwriter makes in scratch files. The rows that it has written
 * are kept apart from the rest, since it would take longer to compress them than to write them. */
#ifndef INTO_CONVERTERS_XLSX_DRAFT_H
#define INTO_CONVERTERS_XLSX_DRAFT_H

#include <stdio.h>

#include "converters/xlsx/cells.h"

#define ROWS_START "<sheetData>"
#define ROWS_END "</sheetData>"

/* Zeroed, it may be closed. */
typedef struct draft {
    struct lxw_workbook *book;
    struct lxw_worksheet *sheet;
    struct lxw_format *formats[STYLE_COUNT];
    bool has_file;
    int descriptor;
    FILE *rows_file;
    bool has_cells;
    bool needs_mending;
    buffer widths; /* in a byte for each of the sheet's columns, what it takes to show it */

    /* Set by draft_finish(). */
    input *archive;
    workbook made; /* whose sheet is empty */
    input *rows;   /* the <sheetData> element that belongs there */
} draft;

/* In the draft, each style's number is its own_style. */
MUST_USE status draft_open(draft *self, const char *sheet_name, error *err);
/* Rows come in order. `columns` has the sheet's column for each of the entries'. */
MUST_USE status draft_add(draft *self, const cell_entries *cells, uint32_t first_row,
                          size_t row_count, const uint16_t *columns, error *err);
/* Keeps the first row in view. */
void draft_freeze_header(draft *self);
MUST_USE status draft_finish(draft *self, job *owner, error *err);
void draft_close(draft *self);

#endif
