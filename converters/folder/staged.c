#include "converters/folder/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "converters/folder/paths.h"
#include "core/folders.h"

/* Up to this many entries are synced one by one, since syncfs() also waits for other programs. */
#define MOST_SYNCED_ENTRIES 16
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

status each_entry(int parent, const char *name, entry_function *take, void *context, error *err) {
    int folder = openat(parent, name, FOLDER_FLAGS);
    if (folder < 0)
        return FAIL_SYSTEM(err, "cannot open %s", name);
    buffer names = {0};
    status result = folder_names(folder, &names, err);
    for (const char *each = NULL; !result && (each = next_name(&names, each));) {
        struct stat found;
        result = fstatat(folder, each, &found, AT_SYMLINK_NOFOLLOW)
                     ? FAIL_SYSTEM(err, "cannot open %s", each)
                     : take(context, (entry){folder, each, found.st_mode}, err);
    }
    buffer_release(&names);
    close(folder);
    return result;
}

static status remove_hidden(const staged_folder *self, error *err) {
    return folder_remove(self->lock.target.folder, self->name, err);
}

static status stop_at_entry(void *context, entry found, error *err) {
    (void)context;
    (void)found;
    (void)err;
    return STATUS_ENOUGH;
}

static status look_at_target(staged_folder *self, error *err) {
    const place *target = &self->lock.target;
    struct stat found;
    if (!self->lock.target_exists)
        return STATUS_OK;
    if (!fstatat(target->folder, target->name, &found, AT_SYMLINK_NOFOLLOW) &&
        !S_ISDIR(found.st_mode))
        return FAIL(err, STATUS_USAGE, "it is a file, not a folder");
    status result = each_entry(target->folder, target->name, stop_at_entry, NULL, err);
    self->occupied = result == STATUS_ENOUGH;
    return self->occupied ? STATUS_OK : result;
}

status staged_folder_open(staged_folder *self, const job *owner, const char *path, error *err) {
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/')
        size--;
    char *bare = memory_copy(path, size);
    self->job = owner;
    status result = bare ? staging_open(owner, bare, &self->lock, err) : FAIL_MEMORY(err);
    memory_free(bare);
    TRY(result);
    if (!(self->name = memory_format("%s.d", self->lock.name)))
        return FAIL_MEMORY(err);
    TRY(remove_hidden(self, err));
    return look_at_target(self, err);
}

static status check_writable(const place *target, error *err) {
    return faccessat(target->folder, target->name, W_OK, AT_EACCESS)
               ? FAIL_SYSTEM(err, "cannot change it")
               : STATUS_OK;
}

status staged_folder_begin(staged_folder *self, error *err) {
    const place *target = &self->lock.target;
    bool replaces = self->lock.target_exists;
    if (replaces)
        TRY(check_writable(target, err));
    if (mkdirat(target->folder, self->name, replaces ? 0700 : 0777) != 0 ||
        (self->folder = openat(target->folder, self->name, FOLDER_FLAGS)) < 0)
        return FAIL_SYSTEM(err, "cannot write in its folder");
    self->begun = true;
    /* Now, so that the new files inherit what the old folder would have given them. */
    return replaces ? permissions_inherit(target->folder, target->name, self->folder, err)
                    : STATUS_OK;
}

status staged_folder_make_way(const staged_folder *self, const char *path, error *err) {
    return folders_make(self->folder, path, 0777) ? STATUS_OK
                                                  : FAIL_SYSTEM(err, "cannot make its folder");
}

status staged_folder_create(const staged_folder *self, const char *path, int *descriptor,
                            error *err) {
    TRY(staged_folder_make_way(self, path, err));
    *descriptor = openat(self->folder, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *descriptor < 0 ? FAIL_SYSTEM(err, "cannot write it") : STATUS_OK;
}

static bool sync_named(int folder, const char *name) {
    int descriptor = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    bool synced = descriptor >= 0 && !fsync(descriptor);
    if (descriptor >= 0)
        close(descriptor);
    return synced;
}

typedef struct syncing {
    size_t count;
    bool only_counts;
} syncing;

static status sync_entry(void *context, entry found, error *err) {
    syncing *self = context;
    if (++self->count > MOST_SYNCED_ENTRIES || !(S_ISDIR(found.mode) || S_ISREG(found.mode)))
        return STATUS_ENOUGH;
    if (S_ISDIR(found.mode))
        TRY(each_entry(found.folder, found.name, sync_entry, self, err));
    return self->only_counts || sync_named(found.folder, found.name)
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot write it");
}

static status sync_hidden(const staged_folder *self, error *err) {
    entry root = {self->folder, ".", S_IFDIR};
    status result = sync_entry(&(syncing){.only_counts = true}, root, err);
    if (result != STATUS_ENOUGH)
        return result ? result : sync_entry(&(syncing){0}, root, err);
    return syncfs(self->folder) ? FAIL_SYSTEM(err, "cannot write it") : STATUS_OK;
}

/* Where an old folder's entries go. */
typedef struct linking {
    const job *job;
    int folder;
    bool is_top;
} linking;

static status link_entry(void *context, entry found, error *err) {
    const linking *self = context;
    TRY(job_check(self->job, err));
    if (self->is_top && starts_with(found.name, PLACEHOLDER "."))
        return STATUS_OK;
    if (!S_ISDIR(found.mode))
        return linkat(found.folder, found.name, self->folder, found.name, 0)
                   ? FAIL_SYSTEM(err, "cannot keep %s through a hard link", found.name)
                   : STATUS_OK;
    linking inner = {self->job};
    if ((mkdirat(self->folder, found.name, 0700) != 0 && errno != EEXIST) ||
        (inner.folder = openat(self->folder, found.name, FOLDER_FLAGS)) < 0)
        return FAIL_SYSTEM(err, "cannot keep %s", found.name);
    status result = each_entry(found.folder, found.name, link_entry, &inner, err);
    if (!result)
        result = permissions_inherit(found.folder, found.name, inner.folder, err);
    close(inner.folder);
    return result;
}

/* Some file systems cannot promise that nothing is replaced. */
static bool rename_anew(int from, const char *name, int to, const char *new_name) {
    return !renameat2(from, name, to, new_name, RENAME_NOREPLACE) ||
           (errno == EINVAL && !renameat(from, name, to, new_name));
}

/* If all that is new lies within one file or folder that the target lacks, a rename of that adds
 * it. Says STATUS_ENOUGH once that is done. Both entries are folders. */
static status move_lone_entry(entry fresh, entry old, error *err) {
    int from = openat(fresh.folder, fresh.name, FOLDER_FLAGS);
    int to = openat(old.folder, old.name, FOLDER_FLAGS);
    buffer names = {0};
    status result = from < 0 || to < 0 ? STATUS_OK : folder_names(from, &names, err);
    const char *name = next_name(&names, NULL);
    struct stat found;
    if (!result && name && !next_name(&names, name)) {
        if (!fstatat(to, name, &found, AT_SYMLINK_NOFOLLOW))
            result = move_lone_entry((entry){from, name}, (entry){to, name}, err);
        else
            result = rename_anew(from, name, to, name) ? STATUS_ENOUGH
                                                       : FAIL_SYSTEM(err, "cannot put it in place");
        fsync(to);
    }
    buffer_release(&names);
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    return result;
}

static status find_placeholder(void *context, entry found, error *err) {
    return starts_with(found.name, PLACEHOLDER ".") ? stop_at_entry(context, found, err)
                                                    : STATUS_OK;
}

/* Says STATUS_ENOUGH if the target has the new files already. */
static status join_old_files(staged_folder *self, error *err) {
    const place *target = &self->lock.target;
    status found = each_entry(target->folder, target->name, find_placeholder, NULL, err);
    TRY(found == STATUS_ENOUGH ? STATUS_OK : found);
    if (!found)
        TRY(move_lone_entry((entry){self->folder, "."}, (entry){target->folder, target->name},
                            err));
    TRY(each_entry(target->folder, target->name, link_entry,
                   &(linking){self->job, self->folder, true}, err));
    return sync_hidden(self, err);
}

status staged_folder_commit(staged_folder *self, bool adds, error *err) {
    const place *target = &self->lock.target;
    int parent = target->folder;
    TRY(sync_hidden(self, err));
    status joined = adds && self->occupied ? join_old_files(self, err) : STATUS_OK;
    if (joined)
        return joined == STATUS_ENOUGH ? STATUS_OK : joined;
    TRY(job_check(self->job, err));
    /* A plain rename takes the place of an empty folder, and of nothing else. */
    if (renameat2(parent, self->name, parent, target->name, self->occupied ? RENAME_EXCHANGE : 0) !=
        0) {
        if (errno == EINVAL || errno == EBUSY || errno == EXDEV)
            error_hint(err, errno == EINVAL
                                ? "This file system cannot swap two folders. Write to a new one."
                                : "A mount point cannot be replaced. Name a folder within it.");
        return FAIL_SYSTEM(err, "cannot put it in place");
    }
    sync_named(parent, ".");
    return STATUS_OK;
}

status staged_folder_drop(staged_folder *self, error *err) {
    const place *target = &self->lock.target;
    TRY(check_writable(target, err));
    if (renameat(target->folder, target->name, target->folder, self->name) != 0)
        return FAIL_SYSTEM(err, "cannot delete it");
    return remove_hidden(self, err);
}

void staged_folder_close(staged_folder *self) {
    if (self->begun)
        close(self->folder);
    /* What stays is hidden, and the next run tries again. A failed job may be out of memory. */
    budget *charged = memory_charge(NULL);
    if (self->name)
        remove_hidden(self, NULL);
    memory_charge(charged);
    memory_free(self->name);
    staging_close(&self->lock);
    *self = (staged_folder){0};
}
