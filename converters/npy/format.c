#include "converters/dtype/options.h"
#include "converters/rows/rows.h"
#include "converters/text/options.h"

static const option_spec read_options[] = {OPTION_ENCODING, {0}};

static const option_spec write_options[] = {
    {"plain", OPTION_FLAG, NULL, "write columns of one type as an array without names"},
    OPTION_FILL_NULLS,
    {0},
};

static const node npy_node = {
    .name = "npy",
    .kind = NODE_BYTES,
    .summary = "NumPy array, plain or structured",
    .aliases = "numpy",
    .extensions = "npy",
    .media_type = "application/x-npy",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"npy.read", &npy_node, &batches_node, 5, .module = "npy", .symbol = "npy_reader"},
    {"npy.write", &batches_node, &npy_node, 14, .module = "npy", .symbol = "npy_writer"},
    {0},
};

const converter npy_converter = {(const node *const[]){&npy_node, NULL}, edges};
