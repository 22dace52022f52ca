#include "converters/rows/rows.h"
#include "converters/text/options.h"

static const option_spec read_options[] = {
    {"range", OPTION_TEXT, "B3:F100", "the cells to read; B:F and B3 leave ends open"},
    {"header", OPTION_FLAG, NULL, "whether the first row has the names; detected"},
    {"skip-lines", OPTION_COUNT, "N", "rows to pass over above the table; detected"},
    {"skip-rows", OPTION_COUNT, "N", "rows to pass over below the header"},
    {"empty-rows", OPTION_CHOICE, "keep|drop",
     "rows without values (default: kept within the data, if they have cells)"},
    {"merged-cells", OPTION_CHOICE, "first|fill",
     "fill: every cell of a merged range gets its value"},
    {"error-cells", OPTION_CHOICE, "text|null", "what #DIV/0! and its like become (default text)"},
    {"text-cells", OPTION_CHOICE, "keep|infer",
     "infer: a column of text cells gets the type that they spell"},
    OPTION_NULL,
    OPTION_DATE_ORDER,
    OPTION_DATE_FORMAT,
    {0},
};

static const option_spec write_options[] = {
    {"header", OPTION_FLAG, NULL, "whether to write the names (default yes)"},
    {0},
};

/* Files named .xls come here so that the refusal can say what they are. */
static const node xlsx_node = {
    .name = "xlsx",
    .kind = NODE_BYTES,
    .summary = "Excel workbook, but not the old binary kind",
    .aliases = "excel",
    .extensions = "xlsx xlsm xls",
    .item = "sheet",
    .keeps_items = true,
    .family = "workbook",
    .media_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"xlsx.read", &xlsx_node, &fields_node, 60, .module = "xlsx", .symbol = "xlsx_reader"},
    {"xlsx.write", &batches_node, &xlsx_node, 610, .module = "xlsxwriter", .symbol = "xlsx_writer"},
    {0},
};

const converter xlsx_converter = {(const node *const[]){&xlsx_node, NULL}, edges};
