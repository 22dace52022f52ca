/* A table or query that is to be read: its columns, our types for them, and the SQL for its rows.
 */
#ifndef INTO_POSTGRESQL_SOURCE_H
#define INTO_POSTGRESQL_SOURCE_H

#include "converters/postgresql/catalog.h"
#include "graph/stage.h"

/* Leaves the server only the plans that give a table's rows in the order of its pages. */
#define ORDER_SETTINGS                                                                             \
    "SET LOCAL enable_indexscan = off; SET LOCAL enable_indexonlyscan = off; "                     \
    "SET LOCAL max_parallel_workers_per_gather = 0"

/* A zeroed source may be closed. */
typedef struct source {
    const endpoint *about;
    connection *in;
    relation table; /* its `kind` is 0 for a query */
    sql_statement query;
    attributes columns;

    buffer from;      /* what follows FROM; it names the columns c0, c1 and so on */
    buffer list;      /* what follows SELECT; empty if the columns come as they are */
    buffer where;     /* what follows WHERE; empty for all rows */
    bool is_narrowed; /* `from` has more columns than are read */
    bool as_given;    /* the query cannot stand within another, so it is run by itself */
    bool as_text;     /* and its values all come as text */
    bool is_fenced;   /* a savepoint makes the session read-only until the source is closed */
    field schema;
    wire_kind *kinds; /* how each column arrives */
} source;

/* Connects, locks what will be read, and sets `columns`. */
MUST_USE status source_open(source *self, job *owner, const endpoint *about, error *err);
/* Sets `schema` and `kinds`, and asks for text where we have no type. Where the declared type
 * leaves ours open, the server looks through the values first. `pins` may be NULL. */
MUST_USE status source_choose_types(source *self, const field *pins, error *err);
/* Sets `schema` by the declared types alone, for rows that are passed on unread. */
MUST_USE status source_keep_types(source *self, error *err);
/* These follow the reader's hints for a table: before its types are chosen, and after. */
MUST_USE status source_drop_columns(source *self, const reading *context, error *err);
MUST_USE status source_drop_rows(source *self, const reading *context, error *err);
/* Appends the SELECT for all rows. */
void source_append_select(source *self, buffer *sql);
/* Gives up the locks, once all rows are read. */
MUST_USE status source_finish(source *self, error *err);
void source_close(source *self);

#endif
