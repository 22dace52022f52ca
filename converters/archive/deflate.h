/* DEFLATE, which gzip and zip share. */
#ifndef INTO_CONVERTERS_ARCHIVE_DEFLATE_H
#define INTO_CONVERTERS_ARCHIVE_DEFLATE_H

#include "converters/archive/block_output.h"
#include "converters/codec/decoding.h"

extern const decoder_ops deflate_decoder; /* a bare stream */
extern const decoder_ops gzip_decoder;

/* Its blocks join into one stream, which deflate_end() closes. */
extern const encoder_ops deflate_encoder;
MUST_USE status deflate_end(output *to, error *err);

uint32_t deflate_checksum(uint32_t before, const char *data, size_t size);

#endif
