/* Truth with nulls as in SQL, and the terms that evaluate a part only for the rows that need it. */
#include <math.h>

#include "rules/expression/function.h"

static status start_mask(const frame *rows, term_slot *slot, uint64_t **mask) {
    if (!buffer_resize(&slot->scratch, 8 * word_count(rows->length)))
        return FAIL_MEMORY(rows->err);
    *mask = words_of(&slot->scratch);
    return STATUS_OK;
}

/* The variant is the value that decides: false for `and`, and true for `or`. */
static status evaluate_joined(const term *self, const frame *rows, term_slot *slot) {
    size_t count = word_count(rows->length);
    uint64_t flip = self->variant ? 0 : UINT64_MAX;
    uint64_t *open;
    TRY(start_mask(rows, slot, &open));
    TRY(slot_resize(self, rows, slot));
    uint64_t *decided = words_of(&slot->values.values);
    uint64_t *valid = words_of(&slot->values.validity);
    memset(decided, 0, 8 * count);
    for (size_t at = 0; at < self->count; at++) {
        const column *part;
        for (size_t i = 0; i < count; i++)
            open[i] = active_word(rows, i) & ~decided[i];
        TRY(term_evaluate_where(self->arguments[at], rows, (const char *)open, &part));
        for (size_t i = 0; i < count; i++) {
            decided[i] |= (words_of(&part->values)[i] ^ flip) & valid_word(part, i);
            valid[i] &= valid_word(part, i);
        }
    }
    for (size_t i = 0; i < count; i++) {
        valid[i] |= decided[i];
        decided[i] ^= flip;
    }
    column_count_nulls(&slot->values);
    return STATUS_OK;
}

static void choose_words(column *out, const column *condition, const column *const sides[2]) {
    const int64_t *const values[] = {integers_of(sides[0]), integers_of(sides[1])};
    int64_t *to = integers_of(out);
    for (size_t row = 0; row < out->length; row++)
        to[row] = values[true_word(condition, row / 64) >> row % 64 & 1][row];
}

static void choose_text(column *out, const column *condition, const column *const sides[2]) {
    if (!buffer_reserve(&out->values, sides[0]->values.size + sides[1]->values.size))
        return;
    char *to = out->values.data;
    for (size_t row = 0; row < out->length; row++) {
        text_span value = text_of(sides[true_word(condition, row / 64) >> row % 64 & 1], row);
        to = copy_padded(to, value.data, value.size);
        column_offsets(out)[row + 1] = (int32_t)(to - out->values.data);
    }
    out->values.size = (size_t)(to - out->values.data);
}

static void choose_runs(column *out, const column *condition, const column *const sides[2]) {
    column_reset(out);
    for (size_t row = 0, end; row < condition->length; row = end) {
        uint64_t side = true_word(condition, row / 64) >> row % 64 & 1;
        end = row + 1;
        while (end < condition->length && (true_word(condition, end / 64) >> end % 64 & 1) == side)
            end++;
        column_append_range(out, sides[side], row, end - row);
    }
}

/* A condition that is null takes the `else`. */
static status evaluate_choice(const term *self, const frame *rows, term_slot *slot) {
    const column *condition;
    const column *sides[2];
    uint64_t *mask;
    TRY(start_mask(rows, slot, &mask));
    TRY(term_evaluate(self->arguments[0], rows, &condition));
    for (int side = 2; side-- > 0;) {
        for (size_t i = 0; i < word_count(rows->length); i++)
            mask[i] =
                active_word(rows, i) & (side ? true_word(condition, i) : ~true_word(condition, i));
        TRY(term_evaluate_where(self->arguments[2 - side], rows, (const char *)mask, &sides[side]));
    }
    column *out = &slot->values;
    type_id type = self->type.type;
    TRY(slot_resize(self, rows, slot));
    if (type_width(type) != 8 && !type_is_bytes(type) && type != TYPE_BOOL) {
        choose_runs(out, condition, sides);
        return STATUS_OK;
    }
    for (size_t i = 0; i < word_count(rows->length); i++) {
        uint64_t taken = true_word(condition, i);
        words_of(&out->validity)[i] =
            (taken & valid_word(sides[1], i)) | (~taken & valid_word(sides[0], i));
        if (type == TYPE_BOOL)
            words_of(&out->values)[i] =
                (taken & true_word(sides[1], i)) | (~taken & true_word(sides[0], i));
    }
    if (type != TYPE_BOOL)
        (type_is_bytes(type) ? choose_text : choose_words)(out, condition, sides);
    column_count_nulls(out);
    return STATUS_OK;
}

/* The variant tells whether NaN counts too. */
static status evaluate_is_null(const term *self, const frame *rows, term_slot *slot) {
    const column *in;
    TRY(term_evaluate(self->arguments[0], rows, &in));
    TRY(slot_resize(self, rows, slot));
    uint64_t *out = words_of(&slot->values.values);
    for (size_t i = 0; i < word_count(rows->length); i++)
        out[i] = ~valid_word(in, i);
    type_id type = in->field->type;
    for (size_t row = 0; self->variant && type_is_float(type) && row < rows->length; row++)
        out[row / 64] |= (uint64_t)(isnan(float_at(in, row)) != 0) << row % 64;
    return STATUS_OK;
}

static bool invert_column(const call *self) {
    for (size_t i = 0; i < word_count(self->length); i++)
        words_of(&self->out->values)[i] = ~words_of(&self->in[0]->values)[i];
    return true;
}

static status bind_truth(binder *self, term **subject) {
    return bind_call(self, "bool", NULL, (term *[]){*subject}, 1, subject);
}

static status build_choice(binder *self, const function *called, term **arguments, size_t count,
                           term **out) {
    (void)called;
    TRY(bind_truth(self, &arguments[0]));
    TRY(terms_unify(self, arguments + 1, 2));
    return term_new(self, evaluate_choice, &arguments[1]->type, arguments, count, out);
}

/* Operands of one kind give one of them, as in Python. Any others give a boolean. */
static status build_joined(binder *self, const function *called, term **arguments, size_t count,
                           term **out) {
    bool gives_operand = count > 1;
    type_id first = arguments[0]->type.type;
    for (size_t i = 0; i < count; i++) {
        type_id type = arguments[i]->type.type;
        gives_operand &= type != TYPE_BOOL && (!type || !first || type == first ||
                                               (type_is_number(type) && type_is_number(first)));
    }
    *out = arguments[0];
    for (size_t i = 1; gives_operand && i < count; i++)
        TRY(bind_binary(self, called->variant ? "_either" : "_both", *out, arguments[i], out));
    if (gives_operand)
        return STATUS_OK;
    for (size_t i = 0; i < count; i++)
        TRY(bind_truth(self, &arguments[i]));
    TRY(term_new(self, evaluate_joined, PLAIN_TYPE(TYPE_BOOL), arguments, count, out));
    (*out)->variant = called->variant;
    return STATUS_OK;
}

/* For columns without values, where any one type that they were given might not suit what follows.
 */
static status build_blank(binder *self, const function *called, term **arguments, size_t count,
                          term **out) {
    (void)self;
    if (arguments[0]->type.is_blank && (!called->variant || arguments[count - 1]->type.is_blank))
        *out = arguments[0];
    return STATUS_OK;
}

const function logic_functions[] = {
    {"-", "ss", .variant = true, .build = build_blank},
    {"format|tz_convert", "sS", .build = build_blank},
    {"tz_localize", "sN", .build = build_blank},
    {"and", NULL, .build = build_joined},
    {"or", NULL, .variant = 1, .build = build_joined},
    {"&", "bb", .build = build_joined},
    {"|", "bb", .variant = 1, .build = build_joined},
    DEFINED("^", "bb", "a, b", "a != b"),
    DEFINED("_either", "**", "a, b", "a if a else b"),
    DEFINED("_both", "**", "a, b", "b if a else a"),
    {"not|~", "b", 'b', .whole = invert_column},
    DEFINED("not", "*", "x", "not bool(x)"),
    DEFINED("bool", "b", "x", "x"),
    DEFINED("bool", "x", "x", "x != 0"),
    DEFINED("bool", "s", "x", "x != ''"),
    DEFINED("bool", "l", "x", "len(x) > 0"),
    DEFINED("bool", "u", "x", "x != 'PT0S'"),
    DEFINED("bool", "*", "x", "x is not None or None"),
    {"if", "***", .build = build_choice},
    {"is null", "*", 'b', .evaluate = evaluate_is_null},
    {"isnull|isna", "*", 'b', .variant = 1, .evaluate = evaluate_is_null},
    DEFINED("notnull|notna", "*", "x", "not isnull(x)"),
    {"coalesce|ifnull", "**", .parameters = "a, b", .folds = true, .body = "b if a is None else a"},
    DEFINED("fillna|fill_null", "**", "x, value", "value if isnull(x) else x"),
    DEFINED("nullif", "**", "a, b", "None if a == b else a"),
    {NULL},
};
