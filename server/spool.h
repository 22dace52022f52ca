/* Where uploads and results wait, and the account of the room that they take. */
#ifndef INTO_SERVER_SPOOL_H
#define INTO_SERVER_SPOOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "server/settings.h"

/* An upload up to this size stays in memory, and its request counts as small. */
#define SMALL_UPLOAD_BYTES MIB
#define SMALL_RESULT_BYTES (16 * MIB)
/* An empty file in a folder takes room too. */
#define LEAST_FILE_BYTES (4 * KIB)

#define LIMIT_SPARES 64

typedef enum spool_use {
    SPOOL_UPLOAD,
    SPOOL_RESULT
} spool_use;

/* A file in memory that is kept for another request, since making its pages and freeing them costs
 * more than filling them. */
typedef struct spare {
    int descriptor;
    char *bytes; /* its first SMALL_UPLOAD_BYTES, mapped */
} spare;

typedef struct spool {
    char *path; /* of a folder of this daemon's own; NULL unless open */
    int folder;
    uint64_t limit_bytes;
    _Atomic uint64_t used_bytes;
    _Atomic uint64_t memory_bytes; /* of those, the ones in memory */
    pthread_mutex_t lock;
    spare spares[2][LIMIT_SPARES]; /* by use, so that their sizes tend to fit */
    size_t spare_counts[2];
} spool;

/* Also clears away the folders of daemons that were killed. */
MUST_USE status spool_open(spool *self, const settings *with, error *err);
/* A zeroed spool may be closed. */
void spool_close(spool *self);

/* Always fails: the spool is full. */
MUST_USE status spool_refuse(const spool *self, error *err);

/* A file or folder whose size is on the account. */
typedef struct spooled {
    spool *owner; /* NULL unless open */
    int descriptor;
    char *bytes; /* as in a spare; NULL unless it is in memory */
    spool_use use;
    _Atomic uint64_t charged_bytes;
} spooled;

/* A nameless file; in memory, if it is `small` and there is room there. Such a one may hold
 * old bytes, so whoever writes it must cut it. */
MUST_USE status spooled_open(spooled *self, spool *owner, spool_use use, bool small, error *err);
/* Takes the descriptor, of which `charged_bytes` are on the account already. */
void spooled_adopt(spooled *self, spool *owner, int descriptor, uint64_t charged_bytes);
/* Changes a file in memory for one on disk, with the same bytes or with none. */
MUST_USE status spooled_move_to_disk(spooled *self, bool keeps_bytes, error *err);
/* These three say STATUS_LIMIT if the spool is full. */
MUST_USE status spooled_add(spooled *self, uint64_t size_bytes,
                            error *err); /* to the account only */
MUST_USE status spooled_append(spooled *self, const char *data, size_t size, error *err);
/* Puts on the account what another process has written. */
MUST_USE status spooled_measure(spooled *self, error *err);
/* Puts on the account the nameless scratch files that a worker has open in the spool. `self` needs
 * only its `owner`; a `process` of 0 takes them off again. */
status spooled_measure_scratch(spooled *self, pid_t process, error *err);
/* Ends the appending. */
MUST_USE status spooled_cut(spooled *self, error *err);
/* Closes it and takes it off the account. A zeroed one may be closed. */
void spooled_close(spooled *self);

#endif
