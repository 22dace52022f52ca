/* Local copies of remote files: see graph/site.h. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/folders.h"
#include "core/place.h"
#include "graph/site.h"

typedef struct mirror {
    job *job;
    char *location; /* the endpoint's own */
    remote_file file;
    int parent;
    char *folder; /* private, since libraries put journals and locks beside their files */
    int lock;
    char *path;
    struct stat saved; /* zeroed if there was nothing to copy */
} mirror;

/* A confined job opens nothing outside its root, so its copy lies there. */
static status make_folder(mirror *self, error *err) {
    bool confined = job_is_confined(self->job);
    const char *scratch = confined ? "." : getenv("TMPDIR");
    if (self->job->root == ROOT_NOWHERE)
        return FAIL(err, STATUS_DENIED, "this format needs a local copy, and so a --root");
    self->parent = confined ? self->job->root : AT_FDCWD;
    TRY(folder_claim(self->parent, scratch && *scratch ? scratch : "/tmp", ".into-copy-",
                     &self->folder, &self->lock, err));
    return (self->path = memory_format("%s/copy", self->folder)) ? STATUS_OK : FAIL_MEMORY(err);
}

static status save(mirror *self, input *from, error *err) {
    int descriptor =
        openat(self->parent, self->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return FAIL_SYSTEM(err, "cannot keep a local copy of it");
    input *whole = NULL;
    output *to = NULL;
    status result = input_open_random(self->job, from, &whole, err);
    if (!result)
        result = output_open_descriptor(descriptor, false, &to, err);
    if (!result)
        result = output_copy(self->job, to, whole, whole->size_bytes, err);
    output_close(to);
    input_close(whole);
    /* With a time long past, any change shows. */
    if (!result && (futimens(descriptor, (struct timespec[2]){0}) != 0 ||
                    fstat(descriptor, &self->saved) != 0))
        result = FAIL_SYSTEM(err, "cannot keep a local copy of it");
    close(descriptor);
    return result;
}

/* A copy of such a database lacks what its log holds, and putting one back would spoil it. */
static status refuse_open_database(const mirror *self, site *there, error *err) {
    static const char *const endings[] = {"-wal", "-journal"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char *path = memory_format("%s%s", self->location, endings[i]);
        remote_file log = {path};
        if (!path)
            return FAIL_MEMORY(err);
        bool is_there = !there->ops->look(there, &log, &(error){0}) && log.size_bytes;
        memory_free(path);
        if (!is_there)
            continue;
        error_hint(err, "Close it there, or read a copy that `VACUUM INTO` has made.");
        return FAIL(err, STATUS_DENIED,
                    "it is in use: some of its changes lie in the %s file beside it", endings[i]);
    }
    return STATUS_OK;
}

static status fill(mirror *self, site *there, bool is_database, bool must_exist, error *err) {
    TRY(make_folder(self, err));
    if (there->ops->look) {
        TRY(must_exist ? there->ops->look(there, &self->file, err)
                       : site_find(there, &self->file, err));
        if (!*self->file.version)
            return STATUS_OK;
        if (is_database)
            TRY(refuse_open_database(self, there, err));
    }
    input *from;
    TRY(there->ops->open_input(there, &self->file, &from, err));
    status result = save(self, from, err);
    input_close(from);
    return result;
}

status mirror_open(endpoint *self, job *owner, bool must_exist, error *err) {
    return endpoint_format(self)->kind == NODE_STORE ? mirror_open_any(self, owner, must_exist, err)
                                                     : STATUS_OK;
}

status mirror_open_any(endpoint *self, job *owner, bool must_exist, error *err) {
    if (!self->remote || self->mirror || self->session || self->parts.count)
        return STATUS_OK;
    site *there;
    TRY(endpoint_site(self, owner, &there, err));
    mirror *made = self->mirror = memory_new(1, sizeof *made);
    if (!made)
        return FAIL_MEMORY(err);
    *made = (mirror){owner, self->location, {self->location}, .lock = -1};
    status result = fill(made, there, endpoint_format(self)->kind == NODE_STORE, must_exist, err);
    if (result)
        mirror_close(self);
    else
        self->location = made->path;
    return result;
}

status mirror_commit(endpoint *self, error *err) {
    const mirror *copy = self->mirror;
    if (!copy)
        return STATUS_OK;
    struct stat now;
    if (!fstatat(copy->parent, copy->path, &now, 0) && now.st_ino == copy->saved.st_ino &&
        !now.st_mtime)
        return STATUS_OK;
    if (!self->site->ops->open_upload)
        return FAIL(err, STATUS_USAGE, "a file on a web server cannot be changed");
    input *from;
    upload *sent = NULL;
    upload_terms terms = {copy->location, copy->file.version,
                          .media_type = endpoint_format(self)->media_type};
    TRY(input_open_path(copy->job, copy->path, &from, err));
    status result = site_send(self->site, &terms, from, &sent, err);
    if (!result)
        result = self->site->ops->commit(sent, err);
    output_close((output *)sent);
    input_close(from);
    return result;
}

void mirror_close(endpoint *self) {
    mirror *copy = self->mirror;
    if (!copy)
        return;
    if (copy->folder)
        folder_remove(copy->parent, copy->folder, NULL);
    if (copy->lock >= 0)
        close(copy->lock);
    self->location = copy->location;
    self->mirror = NULL;
    memory_free(copy->folder);
    memory_free(copy->path);
    memory_free(copy);
}
