/* Rules that set columns to the values of expressions. */
#ifndef INTO_RULES_VALUES_VALUES_H
#define INTO_RULES_VALUES_VALUES_H

#include "rules/expression/expression.h"
#include "rules/rule.h"

/* Rules that options stand for take the syntax of the command line. */
#define SYNTAX_PARAMETER                                                                           \
    { "syntax", PARAMETER_CHOICE, .choices = "python|command" }

/* A rule's `condition_expression`, or else its `column_expression`; no text if it has neither. */
expression_source rule_expression(const rule *self);
MUST_USE status rule_check_expression(const rule *self, error *err);
MUST_USE status rule_need_expression(const rule *self, column_need *need, error *err);

typedef struct assignment {
    expression_source source; /* its `column_name` is the column that is set */
    buffer formula;           /* the source's, unless it is empty */
    size_t number;            /* among those of its rule */
    bool must_be_new;
} assignment;

/* A zeroed list is empty and ready. */
typedef struct assignments {
    buffer items;
} assignments;

/* Adds a zeroed one; NULL if there is no memory. Earlier ones move. */
MUST_USE assignment *assignments_add(assignments *self);
/* Frees a list that was allocated. */
void assignments_free(void *self);

/* Its argument is the list. All expressions see the input as it was. A column that is there keeps
 * its place, and new ones come last. */
extern const step_ops assign_step;

#endif
