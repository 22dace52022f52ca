#include "core/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "core/memory.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
/* A younger folder may be about to be locked. */
#define FRESH_SECONDS 60

static DIR *open_entries(int parent, const char *name, int flags) {
    int folder = openat(parent, name, flags);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (!entries && folder >= 0)
        close(folder);
    return entries;
}

bool folders_make(int parent, const char *path, mode_t mode) {
    char folder[PATH_MAX];
    bool is_there = true;
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        is_there = !mkdirat(parent, folder, mode) || errno == EEXIST;
    }
    return is_there;
}

static status remove_entries(int parent, const char *name, error *err) {
    DIR *entries = open_entries(parent, name, FOLDER_FLAGS);
    if (!entries)
        return errno == ENOENT ? STATUS_OK : FAIL_SYSTEM(err, "cannot open %s", name);
    status result = STATUS_OK;
    for (const struct dirent *each; (each = readdir(entries));) {
        if (!strcmp(each->d_name, ".") || !strcmp(each->d_name, ".."))
            continue;
        status outcome = folder_remove(dirfd(entries), each->d_name, result ? NULL : err);
        result = result ? result : outcome;
    }
    closedir(entries);
    return result;
}

status folder_remove(int parent, const char *name, error *err) {
    error unwanted = {0};
    struct stat found;
    err = err ? err : &unwanted;
    bool is_folder = !fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) && S_ISDIR(found.st_mode);
    if (is_folder && (found.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(parent, name, S_IRWXU, 0);
    if (is_folder)
        TRY(remove_entries(parent, name, err));
    return !unlinkat(parent, name, is_folder ? AT_REMOVEDIR : 0) || errno == ENOENT
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot delete %s", name);
}

static void remove_abandoned(int parent, const char *where, const char *prefix) {
    DIR *entries = open_entries(parent, where, FOLDER_FLAGS & ~O_NOFOLLOW);
    if (!entries)
        return;
    for (const struct dirent *each; (each = readdir(entries));) {
        int folder = strncmp(each->d_name, prefix, strlen(prefix))
                         ? -1
                         : openat(dirfd(entries), each->d_name, FOLDER_FLAGS);
        struct stat found;
        if (folder < 0)
            continue;
        if (!fstat(folder, &found) && found.st_uid == geteuid() &&
            found.st_mtime + FRESH_SECONDS < time(NULL) && !flock(folder, LOCK_EX | LOCK_NB))
            folder_remove(dirfd(entries), each->d_name, NULL);
        close(folder);
    }
    closedir(entries);
}

status folder_claim(int parent, const char *where, const char *prefix, char **path, int *descriptor,
                    error *err) {
    remove_abandoned(parent, where, prefix);
    char *made = memory_format("%s/%s%08x%08x", where, prefix, arc4random(), arc4random());
    if (!made)
        return FAIL_MEMORY(err);
    if (mkdirat(parent, made, 0700) != 0) {
        status result = FAIL_SYSTEM(err, "cannot make a folder in %s", where);
        memory_free(made);
        return result;
    }
    *path = made;
    *descriptor = openat(parent, made, FOLDER_FLAGS);
    return *descriptor >= 0 && !flock(*descriptor, LOCK_EX)
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot lock %s", made);
}
