#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/folders.h"
#include "server/jobs.h"
#include "server/log.h"

#define DATABASE_FILE "jobs.db"
#define APPLICATION_ID 1768846447 /* "into" */
#define FORMAT_VERSION 1
#define DIGITS(number) #number
#define DIGITS_OF(macro) DIGITS(macro)

const char *const job_states[JOB_STATE_COUNT] = {"queued", "running",   "done",
                                                 "failed", "cancelled", "unknown"};

/* Times are milliseconds since 1970. Unfinished jobs with the same `turn` run in their order. */
static const char definition[] =
    "BEGIN; CREATE TABLE jobs (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, "
    "kind TEXT NOT NULL, state TEXT NOT NULL, sealed_request BLOB, source TEXT, target TEXT, turn "
    "TEXT, "
    "idempotency_key TEXT UNIQUE, fingerprint BLOB, request_id TEXT NOT NULL, "
    "attempts INTEGER NOT NULL DEFAULT 0, faults INTEGER NOT NULL DEFAULT 0, "
    "cancelled INTEGER NOT NULL DEFAULT 0, created INTEGER NOT NULL, started INTEGER, "
    "retry_at INTEGER, finished INTEGER, answer TEXT, folder_bytes INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX by_state ON jobs (state, number);"
    "CREATE INDEX by_turn ON jobs (turn, number) WHERE finished IS NULL;"
    "CREATE INDEX by_end ON jobs (finished);"
    "PRAGMA application_id = " DIGITS_OF(APPLICATION_ID) "; PRAGMA user_version = " DIGITS_OF(
        FORMAT_VERSION) "; COMMIT";

static status fail_database(const jobs *self, error *err) {
    return FAIL(err, STATUS_IO, "the database of jobs fails: %s", sqlite3_errmsg(self->database));
}

status jobs_ask(jobs *self, row_visitor *visit, void *context, error *err, const char *sql,
                const char *kinds, ...) {
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(self->database, sql, -1, &statement, NULL))
        return fail_database(self, err);
    va_list values;
    va_start(values, kinds);
    for (int i = 1; *kinds; kinds++, i++) {
        if (*kinds == 't') {
            sqlite3_bind_text(statement, i, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else if (*kinds == 'i') {
            sqlite3_bind_int64(statement, i, va_arg(values, int64_t));
        } else {
            const buffer *bytes = va_arg(values, const buffer *);
            sqlite3_bind_blob64(statement, i, bytes->data, bytes->size, SQLITE_STATIC);
        }
    }
    va_end(values);
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        if (visit)
            visit(context, statement);
    status result = code == SQLITE_DONE ? STATUS_OK : fail_database(self, err);
    sqlite3_finalize(statement);
    return result;
}

void keep_number(void *out, sqlite3_stmt *row) {
    *(int64_t *)out = sqlite3_column_int64(row, 0);
}

void keep_id(void *out, sqlite3_stmt *row) {
    snprintf(out, ID_SIZE, "%s", sqlite3_column_text(row, 0));
}

static status run_statements(jobs *self, const char *sql, error *err) {
    return sqlite3_exec(self->database, sql, NULL, NULL, NULL) ? fail_database(self, err)
                                                               : STATUS_OK;
}

static status open_database(jobs *self, const char *folder_path, error *err) {
    char path[PATH_MAX + sizeof DATABASE_FILE + 3];
    snprintf(path, sizeof path, "%s%s/" DATABASE_FILE, *folder_path == '/' ? "" : "./",
             folder_path);
    if (sqlite3_open_v2(path, &self->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL))
        return fail_database(self, err);
    sqlite3_busy_timeout(self->database, 5000);
    int64_t application = 0;
    int64_t version = 0;
    int64_t table_count = 0;
    TRY(jobs_ask(self, keep_number, &application, err, "PRAGMA application_id", ""));
    TRY(jobs_ask(self, keep_number, &version, err, "PRAGMA user_version", ""));
    TRY(jobs_ask(self, keep_number, &table_count, err, "SELECT count(*) FROM sqlite_schema", ""));
    if (table_count && application != APPLICATION_ID)
        return FAIL(err, STATUS_DATA, "its " DATABASE_FILE " is another program's");
    if (table_count && version != FORMAT_VERSION)
        return FAIL(err, STATUS_DATA,
                    "its jobs have the format %lld, but this version of intod knows only %d",
                    (long long)version, FORMAT_VERSION);
    TRY(run_statements(
        self, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON",
        err));
    return table_count ? STATUS_OK : run_statements(self, definition, err);
}

/* An upload or a folder without a row was never accepted, or was being deleted. */
static void remove_if_stray(void *context, const char *path, const struct stat *found) {
    jobs *self = context;
    int64_t count = 1;
    (void)found;
    if (strlen(path) == ID_SIZE - 1 && !path[strspn(path, "0123456789abcdef")] &&
        !jobs_ask(self, keep_number, &count, &(error){0}, "SELECT count(*) FROM jobs WHERE id = ?",
                  "t", path) &&
        !count)
        folder_remove(self->folder, path, NULL);
}

static status take_folder(jobs *self, const char *path, error *err) {
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s/", path);
    folders_make(AT_FDCWD, whole, 0700);
    if ((self->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL_SYSTEM(err, "cannot make a folder for jobs there");
    if (*self->settings->read_token.text && settings_root_holds(self->settings, path))
        return FAIL(err, STATUS_USAGE,
                    "the jobs would lie beneath the root, where readers could see them");
    int count = 0;
    do {
        if (!flock(self->folder, LOCK_EX | LOCK_NB))
            return STATUS_OK;
    } while (worth_another_try(EWOULDBLOCK, &count));
    return errno == EWOULDBLOCK ? FAIL(err, STATUS_DENIED, "another daemon keeps its jobs there")
                                : FAIL_SYSTEM(err, "cannot lock it");
}

status jobs_open(jobs *self, const char *path, error *err) {
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    error_at_place(err, path);
    TRY(take_folder(self, path, err));
    TRY(open_database(self, path, err));
    /* Their journals will say how far they had got. */
    TRY(run_statements(self, "UPDATE jobs SET state = 'queued' WHERE state = 'running'", err));
    int64_t size_bytes = 0;
    TRY(jobs_ask(self, keep_number, &size_bytes, err, "SELECT sum(folder_bytes) FROM jobs", ""));
    self->spool->used_bytes += (uint64_t)size_bytes;
    tree_walk(self->folder, remove_if_stray, self);
    *err = (error){0};
    self->is_open = true;
    return STATUS_OK;
}

void jobs_close(jobs *self) {
    sqlite3_close(self->database);
    self->database = NULL;
    descriptor_close(&self->folder);
}

const char *jobs_secret(const jobs *self) {
    return *self->settings->job_key.text ? self->settings->job_key.text
                                         : self->settings->token.text;
}

status jobs_open_folder(jobs *self, const char *id, spooled *out, error *err) {
    int64_t size_bytes = 0;
    TRY(jobs_ask(self, keep_number, &size_bytes, err, "SELECT folder_bytes FROM jobs WHERE id = ?",
                 "t", id));
    int folder = openat(self->folder, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return FAIL_SYSTEM(err, "cannot open the job's folder");
    spooled_adopt(out, self->spool, folder, (uint64_t)size_bytes);
    return STATUS_OK;
}

status jobs_return_folder(jobs *self, const char *id, spooled *folder, error *err) {
    /* What is there takes its room, whether the spool is full or not. */
    status measured = spooled_measure(folder, err);
    int64_t size_bytes = (int64_t)atomic_exchange(&folder->charged_bytes, 0);
    spooled_close(folder);
    TRY(measured == STATUS_LIMIT ? STATUS_OK : measured);
    return jobs_ask(self, NULL, NULL, err,
                    "UPDATE jobs SET folder_bytes = ?1 WHERE id = ?2 AND folder_bytes <> ?1", "it",
                    size_bytes, id);
}

status jobs_finish(jobs *self, const char *id, job_state state, const cJSON *answer, error *err) {
    static const char *const files[] = {UPLOAD_FILE, JOURNAL_FILE, RESULT_FILE, REJECTS_FILE};
    char *text = answer ? cJSON_PrintUnformatted(answer) : NULL;
    status result = jobs_ask(self, NULL, NULL, err,
                             "UPDATE jobs SET state = ?, answer = ?, finished = ?, sealed_request "
                             "= NULL, retry_at = NULL WHERE id = ?",
                             "ttit", job_states[state], text, date_milliseconds(), id);
    cJSON_free(text);
    TRY(result);
    pthread_cond_broadcast(&self->changed);
    cJSON *line =
        log_begin(self->settings,
                  state == JOB_FAILED || state == JOB_UNKNOWN ? LOG_WARNING : LOG_INFO, "job");
    cJSON_AddStringToObject(line, "job_id", id);
    cJSON_AddStringToObject(line, "state", job_states[state]);
    log_add_answer(line, answer);
    log_end(line);
    spooled folder;
    TRY(jobs_open_folder(self, id, &folder, err));
    for (size_t i = 0; i < (state == JOB_DONE ? 2 : COUNT_OF(files)); i++)
        unlinkat(folder.descriptor, files[i], 0);
    return jobs_return_folder(self, id, &folder, err);
}

status jobs_remove(jobs *self, const char *id, error *err) {
    int64_t size_bytes = 0;
    TRY(jobs_ask(self, keep_number, &size_bytes, err,
                 "DELETE FROM jobs WHERE id = ? RETURNING folder_bytes", "t", id));
    folder_remove(self->folder, id, NULL);
    self->spool->used_bytes -= (uint64_t)size_bytes;
    return STATUS_OK;
}

/* In small portions, since whoever calls has other duties. */
void jobs_expire(jobs *self) {
    int64_t before = date_milliseconds() - (int64_t)self->settings->keep_seconds * 1000;
    bool found = self->is_open;
    for (int64_t end = clock_milliseconds() + 500; found && clock_milliseconds() < end;) {
        char id[ID_SIZE] = "";
        error ignored = {0};
        pthread_mutex_lock(&self->lock);
        found = !jobs_ask(self, keep_id, id, &ignored,
                          "SELECT id FROM jobs WHERE finished <= ? LIMIT 1", "i", before) &&
                *id && !jobs_remove(self, id, &ignored);
        pthread_mutex_unlock(&self->lock);
    }
}

uint64_t jobs_count(jobs *self, job_state state) {
    int64_t count = 0;
    if (!self->is_open)
        return 0;
    pthread_mutex_lock(&self->lock);
    status result = jobs_ask(self, keep_number, &count, &(error){0},
                             "SELECT count(*) FROM jobs WHERE state = ?", "t", job_states[state]);
    pthread_mutex_unlock(&self->lock);
    return result ? 0 : (uint64_t)count;
}
