/* Expressions, typed against a schema and evaluated a column at a time: see docs/expressions.md.
 *
 * An aggregation is an expression over a table with one row for each group, and with one column,
 * "values", that holds the list of the group's values. */
#ifndef INTO_RULES_EXPRESSION_EXPRESSION_H
#define INTO_RULES_EXPRESSION_EXPRESSION_H

#include "core/column.h"
#include "core/job.h"
#include "core/syntax.h"

struct column_need;
struct faults;
struct setting;

typedef struct expression expression;

/* Only `text` must be set. What it points at outlives the expression. */
typedef struct expression_source {
    const char *text;
    const char *label; /* how messages name it, as "--add"; NULL for "the expression" */
    syntax_dialect dialect;
    const struct setting *context; /* a map, for `context.x` */
    const char *column_name;       /* what the failure of a row names as its column */
    bool is_condition;             /* the text must give a boolean */
    /* What a rule makes of it, or stands for: an expression in the syntax of the command line, in
     * which `it` is the value of `text`. With a formula, `text` may be NULL. */
    const char *formula;
    const char *type_name; /* what the result is converted to, as plans name types */
    bool is_lenient;       /* a value that does not convert to that becomes null */
} expression_source;

/* Refuses what is wrong whatever the data, with STATUS_USAGE and the position. */
MUST_USE status expression_check(const expression_source *source, error *err);
/* Adds the names of all the columns that it may read. */
MUST_USE status expression_need(const expression_source *source, struct column_need *need,
                                error *err);
/* Appends, as --filter spells it, what a condition says of single columns: see core/predicate.h. */
MUST_USE status expression_print_tests(const expression_source *source, buffer *to, error *err);

/* What does not suit the schema is STATUS_UNFIT. The schema outlives the result, which is to be
 * freed also after a failure. */
MUST_USE status expression_new(const expression_source *source, const field *schema, job *owner,
                               expression **out, error *err);
/* `self` may be NULL. */
void expression_free(expression *self);
/* It has no name. */
const field *expression_type(const expression *self);

/* The buffers of one thread for one expression. Zeroed is ready. */
typedef struct expression_lane {
    struct term_slot **slots;
    size_t slot_count;
    uint64_t pass;
} expression_lane;

/* May come before or after expression_free(). */
void expression_lane_release(expression_lane *self);

/* Gives a value for each row, in a column that is valid until `lane` or `rows` changes. Any thread.
 * At `fields`, the text of the columns that it reads is gathered. A row that fails is STATUS_UNFIT
 * with its `row`, unless `tolerant`, which may be NULL, records it; its value is then null. */
MUST_USE status expression_evaluate(const expression *self, expression_lane *lane, batch *rows,
                                    struct faults *tolerant, const column **out, error *err);
/* The same, but replaces the rows of `to`, an initialised column of expression_type(). */
MUST_USE status expression_fill(const expression *self, expression_lane *lane, batch *rows,
                                struct faults *tolerant, column *to, error *err);

/* Orders two values of one type that is not nested. NaN comes last. */
int compare_values(const column *a, size_t a_row, const column *b, size_t b_row);
/* Refuses a regular expression that the functions would refuse. */
MUST_USE status pattern_count_groups(const char *text, size_t *count, error *err);
/* Whether strftime() can have names in that language. */
bool locale_is_available(const char *name);

#endif
