/* Python's pickles, protocols 0 to 5, as plain data. Nothing is imported or called: what would be
 * a call stays a record of its name and arguments. Memory is proportional to the pickle's size.
 * Values may be shared, or contain themselves, so code that descends must bound its own walk. */
#ifndef INTO_CONVERTERS_PICKLE_PICKLE_H
#define INTO_CONVERTERS_PICKLE_PICKLE_H

#include "core/buffer.h"

typedef enum pickle_kind {
    PICKLE_NONE,
    PICKLE_BOOL,
    PICKLE_INTEGER,
    PICKLE_FLOAT,
    PICKLE_TEXT, /* valid UTF-8; also a string of Python 2 that is */
    PICKLE_BYTES,
    PICKLE_NAME,   /* of a class or function, as the text "module.name" */
    PICKLE_LIST,   /* also a tuple or set */
    PICKLE_DICT,   /* keys and values take turns */
    PICKLE_OBJECT, /* three items: what is called, its arguments, and the state or None */
} pickle_kind;

typedef struct pickle_value {
    pickle_kind kind;
    uint32_t size; /* bytes of text, or items */
    union {
        int128 integer; /* also of a bool */
        double real;
        const char *text; /* without a NUL or padding */
        struct {
            struct pickle_value **items;
            size_t capacity;
        };
    };
} pickle_value;

/* Owns the values. A zeroed one is empty and ready. */
typedef struct pickle {
    const pickle_value *root;
    size_t used_bytes; /* of the data, up to the end of the pickle */
    struct pickle_block *blocks;
} pickle;

/* Replaces what `self` held. Values point into `data`, which must outlive them. */
MUST_USE status pickle_load(pickle *self, const char *data, size_t size, error *err);
void pickle_release(pickle *self);

/* The functions below take NULL, and answer as for a value of the wrong kind. */

/* Whether it is this text. */
bool pickle_is(const pickle_value *value, const char *text);
/* An item of a list, or NULL. */
const pickle_value *pickle_item(const pickle_value *list, size_t index);
/* What a dict has under this text, or NULL. */
const pickle_value *pickle_find(const pickle_value *dict, const char *key);
/* Whether it is an object made by a class or function of this name, in whatever module. */
bool pickle_made_by(const pickle_value *object, const char *name);
/* An argument of an object, or NULL. */
const pickle_value *pickle_argument(const pickle_value *object, size_t index);

#define PICKLE_LIMIT_AXES 32

/* A NumPy array, borrowed from its pickle. */
typedef struct pickle_array {
    char dtype[32]; /* as NumPy's `dtype.str`: "|O", "<f8", "<U3", "<M8[ns]" */
    size_t axis_count;
    uint64_t shape[PICKLE_LIMIT_AXES];
    size_t count;           /* the product of the shape */
    pickle_value **objects; /* for "|O": `count` values, the last axis varying fastest; or NULL */
    const pickle_value *bytes; /* otherwise: the items, whose size the caller checks */
    bool fortran_order;        /* of `bytes` */
} pickle_array;

/* False unless the value is a well-formed array. */
MUST_USE bool pickle_as_array(const pickle_value *value, pickle_array *out);
/* Spells a pickled `numpy.dtype` as its `str`. False if the value is none. */
MUST_USE bool pickle_as_dtype(const pickle_value *value, char text[32]);
/* Appends the name of a time zone of datetime, zoneinfo, pytz or dateutil, such as "UTC",
 * "Europe/Paris" or "+05:30". False if the value is none, or has no name. */
MUST_USE bool pickle_as_zone(const pickle_value *value, buffer *name);

#endif
