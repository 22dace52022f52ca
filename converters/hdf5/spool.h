/* Batches that wait in a scratch file until the datasets that can hold them are known. */
#ifndef INTO_CONVERTERS_HDF5_SPOOL_H
#define INTO_CONVERTERS_HDF5_SPOOL_H

#include "core/column.h"

/* Zeroed is empty and ready. */
typedef struct batch_spool {
    int descriptor; /* open unless `ends` is empty */
    buffer ends;    /* a uint64 offset before the first batch, and after each */
    buffer bytes;
} batch_spool;

static inline size_t batch_spool_count(const batch_spool *self) {
    return self->ends.size ? self->ends.size / sizeof(uint64_t) - 1 : 0;
}

static inline size_t batch_spool_size_bytes(const batch_spool *self, size_t index) {
    const uint64_t *ends = (const uint64_t *)self->ends.data;
    return ends[index + 1] - ends[index];
}

MUST_USE status batch_spool_add(batch_spool *self, const batch *rows, error *err);
/* Fills an empty batch of the same types. Any thread. */
MUST_USE status batch_spool_load(const batch_spool *self, size_t index, batch *rows,
                                 buffer *scratch, error *err);
void batch_spool_release(batch_spool *self);

#endif
