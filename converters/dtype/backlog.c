#include "converters/dtype/backlog.h"

#include <unistd.h>

#include "core/place.h"

#define SLICE_BYTES (512 * KIB)
#define ROUND_SLICES 4

typedef struct kept_batch {
    char *bytes; /* NULL if they are in the file */
    uint64_t offset;
    size_t size_bytes;
    size_t row_count;
} kept_batch;

typedef struct slot {
    backlog_slice slice;
    const kept_batch *wanted;
    const kept_batch *loaded;
    batch rows;
} slot;

/* While one round of slices is written, the next is encoded. */
typedef struct replaying {
    const backlog *backlog;
    const replay *how;
    slot slots[2][ROUND_SLICES];
    size_t counts[2];
    size_t side; /* that is encoded */
} replaying;

status backlog_add(backlog *self, const buffer *packed, size_t row_count, error *err) {
    kept_batch added = {NULL, self->spilled_bytes, packed->size, row_count};
    TRY(buffer_status(packed, err));
    if (!buffer_reserve(&self->entries, sizeof added))
        return FAIL_MEMORY(err);
    const budget *all = &self->job->budget;
    if (self->held_bytes + packed->size < self->job->memory_bytes / 8 &&
        all->used_bytes < all->limit_bytes / 2)
        added.bytes = memory_copy(packed->data, packed->size);
    if (added.bytes) {
        self->held_bytes += packed->size;
    } else {
        if (!self->has_file)
            TRY(scratch_open(&self->descriptor, err));
        self->has_file = true;
        if (!write_fully(self->descriptor, packed->data, packed->size))
            return FAIL_SYSTEM(err, "cannot keep its rows in a scratch file in $TMPDIR");
        self->spilled_bytes += packed->size;
    }
    buffer_append(&self->entries, &added, sizeof added);
    self->row_count += row_count;
    return STATUS_OK;
}

static status load(const replaying *self, slot *to, error *err) {
    const kept_batch *from = to->wanted;
    buffer *bytes = &to->slice.bytes;
    if (!from->bytes) {
        if (!buffer_resize(bytes, from->size_bytes))
            return FAIL_MEMORY(err);
        if (pread(self->backlog->descriptor, bytes->data, bytes->size, (off_t)from->offset) !=
            (ssize_t)bytes->size)
            return FAIL_SYSTEM(err, "cannot read its scratch file");
    }
    TRY(column_renew(&to->rows, self->how->schema, err));
    column_unpack(&to->rows, from->bytes ? from->bytes : bytes->data);
    to->loaded = from;
    return column_status(&to->rows, err);
}

static status run_task(void *context, size_t index, size_t thread, error *err) {
    replaying *self = context;
    const replay *how = self->how;
    if (!index) {
        for (size_t i = 0; i < self->counts[!self->side]; i++)
            TRY(how->write(how->context, &self->slots[!self->side][i].slice, err));
        return STATUS_OK;
    }
    slot *mine = &self->slots[self->side][index - 1];
    if (mine->loaded != mine->wanted)
        TRY(load(self, mine, err));
    mine->slice.rows = &mine->rows;
    mine->slice.thread = thread;
    mine->slice.bytes.size = 0;
    return how->encode ? how->encode(how->context, &mine->slice, err) : STATUS_OK;
}

static status run_rounds(replaying *self, error *err) {
    job *owner = self->backlog->job;
    const kept_batch *next = (const kept_batch *)self->backlog->entries.data;
    size_t row_bytes = LARGER(self->how->row_bytes, 1);
    size_t most_slices = row_bytes > SLICE_BYTES ? 1 : ROUND_SLICES;
    uint64_t row = 0;
    for (size_t start = 0; row < self->backlog->row_count || self->counts[!self->side];
         self->side ^= 1) {
        size_t count = 0;
        for (size_t weight = 0; count < most_slices && weight < owner->memory_bytes / 32 &&
                                row < self->backlog->row_count;
             count++) {
            slot *each = &self->slots[self->side][count];
            size_t left = next->row_count - start;
            size_t parts = left * row_bytes / (2 * SLICE_BYTES) + 1;
            each->wanted = next;
            each->slice.start = start;
            each->slice.count = (left + parts - 1) / parts;
            each->slice.first_row = row;
            weight += next->size_bytes;
            row += each->slice.count;
            start = (start + each->slice.count) % next->row_count;
            next += !start;
        }
        self->counts[self->side] = count;
        TRY(job_check(owner, err));
        TRY(workers_each(owner->workers, count + 1, run_task, self, err));
    }
    return STATUS_OK;
}

status backlog_replay(const backlog *self, const replay *how, error *err) {
    replaying work = {self, how};
    status result = run_rounds(&work, err);
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < ROUND_SLICES; i++) {
            column_release(&work.slots[side][i].rows);
            buffer_release(&work.slots[side][i].slice.bytes);
        }
    }
    return result;
}

void backlog_release(backlog *self) {
    for (size_t i = 0; i < self->entries.size / sizeof(kept_batch); i++)
        memory_free(((kept_batch *)self->entries.data)[i].bytes);
    buffer_release(&self->entries);
    if (self->has_file)
        close(self->descriptor);
    *self = (backlog){0};
}
