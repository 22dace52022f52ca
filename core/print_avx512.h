/* Prints numbers and times eight at a time. The text is that of number_print.h and moment.h. */
#ifndef INTO_CORE_PRINT_AVX512_H
#define INTO_CORE_PRINT_AVX512_H

#include "core/column.h"
#include "core/simd.h"

/* What one value may take of `printed`; its cell points at a part of that. */
#define PRINTED_SLOT_BYTES 32

static inline bool prints_with_avx512(const field *type) {
    return (type_is_number(type->type) && type->scale <= 20) || type->type == TYPE_DATE ||
           type->type == TYPE_TIMESTAMP;
}

#if HAS_X86_VECTORS
/* Gives cells to `count` rows from `first` on, at most 64; those whose bit in `valid` is clear are
 * null. `printed` must have room for `count` + 7 slots. Returns the rows that are left for the
 * portable code, such as NaN and far years. */
uint64_t print_rows_avx512(column *self, size_t first, size_t count, uint64_t valid);
#endif

#endif
