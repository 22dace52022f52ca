#include "converters/sql/dialect.h"

#include "core/utf8.h"

void sql_append_name(buffer *sql, const sql_dialect *dialect, const char *name) {
    buffer_append_quoted(sql, name, strlen(name), dialect->quote);
}

void sql_append_names(buffer *sql, const sql_dialect *dialect, const name_list *names) {
    for (size_t i = 0; i < names->count; i++) {
        buffer_append_text(sql, i ? ", " : "");
        sql_append_name(sql, dialect, names->names[i]);
    }
}

void sql_append_columns(buffer *sql, const sql_dialect *dialect, const field *schema) {
    for (size_t i = 0; i < schema->child_count; i++) {
        buffer_append_text(sql, i ? ", " : "");
        sql_append_name(sql, dialect, schema->children[i].name);
    }
}

bool sql_same_name(const sql_dialect *dialect, const char *a, const char *b) {
    return dialect->ignores_case ? spells(a, strlen(a), b) : !strcmp(a, b);
}

const field *sql_find_column(const sql_dialect *dialect, const field *schema, const char *name) {
    for (size_t i = 0; i < schema->child_count; i++)
        if (sql_same_name(dialect, schema->children[i].name, name))
            return &schema->children[i];
    return NULL;
}

status sql_check_name(const sql_dialect *dialect, const char *what, const char *name, error *err) {
    size_t size = strlen(name);
    size_t characters = utf8_count(name, size);
    bool by_bytes = dialect->name_limit_bytes && size > dialect->name_limit_bytes;
    if (!by_bytes &&
        (!dialect->name_limit_characters || characters <= dialect->name_limit_characters))
        return STATUS_OK;
    error_hint(err, "Give the %s a shorter name.", what);
    return FAIL(err, STATUS_UNFIT, "the %s name '%s' has %zu %s, but %s keeps only %zu", what,
                excerpt_of(name, size).text, by_bytes ? size : characters,
                by_bytes ? "bytes" : "characters", dialect->name,
                by_bytes ? dialect->name_limit_bytes : dialect->name_limit_characters);
}

status sql_check_columns(const sql_dialect *dialect, const field *schema, error *err) {
    if (!schema->child_count)
        return FAIL(err, STATUS_UNFIT, "the source has no columns, and a %s table needs one",
                    dialect->name);
    if (dialect->column_limit && schema->child_count > dialect->column_limit) {
        error_hint(err, "Write it to a format without that limit, such as Parquet.");
        return FAIL(err, STATUS_UNFIT, "a %s table holds at most %zu columns, not %zu",
                    dialect->name, dialect->column_limit, schema->child_count);
    }
    for (size_t i = 0; i < schema->child_count; i++) {
        const char *name = schema->children[i].name;
        const char *other = sql_find_column(dialect, schema, name)->name;
        TRY(sql_check_name(dialect, "column", name, err));
        if (other == name)
            continue;
        error_hint(err, "Rename one of them in the source.");
        return FAIL(
            err, STATUS_UNFIT,
            "the columns '%s' and '%s' differ only in letter case, which %s does not tell apart",
            excerpt_of(other, strlen(other)).text, excerpt_of(name, strlen(name)).text,
            dialect->name);
    }
    return STATUS_OK;
}
