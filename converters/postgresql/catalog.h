/* What the server knows of a table and its columns. */
#ifndef INTO_POSTGRESQL_CATALOG_H
#define INTO_POSTGRESQL_CATALOG_H

#include "converters/postgresql/connection.h"
#include "converters/postgresql/wire.h"

/* pg_class's letters. */
enum {
    RELATION_TABLE = 'r',
    RELATION_PARTITIONED = 'p',
    RELATION_VIEW = 'v',
    RELATION_MATERIALIZED = 'm',
    RELATION_FOREIGN = 'f'
};

/* Owns its text. */
typedef struct relation {
    char *name;
    char *schema;    /* where it is, or would be made; NULL if the search path has no such place */
    char *sql;       /* the quoted name, with its schema */
    char kind;       /* 0 if there is no such relation */
    bool has_schema; /* the schema exists */
    bool has_children;
    bool has_row_security;
} relation;

/* Looks up `table` or `schema.table`, where either part may stand in double quotes. Release the
 * result also after a failure. */
MUST_USE status relation_find(connection *in, const char *item, relation *out, error *err);
/* The quoted name of another table in the same schema, for memory_free(); NULL without memory. */
char *relation_neighbour(const relation *self, const char *name);
void relation_release(relation *self);

typedef struct attribute {
    char *name;
    char *declared; /* the type, as SQL */
    wire_type type; /* of a domain, that of its base */
    bool required;
    bool fills_itself; /* by a default, or as an identity or generated column */
    bool is_portable;  /* its binary form means the same in every database */
} attribute;

/* A zeroed list is empty and ready. Release it also after a failure. */
typedef struct attributes {
    attribute *items;
    size_t count;
    name_index index;
} attributes;

/* `table` is SQL. */
MUST_USE status attributes_of_table(connection *in, const char *table, attributes *out, error *err);
MUST_USE status attributes_of_statement(connection *in, const char *sql, attributes *out,
                                        error *err);
/* NULL if there is none. Only for the columns of a table. */
const attribute *attributes_find(const attributes *self, const char *name);
void attribute_release(attribute *self);
void attributes_release(attributes *self);

/* Runs a query about `subject`, which is its $1. `*out` is the first value, for memory_free(), or
 * NULL if that is null or there is no row. */
MUST_USE status catalog_ask(connection *in, const char *sql, const char *subject, char **out,
                            error *err);
/* The same, for a query that gives a boolean. */
MUST_USE status catalog_test(connection *in, const char *sql, const char *subject, bool *out,
                             error *err);

static inline bool result_is_true(const sql_result *result, size_t row, size_t place) {
    const char *text = sql_result_text(result, row, place);
    return text && *text == 't';
}

#endif
