#include <inttypes.h>

#include "converters/dtype/packer.h"
#include "converters/dtype/unpacker.h"
#include "converters/records/layout.h"

static status check_whole(uint64_t size_bytes, const dtype *layout, error *err) {
    uint64_t rest = size_bytes % layout->size_bytes;
    if (!rest)
        return STATUS_OK;
    error_hint(err, "It is cut short, has a header, or has another layout. Without one of =<>! in "
                    "front, a layout aligns its values.");
    return FAIL(err, STATUS_DATA,
                "after %" PRIu64 " records of %zu bytes, it ends with %" PRIu64 " more",
                size_bytes / layout->size_bytes, layout->size_bytes, rest);
}

static status reader_open(void *state, reading *context, error *err) {
    unpacker *self = state;
    self->context = context;
    self->start_offset = option_number(&context->source->options, "skip-bytes", 0);
    TRY(record_layout(&context->source->options, &self->layout, err));
    TRY(input_open_random(context->job, context->input, &self->input, err));
    if (self->start_offset > self->input->size_bytes)
        return FAIL(err, STATUS_DATA, "it is shorter than --skip-bytes");
    uint64_t size_bytes = self->input->size_bytes - self->start_offset;
    TRY(check_whole(size_bytes, &self->layout, err));
    self->row_count = size_bytes / self->layout.size_bytes;
    return unpacker_start(self, err);
}

const reader_ops records_reader = {
    .state_size = sizeof(unpacker),
    .lane_size = sizeof(unpacker_lane),
    .open = reader_open,
    .claim = unpacker_claim,
    .decode = unpacker_decode,
    .release = unpacker_release_lane,
    .close = unpacker_close,
};

typedef struct record_writer {
    packer packer;
    input *existing; /* until it is copied */
} record_writer;

static status writer_open(void *state, writing *context, error *err) {
    record_writer *self = state;
    dtype *layout = &self->packer.layout;
    self->packer.context = context;
    TRY(record_layout(&context->target->options, layout, err));
    if (context->existing) {
        TRY(input_open_random(context->job, context->existing, &self->existing, err));
        TRY(check_whole(self->existing->size_bytes, layout, err));
    }
    return option_text(&context->target->options, "fields", NULL)
               ? packer_adopt(&self->packer, false, err)
               : STATUS_OK;
}

static status writer_start(void *state, const field *schema, error *err) {
    packer *self = state;
    size_t count = self->layout.child_count;
    bool by_position = !self->context->existing_schema;
    if (by_position && schema->child_count != count) {
        error_hint(err, "Choose the columns and their order with --columns.");
        return FAIL(err, STATUS_UNFIT, "the layout has %zu value%s, but the table has %zu column%s",
                    count, plural(count), schema->child_count, plural(schema->child_count));
    }
    for (size_t i = 0; by_position && i < count; i++) {
        const char *name = schema->children[i].name;
        TRY(dtype_rename(&self->layout.children[i], name, strlen(name), err));
    }
    return packer_start(self, schema, err);
}

static status copy_existing(void *state, error *err) {
    record_writer *self = state;
    const writing *context = self->packer.context;
    if (self->existing)
        TRY(output_copy(context->job, context->output, self->existing, self->existing->size_bytes,
                        err));
    input_close(self->existing);
    self->existing = NULL;
    return STATUS_OK;
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    TRY(copy_existing(state, err));
    return packer_write(state, lane, rows, err);
}

static void writer_close(void *state) {
    record_writer *self = state;
    input_close(self->existing);
    packer_release(&self->packer);
}

const writer_ops records_writer = {
    .state_size = sizeof(record_writer),
    .lane_size = sizeof(packer_lane),
    .open = writer_open,
    .start = writer_start,
    .encode = packer_encode,
    .write = writer_write,
    .finish = copy_existing,
    .release = packer_release_lane,
    .close = writer_close,
};
