#include "converters/postgresql/source.h"

#include "converters/postgresql/staged.h"
#include "converters/postgresql/survey.h"

/* Each statement gets its snapshot after its locks, and so never sees a table that was replaced
 * while it waited as empty. */
#define BEGIN_UNLOCKED "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY"

static void append_aliases(const source *self, buffer *sql) {
    for (size_t i = 0; i < self->columns.count; i++)
        buffer_format(sql, "%sc%zu", i ? ", " : " q(", i);
    buffer_append_byte(sql, ')');
}

static status find_table(source *self, error *err) {
    job *owner = self->in->base.session.job;
    char *only = NULL;
    if (!self->about->item)
        TRY(store_only_item(owner, self->about, &only, err));
    const char *item = only ? only : self->about->item;
    status result = relation_find(self->in, item, &self->table, err);
    if (!result && !self->table.kind)
        result = store_refuse_missing(owner, self->about, item, err);
    memory_free(only);
    return result;
}

static status open_table(source *self, error *err) {
    sql_connection *in = &self->in->base;
    TRY(find_table(self, err));
    bool lockable = self->table.kind == RELATION_TABLE || self->table.kind == RELATION_PARTITIONED;
    if (!self->about->session)
        TRY(sql_run(in, err, "%s", lockable ? in->driver->begin_reading : BEGIN_UNLOCKED));
    TRY(sql_run(in, err, lockable ? "LOCK TABLE %s IN ACCESS SHARE MODE" : "SELECT FROM %s LIMIT 0",
                self->table.sql));
    buffer_append_text(&self->from, self->table.sql);
    return attributes_of_table(self->in, self->table.sql, &self->columns, err);
}

static status open_query(source *self, error *err) {
    if (!self->about->session)
        TRY(sql_run(&self->in->base, err, BEGIN_UNLOCKED));
    if (self->about->session && self->about->session->use == SESSION_WRITE) {
        TRY(sql_run(&self->in->base, err, "SAVEPOINT into_reading"));
        self->is_fenced = true;
        TRY(sql_run(&self->in->base, err, "SET TRANSACTION READ ONLY"));
    }
    /* By itself first: what the server takes as one statement cannot break out of parentheses. */
    TRY(attributes_of_statement(self->in, self->query.text, &self->columns, err));
    buffer_format(&self->from, "(%s\n)", self->query.text);
    return STATUS_OK;
}

status source_open(source *self, job *owner, const endpoint *about, error *err) {
    self->about = about;
    TRY(sql_query_read(&postgresql_dialect, about, &self->query, err));
    TRY(sql_connect(&postgresql_driver, owner, about, SESSION_READ, (sql_connection **)&self->in,
                    err));
    TRY(self->query.text ? open_query(self, err) : open_table(self, err));
    if (!self->columns.count)
        return FAIL(err, STATUS_USAGE, "the %s has no columns",
                    self->query.text ? "statement's result" : "table");
    append_aliases(self, &self->from);
    return buffer_status(&self->from, err);
}

/* Whether the server accepts the statement. A refusal leaves the transaction usable. */
static status try_statement(source *self, buffer *sql, bool *accepted, error *err) {
    PGresult *described;
    const char *text = buffer_text(sql);
    TRY(buffer_status(sql, err));
    TRY(sql_run(&self->in->base, err, "SAVEPOINT into_trial"));
    *accepted = !connection_describe(self->in, text, &described, &(error){0});
    PQclear(described);
    return sql_run(&self->in->base, err, "ROLLBACK TO into_trial");
}

static status try_nesting(source *self, bool *accepted, error *err) {
    buffer sql = {0};
    source_append_select(self, &sql);
    status result = try_statement(self, &sql, accepted, err);
    buffer_release(&sql);
    return result;
}

/* A script's last statement may change things, so it runs once, into a temporary table. */
static status keep_result(source *self, buffer *sql, error *err) {
    staged_name name = staged_name_new();
    buffer_format(sql, "CREATE TEMPORARY TABLE %s ON COMMIT DROP AS WITH", name.text);
    append_aliases(self, sql);
    buffer_format(sql, " AS (%s\n) SELECT * FROM q", self->query.text);
    bool accepted;
    TRY(try_statement(self, sql, &accepted, err));
    self->as_given = self->as_text = !accepted;
    if (!accepted)
        return STATUS_OK;
    TRY(connection_execute(&self->in->base, buffer_text(sql), self->query.values,
                           self->query.value_count, &(sql_result){.discards = true}, err));
    self->query.value_count = 0;
    self->from.size = 0;
    buffer_format(&self->from, "pg_temp.%s", name.text);
    return buffer_status(&self->from, err);
}

static bool is_pinned_to_text(const attribute *from, const field *pins) {
    const field *pin = pin_find(pins, "", from->name);
    type_id type = wire_field(from->type).type;
    return pin && pin->type == TYPE_STRING &&
           (from->type.item_oid || type == TYPE_DECIMAL || type_is_temporal(type));
}

/* Decides how a query is run, which depends on whether its columns can be taken as they are. */
static status place_query(source *self, const field *pins, error *err) {
    bool plain = true;
    for (const attribute *each = self->columns.items;
         each < self->columns.items + self->columns.count; each++)
        plain &= each->type.kind != WIRE_OTHER && !survey_is_needed(each->type) &&
                 !is_pinned_to_text(each, pins);
    if (!self->about->session || self->is_fenced) {
        bool accepted;
        TRY(try_nesting(self, &accepted, err));
        self->as_given = !accepted;
        self->as_text = !accepted && !plain;
        return STATUS_OK;
    }
    buffer sql = {0};
    self->as_given = plain;
    status result = plain ? STATUS_OK : keep_result(self, &sql, err);
    buffer_release(&sql);
    return result;
}

static status add_column(source *self, const attribute *from, const shape *found, error *err) {
    field *added = field_add(&self->schema, from->name, strlen(from->name), TYPE_LIST);
    for (int i = 0; added && !found->as_text && i < found->dimensions; i++)
        added = field_add(added, "item", strlen("item"), TYPE_LIST);
    if (!added)
        return FAIL_MEMORY(err);
    TRY(field_set_type(added,
                       found->as_text || found->items_as_text ? &(field){.type = TYPE_STRING}
                                                              : &found->item,
                       err));
    self->schema.children[self->schema.child_count - 1].required = from->required;
    return STATUS_OK;
}

static status make_schema(source *self, const shape *shapes, error *err) {
    size_t renamed = 0;
    self->schema.type = TYPE_STRUCT;
    for (size_t i = 0; i < self->columns.count; i++)
        TRY(add_column(self, &self->columns.items[i], &shapes[i], err));
    TRY(field_make_names_unique(&self->schema, &renamed, err));
    if (renamed)
        job_note(self->in->base.session.job, "%zu repeated column name%s got an ending such as _2",
                 renamed, plural(renamed));
    return STATUS_OK;
}

/* concat() gives the type's own text, where a cast may not: that of inet adds a mask. */
static status make_list(source *self, const shape *shapes, error *err) {
    bool changed = self->is_narrowed;
    for (size_t i = 0; i < self->columns.count; i++) {
        bool text = shapes[i].as_text || shapes[i].items_as_text;
        self->kinds[i] = text ? WIRE_TEXT : self->columns.items[i].type.kind;
        changed |= text;
        buffer_append_text(&self->list, i ? ", " : "");
        if (text)
            buffer_format(&self->list, "CASE WHEN num_nulls(c%zu) = 0 THEN concat(c%zu) END%s", i,
                          i, shapes[i].dimensions && !shapes[i].as_text ? "::text[]" : "");
        else
            buffer_format(&self->list, "c%zu", i);
    }
    self->list.size = changed ? self->list.size : 0;
    return buffer_status(&self->list, err);
}

static shape *declared_shapes(const source *self, const field *pins) {
    shape *shapes = memory_new(self->columns.count, sizeof *shapes);
    for (size_t i = 0; shapes && i < self->columns.count; i++) {
        shapes[i] = shape_declared(self->columns.items[i].type);
        shapes[i].as_text = self->as_text || is_pinned_to_text(&self->columns.items[i], pins);
    }
    return shapes;
}

status source_choose_types(source *self, const field *pins, error *err) {
    if (self->query.text)
        TRY(place_query(self, pins, err));
    shape *shapes = declared_shapes(self, pins);
    self->kinds = memory_new(self->columns.count, sizeof *self->kinds);
    status result = shapes && self->kinds ? survey_run(self, shapes, err) : FAIL_MEMORY(err);
    if (!result)
        result = make_schema(self, shapes, err);
    if (!result)
        result = make_list(self, shapes, err);
    memory_free(shapes);
    return result;
}

status source_keep_types(source *self, error *err) {
    bool accepted = true;
    if (self->query.text)
        TRY(try_nesting(self, &accepted, err));
    if (!accepted)
        return FAIL(err, STATUS_UNIMPLEMENTED, "COPY cannot run this statement");
    shape *shapes = declared_shapes(self, NULL);
    status result = shapes ? make_schema(self, shapes, err) : FAIL_MEMORY(err);
    memory_free(shapes);
    return result;
}

void source_append_select(source *self, buffer *sql) {
    if (self->as_given)
        buffer_append_text(sql, self->query.text);
    else
        buffer_format(sql, "SELECT %s FROM %s", self->list.size ? buffer_text(&self->list) : "*",
                      buffer_text(&self->from));
    if (self->where.size)
        buffer_format(sql, " WHERE %s", buffer_text(&self->where));
}

status source_finish(source *self, error *err) {
    return self->about->session ? STATUS_OK : sql_run(&self->in->base, err, "ROLLBACK");
}

void source_close(source *self) {
    if (self->in && self->about->session)
        connection_settle(self->in);
    /* If this fails, so does the session's next statement. */
    if (self->is_fenced)
        (void)!sql_run(&self->in->base, &(error){0}, "ROLLBACK TO into_reading");
    if (self->in)
        sql_disconnect(&self->in->base, self->about);
    relation_release(&self->table);
    sql_statement_release(&self->query);
    attributes_release(&self->columns);
    buffer_release(&self->from);
    buffer_release(&self->list);
    buffer_release(&self->where);
    field_release(&self->schema);
    memory_free(self->kinds);
    *self = (source){0};
}
