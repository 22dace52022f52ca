/* Where the table lies in a sheet, and what its columns are called. */
#ifndef INTO_CONVERTERS_XLSX_LAYOUT_H
#define INTO_CONVERTERS_XLSX_LAYOUT_H

#include "converters/xlsx/sheet.h"

typedef struct sheet_layout {
    field columns; /* only their names count; there are none if the sheet is empty */
    cell_place top;
    bool has_header;
    excerpt title; /* the first cell above the table, if there is one */
} sheet_layout;

/* Looks at the first rows of a sheet that is just started. It minds the options "header",
 * "skip-lines" and "range". `out` starts zeroed, and its columns are to be released. */
MUST_USE status layout_find(sheet *from, const options *given, sheet_layout *out, error *err);

#endif
