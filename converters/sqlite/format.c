#include "converters/rows/rows.h"
#include "converters/sql/options.h"

static const option_spec read_options[] = {SQL_QUERY_OPTIONS, STORE_LOCK_TIMEOUT_OPTION, {0}};
static const option_spec write_options[] = {STORE_KEY_OPTIONS, STORE_LOCK_TIMEOUT_OPTION, {0}};

static const node sqlite_node = {
    .name = "sqlite",
    .kind = NODE_STORE,
    .summary = "a table, view or query of a SQLite database",
    .aliases = "sqlite3",
    .extensions = "db sqlite sqlite3 db3",
    .item = "table",
    .slash_before_path = true,
    .module = "sqlite",
    .store_symbol = "sqlite_store",
    .transacts_tables = true,
    .media_type = "application/vnd.sqlite3",
    .read_options = read_options,
    .write_options = write_options,
};

static const edge edges[] = {
    {"sqlite.read", &sqlite_node, &batches_node, 18, .module = "sqlite", .symbol = "sqlite_reader"},
    {"sqlite.write", &batches_node, &sqlite_node, 25, .module = "sqlite",
     .symbol = "sqlite_writer"},
    {"sqlite.write-fields", &fields_node, &sqlite_node, 25, .module = "sqlite",
     .symbol = "sqlite_writer"},
    {0},
};

const converter sqlite_converter = {(const node *const[]){&sqlite_node, NULL}, edges};
