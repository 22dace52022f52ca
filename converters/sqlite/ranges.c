#include "converters/sqlite/ranges.h"

enum {
    LIMIT_ATTEMPTS = 8,
    VALUES_PER_CALL = 96, /* a function takes at most 100 arguments in some builds */
    /* Up to this many rowids for each row that the file has room for, it is cheaper to read
     * ranges that are partly empty than to count rows. */
    LIMIT_DILUTION = 4
};

/* Handing the values to an aggregate function takes a quarter less time than returning rows. */
typedef struct scanner {
    database database;
    sqlite3_stmt *scan;
    sqlite3_stmt *skip;
    atomic_bool busy;
    intake *to;
    size_t limit_bytes;
    bool overflowed;
} scanner;

/* The last argument is the number of the first column. */
static void take_row(sqlite3_context *context, int count, sqlite3_value **values) {
    scanner *self = sqlite3_user_data(context);
    size_t first = (size_t)sqlite3_value_int(values[count - 1]);
    intake_take(self->to, first, values, (size_t)count - 1);
    if (UNLIKELY(self->to->size_bytes > self->limit_bytes)) {
        self->overflowed = true;
        intake_discard(self->to);
    }
}

static void end_rows(sqlite3_context *context) {
    (void)context;
}

/* Reading this takes the snapshot. It differs from the connection's last only after a commit. */
static status read_version(database *from, char **version, error *err) {
    return database_ask(from, version, err, "PRAGMA data_version");
}

static status begin_reading(database *from, error *err) {
    return database_run(from, err, "BEGIN; PRAGMA data_version");
}

/* With a write-ahead log, writers commit while we read. So one connection looks before the first
 * begins and again as the last: if nothing was committed in between, all see the same. */
static status begin_together(ranges *self, database *main, bool *together, error *err) {
    database *witness = &self->scanners[self->count - 1].database;
    char *before = NULL;
    char *after = NULL;
    error refusal = {0};
    *together = !read_version(witness, &before, &refusal);
    status result = sqlite3_get_autocommit(main->handle) ? begin_reading(main, err) : STATUS_OK;
    for (size_t i = 0; i < self->count; i++)
        *together = *together && !begin_reading(&self->scanners[i].database, &refusal);
    *together = *together && !read_version(witness, &after, &refusal) && before && after &&
                !strcmp(before, after);
    memory_free(before);
    memory_free(after);
    return result;
}

static void end_reading(database *from) {
    sqlite3_exec(from->handle, "ROLLBACK", NULL, NULL, NULL);
}

status ranges_begin(ranges *self, database *main, const endpoint *about, const char *path,
                    error *err) {
    self->scanners = memory_new(main->job->threads, sizeof(scanner));
    if (!self->scanners)
        return FAIL_MEMORY(err);
    while (self->count < main->job->threads)
        TRY(database_open(&self->scanners[self->count++].database, main->job, about, path,
                          DATABASE_READ_ALONG, err));
    for (int attempts = 1;; attempts++) {
        bool together;
        TRY(begin_together(self, main, &together, err));
        if (together)
            return STATUS_OK;
        if (attempts == LIMIT_ATTEMPTS || about->session)
            break;
        end_reading(main);
        for (size_t i = 0; i < self->count; i++)
            end_reading(&self->scanners[i].database);
    }
    ranges_close(self);
    return STATUS_OK;
}

static const char *rowid_name(const field *schema) {
    static const char *const names[] = {"rowid", "_rowid_", "oid"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool hidden = false;
        for (size_t j = 0; j < schema->child_count; j++)
            hidden |= !sqlite3_stricmp(schema->children[j].name, names[i]);
        if (!hidden)
            return names[i];
    }
    return NULL;
}

static void write_calls(const field *schema, buffer *sql) {
    for (size_t i = 0; i < schema->child_count; i++) {
        const char *name = schema->children[i].name;
        if (i % VALUES_PER_CALL == 0)
            buffer_append_text(sql, i ? ", into_take(" : "into_take(");
        buffer_append_quoted(sql, name, strlen(name), '"');
        buffer_append_byte(sql, ',');
        if ((i + 1) % VALUES_PER_CALL == 0 || i + 1 == schema->child_count)
            buffer_format(sql, "%zu)", i - i % VALUES_PER_CALL);
    }
}

static status prepare_scanner(scanner *self, const char *table, const char *rowid,
                              const char *calls, const char *condition, size_t rows_each,
                              error *err) {
    database *from = &self->database;
    if (sqlite3_create_function(from->handle, "into_take", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                self, NULL, take_row, end_rows))
        return FAIL_DATABASE(from, err);
    /* Each page is read once, so a cache that stays in the core's own is the fastest. */
    TRY(database_run(from, err, "PRAGMA cache_size = 16"));
    TRY(database_prepare(from, &self->scan, err,
                         "SELECT %s FROM main.\"%w\" NOT INDEXED WHERE %s BETWEEN ? AND ?%s%s",
                         calls, table, rowid, *condition ? " AND " : "", condition));
    return database_prepare(
        from, &self->skip, err,
        "SELECT %s FROM main.\"%w\" NOT INDEXED WHERE %s >= ? ORDER BY 1 LIMIT 1 OFFSET %lld",
        rowid, table, rowid, (long long)rows_each);
}

static status find_bounds(database *from, const char *table, const char *rowid, range *out,
                          error *err) {
    sqlite3_stmt *bounds;
    status result = database_prepare(
        from, &bounds, err,
        "SELECT (SELECT min(%s) FROM main.\"%w\"), (SELECT max(%s) FROM main.\"%w\")", rowid, table,
        rowid, table);
    if (database_next(from, bounds, &result, err))
        *out = (range){sqlite3_column_int64(bounds, 0), sqlite3_column_int64(bounds, 1)};
    sqlite3_finalize(bounds);
    return result;
}

static uint64_t distance(int64_t from, int64_t to) {
    return (uint64_t)to - (uint64_t)from;
}

status ranges_plan(ranges *self, const char *table, const field *schema, const char *condition,
                   size_t row_bytes, size_t size_bytes, uint64_t file_bytes, error *err) {
    const char *rowid = rowid_name(schema);
    if (!rowid || row_bytes > size_bytes) {
        ranges_close(self);
        return STATUS_OK;
    }
    TRY(find_bounds(&self->scanners->database, table, rowid, &self->whole, err));
    self->next = self->whole.first;
    self->rows_each = size_bytes / row_bytes;
    self->sparse =
        distance(self->whole.first, self->whole.last) / LIMIT_DILUTION > file_bytes / row_bytes;
    buffer calls = {0};
    write_calls(schema, &calls);
    status result = buffer_status(&calls, err);
    for (size_t i = 0; !result && i < self->count; i++)
        result = prepare_scanner(&self->scanners[i], table, rowid, buffer_text(&calls), condition,
                                 self->rows_each, err);
    buffer_release(&calls);
    return result;
}

/* There is one for each thread, so one is always free. */
static scanner *borrow_scanner(ranges *self) {
    size_t at = 0;
    while (atomic_exchange(&self->scanners[at].busy, true))
        at = (at + 1) % self->count;
    return &self->scanners[at];
}

static status count_off(ranges *self, range *out, error *err) {
    scanner *mine = borrow_scanner(self);
    status result = STATUS_OK;
    sqlite3_bind_int64(mine->skip, 1, out->first);
    if (database_next(&mine->database, mine->skip, &result, err)) {
        int64_t following = sqlite3_column_int64(mine->skip, 0);
        if (following > out->first)
            out->last = SMALLER(following - 1, out->last);
        else
            result = FAIL(err, STATUS_DATA, "the database is damaged: its rowids are out of order");
    }
    sqlite3_reset(mine->skip);
    mine->busy = false;
    return result;
}

status ranges_claim(ranges *self, range *out, double *progress, error *err) {
    *out = (range){self->next, self->whole.last};
    if (self->sparse)
        TRY(count_off(self, out, err));
    else if (distance(out->first, out->last) >= self->rows_each)
        out->last = out->first + (int64_t)self->rows_each - 1;
    self->ended = out->last == self->whole.last;
    self->next = out->last + !self->ended;
    *progress = ((double)distance(self->whole.first, out->last) + 1) /
                ((double)distance(self->whole.first, self->whole.last) + 1);
    return STATUS_OK;
}

status ranges_read(ranges *self, range part, intake *to, size_t limit_bytes, bool *overflowed,
                   error *err) {
    scanner *mine = borrow_scanner(self);
    status result = STATUS_OK;
    mine->to = to;
    mine->limit_bytes = limit_bytes;
    mine->overflowed = false;
    sqlite3_bind_int64(mine->scan, 1, part.first);
    sqlite3_bind_int64(mine->scan, 2, part.last);
    database_next(&mine->database, mine->scan, &result, err);
    sqlite3_reset(mine->scan);
    *overflowed = mine->overflowed;
    mine->busy = false;
    return result;
}

void ranges_close(ranges *self) {
    for (size_t i = 0; i < self->count; i++) {
        sqlite3_finalize(self->scanners[i].scan);
        sqlite3_finalize(self->scanners[i].skip);
        database_close(&self->scanners[i].database);
    }
    memory_free(self->scanners);
    *self = (ranges){0};
}
