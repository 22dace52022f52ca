#include "graph/hints.h"

#include "core/number.h"
#include "core/number_print.h"
#include "graph/run.h"

/* Stores refuse statements that are very long or deep. */
#define LIMIT_PARTS 200
#define LIMIT_CONDITION_BYTES (256 * KIB)
/* A double holds every number of this many digits. */
#define PLAIN_DIGITS 15

/* Marks the column of that name, and those that the name could lead into with dots. */
static bool mark_named(const name_index *names, const char *name, bool *flags) {
    bool found = false;
    for (size_t size = strlen(name), end = size; end > 0; end--) {
        size_t index =
            name[end] == '.' || end == size ? name_index_find(names, name, end) : NAME_ABSENT;
        if (index != NAME_ABSENT)
            found = flags[index] = true;
    }
    return found;
}

static void mark_columns(hints *self, const reading *context, const name_index *names) {
    const field *schema = self->schema;
    const options *given = &context->source->options;
    for (size_t i = 0; i < given->count; i++)
        if (!strcmp(given->items[i].name, "columns"))
            self->names_others |= !mark_named(names, given->items[i].value, self->wanted);
    /* The message about a wrong name needs the right ones. But one file of many may lack it. */
    bool all = !option_text(given, "columns", NULL) || option_flag(given, "is-checked", false) ||
               (self->names_others && context->source == context->run->source &&
                !option_flag(given, "columns-may-lack", false));
    for (const phrase *each = self->condition.tree.newest; each; each = each->older)
        if (phrase_is_name(each))
            self->names_others |= !mark_named(names, each->text, self->wanted);
    predicate_mark_columns(&self->condition, self->wanted);
    for (size_t i = 0; context->pins && i < context->pins->child_count; i++)
        self->names_others |= !mark_named(names, context->pins->children[i].name, self->retyped);
    /* Flattening may give a name with dots to a member of a struct instead. */
    for (size_t i = 0; option_flag(given, "flatten", false) && i < schema->child_count; i++)
        if (strchr(schema->children[i].name, '.'))
            all = self->retyped[i] = true;
    for (size_t i = 0; i < schema->child_count; i++) {
        self->wanted[i] |= all || self->retyped[i];
        self->drops_columns |= !self->wanted[i];
    }
}

status hints_read(hints *self, const reading *context, const field *schema, error *err) {
    const char *filter = option_text(&context->source->options, "filter", NULL);
    *self = (hints){schema, .wanted = memory_new(2 * schema->child_count, sizeof(bool))};
    if (!self->wanted)
        return FAIL_MEMORY(err);
    self->retyped = self->wanted + schema->child_count;
    if (filter) {
        TRY(predicate_parse(filter, &self->condition, err));
        TRY(predicate_bind(&self->condition, schema, err));
    }
    name_index names = {0};
    status result = field_index(schema, &names, err);
    if (!result)
        mark_columns(self, context, &names);
    name_index_release(&names);
    return result;
}

void hints_release(hints *self) {
    predicate_release(&self->condition);
    memory_free(self->wanted);
    *self = (hints){0};
}

/* A store compares with the nearest double, or exactly, and either way agrees with us. */
static bool read_number(const literal *given, type_id type, plain_value *out) {
    number spelt;
    int128 digits;
    if (!number_scan(given->text.data, given->text.size, &spelt))
        return false;
    out->scale = LARGER(spelt.scale, 0);
    if (out->scale > PLAIN_DIGITS || !number_to_scaled(&spelt, out->scale, &digits))
        return false;
    int128 limit =
        out->scale || type_is_float(type) ? (int128)power_of_ten(PLAIN_DIGITS) : INT64_MAX;
    out->integer = (int64_t)digits;
    out->text = out->room;
    out->size = (size_t)(print_decimal(out->room, digits, out->scale) - out->room);
    out->room[out->size] = 0;
    return digits < limit && digits > -limit &&
           (type != TYPE_FLOAT32 || (!spelt.has_point && !spelt.has_exponent));
}

static bool read_value(const plain_test *self, size_t index, plain_value *out) {
    const predicate *origin = self->origin;
    type_id type = self->type->type;
    *out = (plain_value){0};
    if (type == TYPE_BOOL || type_is_temporal(type)) {
        int128 key =
            ((const int128 *)origin->keys.data)[self->kind == PREDICATE_AT_MOST ? 1 : index];
        out->integer = (int64_t)key;
        return key == out->integer && (type != TYPE_BOOL || self->kind == PREDICATE_IN);
    }
    const literal *given = predicate_literals(origin, &(size_t){0}) + index;
    out->text = given->text.data;
    out->size = given->text.size;
    return type == TYPE_STRING || (type_is_number(type) && read_number(given, type, out));
}

void plain_test_value(const plain_test *self, size_t index, plain_value *out) {
    read_value(self, index, out);
}

static bool append_test(const hints *self, const predicate *from,
                        const condition_spelling *spelling, buffer *to) {
    const field *type = from->target;
    if (!type || type->is_blank || field_find(self->schema, from->name) != type)
        return false;
    plain_test test = {(size_t)(type - self->schema->children), type, from->kind, from->negated,
                       .origin = from};
    predicate_literals(from, &test.value_count);
    if (type_is_temporal(type->type) && test.kind >= PREDICATE_LESS)
        test.kind = test.kind <= PREDICATE_AT_MOST ? PREDICATE_AT_MOST : PREDICATE_AT_LEAST;
    else if (type_is_temporal(type->type))
        test.value_count = from->keys.size / sizeof(int128);
    if (self->retyped[test.column] || type->type >= TYPE_JSON ||
        (!test.value_count && test.kind != PREDICATE_IS_NULL))
        return false;
    for (size_t i = 0; i < test.value_count; i++)
        if (!read_value(&test, i, &(plain_value){0}))
            return false;
    return spelling->append_test(spelling->context, &test, to);
}

/* An ALL does without the parts that the store cannot test, and an ANY needs every one. */
static bool append_condition(const hints *self, const predicate *from,
                             const condition_spelling *spelling, size_t *parts_left, buffer *to) {
    size_t count;
    const predicate *parts = predicate_parts(from, &count);
    if (!*parts_left)
        return false;
    --*parts_left;
    if (!count)
        return append_test(self, from, spelling, to);
    bool is_any = from->kind == PREDICATE_ANY;
    size_t start = to->size;
    for (size_t i = 0; i < count; i++) {
        size_t before = to->size;
        buffer_append_text(to, spelling->joins[is_any][before > start]);
        if (append_condition(self, &parts[i], spelling, parts_left, to))
            continue;
        if (is_any)
            return false;
        to->size = before;
    }
    bool has_parts = to->size > start;
    buffer_append_text(to, spelling->joins[is_any][2]);
    return has_parts;
}

status hints_append_condition(const hints *self, const reading *context,
                              const condition_spelling *spelling, buffer *to, error *err) {
    size_t start = to->size;
    /* Rows are checked before they are filtered. */
    if (context->run->rejects_path || option_flag(&context->source->options, "is-checked", false) ||
        !append_condition(self, &self->condition, spelling, &(size_t){LIMIT_PARTS}, to) ||
        to->size - start > LIMIT_CONDITION_BYTES)
        to->size = start;
    return buffer_status(to, err);
}
