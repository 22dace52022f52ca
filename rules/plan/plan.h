/* A plan: rules, in the order in which they run, and the tables that pass between them. */
#ifndef INTO_RULES_PLAN_PLAN_H
#define INTO_RULES_PLAN_PLAN_H

#include "rules/rule.h"

#define LIMIT_RULES 2000
#define NO_TABLE SIZE_MAX

typedef struct plan_table {
    size_t uses;     /* by any rule */
    size_t readings; /* by those that run */
    column_need need;
    bool is_pruned;
    flow *rows; /* a reference for each use that is to come; NULL where a rehearsal cannot tell */
    size_t references;
} plan_table;

typedef struct plan_node {
    rule rule;
    char *label;
    setting own_settings; /* for a rule that is not from a document */
    size_t inputs[2];
    size_t outputs[2];
    bool runs; /* false if nothing comes of it */
} plan_node;

typedef struct table_name {
    const char *name;
    size_t table;
} table_name;

/* Starts zeroed but for the first four members, and must not move. */
typedef struct rule_plan {
    flow_scope scope;
    const setting *context;
    const rule_kind *const *more_kinds; /* ends with NULL */
    void *state;                        /* of those */

    plan_node **nodes;
    size_t node_count;
    plan_table *tables;
    size_t table_count;
    buffer names; /* of table_name; the latest of a name counts */
} rule_plan;

/* Checks a rule and adds it. `tables` has its inputs, and gets its outputs. The plan takes over
 * `label`, and borrows `settings`. */
MUST_USE status plan_add(rule_plan *self, const rule_kind *kind, const setting *settings,
                         char *label, bool strict, size_t tables[2], error *err);
/* The same for a rule with at most one input and output, which takes over its settings. */
MUST_USE status plan_append(rule_plan *self, const rule_kind *kind, setting *settings,
                            const char *label, size_t *table, error *err);

/* Adds the rules of a document, which outlives the plan. `*table` is their main input, or NO_TABLE,
 * and becomes their main output. In a graph those are the one name that no rule gives, and the one
 * that no rule takes. */
MUST_USE status plan_add_document(rule_plan *self, const setting *document, size_t *table,
                                  error *err);
/* The plan borrows the name. */
MUST_USE status plan_name_table(rule_plan *self, const char *name, size_t table, error *err);
size_t plan_find_table(const rule_plan *self, const char *name);

/* Applies the rules to tables without rows, to find what their schemas alone rule out. */
MUST_USE status plan_rehearse(rule_plan *self, error *err);
/* Applies the rules. What they write is staged in the scope. */
MUST_USE status plan_perform(rule_plan *self, error *err);
void plan_release(rule_plan *self);

#endif
