/* The table that DescribeRule gives: a row of statistics for each column. */
#ifndef INTO_RULES_WHOLE_DESCRIBE_H
#define INTO_RULES_WHOLE_DESCRIBE_H

#include "rules/rule.h"

/* A zeroed one may be released. It must not move. */
typedef struct description {
    field schema;
    batch rows;
    uint64_t row_count; /* of the table that is described */
} description;

/* Heeds the settings "columns", "percentiles" and "bins" of the rule. If it names no columns, all
 * are described, or with `only_numbers` those of numbers. */
MUST_USE status description_make(description *self, const rule *asked, flow *in, bool only_numbers,
                                 error *err);
void description_release(description *self);

#endif
