/* Bytes to read. Every input can be read again from any offset, so a run can start over. */
#ifndef INTO_CORE_INPUT_H
#define INTO_CORE_INPUT_H

#include "core/buffer.h"
#include "core/job.h"

#define SIZE_UNKNOWN UINT64_MAX
/* A file up to this size is read at once and needs no handle after that. Its bytes cost less than
 * the many small reads of a format. */
#define INPUT_KEPT_BYTES (64 * KIB)

typedef struct input input;

typedef struct byte_range {
    uint64_t offset;
    uint64_t size_bytes;
} byte_range;

typedef struct input_ops {
    /* Reads `size` bytes, or fewer only at the end. Calls come one at a time, unless the input
     * has `random_access`. Going back may be as slow as starting over. */
    status (*read)(input *self, uint64_t offset, char *to, size_t size, size_t *got, error *err);
    void (*close)(input *self); /* frees it */
    void (*expect)(input *self, const byte_range *ranges, size_t count,
                   size_t streams); /* may be NULL */
} input_ops;

/* The first member of each kind of input. */
struct input {
    const input_ops *ops;
    uint64_t size_bytes;            /* or SIZE_UNKNOWN */
    bool random_access;             /* any thread may read at any offset, and the size is known */
    _Atomic uint64_t reached_bytes; /* the end of the latest read, for progress */
    const input *origin;            /* the file that this is unpacked or copied from; else NULL */
};

static inline const input *input_origin(const input *self) {
    return self->origin ? self->origin : self;
}

MUST_USE static inline status input_read(input *self, uint64_t offset, char *to, size_t size,
                                         size_t *got, error *err) {
    TRY(self->ops->read(self, offset, to, size, got, err));
    atomic_store_explicit(&self->reached_bytes, offset + *got, memory_order_relaxed);
    return STATUS_OK;
}

/* Tells an input whose reads are dear which ranges will be read, `streams` of them side by side,
 * so that it fetches those ahead and no others. Reading anything else still works. */
static inline void input_expect(input *self, const byte_range *ranges, size_t count,
                                size_t streams) {
    if (self->ops->expect)
        self->ops->expect(self, ranges, count, streams);
}

/* Fewer than `size` bytes is an error: the file is cut short. */
MUST_USE status input_read_exactly(input *self, uint64_t offset, char *to, size_t size, error *err);

/* Fills an empty buffer. More than `limit_bytes` is STATUS_LIMIT. */
MUST_USE status input_read_all(input *self, size_t limit_bytes, buffer *out, error *err);

/* The same for the file at a path. */
MUST_USE status input_read_path(job *owner, const char *path, size_t limit_bytes, buffer *out,
                                error *err);

/* `self` may be NULL. */
static inline void input_close(input *self) {
    if (self)
        self->ops->close(self);
}

MUST_USE status input_open_path(job *owner, const char *path, input **out, error *err);
/* Reads from the descriptor's position on, and leaves it open. What comes from a pipe is kept in
 * a scratch file as it is read. */
MUST_USE status input_open_descriptor(job *owner, int descriptor, input **out, error *err);
/* Gives an input with `random_access` and the bytes of `from`, which must outlive it. Unless
 * `from` has that already, all of it is copied to a scratch file first. */
MUST_USE status input_open_random(job *owner, input *from, input **out, error *err);
/* Lets a stream that is only ever read onwards be read again. It then owns the stream, also after
 * a failure. */
MUST_USE status input_open_spooled(job *owner, input *stream, input **out, error *err);
/* The descriptor of a plain file that is read from its start and is still open; else -1. */
int input_descriptor(const input *self);

#endif
