#include "converters/dtype/options.h"
#include "converters/rows/rows.h"
#include "converters/text/options.h"

static const option_spec read_options[] = {OPTION_ENCODING, {0}};

static const option_spec write_options[] = {
    {"compression", OPTION_CHOICE, "none|lz4|blosclz|zlib|zstd", "Blosc's compressor (lz4)"},
    {"compression-level", OPTION_COUNT, "N", "1 to 9 (5)"},
    {"plain", OPTION_FLAG, NULL, "write one column as a carray, not as a ctable"},
    OPTION_FILL_NULLS,
    {0},
};

static const node bcolz_node = {
    .name = "bcolz",
    .kind = NODE_STORE,
    .summary = "a bcolz folder: a ctable or a carray",
    .extensions = "bcolz",
    .folder_marks = "__rootdirs__ meta/storage",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"bcolz.read", &bcolz_node, &batches_node, 10, .module = "bcolz", .symbol = "bcolz_reader"},
    {"bcolz.write", &batches_node, &bcolz_node, 20, .module = "bcolz", .symbol = "bcolz_writer"},
    {0},
};

const converter bcolz_converter = {(const node *const[]){&bcolz_node, NULL}, edges};
