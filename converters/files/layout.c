#include "converters/files/layout.h"

#include "converters/files/catalog.h"
#include "converters/files/shard.h"
#include "converters/folder/paths.h"
#include "converters/rows/rows.h"
#include "core/conform.h"

static status add_key(set_layout *self, const char *name, error *err) {
    if (field_find(&self->keys, name))
        return FAIL(err, STATUS_USAGE, "--partition-by names '%s' twice",
                    excerpt_of(name, strlen(name)).text);
    if (self->keys.child_count == LIMIT_KEYS)
        return FAIL(err, STATUS_USAGE, "--partition-by takes at most %d columns", LIMIT_KEYS);
    return field_add(&self->keys, name, strlen(name), TYPE_NULL) ? STATUS_OK : FAIL_MEMORY(err);
}

status layout_init(set_layout *self, const options *given, error *err) {
    for (size_t i = 0; i < given->count; i++)
        if (!strcmp(given->items[i].name, "partition-by"))
            TRY(add_key(self, given->items[i].value, err));
    return STATUS_OK;
}

static excerpt list_names(const field *keys) {
    buffer names = {0};
    for (size_t i = 0; i < keys->child_count; i++)
        buffer_format(&names, "%s%s", i ? "," : "", keys->children[i].name);
    if (!keys->child_count)
        buffer_append_text(&names, "nothing");
    excerpt text = excerpt_of(names.data, names.size);
    buffer_release(&names);
    return text;
}

static status adopt_keys(set_layout *self, const catalog *old, error *err) {
    const field *keys = &old->hive.keys;
    bool same = keys->child_count == self->keys.child_count;
    for (size_t i = 0; same && i < keys->child_count; i++)
        same = !strcmp(keys->children[i].name, self->keys.children[i].name);
    if (!same && self->keys.child_count) {
        error_hint(err, "Leave out --partition-by to follow the data set, or use --replace.");
        return FAIL(err, STATUS_UNFIT, "it is partitioned by %s, not by %s", list_names(keys).text,
                    list_names(&self->keys).text);
    }
    self->keys_stored = keys->child_count && field_find(&old->stored, keys->children->name);
    return field_set_type(&self->keys, keys, err);
}

static status adopt(set_layout *self, const catalog *old, const node *format, error *err) {
    for (size_t i = 0; i < old->listing.count; i++) {
        const char *path = old->listing.files[i].path;
        const node *found = catalog_kind(old, i)->stack.nodes[0];
        if (found != format) {
            error_hint(err, "A data set has one format. Name it with --to %s.", found->name);
            return FAIL(err, STATUS_UNFIT, "%s is %s, not %s", excerpt_of(path, strlen(path)).text,
                        found->name, format->name);
        }
        self->next_number = LARGER(self->next_number, shard_number_after(last_name(path)));
    }
    TRY(adopt_keys(self, old, err));
    /* Text without rows may not tell its columns. */
    if (old->stored.child_count)
        TRY(field_set_type(&self->old, &old->schema, err));
    return field_set_type(&self->old_types, format->family ? &self->keys : &old->schema, err);
}

status layout_learn(set_layout *self, const writing *context, error *err) {
    const endpoint *target = context->target;
    /* The options that say how the files are written also say how they are read. */
    endpoint source = {.stack = target->stack,
                       .parts.count = 1,
                       .label = target->label,
                       .location = target->location,
                       .options = target->options,
                       .remote = target->remote,
                       .site = target->site};
    endpoint rows = {.stack = {{&batches_node}, 1}};
    run *probe = memory_new(1, sizeof *probe);
    if (!probe)
        return FAIL_MEMORY(err);
    *probe = (run){
        .job = context->job, .graph = context->run->graph, .source = &source, .target = &rows};
    status result = run_discover(probe, err);
    const catalog *old = source.learnt;
    if (result == STATUS_MISSING && old && !old->listing.count) {
        *err = (error){0};
        result = STATUS_OK;
    } else if (!result) {
        result = adopt(self, old, target->parts.nodes[0], err);
    }
    endpoint_forget(&source);
    run_release(probe);
    memory_free(probe);
    return result;
}

/* Takes the old columns. Where their types do not bind, it takes the source's. */
static status follow_old(set_layout *self, const field *source, error *err) {
    TRY(field_set_type(&self->table, self->old.type ? &self->old : source, err));
    for (field *each = self->table.children; each < self->table.children + self->table.child_count;
         each++) {
        const field *bound = field_find(&self->old_types, each->name);
        const field *given = bound ? bound : field_find(source, each->name);
        if (given)
            TRY(field_set_type(each, given, err));
    }
    return conform_check(source, &self->table, err);
}

static status find_key(set_layout *self, size_t level, const field *source, error *err) {
    const char *name = self->keys.children[level].name;
    const field *found = field_find(&self->table, name);
    if (!found || !field_find(source, name)) {
        error_hint(err, "`into discover` lists the source's columns.");
        return FAIL(err, STATUS_UNFIT,
                    "it is to be partitioned by '%s', which is no column of the source",
                    excerpt_of(name, strlen(name)).text);
    }
    if (type_is_nested(found->type) || !*name) {
        error_at_column(err, name);
        return FAIL(err, STATUS_UNFIT, "a folder cannot be named after %s",
                    *name ? type_excerpt(found).text : "a column without a name");
    }
    self->key_columns[level] = (size_t)(found - self->table.children);
    return STATUS_OK;
}

status layout_start(set_layout *self, const field *source, error *err) {
    TRY(self->old_types.type ? follow_old(self, source, err)
                             : field_set_type(&self->table, source, err));
    for (size_t level = 0; level < self->keys.child_count; level++)
        TRY(find_key(self, level, source, err));
    self->stored.type = TYPE_STRUCT;
    if (!(self->stored_columns = memory_new(self->table.child_count, sizeof(size_t))))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < self->table.child_count; i++) {
        const field *each = &self->table.children[i];
        if (!self->keys_stored && field_find(&self->keys, each->name))
            continue;
        self->stored_columns[self->stored.child_count] = i;
        TRY(field_add_copy(&self->stored, each->name, each, err));
    }
    return self->stored.child_count || !self->keys.child_count
               ? STATUS_OK
               : FAIL(err, STATUS_UNFIT, "--partition-by leaves no column for the files");
}

void layout_release(set_layout *self) {
    field_release(&self->keys);
    field_release(&self->old);
    field_release(&self->old_types);
    field_release(&self->table);
    field_release(&self->stored);
    memory_free(self->stored_columns);
}
