#include "converters/rows/rows.h"
#include "converters/text/options.h"

extern const struct writer_ops markdown_writer;

static const option_spec write_options[] = {OPTION_ENCODING, {0}};

static const node markdown_node = {
    .name = "markdown",
    .kind = NODE_BYTES,
    .summary = "a table in GitHub's Markdown",
    .aliases = "md",
    .extensions = "md markdown",
    .media_type = "text/markdown; charset=utf-8",
    .write_options = write_options,
};

static const edge edges[] = {
    {"markdown.transcribe", &fields_node, &markdown_node, 25, .writer = &markdown_writer},
    {"markdown.write", &batches_node, &markdown_node, 30, .writer = &markdown_writer},
    {0},
};

const converter markdown_converter = {(const node *const[]){&markdown_node, NULL}, edges};
