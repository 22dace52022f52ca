#include "converters/rows/rows.h"
#include "converters/text/options.h"

static const option_spec read_options[] = {
    {"header", OPTION_FLAG, NULL, "whether the first row has the names; detected"},
    {"hidden", OPTION_FLAG, NULL, "also read what the page hides with display:none"},
    OPTION_NULL,
    OPTION_DECIMAL,
    OPTION_DATE_ORDER,
    OPTION_DATE_FORMAT,
    OPTION_ENCODING,
    {0},
};

static const option_spec write_options[] = {
    {"fragment", OPTION_FLAG, NULL, "write only the table, without a page around it"},
    OPTION_ENCODING,
    {0},
};

static const node html_node = {
    .name = "html",
    .kind = NODE_BYTES,
    .summary = "a table of an HTML page",
    .extensions = "html htm xhtml",
    .item = "table",
    .family = "html",
    .media_type = "text/html; charset=utf-8",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"html.parse", &html_node, &fields_node, 150, .module = "html", .symbol = "html_reader"},
    {"html.transcribe", &fields_node, &html_node, 15, .module = "html", .symbol = "html_writer"},
    {"html.write", &batches_node, &html_node, 15, .module = "html", .symbol = "html_writer"},
    {0},
};

const converter html_converter = {(const node *const[]){&html_node, NULL}, edges};
