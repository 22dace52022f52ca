#include "converters/rows/rows.h"
#include "converters/sql/options.h"
#include "graph/run.h"

static const option_spec read_options[] = {
    SQL_QUERY_OPTIONS,
    {"zero-dates", OPTION_CHOICE, "error|null", "what becomes of dates such as 0000-00-00 (error)"},
    STORE_TIMEOUT_OPTIONS,
    {0},
};
static const option_spec write_options[] = {
    STORE_KEY_OPTIONS,
    {"zoned-as", OPTION_CHOICE, "timestamp|datetime",
     "the type for times with a zone; datetime holds them in UTC (timestamp)"},
    STORE_TIMEOUT_OPTIONS,
    {0},
};

static const node mysql_node = {
    .name = "mysql",
    .kind = NODE_STORE,
    .summary = "a table, view or query of a MySQL or MariaDB database",
    .aliases = "mariadb",
    .item = "table",
    .on_server = true,
    .module = "mysql",
    .store_symbol = "mysql_store",
    .read_options = read_options,
    .write_options = write_options,
};

static status check_load(const run *request, error *err) {
    return request->mode == IF_EXISTS_UPSERT
               ? FAIL(err, STATUS_UNIMPLEMENTED, "LOAD DATA cannot update rows")
               : STATUS_OK;
}

static const edge edges[] = {
    {"mysql.read", &mysql_node, &batches_node, 60, .module = "mysql", .symbol = "mysql_reader"},
    {"mysql.load", &batches_node, &mysql_node, 250, .module = "mysql", .symbol = "mysql_loader",
     .check = check_load},
    {"mysql.insert", &batches_node, &mysql_node, 320, .module = "mysql",
     .symbol = "mysql_inserter"},
    {0},
};

const converter mysql_converter = {(const node *const[]){&mysql_node, NULL}, edges};
