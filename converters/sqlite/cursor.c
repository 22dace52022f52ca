#include "converters/sqlite/cursor.h"

#include "converters/sqlite/connection.h"

enum {
    LIMIT_AHEAD_ROWS = 1000,
    LIMIT_AHEAD_BYTES = BATCH_BYTES / 4
};

static bool cursor_step(cursor *self, status *result, error *err) {
    self->ended = self->ended || !database_next(self->from, self->statement, result, err);
    for (size_t i = 0; !self->ended && i < self->column_count; i++)
        self->row[i] = sqlite3_column_value(self->statement, (int)i);
    return !self->ended;
}

static status keep_row(cursor *self, error *err) {
    if (!buffer_reserve(&self->ahead, self->column_count * sizeof *self->row))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < self->column_count; i++) {
        sqlite3_value *copy = sqlite3_value_dup(self->row[i]);
        if (!copy)
            return FAIL_MEMORY(err);
        buffer_append(&self->ahead, &copy, sizeof copy);
        int storage = sqlite3_value_type(copy);
        self->ahead_bytes += sizeof(int64_t) + (storage == SQLITE_TEXT || storage == SQLITE_BLOB
                                                    ? (size_t)sqlite3_value_bytes(copy)
                                                    : 0);
    }
    self->ahead_rows++;
    return STATUS_OK;
}

/* `table` is NULL unless the rows are a table's own, so that NOT NULL holds for them. */
static status cursor_start(cursor *self, const char *table, typing *types, error *err) {
    self->column_count = (size_t)sqlite3_column_count(self->statement);
    self->row = memory_new(self->column_count, sizeof *self->row);
    if (!self->row)
        return FAIL_MEMORY(err);
    for (int i = 0; i < (int)self->column_count; i++) {
        const char *name = sqlite3_column_name(self->statement, i);
        int not_null = 0;
        if (!name)
            return FAIL_MEMORY(err);
        if (table)
            sqlite3_table_column_metadata(self->from->handle, "main", table, name, NULL, NULL,
                                          &not_null, NULL, NULL);
        TRY(typing_add(types, name, sqlite3_column_decltype(self->statement, i), not_null, err));
    }
    status result = STATUS_OK;
    while (self->ahead_rows < LIMIT_AHEAD_ROWS && self->ahead_bytes < LIMIT_AHEAD_BYTES &&
           cursor_step(self, &result, err))
        result = keep_row(self, err);
    return result;
}

status cursor_open_table(cursor *self, database *from, const char *name, table_kind kind,
                         const char *columns, typing *types, error *err) {
    self->from = from;
    /* An index that has all the columns would give the rows in its own order. */
    TRY(database_prepare(from, &self->statement, err, "SELECT %s FROM main.\"%w\"%s", columns, name,
                         kind == TABLE_WITH_ROWID ? " NOT INDEXED" : ""));
    return cursor_start(self, kind == TABLE_VIEW ? NULL : name, types, err);
}

status cursor_restart(cursor *self, const char *table, const char *columns, const char *condition,
                      error *err) {
    sqlite3_finalize(self->statement);
    self->statement = NULL;
    self->next_ahead = self->ahead_rows;
    return database_prepare(self->from, &self->statement, err,
                            "SELECT %s FROM main.\"%w\" NOT INDEXED WHERE %s", columns, table,
                            condition);
}

/* Pragmas act as they are compiled, and some on the whole process. These only report. Full-text
 * tables ask for the last two. */
static bool pragma_only_reports(const char *name, const char *argument) {
    static const char *const with_argument[] = {
        "table_list",  "table_info",       "table_xinfo",       "index_list",      "index_info",
        "index_xinfo", "foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"};
    static const char *const without[] = {"user_version", "application_id", "page_count",
                                          "page_size", "data_version"};
    for (size_t i = 0; i < COUNT_OF(with_argument); i++)
        if (!sqlite3_stricmp(name, with_argument[i]))
            return true;
    for (size_t i = 0; !argument && i < COUNT_OF(without); i++)
        if (!sqlite3_stricmp(name, without[i]))
            return true;
    return false;
}

/* Denies what sqlite3_stmt_readonly() takes for harmless. Writes are left to that and to
 * `query_only`, because virtual tables compile some that they never run. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *schema, const char *trigger) {
    (void)context;
    (void)schema;
    (void)trigger;
    if (action == SQLITE_PRAGMA)
        return pragma_only_reports(first, second) ? SQLITE_OK : SQLITE_DENY;
    return action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_TRANSACTION ||
                   action == SQLITE_SAVEPOINT
               ? SQLITE_DENY
               : SQLITE_OK;
}

static status start_statement(cursor *self, const sql_statement *given, typing *types, error *err) {
    if (!sqlite3_column_count(self->statement)) {
        error_show(err, given->text, strlen(given->text));
        return FAIL(err, STATUS_USAGE, "the statement gives no columns");
    }
    TRY(statement_bind(self->from, self->statement, given->values, given->value_count, err));
    return cursor_start(self, NULL, types, err);
}

status cursor_open_statement(cursor *self, database *from, const sql_statement *last, typing *types,
                             error *err) {
    self->from = from;
    TRY(database_prepare(from, &self->statement, err, "%s", last->text));
    return start_statement(self, last, types, err);
}

status cursor_open_query(cursor *self, database *from, const sql_statement *query, typing *types,
                         error *err) {
    const char *sql = query->text;
    self->from = from;
    sqlite3 *handle = from->handle;
    /* SQLite 3.40 counts its JSON functions as unsafe, and would not even load a schema that has an
     * index on one. Loading runs none of them, so it comes first. */
    TRY(database_run(from, err, "SELECT 1 FROM sqlite_schema LIMIT 0"));
    sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    /* Else a misspelt "column" would come back as text. */
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_set_authorizer(handle, authorize, NULL);
    int code = sqlite3_prepare_v2(handle, sql, -1, &self->statement, NULL);
    if (code && code != SQLITE_AUTH) {
        if (code == SQLITE_ERROR)
            error_show(err, sql, strlen(sql));
        if (!strncmp(sqlite3_errmsg(handle), "unsafe use", strlen("unsafe use")))
            error_hint(err, "A query may not use that through a view or a generated column. Use it "
                            "in the query itself, or read the view or table by its name.");
        return FAIL_DATABASE(from, err);
    }
    if (!code && sqlite3_stmt_readonly(self->statement))
        return start_statement(self, query, types, err);
    error_show(err, sql, strlen(sql));
    error_hint(err, "--query takes one SELECT statement. To change data, use `into sql`.");
    return FAIL(err, STATUS_USAGE, "the query may only read");
}

static void take_ahead(const cursor *self, size_t row, intake *to) {
    intake_take(to, 0, (sqlite3_value **)self->ahead.data + row * self->column_count,
                self->column_count);
}

void cursor_sample(const cursor *self, intake *to) {
    for (size_t row = 0; row < self->ahead_rows; row++)
        take_ahead(self, row, to);
}

status cursor_spool(cursor *self, const endpoint *about, error *err) {
    database *spool = &self->spool;
    TRY(database_open(spool, self->from->job, about, "", DATABASE_BUILD, err));
    buffer names = {0};
    buffer marks = {0};
    for (size_t i = 0; i < self->column_count; i++) {
        buffer_format(&names, "%sc%zu", i ? "," : "", i);
        buffer_append_text(&marks, i ? ",?" : "?");
    }
    sqlite3_stmt *insert = NULL;
    status result =
        names.failed || marks.failed
            ? FAIL_MEMORY(err)
            : database_run(spool, err, "BEGIN; CREATE TABLE spool(%s)", buffer_text(&names));
    if (!result)
        result = database_prepare(spool, &insert, err, "INSERT INTO spool VALUES (%s)",
                                  buffer_text(&marks));
    while (cursor_step(self, &result, err)) {
        for (size_t i = 0; !result && i < self->column_count; i++)
            if (sqlite3_bind_value(insert, (int)i + 1, self->row[i]))
                result = FAIL_DATABASE(spool, err);
        database_next(spool, insert, &result, err);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    buffer_release(&names);
    buffer_release(&marks);
    TRY(result);
    sqlite3_finalize(self->statement);
    self->from = spool;
    self->ended = false;
    return database_prepare(spool, &self->statement, err, "SELECT * FROM spool");
}

status cursor_read(cursor *self, intake *to, size_t size_bytes, error *err) {
    status result = STATUS_OK;
    while (self->next_ahead < self->ahead_rows)
        take_ahead(self, self->next_ahead++, to);
    while (to->size_bytes < size_bytes && cursor_step(self, &result, err))
        intake_take(to, 0, self->row, self->column_count);
    return result;
}

void cursor_close(cursor *self) {
    sqlite3_value **ahead = (sqlite3_value **)self->ahead.data;
    for (size_t i = 0; i < self->ahead.size / sizeof *ahead; i++)
        sqlite3_value_free(ahead[i]);
    buffer_release(&self->ahead);
    memory_free(self->row);
    sqlite3_finalize(self->statement);
    database_close(&self->spool);
    *self = (cursor){0};
}
