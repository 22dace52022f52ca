/* The filters that chunks pass through. They run here, on any thread, and are also lent to the
 * library for the chunks that it reads and writes itself. */
#ifndef INTO_CONVERTERS_HDF5_FILTERS_H
#define INTO_CONVERTERS_HDF5_FILTERS_H

#include "converters/hdf5/file.h"

#define LIMIT_FILTERS 6

typedef struct filter {
    H5Z_filter_t id;
    size_t value_count;
    unsigned values[8];
} filter;

typedef struct filter_chain {
    filter items[LIMIT_FILTERS];
    size_t count;
    bool needs_library; /* for a filter that only it has */
    bool read_only;     /* has a compressor that is not written */
} filter_chain;

/* How new datasets are compressed. */
typedef struct packing {
    bool gzip;
    bool blosc;
    unsigned blosc_codec;
    unsigned level;
    bool shuffle;
    bool checksum;
} packing;

void filters_register(void);
/* Reads a dataset's creation properties. A filter that is missing is refused by its name. */
MUST_USE status filters_describe(hdf5_file *file, hid_t properties, filter_chain *out, error *err);
/* Each replaces the chunk in `bytes`. `skipped` has a bit for each filter that was not applied. */
MUST_USE status filters_undo(const filter_chain *self, uint32_t skipped, size_t chunk_bytes,
                             buffer *bytes, buffer *spare, error *err);
MUST_USE status filters_apply(const filter_chain *self, buffer *bytes, buffer *spare, error *err);

/* The nearest to a chain that can be written. */
packing packing_of(const filter_chain *chain);
MUST_USE herr_t packing_set(const packing *self, hid_t properties, size_t element_bytes,
                            size_t chunk_bytes);

#endif
