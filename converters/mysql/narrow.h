/* Leaves to the server the dropping of a table's columns and rows: see graph/hints.h. */
#ifndef INTO_MYSQL_NARROW_H
#define INTO_MYSQL_NARROW_H

#include "converters/mysql/decode.h"

/* Appends a SELECT for what the hints leave of the table that `whole` describes; nothing if that is
 * all of it. */
MUST_USE status narrow_table(server *at, const char *table, const decoding *whole,
                             const reading *context, buffer *sql, error *err);

#endif
