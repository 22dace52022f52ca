#include "server/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/output.h"
#include "server/system.h"

#define FOLDER_PREFIX "intod-spool-"
#define LIMIT_MEMORY_BYTES (128 * MIB)

enum {
    FRESH_SECONDS = 60 /* a younger folder may be about to be locked */
};

static void clear_abandoned(const char *path) {
    DIR *entries = opendir(path);
    if (!entries)
        return;
    for (const struct dirent *each; (each = readdir(entries));) {
        if (strncmp(each->d_name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) != 0)
            continue;
        int folder =
            openat(dirfd(entries), each->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat found;
        if (folder >= 0 && !fstat(folder, &found) && found.st_uid == geteuid() &&
            found.st_mtime + FRESH_SECONDS < date_milliseconds() / 1000 &&
            !flock(folder, LOCK_EX | LOCK_NB))
            tree_remove(dirfd(entries), each->d_name);
        descriptor_close(&folder);
    }
    closedir(entries);
}

status spool_open(spool *self, const settings *with, error *err) {
    *self = (spool){.folder = -1, .limit_bytes = with->most_spool_bytes};
    clear_abandoned(with->spool_path);
    char *path = memory_format("%s/" FOLDER_PREFIX "XXXXXX", with->spool_path);
    if (!path || !mkdtemp(path)) {
        status result = FAIL_SYSTEM(err, "cannot make a folder in %s; name another with --spool",
                                    with->spool_path);
        memory_free(path);
        return result;
    }
    self->path = path;
    self->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return self->folder >= 0 && !flock(self->folder, LOCK_EX)
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot lock %s", path);
}

void spool_close(spool *self) {
    if (!self->path)
        return;
    tree_remove(AT_FDCWD, self->path);
    descriptor_close(&self->folder);
    memory_free(self->path);
}

static status open_on_disk(const spool *owner, int *descriptor, error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/XXXXXX", owner->path);
    if ((*descriptor = mkostemp(path, O_CLOEXEC)) < 0)
        return FAIL_SYSTEM(err, "cannot make a file in the spool");
    unlink(path);
    return STATUS_OK;
}

void spooled_adopt(spooled *self, spool *owner, int descriptor, uint64_t charged_bytes) {
    *self = (spooled){owner, descriptor, .charged_bytes = charged_bytes};
}

status spooled_open(spooled *self, spool *owner, bool small, error *err) {
    int descriptor =
        small && owner->memory_bytes < LIMIT_MEMORY_BYTES ? memfd_create("into", MFD_CLOEXEC) : -1;
    bool in_memory = descriptor >= 0;
    if (!in_memory)
        TRY(open_on_disk(owner, &descriptor, err));
    *self = (spooled){owner, descriptor, in_memory};
    return STATUS_OK;
}

status spool_refuse(const spool *self, error *err) {
    error_hint(
        err,
        "Try again later, delete finished jobs, or start the daemon with a larger --max-spool.");
    return FAIL(err, STATUS_LIMIT,
                "uploads and results may take %llu bytes together, and there is no more room",
                (unsigned long long)self->limit_bytes);
}

/* What does not grow is never refused, so that a full spool fails only those who add to it. */
static status account(const spooled *self, uint64_t before_bytes, uint64_t size_bytes, error *err) {
    spool *owner = self->owner;
    if (self->in_memory)
        owner->memory_bytes += size_bytes - before_bytes;
    bool fits = (owner->used_bytes += size_bytes - before_bytes) <= owner->limit_bytes;
    return fits || size_bytes <= before_bytes ? STATUS_OK : spool_refuse(owner, err);
}

static status charge(spooled *self, uint64_t size_bytes, error *err) {
    return account(self, atomic_exchange(&self->charged_bytes, size_bytes), size_bytes, err);
}

status spooled_add(spooled *self, uint64_t size_bytes, error *err) {
    self->charged_bytes += size_bytes;
    return account(self, 0, size_bytes, err);
}

status spooled_move_to_disk(spooled *self, bool keeps_bytes, error *err) {
    int descriptor;
    TRY(open_on_disk(self->owner, &descriptor, err));
    status result = !keeps_bytes || descriptor_copy(self->descriptor, descriptor)
                        ? STATUS_OK
                        : FAIL_SYSTEM(err, "cannot keep the upload in the spool");
    close(self->descriptor);
    self->descriptor = descriptor;
    self->owner->memory_bytes -= self->charged_bytes;
    self->in_memory = false;
    return result || keeps_bytes ? result : charge(self, 0, err);
}

status spooled_append(spooled *self, const char *data, size_t size, error *err) {
    if (self->in_memory && self->charged_bytes + size > SMALL_UPLOAD_BYTES)
        TRY(spooled_move_to_disk(self, true, err));
    TRY(spooled_add(self, size, err));
    return write_fully(self->descriptor, data, size)
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot keep the upload in the spool");
}

static void add_size(void *total, const char *path, const struct stat *found) {
    (void)path;
    *(uint64_t *)total += LARGER((uint64_t)found->st_size, LEAST_FILE_BYTES);
}

status spooled_measure(spooled *self, error *err) {
    struct stat found;
    if (fstat(self->descriptor, &found) != 0)
        return FAIL_SYSTEM(err, "cannot read the spool");
    uint64_t total = 0;
    if (S_ISDIR(found.st_mode))
        tree_walk(self->descriptor, add_size, &total);
    return charge(self, S_ISDIR(found.st_mode) ? total : (uint64_t)found.st_size, err);
}

void spooled_close(spooled *self) {
    if (!self->owner)
        return;
    charge(self, 0, &(error){0});
    descriptor_close(&self->descriptor);
    self->owner = NULL;
}
