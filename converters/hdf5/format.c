#include "converters/rows/rows.h"
#include "converters/text/options.h"

#define PACKING_OPTIONS                                                                            \
    {"compression", OPTION_CHOICE, "none|gzip|blosc|blosc:lz4|blosc:zstd",                         \
     "of the chunks (none)"},                                                                      \
        {"compression-level", OPTION_COUNT, "N", "1 to 9 (4)"}, {                                  \
        "shuffle", OPTION_FLAG, NULL, "regroup the bytes before compressing them (on)"             \
    }

static const option_spec read_options[] = {
    OPTION_ENCODING,
    {"keep-index", OPTION_FLAG, NULL, "keep pandas' index (unless it only counts the rows)"},
    {0},
};

static const option_spec write_options[] = {
    {"layout", OPTION_CHOICE, "table|columns|array",
     "one compound dataset, a group with a dataset for each column, or one array (table)"},
    PACKING_OPTIONS,
    {0},
};

static const option_spec pandas_options[] = {PACKING_OPTIONS, {0}};

static const node plain_node = {
    .name = "hdf5",
    .kind = NODE_BYTES,
    .summary = "a table, array or group of columns in an HDF5 file",
    .aliases = "h5 pytables",
    .extensions = "h5 hdf5 hdf he5",
    .item = "dataset",
    .keeps_items = true,
    .media_type = "application/x-hdf5",
    .read_options = read_options,
    .write_options = write_options,
};

static const node pandas_node = {
    .name = "hdfstore",
    .kind = NODE_BYTES,
    .summary = "a frame or series of pandas in an HDF5 file",
    .item = "key",
    .keeps_items = true,
    .media_type = "application/x-hdf5",
    .read_options = read_options,
    .write_options = pandas_options,
};

static const edge edges[] = {
    {"hdf5.read", &plain_node, &batches_node, 7.5, .module = "hdf5", .symbol = "hdf5_reader"},
    {"hdf5.write", &batches_node, &plain_node, 13, .module = "hdf5", .symbol = "hdf5_writer"},
    {"hdfstore.read", &pandas_node, &batches_node, 11, .module = "hdf5", .symbol = "hdf5_reader"},
    {"hdfstore.write", &batches_node, &pandas_node, 15, .module = "hdf5", .symbol = "hdf5_writer"},
    {0},
};

const converter hdf5_converter = {(const node *const[]){&plain_node, &pandas_node, NULL}, edges};
