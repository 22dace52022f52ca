/* A column that is held in memory: the names of an enumeration, categories, or pickled objects. */
#ifndef INTO_CONVERTERS_HDF5_LABELS_H
#define INTO_CONVERTERS_HDF5_LABELS_H

#include "converters/pickle/pickle.h"
#include "core/column.h"
#include "core/job.h"

typedef struct labels {
    field type;
    column values;
    buffer codes; /* int64 for each row of an enumeration; else rows are their own codes */
    name_index rows_by_code;
    name_index rows_by_text;
} labels;

/* Each sets `out` also before a failure, for the caller to free. */
MUST_USE status labels_new(const field *type, labels **out, error *err);
/* Takes every `stride`th of the values. */
MUST_USE status labels_of_pickles(const job *owner, const pickle_value *const *values, size_t count,
                                  size_t stride, labels **out, error *err);
/* `self` may be NULL. */
void labels_free(labels *self);
static inline void labels_release(labels **self) {
    labels_free(*self);
}

/* Call these after the last row is added, and before the look-ups below. */
MUST_USE status labels_index_codes(labels *self, error *err);
MUST_USE status labels_index_texts(labels *self, const job *owner, error *err);
/* NAME_ABSENT if there is none. */
size_t labels_row(const labels *self, int128 code);
MUST_USE bool labels_code(const labels *self, const char *text, size_t size, int128 *code);
/* Appends a row as text; nothing for a null. */
MUST_USE status label_spell(column *values, const job *owner, size_t row, buffer *to, error *err);

#endif
