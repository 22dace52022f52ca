#include "converters/dtype/options.h"
#include "converters/rows/rows.h"
#include "converters/text/options.h"

#define OPTION_LAYOUT                                                                              \
    {                                                                                              \
        "struct", OPTION_TEXT, "LAYOUT",                                                           \
            "a record, in the notation of Python's struct, such as '<i10sif'"                      \
    }
#define OPTION_NAMES                                                                               \
    {                                                                                              \
        "fields", OPTION_TEXT, "A,B,...", "the names of the record's values, in order",            \
            .repeats = true                                                                        \
    }

static const option_spec read_options[] = {
    OPTION_LAYOUT,
    OPTION_NAMES,
    {"skip-bytes", OPTION_SIZE, "SIZE", "the size of a header before the first record"},
    OPTION_ENCODING,
    {0},
};

static const option_spec write_options[] = {OPTION_LAYOUT, OPTION_NAMES, OPTION_FILL_NULLS, {0}};

static const node records_node = {
    .name = "records",
    .kind = NODE_BYTES,
    .summary = "binary records of one layout",
    .media_type = "application/octet-stream",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"records.read", &records_node, &batches_node, 3, .module = "records",
     .symbol = "records_reader"},
    {"records.write", &batches_node, &records_node, 5, .module = "records",
     .symbol = "records_writer"},
    {0},
};

const converter records_converter = {(const node *const[]){&records_node, NULL}, edges};
