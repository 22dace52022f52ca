/* Layouts of values of fixed width, as NumPy describes them, and their types as columns. */
#ifndef INTO_CONVERTERS_DTYPE_DTYPE_H
#define INTO_CONVERTERS_DTYPE_DTYPE_H

#include "core/schema.h"

/* No value or record is wider, so sums and products of sizes cannot overflow. */
#define LIMIT_DTYPE_BYTES ((size_t)INT32_MAX)

typedef enum dtype_kind {
    DTYPE_STRUCT, /* also a complex number, as "real" and "imag" */
    DTYPE_ARRAY,  /* `count` values of its one child */
    DTYPE_BOOL,
    DTYPE_INT,
    DTYPE_UINT,
    DTYPE_FLOAT,
    DTYPE_DATE,
    DTYPE_TIMESTAMP,
    DTYPE_DURATION,
    DTYPE_BYTES,   /* padded with NULs */
    DTYPE_UNICODE, /* UTF-32, padded with NULs */
    DTYPE_PASCAL,  /* bytes after a byte that counts them */
    DTYPE_VOID,    /* bytes without padding */
    DTYPE_OBJECT,  /* a Python object, which lies elsewhere */
} dtype_kind;

/* Owns its name and children. A zeroed dtype is a struct without members. */
typedef struct dtype {
    char *name; /* of a struct's member */
    dtype_kind kind;
    size_t offset_bytes; /* within its struct */
    size_t size_bytes;
    bool big_endian;
    bool is_complex;
    bool grows; /* text whose width is yet to be found */
    /* A time is an int64 of steps, each this many days (or months) or `unit`s long. */
    int64_t step;
    bool in_months;
    time_unit unit;
    size_t count;
    size_t child_count;
    struct dtype *children;
} dtype;

/* Reads `<i8`, `|S10`, `>M8[ms]`, `uint32` or `datetime64[ns]`. The dtype keeps its name. */
MUST_USE status dtype_parse(const char *text, dtype *self, error *err);
/* Writes one that is complex or has no children, as NumPy's `dtype.str`. */
void dtype_format(const dtype *self, buffer *text);
/* Adds a zeroed child and returns it, or NULL if there is no memory. Earlier children move. */
MUST_USE dtype *dtype_add(dtype *parent, const char *name, size_t name_size);
MUST_USE status dtype_rename(dtype *member, const char *name, size_t size, error *err);
/* Puts the struct's last member at its end. */
MUST_USE status dtype_place_last(dtype *parent, error *err);
/* Turns it into an array of what it was. */
MUST_USE status dtype_repeat(dtype *self, uint64_t count, error *err);
/* Turns the dtype of an array's values into that of its rows, given the axes after the first: a
 * struct with a member for each place on the second axis, which holds any further ones. */
MUST_USE status dtype_spread(dtype *self, const uint64_t *axes, size_t axis_count, error *err);
/* `to` has no children yet, and keeps its name. */
MUST_USE status dtype_copy(dtype *to, const dtype *from, error *err);
void dtype_release(dtype *self);

/* Sets the type of a field that has none yet. Padded bytes become a string, but a binary does too.
 */
MUST_USE status dtype_to_field(const dtype *self, field *to, error *err);
/* The little-endian layout of a type. What NumPy has no type for becomes text that `grows`. */
MUST_USE status dtype_of_field(const field *from, dtype *self, error *err);
/* Changes the result of dtype_to_field() where the layout leaves a choice, to suit a type that is
 * asked for or given, which may be NULL: bytes may be binary, and a timestamp may have a zone. */
MUST_USE status dtype_suit(const dtype *self, const field *wanted, field *to, error *err);

#endif
