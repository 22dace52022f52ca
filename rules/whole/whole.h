/* Rules that must see the whole table before they give a row: see docs/rules/whole.md. */
#ifndef INTO_RULES_WHOLE_WHOLE_H
#define INTO_RULES_WHOLE_WHOLE_H

#include "rules/rule.h"
#include "rules/spill/merge.h"
#include "rules/spill/sink.h"

extern const rule_kind sort_rule, dedupe_rule, aggregate_rule, describe_rule, pivot_rule, fill_rule;
extern const rule_kind left_join_rule, inner_join_rule, right_join_rule, outer_join_rule;

/* Makes a key of each column that the list names. */
MUST_USE status format_add_keys(record_format *to, const field *table, const setting *names,
                                key_style style, error *err);
/* Makes a value of each column. */
void format_add_all(record_format *to, const field *table);

/* Ends the making of a flow: frees `argument` if `result` is a failure, else hands it to a reader.
 */
MUST_USE status flow_from_result(const rule *asked, status result, const reader_ops *ops,
                                 void *argument, argument_free *free, flow **out, error *err);

/* The parts of a reader of a finished sorter. Its argument starts with a sorted_table, its state
 * with a sorted_reading, and its lane with a `merged`. */
typedef struct sorted_table {
    sorter sorter;
    field schema; /* of the rows that the reader gives */
} sorted_table;

typedef struct sorted_reading {
    sorted_table *table;
    merge merge;
} sorted_reading;

status sorted_open(void *state, reading *context, error *err);
status sorted_claim(void *state, void *lane, piece *next, error *err);
void sorted_close(void *state);
void sorted_table_release(sorted_table *self);

/* Replaces the rows of `to`, which is zeroed or of that schema: see records_decode(). */
MUST_USE status batch_from_cursors(batch *to, const field *schema, const char **cursors,
                                   size_t count, error *err);
/* The `release` of a sink whose lane is a `records`. */
void records_lane_release(void *lane);

/* The `need` of a rule that takes every column unless its "columns" names some. */
status need_all_unless_named(const rule *self, column_need *need, error *err);
/* Appends a scalar as a value of the column's type; STATUS_UNFIT if it is none. */
MUST_USE status column_append_setting(column *to, const setting *value, error *err);

#endif
