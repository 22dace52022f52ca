#include "converters/postgresql/load.h"

#include <poll.h>

#include "converters/postgresql/wire.h"

enum {
    /* libpq shows a refused row only at the end of a COPY, so each is ended after this much. */
    STATEMENT_BYTES = 64 * MIB,
    JOINING_BYTES = 2 * MIB, /* for each connection that there is, before another one joins */
    MESSAGE_BYTES = 64 * KIB,
    WAIT_MILLISECONDS = 50
};

/* Rows that went to one line together. */
typedef struct parcel {
    uint64_t first_row;
    uint64_t row_count;
} parcel;

typedef struct load_line {
    connection *in;
    bool copying;
    size_t sent_bytes; /* in this statement */
    buffer parcels;
} load_line;

status load_open(load *self, connection *in, const endpoint *about, const char *statement,
                 bool binary, size_t line_limit, error *err) {
    *self = (load){about, statement, binary, memory_new(line_limit, sizeof *self->lines),
                   .line_limit = line_limit};
    if (!self->lines)
        return FAIL_MEMORY(err);
    self->lines[self->line_count++].in = in;
    return STATUS_OK;
}

/* Takes the bytes at once. Those that the socket has no room for stay with libpq. */
static status put(load_line *line, const char *data, size_t size, error *err) {
    for (size_t at = 0; at < size; at += MESSAGE_BYTES)
        if (PQputCopyData(line->in->handle, data + at, (int)SMALLER(size - at, MESSAGE_BYTES)) <= 0)
            return connection_lost(line->in, err);
    line->sent_bytes += size;
    return STATUS_OK;
}

static status begin_statement(load *self, load_line *line, error *err) {
    TRY(connection_send(line->in, self->statement, err));
    TRY(connection_expect(line->in, PGRES_COPY_IN, err));
    line->copying = true;
    line->sent_bytes = 0;
    line->parcels.size = 0;
    return self->binary ? put(line, COPY_HEADER, COPY_HEADER_BYTES, err) : STATUS_OK;
}

static status send_end(const load *self, load_line *line, error *err) {
    if (self->binary)
        TRY(put(line, COPY_TRAILER, COPY_TRAILER_BYTES, err));
    return PQputCopyEnd(line->in->handle, NULL) > 0 ? STATUS_OK : connection_lost(line->in, err);
}

/* From a row of the line's statement to that of the whole load; 0 if there is none. */
static uint64_t find_row(const load_line *line, uint64_t row) {
    const parcel *parcels = (const parcel *)line->parcels.data;
    for (size_t i = 0; row && i < line->parcels.size / sizeof *parcels; i++) {
        if (row <= parcels[i].row_count)
            return parcels[i].first_row + row;
        row -= parcels[i].row_count;
    }
    return 0;
}

static status await_end(load *self, load_line *line, error *err) {
    line->copying = false;
    status result = connection_drain(line->in, &self->rows_taken, err);
    if (result) {
        err->row = find_row(line, err->row);
        err->row_is_late = true;
    }
    return result;
}

/* The staged table is worth nothing until the first connection commits, which flushes the log. */
static void add_line(load *self) {
    connection *added = connection_another(self->lines[0].in, self->about);
    if (added && !sql_run(&added->base, &(error){0}, "SET synchronous_commit = off")) {
        self->lines[self->line_count++].in = added;
        return;
    }
    connection_free(added);
    self->line_limit = self->line_count;
}

/* Waits for a line that has handed all its bytes to the socket. */
static status choose_line(load *self, load_line **out, error *err) {
    struct pollfd sockets[LIMIT_CONNECTIONS];
    for (;;) {
        *out = NULL;
        self->turn++;
        for (size_t i = 0; i < self->line_count; i++) {
            load_line *line = &self->lines[(self->turn + i) % self->line_count];
            PGconn *handle = line->in->handle;
            int unsent = PQflush(handle);
            if (unsent < 0 || PQstatus(handle) != CONNECTION_OK)
                return error_failed(connection_lost(line->in, err));
            if (!unsent && !*out)
                *out = line;
            /* The server may be waiting to be rid of a notice, which the next flush takes in. */
            sockets[i] = (struct pollfd){PQsocket(handle), POLLOUT | POLLIN};
        }
        if (*out)
            return STATUS_OK;
        TRY(connection_check(self->lines[0].in, err));
        poll(sockets, self->line_count, WAIT_MILLISECONDS);
    }
}

status load_send(load *self, const char *data, size_t size, size_t row_count, error *err) {
    if (self->line_count < self->line_limit && self->sent_bytes >= self->line_count * JOINING_BYTES)
        add_line(self);
    load_line *line;
    TRY(choose_line(self, &line, err));
    if (line->copying && line->sent_bytes >= STATEMENT_BYTES) {
        TRY(send_end(self, line, err));
        TRY(await_end(self, line, err));
    }
    if (!line->copying)
        TRY(begin_statement(self, line, err));
    buffer_append(&line->parcels, &(parcel){self->rows_sent, row_count}, sizeof(parcel));
    self->rows_sent += row_count;
    self->sent_bytes += size;
    return put(line, data, size, err);
}

status load_finish(load *self, error *err) {
    for (size_t i = 0; i < self->line_count; i++)
        if (self->lines[i].copying)
            TRY(send_end(self, &self->lines[i], err));
    for (size_t i = 0; i < self->line_count; i++)
        if (self->lines[i].copying)
            TRY(await_end(self, &self->lines[i], err));
    load_close(self);
    return STATUS_OK;
}

void load_close(load *self) {
    for (size_t i = 0; i < self->line_count; i++) {
        if (i)
            connection_free(self->lines[i].in);
        buffer_release(&self->lines[i].parcels);
    }
    memory_free(self->lines);
    self->lines = NULL;
    self->line_count = 0;
}
