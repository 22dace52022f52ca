/* The header of a .npy file: a dict, written as in Python. */
#ifndef INTO_CONVERTERS_NPY_HEADER_H
#define INTO_CONVERTERS_NPY_HEADER_H

#include "converters/dtype/dtype.h"
#include "core/input.h"

#define NPY_MOST_AXES 64

typedef struct npy_shape {
    size_t count;
    uint64_t axes[NPY_MOST_AXES];
} npy_shape;

typedef struct npy_header {
    npy_shape shape;    /* with at least one axis */
    bool fortran_order; /* only if that differs from the order of C */
    bool is_plain;      /* columns are places on the second axis, not the dtype's members */
    bool has_objects;   /* the data is a pickle */
    bool has_titles;
    uint64_t size_bytes;
    uint64_t end_offset; /* of the data, unless it has objects */
} npy_header;

/* Fills a zeroed header, and a zeroed dtype with the layout of a row. `from` has random access.
 * Data that is cut short is an error. */
MUST_USE status npy_header_read(npy_header *self, const job *owner, input *from, dtype *row,
                                error *err);
/* Appends a header, whose size does not depend on the length of the first axis. */
void npy_header_write(const npy_header *self, const dtype *row, buffer *to);

#endif
