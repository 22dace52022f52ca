#include "converters/rows/rows.h"
#include "converters/sql/options.h"
#include "graph/run.h"

#define CONNECTIONS_OPTION                                                                         \
    {                                                                                              \
        "connections", OPTION_COUNT, "N",                                                          \
            "how many connections may share a table (--threads, up to 4)"                          \
    }

static const option_spec read_options[] = {
    SQL_QUERY_OPTIONS, CONNECTIONS_OPTION, STORE_TIMEOUT_OPTIONS, {0}};
static const option_spec write_options[] = {
    STORE_KEY_OPTIONS, CONNECTIONS_OPTION, STORE_TIMEOUT_OPTIONS, {0}};

static const node postgresql_node = {
    .name = "postgresql",
    .kind = NODE_STORE,
    .summary = "a table, view or query of a PostgreSQL database",
    .aliases = "postgres",
    .item = "table",
    .on_server = true,
    .module = "postgresql",
    .store_symbol = "postgresql_store",
    .transacts_tables = true,
    .read_options = read_options,
    .write_options = write_options,
};

static status check_relay(const run *self, error *err) {
    const endpoint *source = self->source;
    if (option_text(&source->options, "param", NULL) ||
        (source->session && option_text(&source->options, "query", NULL)))
        return FAIL(err, STATUS_UNIMPLEMENTED,
                    "COPY cannot run a script, or a query with bound values");
    return STATUS_OK;
}

static const edge edges[] = {
    {"postgresql.read", &postgresql_node, &batches_node, 47, .module = "postgresql",
     .symbol = "postgresql_reader"},
    {"postgresql.write", &batches_node, &postgresql_node, 70, .module = "postgresql",
     .symbol = "postgresql_writer"},
    {"postgresql.write-fields", &fields_node, &postgresql_node, 70, .module = "postgresql",
     .symbol = "postgresql_writer"},
    {"postgresql.relay", &postgresql_node, &postgresql_node, 100, .module = "postgresql",
     .symbol = "postgresql_relay", .check = check_relay},
    {0},
};

const converter postgresql_converter = {(const node *const[]){&postgresql_node, NULL}, edges};
