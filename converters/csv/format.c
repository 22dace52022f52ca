#include "converters/csv/csv.h"
#include "converters/rows/rows.h"
#include "converters/text/options.h"

static const option_spec read_options[] = {
    {"delimiter", OPTION_CHARACTER, "CHAR",
     "the separator; detected among comma, semicolon, tab and bar"},
    {"quote", OPTION_TEXT, "CHAR|none", "the quote character (default \")"},
    {"escape", OPTION_TEXT, "CHAR|none", "what stands before a quote within a field; detected"},
    {"trim", OPTION_FLAG, NULL, "whether spaces around fields are padding; detected"},
    {"comment", OPTION_TEXT, "CHAR|none", "what starts a line to pass over; # is detected"},
    {"header", OPTION_FLAG, NULL, "whether the first row has the names; detected"},
    {"skip-lines", OPTION_COUNT, "N", "lines to pass over above the table; detected"},
    {"skip-rows", OPTION_COUNT, "N", "rows to pass over below the header"},
    {"trailing-separators", OPTION_COUNT, "N",
     "empty fields that may follow the last column; detected"},
    {"empty-rows", OPTION_CHOICE, "keep|drop",
     "rows of bare separators (default: dropped only below the data)"},
    OPTION_NULL,
    OPTION_DECIMAL,
    OPTION_DATE_ORDER,
    OPTION_DATE_FORMAT,
    OPTION_ENCODING,
    {0},
};

static const option_spec write_options[] = {
    {"delimiter", OPTION_CHARACTER, "CHAR", "the separator"},
    {"quote", OPTION_TEXT, "CHAR|none", "the quote character (default \")"},
    {"header", OPTION_FLAG, NULL, "whether to write the names (default yes)"},
    {"line-end", OPTION_CHOICE, "lf|crlf", "what ends a row (default lf)"},

    {"dialect", OPTION_CHOICE, "plain|excel",
     "excel: a byte-order mark, CRLF, and no text that runs as a formula"},
    OPTION_DATE_FORMAT,
    OPTION_ENCODING,
    {0},
};

static const node csv_node = {
    .name = "csv",
    .kind = NODE_BYTES,
    .summary = "comma-separated text, or another separator",
    .extensions = "csv",
    .family = "delimited",
    .has_ranges = true,
    .media_type = "text/csv; charset=utf-8",
    .read_options = read_options,
    .write_options = write_options,
};

const node tsv_node = {
    .name = "tsv",
    .kind = NODE_BYTES,
    .summary = "tab-separated text",
    .extensions = "tsv tab",
    .family = "delimited",
    .has_ranges = true,
    .media_type = "text/tab-separated-values; charset=utf-8",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"csv.scan", &csv_node, &fields_node, 5.5, .reader = &csv_scan_reader},
    {"csv.libcsv", &csv_node, &fields_node, 31, .reader = &csv_libcsv_reader},
    {"csv.transcribe", &fields_node, &csv_node, 5.5, .writer = &csv_writer},
    {"csv.write", &batches_node, &csv_node, 6, .writer = &csv_writer},
    {"tsv.scan", &tsv_node, &fields_node, 5.5, .reader = &csv_scan_reader},
    {"tsv.libcsv", &tsv_node, &fields_node, 31, .reader = &csv_libcsv_reader},
    {"tsv.transcribe", &fields_node, &tsv_node, 5.5, .writer = &csv_writer},
    {"tsv.write", &batches_node, &tsv_node, 6, .writer = &csv_writer},
    {0},
};

const converter csv_converter = {(const node *const[]){&csv_node, &tsv_node, NULL}, edges};
