/* Rows of a batch, as the records of a table's datasets. */
#ifndef INTO_CONVERTERS_HDF5_ENCODE_H
#define INTO_CONVERTERS_HDF5_ENCODE_H

#include "converters/hdf5/table.h"

/* Zeroed is ready. */
typedef struct records {
    size_t row_count;
    size_t part_count;
    buffer *parts;
    value_room room;
} records;

/* Makes the table's labels ready to be looked up by their text. */
MUST_USE status encode_prepare(table *into, error *err);
/* Replaces the records. The table must meet the needs of the rows, and these must outlive the
 * records. Row numbers are left as NOT_A_TIME. Any thread. */
MUST_USE status records_encode(records *self, const table *into, batch *rows, size_t start,
                               size_t count, error *err);
void records_release(records *self);

#endif
