#include "converters/postgresql/catalog.h"

#include <stdlib.h>

enum {
    FIRST_USER_OID = 10000, /* those from here on differ between servers */
    LIMIT_DOMAIN_DEPTH = 100
};

status catalog_ask(connection *in, const char *sql, const char *subject, char **out, error *err) {
    sql_result found = {0};
    status result = sql_ask(&in->base, sql, (const char *[]){subject, NULL}, &found, err);
    const char *text = result ? NULL : sql_result_text(&found, 0, 0);
    *out = text ? memory_copy_text(text) : NULL;
    sql_result_release(&found);
    return text && !*out ? FAIL_MEMORY(err) : result;
}

status catalog_test(connection *in, const char *sql, const char *subject, bool *out, error *err) {
    char *text;
    TRY(catalog_ask(in, sql, subject, &text, err));
    *out = text && *text == 't';
    memory_free(text);
    return STATUS_OK;
}

/* Reads one part of a name, and moves `*at` past it. */
static status read_part(const char **at, const char *what, char **out, error *err) {
    const char *from = *at;
    char *to = *out = memory_copy_text(from);
    if (!to)
        return FAIL_MEMORY(err);
    bool quoted = *from == '"';
    for (from += quoted; *from && (quoted ? *from != '"' || from[1] == '"' : *from != '.');
         from++) {
        from += quoted && *from == '"';
        *to++ = *from;
    }
    *to = 0;
    *at = from + (quoted && *from);
    if (!**out || (quoted && !*from) || (**at && **at != '.'))
        return FAIL(err, STATUS_USAGE, "the name of the %s is empty, or its quotes do not match",
                    what);
    return sql_check_name(&postgresql_dialect, what, *out, err);
}

static status read_item(const char *item, relation *out, error *err) {
    TRY(read_part(&item, "table", &out->name, err));
    if (!*item++)
        return STATUS_OK;
    out->schema = out->name;
    TRY(read_part(&item, "table", &out->name, err));
    if (!*item)
        return STATUS_OK;
    error_hint(err, "Put a name that has a dot in double quotes.");
    return FAIL(err, STATUS_USAGE, "a table is named as TABLE or SCHEMA.TABLE");
}

char *relation_neighbour(const relation *self, const char *name) {
    buffer sql = {0};
    if (self->schema) {
        sql_append_name(&sql, &postgresql_dialect, self->schema);
        buffer_append_byte(&sql, '.');
    }
    sql_append_name(&sql, &postgresql_dialect, name);
    char *text = sql.failed ? NULL : memory_copy(sql.data, sql.size);
    buffer_release(&sql);
    return text;
}

static status take_relation(const sql_result *found, relation *out, error *err) {
    const char *kind = sql_result_text(found, 0, 0);
    const char *schema = sql_result_text(found, 0, 1);
    out->kind = (char)(kind ? *kind : 0);
    out->has_schema = schema != NULL;
    out->has_children = result_is_true(found, 0, 2);
    out->has_row_security = result_is_true(found, 0, 3);
    if (kind && !strchr("rpvmf", *kind))
        return FAIL(err, STATUS_USAGE,
                    "that is the name of an index, a sequence or a type, not of a table");
    if (!schema || out->schema)
        return STATUS_OK;
    memory_free(out->sql);
    out->schema = memory_copy_text(schema);
    out->sql = relation_neighbour(out, out->name);
    return out->schema && out->sql ? STATUS_OK : FAIL_MEMORY(err);
}

status relation_find(connection *in, const char *item, relation *out, error *err) {
    static const char query[] = "SELECT relkind, nspname, EXISTS (SELECT FROM pg_inherits WHERE "
                                "inhparent = c.oid), relrowsecurity "
                                "FROM (SELECT) one LEFT JOIN pg_class c ON c.oid = to_regclass($1) "
                                "LEFT JOIN pg_namespace n ON coalesce(n.oid = relnamespace, "
                                "nspname = coalesce(nullif($2, ''), current_schema()))";
    *out = (relation){0};
    TRY(read_item(item, out, err));
    out->sql = relation_neighbour(out, out->name);
    if (!out->sql)
        return FAIL_MEMORY(err);
    sql_result found = {0};
    status result =
        sql_ask(&in->base, query, (const char *[]){out->sql, out->schema ? out->schema : "", NULL},
                &found, err);
    if (!result)
        result = take_relation(&found, out, err);
    sql_result_release(&found);
    return result;
}

void relation_release(relation *self) {
    memory_free(self->name);
    memory_free(self->schema);
    memory_free(self->sql);
    *self = (relation){0};
}

static int64_t result_number(const sql_result *result, size_t row, size_t place) {
    const char *text = sql_result_text(result, row, place);
    return text ? strtoll(text, NULL, 10) : 0;
}

/* Steps from a domain to its base, or from an array to its items. `*oid` is 0 at the end. */
static status look_beneath(connection *in, uint32_t *oid, attribute *to, error *err) {
    static const char query[] =
        "SELECT typbasetype, typtypmod, typtype = 'e', "
        "CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem END "
        "FROM pg_type WHERE oid = $1";
    char *subject = memory_format("%u", *oid);
    sql_result found = {0};
    status result = subject
                        ? sql_ask(&in->base, query, (const char *[]){subject, NULL}, &found, err)
                        : FAIL_MEMORY(err);
    to->is_portable &= *oid < FIRST_USER_OID;
    *oid = (uint32_t)result_number(&found, 0, 0);
    if (*oid)
        to->type.modifier = (int)result_number(&found, 0, 1);
    else if (result_is_true(&found, 0, 2))
        to->type = (wire_type){WIRE_TEXT, -1, to->type.item_oid}; /* an enum travels as its label */
    else if (!to->type.item_oid)
        *oid = to->type.item_oid = (uint32_t)result_number(&found, 0, 3);
    memory_free(subject);
    sql_result_release(&found);
    return result;
}

static status resolve_type(connection *in, uint32_t oid, attribute *to, error *err) {
    to->is_portable = true;
    for (int depth = 0; oid && depth < LIMIT_DOMAIN_DEPTH; depth++) {
        to->type.kind = wire_kind_of(oid);
        if (to->type.kind != WIRE_OTHER)
            break;
        TRY(look_beneath(in, &oid, to, err));
    }
    to->is_portable &= to->type.kind != WIRE_OTHER;
    return STATUS_OK;
}

/* Each row has a name, a type's OID and modifier, that type as SQL, and two flags. */
static status take_attributes(connection *in, const sql_result *found, attributes *out,
                              error *err) {
    size_t count = sql_result_row_count(found);
    out->items = memory_new(count + 1, sizeof *out->items);
    if (!out->items)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++) {
        attribute *next = &out->items[out->count++];
        const char *name = sql_result_text(found, i, 0);
        const char *declared = sql_result_text(found, i, 3);
        *next = (attribute){memory_copy_text(name ? name : ""),
                            memory_copy_text(declared ? declared : ""),
                            {.modifier = (int)result_number(found, i, 2)},
                            result_is_true(found, i, 4),
                            result_is_true(found, i, 5)};
        if (!next->name || !next->declared)
            return FAIL_MEMORY(err);
        TRY(resolve_type(in, (uint32_t)result_number(found, i, 1), next, err));
    }
    return STATUS_OK;
}

static status ask_attributes(connection *in, const char *query, const char *const *texts,
                             attributes *out, error *err) {
    sql_result found = {0};
    status result = sql_ask(&in->base, query, texts, &found, err);
    if (!result)
        result = take_attributes(in, &found, out, err);
    sql_result_release(&found);
    return result;
}

status attributes_of_table(connection *in, const char *table, attributes *out, error *err) {
    /* A foreign table's NOT NULL is a claim that nothing checks. */
    static const char query[] =
        "SELECT attname, atttypid, atttypmod, format_type(atttypid, atttypmod), "
        "attnotnull AND relkind <> 'f', atthasdef OR attidentity <> '' "
        "FROM pg_attribute JOIN pg_class c ON c.oid = attrelid "
        "WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
    TRY(ask_attributes(in, query, (const char *[]){table, NULL}, out, err));
    for (size_t i = 0; i < out->count; i++)
        if (!name_index_add(&out->index, out->items[i].name, strlen(out->items[i].name), i))
            return FAIL_MEMORY(err);
    return STATUS_OK;
}

/* The description as the text of a flat array: a name, an OID and a modifier for each column. */
static void list_description(const PGresult *described, buffer *list) {
    buffer_append_byte(list, '{');
    for (int i = 0; i < PQnfields(described); i++) {
        buffer_append_text(list, i ? ",\"" : "\"");
        for (const char *at = PQfname(described, i); *at; at++)
            buffer_format(list, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        buffer_format(list, "\",%u,%d", PQftype(described, i), PQfmod(described, i));
    }
    buffer_append_byte(list, '}');
}

status attributes_of_statement(connection *in, const char *sql, attributes *out, error *err) {
    static const char query[] =
        "SELECT a[i], a[i + 1], a[i + 2], format_type(a[i + 1]::oid, a[i + 2]::int), false, false "
        "FROM (SELECT $1::text[]) given(a), generate_series(1, cardinality(a), 3) i ORDER BY i";
    PGresult *described;
    buffer list = {0};
    status result = connection_describe(in, sql, &described, err);
    list_description(described, &list);
    PQclear(described);
    const char *text = buffer_text(&list);
    if (!result)
        result = buffer_status(&list, err);
    if (!result)
        result = ask_attributes(in, query, (const char *[]){text, NULL}, out, err);
    buffer_release(&list);
    return result;
}

const attribute *attributes_find(const attributes *self, const char *name) {
    size_t place = name_index_find(&self->index, name, strlen(name));
    return place == NAME_ABSENT ? NULL : &self->items[place];
}

void attribute_release(attribute *self) {
    memory_free(self->name);
    memory_free(self->declared);
}

void attributes_release(attributes *self) {
    for (size_t i = 0; i < self->count; i++)
        attribute_release(&self->items[i]);
    memory_free(self->items);
    name_index_release(&self->index);
    *self = (attributes){0};
}
