/* Keeps the rows that match a condition: see docs/expressions.md. */
#ifndef INTO_RULES_FILTER_H
#define INTO_RULES_FILTER_H

#include "graph/stage.h"

extern const struct rule_kind filter_rule;

/* That of --filter, whose text is its argument. */
extern const step_ops filter_step;

/* Finds mistakes in that text before any data is touched. */
MUST_USE status filter_check(const char *text, error *err);

#endif
