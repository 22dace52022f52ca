#include "converters/mysql/narrow.h"

#include "converters/sql/where.h"

/* Text goes as hexadecimal bytes, so neither escapes nor a collation have a say. */
static bool append_value(buffer *sql, const field *type, const plain_value *value) {
    if (type->type != TYPE_STRING)
        return sql_append_value(sql, type, value);
    buffer_append_text(sql, "X'");
    for (size_t i = 0; i < value->size; i++)
        buffer_format(sql, "%02x", (unsigned char)value->text[i]);
    buffer_append_byte(sql, '\'');
    return true;
}

/* YEAR and BIT have rules of their own, a float with declared places is compared loosely, and the
 * values that are left out might have changed a guess. */
static bool compares_as_we_do(const declared *given) {
    bool is_float = given->kind == MYSQL_TYPE_FLOAT || given->kind == MYSQL_TYPE_DOUBLE;
    return given->kind != MYSQL_TYPE_YEAR && given->kind != MYSQL_TYPE_BIT && !given->is_json &&
           !given->is_uuid && !declared_has_wide_type(given) && (!is_float || given->places > 30);
}

static bool append_test(const void *context, const plain_test *test, buffer *sql) {
    const declared *given = &((const decoding *)context)->columns[test->column].declared;
    bool tests_null = test->kind == PREDICATE_IS_NULL;
    /* A zero date may become a null. */
    if (tests_null ? declared_is_dated(given) : !compares_as_we_do(given))
        return false;
    bool is_text = test->type->type == TYPE_STRING && !tests_null;
    buffer_format(sql, is_text ? "CAST(CONVERT(%s USING utf8mb4) AS BINARY)" : "%s",
                  backticked(test->type->name).text);
    return sql_append_test(sql, test, append_value);
}

/* Only InnoDB's primary key has the rows in the order in which the table has them. */
static status append_from(server *at, const char *table, buffer *sql, error *err) {
    uint64_t is_clustered;
    TRY(server_ask_number(
        at,
        "SELECT EXISTS (SELECT 1 FROM information_schema.statistics WHERE "
        "table_schema = DATABASE() AND BINARY table_name = ? AND index_name = 'PRIMARY') "
        "AND EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = "
        "DATABASE() AND BINARY table_name = ? AND engine = 'InnoDB')",
        (const char *const[]){table, table, NULL}, &is_clustered, err));
    buffer_format(sql, " FROM %s USE INDEX (%s)", backticked(table).text,
                  is_clustered ? "PRIMARY" : "");
    return STATUS_OK;
}

status narrow_table(server *at, const char *table, const decoding *whole, const reading *context,
                    buffer *sql, error *err) {
    const field *schema = &whole->schema;
    hints told;
    buffer where = {0};
    status result = hints_read(&told, context, schema, err);
    if (!result)
        result = hints_append_condition(
            &told, context, &(condition_spelling){SQL_JOINS, append_test, whole}, &where, err);
    for (size_t i = 0; !result && (told.drops_columns || where.size) && i < schema->child_count;
         i++)
        if (told.wanted[i] || (!sql->size && i + 1 == schema->child_count))
            buffer_format(sql, "%s%s", sql->size ? ", " : "SELECT ",
                          backticked(schema->children[i].name).text);
    if (!result && sql->size)
        result = append_from(at, table, sql, err);
    if (!result && where.size)
        buffer_format(sql, " WHERE %s", buffer_text(&where));
    hints_release(&told);
    buffer_release(&where);
    return result ? result : buffer_status(sql, err);
}
