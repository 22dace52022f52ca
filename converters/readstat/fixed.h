/* The rows of xpt files, and of dta files without long strings, are records of one size. They are
 * read from where ReadStat has found them, so that every core can take part. */
#ifndef INTO_CONVERTERS_READSTAT_FIXED_H
#define INTO_CONVERTERS_READSTAT_FIXED_H

#include "converters/readstat/dictionary.h"

/* Checks the size of the file, and sets the row count. */
MUST_USE status fixed_measure(dictionary *about, error *err);
/* Replaces the rows of a raw batch. Any thread. */
MUST_USE status fixed_read(const dictionary *about, uint64_t first_row, size_t count,
                           buffer *scratch, batch *to, error *err);

#endif
