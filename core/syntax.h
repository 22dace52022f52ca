/* The syntax tree of an expression, and its one parser. docs/expressions.md gives the language. */
#ifndef INTO_CORE_SYNTAX_H
#define INTO_CORE_SYNTAX_H

#include "core/buffer.h"

typedef enum syntax_kind {
    SYNTAX_NULL,
    SYNTAX_BOOL,   /* "true" or "false" */
    SYNTAX_NUMBER, /* as number_scan() reads it */
    SYNTAX_STRING,
    SYNTAX_NAME,    /* bare, perhaps with dots */
    SYNTAX_COLUMN,  /* a name in quotes, or in df[...] */
    SYNTAX_CALL,    /* of a function, an operator, or a method with its object as the first part */
    SYNTAX_KEYWORD, /* a named argument, with its value as the one part */
    SYNTAX_LIST,
    SYNTAX_EACH, /* the variable of a comprehension; its parts are list, value and any condition */
} syntax_kind;

typedef struct syntax {
    syntax_kind kind;
    const char *text; /* has a NUL and BUFFER_PADDING after it */
    size_t size;
    size_t position; /* in characters, from 1 */
    size_t height;
    bool is_doubtful; /* a string in double quotes, which its writer may have meant as a column */
    size_t count;
    struct syntax **parts; /* one may serve several nodes */
    struct syntax *older;
} syntax;

/* Owns the nodes. A zeroed tree is empty and ready. */
typedef struct syntax_tree {
    syntax *newest;
} syntax_tree;

typedef enum syntax_dialect {
    SYNTAX_PYTHON,
    /* That of the command line. It adds SQL's spellings, and takes quotes as SQL does. */
    SYNTAX_COMMAND,
} syntax_dialect;

typedef struct syntax_source {
    const char *text;
    const char *label; /* how messages name it, as "--filter"; NULL for "the expression" */
    syntax_dialect dialect;
    /* For `context.NAME`. It leaves `*out` NULL for an unknown name. May be NULL. */
    status (*look_up)(const void *context, const char *name, syntax_tree *tree, syntax **out,
                      error *err);
    const void *context;
} syntax_source;

/* A mistake is STATUS_USAGE, with its position. Release the tree also after a failure. */
MUST_USE status syntax_parse(const syntax_source *source, syntax_tree *tree, syntax **root,
                             error *err);
void syntax_release(syntax_tree *tree);

/* NULL if there is no memory. */
MUST_USE syntax *syntax_new(syntax_tree *tree, syntax_kind kind, const char *text, size_t size);
MUST_USE status syntax_add(syntax *parent, syntax *part, error *err);

static inline bool syntax_is_literal(const syntax *self) {
    return self->kind <= SYNTAX_STRING;
}

static inline bool syntax_is_call(const syntax *self, const char *name) {
    return self->kind == SYNTAX_CALL && !strcmp(self->text, name);
}

#endif
