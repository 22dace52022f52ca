#include "converters/postgresql/scan.h"

typedef struct reader {
    job *job;
    source source;
    scan scan;
} reader;

typedef struct lane {
    copy_rows copied;
    batch rows;
} lane;

static status reader_open(void *state, reading *context, error *err) {
    reader *self = state;
    self->job = context->job;
    TRY(source_open(&self->source, context->job, context->source, err));
    /* In a session, the settings that keep the rows in order would outlast the reading. */
    bool follows_hints = self->source.table.kind && !context->source->session;
    if (follows_hints)
        TRY(source_drop_columns(&self->source, context, err));
    TRY(source_choose_types(&self->source, context->pins, err));
    if (follows_hints)
        TRY(source_drop_rows(&self->source, context, err));
    context->schema = &self->source.schema;
    return STATUS_OK;
}

static status reader_claim(void *state, void *own, piece *next, error *err) {
    reader *self = state;
    lane *mine = own;
    /* Not before now, since whoever wants only the schema should not set the server to work. */
    if (!self->scan.from)
        TRY(scan_open(&self->scan, &self->source, true, err));
    TRY(scan_next(&self->scan, &mine->copied, err));
    next->claim =
        (claim){.ended = !mine->copied.bytes.size, .weight_bytes = mine->copied.bytes.size};
    next->progress = scan_progress(&self->scan);
    return STATUS_OK;
}

static status reader_decode(void *state, void *own, piece *next, error *err) {
    const reader *self = state;
    lane *mine = own;
    TRY(column_renew(&mine->rows, &self->source.schema, err));
    next->rows = &mine->rows;
    return copy_decode(&mine->copied, self->source.kinds, self->job, &mine->rows, err);
}

static status reader_finish(void *state, error *err) {
    reader *self = state;
    return scan_finish(&self->scan, err);
}

static void reader_release(void *own) {
    lane *mine = own;
    copy_rows_release(&mine->copied);
    column_release(&mine->rows);
}

static void reader_close(void *state) {
    reader *self = state;
    scan_close(&self->scan);
    source_close(&self->source);
}

const reader_ops postgresql_reader = {
    .state_size = sizeof(reader),
    .lane_size = sizeof(lane),
    .open = reader_open,
    .claim = reader_claim,
    .decode = reader_decode,
    .finish = reader_finish,
    .release = reader_release,
    .close = reader_close,
};
