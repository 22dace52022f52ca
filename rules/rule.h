/* What a rule of a plan implements. A rule turns its input flows into output flows: by adding a
 * step if it works row by row, and else by draining them and giving a flow from a reader of its
 * own.
 *
 * A plan may be rehearsed before it runs: each rule is applied to flows without rows. */
#ifndef INTO_RULES_RULE_H
#define INTO_RULES_RULE_H

#include "graph/store.h"
#include "rules/flow.h"
#include "rules/setting.h"

/* A null counts as not given. The checks are made before a rule sees its settings. */
typedef enum parameter_kind {
    PARAMETER_ANY,
    PARAMETER_TEXT, /* any scalar, to be taken as text */
    PARAMETER_FLAG,
    PARAMETER_INTEGER, /* of 64 bits */
    PARAMETER_NUMBER,
    PARAMETER_CHOICE, /* one of the words of `choices`, which has bars between them */
    PARAMETER_TEXTS,  /* a list of scalars, or just one: see setting_at() */
    PARAMETER_MAP,    /* of scalars */
} parameter_kind;

/* Lists of them end with a row without a name. Every rule also takes `name`, `description`,
 * `strict`, and the names of its inputs and outputs. */
typedef struct parameter {
    const char *name;
    parameter_kind kind;
    bool required;
    bool
        names_columns; /* its text, its texts or its keys are columns that the rule reads or sets */
    const char *choices;
} parameter;

/* The columns that later rules need, so that the others are dropped early, or never read. Names
 * that no column has do no harm. */
typedef struct column_need {
    bool all;
    name_list names;
} column_need;

/* Which columns a rule needs of its inputs. */
typedef enum column_use {
    COLUMNS_ALL,
    COLUMNS_PASSED, /* those that it names, and those that are needed of its outputs */
    COLUMNS_NAMED,  /* only those that it names */
} column_use;

typedef struct rule {
    const struct rule_kind *kind;
    const setting *settings; /* a map */
    const setting *context;  /* the plan's, for `context.x`; may be NULL */
    bool strict;
    flow_scope *scope;
    void *state; /* for the kinds that whoever runs the plan adds */
} rule;

typedef struct rule_kind {
    const char *name; /* as in a plan, such as "SortRule" */
    const parameter *parameters;
    size_t input_count;        /* 0, 1, or 2 for left and right */
    bool is_final;             /* it has no output */
    const char *second_output; /* the parameter that may name one */
    bool columns_from_rows;    /* what follows it cannot be rehearsed */
    bool always_runs;          /* also if no rule takes its output */
    column_use use;
    const void *detail; /* for kinds that share their functions */

    /* May be NULL. Refuses settings that are wrong whatever the data, with STATUS_USAGE. */
    status (*check)(const rule *self, error *err);
    /* May be NULL. Corrects what `use` has given, as for the columns of an expression. */
    status (*need)(const rule *self, column_need *need, error *err);
    /* Borrows the inputs, and sets the outputs: the second only if it is named. After a failure the
     * caller releases them. The rule outlives them. */
    status (*apply)(const rule *self, flow *const *inputs, flow **outputs, error *err);
    /* In the place of `apply`: a step whose argument is the rule. */
    const step_ops *step;
} rule_kind;

/* NULL if there is none. rules/kinds.c lists them. */
const rule_kind *rule_kind_named(const char *name);
const rule_kind *rule_kind_at(size_t index);

/* Checks the settings against the parameters, and then by the kind's own `check`. */
MUST_USE status rule_check(const rule *self, error *err);
/* Turns what is needed of the outputs into what is needed of the inputs. */
MUST_USE status rule_need(const rule *self, column_need *need, error *err);
MUST_USE status rule_apply(const rule *self, flow *const *inputs, flow **outputs, error *err);
/* For a rule that is made of others: replaces `*table` by the output of a rule of that kind. It
 * takes over `settings`. After a failure `*table` is still to be released. */
MUST_USE status rule_apply_part(const rule *whole, const char *kind, setting *settings,
                                flow **table, error *err);

/* Frees those rules, once their flows are gone. */
void rule_release_parts(flow_scope *scope);

MUST_USE status column_need_add(column_need *self, const char *name, error *err);
/* A name with dots also stands for the struct that it may lead into. */
bool column_need_has(const column_need *self, const field *about);

/* The position of a column. One that is not there is STATUS_MISSING, with the nearest name. */
MUST_USE status rule_find_column(const field *table, const char *name, size_t *position,
                                 error *err);
void hint_nearest_column(const field *table, const char *name, error *err);
/* The failure for a new column whose name is taken. */
MUST_USE status rule_refuse_taken(const char *name, error *err);
/* That failure, if two columns have one name. */
MUST_USE status rule_refuse_twins(const field *table, error *err);
/* Sets a field without a type to one that plans name: any of ours, `boolean`, `datetime` or
 * `timedelta`. */
MUST_USE status rule_parse_type(const char *name, field *out, error *err);
/* The same, as --type spells it. */
const char *rule_type_name(const char *name);

#endif
