/* Steps whose columns are some of the input's, in any order and under any names. */
#include <stdio.h>

#include "rules/shape/shape.h"
#include "rules/steps.h"

typedef struct picking {
    field schema;
    size_t *positions; /* in the input */
    bool *taken;
} picking;

static status pick_start(picking *self, stepping *context, error *err) {
    self->schema.type = TYPE_STRUCT;
    context->schema = &self->schema;
    self->positions = memory_new(context->input->child_count + 1, sizeof *self->positions);
    self->taken = memory_new(context->input->child_count + 1, sizeof *self->taken);
    return self->positions && self->taken ? STATUS_OK : FAIL_MEMORY(err);
}

static status pick(picking *self, const field *table, size_t position, const char *name,
                   error *err) {
    const field *found = &table->children[position];
    if (self->taken[position])
        return FAIL(err, STATUS_USAGE, "'%s' is named twice",
                    excerpt_of(found->name, strlen(found->name)).text);
    self->taken[position] = true;
    self->positions[self->schema.child_count] = position;
    return field_add_copy(&self->schema, name ? name : found->name, found, err);
}

static status pick_named(picking *self, const field *table, const char *name, error *err) {
    size_t position;
    TRY(rule_find_column(table, name, &position, err));
    return pick(self, table, position, NULL, err);
}

static status pick_apply(void *state, void *lane, piece *next, error *err) {
    const picking *self = state;
    batch *out = lane;
    TRY(column_renew(out, &self->schema, err));
    out->length = next->rows->length;
    for (size_t i = 0; i < out->child_count; i++)
        column_swap(&next->rows->children[self->positions[i]], &out->children[i]);
    next->rows = out;
    return STATUS_OK;
}

static void pick_close(void *state) {
    picking *self = state;
    field_release(&self->schema);
    memory_free(self->positions);
    memory_free(self->taken);
}

#define PICK_STEP(open, keeps)                                                                     \
    {                                                                                              \
        sizeof(picking), sizeof(batch), open, pick_apply, batch_lane_release, pick_close,          \
            .takes_cells = true, .keeps_columns = (keeps)                                          \
    }

static status select_open(void *state, stepping *context, error *err) {
    const options *given = context->argument;
    TRY(pick_start(state, context, err));
    for (const option *each = given->items; each < given->items + given->count; each++)
        if (!strcmp(each->name, "columns"))
            TRY(pick_named(state, context->input, each->value, err));
    return STATUS_OK;
}

const step_ops select_step = PICK_STEP(select_open, true);

static status prune_open(void *state, stepping *context, error *err) {
    const column_need *need = context->argument;
    const field *table = context->input;
    TRY(pick_start(state, context, err));
    for (size_t i = 0; i < table->child_count; i++)
        if (column_need_has(need, &table->children[i]))
            TRY(pick(state, table, i, NULL, err));
    return STATUS_OK;
}

const step_ops prune_step = PICK_STEP(prune_open, true);

static status number_open(void *state, stepping *context, error *err) {
    TRY(pick_start(state, context, err));
    for (size_t i = 0; i < context->input->child_count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        TRY(pick(state, context->input, i, name, err));
    }
    return STATUS_OK;
}

const step_ops number_columns_step = PICK_STEP(number_open, false);

static status project_open(void *state, stepping *context, error *err) {
    const rule *asked = context->argument;
    const setting *names = setting_find(asked->settings, "columns");
    const field *table = context->input;
    bool excludes = setting_flag(asked->settings, "exclude", false);
    TRY(pick_start(state, context, err));
    for (size_t i = 0, position; i < setting_count(names); i++) {
        const char *name = setting_at(names, i)->text;
        if (asked->strict || field_find(table, name))
            TRY(excludes ? rule_find_column(table, name, &position, err)
                         : pick_named(state, table, name, err));
    }
    for (size_t i = 0; excludes && i < table->child_count; i++)
        if (!setting_has_text(names, table->children[i].name))
            TRY(pick(state, table, i, NULL, err));
    return STATUS_OK;
}

static status project_need(const rule *self, column_need *need, error *err) {
    const setting *names = setting_find(self->settings, "columns");
    if (setting_flag(self->settings, "exclude", false))
        return STATUS_OK;
    name_list_release(&need->names);
    *need = (column_need){0};
    for (size_t i = 0; i < setting_count(names); i++)
        TRY(column_need_add(need, setting_at(names, i)->text, err));
    return STATUS_OK;
}

const rule_kind project_rule = {
    "ProjectRule",
    (const parameter[]){{"columns", PARAMETER_TEXTS, true, true}, {"exclude", PARAMETER_FLAG}, {0}},
    1,
    .use = COLUMNS_PASSED,
    .need = project_need,
    .step = &(const step_ops)PICK_STEP(project_open, true),
};

static status rename_open(void *state, stepping *context, error *err) {
    const rule *asked = context->argument;
    const setting *names = setting_find(asked->settings, "mapper");
    const field *table = context->input;
    TRY(pick_start(state, context, err));
    for (size_t i = 0, position; asked->strict && i < names->count; i++)
        TRY(rule_find_column(table, names->items[i].name, &position, err));
    for (size_t i = 0; i < table->child_count; i++)
        TRY(pick(state, table, i, setting_text(names, table->children[i].name, NULL), err));
    return rule_refuse_twins(context->schema, err);
}

static status rename_check(const rule *self, error *err) {
    const setting *names = setting_find(self->settings, "mapper");
    for (const setting *each = names->items; each < names->items + names->count; each++)
        if (!each->text || !*each->text)
            return FAIL(err, STATUS_USAGE, "'%s' has no new name",
                        excerpt_of(each->name, strlen(each->name)).text);
    return STATUS_OK;
}

/* A column that has one of the new names already must be there to be refused. */
static status rename_need(const rule *self, column_need *need, error *err) {
    const setting *names = setting_find(self->settings, "mapper");
    for (size_t i = 0; i < names->count; i++)
        TRY(column_need_add(need, names->items[i].text, err));
    return STATUS_OK;
}

const rule_kind rename_rule = {
    "RenameRule",
    (const parameter[]){{"mapper", PARAMETER_MAP, true, true}, {0}},
    1,
    .use = COLUMNS_PASSED,
    .check = rename_check,
    .need = rename_need,
    .step = &(const step_ops)PICK_STEP(rename_open, false),
};

const rule_kind flatten_rule = {"FlattenRule", NULL, 1, .step = &flatten_step};
