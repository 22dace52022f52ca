/* Arrays that hold Python objects, which NumPy saves as one pickle. They are read whole. */
#ifndef INTO_CONVERTERS_NPY_OBJECTS_H
#define INTO_CONVERTERS_NPY_OBJECTS_H

#include "converters/dtype/unpacker.h"
#include "converters/npy/header.h"
#include "converters/pickle/pickle.h"

/* A zeroed one may be released. */
typedef struct npy_objects {
    buffer bytes;
    pickle pickle;
    const pickle_value
        *values; /* a list of tuples, or for a plain array of the cells, row by row */
    bool is_plain;
} npy_objects;

/* Loads the pickle, and changes the types of the started table's schema to those of the values. */
MUST_USE status npy_objects_load(npy_objects *self, const npy_header *header, unpacker *table,
                                 error *err);
/* Fills the lane's prepared batch. Any thread. */
MUST_USE status npy_objects_decode(const npy_objects *self, const unpacker *table,
                                   unpacker_lane *lane, error *err);
void npy_objects_release(npy_objects *self);

#endif
