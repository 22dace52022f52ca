#include "graph/graph.h"

#define LEVELS(range)                                                                              \
    .write_options = (const option_spec[]) {                                                       \
        {"compression-level", OPTION_COUNT, "N", range}, {                                         \
            0                                                                                      \
        }                                                                                          \
    }

static const node gzip_node = {.name = "gzip",
                               .kind = NODE_LAYER,
                               .summary = "gzip compression",
                               .aliases = "gz",
                               .extensions = "gz gzip",
                               .media_type = "application/gzip",
                               LEVELS("1, fastest, to 12, smallest (4)")};
static const node zstd_node = {.name = "zstd",
                               .kind = NODE_LAYER,
                               .summary = "Zstandard compression",
                               .aliases = "zst",
                               .extensions = "zst zstd",
                               .media_type = "application/zstd",
                               LEVELS("1, fastest, to 22, smallest (3)")};
static const node lz4_node = {.name = "lz4",
                              .kind = NODE_LAYER,
                              .summary = "LZ4 compression",
                              .extensions = "lz4",
                              .media_type = "application/x-lz4",
                              LEVELS("1, fastest, to 12, smallest (1)")};
static const node bzip2_node = {.name = "bzip2",
                                .kind = NODE_LAYER,
                                .summary = "bzip2 compression",
                                .aliases = "bz2",
                                .extensions = "bz2",
                                .media_type = "application/x-bzip2",
                                LEVELS("1 to 9, smallest (9)")};
static const node xz_node = {.name = "xz",
                             .kind = NODE_LAYER,
                             .summary = "xz compression",
                             .extensions = "xz",
                             .media_type = "application/x-xz",
                             LEVELS("1, fastest, to 9, smallest (6)")};
static const node zip_node = {.name = "zip",
                              .kind = NODE_LAYER,
                              .summary = "a file in a zip archive",
                              .extensions = "zip",
                              .item = "member",
                              .media_type = "application/zip",
                              LEVELS("1, fastest, to 12, smallest (4)")};

static const edge edges[] = {
    {"gzip.read", &gzip_node, NULL, 9, .module = "gzip", .symbol = "gzip_layer"},
    {"gzip.write", NULL, &gzip_node, 95, .module = "gzip", .symbol = "gzip_layer"},
    {"zstd.read", &zstd_node, NULL, 7, .module = "zstd", .symbol = "zstd_layer"},
    {"zstd.write", NULL, &zstd_node, 39, .module = "zstd", .symbol = "zstd_layer"},
    {"lz4.read", &lz4_node, NULL, 3, .module = "lz4", .symbol = "lz4_layer"},
    {"lz4.write", NULL, &lz4_node, 12, .module = "lz4", .symbol = "lz4_layer"},
    {"bzip2.read", &bzip2_node, NULL, 300, .module = "bzip2", .symbol = "bzip2_layer"},
    {"bzip2.write", NULL, &bzip2_node, 400, .module = "bzip2", .symbol = "bzip2_layer"},
    {"xz.read", &xz_node, NULL, 130, .module = "xz", .symbol = "xz_layer"},
    {"xz.write", NULL, &xz_node, 3000, .module = "xz", .symbol = "xz_layer"},
    {"zip.read", &zip_node, NULL, 9, .module = "gzip", .symbol = "zip_layer"},
    {"zip.write", NULL, &zip_node, 95, .module = "gzip", .symbol = "zip_layer"},
    {0},
};

const converter compression_converter = {(const node *const[]){&gzip_node, &zstd_node, &lz4_node,
                                                               &bzip2_node, &xz_node, &zip_node,
                                                               NULL},
                                         edges};
