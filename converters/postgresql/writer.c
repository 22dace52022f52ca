/* The writer of batches, and the relay, which passes COPY's rows from server to server unread. */
#include "converters/postgresql/encode.h"
#include "converters/postgresql/load.h"
#include "converters/postgresql/scan.h"
#include "converters/postgresql/table.h"
#include "converters/sql/table.h"
#include "graph/run.h"

/* A source file below this size is loaded on one connection, even if it is compressed. */
#define FEW_BYTES MIB

typedef struct writer {
    table table;
    load load;
} writer;

static status writer_open(void *state, writing *context, error *err) {
    writer *self = state;
    return table_open(&self->table, context, err);
}

static status start_load(writer *self, table_rows rows, error *err) {
    table *to = &self->table;
    TRY(table_start(to, rows, err));
    return load_open(&self->load, to->in, to->context->target, to->copy.data, rows.binary,
                     to->connection_limit, err);
}

static status writer_start(void *state, const field *schema, error *err) {
    writer *self = state;
    const input *stored = self->table.context->run->source->input;
    return start_load(
        self, (table_rows){schema, .binary = true, .few = stored && stored->size_bytes < FEW_BYTES},
        err);
}

static status writer_encode(void *state, void *lane, batch *rows, error *err) {
    const table *to = &((const writer *)state)->table;
    if (to->context->mode == IF_EXISTS_UPSERT)
        TRY(sql_check_key_values(&postgresql_dialect, &to->keys.upsert, to->rows.schema, rows,
                                 err));
    return copy_encode(lane, rows, to->types, to->context->job, err);
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    writer *self = state;
    const buffer *bytes = &((const copy_encoder *)lane)->bytes;
    return load_send(&self->load, bytes->data, bytes->size, rows->length, err);
}

static status writer_finish(void *state, error *err) {
    writer *self = state;
    writing *context = self->table.context;
    TRY(load_finish(&self->load, err));
    uint64_t left_out = self->load.rows_sent - self->load.rows_taken;
    if (left_out)
        job_note(context->job, "the table's own triggers left out %llu row%s",
                 (unsigned long long)left_out, plural(left_out));
    context->written_bytes = self->load.sent_bytes;
    return table_finish(&self->table, err);
}

static status writer_commit(void *state, error *err) {
    writer *self = state;
    return table_commit(&self->table, err);
}

/* A server that has started anew may have given the number to another transaction. */
#define SERVER_START "extract(epoch FROM pg_postmaster_start_time())::text"

static status writer_receipt(void *state, buffer *out, error *err) {
    connection *in = ((writer *)state)->table.in;
    if (PQtransactionStatus(in->handle) != PQTRANS_INTRANS)
        return STATUS_OK;
    sql_result answer = {0};
    status result =
        sql_ask(&in->base, "SELECT txid_current() || ' ' || " SERVER_START, NULL, &answer, err);
    if (!result && sql_result_text(&answer, 0, 0))
        buffer_append_text(out, sql_result_text(&answer, 0, 0));
    sql_result_release(&answer);
    return result;
}

/* The server may not have noticed yet that the transaction's client is gone. */
static status await_fate(sql_connection *in, const char *receipt, commit_fate *out, error *err) {
    for (bool is_open = true; is_open;) {
        sql_result answer = {0};
        status result = sql_ask(in,
                                "SELECT txid_status(split_part($1, ' ', 1)::bigint) || CASE WHEN "
                                "split_part($1, ' ', 2) = " SERVER_START " THEN '' ELSE '?' END",
                                (const char *[]){receipt, NULL}, &answer, err);
        const char *said =
            !result && sql_result_text(&answer, 0, 0) ? sql_result_text(&answer, 0, 0) : "";
        is_open = !strcmp(said, "in progress");
        *out = !strcmp(said, "committed")                     ? FATE_COMMITTED
               : !strncmp(said, "aborted", strlen("aborted")) ? FATE_UNDONE
                                                              : FATE_UNKNOWN;
        sql_result_release(&answer);
        TRY(result);
        TRY(is_open ? job_pause(in->session.job, err) : STATUS_OK);
    }
    return STATUS_OK;
}

static status writer_settle(writing *context, const char *receipt, commit_fate *out, error *err) {
    sql_connection *in = NULL;
    status result =
        sql_connect(&postgresql_driver, context->job, context->target, SESSION_WRITE, &in, err);
    if (!result)
        result = await_fate(in, receipt, out, err);
    sql_disconnect(in, context->target);
    return result;
}

static status drop_relation(connection *in, writing *context, relation *found, error *err) {
    staged_sweep(in);
    TRY(relation_find(in, context->target->item, found, err));
    if (!found->kind)
        return store_refuse_missing(context->job, context->target, context->target->item, err);
    const char *what = found->kind == RELATION_VIEW           ? "VIEW"
                       : found->kind == RELATION_MATERIALIZED ? "MATERIALIZED VIEW"
                       : found->kind == RELATION_FOREIGN      ? "FOREIGN TABLE"
                                                              : "TABLE";
    status result = sql_run(&in->base, err, "DROP %s %s", what, found->sql);
    if (result == STATUS_UNFIT)
        error_hint(err, "Drop those first.");
    return result;
}

static status writer_drop(writing *context, error *err) {
    if (!context->target->item)
        return FAIL(err, STATUS_USAGE,
                    "name the table to drop after two colons; a database is never dropped");
    sql_connection *in = NULL;
    relation found = {0};
    status result =
        sql_connect(&postgresql_driver, context->job, context->target, SESSION_WRITE, &in, err);
    if (!result)
        result = drop_relation((connection *)in, context, &found, err);
    relation_release(&found);
    sql_disconnect(in, context->target);
    return result;
}

static void writer_release(void *lane) {
    copy_encoder_release(lane);
}

static void writer_close(void *state) {
    writer *self = state;
    load_close(&self->load);
    table_close(&self->table);
}

const writer_ops postgresql_writer = {
    .state_size = sizeof(writer),
    .lane_size = sizeof(copy_encoder),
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

typedef struct relay {
    writer out; /* first, so that the writer's functions serve */
    source source;
    scan scan;
    copy_rows rows;
} relay;

static status check_type(table *to, const attribute *given, const char *name, error *err) {
    const attribute *known = attributes_find(&to->existing, name);
    bool exists = true;
    if (known && strcmp(known->declared, given->declared) != 0)
        return FAIL(err, STATUS_UNIMPLEMENTED,
                    "column '%s' is %s in the source and %s in the target",
                    excerpt_of(name, strlen(name)).text, given->declared, known->declared);
    if (!known && !given->is_portable)
        TRY(catalog_test(to->in, "SELECT typtype <> 'p' FROM pg_type WHERE oid = to_regtype($1)",
                         given->declared, &exists, err));
    return exists ? STATUS_OK
                  : FAIL(err, STATUS_UNIMPLEMENTED, "the target cannot have a column of type %s",
                         given->declared);
}

static status start_relay(relay *self, error *err) {
    const attributes *columns = &self->source.columns;
    table_rows rows = {&self->source.schema, columns, .binary = true};
    for (size_t i = 0; i < columns->count; i++) {
        TRY(check_type(&self->out.table, &columns->items[i], rows.schema->children[i].name, err));
        rows.binary &= columns->items[i].is_portable;
    }
    return start_load(&self->out, rows, err);
}

static status open_source(relay *self, run *owner, error *err) {
    TRY(source_open(&self->source, owner->job, owner->source, err));
    TRY(source_keep_types(&self->source, err));
    return field_set_type(&owner->schema, &self->source.schema, err);
}

static status relay_transfer(void *state, error *err) {
    relay *self = state;
    run *owner = self->out.table.context->run;
    const buffer *bytes = &self->rows.bytes;
    TRY(blame(open_source(self, owner, err), NULL, owner->source, err));
    TRY(start_relay(self, err));
    TRY(blame(scan_open(&self->scan, &self->source, self->out.load.binary, err), NULL,
              owner->source, err));
    for (;;) {
        TRY(job_check(owner->job, err));
        TRY(blame(scan_next(&self->scan, &self->rows, err), NULL, owner->source, err));
        if (!bytes->size)
            break;
        TRY(load_send(&self->out.load, bytes->data, bytes->size, copy_rows_count(&self->rows),
                      err));
        owner->rows_read = owner->rows_written = self->out.load.rows_sent;
        if (owner->job->progress)
            owner->job->progress(owner->job->progress_context, owner->rows_read,
                                 scan_progress(&self->scan));
    }
    copy_rows_release(&self->rows);
    return blame(scan_finish(&self->scan, err), NULL, owner->source, err);
}

static void relay_close(void *state) {
    relay *self = state;
    copy_rows_release(&self->rows);
    scan_close(&self->scan);
    source_close(&self->source);
    writer_close(&self->out);
}

const writer_ops postgresql_relay = {
    .state_size = sizeof(relay),
    .open = writer_open,
    .transfer = relay_transfer,
    .finish = writer_finish,
    .commit = writer_commit,
    .receipt = writer_receipt,
    .close = relay_close,
};
