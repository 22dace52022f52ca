/* Puts printed cells together as rows of CSV, with quotes where they are needed. */
#ifndef INTO_CONVERTERS_CSV_ROWS_H
#define INTO_CONVERTERS_CSV_ROWS_H

#include "converters/csv/csv.h"

typedef enum cell_style {
    STYLE_BARE, /* never needs quotes */
    STYLE_TIMESTAMP,
    STYLE_TEXT
} cell_style;

typedef struct printed_column {
    cell_style style;
    const cell *cells;
    const char *text;
    const char *name;
} printed_column;

typedef struct printed_rows {
    const csv_dialect *dialect;
    const printed_column *columns;
    size_t column_count;
    size_t row_count;
} printed_rows;

/* Whether a printed column of text, which is not the only one, may be STYLE_BARE. It can tell only
 * if the cells lie side by side. */
bool csv_needs_no_quotes(const column *text, csv_marks marks);
/* `to` is empty. */
MUST_USE status csv_put_rows(const printed_rows *rows, simd_level simd, buffer *to, error *err);
MUST_USE status csv_append_field(csv_marks marks, buffer *to, const char *text, size_t size,
                                 bool prefer_quotes, error *err);

#endif
