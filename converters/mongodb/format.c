#include "converters/mongodb/bson/documents.h"
#include "converters/rows/rows.h"
#include "graph/run.h"
#include "graph/store.h"

#define DOCUMENT_READ_OPTIONS                                                                      \
    {"extended-json", OPTION_FLAG, NULL, "give the types that JSON lacks as Extended JSON"}, {     \
        "json-mode", OPTION_CHOICE, "relaxed|canonical",                                           \
            "the same, in this mode (default relaxed)"                                             \
    }
#define DOCUMENT_WRITE_OPTIONS                                                                     \
    {"extended-json", OPTION_FLAG, NULL,                                                           \
     "take objects such as {\"$oid\": ...} as BSON's own types"},                                  \
    {                                                                                              \
        "omit-nulls", OPTION_FLAG, NULL, "leave out the fields that are null"                      \
    }

static const option_spec dump_read_options[] = {DOCUMENT_READ_OPTIONS, {0}};
static const option_spec dump_write_options[] = {DOCUMENT_WRITE_OPTIONS, {0}};

static const option_spec read_options[] = {
    {"query", OPTION_TEXT, "JSON", "a filter, or an array of the stages of a pipeline"},
    {"projection", OPTION_TEXT, "JSON", "the fields that the server is to send"},
    {"sort", OPTION_TEXT, "JSON", "the order in which it is to send the documents"},
    DOCUMENT_READ_OPTIONS,
    STORE_TIMEOUT_OPTIONS,
    {0},
};

static const option_spec write_options[] = {
    STORE_KEY_OPTIONS, DOCUMENT_WRITE_OPTIONS, STORE_TIMEOUT_OPTIONS, {0}};

static const node mongodb_node = {
    .name = "mongodb",
    .kind = NODE_STORE,
    .summary = "a collection of a MongoDB database",
    .aliases = "mongo",
    .item = "collection",
    .on_server = true,
    .module = "mongodb",
    .store_symbol = "mongodb_store",
    .read_options = read_options,
    .write_options = write_options,
};

static const node dump_node = {
    .name = "bson",
    .kind = NODE_BYTES,
    .summary = "BSON documents, as mongodump writes them",
    .extensions = "bson",
    .media_type = "application/bson",
    .read_options = dump_read_options,
    .write_options = dump_write_options,
};

static const node documents_node = {
    .name = "documents", .kind = NODE_ROWS, .summary = "whole BSON documents, byte for byte"};

bool holds_documents(const node *format) {
    return format == &mongodb_node || format == &dump_node;
}

bool passes_documents(const run *plan) {
    for (size_t i = 0; i < plan->route.count; i++)
        if (plan->route.edges[i]->to == &documents_node)
            return true;
    return false;
}

static status check_raw(const run *plan, error *err) {
    const options *reads = &plan->source->options;
    const options *writes = &plan->target->options;
    bool changes = plan->step_count || option_flag(reads, "extended-json", false) ||
                   option_text(reads, "json-mode", NULL) ||
                   option_flag(writes, "omit-nulls", false) ||
                   option_text(writes, "extended-json", NULL);
    return changes ? FAIL(err, STATUS_UNIMPLEMENTED, "the request changes the documents")
                   : STATUS_OK;
}

static const edge edges[] = {
    {"bson.read", &dump_node, &batches_node, 13, .reader = &dump_reader},
    {"bson.read-raw", &dump_node, &documents_node, 5, .reader = &dump_raw_reader,
     .check = check_raw},
    {"bson.write", &batches_node, &dump_node, 8, .writer = &dump_writer},
    {"bson.write-raw", &documents_node, &dump_node, 6.5, .writer = &dump_writer},
    {"mongodb.read", &mongodb_node, &batches_node, 60, .module = "mongodb",
     .symbol = "mongodb_reader"},
    {"mongodb.read-raw", &mongodb_node, &documents_node, 50, .module = "mongodb",
     .symbol = "mongodb_raw_reader", .check = check_raw},
    {"mongodb.write", &batches_node, &mongodb_node, 580, .module = "mongodb",
     .symbol = "mongodb_writer"},
    {"mongodb.write-raw", &documents_node, &mongodb_node, 570, .module = "mongodb",
     .symbol = "mongodb_writer"},
    {0},
};

const converter mongodb_converter = {
    (const node *const[]){&mongodb_node, &dump_node, &documents_node, NULL}, edges};
