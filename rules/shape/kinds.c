#include "rules/shape/shape.h"

const rule_kind *const shape_rules[] = {
    &project_rule,
    &rename_rule,
    &flatten_rule,
    NULL,
};
