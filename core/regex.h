/* Regular expressions. They are a module, so that PCRE2 is loaded only where one is given. */
#ifndef INTO_CORE_REGEX_H
#define INTO_CORE_REGEX_H

#include "core/error.h"

/* Threads may share a regex. A matcher serves one thread at a time, and any regex. */
typedef struct regex regex;
typedef struct regex_matcher regex_matcher;

/* Offsets into the text. Both are REGEX_UNSET for a group that took no part in the match. */
typedef struct regex_span {
    size_t start;
    size_t end;
} regex_span;

#define REGEX_UNSET SIZE_MAX

typedef struct regex_ops {
    status (*compile)(const char *pattern, regex **out, error *err);
    /* Whether it matches anywhere in the text. For many texts, `match` is faster. */
    status (*search)(const regex *self, const char *text, size_t size, bool *found, error *err);
    void (*free)(regex *self); /* `self` may be NULL */

    /* Groups are numbered from 1 to this count; 0 is the whole match. */
    size_t (*group_count)(const regex *self);
    const char *(*group_name)(const regex *self, size_t number); /* NULL if it has none */
    /* Finds the first match at or after the offset `from`. `*groups` is NULL if there is none, and
     * else has a span for each group number, valid until the matcher's next use. `*matcher` starts
     * as NULL and is made when needed. `from` is 0 unless the text is that of its last use. */
    status (*match)(const regex *self, regex_matcher **matcher, const char *text, size_t size,
                    size_t from, const regex_span **groups, error *err);
    void (*matcher_free)(regex_matcher *matcher); /* `matcher` may be NULL */
} regex_ops;

extern const regex_ops pcre_regex;

#endif
