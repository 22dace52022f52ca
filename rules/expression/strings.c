/* Functions of strings, with Python's meanings. Lengths and positions count characters. */
#include <math.h>
#include <stdio.h>

#include "core/number_print.h"
#include "core/powers.h"
#include "core/utf8.h"
#include "graph/graph.h"
#include "rules/expression/function.h"
#include "rules/unicode/letter_case.h"

enum {
    AT_START = 1,
    AT_END = 2
};

static bool continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

static size_t character_count(text_span text) {
    return utf8_count(text.data, text.size);
}

/* The offset after that many characters. */
static size_t skip_characters(text_span text, size_t count) {
    size_t at = 0;
    for (; count && at < text.size; count--)
        for (at++; at < text.size && continues_character(text.data[at]);)
            at++;
    return at;
}

static text_span text_after(text_span text, size_t offset) {
    return (text_span){text.data + offset, text.size - offset};
}

static const char *find_text(text_span text, text_span part) {
    return part.size == 1 ? memchr(text.data, *part.data, text.size)
                          : memmem(text.data, text.size, part.data, part.size);
}

static bool is_ascii(text_span text) {
    unsigned char all = 0;
    for (size_t i = 0; i < text.size; i++)
        all |= (unsigned char)text.data[i];
    return !(all & 0x80);
}

static void change_ascii(char *restrict to, const char *from, size_t size, bool to_upper) {
    unsigned char first = to_upper ? 'a' : 'A';
    for (size_t i = 0; i < size; i++)
        to[i] = (char)(from[i] ^ ((unsigned char)(from[i] - first) < 26 ? 32 : 0));
}

static status change_case(const call *self, size_t row) {
    letter_case wanted = (letter_case)self->term->variant;
    text_span text = text_of(self->in[0], row);
    buffer *to = &self->out->values;
    if (wanted == CASE_TITLE || !is_ascii(text)) {
        if (!self->slot->helper &&
            module_symbol("unicode", "unicode_case", (const void **)&self->slot->helper, self->err))
            return self->err->code = STATUS_MISSING;
        ((const letter_case_ops *)self->slot->helper)->convert(text.data, text.size, wanted, to);
    } else if (buffer_reserve(to, text.size)) {
        change_ascii(to->data + to->size, text.data, text.size, wanted == CASE_UPPER);
        change_ascii(to->data + to->size, text.data, wanted == CASE_CAPITAL && text.size, true);
        to->size += text.size;
    }
    return STATUS_OK;
}

static bool change_ascii_case(const call *self) {
    const column *in = self->in[0];
    size_t size = (size_t)column_offsets(in)[self->length];
    if (!is_ascii((text_span){in->values.data, size}) || !buffer_resize(&self->out->values, size))
        return false;
    memcpy(self->out->offsets.data, in->offsets.data, self->out->offsets.size);
    change_ascii(self->out->values.data, in->values.data, size, self->term->variant == CASE_UPPER);
    return true;
}

static status measure(const call *self, size_t row) {
    return put_integer(self, row, (int64_t)character_count(text_of(self->in[0], row)));
}

static status concatenate(const call *self, size_t row) {
    text_span a = text_of(self->in[0], row);
    text_span b = text_of(self->in[1], row);
    buffer *to = &self->out->values;
    if (buffer_reserve(to, a.size + b.size)) {
        copy_padded(copy_padded(to->data + to->size, a.data, a.size), b.data, b.size);
        to->size += a.size + b.size;
    }
    return STATUS_OK;
}

static status put_repeated(const call *self, text_span text, int64_t count) {
    if (count <= 0 || !text.size)
        return STATUS_OK;
    if ((uint64_t)count > LIMIT_COLUMN_BYTES / text.size ||
        !buffer_reserve(&self->out->values, (size_t)count * text.size))
        return FAIL_MEMORY(self->err);
    while (count--)
        put_text(self, text.data, text.size);
    return STATUS_OK;
}

static status repeat(const call *self, size_t row) {
    return put_repeated(self, text_of(self->in[0], row), integers_of(self->in[1])[row]);
}

/* Whether a character is one of the set; without one, whether Python takes it for white space. */
static bool is_among(text_span character, const text_span *set) {
    static const char wide[] =
        "\xC2\x85\u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
        "\u2008\u2009\u200A\u2028\u2029\u202F\u205F\u3000";
    char first = *character.data;
    if (!set && character.size == 1)
        return (first >= 9 && first <= 13) || (first >= 28 && first <= 32);
    return find_text(set ? *set : (text_span){wide, sizeof wide - 1}, character);
}

/* The size of the start of the text whose characters are in the set, or else are not. */
static size_t run_size(text_span text, const text_span *set, bool are_among) {
    size_t at = 0;
    for (size_t size; at < text.size; at += size) {
        size = skip_characters(text_after(text, at), 1);
        if (is_among((text_span){text.data + at, size}, set) != are_among)
            break;
    }
    return at;
}

static status strip(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    text_span given = self->in[1] ? text_of(self->in[1], row) : text;
    const text_span *set = self->in[1] ? &given : NULL;
    if (self->term->variant & AT_START)
        text = text_after(text, run_size(text, set, true));
    while (self->term->variant & AT_END && text.size) {
        size_t last = text.size - 1;
        while (last && continues_character(text.data[last]))
            last--;
        if (!is_among(text_after(text, last), set))
            break;
        text.size = last;
    }
    return put_text(self, text.data, text.size);
}

static status pad(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    text_span fill = text_of(self->in[2], row);
    int64_t width = LARGER(integers_of(self->in[1])[row], 0);
    int64_t missing = LARGER(width - (int64_t)character_count(text), 0);
    int64_t sides = self->term->variant;
    int64_t before = sides == AT_START ? missing
                     : sides == AT_END ? 0
                                       : missing / 2 + (missing & width & 1);
    if (character_count(fill) != 1)
        return FAIL(self->err, STATUS_UNFIT, "the fill must be one character");
    TRY(put_repeated(self, fill, before));
    put_text(self, text.data, text.size);
    return put_repeated(self, fill, missing - before);
}

static status has_part(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    text_span part = text_of(self->in[1], row);
    int64_t where = self->term->variant;
    if (!where || part.size > text.size)
        return put_bool(self, row, find_text(text, part));
    return put_bool(
        self, row,
        !memcmp(text.data + (where == AT_END ? text.size - part.size : 0), part.data, part.size));
}

static status find_position(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    const char *found = find_text(text, text_of(self->in[1], row));
    return put_integer(
        self, row,
        found ? (int64_t)character_count((text_span){text.data, (size_t)(found - text.data)}) : -1);
}

static status count_parts(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    text_span part = text_of(self->in[1], row);
    int64_t count = part.size ? 0 : (int64_t)character_count(text) + 1;
    for (const char *found; part.size && (found = find_text(text, part)); count++)
        text = text_after(text, (size_t)(found - text.data) + part.size);
    return put_integer(self, row, count);
}

/* Empty text is found before each character, and at the end. */
static status replace_parts(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    text_span old = text_of(self->in[1], row);
    text_span new = text_of(self->in[2], row);
    uint64_t left = (uint64_t)integers_of(self->in[3])[row];
    size_t from = 0;
    for (const char *found; left-- && (found = find_text(text_after(text, from), old));) {
        put_text(self, text.data, (size_t)(found - text.data));
        put_text(self, new.data, new.size);
        text = text_after(text, (size_t)(found - text.data) + old.size);
        if (!text.size)
            break;
        from = skip_characters(text, !old.size);
    }
    return put_text(self, text.data, text.size);
}

size_t slice_bound(int64_t bound, size_t length) {
    int64_t at = bound < 0 ? bound + (int64_t)length : bound;
    return at < 0 ? 0 : SMALLER((size_t)at, length);
}

static status slice(const call *self, size_t row) {
    text_span text = text_of(self->in[0], row);
    size_t length = character_count(text);
    size_t start = slice_bound(integers_of(self->in[1])[row], length);
    size_t end = LARGER(slice_bound(integers_of(self->in[2])[row], length), start);
    if (length == text.size)
        return put_text(self, text.data + start, end - start);
    text = text_after(text, skip_characters(text, start));
    return put_text(self, text.data, skip_characters(text, end - start));
}

/* The variant tells that runs of white space part the items, and not the last operand. */
static status split(const call *self, size_t row) {
    bool by_space = self->term->variant;
    text_span text = text_of(self->in[0], row);
    text_span mark = by_space ? text : text_of(self->in[2], row);
    if (!by_space && !mark.size)
        return FAIL(self->err, STATUS_UNFIT, "the separator is empty");
    for (uint64_t left = (uint64_t)integers_of(self->in[1])[row];; left--) {
        text = text_after(text, by_space ? run_size(text, NULL, true) : 0);
        if (by_space && !text.size)
            return STATUS_OK;
        const char *found = !left      ? NULL
                            : by_space ? text.data + run_size(text, NULL, false)
                                       : find_text(text, mark);
        size_t size = found ? (size_t)(found - text.data) : text.size;
        column_append_bytes(self->out->children, text.data, size);
        if (!found)
            return STATUS_OK;
        text = text_after(text, size + (by_space ? 0 : mark.size));
    }
}

static status type_split(binder *self, term *made) {
    made->type.type = TYPE_LIST;
    return field_add(&made->type, "item", 4, TYPE_STRING) ? STATUS_OK : FAIL_MEMORY(self->err);
}

/* Nulls among the items are left out. */
static status join(const call *self, size_t row) {
    text_span mark = text_of(self->in[0], row);
    const column *items = self->in[1]->children;
    const int32_t *offsets = column_offsets(self->in[1]);
    size_t mark_size = 0;
    for (size_t item = (size_t)offsets[row]; item < (size_t)offsets[row + 1]; item++) {
        if (column_is_null(items, item))
            continue;
        text_span text = text_of(items, item);
        put_text(self, mark.data, mark_size);
        put_text(self, text.data, text.size);
        mark_size = mark.size;
    }
    return STATUS_OK;
}

static status check_join(binder *self, term *made) {
    const field *item = made->arguments[1]->type.children;
    if (item->type == TYPE_STRING || item->type == TYPE_NULL)
        return STATUS_OK;
    error_hint(self->err, "Convert them, as in `';'.join(str(v) for v in values)`.");
    return REFUSE(self, "'join' takes strings, not %s", type_excerpt(item).text);
}

/* Prints with `variant` places, at least `factors[0]` wide, and with zeros if `factors[1]` is set.
 */
static status format_float(const call *self, size_t row) {
    const term *about = self->term;
    double value = floats_of(self->in[0])[row];
    int places = (int)about->variant;
    double scaled = places <= 22 ? value * power_of_ten_double(places) : 0;
    /* Away from a tie, the error of the product cannot change how it rounds. */
    if (!about->factors[0] && fabs(scaled) > 1 && fabs(scaled) < 0x1p40 &&
        fabs(scaled - rint(scaled)) < 0.499) {
        char text[2 * PRINTED_BYTES];
        return put_text(self, text, (size_t)(print_decimal(text, llrint(scaled), places) - text));
    }
    buffer_format(&self->out->values, about->factors[1] ? "%0*.*f" : "%*.*f",
                  (int)about->factors[0], places, value);
    return STATUS_OK;
}

/* A double would change the digits of a large integer, and the rounding of a decimal. */
static status format_exact(binder *self, term *subject, long places, const char *padding,
                           long width, term **out) {
    char text[128];
    phrase *body;
    binder inner = *self;
    inner.variables = &(variable){"x", subject};
    snprintf(text, sizeof text, "str(round(x, %ld).astype('decimal(38,%ld)')).%s(%ld)", places,
             places, padding, width);
    TRY(parse_own(self, text, SYNTAX_PYTHON, &body));
    return bind_phrase(&inner, body, out);
}

static status build_format(binder *self, const function *called, term **arguments, size_t count,
                           term **out) {
    const char *format = arguments[1]->literal->text;
    type_id type = arguments[0]->type.type;
    if (!*format || type_is_instant(type))
        return bind_call(self, *format ? "strftime" : "str", NULL, arguments, *format ? 2 : 1, out);
    char *end = (char *)format;
    long width = is_digit(*end) ? strtol(end, &end, 10) : 0;
    long places = *end == '.' && is_digit(end[1]) ? strtol(end + 1, &end, 10) : -1;
    bool is_fixed = !strcmp(end, "f");
    if (width > 100 || places > (type_is_float(type) ? 100 : DECIMAL_DIGITS) ||
        !type_is_number(type) ||
        (!is_fixed && (places >= 0 || !type_is_integer(type) || (*end && strcmp(end, "d") != 0)))) {
        error_hint(self->err, "Numbers take formats such as '.2f', '8.3f' and '05d'.");
        return REFUSE(self, "%s has no format '%s'", type_excerpt(&arguments[0]->type).text,
                      excerpt_of(format, strlen(format)).text);
    }
    places = !is_fixed ? 0 : places < 0 ? 6 : places;
    if (!type_is_float(type))
        return format_exact(self, arguments[0], places, *format == '0' ? "zfill" : "rjust", width,
                            out);
    TRY(term_convert(self, PLAIN_TYPE(TYPE_FLOAT64), &arguments[0]));
    TRY(term_call(self, called, arguments, count, out));
    (*out)->variant = places;
    (*out)->factors[0] = width;
    (*out)->factors[1] = *format == '0';
    return STATUS_OK;
}

#define STRIP(name, sides)                                                                         \
    {name, "sN", 's', strip, sides, .parameters = "x, to_strip=None"}, {                           \
        name, "ss", 's', strip, sides, .parameters = "x, to_strip"                                 \
    }
#define PAD(name, sides)                                                                           \
    { name, "sis", 's', pad, sides, .parameters = "x, width, fillchar=' '" }

const function string_functions[] = {
    {"lower", "s", 's', change_case, CASE_LOWER, change_ascii_case},
    {"upper", "s", 's', change_case, CASE_UPPER, change_ascii_case},
    {"capitalize", "s", 's', change_case, CASE_CAPITAL},
    {"title", "s", 's', change_case, CASE_TITLE},
    {"len", "s", 'i', measure},
    {"+", "ss", 's', concatenate},
    {"*", "si", 's', repeat},
    DEFINED("*", "is", "a, b", "b * a"),
    STRIP("strip", AT_START | AT_END),
    STRIP("lstrip", AT_START),
    STRIP("rstrip", AT_END),
    PAD("rjust", AT_START),
    PAD("ljust", AT_END),
    PAD("center", AT_START | AT_END),
    DEFINED("zfill", "si", "x, width",
            "None if width is None else "
            "x[:1] + x[1:].rjust(width - 1, '0') if x[:1] in ('+', '-') else x.rjust(width, '0')"),
    {"_has", "ss", 'b', has_part},
    DEFINED("in", "ss", "part, x", "_has(x, part)"),
    {"startswith", "ss", 'b', has_part, AT_START},
    {"endswith", "ss", 'b', has_part, AT_END},
    DEFINED("startswith", "sl", "x, parts",
            "None if x is None else any(x.startswith(v) for v in parts)"),
    DEFINED("endswith", "sl", "x, parts",
            "None if x is None else any(x.endswith(v) for v in parts)"),
    DEFINED("removeprefix", "ss", "x, part", "x[len(part):] if x.startswith(part) else x"),
    DEFINED("removesuffix", "ss", "x, part", "x[:len(x) - len(part)] if x.endswith(part) else x"),
    {"find", "ss", 'i', find_position},
    {"count", "ss", 'i', count_parts},
    {"replace", "sssj", 's', replace_parts, .parameters = "x, pat, repl, n=-1"},
    {"_slice", "sii", 's', slice},
    DEFINED("[]|get", "si", "x, i",
            "None if i is None else nullif(x[i:None if i == -1 else i + 1], '')"),
    {"_split", "si", '?', split, true, .prepare = type_split},
    {"_split", "sis", '?', split, .prepare = type_split},
    DEFINED("split", "sNi", "x, sep=None, maxsplit=-1", "_split(x, maxsplit)"),
    DEFINED("split", "ssi", "x, sep, maxsplit=None", "_split(x, coalesce(maxsplit, -1), sep)"),
    {"join", "sl", 's', join, .prepare = check_join},
    DEFINED("join", "ls", "x, sep", "sep.join(x)"),
    {"format", "*S", 's', format_float, .parameters = "x, spec=''", .build = build_format},
    {NULL},
};
