/* ISA-L unpacks fastest, and libdeflate packs best for its time. */
#include "converters/archive/deflate.h"

#define ZLIB_CONST
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <zlib.h>

#include "core/simd.h"

#define BLOCK_BYTES (512 * KIB)

uint32_t deflate_checksum(uint32_t before, const char *data, size_t size) {
    return crc32_gzip_refl(before, (const unsigned char *)data, size);
}

typedef struct inflater {
    struct inflate_state stream;
    struct isal_gzip_header header;
    bool in_header;
} inflater;

static status start_bare(void *state, const void *argument) {
    (void)argument;
    isal_inflate_init(&((inflater *)state)->stream);
    return STATUS_OK;
}

/* Left to itself, ISA-L 2.30 loses its place in a header that comes in two pieces. */
static status start_gzip(void *state, const void *argument) {
    inflater *self = state;
    TRY(start_bare(state, argument));
    self->stream.crc_flag = ISAL_GZIP_NO_HDR_VER;
    self->header = (struct isal_gzip_header){0};
    self->in_header = true;
    return STATUS_OK;
}

static status inflate_step(void *state, flow *work, bool *ended) {
    inflater *self = state;
    struct inflate_state *stream = &self->stream;
    stream->next_in = (uint8_t *)work->from;
    stream->avail_in = (uint32_t)work->from_size;
    stream->next_out = (uint8_t *)work->to;
    stream->avail_out = (uint32_t)work->to_size;
    int result =
        self->in_header ? isal_read_gzip_header(stream, &self->header) : isal_inflate(stream);
    self->in_header &= result == ISAL_END_INPUT;
    work->from_size = stream->avail_in;
    work->to_size = stream->avail_out;
    *ended = stream->block_state == ISAL_BLOCK_FINISH;
    return result == ISAL_DECOMP_OK || result == ISAL_END_INPUT ? STATUS_OK : STATUS_DATA;
}

const decoder_ops deflate_decoder = {
    .name = "deflate", .state_size = sizeof(inflater), .start = start_bare, .step = inflate_step};

const decoder_ops gzip_decoder = {.name = "gzip",
                                  .state_size = sizeof(inflater),
                                  .magic = "\x1F\x8B",
                                  .padded = true,
                                  .start = start_gzip,
                                  .step = inflate_step};

typedef struct deflater {
    struct libdeflate_compressor *compressor;
    z_stream walker;
    unsigned char discarded[256 * KIB];
} deflater;

static void plan(block_settings *settings) {
    settings->block_bytes = SMALLER(settings->block_bytes, BLOCK_BYTES);
    settings->state_bytes = settings->level < 10 ? MIB : 10 * MIB;
}

static void release(void *state) {
    deflater *self = state;
    libdeflate_free_compressor(self->compressor);
    inflateEnd(&self->walker);
    memory_free(self);
}

/* libdeflate only makes whole streams. A gzip member for each would be valid, but some programs
 * silently stop after the first, and zip has no such thing. So zlib walks the stream to find its
 * last block, which loses its mark, and an empty stored block brings it to a whole byte. */
static bool leave_open(deflater *self, buffer *packed) {
    enum {
        UNUSED_BITS = 7,
        IN_LAST_BLOCK = 64,
        BETWEEN_BLOCKS = 128
    };
    z_stream *walker = &self->walker;
    unsigned char *bytes = (unsigned char *)packed->data;
    inflateReset(walker);
    walker->next_in = bytes;
    walker->avail_in = (uInt)packed->size;
    size_t start_bit = 0;
    size_t end_bit = 0;
    for (bool ended = false; !ended;) {
        walker->next_out = self->discarded;
        walker->avail_out = sizeof self->discarded;
        if (inflate(walker, Z_BLOCK) != Z_OK)
            return false;
        if (!(walker->data_type & BETWEEN_BLOCKS))
            continue;
        start_bit = end_bit;
        end_bit = 8 * walker->total_in - (size_t)(walker->data_type & UNUSED_BITS);
        ended = walker->data_type & IN_LAST_BLOCK;
    }
    bytes[start_bit / 8] &= (unsigned char)~(1U << start_bit % 8);
    bytes[end_bit / 8] &= (unsigned char)low_bits(end_bit % 8);
    packed->size = end_bit / 8 + 1;
    buffer_append_repeated(packed, 0, end_bit % 8 > 5);
    buffer_append(packed, "\0\0\xFF\xFF", 4);
    return !packed->failed;
}

static bool compress_block(void **state, const block_settings *settings, const char *data,
                           size_t size, buffer *to) {
    deflater *self = *state;
    if (!self) {
        *state = self = memory_new(1, sizeof *self);
        if (!self || !(self->compressor = libdeflate_alloc_compressor(settings->level)) ||
            inflateInit2(&self->walker, -MAX_WBITS) != Z_OK)
            return false;
    }
    size_t room = libdeflate_deflate_compress_bound(self->compressor, size);
    if (!buffer_reserve(to, room))
        return false;
    to->size = libdeflate_deflate_compress(self->compressor, data, size, to->data, room);
    return leave_open(self, to);
}

const encoder_ops deflate_encoder = {"gzip and zip", 4, 12, plan, compress_block, release};

status deflate_end(output *to, error *err) {
    /* A last block with the fixed codes and nothing in it. */
    return output_write(to, "\x03\x00", 2, err);
}
