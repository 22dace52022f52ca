#include "converters/postgresql/scan.h"

#include <stdlib.h>
#include <sys/socket.h>

enum {
    RANGE_PAGES = 128,
    RANGES_PER_REQUEST = 64,
    RANGES_PER_LINE = 4, /* fewer do not pay for a connection */
    VERSION_SCANS_RANGES = 140000,
    WAKING_BYTES = 256 * KIB,
    PATIENCE_MILLISECONDS = 2,
    WAIT_MILLISECONDS = 50,
    LEAST_ROOM_BYTES = 16 * KIB
};

typedef struct scan_line {
    connection *in;
    size_t ranges_due; /* asked for, and not yet read */
} scan_line;

/* The planner would otherwise filter the whole table for a range, or compile each. */
#define RANGE_SETTINGS "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; " ORDER_SETTINGS

/* Waiting for the lock could mean waiting for someone who waits for the first connection. */
static connection *join_snapshot(scan *self, const char *snapshot) {
    source *from = self->from;
    connection *added = connection_another(from->in, from->about);
    if (!added)
        return NULL;
    buffer_format(&self->sql, "%s; SET TRANSACTION SNAPSHOT ", postgresql_driver.begin_reading);
    buffer_append_quoted(&self->sql, snapshot, strlen(snapshot), '\'');
    buffer_format(&self->sql, "; LOCK TABLE %s IN ACCESS SHARE MODE NOWAIT; " RANGE_SETTINGS,
                  from->table.sql);
    if (!connection_run(added, &self->sql, &(error){0}))
        return added;
    connection_free(added);
    self->sql.size = 0;
    return NULL;
}

static status spread(scan *self, size_t limit, error *err) {
    static const char count_pages[] =
        "SELECT pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class "
        "WHERE oid = $1::regclass AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap')";
    source *from = self->from;
    char *text;
    TRY(catalog_ask(from->in, count_pages, from->table.sql, &text, err));
    uint64_t range_count = text ? strtoull(text, NULL, 10) / RANGE_PAGES : 0;
    memory_free(text);
    limit = SMALLER(limit, range_count / RANGES_PER_LINE);
    if (limit < 2)
        return STATUS_OK;
    TRY(catalog_ask(from->in, "SELECT pg_export_snapshot()", NULL, &text, err));
    while (text && self->line_count < limit &&
           (self->lines[self->line_count].in = join_snapshot(self, text)))
        self->line_count++;
    memory_free(text);
    if (self->line_count == 1)
        return STATUS_OK;
    self->range_count = range_count;
    buffer_append_text(&self->sql, RANGE_SETTINGS);
    return connection_run(from->in, &self->sql, err);
}

static void append_copy(scan *self, uint64_t range) {
    source *from = self->from;
    buffer *sql = &self->sql;
    buffer_append_text(sql, "COPY (");
    source_append_select(from, sql);
    if (self->range_count > 1)
        buffer_format(sql, " %s ctid >= '(%llu,0)'", from->where.size ? "AND" : "WHERE",
                      (unsigned long long)range * RANGE_PAGES);
    if (range + 1 < self->range_count)
        buffer_format(sql, " AND ctid < '(%llu,0)'", (unsigned long long)(range + 1) * RANGE_PAGES);
    buffer_format(sql, ") TO STDOUT (FORMAT %s);", self->binary ? "binary" : "text");
}

/* Asks for the next ranges of the line that `range` falls to. */
static status request(scan *self, uint64_t range, error *err) {
    scan_line *line = &self->lines[range % self->line_count];
    self->sql.size = 0;
    for (; range < self->range_count && line->ranges_due < RANGES_PER_REQUEST;
         range += self->line_count) {
        append_copy(self, range);
        line->ranges_due++;
    }
    const char *text = buffer_text(&self->sql);
    TRY(buffer_status(&self->sql, err));
    return line->ranges_due ? connection_send(line->in, text, err) : STATUS_OK;
}

status scan_open(scan *self, source *from, bool binary, error *err) {
    size_t limit = connection_limit(from->in->base.session.job, from->about);
    *self = (scan){.from = from,
                   .binary = binary,
                   .bound = from->as_given || from->query.value_count,
                   .range_count = 1};
    self->lines = memory_new(limit, sizeof *self->lines);
    if (!self->lines)
        return FAIL_MEMORY(err);
    self->lines[self->line_count++].in = from->in;
    if (self->bound) {
        source_append_select(from, &self->sql);
        const char *text = buffer_text(&self->sql);
        TRY(buffer_status(&self->sql, err));
        return connection_send_bound(from->in, text, from->query.values, from->query.value_count,
                                     !from->as_text, err);
    }
    if (limit > 1 && from->table.kind == RELATION_TABLE && !from->table.has_children &&
        PQserverVersion(from->in->handle) >= VERSION_SCANS_RANGES)
        TRY(spread(self, limit, err));
    for (size_t i = 0; i < self->line_count; i++)
        TRY(request(self, i, err));
    return STATUS_OK;
}

static void wake_at(const connection *in, int bytes) {
    setsockopt(PQsocket(in->handle), SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

/* The server sends 8 KiB at a time, and being woken for each would cost both sides more than the
 * rows do. So while rows flow, they are left to gather for a moment. */
static status await_rows(scan_line *line, unsigned vain_waits, error *err) {
    if (vain_waits > 2)
        return connection_receive(line->in, WAIT_MILLISECONDS, err);
    if (!vain_waits)
        return connection_receive(line->in, 0, err);
    wake_at(line->in, WAKING_BYTES);
    status result = connection_receive(line->in, PATIENCE_MILLISECONDS, err);
    wake_at(line->in, 1);
    return result;
}

static status check_row_size(const scan *self, size_t size, error *err) {
    size_t limit = job_record_limit_bytes(self->from->in->base.session.job);
    if (LIKELY(size <= limit))
        return STATUS_OK;
    error_hint(err, "A row may take an eighth of --memory.");
    return FAIL(err, STATUS_LIMIT, "a row has more than %zu MiB", limit / MIB);
}

/* Whether the bytes are a whole message, and not just its start. */
static bool is_whole(const scan *self, const char *data, size_t size) {
    if (!self->binary)
        return data[size - 1] == '\n';
    size_t at = self->header_due ? COPY_HEADER_BYTES : 0;
    int left = wire_load_16(data + at);
    for (at += 2; left > 0 && at + 4 <= size; left--)
        at += 4 + (size_t)LARGER(wire_load_32(data + at), 0);
    return !left && at == size;
}

/* Appends one message, which is one row; or nothing, at the end of the COPY. Unlike
 * PQgetCopyData(), the call that it uses does not allocate for each. */
static status read_message(scan *self, scan_line *line, buffer *to, error *err) {
    size_t start = to->size;
    for (unsigned vain_waits = 0;;) {
        if (!buffer_reserve(to, LEAST_ROOM_BYTES))
            return FAIL_MEMORY(err);
        int room = (int)SMALLER(to->capacity - to->size, MIB);
        int size = PQgetlineAsync(line->in->handle, to->data + to->size, room);
        to->size += (size_t)LARGER(size, 0);
        if (LIKELY(size && size < room) ||
            (size && is_whole(self, to->data + start, to->size - start)))
            return STATUS_OK;
        TRY(size ? check_row_size(self, to->size - start, err)
                 : await_rows(line, vain_waits++, err));
    }
}

/* The first message of a binary COPY starts with the header, and the last is the trailer. */
static status strip_framing(scan *self, buffer *bytes, size_t start, error *err) {
    char *message = bytes->data + start;
    if (UNLIKELY(self->header_due)) {
        if (bytes->size - start < COPY_HEADER_BYTES + 2 ||
            memcmp(message, COPY_HEADER, COPY_HEADER_BYTES) != 0)
            return FAIL(err, STATUS_DATA, "the server's COPY has an unknown header");
        bytes->size -= COPY_HEADER_BYTES;
        memmove(message, message + COPY_HEADER_BYTES, bytes->size - start);
        self->header_due = false;
    }
    if (bytes->size - start == COPY_TRAILER_BYTES && wire_load_16(message) == -1)
        bytes->size = start;
    return STATUS_OK;
}

/* A failure in mid-COPY ends its rows as success does, and shows only in the result. */
static status end_range(scan *self, scan_line *line, error *err) {
    self->copying = false;
    if (PQstatus(line->in->handle) != CONNECTION_OK)
        return connection_lost(line->in, err);
    TRY(connection_expect(line->in, PGRES_COMMAND_OK, err));
    uint64_t next = self->range++ + self->line_count;
    if (--line->ranges_due)
        return STATUS_OK;
    TRY(connection_drain(line->in, &(uint64_t){0}, err));
    return request(self, next, err);
}

static status read_copied(scan *self, copy_rows *to, error *err) {
    scan_line *line = &self->lines[self->range % self->line_count];
    if (!self->copying) {
        TRY(connection_expect(line->in, PGRES_COPY_OUT, err));
        self->copying = true;
        self->header_due = self->binary;
    }
    while (to->bytes.size < BATCH_BYTES) {
        uint32_t start = (uint32_t)to->bytes.size;
        TRY(read_message(self, line, &to->bytes, err));
        if (to->bytes.size == start)
            return end_range(self, line, err);
        if (self->binary)
            TRY(strip_framing(self, &to->bytes, start, err));
        if (to->bytes.size > start)
            buffer_append(&to->starts, &start, sizeof start);
    }
    return STATUS_OK;
}

/* Lays a result's rows out as COPY would. */
static status take_result(const scan *self, const PGresult *rows, copy_rows *to, error *err) {
    for (int row = 0; row < PQntuples(rows); row++) {
        uint32_t start = (uint32_t)to->bytes.size;
        char count[2];
        wire_store_16(count, PQnfields(rows));
        buffer_append(&to->starts, &start, sizeof start);
        buffer_append(&to->bytes, count, sizeof count);
        for (int i = 0; i < PQnfields(rows); i++) {
            int size = PQgetlength(rows, row, i);
            TRY(check_row_size(self, to->bytes.size - start + (size_t)size, err));
            wire_append_32(&to->bytes, PQgetisnull(rows, row, i) ? -1 : size);
            buffer_append(&to->bytes, PQgetvalue(rows, row, i), (size_t)size);
        }
    }
    return buffer_status(&to->bytes, err);
}

static status read_bound(scan *self, copy_rows *to, error *err) {
    PGresult *next;
    TRY(connection_result(self->from->in, &next, err));
    self->range += !next;
    status result = next ? take_result(self, next, to, err) : STATUS_OK;
    PQclear(next);
    return result;
}

status scan_next(scan *self, copy_rows *to, error *err) {
    copy_rows_reset(to);
    while (self->range < self->range_count && to->bytes.size < BATCH_BYTES)
        TRY(self->bound ? read_bound(self, to, err) : read_copied(self, to, err));
    return buffer_status(&to->starts, err);
}

double scan_progress(const scan *self) {
    return (double)self->range / (double)self->range_count;
}

status scan_finish(scan *self, error *err) {
    for (; self->line_count > 1; self->line_count--)
        connection_free(self->lines[self->line_count - 1].in);
    return source_finish(self->from, err);
}

void scan_close(scan *self) {
    for (size_t i = 1; i < self->line_count; i++)
        connection_free(self->lines[i].in);
    memory_free(self->lines);
    buffer_release(&self->sql);
    *self = (scan){0};
}
