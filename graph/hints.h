/* What a source's options "columns" and "filter" tell its reader: the columns and rows that later
 * steps would drop anyway. A reader may leave out any of them, or none. With "is-checked", a
 * schema's constraints must see them first. */
#ifndef INTO_GRAPH_HINTS_H
#define INTO_GRAPH_HINTS_H

#include "core/predicate.h"
#include "graph/stage.h"

/* Zeroed hints may be released. The flags are for the schema's columns. */
typedef struct hints {
    const field *schema;
    predicate condition; /* bound; without a filter, any row may match */
    bool *wanted;
    bool *retyped; /* the filter sees other values than the source has */
    bool drops_columns;
    bool names_others; /* some name is none of the schema's */
} hints;

/* The schema outlives the result, which is to be released also after a failure. */
MUST_USE status hints_read(hints *self, const reading *context, const field *schema, error *err);
void hints_release(hints *self);

/* What follows is for a store that tests rows itself. */

/* A value that every store takes just as we do. */
typedef struct plain_value {
    const char *text; /* of a string, or of a number without an exponent */
    size_t size;
    int64_t
        integer; /* of a boolean or a time; a number's digits, `scale` of them after the point */
    int scale;
    char room[80];
} plain_value;

/* A test of a whole column. Times are compared only by IN, AT_MOST and AT_LEAST. */
typedef struct plain_test {
    size_t column;
    const field *type;
    predicate_kind kind;
    bool negated;
    size_t value_count; /* at least 1, but for IS_NULL */
    const predicate *origin;
} plain_test;

void plain_test_value(const plain_test *self, size_t index, plain_value *out);

/* How a store spells conditions. */
typedef struct condition_spelling {
    /* Before, between and after the parts of an ALL, and of an ANY. */
    const char *joins[2][3];
    /* Appends a condition that holds for every row that passes the test, or says false. */
    bool (*append_test)(const void *context, const plain_test *test, buffer *to);
    const void *context;
} condition_spelling;

/* Appends a condition that holds for every row that matches; nothing if there is none, or if the
 * rows that do not match are needed too. */
MUST_USE status hints_append_condition(const hints *self, const reading *context,
                                       const condition_spelling *spelling, buffer *to, error *err);

#endif
