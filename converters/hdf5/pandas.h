/* The layouts of pandas' HDFStore: a group with a compound dataset (`table`), or with an array for
 * each axis and block of columns (`fixed`). */
#ifndef INTO_CONVERTERS_HDF5_PANDAS_H
#define INTO_CONVERTERS_HDF5_PANDAS_H

#include "converters/hdf5/attribute.h"
#include "converters/hdf5/table.h"

#define PANDAS_TABLE "table"
#define PANDAS_INDEX "index"
#define PANDAS_NULL_TEXT "nan"

static inline bool pandas_owns(hid_t group) {
    return attribute_exists(group, "pandas_type");
}

/* Opens what is in the table's group. */
MUST_USE status pandas_open(table *self, error *err);

/* What pandas says of a block of columns or of an index. All but `dtype` may be NULL. */
typedef struct pandas_traits {
    const char *dtype;
    const pickle_value *zone;
    const pickle_value *period; /* the frequency, if the values are periods */
} pandas_traits;

/* Gives a member and its columns the types and the nulls that pandas would see. */
MUST_USE status pandas_apply_traits(table *self, member *block, const pandas_traits *traits,
                                    error *err);
/* Makes a member the codes of the labels, which it takes over, also after a failure. */
MUST_USE status pandas_apply_labels(table *self, member *block, labels *meanings, error *err);
/* Appends a label as text. The parts of a tuple are joined by dots. */
MUST_USE status pandas_spell_label(const job *owner, const pickle_value *label, buffer *to,
                                   error *err);

#endif
