/* Unpacks a long stream on a thread of its own, a stretch ahead of its reader. Readers come on any
 * thread, and a decoder that moved with them would find its window in another core's cache. */
#ifndef INTO_CONVERTERS_ARCHIVE_READ_AHEAD_H
#define INTO_CONVERTERS_ARCHIVE_READ_AHEAD_H

#include "converters/codec/decoding.h"
#include "core/crew.h"

/* Zeroed is ready. It must not move. */
typedef struct read_ahead {
    errand errand;
    decoding stream;
    crew *crew; /* NULL until the stream has shown to be long */
    buffer filling;
    buffer ready;
    size_t used_bytes; /* of what is ready */
    bool has_ended;
} read_ahead;

/* These are as their namesakes of `decoding`. A failure is told once the reader gets that far. */
MUST_USE status read_ahead_start(read_ahead *self, const job *owner, const packed_range *packed,
                                 error *err);
MUST_USE status read_ahead_read(read_ahead *self, char *to, size_t size, size_t *got, error *err);
void read_ahead_release(read_ahead *self);

#endif
