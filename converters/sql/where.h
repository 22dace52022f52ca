/* The parts of a WHERE that the SQL stores spell alike: see graph/hints.h. */
#ifndef INTO_SQL_WHERE_H
#define INTO_SQL_WHERE_H

#include "graph/hints.h"

#define SQL_JOINS                                                                                  \
    {                                                                                              \
        {"(", " AND ", ")"}, {                                                                     \
            "(", " OR ", ")"                                                                       \
        }                                                                                          \
    }

typedef bool sql_value_function(buffer *sql, const field *type, const plain_value *value);

/* The standard literal, for a session in UTC in which a backslash is just that. False for a value
 * that not every store takes. */
bool sql_append_value(buffer *sql, const field *type, const plain_value *value);
/* Appends all of a test after its column, as ` NOT IN (1, 2)`. A negated order becomes its
 * opposite, which does not hold for NaN. */
bool sql_append_test(buffer *sql, const plain_test *test, sql_value_function *append_value);

#endif
