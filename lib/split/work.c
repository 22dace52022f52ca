#include "lib/split/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "converters/files/files.h"
#include "converters/folder/paths.h"
#include "converters/folder/staged.h"
#include "core/folders.h"
#include "graph/store.h"
#include "lib/option_table.h"
#include "lib/uri.h"

/* An attempt that is still at work may add a file while its folder is being deleted. */
#define CLEARING_TRIES 5

static status take_access(work_folder *self, const cJSON *access, error *err) {
    for (const cJSON *each = access ? access->child : NULL; each; each = each->next) {
        const char *name = each->string + (starts_with(each->string, "to-") ? strlen("to-") : 0);
        const option_spec *spec = option_of_node(self->place.remote, false, name);
        if (spec && cJSON_IsString(each))
            TRY(options_add_checked(&self->place.options, spec, each->valuestring, err));
    }
    return STATUS_OK;
}

status work_open(work_folder *self, request *whole, const char *uri, const cJSON *access,
                 error *err) {
    endpoint *at = &self->place;
    self->job = &whole->job;
    if (!*uri)
        return FAIL(err, STATUS_USAGE, "the request needs a \"work\" folder");
    char *folder = memory_format("%s%s", uri, ends_with(uri, "/") ? "" : "/");
    uri_request given = {self->job, folder, .descriptor = -1, .many = true};
    status result = folder ? uri_parse(&whole->graph, &given, at, err) : FAIL_MEMORY(err);
    memory_free(folder);
    TRY(result);
    if (endpoint_format(at) != &files_node || at->item ||
        (at->remote && strcmp(at->remote->name, "s3") != 0))
        return blame(FAIL(err, STATUS_USAGE, "splits are staged in a folder here or in S3"), NULL,
                     at, err);
    if (!at->remote)
        return STATUS_OK;
    TRY(take_access(self, access, err));
    return blame(endpoint_site(at, self->job, &(site *){NULL}, err), NULL, at, err);
}

status work_make(const work_folder *self, error *err) {
    if (self->place.remote || !mkdir(self->place.location, 0777) || errno == EEXIST)
        return STATUS_OK;
    return blame(FAIL_SYSTEM(err, "cannot make it"), NULL, &self->place, err);
}

status file_look(job *owner, const endpoint *beside, remote_file *file, error *err) {
    struct stat found;
    if (beside->remote)
        return beside->site->ops->look(beside->site, file, err);
    TRY(path_look(owner, file->path, &found, err));
    if (!S_ISREG(found.st_mode))
        return FAIL(err, STATUS_USAGE, "it is no plain file, so other machines cannot read it");
    file->size_bytes = (uint64_t)found.st_size;
    snprintf(file->version, sizeof file->version, "%s", file_version(&found).text);
    return STATUS_OK;
}

/* Frees the path. */
static status conclude(status result, char *path, error *err) {
    if (result && path)
        error_at_place(err, path);
    memory_free(path);
    return result;
}

status work_read(const work_folder *self, const char *name, buffer *out, error *err) {
    char *path = memory_format("%s%s", self->place.location, name);
    site *there = self->place.site;
    input *from = NULL;
    status result = !path   ? FAIL_MEMORY(err)
                    : there ? there->ops->open_input(there, &(remote_file){path}, &from, err)
                            : input_open_path(self->job, path, &from, err);
    if (!result)
        result = input_read_all(from, self->job->memory_bytes, out, err);
    input_close(from);
    return conclude(result, path, err);
}

status work_find(const work_folder *self, const char *name, bool *found, error *err) {
    char *path = memory_format("%s%s", self->place.location, name);
    status result =
        path ? file_look(self->job, &self->place, &(remote_file){path}, err) : FAIL_MEMORY(err);
    *found = !result;
    if (result == STATUS_MISSING)
        *err = (error){0};
    return conclude(result == STATUS_MISSING ? STATUS_OK : result, path, err);
}

static status write_there(site *there, const char *path, const buffer *text, bool replaces,
                          error *err) {
    upload *file = NULL;
    status result =
        there->ops->open_upload(there, &(upload_terms){path, replaces ? NULL : ""}, &file, err);
    if (!result)
        result = output_write_buffer(&file->output, text, err);
    if (!result)
        result = output_finish(&file->output, err);
    if (!result)
        result = there->ops->commit(file, err);
    output_close((output *)file);
    return result;
}

static status write_here(const job *owner, const char *path, const buffer *text, bool replaces,
                         error *err) {
    staging file = {0};
    status result = staging_open(owner, path, &file, err);
    if (!result && file.target_exists && !replaces)
        result = FAIL(err, STATUS_EXISTS, "it exists");
    if (!result)
        result = write_fully(file.descriptor, text->data, text->size)
                     ? staging_commit(&file, err)
                     : FAIL_SYSTEM(err, "cannot write it");
    staging_close(&file);
    return result;
}

status work_write(const work_folder *self, const char *name, const buffer *text, bool replaces,
                  error *err) {
    char *path = memory_format("%s%s", self->place.location, name);
    site *there = self->place.site;
    return conclude(!path || text->failed ? FAIL_MEMORY(err)
                    : there               ? write_there(there, path, text, replaces, err)
                                          : write_here(self->job, path, text, replaces, err),
                    path, err);
}

/* A dot stands before what is still being written. */
static bool is_ours(const char *name) {
    name += *name == '.';
    return starts_with(name, SPLIT_NAME) || starts_with(name, MERGED_NAME) ||
           starts_with(name, MANIFEST_NAME);
}

static status note_key(void *context, const remote_file *found, error *err) {
    return name_list_add(context, found->path, err);
}

static status clear_there(const work_folder *self, const char *start, error *err) {
    site *there = self->place.site;
    name_list keys = {0};
    char *path = memory_format("%s%s", self->place.location, start);
    status result =
        path ? there->ops->list(there, path, true, note_key, &keys, err) : FAIL_MEMORY(err);
    if (!result && keys.count)
        result = there->ops->remove(there, (const char *const *)keys.names, keys.count, NULL, err);
    name_list_release(&keys);
    return conclude(result, path, err);
}

static status clear_entry(void *context, entry found, error *err) {
    const char *only = context;
    return (only ? !strcmp(found.name, only) : is_ours(found.name))
               ? folder_remove(found.folder, found.name, err)
               : STATUS_OK;
}

static status clear_here(const char *folder, error *err) {
    *err = (error){0};
    if (access(folder, F_OK) != 0 && errno == ENOENT)
        return STATUS_OK;
    TRY(each_entry(AT_FDCWD, folder, clear_entry, MANIFEST_NAME, err));
    TRY(each_entry(AT_FDCWD, folder, clear_entry, NULL, err));
    rmdir(folder);
    return STATUS_OK;
}

status work_clear(const work_folder *self, error *err) {
    if (self->place.remote) {
        TRY(clear_there(self, MANIFEST_NAME, err));
        TRY(clear_there(self, MERGED_NAME, err));
        return clear_there(self, SPLIT_NAME, err);
    }
    status result = STATUS_IO;
    for (int tries = 0; result && tries < CLEARING_TRIES; tries++)
        result = clear_here(self->place.location, err);
    return blame(result, NULL, &self->place, err);
}

void work_close(work_folder *self) {
    endpoint_release(&self->place);
}
