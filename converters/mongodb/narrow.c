#include "converters/mongodb/narrow.h"

#include "core/json_text.h"
#include "graph/hints.h"

/* In a query, these would be a path or an operator. */
static bool is_plain_name(const char *name) {
    return *name && !strpbrk(name, ".$");
}

static void append_value(buffer *to, const field *type, const plain_value *value, bool as_decimal) {
    long long integer = value->integer;
    if (type->type == TYPE_BOOL)
        buffer_append_text(to, integer ? "true" : "false");
    else if (type->type == TYPE_TIMESTAMP)
        buffer_format(to, "{\"$date\":{\"$numberLong\":\"%lld\"}}", integer);
    else if (type->annotation)
        buffer_format(to, "{\"$oid\":\"%.*s\"}", (int)value->size, value->text);
    else if (type->type == TYPE_STRING)
        json_append_string(to, value->text, value->size);
    else
        buffer_format(to, "{\"$number%s\":\"%s\"}",
                      !value->scale ? "Long"
                      : as_decimal  ? "Decimal"
                                    : "Double",
                      value->text);
}

/* Tells whether any value is a fraction. */
static bool append_comparison(buffer *to, const plain_test *test, bool as_decimal) {
    static const char *const operators[] = {[PREDICATE_IN] = "in",
                                            [PREDICATE_LESS] = "lt",
                                            [PREDICATE_AT_MOST] = "lte",
                                            [PREDICATE_GREATER] = "gt",
                                            [PREDICATE_AT_LEAST] = "gte"};
    bool is_list = test->kind == PREDICATE_IN;
    bool has_fraction = false;
    buffer_format(to, "%s{\"$%s\":%s", test->negated ? "{\"$not\":" : "", operators[test->kind],
                  is_list ? "[" : "");
    for (size_t i = 0; i < test->value_count; i++) {
        plain_value value;
        plain_test_value(test, i, &value);
        buffer_append_text(to, i ? "," : "");
        append_value(to, test->type, &value, as_decimal);
        has_fraction |= value.scale > 0;
    }
    buffer_format(to, "%s}%s", is_list ? "]" : "", test->negated ? "}" : "");
    return has_fraction;
}

static void open_field(buffer *to, const char *before, const char *name) {
    buffer_append_text(to, before);
    json_append_string(to, name, strlen(name));
    buffer_append_byte(to, ':');
}

/* A later document may make the column one of doubles or of decimals, so a fraction is tried as
 * both. Documents that would make it one of json pass, so that the filter is refused as ever. */
static bool append_test(const void *context, const plain_test *test, buffer *to) {
    (void)context;
    const field *type = test->type;
    if (!is_plain_name(type->name) || type->annotation == ANNOTATION_UUID)
        return false;
    if (test->kind == PREDICATE_IS_NULL) {
        open_field(to, "{", type->name);
        buffer_append_text(to, test->negated ? "{\"$exists\":true}}" : "null}");
        return true;
    }
    open_field(to, "{\"$or\":[{", type->name);
    if (append_comparison(to, test, false)) {
        open_field(to, "},{", type->name);
        append_comparison(to, test, true);
    }
    open_field(to, "},{", type->name);
    buffer_format(to, "{\"$exists\":true,\"$not\":{\"$type\":[\"null\",\"%s\"]}}}]}",
                  type->type == TYPE_BOOL        ? "bool"
                  : type->type == TYPE_TIMESTAMP ? "date"
                  : type->annotation             ? "objectId"
                  : type->type == TYPE_STRING    ? "string"
                                                 : "number");
    return true;
}

static void append_projection(const hints *told, buffer *to) {
    const field *schema = told->schema;
    for (size_t i = 0; told->drops_columns && i < schema->child_count; i++) {
        if (!told->wanted[i])
            continue;
        if (!is_plain_name(schema->children[i].name)) {
            to->size = 0;
            return;
        }
        open_field(to, to->size ? "," : "{", schema->children[i].name);
        buffer_append_byte(to, '1');
    }
    buffer_append_text(to, to->size ? "}" : "");
}

status narrow_collection(const reading *context, const field *schema, buffer *filter,
                         buffer *projection, error *err) {
    static const condition_spelling spelling = {
        {{"{\"$and\":[", ",", "]}"}, {"{\"$or\":[", ",", "]}"}}, append_test};
    hints told;
    status result = hints_read(&told, context, schema, err);
    /* A field that has not come yet may be only in what would be dropped. */
    if (!result && !told.names_others) {
        append_projection(&told, projection);
        result = hints_append_condition(&told, context, &spelling, filter, err);
    }
    hints_release(&told);
    return result ? result : buffer_status(projection, err);
}
