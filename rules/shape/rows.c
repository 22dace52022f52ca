/* Rules that go by the positions of rows. */
#include "rules/shape/groups.h"
#include "rules/shape/shape.h"
#include "rules/steps.h"

typedef struct numbering {
    field schema;
    size_t position;
    int128 next;
    int64_t step;
} numbering;

static status numbering_open(void *state, stepping *context, error *err) {
    numbering *self = state;
    const rule *asked = context->argument;
    const char *name = setting_text(asked->settings, "output_column", "");
    const field *taken = field_find(context->input, name);
    const field number = {.type = TYPE_INT64};
    if (taken && asked->strict)
        return rule_refuse_taken(name, err);
    self->next = setting_integer(asked->settings, "start", 0);
    self->step = setting_integer(asked->settings, "step", 1);
    self->position =
        taken ? (size_t)(taken - context->input->children) : context->input->child_count;
    context->schema = &self->schema;
    TRY(field_set_type(&self->schema, context->input, err));
    return taken ? field_set_type(&self->schema.children[self->position], &number, err)
                 : field_add_copy(&self->schema, name, &number, err);
}

static status numbering_apply(void *state, void *lane, piece *next, error *err) {
    numbering *self = state;
    batch *out = lane;
    TRY(column_renew(out, &self->schema, err));
    out->length = next->rows->length;
    for (size_t i = 0; i < next->rows->child_count; i++)
        if (i != self->position)
            column_swap(&next->rows->children[i], &out->children[i]);
    column *numbers = &out->children[self->position];
    TRY(column_resize(numbers, out->length, err));
    for (size_t row = 0; row < out->length; row++, self->next += self->step) {
        if (self->next != (int64_t)self->next) {
            error_at_cell(err, row, numbers->field->name);
            return FAIL(err, STATUS_LIMIT, "its number is past the range of int64");
        }
        ((int64_t *)numbers->values.data)[row] = (int64_t)self->next;
    }
    next->rows = out;
    return STATUS_OK;
}

static void numbering_close(void *state) {
    field_release(&((numbering *)state)->schema);
}

const rule_kind row_numbers_rule = {
    "AddRowNumbersRule",
    (const parameter[]){{"output_column", PARAMETER_TEXT, true, true},
                        {"start", PARAMETER_INTEGER},
                        {"step", PARAMETER_INTEGER},
                        {0}},
    1,
    .use = COLUMNS_PASSED,
    .step = &(const step_ops){sizeof(numbering), sizeof(batch), numbering_open, numbering_apply,
                              batch_lane_release, numbering_close, .in_order = true,
                              .takes_cells = true},
};

typedef struct stretch {
    uint64_t skipped;
    uint64_t count;
} stretch;

static status stretch_open(void *state, stepping *context, error *err) {
    (void)err;
    *(stretch *)state = *(const stretch *)context->argument;
    return STATUS_OK;
}

static status stretch_apply(void *state, void *lane, piece *next, error *err) {
    stretch *left = state;
    row_choice *chosen = lane;
    size_t start = (size_t)SMALLER(left->skipped, next->rows->length);
    size_t count = (size_t)SMALLER(left->count, next->rows->length - start);
    left->skipped -= start;
    left->count -= count;
    next->enough |= !left->count;
    uint32_t *rows = row_choice_room(chosen, count);
    if (!rows)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)(start + i);
    return row_choice_keep(chosen, count, next, err);
}

static status add_stretch(flow *in, stretch wanted, flow **out, error *err) {
    static const step_ops ops = {sizeof(stretch),      sizeof(row_choice), stretch_open,
                                 stretch_apply,        row_choice_release, .in_order = true,
                                 .keeps_columns = true};
    stretch *argument = memory_new(1, sizeof *argument);
    if (!argument)
        return FAIL_MEMORY(err);
    *argument = wanted;
    return flow_add_step(in, &ops, argument, memory_free, out, err);
}

static uint64_t count_of(const rule *self) {
    return (uint64_t)setting_integer(self->settings, "n", 5);
}

static status count_check(const rule *self, error *err) {
    return count_of(self) <= INT64_MAX ? STATUS_OK : FAIL(err, STATUS_USAGE, "'n' is below 0");
}

static status head_apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    return add_stretch(inputs[0], (stretch){0, count_of(self)}, outputs, err);
}

static status tail_apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    flow *rows = NULL;
    strata all = {0};
    status result = flow_repeatable(inputs[0], &rows, err);
    if (!result)
        result = strata_count(&all, rows, NULL, err);
    if (!result)
        result = add_stretch(
            rows, (stretch){all.row_count - SMALLER(all.row_count, count_of(self)), count_of(self)},
            outputs, err);
    strata_release(&all);
    flow_release(rows);
    return result;
}

static const parameter count_parameters[] = {{"n", PARAMETER_INTEGER}, {0}};

const rule_kind head_rule = {"HeadRule",           count_parameters,   1, .use = COLUMNS_PASSED,
                             .check = count_check, .apply = head_apply};
const rule_kind tail_rule = {"TailRule",           count_parameters,   1, .use = COLUMNS_PASSED,
                             .check = count_check, .apply = tail_apply};
