/* Leaves to the server the dropping of a table's columns and rows: see graph/hints.h. */
#include "converters/postgresql/source.h"
#include "converters/sql/where.h"

status source_drop_columns(source *self, const reading *context, error *err) {
    attributes *columns = &self->columns;
    field names = {.type = TYPE_STRUCT};
    hints told = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < columns->count; i++)
        if (!field_add(&names, columns->items[i].name, strlen(columns->items[i].name), TYPE_NULL))
            result = FAIL_MEMORY(err);
    if (!result)
        result = hints_read(&told, context, &names, err);
    self->is_narrowed = !result && told.drops_columns;
    if (self->is_narrowed) {
        self->from.size = strlen(self->table.sql);
        columns->count = 0;
        name_index_release(&columns->index);
    }
    for (size_t i = 0; self->is_narrowed && i < names.child_count; i++) {
        bool is_last = i + 1 == names.child_count;
        bool is_kept = told.wanted[i] || (is_last && !columns->count);
        buffer_format(&self->from, "%s%c%zu%s", i ? ", " : " q(", is_kept ? 'c' : 'x',
                      is_kept ? columns->count : i, is_last ? ")" : "");
        if (is_kept)
            columns->items[columns->count++] = columns->items[i];
        else
            attribute_release(&columns->items[i]);
    }
    hints_release(&told);
    field_release(&names);
    return result ? result : buffer_status(&self->from, err);
}

/* Other types that arrive as text have their own equality, and another encoding may lack a letter.
 */
static bool is_plain_text(const source *self, const attribute *about) {
    const char *encoding = PQparameterStatus(self->in->handle, "server_encoding");
    return encoding && !strcmp(encoding, "UTF8") &&
           (!strcmp(about->declared, "text") || !strncmp(about->declared, "character varying", 17));
}

static bool append_value(buffer *sql, const field *type, const plain_value *value) {
    bool is_spelt = sql_append_value(sql, type, value);
    /* The session's zone may be any. */
    if (type->zone && !sql->failed) {
        sql->size--;
        buffer_append_text(sql, "Z'");
    }
    return is_spelt;
}

static bool append_test(const void *context, const plain_test *test, buffer *sql) {
    const source *self = context;
    const attribute *about = &self->columns.items[test->column];
    bool is_text = test->type->type == TYPE_STRING;
    if (about->type.item_oid || about->type.kind == WIRE_OTHER ||
        (is_text && test->kind != PREDICATE_IS_NULL && !is_plain_text(self, about)))
        return false;
    /* Equal bytes are equal in any collation, and so an index can serve. */
    bool needs_bytes =
        is_text && test->value_count && (test->negated || test->kind != PREDICATE_IN);
    /* In a list, the literals would become of the column's type. */
    bool needs_double = test->type->type == TYPE_FLOAT32;
    buffer_format(sql, "(c%zu%s", test->column,
                  needs_bytes    ? " COLLATE \"C\""
                  : needs_double ? "::float8"
                                 : "");
    bool is_spelt = sql_append_test(sql, test, append_value);
    if (test->negated && type_is_float(test->type->type))
        buffer_format(sql, " OR c%zu = 'NaN'", test->column);
    buffer_append_byte(sql, ')');
    return is_spelt;
}

status source_drop_rows(source *self, const reading *context, error *err) {
    hints told;
    status result = hints_read(&told, context, &self->schema, err);
    if (!result)
        result = hints_append_condition(
            &told, context, &(condition_spelling){SQL_JOINS, append_test, self}, &self->where, err);
    hints_release(&told);
    TRY(result);
    if ((!self->is_narrowed && !self->where.size) || self->table.kind == RELATION_VIEW)
        return STATUS_OK;
    buffer sql = {0};
    buffer_append_text(&sql, ORDER_SETTINGS);
    result = connection_run(self->in, &sql, err);
    buffer_release(&sql);
    return result;
}
