/* Bytes that stay in memory while the job's budget has room, and past that go to a scratch file
 * without a name. Everything that an operator sets aside ends up here. Any thread may call these.
 */
#ifndef INTO_RULES_SPILL_SPILL_H
#define INTO_RULES_SPILL_SPILL_H

#include "core/buffer.h"
#include "core/job.h"

/* A zeroed spill may be released, and is ready once `job` is set. */
typedef struct spill {
    job *job;
    pthread_mutex_t lock;
    struct held_block *held; /* the latest first */
    size_t held_bytes;
    bool has_file;
    int descriptor;
    uint64_t file_bytes;
} spill;

/* Where some bytes are. Valid until the spill is released. */
typedef struct parcel {
    char *held; /* NULL if they are in the file */
    uint64_t offset;
    uint64_t size;
} parcel;

/* Finds a place for `size` bytes, which spill_write() then fills. */
MUST_USE status spill_reserve(spill *self, uint64_t size, parcel *out, error *err);
MUST_USE status spill_write(const spill *self, parcel to, uint64_t at, const char *data,
                            size_t size, error *err);
/* Both of the above. */
MUST_USE status spill_put(spill *self, const buffer *bytes, parcel *out, error *err);
/* Appends `size` of the parcel's bytes, from `at` on. */
MUST_USE status spill_read(const spill *self, parcel from, uint64_t at, size_t size, buffer *to,
                           error *err);
/* Leaves it empty and ready. */
void spill_release(spill *self);

/* What is left of the job's budget just now, less a reserve for its source and target. Operators
 * take shares of this, since several may be alive at once. */
size_t spill_free_bytes(const job *owner);

#endif
