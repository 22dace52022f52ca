/* Work in the background. Each job is a row in SQLite and a folder beside that, with its upload,
 * result, rejects and journal. */
#ifndef INTO_SERVER_JOBS_H
#define INTO_SERVER_JOBS_H

#include <sqlite3.h>

#include "server/metrics.h"
#include "server/system.h"

#define UPLOAD_FILE "upload"
#define RESULT_FILE "result"
#define REJECTS_FILE "rejects"
#define JOURNAL_FILE "journal"

typedef enum job_state {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_DONE,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_UNKNOWN, /* it broke off in its commit, and nothing shows whether that happened */
    JOB_STATE_COUNT
} job_state;

/* As they are stored and shown. */
extern const char *const job_states[JOB_STATE_COUNT];

/* A thread that sees one job after another through. */
typedef struct runner {
    struct jobs *all;
    pthread_t thread;
    char id[ID_SIZE]; /* empty while it has none */
    progress progress;
} runner;

typedef struct jobs {
    const settings *settings;
    pool *pool;
    spool *spool;
    metrics *metrics;
    bool is_open;
    int folder;

    /* The lock is for all of this, and for the runners' ids. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    sqlite3 *database;
    runner *runners;
    size_t runner_count;
    bool draining; /* no further job starts */
    _Atomic size_t running_count;
} jobs;

/* server/job_store.c */

/* Takes the folder for this daemon alone, and queues again what was running. The first four
 * members must be set. Close it also after a failure. */
MUST_USE status jobs_open(jobs *self, const char *path, error *err);
void jobs_close(jobs *self);
/* Removes the jobs that have been finished for long enough. */
void jobs_expire(jobs *self);
uint64_t jobs_count(jobs *self, job_state state);
/* What stored requests are encrypted with. */
const char *jobs_secret(const jobs *self);

/* The following need the lock. Each letter of `kinds` stands for a value that follows: `t` for text
 * or NULL, `i` for an int64_t, and `b` for a pointer to a buffer. */

/* Calls `visit`, which may be NULL, for each row. */
typedef void row_visitor(void *context, sqlite3_stmt *row);
MUST_USE status jobs_ask(jobs *self, row_visitor *visit, void *context, error *err, const char *sql,
                         const char *kinds, ...);
/* Visitors that keep the first column: in an int64_t, and in a char[ID_SIZE]. */
void keep_number(void *out, sqlite3_stmt *row);
void keep_id(void *out, sqlite3_stmt *row);
/* Records the end, and forgets the request. `answer` may be NULL. */
MUST_USE status jobs_finish(jobs *self, const char *id, job_state state, const cJSON *answer,
                            error *err);
MUST_USE status jobs_remove(jobs *self, const char *id, error *err);
/* The job's folder, with what its row says of it on the account; to be given back. */
MUST_USE status jobs_open_folder(jobs *self, const char *id, spooled *out, error *err);
/* Measures the folder, records that in the row and closes it. Its bytes stay on the account. */
MUST_USE status jobs_return_folder(jobs *self, const char *id, spooled *folder, error *err);

/* server/job_runner.c */

MUST_USE status jobs_start(jobs *self, error *err);
/* Lets no further job start, and ends the waits of clients. */
void jobs_drain(jobs *self);
/* Waits for the runners. */
void jobs_stop(jobs *self);

#endif
