/* The cells of one table, with each span spread over the places that it covers. */
#ifndef INTO_CONVERTERS_HTML_GRID_H
#define INTO_CONVERTERS_HTML_GRID_H

#include "converters/html/cell.h"
#include "core/column.h"
#include "core/options.h"

typedef enum grid_part {
    GRID_HEAD,
    GRID_BODY,
    GRID_LATER, /* some of the body's later rows, on their way to or from a scratch file */
    GRID_FOOT,
    GRID_PARTS
} grid_part;

/* A part is a run of rows, each of which is this and then its cells. A cell is an int32, with its
 * size or CELL_NULL, and then its text. */
typedef struct grid_row {
    uint32_t cell_count;
    bool is_heading; /* of <th> only */
    bool is_banner;  /* one cell of several columns */
} grid_row;

/* Zeroed, with the first two set, it is ready. */
typedef struct grid {
    size_t limit_bytes;
    visibility shown;
    buffer parts[GRID_PARTS];
    size_t width;
    buffer spans; /* for each column, what reaches down into the next row */
    buffer text;
    size_t body_rows; /* in GRID_BODY, without banners */
    bool is_long;     /* rows of the body go to GRID_LATER */
    int descriptor;   /* of the scratch file, which has runs of rows, each after its size */
    uint64_t stored_bytes;
} grid;

/* No span reaches from one <thead>, <tbody> or <tfoot> into the next. */
void grid_start_section(grid *self);
MUST_USE status grid_add_row(grid *self, const GumboNode *row, error *err);
/* Call it after the last row. */
MUST_USE status grid_store_rows(grid *self, error *err);
void grid_release(grid *self);

/* Reads rows in the order of the parts. */
typedef struct grid_cursor {
    grid *grid;
    uint64_t loaded_bytes; /* of the scratch file */
    grid_part part;
    size_t offset;
    grid_row row; /* with the count of the cells that are left */
} grid_cursor;

/* Steps to the next row, past what is left of this one. Only one cursor at a time may go on so. */
MUST_USE status grid_next_row(grid_cursor *self, bool *found, error *err);
/* The row's next cell, with padded text. The size is CELL_NULL also past the row's end. */
int32_t grid_next_cell(grid_cursor *self, const char **text);

/* Names the columns in a zeroed field, and leaves the cursor before the first row of data. */
MUST_USE status grid_take_header(grid_cursor *self, job *owner, const options *given, field *names,
                                 error *err);

#endif
