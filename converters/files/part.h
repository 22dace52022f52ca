/* One of many files, open for reading. */
#ifndef INTO_CONVERTERS_FILES_PART_H
#define INTO_CONVERTERS_FILES_PART_H

#include "converters/files/catalog.h"
#include "graph/inflow.h"

#define SMALL_FILE_BYTES (512 * KIB)

/* Where one of the table's columns is in the file. */
typedef struct origin {
    size_t position; /* or NAME_ABSENT */
    bool same_type;
} origin;

typedef struct part {
    const catalog *catalog;
    size_t index;
    endpoint source; /* borrows all but its input */
    inflow in;
    inflow_lane **lanes; /* each made on first use */
    size_t lane_count;

    /* Set by part_plan(). */
    origin *origins;
    batch labels; /* one row */

    /* The reader's, for a file that it decodes ahead. */
    batch shaped;
    size_t thread;
    struct part *next_spent;
} part;

/* Asks for a small remote file before it is opened, so that many can be on their way at once. */
void part_announce(const catalog *known, size_t index);
/* Any thread may open a file, once its family has been opened in this pass. Close the part also
 * after a failure. */
MUST_USE status part_open(const catalog *known, size_t index, part **out, error *err);
/* Gives the lane of that number, which is at most pipeline_lane_count(). */
MUST_USE status part_lane(part *self, size_t number, inflow_lane **out, error *err);
/* Finds the table's columns in the file and its path. */
MUST_USE status part_plan(part *self, error *err);
/* Moves rows of the file into a batch of the table, which is zeroed or was used so before. */
MUST_USE status part_shape(const part *self, batch *rows, batch *out, error *err);
/* Hands what the reader has learnt back to the listing. `self` may be NULL. */
void part_close(part *self);

#endif
