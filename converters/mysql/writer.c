/* Writes a table, all or nothing, in one of three ways. */
#include "converters/mysql/define.h"
#include "converters/mysql/feed.h"
#include "converters/mysql/publish.h"
#include "converters/sql/table.h"

/* A load is settled this often, so that a bad row stops it soon. Staged rows are committed then,
 * so that giving up has little to roll back. */
enum {
    BATCHES_PER_COMMIT = 64
};

typedef enum write_way {
    WAY_SWAP,   /* the rows go to a staging table, which takes the table's name */
    WAY_DIRECT, /* they go to the table, in one transaction */
    /* They go to a staging table, and from there to the table in one statement. This is for a table
     * that cannot roll back, and for a session, whose other writers end its transactions. */
    WAY_CARRY
} write_way;

typedef struct writer {
    writing *context;
    bool loads;
    server *server;
    definition definition;
    store_keys keys;
    staging_name staging;
    bool owns_staging;
    write_way way;
    table_facts old;
    table_facts made; /* of the staging table, for WAY_SWAP */
    encoding encoding;
    feed feed;
    buffer sql;
    buffer indexing; /* the statement that adds indexes, if any are missing */
    size_t batch_count;
} writer;

static status take_table(writer *self, writing *context, error *err) {
    const endpoint *target = context->target;
    self->context = context;
    if (!target->item) {
        error_hint(err, "Add it after two colons, as in mysql://host/shop::orders.");
        return FAIL(err, STATUS_USAGE, "a MySQL target needs the name of a table");
    }
    TRY(sql_check_name(&mysql_dialect, "table", target->item, err));
    if (!strncmp(target->item, STAGING_PREFIX, strlen(STAGING_PREFIX)))
        return FAIL(err, STATUS_USAGE,
                    "names that start with " STAGING_PREFIX " are kept for staging");
    TRY(server_connect(context->job, target, SESSION_WRITE, &self->server, err));
    if (self->loads)
        TRY(feed_check_load(self->server, err));
    TRY(publish_lock(self->server, target->item, &self->staging, err));
    return catalog_find(self->server, target->item, &self->old, err);
}

static status inserter_open(void *state, writing *context, error *err) {
    writer *self = state;
    const endpoint *target = context->target;
    TRY(store_keys_read(context, &self->keys, err));
    TRY(take_table(self, context, err));
    self->definition = (definition){self->server, target->item, NULL, &self->keys,
                                    option_is(&target->options, "zoned-as", "datetime")};
    if (!self->old.exists)
        return context->mode == IF_EXISTS_UPSERT
                   ? sql_check_kept_key(&mysql_dialect, context, &self->keys, &self->keys.primary,
                                        err)
                   : STATUS_OK;
    TRY(writing_meets_existing(context, err));
    if (context->mode == IF_EXISTS_REPLACE && self->old.is_view) {
        error_hint(err, "Remove it first with `into drop`.");
        return FAIL(err, STATUS_UNFIT, "it is a view, and only a table can be replaced");
    }
    TRY(catalog_examine(self->server, target->item, &self->old, err));
    context->existing_schema = &self->old.schema;
    if (context->mode == IF_EXISTS_REPLACE)
        return STATUS_OK;
    TRY(sql_check_kept_key(&mysql_dialect, context, &self->keys, &self->old.primary_key, err));
    if (self->keys.upsert.count && !table_has_index(&self->old, &self->keys.upsert, true))
        return sql_refuse_key(&self->keys.upsert, err);
    return STATUS_OK;
}

static status loader_open(void *state, writing *context, error *err) {
    ((writer *)state)->loads = true;
    return inserter_open(state, context, err);
}

static void begin_staging(writer *self) {
    self->owns_staging = true;
    buffer_format(&self->sql, "CREATE TABLE `%s` ", self->staging.text);
}

static status run_sql(writer *self, error *err) {
    return sql_run_built(&self->server->sql, &self->sql, err);
}

static write_way way_in_place(const writer *self) {
    return self->old.has_transactions && !self->context->target->session ? WAY_DIRECT : WAY_CARRY;
}

/* Grants and views know a table by name, so they pass to the copy that takes its place. What is
 * tied to the table itself would not, so such a table is emptied and filled again. */
static status stage_replacement(writer *self, buffer *changes, error *err) {
    const char *table = self->definition.table;
    const char *ties;
    TRY(define_changes(&self->definition, &self->old, changes, err));
    TRY(catalog_find_ties(self->server, table, &ties, err));
    bool can_refill = !changes->size && self->old.has_transactions;
    if (ties && !can_refill) {
        error_hint(err, "Change it with ALTER TABLE first, or remove it with `into drop`.");
        return changes->size
                   ? FAIL(err, STATUS_UNFIT,
                          "the table has %s, so it must keep its columns, but the source needs: %s",
                          ties, buffer_text(changes))
                   : FAIL(err, STATUS_UNFIT,
                          "the table has %s but no transactions, so it cannot be replaced safely",
                          ties);
    }
    status result = ties ? STATUS_OK
                         : sql_run(&self->server->sql, err, "CREATE TABLE `%s` LIKE %s",
                                   self->staging.text, backticked(table).text);
    if (ties || (result == STATUS_DENIED && can_refill)) {
        *err = (error){0};
        self->way = way_in_place(self);
        return STATUS_OK;
    }
    TRY(result);
    self->owns_staging = true;
    return changes->size ? sql_run(&self->server->sql, err, "ALTER TABLE `%s` %s",
                                   self->staging.text, buffer_text(changes))
                         : STATUS_OK;
}

static status choose_way(writer *self, error *err) {
    if (!self->old.exists) {
        begin_staging(self);
        TRY(define_table(&self->definition, &self->sql, err));
        return run_sql(self, err);
    }
    if (self->context->mode != IF_EXISTS_REPLACE) {
        self->way = way_in_place(self);
        return sql_check_keys(&mysql_dialect, &(store_keys){.upsert = self->keys.upsert},
                              self->definition.schema, err);
    }
    buffer changes = {0};
    status result = stage_replacement(self, &changes, err);
    buffer_release(&changes);
    return result;
}

/* ON DUPLICATE KEY takes a clash in any unique index for a match. So the first assignment fails, by
 * a subquery of two rows, unless it is the key that matches. */
static void append_upsert(const writer *self, const table_facts *facts, const char *table,
                          buffer *sql) {
    const name_list *key = &self->keys.upsert;
    const field *schema = &self->encoding.schema;
    size_t unique_count = 0;
    for (size_t i = 0; i < facts->index_count; i++)
        unique_count += facts->indexes[i].is_unique;
    if (!key->count)
        return;
    quoted_name owner = backticked(table);
    buffer_append_text(sql, " ON DUPLICATE KEY UPDATE ");
    if (unique_count > 1) {
        quoted_name first = backticked(key->names[0]);
        buffer_format(sql, "%s.%s = IF(TRUE", owner.text, first.text);
        for (size_t i = 0; i < key->count; i++) {
            quoted_name part = backticked(key->names[i]);
            buffer_format(sql, " AND %s.%s <=> VALUES(%s.%s)", owner.text, part.text, owner.text,
                          part.text);
        }
        buffer_format(sql, ", %s.%s, (SELECT %s.%s UNION ALL SELECT NULL)), ", owner.text,
                      first.text, owner.text, first.text);
    }
    /* The key is assigned too: under its collation, it may match in another spelling. */
    for (size_t i = 0; i < schema->child_count; i++) {
        quoted_name name = backticked(schema->children[i].name);
        buffer_format(sql, "%s%s.%s = VALUES(%s.%s)", i ? ", " : "", owner.text, name.text,
                      owner.text, name.text);
    }
}

/* With foreign keys checked, deleting could cascade to other tables. They are checked at the end.
 */
static status empty_table(writer *self, error *err) {
    TRY(name_list_add(&self->server->postponed.refilled, self->definition.table, err));
    TRY(sql_run(&self->server->sql, err, "SET foreign_key_checks = 0"));
    return sql_run(&self->server->sql, err, "DELETE FROM %s",
                   backticked(self->definition.table).text);
}

static status writer_start(void *state, const field *schema, error *err) {
    writer *self = state;
    definition *plan = &self->definition;
    plan->schema = schema;
    TRY(choose_way(self, err));
    bool swaps = self->way == WAY_SWAP;
    const table_facts *facts = swaps ? &self->made : &self->old;
    const char *receiver = self->way == WAY_DIRECT ? plan->table : self->staging.text;
    if (swaps)
        TRY(catalog_examine(self->server, receiver, &self->made, err));
    TRY(encoding_init(&self->encoding, self->context->job, schema, facts, plan->zoned_as_datetime,
                      err));
    TRY(define_indexes(plan, swaps ? receiver : plan->table, facts, &self->indexing, err));
    if (self->way == WAY_CARRY) {
        begin_staging(self);
        define_carrier(plan, &self->sql);
        TRY(run_sql(self, err));
    } else {
        append_upsert(self, facts, receiver, &self->feed.ending);
    }
    if (self->way == WAY_DIRECT && self->context->mode == IF_EXISTS_REPLACE)
        TRY(empty_table(self, err));
    return feed_open(&self->feed, self->server, receiver, &self->encoding, self->loads, err);
}

static status writer_encode(void *state, void *lane, batch *rows, error *err) {
    writer *self = state;
    TRY(sql_check_key_values(&mysql_dialect, &self->keys.upsert, &self->encoding.schema, rows,
                             err));
    TRY(encode_cells(&self->encoding, rows, lane, err));
    return self->loads ? encode_lines(&self->encoding, lane, err) : STATUS_OK;
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    writer *self = state;
    (void)rows;
    TRY((self->loads ? feed_load : feed_insert)(&self->feed, lane, err));
    if (++self->batch_count % BATCHES_PER_COMMIT)
        return STATUS_OK;
    TRY(feed_settle(&self->feed, err));
    return self->way == WAY_DIRECT ? STATUS_OK : sql_run(&self->server->sql, err, "COMMIT");
}

static status writer_finish(void *state, error *err) {
    writer *self = state;
    TRY(feed_settle(&self->feed, err));
    feed_close(&self->feed);
    if (self->way == WAY_DIRECT)
        return STATUS_OK;
    TRY(sql_run(&self->server->sql, err, "COMMIT"));
    return self->way == WAY_SWAP && self->indexing.size
               ? sql_run_built(&self->server->sql, &self->indexing, err)
               : STATUS_OK;
}

static status count_rows(writer *self, uint64_t *count, error *err) {
    buffer sql = {0};
    buffer_format(&sql, "SELECT COUNT(*) FROM %s", backticked(self->definition.table).text);
    const char *text = buffer_text(&sql);
    status result =
        sql.failed ? FAIL_MEMORY(err) : server_ask_number(self->server, text, NULL, count, err);
    buffer_release(&sql);
    return result;
}

/* Tells what a failure has left in a table that may have no transactions. */
static void report_remains(writer *self, uint64_t count_before, error *err) {
    error ignored = {0};
    uint64_t count;
    const char *updates =
        self->keys.upsert.count ? ", and so do updates by the rows before the failure" : "";
    if (sql_run(&self->server->sql, &ignored, "ROLLBACK") || count_rows(self, &count, &ignored))
        error_hint(
            err,
            "The table has no transactions, so some new rows may stay%s. It had %llu rows before.",
            updates, (unsigned long long)count_before);
    else if (count > count_before || (*updates && !self->old.is_view))
        error_hint(err, "The table has no transactions, so the first %llu new row%s will stay%s.",
                   (unsigned long long)(count - count_before), plural(count - count_before),
                   updates);
    err->code = STATUS_IO; /* after STATUS_UNFIT the run may try again, on top of those rows */
}

static status carry_rows(writer *self, error *err) {
    const char *table = self->definition.table;
    bool replaces = self->context->mode == IF_EXISTS_REPLACE;
    uint64_t count_before = 0;
    if (!self->old.has_transactions)
        TRY(count_rows(self, &count_before, err));
    TRY(replaces ? empty_table(self, err)
                 : sql_run(&self->server->sql, err, "SET foreign_key_checks = 1"));
    buffer_format(&self->sql, "INSERT INTO %s (", backticked(table).text);
    sql_append_columns(&self->sql, &mysql_dialect, &self->encoding.schema);
    buffer_append_text(&self->sql, ") SELECT ");
    sql_append_columns(&self->sql, &mysql_dialect, &self->encoding.schema);
    buffer_format(&self->sql, " FROM `%s` ORDER BY " ROW_NUMBER, self->staging.text);
    append_upsert(self, &self->old, table, &self->sql);
    self->server->uninterrupted = !self->old.has_transactions;
    bool failed = run_sql(self, err) || server_check_warnings(self->server, err);
    if (failed)
        feed_explain(self->server, &self->encoding, 0, SIZE_MAX, err);
    if (failed && !self->old.has_transactions)
        report_remains(self, count_before, err);
    self->server->uninterrupted = false;
    return failed ? error_failed(err->code) : STATUS_OK;
}

static status writer_commit(void *state, error *err) {
    writer *self = state;
    postponed *work = &self->server->postponed;
    if (self->owns_staging)
        TRY(name_list_add(&work->staging, self->staging.text, err));
    self->owns_staging = false;
    if (self->way == WAY_SWAP)
        publish_rename(self->server, self->staging.text, self->definition.table, self->old.exists);
    if (self->way == WAY_CARRY)
        TRY(carry_rows(self, err));
    work->has_rows |= self->way != WAY_SWAP;
    if (self->indexing.size)
        TRY(name_list_add(&work->indexes, buffer_text(&self->indexing), err));
    return self->context->target->session ? STATUS_OK : publish_commit(self->server, err);
}

static void writer_release(void *lane) {
    encoded_release(lane);
}

static void writer_close(void *state) {
    writer *self = state;
    feed_close(&self->feed);
    if (self->owns_staging)
        publish_discard(self->server, self->staging.text);
    if (self->server)
        server_disconnect(self->server, self->context->target);
    encoding_release(&self->encoding);
    table_facts_release(&self->old);
    table_facts_release(&self->made);
    store_keys_release(&self->keys);
    buffer_release(&self->sql);
    buffer_release(&self->indexing);
}

static status writer_drop(writing *context, error *err) {
    writer self = {0};
    const char *table = context->target->item;
    status result = take_table(&self, context, err);
    if (!result && !self.old.exists)
        result = store_refuse_missing(context->job, context->target, table, err);
    if (!result)
        result = sql_run(&self.server->sql, err, "DROP %s %s", self.old.is_view ? "VIEW" : "TABLE",
                         backticked(table).text);
    writer_close(&self);
    return result;
}

#define WRITER_OPS(its_open)                                                                       \
    {                                                                                              \
        .state_size = sizeof(writer), .lane_size = sizeof(encoded), .open = (its_open),            \
        .start = writer_start, .encode = writer_encode, .write = writer_write,                     \
        .finish = writer_finish, .commit = writer_commit, .drop = writer_drop,                     \
        .release = writer_release, .close = writer_close                                           \
    }

const writer_ops mysql_loader = WRITER_OPS(loader_open);
const writer_ops mysql_inserter = WRITER_OPS(inserter_open);
