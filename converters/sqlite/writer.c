/* Writes a table. A new database is built under a hidden name and renamed; an existing one is
 * changed in one transaction. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "converters/sql/table.h"
#include "converters/sqlite/connection.h"
#include "converters/sqlite/feed.h"
#include "converters/sqlite/table.h"

enum {
    BATCHES_PER_WRITEBACK = 32,
    HEADER_LOG_KIND_AT = 18,
    HEADER_COUNTER_AT = 24
};

typedef struct writer {
    writing *context;
    connection *connection;
    table table;
    feed feed;
    atomic_size_t batch_count;
    uint64_t rows_ignored;
    uint64_t old_last_row; /* for the receipt */
} writer;

/* Foreign keys are checked at the end, since a row may refer to a later one. With them on, emptying
 * a table could delete rows of others, so a replaced one has a check of its own. */
static bool checks_references_itself(const writing *context) {
    return context->mode == IF_EXISTS_REPLACE || context->target->session;
}

static status examine_table(writer *self, error *err) {
    writing *context = self->context;
    const name_list *loaded = &self->connection->loaded;
    const char *name = self->table.name;
    table_entry entry;
    for (size_t i = 0; i < loaded->count; i++)
        if (!sqlite3_stricmp(loaded->names[i], name) && strcmp(loaded->names[i], name) != 0)
            return FAIL(
                err, STATUS_UNFIT,
                "its name differs from '%s' only in letter case, which SQLite does not tell apart",
                excerpt_of(loaded->names[i], strlen(loaded->names[i])).text);
    TRY(catalog_find(self->table.in, name, &entry, err));
    if (!entry.kind)
        return STATUS_OK;
    TRY(writing_meets_existing(context, err));
    TRY(table_examine(&self->table, entry, context->mode == IF_EXISTS_REPLACE, err));
    context->existing_schema = self->table.hints.child_count ? &self->table.hints : NULL;
    return STATUS_OK;
}

/* Of the row with the highest rowid, that included; 0 if there is no such row. */
static uint64_t hash_last_row(database *in, const char *name) {
    sqlite3_stmt *statement;
    error ignored = {0};
    uint64_t hash = 0;
    status result =
        database_prepare(in, &statement, &ignored,
                         "SELECT _rowid_, * FROM main.\"%w\" ORDER BY 1 DESC LIMIT 1", name);
    bool is_there = database_next(in, statement, &result, &ignored);
    for (int i = 0; is_there && i < sqlite3_column_count(statement); i++) {
        const char *text = statement_text(statement, i);
        hash = hash * 31 + name_hash(text, (size_t)sqlite3_column_bytes(statement, i), NULL);
    }
    sqlite3_finalize(statement);
    return hash;
}

static status writer_open(void *state, writing *context, error *err) {
    writer *self = state;
    const endpoint *target = context->target;
    self->context = context;
    if (!target->item) {
        error_hint(err, "Add it after two colons, as in %s::orders.",
                   excerpt_of(target->location, strlen(target->location)).text);
        return FAIL(err, STATUS_USAGE, "a SQLite target needs the name of a table");
    }
    TRY(store_keys_read(context, &self->table.keys, err));
    TRY(connection_open(context->job, target, SESSION_WRITE, &self->connection, err));
    self->table.in = &self->connection->database;
    self->table.name = target->item;
    if (!target->session)
        TRY(database_run(
            self->table.in, err,
            "PRAGMA foreign_keys = %d; BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON",
            !checks_references_itself(context)));
    TRY(examine_table(self, err));
    if (context->job->before_commit && self->table.kind != TABLE_VIEW)
        self->old_last_row = hash_last_row(self->table.in, self->table.name);
    return table_settle_keys(&self->table, context, err);
}

static status writer_start(void *state, const field *schema, error *err) {
    writer *self = state;
    TRY(table_start(&self->table, schema, err));
    return feed_open(&self->feed, self->table.in, self->table.name, &self->table.encoding.schema,
                     &self->table.keys.upsert, err);
}

static status writer_encode(void *state, void *lane, batch *rows, error *err) {
    writer *self = state;
    const staging *file = &self->connection->staging;
    const store_keys *keys = &self->table.keys;
    /* SQLite would make up a number for a null in a key that is the rowid. */
    TRY(sql_check_key_values(&sqlite_dialect, &keys->primary, rows->field, rows, err));
    TRY(sql_check_key_values(&sqlite_dialect, &keys->upsert, rows->field, rows, err));
    /* The disk can work while we do, so that little is left for the sync at the end. */
    if (!file->target_exists && ++self->batch_count % BATCHES_PER_WRITEBACK == 0)
        sync_file_range(file->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    return encode_rows(&self->table.encoding, self->context->job, rows, lane, err);
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    writer *self = state;
    const encoded *values = lane;
    TRY(feed_insert(&self->feed, (const stored_value *)values->values.data, rows->length, err));
    if (self->table.kind != TABLE_VIEW && !self->table.keys.upsert.count)
        self->rows_ignored += rows->length - (uint64_t)sqlite3_changes64(self->table.in->handle);
    return STATUS_OK;
}

static status writer_finish(void *state, error *err) {
    writer *self = state;
    feed_close(&self->feed);
    if (self->rows_ignored)
        job_note(self->context->job, "the table's own rules left out %llu row%s",
                 (unsigned long long)self->rows_ignored, plural(self->rows_ignored));
    TRY(table_finish(&self->table, err));
    return name_list_add(&self->connection->loaded, self->table.name, err);
}

static status writer_commit(void *state, error *err) {
    writer *self = state;
    writing *context = self->context;
    const staging *file = &self->connection->staging;
    struct stat built;
    if (self->table.plan != PLAN_CREATE && checks_references_itself(context))
        TRY(catalog_check_references(self->table.in, self->table.name, err));
    if (context->target->session)
        return STATUS_OK;
    TRY(sqlite_driver.commit(&self->connection->base, err));
    if (!file->target_exists && fstat(file->descriptor, &built) == 0)
        context->written_bytes = (uint64_t)built.st_size;
    return STATUS_OK;
}

/* Each commit changes the counter in the header, except with a write-ahead log. It is read through
 * SQLite's own descriptor, since closing another would drop the locks. */
static void describe_file(const connection *of, buffer *out) {
    sqlite3_file *file = NULL;
    char header[HEADER_COUNTER_AT + 4];
    if (!of->staging.target_exists)
        buffer_append_text(out, "absent");
    else if (!sqlite3_file_control(of->database.handle, "main", SQLITE_FCNTL_FILE_POINTER, &file) &&
             file && file->pMethods && !file->pMethods->xRead(file, header, sizeof header, 0) &&
             header[HEADER_LOG_KIND_AT] == 1)
        buffer_format(out, "%u", __builtin_bswap32(load_32(header + HEADER_COUNTER_AT)));
}

/* The counter, and the table's last row if that is new. */
static status writer_receipt(void *state, buffer *out, error *err) {
    writer *self = state;
    (void)err;
    describe_file(self->connection, out);
    uint64_t row = out->size && is_digit(*out->data) && self->table.kind != TABLE_VIEW
                       ? hash_last_row(self->table.in, self->table.name)
                       : 0;
    if (row && row != self->old_last_row)
        buffer_format(out, " %" PRIu64, row);
    return STATUS_OK;
}

/* If the file has changed, that may have been any writer's doing. It was ours if there has been
 * just one commit, and that has left the table with our last row under our rowid. */
static status writer_settle(writing *context, const char *receipt, commit_fate *out, error *err) {
    connection *to;
    buffer now = {0};
    status result = connection_open(context->job, context->target, SESSION_WRITE, &to, err);
    /* This also plays back the journal of a commit that broke off. */
    if (!result)
        result = database_run(&to->database, err, "BEGIN IMMEDIATE");
    if (!result)
        describe_file(to, &now);
    char *row;
    uint32_t next = (uint32_t)strtoul(receipt, &row, 10) + 1;
    bool is_ours = now.size && *row == ' ' && is_digit(*now.data) &&
                   strtoul(buffer_text(&now), NULL, 10) == next &&
                   hash_last_row(&to->database, context->target->item) == strtoull(row, NULL, 10);
    *out = spells(receipt, strcspn(receipt, " "), buffer_text(&now)) ? FATE_UNDONE
           : is_ours                                                 ? FATE_COMMITTED
                                                                     : FATE_UNKNOWN;
    buffer_release(&now);
    connection_close(to, context->target);
    return result;
}

static status drop_table(connection *from, const endpoint *target, error *err) {
    database *in = &from->database;
    table_entry entry;
    TRY(database_run(in, err, "BEGIN IMMEDIATE"));
    TRY(connection_need_table(from, target, target->item, &entry, err));
    TRY(database_run(in, err, "DROP %s main.\"%w\"", entry.kind == TABLE_VIEW ? "VIEW" : "TABLE",
                     target->item));
    TRY(catalog_check_references(in, target->item, err));
    return sqlite_driver.commit(&from->base, err);
}

static status drop_file(database *in, const place *at, error *err) {
    /* This waits for those who write to it. A damaged file has none, and can be dropped too. */
    error refusal = {0};
    status result = database_run(in, &refusal, "BEGIN EXCLUSIVE");
    if (result && result != STATUS_DATA) {
        *err = refusal;
        return result;
    }
    if (unlinkat(at->folder, at->name, 0) != 0)
        return FAIL_SYSTEM(err, "cannot delete it");
    return database_remove_journals(at, err);
}

static status writer_drop(writing *context, error *err) {
    const endpoint *target = context->target;
    connection *from;
    status result = connection_open(context->job, target, SESSION_WRITE, &from, err);
    if (!result)
        result = database_look(&from->staging.target, &(struct stat){0}, err);
    if (!result)
        result = target->item ? drop_table(from, target, err)
                              : drop_file(&from->database, &from->staging.target, err);
    connection_close(from, target);
    return result;
}

static void writer_release(void *lane) {
    encoded_release(lane);
}

static void writer_close(void *state) {
    writer *self = state;
    feed_close(&self->feed);
    table_release(&self->table);
    connection_close(self->connection, self->context->target);
}

const writer_ops sqlite_writer = {
    .state_size = sizeof(writer),
    .lane_size = sizeof(encoded),
    .open = writer_open,
    .start = writer_start,
    .encode = writer_encode,
    .write = writer_write,
    .finish = writer_finish,
    .commit = writer_commit,
    .drop = writer_drop,
    .receipt = writer_receipt,
    .settle = writer_settle,
    .release = writer_release,
    .close = writer_close,
};
