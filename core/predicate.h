/* What an expression says of single columns: tests against literals, joined by `and` and `or`.
 * Sources skip rows by it, so it holds for every row that matches, and perhaps for others.
 *
 * As in SQL, a comparison with a null is neither true nor false. NaN is unequal to everything, and
 * neither less nor greater. */
#ifndef INTO_CORE_PREDICATE_H
#define INTO_CORE_PREDICATE_H

#include "core/column.h"
#include "core/syntax.h"

typedef enum predicate_kind {
    PREDICATE_UNKNOWN, /* any row may match */
    PREDICATE_ALL,
    PREDICATE_ANY,
    PREDICATE_IS_NULL,
    PREDICATE_IN, /* also `=` */
    PREDICATE_LESS,
    PREDICATE_AT_MOST,
    PREDICATE_GREATER,
    PREDICATE_AT_LEAST,
} predicate_kind;

typedef struct literal {
    phrase_kind kind;
    buffer text; /* without quotes; once bound to a column of bytes, the value */
} literal;

/* A zeroed predicate may be released. */
typedef struct predicate {
    predicate_kind kind;
    buffer parts;     /* of ALL and ANY: predicates */
    syntax_tree tree; /* of the whole, if it was parsed */
    buffer columns;   /* once that is bound: a size_t for each column that the expression names */

    /* The other kinds are tests of one column. Deriving moves every `not` down to them. */
    char *name;
    bool negated;
    buffer literals;

    /* Set by binding. Values of fixed size are compared by their keys: see predicate_key(). */
    const field *target; /* NULL if the test does not suit the schema */
    buffer keys;         /* int128: those of IN in order, or else the first and last that match */
    bool has_null;       /* among the literals, which no longer hold it */
} predicate;

/* Release the result of each of these also after a failure. The text is that of --filter. */
MUST_USE status predicate_parse(const char *text, predicate *out, error *err);
MUST_USE status predicate_derive(const phrase *condition, predicate *out, error *err);
/* A test by `sign`, which is that of a comparison or "in", against a literal or a list of them. */
MUST_USE status predicate_make_test(const char *sign, const phrase *value, bool value_is_left,
                                    predicate *out, error *err);
void predicate_release(predicate *self);
/* Appends an unbound predicate as --filter spells it. */
void predicate_print(const predicate *self, buffer *to);

/* Ties it, once, to a schema that outlives it. A test that does not suit is taken to match perhaps.
 */
MUST_USE status predicate_bind(predicate *self, const field *schema, error *err);
/* Ties one test to the type of its values. A literal that does not suit is STATUS_UNFIT. */
MUST_USE status predicate_bind_test(predicate *self, const field *type, error *err);
/* The member that a name stands for, or NULL. A name with dots may lead into structs; `path` gets a
 * size_t for each step. */
const field *field_find_path(const field *parent, const char *name, buffer *path);

/* Sets a bit for each value that passes a bound comparison, heeding neither nulls nor `negated`.
 * It writes whole words of 64. */
void predicate_test_values(const predicate *self, const column *values, char *bits);

/* What is known of a column in some rows. A zeroed summary says nothing. */
typedef struct column_summary {
    bool no_nulls;
    bool only_nulls;
    const column *bounds; /* may be NULL; two rows between which every value but NaN lies */
} column_summary;

/* The result need last only until the next call. */
typedef column_summary summary_function(void *context, const field *about);

/* False only if none of the summarised rows can match. */
bool predicate_may_match(const predicate *self, summary_function *summarise, void *context);
/* Sets the flag of each of the table's columns that the expression looks at. */
void predicate_mark_columns(const predicate *self, bool *used);

static inline predicate *predicate_parts(const predicate *self, size_t *count) {
    *count = self->parts.size / sizeof(predicate);
    return (predicate *)self->parts.data;
}

static inline literal *predicate_literals(const predicate *self, size_t *count) {
    *count = self->literals.size / sizeof(literal);
    return (literal *)self->literals.data;
}

/* Keys are integers in the order of the values. An integer or a time is its own key. That of a
 * float counts the doubles between it and zero, which puts NaN beyond the infinities. */
static ALWAYS_INLINE int64_t predicate_key(double value) {
    int64_t bits = (int64_t)load_64(&value);
    return bits < 0 ? -(bits & INT64_MAX) : bits;
}

static ALWAYS_INLINE int literal_compare(const literal *self, const char *data, size_t size) {
    size_t own = self->text.size;
    int order = memcmp(self->text.data, data, SMALLER(own, size));
    return order ? order : (own > size) - (own < size);
}

#endif
