/* Designs a table's datasets for what its columns need, and creates them, empty. */
#ifndef INTO_CONVERTERS_HDF5_DRAFT_H
#define INTO_CONVERTERS_HDF5_DRAFT_H

#include "converters/hdf5/catalog.h"
#include "converters/hdf5/storage.h"

typedef struct draft_member {
    char *name;
    storage storage; /* without a `dtype` if it is kept from an earlier table */
    size_t count;
    bool is_block;     /* its type is yet to be made an array of `count` */
    const field *type; /* of its first column */
} draft_member;

typedef struct draft {
    hdf5_file *file;
    layout layout;
    const field *schema;
    const needs *needs; /* of each column */
    packing packing;
    const table *old; /* the table that this one takes the place of, or NULL */

    const char *null_text;
    draft_member *members;
    size_t member_count;
    binding *bindings;
    name_index names;
} draft;

/* Each takes a draft whose settings are given, and whose other members are zeroed. */

/* Makes a new table at a place that is free. */
MUST_USE status draft_create(draft *self, const item_place *place, error *err);
/* Puts datasets in the place of those of `old`, whose rows are lost. They have the same members and
 * attributes, and other types only where the columns need them. */
MUST_USE status draft_widen(draft *self, error *err);

/* Writes the attributes by which pandas knows a table: all, or what differs from the `old`. */
MUST_USE status pandas_describe(const draft *self, hid_t group, hid_t stored, error *err);

#endif
