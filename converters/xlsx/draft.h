/* A workbook of one sheet, which libxlsxwriter makes in a scratch file. */
#ifndef INTO_CONVERTERS_XLSX_DRAFT_H
#define INTO_CONVERTERS_XLSX_DRAFT_H

#include "converters/xlsx/cells.h"

/* Zeroed, it may be closed. */
typedef struct draft {
    struct lxw_workbook *book;
    struct lxw_worksheet *sheet;
    struct lxw_format *formats[STYLE_COUNT];
    bool has_file;
    int descriptor;
    bool has_cells;
    bool needs_mending;
    buffer widths; /* in a byte for each of the sheet's columns, what it takes to show it */
} draft;

/* In the draft, each style's number is its own_style. */
MUST_USE status draft_open(draft *self, const char *sheet_name, error *err);
/* Rows come in order. `columns` has the sheet's column for each of the entries'. */
MUST_USE status draft_add(draft *self, const cell_entries *cells, uint32_t first_row,
                          size_t row_count, const uint16_t *columns, error *err);
/* Keeps the first row in view. */
void draft_freeze_header(draft *self);
/* The input lasts until the draft is closed, and is the caller's to close. */
MUST_USE status draft_finish(draft *self, job *owner, input **out, error *err);
void draft_close(draft *self);

#endif
