#include "converters/sql/where.h"

#include "core/moment.h"
#include "core/number_print.h"
#include "core/print.h"

static bool append_time(buffer *sql, const field *type, int64_t value) {
    char text[2 * PRINTED_BYTES];
    char *end = type->type == TYPE_DATE
                    ? print_date(text, value)
                    : print_timestamp(text, value, type->unit, false, &(day_cache){0});
    if (type->type == TYPE_TIMESTAMP)
        timestamp_set_mark(text, ' ');
    buffer_append_quoted(sql, text, (size_t)(end - text), '\'');
    return *text >= '1' && *text <= '9';
}

bool sql_append_value(buffer *sql, const field *type, const plain_value *value) {
    if (type->type == TYPE_DATE || type->type == TYPE_TIMESTAMP)
        return append_time(sql, type, value->integer);
    if (type->type == TYPE_BOOL)
        buffer_append_text(sql, value->integer ? "TRUE" : "FALSE");
    else if (type->type == TYPE_STRING)
        buffer_append_quoted(sql, value->text, value->size, '\'');
    else
        buffer_append(sql, value->text, value->size);
    return !type_is_temporal(type->type);
}

bool sql_append_test(buffer *sql, const plain_test *test, sql_value_function *append_value) {
    static const char *const signs[][2] = {[PREDICATE_IS_NULL] = {" IS NULL", " IS NOT NULL"},
                                           [PREDICATE_IN] = {" IN (", " NOT IN ("},
                                           [PREDICATE_LESS] = {" < ", " >= "},
                                           [PREDICATE_AT_MOST] = {" <= ", " > "},
                                           [PREDICATE_GREATER] = {" > ", " <= "},
                                           [PREDICATE_AT_LEAST] = {" >= ", " < "}};
    buffer_append_text(sql, signs[test->kind][test->negated]);
    for (size_t i = 0; i < test->value_count; i++) {
        plain_value value;
        plain_test_value(test, i, &value);
        buffer_append_text(sql, i ? ", " : "");
        if (!append_value(sql, test->type, &value))
            return false;
    }
    buffer_append_text(sql, test->kind == PREDICATE_IN ? ")" : "");
    return true;
}
