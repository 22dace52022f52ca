/* The smallest parts of an expression: signs, names, numbers and strings. */
#include "core/number.h"
#include "core/syntax_parser.h"
#include "core/utf8.h"

void parser_advance(parser *self, size_t size) {
    self->at += size;
    self->at += strspn(self->at, " \t\r\n");
}

size_t parser_position(parser *self) {
    for (; self->counted < self->at; self->counted++)
        self->characters += (*self->counted & 0xC0) != 0x80;
    return self->characters + 1;
}

void parser_expected(parser *self, const char *expected) {
    const syntax_source *source = self->source;
    error_show(self->err, source->text, strlen(source->text));
    if (*self->at)
        error_set(self->err, STATUS_USAGE, "%s should have %s at character %zu, not: %s",
                  source->label, expected, parser_position(self),
                  excerpt_of(self->at, strlen(self->at)).text);
    else
        error_set(self->err, STATUS_USAGE, "%s ends at character %zu, where %s should follow",
                  source->label, parser_position(self), expected);
}

static bool is_word_byte(char c) {
    return is_digit(c) || (unsigned char)(ascii_lower(c) - 'a') < 26 || c == '_' || c & 0x80;
}

size_t parser_name_size(const parser *self, bool with_dots) {
    size_t size = 0;
    while (is_word_byte(self->at[size]) || (with_dots && size && self->at[size] == '.'))
        size++;
    return is_digit(*self->at) ? 0 : size;
}

bool parser_sees(const parser *self, const char *token) {
    if (!is_word_byte(*token))
        return !strncmp(self->at, token, strlen(token));
    size_t size = parser_name_size(self, true);
    return spells(self->at, size, token) &&
           (parser_is_command(self) || !memcmp(self->at, token, size));
}

bool parser_take(parser *self, const char *token) {
    bool found = parser_sees(self, token);
    if (found)
        parser_advance(self, strlen(token));
    return found;
}

status parser_make(parser *self, phrase_kind kind, const char *text, size_t size, phrase **out) {
    TRY(phrase_new(self->tree, kind, text, size, out, self->err));
    (*out)->position = parser_position(self);
    return STATUS_OK;
}

/* Makes a phrase of the text that was gathered, and empties that. */
static status make_gathered(parser *self, phrase_kind kind, phrase **out) {
    const char *text = buffer_text(&self->text);
    size_t size = self->text.size;
    self->text.size = 0;
    TRY(buffer_status(&self->text, self->err));
    if (utf8_valid_size(text, size, SIMD_PORTABLE) < size)
        return EXPECTED(self, "text in UTF-8 that ends");
    return parser_make(self, kind, text, size, out);
}

/* Reads the digits after 0x, 0o or 0b, and gathers the number in decimal. */
static bool gather_based(parser *self, const char **at, int bits) {
    uint64_t value = 0;
    const char *first = *at += 2;
    for (; **at == '_' || (unsigned)hex_value(**at) < 1U << bits; ++*at) {
        if (**at == '_')
            continue;
        if (value >> (64 - bits))
            return false;
        value = value << bits | (uint64_t)hex_value(**at);
    }
    buffer_format(&self->text, "%llu", (unsigned long long)value);
    return *at > first;
}

static bool looks_like_date(const char *text) {
    for (const char *pattern = "0000-00-00"; *pattern; pattern++, text++)
        if (*pattern == '0' ? !is_digit(*text) : *text != '-')
            return false;
    return true;
}

static status parse_number(parser *self, phrase **out) {
    const char *at = self->at;
    if (looks_like_date(at))
        return EXPECTED(self, "the date in single quotes");
    char base = (char)(*at == '0' ? ascii_lower(at[1]) : 0);
    int bits = base == 'x' ? 4 : base == 'o' ? 3 : base == 'b';
    bool valid = !bits || gather_based(self, &at, bits);
    for (; !bits && (is_digit(*at) || *at == '.' || *at == '_' || ascii_lower(*at) == 'e' ||
                     ((*at == '-' || *at == '+') && ascii_lower(at[-1]) == 'e'));
         at++)
        buffer_append(&self->text, at, *at != '_');
    TRY(make_gathered(self, PHRASE_NUMBER, out));
    if (!valid || is_word_byte(*at) || !number_scan((*out)->text, (*out)->size, &(number){0}))
        return EXPECTED(self, "a number");
    parser_advance(self, (size_t)(at - self->at));
    return STATUS_OK;
}

/* An escape that Python does not know keeps its backslash, as patterns expect. */
static status gather_escape(parser *self) {
    static const char letters[] = "\\'\"abfnrtv";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = self->at[1];
    const char *known = strchr(letters, letter);
    bool is_octal = letter >= '0' && letter <= '7';
    int digits = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (!digits) {
        buffer_append(&self->text, known ? meanings + (known - letters) : self->at,
                      known ? 1 : 2 * (letter != '\n'));
        self->at += 2;
        return STATUS_OK;
    }
    const char *at = self->at + 2 - is_octal;
    uint32_t base = is_octal ? 8 : 16;
    uint32_t code = 0;
    for (; digits && (uint32_t)hex_value(*at) < base; digits--)
        code = code * base + (uint32_t)hex_value(*at++);
    if ((digits && !is_octal) || code > 0x10FFFF || code >> 11 == 0xD800 >> 11)
        return EXPECTED(self, "the code of a character");
    char bytes[4];
    buffer_append(&self->text, bytes, (size_t)(utf8_encode(bytes, code) - bytes));
    self->at = at;
    return STATUS_OK;
}

typedef struct quoting {
    char mark[4];
    bool is_raw;
    bool is_format;
    bool doubles; /* as in SQL: a doubled quote stands for itself, and a backslash too */
} quoting;

/* Gathers up to the closing quote, or to the brace that opens a field of a format. */
static status gather_quoted(parser *self, const quoting *how) {
    for (;;) {
        const char *at = self->at;
        if (!*at)
            return EXPECTED(self, "a closing quote");
        bool closes = !strncmp(at, how->mark, strlen(how->mark));
        bool is_brace = how->is_format && (*at == '{' || *at == '}');
        bool is_doubled = at[1] == *at && (is_brace || (closes && how->doubles));
        bool escapes = *at == '\\' && at[1] && !how->doubles;
        if ((closes || is_brace) && !is_doubled)
            return STATUS_OK;
        if (escapes && !how->is_raw) {
            TRY(gather_escape(self));
            continue;
        }
        buffer_append(&self->text, at, 1 + (size_t)escapes);
        self->at += 1 + (escapes || is_doubled);
    }
}

/* Reads `{value:format}` as a call of format(). */
static status parse_field(parser *self, phrase **out) {
    size_t position = parser_position(self);
    if (!parser_take(self, "{"))
        return EXPECTED(self, "'}}'");
    TRY(parse_expression(self, out));
    TRY(parser_wrap(self, "format", position, out));
    const char *format = self->at + (*self->at == ':');
    size_t size = format > self->at ? strcspn(format, "{}'\"") : 0;
    phrase *part;
    TRY(parser_make(self, PHRASE_STRING, format, size, &part));
    self->at = format + size;
    if (*self->at != '}')
        return EXPECTED(self, "'}'");
    self->at++;
    return parser_attach(self, *out, part);
}

static status join_text(parser *self, phrase **whole, phrase *part) {
    if (!*whole) {
        *whole = part;
        return STATUS_OK;
    }
    TRY(parser_wrap(self, "+", part->position, whole));
    return parser_attach(self, *whole, part);
}

/* The size of the prefix of a string, as in r'a'; -1 if no string comes next. */
static int prefix_size(const parser *self) {
    size_t size = strspn(self->at, "rfuRFU");
    char quote = self->at[size];
    return size <= 2 && (quote == '\'' || quote == '"' || (quote == '`' && !size)) ? (int)size : -1;
}

static status parse_quoted(parser *self, phrase **out) {
    int prefix = prefix_size(self);
    const char *quote = self->at + prefix;
    quoting how = {{*quote}, .doubles = !prefix && (parser_is_command(self) || *quote == '`')};
    for (int i = 0; i < prefix; i++) {
        how.is_raw |= ascii_lower(self->at[i]) == 'r';
        how.is_format |= ascii_lower(self->at[i]) == 'f';
    }
    if (!how.doubles && quote[1] == *quote && quote[2] == *quote)
        memset(how.mark, *quote, 3);
    size_t position = parser_position(self);
    self->at = quote + strlen(how.mark);
    for (;;) {
        phrase *part;
        TRY(gather_quoted(self, &how));
        TRY(make_gathered(self, PHRASE_STRING, &part));
        part->position = position;
        TRY(join_text(self, out, part));
        if (*self->at == *quote)
            break;
        TRY(parse_field(self, &part));
        TRY(join_text(self, out, part));
    }
    parser_advance(self, strlen(how.mark));
    return STATUS_OK;
}

static bool sees_comparison(const parser *self) {
    return (*self->at && strchr("=!<>", *self->at)) || parser_sees(self, "is") ||
           parser_sees(self, "in") || parser_sees(self, "not");
}

/* On the command line, double quotes name a column where it is the subject of a comparison. */
static status parse_string(parser *self, phrase **out) {
    const char *start = self->at;
    bool may_name = *start == '"' && parser_is_command(self);
    *out = NULL;
    TRY(parse_quoted(self, out));
    if (*start == '`' || (may_name && start == self->test_start && sees_comparison(self)))
        (*out)->kind = PHRASE_COLUMN;
    else
        (*out)->is_doubtful = may_name;
    while (*start != '`' && !parser_is_command(self) && prefix_size(self) >= 0 && *self->at != '`')
        TRY(parse_quoted(self, out));
    return STATUS_OK;
}

/* Reads the `.name` or `['name']` after `df` or `context`. */
static status parse_key(parser *self, phrase **out) {
    if (parser_take(self, ".")) {
        size_t size = parser_name_size(self, false);
        TRY(parser_make(self, PHRASE_STRING, self->at, size, out));
        parser_advance(self, size);
        return size ? STATUS_OK : EXPECTED(self, "a name");
    }
    parser_advance(self, 1);
    parser before = *self;
    TRY(parse_expression(self, out));
    if ((*out)->kind != PHRASE_STRING)
        return EXPECTED(&before, "a name in quotes");
    return parser_take(self, "]") ? STATUS_OK : EXPECTED(self, "']'");
}

/* Takes `df` or `context`, if a key follows. */
static bool take_owner(parser *self, const char *name, bool allows_dot) {
    size_t size = strlen(name);
    if (strncmp(self->at, name, size) != 0)
        return false;
    char next = self->at[size + strspn(self->at + size, " ")];
    bool found = next == '[' || (allows_dot && next == '.');
    if (found)
        parser_advance(self, size);
    return found;
}

static status parse_context(parser *self, size_t position, phrase **out) {
    const syntax_source *source = self->source;
    phrase *key;
    TRY(parse_key(self, &key));
    status result = source->look_up(source->context, key->text, self->tree, out, self->err);
    if (result)
        syntax_blame(source, position, self->err);
    else
        (*out)->position = position;
    return result;
}

static status parse_name(parser *self, phrase **out) {
    size_t position = parser_position(self);
    if (self->source->look_up && take_owner(self, "context", true))
        return parse_context(self, position, out);
    if (take_owner(self, "df", !parser_is_command(self))) {
        TRY(parse_key(self, out));
        (*out)->kind = PHRASE_COLUMN;
        (*out)->position = position;
        return STATUS_OK;
    }
    size_t size = parser_name_size(self, true);
    if (!size)
        return EXPECTED(self, "the name of a column, or a value");
    /* The last part of a name that is called is a method. */
    const char *dot = memrchr(self->at, '.', size);
    if (dot && self->at[size + strspn(self->at + size, " ")] == '(')
        size = (size_t)(dot - self->at);
    TRY(parser_make(self, PHRASE_NAME, self->at, size, out));
    parser_advance(self, size);
    return STATUS_OK;
}

status parse_word(parser *self, phrase **out) {
    if (is_digit(*self->at) || (*self->at == '.' && is_digit(self->at[1])))
        return parse_number(self, out);
    if (prefix_size(self) >= 0)
        return parse_string(self, out);
    bool is_null = (parser_sees(self, "None") && !memcmp(self->at, "None", 4)) ||
                   (parser_is_command(self) && parser_sees(self, "null"));
    const char *word = is_null                      ? "null"
                       : parser_sees(self, "True")  ? "true"
                       : parser_sees(self, "False") ? "false"
                                                    : NULL;
    if (!word)
        return parse_name(self, out);
    TRY(parser_make(self, is_null ? PHRASE_NULL : PHRASE_BOOL, word, strlen(word), out));
    parser_advance(self, strlen(word));
    return STATUS_OK;
}
