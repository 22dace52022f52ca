/* SAS, Stata and SPSS store numbers and text. Only a number's display format makes it a time. */
#ifndef INTO_CONVERTERS_READSTAT_MEANING_H
#define INTO_CONVERTERS_READSTAT_MEANING_H

#include "core/schema.h"

typedef enum file_kind {
    FILE_SAS7BDAT,
    FILE_XPT,
    FILE_DTA,
    FILE_SAV,
    FILE_POR
} file_kind;

/* What a number counts. */
typedef struct meaning {
    type_id type;         /* a date, time, timestamp or duration; else TYPE_NULL */
    int64_t step_us;      /* how many microseconds 1 stands for */
    int64_t epoch_days;   /* since 1970 */
    int periods_per_year; /* for Stata's weeks, months, quarters, halves and years; else 0 */
    type_id wider;        /* holds the values that `type` does not */
} meaning;

/* By the name of its node. */
file_kind file_kind_of(const char *name);
meaning meaning_of_format(file_kind kind, const char *format);
/* A format that has that meaning; NULL if the file has none, or the type is no time. */
const char *format_of_type(file_kind kind, const field *type);

/* Gives microseconds since 1970, or since midnight, by the shortest fraction that is stored as that
 * number. False if it is out of range. Sets `rounded` if it is finer than that. */
bool meaning_to_microseconds(const meaning *self, double number, int64_t *out, bool *rounded);
/* False unless the number leads back to the same microsecond. */
bool meaning_to_number(const meaning *self, int64_t microseconds, double *out);

#define DAY_US 86400000000

#endif
