/* utf8proc maps one character to one. Unicode's longer mappings follow from its case folding. */
#include "rules/unicode/letter_case.h"

#include <utf8proc.h>

#include "core/utf8.h"

enum {
    DOTTED_CAPITAL_I = 0x130,
    CAPITAL_SIGMA = 0x3A3,
    FINAL_SIGMA = 0x3C2,
    IOTA = 0x3B9,
    IOTA_BELOW = 0x345
};

static void append_character(buffer *to, int32_t code) {
    char bytes[4];
    buffer_append(to, bytes, (size_t)(utf8_encode(bytes, (uint32_t)code) - bytes));
}

static size_t read_character(const char *text, size_t size, int32_t *code) {
    utf8proc_ssize_t taken = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)size, code);
    *code = taken > 0 ? *code : '?';
    return taken > 0 ? (size_t)taken : 1;
}

static bool is_cased(int32_t code) {
    utf8proc_category_t kind = utf8proc_category(code);
    return (kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LT) ||
           utf8proc_tolower(code) != utf8proc_toupper(code);
}

/* Marks and the like, which neither end a word nor belong to its letters. */
static bool is_ignorable(int32_t code) {
    utf8proc_category_t kind = utf8proc_category(code);
    return kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_ME ||
           kind == UTF8PROC_CATEGORY_CF || kind == UTF8PROC_CATEGORY_LM ||
           kind == UTF8PROC_CATEGORY_SK || code == '\'' || code == '.' || code == ':' ||
           code == 0x2019;
}

static bool ends_word(const char *text, size_t size) {
    int32_t code = '.';
    for (size_t at = 0; at < size && is_ignorable(code);)
        at += read_character(text + at, size - at, &code);
    return is_ignorable(code) || !is_cased(code);
}

static void append_raised(buffer *to, int32_t code, bool is_title) {
    int32_t folded[4];
    utf8proc_ssize_t count =
        utf8proc_decompose_char(code, folded, COUNT_OF(folded), UTF8PROC_CASEFOLD, &(int){0});
    bool has_iota = count > 1 && count < 4 && folded[count - 1] == IOTA;
    if (count < 2 || count > 3 || utf8proc_category(code) == UTF8PROC_CATEGORY_LU ||
        (is_title && has_iota &&
         (utf8proc_totitle(code) != code || utf8proc_tolower(code) != code))) {
        append_character(to, is_title ? utf8proc_totitle(code) : utf8proc_toupper(code));
        return;
    }
    if (is_title && has_iota)
        folded[count - 1] = IOTA_BELOW;
    bool raises = true;
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        append_character(to, raises ? utf8proc_toupper(folded[i]) : folded[i]);
        raises &= !is_title || !is_cased(folded[i]);
    }
}

/* Whether the nearest character before `at` that is not ignorable is a letter. */
static bool follows_word(const char *text, size_t at) {
    int32_t code = '.';
    for (size_t end = at; at && is_ignorable(code); end = at) {
        while (--at && (text[at] & 0xC0) == 0x80) {
        }
        read_character(text + at, end - at, &code);
    }
    return !is_ignorable(code) && is_cased(code);
}

/* Returns the size of the run of ASCII that the text starts with. */
static size_t convert_ascii(const char *text, size_t size, bool raises, buffer *to) {
    unsigned char first = raises ? 'a' : 'A';
    size_t count = 0;
    if (!buffer_reserve(to, size))
        return size;
    for (char *out = to->data + to->size; count < size && !(text[count] & 0x80); count++)
        out[count] = (char)(text[count] ^ ((unsigned char)(text[count] - first) < 26) << 5);
    to->size += count;
    return count;
}

static void convert(const char *text, size_t size, letter_case wanted, buffer *to) {
    bool starts = wanted == CASE_CAPITAL || wanted == CASE_TITLE;
    for (size_t at = 0, end; at < size; at = end) {
        int32_t code;
        if (!starts && wanted != CASE_TITLE && !(text[at] & 0x80)) {
            end = at + convert_ascii(text + at, size - at, wanted == CASE_UPPER, to);
            continue;
        }
        end = at + read_character(text + at, size - at, &code);
        if (starts || wanted == CASE_UPPER)
            append_raised(to, code, starts);
        else if (code == DOTTED_CAPITAL_I)
            buffer_append_text(to, "i\xCC\x87");
        else if (code == CAPITAL_SIGMA && follows_word(text, at) &&
                 ends_word(text + end, size - end))
            append_character(to, FINAL_SIGMA);
        else
            append_character(to, utf8proc_tolower(code));
        starts = wanted == CASE_TITLE && !is_cased(code);
    }
}

const letter_case_ops unicode_case = {convert};
