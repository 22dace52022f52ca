/* What is to be read of a file: the columns that are asked for, in the row groups that may match
 * the filter. */
#ifndef INTO_CONVERTERS_PARQUET_READ_PLAN_H
#define INTO_CONVERTERS_PARQUET_READ_PLAN_H

#include "converters/parquet/layout.h"
#include "graph/stage.h"

typedef struct chunk_place {
    uint64_t offset;
    uint64_t level_count;
    page_compression compression;
    uint64_t stored_bytes;
} chunk_place;

typedef struct group_plan {
    size_t number; /* in the file, from 1 */
    uint64_t row_count;
    bool may_match;
    chunk_place *chunks; /* one for each leaf of the plan */
} group_plan;

/* A zeroed plan may be released. */
typedef struct file_plan {
    job *job;
    input *file;
    uint64_t pages_end;
    layout layout;
    group_plan *groups; /* none is empty */
    size_t group_count;
    uint64_t row_count; /* in those groups */
    bool skips_rows;
} file_plan;

/* Release it also after a failure. */
MUST_USE status plan_init(file_plan *self, const reading *context, error *err);
void plan_release(file_plan *self);

/* Whether every INT96 of the leaf, in the groups of the plan, is a timestamp[ns]. */
MUST_USE status int96_fits_nanoseconds(const file_plan *plan, size_t leaf, bool *fits, error *err);

#endif
