#include "converters/arrow/process.h"
#include "converters/rows/rows.h"

static const option_spec write_options[] = {
    {"compression", OPTION_CHOICE, "none|lz4|zstd", "how the buffers are compressed (none)"},
    {"compression-level", OPTION_COUNT, "N", "1 to 12 for lz4, 1 to 22 for zstd (1)"},
    {0},
};

static const node file_node = {
    .name = "arrow",
    .kind = NODE_BYTES,
    .summary = "Arrow IPC file, also called Feather",
    .aliases = "feather ipc",
    .extensions = "arrow feather ipc",
    .media_type = "application/vnd.apache.arrow.file",
    .write_options = write_options,
};

static const node stream_node = {
    .name = "arrows",
    .kind = NODE_BYTES,
    .summary = "Arrow IPC stream",
    .extensions = "arrows",
    .media_type = "application/vnd.apache.arrow.stream",
    .write_options = write_options,
};

const node array_stream_node = {.name = "arrow-arrays",
                                .kind = NODE_STORE,
                                .summary = "an ArrowArrayStream, in the library",
                                .read_once = true};
const node array_table_node = {.name = "arrow-table",
                               .kind = NODE_STORE,
                               .summary = "all arrays at once, in the library",
                               .in_memory = true};

static const edge edges[] = {
    {"arrow-arrays.read", &array_stream_node, &batches_node, 2, .module = "arrow",
     .symbol = "array_reader_ops"},
    {"arrow-arrays.write", &batches_node, &array_stream_node, 2, .module = "arrow",
     .symbol = "array_writer_ops"},
    {"arrow-table.write", &batches_node, &array_table_node, 2, .module = "arrow",
     .symbol = "array_writer_ops"},
    {"arrow.read", &file_node, &batches_node, 3, .module = "arrow", .symbol = "arrow_reader_ops"},
    {"arrow.write", &batches_node, &file_node, 4.5, .module = "arrow",
     .symbol = "arrow_writer_ops"},
    {"arrows.read", &stream_node, &batches_node, 3, .module = "arrow",
     .symbol = "arrow_reader_ops"},
    {"arrows.write", &batches_node, &stream_node, 4.5, .module = "arrow",
     .symbol = "arrow_writer_ops"},
    {0},
};

const converter arrow_converter = {
    (const node *const[]){&file_node, &stream_node, &array_stream_node, &array_table_node, NULL},
    edges};
