/* --delete-source. Only files whose every row has reached the target are deleted. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "converters/files/catalog.h"
#include "converters/files/files.h"
#include "converters/folder/paths.h"
#include "graph/site.h"

typedef struct deletion {
    run *run;
    const listed_file *files;
    const char **paths; /* for each file; NULL unless it is still as it was read */
} deletion;

static status refuse(const char *why, error *err) {
    return FAIL(err, STATUS_USAGE, "--delete-source %s", why);
}

static status check_request(const run *owner, error *err) {
    const endpoint *source = owner->source;
    const stack *made_of = source->parts.count ? &source->parts : &source->stack;
    if (!source->location || (source->remote && !source->remote->write_options) ||
        endpoint_format(source)->on_server)
        return refuse("needs files that can be deleted", err);
    for (size_t i = 0; i < made_of->count; i++)
        if (source->item || (made_of->nodes[i] && made_of->nodes[i]->kind == NODE_STORE))
            return refuse("does not delete a file of which only a part is read", err);
    if (option_text(&source->options, "filter", NULL))
        return refuse("would lose the rows that --filter leaves out", err);
    return owner->target->location ? STATUS_OK
                                   : refuse("needs a target that is committed, not a stream", err);
}

/* Sets the size and the version. */
static status look(const run *owner, remote_file *file, error *err) {
    site *there;
    if (owner->source->remote) {
        TRY(endpoint_site(owner->source, owner->job, &there, err));
        return there->ops->look(there, file, err);
    }
    struct stat found;
    TRY(path_look(owner->job, file->path, &found, err));
    file->size_bytes = (uint64_t)found.st_size;
    snprintf(file->version, sizeof file->version, "%s", file_version(&found).text);
    return S_ISREG(found.st_mode) ? STATUS_OK : refuse("needs a plain file", err);
}

static status compare(void *context, size_t index, error *err) {
    deletion *self = context;
    const listed_file *file = &self->files[index];
    remote_file now = {file->path};
    status result = look(self->run, &now, err);
    if (result == STATUS_MISSING)
        *err = (error){0};
    if (result)
        return result == STATUS_MISSING ? STATUS_OK : result;
    if (now.size_bytes == file->size_bytes && !strcmp(now.version, file->version))
        self->paths[index] = file->path;
    else
        job_note(self->run->job, "%.500s is not deleted, since it has changed", file->path);
    return STATUS_OK;
}

/* A link is deleted, and not the file that it leads to. */
static status unlink_path(const job *owner, const char *path, error *err) {
    int folder;
    char *name = memory_format("%.*s.", (int)(last_name(path) - path), path);
    status result =
        name ? path_open(owner, name, O_PATH | O_DIRECTORY, &folder, err) : FAIL_MEMORY(err);
    memory_free(name);
    TRY(result);
    result = unlinkat(folder, last_name(path), 0) ? FAIL_SYSTEM(err, "cannot delete %.500s", path)
                                                  : STATUS_OK;
    close(folder);
    return result;
}

static status delete_unchanged(deletion *self, size_t count, error *err) {
    site *there = self->run->source->site;
    if (there)
        TRY(crew_each(there->crew, count, compare, self, err));
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!there)
            TRY(compare(self, i, err));
        if (self->paths[i])
            self->paths[kept++] = self->paths[i];
    }
    if (there && kept)
        TRY(there->ops->remove(there, self->paths, kept, NULL, err));
    for (size_t i = 0; !there && i < kept; i++)
        TRY(unlink_path(self->run->job, self->paths[i], err));
    job_note(self->run->job, "deleted %zu file%s of the source", kept, plural(kept));
    return STATUS_OK;
}

static status check_apart(const run *owner, const remote_file *only, error *err) {
    const endpoint *target = owner->target;
    remote_file other = {target->location};
    bool same = target->remote ? !strcmp(target->location, only->path)
                               : !owner->source->remote && !look(owner, &other, &(error){0}) &&
                                     !strcmp(other.version, only->version);
    return same ? refuse("would delete the target", err) : STATUS_OK;
}

status files_convert_and_delete(run *owner, error *err) {
    endpoint *source = owner->source;
    remote_file only = {source->location};
    TRY(check_request(owner, err));
    if (!source->parts.count) {
        TRY(blame(look(owner, &only, err), NULL, source, err));
        TRY(check_apart(owner, &only, err));
    }
    TRY(run_convert(owner, err));
    if (owner->dry || owner->skipped)
        return STATUS_OK;
    const listing *found =
        source->parts.count
            ? &((const catalog *)source->learnt)->listing
            : &(listing){&(listed_file){source->location, only.size_bytes, only.version}, 1};
    deletion work = {owner, found->files, memory_new(found->count, sizeof(char *))};
    status result = work.paths ? delete_unchanged(&work, found->count, err) : FAIL_MEMORY(err);
    memory_free(work.paths);
    if (result)
        error_hint(err,
                   "The target is written and committed. Only deleting the source has failed.");
    return blame(result, NULL, source, err);
}
