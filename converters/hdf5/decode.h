/* Rows of a table, from its datasets to a batch. */
#ifndef INTO_CONVERTERS_HDF5_DECODE_H
#define INTO_CONVERTERS_HDF5_DECODE_H

#include "converters/dtype/charset.h"
#include "converters/hdf5/table.h"

/* Some rows, and what one thread needs to read them. Zeroed is ready. */
typedef struct stretch {
    uint64_t first;
    size_t count;
    bool fetched;
    size_t part_count;
    buffer *records; /* of each dataset */
    work_room room;
    buffer text;
    buffer scratch;
    charset encoding;
    batch rows;
} stretch;

/* How far a table is read. Zeroed is its start. */
typedef struct cursor {
    uint64_t row;
    size_t most_rows; /* learnt from values of varying length */
} cursor;

/* Takes the next rows; none at the end. Calls come one at a time. */
MUST_USE status stretch_claim(stretch *self, const table *from, cursor *at, error *err);
/* Fills `rows`. Any thread. */
MUST_USE status stretch_decode(stretch *self, const table *from, error *err);
size_t stretch_weight_bytes(const stretch *self, const table *from);
void stretch_release(stretch *self);

/* Reads the records of the first row, for which the library needs all that describes them. */
MUST_USE status table_fetch_first(const table *self, error *err);
/* Reads all of a table's last column. `out` is set also before a failure. */
MUST_USE status table_read_labels(const table *self, labels **out, error *err);
/* Whether a member of integers is 0, 1, 2 and so on to the last row. */
MUST_USE status table_counts_rows(const table *self, const member *index, bool *counts, error *err);

#endif
