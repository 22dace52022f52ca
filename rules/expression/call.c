/* Chooses the function that a call means, and gives it its arguments. */
#include "rules/expression/function.h"

static const function *const tables[] = {logic_functions,   compare_functions,   number_functions,
                                         convert_functions, string_functions,    pattern_functions,
                                         time_functions,    time_text_functions, list_functions};

static bool has_name(const function *self, const char *name) {
    size_t size = strlen(name);
    for (const char *at = self->names; size && (at = strstr(at, name)); at++)
        if ((at == self->names || at[-1] == '|') && (!at[size] || at[size] == '|'))
            return true;
    return false;
}

/* Steps from one function of that name to the next. Both start at 0. */
static const function *next_named(const char *name, size_t *table, size_t *index) {
    for (; *table < COUNT_OF(tables); ++*table, *index = 0)
        while (tables[*table][*index].names)
            if (has_name(&tables[*table][(*index)++], name))
                return &tables[*table][*index - 1];
    return NULL;
}

status function_check_name(const char *name, error *err) {
    if (!strcmp(name, ".") || next_named(name, &(size_t){0}, &(size_t){0}))
        return STATUS_OK;
    error_hint(err, "Nothing is run as code: docs/expressions.md lists the functions.");
    return FAIL(err, STATUS_USAGE, "there is no function '%s'",
                excerpt_of(name, strlen(name)).text);
}

/* One try at calling a function. */
typedef struct attempt {
    const function *called;
    const phrase *parameters; /* NULL if it names none */
    term *arguments[LIMIT_OPERANDS + 2];
    size_t count;
    bool takes_blanks; /* a column of nothing but nulls suits any type */
} attempt;

status parse_own(binder *self, const char *text, syntax_dialect dialect, phrase **out) {
    syntax_tree *tree = &self->whole->tree;
    const phrase *known = tree->newest;
    TRY(syntax_parse(&(syntax_source){text, "the rule", dialect}, tree, out, self->err));
    for (phrase *each = tree->newest; each != known; each = each->older)
        each->position = 0;
    return STATUS_OK;
}

static size_t find_parameter(const phrase *parameters, const char *name) {
    size_t at = 0;
    while (at < parameters->count && strcmp(parameters->parts[at]->text, name) != 0)
        at++;
    return at;
}

/* Puts the arguments in the order of the parameters, and adds the defaults. */
static status arrange(binder *self, attempt *work, const phrase *from, term **given, size_t count,
                      bool *fits) {
    phrase *parameters = NULL;
    if (work->called->parameters) {
        char text[200] = "f(";
        memcpy(stpcpy(text + 2, work->called->parameters), ")", 2);
        TRY(parse_own(self, text, SYNTAX_PYTHON, &parameters));
    }
    work->parameters = parameters;
    work->count = strlen(work->called->takes);
    *fits = false;
    for (size_t i = 0; i < count; i++) {
        bool is_named = from && from->parts[i]->kind == PHRASE_KEYWORD;
        size_t at = !is_named    ? i
                    : parameters ? find_parameter(parameters, from->parts[i]->text)
                                 : work->count;
        if (at >= work->count || work->arguments[at])
            return STATUS_OK;
        work->arguments[at] = given[i];
    }
    for (size_t i = 0; i < work->count; i++) {
        if (work->arguments[i])
            continue;
        if (!parameters || parameters->parts[i]->kind != PHRASE_KEYWORD)
            return STATUS_OK;
        TRY(bind_literal(self, parameters->parts[i]->parts[0], &work->arguments[i]));
    }
    *fits = true;
    return STATUS_OK;
}

static bool has_decimal(const attempt *work) {
    for (size_t i = 0; i < work->count; i++)
        if (work->arguments[i]->type.type == TYPE_DECIMAL)
            return true;
    return false;
}

static bool suits_literal(char letter, const term *given) {
    const phrase *literal = given->literal;
    return literal && (letter == 'S'   ? literal->kind == PHRASE_STRING
                       : letter == 'B' ? literal->kind == PHRASE_BOOL
                       : letter == 'N' ? literal->kind == PHRASE_NULL
                                       : given->type.type == TYPE_INT64);
}

static bool is_capital(char letter) {
    return letter >= 'A' && letter <= 'Z';
}

static bool suits(const attempt *work, char letter, const term *given) {
    type_id type = given->type.type;
    if (is_capital(letter))
        return suits_literal(letter, given);
    if (type == TYPE_NULL || (work->takes_blanks && given->type.is_blank))
        return true;
    switch (letter) {
    case 'b':
        return type == TYPE_BOOL;
    case 'i':
        return type == TYPE_BOOL || (type_is_integer(type) && type != TYPE_UINT64);
    case 'j':
        return type_is_integer(type) || (type == TYPE_DECIMAL && !given->type.scale);
    case 'n':
        /* Beside a decimal, a fraction means just what it spells. */
        return type == TYPE_BOOL || type_is_exact_number(type) ||
               (term_literal_scale(given) >= 0 && has_decimal(work));
    case 'f':
        return type == TYPE_BOOL || type_is_number(type);
    case 'x':
        return type_is_number(type);
    case 's':
        return type == TYPE_STRING;
    case 't':
    case 'c':
        return type_is_instant(type) || (letter == 'c' && type == TYPE_TIME);
    case 'u':
        return type == TYPE_DURATION;
    default:
        return letter == '*' || type == TYPE_LIST;
    }
}

static char *first_zone(const attempt *work) {
    for (size_t i = 0; i < work->count; i++)
        if (work->arguments[i]->type.zone)
            return work->arguments[i]->type.zone;
    return NULL;
}

/* A null that stands for a time takes the zone of the other times. */
static status convert_argument(binder *self, char letter, char *zone, term **given) {
    static const char letters[] = "bijfsnxtcul";
    static const type_id types[] = {TYPE_BOOL,      TYPE_INT64,    TYPE_INT64, TYPE_FLOAT64,
                                    TYPE_STRING,    TYPE_INT64,    TYPE_INT64, TYPE_TIMESTAMP,
                                    TYPE_TIMESTAMP, TYPE_DURATION, TYPE_LIST};
    type_id type = (*given)->type.type;
    const char *known = strchr(letters, letter);
    if (letter == 'n' && type == TYPE_FLOAT64)
        return term_convert(self,
                            &(field){.type = TYPE_DECIMAL,
                                     .precision = DECIMAL_DIGITS,
                                     .scale = term_literal_scale(*given)},
                            given);
    bool is_open = type == TYPE_NULL || type == TYPE_BOOL || (type == TYPE_STRING && letter != 's');
    if (!known || (!is_open && !strchr("ijf", letter)))
        return STATUS_OK;
    field to = {.type = types[known - letters], .unit = UNIT_MICROSECOND};
    to.zone = to.type == TYPE_TIMESTAMP ? zone : NULL;
    field item = {.name = "item"};
    to.children = &item;
    to.child_count = to.type == TYPE_LIST;
    return term_convert(self, &to, given);
}

status term_call(binder *self, const function *called, term *const *arguments, size_t count,
                 term **out) {
    const field *first = count ? &arguments[0]->type : NULL;
    char gives = called->gives;
    field plain = {.type = gives == 'b'   ? TYPE_BOOL
                           : gives == 'i' ? TYPE_INT64
                           : gives == 'f' ? TYPE_FLOAT64
                           : gives == 's' ? TYPE_STRING
                                          : TYPE_NULL};
    const field *type = first && (gives == '0' || gives == 'p') ? first
                        : first && gives == 'e'                 ? first->children
                                                                : &plain;
    TRY(term_new(self, called->evaluate ? called->evaluate : evaluate_call, type, arguments, count,
                 out));
    term *made = *out;
    made->function = called;
    made->variant = called->variant;
    for (size_t i = 0; gives == 's' && i < count; i++)
        made->type.is_blank |= made->arguments[i]->type.is_blank;
    while (called->takes && made->operand_count &&
           is_capital(called->takes[made->operand_count - 1]))
        made->operand_count--;
    return called->prepare ? called->prepare(self, made) : STATUS_OK;
}

static status bind_body(binder *self, const attempt *work, term **out) {
    variable variables[COUNT_OF(work->arguments)];
    binder inner = *self;
    inner.schema = NULL;
    inner.variables = NULL;
    for (size_t i = 0; work->parameters && i < work->count; i++) {
        variables[i] =
            (variable){work->parameters->parts[i]->text, work->arguments[i], inner.variables};
        inner.variables = &variables[i];
    }
    phrase *body;
    TRY(parse_own(self, work->called->body, SYNTAX_PYTHON, &body));
    return bind_phrase(&inner, body, out);
}

/* Leaves `*out` NULL if the function does not take the arguments. */
static status try_function(binder *self, attempt *work, const phrase *from, term **given,
                           size_t count, term **out) {
    const function *called = work->called;
    bool fits;
    if (!called->takes)
        return count ? called->build(self, called, given, count, out) : STATUS_OK;
    TRY(arrange(self, work, from, given, called->folds ? SMALLER(count, 2) : count, &fits));
    for (size_t i = 0; fits && i < work->count; i++)
        fits = suits(work, called->takes[i], work->arguments[i]);
    if (!fits)
        return STATUS_OK;
    for (size_t i = 0; i < work->count; i++)
        TRY(convert_argument(self, called->takes[i], first_zone(work), &work->arguments[i]));
    return called->body    ? bind_body(self, work, out)
           : called->build ? called->build(self, called, work->arguments, work->count, out)
                           : term_call(self, called, work->arguments, work->count, out);
}

static status refuse_arguments(binder *self, const char *name, const phrase *from, term **arguments,
                               size_t count) {
    buffer types = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&types, !i ? "" : i + 1 < count ? ", " : " and ");
        if (from && from->parts[i]->kind == PHRASE_KEYWORD)
            buffer_format(&types, "%s=", from->parts[i]->text);
        buffer_append_text(&types, type_excerpt(&arguments[i]->type).text);
    }
    error_hint(self->err, "Convert a value with int(), float() or str(), or give the column a type "
                          "with --type.");
    status result =
        REFUSE(self, "'%s' does not take %s", name, count ? buffer_text(&types) : "nothing");
    buffer_release(&types);
    return result;
}

status bind_call(binder *self, const char *name, const phrase *from, term **arguments, size_t count,
                 term **out) {
    for (int round = 0; round < 2; round++) {
        size_t table = 0;
        size_t index = 0;
        for (const function *each; (each = next_named(name, &table, &index));) {
            term *made = NULL;
            TRY(try_function(self, &(attempt){each, .takes_blanks = round}, from, arguments, count,
                             &made));
            for (size_t i = 2; made && each->folds && i < count; i++)
                TRY(bind_binary(self, name, made, arguments[i], &made));
            if (made) {
                *out = made;
                return STATUS_OK;
            }
        }
    }
    return refuse_arguments(self, name, from, arguments, count);
}

status bind_binary(binder *self, const char *name, term *left, term *right, term **out) {
    return bind_call(self, name, NULL, (term *[]){left, right}, 2, out);
}
