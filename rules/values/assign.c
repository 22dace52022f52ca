#include "rules/values/values.h"

assignment *assignments_add(assignments *self) {
    buffer_append(&self->items, &(assignment){0}, sizeof(assignment));
    return self->items.failed ? NULL : (assignment *)(self->items.data + self->items.size) - 1;
}

static size_t assignment_count(const assignments *self) {
    return self->items.size / sizeof(assignment);
}

void assignments_free(void *self) {
    assignments *list = self;
    for (size_t i = 0; i < assignment_count(list); i++)
        buffer_release(&((assignment *)list->items.data)[i].formula);
    buffer_release(&list->items);
    memory_free(list);
}

typedef struct assigning {
    field schema;
    expression **values; /* for each column; NULL where it is the input's */
    size_t room;
} assigning;

typedef struct assign_lane {
    batch out;
    expression_lane *work; /* for each column */
    size_t count;
} assign_lane;

static status open_one(assigning *self, const assignment *wanted, const stepping *context,
                       error *err) {
    expression_source source = wanted->source;
    const char *name = source.column_name;
    source.formula = wanted->formula.data;
    field *found = (field *)field_find(&self->schema, name);
    expression **value =
        &self->values[found ? (size_t)(found - self->schema.children) : self->schema.child_count];
    if (found && (wanted->must_be_new || *value)) {
        error_hint(err, "Choose another name, or overwrite the column with `strict: false`.");
        return rule_refuse_taken(name, err);
    }
    TRY(expression_new(&source, context->input, context->job, value, err));
    return found ? field_set_type(found, expression_type(*value), err)
                 : field_add_copy(&self->schema, name, expression_type(*value), err);
}

static status assign_open(void *state, stepping *context, error *err) {
    assigning *self = state;
    const assignments *wanted = context->argument;
    size_t room = context->input->child_count + assignment_count(wanted);
    self->values = memory_new(room, sizeof(expression *));
    if (!self->values)
        return FAIL_MEMORY(err);
    self->room = room;
    context->schema = &self->schema;
    TRY(field_set_type(&self->schema, context->input, err));
    for (size_t i = 0; i < assignment_count(wanted); i++)
        TRY(open_one(self, (const assignment *)wanted->items.data + i, context, err));
    return STATUS_OK;
}

static status assign_apply(void *state, void *lane, piece *next, error *err) {
    const assigning *self = state;
    assign_lane *mine = lane;
    batch *out = &mine->out;
    if (!mine->work && !(mine->work = memory_new(self->room, sizeof *mine->work)))
        return FAIL_MEMORY(err);
    mine->count = self->room;
    TRY(column_renew(out, &self->schema, err));
    out->length = next->rows->length;
    for (size_t i = 0; i < out->child_count; i++)
        if (self->values[i])
            TRY(expression_fill(self->values[i], &mine->work[i], next->rows, next->faults,
                                &out->children[i], err));
    for (size_t i = 0; i < out->child_count; i++)
        if (!self->values[i])
            column_swap(&next->rows->children[i], &out->children[i]);
    next->rows = out;
    return STATUS_OK;
}

static void assign_release(void *lane) {
    assign_lane *mine = lane;
    for (size_t i = 0; i < mine->count; i++)
        expression_lane_release(&mine->work[i]);
    memory_free(mine->work);
    column_release(&mine->out);
}

static void assign_close(void *state) {
    assigning *self = state;
    for (size_t i = 0; i < self->room; i++)
        expression_free(self->values[i]);
    memory_free(self->values);
    field_release(&self->schema);
}

const step_ops assign_step = {sizeof(assigning),  sizeof(assign_lane), assign_open,
                              assign_apply,       assign_release,      assign_close,
                              .takes_cells = true};
