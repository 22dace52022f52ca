#include "converters/files/catalog.h"

#include "converters/files/survey.h"
#include "converters/folder/paths.h"
#include "converters/rows/rows.h"
#include "converters/text/reader.h"
#include "core/predicate.h"
#include "graph/site.h"

static void release_pass(catalog *self) {
    hive_release(&self->hive);
    options_release(&self->options);
    field_release(&self->stored);
    field_release(&self->schema);
    field_release(&self->labels);
    name_index_release(&self->names);
    memory_free(self->plans);
    self->plans = NULL;
}

static void catalog_free(void *learnt) {
    catalog *self = learnt;
    release_pass(self);
    for (size_t i = 0; i < self->family_count; i++)
        endpoint_release(&self->families[i]);
    listing_release(&self->listing);
    buffer_release(&self->kinds);
    memory_free(self);
}

/* Each family of formats has a guess of its own. Past the limit, files are united by their types.
 */
static endpoint *find_family(catalog *self, const stack *made_of) {
    const char *name = made_of->nodes[0]->family;
    for (size_t i = 0; name && i < self->family_count; i++)
        if (!strcmp(endpoint_format(&self->families[i])->family, name))
            return &self->families[i];
    if (!name || self->family_count == LIMIT_FAMILIES)
        return NULL;
    self->families[self->family_count].stack = *made_of;
    return &self->families[self->family_count++];
}

static bool same_stack(const stack *a, const stack *b) {
    return a->count == b->count && !memcmp(a->nodes, b->nodes, a->count * sizeof *a->nodes);
}

static status find_kind(catalog *self, listed_file *file, error *err) {
    file_kind added = {listing_stack_of(self->run, file->path)};
    const file_kind *kinds = (const file_kind *)self->kinds.data;
    for (; file->kind < self->kinds.size / sizeof added; file->kind++)
        if (same_stack(&kinds[file->kind].stack, &added.stack))
            return STATUS_OK;
    const node *format = added.stack.nodes[0];
    if (format->kind == NODE_STORE && added.stack.count > 1)
        return FAIL(err, STATUS_USAGE, "%s needs a plain file, not a compressed one", format->name);
    added.family = find_family(self, &added.stack);
    /* Text keeps its cells, and what has values needs none. */
    stack rows = {{added.family ? &fields_node : &batches_node}, 1};
    TRY(run_find_route(self->run, &added.stack, &rows, NULL, &added.route, err));
    self->mixed |= self->kinds.size && added.family != kinds->family;
    buffer_append(&self->kinds, &added, sizeof added);
    return buffer_status(&self->kinds, err);
}

static const file_choice *choice_of(const catalog *self) {
    return self->run->source->share ? self->run->source->share->files : NULL;
}

static status list_chosen(catalog *self, const file_choice *chosen, error *err) {
    listing *out = &self->listing;
    if (self->run->source->remote)
        TRY(endpoint_site(self->run->source, self->run->job, &(site *){NULL}, err));
    if (!(out->files = memory_new(chosen->count, sizeof *out->files)))
        return FAIL_MEMORY(err);
    out->base_size = chosen->base_size;
    for (const listed_file *each = chosen->files; each < chosen->files + chosen->count; each++) {
        listed_file *added = &out->files[out->count++];
        *added = (listed_file){memory_copy_text(each->path), each->size_bytes,
                               memory_copy_text(each->version)};
        if (!added->path || !added->version)
            return FAIL_MEMORY(err);
    }
    return STATUS_OK;
}

static status list_files(catalog *self, error *err) {
    const file_choice *chosen = choice_of(self);
    TRY(chosen ? list_chosen(self, chosen, err)
               : listing_find(&self->listing, self->run, false, err));
    for (size_t i = 0; i < self->listing.count; i++) {
        status result = find_kind(self, &self->listing.files[i], err);
        if (result)
            error_at_place(err, self->listing.files[i].path);
        TRY(result);
    }
    self->prunes = !chosen;
    return STATUS_OK;
}

static column_summary summarise_key(void *context, const field *about) {
    const batch *values = context;
    const column *bounds = &values->children[about - values->field->children];
    bool is_null = bounds->null_count;
    return (column_summary){!is_null, is_null, is_null ? NULL : bounds};
}

static status mark_skipped(catalog *self, const predicate *condition, batch *values, error *err) {
    for (size_t i = 0; i < self->listing.count; i++) {
        TRY(column_renew(values, &self->hive.keys, err));
        /* A partition's value is both of its bounds. */
        for (size_t at = 0; at < 2 * values->child_count; at++)
            TRY(hive_append_value(&values->children[at / 2], listing_below(&self->listing, i),
                                  err));
        self->listing.files[i].skipped = !predicate_may_match(condition, summarise_key, values);
    }
    return STATUS_OK;
}

/* Skips the files whose folders rule out --filter. Sets the flag of each key that it looks at. */
static status prune(catalog *self, bool *used, error *err) {
    const char *filter = option_text(&self->options, "filter", NULL);
    if (!filter || !self->prunes || !self->hive.keys.child_count)
        return STATUS_OK;
    predicate condition;
    batch values = {0};
    status result = predicate_parse(filter, &condition, err);
    if (!result)
        result = predicate_bind(&condition, &self->hive.keys, err);
    if (!result) {
        predicate_mark_columns(&condition, used);
        result = mark_skipped(self, &condition, &values, err);
    }
    column_release(&values);
    predicate_release(&condition);
    return result;
}

/* Copies the source's options. Without `filters`, files still read the columns that it needs. */
static status hand_down_options(catalog *self, bool filters, error *err) {
    const options *given = &self->run->source->options;
    options_release(&self->options);
    for (size_t i = 0; i < given->count; i++)
        if (filters || strcmp(given->items[i].name, "filter") != 0)
            TRY(options_add(&self->options, given->items[i].name, given->items[i].value, err));
    for (size_t i = 0;
         !filters && option_text(given, "columns", NULL) && i < self->stored.child_count; i++)
        TRY(options_add(&self->options, "columns", self->stored.children[i].name, err));
    return STATUS_OK;
}

static status find_stored_columns(catalog *self, options *dialect, error *err) {
    const field *keys = &self->hive.keys;
    bool used[LIMIT_KEYS] = {0};
    const file_choice *chosen = choice_of(self);
    TRY(hand_down_options(self, true, err));
    TRY(prune(self, used, err));
    TRY(survey_files(self, dialect, &self->widened, err));
    if (chosen)
        self->row_count = SIZE_UNKNOWN;
    if (chosen && chosen->stored) {
        self->widened = chosen->widened;
        TRY(field_set_type(&self->stored, chosen->stored, err));
    }
    for (size_t level = 0; level < keys->child_count; level++) {
        if (!used[level] || !field_find(&self->stored, keys->children[level].name))
            continue;
        /* The files have this column themselves, so their folders cannot speak for them. */
        self->prunes = false;
        for (size_t i = 0; i < self->listing.count; i++)
            self->listing.files[i].skipped = false;
        return find_stored_columns(self, dialect, err);
    }
    /* A file would compare in its own type, in which 0.1 may be another number. */
    return self->widened ? hand_down_options(self, false, err) : STATUS_OK;
}

/* Puts the keys where their markers say, and the others after the files' columns. */
static status arrange_columns(catalog *self, error *err) {
    const field *keys = &self->hive.keys;
    bool placed[LIMIT_KEYS] = {0};
    for (size_t level = 0; level < keys->child_count; level++) {
        const char *name = keys->children[level].name;
        if ((placed[level] = field_find(&self->stored, name)))
            job_note(self->run->job,
                     "the files have the partition key '%s' as a column too; their values are read",
                     excerpt_of(name, strlen(name)).text);
    }
    for (size_t taken = 0;;) {
        size_t next = NAME_ABSENT;
        for (size_t level = 0; level < keys->child_count; level++)
            if (!placed[level] &&
                (next == NAME_ABSENT || self->hive.positions[level] < self->hive.positions[next]))
                next = level;
        bool has_stored = taken < self->stored.child_count;
        bool is_key = next != NAME_ABSENT &&
                      (!has_stored || self->hive.positions[next] <= self->schema.child_count);
        if (!is_key && !has_stored)
            return STATUS_OK;
        const field *added = is_key ? &keys->children[next] : &self->stored.children[taken++];
        if (is_key)
            placed[next] = true;
        TRY(field_add_copy(&self->schema, added->name, added, err));
    }
}

static status add_label(catalog *self, const char *name, error *err) {
    size_t position = name_index_find(&self->names, name, strlen(name));
    self->plans[position].label = self->labels.child_count;
    return field_add_copy(&self->labels, name, &self->schema.children[position], err);
}

/* Whether the user has named a type for the column, or for a part of it. */
static bool is_pinned(const field *pins, const char *name) {
    for (size_t i = 0; pins && i < pins->child_count; i++)
        if (starts_with(pins->children[i].name, name) &&
            strchr(".", pins->children[i].name[strlen(name)]))
            return true;
    return false;
}

static status plan_columns(catalog *self, error *err) {
    const char *path_column = option_text(&self->options, "filename-column", NULL);
    self->schema.type = self->labels.type = TYPE_STRUCT;
    TRY(arrange_columns(self, err));
    if (path_column && (!*path_column || field_find(&self->schema, path_column)))
        return FAIL(err, STATUS_USAGE,
                    "--filename-column needs a name that no column has, not '%s'",
                    excerpt_of(path_column, strlen(path_column)).text);
    if (path_column)
        TRY(field_add_copy(&self->schema, path_column, &(field){.type = TYPE_STRING}, err));
    TRY(field_index(&self->schema, &self->names, err));
    if (!(self->plans = memory_new(self->schema.child_count, sizeof *self->plans)))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < self->schema.child_count; i++)
        self->plans[i] = (column_plan){
            NAME_ABSENT,
            is_pinned(self->run->pins, self->schema.children[i].name) ? PARSE_ASKED : PARSE_EXACT};
    for (size_t level = 0; level < self->hive.keys.child_count; level++)
        TRY(add_label(self, self->hive.keys.children[level].name, err));
    self->path_label = path_column ? self->labels.child_count : NAME_ABSENT;
    return path_column ? add_label(self, path_column, err) : STATUS_OK;
}

status catalog_new(run *owner, endpoint *source, catalog **out, error *err) {
    if (!(*out = source->learnt = memory_new(1, sizeof **out)))
        return FAIL_MEMORY(err);
    source->learnt_free = catalog_free;
    (*out)->run = owner;
    return STATUS_OK;
}

status catalog_open(reading *context, catalog **out, error *err) {
    endpoint *source = context->source;
    catalog *self = source->learnt;
    if (!self) {
        TRY(catalog_new(context->run, source, &self, err));
        status result = list_files(self, err);
        /* A plan tries again after a failure, and must not meet half a list. */
        if (result)
            endpoint_forget(source);
        TRY(result);
    }
    *out = self;
    self->run = context->run;
    release_pass(self);
    self->hints = context->hints;
    listing_note(&self->listing, context->job);
    const file_choice *chosen = choice_of(self);
    if (chosen) {
        memcpy(self->hive.positions, chosen->hive->positions, sizeof self->hive.positions);
        TRY(field_set_type(&self->hive.keys, &chosen->hive->keys, err));
    } else if (option_flag(&source->options, "hive", true)) {
        TRY(hive_read(&self->hive, &self->listing, context, err));
    }
    TRY(find_stored_columns(self, &context->dialect, err));
    return plan_columns(self, err);
}

void catalog_settle(catalog *self) {
    for (size_t i = 0; i < self->family_count; i++) {
        const guess *shared = self->families[i].learnt;
        self->families[i].settled = true;
        self->family_rows[i] = shared ? shared->row_count : 0;
    }
}
