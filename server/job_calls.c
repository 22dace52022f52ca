/* The endpoints of jobs. */
#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/folders.h"
#include "lib/option_table.h"
#include "lib/report.h"
#include "server/exchange.h"
#include "server/seal.h"

#define SHOWN_COLUMNS                                                                              \
    "id, kind, state, source, target, request_id, attempts, created, started, retry_at, "          \
    "finished, answer, number"

enum {
    COLUMN_STATE = 2,
    COLUMN_ATTEMPTS = 6,
    COLUMN_FINISHED = 10,
    COLUMN_ANSWER,
    COLUMN_NUMBER,

    DEFAULT_PAGE = 50,
    LIMIT_PAGE = 500,
    LIMIT_WAIT_SECONDS = 60,
    LIMIT_KEY_BYTES = 255
};

static status find_jobs(exchange *self, jobs **out) {
    *out = &self->service->jobs;
    return (*out)->is_open
               ? STATUS_OK
               : exchange_refuse(
                     self, MHD_HTTP_NOT_IMPLEMENTED,
                     "this daemon has no folder for jobs; start it with --state FOLDER");
}

static status read_number(exchange *self, const char *name, int64_t least, int64_t most,
                          int64_t *value) {
    const char *text = exchange_argument(self, name);
    char *end = NULL;
    if (text)
        *value = strtoll(text, &end, 10);
    return !text || (end > text && !*end && *value >= least && *value <= most)
               ? STATUS_OK
               : FAIL(&self->failure, STATUS_USAGE, "%s takes a number from %lld to %lld", name,
                      (long long)least, (long long)most);
}

static runner *runner_of(const jobs *all, const char *id) {
    for (size_t i = 0; i < all->runner_count; i++)
        if (!strcmp(all->runners[i].id, id))
            return &all->runners[i];
    return NULL;
}

typedef struct listing {
    jobs *all;
    cJSON *items;
    bool is_brief;
    int64_t last_number;
} listing;

static void add_link(const jobs *all, cJSON *out, const char *id, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/v1/jobs/%s/%s", id, name);
    if (!faccessat(all->folder, path + strlen("/v1/jobs/"), F_OK, 0))
        cJSON_AddStringToObject(out, name, path);
}

static void describe_row(void *context, sqlite3_stmt *row) {
    listing *list = context;
    const char *id = (const char *)sqlite3_column_text(row, 0);
    cJSON *out = report_add_object(list->items);
    for (int i = 0; i < COLUMN_ANSWER; i++) {
        int64_t number =
            sqlite3_column_type(row, i) == SQLITE_INTEGER ? sqlite3_column_int64(row, i) : -1;
        if (i == COLUMN_ATTEMPTS)
            report_add_count(out, "attempts", (uint64_t)number);
        else
            report_add_text(out, sqlite3_column_name(row, i),
                            number < 0 ? (const char *)sqlite3_column_text(row, i)
                                       : date_spelt(number).text);
    }
    int64_t finished = sqlite3_column_int64(row, COLUMN_FINISHED);
    const runner *by = runner_of(list->all, id);
    if (finished)
        report_add_text(
            out, "expires",
            date_spelt(finished + (int64_t)list->all->settings->keep_seconds * 1000).text);
    else if (by)
        progress_describe(&by->progress, cJSON_AddObjectToObject(out, "progress"));
    bool is_done =
        !strcmp((const char *)sqlite3_column_text(row, COLUMN_STATE), job_states[JOB_DONE]);
    cJSON *answer = cJSON_Parse((const char *)sqlite3_column_text(row, COLUMN_ANSWER));
    if (list->is_brief) {
        cJSON_DeleteItemFromObjectCaseSensitive(answer, "schema");
        cJSON_DeleteItemFromObjectCaseSensitive(answer, "tables");
    }
    if (!cJSON_AddItemToObject(out, is_done ? "report" : "problem", answer))
        cJSON_Delete(answer);
    if (is_done) {
        add_link(list->all, out, id, RESULT_FILE);
        add_link(list->all, out, id, REJECTS_FILE);
    }
    list->last_number = sqlite3_column_int64(row, COLUMN_NUMBER);
}

/* Call it with the lock held. It replaces what `*out` holds. */
static status describe(jobs *all, const char *id, cJSON **out, error *err) {
    listing list = {all, cJSON_CreateArray()};
    status result = jobs_ask(all, describe_row, &list, err,
                             "SELECT " SHOWN_COLUMNS " FROM jobs WHERE id = ?", "t", id);
    cJSON_Delete(*out);
    *out = cJSON_DetachItemFromArray(list.items, 0);
    cJSON_Delete(list.items);
    return result || *out ? result
                          : FAIL(err, STATUS_MISSING, "there is no such job; it may have expired");
}

static status send_or_fail(exchange *self, status result, unsigned http_status, cJSON *document) {
    if (!result)
        return reply_json(self, http_status, document);
    cJSON_Delete(document);
    return result;
}

status jobs_show(exchange *self) {
    jobs *all;
    int64_t seconds = 0;
    TRY(find_jobs(self, &all));
    TRY(read_number(self, "wait", 0, LIMIT_WAIT_SECONDS, &seconds));
    int64_t end = clock_milliseconds() + seconds * 1000;
    cJSON *shown = NULL;
    status result;
    pthread_mutex_lock(&all->lock);
    while (!(result = describe(all, self->item, &shown, &self->failure)) &&
           !text_of(shown, "finished") && !all->draining && clock_milliseconds() < end)
        wait_at_most(&all->changed, &all->lock, end - clock_milliseconds());
    pthread_mutex_unlock(&all->lock);
    return send_or_fail(self, result, MHD_HTTP_OK, shown);
}

status jobs_list(exchange *self) {
    const char *state = exchange_argument(self, "state");
    int64_t limit = DEFAULT_PAGE;
    int64_t cursor = INT64_MAX;
    listing list = {.is_brief = true};
    TRY(find_jobs(self, &list.all));
    TRY(read_number(self, "limit", 1, LIMIT_PAGE, &limit));
    TRY(read_number(self, "cursor", 0, INT64_MAX, &cursor));
    size_t known = 0;
    while (state && known < JOB_STATE_COUNT && strcmp(state, job_states[known]) != 0)
        known++;
    if (known == JOB_STATE_COUNT)
        return FAIL(&self->failure, STATUS_USAGE,
                    "state is one of queued, running, done, failed, cancelled and unknown");
    cJSON *out = cJSON_CreateObject();
    list.items = cJSON_AddArrayToObject(out, "jobs");
    int64_t has_more = 0;
    pthread_mutex_lock(&list.all->lock);
    status result = jobs_ask(
        list.all, describe_row, &list, &self->failure,
        "SELECT " SHOWN_COLUMNS
        " FROM jobs WHERE number < ? AND state = coalesce(?, state) ORDER BY number DESC LIMIT ?",
        "iti", cursor, state, limit);
    if (!result)
        result =
            jobs_ask(list.all, keep_number, &has_more, &self->failure,
                     "SELECT 1 FROM jobs WHERE number < ? AND state = coalesce(?, state) LIMIT 1",
                     "it", list.last_number, state);
    pthread_mutex_unlock(&list.all->lock);
    char next[24];
    snprintf(next, sizeof next, "%lld", (long long)list.last_number);
    if (has_more)
        cJSON_AddStringToObject(out, "next_cursor", next);
    return send_or_fail(self, result, MHD_HTTP_OK, out);
}

/* Only a runner can tell what became of a job that has been tried, so such a one is left to it. */
static status cancel_or_remove(jobs *all, const char *id, cJSON **shown, error *err) {
    TRY(describe(all, id, shown, err));
    if (text_of(*shown, "finished")) {
        cJSON_AddTrueToObject(*shown, "deleted");
        return jobs_remove(all, id, err);
    }
    char journal[ID_SIZE + sizeof JOURNAL_FILE];
    struct stat found;
    snprintf(journal, sizeof journal, "%.32s/" JOURNAL_FILE, id);
    runner *by = runner_of(all, id);
    bool is_untouched = !text_of(*shown, "started") ||
                        (text_of(*shown, "retry_at") && !fstatat(all->folder, journal, &found, 0) &&
                         !found.st_size);
    if (is_untouched)
        TRY(jobs_finish(all, id, JOB_CANCELLED, NULL, err));
    else
        TRY(jobs_ask(all, NULL, NULL, err,
                     "UPDATE jobs SET cancelled = 1, retry_at = NULL WHERE id = ?", "t", id));
    if (by)
        by->progress.cancel = true;
    pthread_cond_broadcast(&all->changed);
    return describe(all, id, shown, err);
}

status jobs_delete(exchange *self) {
    jobs *all;
    cJSON *shown = NULL;
    TRY(find_jobs(self, &all));
    pthread_mutex_lock(&all->lock);
    status result = cancel_or_remove(all, self->item, &shown, &self->failure);
    pthread_mutex_unlock(&all->lock);
    return send_or_fail(self, result, text_of(shown, "finished") ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED,
                        shown);
}

static status send_file(exchange *self, const char *name) {
    jobs *all;
    cJSON *shown = NULL;
    TRY(find_jobs(self, &all));
    pthread_mutex_lock(&all->lock);
    status result = describe(all, self->item, &shown, &self->failure);
    const char *link = text_of(shown, name);
    int descriptor = !result && link
                         ? openat(all->folder, link + strlen("/v1/jobs/"), O_RDONLY | O_CLOEXEC)
                         : -1;
    pthread_mutex_unlock(&all->lock);
    if (!result && !link)
        result =
            text_of(shown, "finished")
                ? FAIL(&self->failure, STATUS_MISSING, "the job's state is %s, and it has no %s",
                       text_of(shown, "state"), name)
                : exchange_refuse(self, MHD_HTTP_CONFLICT, "the job is not finished");
    if (!result)
        result =
            strcmp(name, RESULT_FILE)
                ? reply_file(self, descriptor, "application/x-ndjson")
                : reply_result(self, descriptor, cJSON_GetObjectItemCaseSensitive(shown, "report"));
    cJSON_Delete(shown);
    return result;
}

status jobs_send_result(exchange *self) {
    return send_file(self, RESULT_FILE);
}

status jobs_send_rejects(exchange *self) {
    return send_file(self, REJECTS_FILE);
}

status jobs_begin(exchange *self) {
    jobs *all;
    const char *key = exchange_header(self, "Idempotency-Key");
    TRY(find_jobs(self, &all));
    TRY(exchange_admit_work(self));
    if (exchange_header(self, "Into-Workspace"))
        return FAIL(&self->failure, STATUS_USAGE,
                    "a job cannot use a workspace, since that does not outlast the daemon");
    if (key && (!*key || strlen(key) > LIMIT_KEY_BYTES))
        return FAIL(&self->failure, STATUS_USAGE, "an Idempotency-Key has 1 to %d characters",
                    LIMIT_KEY_BYTES);
    self->upload_folder = all->folder;
    return key && gnutls_hash_init(&self->digest, GNUTLS_DIG_SHA256) ? FAIL_MEMORY(&self->failure)
                                                                     : STATUS_OK;
}

/* Leaves out all that could be a secret, even of a URI that is malformed: what stands before the
 * last @, and a query. */
static void append_shown(buffer *to, const char *uri) {
    const char *scheme_end = strstr(uri, ":/");
    const char *start = scheme_end ? scheme_end + strspn(scheme_end, ":/") : uri;
    const char *at = strrchr(start, '@');
    const char *query = scheme_end ? strchr(start, '?') : NULL;
    bool has_login = at && (scheme_end || memchr(uri, ':', (size_t)(at - uri)));
    buffer_append(to, uri, (size_t)(start - uri));
    buffer_append_text(to, has_login ? "***" : "");
    if (query && has_login && query < at)
        return;
    start = has_login ? at : start;
    buffer_append(to, start, query ? (size_t)(query - start) : strlen(start));
    buffer_append_text(to, query ? "?***" : "");
}

typedef struct submission {
    char id[ID_SIZE];
    bool is_plan;
    buffer source;
    buffer target;
    buffer sealed;
    buffer fingerprint;
    bool is_repeat;
} submission;

/* What is sure to fail is refused now, and not in a job that nobody may look at. */
static status check_request(exchange *self, submission *out) {
    cJSON *asked = self->request;
    error *err = &self->failure;
    out->is_plan = cJSON_GetObjectItemCaseSensitive(asked, "plan");
    if (!out->is_plan && !cJSON_GetObjectItemCaseSensitive(asked, "target"))
        cJSON_AddStringToObject(asked, "target", "-");
    if (out->is_plan ? !text_of(asked, "plan")
                     : !text_of(asked, "source") || !text_of(asked, "target"))
        return FAIL(
            err, STATUS_USAGE,
            "a job needs a \"source\" and perhaps a \"target\", or else a \"plan\", as text");
    if (!self->takes_data && request_has_stream(asked, "source"))
        return FAIL(err, STATUS_USAGE, "there is no stream here for - to stand for");
    const cJSON *given = cJSON_GetObjectItemCaseSensitive(asked, "options");
    for (const cJSON *each = cJSON_IsObject(given) ? given->child : NULL; each; each = each->next) {
        const option_spec *spec;
        for (char *at = each->string; (at = strchr(at, '_'));)
            *at = '-';
        TRY(option_lookup(&self->settings->known, each->string, &spec, err));
    }
    if (!out->is_plan) {
        append_shown(&out->source, text_of(asked, "source"));
        append_shown(&out->target, text_of(asked, "target"));
    }
    return STATUS_OK;
}

static status seal_request(exchange *self, submission *out) {
    const char *secret = jobs_secret(&self->service->jobs);
    char *text = cJSON_PrintUnformatted(self->request);
    status result = text ? seal_close(secret, out->id, text, &out->sealed, &self->failure)
                         : FAIL_MEMORY(&self->failure);
    if (!result && self->digest) {
        unsigned char digest[DIGEST_BYTES];
        gnutls_hash(self->digest, text, strlen(text) + 1);
        gnutls_hash_output(self->digest, digest);
        seal_fingerprint(secret, digest);
        buffer_append(&out->fingerprint, digest, sizeof digest);
    }
    cJSON_free(text);
    return result ? result : buffer_status(&out->fingerprint, &self->failure);
}

/* All of it is on disk before the row is, so a job that was accepted has what it needs. */
static status make_folder(exchange *self, const char *id, uint64_t *size_bytes) {
    int parent = self->service->jobs.folder;
    int folder =
        mkdirat(parent, id, 0700) ? -1 : openat(parent, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int journal = openat(folder, JOURNAL_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    *size_bytes = self->upload.charged_bytes;
    bool made = journal >= 0 &&
                (!self->takes_data ||
                 (!fdatasync(self->upload.descriptor) && !body_keep(self, folder, UPLOAD_FILE))) &&
                !fsync(folder) && !fsync(parent);
    status result = made ? STATUS_OK : FAIL_SYSTEM(&self->failure, "cannot store the job");
    descriptor_close(&journal);
    descriptor_close(&folder);
    return result;
}

/* Plans share one turn, since their targets show only as they run. */
static const char *turn_of(const exchange *self, submission *given) {
    const char *turn = buffer_text(&given->target);
    while (!strncmp(turn, "./", 2))
        turn += 2;
    return given->is_plan ? "::plans" : request_has_stream(self->request, "target") ? NULL : turn;
}

/* Call it with the lock held. */
static status enqueue(exchange *self, submission *given, uint64_t size_bytes) {
    jobs *all = &self->service->jobs;
    error *err = &self->failure;
    const char *key = exchange_header(self, "Idempotency-Key");
    int64_t is_same = -1;
    TRY(jobs_ask(all, keep_number, &is_same, err,
                 "SELECT fingerprint = ? FROM jobs WHERE idempotency_key = ?", "bt",
                 &given->fingerprint, key));
    if (!is_same)
        return exchange_refuse(self, MHD_HTTP_UNPROCESSABLE_CONTENT,
                               "this Idempotency-Key belongs to another request");
    if ((given->is_repeat = is_same > 0))
        return jobs_ask(all, keep_id, given->id, err,
                        "SELECT id FROM jobs WHERE idempotency_key = ?", "t", key);
    int64_t count = 0;
    TRY(jobs_ask(all, keep_number, &count, err, "SELECT count(*) FROM jobs WHERE finished IS NULL",
                 ""));
    if ((uint64_t)count >= self->settings->most_queued_jobs)
        return exchange_fail(self, problem_queue_full());
    const char *turn = turn_of(self, given);
    TRY(jobs_ask(
        all, NULL, NULL, err,
        "INSERT INTO jobs (id, kind, state, sealed_request, source, target, turn, idempotency_key, "
        "fingerprint, "
        "request_id, created, folder_bytes) VALUES (?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "ttbttttbtii", given->id, given->is_plan ? "plan" : "conversion", &given->sealed,
        buffer_text(&given->source), buffer_text(&given->target), turn, key, &given->fingerprint,
        self->id, date_milliseconds(), (int64_t)size_bytes));
    all->spool->used_bytes += size_bytes;
    pthread_cond_broadcast(&all->changed);
    return STATUS_OK;
}

static status submit(exchange *self, submission *given, cJSON **shown) {
    jobs *all = &self->service->jobs;
    char own_id[ID_SIZE];
    uint64_t size_bytes = 0;
    id_draw(given->id);
    memcpy(own_id, given->id, ID_SIZE);
    TRY(check_request(self, given));
    TRY(seal_request(self, given));
    status result = make_folder(self, own_id, &size_bytes);
    pthread_mutex_lock(&all->lock);
    if (!result)
        result = enqueue(self, given, size_bytes);
    bool is_stored = !result && !given->is_repeat;
    if (!result)
        result = describe(all, given->id, shown, &self->failure);
    pthread_mutex_unlock(&all->lock);
    if (!is_stored)
        folder_remove(all->folder, own_id, NULL);
    return result;
}

status jobs_submit(exchange *self) {
    submission given = {0};
    cJSON *shown = NULL;
    status result = submit(self, &given, &shown);
    buffer *buffers[] = {&given.source, &given.target, &given.sealed, &given.fingerprint};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_release(buffers[i]);
    if (!result) {
        exchange_add_header(self, MHD_HTTP_HEADER_LOCATION, "/v1/jobs/%s", given.id);
        cJSON_AddStringToObject(self->log_line, "job_id", given.id);
    }
    return send_or_fail(self, result, given.is_repeat ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, shown);
}
