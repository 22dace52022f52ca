#include "core/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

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
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    status result =
        entries || errno == ENOENT ? STATUS_OK : FAIL_SYSTEM(err, "cannot open %s", name);
    for (const struct dirent *each; entries && (each = readdir(entries));) {
        if (!strcmp(each->d_name, ".") || !strcmp(each->d_name, ".."))
            continue;
        status outcome = folder_remove(folder, each->d_name, result ? NULL : err);
        result = result ? result : outcome;
    }
    if (entries)
        closedir(entries);
    else if (folder >= 0)
        close(folder);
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
