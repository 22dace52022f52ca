#include "converters/lines/lines.h"
#include "converters/rows/rows.h"
#include "converters/text/options.h"

#define OPTION_LINE_END                                                                            \
    { "line-end", OPTION_CHOICE, "lf|crlf", "what ends a line (default lf)" }
#define OPTION_WIDTHS                                                                              \
    { "widths", OPTION_TEXT, "LIST", "as in 6,20,* or id:6,-2,name:20; else they are found" }
#define OPTIONS_OF_SPELLING                                                                        \
    OPTION_NULL, OPTION_DECIMAL, OPTION_DATE_ORDER, OPTION_DATE_FORMAT, OPTION_ENCODING

static const option_spec lines_read_options[] = {
    {"pattern", OPTION_TEXT, "REGEX",
     "its named groups become columns, and other lines are rejects"},
    {"skip-lines", OPTION_COUNT, "N", "lines to pass over at the start"},
    OPTIONS_OF_SPELLING,
    {0},
};

static const option_spec lines_write_options[] = {OPTION_LINE_END, OPTION_ENCODING, {0}};

static const option_spec fixed_read_options[] = {
    OPTION_WIDTHS,
    {"header", OPTION_FLAG, NULL, "whether the first line has the names; detected"},
    {"skip-lines", OPTION_COUNT, "N", "lines to pass over above the table; detected"},
    OPTIONS_OF_SPELLING,
    {0},
};

static const option_spec fixed_write_options[] = {
    OPTION_WIDTHS,
    {"header", OPTION_FLAG, NULL,
     "whether to write the names (default: unless the widths have them)"},
    OPTION_LINE_END,
    OPTION_ENCODING,
    {0},
};

static const node lines_node = {
    .name = "lines",
    .kind = NODE_BYTES,
    .summary = "plain lines, or a log that a pattern takes apart",
    .aliases = "log",
    .extensions = "log",
    .family = "lines",
    .media_type = "text/plain; charset=utf-8",
    .read_options = lines_read_options,
    .write_options = lines_write_options,
};

static const node fixed_node = {
    .name = "fixed",
    .kind = NODE_BYTES,
    .summary = "text in columns of fixed width",
    .aliases = "fwf",
    .extensions = "fwf",
    .family = "fixed",
    .media_type = "text/plain; charset=utf-8",
    .read_options = fixed_read_options,
    .write_options = fixed_write_options,
};

static const edge edges[] = {
    {"lines.read", &lines_node, &fields_node, 35, .reader = &lines_reader},
    {"lines.write", &batches_node, &lines_node, 40, .writer = &lines_writer},
    {"fixed.read", &fixed_node, &fields_node, 16, .reader = &fixed_reader},
    {"fixed.write", &batches_node, &fixed_node, 34, .writer = &fixed_writer},
    {0},
};

const converter lines_converter = {(const node *const[]){&lines_node, &fixed_node, NULL}, edges};
