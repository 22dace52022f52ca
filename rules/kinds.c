#include "rules/rule.h"

/* Each folder lists its rules, and ends the list with NULL. */
extern const rule_kind *const shape_rules[];
extern const rule_kind *const value_rules[];
extern const rule_kind *const whole_rules[];

static const rule_kind *const *const lists[] = {
    shape_rules,
    value_rules,
    whole_rules,
};

const rule_kind *rule_kind_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const rule_kind *const *each = lists[i]; *each; each++)
            if (!index--)
                return *each;
    return NULL;
}

const rule_kind *rule_kind_named(const char *name) {
    const rule_kind *found;
    for (size_t i = 0; (found = rule_kind_at(i)) && strcmp(found->name, name) != 0; i++) {
    }
    return found;
}
