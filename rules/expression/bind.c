/* From phrases to terms: names, members and the forms that are more than a call. */
#include "core/predicate.h"
#include "rules/expression/function.h"
#include "rules/expression/zone.h"

/* Evaluation recurses this deep. */
#define LIMIT_HEIGHT 1000

/* Values of other terms may join those of this type, so it promises nothing of nulls and sizes. */
static void drop_promises(field *type) {
    type->required = false;
    type->fixed_size = 0;
    for (size_t i = 0; type->type != TYPE_MAP && i < type->child_count; i++)
        drop_promises(&type->children[i]);
}

status term_new(binder *self, term_evaluator *evaluate, const field *type, term *const *arguments,
                size_t count, term **out) {
    expression *whole = self->whole;
    term *made = memory_new(1, sizeof *made + count * sizeof(term *));
    if (!made)
        return FAIL_MEMORY(self->err);
    *made = (term){evaluate,
                   .arguments = (term **)(made + 1),
                   .count = count,
                   .operand_count = count,
                   .position = self->position,
                   .slot = whole->term_count++,
                   .older = whole->newest};
    whole->newest = made;
    for (size_t i = 0; i < count; i++) {
        made->arguments[i] = arguments[i];
        made->depth = LARGER(made->depth, arguments[i]->depth);
        made->column_name = made->column_name ? made->column_name : arguments[i]->column_name;
    }
    for (size_t i = 0; i < count; i++) {
        TRY(term_deepen(self, made->depth, &made->arguments[i]));
        made->height = LARGER(made->height, made->arguments[i]->height + 1);
    }
    *out = made;
    if (made->height > LIMIT_HEIGHT)
        return FAIL(self->err, STATUS_USAGE, "it is nested too deeply");
    TRY(field_set_type(&made->type, type, self->err));
    drop_promises(&made->type);
    return STATUS_OK;
}

void term_free(term *self) {
    if (self->free_extra)
        self->free_extra(self->extra);
    zone_free(self->zone);
    column_release(&self->constant);
    field_release(&self->type);
    memory_free(self);
}

static status gather_text(column *self, error *err) {
    for (size_t i = 0; i < self->child_count; i++)
        TRY(gather_text(&self->children[i], err));
    return self->cells_only ? column_gather(self, err) : STATUS_OK;
}

static status evaluate_column(const term *self, const frame *rows, term_slot *slot) {
    column *found = &rows->rows->children[self->variant];
    slot->result = found;
    return gather_text(found, rows->err);
}

static status evaluate_member(const term *self, const frame *rows, term_slot *slot) {
    const column *parent;
    TRY(term_evaluate(self->arguments[0], rows, &parent));
    slot->result = &parent->children[self->variant];
    return STATUS_OK;
}

/* Follows a name into the struct `*subject`, or into the table if that is NULL. */
static status follow_name(binder *self, const char *name, term **subject, bool *found) {
    const field *at = *subject ? &(*subject)->type : self->schema;
    buffer path = {0};
    *found = at && at->type == TYPE_STRUCT && field_find_path(at, name, &path);
    status result = buffer_status(&path, self->err);
    for (size_t i = 0; *found && !result && i < path.size / sizeof(size_t); i++) {
        size_t index = ((const size_t *)path.data)[i];
        bool is_column = !*subject;
        at = &at->children[index];
        result = term_new(self, is_column ? evaluate_column : evaluate_member, at, subject,
                          !is_column, subject);
        if (result)
            break;
        (*subject)->variant = (int64_t)index;
        if (is_column)
            (*subject)->column_name = at->name;
    }
    buffer_release(&path);
    return result;
}

/* `x.name` is a member of a struct, one of pandas' accessors, or a function of `x` alone. */
static status bind_attribute(binder *self, const char *name, term **subject, bool *found) {
    static const char *const accessors[] = {"str", "dt", "iloc", "values"};
    if ((*subject)->type.type == TYPE_STRUCT)
        return follow_name(self, name, subject, found);
    *found = true;
    for (size_t i = 0; i < COUNT_OF(accessors); i++)
        if (!strcmp(name, accessors[i]))
            return STATUS_OK;
    *found = !function_check_name(name, &(error){0});
    return *found ? bind_call(self, name, NULL, (term *[]){*subject}, 1, subject) : STATUS_OK;
}

/* Leaves `*out` NULL if it is unknown. It cuts `name` at its dots. */
static status resolve_name(binder *self, char *name, bool is_bare, term **out) {
    bool found;
    *out = NULL;
    for (const variable *each = is_bare ? self->variables : NULL; each; each = each->outer) {
        if (strcmp(each->name, name) != 0)
            continue;
        *out = each->value;
        return STATUS_OK;
    }
    TRY(follow_name(self, name, out, &found));
    char *dot = strrchr(name, '.');
    if (found || !is_bare || !dot)
        return STATUS_OK;
    *dot = 0;
    TRY(resolve_name(self, name, true, out));
    if (*out)
        TRY(bind_attribute(self, dot + 1, out, &found));
    *out = found ? *out : NULL;
    return STATUS_OK;
}

static status refuse_name(binder *self, const phrase *name) {
    size_t least = name->size / 2 + 1;
    if (name->kind == PHRASE_NAME)
        error_hint(self->err, "If it is meant as text, put it in single quotes.");
    for (size_t i = 0; self->schema && i < self->schema->child_count; i++) {
        const char *other = self->schema->children[i].name;
        size_t distance = name_distance(name->text, other);
        if (distance < least)
            error_hint(self->err, "Did you mean '%s'?", excerpt_of(other, strlen(other)).text);
        least = SMALLER(least, distance);
    }
    return REFUSE(self, "there is no such column as '%s'", excerpt_of(name->text, name->size).text);
}

static status bind_name(binder *self, const phrase *from, term **out) {
    size_t dot_count = 0;
    for (size_t i = 0; i < from->size; i++)
        dot_count += from->text[i] == '.';
    char *name = memory_copy_text(from->text);
    if (!name)
        return FAIL_MEMORY(self->err);
    status result =
        resolve_name(self, name, from->kind == PHRASE_NAME && dot_count <= LIMIT_NESTING, out);
    memory_free(name);
    return result || *out ? result : refuse_name(self, from);
}

static void stand_at(binder *self, const phrase *where) {
    if (where->position)
        self->position = where->position;
}

static status bind_first_part(binder *self, const phrase *from, term **out) {
    TRY(bind_phrase(self, from->parts[0], out));
    stand_at(self, from);
    return STATUS_OK;
}

static status bind_member(binder *self, const phrase *from, term **out) {
    const phrase *name = from->parts[1];
    bool found = false;
    TRY(bind_first_part(self, from, out));
    const field *type = &(*out)->type;
    if (phrase_is_call(from, ".") || type->type == TYPE_STRUCT)
        TRY(bind_attribute(self, name->text, out, &found));
    return found ? STATUS_OK
                 : REFUSE(self, "%s has no '%s'", type_excerpt(type).text,
                          excerpt_of(name->text, name->size).text);
}

/* `x in [a, b]` is `x == a or x == b`, and a null is in no list for isin(). */
static status bind_in_list(binder *self, const phrase *from, term **out) {
    const phrase *list = from->parts[1];
    term *subject;
    term *other;
    TRY(bind_first_part(self, from, &subject));
    bool are_literals = phrase_lists_literals(list);
    if (are_literals)
        TRY(bind_membership(self, subject, list, out));
    for (size_t i = 0; !are_literals && i < list->count; i++) {
        TRY(bind_phrase(self, list->parts[i], &other));
        TRY(bind_binary(self, "==", subject, other, i ? &other : out));
        if (i)
            TRY(bind_binary(self, "or", *out, other, out));
    }
    if (phrase_is_call(from, "in"))
        return STATUS_OK;
    static const phrase no = {PHRASE_BOOL, "false", 5};
    TRY(bind_literal(self, &no, &other));
    return bind_binary(self, "coalesce", *out, other, out);
}

static status bind_parts(binder *self, const phrase *from, term **out) {
    term **parts = memory_new(from->count, sizeof(term *));
    status result = parts ? STATUS_OK : FAIL_MEMORY(self->err);
    for (size_t i = 0; !result && i < from->count; i++)
        result = bind_phrase(self, from->parts[i], &parts[i]);
    if (!result) {
        stand_at(self, from);
        result = from->kind == PHRASE_LIST
                     ? bind_list(self, parts, from->count, out)
                     : bind_call(self, from->text, from, parts, from->count, out);
    }
    memory_free(parts);
    return result;
}

static status bind_call_phrase(binder *self, const phrase *from, term **out) {
    phrase *const *parts = from->parts;
    if (from->count == 2 && parts[1]->kind == PHRASE_STRING &&
        (phrase_is_call(from, ".") || phrase_is_call(from, "[]")))
        return bind_member(self, from, out);
    if (from->count == 2 && parts[1]->kind == PHRASE_LIST &&
        (phrase_is_call(from, "in") || phrase_is_call(from, "isin")))
        return bind_in_list(self, from, out);
    if (from->count == 2 && parts[1]->kind == PHRASE_NAME && phrase_is_call(from, "astype"))
        parts[1]->kind = PHRASE_STRING;
    if (from->count != 3 || !phrase_is_call(from, "replace") || !phrase_lists_literals(parts[1]) ||
        !phrase_lists_literals(parts[2]))
        return bind_parts(self, from, out);
    TRY(bind_first_part(self, from, out));
    return bind_replacement(self, *out, parts[1], parts[2], out);
}

status bind_phrase(binder *self, const phrase *from, term **out) {
    /* Chains of comparisons share phrases, so a short text could take very long. */
    if (self->whole->term_count > LIMIT_COLUMNS)
        return FAIL(self->err, STATUS_USAGE, "it has too many parts");
    stand_at(self, from);
    switch (from->kind) {
    case PHRASE_NAME:
    case PHRASE_COLUMN:
        return bind_name(self, from, out);
    case PHRASE_CALL:
        return bind_call_phrase(self, from, out);
    case PHRASE_KEYWORD:
        return bind_phrase(self, from->parts[0], out);
    case PHRASE_LIST:
        return bind_parts(self, from, out);
    case PHRASE_EACH:
        return bind_each(self, from, out);
    default:
        if (!from->is_doubtful || !field_find(self->schema, from->text))
            return bind_literal(self, from, out);
        error_hint(self->err, "Put text in single quotes, and the name of a column in backticks.");
        return REFUSE(self, "\"%s\" may be text or a column",
                      excerpt_of(from->text, from->size).text);
    }
}
