/* Takes jobs from the queue, and decides what follows an attempt. The rule throughout: a job runs
 * again only if its target is known to be as it was, or if a second run can do no harm. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/place.h"
#include "lib/report.h"
#include "lib/uri.h"
#include "server/exchange.h"
#include "server/journal.h"
#include "server/log.h"
#include "server/seal.h"

enum {
    SETTLE_SECONDS = 600,
    LONGEST_DELAY_MILLISECONDS = 300 * 1000
};

typedef struct attempt {
    runner *by;
    bool is_plan;

    bool was_doubtful; /* an earlier attempt may have committed */
    int64_t faults;
    char *request_text; /* NULL if it cannot be decrypted */
    cJSON *request;
    spooled folder;
    task call;

    job_state state; /* JOB_QUEUED for another attempt */
    bool is_fault;   /* that one waits, and counts as a retry */
    cJSON *answer;
} attempt;

static void read_row(void *context, sqlite3_stmt *row) {
    attempt *self = context;
    runner *by = self->by;
    keep_id(by->id, row);
    const void *sealed = sqlite3_column_blob(row, 1);
    size_t size = (size_t)sqlite3_column_bytes(row, 1);
    /* The job may be older than the daemon's own key, or than its token. */
    const char *secrets[] = {jobs_secret(by->all), by->all->settings->token.text, ""};
    for (size_t i = 0; !self->request_text && i < COUNT_OF(secrets); i++)
        self->request_text = seal_open(secrets[i], by->id, sealed, size);
    self->is_plan = sqlite3_column_int(row, 2);
    self->faults = sqlite3_column_int64(row, 3);
    by->progress = (progress){.cancel = sqlite3_column_int(row, 4)};
}

static bool has_mode(const cJSON *asked, const char *mode) {
    const cJSON *flag = request_option(asked, mode);
    const char *named = cJSON_GetStringValue(request_option(asked, "if-exists"));
    return cJSON_IsTrue(flag) || (cJSON_IsString(flag) && !strcmp(flag->valuestring, "true")) ||
           (named && !strcmp(named, mode));
}

/* Whether one URI has the other's last name before any query or table: that of its file, folder,
 * database or connection. */
static bool mentions(const char *uri, const char *other) {
    size_t end = SMALLER(strcspn(other, "?"),
                         strstr(other, "::") ? (size_t)(strstr(other, "::") - other) : SIZE_MAX);
    while (end && other[end - 1] == '/')
        end--;
    const char *slash = memrchr(other, '/', end);
    const char *name = slash ? slash + 1 : other;
    return memmem(uri, strlen(uri), name, end - (size_t)(name - other));
}

/* A second commit leaves the target as the first does, unless that has changed the source, which a
 * query or a view may take from any table of its database. */
static bool is_repeatable(const cJSON *asked) {
    const char *source = text_of(asked, "source");
    const char *target = text_of(asked, "target");
    return source && target && !request_has_effects(asked) &&
           (has_mode(asked, "replace") || has_mode(asked, "upsert")) &&
           (uri_is_stream(source) || !(mentions(source, target) || mentions(target, source)));
}

/* Call it with the lock held. The runner's id stays empty if no job is due. */
static status claim_job(attempt *self, error *err) {
    int64_t now = date_milliseconds();
    return jobs_ask(self->by->all, read_row, self, err,
                    "UPDATE jobs SET state = 'running', attempts = attempts + 1, started = "
                    "coalesce(started, ?1), retry_at = NULL "
                    "WHERE number = (SELECT number FROM jobs AS next WHERE state = 'queued' AND "
                    "coalesce(retry_at, 0) <= ?1 "
                    "AND NOT EXISTS (SELECT 1 FROM jobs WHERE turn = next.turn AND number < "
                    "next.number AND finished IS NULL) "
                    "ORDER BY number LIMIT 1) "
                    "RETURNING id, sealed_request, kind = 'plan', faults, cancelled",
                    "i", now);
}

static void conclude(attempt *self, job_state state, cJSON *answer) {
    cJSON_Delete(self->answer);
    self->state = state;
    self->answer = answer;
}

static cJSON *report_without_figures(void) {
    cJSON *report = cJSON_CreateObject();
    cJSON_AddStringToObject(report, "status", "done");
    report_add_text(
        cJSON_AddArrayToObject(report, "notes"), NULL,
        "the target is written, but the job broke off just after that, so the counts are lost");
    return report;
}

static cJSON *problem_of_doubt(const cJSON *failure) {
    error why = {0};
    const char *detail = text_of(failure, "detail");
    error_set(&why, STATUS_IO,
              "the job broke off in its commit, so its rows may or may not be in the target%s%s",
              detail ? ": " : "", detail ? detail : "");
    error_hint(&why, "It is not tried again, since that could add them twice. Look at the target.");
    return problem_new(MHD_HTTP_INTERNAL_SERVER_ERROR, "outcome-unknown", &why);
}

static bool has_retries(const attempt *self) {
    return (uint64_t)self->faults < self->by->all->settings->retries;
}

/* Asks the store what became of the commit. It stays JOURNAL_RECEIPT if that may be known later. */
static journal_verdict ask_store(attempt *self, const char *receipt) {
    cJSON *asked = cJSON_Duplicate(self->request, true);
    cJSON_AddStringToObject(asked, "receipt", receipt);
    char *text = cJSON_PrintUnformatted(asked);
    /* It touches no source, so any descriptor can stand for an upload. It is not cancelled either.
     */
    task call = {
        {"settle", text, {self->by->all->settings->root, self->folder.descriptor, -1, -1, -1}},
        LANE_JOBS,
        SETTLE_SECONDS,
        -1,
        &(progress){0}};
    if (text)
        pool_run(self->by->all->pool, &call);
    const char *fate = call.succeeded ? text_of(call.answer, "fate") : NULL;
    bool waits = call.end == TASK_STOPPED || has_retries(self);
    journal_verdict verdict = !fate ? (waits ? JOURNAL_RECEIPT : JOURNAL_DOUBTFUL)
                              : !strcmp(fate, "committed") ? JOURNAL_COMMITTED
                              : !strcmp(fate, "undone")    ? JOURNAL_UNTOUCHED
                                                           : JOURNAL_DOUBTFUL;
    self->is_fault = !fate && call.end != TASK_STOPPED;
    cJSON_Delete(fate ? call.answer : self->answer);
    self->answer = fate ? self->answer : call.answer;
    memory_free(call.answer_text);
    cJSON_free(text);
    cJSON_Delete(asked);
    return verdict;
}

/* True if the journal decides what follows. `answered` is as for journal_judge(). */
static bool consult_journal(attempt *self, bool answered, bool may_repeat) {
    int journal = self->call.order.files[FILE_JOURNAL];
    const char *source = text_of(self->request, "source");
    bool commits_once = source && !request_has_effects(self->request) &&
                        !(strstr(source, "::") && strchr(source, '*'));
    char *text = NULL;
    journal_verdict verdict = journal_judge(journal, answered, &text);
    if (verdict == JOURNAL_RECEIPT)
        verdict = commits_once ? ask_store(self, text) : JOURNAL_DOUBTFUL;
    bool goes_on = false;
    if (verdict == JOURNAL_REPORTED)
        conclude(self, JOB_DONE, cJSON_Parse(text));
    else if (verdict == JOURNAL_COMMITTED && commits_once)
        conclude(self, JOB_DONE, report_without_figures());
    else if (verdict == JOURNAL_RECEIPT)
        self->state = JOB_QUEUED;
    else if (!(goes_on = verdict == JOURNAL_UNTOUCHED ? !ftruncate(journal, 0)
                                                      : may_repeat && is_repeatable(self->request)))
        conclude(self, JOB_UNKNOWN, problem_of_doubt(self->answer));
    memory_free(text);
    return !goes_on;
}

static status open_in_folder(attempt *self, order_file which, const char *name, int flags,
                             error *err) {
    int *descriptor = &self->call.order.files[which];
    *descriptor = openat(self->folder.descriptor, name, flags | O_CLOEXEC, 0600);
    return *descriptor >= 0 ? STATUS_OK : FAIL_SYSTEM(err, "cannot open the job's %s", name);
}

/* A worker of the previous daemon may still be finishing its commit. */
static status open_journal(attempt *self, error *err) {
    TRY(open_in_folder(self, FILE_JOURNAL, JOURNAL_FILE, O_RDWR, err));
    while (flock(self->call.order.files[FILE_JOURNAL], LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return FAIL_SYSTEM(err, "cannot lock the job's journal");
        if (self->by->all->pool->stopping)
            return STATUS_CANCELLED;
        poll(NULL, 0, 20);
    }
    return STATUS_OK;
}

static status open_data(attempt *self, error *err) {
    const char *rejects = cJSON_GetStringValue(request_option(self->request, "rejects"));
    if (!faccessat(self->folder.descriptor, UPLOAD_FILE, F_OK, 0))
        TRY(open_in_folder(self, FILE_INPUT, UPLOAD_FILE, O_RDONLY, err));
    if (self->is_plan || request_has_stream(self->request, "target"))
        TRY(open_in_folder(self, FILE_OUTPUT, RESULT_FILE, O_RDWR | O_CREAT | O_TRUNC, err));
    if (rejects && !strcmp(rejects, "-"))
        TRY(open_in_folder(self, FILE_REJECTS, REJECTS_FILE, O_RDWR | O_CREAT | O_TRUNC, err));
    return fsync(self->folder.descriptor) ? FAIL_SYSTEM(err, "cannot write the job's folder")
                                          : STATUS_OK;
}

/* The job keeps a copy, since a later job may write the same file. */
static void copy_rejects(attempt *self) {
    const char *path = cJSON_GetStringValue(request_option(self->request, "rejects"));
    int *copy = &self->call.order.files[FILE_REJECTS];
    int original = -1;
    struct stat found;
    error ignored = {0};
    if (path && strcmp(path, "-") != 0 &&
        !path_open(&(job){.root = self->by->all->settings->root}, path, O_RDONLY, &original,
                   &ignored) &&
        !fstat(original, &found) && S_ISREG(found.st_mode) &&
        !open_in_folder(self, FILE_REJECTS, REJECTS_FILE, O_RDWR | O_CREAT | O_TRUNC, &ignored) &&
        (!descriptor_copy(original, *copy) || fdatasync(*copy)))
        unlinkat(self->folder.descriptor, REJECTS_FILE, 0);
    descriptor_close(&original);
}

static void judge_failure(attempt *self) {
    task_end end = self->call.end;
    bool is_passing = end == TASK_CRASHED || problem_is(self->answer, status_name(STATUS_IO));
    bool tries_again =
        !self->by->progress.cancel && (end == TASK_STOPPED || (is_passing && has_retries(self)));
    /* A target that refuses a commit has said for itself what became of it. */
    bool is_refusal = end == TASK_ANSWERED && !is_passing && !self->was_doubtful;
    if (!is_refusal && consult_journal(self, end == TASK_ANSWERED, tries_again))
        return;
    self->is_fault = tries_again && is_passing;
    self->state = tries_again ? JOB_QUEUED
                  : end == TASK_CANCELLED || (is_passing && self->by->progress.cancel)
                      ? JOB_CANCELLED
                      : JOB_FAILED;
}

static status make_attempt(attempt *self, error *err) {
    jobs *all = self->by->all;
    self->request = cJSON_Parse(self->request_text);

    TRY(open_journal(self, err));
    if (consult_journal(self, false, self->request && !self->by->progress.cancel))
        return STATUS_OK;
    if (self->by->progress.cancel) {
        conclude(self, JOB_CANCELLED, NULL);
        return STATUS_OK;
    }
    if (!self->request) {
        error_hint(err,
                   "Submit it again. With --job-key-file, jobs outlast a change of the token.");
        return FAIL(err, STATUS_DENIED,
                    "the job's request is encrypted with a secret that the daemon no longer has");
    }
    TRY(open_data(self, err));
    self->was_doubtful = lseek(self->call.order.files[FILE_JOURNAL], 0, SEEK_END) != 0;
    self->call.order.command = self->is_plan ? "run" : "convert";
    self->call.order.request = self->request_text;
    pool_run(all->pool, &self->call);
    metrics_count_call(all->metrics, &all->settings->known, &self->call);
    memory_free(self->call.answer_text);
    conclude(self, JOB_DONE, self->call.answer);
    if (!self->call.succeeded)
        judge_failure(self);
    return STATUS_OK;
}

/* Chance keeps the jobs that one outage failed from all coming back at once. */
static int64_t delay_milliseconds(const attempt *self) {
    uint64_t first = self->by->all->settings->retry_milliseconds;
    uint64_t delay =
        SMALLER(first << SMALLER(self->faults, 20), LARGER(first, LONGEST_DELAY_MILLISECONDS));
    return (int64_t)(delay + arc4random_uniform((uint32_t)(delay / 4 + 1)));
}

/* Call it with the lock held. */
static status record(attempt *self, error *err) {
    jobs *all = self->by->all;
    const char *id = self->by->id;
    if (self->folder.owner)
        TRY(jobs_return_folder(all, id, &self->folder, err));
    if (self->state != JOB_QUEUED)
        return jobs_finish(all, id, self->state, self->state == JOB_CANCELLED ? NULL : self->answer,
                           err);
    if (!self->is_fault)
        return jobs_ask(all, NULL, NULL, err, "UPDATE jobs SET state = 'queued' WHERE id = ?", "t",
                        id);
    all->metrics->job_retries++;
    cJSON *line = log_begin(all->settings, LOG_WARNING, "retry");
    cJSON_AddStringToObject(line, "job_id", id);
    log_add_answer(line, self->answer);
    log_end(line);
    char *text = cJSON_PrintUnformatted(self->answer);
    status result = jobs_ask(all, NULL, NULL, err,
                             "UPDATE jobs SET state = 'queued', faults = faults + 1, retry_at = "
                             "iif(cancelled, NULL, ?), answer = ? WHERE id = ?",
                             "itt", date_milliseconds() + delay_milliseconds(self), text, id);
    cJSON_free(text);
    return result;
}

/* Call it with the lock held, which it lets go of meanwhile. */
static void see_through(attempt *self) {
    jobs *all = self->by->all;
    error err = {0};
    self->call = (task){.order.files = {all->settings->root, -1, -1, -1, -1},
                        .lane = LANE_JOBS,
                        .limit_seconds = all->settings->job_seconds,
                        .client = -1,
                        .progress = &self->by->progress,
                        .folder = &self->folder};
    all->running_count++;
    status result = jobs_open_folder(all, self->by->id, &self->folder, &err);
    pthread_mutex_unlock(&all->lock);
    if (!result)
        result = make_attempt(self, &err);
    if (result)
        conclude(self, result == STATUS_CANCELLED ? JOB_QUEUED : JOB_FAILED, report_problem(&err));
    if (self->state == JOB_DONE && self->request)
        copy_rejects(self);
    if (self->state == JOB_DONE && self->is_plan && !plan_has_result(self->answer))
        unlinkat(self->folder.descriptor, RESULT_FILE, 0);
    for (size_t i = FILE_INPUT; i < FILE_COUNT; i++)
        descriptor_close(&self->call.order.files[i]);
    pthread_mutex_lock(&all->lock);
    /* The disk may be full for a while. If the daemon ends first, the next reads the journal. */
    while (record(self, &err) && err.code == STATUS_IO && !all->pool->stopping) {
        log_say(all->settings, LOG_ERROR, "job", "cannot record job %s: %s", self->by->id,
                err.cause);
        wait_at_most(&all->changed, &all->lock, 1000);
    }
    all->running_count--;
    pthread_cond_broadcast(&all->changed);
}

static void wait_for_work(jobs *all) {
    int64_t wait = 0;
    if (jobs_ask(all, keep_number, &wait, &(error){0},
                 "SELECT coalesce(min(retry_at) - ?1, 5000) FROM jobs WHERE state = 'queued' AND "
                 "retry_at > ?1 - 100",
                 "i", date_milliseconds()))
        wait = 1000;
    wait_at_most(&all->changed, &all->lock, LARGER(wait, 1));
}

static void *runner_main(void *argument) {
    runner *self = argument;
    jobs *all = self->all;
    pthread_mutex_lock(&all->lock);
    while (!all->draining) {
        attempt next = {self};
        if (!claim_job(&next, &(error){0}) && *self->id)
            see_through(&next);
        else
            wait_for_work(all);
        *self->id = '\0';
        memory_free(next.request_text);
        cJSON_Delete(next.request);
        cJSON_Delete(next.answer);
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

status jobs_start(jobs *self, error *err) {
    if (!(self->runners = memory_new(self->settings->most_jobs, sizeof *self->runners)))
        return FAIL_MEMORY(err);
    for (; self->runner_count < self->settings->most_jobs; self->runner_count++) {
        runner *next = &self->runners[self->runner_count];
        next->all = self;
        if ((errno = pthread_create(&next->thread, NULL, runner_main, next)))
            return FAIL_SYSTEM(err, "cannot start a thread");
    }
    return STATUS_OK;
}

void jobs_drain(jobs *self) {
    if (!self->is_open)
        return;
    pthread_mutex_lock(&self->lock);
    self->draining = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void jobs_stop(jobs *self) {
    jobs_drain(self);
    for (size_t i = 0; i < self->runner_count; i++)
        pthread_join(self->runners[i].thread, NULL);
    memory_free(self->runners);
}
