/* What the readers of lines share. They differ only in how they find the cells of a line. */
#ifndef INTO_CONVERTERS_LINES_READER_H
#define INTO_CONVERTERS_LINES_READER_H

#include "converters/lines/line.h"
#include "converters/text/columns.h"

typedef struct lines_lane {
    text_lane text;
    lane_columns columns;
    buffer rows; /* a uint32 for each: where its line starts in the text */
    uint64_t blank_count;
    uint64_t first_blank_line;
} lines_lane;

/* Puts the line's cells into the lane's next row, with lines_put(). STATUS_DATA rejects the line.
 */
typedef status split_function(void *state, lines_lane *lane, line text, error *err);

/* The first member of a reader's state. */
typedef struct lines_input {
    text_reader text;
    field columns; /* only their names count */
    split_function *split;
    size_t blank_row_size; /* shorter lines of nothing but spaces are passed over */
    uint32_t spelt;        /* what is known of each column beforehand */
    uint64_t blank_count;
    uint64_t first_blank_line;
} lines_input;

static inline void lines_put(lines_lane *lane, size_t index, const char *start, size_t size) {
    column_cells(lane_columns_at(&lane->columns, index)->column)[lane->text.row_count] =
        (cell){(uint32_t)(start - lane->text.passage.text.data), (int32_t)size};
}

/* These fit reader_ops. */
status lines_claim(void *state, void *lane, piece *next, error *err);
status lines_decode(void *state, void *lane, piece *next, error *err);
status lines_absorb(void *state, void *lane, piece *next, error *err);
status lines_finish(void *state, error *err);
void lines_release(void *lane);
void lines_close(void *state);

#endif
