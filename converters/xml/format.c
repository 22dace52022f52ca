#include "converters/rows/rows.h"
#include "converters/text/options.h"

static const option_spec read_options[] = {
    {"namespaces", OPTION_CHOICE, "drop|prefix",
     "whether names keep their prefix, as in dc:title (default drop)"},
    OPTION_NULL,
    OPTION_DECIMAL,
    OPTION_DATE_ORDER,
    OPTION_DATE_FORMAT,
    OPTION_ENCODING,
    {0},
};

static const option_spec write_options[] = {
    {"root-element", OPTION_TEXT, "NAME", "the element around the records (default data)"},
    {"attribute", OPTION_TEXT, "COLUMN", "write this column as an attribute", .repeats = true},
    OPTION_ENCODING,
    {0},
};

static const node xml_node = {
    .name = "xml",
    .kind = NODE_BYTES,
    .summary = "XML: an element for each record",
    .extensions = "xml",
    .item = "element",
    .family = "xml",
    .media_type = "application/xml",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"xml.parse", &xml_node, &fields_node, 90, .module = "xml", .symbol = "xml_reader"},
    {"xml.transcribe", &fields_node, &xml_node, 13, .module = "xml", .symbol = "xml_writer"},
    {"xml.write", &batches_node, &xml_node, 14, .module = "xml", .symbol = "xml_writer"},
    {0},
};

const converter xml_converter = {(const node *const[]){&xml_node, NULL}, edges};
