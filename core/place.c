#include "core/place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LIMIT_LINKS = 40
};

status path_open(const job *owner, const char *path, int flags, int *descriptor, error *err) {
    *descriptor = -1;
    if (owner->root == ROOT_NOWHERE) {
        error_hint(err, "Upload the data, or start the daemon with --root FOLDER.");
        return FAIL(err, STATUS_DENIED, "this daemon has no access to files");
    }
    flags |= O_CLOEXEC;
    /* Without O_NONBLOCK, opening a named pipe beneath the root could hold a daemon for ever. */
    struct open_how how = {.flags = (uint64_t)(flags & O_PATH ? flags : flags | O_NONBLOCK),
                           .resolve = (owner->root_is_top ? RESOLVE_IN_ROOT : RESOLVE_BENEATH) |
                                      RESOLVE_NO_MAGICLINKS};
    do {
        *descriptor = owner->root == ROOT_ANYWHERE
                          ? open(path, flags)
                          : (int)syscall(SYS_openat2, owner->root, path, &how, sizeof how);
    } while (*descriptor < 0 && errno == EAGAIN); /* a rename raced with the look-up of ".." */
    if (*descriptor >= 0)
        return STATUS_OK;
    if (errno == EXDEV) {
        error_hint(err, "Give a path relative to the root, without links that lead out of it.");
        return FAIL(err, STATUS_DENIED, "the path leaves the daemon's root");
    }
    if (errno == EINTR)
        TRY(job_check(owner, err));
    return FAIL_SYSTEM(err, flags & O_DIRECTORY ? "cannot open its folder" : "cannot open it");
}

status scratch_open(int *descriptor, error *err) {
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/into-XXXXXX", folder);
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0) {
        status result = FAIL_SYSTEM(err, "cannot make a scratch file in %s", folder);
        error_hint(err, "Name a folder with room in TMPDIR.");
        return result;
    }
    unlink(path);
    return STATUS_OK;
}

/* Fills in the folder and name of `path` as it stands. */
static status place_split(const job *owner, char *path, place *out, error *err) {
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
        return FAIL(err, STATUS_USAGE, "the path does not end in a name");
    if (slash)
        *slash = '\0';
    status result = path_open(owner,
                              !slash  ? "."
                              : *path ? path
                                      : "/",
                              O_PATH | O_DIRECTORY, &out->folder, err);
    if (slash)
        *slash = '/';
    TRY(result);
    out->name = memory_copy_text(name);
    if (out->name)
        return STATUS_OK;
    close(out->folder);
    return FAIL_MEMORY(err);
}

static status place_spell(place *self, error *err) {
    char link[32];
    char folder[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", self->folder);
    ssize_t size = readlink(link, folder, sizeof folder);
    if (size < 0)
        return FAIL_SYSTEM(err, "cannot find its folder through /proc");
    self->path = memory_format("%.*s/%s", size > 1 ? (int)size : 0, folder, self->name);
    return self->path ? STATUS_OK : FAIL_MEMORY(err);
}

status place_find(const job *owner, const char *path, place *out, error *err) {
    char current[PATH_MAX];
    char link[PATH_MAX];
    *out = (place){0};
    bool fits = (size_t)snprintf(current, sizeof current, "%s", path) < sizeof current;
    for (int links = 0; fits && links < LIMIT_LINKS; links++) {
        TRY(place_split(owner, current, out, err));
        ssize_t size = readlinkat(out->folder, out->name, link, sizeof link);
        if (size <= 0)
            return place_spell(out, err);
        size_t kept = *link == '/' ? 0 : strlen(current) - strlen(out->name);
        fits = (size_t)snprintf(current + kept, sizeof current - kept, "%.*s", (int)size, link) <
               sizeof current - kept;
        place_release(out);
    }
    return FAIL(err, STATUS_IO, "the path is too long, or its links go in a circle");
}

void place_release(place *self) {
    if (self->name)
        close(self->folder);
    memory_free(self->name);
    memory_free(self->path);
    *self = (place){0};
}
