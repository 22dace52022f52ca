#include <blosc.h>
#include <inttypes.h>

#include "converters/bcolz/ctable.h"

#define MOST_AXES 32
#define LARGEST_COUNT 9e15

static status file_load(job *owner, const char *folder, const char *name, buffer *out, error *err) {
    char *path = memory_format("%s/%s", folder, name);
    input *file = NULL;
    status result = path ? input_open_path(owner, path, &file, err) : FAIL_MEMORY(err);
    result = result ? result : input_read_all(file, 2 * job_record_limit_bytes(owner), out, err);
    if (result && path)
        error_at_place(err, path);
    input_close(file);
    memory_free(path);
    return result;
}

status json_load(job *owner, const char *folder, const char *name, cJSON **out, error *err) {
    buffer text = {0};
    status result = file_load(owner, folder, name, &text, err);
    /* The tree is outside the budget, and many times the size of its text. */
    if (!result && (text.size > 2 * MIB || !(*out = cJSON_ParseWithLength(text.data, text.size))))
        result = FAIL(err, STATUS_DATA, "its %s is not JSON of at most 2 MiB", name);
    buffer_release(&text);
    return result;
}

static bool read_count(const cJSON *value, uint64_t *out) {
    bool fits =
        cJSON_IsNumber(value) && value->valuedouble >= 0 && value->valuedouble < LARGEST_COUNT;
    *out = fits ? (uint64_t)value->valuedouble : 0;
    return fits && (double)*out == value->valuedouble;
}

const dtype *carray_item(const dtype *row) {
    return row->child_count && !row->is_complex ? carray_item(row->children) : row;
}

status carray_open(carray *self, job *owner, dtype *row, bool spreads, error *err) {
    TRY(json_load(owner, self->path, "meta/sizes", &self->sizes, err));
    TRY(json_load(owner, self->path, "meta/storage", &self->storage, err));
    const char *type = cJSON_GetStringValue(cJSON_GetObjectItem(self->storage, "dtype"));
    const cJSON *shape = cJSON_GetObjectItem(self->sizes, "shape");
    uint64_t axes[MOST_AXES];
    size_t axis_count = 0;
    bool sound = type && cJSON_IsArray(shape) &&
                 read_count(cJSON_GetObjectItem(self->storage, "chunklen"), &self->chunk_rows);
    for (const cJSON *each = sound ? shape->child : NULL; each && sound; each = each->next)
        sound = axis_count < MOST_AXES && read_count(each, &axes[axis_count++]);
    if (!sound || !axis_count || !self->chunk_rows)
        return FAIL(err, STATUS_DATA, "its description lacks a dtype, a shape or a chunklen");
    TRY(dtype_parse(type, row, err));
    if (row->kind == DTYPE_OBJECT) {
        self->chunk_rows = 1;
        axis_count = 1;
    }
    self->length = axes[0];
    self->row = row;
    if (spreads)
        return dtype_spread(row, axes + 1, axis_count - 1, err);
    while (--axis_count)
        TRY(dtype_repeat(row, axes[axis_count], err));
    return STATUS_OK;
}

static status unpack(const carray *self, const buffer *file, size_t limit_bytes, uint64_t start,
                     size_t count, buffer *out, error *err) {
    size_t row_bytes = self->row->size_bytes;
    size_t size = 0;
    size_t unit = 0;
    if (file->size < CHUNK_START_BYTES + BLOSC_MIN_HEADER_LENGTH ||
        memcmp(file->data, CHUNK_START, 4) != 0)
        return FAIL(err, STATUS_DATA, "it is no chunk of bcolz");
    const char *packed = file->data + CHUNK_START_BYTES;
    size_t packed_bytes = load_32(packed + 12);
    if (packed_bytes > file->size - CHUNK_START_BYTES ||
        blosc_cbuffer_validate(packed, packed_bytes, &size))
        return FAIL(err, STATUS_DATA, "it is cut short or damaged");
    blosc_cbuffer_metainfo(packed, &unit, &(int){0});
    size_t wanted = carray_item(self->row)->kind == DTYPE_OBJECT ? size : count * row_bytes;
    if ((uint128)start * row_bytes + wanted > size)
        return FAIL(err, STATUS_DATA, "it has fewer rows than its description promises");
    size_t offset = start * row_bytes;
    bool whole = wanted == size || !unit || offset % unit || wanted % unit;
    if (whole && size > limit_bytes) {
        error_hint(err, "Raise --memory: a chunk may take a quarter of it.");
        return FAIL(err, STATUS_LIMIT, "it unpacks to %zu bytes", size);
    }
    if (!buffer_resize(out, whole ? size : wanted))
        return FAIL_MEMORY(err);
    int done = whole ? blosc_decompress_ctx(packed, out->data, size, 1)
                     : blosc_getitem(packed, (int)(offset / unit), (int)(wanted / unit), out->data);
    if (done != (int)out->size)
        return FAIL(err, STATUS_DATA, "it is damaged, or has a compressor that this Blosc lacks");
    if (whole && offset)
        memmove(out->data, out->data + offset, wanted);
    out->size = wanted;
    return STATUS_OK;
}

status carray_read(const carray *self, job *owner, uint64_t first_row, size_t count, buffer *out,
                   error *err) {
    char *name = memory_format("data/__%" PRIu64 ".blp", first_row / self->chunk_rows);
    buffer file = {0};
    size_t limit_bytes = LARGER(owner->memory_bytes / 4, count * self->row->size_bytes);
    status result = name ? file_load(owner, self->path, name, &file, err) : FAIL_MEMORY(err);
    if (!result && (result = unpack(self, &file, limit_bytes, first_row % self->chunk_rows, count,
                                    out, err))) {
        file.size = 0;
        buffer_format(&file, "%s/%s", self->path, name);
        error_at_place(err, buffer_text(&file));
    }
    buffer_release(&file);
    memory_free(name);
    return result;
}
