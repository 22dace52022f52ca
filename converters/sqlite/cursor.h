/* The rows of a table, view or query, one after another on one connection. */
#ifndef INTO_SQLITE_CURSOR_H
#define INTO_SQLITE_CURSOR_H

#include "converters/sql/statement.h"
#include "converters/sqlite/catalog.h"
#include "converters/sqlite/intake.h"

/* A zeroed cursor may be closed. */
typedef struct cursor {
    database *from; /* borrowed */
    sqlite3_stmt *statement;
    size_t column_count;
    bool ended; /* the statement has, though rows read ahead may be left */

    sqlite3_value **row;
    buffer ahead; /* copies of the first rows' values, so that a query need not run twice */
    size_t ahead_rows;
    size_t ahead_bytes;
    size_t next_ahead;
    database spool;
} cursor;

/* Each describes the columns in `types`, and reads the first rows ahead. `columns` is SQL. */
MUST_USE status cursor_open_table(cursor *self, database *from, const char *name, table_kind kind,
                                  const char *columns, typing *types, error *err);
/* Refuses anything but a statement that only reads. */
MUST_USE status cursor_open_query(cursor *self, database *from, const sql_statement *query,
                                  typing *types, error *err);
/* For the last statement of a script, which may also write. */
MUST_USE status cursor_open_statement(cursor *self, database *from, const sql_statement *last,
                                      typing *types, error *err);

/* Starts a table with rowids over, for just the rows that meet a condition. */
MUST_USE status cursor_restart(cursor *self, const char *table, const char *columns,
                               const char *condition, error *err);

/* Gives the rows that were read ahead, without using them up. */
void cursor_sample(const cursor *self, intake *to);
/* Moves the remaining rows to a scratch file, after which the database is no longer needed. */
MUST_USE status cursor_spool(cursor *self, const endpoint *about, error *err);
/* Gives the next rows until `to` has `size_bytes`. */
MUST_USE status cursor_read(cursor *self, intake *to, size_t size_bytes, error *err);

static inline bool cursor_is_done(const cursor *self) {
    return self->ended && self->next_ahead == self->ahead_rows;
}

void cursor_close(cursor *self);

#endif
