/* A workspace is a client's own folder in the spool. It takes the root's place in the calls that
 * name it, so that they can use files that are not beneath the root. */
#ifndef INTO_SERVER_WORKSPACE_H
#define INTO_SERVER_WORKSPACE_H

#include "server/spool.h"
#include "server/system.h"

typedef struct workspace {
    char id[ID_SIZE]; /* and its name in the spool */
    spooled folder;
    size_t user_count;
    int64_t expiry_milliseconds;
    struct workspace *next;
} workspace;

typedef struct workspaces {
    pthread_mutex_t lock;
    workspace *first;
    _Atomic size_t count;
} workspaces;

/* `which` may be NULL. */
void workspace_leave(workspaces *all, workspace *which);
/* Removes those that are deleted or long unused; or else all. */
void workspaces_expire(workspaces *all, bool every_one);

#endif
