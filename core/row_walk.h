/* Goes through the rows of a column that are null, or those that are not, in time for their number:
 *
 *     for (row_walk nulls = rows_with_nulls(values); row_walk_next(&nulls);)
 *         use(nulls.row);
 */
#ifndef INTO_CORE_ROW_WALK_H
#define INTO_CORE_ROW_WALK_H

#include "core/column.h"
#include "core/simd.h"

typedef struct row_walk {
    const char *validity; /* NULL stands for all bits set */
    size_t length;
    uint64_t flip;
    uint64_t bits; /* what is left of the 64 rows before `next` */
    size_t next;
    size_t row;
} row_walk;

static inline row_walk rows_with_nulls(const column *of) {
    return (row_walk){of->validity.data, of->null_count ? of->length : 0, UINT64_MAX};
}

static inline row_walk rows_with_values(const column *of) {
    return (row_walk){of->null_count ? of->validity.data : NULL, of->length};
}

static ALWAYS_INLINE bool row_walk_next(row_walk *self) {
    for (; !self->bits; self->next += 64) {
        if (self->next >= self->length)
            return false;
        uint64_t valid = self->validity ? load_64(self->validity + self->next / 8) : UINT64_MAX;
        self->bits = (valid ^ self->flip) & low_bits(self->length - self->next);
    }
    self->row = self->next - 64 + (size_t)__builtin_ctzll(self->bits);
    self->bits &= self->bits - 1;
    return true;
}

#endif
