/* Threads for work that mostly waits, such as requests to a server. They are apart from the job's
 * workers, of which there is one for each core, and start only once there is work for them. */
#ifndef INTO_CORE_CREW_H
#define INTO_CORE_CREW_H

#include "core/job.h"

#define LIMIT_CREW 64

typedef struct crew crew;

/* The first member of what is to be done. It must not move while the crew has it. A zeroed one
 * counts as done. All but `run` is for crew.c only. */
typedef struct errand {
    status (*run)(struct errand *self, error *err);
    enum {
        ERRAND_DONE,
        ERRAND_QUEUED,
        ERRAND_RUNNING
    } state;
    status result;
    error err;
    struct errand *next;
} errand;

/* NULL if there is no memory. */
crew *crew_new(job *owner, size_t most_threads);
/* Once no errand is left. `self` may be NULL. */
void crew_free(crew *self);
size_t crew_size(const crew *self);

/* Any thread may call these. Errands start in the order in which they are sent. */
void crew_send(crew *self, errand *work);
/* Gives the errand's outcome. If it has not started yet, this thread runs it. */
MUST_USE status crew_wait(crew *self, errand *work, error *err);
bool crew_is_done(crew *self, const errand *work);
/* Waits for the errand only if it has started. */
void crew_withdraw(crew *self, errand *work);

typedef status crew_function(void *context, size_t index, error *err);
/* Calls the function for 0 to `count` - 1, side by side. No call starts after one has failed. */
MUST_USE status crew_each(crew *self, size_t count, crew_function *call, void *context, error *err);

#endif
