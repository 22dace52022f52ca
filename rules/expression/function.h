/* Functions and operators. Each is a row of a table; of those with one name, the first that takes
 * the arguments is called. */
#ifndef INTO_RULES_EXPRESSION_FUNCTION_H
#define INTO_RULES_EXPRESSION_FUNCTION_H

#include <stdlib.h>

#include "rules/expression/term.h"

typedef struct call {
    const term *term;
    term_slot *slot;
    const column *in[LIMIT_OPERANDS];
    column *out; /* sized for the rows, and null wherever an operand is */
    size_t length;
    error *err;
} call;

/* Sets the value of a row in which no operand is null. Text is appended to the values of `out`, and
 * the items of a list to its child. STATUS_UNFIT is a failure of just this row. */
typedef status row_kernel(const call *self, size_t row);
/* A faster way to the values of all rows. If it says false, the row kernel does the work. */
typedef bool column_kernel(const call *self);

/* `takes` has a letter for each argument, and a null suits each of the small ones:
 *
 *   b  a boolean                       s  a string               l  a list
 *   i  an integer or boolean, as int64 t  a date or timestamp    *  anything
 *   j  any whole number, as int64      c  that, or a time of day
 *   n  an integer or decimal           u  a duration
 *   f  any number, as float64          x  any number, as it is
 *
 * Capitals are literals, and come last: S a string, I an integer, B a boolean, N None.
 *
 * `gives` is b, i, f or s as above, or: 0 the type of the first argument; e one of its items, and p
 * a list of them, for which the kernel calls put_pick(); ? what `prepare` sets. */
typedef struct function {
    const char *names; /* with bars between them; a table ends with NULL */
    const char *takes; /* NULL for any number of anything */
    char gives;
    row_kernel *row;
    int variant;
    column_kernel *whole;
    status (*prepare)(binder *self, term *made); /* may be NULL */

    const char *parameters; /* with their defaults, as in Python; only these allow keywords */
    bool folds;             /* f(a, b, c) is f(f(a, b), c) */
    /* In the place of a row kernel, one of: */
    term_evaluator *evaluate;
    const char *body; /* an expression over the parameters */
    status (*build)(binder *self, const struct function *called, term **arguments, size_t count,
                    term **out);
} function;

/* A function that is written in the language itself. */
#define DEFINED(names, takes, parameter_list, text)                                                \
    { names, takes, .parameters = (parameter_list), .body = (text) }

extern const function compare_functions[], convert_functions[], list_functions[], logic_functions[],
    number_functions[], pattern_functions[], string_functions[], time_functions[],
    time_text_functions[];

/* Makes the term of a function whose arguments suit it already. */
MUST_USE status term_call(binder *self, const function *called, term *const *arguments,
                          size_t count, term **out);
/* Refuses a call of a name that no function has. */
MUST_USE status function_check_name(const char *name, error *err);
MUST_USE status evaluate_call(const term *self, const frame *rows, term_slot *slot);

static inline const phrase *term_literal(const term *self, size_t index) {
    return self->arguments[index]->literal;
}

static inline bool term_flag(const term *self, size_t index) {
    return *term_literal(self, index)->text == 't';
}

static inline int64_t term_integer(const term *self, size_t index) {
    return strtoll(term_literal(self, index)->text, NULL, 10);
}

typedef struct text_span {
    const char *data;
    size_t size;
} text_span;

static inline text_span text_of(const column *from, size_t row) {
    text_span value;
    value.data = column_bytes(from, row, &value.size);
    return value;
}

static inline int64_t *integers_of(const column *self) {
    return (int64_t *)self->values.data;
}

static inline double *floats_of(const column *self) {
    return (double *)self->values.data;
}

static inline status put_integer(const call *self, size_t row, int64_t value) {
    integers_of(self->out)[row] = value;
    return STATUS_OK;
}

static inline status put_bool(const call *self, size_t row, bool value) {
    bit_set(self->out->values.data, row, value);
    return STATUS_OK;
}

static inline status put_text(const call *self, const char *data, size_t size) {
    buffer_append(&self->out->values, data, size);
    return STATUS_OK;
}

static inline status put_null(const call *self, size_t row) {
    bit_set(self->out->validity.data, row, false);
    return STATUS_OK;
}

static inline status put_pick(const call *self, size_t item) {
    buffer_append(&self->slot->scratch, &(uint32_t){(uint32_t)item}, sizeof(uint32_t));
    return STATUS_OK;
}

/* Sets a boolean, an exact number or a time by its integer, unless the type cannot hold it. */
MUST_USE status put_exact(const call *self, size_t row, int128 value);
MUST_USE status refuse_overflow(const call *self);
/* The integer of a boolean, an exact number or a time. */
int128 exact_at(const column *from, size_t row);
/* The value of any number or boolean. */
double float_at(const column *from, size_t row);
/* Python's rule for the bound of a slice. */
size_t slice_bound(int64_t bound, size_t length);

#endif
