#include "server/pool.h"

#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>

#include "server/log.h"
#include "server/problem.h"
#include "server/system.h"

enum {
    TICK_MILLISECONDS = 20,
    SLOW_TICK_MILLISECONDS = 100,
    SMALL_MILLISECONDS = 500,
    /* How long a worker has to clean up before it is killed. */
    GRACE_MILLISECONDS = 5000,
    COMMIT_GRACE_MILLISECONDS = 60000,
    /* What a library leaks must not add up for ever. */
    CALLS_OF_A_WORKER = 20000,
    FIRST_WORKERS = 2
};

typedef struct waiter {
    pthread_cond_t changed;
    bool admitted;
    struct waiter *next;
} waiter;

/* One try at a task. */
typedef struct attempt {
    task *call;
    worker *worker;
    int64_t began_milliseconds;
    int64_t stopped_milliseconds; /* when `end` was set to something else than TASK_ANSWERED */
    spooled scratch;
    bool committing;
    int death; /* as waitpid() gives it */
    error err;
} attempt;

static task_end reason_to_stop(const pool *self, const task *call) {
    if (self->stopping)
        return TASK_STOPPED;
    bool is_gone = call->client >= 0 &&
                   poll(&(struct pollfd){.fd = call->client, .events = POLLRDHUP}, 1, 0) > 0;
    return is_gone || call->progress->cancel ? TASK_CANCELLED : TASK_ANSWERED;
}

static task_end wait_in_line(pool *self, lane *at, const task *call) {
    waiter mine = {PTHREAD_COND_INITIALIZER};
    waiter **link = &at->first;
    while (*link)
        link = &(*link)->next;
    *link = &mine;
    at->waiting++;
    task_end end = TASK_ANSWERED;
    while (!mine.admitted && !end) {
        wait_at_most(&mine.changed, &self->lock, 5 * SLOW_TICK_MILLISECONDS);
        end = mine.admitted ? TASK_ANSWERED : reason_to_stop(self, call);
    }
    for (link = &at->first; *link;)
        if (*link == &mine)
            *link = mine.next;
        else
            link = &(*link)->next;
    at->waiting -= !mine.admitted;
    pthread_cond_destroy(&mine.changed);
    return end;
}

bool pool_is_full(const pool *self, lane_kind kind) {
    const lane *at = &self->lanes[kind];
    return at->running == at->places && at->waiting >= self->settings->most_waiting;
}

/* One that was let in once is not refused. */
static task_end enter(pool *self, const task *call, bool was_let_in) {
    lane *at = &self->lanes[call->lane];
    task_end end = TASK_ANSWERED;
    pthread_mutex_lock(&self->lock);
    if (at->running < at->places)
        at->running++;
    else
        end = !was_let_in && pool_is_full(self, call->lane) ? TASK_QUEUE_FULL
                                                            : wait_in_line(self, at, call);
    pthread_mutex_unlock(&self->lock);
    return end;
}

/* Hands the place to the next in line. Call it with the lock held. */
static void leave(lane *at) {
    waiter *next = at->first;
    if (!next) {
        at->running--;
        return;
    }
    at->first = next->next;
    at->waiting--;
    next->admitted = true;
    pthread_cond_signal(&next->changed);
}

static bool move_to_large(pool *self, task *call) {
    lane *large = &self->lanes[LANE_LARGE];
    pthread_mutex_lock(&self->lock);
    bool is_free = large->running < large->places;
    if (is_free) {
        large->running++;
        leave(&self->lanes[call->lane]);
        call->lane = LANE_LARGE;
    }
    pthread_mutex_unlock(&self->lock);
    return is_free;
}

static status take_worker(pool *self, worker **out, error *err) {
    pthread_mutex_lock(&self->lock);
    if ((*out = self->idle))
        self->idle = self->idle->next;
    pthread_mutex_unlock(&self->lock);
    if (*out)
        return STATUS_OK;
    TRY(worker_start(self->spool->path, out, err));
    self->worker_count++;
    return STATUS_OK;
}

static int end_worker(pool *self, worker *which, bool is_idle) {
    self->worker_count--;
    return worker_end(which, is_idle);
}

static task_end measure(attempt *try) {
    const task *call = try->call;
    bool fits = !(call->output && spooled_measure(call->output, &try->err)) &&
                !(call->folder && spooled_measure(call->folder, &try->err));
    return fits ? TASK_ANSWERED : TASK_OUT_OF_ROOM;
}

static task_end check_limits(pool *self, attempt *try, int64_t now) {
    task *call = try->call;
    bool committing = try->worker->board->committing;
    if (call->awaits_input && self->lanes[call->lane].waiting)
        return TASK_CANCELLED;
    if (call->awaits_input)
        try->began_milliseconds = now;
    if (now - try->began_milliseconds > (int64_t)call->limit_seconds * 1000)
        return TASK_OUT_OF_TIME;
    task_end end = reason_to_stop(self, call);
    if (end || (end = measure(try)) || committing)
        return end;
    if (spooled_measure_scratch(&try->scratch, try->worker->process, &try->err))
        return TASK_OUT_OF_ROOM;
    if (call->output && call->output->bytes && call->output->charged_bytes > SMALL_RESULT_BYTES)
        return TASK_OUTGROWN;
    bool is_late = call->lane == LANE_SMALL && now - try->began_milliseconds > SMALL_MILLISECONDS;
    return is_late && !move_to_large(self, call) ? TASK_OUTGROWN : TASK_ANSWERED;
}

/* Returns once the worker has something to say, or true if it must be killed. */
static bool watch(pool *self, attempt *try) {
    task *call = try->call;
    board *shared = try->worker->board;
    struct pollfd channel = {.fd = try->worker->channel, .events = POLLIN};
    while (poll(&channel, 1,
                call->lane == LANE_SMALL ? TICK_MILLISECONDS : SLOW_TICK_MILLISECONDS) <= 0) {
        int64_t now = clock_milliseconds();
        call->progress->rows = shared->rows;
        call->progress->fraction = shared->fraction;
        if (!call->end && (call->end = check_limits(self, try, now))) {
            try->stopped_milliseconds = now;
            /* To break off a commit would leave its outcome open. */
            if (call->end != TASK_STOPPED || !shared->committing)
                __atomic_store_n(&shared->cancel, 1, __ATOMIC_RELAXED);
        }
        if (call->end && now - try->stopped_milliseconds >
                             (shared->committing ? COMMIT_GRACE_MILLISECONDS : GRACE_MILLISECONDS))
            return true;
    }
    return false;
}

/* False if the worker had died while it was idle, which is no fault of the task's. */
static bool give_to_worker(pool *self, attempt *try) {
    task *call = try->call;
    worker *doer = try->worker;
    char *text = NULL;
    if (call->output)
        call->order.files[FILE_OUTPUT] = call->output->descriptor;
    try->began_milliseconds = clock_milliseconds();
    bool answered = worker_send(doer, self->settings, &call->order) && !watch(self, try) &&
                    worker_receive(doer, &call->succeeded, &text) &&
                    (call->answer = cJSON_Parse(text));
    memory_free(call->answer_text);
    call->answer_text = text;
    try->committing = doer->board->committing;
    if (answered)
        return true;
    bool had_begun = doer->board->started;
    call->succeeded = false;
    try->death = end_worker(self, doer, false);
    try->worker = NULL;
    return had_begun || call->end;
}

static void run_once(pool *self, attempt *try) {
    task *call = try->call;
    call->progress->running = true;
    for (uint64_t tries = self->worker_count + 1; tries; tries--)
        if (take_worker(self, &try->worker, &try->err) || give_to_worker(self, try))
            break;
    call->progress->running = false;
    spooled_measure_scratch(&try->scratch, 0, &(error){0});
    if (!call->answer && !call->end)
        call->end = TASK_CRASHED;
    /* A call that got through all the same has changed its target, and must say so. */
    if (call->succeeded) {
        task_end fit = call->end == TASK_OUT_OF_ROOM ? call->end : measure(try);
        call->end = try->committing ? TASK_ANSWERED : fit;
        call->succeeded = !call->end;
    }
    if (try->worker && try->worker->call_count >= CALLS_OF_A_WORKER) {
        end_worker(self, try->worker, true);
        try->worker = NULL;
    }
    pthread_mutex_lock(&self->lock);
    if (try->worker) {
        try->worker->next = self->idle;
        self->idle = try->worker;
    }
    leave(&self->lanes[call->lane]);
    pthread_mutex_unlock(&self->lock);
}

static cJSON *explain_crash(pool *self, attempt *try) {
    error *err = &try->err;
    self->crash_count++;
    if (!err->code && WIFSIGNALED(try->death))
        error_set(err, STATUS_IO, "the worker died: %s", sigdescr_np(WTERMSIG(try->death)));
    else if (!err->code)
        error_set(err, STATUS_IO, "the worker ended with status %d", WEXITSTATUS(try->death));
    log_say(self->settings, LOG_ERROR, "worker", "%s", err->cause);
    return problem_new(500, "worker-crashed", err);
}

static cJSON *explain(pool *self, attempt *try) {
    const task *call = try->call;
    error *err = &try->err;
    if (call->end != TASK_OUT_OF_ROOM && call->end != TASK_QUEUE_FULL)
        error_hint(err, try->committing
                            ? "The commit had begun, so look at the target before trying again."
                            : "The target is as it was.");
    switch (call->end) {
    case TASK_CRASHED:
        return explain_crash(self, try);
    case TASK_QUEUE_FULL:
        return problem_queue_full();
    case TASK_OUT_OF_TIME:
        error_set(err, STATUS_LIMIT, "it took longer than the %llu second%s that the daemon allows",
                  (unsigned long long)call->limit_seconds, plural(call->limit_seconds));
        return problem_new(504, "time-limit", err);
    case TASK_OUT_OF_ROOM:
        return problem_of_spool(err);
    default:
        error_set(err, STATUS_CANCELLED,
                  call->end == TASK_STOPPED ? "the daemon is stopping" : "it was cancelled");
        return problem_new(503, status_name(STATUS_CANCELLED), err);
    }
}

void pool_run(pool *self, task *call) {
    attempt try;
    for (bool was_let_in = false;; was_let_in = true) {
        try = (attempt){call, .scratch = {self->spool}};
        if (!(call->end = self->stopping ? TASK_STOPPED : enter(self, call, was_let_in)))
            run_once(self, &try);
        if (call->end != TASK_OUTGROWN)
            break;
        /* The commit began just as it was told to stop, so its own answer counts. */
        if (try.committing) {
            call->end = call->answer ? TASK_ANSWERED : TASK_CRASHED;
            break;
        }
        cJSON_Delete(call->answer);
        call->answer = NULL;
        call->lane = LANE_LARGE;
        if (call->output && call->output->bytes &&
            spooled_move_to_disk(call->output, false, &try.err)) {
            call->end = TASK_OUT_OF_ROOM;
            break;
        }
    }
    if (!call->end)
        return;
    cJSON_Delete(call->answer);
    call->answer = explain(self, &try);
}

status pool_open(pool *self, const settings *with, spool *scratch, error *err) {
    *self = (pool){with,
                   scratch,
                   PTHREAD_MUTEX_INITIALIZER,
                   {[LANE_SMALL] = {LARGER(2 * with->cores, 4)},
                    [LANE_LARGE] = {with->most_running},
                    [LANE_JOBS] = {with->most_jobs}}};
    for (; self->worker_count < FIRST_WORKERS; self->worker_count++) {
        worker *started;
        TRY(worker_start(scratch->path, &started, err));
        started->next = self->idle;
        self->idle = started;
    }
    return STATUS_OK;
}

void pool_close(pool *self) {
    for (worker *each; (each = self->idle);) {
        self->idle = each->next;
        end_worker(self, each, true);
    }
}
