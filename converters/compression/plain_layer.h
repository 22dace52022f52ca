/* A layer whose file is nothing but compressed blocks, each of which stands alone. */
#ifndef INTO_CONVERTERS_COMPRESSION_PLAIN_LAYER_H
#define INTO_CONVERTERS_COMPRESSION_PLAIN_LAYER_H

#include "converters/archive/block_output.h"
#include "converters/archive/unpacked_input.h"
#include "graph/stage.h"

/* Defines `const layer_ops name`. */
#define DEFINE_PLAIN_LAYER(name, decoder, encoder)                                                 \
    static status open_input(job *owner, const endpoint *about, input *inner, input **out,         \
                             error *err) {                                                         \
        (void)about;                                                                               \
        return unpacked_input_open(owner, &(decoder), inner, out, err);                            \
    }                                                                                              \
    static status open_output(job *owner, const endpoint *about, output *inner, output **out,      \
                              error *err) {                                                        \
        return block_output_open(owner, &about->options, &(encoder), NULL, inner, out, err);       \
    }                                                                                              \
    const layer_ops name = {open_input, open_output}

#endif
