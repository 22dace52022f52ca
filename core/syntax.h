/* The syntax tree of an expression, and its one parser. docs/expressions.md gives the language. */
#ifndef INTO_CORE_SYNTAX_H
#define INTO_CORE_SYNTAX_H

#include "core/buffer.h"

typedef enum phrase_kind {
    PHRASE_NULL,
    PHRASE_BOOL,   /* "true" or "false" */
    PHRASE_NUMBER, /* as number_scan() reads it */
    PHRASE_STRING,
    PHRASE_NAME,   /* bare, perhaps with dots */
    PHRASE_COLUMN, /* a name in quotes, or in df[...] */
    /* Of a function, or of a method with its object as the first part. Operators are called by
     * Python's signs and words, and by "if" (condition, then, else), "is null", "[]", "[:]" and
     * ".". `!=`, `not in` and `is not` are a "not" around their opposites. */
    PHRASE_CALL,
    PHRASE_KEYWORD, /* a named argument, with its value as the one part */
    PHRASE_LIST,
    PHRASE_EACH, /* the variable of a comprehension; its parts are list, value and any condition */
} phrase_kind;

typedef struct phrase {
    phrase_kind kind;
    const char *text; /* has a NUL and BUFFER_PADDING after it */
    size_t size;
    size_t position; /* in characters, from 1 */
    size_t height;
    bool is_doubtful; /* a string in double quotes, which its writer may have meant as a column */
    size_t count;
    struct phrase **parts; /* one may serve several phrases */
    struct phrase *older;
} phrase;

/* Owns the phrases. A zeroed tree is empty and ready. */
typedef struct syntax_tree {
    phrase *newest;
} syntax_tree;

typedef enum syntax_dialect {
    SYNTAX_PYTHON,
    /* That of the command line. It adds SQL's spellings, and takes quotes as SQL does. */
    SYNTAX_COMMAND,
} syntax_dialect;

typedef struct syntax_source {
    const char *text;
    const char *label; /* how messages name it, as "--filter" */
    syntax_dialect dialect;
    /* Makes the phrase for `context.NAME`. May be NULL. */
    status (*look_up)(const void *context, const char *name, syntax_tree *tree, phrase **out,
                      error *err);
    const void *context;
} syntax_source;

/* A mistake is STATUS_USAGE, with its position. Release the tree also after a failure. */
MUST_USE status syntax_parse(const syntax_source *source, syntax_tree *tree, phrase **root,
                             error *err);
void syntax_release(syntax_tree *tree);
/* Puts the label and the position before the cause of a failure, and shows the text. */
void syntax_blame(const syntax_source *source, size_t position, error *err);

typedef status name_visitor(void *context, const char *name, error *err);
/* Visits each name that may stand for a column: for `a.b`, both that and `a`. */
MUST_USE status syntax_visit_names(const syntax_tree *tree, name_visitor *visit, void *context,
                                   error *err);

MUST_USE status phrase_new(syntax_tree *tree, phrase_kind kind, const char *text, size_t size,
                           phrase **out, error *err);
MUST_USE status phrase_add(phrase *parent, phrase *part, error *err);

static inline bool phrase_is_literal(const phrase *self) {
    return self->kind <= PHRASE_STRING;
}

static inline bool phrase_is_name(const phrase *self) {
    return self->kind == PHRASE_NAME || self->kind == PHRASE_COLUMN;
}

static inline bool phrase_is_call(const phrase *self, const char *name) {
    return self->kind == PHRASE_CALL && !strcmp(self->text, name);
}

/* Whether it is a list of nothing but literals. */
bool phrase_lists_literals(const phrase *self);

#endif
