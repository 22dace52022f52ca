/* Splits know nothing of each other, so only what works row by row gives a local run's rows. */
#include "lib/split/split.h"
#include "rules/shape/shape.h"

extern const rule_kind *const value_rules[];

static bool works_by_row(const plan_call *call, const rule_kind *kind) {
    const rule_kind *const others[] = {&request_source_rule, &request_target_rule, &project_rule,
                                       &rename_rule,         &flatten_rule,        &explode_rule};
    bool found = kind == &check_rule && !plan_checks_span_rows(call);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        found |= kind == others[i];
    for (const rule_kind *const *each = value_rules; *each; each++)
        found |= kind == *each;
    return found;
}

static const char *objection_to(const plan_call *call, const rule_kind *kind) {
    if (strstr(kind->name, "NowRule"))
        return "each split would see another time";
    if (works_by_row(call, kind))
        return NULL;
    if (kind == &check_rule)
        return "it sets rows aside, or compares them with each other";
    return kind->is_final || !kind->input_count ? "it reads or writes a table of its own"
                                                : "it does not work row by row";
}

status split_check_rules(const plan_call *call, error *err) {
    const plan_node *found = NULL;
    /* The rule that reads a join's other table is not the one to blame. */
    for (size_t i = 0; i < call->plan.node_count; i++)
        if ((!found || !found->rule.kind->input_count) &&
            objection_to(call, call->plan.nodes[i]->rule.kind))
            found = call->plan.nodes[i];
    if (!found)
        return STATUS_OK;
    error_at_place(err, found->label);
    error_hint(err, "Run it on one machine, before or after the conversion.");
    return FAIL(err, STATUS_USAGE, "%s cannot run on splits, since %s", found->rule.kind->name,
                objection_to(call, found->rule.kind));
}
