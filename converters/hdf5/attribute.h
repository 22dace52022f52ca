/* Attributes of groups and datasets. */
#ifndef INTO_CONVERTERS_HDF5_ATTRIBUTE_H
#define INTO_CONVERTERS_HDF5_ATTRIBUTE_H

#include "converters/hdf5/file.h"
#include "converters/pickle/pickle.h"

/* An attribute of text, which PyTables also uses for pickles. Zeroed is ready. */
typedef struct attribute {
    buffer bytes;
    const char *text;          /* "" if it is absent, is no text, or is a pickle */
    const pickle_value *value; /* the pickle's, or else the text; NULL if absent or None */
    pickle_value plain;
    pickle pickled;
} attribute;

#define SCOPED_ATTRIBUTE RELEASED_BY(attribute_release) attribute

/* Reads the attribute that the two parts name together. */
MUST_USE status attribute_read(attribute *self, hdf5_file *file, hid_t object, const char *name,
                               const char *ending, error *err);
void attribute_release(attribute *self);
/* Those that the library cannot read seem to be absent, so this tells of them in a note. */
void attributes_check(hdf5_file *file, hid_t object);
bool attribute_exists(hid_t object, const char *name);
/* Whether it is there, and is this text. */
bool attribute_is(hdf5_file *file, hid_t object, const char *name, const char *text);
int64_t attribute_integer(hid_t object, const char *name, int64_t otherwise);

/* Each replaces an attribute of that name. */
MUST_USE status attribute_write_text(hdf5_file *file, hid_t object, const char *name,
                                     const char *ending, const char *text, error *err);
MUST_USE status attribute_write_pickle(hdf5_file *file, hid_t object, const char *name,
                                       const char *ending, buffer *bytes, error *err);
MUST_USE status attribute_write_integer(hdf5_file *file, hid_t object, const char *name,
                                        int64_t value, error *err);
/* Copies all but those in which PyTables describes a table's fields. */
MUST_USE status attributes_copy(hdf5_file *file, hid_t from, hid_t to, error *err);

#endif
