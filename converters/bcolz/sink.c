#include "converters/bcolz/sink.h"

#include <blosc.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "core/output.h"

typedef struct short_path {
    char text[NAME_MAX + 65];
} short_path;

static short_path path_of(const sink *self, const char *name) {
    short_path path;
    snprintf(path.text, sizeof path.text, "%.255s/%.63s", self->folder, name);
    return path;
}

static short_path chunk_name(uint64_t number) {
    short_path name;
    snprintf(name.text, sizeof name.text, "data/__%" PRIu64 ".blp", number);
    return name;
}

status sink_put(const sink *self, const char *name, const char *data, size_t size, error *err) {
    int descriptor;
    TRY(staged_folder_create(self->tree, path_of(self, name).text, &descriptor, err));
    status result =
        write_fully(descriptor, data, size) ? STATUS_OK : FAIL_SYSTEM(err, "cannot write it");
    close(descriptor);
    return result;
}

status sink_keep(const sink *self, const char *name, error *err) {
    const place *target = &self->tree->lock.target;
    short_path path = path_of(self, name);
    char *old = memory_format("%s/%s", target->name, path.text);
    status result = !old ? FAIL_MEMORY(err)
                    : linkat(target->folder, old, self->tree->folder, path.text, 0)
                        ? FAIL_SYSTEM(err, "cannot keep %s through a hard link", path.text)
                        : STATUS_OK;
    memory_free(old);
    return result;
}

static status write_chunk(sink *self, error *err) {
    const dtype *item = carray_item(self->row);
    size_t unit = item->kind == DTYPE_UNICODE ? 4
                  : item->kind >= DTYPE_BYTES ? 1
                                              : item->size_bytes;
    size_t room = self->pending.size + BLOSC_MAX_OVERHEAD;
    char *file = memory_resize(NULL, CHUNK_START_BYTES + room, 1);
    if (!file)
        return FAIL_MEMORY(err);
    memcpy(file, CHUNK_START, CHUNK_START_BYTES);
    int size =
        blosc_compress_ctx(self->level, BLOSC_SHUFFLE, unit, self->pending.size, self->pending.data,
                           file + CHUNK_START_BYTES, room, self->compressor, 0, 1);
    status result = size <= 0
                        ? FAIL(err, STATUS_IO, "Blosc cannot compress with %s", self->compressor)
                        : sink_put(self, chunk_name((self->length - 1) / self->chunk_rows).text,
                                   file, CHUNK_START_BYTES + (size_t)size, err);
    memory_free(file);
    self->packed_bytes += (uint64_t)size;
    self->pending.size = 0;
    return result;
}

/* Adds up to `*count` zeroed rows to the chunk, and tells where and how many they are. */
static status extend(sink *self, size_t *count, strided *out, error *err) {
    size_t row_bytes = self->row->size_bytes;
    if (self->pending.size && self->length % self->chunk_rows == 0)
        TRY(write_chunk(self, err));
    *count = SMALLER(*count, self->chunk_rows - self->length % self->chunk_rows);
    size_t used = self->pending.size;
    buffer_append_repeated(&self->pending, 0, *count * row_bytes);
    TRY(buffer_status(&self->pending, err));
    *out = (strided){self->pending.data + used, row_bytes};
    self->length += *count;
    return STATUS_OK;
}

static status take_old_rows(sink *self, buffer *bytes, error *err) {
    const carray *old = self->old;
    size_t narrow = old->row->size_bytes;
    bool same = narrow == self->row->size_bytes;
    self->chunk_rows = same ? old->chunk_rows : self->chunk_rows;
    for (; same && old->length - self->length >= self->chunk_rows;
         self->length += self->chunk_rows) {
        short_path name = chunk_name(self->length / self->chunk_rows);
        struct stat found = {0};
        TRY(sink_keep(self, name.text, err));
        fstatat(self->tree->folder, path_of(self, name.text).text, &found, AT_SYMLINK_NOFOLLOW);
        self->packed_bytes += (uint64_t)LARGER(found.st_size - CHUNK_START_BYTES, 0);
    }
    while (self->length < old->length) {
        size_t left = SMALLER(old->chunk_rows, old->length - self->length);
        TRY(job_check(self->job, err));
        TRY(carray_read(old, self->job, self->length, left, bytes, err));
        for (size_t done = 0, count; (count = left - done); done += count) {
            strided to;
            TRY(extend(self, &count, &to, err));
            dtype_move(old->row, (strided){bytes->data + done * narrow, narrow}, count, self->row,
                       to);
        }
    }
    return STATUS_OK;
}

status sink_begin(sink *self, error *err) {
    if ((strcmp(self->folder, ".") != 0 && mkdirat(self->tree->folder, self->folder, 0777) != 0) ||
        mkdirat(self->tree->folder, path_of(self, "data").text, 0777) != 0)
        return FAIL_SYSTEM(err, "cannot make a folder in it");
    if (!self->old)
        return sink_put(self, "__attrs__", "{}\n", 3, err);
    TRY(sink_keep(self, "__attrs__", err));
    buffer bytes = {0};
    status result = take_old_rows(self, &bytes, err);
    buffer_release(&bytes);
    return result;
}

status sink_add(sink *self, const column *values, size_t start, size_t count, error *err) {
    for (size_t end = start + count; (count = end - start); start += count) {
        strided to;
        TRY(extend(self, &count, &to, err));
        dtype_encode(self->row, values, start, count, to);
    }
    return STATUS_OK;
}

static status describe_sizes(const sink *self, buffer *text, error *err) {
    buffer_format(text, "{\"shape\": [%" PRIu64, self->length);
    const cJSON *shape = self->old ? cJSON_GetObjectItem(self->old->sizes, "shape") : NULL;
    for (const cJSON *axis = shape ? shape->child->next : NULL; axis; axis = axis->next)
        buffer_format(text, ", %d", axis->valueint);
    buffer_format(text, "], \"nbytes\": %" PRIu64 ", \"cbytes\": %" PRIu64 "}\n",
                  self->length * self->row->size_bytes, self->packed_bytes);
    TRY(buffer_status(text, err));
    return sink_put(self, "meta/sizes", text->data, text->size, err);
}

static status describe_storage(const sink *self, buffer *text, error *err) {
    const dtype *item = carray_item(self->row);
    if (self->old && self->old->row->size_bytes == self->row->size_bytes)
        return sink_keep(self, "meta/storage", err);
    text->size = 0;
    buffer_append_text(text, "{\"dtype\": \"");
    dtype_format(item, text);
    buffer_format(text,
                  "\", \"cparams\": {\"clevel\": %d, \"shuffle\": 1, \"cname\": \"%s\", "
                  "\"quantize\": 0}, \"chunklen\": %" PRIu64 ", \"expectedlen\": %" PRIu64
                  ", \"dflt\": %s}\n",
                  self->level, self->compressor, self->chunk_rows, self->length,
                  item->kind >= DTYPE_BYTES ? "\"\"" : "0");
    TRY(buffer_status(text, err));
    return sink_put(self, "meta/storage", text->data, text->size, err);
}

status sink_finish(sink *self, error *err) {
    TRY(self->pending.size ? write_chunk(self, err) : STATUS_OK);
    buffer text = {0};
    status result = describe_sizes(self, &text, err);
    result = result ? result : describe_storage(self, &text, err);
    buffer_release(&text);
    return result;
}
