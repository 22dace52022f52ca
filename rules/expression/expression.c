#include "core/number.h"
#include "core/predicate.h"
#include "rules/expression/function.h"
#include "rules/rule.h"

static status phrase_of_setting(const setting *value, syntax_tree *tree, phrase **out, error *err) {
    const char *text = value->text ? value->text : "null";
    if (value->kind > SETTING_TEXT)
        return FAIL(err, STATUS_USAGE, "a list or map of the context cannot be used here");
    static const phrase_kind kinds[] = {PHRASE_NULL,   PHRASE_BOOL,   PHRASE_NUMBER,
                                        PHRASE_NUMBER, PHRASE_STRING, PHRASE_STRING};
    TRY(phrase_new(tree, kinds[value->kind], text, strlen(text), out, err));
    phrase *word = *out;
    if (word->kind != PHRASE_NUMBER || number_scan(word->text, word->size, &(number){0}))
        return STATUS_OK;
    /* No literal spells NaN or infinity. */
    word->kind = PHRASE_STRING;
    TRY(phrase_new(tree, PHRASE_CALL, "float", 5, out, err));
    return phrase_add(*out, word, err);
}

/* Of several values under one name, the last counts. */
static status look_up(const void *context, const char *name, syntax_tree *tree, phrase **out,
                      error *err) {
    const setting *map = context;
    for (size_t i = map ? map->count : 0; i-- > 0;)
        if (!strcmp(map->items[i].name, name))
            return phrase_of_setting(&map->items[i], tree, out, err);
    return FAIL(err, STATUS_USAGE, "the context has no '%s'", excerpt_of(name, strlen(name)).text);
}

static syntax_source syntax_of(const expression_source *source) {
    bool has_context =
        (source->context && source->context->count) || source->dialect == SYNTAX_PYTHON;
    return (syntax_source){source->text, source->label ? source->label : "the expression",
                           source->dialect, has_context ? look_up : NULL, source->context};
}

static status parse_checked(const syntax_source *syntax, syntax_tree *tree, phrase **root,
                            error *err) {
    TRY(syntax_parse(syntax, tree, root, err));
    for (const phrase *each = tree->newest; each; each = each->older) {
        if (each->kind != PHRASE_CALL || !function_check_name(each->text, err))
            continue;
        syntax_blame(syntax, each->position, err);
        return STATUS_USAGE;
    }
    return STATUS_OK;
}

static status add_needed(void *need, const char *name, error *err) {
    return need ? column_need_add(need, name, err) : STATUS_OK;
}

status expression_need(const expression_source *source, column_need *need, error *err) {
    syntax_source syntax = syntax_of(source);
    syntax_tree tree = {0};
    phrase *root;
    status result = parse_checked(&syntax, &tree, &root, err);
    if (!result)
        result = syntax_visit_names(&tree, add_needed, need, err);
    syntax_release(&tree);
    return result;
}

status expression_check(const expression_source *source, error *err) {
    return expression_need(source, NULL, err);
}

status expression_print_tests(const expression_source *source, buffer *to, error *err) {
    syntax_source syntax = syntax_of(source);
    predicate tests = {0};
    syntax_tree tree = {0};
    phrase *root;
    status result = syntax_parse(&syntax, &tree, &root, err);
    if (!result)
        result = predicate_derive(root, &tests, err);
    if (!result)
        predicate_print(&tests, to);
    predicate_release(&tests);
    syntax_release(&tree);
    return result ? result : buffer_status(to, err);
}

static status bind_text(binder *self, term **out) {
    expression *whole = self->whole;
    phrase *root;
    TRY(parse_checked(&whole->syntax, &whole->tree, &root, self->err));
    TRY(bind_phrase(self, root, out));
    self->position = root->position;
    const field *type = &(*out)->type;
    if (!whole->source.is_condition)
        return STATUS_OK;
    if (type->type <= TYPE_BOOL || type->is_blank)
        return term_convert(self, PLAIN_TYPE(TYPE_BOOL), out);
    error_hint(self->err, "Compare it with something, as in `a > 3`.");
    return REFUSE(self, "it must be true or false, but is %s", type_excerpt(type).text);
}

static status bind_whole(binder *self) {
    expression *whole = self->whole;
    const expression_source *source = &whole->source;
    if (source->text)
        TRY(bind_text(self, &whole->root));
    self->position = 0;
    if (source->formula) {
        phrase *root;
        binder outer = *self;
        outer.variables = &(variable){"it", whole->root};
        TRY(parse_own(self, source->formula, SYNTAX_COMMAND, &root));
        TRY(bind_phrase(&outer, root, &whole->root));
    }
    const term *unconverted = whole->root;
    if (source->type_name)
        TRY(term_convert_to_named(self, source->type_name, &whole->root));
    if (whole->root && whole->root != unconverted)
        whole->root->is_lenient = source->is_lenient;
    return STATUS_OK;
}

status expression_new(const expression_source *source, const field *schema, job *owner,
                      expression **out, error *err) {
    expression *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (expression){*source, syntax_of(source), .job = owner};
    binder work = {self, schema, .err = err};
    status result = bind_whole(&work);
    if (result && result != STATUS_LIMIT && work.position)
        syntax_blame(&self->syntax, work.position, err);
    else if (result && source->column_name)
        error_at_column(err, source->column_name);
    return result;
}

const field *expression_type(const expression *self) {
    return &self->root->type;
}

void expression_free(expression *self) {
    if (!self)
        return;
    while (self->newest) {
        term *gone = self->newest;
        self->newest = gone->older;
        term_free(gone);
    }
    syntax_release(&self->tree);
    memory_free(self);
}
