#include "rules/spill/spill.h"

#include <errno.h>
#include <unistd.h>

#include "core/place.h"

/* A reader or a writer may take this much for pages, dictionaries and lanes however small the
 * budget is, and often only after an operator has taken its share. */
#define ENDS_BYTES (8 * MIB)

typedef struct held_block {
    struct held_block *next;
    size_t room_bytes; /* before the parcels, which fill it from its end */
    char bytes[];
} held_block;

size_t spill_free_bytes(const job *owner) {
    size_t used_bytes = owner->budget.used_bytes;
    size_t free_bytes = owner->budget.limit_bytes - SMALLER(used_bytes, owner->budget.limit_bytes);
    return free_bytes - SMALLER(free_bytes / 2, ENDS_BYTES);
}

/* What is held cannot be taken back, so most of the budget is left to the work that follows: other
 * operators, and the target's writer. */
static bool has_room(const job *owner, uint64_t size) {
    return owner->budget.used_bytes + size < (owner->budget.limit_bytes - ENDS_BYTES) / 4;
}

/* Once there is much to hold, several parcels share a block of large pages. */
static bool add_block(spill *self, uint64_t size) {
    uint64_t room_bytes = size;
    if (self->held_bytes + size > LARGE_PAGE_BYTES / 2)
        room_bytes = (SMALLER(4 * size, size + 4 * MIB) / LARGE_PAGE_BYTES + 1) * LARGE_PAGE_BYTES;
    if (!has_room(self->job, room_bytes))
        room_bytes = size;
    held_block *block =
        has_room(self->job, size) ? memory_new_large(sizeof *block + room_bytes) : NULL;
    if (!block)
        return false;
    *block = (held_block){self->held, room_bytes};
    self->held = block;
    self->held_bytes += room_bytes;
    return true;
}

static status reserve_locked(spill *self, uint64_t size, parcel *out, error *err) {
    if ((self->held && size <= self->held->room_bytes) || add_block(self, size)) {
        self->held->room_bytes -= size;
        *out = (parcel){self->held->bytes + self->held->room_bytes, 0, size};
        return STATUS_OK;
    }
    if (!self->has_file)
        TRY(scratch_open(&self->descriptor, err));
    self->has_file = true;
    *out = (parcel){NULL, self->file_bytes, size};
    self->file_bytes += size;
    return STATUS_OK;
}

status spill_reserve(spill *self, uint64_t size, parcel *out, error *err) {
    pthread_mutex_lock(&self->lock);
    status result = reserve_locked(self, size, out, err);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static status fail_scratch(ssize_t moved, const char *verb, error *err) {
    if (!moved)
        errno = EIO;
    status result = FAIL_SYSTEM(err, "cannot %s the scratch file for rows past --memory", verb);
    error_hint(err, "Name a folder with room in TMPDIR, or raise --memory.");
    return result;
}

status spill_write(const spill *self, parcel to, uint64_t at, const char *data, size_t size,
                   error *err) {
    if (to.held && size)
        memcpy(to.held + at, data, size);
    for (size_t done = 0; !to.held && done < size;) {
        ssize_t moved =
            pwrite(self->descriptor, data + done, size - done, (off_t)(to.offset + at + done));
        if (moved > 0)
            done += (size_t)moved;
        else if (!moved || errno != EINTR)
            return fail_scratch(moved, "write", err);
    }
    return STATUS_OK;
}

status spill_put(spill *self, const buffer *bytes, parcel *out, error *err) {
    TRY(buffer_status(bytes, err));
    TRY(spill_reserve(self, bytes->size, out, err));
    return spill_write(self, *out, 0, bytes->data, bytes->size, err);
}

status spill_read(const spill *self, parcel from, uint64_t at, size_t size, buffer *to,
                  error *err) {
    if (!buffer_reserve(to, size))
        return FAIL_MEMORY(err);
    char *data = to->data + to->size;
    if (from.held)
        memcpy(data, from.held + at, size);
    for (size_t done = 0; !from.held && done < size;) {
        ssize_t moved =
            pread(self->descriptor, data + done, size - done, (off_t)(from.offset + at + done));
        if (moved > 0)
            done += (size_t)moved;
        else if (!moved || errno != EINTR)
            return fail_scratch(moved, "read", err);
    }
    to->size += size;
    return STATUS_OK;
}

void spill_release(spill *self) {
    for (held_block *next; self->held; self->held = next) {
        next = self->held->next;
        memory_free(self->held);
    }
    if (self->has_file)
        close(self->descriptor);
    *self = (spill){.job = self->job};
}
