/* Sorts any number of records within the budget, and keeps the order of those with the same key.
 * They are sorted a run at a time, on every thread, and the runs go to a spill. See merge.h for
 * reading them. */
#ifndef INTO_RULES_SPILL_SORTER_H
#define INTO_RULES_SPILL_SORTER_H

#include "rules/spill/order.h"
#include "rules/spill/spill.h"

typedef struct sorted_run {
    parcel where;
    size_t longest_bytes; /* of its records */
} sorted_run;

/* A zeroed sorter may be released. It must not move between its start and its finish. */
typedef struct sorter {
    spill spill;
    buffer runs; /* sorted_run */
    uint64_t size_bytes;
    struct run_slot *slots;
    size_t slot_count;
    size_t filling;
    size_t most_run_bytes;
} sorter;

/* Empties it. */
void sorter_start(sorter *self, job *owner);
/* One at a time: in a pipeline's turns, or outside of any. `bytes` holds `count` records. */
MUST_USE status sorter_add(sorter *self, const buffer *bytes, size_t count, error *err);
/* How far a sorter had got. */
typedef struct sorter_mark {
    size_t runs_bytes;
    uint64_t size_bytes;
} sorter_mark;

/* Outside of any pipeline: sorts what is there, and gives back the memory for that. */
MUST_USE status sorter_settle(sorter *self, sorter_mark *reached, error *err);
/* Forgets the records that came after the mark. */
void sorter_rewind(sorter *self, sorter_mark to);
/* Outside of any pipeline. Leaves no more runs than one merge has the memory for. */
MUST_USE status sorter_finish(sorter *self, error *err);
void sorter_release(sorter *self);

#endif
