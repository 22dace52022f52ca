/* The front of a writer of fixed-width values: gives rows the layout's types, refuses what it
 * cannot hold, and keeps them back while the width of text is open. */
#ifndef INTO_CONVERTERS_DTYPE_PACKER_H
#define INTO_CONVERTERS_DTYPE_PACKER_H

#include "converters/dtype/backlog.h"
#include "converters/dtype/values.h"

#define NOTE_AS_UTC "column '%s' is written in UTC, since the target has no time zones"
#define NOTE_AS_TEXT "column '%s' is written as text, since the target lacks the type %s"

/* The first member of the writer's state, so that the functions below serve as its ops. */
typedef struct packer {
    writing *context;
    dtype layout; /* the writer sets it before packer_start() */
    dtype widest; /* that layout, widened for the rows so far */
    field existing;
    field stored;
    bool by_column; /* the writer takes the lane's `rows` instead of records */
    bool waits;     /* rows go to the backlog; the writer may ask for that */
    backlog backlog;
    uint64_t row_count;
} packer;

typedef struct packer_lane {
    batch rows;
    dtype seen;
    buffer bytes;
} packer_lane;

/* For appending: tells the run of the layout's columns, and lets their text grow if it `widens`. */
MUST_USE status packer_adopt(packer *self, bool widens, error *err);
MUST_USE status packer_start(packer *self, const field *source, error *err);
MUST_USE status packer_encode(void *state, void *lane, batch *rows, error *err);
/* Writes records to the context's output, unless it `waits` or goes `by_column`. */
MUST_USE status packer_write(void *state, void *lane, batch *rows, error *err);
/* Writes the backlog as records of the widest layout. */
MUST_USE status packer_flush(packer *self, error *err);
void packer_release_lane(void *lane);
void packer_release(packer *self);

#endif
