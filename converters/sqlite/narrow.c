#include "converters/sqlite/narrow.h"

#include "converters/sql/where.h"

static status list_names(database *from, const char *table, field *out, error *err) {
    sqlite3_stmt *all = NULL;
    status result = database_prepare(from, &all, err, "SELECT * FROM main.\"%w\"", table);
    for (int i = 0; !result && i < sqlite3_column_count(all); i++) {
        const char *name = sqlite3_column_name(all, i);
        if (!name || !field_add(out, name, strlen(name), TYPE_NULL))
            result = FAIL_MEMORY(err);
    }
    sqlite3_finalize(all);
    return result;
}

/* Reading in ranges must know of such a column. */
static bool may_hide_rowid(const char *name) {
    return !sqlite3_strlike("%rowid%", name, 0) || !sqlite3_stricmp(name, "oid");
}

status narrow_columns(database *from, const char *table, const reading *context, buffer *sql,
                      error *err) {
    field names = {.type = TYPE_STRUCT};
    hints told = {0};
    status result = list_names(from, table, &names, err);
    if (!result)
        result = hints_read(&told, context, &names, err);
    for (size_t i = 0; !result && !field_find(&names, "") && i < names.child_count; i++) {
        const char *name = names.children[i].name;
        if (!told.wanted[i] && !may_hide_rowid(name) && (sql->size || i + 1 < names.child_count))
            continue;
        buffer_append_text(sql, sql->size ? ", " : "");
        buffer_append_quoted(sql, name, strlen(name), '"');
    }
    hints_release(&told);
    field_release(&names);
    return result ? result : buffer_status(sql, err);
}

/* SQLite may misread a fraction by a bit, but it divides exactly. */
static bool append_value(buffer *sql, const field *type, const plain_value *value) {
    if (!value->scale)
        return sql_append_value(sql, type, value);
    buffer_format(sql, "%lld / 1e%d", (long long)value->integer, value->scale);
    return true;
}

/* Any column may hold any value, and those of another kind all pass, since they change its type.
 * Times have many spellings, and the order of text depends on the database's encoding. */
static bool append_test(const void *context, const plain_test *test, buffer *sql) {
    (void)context;
    const field *type = test->type;
    bool is_text = type->type == TYPE_STRING && !type->annotation && test->kind == PREDICATE_IN;
    if (test->kind != PREDICATE_IS_NULL && !is_text && !type_is_number(type->type))
        return false;
    /* A plus sign takes away the column's affinity, which would convert the literals. */
    buffer_append_text(sql, "(+");
    buffer_append_quoted(sql, type->name, strlen(type->name), '"');
    buffer_append_text(sql, is_text ? " COLLATE BINARY" : "");
    bool is_spelt = sql_append_test(sql, test, append_value);
    if (test->kind != PREDICATE_IS_NULL) {
        /* Text and blobs are greater than any number. */
        buffer_append_text(sql, is_text ? " OR typeof(" : " OR +");
        buffer_append_quoted(sql, type->name, strlen(type->name), '"');
        buffer_append_text(sql, is_text ? ") NOT IN ('text', 'null')" : " > 9e999");
    }
    buffer_append_byte(sql, ')');
    return is_spelt;
}

status narrow_rows(const reading *context, const field *schema, buffer *sql, error *err) {
    hints told;
    status result = hints_read(&told, context, schema, err);
    if (!result)
        result = hints_append_condition(&told, context,
                                        &(condition_spelling){SQL_JOINS, append_test}, sql, err);
    hints_release(&told);
    return result;
}
