/* Reads records of fixed width from a file, on every core. */
#ifndef INTO_CONVERTERS_DTYPE_UNPACKER_H
#define INTO_CONVERTERS_DTYPE_UNPACKER_H

#include "converters/dtype/values.h"
#include "graph/stage.h"

/* The first member of the reader's state, so that the functions below serve as its ops. The reader
 * sets the members up to `by_column`. */
typedef struct unpacker {
    reading *context;
    input *input; /* with random access */
    dtype layout;
    uint64_t start_offset;
    uint64_t row_count;
    bool by_column; /* all values of one member lie together */

    field schema;
    uint64_t next_row;
} unpacker;

typedef struct unpacker_lane {
    uint64_t first_row;
    size_t count;
    buffer bytes;
    charset encoding;
    batch rows;
} unpacker_lane;

/* Makes the schema of `layout`, and gives it and the row count to the context. */
MUST_USE status unpacker_start(unpacker *self, error *err);
MUST_USE status unpacker_claim(void *state, void *lane, piece *next, error *err);
/* Readies the lane's `encoding` and `rows`, and makes those the piece's. */
MUST_USE status unpacker_prepare(const unpacker *self, unpacker_lane *lane, piece *next,
                                 error *err);
MUST_USE status unpacker_decode(void *state, void *lane, piece *next, error *err);
void unpacker_release_lane(void *lane);
void unpacker_close(void *state);

#endif
