/* The rows of one dataset, as records of bytes. A record is all that has one first index. */
#ifndef INTO_CONVERTERS_HDF5_DATASET_H
#define INTO_CONVERTERS_HDF5_DATASET_H

#include "converters/hdf5/filters.h"
#include "converters/hdf5/heap.h"

typedef enum dataset_access {
    ACCESS_LIBRARY, /* under its one lock, and through its cache, so best in order */
    ACCESS_BYTES,   /* straight from the input */
    ACCESS_CHUNKS,  /* the library only moves chunks; their filters run on any thread */
} dataset_access;

/* A zeroed one may be closed. */
typedef struct dataset {
    hdf5_file *file;
    char *name;
    hid_t id;
    hid_t type;         /* as stored, but with pointers for values of varying length */
    hid_t guarded_type; /* that, for reading those values; else 0 */
    int rank;
    hsize_t shape[H5S_MAX_RANK];
    hsize_t chunk[H5S_MAX_RANK]; /* starts with 0 if it has no chunks */
    uint64_t row_count;
    size_t element_bytes;
    size_t record_bytes;
    size_t chunk_bytes;
    bool has_pointers;
    bool extendible;
    dataset_access access;
    uint64_t address;
    filter_chain filters;
} dataset;

/* What one thread reads or writes with. Zeroed is ready. */
typedef struct work_room {
    buffer chunk;
    buffer spare;
    value_room values;
} work_room;

/* Refuses more datasets than can be open together. */
MUST_USE status dataset_check_count(const job *owner, size_t count, error *err);
/* Refuses a dataset whose values lie in other files. `sharers` is how many are read together. */
MUST_USE status dataset_open(dataset *self, hdf5_file *file, hid_t group, const char *name,
                             size_t sharers, error *err);
void dataset_close(dataset *self);
/* Any thread. Pointers among the records last until the room's `values` are released. */
MUST_USE status dataset_read(const dataset *self, uint64_t first, size_t count, buffer *to,
                             work_room *room, error *err);
/* Writes through the library, within the dataset's extent. */
MUST_USE status dataset_write(const dataset *self, uint64_t first, size_t count,
                              const char *records, error *err);

void work_room_release(work_room *self);

#endif
