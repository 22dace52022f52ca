/* All or nothing for a file: it is written under a hidden name beside the target, synced, and
 * renamed. The hidden file is also the target's lock, so runs on one target take turns, and the
 * next run clears away what a killed one left. */
#ifndef INTO_CORE_STAGING_H
#define INTO_CORE_STAGING_H

#include "core/place.h"

typedef struct staging {
    place target;
    char *name;         /* of the hidden file, in the target's folder; NULL when there is none */
    char *path;         /* of the hidden file */
    int descriptor;     /* open for reading and writing while `name` is set */
    bool target_exists; /* as seen under the lock */
    bool committed;
} staging;

/* Waits for the lock. Close the staging also after a failure. */
MUST_USE status staging_open(const job *owner, const char *path, staging *out, error *err);
/* A second version of a file that the caller has staged already, and so has the lock of. It is not
 * committed, but handed over. */
MUST_USE status staging_open_next(const job *owner, const char *path, staging *out, error *err);
/* Makes the file that of `first`. What `first` had stays readable until `self` is closed. */
MUST_USE status staging_hand_over(staging *self, staging *first, error *err);
/* Puts the file in the target's place, with the owner and permissions of the one it replaces. */
MUST_USE status staging_commit(staging *self, error *err);
/* Removes the hidden file unless it was committed. A zeroed staging may be closed. */
void staging_close(staging *self);

/* Gives an open file or folder the owner and permissions of the one of that name. */
MUST_USE status permissions_inherit(int folder, const char *name, int descriptor, error *err);

#endif
