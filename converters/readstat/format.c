#include "converters/rows/rows.h"

#define READ_OPTIONS                                                                               \
    {"encoding", OPTION_TEXT, "NAME", "as iconv knows it (default: what the file says)"}, {        \
        "dates", OPTION_FLAG, NULL,                                                                \
            "read numbers that are shown as dates or times as such (default yes)"                  \
    }
#define OPTION_LABELS                                                                              \
    { "value-labels", OPTION_FLAG, NULL, "read labelled values as their labels" }
#define OPTION_TRIM                                                                                \
    {                                                                                              \
        "trim-spaces", OPTION_FLAG, NULL,                                                          \
            "drop spaces at the end of text, which the format cannot hold"                         \
    }

static const option_spec sas_options[] = {READ_OPTIONS, {0}};
static const option_spec stata_options[] = {READ_OPTIONS, OPTION_LABELS, {0}};
static const option_spec spss_options[] = {
    READ_OPTIONS,
    OPTION_LABELS,
    {"user-missing", OPTION_FLAG, NULL, "keep values that are declared to be missing, such as 99"},
    {0},
};

static const option_spec xpt_write_options[] = {
    {"transport-version", OPTION_CHOICE, "5|8", "default: 5 if the names and the text fit it"},
    OPTION_TRIM,
    {0},
};

static const option_spec sav_write_options[] = {
    {"fill-nulls", OPTION_FLAG, NULL, "write a null among text as empty text"},
    OPTION_TRIM,
    {0},
};

static const node sas7bdat_node = {
    .name = "sas7bdat",
    .kind = NODE_BYTES,
    .summary = "SAS data set",
    .aliases = "sas",
    .extensions = "sas7bdat",
    .media_type = "application/x-sas-data",
    .read_options = sas_options,
};

static const node xpt_node = {
    .name = "xpt",
    .kind = NODE_BYTES,
    .summary = "SAS transport file",
    .aliases = "xport",
    .extensions = "xpt xport xpt5 xpt8",
    .media_type = "application/x-sas-xport",
    .read_options = sas_options,
    .write_options = xpt_write_options,
};

static const node dta_node = {
    .name = "dta",
    .kind = NODE_BYTES,
    .summary = "Stata data set",
    .aliases = "stata",
    .extensions = "dta",
    .media_type = "application/x-stata-dta",
    .read_options = stata_options,
};

static const node sav_node = {
    .name = "sav",
    .kind = NODE_BYTES,
    .summary = "SPSS system file",
    .aliases = "spss",
    .extensions = "sav",
    .media_type = "application/x-spss-sav",
    .read_options = spss_options,
    .write_options = sav_write_options,
};

static const node zsav_node = {
    .name = "zsav",
    .kind = NODE_BYTES,
    .summary = "SPSS system file, compressed with zlib",
    .extensions = "zsav",
    .read_options = spss_options,
};

static const node por_node = {
    .name = "por",
    .kind = NODE_BYTES,
    .summary = "SPSS portable file",
    .extensions = "por",
    .media_type = "application/x-spss-por",
    .read_options = spss_options,
};

#define READS .module = "readstat", .symbol = "statistics_reader"
#define WRITES .module = "readstat", .symbol = "statistics_writer"

static const edge edges[] = {
    {"sas7bdat.read", &sas7bdat_node, &batches_node, 18, READS},
    {"xpt.read", &xpt_node, &batches_node, 5, READS},
    {"xpt.write", &batches_node, &xpt_node, 39, WRITES},
    {"dta.read", &dta_node, &batches_node, 3, READS},
    {"dta.write", &batches_node, &dta_node, 18, WRITES},
    {"sav.read", &sav_node, &batches_node, 18, READS},
    {"sav.write", &batches_node, &sav_node, 22, WRITES},
    {"zsav.read", &zsav_node, &batches_node, 50, READS},
    {"por.read", &por_node, &batches_node, 300, READS},
    {0},
};

const converter readstat_converter = {(const node *const[]){&sas7bdat_node, &xpt_node, &dta_node,
                                                            &sav_node, &zsav_node, &por_node, NULL},
                                      edges};
