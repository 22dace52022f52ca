#include "converters/sqlite/database.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "core/utf8.h"

enum {
    STEPS_BETWEEN_CHECKS = 50000
};

const sql_dialect sqlite_dialect = {
    .name = "SQLite",
    .quote = '"',
    .syntax = SYNTAX_BACKTICKS | SYNTAX_BRACKETS,
    .column_limit = 2000,
    .ignores_case = true,
};

status database_look(const place *at, struct stat *found, error *err) {
    if (fstatat(at->folder, at->name, found, AT_SYMLINK_NOFOLLOW) != 0)
        return FAIL_SYSTEM(err, "cannot open it");
    return S_ISREG(found->st_mode) ? STATUS_OK : FAIL(err, STATUS_USAGE, "it is not a plain file");
}

status database_remove_journals(const place *at, error *err) {
    static const char *const endings[] = {"-journal", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char name[NAME_MAX + 16];
        snprintf(name, sizeof name, "%s%s", at->name, endings[i]);
        if (unlinkat(at->folder, name, 0) != 0 && errno != ENOENT && errno != ENAMETOOLONG)
            return FAIL_SYSTEM(err, "%s is in the way", name);
    }
    return STATUS_OK;
}

uint64_t database_log_bytes(const char *path) {
    char name[PATH_MAX + 16];
    struct stat found;
    snprintf(name, sizeof name, "%s-wal", path);
    return lstat(name, &found) == 0 ? (uint64_t)found.st_size : 0;
}

static int is_cancelled(void *context) {
    const database *self = context;
    return job_check(self->job, &(error){0}) != STATUS_OK;
}

static int keep_waiting(void *context, int waits) {
    database *self = context;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    if (!waits)
        self->waiting_since_seconds = seconds;
    self->timed_out |= seconds - self->waiting_since_seconds >= (double)self->timeout_seconds;
    return !self->timed_out && !job_pause(self->job, &(error){0});
}

/* Counting allocations takes a lock that all threads share. Where the program has used SQLite
 * before, this is refused, which costs only speed. */
static void configure_library(void) {
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static int open_flags(const char *path, database_use use) {
    /* Only a connection that may write removes the log files that reading makes, and undoes what
     * a killed writer left. But it would also fold an existing log into the database. */
    bool read_only =
        use == DATABASE_READ_ALONG || (use == DATABASE_READ && database_log_bytes(path) > 0);
    return (read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) | SQLITE_OPEN_NOFOLLOW |
           SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE | SQLITE_OPEN_EXRESCODE;
}

/* These pragmas name folders, or set limits for the whole process. */
static int keep_to_own_file(void *context, int action, const char *name, const char *value,
                            const char *schema, const char *trigger) {
    (void)context;
    (void)value;
    (void)schema;
    (void)trigger;
    return action == SQLITE_PRAGMA &&
                   (strcasestr(name, "directory") || strcasestr(name, "heap_limit"))
               ? SQLITE_DENY
               : SQLITE_OK;
}

status database_open(database *self, job *owner, const endpoint *about, const char *path,
                     database_use use, error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_library);
    *self = (database){.job = owner,
                       .timeout_seconds =
                           option_number(&about->options, "lock-timeout", DEFAULT_LOCK_SECONDS)};
    /* A place's path starts with a slash, so it is never taken for a URI. */
    if (sqlite3_open_v2(path, &self->handle, open_flags(path, use),
                        use == DATABASE_BUILD ? "unix-none" : NULL))
        return FAIL_DATABASE(self, err);
    sqlite3 *handle = self->handle;
    sqlite3_progress_handler(handle, STEPS_BETWEEN_CHECKS, is_cancelled, self);
    /* Its fellow's lock may be what a writer waits for, so a second reader must not wait too. */
    if (use != DATABASE_READ_ALONG)
        sqlite3_busy_handler(handle, keep_waiting, self);
    sqlite3_limit(handle, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    if (job_is_confined(owner))
        sqlite3_set_authorizer(handle, keep_to_own_file, NULL);
    if (use == DATABASE_BUILD)
        return database_run(self, err,
                            "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA "
                            "synchronous = OFF; PRAGMA cache_size = 8");
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    if (use == DATABASE_WRITE)
        return STATUS_OK;
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, (int)job_record_limit_bytes(owner));
    return database_run(self, err, "PRAGMA query_only = ON");
}

void database_close(database *self) {
    sqlite3_close(self->handle);
    *self = (database){0};
}

void database_undo(database *self) {
    if (!self->handle)
        return;
    sqlite3_progress_handler(self->handle, 0, NULL, NULL);
    sqlite3_busy_handler(self->handle, NULL, NULL);
    sqlite3_exec(self->handle, "ROLLBACK", NULL, NULL, NULL);
    /* After a failed write, SQLite leaves the journal for the next reader to play back. */
    sqlite3_exec(self->handle, "PRAGMA schema_version", NULL, NULL, NULL);
}

status database_widen_cache(database *self, error *err) {
    return database_run(self, err, "PRAGMA cache_size = -%lld",
                        (long long)(self->job->memory_bytes / 8 / KIB));
}

static status status_of_code(int code) {
    switch (code & 0xFF) {
    case SQLITE_ERROR:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return STATUS_DATA;
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
        return STATUS_UNFIT;
    case SQLITE_AUTH:
    case SQLITE_PERM:
    case SQLITE_READONLY:
        return STATUS_DENIED;
    case SQLITE_NOMEM:
    case SQLITE_TOOBIG:
        return STATUS_LIMIT;
    default:
        return STATUS_IO;
    }
}

status database_set_error(database *self, error *err) {
    TRY(job_check(self->job, err));
    if (self->timed_out) {
        error_hint(
            err, "End the transaction that holds it, or wait longer with --lock-timeout SECONDS.");
        return FAIL(err, STATUS_IO, "the database is locked, and stayed so for %llu second%s",
                    (unsigned long long)self->timeout_seconds, plural(self->timeout_seconds));
    }
    int code = sqlite3_extended_errcode(self->handle);
    const char *message = sqlite3_errmsg(self->handle);
    errno = sqlite3_system_errno(self->handle);
    if (((code & 0xFF) == SQLITE_IOERR || (code & 0xFF) == SQLITE_CANTOPEN) && errno)
        return FAIL_SYSTEM(err, "%s", message);
    if (code == SQLITE_TOOBIG)
        error_hint(err, "A value that is read may take an eighth of --memory SIZE.");
    if (code == SQLITE_READONLY_DIRECTORY)
        error_hint(
            err,
            "SQLite needs to keep a journal beside it. Copy it to a folder that you can write in.");
    error_set(err, status_of_code(code), "%s",
              code == SQLITE_NOTADB ? "it is not a SQLite database" : message);
    /* SQLite's messages quote names from the file. */
    utf8_make_printable(err->cause);
    return err->code;
}

status database_run(database *self, error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (!sql)
        return FAIL_MEMORY(err);
    int code = sqlite3_exec(self->handle, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
    return code ? FAIL_DATABASE(self, err) : STATUS_OK;
}

static status prepare(database *self, sqlite3_stmt **out, error *err, const char *format,
                      va_list arguments) {
    *out = NULL;
    char *sql = sqlite3_vmprintf(format, arguments);
    if (!sql)
        return FAIL_MEMORY(err);
    int code = sqlite3_prepare_v2(self->handle, sql, -1, out, NULL);
    sqlite3_free(sql);
    return code ? FAIL_DATABASE(self, err) : STATUS_OK;
}

status database_prepare(database *self, sqlite3_stmt **out, error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    status result = prepare(self, out, err, format, arguments);
    va_end(arguments);
    return result;
}

status database_ask(database *self, char **answer, error *err, const char *format, ...) {
    sqlite3_stmt *statement;
    va_list arguments;
    va_start(arguments, format);
    status result = prepare(self, &statement, err, format, arguments);
    va_end(arguments);
    *answer = NULL;
    if (database_next(self, statement, &result, err) &&
        sqlite3_column_type(statement, 0) != SQLITE_NULL) {
        *answer = memory_copy_text(statement_text(statement, 0));
        result = *answer ? STATUS_OK : FAIL_MEMORY(err);
    }
    sqlite3_finalize(statement);
    return result;
}

bool database_next(database *self, sqlite3_stmt *statement, status *result, error *err) {
    if (*result)
        return false;
    int code = sqlite3_step(statement);
    /* A writer that is refused the lock to empty its cache goes on, with a cache that grows. */
    if ((code != SQLITE_ROW && code != SQLITE_DONE) || self->timed_out)
        *result = FAIL_DATABASE(self, err);
    return code == SQLITE_ROW && !*result;
}
