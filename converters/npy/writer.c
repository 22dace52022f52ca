/* The header has the number of rows and the width of text. Without text, records go straight to a
 * staged file, whose header is written again at the end. Otherwise they wait in the backlog. */
#include <unistd.h>

#include "converters/dtype/packer.h"
#include "converters/npy/header.h"

typedef struct npy_target {
    packer packer;
    npy_header header;
    input *existing;
    uint64_t old_row_count;
    buffer bytes;
    buffer moved;
} npy_target;

static status writer_open(void *state, writing *context, error *err) {
    npy_target *self = state;
    npy_header *header = &self->header;
    self->packer.context = context;
    if (!context->existing)
        return STATUS_OK;
    TRY(input_open_random(context->job, context->existing, &self->existing, err));
    TRY(npy_header_read(header, context->job, self->existing, &self->packer.layout, err));
    self->old_row_count = header->shape.axes[0];
    const char *obstacle = header->has_objects     ? "Python objects"
                           : header->fortran_order ? "Fortran order"
                           : header->has_titles    ? "titles"
                           : header->end_offset < self->existing->size_bytes
                               ? "more after its array"
                               : NULL;
    if (!obstacle)
        return packer_adopt(&self->packer, true, err);
    error_hint(err, "Write a new file, or use --replace.");
    return FAIL(err, STATUS_UNFIT, "appending to a file with %s is not supported", obstacle);
}

static status check_plain(const field *schema, error *err) {
    for (size_t i = 0; i < schema->child_count; i++) {
        const field *each = &schema->children[i];
        bool is_array = each->type == TYPE_LIST && each->fixed_size;
        if (field_same_type(each, schema->children) &&
            each->fixed_size == schema->children->fixed_size && each->type != TYPE_STRUCT &&
            (!is_array || type_width(each->children->type)))
            continue;
        error_at_column(err, each->name);
        error_hint(err, "Give all columns one flat type with --type, or leave out --plain.");
        return FAIL(err, STATUS_UNFIT, "a plain array cannot hold %s beside %s",
                    type_excerpt(each).text, type_excerpt(schema->children).text);
    }
    return STATUS_OK;
}

static status writer_start(void *state, const field *schema, error *err) {
    npy_target *self = state;
    packer *front = &self->packer;
    front->waits = output_descriptor(front->context->output) < 0;
    if (!self->existing) {
        self->header.is_plain = option_flag(&front->context->target->options, "plain", false);
        TRY(self->header.is_plain ? check_plain(schema, err) : STATUS_OK);
        TRY(dtype_of_field(schema, &front->layout, err));
        bool has_axes = schema->child_count > 1 ||
                        (schema->child_count && front->layout.children->kind == DTYPE_ARRAY);
        self->header.shape.count = self->header.is_plain && has_axes ? 2 : 1;
    }
    return packer_start(front, schema, err);
}

static status copy_old_rows(npy_target *self, error *err) {
    const packer *front = &self->packer;
    size_t narrow = front->layout.size_bytes;
    size_t wide = front->widest.size_bytes;
    for (uint64_t row = 0, count; row < self->old_row_count; row += count) {
        count = SMALLER(self->old_row_count - row, BATCH_BYTES / wide + 1);
        TRY(job_check(front->context->job, err));
        if (!buffer_resize(&self->bytes, count * narrow) ||
            !buffer_resize(&self->moved, count * wide))
            return FAIL_MEMORY(err);
        TRY(input_read_exactly(self->existing, self->header.size_bytes + row * narrow,
                               self->bytes.data, self->bytes.size, err));
        if (wide > narrow) {
            memset(self->moved.data, 0, self->moved.size);
            dtype_move(&front->layout, (strided){self->bytes.data, narrow}, count, &front->widest,
                       (strided){self->moved.data, wide});
        }
        TRY(output_write_buffer(front->context->output, wide > narrow ? &self->moved : &self->bytes,
                                err));
    }
    return STATUS_OK;
}

static status make_header(npy_target *self, error *err) {
    buffer_reset(&self->bytes);
    self->header.shape.axes[0] = self->old_row_count + self->packer.row_count;
    npy_header_write(&self->header, &self->packer.widest, &self->bytes);
    return buffer_status(&self->bytes, err);
}

static status begin(npy_target *self, error *err) {
    output *to = self->packer.context->output;
    if (to->written_bytes)
        return STATUS_OK;
    TRY(make_header(self, err));
    TRY(output_write_buffer(to, &self->bytes, err));
    return copy_old_rows(self, err);
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    npy_target *self = state;
    TRY(self->packer.waits ? STATUS_OK : begin(self, err));
    return packer_write(state, lane, rows, err);
}

/* The columns of a plain array share one width. */
static status level_widths(dtype *row, error *err) {
    dtype level = {0};
    size_t widest_bytes = 0;
    status result = dtype_copy(&level, row, err);
    for (size_t i = 0; i < row->child_count; i++)
        widest_bytes = LARGER(widest_bytes, row->children[i].size_bytes);
    for (size_t i = 0; i < level.child_count; i++)
        level.children[i].size_bytes = widest_bytes;
    result = result ? result : dtype_widen(row, &level, err);
    dtype_release(&level);
    return result;
}

static status writer_finish(void *state, error *err) {
    npy_target *self = state;
    TRY(self->header.is_plain ? level_widths(&self->packer.widest, err) : STATUS_OK);
    TRY(begin(self, err));
    if (self->packer.waits)
        return packer_flush(&self->packer, err);
    TRY(make_header(self, err));
    return pwrite(output_descriptor(self->packer.context->output), self->bytes.data,
                  self->bytes.size, 0) == (ssize_t)self->bytes.size
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot write it");
}

static void writer_close(void *state) {
    npy_target *self = state;
    input_close(self->existing);
    buffer_release(&self->bytes);
    buffer_release(&self->moved);
    packer_release(&self->packer);
}

const writer_ops npy_writer = {
    .state_size = sizeof(npy_target),
    .lane_size = sizeof(packer_lane),
    .holds_back = true,
    .open = writer_open,
    .start = writer_start,
    .encode = packer_encode,
    .write = writer_write,
    .finish = writer_finish,
    .release = packer_release_lane,
    .close = writer_close,
};
