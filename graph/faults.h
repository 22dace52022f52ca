/* What is wrong with single rows of one piece. With --rejects a stage records the fault and goes
 * on, with a null for a bad value, and the run sets those rows aside. Without, it is a failure. */
#ifndef INTO_GRAPH_FAULTS_H
#define INTO_GRAPH_FAULTS_H

#include "core/buffer.h"

#define HINT_REJECTS "To set such rows aside and go on, add --rejects FILE."

/* In the order in which a row's reasons are listed. */
typedef enum fault_kind {
    FAULT_RECORD, /* could not be parsed, so it is no row of the batch */
    FAULT_PRESENCE,
    FAULT_TYPE,
    FAULT_RANGE,
    FAULT_DUPLICATE,
    FAULT_TARGET,
} fault_kind;

/* Where a row stands in a source of text. */
typedef struct row_origin {
    uint64_t line;
    const char *raw;
    size_t raw_size;
} row_origin;

typedef struct row_fault {
    size_t row; /* among the rows that the reader gave; for a record, the row that follows it */
    fault_kind kind;
    size_t column; /* offsets of two strings in the texts */
    size_t reason;
    uint64_t line; /* of a record, whose text is in the texts too */
    size_t raw;
    size_t raw_size;
} row_fault;

/* Zeroed is ready, and tolerates nothing. */
typedef struct faults {
    bool tolerated;
    buffer list;
    buffer texts;
    buffer sources; /* uint32: the reader's row for each row that is left; empty if all are */
    buffer spare;
    /* Set by a reader that can tell, before any row can fail. */
    row_origin (*locate)(void *lane, size_t row);
    void *lane;
} faults;

static inline size_t faults_count(const faults *self) {
    return self->list.size / sizeof(row_fault);
}

static inline row_fault *faults_at(const faults *self, size_t index) {
    return (row_fault *)self->list.data + index;
}

static inline size_t faults_source_row(const faults *self, size_t row) {
    return self->sources.size ? ((const uint32_t *)self->sources.data)[row] : row;
}

/* These take the failure in `err`, and either record and clear it or give it back. For a value,
 * `err` has its row in the batch and its column. */
MUST_USE status faults_add_value(faults *self, fault_kind kind, error *err);
MUST_USE status faults_add_record(faults *self, size_t next_row, row_origin where, error *err);
/* A step that drops or repeats rows tells which it gives, in order. */
MUST_USE status faults_keep_rows(faults *self, const uint32_t *rows, size_t count, error *err);
/* By row, then by kind, then as they were found. */
void faults_sort(faults *self);
/* For a reader that passes on the pieces of another. */
void faults_swap(faults *a, faults *b);
void faults_reset(faults *self, bool tolerated);
void faults_release(faults *self);

#endif
