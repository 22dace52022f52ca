#include "converters/archive/deflate.h"
#include "converters/archive/unpacked_input.h"
#include "graph/stage.h"

static status begin(block_output *self, error *err) {
    /* No name and no time, so that the same table gives the same file. */
    return output_write(self->inner, "\x1F\x8B\x08\0\0\0\0\0\0\x03", 10, err);
}

static status end(block_output *self, error *err) {
    TRY(deflate_end(self->inner, err));
    return output_write(self->inner,
                        (uint32_t[]){self->checksum, (uint32_t)self->base.written_bytes}, 8, err);
}

static status open_output(job *owner, const endpoint *about, output *inner, output **out,
                          error *err) {
    static const frame_ops frame = {begin, deflate_checksum, end,
                                    .output_size = sizeof(block_output)};
    return block_output_open(owner, &about->options, &deflate_encoder, &frame, inner, out, err);
}

static status open_input(job *owner, const endpoint *about, input *inner, input **out, error *err) {
    (void)about;
    return unpacked_input_open(owner, &gzip_decoder, inner, out, err);
}

const layer_ops gzip_layer = {open_input, open_output};
