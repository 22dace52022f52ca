/* An output that cuts its bytes into blocks, compresses several at once, and writes them in order.
 * The blocks depend on --memory but not on --threads, and so does the result. */
#ifndef INTO_CONVERTERS_ARCHIVE_BLOCK_OUTPUT_H
#define INTO_CONVERTERS_ARCHIVE_BLOCK_OUTPUT_H

#include "core/options.h"
#include "core/output.h"

typedef struct block_settings {
    int level;
    size_t block_bytes;
    size_t state_bytes; /* what the library needs for each block under way */
} block_settings;

typedef struct encoder_ops {
    const char *name;
    int default_level;
    int highest_level;
    /* Sets `state_bytes`, and may lower `block_bytes` from what the memory allows. */
    void (*plan)(block_settings *settings);
    /* Fills the empty `to`. `*state` starts as NULL. False if there is no memory. */
    bool (*compress)(void **state, const block_settings *settings, const char *data, size_t size,
                     buffer *to);
    void (*release)(void *state); /* may be NULL */
} encoder_ops;

typedef struct block_output block_output;

/* What a format puts around the blocks. Nothing may be written before `begin`. */
typedef struct frame_ops {
    status (*begin)(block_output *self, error *err);
    uint32_t (*checksum)(uint32_t before, const char *data, size_t size);
    status (*end)(block_output *self, error *err);
    size_t output_size; /* of the struct that starts with the block_output */
} frame_ops;

struct block_output {
    output base;
    job *owner;
    output *inner;
    const encoder_ops *encoder;
    const frame_ops *frame;
    block_settings settings;
    uint32_t checksum;
    bool begun;
    buffer plain; /* up to a block for each slot */
    size_t slot_count;
    struct block_slot *slots;
};

/* Takes the level from the options. Those and `frame` may be NULL. */
MUST_USE status block_output_open(job *owner, const options *given, const encoder_ops *encoder,
                                  const frame_ops *frame, output *inner, output **out, error *err);

#endif
