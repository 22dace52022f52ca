#include "converters/parquet/write/options.h"
#include "converters/rows/rows.h"

static const node parquet_node = {
    .name = "parquet",
    .kind = NODE_BYTES,
    .summary = "Apache Parquet",
    .extensions = "parquet parq pq",
    .has_ranges = true,
    .media_type = "application/vnd.apache.parquet",
    .write_options = parquet_write_options,
};

static const edge edges[] = {
    {"parquet.read", &parquet_node, &batches_node, 5.5, .module = "parquet",
     .symbol = "parquet_reader"},
    {"parquet.write", &batches_node, &parquet_node, 8.5, .module = "parquet",
     .symbol = "parquet_writer"},
    {0},
};

const converter parquet_converter = {(const node *const[]){&parquet_node, NULL}, edges};
