/* A table in an HDF5 file: the datasets that hold it, the members of their records, and where each
 * column is among those. Reading and appending both go by this. */
#ifndef INTO_CONVERTERS_HDF5_TABLE_H
#define INTO_CONVERTERS_HDF5_TABLE_H

#include "converters/dtype/values.h"
#include "converters/hdf5/dataset.h"
#include "converters/hdf5/slot.h"

/* JSON that says what HDF5's types cannot: each column's name, type and form of null. */
#define COLUMNS_ATTRIBUTE "into_columns"
#define NO_MEMBER SIZE_MAX

typedef enum layout {
    LAYOUT_TABLE,
    LAYOUT_COLUMNS,
    LAYOUT_ARRAY,
    LAYOUT_PANDAS,
    LAYOUT_PANDAS_FIXED
} layout;
typedef enum index_policy {
    INDEX_UNLESS_COUNTING,
    INDEX_KEPT,
    INDEX_DROPPED
} index_policy;

/* A field of a compound dataset, or all of another dataset's record. */
typedef struct member {
    char *name;
    size_t part;
    slot slot;           /* of its first value */
    size_t count;        /* of values side by side, each a column */
    bool is_block;       /* stored as an array, even if of one */
    size_t first_column; /* before the columns are arranged */
    bool numbers_rows;   /* pandas' nameless index, which appending counts on */
} member;

typedef struct binding {
    size_t member; /* NO_MEMBER if the column is `held` */
    size_t position;
    size_t mask; /* the member that is true for a null, or NO_MEMBER */
    labels *held;
    bool raw; /* the user asks for the bytes of text, or for floats however they round */
} binding;

/* Set `file` and the settings after it, and zero the rest. */
typedef struct table {
    hdf5_file *file;
    index_policy index;
    const char *encoding; /* NULL for UTF-8 */
    const field *pins;
    bool is_inner; /* holds the categories of another */

    layout layout;
    hid_t group; /* that has the datasets */
    uint64_t row_count;
    dataset *parts;
    size_t part_count;
    member *members;
    size_t member_count;
    binding *bindings; /* one for each column of `schema` */
    field schema;
    char *null_text;
    char *stated_encoding;
} table;

#define SCOPED_TABLE RELEASED_BY(table_close) table

/* Opens the dataset or group of that name. Close the table also after a failure. */
MUST_USE status table_open(table *self, hid_t parent, const char *name, error *err);
void table_close(table *self);

/* The steps of opening, for layouts that are made of several datasets. */

/* Adds a dataset of `group`, its members, and a column for each of their values. A compound's
 * fields are members if `splits`. `sharers` is how many datasets the table will have. */
MUST_USE status table_add_dataset(table *self, hid_t group, const char *name, bool splits,
                                  size_t sharers, error *err);
/* Takes over the labels, also after a failure. */
MUST_USE status table_add_held(table *self, labels *held, error *err);
MUST_USE status table_rename(table *self, size_t index, const char *name, size_t size, error *err);
/* Goes by COLUMNS_ATTRIBUTE, if the object has it. */
MUST_USE status table_apply_notes(table *self, hid_t object, error *err);
/* Keeps these columns, in this order. */
MUST_USE status table_arrange(table *self, const buffer *indexes, error *err);

static inline const slot *table_slot(const table *self, size_t index) {
    return &self->members[self->bindings[index].member].slot;
}

/* Never 0. */
static inline size_t table_row_bytes(const table *self) {
    size_t size = 1;
    for (size_t i = 0; i < self->part_count; i++)
        size += self->parts[i].record_bytes;
    return size;
}

/* Where a value of a member lies in the records of each dataset. */
static inline strided table_locate(const table *self, const buffer *records, size_t member_index,
                                   size_t position) {
    const member *found = &self->members[member_index];
    return (strided){records[found->part].data + found->slot.offset_bytes +
                         position * found->slot.size_bytes,
                     self->parts[found->part].record_bytes};
}

#endif
