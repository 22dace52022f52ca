/* What a column's values need of the place that they are stored in, and the choice of one. */
#ifndef INTO_CONVERTERS_HDF5_STORAGE_H
#define INTO_CONVERTERS_HDF5_STORAGE_H

#include "converters/hdf5/table.h"

/* Zeroed is that of no values. */
typedef struct needs {
    bool nulls;
    bool past_double;      /* an integer that a float64 would round */
    bool past_nanoseconds; /* a time that 64 bits cannot count in that unit */
    bool inner_nul;
    bool final_nul;
    unsigned null_texts; /* a bit for each text that could stand for null, but is a value */
    size_t widest_bytes; /* as text */
    uint64_t text_bytes;
    uint64_t row_count;
} needs;

typedef struct storage {
    hid_t type; /* the caller closes it */
    null_rule nulls;
    bool masked;
    char dtype[24]; /* as pandas names it */
} storage;

/* Looks at values for column `index`. Refuses, by its row, one that the layout can never hold. */
MUST_USE status needs_of(const table *into, size_t index, column *values, needs *out, error *err);
void needs_merge(needs *self, const needs *other);
bool needs_are_met(const needs *self, const table *into, size_t index);
/* A text for null that is no value, the table's own if it can be; NULL if there is none. */
const char *needs_null_text(const needs *self, const table *into);

MUST_USE status storage_choose(layout form, const field *type, const needs *wanted, storage *out,
                               error *err);
/* The type of flags, as h5py knows them. */
hid_t storage_flag_type(void);

#endif
