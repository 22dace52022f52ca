#include "rules/filter.h"

#include "rules/steps.h"
#include "rules/values/values.h"

typedef struct filtering {
    expression *condition;
    bool keeps_others; /* the rows for which it is false or null */
} filtering;

typedef struct filter_lane {
    row_choice choice;
    expression_lane work;
} filter_lane;

static expression_source source_of_option(const char *text) {
    return (expression_source){text, "--filter", SYNTAX_COMMAND, .is_condition = true};
}

status filter_check(const char *text, error *err) {
    expression_source source = source_of_option(text);
    return expression_check(&source, err);
}

static status open_for_option(void *state, stepping *context, error *err) {
    expression_source source = source_of_option(context->argument);
    return expression_new(&source, context->input, context->job, &((filtering *)state)->condition,
                          err);
}

static status open_for_rule(void *state, stepping *context, error *err) {
    filtering *self = state;
    const rule *asked = context->argument;
    expression_source source = rule_expression(asked);
    self->keeps_others ^= setting_flag(asked->settings, "discard_matching_rows", false);
    return expression_new(&source, context->input, context->job, &self->condition, err);
}

static status open_for_discarded(void *state, stepping *context, error *err) {
    ((filtering *)state)->keeps_others = true;
    return open_for_rule(state, context, err);
}

static status filter_apply(void *state, void *lane, piece *next, error *err) {
    const filtering *self = state;
    filter_lane *mine = lane;
    size_t length = next->rows->length;
    const column *truth;
    TRY(expression_evaluate(self->condition, &mine->work, next->rows, next->faults, &truth, err));
    uint32_t *rows = row_choice_room(&mine->choice, length);
    if (!rows)
        return FAIL_MEMORY(err);
    size_t count = 0;
    for (size_t first = 0; first < length; first += 64) {
        uint64_t bits = load_64(truth->values.data + first / 8);
        bits &= truth->null_count ? load_64(truth->validity.data + first / 8) : UINT64_MAX;
        bits =
            (self->keeps_others ? ~bits : bits) & UINT64_MAX >> (64 - SMALLER(length - first, 64));
        for (; bits; bits &= bits - 1)
            rows[count++] = (uint32_t)first + (uint32_t)__builtin_ctzll(bits);
    }
    return row_choice_keep(&mine->choice, count, next, err);
}

static void filter_release(void *lane) {
    filter_lane *mine = lane;
    row_choice_release(&mine->choice);
    expression_lane_release(&mine->work);
}

static void filter_close(void *state) {
    expression_free(((filtering *)state)->condition);
}

#define FILTER_STEP(open)                                                                          \
    {                                                                                              \
        sizeof(filtering), sizeof(filter_lane), open, filter_apply, filter_release, filter_close,  \
            .takes_cells = true, .keeps_columns = true                                             \
    }

const step_ops filter_step = FILTER_STEP(open_for_option);

static status tell_source(const rule *self, flow *in, error *err) {
    expression_source source = rule_expression(self);
    buffer tests = {0};
    status result = expression_print_tests(&source, &tests, err);
    if (!result && strcmp(buffer_text(&tests), "true") != 0)
        result = flow_hint_filter(in, buffer_text(&tests), err);
    buffer_release(&tests);
    return result;
}

static status apply_filter(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    static const step_ops steps[] = {FILTER_STEP(open_for_rule), FILTER_STEP(open_for_discarded)};
    if (!setting_find(self->settings, self->kind->second_output)) {
        if (!setting_flag(self->settings, "discard_matching_rows", false))
            TRY(tell_source(self, inputs[0], err));
        return flow_add_step(inputs[0], steps, (void *)self, NULL, outputs, err);
    }
    flow *both = NULL;
    status result = flow_repeatable(inputs[0], &both, err);
    for (size_t i = 0; !result && i < COUNT_OF(steps); i++)
        result = flow_add_step(both, &steps[i], (void *)self, NULL, &outputs[i], err);
    flow_release(both);
    return result;
}

const rule_kind filter_rule = {
    "FilterRule",
    (const parameter[]){{"condition_expression", PARAMETER_TEXT, true},
                        {"discard_matching_rows", PARAMETER_FLAG},
                        SYNTAX_PARAMETER,
                        {0}},
    1,
    .second_output = "named_output_discarded",
    .use = COLUMNS_PASSED,
    .check = rule_check_expression,
    .need = rule_need_expression,
    .apply = apply_filter,
};
