#include "core/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Locks the file, and tells whether it still goes by `name`: its last holder may have moved it. */
static status lock_named(const job *owner, int folder, const char *name, int descriptor,
                         bool *named, error *err) {
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return FAIL_SYSTEM(err, "cannot lock %s", name);
        TRY(job_pause(owner, err));
    }
    struct stat held;
    struct stat found;
    *named = !fstat(descriptor, &held) && !fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) &&
             held.st_ino == found.st_ino;
    return STATUS_OK;
}

/* Waits until whoever made the hidden file is done, and removes it if they died first. */
static status clear_away(const job *owner, int folder, const char *name, error *err) {
    int descriptor = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT ? STATUS_OK : FAIL_SYSTEM(err, "%s is in the way", name);
    bool named = false;
    status result = lock_named(owner, folder, name, descriptor, &named, err);
    if (!result && named && unlinkat(folder, name, 0) != 0)
        result = FAIL_SYSTEM(err, "%s is in the way", name);
    close(descriptor);
    return result;
}

static status create_locked(const job *owner, int folder, const char *name, mode_t mode,
                            int *descriptor, error *err) {
    for (;;) {
        *descriptor = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (*descriptor < 0) {
            if (errno != EEXIST)
                return FAIL_SYSTEM(err, "cannot write in its folder");
            TRY(clear_away(owner, folder, name, err));
            continue;
        }
        bool named = false;
        status result = lock_named(owner, folder, name, *descriptor, &named, err);
        if (!result && named)
            return STATUS_OK;
        close(*descriptor);
        TRY(result);
    }
}

static bool target_is_there(const place *target) {
    struct stat found;
    return !fstatat(target->folder, target->name, &found, AT_SYMLINK_NOFOLLOW);
}

static status open_hidden(const job *owner, const char *path, const char *ending, staging *out,
                          error *err) {
    *out = (staging){0};
    const place *target = &out->target;
    TRY(place_find(owner, path, &out->target, err));
    char *name = memory_format(".%.200s.into-%s", target->name, ending);
    int folder_size = (int)(strlen(target->path) - strlen(target->name));
    out->path = name ? memory_format("%.*s%s", folder_size, target->path, name) : NULL;
    /* What replaces a file stays private until it gets that file's permissions. */
    mode_t mode = target_is_there(target) ? 0600 : 0666;
    status result = out->path
                        ? create_locked(owner, target->folder, name, mode, &out->descriptor, err)
                        : FAIL_MEMORY(err);
    if (result) {
        memory_free(name);
        return result;
    }
    out->name = name;
    out->target_exists = target_is_there(target);
    return STATUS_OK;
}

status staging_open(const job *owner, const char *path, staging *out, error *err) {
    return open_hidden(owner, path, "tmp", out, err);
}

status staging_open_next(const job *owner, const char *path, staging *out, error *err) {
    TRY(open_hidden(owner, path, "next", out, err));
    out->target_exists = true;
    return STATUS_OK;
}

status staging_hand_over(staging *self, staging *first, error *err) {
    if (renameat(self->target.folder, self->name, first->target.folder, first->name) != 0)
        return FAIL_SYSTEM(err, "cannot write it");
    int descriptor = first->descriptor;
    first->descriptor = self->descriptor;
    self->descriptor = descriptor;
    self->committed = true;
    return STATUS_OK;
}

/* An absent list is copied too, since the new file may have inherited one from its folder. */
static bool copy_access_list(const char *path, const char *attribute, int descriptor) {
    char list[4096];
    ssize_t size = lgetxattr(path, attribute, list, sizeof list);
    if (size <= 0)
        fremovexattr(descriptor, attribute);
    return size <= 0 || !fsetxattr(descriptor, attribute, list, (size_t)size, 0);
}

status permissions_inherit(int folder, const char *name, int descriptor, error *err) {
    struct stat old;
    if (fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) != 0)
        return FAIL_SYSTEM(err, "cannot replace it");
    /* Only root may give a file away. What the old group might do must not pass to another. */
    if (fchown(descriptor, old.st_uid, old.st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, old.st_gid) != 0)
        old.st_mode &= ~(mode_t)S_IRWXG;
    char path[32 + NAME_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", folder, name);
    bool is_folder = S_ISDIR(old.st_mode);
    if (!copy_access_list(path, "system.posix_acl_access", descriptor) ||
        (is_folder && !copy_access_list(path, "system.posix_acl_default", descriptor)) ||
        fchmod(descriptor, old.st_mode & (is_folder ? 07777 : 0777)) != 0)
        return FAIL_SYSTEM(err, "cannot keep its permissions");
    return STATUS_OK;
}

status staging_commit(staging *self, error *err) {
    const place *target = &self->target;
    if (self->target_exists)
        TRY(permissions_inherit(target->folder, target->name, self->descriptor, err));
    if (fsync(self->descriptor) != 0)
        return FAIL_SYSTEM(err, "cannot write it");
    /* Another program may have made the target meanwhile. Some file systems cannot check that. */
    int failed = renameat2(target->folder, self->name, target->folder, target->name,
                           self->target_exists ? 0 : RENAME_NOREPLACE);
    if (failed && errno == EINVAL && !target_is_there(target))
        failed = renameat(target->folder, self->name, target->folder, target->name);
    if (failed)
        return FAIL_SYSTEM(err, "cannot put it in place");
    self->committed = true;
    int folder = openat(target->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return STATUS_OK;
}

void staging_close(staging *self) {
    if (self->name) {
        if (!self->committed)
            unlinkat(self->target.folder, self->name, 0);
        close(self->descriptor);
    }
    memory_free(self->name);
    memory_free(self->path);
    place_release(&self->target);
    *self = (staging){0};
}
