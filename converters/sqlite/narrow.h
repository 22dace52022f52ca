/* Leaves to SQLite the dropping of columns and rows of a table with rowids: see graph/hints.h. */
#ifndef INTO_SQLITE_NARROW_H
#define INTO_SQLITE_NARROW_H

#include "converters/sqlite/database.h"
#include "graph/stage.h"

/* Appends what follows SELECT; nothing if a column has no name, and so the table is read whole. */
MUST_USE status narrow_columns(database *from, const char *table, const reading *context,
                               buffer *sql, error *err);
/* Appends what follows WHERE, or nothing. `schema` may be a guess. */
MUST_USE status narrow_rows(const reading *context, const field *schema, buffer *sql, error *err);

#endif
