#include <inttypes.h>

#include "converters/npy/objects.h"

typedef struct npy_source {
    unpacker table;
    npy_objects objects;
} npy_source;

static status reader_open(void *state, reading *context, error *err) {
    npy_source *self = state;
    unpacker *table = &self->table;
    npy_header header = {0};
    table->context = context;
    TRY(input_open_random(context->job, context->input, &table->input, err));
    TRY(npy_header_read(&header, context->job, table->input, &table->layout, err));
    table->start_offset = header.size_bytes;
    table->row_count = header.shape.axes[0];
    table->by_column = header.fortran_order;
    TRY(unpacker_start(table, err));
    if (header.has_objects)
        return npy_objects_load(&self->objects, &header, table, err);
    if (header.end_offset < table->input->size_bytes)
        job_note(context->job,
                 "only the first array is read, as in NumPy; %" PRIu64 " bytes follow it",
                 table->input->size_bytes - header.end_offset);
    return STATUS_OK;
}

static status reader_decode(void *state, void *lane, piece *next, error *err) {
    const npy_source *self = state;
    if (!self->objects.values)
        return unpacker_decode(state, lane, next, err);
    TRY(unpacker_prepare(&self->table, lane, next, err));
    return npy_objects_decode(&self->objects, &self->table, lane, err);
}

static void reader_close(void *state) {
    npy_source *self = state;
    npy_objects_release(&self->objects);
    unpacker_close(&self->table);
}

const reader_ops npy_reader = {
    .state_size = sizeof(npy_source),
    .lane_size = sizeof(unpacker_lane),
    .open = reader_open,
    .claim = unpacker_claim,
    .decode = reader_decode,
    .release = unpacker_release_lane,
    .close = reader_close,
};
