/* Finds the tests of single columns in an expression. What is anything else may match. */
#include "core/memory.h"
#include "core/predicate.h"

/* In the order of the kinds, from PREDICATE_IN on. */
static const char *const signs[] = {"==", "<", "<=", ">", ">="};

static predicate_kind kind_of_sign(const char *sign) {
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (!strcmp(sign, signs[i]))
            return (predicate_kind)(PREDICATE_IN + i);
    return PREDICATE_UNKNOWN;
}

static status add_literal(predicate *test, const phrase *value, error *err) {
    literal added = {value->kind};
    if (!buffer_reserve(&test->literals, sizeof added))
        return FAIL_MEMORY(err);
    buffer_append(&added.text, value->text, value->size);
    buffer_text(&added.text);
    buffer_append(&test->literals, &added, sizeof added);
    return buffer_status(&added.text, err);
}

status predicate_make_test(const char *sign, const phrase *value, bool value_is_left,
                           predicate *out, error *err) {
    *out = (predicate){LARGER(kind_of_sign(sign), PREDICATE_IN)};
    if (value_is_left && out->kind != PREDICATE_IN)
        out->kind = out->kind < PREDICATE_GREATER ? out->kind + 2 : out->kind - 2;
    for (size_t i = 0; i < value->count; i++)
        TRY(add_literal(out, value->parts[i], err));
    return value->kind == PHRASE_LIST ? STATUS_OK : add_literal(out, value, err);
}

static bool is_either(const phrase *call, const char *name, const char *other) {
    return phrase_is_call(call, name) || phrase_is_call(call, other);
}

/* Sets `*subject` to the name that is tested, if the call is such a test. */
static status derive_call(const phrase *call, bool *negated, const phrase **subject, predicate *out,
                          error *err) {
    if (!call->count || call->count > 2)
        return STATUS_OK;
    bool name_is_right = !phrase_is_name(call->parts[0]);
    const phrase *name = call->parts[name_is_right ? call->count - 1 : 0];
    const phrase *value = call->parts[name_is_right ? 0 : call->count - 1];
    if (!phrase_is_name(name))
        return STATUS_OK;
    /* isnull() also holds for NaN, and a null is `not isin()`, so each is of use only one way. */
    bool is_present = call->count == 1 && (*negated ? is_either(call, "isnull", "isna")
                                                    : is_either(call, "notnull", "notna"));
    if (is_present || phrase_is_call(call, "is null")) {
        *subject = name;
        *negated |= is_present;
        out->kind = PREDICATE_IS_NULL;
        return STATUS_OK;
    }
    bool is_list = phrase_is_call(call, "in") || (!*negated && phrase_is_call(call, "isin"));
    if (is_list ? name_is_right || !phrase_lists_literals(value) || !value->count
                : !kind_of_sign(call->text) || !phrase_is_literal(value) || !value->kind)
        return STATUS_OK;
    *subject = name;
    return predicate_make_test(call->text, value, name_is_right, out, err);
}

/* De Morgan's laws, which also hold with nulls, take a negation inwards. */
static status derive(const phrase *from, bool negated, predicate *out, error *err) {
    if (is_either(from, "not", "~") && from->count == 1)
        return derive(from->parts[0], !negated, out, err);
    bool by_or = is_either(from, "or", "|");
    if (from->count && (by_or || is_either(from, "and", "&"))) {
        out->kind = by_or != negated ? PREDICATE_ANY : PREDICATE_ALL;
        buffer_append_repeated(&out->parts, 0, from->count * sizeof(predicate));
        TRY(buffer_status(&out->parts, err));
        for (size_t i = 0; i < from->count; i++)
            TRY(derive(from->parts[i], negated, (predicate *)out->parts.data + i, err));
        return STATUS_OK;
    }
    const phrase *subject = phrase_is_name(from) ? from : NULL;
    if (subject)
        TRY(predicate_make_test("==", &(phrase){PHRASE_BOOL, "true", 4}, false, out, err));
    else if (from->kind == PHRASE_CALL)
        TRY(derive_call(from, &negated, &subject, out, err));
    out->negated = negated;
    out->name = subject ? memory_copy_text(subject->text) : NULL;
    return subject && !out->name ? FAIL_MEMORY(err) : STATUS_OK;
}

status predicate_derive(const phrase *condition, predicate *out, error *err) {
    *out = (predicate){0};
    return derive(condition, false, out, err);
}

status predicate_parse(const char *text, predicate *out, error *err) {
    syntax_tree tree = {0};
    phrase *root;
    *out = (predicate){0};
    status result =
        syntax_parse(&(syntax_source){text, "--filter", SYNTAX_COMMAND}, &tree, &root, err);
    if (!result)
        result = predicate_derive(root, out, err);
    out->tree = tree;
    return result;
}

static void print_test(const predicate *self, buffer *to) {
    size_t count;
    const literal *literals = predicate_literals(self, &count);
    bool is_list = self->kind == PREDICATE_IN;
    buffer_append_text(to, self->negated ? "not " : "");
    buffer_append_quoted(to, self->name, strlen(self->name), '`');
    buffer_append_text(to, !count    ? " is null"
                           : is_list ? " in ("
                                     : signs[self->kind - PREDICATE_IN]);
    for (size_t i = 0; i < count; i++) {
        const buffer *text = &literals[i].text;
        if (literals[i].kind == PHRASE_STRING)
            buffer_append_quoted(to, text->data, text->size, '\'');
        else
            buffer_append(to, text->data, text->size);
        buffer_append_text(to, i + 1 < count ? "," : is_list ? ")" : "");
    }
}

void predicate_print(const predicate *self, buffer *to) {
    size_t count;
    size_t start = to->size;
    const predicate *parts = predicate_parts(self, &count);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(to, !i ? "(" : self->kind == PREDICATE_ALL ? " and " : " or ");
        predicate_print(&parts[i], to);
    }
    if (self->name)
        print_test(self, to);
    /* A NUL cannot be spelt there. */
    if (count || (to->size > start && !memchr(to->data + start, 0, to->size - start))) {
        buffer_append_text(to, count ? ")" : "");
        return;
    }
    to->size = start;
    buffer_append_text(to, "true");
}

void predicate_release(predicate *self) {
    size_t count;
    predicate *parts = predicate_parts(self, &count);
    while (count)
        predicate_release(&parts[--count]);
    literal *literals = predicate_literals(self, &count);
    while (count)
        buffer_release(&literals[--count].text);
    buffer_release(&self->parts);
    buffer_release(&self->literals);
    buffer_release(&self->columns);
    buffer_release(&self->keys);
    syntax_release(&self->tree);
    memory_free(self->name);
    *self = (predicate){0};
}
