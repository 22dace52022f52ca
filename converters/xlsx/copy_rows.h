/* Takes the rows that libxlsxwriter has written into a sheet's XML. */
#ifndef INTO_CONVERTERS_XLSX_COPY_ROWS_H
#define INTO_CONVERTERS_XLSX_COPY_ROWS_H

#include "converters/xlsx/draft.h"

typedef struct row_copy {
    const draft *from;
    uint32_t styles[STYLE_COUNT]; /* the numbers that they get */
    const char *prefix;           /* for each element */
} row_copy;

/* Writes the rows, and mends the cells that have MARK_TO_MEND. `context` is a row_copy. */
MUST_USE status copy_rows(void *context, output *to, error *err);
/* Escapes text for an element or for an attribute in double quotes. */
void xml_append_escaped(buffer *to, const char *text, size_t size);

#endif
