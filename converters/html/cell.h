/* The text of a cell, as a browser shows it. */
#ifndef INTO_CONVERTERS_HTML_CELL_H
#define INTO_CONVERTERS_HTML_CELL_H

#include "converters/html/tree.h"

typedef struct visibility {
    bool reads_hidden;
    bool met_hidden; /* set when something is passed over for being hidden */
} visibility;

bool html_is_shown(visibility *self, const GumboNode *node);
/* Replaces the buffer's text with the cell's. False if the cell is null: it is blank, and does not
 * say that its white space counts. */
bool html_cell_text(visibility *shown, const GumboNode *top, buffer *to);

#endif
