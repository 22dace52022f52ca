/* Arithmetic. Integers, decimals and times are exact, and nothing overflows silently. */
#include <float.h>
#include <math.h>

#include "core/powers.h"
#include "rules/expression/function.h"

enum {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    FLOOR_DIVIDE,
    MODULO,
    POWER
};

enum {
    TO_EVEN,
    DOWNWARD,
    UPWARD,
    TOWARD_ZERO
};

static status refuse_zero(const call *self) {
    error_hint(self->err, "Guard the division, as in `a / b if b != 0 else None`.");
    return FAIL(self->err, STATUS_UNFIT, "division by zero");
}

/* Rounds down, so that the rest has the sign of `by`. */
static int128 divide_down(int128 value, int128 by, int128 *rest) {
    bool is_narrow = value == (int64_t)value && by == (int64_t)by && by != -1;
    int128 quotient = is_narrow ? (int64_t)value / (int64_t)by : value / by;
    *rest = value - quotient * by;
    if (!*rest || (*rest < 0) == (by < 0))
        return quotient;
    *rest += by;
    return quotient - 1;
}

static bool power_overflows(int128 base, int128 exponent, int128 *out) {
    for (*out = 1; exponent; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*out, base, out)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return true;
    return false;
}

static double divide_exact(int128 a, int128 b) {
    const int128 limit = (int128)1 << 53;
    return a < limit && a > -limit && b < limit && b > -limit
               ? (double)(int64_t)a / (double)(int64_t)b
               : (double)((long double)a / (long double)b);
}

static status compute_exact(const call *self, size_t row) {
    const int128 *factors = self->term->factors;
    int64_t operation = self->term->variant;
    int128 a;
    int128 b;
    int128 result = 0;
    if (__builtin_mul_overflow(column_integer(self->in[0], row), factors[0], &a) ||
        __builtin_mul_overflow(column_integer(self->in[1], row), factors[1], &b))
        return refuse_overflow(self);
    if (operation >= DIVIDE && operation <= MODULO && !b)
        return refuse_zero(self);
    if (operation == DIVIDE) {
        floats_of(self->out)[row] = divide_exact(a, b);
        return STATUS_OK;
    }
    if (operation == POWER && b < 0) {
        error_hint(self->err, "Convert the base with float().");
        return FAIL(self->err, STATUS_UNFIT, "an integer has no negative power");
    }
    if (operation == FLOOR_DIVIDE)
        result = divide_down(a, b, &(int128){0});
    if (operation == MODULO)
        divide_down(a, b, &result);
    bool overflows = operation == ADD        ? __builtin_add_overflow(a, b, &result)
                     : operation == SUBTRACT ? __builtin_sub_overflow(a, b, &result)
                     : operation == MULTIPLY ? __builtin_mul_overflow(a, b, &result)
                                             : operation == POWER && power_overflows(a, b, &result);
    return overflows ? refuse_overflow(self) : put_exact(self, row, result);
}

static ALWAYS_INLINE bool compute_integers_by(const call *self, int operation) {
    const int64_t *a = integers_of(self->in[0]);
    const int64_t *b = integers_of(self->in[1]);
    int64_t *restrict out = integers_of(self->out);
    bool fails = false;
    for (size_t row = 0, length = self->length; row < length; row++) {
        if (operation <= MULTIPLY) {
            fails |= operation == ADD        ? __builtin_add_overflow(a[row], b[row], &out[row])
                     : operation == SUBTRACT ? __builtin_sub_overflow(a[row], b[row], &out[row])
                                             : __builtin_mul_overflow(a[row], b[row], &out[row]);
        } else if (operation == DIVIDE) {
            /* Past 53 bits, converting would round once too often. */
            fails |= !b[row] || ((uint64_t)a[row] + (1ULL << 53)) >> 54 ||
                     ((uint64_t)b[row] + (1ULL << 53)) >> 54;
            ((double *)out)[row] = (double)a[row] / (double)b[row];
        } else if (b[row] > 0) {
            int64_t rest = a[row] % b[row];
            out[row] =
                operation == MODULO ? rest + (rest < 0 ? b[row] : 0) : a[row] / b[row] - (rest < 0);
        } else {
            return false;
        }
    }
    return !fails;
}

static bool is_plain_word(const field *type) {
    return type_width(type->type) == 8 && type->type != TYPE_UINT64;
}

static bool compute_integers(const call *self) {
    const term *about = self->term;
    if (!is_plain_word(self->in[0]->field) || !is_plain_word(self->in[1]->field) ||
        !is_plain_word(&about->type) || about->factors[0] != 1 || about->factors[1] != 1)
        return false;
    switch (about->variant) {
    case ADD:
        return compute_integers_by(self, ADD);
    case SUBTRACT:
        return compute_integers_by(self, SUBTRACT);
    case MULTIPLY:
        return compute_integers_by(self, MULTIPLY);
    case DIVIDE:
        return compute_integers_by(self, DIVIDE);
    default:
        return about->variant != POWER && compute_integers_by(self, (int)about->variant);
    }
}

static int scale_of(const term *self) {
    return self->type.type == TYPE_DECIMAL ? self->type.scale : 0;
}

static status type_exact_numbers(binder *self, term *made) {
    const term *a = made->arguments[0];
    const term *b = made->arguments[1];
    int scale = made->variant == MULTIPLY       ? scale_of(a) + scale_of(b)
                : made->variant == FLOOR_DIVIDE ? 0
                                                : LARGER(scale_of(a), scale_of(b));
    if (scale > DECIMAL_DIGITS)
        return REFUSE(self, "the product would have more than %d decimal places", DECIMAL_DIGITS);
    if (!made->type.type)
        made->type = (field){.type = TYPE_DECIMAL, .precision = DECIMAL_DIGITS, .scale = scale};
    made->factors[0] = made->factors[1] = 1;
    if (made->variant != MULTIPLY)
        align_exact(&a->type, &b->type, made->factors);
    return STATUS_OK;
}

/* A time and a duration give a time, and two times a duration, in the finer of their units. */
static status type_exact_times(binder *self, term *made) {
    const field *a = &made->arguments[0]->type;
    const field *b = &made->arguments[1]->type;
    made->factors[0] = made->factors[1] = 1;
    if (!type_is_temporal(b->type))
        return STATUS_OK;
    if (type_is_instant(b->type) && !times_are_alike(a, b))
        return REFUSE(self, "only one of the two times has a time zone");
    if (!made->type.type)
        TRY(field_set_type(&made->type,
                           a->type == TYPE_TIMESTAMP && b->type == TYPE_DURATION ? a
                           : a->type == TYPE_DATE && b->type == TYPE_DURATION
                               ? PLAIN_TYPE(TYPE_TIMESTAMP)
                               : PLAIN_TYPE(TYPE_DURATION),
                           self->err));
    field finest = {.type = TYPE_DURATION,
                    .unit = LARGER(a->type == TYPE_DATE ? UNIT_SECOND : a->unit,
                                   b->type == TYPE_DATE ? UNIT_SECOND : b->unit)};
    if (type_is_temporal(made->type.type))
        made->type.unit = finest.unit;
    made->factors[0] = tick_nanoseconds(a) / tick_nanoseconds(&finest);
    made->factors[1] = tick_nanoseconds(b) / tick_nanoseconds(&finest);
    return STATUS_OK;
}

/* An infinity or NaN that no operand had is a failure. */
static status put_float(const call *self, size_t row, double value) {
    floats_of(self->out)[row] = value;
    for (size_t i = 0; !isfinite(value) && i < self->term->operand_count; i++)
        if (!isfinite(floats_of(self->in[i])[row]))
            return STATUS_OK;
    return isnan(value)   ? FAIL(self->err, STATUS_UNFIT, "the result is not a real number")
           : isinf(value) ? refuse_overflow(self)
                          : STATUS_OK;
}

static status compute_float(const call *self, size_t row) {
    double a = floats_of(self->in[0])[row];
    double b = floats_of(self->in[1])[row];
    int64_t operation = self->term->variant;
    if (operation == POWER ? a == 0 && b < 0 : operation >= DIVIDE && b == 0)
        return refuse_zero(self);
    if (operation != FLOOR_DIVIDE && operation != MODULO)
        return put_float(self, row,
                         operation == ADD        ? a + b
                         : operation == SUBTRACT ? a - b
                         : operation == MULTIPLY ? a * b
                         : operation == DIVIDE   ? a / b
                                                 : pow(a, b));
    /* The rest is exact, so the quotient that goes with it is within rounding of a whole number. */
    double rest = fmod(a, b);
    bool crosses = rest != 0 && (rest < 0) != (b < 0);
    if (operation == MODULO)
        return put_float(self, row, crosses ? rest + b : copysign(rest, b));
    double quotient = (a - rest) / b - crosses;
    double whole = floor(quotient);
    return put_float(self, row, copysign(whole + (quotient - whole > 0.5), a / b));
}

static bool compute_floats(const call *self) {
    const double *a = floats_of(self->in[0]);
    const double *b = floats_of(self->in[1]);
    double *restrict out = floats_of(self->out);
    size_t length = self->length;
    int64_t operation = self->term->variant;
    for (size_t row = 0; operation == ADD && row < length; row++)
        out[row] = a[row] + b[row];
    for (size_t row = 0; operation == SUBTRACT && row < length; row++)
        out[row] = a[row] - b[row];
    for (size_t row = 0; operation == MULTIPLY && row < length; row++)
        out[row] = a[row] * b[row];
    for (size_t row = 0; operation == DIVIDE && row < length; row++)
        out[row] = a[row] / b[row];
    /* Only an exponent of all ones carries into the sign. */
    uint64_t carries = 0;
    for (size_t row = 0; row < length; row++)
        carries |= (load_64(&out[row]) & INT64_MAX) + (1ULL << 52);
    for (size_t row = 0; carries >> 63 && row < length; row++)
        if (!isfinite(out[row]) && bit_get(self->out->validity.data, row))
            return false;
    return true;
}

static status build_power(binder *self, const function *called, term **arguments, size_t count,
                          term **out) {
    const phrase *exponent = arguments[1]->literal;
    if (!exponent || *exponent->text != '-')
        return term_call(self, called, arguments, count, out);
    TRY(term_convert(self, PLAIN_TYPE(TYPE_FLOAT64), &arguments[0]));
    return bind_binary(self, "**", arguments[0], arguments[1], out);
}

static status combine_bits(const call *self, size_t row) {
    int64_t a = integers_of(self->in[0])[row];
    int64_t b = integers_of(self->in[1])[row];
    int64_t sign = self->term->variant;
    if (sign != '<' && sign != '>')
        return put_integer(self, row, sign == '&' ? a & b : sign == '|' ? a | b : a ^ b);
    if (b < 0)
        return FAIL(self->err, STATUS_UNFIT, "a shift cannot be negative");
    if (sign == '>')
        return put_integer(self, row, a >> SMALLER(b, 63));
    return put_exact(self, row, a * ((int128)1 << SMALLER(b, 64)));
}

/* The variant tells whether a value that is not negative changes too. */
static status change_sign(const call *self, size_t row) {
    const column *in = self->in[0];
    bool always = self->term->variant;
    if (!type_is_float(in->field->type)) {
        int128 value = column_integer(in, row);
        return put_exact(self, row, always || value < 0 ? -value : value);
    }
    size_t width = type_width(in->field->type);
    char *to = memcpy(self->out->values.data + row * width, in->values.data + row * width, width);
    to[width - 1] = (char)(always ? to[width - 1] ^ 0x80 : to[width - 1] & 0x7F);
    return STATUS_OK;
}

static int128 round_quotient(int128 value, int128 by, int64_t direction) {
    int128 rest;
    int128 down = divide_down(value, by, &rest);
    if (direction == TO_EVEN)
        return down + (rest > by - rest || (rest == by - rest && down & 1));
    return down + (rest && (direction == UPWARD || (direction == TOWARD_ZERO && value < 0)));
}

/* Drops `factors[0]`, and puts back `factors[1]`. */
static status round_exact(const call *self, size_t row) {
    const term *about = self->term;
    int128 value =
        round_quotient(column_integer(self->in[0], row), about->factors[0], about->variant);
    return __builtin_mul_overflow(value, about->factors[1], &value) ? refuse_overflow(self)
                                                                    : put_exact(self, row, value);
}

static status prepare_rounding(binder *self, term *made) {
    int scale = scale_of(made->arguments[0]);
    int64_t digits = made->count > 1 ? SMALLER(term_integer(made, 1), scale) : 0;
    if (digits < scale - DECIMAL_DIGITS)
        return REFUSE(self, "rounding can drop at most %d digits", DECIMAL_DIGITS);
    made->factors[0] = power_of_ten_128(scale - (int)digits);
    made->factors[1] = power_of_ten_128(LARGER(-(int)digits, 0));
    if (made->type.type == TYPE_DECIMAL && digits < scale) {
        made->type.scale = LARGER((int)digits, 0);
        made->type.precision =
            SMALLER(made->type.precision - scale + made->type.scale + 1, DECIMAL_DIGITS);
    }
    return STATUS_OK;
}

static status round_to_integer(const call *self, size_t row) {
    static double (*const ways[])(double) = {rint, floor, ceil, trunc};
    double value = ways[self->term->variant](floats_of(self->in[0])[row]);
    return value >= -0x1p63 && value < 0x1p63 ? put_integer(self, row, (int64_t)value)
           : isnan(value)                     ? FAIL(self->err, STATUS_UNFIT, "NaN is no integer")
                                              : refuse_overflow(self);
}

/* As NumPy does it: scaled, rounded to even, and scaled back. */
static ALWAYS_INLINE double round_scaled(double value, double power, bool is_negative) {
    double scaled = is_negative ? value / power : value * power;
    double whole = copysign(fabs(scaled) + 0x1p52 - 0x1p52, scaled);
    double back = is_negative ? whole * power : whole / power;
    return fabs(scaled) < 0x1p52 ? back : value;
}

static double power_for_digits(const term *self) {
    int64_t digits = self->variant < 0 ? -self->variant : self->variant;
    return digits <= 22 ? power_of_ten_double((int)digits) : pow(10, (double)digits);
}

static status round_float(const call *self, size_t row) {
    return put_float(self, row,
                     round_scaled(floats_of(self->in[0])[row], power_for_digits(self->term),
                                  self->term->variant < 0));
}

static bool round_floats(const call *self) {
    const double *in = floats_of(self->in[0]);
    double *restrict out = floats_of(self->out);
    double power = power_for_digits(self->term);
    if (self->term->variant < 0)
        return false;
    for (size_t row = 0, length = self->length; row < length; row++)
        out[row] = round_scaled(in[row], power, false);
    return true;
}

static status build_rounding(binder *self, const function *called, term **arguments, size_t count,
                             term **out) {
    static const function exact = {"", "nI", '0', round_exact, .prepare = prepare_rounding};
    const field *type = &arguments[0]->type;
    if (!type_is_float(type->type))
        return term_call(self, &exact, arguments, count, out);
    TRY(term_convert(self, PLAIN_TYPE(TYPE_FLOAT64), &arguments[0]));
    TRY(term_call(self, called, arguments, count, out));
    (*out)->variant = LARGER(SMALLER(term_integer(*out, 1), DBL_MAX_10_EXP), -DBL_MAX_10_EXP);
    return term_convert(self, type, out);
}

enum {
    SQRT,
    EXP,
    LOG,
    LOG2,
    LOG10,
    SIN,
    COS,
    TAN
};

static status apply_math(const call *self, size_t row) {
    static double (*const functions[])(double) = {sqrt, exp, log, log2, log10, sin, cos, tan};
    double value = floats_of(self->in[0])[row];
    int64_t which = self->term->variant;
    if (which >= LOG && which <= LOG10 && value == 0)
        return FAIL(self->err, STATUS_UNFIT, "zero has no logarithm");
    return put_float(self, row, functions[which](value));
}

#define EXACT(name, takes, gives, operation, typing)                                               \
    { name, takes, gives, compute_exact, operation, compute_integers, typing }
#define ARITHMETIC(name, operation, whole)                                                         \
    EXACT(name, "ii", 'i', operation, type_exact_numbers),                                         \
        EXACT(name, "nn", '?', operation, type_exact_numbers), {                                   \
        name, "ff", 'f', compute_float, operation, whole                                           \
    }
#define TO_INTEGER(name, direction)                                                                \
    {name, "n", 'i', round_exact, direction, .prepare = prepare_rounding}, {                       \
        name, "f", 'i', round_to_integer, direction                                                \
    }

const function number_functions[] = {
    ARITHMETIC("+", ADD, compute_floats),
    ARITHMETIC("-", SUBTRACT, compute_floats),
    ARITHMETIC("*", MULTIPLY, compute_floats),
    ARITHMETIC("//", FLOOR_DIVIDE, NULL),
    ARITHMETIC("%", MODULO, NULL),
    EXACT("/", "ii", 'f', DIVIDE, type_exact_numbers),
    {"/", "ff", 'f', compute_float, DIVIDE, compute_floats},
    {"**|pow", "ii", 'i', compute_exact, POWER, .prepare = type_exact_numbers,
     .build = build_power},
    {"**|pow", "ff", 'f', compute_float, POWER},

    EXACT("+", "tu", '?', ADD, type_exact_times),
    EXACT("+", "uu", '?', ADD, type_exact_times),
    DEFINED("+", "ut", "a, b", "b + a"),
    EXACT("-", "tt", '?', SUBTRACT, type_exact_times),
    EXACT("-", "tu", '?', SUBTRACT, type_exact_times),
    EXACT("-", "uu", '?', SUBTRACT, type_exact_times),
    EXACT("*", "ui", '0', MULTIPLY, type_exact_times),
    DEFINED("*", "iu", "a, b", "b * a"),
    EXACT("/", "uu", 'f', DIVIDE, type_exact_times),
    DEFINED("/", "uf", "a, b", "timedelta(seconds=total_seconds(a) / b)"),
    EXACT("//", "uu", 'i', FLOOR_DIVIDE, type_exact_times),
    EXACT("//", "ui", '0', FLOOR_DIVIDE, type_exact_times),
    EXACT("%", "uu", '?', MODULO, type_exact_times),

    {"&", "jj", 'i', combine_bits, '&'},
    {"|", "jj", 'i', combine_bits, '|'},
    {"^", "jj", 'i', combine_bits, '^'},
    {"<<", "jj", 'i', combine_bits, '<'},
    {">>", "jj", 'i', combine_bits, '>'},
    DEFINED("~", "j", "x", "-1 - x"),
    DEFINED("+", "x", "x", "x"),
    DEFINED("-", "n", "x", "0 - x"),
    {"-", "f", '0', change_sign, true},
    {"-", "u", '0', change_sign, true},
    {"abs|fabs", "x", '0', change_sign},
    {"abs", "u", '0', change_sign},

    {"round", "xI", 'f', round_float, 0, round_floats, .parameters = "x, ndigits",
     .build = build_rounding},
    DEFINED("round", "xI", "x, decimals", "round(x, decimals)"),
    TO_INTEGER("round", TO_EVEN),
    TO_INTEGER("floor", DOWNWARD),
    TO_INTEGER("ceil", UPWARD),
    TO_INTEGER("trunc", TOWARD_ZERO),
    {"sqrt", "f", 'f', apply_math, SQRT},
    {"exp", "f", 'f', apply_math, EXP},
    {"log", "f", 'f', apply_math, LOG},
    DEFINED("log", "ff", "x, base", "log(x) / log(base)"),
    {"log2", "f", 'f', apply_math, LOG2},
    {"log10", "f", 'f', apply_math, LOG10},
    {"sin", "f", 'f', apply_math, SIN},
    {"cos", "f", 'f', apply_math, COS},
    {"tan", "f", 'f', apply_math, TAN},
    DEFINED("sign", "x", "x", "(x > 0) - (x < 0)"),
    DEFINED("isnan", "f", "x", "x != x"),
    DEFINED("isinf", "f", "x", "abs(x) > 1e999"),
    DEFINED("isfinite", "f", "x", "abs(x) < 1e999"),
    {NULL},
};
