/* Bytes to write, in order. Nothing is buffered here, so write large pieces. */
#ifndef INTO_CORE_OUTPUT_H
#define INTO_CORE_OUTPUT_H

#include "core/buffer.h"
#include "core/input.h"

typedef struct output output;

typedef struct output_ops {
    status (*write)(output *self, const char *data, size_t size, error *err);
    status (*finish)(output *self, error *err); /* writes what it held back; may be NULL */
    void (*close)(output *self);                /* frees it, finished or not */
} output_ops;

/* The first member of each kind of output. Calls come one at a time. */
struct output {
    const output_ops *ops;
    uint64_t written_bytes;
};

MUST_USE static inline status output_write(output *self, const void *data, size_t size,
                                           error *err) {
    self->written_bytes += size;
    return size ? self->ops->write(self, data, size, err) : STATUS_OK;
}

/* Fails if the buffer lost bytes for want of memory. */
MUST_USE static inline status output_write_buffer(output *self, const buffer *bytes, error *err) {
    TRY(buffer_status(bytes, err));
    return output_write(self, bytes->data, bytes->size, err);
}

MUST_USE static inline status output_finish(output *self, error *err) {
    return self->ops->finish ? self->ops->finish(self, err) : STATUS_OK;
}

/* `self` may be NULL. */
static inline void output_close(output *self) {
    if (self)
        self->ops->close(self);
}

/* Leaves the descriptor open. `durable` says that it will be synced, so that the disk may as
 * well start now. */
MUST_USE status output_open_descriptor(int descriptor, bool durable, output **out, error *err);
/* The descriptor of a staged file, which may also be read and written at any offset; else -1. */
int output_descriptor(const output *self);
/* For many writes, some of them small: those wait in `gathered` until there are enough of them, or
 * until output_flush(). */
MUST_USE status output_gather(output *self, buffer *gathered, const char *data, size_t size,
                              error *err);
MUST_USE status output_flush(output *self, buffer *gathered, error *err);
/* Writes the bytes of `from` between two offsets. It must have them all. */
MUST_USE status output_copy_range(const job *owner, output *self, input *from, uint64_t start,
                                  uint64_t end, error *err);

MUST_USE static inline status output_copy(const job *owner, output *self, input *from,
                                          uint64_t size, error *err) {
    return output_copy_range(owner, self, from, 0, size, err);
}

/* False, with errno set, unless all is written. */
MUST_USE bool write_fully(int descriptor, const char *data, size_t size);

#endif
