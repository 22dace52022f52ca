/* Adds records to the end of a table's datasets, whole chunks at a time. */
#ifndef INTO_CONVERTERS_HDF5_STORE_H
#define INTO_CONVERTERS_HDF5_STORE_H

#include "converters/hdf5/encode.h"

/* Zeroed is ready. It serves one table until it is released. */
typedef struct record_store {
    size_t part_count;
    buffer *pending; /* the records of each dataset that are not written yet */
    size_t room_count;
    work_room *rooms; /* for the chunks that are compressed together */
} record_store;

/* Whether rows can be added to the datasets as they are. */
bool table_is_extendible(const table *self);
/* Numbers the rows that need it, and counts them in the table's `row_count`. */
MUST_USE status record_store_add(record_store *self, table *into, records *rows, error *err);
/* Writes all that is pending. */
MUST_USE status record_store_flush(record_store *self, table *into, error *err);
void record_store_release(record_store *self);

#endif
