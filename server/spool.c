#include "server/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/folders.h"
#include "server/system.h"

#define FOLDER_PREFIX "intod-spool-"
#define SPARE_BYTES (SMALL_UPLOAD_BYTES / 2)
#define LIMIT_MEMORY_BYTES (128 * MIB)

status spool_open(spool *self, const settings *with, error *err) {
    *self = (spool){.folder = -1,
                    .limit_bytes = with->most_spool_bytes,
                    .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    status result =
        folder_claim(AT_FDCWD, with->spool_path, FOLDER_PREFIX, &self->path, &self->folder, err);
    if (result)
        error_hint(err, "Name another with --spool.");
    return result;
}

static void spare_release(spare gone) {
    munmap(gone.bytes, SMALL_UPLOAD_BYTES);
    close(gone.descriptor);
}

/* Without `bytes` if there is none to be had. */
static spare spare_take(spool *self, spool_use use) {
    pthread_mutex_lock(&self->lock);
    spare taken =
        self->spare_counts[use] ? self->spares[use][--self->spare_counts[use]] : (spare){0};
    pthread_mutex_unlock(&self->lock);
    if (taken.bytes)
        return taken;
    taken.descriptor = memfd_create("into", MFD_CLOEXEC);
    taken.bytes = mmap(NULL, SMALL_UPLOAD_BYTES, PROT_READ, MAP_SHARED, taken.descriptor, 0);
    if (taken.bytes != MAP_FAILED)
        return taken;
    descriptor_close(&taken.descriptor);
    return (spare){0};
}

static void spare_give_back(spool *self, spool_use use, spare used) {
    off_t size_bytes = lseek(used.descriptor, 0, SEEK_END);
    bool keeps = size_bytes <= (off_t)SPARE_BYTES && !lseek(used.descriptor, 0, SEEK_SET);
    pthread_mutex_lock(&self->lock);
    if ((keeps &= self->spare_counts[use] < LIMIT_SPARES))
        self->spares[use][self->spare_counts[use]++] = used;
    pthread_mutex_unlock(&self->lock);
    if (!keeps)
        spare_release(used);
}

void spool_close(spool *self) {
    if (!self->path)
        return;
    for (size_t use = 0; use < COUNT_OF(self->spares); use++)
        while (self->spare_counts[use])
            spare_release(self->spares[use][--self->spare_counts[use]]);
    folder_remove(AT_FDCWD, self->path, NULL);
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

status spooled_open(spooled *self, spool *owner, spool_use use, bool small, error *err) {
    spare file =
        small && owner->memory_bytes < LIMIT_MEMORY_BYTES ? spare_take(owner, use) : (spare){0};
    if (!file.bytes)
        TRY(open_on_disk(owner, &file.descriptor, err));
    *self = (spooled){owner, file.descriptor, file.bytes, use};
    return STATUS_OK;
}

status spool_refuse(const spool *self, error *err) {
    error_hint(
        err,
        "Try again later, delete finished jobs, or start the daemon with a larger --max-spool.");
    return FAIL(err, STATUS_LIMIT,
                "uploads, results and scratch files may take %llu bytes together, and there is no "
                "more room",
                (unsigned long long)self->limit_bytes);
}

/* What does not grow is never refused, so that a full spool fails only those who add to it. */
static status account(const spooled *self, uint64_t before_bytes, uint64_t size_bytes, error *err) {
    spool *owner = self->owner;
    if (self->bytes)
        owner->memory_bytes += size_bytes - before_bytes;
    uint64_t growth = size_bytes - before_bytes;
    bool fits = atomic_fetch_add(&owner->used_bytes, growth) + growth <= owner->limit_bytes;
    return fits || size_bytes <= before_bytes ? STATUS_OK : spool_refuse(owner, err);
}

static status charge(spooled *self, uint64_t size_bytes, error *err) {
    return account(self, atomic_exchange(&self->charged_bytes, size_bytes), size_bytes, err);
}

status spooled_add(spooled *self, uint64_t size_bytes, error *err) {
    self->charged_bytes += size_bytes;
    return account(self, 0, size_bytes, err);
}

status spooled_cut(spooled *self, error *err) {
    return self->bytes && ftruncate(self->descriptor, (off_t)self->charged_bytes) != 0
               ? FAIL_SYSTEM(err, "cannot keep the upload in the spool")
               : STATUS_OK;
}

status spooled_move_to_disk(spooled *self, bool keeps_bytes, error *err) {
    int descriptor;
    TRY(spooled_cut(self, err));
    TRY(open_on_disk(self->owner, &descriptor, err));
    status result = !keeps_bytes || descriptor_copy(self->descriptor, descriptor)
                        ? STATUS_OK
                        : FAIL_SYSTEM(err, "cannot keep the upload in the spool");
    spare_release((spare){self->descriptor, self->bytes});
    self->descriptor = descriptor;
    self->owner->memory_bytes -= self->charged_bytes;
    self->bytes = NULL;
    return result || keeps_bytes ? result : charge(self, 0, err);
}

status spooled_append(spooled *self, const char *data, size_t size, error *err) {
    if (self->bytes && self->charged_bytes + size > SMALL_UPLOAD_BYTES)
        TRY(spooled_move_to_disk(self, true, err));
    /* A worker may be reading it already, and shares the descriptor's position. */
    off_t offset = (off_t)self->charged_bytes;
    TRY(spooled_add(self, size, err));
    for (ssize_t count; size; size -= (size_t)count, data += count, offset += count)
        if ((count = pwrite(self->descriptor, data, size, offset)) < 0)
            return FAIL_SYSTEM(err, "cannot keep the upload in the spool");
    return STATUS_OK;
}

static void add_size(void *total, const char *path, const struct stat *found) {
    (void)path;
    *(uint64_t *)total += LARGER((uint64_t)found->st_size, LEAST_FILE_BYTES);
}

status spooled_measure(spooled *self, error *err) {
    /* What lies past the position is left from an earlier request. */
    if (self->bytes)
        return charge(self, (uint64_t)lseek(self->descriptor, 0, SEEK_CUR), err);
    struct stat found;
    if (fstat(self->descriptor, &found) != 0)
        return FAIL_SYSTEM(err, "cannot read the spool");
    uint64_t total = 0;
    if (S_ISDIR(found.st_mode))
        tree_walk(self->descriptor, add_size, &total);
    return charge(self, S_ISDIR(found.st_mode) ? total : (uint64_t)found.st_size, err);
}

status spooled_measure_scratch(spooled *self, pid_t process, error *err) {
    char path[PATH_MAX];
    char start[64];
    uint64_t total = 0;
    snprintf(path, sizeof path, "/proc/%d/fd", process);
    /* The daemon's own files, which the worker has open too, have other names. */
    snprintf(start, sizeof start, "%s/into-", strrchr(self->owner->path, '/'));
    DIR *entries = process ? opendir(path) : NULL;
    for (const struct dirent *each; entries && (each = readdir(entries));) {
        ssize_t size = readlinkat(dirfd(entries), each->d_name, path, sizeof path);
        struct stat found;
        if (size > 0 && memmem(path, (size_t)size, start, strlen(start)) &&
            !fstatat(dirfd(entries), each->d_name, &found, 0))
            total += (uint64_t)found.st_blocks * 512;
    }
    if (entries)
        closedir(entries);
    return charge(self, total, err);
}

void spooled_close(spooled *self) {
    if (!self->owner)
        return;
    charge(self, 0, &(error){0});
    if (self->bytes)
        spare_give_back(self->owner, self->use, (spare){self->descriptor, self->bytes});
    else
        close(self->descriptor);
    self->owner = NULL;
}
