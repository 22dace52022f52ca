/* What the settings of an AggregateRule mean for one schema. */
#ifndef INTO_RULES_WHOLE_MEASURE_H
#define INTO_RULES_WHOLE_MEASURE_H

#include "rules/expression/expression.h"
#include "rules/whole/fold.h"
#include "rules/whole/whole.h"

/* One aggregated column of the result. */
typedef struct measure {
    fold_kind kind;
    size_t position;        /* of its values in the input */
    size_t slot;            /* of its values among those of a record; a count has none */
    field lists;            /* the table that its expression sees */
    expression *expression; /* may be NULL */
} measure;

/* A zeroed one may be released. */
typedef struct measures {
    size_t key_count; /* the keys come first, in the result and among the values of a record */
    size_t *key_positions;
    size_t implied_count; /* of first keys, which a record has only in its key: see key_decode() */
    measure *items;
    size_t count;
    bool has_lists;
    record_format keys;    /* of the input, without values */
    record_format whole;   /* of the input */
    field values;          /* of a record */
    record_format resaved; /* of a table of `values` */
} measures;

MUST_USE status measures_check(const rule *asked, error *err);
/* Replaces the measures, and the columns of `result`. */
MUST_USE status measures_bind(measures *self, const rule *asked, const field *table, field *result,
                              error *err);
void measures_release(measures *self);
/* Gives the columns of the result the types that the rule names. */
MUST_USE status measures_convert(const rule *asked, const field *result, flow **table, error *err);

#endif
