/* The rules that options stand for. They run in one order, however they were typed: where and add,
 * rename, sort, dedupe, sample, limit, select. */
#include "lib/plan_call.h"

typedef struct building {
    plan_call *call;
    const options *given;
    size_t *table;
    setting settings; /* of the next rule */
    setting renames;  /* from old names to new ones */
    setting added;    /* the names of the new columns */
    bool failed;
} building;

static setting *put(building *self, setting *to, const char *name, setting_kind kind,
                    const char *text) {
    setting *added = to ? setting_add(to, name, kind, text) : NULL;
    self->failed |= !added;
    return added;
}

static status append(building *self, const char *kind_name, const char *label, error *err) {
    const rule_kind *kind = rule_kind_named(kind_name);
    if (self->failed)
        return FAIL_MEMORY(err);
    if (!kind)
        return FAIL(err, STATUS_UNIMPLEMENTED, "there is no %s", kind_name);
    return plan_append(&self->call->plan, kind, &self->settings, label, self->table, err);
}

/* Steps through the values of an option; `*at` starts at 0. */
static const char *next_value(const building *self, const char *name, size_t *at) {
    for (; *at < self->given->count; ++*at)
        if (!strcmp(self->given->items[*at].name, name))
            return self->given->items[(*at)++].value;
    return NULL;
}

static char *copy_trimmed(const char *start, const char *end) {
    start += strspn(start, " ");
    while (end > start && end[-1] == ' ')
        end--;
    return memory_copy(start, (size_t)(end - start));
}

static status read_renames(building *self, error *err) {
    self->renames.kind = SETTING_MAP;
    self->added.kind = SETTING_LIST;
    const char *text;
    for (size_t at = 0; (text = next_value(self, "rename", &at));) {
        const char *mark = strrchr(text, '=');
        if (!mark || mark == text)
            return FAIL(err, STATUS_USAGE, "--rename takes OLD=NEW, not '%s'",
                        excerpt_of(text, strlen(text)).text);
        char *name = memory_copy(text, (size_t)(mark - text));
        bool is_repeated = name && setting_find(&self->renames, name);
        put(self, name ? &self->renames : NULL, name, SETTING_TEXT, mark + 1);
        memory_free(name);
        if (is_repeated)
            return FAIL(err, STATUS_USAGE, "--rename names a column twice, in '%s'",
                        excerpt_of(text, strlen(text)).text);
    }
    return self->failed ? FAIL_MEMORY(err) : STATUS_OK;
}

static status add_rename(building *self, error *err) {
    if (!self->renames.count)
        return STATUS_OK;
    TRY(setting_add_copy(&self->settings, "mapper", &self->renames, err));
    return append(self, "RenameRule", "--rename", err);
}

/* A name means the column that ends up with it, and else the one that had it. */
static const char *new_name(const building *self, const char *name) {
    return setting_has_text(&self->renames, name) ? name : setting_text(&self->renames, name, name);
}

static status put_formula(building *self, const option *given, const char **kind, error *err) {
    const char *text = given->value;
    bool adds = !strcmp(given->name, "add");
    *kind = adds ? "AddNewColumnRule" : !strcmp(given->name, "filter") ? "FilterRule" : NULL;
    self->settings.kind = SETTING_MAP;
    if (*kind)
        put(self, &self->settings, "syntax", SETTING_TEXT, "command");
    if (*kind && !adds)
        put(self, &self->settings, "condition_expression", SETTING_TEXT, text);
    if (!adds)
        return self->failed ? FAIL_MEMORY(err) : STATUS_OK;
    const char *mark = strchr(text, '=');
    if (!mark || mark == text || mark[1] == '=')
        return FAIL(err, STATUS_USAGE, "--add takes NAME=EXPRESSION, not '%s'",
                    excerpt_of(text, strlen(text)).text);
    char *name = copy_trimmed(text, mark);
    put(self, name ? &self->settings : NULL, "output_column", SETTING_TEXT, name);
    put(self, &self->settings, "column_expression", SETTING_TEXT, mark + 1 + strspn(mark + 1, " "));
    memory_free(name);
    return self->failed ? FAIL_MEMORY(err) : STATUS_OK;
}

/* Whether the option is a formula that mentions one of the names. */
static status mentions(building *self, const option *given, const setting *names, bool *found,
                       error *err) {
    const char *kind;
    column_need need = {0};
    TRY(put_formula(self, given, &kind, err));
    rule trial = {kind ? rule_kind_named(kind) : NULL, &self->settings, &self->call->values};
    /* A mistake in the expression is told when its rule is added. */
    if (names->count && trial.kind && !rule_need(&trial, &need, &(error){0}))
        for (size_t i = 0; i < need.names.count; i++)
            *found |= setting_has_text(names, need.names.names[i]);
    name_list_release(&need.names);
    setting_release(&self->settings);
    return STATUS_OK;
}

/* Conditions go first where they can, so that one may guard a formula, and the source can use it.
 */
static status add_formulas(building *self, error *err) {
    const option *first = self->given->items;
    const option *end = first + self->given->count;
    const char *kind;
    for (const option *each = first; each < end; each++) {
        TRY(put_formula(self, each, &kind, err));
        const char *name = setting_text(&self->settings, "output_column", NULL);
        if (name)
            put(self, &self->added, NULL, SETTING_TEXT, name);
        setting_release(&self->settings);
    }
    for (int round = 0; round < 3; round++) {
        for (const option *each = first; each < end; each++) {
            bool is_late = false;
            if (strcmp(each->name, round == 1 ? "add" : "filter") != 0)
                continue;
            TRY(mentions(self, each, &self->added, &is_late, err));
            if (round != 1 && is_late != (round == 2))
                continue;
            TRY(put_formula(self, each, &kind, err));
            TRY(append(self, kind, round == 1 ? "--add" : "--where", err));
        }
    }
    return STATUS_OK;
}

static status add_sort(building *self, error *err) {
    const char *text;
    setting directions = {SETTING_LIST};
    setting *names = put(self, &self->settings, "sort_by", SETTING_LIST, NULL);
    for (size_t at = 0; (text = next_value(self, "sort", &at));) {
        const char *mark = strrchr(text, ':');
        bool descends = mark && !strcasecmp(mark, ":desc");
        bool says = descends || (mark && !strcasecmp(mark, ":asc"));
        descends |= !says && *text == '-';
        text += !says && *text == '-';
        char *name = memory_copy(text, says ? (size_t)(mark - text) : strlen(text));
        put(self, name ? names : NULL, NULL, SETTING_TEXT, name ? new_name(self, name) : NULL);
        put(self, &directions, NULL, SETTING_BOOL, descends ? "false" : "true");
        memory_free(name);
    }
    const char *limit = option_text(self->given, "limit", NULL);
    if (limit && !option_text(self->given, "dedupe", NULL) &&
        !option_text(self->given, "sample", NULL))
        put(self, &self->settings, "limit", SETTING_INTEGER, limit);
    status result = setting_add_copy(&self->settings, "ascending", &directions, err);
    setting_release(&directions);
    return result ? result : append(self, "SortRule", "--sort", err);
}

static void put_columns(building *self, const char *name) {
    const char *text;
    setting *names = put(self, &self->settings, "columns", SETTING_LIST, NULL);
    for (size_t at = 0; (text = next_value(self, name, &at));)
        put(self, names, NULL, SETTING_TEXT, new_name(self, text));
}

static status add_sample(building *self, const char *text, error *err) {
    bool is_percent = *text && text[strlen(text) - 1] == '%';
    bool is_count = !text[strspn(text, "0123456789")];
    char *amount =
        memory_format("%.*s%s", (int)strlen(text) - is_percent, text, is_percent ? "e-2" : "");
    put(self, amount ? &self->settings : NULL, is_count ? "n" : "fraction",
        is_count ? SETTING_INTEGER : SETTING_FRACTION, amount);
    memory_free(amount);
    if (option_text(self->given, "seed", NULL))
        put(self, &self->settings, "seed", SETTING_INTEGER, option_text(self->given, "seed", NULL));
    return append(self, "SampleRule", "--sample", err);
}

static status add_all(building *self, error *err) {
    const options *given = self->given;
    bool renames_first = false;
    TRY(read_renames(self, err));
    for (size_t i = 0; i < given->count; i++)
        TRY(mentions(self, &given->items[i], &self->renames, &renames_first, err));
    TRY(renames_first ? add_rename(self, err) : STATUS_OK);
    TRY(add_formulas(self, err));
    TRY(renames_first ? STATUS_OK : add_rename(self, err));
    if (option_text(given, "sort", NULL))
        TRY(add_sort(self, err));
    if (option_text(given, "dedupe", NULL)) {
        if (!option_is(given, "dedupe", "*"))
            put_columns(self, "dedupe");
        TRY(append(self, "DedupeRule", "--dedupe", err));
    }
    if (option_text(given, "sample", NULL))
        TRY(add_sample(self, option_text(given, "sample", NULL), err));
    if (option_text(given, "limit", NULL)) {
        put(self, &self->settings, "n", SETTING_INTEGER, option_text(given, "limit", NULL));
        TRY(append(self, "HeadRule", "--limit", err));
    }
    if (!option_text(given, "columns", NULL))
        return STATUS_OK;
    put_columns(self, "columns");
    return append(self, "ProjectRule", "--select", err);
}

status plan_options_add(plan_call *self, size_t *table, error *err) {
    building work = {self, &self->whole->general, table};
    status result = add_all(&work, err);
    setting_release(&work.settings);
    setting_release(&work.renames);
    setting_release(&work.added);
    return result;
}
