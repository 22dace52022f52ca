/* Pickled values as the cells of a column.
 *
 * Known are Python's None, bool, int, float, str, bytes, Decimal, date, time, datetime, timedelta,
 * list, tuple, set and dict; NumPy's scalars and arrays of objects; and pandas' Timestamp,
 * Timedelta, NaT and NA. Containers, and columns of mixed types, are json. NaN is null, unless all
 * other values of its column are numbers. */
#ifndef INTO_CONVERTERS_PICKLE_VALUES_H
#define INTO_CONVERTERS_PICKLE_VALUES_H

#include "converters/pickle/pickle.h"
#include "core/column.h"

/* What the values of one column have been so far. Zeroed is ready. */
typedef struct pickle_survey {
    uint32_t types; /* a bit for each type_id */
    int128 largest; /* magnitude among the integers */
    int whole_digits;
    int scale;
    time_unit unit;
    bool zoned;
    bool local;
    bool nan;
} pickle_survey;

/* Refuses an object of an unknown class by its name. */
MUST_USE status pickle_survey_add(pickle_survey *self, const pickle_value *value, error *err);
/* Sets the type of a field that has none yet. */
MUST_USE status pickle_survey_type(const pickle_survey *self, field *type, error *err);
/* Appends a value to a column of the type that a survey which saw it has chosen. As JSON it may
 * take `limit_bytes` and LIMIT_NESTING levels, however often it repeats its parts. Ask
 * column_status() afterwards. */
MUST_USE status pickle_append(column *to, const pickle_value *value, size_t limit_bytes,
                              buffer *scratch, error *err);

#endif
