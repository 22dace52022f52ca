/* Finds the table that a user means among the items of a file. */
#ifndef INTO_CONVERTERS_HDF5_CATALOG_H
#define INTO_CONVERTERS_HDF5_CATALOG_H

#include "converters/hdf5/file.h"

/* A name in a group, under which there may be something. A zeroed one may be released. */
typedef struct item_place {
    hid_t parent;
    char *name; /* "." for the root */
    bool exists;
} item_place;

/* Finds the place of a path. Missing groups on the way are made if it `creates`. */
MUST_USE status catalog_place(hdf5_file *file, const char *path, bool creates, item_place *out,
                              error *err);
/* The table at `path`, or else the only one beneath it. A NULL path is the root. */
MUST_USE status catalog_find(hdf5_file *file, const char *path, item_place *out, error *err);
/* Deletes the item, and the indexes that PyTables keeps beside it. */
MUST_USE status catalog_delete(hdf5_file *file, item_place *place, error *err);
/* Deletes PyTables' indexes of a dataset, with a note. */
MUST_USE status catalog_delete_indexes(hdf5_file *file, hid_t group, const char *name, error *err);
void item_place_release(item_place *self);

/* The names of a group's datasets, each ended by a NUL, in order of creation if that is kept. */
MUST_USE status catalog_list_columns(hdf5_file *file, hid_t group, buffer *names, size_t *count,
                                     error *err);

#endif
