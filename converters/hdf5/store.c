#include "converters/hdf5/store.h"

#include "core/workers.h"

typedef struct packing_task {
    const dataset *part;
    const char *records;
    work_room *rooms;
} packing_task;

bool table_is_extendible(const table *self) {
    for (size_t i = 0; i < self->part_count; i++)
        if (!self->parts[i].extendible || self->parts[i].filters.read_only)
            return false;
    return true;
}

static status extend(dataset *part, uint64_t count, error *err) {
    part->shape[0] = part->row_count += count;
    TRY_HDF5(part->file, H5Dset_extent(part->id, part->shape));
    return STATUS_OK;
}

static status write_by_library(dataset *part, const char *bytes, size_t count, error *err) {
    if (!count)
        return STATUS_OK;
    TRY(extend(part, count, err));
    return dataset_write(part, part->row_count - count, count, bytes, err);
}

static status pack_chunk(void *context, size_t index, size_t thread, error *err) {
    (void)thread;
    const packing_task *task = context;
    work_room *room = &task->rooms[index];
    room->chunk.size = 0;
    buffer_append(&room->chunk, task->records + index * task->part->chunk_bytes,
                  task->part->chunk_bytes);
    TRY(buffer_status(&room->chunk, err));
    return filters_apply(&task->part->filters, &room->chunk, &room->spare, err);
}

static status write_chunks(record_store *self, dataset *part, const char *bytes, size_t count,
                           error *err) {
    hsize_t corner[2] = {part->row_count};
    bool filtered = part->filters.count;
    if (filtered)
        TRY(workers_each(part->file->job->workers, count, pack_chunk,
                         &(packing_task){part, bytes, self->rooms}, err));
    TRY(extend(part, count * part->chunk[0], err));
    for (size_t i = 0; i < count; i++, corner[0] += part->chunk[0]) {
        const buffer *chunk =
            filtered ? &self->rooms[i].chunk
                     : &(buffer){(char *)bytes + i * part->chunk_bytes, part->chunk_bytes};
        TRY_HDF5(part->file,
                 H5Dwrite_chunk(part->id, H5P_DEFAULT, 0, corner, chunk->size, chunk->data));
    }
    return STATUS_OK;
}

/* Writes whole chunks once there are enough for all threads, and at the end everything. */
static status drain(record_store *self, dataset *part, buffer *pending, bool at_end, error *err) {
    size_t share = part->file->job->memory_bytes / 16 / self->part_count / part->chunk_bytes;
    size_t together = SMALLER(LARGER(share, 1), self->room_count);
    size_t count = pending->size / part->record_bytes;
    size_t done =
        SMALLER(count, (part->chunk[0] - part->row_count % part->chunk[0]) % part->chunk[0]);
    TRY(write_by_library(part, pending->data, done, err));
    for (size_t chunks; (chunks = SMALLER((count - done) / part->chunk[0], together));
         done += chunks * part->chunk[0]) {
        if (chunks < together && part->filters.count && !at_end)
            break;
        TRY(write_chunks(self, part, pending->data + done * part->record_bytes, chunks, err));
    }
    pending->size -= done * part->record_bytes;
    if (done)
        memmove(pending->data, pending->data + done * part->record_bytes, pending->size);
    if (!at_end)
        return STATUS_OK;
    pending->size = 0;
    return write_by_library(part, pending->data, count - done, err);
}

static void number_rows(const table *into, records *rows) {
    strided index = table_locate(into, rows->parts, 0, 0);
    for (size_t row = 0; row < rows->row_count; row++, index.first += index.stride_bytes)
        if (load_64(index.first) == (uint64_t)NOT_A_TIME)
            store_64(index.first, into->row_count + row);
}

status record_store_add(record_store *self, table *into, records *rows, error *err) {
    if (!self->pending) {
        size_t room_count = 4 * into->file->job->threads;
        if (!(self->rooms = memory_new(room_count, sizeof *self->rooms)) ||
            !(self->pending = memory_new(into->part_count, sizeof *self->pending)))
            return FAIL_MEMORY(err);
        self->room_count = room_count;
        self->part_count = into->part_count;
    }
    if (into->members->numbers_rows)
        number_rows(into, rows);
    into->row_count += rows->row_count;
    library_enter();
    for (size_t i = 0; i < into->part_count; i++) {
        dataset *part = &into->parts[i];
        if (part->access != ACCESS_CHUNKS ||
            part->chunk_bytes != part->chunk[0] * part->record_bytes) {
            TRY(write_by_library(part, rows->parts[i].data, rows->row_count, err));
            continue;
        }
        buffer_append(&self->pending[i], rows->parts[i].data, rows->parts[i].size);
        TRY(buffer_status(&self->pending[i], err));
        TRY(drain(self, part, &self->pending[i], false, err));
    }
    return STATUS_OK;
}

status record_store_flush(record_store *self, table *into, error *err) {
    for (size_t i = 0; i < self->part_count; i++)
        if (self->pending[i].size)
            TRY(drain(self, &into->parts[i], &self->pending[i], true, err));
    return STATUS_OK;
}

void record_store_release(record_store *self) {
    for (size_t i = 0; i < self->part_count; i++)
        buffer_release(&self->pending[i]);
    for (size_t i = 0; i < self->room_count; i++)
        work_room_release(&self->rooms[i]);
    memory_free(self->pending);
    memory_free(self->rooms);
    *self = (record_store){0};
}
