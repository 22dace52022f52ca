/* The type of pickled values, with lists and structs where all their containers agree. */
#ifndef INTO_CONVERTERS_PYTHON_SHAPE_H
#define INTO_CONVERTERS_PYTHON_SHAPE_H

#include "converters/pickle/values.h"

/* Zeroed is ready. */
typedef struct shape {
    pickle_survey leaves;
    bool has_lists;
    bool has_dicts;
    bool is_loose; /* only json holds it */
    char *name;    /* as a member */
    struct shape *item;
    buffer members; /* pointers */
    name_index positions;
} shape;

static inline size_t shape_member_count(const shape *self) {
    return self->members.size / sizeof(shape *);
}

static inline shape *shape_member(const shape *self, size_t index) {
    return ((shape **)self->members.data)[index];
}

/* Finds the member, or adds it. */
MUST_USE status shape_find_member(shape *self, const char *name, size_t size, shape **out,
                                  error *err);
/* Values may be shared, so each that is visited is taken off `visits_left`. */
MUST_USE status shape_add(shape *self, const pickle_value *value, size_t depth, size_t *visits_left,
                          error *err);
/* Adds a child for each member. */
MUST_USE status shape_type_members(const shape *self, field *parent, error *err);
void shape_release(shape *self);

typedef struct appending {
    size_t limit_bytes;
    buffer scratch;
} appending;

/* Each takes a value that the shape has seen, for a column of the shape's type. */
MUST_USE status shape_append(const shape *self, const pickle_value *value, column *to,
                             appending *tools, error *err);
/* Ends a row of the struct, with nulls for the members that the dict lacks. */
MUST_USE status shape_append_dict(const shape *self, const pickle_value *dict, column *to,
                                  appending *tools, error *err);

#endif
