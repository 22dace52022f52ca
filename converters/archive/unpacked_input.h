/* Compressed bytes as an input. A decoder only goes forward, so the latest bytes are kept for
 * readers that step back a little, and it starts over for those that step back further. */
#ifndef INTO_CONVERTERS_ARCHIVE_UNPACKED_INPUT_H
#define INTO_CONVERTERS_ARCHIVE_UNPACKED_INPUT_H

#include "converters/archive/read_ahead.h"

typedef struct unpacked_input {
    input base;
    const job *owner;
    packed_range packed;
    read_ahead ahead;
    bool started;
    uint64_t unpacked_bytes;
    buffer window; /* a ring: byte N is at N modulo its size */
    size_t window_bytes;
} unpacked_input;

/* All of `inner`, through the decoder. */
MUST_USE status unpacked_input_open(const job *owner, const decoder_ops *decoder, input *inner,
                                    input **out, error *err);

/* For an input that has more to it, and this as its first member. */
void unpacked_input_init(unpacked_input *self, const input_ops *ops, const job *owner,
                         packed_range packed);
MUST_USE status unpacked_input_read(input *base, uint64_t offset, char *to, size_t size,
                                    size_t *got, error *err);
/* Frees it. A zeroed one may be closed. */
void unpacked_input_close(input *base);

#endif
