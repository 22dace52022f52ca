/* Values of fixed width to and from columns. The column has the type that dtype_to_field() and
 * dtype_suit() give. Any thread may call these. A failure names the row and the struct's member. */
#ifndef INTO_CONVERTERS_DTYPE_VALUES_H
#define INTO_CONVERTERS_DTYPE_VALUES_H

#include "converters/dtype/charset.h"
#include "converters/dtype/dtype.h"

/* NumPy's "not a time", which is null. */
#define NOT_A_TIME INT64_MIN

/* Where values lie. BUFFER_PADDING must follow the last. */
typedef struct strided {
    char *first;
    size_t stride_bytes;
} strided;

/* Fills an empty column with `count` values. `encoding` is that of bytes which become strings. */
MUST_USE status dtype_decode(const dtype *self, strided from, size_t count, charset *encoding,
                             column *to, error *err);

/* Refuses a value that the layout cannot hold, and widens text that `grows`. With `fills_nulls`,
 * a null may become NaN or empty text. */
MUST_USE status dtype_admit(dtype *self, const column *values, bool fills_nulls, error *err);
/* Widens text to what it has grown to in `other`, a layout of the same shape, and lays out anew. */
MUST_USE status dtype_widen(dtype *self, const dtype *other, error *err);
/* Stores `count` admitted values, from row `start` on, in bytes that are zeroed. */
void dtype_encode(const dtype *self, const column *from, size_t start, size_t count, strided to);

/* Copies `count` values into zeroed bytes of a layout that was widened from theirs. */
void dtype_move(const dtype *narrow, strided from, size_t count, const dtype *wide, strided to);

/* Copies `count` values of 1, 2, 4 or 8 bytes, and may turn their bytes round. */
void strided_copy(strided to, strided from, size_t count, size_t size_bytes, bool swaps);

#endif
