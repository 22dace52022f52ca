/* Comparisons. One with a literal is a test of core/predicate.h, so that it agrees with what
 * sources skip, and is exact for any literal. */
#include <math.h>

#include "core/parse.h"
#include "core/predicate.h"
#include "rules/expression/function.h"

/* A variant is the set of the outcomes that are true. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4
};

#define OUTCOME(a, b) (((a) < (b)) * LESS | ((a) == (b)) * EQUAL | ((a) > (b)) * GREATER)

int compare_values(const column *a, size_t a_row, const column *b, size_t b_row) {
    type_id type = a->field->type;
    if (type_is_bytes(type)) {
        text_span x = text_of(a, a_row);
        text_span y = text_of(b, b_row);
        int order = memcmp(x.data, y.data, SMALLER(x.size, y.size));
        return order ? order : (x.size > y.size) - (x.size < y.size);
    }
    if (type == TYPE_BOOL)
        return bit_get(a->values.data, a_row) - bit_get(b->values.data, b_row);
    if (type_is_float(type)) {
        double x = float_at(a, a_row);
        double y = float_at(b, b_row);
        return (x > y) - (x < y) + (isnan(x) != 0) - (isnan(y) != 0);
    }
    int128 x = column_integer(a, a_row);
    int128 y = column_integer(b, b_row);
    return (x > y) - (x < y);
}

static status compare_alike(const call *self, size_t row) {
    int order = compare_values(self->in[0], row, self->in[1], row);
    return put_bool(self, row, OUTCOME(order, 0) & self->term->variant);
}

/* At most one side is scaled, and if that overflows, it is the farther from zero. */
static status compare_exact(const call *self, size_t row) {
    int128 sides[2];
    for (size_t i = 0; i < 2; i++) {
        int128 value = column_integer(self->in[i], row);
        if (__builtin_mul_overflow(value, self->term->factors[i], &sides[i]))
            sides[i] = (value < 0 ? -1 : 1) * (int128)(~(uint128)0 >> 1);
    }
    return put_bool(self, row, OUTCOME(sides[0], sides[1]) & self->term->variant);
}

/* A long double holds any integer of 64 bits. */
static status compare_mixed(const call *self, size_t row) {
    long double sides[2];
    for (size_t i = 0; i < 2; i++)
        sides[i] = type_is_float(self->in[i]->field->type)
                       ? float_at(self->in[i], row)
                       : (long double)column_integer(self->in[i], row);
    return put_bool(self, row, OUTCOME(sides[0], sides[1]) & self->term->variant);
}

static ALWAYS_INLINE void compare_words(const call *self, bool are_floats) {
    const column *a = self->in[0];
    const column *b = self->in[1];
    int64_t wanted = self->term->variant;
    for (size_t first = 0; first < self->length; first += 64) {
        uint64_t passed = 0;
        for (size_t row = SMALLER(self->length, first + 64); row-- > first;)
            passed = passed * 2 +
                     !!(wanted & (are_floats ? OUTCOME(floats_of(a)[row], floats_of(b)[row])
                                             : OUTCOME(integers_of(a)[row], integers_of(b)[row])));
        words_of(&self->out->values)[first / 64] = passed;
    }
}

static bool compare_columns(const call *self) {
    type_id type = self->in[0]->field->type;
    if (!field_same_type(self->in[0]->field, self->in[1]->field) || type_width(type) != 8 ||
        type == TYPE_UINT64)
        return false;
    if (type == TYPE_FLOAT64)
        compare_words(self, true);
    else
        compare_words(self, false);
    return true;
}

static bool test_column(const call *self) {
    const predicate *test = self->term->extra;
    predicate_test_values(test, self->in[0], self->out->values.data);
    /* What is not found may yet be the null among the values. */
    for (size_t i = 0; test->has_null && i < word_count(self->length); i++)
        words_of(&self->out->validity)[i] &= words_of(&self->out->values)[i];
    return true;
}

static void free_test(void *test) {
    if (test)
        predicate_release(test);
    memory_free(test);
}

static status bind_test(binder *self, const char *sign, term *subject, const phrase *value,
                        bool value_is_left, term **out) {
    static const function testing = {"", "*", 'b', .whole = test_column};
    for (size_t i = 0; subject->type.is_blank && i < LARGER(value->count, 1); i++) {
        phrase_kind kind = value->count ? value->parts[i]->kind : value->kind;
        if (kind == PHRASE_BOOL || kind == PHRASE_NUMBER)
            TRY(term_convert(self, PLAIN_TYPE(kind == PHRASE_BOOL ? TYPE_BOOL : TYPE_FLOAT64),
                             &subject));
    }
    TRY(term_call(self, &testing, &subject, 1, out));
    predicate *test = (*out)->extra = memory_new(1, sizeof *test);
    (*out)->free_extra = free_test;
    if (!test)
        return FAIL_MEMORY(self->err);
    TRY(predicate_make_test(sign, value, value_is_left, test, self->err));
    return predicate_bind_test(test, &subject->type, self->err);
}

status bind_membership(binder *self, term *subject, const phrase *list, term **out) {
    return bind_test(self, "in", subject, list, false, out);
}

static status align_operands(binder *self, term *made) {
    (void)self;
    align_exact(&made->arguments[0]->type, &made->arguments[1]->type, made->factors);
    return STATUS_OK;
}

static status choose_comparison(binder *self, term **sides, const function **out) {
    static const function exact = {
        "", "**", 'b', compare_exact, 0, compare_columns, align_operands};
    static const function mixed = {"", "**", 'b', compare_mixed, 0, compare_columns};
    static const function alike = {"", "**", 'b', compare_alike};
    const field *a = &sides[0]->type;
    const field *b = &sides[1]->type;
    bool has_float = type_is_float(a->type) || type_is_float(b->type);
    bool are_numbers = type_is_number(a->type) && type_is_number(b->type);
    if (!times_are_alike(a, b) && (!are_numbers || (has_float && (a->scale || b->scale))) &&
        terms_unify(self, sides, 2) == STATUS_LIMIT)
        return STATUS_LIMIT;
    type_id type = sides[0]->type.type;
    if (self->err->code || type_is_nested(type) || type == TYPE_JSON) {
        if (a->zone != b->zone && type_is_instant(a->type) && type_is_instant(b->type))
            error_hint(self->err, "Give the one without a time zone one, with tz_localize().");
        return REFUSE(self, "cannot compare %s with %s", type_excerpt(a).text,
                      type_excerpt(b).text);
    }
    *out = has_float ? &mixed : type_width(type) ? &exact : &alike;
    return STATUS_OK;
}

static status build_comparison(binder *self, const function *called, term **sides, size_t count,
                               term **out) {
    for (size_t i = count; i-- > 0;)
        if (sides[i]->literal && sides[i]->type.type)
            return bind_test(self, called->names, sides[!i], sides[i]->literal, !i, out);
    const function *chosen;
    TRY(choose_comparison(self, sides, &chosen));
    TRY(term_call(self, chosen, sides, count, out));
    (*out)->variant = called->variant;
    return STATUS_OK;
}

/* Replacing whole values. The term's `constant` has the new ones. */
typedef struct replacements {
    column olds;
    name_index positions; /* by the bytes of the old values */
    size_t for_null;
} replacements;

static text_span key_of(const column *from, size_t row) {
    type_id type = from->field->type;
    size_t width = type_width(type);
    static const char zeros[8];
    if (type == TYPE_BOOL || (type_is_float(type) && float_at(from, row) == 0))
        return (text_span){zeros, width || !bit_get(from->values.data, row)};
    return width ? (text_span){from->values.data + row * width, width} : text_of(from, row);
}

static status evaluate_replacement(const term *self, const frame *rows, term_slot *slot) {
    const replacements *known = self->extra;
    const column *in;
    TRY(term_evaluate(self->arguments[0], rows, &in));
    TRY(column_renew(&slot->values, &self->type, rows->err));
    size_t done = 0;
    for (size_t row = 0; row < rows->length; row++) {
        size_t found = known->for_null;
        if (!column_is_null(in, row)) {
            text_span key = key_of(in, row);
            found = name_index_find(&known->positions, key.data, key.size);
        }
        if (found == NAME_ABSENT)
            continue;
        column_append_range(&slot->values, in, done, row - done);
        column_append_range(&slot->values, &self->constant, found, 1);
        done = row + 1;
    }
    column_append_range(&slot->values, in, done, rows->length - done);
    return STATUS_OK;
}

static void free_replacements(void *extra) {
    replacements *self = extra;
    if (self) {
        column_release(&self->olds);
        name_index_release(&self->positions);
    }
    memory_free(self);
}

/* An old value that the type cannot hold is in no row. Of equal ones, the last counts. */
static status index_old_values(binder *self, term *made, const phrase *olds) {
    replacements *known = made->extra = memory_new(1, sizeof *known);
    made->free_extra = free_replacements;
    if (!known)
        return FAIL_MEMORY(self->err);
    known->for_null = NAME_ABSENT;
    TRY(column_init(&known->olds, &made->type, self->err));
    for (size_t i = 0; i < olds->count; i++) {
        const phrase *old = olds->parts[i];
        if (!old->kind)
            known->for_null = i;
        if (!old->kind || !column_append_parsed(&known->olds, old->text, old->size, PARSE_ASKED))
            column_append_nulls(&known->olds, 1);
    }
    TRY(column_status(&known->olds, self->err));
    for (size_t i = olds->count; i-- > 0;) {
        if (column_is_null(&known->olds, i))
            continue;
        text_span key = key_of(&known->olds, i);
        if (name_index_find(&known->positions, key.data, key.size) == NAME_ABSENT &&
            !name_index_add(&known->positions, key.data, key.size, i))
            return FAIL_MEMORY(self->err);
    }
    return STATUS_OK;
}

/* `terms` has the subject, and room for the new values after it. */
static status gather_new_values(binder *self, term **terms, const phrase *news, term **out) {
    for (size_t i = 0; i < news->count; i++)
        TRY(bind_literal(self, news->parts[i], &terms[i + 1]));
    TRY(terms_unify(self, terms, news->count + 1));
    TRY(term_new(self, evaluate_replacement, &terms[0]->type, terms, 1, out));
    column *values = &(*out)->constant;
    TRY(column_init(values, &(*out)->type, self->err));
    for (size_t i = 0; i < news->count; i++) {
        const phrase *value = news->parts[i];
        if (type_is_nested(values->field->type) || !terms[i + 1]->constant.length)
            return value_refuse(values->field, value->text, value->size, self->err);
        column_append_range(values, &terms[i + 1]->constant, 0, 1);
    }
    return column_status(values, self->err);
}

status bind_replacement(binder *self, term *subject, const phrase *olds, const phrase *news,
                        term **out) {
    if (olds->count != news->count || !olds->count)
        return FAIL(self->err, STATUS_USAGE, "there must be one new value for each old one");
    term **terms = memory_new(news->count + 1, sizeof(term *));
    if (!terms)
        return FAIL_MEMORY(self->err);
    terms[0] = subject;
    status result = gather_new_values(self, terms, news, out);
    memory_free(terms);
    return result ? result : index_old_values(self, *out, olds);
}

const function compare_functions[] = {
    {"==", "**", .variant = EQUAL, .build = build_comparison},
    {"<", "**", .variant = LESS, .build = build_comparison},
    {"<=", "**", .variant = LESS | EQUAL, .build = build_comparison},
    {">", "**", .variant = GREATER, .build = build_comparison},
    {">=", "**", .variant = GREATER | EQUAL, .build = build_comparison},
    DEFINED("between", "***", "x, left, right", "x >= left and x <= right"),
    DEFINED("clip", "***", "x, lower=None, upper=None",
            "lower if x < lower else upper if x > upper else x"),
    {"min", "**", .parameters = "a, b", .folds = true, .body = "b if b < a or b is None else a"},
    {"max", "**", .parameters = "a, b", .folds = true, .body = "b if b > a or b is None else a"},
    {NULL},
};
