#include "converters/hdf5/catalog.h"
#include "converters/hdf5/decode.h"
#include "converters/hdf5/trial.h"
#include "graph/stage.h"

typedef struct reader {
    input *bytes;
    hdf5_file file;
    table table;
    cursor at;
} reader;

static status open_item(table *self, hdf5_file *file, const reading *context, error *err) {
    RELEASED_BY(item_place_release) item_place place = {0};
    const options *given = &context->source->options;
    *self = (table){
        .file = file, .encoding = option_text(given, "encoding", NULL), .pins = context->pins};
    if (option_text(given, "keep-index", NULL))
        self->index = option_flag(given, "keep-index", true) ? INDEX_KEPT : INDEX_DROPPED;
    TRY(catalog_find(file, context->source->item, &place, err));
    return table_open(self, place.parent, place.name, err);
}

static status try_reading(hdf5_file *file, const void *context, error *err) {
    table found;
    TRY(open_item(&found, file, context, err));
    return table_fetch_first(&found, err);
}

static status reader_open(void *state, reading *context, error *err) {
    reader *self = state;
    TRY(input_open_random(context->job, context->input, &self->bytes, err));
    TRY(trial_run(context->job, self->bytes, false, try_reading, context, err));
    TRY(file_open_input(&self->file, context->job, self->bytes, false, err));
    TRY(open_item(&self->table, &self->file, context, err));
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
