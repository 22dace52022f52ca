#include "converters/mysql/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "converters/mysql/publish.h"

enum {
    WAIT_SLICE_MS = 500,
    YEAR_SECONDS = 365 * 86400, /* the longest time-out that servers take */
    MYSQL_CHECK_VIOLATED = 3819,
    MYSQL_BAD_JSON = 3140
};

const sql_dialect mysql_dialect = {
    .name = "MySQL",
    .quote = '`',
    .syntax = SYNTAX_BACKTICKS | SYNTAX_BACKSLASHES | SYNTAX_HASH_COMMENTS | SYNTAX_DELIMITER |
              SYNTAX_ON_DUPLICATE_KEY,
    .name_limit_characters = 64,
    .column_limit = 1017, /* InnoDB's */
    .ignores_case = true,
    .definitions_commit = true,
};

/* The library passes no context to server_wait(). */
static _Thread_local const job *waiting_job;

MYSQL *server_use(server *self) {
    waiting_job = self->uninterrupted ? NULL : self->sql.session.job;
    return self->handle;
}

/* Giving up breaks the connection, so a short statement gets its answer even after a cancellation,
 * and the run can still drop its staging. */
int server_wait(my_socket descriptor, my_bool reads, int timeout_ms) {
    struct pollfd wanted = {descriptor, reads ? POLLIN : POLLOUT, 0};
    for (int64_t waited_ms = 0; timeout_ms <= 0 || waited_ms < timeout_ms;) {
        int ready = poll(&wanted, 1, WAIT_SLICE_MS);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready;
        if (!ready && waiting_job && job_check(waiting_job, &(error){0}))
            break;
        waited_ms += ready ? 0 : WAIT_SLICE_MS;
    }
    errno = ETIMEDOUT;
    return 0;
}

static status status_of(unsigned number) {
    switch (number) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_ACCESS_DENIED_NO_PASSWORD_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
    case ER_OPTION_PREVENTS_STATEMENT:
    case ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION:
    case ER_NOT_ALLOWED_COMMAND:
        return STATUS_DENIED;
    case ER_BAD_DB_ERROR:
    case ER_NO_SUCH_TABLE:
    case ER_BAD_TABLE_ERROR:
        return STATUS_MISSING;
    case ER_TABLE_EXISTS_ERROR:
        return STATUS_EXISTS;
    case ER_PARSE_ERROR:
    case ER_BAD_FIELD_ERROR:
        return STATUS_USAGE;
    case ER_DUP_ENTRY:
    case ER_BAD_NULL_ERROR:
    case ER_NO_DEFAULT_FOR_FIELD:
    case ER_DATA_TOO_LONG:
    case ER_WARN_DATA_OUT_OF_RANGE:
    case WARN_DATA_TRUNCATED:
    case ER_TRUNCATED_WRONG_VALUE:
    case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
    case ER_NO_REFERENCED_ROW_2:
    case ER_ROW_IS_REFERENCED_2:
    case ER_CONSTRAINT_FAILED:
    case MYSQL_CHECK_VIOLATED:
    case MYSQL_BAD_JSON:
    case ER_TOO_BIG_ROWSIZE:
    case ER_WRONG_COLUMN_NAME:
    case ER_WRONG_TABLE_NAME:
    case ER_INVALID_CHARACTER_STRING:
    case ER_TOO_LONG_KEY:
    case ER_TOO_BIG_SCALE:
        return STATUS_UNFIT;
    case CR_NET_PACKET_TOO_LARGE:
    case ER_NET_PACKET_TOO_LARGE:
    case CR_OUT_OF_MEMORY:
        return STATUS_LIMIT;
    default:
        return STATUS_IO;
    }
}

status server_refuse(server *self, unsigned number, const char *message, error *err) {
    self->failure = number;
    if (!self->uninterrupted)
        TRY(job_check(self->sql.session.job, err));
    if (number == ER_LOCK_WAIT_TIMEOUT)
        error_hint(
            err,
            "Another connection is using the table. To wait longer, add --lock-timeout SECONDS.");
    if (number == CR_NET_PACKET_TOO_LARGE)
        error_hint(err, "A row may take an eighth of --memory.");
    return error_failed(FAIL(err, status_of(number), "%s (error %u)",
                             *message ? message : "MySQL gave no reason", number));
}

status server_fail(server *self, error *err) {
    /* The library reports a packet past its limit as a lost connection, but leaves this mark. */
    if (mysql_errno(self->handle) == CR_SERVER_LOST && self->handle->net.error == 1)
        return server_refuse(self, CR_NET_PACKET_TOO_LARGE, "a row is too large", err);
    return server_refuse(self, mysql_errno(self->handle), mysql_error(self->handle), err);
}

status statement_fail(server *self, MYSQL_STMT *statement, error *err) {
    /* The library leaves a failure that comes among the rows with the connection. */
    if (!mysql_stmt_errno(statement))
        return server_fail(self, err);
    return server_refuse(self, mysql_stmt_errno(statement), mysql_stmt_error(statement), err);
}

status server_check_warnings(server *self, error *err) {
    if (!mysql_warning_count(self->handle))
        return STATUS_OK;
    sql_result warnings = {0};
    status result = sql_ask(&self->sql, "SHOW WARNINGS", NULL, &warnings, err);
    for (size_t row = 0; !result && sql_result_text(&warnings, row, 2); row++) {
        const char *code = sql_result_text(&warnings, row, 1);
        self->failure = code ? (unsigned)strtoul(code, NULL, 10) : 0;
        if (self->failure != ER_BINLOG_UNSAFE_STATEMENT &&
            self->failure != ER_WARN_DEPRECATED_SYNTAX)
            result = FAIL(err, STATUS_UNFIT, "%s (error %u)", sql_result_text(&warnings, row, 2),
                          self->failure);
    }
    sql_result_release(&warnings);
    return result;
}

quoted_name backticked(const char *name) {
    quoted_name out = {"`"};
    size_t size = 1;
    for (; *name && size + 2 + (*name == '`') < sizeof out.text; name++) {
        if (*name == '`')
            out.text[size++] = '`';
        out.text[size++] = *name;
    }
    out.text[size] = '`';
    return out;
}

status statement_prepare(server *self, const char *sql, MYSQL_STMT **out, error *err) {
    *out = mysql_stmt_init(server_use(self));
    if (!*out)
        return FAIL_MEMORY(err);
    return mysql_stmt_prepare(*out, sql, strlen(sql)) ? statement_fail(self, *out, err) : STATUS_OK;
}

static void bind_value(const sql_value *value, MYSQL_BIND *bind, long long *integer) {
    *bind = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_NULL};
    if (!value->text)
        return;
    bind->buffer_type = value->is_number ? MYSQL_TYPE_NEWDECIMAL : MYSQL_TYPE_STRING;
    bind->buffer = (char *)value->text;
    bind->buffer_length = strlen(value->text);
    char *end;
    errno = 0;
    *integer = strtoll(value->text, &end, 10);
    if (value->is_number && !*end && !errno)
        *bind = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = integer};
}

status statement_execute(server *self, MYSQL_STMT *statement, const sql_value *values, size_t count,
                         error *err) {
    if (mysql_stmt_param_count(statement) != count) {
        error_hint(err, "Write :name in its place, and add --param name=VALUE.");
        return FAIL(err, STATUS_USAGE, "the SQL has a ? without a value");
    }
    MYSQL_BIND *binds = memory_new(count + 1, sizeof *binds + sizeof(long long));
    if (!binds)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        bind_value(&values[i], &binds[i], (long long *)(binds + count) + i);
    server_use(self);
    bool failed =
        (count && mysql_stmt_bind_param(statement, binds)) || mysql_stmt_execute(statement);
    memory_free(binds);
    return failed ? statement_fail(self, statement, err) : STATUS_OK;
}

void statement_close(server *self, MYSQL_STMT **statement) {
    if (*statement) {
        server_use(self);
        mysql_stmt_close(*statement);
    }
    *statement = NULL;
}

/* Each column is bound without room, to learn its size, and then fetched by itself. */
static status fetch_texts(server *self, MYSQL_STMT *statement, MYSQL_BIND *binds, sql_result *out,
                          error *err) {
    for (size_t i = 0; i < out->column_count; i++)
        binds[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_STRING,
                                .length = &binds[i].length_value,
                                .is_null = &binds[i].is_null_value};
    buffer text = {0};
    int outcome = mysql_stmt_bind_result(statement, binds) != 0;
    while (outcome != 1 && (outcome = mysql_stmt_fetch(statement)) != 1 &&
           outcome != MYSQL_NO_DATA) {
        for (unsigned i = 0; !out->discards && i < out->column_count; i++) {
            unsigned long size = binds[i].is_null_value ? 0 : binds[i].length_value;
            if (!buffer_resize(&text, size + 1))
                break;
            MYSQL_BIND whole = {.buffer_type = MYSQL_TYPE_STRING,
                                .buffer = text.data,
                                .buffer_length = text.size,
                                .length = &size};
            if (size && mysql_stmt_fetch_column(statement, &whole, i, 0))
                outcome = 1;
            sql_result_add(out, binds[i].is_null_value ? NULL : text.data,
                           SMALLER(size, text.size));
        }
    }
    status result = outcome == 1 ? statement_fail(self, statement, err) : buffer_status(&text, err);
    buffer_release(&text);
    return result;
}

static status collect_bound(server *self, MYSQL_STMT *statement, sql_result *out, error *err) {
    for (;;) {
        size_t count = mysql_stmt_field_count(statement);
        if (count) {
            out->column_count = count;
            MYSQL_BIND *binds = memory_new(count, sizeof *binds);
            status result =
                binds ? fetch_texts(self, statement, binds, out, err) : FAIL_MEMORY(err);
            memory_free(binds);
            TRY(result);
        } else {
            out->rows_changed += mysql_stmt_affected_rows(statement);
        }
        if (!mysql_stmt_more_results(statement))
            return STATUS_OK;
        if (mysql_stmt_next_result(statement) > 0)
            return statement_fail(self, statement, err);
    }
}

static status collect_plain(server *self, sql_result *out, error *err) {
    MYSQL *handle = self->handle;
    if (!mysql_field_count(handle)) {
        out->rows_changed += mysql_affected_rows(handle);
        return STATUS_OK;
    }
    MYSQL_RES *rows = mysql_use_result(handle);
    if (!rows)
        return server_fail(self, err);
    out->column_count = mysql_num_fields(rows);
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        const unsigned long *sizes = mysql_fetch_lengths(rows);
        for (size_t i = 0; i < out->column_count; i++)
            sql_result_add(out, row[i], sizes[i]);
    }
    status result = mysql_errno(handle) ? server_fail(self, err) : STATUS_OK;
    mysql_free_result(rows);
    return result;
}

static status driver_execute(sql_connection *connection, const char *sql, const sql_value *values,
                             size_t value_count, sql_result *out, error *err) {
    server *self = (server *)connection;
    if (!value_count) {
        int outcome = mysql_real_query(server_use(self), sql, strlen(sql)) != 0;
        for (; !outcome; outcome = mysql_next_result(self->handle))
            TRY(collect_plain(self, out, err));
        return outcome > 0 ? server_fail(self, err) : STATUS_OK;
    }
    MYSQL_STMT *statement;
    status result = statement_prepare(self, sql, &statement, err);
    if (!result)
        result = statement_execute(self, statement, values, value_count, err);
    if (!result)
        result = collect_bound(self, statement, out, err);
    statement_close(self, &statement);
    return result;
}

status server_ask_number(server *self, const char *sql, const char *const *texts, uint64_t *out,
                         error *err) {
    sql_result answer = {0};
    status result = sql_ask(&self->sql, sql, texts, &answer, err);
    const char *text = result ? NULL : sql_result_text(&answer, 0, 0);
    *out = text ? strtoull(text, NULL, 10) : 0;
    sql_result_release(&answer);
    return result;
}

static status driver_open(sql_connection *connection, const endpoint *about, session_use use,
                          error *err) {
    server *self = (server *)connection;
    TRY(server_log_in(self, about, err));
    self->is_mariadb = mariadb_connection(self->handle);
    self->lock_seconds =
        SMALLER(option_number(&about->options, "lock-timeout", DEFAULT_LOCK_SECONDS), YEAR_SECONDS);
    unsigned lock_seconds = (unsigned)LARGER(self->lock_seconds, 1);
    /* The other end of the conversion may keep this connection waiting for any length of time. */
    TRY(sql_run(connection, err,
                "SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = 18446744073709551615, "
                "autocommit = %d, lock_wait_timeout = %u, "
                "innodb_lock_wait_timeout = %u, net_read_timeout = %d, net_write_timeout = %d, "
                "wait_timeout = %d",
                use == SESSION_READ, lock_seconds, lock_seconds, YEAR_SECONDS, YEAR_SECONDS,
                YEAR_SECONDS));
    if (use == SESSION_READ)
        return sql_run(connection, err,
                       "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
    if (use == SESSION_SCRIPT)
        return STATUS_OK;
    /* Old servers have this setting only for all connections at once. */
    if (sql_run(connection, &(error){0}, "SET explicit_defaults_for_timestamp = 1"))
        TRY(job_check(connection->session.job, err));
    return sql_run(
        connection, err,
        "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', "
        "sql_notes = 1, max_error_count = 64, sql_safe_updates = 0, unique_checks = 1, "
        "foreign_key_checks = 1");
}

static status driver_commit(sql_connection *connection, error *err) {
    return publish_commit((server *)connection, err);
}

static void driver_close(sql_connection *connection) {
    server *self = (server *)connection;
    publish_release(self);
    if (self->handle)
        mysql_close(server_use(self));
}

static const sql_driver driver = {
    .dialect = &mysql_dialect,
    .connection_size = sizeof(server),
    .open = driver_open,
    .execute = driver_execute,
    .commit = driver_commit,
    .close = driver_close,
    .begin_reading = "START TRANSACTION WITH CONSISTENT SNAPSHOT",
    .begin_writing = "START TRANSACTION",
    .list_tables =
        "SELECT table_name, table_type LIKE '%VIEW', table_rows FROM information_schema.tables "
        "WHERE table_schema = DATABASE() AND table_type NOT IN ('SEQUENCE', 'TEMPORARY') "
        "AND LOCATE('" STAGING_PREFIX "', table_name) <> 1 ORDER BY CAST(table_name AS BINARY)",
    .list_keys = "SELECT table_name, IF(referenced_table_name IS NULL, 'primary', 'parent'), "
                 "COALESCE(referenced_table_name, column_name) "
                 "FROM information_schema.key_column_usage WHERE table_schema = DATABASE() "
                 "AND (constraint_name = 'PRIMARY' OR referenced_table_schema = DATABASE()) ORDER "
                 "BY ordinal_position",
};

const store_ops mysql_store = SQL_STORE_OPS(&driver);

status server_connect(job *owner, const endpoint *about, session_use use, server **out,
                      error *err) {
    sql_connection *connection;
    status result = sql_connect(&driver, owner, about, use, &connection, err);
    *out = (server *)connection;
    return result;
}

void server_disconnect(server *self, const endpoint *about) {
    sql_disconnect((sql_connection *)self, about);
}
