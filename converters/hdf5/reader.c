#include "converters/hdf5/catalog.h"
#include "converters/hdf5/decode.h"
#include "graph/stage.h"

typedef struct reader {
    input *bytes;
    hdf5_file file;
    table table;
    cursor at;
} reader;

static status reader_open(void *state, reading *context, error *err) {
    reader *self = state;
    const options *given = &context->source->options;
    RELEASED_BY(item_place_release) item_place place = {0};
    TRY(input_open_random(context->job, context->input, &self->bytes, err));
    TRY(file_open_input(&self->file, context->job, self->bytes, err));
    self->table = (table){.file = &self->file,
                          .encoding = option_text(given, "encoding", NULL),
                          .pins = context->pins};
    if (option_text(given, "keep-index", NULL))
        self->table.index = option_flag(given, "keep-index", true) ? INDEX_KEPT : INDEX_DROPPED;
    TRY(catalog_find(&self->file, context->source->item, &place, err));
    TRY(table_open(&self->table, place.parent, place.name, err));
    if (!self->table.schema.child_count)
        self->table.row_count = 0;
    context->schema = &self->table.schema;
    context->row_count = self->table.row_count;
    return STATUS_OK;
}

static status reader_claim(void *state, void *lane, piece *next, error *err) {
    reader *self = state;
    next->claim.ended = self->at.row == self->table.row_count;
    if (next->claim.ended)
        return STATUS_OK;
    TRY(stretch_claim(lane, &self->table, &self->at, err));
    next->claim.last = self->at.row == self->table.row_count;
    next->claim.weight_bytes = stretch_weight_bytes(lane, &self->table);
    next->progress = (double)self->at.row / (double)self->table.row_count;
    return STATUS_OK;
}

static status reader_decode(void *state, void *lane, piece *next, error *err) {
    TRY(stretch_decode(lane, &((reader *)state)->table, err));
    next->rows = &((stretch *)lane)->rows;
    return STATUS_OK;
}

static void reader_release(void *lane) {
    stretch_release(lane);
}

static void reader_close(void *state) {
    reader *self = state;
    library_enter();
    table_close(&self->table);
    file_close(&self->file);
    input_close(self->bytes);
}

const reader_ops hdf5_reader = {
    .state_size = sizeof(reader),
    .lane_size = sizeof(stretch),
    .open = reader_open,
    .claim = reader_claim,
    .decode = reader_decode,
    .release = reader_release,
    .close = reader_close,
};
