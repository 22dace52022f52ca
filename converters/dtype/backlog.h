/* Keeps batches for a writer whose header needs all of them, first in memory and then in a scratch
 * file. */
#ifndef INTO_CONVERTERS_DTYPE_BACKLOG_H
#define INTO_CONVERTERS_DTYPE_BACKLOG_H

#include "graph/stage.h"

/* Set `job`, and leave the rest zeroed. */
typedef struct backlog {
    job *job;
    uint64_t row_count;
    buffer entries;
    size_t held_bytes;
    uint64_t spilled_bytes;
    bool has_file;
    int descriptor;
} backlog;

/* Some rows of a batch that was kept. */
typedef struct backlog_slice {
    const batch *rows;
    size_t start;
    size_t count;
    uint64_t first_row; /* within the table */
    size_t thread;
    buffer bytes; /* empty, for `encode` to leave its result in */
} backlog_slice;

typedef struct replay {
    const field *schema;
    size_t row_bytes; /* that a row is encoded to, which decides how many make a slice */
    void *context;
    status (*encode)(void *context, backlog_slice *next, error *err); /* any thread; may be NULL */
    status (*write)(void *context, backlog_slice *next, error *err);  /* in order */
} replay;

/* Copies what column_pack() made of a batch. */
MUST_USE status backlog_add(backlog *self, const buffer *packed, size_t row_count, error *err);
MUST_USE status backlog_replay(const backlog *self, const replay *how, error *err);
void backlog_release(backlog *self);

#endif
