/* Writes one carray into a staged folder. Different sinks may be used on different threads. */
#ifndef INTO_CONVERTERS_BCOLZ_SINK_H
#define INTO_CONVERTERS_BCOLZ_SINK_H

#include "converters/bcolz/ctable.h"
#include "converters/dtype/values.h"
#include "converters/folder/staged.h"

/* The writer sets the members up to `old`, and leaves the rest zeroed. */
typedef struct sink {
    job *job;
    const staged_folder *tree;
    const char *folder; /* within the tree */
    const dtype *row;
    const char *compressor;
    int level;
    uint64_t chunk_rows; /* a wish: an old carray of the same width keeps its own */
    const carray *old;   /* that is appended to; may be NULL */

    uint64_t length;
    uint64_t packed_bytes;
    buffer pending; /* the rows of the chunk that is not full yet */
} sink;

/* Makes the folders, and takes over the old rows and attributes. */
MUST_USE status sink_begin(sink *self, error *err);
MUST_USE status sink_add(sink *self, const column *values, size_t start, size_t count, error *err);
/* Writes the last chunk and the description. */
MUST_USE status sink_finish(sink *self, error *err);

/* Write, or keep from the folder that is replaced, a file in the sink's folder. */
MUST_USE status sink_put(const sink *self, const char *name, const char *data, size_t size,
                         error *err);
MUST_USE status sink_keep(const sink *self, const char *name, error *err);

#endif
