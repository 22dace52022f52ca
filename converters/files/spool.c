#include "converters/files/spool.h"

#include <errno.h>
#include <unistd.h>

/* Few partitions are sorted while their rows are in cache; many need more rows for each segment. */
#define LEAST_HELD_BYTES (2 * MIB)
#define WANTED_SEGMENT_BYTES (64 * KIB)

static status transfer(const spool *self, bool writes, uint64_t offset, char *data, size_t size,
                       error *err) {
    for (size_t done = 0; done < size;) {
        off_t at = (off_t)(offset + done);
        ssize_t count = writes ? pwrite(self->descriptor, data + done, size - done, at)
                               : pread(self->descriptor, data + done, size - done, at);
        if (count == 0)
            errno = EIO;
        if (count <= 0 && errno != EINTR)
            return FAIL_SYSTEM(err, "cannot keep its rows in a scratch file beside it");
        done += (size_t)LARGER(count, 0);
    }
    return STATUS_OK;
}

status spool_init(spool *self, job *owner, const field *schema, int descriptor, error *err) {
    self->job = owner;
    self->descriptor = descriptor;
    self->rooms = memory_new(owner->threads, sizeof *self->rooms);
    return self->rooms ? column_init(&self->held, schema, err) : FAIL_MEMORY(err);
}

status spool_add_partition(spool *self, const char *folder, error *err) {
    if (!buffer_reserve(&self->partitions, sizeof(partition)))
        return FAIL_MEMORY(err);
    partition added = {memory_copy_text(folder)};
    buffer_append(&self->partitions, &added, sizeof added);
    return added.folder ? STATUS_OK : FAIL_MEMORY(err);
}

/* Orders the held rows by partition, cuts them into segments, and groups those into tasks. */
static status plan_segments(spool *self, error *err) {
    size_t count;
    partition *all = spool_partitions(self, &count);
    size_t length = self->held.length;
    uint32_t most_rows = (uint32_t)LARGER(
        SMALLER(length * BATCH_BYTES / (column_size_bytes(&self->held) + 1), length), 1);
    uint32_t first = 0;
    uint32_t task_end = 0;
    self->segments.size = self->tasks.size = 0;
    for (uint32_t number = 0; number < count; number++) {
        uint32_t left = all[number].held_rows;
        all[number].held_rows = first;
        for (uint32_t taken; left; left -= taken, first += taken) {
            taken = SMALLER(left, most_rows);
            if (first + taken > task_end) {
                buffer_append(&self->tasks, &(size_t){self->segments.size / sizeof(segment)},
                              sizeof(size_t));
                task_end = first + most_rows;
            }
            buffer_append(&self->segments,
                          &(segment){.row_count = taken, .partition = number, .first = first},
                          sizeof(segment));
        }
    }
    buffer_append(&self->tasks, &(size_t){self->segments.size / sizeof(segment)}, sizeof(size_t));
    if (!buffer_resize(&self->order, length * sizeof(uint32_t)) || self->tasks.failed ||
        self->segments.failed)
        return FAIL_MEMORY(err);
    const uint32_t *owners = (const uint32_t *)self->owners.data;
    for (uint32_t row = 0; row < length; row++)
        ((uint32_t *)self->order.data)[all[owners[row]].held_rows++] = row;
    for (size_t number = 0; number < count; number++)
        all[number].held_rows = 0;
    return STATUS_OK;
}

static status write_segments(void *context, size_t index, size_t thread, error *err) {
    spool *self = context;
    spool_room *room = &self->rooms[thread];
    const size_t *bounds = (const size_t *)self->tasks.data + index;
    segment *segments = (segment *)self->segments.data;
    buffer_reset(&room->bytes);
    for (segment *each = segments + bounds[0]; each < segments + bounds[1]; each++) {
        TRY(column_renew(&room->rows, self->held.field, err));
        column_append_rows(&room->rows, &self->held,
                           (const uint32_t *)self->order.data + each->first, each->row_count);
        TRY(column_status(&room->rows, err));
        each->offset = room->bytes.size;
        column_pack(&room->rows, &room->bytes);
        each->size_bytes = (uint32_t)(room->bytes.size - each->offset);
    }
    TRY(buffer_status(&room->bytes, err));
    uint64_t offset = atomic_fetch_add(&self->end, room->bytes.size);
    for (size_t i = bounds[0]; i < bounds[1]; i++)
        segments[i].offset += offset;
    return transfer(self, true, offset, room->bytes.data, room->bytes.size, err);
}

static status flush(spool *self, error *err) {
    if (!self->held.length)
        return STATUS_OK;
    TRY(plan_segments(self, err));
    TRY(workers_each(self->job->workers, self->tasks.size / sizeof(size_t) - 1, write_segments,
                     self, err));
    uint64_t offset = atomic_fetch_add(&self->end, self->segments.size);
    for (size_t at = 0; at < self->segments.size; at += sizeof(segment)) {
        segment *each = (segment *)(self->segments.data + at);
        partition *owner = (partition *)self->partitions.data + each->partition;
        each->previous = owner->latest;
        owner->latest = offset + at;
        owner->segment_count++;
        owner->row_count += each->row_count;
        owner->size_bytes += each->size_bytes;
    }
    column_reset(&self->held);
    self->owners.size = 0;
    return transfer(self, true, offset, self->segments.data, self->segments.size, err);
}

status spool_add_rows(spool *self, const batch *rows, const uint32_t *owners, error *err) {
    size_t count;
    partition *all = spool_partitions(self, &count);
    column_append_range(&self->held, rows, 0, rows->length);
    buffer_append(&self->owners, owners, rows->length * sizeof *owners);
    TRY(column_status(&self->held, err));
    TRY(buffer_status(&self->owners, err));
    for (size_t row = 0; row < rows->length; row++)
        all[owners[row]].held_rows++;
    size_t limit_bytes = SMALLER(LARGER(count * WANTED_SEGMENT_BYTES, LEAST_HELD_BYTES),
                                 SMALLER(self->job->memory_bytes / 6, LIMIT_COLUMN_BYTES / 4));
    return column_size_bytes(&self->held) + 2 * self->owners.size < limit_bytes ? STATUS_OK
                                                                                : flush(self, err);
}

static void release_sorting(spool *self) {
    for (size_t i = 0; self->rooms && i < self->job->threads; i++)
        spool_room_release(&self->rooms[i]);
    memory_free(self->rooms);
    self->rooms = NULL;
    column_release(&self->held);
    buffer_release(&self->owners);
    buffer_release(&self->order);
    buffer_release(&self->segments);
    buffer_release(&self->tasks);
}

status spool_seal(spool *self, error *err) {
    TRY(flush(self, err));
    release_sorting(self);
    return STATUS_OK;
}

status spool_list(const spool *self, const partition *about, buffer *out, error *err) {
    if (!buffer_resize(out, about->segment_count * sizeof(segment)))
        return FAIL_MEMORY(err);
    segment *segments = (segment *)out->data;
    uint64_t offset = about->latest;
    for (size_t i = about->segment_count; i-- > 0; offset = segments[i].previous)
        TRY(transfer(self, false, offset, (char *)&segments[i], sizeof(segment), err));
    return STATUS_OK;
}

status spool_read(const spool *self, const segment *from, size_t start, size_t count,
                  spool_room *room, batch *to, error *err) {
    buffer_reset(&room->bytes);
    if (!buffer_resize(&room->bytes, from->size_bytes))
        return FAIL_MEMORY(err);
    TRY(transfer(self, false, from->offset, room->bytes.data, from->size_bytes, err));
    if (!to->length && count == from->row_count) {
        column_unpack(to, room->bytes.data);
        return column_status(to, err);
    }
    TRY(column_renew(&room->rows, to->field, err));
    column_unpack(&room->rows, room->bytes.data);
    TRY(column_status(&room->rows, err));
    column_append_range(to, &room->rows, start, count);
    return column_status(to, err);
}

void spool_room_release(spool_room *self) {
    column_release(&self->rows);
    buffer_release(&self->bytes);
}

void spool_release(spool *self) {
    size_t count;
    partition *all = spool_partitions(self, &count);
    for (size_t i = 0; i < count; i++)
        memory_free(all[i].folder);
    buffer_release(&self->partitions);
    release_sorting(self);
    if (self->job)
        close(self->descriptor);
    *self = (spool){0};
}
