/* The files of bcolz. A carray is a folder of Blosc chunks and their description, and a ctable is a
 * folder of carrays and their names. */
#ifndef INTO_CONVERTERS_BCOLZ_CTABLE_H
#define INTO_CONVERTERS_BCOLZ_CTABLE_H

#include <cjson/cJSON.h>

#include "converters/dtype/dtype.h"
#include "core/input.h"

/* What stands before the Blosc buffer of a chunk. */
#define CHUNK_START "blpk\1\0\0\0\1\0\0\0\0\0\0\0"
#define CHUNK_START_BYTES 16

typedef struct carray {
    char *path;
    const char *folder; /* within the table: "." or the column's name */
    const dtype *row;
    uint64_t length;
    uint64_t chunk_rows;
    cJSON *sizes;
    cJSON *storage;
} carray;

/* A zeroed one may be released. */
typedef struct ctable {
    bool is_lone; /* a carray by itself, whose row is all of `layout` */
    dtype layout;
    carray *arrays;
    size_t array_count;
    uint64_t row_count;
    cJSON *names;
} ctable;

MUST_USE status ctable_open(ctable *self, job *owner, const char *path, error *err);
void ctable_release(ctable *self);

/* Reads the JSON file of this name in a folder. Delete the result. */
MUST_USE status json_load(job *owner, const char *folder, const char *name, cJSON **out,
                          error *err);
/* Reads the description in `path`, and lays out `row`. If it `spreads`, that is a struct. */
MUST_USE status carray_open(carray *self, job *owner, dtype *row, bool spreads, error *err);
/* Replaces `out` with `count` rows, which lie within one chunk, or with one pickled object. */
MUST_USE status carray_read(const carray *self, job *owner, uint64_t first_row, size_t count,
                            buffer *out, error *err);
/* The dtype of single values. */
const dtype *carray_item(const dtype *row);

#endif
