/* Column names for formats that take only identifiers. */
#ifndef INTO_CONVERTERS_DTYPE_IDENTIFIERS_H
#define INTO_CONVERTERS_DTYPE_IDENTIFIERS_H

#include "core/job.h"
#include "core/schema.h"

#define LIMIT_IDENTIFIER_BYTES 200

/* An identifier starts with a letter, and goes on with letters, digits and `_`. */
typedef struct identifier_rules {
    size_t most_bytes;
    const char *reserved;   /* words with a space before and after each */
    const char *more_first; /* other characters that it may start with */
    const char *more_later;
    bool unicode;               /* letters beyond ASCII count */
    bool ignores_case;          /* of ASCII letters */
    const char *reserved_start; /* of names that are reserved if only digits follow; may be NULL */
} identifier_rules;

/* Adds to the empty `out` a child with a distinct identifier for each column. Names that are
 * identifiers stay as they are, and each other one gets a note, unless `owner` is NULL. */
MUST_USE status identifiers_make(const identifier_rules *rules, const field *columns, job *owner,
                                 field *out, error *err);
/* Renames the columns of a target that is appended to after those of the source which would have
 * been given their names. */
MUST_USE status identifiers_match(const identifier_rules *rules, const field *source, field *target,
                                  error *err);

#endif
