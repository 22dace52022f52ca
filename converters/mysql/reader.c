/* Reads a table, view or query as one streamed result. Taking packets off the connection is the
 * only serial work. */
#include "converters/mysql/narrow.h"

enum {
    END_OF_ROWS = 0xFE,
    END_PACKET_BYTES = 5
};

typedef struct reader {
    reading *context;
    server *server;
    MYSQL_STMT *statement;
    decoding decoding;
    bool is_query;
    bool started;
    bool streaming; /* rows are on their way, and the connection is good for nothing else */
    unsigned warning_count;
} reader;

typedef struct reader_lane {
    raw_rows raw;
    batch rows;
} reader_lane;

static void forget_wide_columns(void *learnt) {
    name_list_release(learnt);
    memory_free(learnt);
}

static status type_column(reader *self, source_column *source, field *out, error *err) {
    reading *context = self->context;
    const declared *given = &source->declared;
    const field *pin = pin_find(context->pins, "", out->name);
    const name_list *wide_columns = context->source->learnt;
    out->required = !self->is_query && given->flags & NOT_NULL_FLAG;
    if (pin && pin->type == TYPE_STRING && (declared_is_dated(given) || given->is_json)) {
        out->type = TYPE_STRING;
        return STATUS_OK;
    }
    if (declared_is_dated(given) && self->decoding.zero_dates_are_null)
        out->required = false;
    bool wide = declared_has_wide_type(given) &&
                ((wide_columns && name_list_has(wide_columns, out->name)) ||
                 (pin && (given->kind != MYSQL_TYPE_TIME || pin->type == TYPE_DURATION)));
    /* A query may be costly, or change something, so it is not run twice for the sake of a guess.
     */
    source->is_guess = declared_has_wide_type(given) && !wide && !self->is_query && !wide_columns;
    context->provisional |= source->is_guess;
    return declared_type(given, wide, out, err);
}

static status describe(reader *self, error *err) {
    decoding *plan = &self->decoding;
    size_t count = mysql_stmt_field_count(self->statement);
    const MYSQL_FIELD *described = mariadb_stmt_fetch_fields(self->statement);
    if (!count)
        return FAIL(err, STATUS_USAGE, "the statement gives no rows");
    plan->schema.type = TYPE_STRUCT;
    plan->columns = memory_new(count, sizeof *plan->columns);
    for (size_t i = 0; i < count; i++)
        if (!plan->columns ||
            !field_add(&plan->schema, described[i].name, strlen(described[i].name), TYPE_NULL))
            return FAIL_MEMORY(err);
    size_t renamed = 0;
    TRY(field_make_names_unique(&plan->schema, &renamed, err));
    if (renamed)
        job_note(self->context->job, "%zu repeated column name%s got an ending such as _2", renamed,
                 plural(renamed));
    for (size_t i = 0; i < count; i++) {
        plan->columns[i].declared = declared_of(&described[i]);
        TRY(type_column(self, &plan->columns[i], &plan->schema.children[i], err));
    }
    self->context->schema = &plan->schema;
    return STATUS_OK;
}

static status start(reader *self, const sql_statement *query, error *err) {
    self->started = true;
    TRY(statement_execute(self->server, self->statement, query->values, query->value_count, err));
    self->streaming = mysql_stmt_field_count(self->statement) > 0;
    return STATUS_OK;
}

/* A table is described before it is read, so that asking for its types costs no scan. */
static status start_table(reader *self, error *err) {
    TRY(start(self, &(sql_statement){0}, err));
    const MYSQL_FIELD *described = mariadb_stmt_fetch_fields(self->statement);
    bool same = mysql_stmt_field_count(self->statement) == self->decoding.schema.child_count;
    for (size_t i = 0; same && i < self->decoding.schema.child_count; i++) {
        const declared *before = &self->decoding.columns[i].declared;
        declared now = declared_of(&described[i]);
        same = now.kind == before->kind && now.places == before->places &&
               !((now.flags ^ before->flags) & UNSIGNED_FLAG);
    }
    return same ? STATUS_OK : FAIL(err, STATUS_IO, "its columns changed while it was being read");
}

static status follow_hints(reader *self, const char *name, error *err) {
    decoding *plan = &self->decoding;
    buffer sql = {0};
    TRY(describe(self, err));
    status result = narrow_table(self->server, name, plan, self->context, &sql, err);
    if (!result && sql.size) {
        statement_close(self->server, &self->statement);
        result = statement_prepare(self->server, buffer_text(&sql), &self->statement, err);
    }
    buffer_release(&sql);
    field_release(&plan->schema);
    memory_free(plan->columns);
    plan->columns = NULL;
    self->context->provisional = false;
    return result;
}

static status prepare_table(reader *self, const char *name, error *err) {
    TRY(sql_check_name(&mysql_dialect, "table", name, err));
    char *sql = memory_format("SELECT * FROM %s", backticked(name).text);
    status result =
        sql ? statement_prepare(self->server, sql, &self->statement, err) : FAIL_MEMORY(err);
    memory_free(sql);
    if (result == STATUS_MISSING)
        return store_refuse_missing(self->context->job, self->context->source, name, err);
    TRY(result);
    /* A view's types are known only once it has run. */
    uint64_t is_view;
    TRY(server_ask_number(self->server,
                          "SELECT table_type LIKE '%VIEW' FROM information_schema.tables WHERE "
                          "table_schema = DATABASE() AND table_name = ?",
                          (const char *const[]){name, NULL}, &is_view, err));
    return is_view ? start(self, &(sql_statement){0}, err) : follow_hints(self, name, err);
}

static status prepare(reader *self, const sql_statement *query, error *err) {
    endpoint *source = self->context->source;
    TRY(server_connect(self->context->job, source, SESSION_READ, &self->server, err));
    self->is_query = query->text;
    if (query->text) {
        TRY(statement_prepare(self->server, query->text, &self->statement, err));
        return start(self, query, err);
    }
    if (source->item)
        return prepare_table(self, source->item, err);
    char *name;
    TRY(store_only_item(self->context->job, source, &name, err));
    status result = prepare_table(self, name, err);
    memory_free(name);
    return result;
}

static status reader_open(void *state, reading *context, error *err) {
    reader *self = state;
    self->context = context;
    self->decoding.job = context->job;
    self->decoding.zero_dates_are_null = option_is(&context->source->options, "zero-dates", "null");
    sql_statement query;
    status result = sql_query_read(&mysql_dialect, context->source, &query, err);
    if (!result)
        result = prepare(self, &query, err);
    sql_statement_release(&query);
    return result ? result : describe(self, err);
}

/* The rows went past the library's statement, so it must be told that they are over. */
static void stop_streaming(reader *self) {
    self->streaming = false;
    self->server->handle->status = MYSQL_STATUS_READY;
    self->statement->state = MYSQL_STMT_FETCH_DONE;
}

/* Gives the next row, which lasts until the next call; after the last, `streaming` is false. */
static status next_packet(reader *self, const char **bytes, size_t *size, error *err) {
    MYSQL *handle = self->server->handle;
    *size = mysql_net_read_packet(handle);
    *bytes = (const char *)handle->net.read_pos;
    if (*size == (size_t)packet_error || !*size) {
        stop_streaming(self);
        return server_fail(self->server, err);
    }
    if (LIKELY(!**bytes))
        return STATUS_OK;
    stop_streaming(self);
    if ((unsigned char)**bytes != END_OF_ROWS || *size < END_PACKET_BYTES)
        return FAIL(err, STATUS_DATA, "the server sent something that is not a row");
    self->warning_count = handle->warning_count = (uint16_t)load_32(*bytes + 1);
    handle->server_status = load_32(*bytes + 1) >> 16;
    return STATUS_OK;
}

static status reader_claim(void *state, void *lane, piece *next, error *err) {
    reader *self = state;
    raw_rows *raw = &((reader_lane *)lane)->raw;
    if (!self->started)
        TRY(start_table(self, err));
    buffer_reset(&raw->bytes);
    buffer_reset(&raw->packets);
    server_use(self->server);
    /* A null takes one bit of a packet, but a whole value's room in the batch. */
    size_t row_limit = 2 * BATCH_BYTES / sizeof(int64_t) / self->decoding.schema.child_count + 1;
    for (size_t rows = 0; self->streaming && raw->bytes.size < BATCH_BYTES && rows < row_limit;
         rows++) {
        const char *bytes;
        size_t size;
        TRY(next_packet(self, &bytes, &size, err));
        if (!self->streaming)
            break;
        packet added = {.start = (uint32_t)raw->bytes.size,
                        .end = (uint32_t)(raw->bytes.size + size)};
        buffer_append(&raw->bytes, bytes, size);
        buffer_append(&raw->packets, &added, sizeof added);
    }
    next->claim = (claim){
        .ended = !raw->packets.size, .last = !self->streaming, .weight_bytes = 2 * raw->bytes.size};
    return raw->bytes.failed ? FAIL_MEMORY(err) : buffer_status(&raw->packets, err);
}

static bool has_missed(const reader *self) {
    for (size_t i = 0; i < self->decoding.schema.child_count; i++)
        if (self->decoding.columns[i].missed)
            return true;
    return false;
}

static status reader_decode(void *state, void *lane, piece *next, error *err) {
    reader *self = state;
    reader_lane *mine = lane;
    TRY(decode_rows(&self->decoding, &mine->raw, &mine->rows, err));
    next->rows = has_missed(self) ? NULL : &mine->rows;
    return STATUS_OK;
}

static status settle_guesses(reader *self, error *err) {
    endpoint *source = self->context->source;
    source->learnt = memory_new(1, sizeof(name_list));
    if (!source->learnt)
        return FAIL_MEMORY(err);
    source->learnt_free = forget_wide_columns;
    for (size_t i = 0; i < self->decoding.schema.child_count; i++)
        if (self->decoding.columns[i].missed)
            TRY(name_list_add(source->learnt, self->decoding.schema.children[i].name, err));
    return has_missed(self) ? STATUS_AGAIN : STATUS_OK;
}

/* A procedure may still fail after its rows, or give others. */
static status end_results(reader *self, error *err) {
    while (mysql_stmt_more_results(self->statement)) {
        if (mysql_stmt_next_result(self->statement) > 0)
            return statement_fail(self->server, self->statement, err);
        if (mysql_stmt_field_count(self->statement))
            return FAIL(err, STATUS_USAGE, "the statement gives several results");
    }
    return STATUS_OK;
}

static status reader_finish(void *state, error *err) {
    reader *self = state;
    job *owner = self->context->job;
    size_t zero_count = self->decoding.zero_date_count;
    error warning = {0};
    server_use(self->server);
    TRY(end_results(self, err));
    if (zero_count)
        job_note(owner, "%zu zero date%s became null", zero_count, plural(zero_count));
    if (self->warning_count && server_check_warnings(self->server, &warning))
        job_note(owner, "the server warns: %s", warning.cause);
    return self->context->provisional ? settle_guesses(self, err) : STATUS_OK;
}

static void reader_release(void *lane) {
    reader_lane *mine = lane;
    buffer_release(&mine->raw.bytes);
    buffer_release(&mine->raw.packets);
    column_release(&mine->rows);
}

static void reader_close(void *state) {
    reader *self = state;
    if (!self->context)
        return;
    /* The protocol cannot stop a result. It ends with the connection, or must be read through. */
    if (self->streaming &&
        (!self->context->source->session || job_check(self->context->job, &(error){0}))) {
        mariadb_cancel(self->server->handle);
        stop_streaming(self);
    }
    while (self->streaming) {
        server_use(self->server);
        if (next_packet(self, &(const char *){0}, &(size_t){0}, &(error){0}))
            break;
    }
    statement_close(self->server, &self->statement);
    server_disconnect(self->server, self->context->source);
    field_release(&self->decoding.schema);
    memory_free(self->decoding.columns);
}

const reader_ops mysql_reader = {
    .state_size = sizeof(reader),
    .lane_size = sizeof(reader_lane),
    .open = reader_open,
    .claim = reader_claim,
    .decode = reader_decode,
    .finish = reader_finish,
    .release = reader_release,
    .close = reader_close,
};
