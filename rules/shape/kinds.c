#include "rules/shape/shape.h"

const rule_kind *const shape_rules[] = {
    &project_rule,   &rename_rule,  &flatten_rule, &explode_rule, &row_numbers_rule,
    &head_rule,      &tail_rule,    &sample_rule,  &split_rule,   &forward_fill_rule,
    &back_fill_rule, &vconcat_rule, &hconcat_rule, NULL,
};
