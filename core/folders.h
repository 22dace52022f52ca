/* Making and removing whole paths. These do not look at a job's root, so they are for names within
 * a folder that the caller has opened or made. `parent` may be AT_FDCWD. */
#ifndef INTO_CORE_FOLDERS_H
#define INTO_CORE_FOLDERS_H

#include <sys/stat.h>

#include "core/error.h"

/* Makes the folders that lead to the path's last name, unless they are there. False, with errno
 * set, if the last of them cannot be made. */
bool folders_make(int parent, const char *path, mode_t mode);

/* Deletes a file, or a folder with all that it holds, if there is one. It follows no link, goes on
 * after a failure and tells the first, and works also once the job's memory is used up. `err` may
 * be NULL. */
status folder_remove(int parent, const char *name, error *err);

/* Makes a private folder within `where`, named by the prefix and random digits, which is locked
 * while `*descriptor` is open. It first removes those with that prefix whose processes were killed.
 * `*path` starts with `where`, and is for memory_free(). It is set if the folder is there, also
 * after a failure. */
MUST_USE status folder_claim(int parent, const char *where, const char *prefix, char **path,
                             int *descriptor, error *err);

#endif
