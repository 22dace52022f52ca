/* Writes the files of a data set. */
#ifndef INTO_CONVERTERS_FILES_SHARD_H
#define INTO_CONVERTERS_FILES_SHARD_H

#include "converters/files/spool.h"
#include "converters/files/tree.h"
#include "graph/outflow.h"

/* The number of a file that is named PLACEHOLDER. */
#define NO_NUMBER UINT64_MAX

/* What all files share. */
typedef struct shard_plan {
    const writing *context;
    const tree *tree;
    route route;
    const field *schema;
    uint64_t first_number;
    uint64_t limit_bytes; /* UINT64_MAX for none */
    _Atomic uint64_t written_bytes;
} shard_plan;

/* One file. It must not move once it is open. A zeroed shard may be closed. */
typedef struct shard {
    shard_plan *plan;
    buffer label;
    const char *path; /* within the data set; NULL until the file is made */
    endpoint target;  /* borrows all but its descriptor */
    outflow out;
} shard;

/* Makes the file and starts its writer. `folder` is a partition's. Close the shard also after a
 * failure. */
MUST_USE status shard_open(shard *self, shard_plan *plan, const char *folder, uint64_t number,
                           error *err);
/* After its lanes are released. Unless it is `kept`, the file is deleted. */
void shard_close(shard *self, bool kept);
/* Appends the name of a file. `tag` may be NULL. */
void shard_name_file(buffer *to, const stack *made_of, uint64_t number, const char *tag);
/* The number in the name of such a file, plus one; 0 for any other name. */
uint64_t shard_number_after(const char *name);

/* Writes each partition of a sealed spool to one file, or to as many as the limit asks for. */
MUST_USE status shards_write(shard_plan *plan, const spool *rows, error *err);

#endif
