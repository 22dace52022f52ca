#include "converters/hdf5/dataset.h"

#include "core/schema.h"

#define CACHE_SLOTS_PER_CHUNK 8
/* About what the library spends on each open dataset, outside the budget. */
#define OPEN_DATASET_BYTES (32 * KIB)

static size_t bounded_product(size_t size, const hsize_t *factors, int count) {
    for (int i = 0; i < count; i++)
        if (__builtin_mul_overflow(size, factors[i], &size))
            return SIZE_MAX;
    return size;
}

static status refuse_size(const dataset *self, const char *what, size_t size, error *err) {
    error_hint(err, "Allow more with --memory.");
    return FAIL(err, STATUS_LIMIT, "%s of '%s' has %zu bytes, which is too large for the memory",
                what, excerpt_of(self->name, strlen(self->name)).text, size);
}

static status read_shape(dataset *self, error *err) {
    hsize_t most[H5S_MAX_RANK] = {0};
    SCOPED_ID space = H5Dget_space(self->id);
    TRY_HDF5(self->file, space);
    TRY_HDF5(self->file, self->rank = H5Sget_simple_extent_dims(space, self->shape, most));
    TRY_HDF5(self->file, self->type = H5Dget_type(self->id));
    self->row_count = self->rank ? self->shape[0] : H5Sget_simple_extent_type(space) == H5S_SCALAR;
    self->extendible = most[0] == H5S_UNLIMITED;
    self->element_bytes = H5Tget_size(self->type);
    self->record_bytes = bounded_product(self->element_bytes, self->shape + 1, self->rank - 1);
    if ((self->has_pointers = type_has_pointers(self->type)))
        TRY_HDF5(self->file, self->guarded_type = heap_guarded_type(self->type));
    if (self->record_bytes > job_record_limit_bytes(self->file->job))
        return refuse_size(self, "a row", self->record_bytes, err);
    if (self->row_count > (most[0] ? most[0] : 1) ||
        self->row_count > INT64_MAX / LARGER(self->record_bytes, 1))
        return FAIL(err, STATUS_DATA, "a dataset has more rows than it can hold");
    return STATUS_OK;
}

/* The library reads a band of chunks across the dataset many times, unless its cache holds it. */
static status reopen_with_cache(dataset *self, hid_t group, size_t cache_bytes, error *err) {
    SCOPED_ID access = H5Pcopy(self->file->access);
    size_t slots =
        SMALLER(cache_bytes / self->chunk_bytes + 1, 16 * KIB) * CACHE_SLOTS_PER_CHUNK + 1;
    TRY_HDF5(self->file,
             H5Pset_chunk_cache(access, slots, cache_bytes, H5D_CHUNK_CACHE_W0_DEFAULT));
    id_release(&self->id);
    TRY_HDF5(self->file, self->id = H5Dopen2(group, self->name, access));
    return STATUS_OK;
}

static status plan_chunks(dataset *self, hid_t group, hid_t properties, size_t sharers,
                          error *err) {
    unsigned options = 0;
    int rank = H5Pget_chunk(properties, H5S_MAX_RANK, self->chunk);
    TRY_HDF5(self->file, H5Pget_chunk_opts(properties, &options));
    TRY(filters_describe(self->file, properties, &self->filters, err));
    self->chunk_bytes = bounded_product(self->element_bytes, self->chunk, rank);
    if (rank != self->rank || !rank || !self->chunk_bytes)
        return FAIL(err, STATUS_DATA, "a dataset's chunks do not match its shape");
    size_t memory_bytes = self->file->job->memory_bytes;
    hsize_t across[H5S_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++)
        across[axis] = LARGER((self->shape[axis] + self->chunk[axis] - 1) / self->chunk[axis], 1);
    size_t band_bytes = bounded_product(self->chunk_bytes, across + 1, rank - 1);
    if (rank <= 2 && !self->has_pointers && !self->filters.needs_library && !options &&
        band_bytes <= memory_bytes / 16 / sharers) {
        self->access = ACCESS_CHUNKS;
        return STATUS_OK;
    }
    size_t cache_bytes = memory_bytes / 3 / sharers;
    if (self->filters.count && self->chunk_bytes > memory_bytes / 5)
        return refuse_size(self, "a chunk", self->chunk_bytes, err);
    if (self->filters.count && band_bytes > cache_bytes)
        return refuse_size(self, "a row of chunks", band_bytes, err);
    return reopen_with_cache(self, group, SMALLER(band_bytes, cache_bytes), err);
}

static status plan_access(dataset *self, hid_t group, hid_t properties, size_t sharers,
                          error *err) {
    H5D_layout_t layout = H5Pget_layout(properties);
    if (layout == H5D_CHUNKED)
        return plan_chunks(self, group, properties, sharers, err);
    uint64_t size_bytes = self->row_count * self->record_bytes;
    uint64_t stored_bytes = H5Dget_storage_size(self->id);
    if (stored_bytes && stored_bytes < size_bytes && !self->has_pointers)
        return FAIL(err, STATUS_DATA, "a dataset has more rows than it can hold");
    if (layout == H5D_CONTIGUOUS && stored_bytes && self->file->input && !self->has_pointers) {
        self->address = H5Dget_offset(self->id);
        if (self->address > self->file->size_bytes ||
            size_bytes > self->file->size_bytes - self->address)
            return FAIL(err, STATUS_DATA, "a dataset reaches past the end of the file");
        self->access = ACCESS_BYTES;
    }
    return STATUS_OK;
}

status dataset_check_count(const job *owner, size_t count, error *err) {
    if (count <= owner->memory_bytes / 2 / OPEN_DATASET_BYTES)
        return STATUS_OK;
    error_hint(err, "Allow more with --memory.");
    return FAIL(err, STATUS_LIMIT, "%zu datasets at once are too many for the memory", count);
}

status dataset_open(dataset *self, hdf5_file *file, hid_t group, const char *name, size_t sharers,
                    error *err) {
    *self = (dataset){.file = file, .name = memory_copy_text(name)};
    if (!self->name)
        return FAIL_MEMORY(err);
    TRY(dataset_check_count(file->job, sharers, err));
    TRY_HDF5(file, self->id = H5Dopen2(group, name, file->access));
    SCOPED_ID properties = H5Dget_create_plist(self->id);
    TRY_HDF5(file, properties);
    /* Even asking for the shape may open the other files. */
    bool is_virtual = H5Pget_layout(properties) == H5D_VIRTUAL;
    if (is_virtual || H5Pget_external_count(properties) != 0)
        return FAIL(err, STATUS_DENIED, "'%s' %s, which is not followed",
                    excerpt_of(name, strlen(name)).text,
                    is_virtual ? "is a virtual dataset" : "has external storage");
    TRY(read_shape(self, err));
    return plan_access(self, group, properties, sharers, err);
}

void dataset_close(dataset *self) {
    id_release(&self->type);
    id_release(&self->guarded_type);
    id_release(&self->id);
    memory_free(self->name);
    *self = (dataset){0};
}

void work_room_release(work_room *self) {
    buffer_release(&self->chunk);
    buffer_release(&self->spare);
    value_room_release(&self->values);
}

static void room_keep(void *block, void *room) {
    (void)block, (void)room;
}

static status select_rows(const dataset *self, uint64_t first, size_t count, hid_t *stored,
                          hid_t *in_memory, error *err) {
    hsize_t start[H5S_MAX_RANK] = {first};
    hsize_t shape[H5S_MAX_RANK] = {count};
    memcpy(shape + 1, self->shape + 1, sizeof shape - sizeof *shape);
    TRY_HDF5(self->file, *in_memory = H5Screate_simple(self->rank, shape, NULL));
    TRY_HDF5(self->file, *stored = H5Dget_space(self->id));
    if (self->rank)
        TRY_HDF5(self->file,
                 H5Sselect_hyperslab(*stored, H5S_SELECT_SET, start, NULL, shape, NULL));
    return STATUS_OK;
}

static status read_by_library(const dataset *self, uint64_t first, size_t count, char *to,
                              work_room *room, error *err) {
    SCOPED_ID stored = 0;
    SCOPED_ID in_memory = 0;
    TRY(select_rows(self, first, count, &stored, &in_memory, err));
    SCOPED_ID transfer = H5Pcreate(H5P_DATASET_XFER);
    TRY_HDF5(self->file,
             H5Pset_vlen_mem_manager(transfer, value_room_take, &room->values, room_keep, NULL));
    /* What was never written, and has no fill value, is left as it is. */
    memset(to, 0, count * self->record_bytes);
    heap_enter(self->file, &room->values);
    if (H5Dread(self->id, self->has_pointers ? self->guarded_type : self->type, in_memory, stored,
                transfer, to) >= 0)
        return STATUS_OK;
    status result = file_failure(self->file, err);
    if (!room->values.overflowed)
        return result;
    error_hint(err, "Allow more with --memory.");
    return FAIL(err, STATUS_LIMIT, "a value of '%s' is too large for the memory",
                excerpt_of(self->name, strlen(self->name)).text);
}

status dataset_write(const dataset *self, uint64_t first, size_t count, const char *records,
                     error *err) {
    SCOPED_ID stored = 0;
    SCOPED_ID in_memory = 0;
    TRY(select_rows(self, first, count, &stored, &in_memory, err));
    TRY_HDF5(self->file, H5Dwrite(self->id, self->type, in_memory, stored, H5P_DEFAULT, records));
    return STATUS_OK;
}

/* Reads the chunk at `corner`, and copies its part of the rows from `first` to `end`. */
static status read_chunk(const dataset *self, const hsize_t corner[2], size_t stored_bytes,
                         uint64_t first, uint64_t end, char *to, work_room *room, error *err) {
    uint32_t skipped = 0;
    size_t line_bytes = self->chunk_bytes / self->chunk[0];
    if (stored_bytes > self->file->size_bytes)
        return FAIL(err, STATUS_DATA, "a chunk is larger than the file");
    bool in_place = !self->filters.count && line_bytes == self->record_bytes &&
                    end - first == self->chunk[0] && stored_bytes == self->chunk_bytes;
    if (!in_place && !buffer_resize(&room->chunk, stored_bytes))
        return FAIL_MEMORY(err);
    TRY_HDF5(self->file, H5Dread_chunk(self->id, H5P_DEFAULT, corner, &skipped,
                                       in_place ? to : room->chunk.data));
    if (in_place)
        return STATUS_OK;
    TRY(filters_undo(&self->filters, skipped, self->chunk_bytes, &room->chunk, &room->spare, err));
    const char *from = room->chunk.data + (first - corner[0]) * line_bytes;
    size_t offset = corner[1] * self->element_bytes;
    if (line_bytes == self->record_bytes)
        memcpy(to, from, (end - first) * line_bytes);
    else
        for (size_t row = 0; row < end - first; row++)
            memcpy(to + row * self->record_bytes + offset, from + row * line_bytes,
                   SMALLER(line_bytes, self->record_bytes - offset));
    return STATUS_OK;
}

static status read_band(const dataset *self, uint64_t first, uint64_t end, char *to,
                        work_room *room, error *err) {
    hsize_t corner[2] = {first - first % self->chunk[0]};
    do {
        hsize_t stored_bytes = 0;
        if (H5Dget_chunk_storage_size(self->id, corner, &stored_bytes) < 0 || !stored_bytes)
            return read_by_library(self, first, end - first, to, room, err);
        TRY(read_chunk(self, corner, stored_bytes, first, end, to, room, err));
    } while ((corner[1] += self->chunk[1]) < self->shape[1]);
    return STATUS_OK;
}

status dataset_read(const dataset *self, uint64_t first, size_t count, buffer *to, work_room *room,
                    error *err) {
    if (!buffer_resize(to, count * self->record_bytes))
        return FAIL_MEMORY(err);
    if (!to->size)
        return STATUS_OK;
    if (self->access == ACCESS_BYTES)
        return input_read_exactly(self->file->input, self->address + first * self->record_bytes,
                                  to->data, to->size, err);
    library_enter();
    if (self->access == ACCESS_LIBRARY)
        return read_by_library(self, first, count, to->data, room, err);
    for (uint64_t row = first, end; row < first + count; row = end) {
        end = SMALLER(first + count, row - row % self->chunk[0] + self->chunk[0]);
        TRY(read_band(self, row, end, to->data + (row - first) * self->record_bytes, room, err));
    }
    return STATUS_OK;
}
