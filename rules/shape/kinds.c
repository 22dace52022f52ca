#include "rules/shape/shape.h"

const rule_kind *const shape_rules[] = {
    &project_rule, &rename_rule,  &flatten_rule, &explode_rule,

    &vconcat_rule, &hconcat_rule, NULL,
};
