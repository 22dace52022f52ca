/* The columns that a lane puts cells in, for a format that finds them by position. */
#ifndef INTO_CONVERTERS_TEXT_COLUMNS_H
#define INTO_CONVERTERS_TEXT_COLUMNS_H

#include "converters/text/reader.h"

typedef struct lane_column {
    column *column; /* of the lane's rows, or else `spare` */
    typed_column about;
    column spare; /* takes the cells of a column that the schema does not have yet */
} lane_column;

/* Zeroed is empty and ready. The columns never move. */
typedef struct lane_columns {
    buffer list;
} lane_columns;

static inline size_t lane_columns_count(const lane_columns *self) {
    return self->list.size / sizeof(lane_column *);
}

static inline lane_column *lane_columns_at(const lane_columns *self, size_t index) {
    return ((lane_column **)self->list.data)[index];
}

/* After text_begin(). The column starts with the lane's `row_count` nulls. */
MUST_USE status lane_columns_add(lane_columns *self, const text_reader *reader, text_lane *lane,
                                 const char *name, error *err);
/* Gives each column this many cells, all null. */
MUST_USE status lane_columns_clear(lane_columns *self, size_t row_count, error *err);
/* Types the first `row_count` cells of each column, and passes the rows on. */
MUST_USE status lane_columns_type(lane_columns *self, text_reader *reader, text_lane *lane,
                                  piece *next, error *err);
void lane_columns_release(lane_columns *self);

#endif
