/* Literals, and the conversions between types. */
#include <math.h>

#include "core/moment.h"
#include "core/number.h"
#include "core/number_print.h"
#include "core/parse.h"
#include "core/print.h"
#include "rules/expression/function.h"
#include "rules/rule.h"

/* The lane repeats the value once, for the longest batch so far, and shows the start of that. */
static status evaluate_constant(const term *self, const frame *rows, term_slot *slot) {
    column *values = &slot->values;
    if (!values->field)
        TRY(column_init(values, &self->type, rows->err));
    while (values->length < LARGER(rows->length, 1))
        column_append_range(values, &self->constant, 0, 1);
    slot->view = *values;
    slot->view.length = rows->length;
    slot->view.null_count = values->null_count ? rows->length : 0;
    slot->result = &slot->view;
    return STATUS_OK;
}

/* Leaves `*out` alone if the literal is no value of the type. */
static status make_constant(binder *self, const phrase *from, const field *type, term **out) {
    term *made;
    TRY(term_new(self, evaluate_constant, type, NULL, 0, &made));
    TRY(column_init(&made->constant, &made->type, self->err));
    if (!from->kind)
        column_append_nulls(&made->constant, 1);
    if (!from->kind || column_append_parsed(&made->constant, from->text, from->size, PARSE_ASKED))
        *out = made;
    return column_status(&made->constant, self->err);
}

status bind_literal(binder *self, const phrase *from, term **out) {
    static const type_id types[] = {TYPE_NULL, TYPE_BOOL, TYPE_FLOAT64, TYPE_STRING};
    field type = {.type = types[from->kind]};
    number spelt;
    int128 whole;
    bool is_number = from->kind == PHRASE_NUMBER && number_scan(from->text, from->size, &spelt);
    if (is_number && !spelt.has_point && !spelt.has_exponent && number_to_scaled(&spelt, 0, &whole))
        type = whole == (int64_t)whole ? (field){.type = TYPE_INT64}
                                       : (field){.type = TYPE_DECIMAL, .precision = DECIMAL_DIGITS};
    TRY(term_new(self, evaluate_constant, &type, NULL, 0, out));
    column *value = &(*out)->constant;
    (*out)->literal = from;
    TRY(column_init(value, &(*out)->type, self->err));
    if (is_number && type.type == TYPE_FLOAT64)
        column_append_fixed(value, &(double){number_to_double(&spelt, NULL)});
    else if (!from->kind || !column_append_parsed(value, from->text, from->size, PARSE_ASKED))
        column_append_nulls(value, 1);
    return column_status(value, self->err);
}

int term_literal_scale(const term *self) {
    number spelt;
    const phrase *from = self->literal;
    if (!from || from->kind != PHRASE_NUMBER || !number_scan(from->text, from->size, &spelt))
        return -1;
    int scale = LARGER(spelt.scale, 0);
    return scale <= DECIMAL_DIGITS && number_to_scaled(&spelt, scale, &(int128){0}) ? scale : -1;
}

int64_t tick_nanoseconds(const field *type) {
    return type->type == TYPE_DATE ? SECONDS_PER_DAY * unit_per_second(UNIT_NANOSECOND)
                                   : unit_per_second(UNIT_NANOSECOND - type->unit);
}

static int scale_of(const field *type) {
    return type->type == TYPE_DECIMAL ? type->scale : 0;
}

void align_exact(const field *a, const field *b, int128 factors[2]) {
    if (type_is_temporal(a->type)) {
        int64_t finer = SMALLER(tick_nanoseconds(a), tick_nanoseconds(b));
        factors[0] = tick_nanoseconds(a) / finer;
        factors[1] = tick_nanoseconds(b) / finer;
    } else {
        factors[0] = power_of_ten_128(LARGER(scale_of(b) - scale_of(a), 0));
        factors[1] = power_of_ten_128(LARGER(scale_of(a) - scale_of(b), 0));
    }
}

bool times_are_alike(const field *a, const field *b) {
    return type_is_instant(a->type) ? type_is_instant(b->type) && !a->zone == !b->zone
                                    : type_is_temporal(a->type) && a->type == b->type;
}

int128 exact_at(const column *from, size_t row) {
    return from->field->type == TYPE_BOOL ? bit_get(from->values.data, row)
                                          : column_integer(from, row);
}

double float_at(const column *from, size_t row) {
    type_id type = from->field->type;
    if (type_is_float(type))
        return type == TYPE_FLOAT64 ? floats_of(from)[row]
                                    : ((const float *)from->values.data)[row];
    int128 value = exact_at(from, row);
    int scale = scale_of(from->field);
    if (!scale || (scale <= 22 && value < (int128)1 << 53 && -value < (int128)1 << 53))
        return (double)value / power_of_ten_double(scale);
    char text[2 * PRINTED_BYTES] = {0};
    number spelt;
    number_scan(text, (size_t)(print_decimal(text, value, scale) - text), &spelt);
    return number_to_double(&spelt, NULL);
}

static status refuse_value(const call *self, size_t row) {
    column one = {0};
    status result = column_init(&one, self->in[0]->field, self->err);
    if (!result) {
        column_append_range(&one, self->in[0], row, 1);
        result = column_status(&one, self->err);
    }
    if (!result)
        result = column_print_leniently(&one, &(job){0}, self->err);
    if (!result)
        result = value_refuse(&self->term->type, one.text + column_cells(&one)->start,
                              (size_t)column_cells(&one)->size, self->err);
    column_release(&one);
    return result;
}

static status rescale(const call *self, size_t row) {
    const int128 *factors = self->term->factors;
    int128 value = exact_at(self->in[0], row);
    bool fits = !__builtin_mul_overflow(value, factors[0], &value) &&
                (factors[1] == 1 || value % factors[1] == 0) &&
                !put_exact(self, row, factors[1] == 1 ? value : value / factors[1]);
    return fits ? STATUS_OK : refuse_value(self, row);
}

static status to_float(const call *self, size_t row) {
    double value = float_at(self->in[0], row);
    if (self->term->type.type == TYPE_FLOAT64) {
        floats_of(self->out)[row] = value;
        return STATUS_OK;
    }
    float single = (float)value;
    ((float *)self->out->values.data)[row] = single;
    bool is_lost = (isinf(single) && !isinf(value)) || (single == 0 && value != 0);
    return is_lost ? refuse_value(self, row) : STATUS_OK;
}

static status from_float(const call *self, size_t row) {
    double value = float_at(self->in[0], row);
    bool fits = fabs(value) < 1e30 && value == trunc(value) &&
                !put_exact(self, row, fabs(value) < 9e18 ? (int64_t)value : (int128)value);
    return fits ? STATUS_OK : refuse_value(self, row);
}

static bool widen_column(const call *self) {
    type_id from = self->in[0]->field->type;
    type_id to = self->term->type.type;
    const char *values = self->in[0]->values.data;
    size_t length = self->length;
    int64_t *integers = integers_of(self->out);
    double *floats = floats_of(self->out);
    if (from == TYPE_INT32 && to == TYPE_INT64)
        for (size_t row = 0; row < length; row++)
            integers[row] = ((const int32_t *)values)[row];
    else if (from == TYPE_INT32 && to == TYPE_FLOAT64)
        for (size_t row = 0; row < length; row++)
            floats[row] = ((const int32_t *)values)[row];
    else if (from == TYPE_INT64 && to == TYPE_FLOAT64)
        for (size_t row = 0; row < length; row++)
            floats[row] = (double)((const int64_t *)values)[row];
    else
        return false;
    return true;
}

/* Reads `2 days 03:00:00`, `-1 days +23:00:00` or `1 day, 3:00:00`, as pandas and Python print. */
static bool parse_printed_duration(const field *type, text_span text, void *slot) {
    char rest[2 * PRINTED_BYTES] = {0};
    char *at = rest + 1;
    if (text.size >= PRINTED_BYTES - 2 || memchr(text.data, 0, text.size))
        return false;
    memcpy(at, text.data, text.size);
    moment length = {0};
    char *end;
    long long days = strtoll(at, &end, 10);
    bool has_days = end > at && !strncmp(end, " day", 4);
    if (has_days) {
        at = end + 4 + (end[4] == 's');
        at += strspn(at, ", +");
    }
    if (*at && at[1] == ':')
        *--at = '0';
    if (*at ? !moment_parse(at, strlen(at), &length) || length.kind != MOMENT_TIME : !has_days)
        return false;
    return days < INT32_MAX && days > INT32_MIN &&
           (length.seconds += has_days * days * SECONDS_PER_DAY,
            moment_in_unit(&length, type->unit, slot));
}

static status from_text(const call *self, size_t row) {
    const field *type = &self->term->type;
    text_span text = text_of(self->in[0], row);
    if (type_is_bytes(type->type)) {
        column *parsed = &self->slot->spare;
        TRY(column_renew(parsed, type, self->err));
        if (!column_append_parsed(parsed, text.data, text.size, PARSE_ASKED))
            return value_refuse(type, text.data, text.size, self->err);
        TRY(column_status(parsed, self->err));
        return put_text(self, parsed->values.data, parsed->values.size);
    }
    for (; text.size && *text.data == ' '; text.size--)
        text.data++;
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    char flag = 0;
    void *slot =
        type->type == TYPE_BOOL ? &flag : self->out->values.data + row * type_width(type->type);
    if (!value_parse(type, text.data, text.size, PARSE_ASKED, slot) &&
        !(type->type == TYPE_DURATION && parse_printed_duration(type, text, slot)))
        return value_refuse(type, text.data, text.size, self->err);
    return type->type == TYPE_BOOL ? put_bool(self, row, flag) : STATUS_OK;
}

/* As values are written anywhere, but with Python's `True`, and its space in a timestamp. */
static status evaluate_text(const term *self, const frame *rows, term_slot *slot) {
    const column *in;
    column *copy = &slot->spare;
    column *out = &slot->values;
    TRY(term_evaluate(self->arguments[0], rows, &in));
    TRY(column_renew(copy, in->field, rows->err));
    column_append_range(copy, in, 0, rows->length);
    TRY(column_status(copy, rows->err));
    TRY(column_print_plain(
        copy, &(job){.non_finite = NON_FINITE_STRING, .simd = rows->whole->job->simd}, rows->err));
    TRY(column_renew(out, &self->type, rows->err));
    buffer_swap(&out->cells, &copy->cells);
    out->text = copy->text;
    out->length = rows->length;
    out->cells_only = true;
    TRY(column_gather(out, rows->err));
    type_id type = in->field->type;
    for (size_t row = 0; (type == TYPE_BOOL || type == TYPE_TIMESTAMP) && row < rows->length;
         row++) {
        char *text = out->values.data + column_offsets(out)[row];
        if (column_is_null(out, row))
            continue;
        if (type == TYPE_BOOL)
            *text = *text == 't' ? 'T' : 'F';
        else
            timestamp_set_mark(text, ' ');
    }
    return STATUS_OK;
}

static status evaluate_nulls(const term *self, const frame *rows, term_slot *slot) {
    TRY(column_renew(&slot->values, &self->type, rows->err));
    column_append_nulls(&slot->values, rows->length);
    return buffer_reserve(&slot->values.values, 0) ? STATUS_OK : FAIL_MEMORY(rows->err);
}

static const function *choose_conversion(const field *from, const field *to) {
    static const function conversions[] = {
        {"", "*", '?', rescale, 0, widen_column},
        {"", "*", '?', to_float, 0, widen_column},
        {"", "*", '?', from_float},
        {"", "*", '?', from_text},
    };
    bool is_number = from->type == TYPE_BOOL || type_is_number(from->type);
    if (from->type == TYPE_STRING)
        return &conversions[3];
    if (is_number && type_is_float(to->type))
        return &conversions[1];
    if (type_is_float(from->type))
        return to->type == TYPE_BOOL || type_is_integer(to->type) ? &conversions[2] : NULL;
    bool is_exact = to->type == TYPE_BOOL || type_is_exact_number(to->type);
    return (is_number && is_exact) || times_are_alike(from, to) ? &conversions[0] : NULL;
}

status term_convert(binder *self, const field *to, term **subject) {
    term *given = *subject;
    const field *from = &given->type;
    if (field_same_type(from, to))
        return STATUS_OK;
    const phrase *literal = given->literal;
    if (literal &&
        (!literal->kind || (literal->kind == PHRASE_STRING && !type_is_nested(to->type)) ||
         (literal->kind == PHRASE_NUMBER && type_is_number(to->type))))
        TRY(make_constant(self, literal, to, subject));
    if (*subject != given)
        return STATUS_OK;
    if (from->type == TYPE_NULL)
        return term_new(self, evaluate_nulls, to, subject, 1, subject);
    if (type_is_nested(to->type) && !from->is_blank)
        return REFUSE(self, "%s cannot be converted to %s", type_excerpt(from).text,
                      type_excerpt(to).text);
    const function *chosen = choose_conversion(from, to);
    if (!chosen) {
        TRY(term_new(self, evaluate_text, PLAIN_TYPE(TYPE_STRING), subject, 1, subject));
        return term_convert(self, to, subject);
    }
    TRY(term_call(self, chosen, subject, 1, subject));
    if (chosen->row == rescale)
        align_exact(from, to, (*subject)->factors);
    return field_set_type(&(*subject)->type, to, self->err);
}

/* Whether a term takes the type of its neighbours, as a literal does that it can hold. */
static bool adapts_to(const term *self, const field *type) {
    const phrase *literal = self->literal;
    int128 slot;
    if (!literal || !literal->kind)
        return self->type.type == TYPE_NULL || (self->type.is_blank && type->type != TYPE_STRING);
    if (literal->kind == PHRASE_STRING)
        return type_is_temporal(type->type);
    return literal->kind == PHRASE_NUMBER && type_is_number(type->type) &&
           (self->type.type != TYPE_FLOAT64 || !type_is_integer(type->type)) &&
           value_parse(type, literal->text, literal->size, PARSE_EXACT, &slot);
}

/* Widens `*common`, which borrows its parts, to hold the values of a term too. */
static bool widen(field *common, const term *other) {
    const field *type = &other->type;
    if (field_same_type(common, type) || (common->type && adapts_to(other, common)))
        return true;
    if (!common->type || (common->is_blank && type->type != TYPE_STRING)) {
        *common = *type;
    } else if (times_are_alike(common, type)) {
        *common = tick_nanoseconds(type) < tick_nanoseconds(common) ? *type : *common;
    } else if (common->type == TYPE_STRING && type->type == TYPE_STRING) {
        *common = (field){.type = TYPE_STRING};
    } else if (common->type > TYPE_DECIMAL || type->type > TYPE_DECIMAL) {
        return false;
    } else {
        int literal_scale = common->type == TYPE_DECIMAL ? term_literal_scale(other) : -1;
        int scale = LARGER(LARGER(scale_of(common), scale_of(type)), literal_scale);
        bool is_wide = LARGER(common->type, type->type) >= TYPE_UINT64;
        if (type_is_float(common->type) || (type_is_float(type->type) && literal_scale < 0))
            *common = (field){.type = TYPE_FLOAT64};
        else
            *common =
                is_wide ? (field){.type = TYPE_DECIMAL, .precision = DECIMAL_DIGITS, .scale = scale}
                        : (field){.type = TYPE_INT64};
    }
    return true;
}

status terms_unify(binder *self, term **terms, size_t count) {
    field common = {0};
    /* Literals come last, since they may adapt. */
    for (int literals = 0; literals < 2; literals++)
        for (size_t i = 0; i < count; i++)
            if (!terms[i]->literal == !literals && !widen(&common, terms[i]))
                return REFUSE(self, "no one type holds both %s and %s", type_excerpt(&common).text,
                              type_excerpt(&terms[i]->type).text);
    for (size_t i = 0; i < count; i++)
        common.is_blank &= terms[i]->type.is_blank || !terms[i]->type.type;
    for (size_t i = 0; i < count; i++)
        TRY(terms[i]->type.is_blank && !common.is_blank
                ? term_new(self, evaluate_nulls, &common, &terms[i], 1, &terms[i])
                : term_convert(self, &common, &terms[i]));
    return STATUS_OK;
}

status term_convert_to_named(binder *self, const char *name, term **subject) {
    type_id given = (*subject)->type.type;
    if (!strcmp(name, given == TYPE_TIMESTAMP ? "datetime" : "timedelta") &&
        (given == TYPE_TIMESTAMP || given == TYPE_DURATION))
        return STATUS_OK;
    field type = {0};
    status result = rule_parse_type(name, &type, self->err);
    if (!result)
        result = term_convert(self, &type, subject);
    field_release(&type);
    return result;
}

static status build_conversion(binder *self, const function *called, term **arguments, size_t count,
                               term **out) {
    *out = arguments[0];
    return count > 1 ? term_convert_to_named(self, arguments[1]->literal->text, out)
                     : term_convert(self, PLAIN_TYPE((type_id)called->variant), out);
}

const function convert_functions[] = {
    {"astype|cast", "*S", .build = build_conversion},
    {"str", "*", .variant = TYPE_STRING, .build = build_conversion},
    {"float", "*", .variant = TYPE_FLOAT64, .build = build_conversion},
    {"int", "j", .variant = TYPE_INT64, .build = build_conversion},
    DEFINED("int", "x", "x", "trunc(x)"),
    {"int", "*", .variant = TYPE_INT64, .build = build_conversion},
    {NULL},
};
