/* All or nothing for a folder. It is built under a hidden name beside the target, under the lock of
 * core/staging.h, and takes the target's place in one step. The next run on that target clears away
 * what a killed one left. */
#ifndef INTO_CONVERTERS_FOLDER_STAGED_H
#define INTO_CONVERTERS_FOLDER_STAGED_H

#include <sys/stat.h>

#include "core/staging.h"

/* The name, before its endings, of the file that holds the columns of a data set without rows. */
#define PLACEHOLDER "no-rows"

typedef struct entry {
    int folder;
    const char *name;
    mode_t mode;
} entry;

typedef status entry_function(void *context, entry found, error *err);

/* Calls the function for each entry of a folder. It follows no link. */
MUST_USE status each_entry(int parent, const char *name, entry_function *take, void *context,
                           error *err);

/* A zeroed one may be closed. */
typedef struct staged_folder {
    const job *job;
    staging lock;
    char *name; /* of the hidden folder; NULL until the lock is held */
    int folder; /* the hidden folder, open while `begun` */
    bool begun;
    bool occupied; /* the target is there, and is not empty */
} staged_folder;

/* Waits for the lock. Close it also after a failure. */
MUST_USE status staged_folder_open(staged_folder *self, const job *owner, const char *path,
                                   error *err);
/* Makes the hidden folder. */
MUST_USE status staged_folder_begin(staged_folder *self, error *err);
/* Makes the folders on the way to a file in it. Any thread. */
MUST_USE status staged_folder_make_way(const staged_folder *self, const char *path, error *err);
/* Makes the file too. */
MUST_USE status staged_folder_create(const staged_folder *self, const char *path, int *descriptor,
                                     error *err);
/* Syncs the hidden folder and makes it the target. If it `adds`, the target keeps its files. */
MUST_USE status staged_folder_commit(staged_folder *self, bool adds, error *err);
/* Deletes the target, so that it is whole until it is gone. */
MUST_USE status staged_folder_drop(staged_folder *self, error *err);
/* Removes the hidden folder, which after a commit holds what was replaced. */
void staged_folder_close(staged_folder *self);

#endif
