/* A cell's number as the text that converters/text types. */
#ifndef INTO_CONVERTERS_XLSX_VALUE_H
#define INTO_CONVERTERS_XLSX_VALUE_H

#include "converters/xlsx/styles.h"

typedef enum cell_kind {
    CELL_TEXT,
    CELL_LITERAL, /* text that is also formatted as text */
    CELL_SPELT,   /* text that is formatted as a number or date, and so stands for one */
    CELL_SPELT_DURATION,
    CELL_ERROR,
    CELL_VALUE,
    CELL_FRACTION,
    CELL_DURATION,
} cell_kind;

/* Rewrites the number that `text` has from `start` on: as the shortest text for its double, or as
 * ISO 8601 if it is shown as a time. False if it is no number. */
MUST_USE bool value_respell(buffer *text, size_t start, shown_as shown, bool from_1904,
                            cell_kind *kind);

#endif
