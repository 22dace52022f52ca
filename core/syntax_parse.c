/* Python's grammar of expressions, by recursive descent from the loosest operator down. */
#include "core/schema.h"
#include "core/syntax_parser.h"

/* Whatever walks a tree may recurse this deep. */
#define LIMIT_HEIGHT 250

status parser_attach(parser *self, phrase *parent, phrase *part) {
    TRY(phrase_add(parent, part, self->err));
    return parent->height > LIMIT_HEIGHT ? EXPECTED(self, "fewer operators in a row") : STATUS_OK;
}

status parser_wrap(parser *self, const char *name, size_t position, phrase **subject) {
    phrase *first = *subject;
    TRY(phrase_new(self->tree, PHRASE_CALL, name, strlen(name), subject, self->err));
    (*subject)->position = position;
    return parser_attach(self, *subject, first);
}

typedef status parse_function(parser *self, phrase **out);

static status parse_part(parser *self, parse_function *parse, phrase *parent) {
    phrase *part;
    TRY(parse(self, &part));
    return parser_attach(self, parent, part);
}

/* Every recursion passes through here, which bounds the stack. */
static status descend(parser *self, parse_function *parse, phrase **out) {
    if (++self->depth > LIMIT_NESTING + 2)
        return EXPECTED(self, "fewer parentheses");
    TRY(parse(self, out));
    self->depth--;
    return STATUS_OK;
}

static status parse_disjunction(parser *self, phrase **out);
static status parse_unary(parser *self, phrase **out);

/* Turns `*value` into a comprehension, if `for` follows it. */
static status parse_each(parser *self, phrase **value) {
    if (!parser_take(self, "for"))
        return STATUS_OK;
    size_t size = parser_name_size(self, false);
    if (!size)
        return EXPECTED(self, "the name of a variable");
    phrase *each;
    TRY(parser_make(self, PHRASE_EACH, self->at, size, &each));
    parser_advance(self, size);
    if (!parser_take(self, "in"))
        return EXPECTED(self, "'in'");
    TRY(parse_part(self, parse_disjunction, each));
    TRY(parser_attach(self, each, *value));
    *value = each;
    if (!parser_take(self, "if"))
        return STATUS_OK;
    phrase *all;
    TRY(parser_make(self, PHRASE_CALL, "and", 3, &all));
    do
        TRY(parse_part(self, parse_disjunction, all));
    while (parser_take(self, "if"));
    return parser_attach(self, each, all);
}

static status parse_item(parser *self, phrase **out) {
    TRY(parse_expression(self, out));
    return descend(self, parse_each, out);
}

static status parse_argument(parser *self, phrase **out) {
    size_t size = parser_name_size(self, false);
    const char *after = self->at + size + strspn(self->at + size, " ");
    if (!size || after[0] != '=' || after[1] == '=')
        return parse_item(self, out);
    TRY(parser_make(self, PHRASE_KEYWORD, self->at, size, out));
    parser_advance(self, (size_t)(after + 1 - self->at));
    return parse_part(self, parse_expression, *out);
}

/* Reads up to the closing bracket. Tells whether there was a comma. */
static status parse_items(parser *self, parse_function *parse, char closing, phrase *parent,
                          bool *has_comma) {
    const char mark[] = {closing, 0};
    char expected[] = "',' or ' '";
    expected[8] = closing;
    while (!parser_take(self, mark)) {
        TRY(parse_part(self, parse, parent));
        if (parser_take(self, ","))
            *has_comma = true;
        else if (!parser_sees(self, mark))
            return EXPECTED(self, expected);
    }
    return STATUS_OK;
}

static status parse_brackets(parser *self, char closing, bool may_group, phrase **out) {
    bool has_comma = false;
    TRY(parser_make(self, PHRASE_LIST, "", 0, out));
    parser_advance(self, 1);
    TRY(parse_items(self, parse_item, closing, *out, &has_comma));
    if ((*out)->count != 1 || has_comma)
        return STATUS_OK;
    phrase *only = (*out)->parts[0];
    if (only->kind != PHRASE_EACH && !may_group)
        return STATUS_OK;
    *out = only;
    return closing == '}' ? parser_wrap(self, "set", only->position, out) : STATUS_OK;
}

static status parse_call(parser *self, phrase *call) {
    parser_advance(self, 1);
    return parse_items(self, parse_argument, ')', call, &(bool){false});
}

static status parse_atom(parser *self, phrase **out) {
    char opening = *self->at;
    if (opening == '(')
        return parse_brackets(self, ')', true, out);
    if (opening == '[' || opening == '{')
        return parse_brackets(self, opening == '[' ? ']' : '}', false, out);
    TRY(parse_word(self, out));
    if ((*out)->kind != PHRASE_NAME || *self->at != '(')
        return STATUS_OK;
    (*out)->kind = PHRASE_CALL;
    return parse_call(self, *out);
}

static status parse_bound(parser *self, phrase **out) {
    return *self->at == ':' || *self->at == ']' ? parser_make(self, PHRASE_NULL, "null", 4, out)
                                                : parse_expression(self, out);
}

static status parse_subscript(parser *self, size_t position, phrase **subject) {
    phrase *first;
    TRY(*self->at == ':' ? parse_bound(self, &first) : parse_expression(self, &first));
    bool is_slice = parser_take(self, ":");
    TRY(parser_wrap(self, is_slice ? "[:]" : "[]", position, subject));
    TRY(parser_attach(self, *subject, first));
    if (is_slice)
        TRY(parse_part(self, parse_bound, *subject));
    return parser_take(self, "]") ? STATUS_OK : EXPECTED(self, "']'");
}

static bool is_library(const phrase *name) {
    return name->kind == PHRASE_NAME &&
           (!strcmp(name->text, "math") || !strcmp(name->text, "np") || !strcmp(name->text, "pd"));
}

static status parse_member(parser *self, phrase **subject) {
    size_t size = parser_name_size(self, false);
    if (!size)
        return EXPECTED(self, "a name");
    phrase *name;
    TRY(parser_make(self, PHRASE_STRING, self->at, size, &name));
    parser_advance(self, size);
    if (*self->at != '(') {
        TRY(parser_wrap(self, ".", name->position, subject));
        return parser_attach(self, *subject, name);
    }
    name->kind = PHRASE_CALL;
    if (!is_library(*subject))
        TRY(parser_attach(self, name, *subject));
    *subject = name;
    return parse_call(self, name);
}

static status parse_power(parser *self, phrase **out) {
    TRY(parse_atom(self, out));
    for (;;) {
        size_t position = parser_position(self);
        if (parser_take(self, "[")) {
            TRY(parse_subscript(self, position, out));
        } else if (parser_take(self, ".")) {
            TRY(parse_member(self, out));
        } else if (parser_take(self, "**")) {
            phrase *exponent;
            TRY(descend(self, parse_unary, &exponent));
            TRY(parser_wrap(self, "**", position, out));
            return parser_attach(self, *out, exponent);
        } else {
            return STATUS_OK;
        }
    }
}

/* A sign before a number becomes part of it, so that it is still a literal. */
static status parse_unary(parser *self, phrase **out) {
    const char sign[] = {*self->at, 0};
    size_t position = parser_position(self);
    if (!*sign || !strchr("+-~", *sign))
        return parse_power(self, out);
    parser_advance(self, 1);
    TRY(descend(self, parse_unary, out));
    if ((*out)->kind != PHRASE_NUMBER || *sign == '~' || *(*out)->text == '-')
        return parser_wrap(self, sign, position, out);
    buffer_format(&self->text, "%s%s", *sign == '-' ? sign : "", (*out)->text);
    TRY(buffer_status(&self->text, self->err));
    TRY(parser_make(self, PHRASE_NUMBER, self->text.data, self->text.size, out));
    self->text.size = 0;
    (*out)->position = position;
    return STATUS_OK;
}

/* Reads operands joined by operators that bind at least as tightly as `loosest`. */
static status parse_operators(parser *self, int loosest, phrase **out) {
    static const struct {
        const char *sign;
        int tightness;
    } operators[] = {{"|", 0}, {"^", 1}, {"&", 2},  {"<<", 3}, {">>", 3}, {"+", 4},
                     {"-", 4}, {"*", 5}, {"//", 5}, {"/", 5},  {"%", 5}};
    TRY(parse_unary(self, out));
    for (;;) {
        size_t at = 0;
        while (at < COUNT_OF(operators) && !parser_sees(self, operators[at].sign))
            at++;
        if (at == COUNT_OF(operators) || operators[at].tightness < loosest)
            return STATUS_OK;
        phrase *right;
        TRY(parser_wrap(self, operators[at].sign, parser_position(self), out));
        parser_advance(self, strlen(operators[at].sign));
        TRY(parse_operators(self, operators[at].tightness + 1, &right));
        TRY(parser_attach(self, *out, right));
    }
}

/* Takes the sign of a comparison, and gives the name of its call; NULL if none comes next. */
static const char *take_comparison(parser *self, bool *negated) {
    static const struct {
        const char *sign;
        const char *name;
        bool negated;
        bool is_sql;
    } signs[] = {{"==", "=="},
                 {"!=", "==", true},
                 {"=", "==", false, true},
                 {"<>", "==", true, true},
                 {"<=", "<="},
                 {">=", ">="},
                 {"<", "<"},
                 {">", ">"},
                 {"in", "in"},
                 {"not", "not", true},
                 {"is", "is null"}};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if ((signs[i].is_sql && !parser_is_command(self)) || !parser_take(self, signs[i].sign))
            continue;
        *negated = signs[i].negated;
        return signs[i].name;
    }
    return NULL;
}

/* Turns `*test`, the left side, into the comparison, and sets the right side. */
static status parse_right_side(parser *self, const char *name, size_t position, phrase **test,
                               phrase **right) {
    if (!strcmp(name, "not") && !parser_take(self, name = "in"))
        return EXPECTED(self, "'in'");
    TRY(parser_wrap(self, name, position, test));
    if (!strcmp(name, "is null")) {
        bool negated = parser_take(self, "not");
        if (!parser_take(self, "null") && !parser_take(self, "None"))
            return EXPECTED(self, "'null' or 'None'");
        return negated ? parser_wrap(self, "not", position, test) : STATUS_OK;
    }
    bool is_in = !strcmp(name, "in");
    /* It would match no row, which is never what was meant. */
    if (parser_sees(self, "None") || (parser_is_command(self) && parser_sees(self, "null")))
        return EXPECTED(self, "a value (to find nulls, write `is null`)");
    if (is_in && parser_is_command(self) && *self->at == '(')
        TRY(parse_brackets(self, ')', false, right));
    else
        TRY(parse_operators(self, 0, right));
    return parser_attach(self, *test, *right);
}

/* `a < b < c` is `a < b and b < c`. */
static status parse_comparison(parser *self, phrase **out) {
    self->test_start = self->at;
    TRY(parse_operators(self, 0, out));
    phrase *left = *out;
    for (size_t count = 0; left; count++) {
        size_t position = parser_position(self);
        bool negated;
        const char *name = take_comparison(self, &negated);
        if (!name)
            break;
        phrase *test = left;
        left = NULL;
        TRY(parse_right_side(self, name, position, &test, &left));
        if (negated)
            TRY(parser_wrap(self, "not", position, &test));
        if (count == 1)
            TRY(parser_wrap(self, "and", position, out));
        if (count)
            TRY(parser_attach(self, *out, test));
        else
            *out = test;
    }
    return STATUS_OK;
}

static status parse_inversion(parser *self, phrase **out) {
    size_t position = parser_position(self);
    size_t count = 0;
    while (parser_take(self, "not"))
        count++;
    TRY(parse_comparison(self, out));
    for (count = count ? 2 - count % 2 : 0; count; count--)
        TRY(parser_wrap(self, "not", position, out));
    return STATUS_OK;
}

static status parse_joined(parser *self, const char *word, parse_function *parse, phrase **out) {
    TRY(parse(self, out));
    if (parser_sees(self, word))
        TRY(parser_wrap(self, word, parser_position(self), out));
    while (parser_take(self, word))
        TRY(parse_part(self, parse, *out));
    return STATUS_OK;
}

static status parse_conjunction(parser *self, phrase **out) {
    return parse_joined(self, "and", parse_inversion, out);
}

static status parse_disjunction(parser *self, phrase **out) {
    return parse_joined(self, "or", parse_conjunction, out);
}

static status parse_conditional(parser *self, phrase **out) {
    TRY(parse_disjunction(self, out));
    size_t position = parser_position(self);
    phrase *chosen = *out;
    if (!parser_take(self, "if"))
        return STATUS_OK;
    TRY(parse_disjunction(self, out));
    TRY(parser_wrap(self, "if", position, out));
    TRY(parser_attach(self, *out, chosen));
    if (!parser_take(self, "else"))
        return EXPECTED(self, "'else'");
    return parse_part(self, parse_expression, *out);
}

status parse_expression(parser *self, phrase **out) {
    return descend(self, parse_conditional, out);
}

status syntax_parse(const syntax_source *source, syntax_tree *tree, phrase **root, error *err) {
    parser self = {source, tree, source->text, source->text, .err = err};
    parser_advance(&self, 0);
    status result = parse_expression(&self, root);
    buffer_release(&self.text);
    if (result || !*self.at)
        return result;
    return EXPECTED(&self, *self.at == '=' ? "'=='" : "an operator or its end");
}
