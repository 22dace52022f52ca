/* What the two halves of the parser share: syntax_words.c reads names and literals, and
 * syntax_parse.c joins them. */
#ifndef INTO_CORE_SYNTAX_PARSER_H
#define INTO_CORE_SYNTAX_PARSER_H

#include "core/syntax.h"

typedef struct parser {
    const syntax_source *source;
    syntax_tree *tree;
    const char *at;      /* never at white space */
    const char *counted; /* `characters` lie before it */
    size_t characters;
    const char *test_start; /* where the latest comparison began */
    int depth;
    buffer text; /* of the literal that is being read */
    error *err;
} parser;

static inline bool parser_is_command(const parser *self) {
    return self->source->dialect == SYNTAX_COMMAND;
}

void parser_advance(parser *self, size_t size);
size_t parser_position(parser *self);
/* Whether a keyword or a sign comes next. On the command line, letter case does not matter. */
bool parser_sees(const parser *self, const char *token);
bool parser_take(parser *self, const char *token);
/* The size of the name that comes next; 0 if none does. */
size_t parser_name_size(const parser *self, bool with_dots);

void parser_expected(parser *self, const char *expected);
#define EXPECTED(self, expected) (parser_expected(self, expected), STATUS_USAGE)

/* A phrase at the present position. */
MUST_USE status parser_make(parser *self, phrase_kind kind, const char *text, size_t size,
                            phrase **out);
MUST_USE status parser_attach(parser *self, phrase *parent, phrase *part);
/* Replaces `*subject` by a call with it as the first part. */
MUST_USE status parser_wrap(parser *self, const char *name, size_t position, phrase **subject);

MUST_USE status parse_expression(parser *self, phrase **out);
/* A literal or a name. */
MUST_USE status parse_word(parser *self, phrase **out);

#endif
