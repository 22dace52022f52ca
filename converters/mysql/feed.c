#include "converters/mysql/feed.h"

#include <stdlib.h>

enum {
    LIMIT_PLACEHOLDERS = 65535,
    VALUE_OVERHEAD_BYTES = 12, /* its type, its size and its bit */
    MYSQL_LOCAL_FILES_DISABLED = 3948
};

static status decline_load(error *err) {
    return FAIL(err, STATUS_UNIMPLEMENTED, "the server does not allow LOAD DATA LOCAL");
}

status feed_check_load(server *at, error *err) {
    uint64_t allowed;
    TRY(server_ask_number(at, "SELECT @@local_infile", NULL, &allowed, err));
    return allowed ? STATUS_OK : decline_load(err);
}

/* Bytes cannot stand in lines of UTF-8, so there they pass through variables. */
static void append_load(buffer *sql, const char *table, const encoding *columns) {
    const field *schema = &columns->schema;
    buffer_format(sql, "LOAD DATA LOCAL INFILE 'rows' INTO TABLE %s CHARACTER SET %s (",
                  backticked(table).text, columns->lines_are_text ? "utf8mb4" : "binary");
    for (size_t i = 0; i < schema->child_count; i++) {
        buffer_append_text(sql, i ? ", " : "");
        if (encoding_is_hexadecimal(columns, i))
            buffer_format(sql, "@into_%zu", i);
        else
            sql_append_name(sql, &mysql_dialect, schema->children[i].name);
    }
    buffer_append_byte(sql, ')');
    for (size_t i = 0, assigned = 0; i < schema->child_count; i++)
        if (encoding_is_hexadecimal(columns, i))
            buffer_format(sql, "%s %s = UNHEX(@into_%zu)", assigned++ ? "," : " SET",
                          backticked(schema->children[i].name).text, i);
}

status feed_open(feed *self, server *at, const char *table, const encoding *columns, bool loads,
                 error *err) {
    self->server = at;
    self->encoding = columns;
    if (loads) {
        append_load(&self->start, table, columns);
    } else {
        buffer_format(&self->start, "INSERT INTO %s (", backticked(table).text);
        sql_append_columns(&self->start, &mysql_dialect, &columns->schema);
        buffer_append_text(&self->start, ") VALUES ");
        TRY(server_ask_number(at, "SELECT @@max_allowed_packet", NULL, &self->packet_limit_bytes,
                              err));
    }
    return buffer_status(&self->start, err);
}

static bool mentions_column(const char *message, const char *name) {
    size_t size = strlen(name);
    for (const char *at = message; *at && (at = strstr(at + 1, name));)
        if (strchr("'`", at[-1]) && at[size] == at[-1])
            return true;
    return false;
}

void feed_explain(const server *at, const encoding *columns, size_t first_row, size_t row_count,
                  error *err) {
    static const char words[] = " at row ";
    char *found = NULL;
    for (char *next = err->cause; (next = strstr(next, words)); next++)
        found = next;
    char *end = found;
    size_t row = found ? strtoul(found + strlen(words), &end, 10) : 0;
    if (found && row && !strncmp(end, " (error", strlen(" (error"))) {
        err->row = row <= row_count ? first_row + row : 0;
        memmove(found, end, strlen(end) + 1);
    }
    if (at->failure == ER_SUBQUERY_NO_1_ROW)
        error_set(err, STATUS_UNFIT,
                  "a row has the same value in a unique index as a row with another key");
    for (size_t i = 0; err->code == STATUS_UNFIT && i < columns->schema.child_count; i++) {
        const char *name = columns->schema.children[i].name;
        if (at->failure == ER_DUP_ENTRY || !mentions_column(err->cause, name))
            continue;
        error_at_column(err, name);
        if (columns->columns[i].kind == MYSQL_TYPE_TIMESTAMP)
            error_hint(err, "A TIMESTAMP holds only the years 1970 to 2038. For a new table, add "
                            "--zoned-as datetime.");
    }
}

status feed_load(feed *self, const encoded *rows, error *err) {
    if (!self->rows_uploading)
        TRY(upload_begin(&self->upload, self->server, &self->start, err));
    self->rows_uploading += rows->rows.length;
    return upload_send(&self->upload, &rows->lines) ? STATUS_OK : feed_settle(self, err);
}

status feed_settle(feed *self, error *err) {
    server *at = self->server;
    size_t count = self->rows_uploading;
    if (!count)
        return STATUS_OK;
    self->rows_uploading = 0;
    bool failed = upload_end(&self->upload, err);
    uint64_t stored = mysql_affected_rows(at->handle);
    /* A proxy or an option file may forbid what the server's setting allows. */
    if (failed && (at->failure == ER_NOT_ALLOWED_COMMAND ||
                   at->failure == ER_LOAD_INFILE_CAPABILITY_DISABLED ||
                   at->failure == MYSQL_LOCAL_FILES_DISABLED))
        return decline_load(err);
    if (failed || server_check_warnings(at, err)) {
        feed_explain(at, self->encoding, self->rows_settled, count, err);
        err->row_is_late = true;
        return error_failed(err->code);
    }
    self->rows_settled += count;
    if (stored != count)
        return FAIL(err, STATUS_UNFIT, "the server stored %llu of %zu rows",
                    (unsigned long long)stored, count);
    return STATUS_OK;
}

static status prepare_insert(feed *self, size_t order, error *err) {
    buffer sql = {0};
    buffer_append(&sql, self->start.data, self->start.size);
    for (size_t row = 0; row < (size_t)1 << order; row++) {
        buffer_append_text(&sql, row ? ",(?" : "(?");
        for (size_t i = 1; i < self->encoding->schema.child_count; i++)
            buffer_append_text(&sql, ",?");
        buffer_append_byte(&sql, ')');
    }
    buffer_append(&sql, self->ending.data, self->ending.size);
    const char *text = buffer_text(&sql);
    status result = sql.failed || self->ending.failed
                        ? FAIL_MEMORY(err)
                        : statement_prepare(self->server, text, &self->inserts[order], err);
    buffer_release(&sql);
    return result;
}

/* Binds rows from `first` on, as many as one statement can take, and says how many. */
static size_t bind_rows(feed *self, const batch *rows, size_t first, size_t limit) {
    MYSQL_BIND *bind = (MYSQL_BIND *)self->binds.data;
    size_t packet_limit_bytes =
        SMALLER(self->packet_limit_bytes, job_record_limit_bytes(self->encoding->job));
    size_t count = 0;
    for (size_t bytes = VALUE_OVERHEAD_BYTES; count < limit; count++) {
        for (size_t i = 0; i < rows->child_count; i++, bind++) {
            cell each = column_cells(&rows->children[i])[first + count];
            *bind = (MYSQL_BIND){
                .buffer_type = each.size == CELL_NULL               ? MYSQL_TYPE_NULL
                               : encoding_is_raw(self->encoding, i) ? MYSQL_TYPE_LONG_BLOB
                                                                    : MYSQL_TYPE_STRING,
                .buffer = (char *)rows->children[i].text + each.start,
                .buffer_length = (unsigned long)LARGER(each.size, 0),
            };
            bytes += bind->buffer_length + VALUE_OVERHEAD_BYTES;
        }
        if (bytes > packet_limit_bytes)
            break;
    }
    return count;
}

status feed_insert(feed *self, const encoded *rows, error *err) {
    server *at = self->server;
    size_t column_count = rows->rows.child_count;
    size_t limit = SMALLER((size_t)1 << (INSERT_SIZES - 1), LIMIT_PLACEHOLDERS / 4 / column_count);
    if (!buffer_resize(&self->binds, limit * column_count * sizeof(MYSQL_BIND)))
        return FAIL_MEMORY(err);
    for (size_t first = 0, count; first < rows->rows.length; first += count) {
        count = bind_rows(self, &rows->rows, first, SMALLER(limit, rows->rows.length - first));
        if (!count) {
            err->row = first + 1;
            error_hint(err, "An INSERT must fit both the server's max_allowed_packet and an eighth "
                            "of --memory.");
            return FAIL(err, STATUS_LIMIT, "the row is too large");
        }
        size_t order = 63 - (size_t)__builtin_clzll(count);
        count = (size_t)1 << order;
        if (!self->inserts[order])
            TRY(prepare_insert(self, order, err));
        MYSQL_STMT *insert = self->inserts[order];
        server_use(at);
        bool failed = mysql_stmt_bind_param(insert, (MYSQL_BIND *)self->binds.data) ||
                      mysql_stmt_execute(insert);
        if (failed ? statement_fail(at, insert, err) : server_check_warnings(at, err)) {
            feed_explain(at, self->encoding, first, count, err);
            return error_failed(err->code);
        }
    }
    return STATUS_OK;
}

void feed_close(feed *self) {
    if (self->rows_uploading)
        (void)!upload_end(&self->upload, &(error){0});
    for (size_t i = 0; i < INSERT_SIZES; i++)
        statement_close(self->server, &self->inserts[i]);
    buffer_release(&self->start);
    buffer_release(&self->ending);
    buffer_release(&self->binds);
    *self = (feed){0};
}
