/* Rules that move, drop and repeat rows and columns, but compute no values. */
#ifndef INTO_RULES_SHAPE_SHAPE_H
#define INTO_RULES_SHAPE_SHAPE_H

#include "rules/rule.h"

extern const rule_kind project_rule, rename_rule, flatten_rule, explode_rule, row_numbers_rule;
extern const rule_kind head_rule, tail_rule, sample_rule, split_rule;
extern const rule_kind forward_fill_rule, back_fill_rule, vconcat_rule, hconcat_rule;

/* Keeps the columns of a column_need, its argument, in their own order. */
extern const step_ops prune_step;
/* Names the columns 0, 1, 2 and so on. */
extern const step_ops number_columns_step;

#endif
