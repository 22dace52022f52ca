/* From a plan's document to its rules: pipelines, graphs of named tables, and blocks. */
#include "rules/plan/plan.h"

static const rule_kind block_rule = {"RulesBlock",
                                     (const parameter[]){{"rules", PARAMETER_ANY, true}, {0}}, 1};

static const rule_kind whole_plan = {
    "plan",
    (const parameter[]){{"rules", PARAMETER_ANY},
                        {"context", PARAMETER_MAP},
                        {"mode", PARAMETER_CHOICE, .choices = "pipeline|graph"},
                        {0}},
    .is_final = true};

typedef enum entry_state {
    ENTRY_WAITING,
    ENTRY_STARTED,
    ENTRY_ADDED
} entry_state;

/* An item of a list of rules. */
typedef struct entry {
    const rule_kind *kind;
    const setting *settings;
    char *number;          /* "3", or "3.1" within a block */
    const char *inputs[2]; /* names; NULL for the main table */
    const char *outputs[2];
    entry_state state;
} entry;

typedef struct wiring {
    rule_plan *plan;
    bool strict;
    entry *graph; /* the plan's own rules, if it is one */
    size_t graph_count;
    size_t given;       /* the graph's main input, until a name has taken it */
    size_t block_start; /* in the plan's names; those from here on are a block's own */
} wiring;

status plan_name_table(rule_plan *self, const char *name, size_t table, error *err) {
    buffer_append(&self->names, &(table_name){name, table}, sizeof(table_name));
    return buffer_status(&self->names, err);
}

size_t plan_find_table(const rule_plan *self, const char *name) {
    const table_name *names = (const table_name *)self->names.data;
    for (size_t i = self->names.size / sizeof *names; i-- > 0;)
        if (!strcmp(names[i].name, name))
            return names[i].table;
    return NO_TABLE;
}

static char *label_of(const entry *about) {
    const char *name = setting_text(about->settings, "name", "");
    return memory_format("rule %s (%s%s%s%s)", about->number, about->kind->name, *name ? " '" : "",
                         excerpt_of(name, strlen(name)).text, *name ? "'" : "");
}

static status blame_entry(const entry *at, status result, error *err) {
    char *label = result && !*err->place ? label_of(at) : NULL;
    if (label) {
        error_at_place(err, label);
        err->line = err->line ? err->line : at->settings->line;
    }
    memory_free(label);
    return result;
}

static void find_nearer(const rule_kind *each, const char *name, const rule_kind **nearest) {
    if (name_distance(name, each->name) < name_distance(name, (*nearest)->name))
        *nearest = each;
}

static status find_kind(const rule_plan *self, const char *name, const rule_kind **out,
                        error *err) {
    *out = &block_rule;
    for (size_t i = 0; rule_kind_at(i); i++)
        find_nearer(rule_kind_at(i), name, out);
    for (const rule_kind *const *each = self->more_kinds; *each; each++)
        find_nearer(*each, name, out);
    if (!strcmp((*out)->name, name))
        return STATUS_OK;
    error_hint(err, "The nearest is %s.", (*out)->name);
    return FAIL(err, STATUS_USAGE, "there is no rule '%s'", excerpt_of(name, strlen(name)).text);
}

static status read_entry(const rule_plan *self, const setting *item, const char *within,
                         size_t index, entry *out, error *err) {
    err->line = item->line;
    if (item->kind != SETTING_MAP || item->count != 1 ||
        (item->items->kind && item->items->kind != SETTING_MAP))
        return FAIL(err, STATUS_USAGE,
                    "a rule is one name, such as SortRule, above its parameters");
    TRY(find_kind(self, item->items->name, &out->kind, err));
    err->line = 0;
    const setting *given = out->settings = item->items;
    bool is_binary = out->kind->input_count == 2;
    if (out->kind->input_count)
        out->inputs[0] = setting_text(given, is_binary ? "named_input_left" : "named_input", NULL);
    out->inputs[1] = is_binary ? setting_text(given, "named_input_right", NULL) : NULL;
    out->outputs[0] = out->kind->is_final ? NULL : setting_text(given, "named_output", NULL);
    if (out->kind->second_output)
        out->outputs[1] = setting_text(given, out->kind->second_output, NULL);
    out->number = memory_format("%s%s%zu", within, *within ? "." : "", index + 1);
    return out->number ? STATUS_OK : FAIL_MEMORY(err);
}

static status add_entry(wiring *self, entry *each, size_t *main_table, error *err);

static bool gives(const entry *each, const char *name) {
    return (each->outputs[0] && !strcmp(each->outputs[0], name)) ||
           (each->outputs[1] && !strcmp(each->outputs[1], name));
}

static status find_input(wiring *self, const char *name, size_t *out, error *err) {
    *out = plan_find_table(self->plan, name);
    if (*out != NO_TABLE)
        return STATUS_OK;
    for (entry *each = self->graph; each < self->graph + self->graph_count; each++) {
        if (!gives(each, name))
            continue;
        if (each->state != ENTRY_WAITING)
            return FAIL(err, STATUS_USAGE, "its input '%s' is made from its own output",
                        excerpt_of(name, strlen(name)).text);
        if (self->block_start != SIZE_MAX)
            break;
        TRY(add_entry(self, each, &(size_t){NO_TABLE}, err));
        *out = plan_find_table(self->plan, name);
        return STATUS_OK;
    }
    if (self->given == NO_TABLE || self->block_start != SIZE_MAX) {
        error_hint(err, "To read it from elsewhere, add --input NAME=URI.");
        return FAIL(err, STATUS_USAGE, "no %srule gives its input '%s'",
                    self->block_start == SIZE_MAX ? "" : "earlier ",
                    excerpt_of(name, strlen(name)).text);
    }
    *out = self->given;
    self->given = NO_TABLE;
    return plan_name_table(self->plan, name, *out, err);
}

static status add_list(wiring *self, const setting *list, const char *within, size_t *main_table,
                       error *err);

/* A block sees the names around it, and its own are gone after it. */
static status add_block(wiring *self, const entry *block, size_t *tables, error *err) {
    TRY(rule_check(&(rule){block->kind, block->settings}, err));
    wiring inner = *self;
    inner.strict = setting_flag(block->settings, "strict", self->strict);
    inner.block_start = self->plan->names.size;
    TRY(add_list(&inner, setting_find(block->settings, "rules"), block->number, tables, err));
    self->plan->names.size = inner.block_start;
    tables[1] = NO_TABLE;
    return STATUS_OK;
}

static status connect_entry(wiring *self, entry *each, size_t *main_table, error *err) {
    size_t tables[2] = {*main_table, *main_table};
    for (size_t i = 0; i < 2; i++)
        if (each->inputs[i])
            TRY(find_input(self, each->inputs[i], &tables[i], err));
    TRY(each->kind == &block_rule ? add_block(self, each, tables, err)
                                  : plan_add(self->plan, each->kind, each->settings, label_of(each),
                                             self->strict, tables, err));
    for (size_t i = 0; i < 2; i++) {
        const char *name = each->outputs[i];
        bool may_repeat = !self->strict && self->block_start != SIZE_MAX;
        if (name && !may_repeat && plan_find_table(self->plan, name) != NO_TABLE)
            return FAIL(err, STATUS_USAGE, "another table is named '%s' already",
                        excerpt_of(name, strlen(name)).text);
        if (name)
            TRY(plan_name_table(self->plan, name, tables[i], err));
    }
    if (!each->outputs[0] && !each->kind->is_final)
        *main_table = tables[0];
    return STATUS_OK;
}

static status add_entry(wiring *self, entry *each, size_t *main_table, error *err) {
    if (each->state != ENTRY_WAITING)
        return STATUS_OK;
    each->state = ENTRY_STARTED;
    TRY(blame_entry(each, connect_entry(self, each, main_table, err), err));
    each->state = ENTRY_ADDED;
    return STATUS_OK;
}

static bool uses_names(const entry *each) {
    return each->inputs[0] || each->inputs[1] || each->outputs[0];
}

static status check_mode(const entry *each, bool is_graph, error *err) {
    bool all_named = each->kind->is_final || each->outputs[0];
    for (size_t i = 0; i < each->kind->input_count; i++)
        all_named &= each->inputs[i] != NULL;
    if (is_graph ? all_named : !uses_names(each))
        return STATUS_OK;
    error_hint(err, "Name the inputs and outputs of all rules, or of none. Within a RulesBlock "
                    "the two may be mixed.");
    return FAIL(err, STATUS_USAGE,
                is_graph ? "the first rule names its tables, but this one does not name all of its"
                         : "the first rule names no table, but this one does");
}

static status add_graph(wiring *self, entry *all, size_t count, size_t *main_table, error *err) {
    self->graph = all;
    self->graph_count = count;
    self->given = *main_table;
    /* Rules that read come first, so that none of them follows a write. */
    for (size_t i = 0; i < 2 * count; i++)
        if (i >= count || !all[i].kind->input_count)
            TRY(add_entry(self, &all[i % count], &(size_t){NO_TABLE}, err));
    if (self->given != NO_TABLE)
        return FAIL(err, STATUS_USAGE, "no rule of the plan takes the source");
    size_t unused = 0;
    for (const entry *each = all; each < all + count; each++) {
        size_t table = each->outputs[0] ? plan_find_table(self->plan, each->outputs[0]) : NO_TABLE;
        if (table != NO_TABLE && !self->plan->tables[table].uses && !unused++)
            *main_table = table;
    }
    *main_table = unused == 1 ? *main_table : NO_TABLE;
    return STATUS_OK;
}

static status add_entries(wiring *self, const setting *list, const char *within, entry *all,
                          size_t *main_table, error *err) {
    for (size_t i = 0; i < list->count; i++) {
        TRY(read_entry(self->plan, &list->items[i], within, i, &all[i], err));
        if (!*within)
            TRY(blame_entry(&all[i], check_mode(&all[i], uses_names(all), err), err));
    }
    if (!*within && uses_names(all))
        return add_graph(self, all, list->count, main_table, err);
    for (size_t i = 0; i < list->count; i++)
        TRY(add_entry(self, &all[i], main_table, err));
    return STATUS_OK;
}

static status add_list(wiring *self, const setting *list, const char *within, size_t *main_table,
                       error *err) {
    if (!list || list->kind != SETTING_LIST || !list->count)
        return FAIL(err, STATUS_USAGE, "it needs 'rules': a list of at least one");
    if (list->count > LIMIT_RULES)
        return FAIL(err, STATUS_LIMIT, "a plan may have at most %d rules", LIMIT_RULES);
    entry *all = memory_new(list->count, sizeof *all);
    if (!all)
        return FAIL_MEMORY(err);
    status result = add_entries(self, list, within, all, main_table, err);
    for (size_t i = 0; i < list->count; i++)
        memory_free(all[i].number);
    memory_free(all);
    return result;
}

status plan_add_document(rule_plan *self, const setting *document, size_t *table, error *err) {
    if (document->kind != SETTING_MAP)
        return FAIL(err, STATUS_USAGE, "it needs 'rules': a list of at least one");
    TRY(rule_check(&(rule){&whole_plan, document}, err));
    wiring top = {self, setting_flag(document, "strict", true), .given = NO_TABLE,
                  .block_start = SIZE_MAX};
    return add_list(&top, setting_find(document, "rules"), "", table, err);
}
