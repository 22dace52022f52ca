#include "converters/bcolz/ctable.h"

#include "converters/folder/paths.h"
#include "core/utf8.h"

/* Names become paths, and must not lead out of the table. */
static status add_columns(ctable *self, error *err) {
    const cJSON *names = cJSON_GetObjectItem(self->names, "names");
    if (!cJSON_IsArray(names) || cJSON_GetArraySize(names) > LIMIT_COLUMNS)
        return FAIL(err, STATUS_DATA, "its __rootdirs__ has no list of up to %d names",
                    LIMIT_COLUMNS);
    for (const cJSON *each = names->child; each; each = each->next) {
        const char *name = cJSON_IsString(each) ? each->valuestring : "";
        size_t size = strlen(name);
        if (!name[strspn(name, ".")] || strchr(name, '/') ||
            utf8_valid_size(name, size, SIMD_PORTABLE) != size)
            return FAIL(err, STATUS_DATA, "'%s' in its __rootdirs__ cannot be a column's folder",
                        excerpt_of(name, size).text);
        if (!dtype_add(&self->layout, name, size))
            return FAIL_MEMORY(err);
    }
    return STATUS_OK;
}

static status open_array(ctable *self, job *owner, const char *path, size_t index, error *err) {
    carray *array = &self->arrays[index];
    dtype *row = self->is_lone ? &self->layout : &self->layout.children[index];
    array->folder = self->is_lone ? "." : row->name;
    array->path = self->is_lone ? memory_copy_text(path) : memory_format("%s/%s", path, row->name);
    if (!array->path)
        return FAIL_MEMORY(err);
    status result = carray_open(array, owner, row, self->is_lone, err);
    if (!result && array->length != self->arrays->length)
        result = FAIL(err, STATUS_DATA, "its length differs from that of column '%s'",
                      self->arrays->folder);
    if (result && !*err->place)
        error_at_place(err, array->path);
    TRY(result);
    self->row_count = array->length;
    self->layout.size_bytes += self->is_lone ? 0 : row->size_bytes;
    return STATUS_OK;
}

static bool holds(const job *owner, const char *folder, const char *name) {
    char *path = memory_format("%s/%s", folder, name);
    bool found = path && !path_look(owner, path, &(struct stat){0}, &(error){0});
    memory_free(path);
    return found;
}

status ctable_open(ctable *self, job *owner, const char *path, error *err) {
    TRY(path_look(owner, path, &(struct stat){0}, err));
    self->is_lone = !holds(owner, path, "__rootdirs__");
    if (self->is_lone && !holds(owner, path, "meta/storage"))
        return FAIL(err, STATUS_DATA,
                    "it is no folder of bcolz: it holds neither __rootdirs__ nor meta/storage");
    if (!self->is_lone) {
        TRY(json_load(owner, path, "__rootdirs__", &self->names, err));
        TRY(add_columns(self, err));
    }
    size_t count = self->is_lone ? 1 : self->layout.child_count;
    if (!(self->arrays = memory_new(count + 1, sizeof(carray))))
        return FAIL_MEMORY(err);
    while (self->array_count < count)
        TRY(open_array(self, owner, path, self->array_count++, err));
    return STATUS_OK;
}

void ctable_release(ctable *self) {
    for (size_t i = 0; i < self->array_count; i++) {
        memory_free(self->arrays[i].path);
        cJSON_Delete(self->arrays[i].sizes);
        cJSON_Delete(self->arrays[i].storage);
    }
    memory_free(self->arrays);
    cJSON_Delete(self->names);
    dtype_release(&self->layout);
}
