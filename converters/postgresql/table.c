#include "converters/postgresql/table.h"

#include "converters/sql/table.h"
#include "core/conform.h"
#include "graph/run.h"

status table_run(table *self, error *err) {
    return connection_run(self->in, &self->sql, err);
}

static bool is_in_session(const table *self) {
    return self->context->target->session != NULL;
}

/* A text source keeps its text for the columns that are strings here. */
static status make_hints(table *self, error *err) {
    self->hints.type = TYPE_STRUCT;
    for (size_t i = 0; i < self->existing.count; i++) {
        const attribute *each = &self->existing.items[i];
        field type = each->type.item_oid ? (field){.type = TYPE_JSON} : wire_field(each->type);
        if (type.type == TYPE_DECIMAL && !type.precision)
            type.precision = DECIMAL_DIGITS;
        TRY(field_add_copy(&self->hints, each->name, &type, err));
    }
    self->context->existing_schema = &self->hints;
    return STATUS_OK;
}

static status choose_replacement(table *self, error *err) {
    const relation *target = &self->target;
    if (target->kind != RELATION_PARTITIONED &&
        (target->kind != RELATION_TABLE || target->has_children)) {
        error_hint(err, "To make a table in its place, drop it first.");
        return FAIL(err, STATUS_UNFIT,
                    target->has_children
                        ? "other tables inherit from it, and would lose their rows"
                        : "it is a view or a foreign table, which cannot be replaced");
    }
    bool bare;
    TRY(table_is_bare(self, &bare, err));
    self->plan = bare ? PLAN_MAKE : PLAN_REFILL;
    return STATUS_OK;
}

static status meet_existing(table *self, error *err) {
    TRY(writing_meets_existing(self->context, err));
    self->plan = PLAN_ADD;
    if (self->context->mode == IF_EXISTS_REPLACE)
        TRY(choose_replacement(self, err));
    if (self->plan == PLAN_MAKE)
        return STATUS_OK;
    if (!is_in_session(self))
        TRY(sql_run(&self->in->base, err, "%s", postgresql_driver.begin_writing));
    /* This lock keeps the columns as they are found. A replace needs a stronger one later, and two
     * that held this would deadlock. */
    bool lockable =
        self->target.kind == RELATION_TABLE || self->target.kind == RELATION_PARTITIONED;
    if (self->plan == PLAN_ADD && lockable)
        TRY(sql_run(&self->in->base, err, "LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE",
                    self->target.sql));
    TRY(attributes_of_table(self->in, self->target.sql, &self->existing, err));
    TRY(table_check_keys(self, err));
    return make_hints(self, err);
}

/* A whole database brings its schemas along. For one table, the name is more likely mistyped. */
static status need_schema(table *self, error *err) {
    const char *schema = self->target.schema;
    if (self->target.has_schema)
        return STATUS_OK;
    if (!schema)
        return FAIL(err, STATUS_MISSING, "the search path has no schema to make the table in");
    if (!is_in_session(self)) {
        error_hint(err, "If the dot is part of the table's name, put that in double quotes.");
        return FAIL(err, STATUS_MISSING, "there is no schema '%s'",
                    excerpt_of(schema, strlen(schema)).text);
    }
    buffer_append_text(&self->sql, "CREATE SCHEMA ");
    sql_append_name(&self->sql, &postgresql_dialect, schema);
    return table_run(self, err);
}

status table_open(table *self, writing *context, error *err) {
    const endpoint *about = context->target;
    self->context = context;
    if (!about->item || !*about->item) {
        error_hint(err, "Add it after two colons, as in postgresql://host/shop::orders.");
        return FAIL(err, STATUS_USAGE, "a PostgreSQL target needs the name of a table");
    }
    TRY(store_keys_read(context, &self->keys, err));
    TRY(sql_connect(&postgresql_driver, context->job, about, SESSION_WRITE,
                    (sql_connection **)&self->in, err));
    staged_sweep(self->in);
    TRY(relation_find(self->in, about->item, &self->target, err));
    if (self->target.kind)
        return meet_existing(self, err);
    TRY(sql_check_kept_key(&postgresql_dialect, context, &self->keys, &self->keys.primary, err));
    return need_schema(self, err);
}

void table_append_type(table *self, size_t place) {
    const field *given = &self->rows.schema->children[place];
    const attribute *known = attributes_find(&self->existing, given->name);
    if (!known && self->rows.relayed)
        known = &self->rows.relayed->items[place];
    if (known)
        buffer_append_text(&self->sql, known->declared);
    else
        wire_declare(given, &self->sql);
}

static status write_type(void *context, const field *given, bool is_keyed, buffer *sql,
                         error *err) {
    table *self = context;
    (void)is_keyed;
    (void)sql;
    (void)err;
    table_append_type(self, (size_t)(given - self->rows.schema->children));
    return STATUS_OK;
}

static status make_staged(table *self, error *err) {
    staged_name name = staged_name_new();
    bool shared = self->connection_limit > 1;
    self->staged = relation_neighbour(&self->target, name.text);
    if (!self->staged)
        return FAIL_MEMORY(err);
    if (shared)
        TRY(staged_hold(self->in, &name, err));
    if (!is_in_session(self))
        buffer_format(&self->sql, "%s; ", postgresql_driver.begin_writing);
    buffer_format(&self->sql, "CREATE TABLE %s ", self->staged);
    TRY(sql_append_definition(&self->sql,
                              &(sql_definition){&postgresql_dialect, self->rows.schema, &self->keys,
                                                write_type, self, .key_comes_later = true},
                              err));
    if (shared)
        buffer_format(&self->sql, "; SET LOCAL synchronous_commit = off; COMMIT; %s",
                      postgresql_driver.begin_writing);
    self->left_behind = shared;
    return table_run(self, err);
}

static status check_columns(table *self, error *err) {
    const field *schema = self->rows.schema;
    TRY(sql_check_columns(&postgresql_dialect, schema, err));
    for (size_t i = 0; self->plan == PLAN_ADD && i < schema->child_count; i++)
        if (!attributes_find(&self->existing, schema->children[i].name))
            return conform_refuse_column(schema->children[i].name, err);
    store_keys matched = {.upsert = self->keys.upsert};
    return sql_check_keys(&postgresql_dialect, &matched, schema, err);
}

static status needs_detour(table *self, bool *out, error *err) {
    *out = self->context->mode == IF_EXISTS_UPSERT || self->target.kind == RELATION_VIEW ||
           self->target.has_row_security;
    for (size_t i = 0; i < self->rows.schema->child_count; i++)
        *out |= detour_parses(self, i);
    if (*out || self->plan != PLAN_REFILL)
        return STATUS_OK;
    bool locked;
    TRY(table_try_lock(self, &locked, err));
    *out = !locked;
    return STATUS_OK;
}

/* Other sources keep JSON in strings, but the strings of JSON itself are just that. */
static bool is_json(const node *format) {
    const char *media_type = format->media_type;
    return media_type && strstr(media_type, "json");
}

static status find_types(table *self, const char *filled, error *err) {
    const field *schema = self->rows.schema;
    attributes found = {0};
    self->types = memory_new(schema->child_count, sizeof *self->types);
    status result =
        self->types ? attributes_of_table(self->in, filled, &found, err) : FAIL_MEMORY(err);
    for (size_t i = 0; !result && i < schema->child_count; i++) {
        const attribute *match = attributes_find(&found, schema->children[i].name);
        if (!match || (match->type.kind == WIRE_OTHER && !self->rows.relayed)) {
            result = FAIL(err, STATUS_IO, "its columns were changed during the run");
            break;
        }
        self->types[i] = match->type;
        self->types[i].parses_strings = !is_json(run_source_format(self->context->run));
    }
    attributes_release(&found);
    return result;
}

status table_start(table *self, table_rows rows, error *err) {
    bool detour;
    self->rows = rows;
    TRY(check_columns(self, err));
    TRY(needs_detour(self, &detour, err));
    bool spread = self->plan == PLAN_MAKE && !detour && !rows.few;
    self->connection_limit =
        spread ? connection_limit(self->context->job, self->context->target) : 1;
    if (self->plan == PLAN_MAKE)
        TRY(make_staged(self, err));
    if (detour)
        TRY(detour_make(self, err));
    else if (self->plan == PLAN_REFILL)
        TRY(table_empty(self, err));
    const char *filled = detour ? self->detour : self->staged ? self->staged : self->target.sql;
    TRY(find_types(self, filled, err));
    /* Frozen rows spare the first reader and vacuum from writing every page again. A script may
     * hold cursors, which rule that out. */
    bool freeze = self->plan != PLAN_ADD && !detour && !self->left_behind && !is_in_session(self) &&
                  self->target.kind != RELATION_PARTITIONED;
    buffer_format(&self->copy, "COPY %s (", filled);
    sql_append_columns(&self->copy, &postgresql_dialect, rows.schema);
    buffer_format(&self->copy, ") FROM STDIN (FORMAT %s%s)", rows.binary ? "binary" : "text",
                  freeze ? ", FREEZE" : "");
    buffer_text(&self->copy);
    return buffer_status(&self->copy, err);
}

static status drop_predecessor(table *self, error *err) {
    bool bare;
    TRY(sql_run(&self->in->base, err, "LOCK TABLE %s", self->target.sql));
    TRY(table_is_bare(self, &bare, err));
    if (bare)
        return sql_run(&self->in->base, err, "DROP TABLE %s", self->target.sql);
    error_hint(err, "Run the command again.");
    return FAIL(err, STATUS_IO,
                "it got an index, a grant or the like during the run, which would be lost");
}

/* The key comes after the name, so that the server names its index after the table. */
static status put_in_place(table *self, error *err) {
    if (self->target.kind)
        TRY(drop_predecessor(self, err));
    buffer_format(&self->sql, "ALTER TABLE %s RENAME TO ", self->staged);
    sql_append_name(&self->sql, &postgresql_dialect, self->target.name);
    if (self->keys.primary.count) {
        buffer_format(&self->sql, "; ALTER TABLE %s ADD ", self->target.sql);
        sql_append_primary_key(&self->sql, &postgresql_dialect, &self->keys.primary);
    }
    return table_run(self, err);
}

status table_finish(table *self, error *err) {
    if (self->plan == PLAN_MAKE)
        TRY(put_in_place(self, err));
    if (self->plan == PLAN_REFILL && self->detour)
        TRY(table_empty(self, err));
    if (self->detour)
        TRY(detour_pour(self, err));
    return table_make_indexes(self, err);
}

status table_commit(table *self, error *err) {
    /* Not before now, since the tables that refer to this one may be getting new rows too. */
    if (self->references.size)
        TRY(connection_run(self->in, &self->references, err));
    if (!is_in_session(self))
        TRY(connection_commit(&self->in->base, err));
    self->left_behind = false;
    return STATUS_OK;
}

void table_close(table *self) {
    if (self->in && is_in_session(self)) {
        connection_settle(self->in);
    } else if (self->in && self->in->handle) {
        connection_abandon(self->in);
        if (self->left_behind &&
            sql_run(&self->in->base, &(error){0}, "DROP TABLE IF EXISTS %s", self->staged))
            job_note(self->context->job, "the next run that writes to the database drops %s",
                     self->staged);
    }
    if (self->in)
        sql_disconnect(&self->in->base, self->context->target);
    relation_release(&self->target);
    attributes_release(&self->existing);
    field_release(&self->hints);
    store_keys_release(&self->keys);
    memory_free(self->staged);
    memory_free(self->detour);
    memory_free(self->types);
    buffer_release(&self->references);
    buffer_release(&self->sql);
    buffer_release(&self->copy);
}
