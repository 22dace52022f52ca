/* What every part of one request shares: its limits, its threads and its notes. */
#ifndef INTO_CORE_JOB_H
#define INTO_CORE_JOB_H

#include <pthread.h>

#include "core/error.h"
#include "core/memory.h"
#include "core/simd_level.h"

#define LIMIT_NOTES 20
#define DEFAULT_MEMORY_BYTES (128 * MIB)

/* Values of `root` other than an open folder. */
enum {
    ROOT_ANYWHERE = -1,
    ROOT_NOWHERE = -2
};

/* What becomes of NaN and infinity in JSON, which has neither. */
typedef enum non_finite_policy {
    NON_FINITE_ERROR,
    NON_FINITE_NULL,
    NON_FINITE_STRING
} non_finite_policy;

typedef struct job {
    size_t threads;
    size_t memory_bytes; /* --memory; size row groups, windows and caches as shares of it */
    simd_level simd;
    non_finite_policy non_finite;
    int root;                   /* files must lie beneath this folder */
    const volatile int *cancel; /* may be NULL; nonzero asks the job to stop */
    /* May be NULL. Calls come one at a time, from any thread; `fraction` is 0 when unknown. */
    void (*progress)(void *context, uint64_t rows, double fraction);
    void *progress_context;
    /* These are as in into_context. */
    const char *const *allowed_hosts;
    int input;
    uint64_t arriving_bytes;
    bool root_is_top;
    int rejects;
    bool (*before_commit)(void *context, const char *staged_path, const char *target_path,
                          const char *receipt);

    budget budget;
    unsigned pass_count;
    struct workers *workers;
    pthread_mutex_t notes_lock;
    char *notes[LIMIT_NOTES];
    size_t note_count;
    size_t notes_kept;
    size_t notes_dropped;
} job;

/* Sets the defaults, and charges this thread's allocations to the job. A `threads` or
 * `memory_bytes` of 0 stands for its default. The job must not move. */
MUST_USE status job_init(job *self, size_t threads, size_t memory_bytes, error *err);
/* Also after a failed start. Everything that the job allocated must be freed by now. */
void job_release(job *self);

/* Tells the user of a guess or a change, once however often it is said. Any thread. */
PRINTF_LIKE(2) void job_note(job *self, const char *format, ...);
/* For a fresh start. It leaves those that were there at the last job_keep_notes(). */
void job_clear_notes(job *self);

static inline void job_keep_notes(job *self) {
    self->notes_kept = self->note_count;
}

/* STATUS_CANCELLED once the job is asked to stop. Loops that wait or run long call it. */
MUST_USE status job_check(const job *self, error *err);
/* Waits a little for something that another process holds. */
MUST_USE status job_pause(const job *self, error *err);

/* A confined job serves somebody else, so it must not use this process's environment, credentials
 * or files of settings. */
static inline bool job_is_confined(const job *self) {
    return self->root != ROOT_ANYWHERE;
}

/* STATUS_DENIED unless the job may reach this host. Call it for each connection that is made, with
 * the name as the URI has it (an IPv6 address with or without brackets) and the port in use. */
MUST_USE status job_may_connect(const job *self, const char *host, uint16_t port, error *err);

/* Whether the text can be a row of `allowed_hosts`. */
bool host_pattern_is_valid(const char *pattern);

/* The longest record or value that a reader takes. */
static inline size_t job_record_limit_bytes(const job *self) {
    return SMALLER(self->memory_bytes / 8, 256 * MIB);
}

#endif
