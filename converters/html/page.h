/* Finds one table of a page. */
#ifndef INTO_CONVERTERS_HTML_PAGE_H
#define INTO_CONVERTERS_HTML_PAGE_H

#include "converters/html/grid.h"
#include "graph/endpoint.h"

/* It must not move. A zeroed table may be released. */
typedef struct html_table {
    grid grid;
    field names;
    grid_cursor data; /* before the first row below the header */
    uint64_t end_tag; /* the offset of </table>; 0 if it is left out */
} html_table;

/* Reads the table that the endpoint's item names, by its number from 1 or its id, or the only one.
 * The input is UTF-8. */
MUST_USE status html_table_read(html_table *self, job *owner, const endpoint *about, input *from,
                                error *err);
void html_table_release(html_table *self);

#endif
