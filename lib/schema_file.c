#include "lib/schema_file.h"

#include <math.h>

#include "core/input.h"
#include "core/number_print.h"

#define LIMIT_SCHEMA_BYTES (16 * MIB)

cJSON *schema_to_json(const field *schema) {
    cJSON *list = cJSON_CreateArray();
    buffer type = {0};
    for (size_t i = 0; list && i < schema->child_count; i++) {
        cJSON *each = cJSON_CreateObject();
        type.size = 0;
        type_format(&schema->children[i], &type);
        cJSON_AddStringToObject(each, "name", schema->children[i].name);
        cJSON_AddStringToObject(each, "type", buffer_text(&type));
        cJSON_AddBoolToObject(each, "nullable", !schema->children[i].required);
        cJSON_AddItemToArray(list, each);
    }
    buffer_release(&type);
    return list;
}

static const cJSON *member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* Adds a string, number or boolean as text, and an array of them one by one. */
static status add_values(options *to, const char *name, const char *prefix, const cJSON *value,
                         error *err) {
    for (const cJSON *each = cJSON_IsArray(value) ? value->child : NULL; each; each = each->next)
        TRY(add_values(to, name, prefix, each, err));
    if (!value || cJSON_IsArray(value) || cJSON_IsNull(value))
        return STATUS_OK;
    char digits[PRINTED_BYTES] = "";
    double real = value->valuedouble;
    if (cJSON_IsNumber(value) && fabs(real) > 0x1p53 && fabs(real) < 1e38)
        return FAIL(err, STATUS_USAGE,
                    "the schema's %s is too long for a JSON number; write it in quotes", name);
    if (cJSON_IsNumber(value))
        *(fabs(real) <= 0x1p53 && real == trunc(real) ? print_signed(digits, (int64_t)real)
                                                      : print_double(digits, real)) = '\0';
    const char *text = cJSON_IsString(value)  ? value->valuestring
                       : cJSON_IsTrue(value)  ? "true"
                       : cJSON_IsFalse(value) ? "false"
                                              : digits;
    char *whole = memory_format("%s%s%s", prefix, *prefix ? "=" : "", text);
    status result = whole ? options_add(to, name, whole, err) : FAIL_MEMORY(err);
    memory_free(whole);
    return result;
}

static status read_constraints(const cJSON *given, const char *name, constraints *out, error *err) {
    static const char *const known[] = {"required",  "unique",    "minimum", "maximum",
                                        "minLength", "maxLength", "pattern", "enum"};
    const cJSON *listed = member(given, "constraints");
    bool not_null = cJSON_IsFalse(member(given, "nullable"));
    if (!listed && !not_null)
        return STATUS_OK;
    options *list = constraints_add(out, name);
    if (!list)
        return FAIL_MEMORY(err);
    if (not_null)
        TRY(options_add(list, "not-null", "true", err));
    for (const cJSON *each = listed ? listed->child : NULL; each; each = each->next) {
        size_t at = 0;
        while (at < COUNT_OF(known) && (!each->string || strcmp(known[at], each->string) != 0))
            at++;
        bool fits = at < 2               ? cJSON_IsBool(each)
                    : at == 4 || at == 5 ? cJSON_IsNumber(each) && each->valuedouble >= 0
                    : at == 7            ? cJSON_IsArray(each) && each->child
                                         : cJSON_IsString(each) || cJSON_IsNumber(each);
        if (at == COUNT_OF(known) || !fits) {
            error_at_column(err, name);
            error_hint(err, "The constraints are required and unique (true or false), minimum, "
                            "maximum, minLength, maxLength, pattern and enum (a list).");
            return FAIL(err, STATUS_USAGE, "cannot use the constraint '%s'",
                        each->string ? excerpt_of(each->string, strlen(each->string)).text : "");
        }
        TRY(add_values(list, each->string, "", each, err));
    }
    return STATUS_OK;
}

static status read_type(const char *text, field *out, error *err) {
    static const char *const frictionless[][2] = {
        {"any", "null"},    {"number", "float64"},
        {"year", "int64"},  {"datetime", "timestamp[us,UTC]"},
        {"object", "json"}, {"array", "json"}};
    for (size_t i = 0; text && i < COUNT_OF(frictionless); i++)
        if (!strcmp(text, frictionless[i][0]))
            text = frictionless[i][1];
    return text ? type_parse(text, out, err) : STATUS_OK;
}

static status read_column(const cJSON *given, given_schema *out, error *err) {
    const char *name = cJSON_GetStringValue(member(given, "name"));
    const char *format = cJSON_GetStringValue(member(given, "format"));
    const char *decimal = cJSON_GetStringValue(member(given, "decimalChar"));
    if (!name || field_find(&out->columns, name))
        return FAIL(err, STATUS_USAGE, "column %zu of the schema needs a name of its own",
                    out->columns.child_count + 1);
    field *added = field_add(&out->columns, name, strlen(name), TYPE_NULL);
    if (!added)
        return FAIL_MEMORY(err);
    TRY(read_type(cJSON_GetStringValue(member(given, "type")), added, err));
    if (format && strchr(format, '%'))
        TRY(add_values(&out->dialect, "date-format", name, member(given, "format"), err));
    if (decimal)
        TRY(add_values(&out->dialect, "decimal", name, member(given, "decimalChar"), err));
    return read_constraints(given, name, &out->checks, err);
}

/* A key of one column is required and unique. */
static status read_key(const cJSON *key, given_schema *out, error *err) {
    const char *name = cJSON_GetStringValue(cJSON_GetArraySize(key) == 1 ? key->child : key);
    if (!name || !field_find(&out->columns, name))
        return FAIL(err, STATUS_USAGE,
                    "the schema's primaryKey can be checked only if it is one of its columns");
    options *list = constraints_add(&out->checks, name);
    if (!list)
        return FAIL_MEMORY(err);
    TRY(options_add(list, "required", "true", err));
    return options_add(list, "unique", "true", err);
}

status schema_from_json(const cJSON *document, given_schema *out, error *err) {
    const cJSON *table = member(document, "schema") ? member(document, "schema") : document;
    const cJSON *list = cJSON_IsObject(table) ? member(table, "fields") : table;
    given_schema_release(out);
    out->columns.type = TYPE_STRUCT;
    if (!cJSON_IsArray(list) || !list->child) {
        error_hint(err, "`into discover SOURCE --json` prints one.");
        return FAIL(err, STATUS_USAGE,
                    "a schema is a JSON array of columns, each with a name and a type");
    }
    for (const cJSON *each = list->child; each; each = each->next)
        TRY(read_column(each, out, err));
    const cJSON *dialect = member(document, "dialect");
    for (const cJSON *each = cJSON_IsObject(dialect) ? dialect->child : NULL; each;
         each = each->next)
        TRY(add_values(&out->dialect, each->string, "", each, err));
    TRY(add_values(&out->dialect, "null", "", member(table, "missingValues"), err));
    return member(table, "primaryKey") ? read_key(member(table, "primaryKey"), out, err)
                                       : STATUS_OK;
}

void given_schema_release(given_schema *self) {
    field_release(&self->columns);
    constraints_release(&self->checks);
    options_release(&self->dialect);
    *self = (given_schema){0};
}

status json_from_input(input *from, cJSON **out, error *err) {
    buffer text = {0};
    status result = input_read_all(from, LIMIT_SCHEMA_BYTES, &text, err);
    *out = result ? NULL : cJSON_ParseWithOpts(buffer_text(&text), NULL, true);
    buffer_release(&text);
    input_close(from);
    return result;
}

status json_from_file(job *owner, const char *path, cJSON **out, error *err) {
    input *from;
    *out = NULL;
    TRY(input_open_path(owner, path, &from, err));
    return json_from_input(from, out, err);
}

status schema_from_file(job *owner, const char *path, given_schema *out, error *err) {
    cJSON *document;
    status result = json_from_file(owner, path, &document, err);
    if (!result)
        result = schema_from_json(document, out, err);
    if (result)
        error_at_place(err, path);
    cJSON_Delete(document);
    return result;
}

status given_schema_pin(const given_schema *self, wanted_types *out, error *err) {
    out->layout = &self->columns;
    out->pins.type = TYPE_STRUCT;
    for (size_t i = 0; i < self->columns.child_count; i++) {
        const field *each = &self->columns.children[i];
        if (each->type)
            TRY(field_add_copy(&out->pins, each->name, each, err));
    }
    return STATUS_OK;
}
