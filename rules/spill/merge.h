/* Reads a finished sorter in pieces, in the order of the keys. A claim only cuts a range of keys
 * out of each run; putting those records in order is left to any thread.
 *
 * The records of one key stay in one piece. If they are too many, they come in several pieces that
 * hold no other key. */
#ifndef INTO_RULES_SPILL_MERGE_H
#define INTO_RULES_SPILL_MERGE_H

#include "graph/stage.h"
#include "rules/spill/sorter.h"

/* A zeroed piece is ready. */
typedef struct merged {
    order order;  /* the records, after merged_sort() */
    bool resumes; /* its key was in the piece before */
    bool goes_on; /* its key is in the next piece too */
    buffer bytes;
    size_t count;
    size_t slice_count;
} merged;

/* A zeroed merge may be closed. Several may read one sorter at once. */
typedef struct merge {
    const sorter *from;
    struct run_window *windows;
    size_t count;
    size_t window_bytes;
    size_t piece_bytes;
    size_t step;
    buffer open_key; /* a record of the key that goes on; else empty */
    size_t open_run;
    uint64_t taken_bytes;
} merge;

MUST_USE status merge_open(merge *self, const sorter *from, error *err);
/* One at a time. It fills in the claim and progress of `about`. */
MUST_USE status merge_claim(merge *self, merged *next, piece *about, error *err);
void merge_close(merge *self);

/* Any thread. */
MUST_USE status merged_sort(merged *self, error *err);
/* After sorting: the index after the last record with the key of record `first`. */
static inline size_t merged_key_end(const merged *self, size_t first) {
    const char *const *sorted = self->order.records;
    size_t end = first + 1;
    while (end < self->count && record_same_key(sorted[first], sorted[end]))
        end++;
    return end;
}
/* After sorting: turns each of the order's records into a cursor for records_decode(). */
const char **merged_cursors(merged *self);
void merged_release(merged *self);

/* A pipeline over the sorted pieces, with a zeroed lane for each that is under way. Only `turn`
 * must be set. */
typedef struct merge_ops {
    size_t lane_size;
    status (*work)(void *context, void *lane, merged *next, error *err); /* any thread */
    status (*turn)(void *context, void *lane, merged *next, error *err); /* in order */
    void (*release)(void *lane);
} merge_ops;

/* The `release` of a lane that owns only a buffer, at its start. */
void merge_release_buffer(void *lane);

/* Outside of any other pipeline. */
MUST_USE status merge_each(const sorter *from, const merge_ops *ops, void *context, error *err);

/* How many runs, from `first` on, one merge has the memory for; two at least, if there are two. */
size_t merge_most_runs(const sorter *from, size_t first);

#endif
