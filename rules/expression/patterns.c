/* Functions of regular expressions, which are literals in Python's spelling. */
#include "core/regex.h"
#include "graph/graph.h"
#include "rules/expression/function.h"

typedef struct pattern {
    const regex_ops *ops;
    regex *compiled;
    buffer pieces; /* of a replacement */
    buffer text;
} pattern;

/* A piece of a replacement: a group, and then text up to an offset. */
typedef struct replacement_piece {
    size_t group; /* REGEX_UNSET for none */
    size_t text_end;
} replacement_piece;

enum {
    ANYWHERE,
    FROM_START,
    WHOLE
};

static void free_pattern(void *extra) {
    pattern *self = extra;
    if (!self)
        return;
    if (self->ops)
        self->ops->free(self->compiled);
    buffer_release(&self->pieces);
    buffer_release(&self->text);
    memory_free(self);
}

/* PCRE2 spells `\Z` and `\uXXXX` otherwise than Python. */
static void append_pattern(buffer *to, const phrase *given, bool is_literal) {
    for (const char *at = given->text; at < given->text + given->size; at++) {
        size_t digits = *at != '\\' ? 0 : at[1] == 'u' ? 4 : at[1] == 'U' ? 8 : 0;
        if (!*at || (is_literal && !(*at & 0x80))) {
            buffer_format(to, "\\x%02x", *at);
        } else if (digits && strspn(at + 2, "0123456789abcdefABCDEF") >= digits) {
            buffer_format(to, "\\x{%.*s}", (int)digits, at + 2);
            at += digits + 1;
        } else if (*at == '\\' && at[1]) {
            buffer_format(to, "\\%c", at[1] == 'Z' ? 'z' : at[1]);
            at++;
        } else {
            buffer_append_byte(to, *at);
        }
    }
}

static status compile(const phrase *given, int64_t extent, bool heeds_case, bool is_literal,
                      pattern **out, error *err) {
    pattern *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    if (module_symbol("regex", "pcre_regex", (const void **)&self->ops, err))
        return err->code = STATUS_MISSING;
    buffer *text = &self->text;
    buffer_format(text, "(*UCP)%s%s", heeds_case ? "" : "(?i)", extent ? "\\A(?:" : "");
    append_pattern(text, given, is_literal);
    buffer_append_text(text, extent == WHOLE ? ")\\z" : extent ? ")" : "");
    const char *whole = buffer_text(text);
    text->size = 0;
    TRY(buffer_status(text, err));
    return self->ops->compile(whole, &self->compiled, err);
}

static status compile_for(binder *self, term *made, bool heeds_case, bool is_literal) {
    made->free_extra = free_pattern;
    return compile(term_literal(made, 1), made->variant, heeds_case, is_literal,
                   (pattern **)&made->extra, self->err);
}

status pattern_count_groups(const char *text, size_t *count, error *err) {
    pattern *made;
    status result =
        compile(&(phrase){PHRASE_STRING, text, strlen(text)}, ANYWHERE, true, false, &made, err);
    if (!result)
        *count = made->ops->group_count(made->compiled);
    free_pattern(made);
    return result;
}

static status find_match(const call *self, text_span text, size_t from, const regex_span **groups) {
    const pattern *known = self->term->extra;
    self->slot->free_helper = (void (*)(void *))known->ops->matcher_free;
    return known->ops->match(known->compiled, (regex_matcher **)&self->slot->helper, text.data,
                             text.size, from, groups, self->err);
}

static void put_group(const call *self, text_span text, regex_span group) {
    if (group.start < group.end)
        put_text(self, text.data + group.start, group.end - group.start);
}

static status search(const call *self, size_t row) {
    const regex_span *groups;
    TRY(find_match(self, text_of(self->in[0], row), 0, &groups));
    return put_bool(self, row, groups);
}

static status prepare_search(binder *self, term *made) {
    return compile_for(self, made, term_flag(made, 2), made->count > 3 && !term_flag(made, 3));
}

static status extract(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    const regex_span *groups;
    TRY(find_match(self, text, 0, &groups));
    if (!groups || groups[self->term->variant].start == REGEX_UNSET)
        return put_null(self, row);
    put_group(self, text, groups[self->term->variant]);
    return STATUS_OK;
}

static status prepare_extract(binder *self, term *made) {
    TRY(compile_for(self, made, true, false));
    const pattern *known = made->extra;
    made->variant = term_integer(made, 2);
    return (uint64_t)made->variant <= known->ops->group_count(known->compiled)
               ? STATUS_OK
               : REFUSE(self, "the pattern has no group %lld", (long long)made->variant);
}

static void put_replacement(const call *self, text_span text, const regex_span *groups) {
    const pattern *known = self->term->extra;
    const replacement_piece *pieces = (const replacement_piece *)known->pieces.data;
    for (size_t i = 0, done = 0; i < known->pieces.size / sizeof *pieces;
         done = pieces[i++].text_end) {
        if (pieces[i].group != REGEX_UNSET)
            put_group(self, text, groups[pieces[i].group]);
        put_text(self, known->text.data + done, pieces[i].text_end - done);
    }
}

static status substitute(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    size_t done = 0;
    for (size_t from = 0; from <= text.size;) {
        const regex_span *groups;
        TRY(find_match(self, text, from, &groups));
        if (!groups)
            break;
        put_group(self, text, (regex_span){done, groups->start});
        put_replacement(self, text, groups);
        /* After an empty match, the search goes on from the next character. */
        bool is_empty = groups->end <= LARGER(groups->start, from);
        done = LARGER(groups->end, from);
        for (from = done + is_empty; from < text.size && (text.data[from] & 0xC0) == 0x80;)
            from++;
    }
    return put_text(self, text.data + done, text.size - done);
}

/* By number or name; REGEX_UNSET if there is none. */
static size_t find_group(const pattern *self, const char *name, size_t size) {
    size_t count = self->ops->group_count(self->compiled);
    char *end;
    size_t number = strtoul(name, &end, 10);
    if (is_digit(*name) && end == name + size)
        return number <= count ? number : REGEX_UNSET;
    for (number = 1; number <= count; number++) {
        const char *own = self->ops->group_name(self->compiled, number);
        if (own && strlen(own) == size && !memcmp(own, name, size))
            return number;
    }
    return REGEX_UNSET;
}

/* The size of a reference to a group: `\1`, `\g<name>`, `$1`, `$name` or `${name}`. Else 0. */
static size_t read_reference(const pattern *self, const char *at, size_t *group) {
    static const char word[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    bool is_bracketed = !strncmp(at, "\\g<", 3) || !strncmp(at, "${", 2);
    if (!is_bracketed && *at != '$' && (*at != '\\' || !is_digit(at[1])))
        return 0;
    const char *name = at + (!is_bracketed ? 1 : *at == '$' ? 2 : 3);
    size_t size = strspn(name, is_digit(*name) ? "0123456789" : word);
    *group = find_group(self, name, size);
    if (is_bracketed && name[size] != (*at == '$' ? '}' : '>'))
        *group = REGEX_UNSET;
    /* A dollar sign that names no group is just that. */
    return *at == '$' && *group == REGEX_UNSET ? 0 : (size_t)(name - at) + size + is_bracketed;
}

static status prepare_substitution(binder *self, term *made) {
    static const char letters[] = "\\abfnrtv";
    static const char meanings[] = "\\\a\b\f\n\r\t\v";
    TRY(compile_for(self, made, true, !term_flag(made, 3)));
    pattern *known = made->extra;
    const phrase *given = term_literal(made, 2);
    replacement_piece piece = {REGEX_UNSET};
    for (const char *at = given->text; at < given->text + given->size;) {
        size_t group = REGEX_UNSET;
        size_t size = term_flag(made, 3) ? read_reference(known, at, &group) : 0;
        const char *escape =
            term_flag(made, 3) && *at == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
        if (size && group == REGEX_UNSET)
            return REFUSE(self, "the pattern has no group %s", excerpt_of(at, size).text);
        if (size) {
            buffer_append(&known->pieces, &piece, sizeof piece);
            piece.group = group;
        } else {
            buffer_append(&known->text, escape ? meanings + (escape - letters) : at, 1);
            piece.text_end++;
        }
        at += size ? size : escape ? 2 : 1;
    }
    buffer_append(&known->pieces, &piece, sizeof piece);
    TRY(buffer_status(&known->text, self->err));
    return buffer_status(&known->pieces, self->err);
}

#define SEARCH(name, extent)                                                                       \
    {                                                                                              \
        name, "sSB", 'b', search, extent, .prepare = prepare_search,                               \
                                          .parameters = "x, pat, case=True"                        \
    }

const function pattern_functions[] = {
    {"_search", "sSBB", 'b', search, .prepare = prepare_search},
    DEFINED("contains", "sSBbB", "x, pat, case=True, na=None, regex=True",
            "coalesce(_search(x, pat, case, regex), na)"),
    SEARCH("match", FROM_START),
    SEARCH("fullmatch", WHOLE),
    {"extract", "sSI", 's', extract, .prepare = prepare_extract, .parameters = "x, pat, group=1"},
    {"replace", "sSSB", 's', substitute, .prepare = prepare_substitution,
     .parameters = "x, pat, repl, regex"},
    DEFINED("isdigit|isdecimal", "s", "x", "x.fullmatch(r'\\d+')"),
    DEFINED("isalpha", "s", "x", "x.fullmatch(r'\\p{L}+')"),
    DEFINED("isalnum", "s", "x", "x.fullmatch(r'[\\p{L}\\p{N}]+')"),
    DEFINED("isspace", "s", "x", "x != '' and x.strip() == ''"),
    DEFINED("islower", "s", "x", "x == x.lower() and x != x.upper()"),
    DEFINED("isupper", "s", "x", "x == x.upper() and x != x.lower()"),
    {NULL},
};
