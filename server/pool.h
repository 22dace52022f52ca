/* Gives calls to workers, within limits, and watches them.
 *
 * There are places for small calls and others for large ones, so that the small never wait behind
 * the large. A call that proves not to be small moves to a large place; if none is free, it is
 * undone and waits for one. */
#ifndef INTO_SERVER_POOL_H
#define INTO_SERVER_POOL_H

#include <cjson/cJSON.h>

#include "server/spool.h"
#include "server/worker.h"

typedef enum lane_kind {
    LANE_SMALL,
    LANE_LARGE,
    LANE_JOBS,
    LANE_COUNT
} lane_kind;

typedef struct lane {
    uint64_t places;
    _Atomic uint64_t running;
    _Atomic uint64_t waiting;
    struct waiter *first;
} lane;

typedef struct pool {
    const settings *settings;
    spool *spool;
    pthread_mutex_t lock;
    lane lanes[LANE_COUNT];
    worker *idle;
    _Atomic uint64_t worker_count;
    _Atomic uint64_t crash_count;
    atomic_bool stopping; /* set it to end all calls */
} pool;

/* Any thread may look at it, and set `cancel`. */
typedef struct progress {
    atomic_bool running;
    atomic_bool cancel;
    _Atomic uint64_t rows;
    _Atomic double fraction;
} progress;

typedef enum task_end {
    TASK_ANSWERED,
    TASK_CRASHED,
    TASK_QUEUE_FULL,
    TASK_CANCELLED, /* by `cancel`, or by the client's leaving */
    TASK_STOPPED,
    TASK_OUT_OF_TIME,
    TASK_OUT_OF_ROOM,
    TASK_OUTGROWN /* only within the pool */
} task_end;

typedef struct task {
    order order;
    lane_kind lane;
    uint64_t limit_seconds;
    int client; /* a socket whose closing cancels the task; else -1 */
    progress *progress;
    /* While this is set, its time does not count, and it is cancelled as soon as another waits. */
    atomic_bool awaits_input;
    spooled *output; /* may be NULL; it takes the place of the order's */
    spooled *folder; /* may be NULL; one that the call writes in */

    task_end end;
    bool succeeded;
    cJSON *answer;     /* the report, or else a problem, whatever the end; to be deleted */
    char *answer_text; /* of a report, with numbers that cJSON would round; for memory_free() */
} task;

/* Starts the first workers. Close the pool also after a failure, and only once no call runs. */
MUST_USE status pool_open(pool *self, const settings *with, spool *scratch, error *err);
void pool_close(pool *self);
/* Waits for a place and for the call. Any thread. */
void pool_run(pool *self, task *call);
/* Whether a call would be refused now. */
bool pool_is_full(const pool *self, lane_kind kind);

#endif
