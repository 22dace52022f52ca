/* Decompression as a stream, for data too large to hold. A module pays only for the libraries of
 * the decoders that it names. */
#ifndef INTO_CONVERTERS_CODEC_DECODING_H
#define INTO_CONVERTERS_CODEC_DECODING_H

#include "core/buffer.h"
#include "core/input.h"

/* Neither size passes 1 GiB. */
typedef struct flow {
    const char *from;
    size_t from_size;
    char *to;
    size_t to_size;
} flow;

/* Unpacks one member, frame or stream at a time. The state starts zeroed. A failure is STATUS_DATA
 * or STATUS_LIMIT, which need no message. */
typedef struct decoder_ops {
    const char *name;
    size_t state_size;
    const char *magic; /* that starts each member; NULL if there is only one */
    bool skippable;    /* the skippable frames of lz4 and zstd may stand for members */
    bool padded;       /* zeros may follow a member */
    status (*start)(void *state, const void *argument); /* also in the midst of a member */
    /* Goes as far as it can, and lowers both sizes to what is left. */
    status (*step)(void *state, flow *work, bool *ended);
    void (*release)(void *state); /* may be NULL */
} decoder_ops;

extern const decoder_ops zstd_decoder;
extern const decoder_ops lz4_decoder;

/* Borrows all that it points at. */
typedef struct packed_range {
    const decoder_ops *decoder;
    input *input;
    uint64_t start;
    uint64_t end;         /* or SIZE_UNKNOWN, for the input's */
    const void *argument; /* for the decoder */
} packed_range;

/* One thread at a time; zeroed is ready. */
typedef struct decoding {
    const job *owner;
    packed_range packed;
    void *state;
    buffer chunk;
    size_t used_bytes;    /* of the chunk */
    uint64_t next_offset; /* in the input, of what follows the chunk */
    uint64_t plain_bytes;
    uint64_t member_count;
    bool in_member;
} decoding;

/* Starts, or starts over. Nothing is read yet. */
MUST_USE status decoding_start(decoding *self, const job *owner, const packed_range *packed,
                               error *err);
/* Gives `size` bytes, or fewer only once all members have ended well and nothing else follows. */
MUST_USE status decoding_read(decoding *self, char *to, size_t size, size_t *got, error *err);
void decoding_release(decoding *self);

#endif
