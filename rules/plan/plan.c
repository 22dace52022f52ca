#include "rules/plan/plan.h"

#include "rules/flow_ends.h"
#include "rules/shape/shape.h"

static status blame_node(const plan_node *at, status result, error *err) {
    if (result && result != STATUS_CANCELLED && !*err->place) {
        error_at_place(err, at->label);
        err->line = err->line || err->row ? err->line : at->rule.settings->line;
    }
    /* A step that follows its own rule's reader would name the rule twice. */
    size_t size = strlen(err->place);
    if (result && !strncmp(err->cause, err->place, size) && !strncmp(err->cause + size, ": ", 2))
        memmove(err->cause, err->cause + size + 2, sizeof err->cause - size - 2);
    return result;
}

static status add_node(rule_plan *self, char *label, plan_node **out, error *err) {
    if (self->node_count == LIMIT_RULES) {
        memory_free(label);
        return FAIL(err, STATUS_LIMIT, "a plan may have at most %d rules", LIMIT_RULES);
    }
    plan_node **nodes = memory_resize(self->nodes, self->node_count + 1, sizeof(plan_node *));
    self->nodes = nodes ? nodes : self->nodes;
    plan_table *tables = memory_resize(self->tables, self->table_count + 2, sizeof *tables);
    self->tables = tables ? tables : self->tables;
    *out = nodes && tables && label ? memory_new(1, sizeof **out) : NULL;
    if (!*out) {
        memory_free(label);
        return FAIL_MEMORY(err);
    }
    (*out)->label = label;
    self->nodes[self->node_count++] = *out;
    return STATUS_OK;
}

static status connect_node(rule_plan *self, plan_node *added, const rule_kind *kind,
                           const setting *settings, bool strict, size_t *tables, error *err) {
    added->rule =
        (rule){kind,         settings,   self->context, setting_flag(settings, "strict", strict),
               &self->scope, self->state};
    for (size_t i = 0; i < 2; i++) {
        bool gives = i ? kind->second_output && setting_find(settings, kind->second_output)
                       : !kind->is_final;
        added->inputs[i] = i < kind->input_count ? tables[i] : NO_TABLE;
        added->outputs[i] = tables[i] = gives ? self->table_count++ : NO_TABLE;
        if (gives)
            self->tables[tables[i]] = (plan_table){.is_pruned = !kind->input_count};
    }
    TRY(blame_node(added, rule_check(&added->rule, err), err));
    for (size_t i = 0; i < kind->input_count; i++) {
        if (added->inputs[i] == NO_TABLE) {
            error_hint(err,
                       "Begin with a rule that reads, or use `into SOURCE TARGET --plan FILE`.");
            return blame_node(added, FAIL(err, STATUS_USAGE, "no rule gives it an input"), err);
        }
        self->tables[added->inputs[i]].uses++;
    }
    return STATUS_OK;
}

status plan_add(rule_plan *self, const rule_kind *kind, const setting *settings, char *label,
                bool strict, size_t tables[2], error *err) {
    plan_node *added;
    TRY(add_node(self, label, &added, err));
    return connect_node(self, added, kind, settings, strict, tables, err);
}

status plan_append(rule_plan *self, const rule_kind *kind, setting *settings, const char *label,
                   size_t *table, error *err) {
    plan_node *added;
    size_t tables[2] = {*table, NO_TABLE};
    TRY(add_node(self, memory_copy_text(label), &added, err));
    added->own_settings = *settings;
    added->own_settings.kind = SETTING_MAP;
    *settings = (setting){0};
    TRY(connect_node(self, added, kind, &added->own_settings, true, tables, err));
    *table = kind->is_final ? *table : tables[0];
    return STATUS_OK;
}

static status unite_needs(column_need *into, const column_need *from, error *err) {
    into->all |= from->all;
    for (size_t i = 0; i < from->names.count; i++)
        TRY(column_need_add(into, from->names.names[i], err));
    return STATUS_OK;
}

static status pass_need_back(rule_plan *self, plan_node *at, column_need *need, error *err) {
    const rule_kind *kind = at->rule.kind;
    size_t outputs_read = 0;
    for (size_t i = 0; i < 2; i++) {
        if (at->outputs[i] == NO_TABLE || !self->tables[at->outputs[i]].readings)
            continue;
        outputs_read++;
        TRY(unite_needs(need, &self->tables[at->outputs[i]].need, err));
    }
    at->runs = kind->is_final || kind->always_runs || outputs_read;
    if (!at->runs)
        return STATUS_OK;
    TRY(rule_need(&at->rule, need, err));
    for (size_t i = 0; i < kind->input_count; i++) {
        plan_table *table = &self->tables[at->inputs[i]];
        table->readings += LARGER(outputs_read, 1);
        /* A mere step is not worth one more; what keeps or copies rows is. */
        table->is_pruned |= kind->apply != NULL;
        TRY(unite_needs(&table->need, need, err));
    }
    return STATUS_OK;
}

static status find_needs(rule_plan *self, error *err) {
    for (size_t i = self->node_count; i-- > 0;) {
        column_need need = {0};
        status result = pass_need_back(self, self->nodes[i], &need, err);
        name_list_release(&need.names);
        TRY(blame_node(self->nodes[i], result, err));
    }
    return STATUS_OK;
}

static void take_flow(plan_table *table, flow *rows) {
    flow_release(table->rows);
    table->rows = rows;
}

/* Makes a rule's output ready for the rules that take it. */
static status settle_output(rule_plan *self, plan_table *table, error *err) {
    flow *changed = NULL;
    if (self->scope.rehearsal) {
        field schema = {0};
        status result = table->uses ? STATUS_OK : flow_schema(table->rows, &schema, err);
        field_release(&schema);
        return result;
    }
    if (table->is_pruned && table->readings && !table->need.all) {
        TRY(flow_hint_columns(table->rows, &table->need.names, err));
        TRY(flow_add_step(table->rows, &prune_step, &table->need, NULL, &changed, err));
        take_flow(table, changed);
    }
    if (table->readings > 1) {
        TRY(flow_repeatable(table->rows, &changed, err));
        take_flow(table, changed);
    }
    return STATUS_OK;
}

/* Rows that are no longer needed give their memory to the rules that follow. */
static void drop_reference(plan_table *table) {
    if (!table->references)
        return;
    flow_release(table->rows);
    if (!--table->references)
        table->rows = NULL;
}

static status apply_node(rule_plan *self, const plan_node *at, error *err) {
    const rule_kind *kind = at->rule.kind;
    flow *inputs[2] = {0};
    flow *outputs[2] = {0};
    bool applies = self->scope.rehearsal || at->runs;
    for (size_t i = 0; i < kind->input_count; i++)
        applies &= (inputs[i] = self->tables[at->inputs[i]].rows) != NULL;
    self->scope.label = at->label;
    status result = applies ? rule_apply(&at->rule, inputs, outputs, err) : STATUS_OK;
    for (size_t i = 0; i < kind->input_count; i++)
        drop_reference(&self->tables[at->inputs[i]]);
    for (size_t i = 0; i < 2; i++) {
        if (result || !outputs[i] || (self->scope.rehearsal && kind->columns_from_rows)) {
            flow_release(outputs[i]);
            continue;
        }
        plan_table *table = &self->tables[at->outputs[i]];
        table->rows = outputs[i];
        result = settle_output(self, table, err);
        for (table->references = 1; table->references <= table->uses; table->references++)
            flow_retain(table->rows);
        drop_reference(table);
    }
    return blame_node(at, result, err);
}

static status apply_all(rule_plan *self, rehearsal mode, error *err) {
    status result = STATUS_OK;
    self->scope.rehearsal = mode;
    for (size_t i = 0; !result && i < self->node_count; i++)
        result = apply_node(self, self->nodes[i], err);
    for (plan_table *each = self->tables; each < self->tables + self->table_count; each++)
        while (each->references)
            drop_reference(each);
    return result;
}

status plan_rehearse(rule_plan *self, error *err) {
    status result = apply_all(self, REHEARSAL_GUESSED, err);
    /* The start of a text may lack a column, or suggest a type, that the rest of it corrects. */
    if (result == STATUS_UNFIT || result == STATUS_MISSING || result == STATUS_USAGE) {
        *err = (error){0};
        result = apply_all(self, REHEARSAL_SETTLED, err);
    }
    job_clear_notes(self->scope.job);
    return result;
}

status plan_perform(rule_plan *self, error *err) {
    TRY(find_needs(self, err));
    return apply_all(self, REHEARSAL_NONE, err);
}

void plan_release(rule_plan *self) {
    flow_scope_release(&self->scope);
    rule_release_parts(&self->scope);
    for (size_t i = 0; i < self->table_count; i++)
        name_list_release(&self->tables[i].need.names);
    for (size_t i = 0; i < self->node_count; i++) {
        setting_release(&self->nodes[i]->own_settings);
        memory_free(self->nodes[i]->label);
        memory_free(self->nodes[i]);
    }
    memory_free(self->nodes);
    memory_free(self->tables);
    buffer_release(&self->names);
}
