/* The notation of Python's `struct`. */
#ifndef INTO_CONVERTERS_RECORDS_LAYOUT_H
#define INTO_CONVERTERS_RECORDS_LAYOUT_H

#include "converters/dtype/dtype.h"
#include "core/options.h"

/* Fills a zeroed dtype from the options "struct" and "fields". Without that, names are blank. */
MUST_USE status record_layout(const options *asked, dtype *out, error *err);

#endif
