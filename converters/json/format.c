#include "converters/json/json.h"
#include "converters/rows/rows.h"
#include "converters/text/options.h"

static const option_spec read_options[] = {OPTION_DATE_FORMAT, OPTION_ENCODING, {0}};
static const option_spec write_options[] = {OPTION_ENCODING, {0}};

static const node json_node = {
    .name = "json",
    .kind = NODE_BYTES,
    .summary = "a JSON array of records",
    .extensions = "json",
    .item = "path",
    .family = "json",
    .has_ranges = true,
    .read_options = read_options,
    .write_options = write_options,
    .media_type = "application/json",
};

const node jsonl_node = {
    .name = "jsonl",
    .kind = NODE_BYTES,
    .summary = "JSON Lines: a record on each line",
    .aliases = "jsonlines ndjson",
    .extensions = "jsonl ndjson jsonlines",
    .family = "json",
    .has_ranges = true,
    .read_options = read_options,
    .write_options = write_options,
    .media_type = "application/x-ndjson",
};

static const edge edges[] = {
    {"json.scan", &json_node, &fields_node, 11, .reader = &json_reader},
    {"json.transcribe", &fields_node, &json_node, 8, .writer = &json_writer},
    {"json.write", &batches_node, &json_node, 10, .writer = &json_writer},
    {"jsonl.scan", &jsonl_node, &fields_node, 10, .reader = &json_reader},
    {"jsonl.transcribe", &fields_node, &jsonl_node, 8, .writer = &json_writer},
    {"jsonl.write", &batches_node, &jsonl_node, 9.5, .writer = &json_writer},
    {0},
};

const converter json_converter = {(const node *const[]){&json_node, &jsonl_node, NULL}, edges};
