/* The inside of an expression. Binding turns phrases into typed terms, and evaluating a term gives
 * a column. A term may serve several others; it is evaluated once for a batch, so its first use
 * must be the one with the most active rows. */
#ifndef INTO_RULES_EXPRESSION_TERM_H
#define INTO_RULES_EXPRESSION_TERM_H

#include "rules/expression/expression.h"

#define LIMIT_OPERANDS 6

typedef struct term term;

/* The rows that terms are evaluated for: those of the batch, or the items of a comprehension. */
typedef struct frame {
    size_t length;
    const char *active; /* a bit for each row whose value matters; NULL if all do */
    const struct frame *outer;
    const column *list; /* in a comprehension: the lists, one for each outer row */

    const expression *whole;
    expression_lane *lane;
    batch *rows;
    struct faults *tolerant;
    error *err;
} frame;

/* What a lane keeps for one term. */
typedef struct term_slot {
    uint64_t pass;
    const column *result; /* `values`, unless the term says otherwise */
    column values;        /* of the term's type */
    column spare;
    column view; /* owns nothing */
    buffer scratch;
    void *helper;
    void (*free_helper)(void *helper);
} term_slot;

typedef status term_evaluator(const term *self, const frame *rows, term_slot *slot);

struct term {
    term_evaluator *evaluate;
    const struct function *function;
    field type;
    term **arguments;
    size_t count;
    size_t operand_count; /* the arguments after these are literals, which binding has read */
    const phrase *literal;
    const char *column_name; /* of the first column that it reads; may be NULL */
    int depth;               /* how many comprehensions it is evaluated within */
    size_t height;
    size_t position;
    size_t slot;
    bool is_lenient; /* a row that fails is null */

    /* For the use of each kind of term. */
    int64_t variant;
    int128 factors[2];
    column constant;
    struct zone *zone;
    void *extra;
    void (*free_extra)(void *extra);

    term *older;
};

struct expression {
    expression_source source;
    syntax_source syntax;
    syntax_tree tree;
    job *job;
    term *root;
    term *newest;
    size_t term_count;
};

/* Binding: bind.c, call.c and convert.c. */

typedef struct variable {
    const char *name;
    term *value;
    const struct variable *outer;
} variable;

typedef struct binder {
    expression *whole;
    const field *schema; /* NULL within the body of a function */
    const variable *variables;
    int depth;
    size_t position; /* of the user's phrase that is being bound */
    error *err;
} binder;

#define REFUSE(self, ...) FAIL((self)->err, STATUS_UNFIT, __VA_ARGS__)
#define PLAIN_TYPE(id) (&(const field){.type = (id)})

MUST_USE status term_new(binder *self, term_evaluator *evaluate, const field *type,
                         term *const *arguments, size_t count, term **out);
void term_free(term *self);
/* Parses a text that no user wrote, so its phrases have no positions. */
MUST_USE status parse_own(binder *self, const char *text, syntax_dialect dialect, phrase **out);
MUST_USE status bind_phrase(binder *self, const phrase *from, term **out);
/* `from` may be NULL. Otherwise it has a part for each argument, which tells the keywords. */
MUST_USE status bind_call(binder *self, const char *name, const phrase *from, term **arguments,
                          size_t count, term **out);
MUST_USE status bind_binary(binder *self, const char *name, term *left, term *right, term **out);
MUST_USE status bind_literal(binder *self, const phrase *from, term **out);
/* In compare.c and lists.c. The phrases of the last two are lists of literals. */
MUST_USE status bind_list(binder *self, term **items, size_t count, term **out);
MUST_USE status bind_each(binder *self, const phrase *from, term **out);
MUST_USE status bind_membership(binder *self, term *subject, const phrase *list, term **out);
MUST_USE status bind_replacement(binder *self, term *subject, const phrase *olds,
                                 const phrase *news, term **out);
/* Gives each item of a comprehension the value of its row, until the term has that depth. */
MUST_USE status term_deepen(binder *self, int depth, term **subject);

MUST_USE status term_convert(binder *self, const field *to, term **subject);
/* `datetime` and `timedelta` leave such a time as it is. */
MUST_USE status term_convert_to_named(binder *self, const char *name, term **subject);
/* Converts them all to the one type that suits them. */
MUST_USE status terms_unify(binder *self, term **terms, size_t count);
/* The scale that a literal needs as a decimal; -1 if it is no number, or none holds it. */
int term_literal_scale(const term *self);

static inline bool type_is_instant(type_id type) {
    return type == TYPE_DATE || type == TYPE_TIMESTAMP;
}

/* Whether values are integers times a power of ten. */
static inline bool type_is_exact_number(type_id type) {
    return type_is_integer(type) || type == TYPE_DECIMAL;
}

/* The nanoseconds in one step of a type of time. */
int64_t tick_nanoseconds(const field *type);
/* What the integers of two exact numbers, or two times, are multiplied by to count in one step. */
void align_exact(const field *a, const field *b, int128 factors[2]);
/* Whether values of the two types are times of one kind, which differ at most in unit and zone. */
bool times_are_alike(const field *a, const field *b);

/* Evaluating: evaluate.c. */

MUST_USE status term_evaluate(const term *self, const frame *rows, const column **out);
/* Evaluates it for the rows of `active` only. */
MUST_USE status term_evaluate_where(const term *self, const frame *rows, const char *active,
                                    const column **out);
/* Empties the slot's `values`, and sizes them for the rows. */
MUST_USE status slot_resize(const term *self, const frame *rows, term_slot *slot);
/* Sets `null_count` by the validity. */
void column_count_nulls(column *self);

static inline size_t word_count(size_t bit_count) {
    return (bit_count + 63) / 64;
}

static inline uint64_t *words_of(const buffer *bits) {
    return (uint64_t *)bits->data;
}

static inline uint64_t valid_word(const column *self, size_t index) {
    return self->null_count ? words_of(&self->validity)[index] : UINT64_MAX;
}

/* The rows of a boolean column that are true. */
static inline uint64_t true_word(const column *self, size_t index) {
    return words_of(&self->values)[index] & valid_word(self, index);
}

static inline uint64_t active_word(const frame *self, size_t index) {
    return self->active ? load_64(self->active + 8 * index) : UINT64_MAX;
}

#endif
