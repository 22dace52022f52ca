/* Turns literals into values of their columns. A literal that falls between two values is not
 * rounded to either, so `n < 2.5` and `n < 1e30` are right for any integer type. */
#include <math.h>
#include <stdlib.h>

#include "core/moment.h"
#include "core/number.h"
#include "core/parse.h"
#include "core/powers.h"
#include "core/predicate.h"

/* A literal lies at `key`, or between that and the next key on the side that `side` names. */
typedef struct placing {
    int128 key;
    int side;
} placing;

/* Beyond every key. */
static int128 far_key(void) {
    return power_of_ten_128(DECIMAL_DIGITS);
}

/* The number times 10^`scale`, among the integers. */
static placing place_scaled(const char *text, int scale) {
    int sign = *text == '-' ? -1 : 1;
    text += *text == '-' || *text == '+';
    size_t size = strcspn(text, "eE");
    long exponent = text[size] ? strtol(text + size + 1, NULL, 10) : 0;
    long reach = (long)size + 2 * DECIMAL_DIGITS;
    long whole = (long)strcspn(text, ".eE") + scale + SMALLER(LARGER(exponent, -reach), reach);
    int128 key = 0;
    bool has_rest = false;
    for (size_t i = 0; i < size || whole > 0; i++) {
        if (i < size && text[i] == '.')
            continue;
        int digit = i < size ? text[i] - '0' : 0;
        if (whole-- <= 0)
            has_rest |= digit != 0;
        else if (key >= far_key() / 10)
            return (placing){sign * far_key(), sign};
        else
            key = key * 10 + digit;
    }
    return (placing){sign * key, has_rest ? sign : 0};
}

/* A fraction means the float that prints that way. An integer means just itself. */
static placing place_float(const literal *value, type_id type) {
    number spelt;
    number_scan(value->text.data, value->text.size, &spelt);
    double nearest =
        type == TYPE_FLOAT32 ? number_to_float(&spelt) : number_to_double(&spelt, NULL);
    placing exact = place_scaled(value->text.data, 0);
    placing found = {predicate_key(nearest)};
    if (isinf(nearest))
        found.side = nearest < 0 ? 1 : -1;
    else if (nearest == 0)
        found.side = exact.side;
    else if (!spelt.has_point && !spelt.has_exponent && !exact.side)
        found.side = (exact.key > (int128)nearest) - (exact.key < (int128)nearest);
    return found;
}

static bool place_moment(const literal *value, const field *type, placing *out, error *err) {
    moment when;
    if (!(type->type == TYPE_DURATION ? duration_parse : moment_parse)(value->text.data,
                                                                       value->text.size, &when) ||
        (when.kind == MOMENT_TIME) != (type->type == TYPE_TIME))
        return false;
    if (when.kind == MOMENT_ZONED ? !type->zone : type->zone && strcmp(type->zone, "UTC") != 0) {
        error_hint(err, type->zone ? "Give the time an offset, as in '2024-01-02T13:45:00+05:30'."
                                   : "Leave out the offset: the column has no time zone.");
        return false;
    }
    int64_t second = unit_per_second(UNIT_NANOSECOND);
    int64_t step =
        type->type == TYPE_DATE ? SECONDS_PER_DAY * second : second / unit_per_second(type->unit);
    int128 nanoseconds = (int128)when.seconds * second + when.nanoseconds;
    int128 rest = nanoseconds % step;
    *out = (placing){nanoseconds / step, (rest > 0) - (rest < 0)};
    return true;
}

static bool place_literal(const literal *value, const field *type, placing *out, error *err) {
    if (type->type == TYPE_BOOL && value->kind == PHRASE_BOOL)
        *out = (placing){ascii_lower(*value->text.data) == 't'};
    else if (type_is_float(type->type) && value->kind == PHRASE_NUMBER)
        *out = place_float(value, type->type);
    else if (type_is_number(type->type) && value->kind == PHRASE_NUMBER)
        *out = place_scaled(value->text.data, type->type == TYPE_DECIMAL ? type->scale : 0);
    else
        return type_is_temporal(type->type) && value->kind == PHRASE_STRING &&
               place_moment(value, type, out, err);
    return true;
}

static void add_keys(predicate *self, placing at) {
    int128 farthest = type_is_float(self->target->type) ? predicate_key(INFINITY) : far_key();
    int128 first_not_below = at.key + (at.side > 0);
    int128 last_not_above = at.key - (at.side < 0);
    int128 range[2] = {-farthest, farthest};
    if (self->kind == PREDICATE_IN) {
        buffer_append(&self->keys, &at.key, at.side ? 0 : sizeof at.key);
        return;
    }
    if (self->kind == PREDICATE_LESS || self->kind == PREDICATE_AT_MOST)
        range[1] = self->kind == PREDICATE_LESS ? first_not_below - 1 : last_not_above;
    else
        range[0] = self->kind == PREDICATE_GREATER ? last_not_above + 1 : first_not_below;
    buffer_append(&self->keys, range, sizeof range);
}

/* Binary is spelt as it is printed, and a UUID in either letter case. */
static bool convert_bytes(literal *value, const field *type) {
    if (value->kind != PHRASE_STRING || type->type == TYPE_JSON)
        return false;
    column parsed;
    bool fits = !column_init(&parsed, type, &(error){0}) &&
                column_append_parsed(&parsed, value->text.data, value->text.size, PARSE_ASKED) &&
                !parsed.values.failed;
    if (fits) {
        buffer spelt = value->text;
        value->text = parsed.values;
        parsed.values = spelt;
    }
    column_release(&parsed);
    return fits;
}

static status bind_literal(predicate *self, literal *value, error *err) {
    const field *type = self->target;
    placing at;
    if (type_is_bytes(type->type) && convert_bytes(value, type))
        return STATUS_OK;
    if (place_literal(value, type, &at, err)) {
        add_keys(self, at);
        return buffer_status(&self->keys, err);
    }
    if (type->type == TYPE_STRING && value->kind != PHRASE_STRING)
        error_hint(err, "Put the value in single quotes, or give the column a type with --type.");
    else if (type_is_temporal(type->type) && !*err->hint)
        error_hint(err, "Write times in single quotes: '2024-01-02', '2024-01-02 13:45:00', "
                        "'13:45:00' or 'PT90S'.");
    const char *quote = value->kind == PHRASE_STRING ? "'" : "";
    return FAIL(err, STATUS_UNFIT, "cannot compare %s with %s%s%s", type_excerpt(type).text, quote,
                excerpt_of(value->text.data, value->text.size).text, quote);
}

static int compare_keys(const void *a, const void *b) {
    return (*(const int128 *)a > *(const int128 *)b) - (*(const int128 *)a < *(const int128 *)b);
}

static int compare_literals(const void *a, const void *b) {
    const literal *other = b;
    return literal_compare(a, other->text.data, other->text.size);
}

static status bind_literals(predicate *self, error *err) {
    size_t count;
    literal *literals = predicate_literals(self, &count);
    for (size_t i = count; i-- > 0;) {
        if (literals[i].kind != PHRASE_NULL) {
            TRY(bind_literal(self, &literals[i], err));
            continue;
        }
        self->has_null = true;
        buffer_release(&literals[i].text);
        literals[i] = literals[--count];
        self->literals.size -= sizeof(literal);
    }
    if (self->kind == PREDICATE_IN && self->keys.size)
        qsort(self->keys.data, self->keys.size / sizeof(int128), sizeof(int128), compare_keys);
    else if (self->kind == PREDICATE_IN && count && type_is_bytes(self->target->type))
        qsort(literals, count, sizeof(literal), compare_literals);
    return STATUS_OK;
}

/* A name that is spelt in full wins over a path into a struct. */
const field *field_find_path(const field *parent, const char *name, buffer *path) {
    const field *found = field_find(parent, name);
    size_t index = found ? (size_t)(found - parent->children) : 0;
    size_t place = path->size;
    buffer_append(path, &index, sizeof index);
    for (; !found && !path->failed && index < parent->child_count; index++) {
        const field *child = &parent->children[index];
        size_t size = strlen(child->name);
        memcpy(path->data + place, &index, sizeof index);
        if (child->type == TYPE_STRUCT && !strncmp(child->name, name, size) && name[size] == '.')
            found = field_find_path(child, name + size + 1, path);
    }
    if (!found)
        path->size = place;
    return found;
}

status predicate_bind_test(predicate *self, const field *type, error *err) {
    self->target = type;
    return type->type == TYPE_NULL ? STATUS_OK : bind_literals(self, err);
}

static status bind_parts(predicate *self, const field *schema, buffer *path, error *err) {
    size_t count;
    predicate *parts = predicate_parts(self, &count);
    for (size_t i = 0; i < count; i++)
        TRY(bind_parts(&parts[i], schema, path, err));
    path->size = 0;
    const field *found = self->name ? field_find_path(schema, self->name, path) : NULL;
    TRY(buffer_status(path, err));
    status result = found ? predicate_bind_test(self, found, err) : STATUS_OK;
    if (result != STATUS_UNFIT)
        return result;
    self->target = NULL;
    *err = (error){0};
    return STATUS_OK;
}

typedef struct column_search {
    const field *schema;
    buffer *found;
} column_search;

static status note_column(void *context, const char *name, error *err) {
    const column_search *search = context;
    const field *found = field_find(search->schema, name);
    if (found)
        buffer_append(search->found, &(size_t){(size_t)(found - search->schema->children)},
                      sizeof(size_t));
    return buffer_status(search->found, err);
}

status predicate_bind(predicate *self, const field *schema, error *err) {
    buffer path = {0};
    status result = bind_parts(self, schema, &path, err);
    buffer_release(&path);
    TRY(result);
    return syntax_visit_names(&self->tree, note_column, &(column_search){schema, &self->columns},
                              err);
}
