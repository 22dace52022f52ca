/* A worker: this program started anew, with no environment and no token, which makes one call of
 * the library after another. It gets files as descriptors, so no data passes through its socket. */
#ifndef INTO_SERVER_WORKER_H
#define INTO_SERVER_WORKER_H

#include <stdatomic.h>
#include <sys/types.h>

#include "server/settings.h"

#define WORKER_FLAG "--be-worker"

typedef enum order_file {
    FILE_ROOT,
    FILE_INPUT,
    FILE_OUTPUT,
    FILE_REJECTS,
    FILE_JOURNAL,
    FILE_COUNT
} order_file;

/* One call. */
typedef struct order {
    const char *command;
    const char *request;
    int files[FILE_COUNT];   /* borrowed; below 0 where there is none */
    uint64_t arriving_bytes; /* as in into_context */
    bool in_workspace;
    bool without_commits;
    bool without_hosts; /* neither --allow nor the connections count */
} order;

/* In memory that a worker shares with the daemon. */
typedef struct board {
    int cancel;
    atomic_bool started;
    atomic_bool committing;
    _Atomic uint64_t rows;
    _Atomic double fraction;
} board;

typedef struct worker {
    pid_t process;
    int channel; /* readable once there is an answer, or the worker is dead */
    board *board;
    uint64_t call_count;
    struct worker *next;
} worker;

MUST_USE status worker_start(const char *scratch_path, worker **out, error *err);
/* Both return false if the worker is dead. `*answer` is for memory_free(). */
MUST_USE bool worker_send(worker *self, const settings *with, const order *what);
MUST_USE bool worker_receive(worker *self, bool *succeeded, char **answer);
/* Lets an idle worker go, or kills one that is not. Frees it, and returns its status as waitpid()
 * gives it. */
int worker_end(worker *self, bool is_idle);

/* The worker's own main(). */
int worker_main(void);

#endif
