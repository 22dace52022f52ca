/* Reads a table on every core: each thread has a connection, and takes ranges of rowids. */
#ifndef INTO_SQLITE_RANGES_H
#define INTO_SQLITE_RANGES_H

#include "converters/sqlite/database.h"
#include "converters/sqlite/intake.h"

typedef struct range {
    int64_t first;
    int64_t last;
} range;

/* A zeroed one may be closed. */
typedef struct ranges {
    struct scanner *scanners;
    size_t count; /* 0 if the table is not read this way */
    range whole;
    int64_t next;
    size_t rows_each;
    bool sparse; /* rowids have such gaps that rows must be counted to cut a range */
    bool ended;
} ranges;

/* Starts a transaction on `main`, and opens connections that see just what it sees. If writers
 * leave no pause for that, `count` stays 0. */
MUST_USE status ranges_begin(ranges *self, database *main, const endpoint *about, const char *path,
                             error *err);
/* Cuts a table that has rows into ranges of about `size_bytes`, the same way on every pass. If
 * its columns hide the rowid or its rows are larger than that, `count` becomes 0. Only
 * the rows that meet `condition` are read; it is SQL, and may be empty. */
MUST_USE status ranges_plan(ranges *self, const char *table, const field *schema,
                            const char *condition, size_t row_bytes, size_t size_bytes,
                            uint64_t file_bytes, error *err);
/* One at a time, until `ended`. `progress` is the share of the table that is claimed by now. */
MUST_USE status ranges_claim(ranges *self, range *out, double *progress, error *err);
/* Any thread. Rows past `limit_bytes` are discarded, which `overflowed` tells. */
MUST_USE status ranges_read(ranges *self, range part, intake *to, size_t limit_bytes,
                            bool *overflowed, error *err);
void ranges_close(ranges *self);

#endif
