#include "converters/xml/names.h"

#include <libxml/parserInternals.h>

#include "core/utf8.h"

#define EMPTY_NAME "_x_"

/* The size of the escape at `text`, or 0 if there is none. */
static size_t read_escape(const char *text, uint32_t *code) {
    if (text[0] != '_' || text[1] != 'x')
        return 0;
    size_t size = 2;
    for (*code = 0; size < 10 && hex_value(text[size]) >= 0; size++)
        *code = *code * 16 + (uint32_t)hex_value(text[size]);
    bool is_character = *code && *code <= 0x10FFFF && (*code < 0xD800 || *code > 0xDFFF);
    return is_character && size >= 6 && size % 2 == 0 && text[size] == '_' ? size + 1 : 0;
}

/* By the editions before the fifth, which many parsers still follow. */
static bool fits_in_name(int code, bool first) {
    return IS_LETTER(code) || code == '_' ||
           (!first && (IS_DIGIT(code) || code == '.' || code == '-' || IS_COMBINING(code) ||
                       IS_EXTENDER(code)));
}

/* Whatever follows the digits may turn into an escape, and so begin with the closing mark. */
static bool could_start_escape(const char *text) {
    return text[0] == '_' && text[1] == 'x' && strspn(text + 2, "0123456789abcdefABCDEF") >= 4;
}

void xml_append_name(buffer *to, const char *name) {
    bool is_reserved = !strcmp(name, EMPTY_NAME) || !strcmp(name, "xmlns");
    if (!*name)
        buffer_append_text(to, EMPTY_NAME);
    for (const char *at = name; *at;) {
        int size = 4;
        int code = xmlGetUTF8Char((const xmlChar *)at, &size);
        size = LARGER(size, 1);
        if (fits_in_name(code, at == name) && !could_start_escape(at) &&
            !(is_reserved && at == name))
            buffer_append(to, at, (size_t)size);
        else
            buffer_format(to, code > 0xFFFF ? "_x%08X_" : "_x%04X_", (unsigned)code);
        at += size;
    }
}

void xml_append_unescaped_name(buffer *to, const char *name) {
    if (!strcmp(name, EMPTY_NAME))
        return;
    while (*name) {
        char character[4] = {*name};
        uint32_t code = 0;
        size_t size = read_escape(name, &code);
        buffer_append(to, character, size ? (size_t)(utf8_encode(character, code) - character) : 1);
        name += LARGER(size, 1);
    }
}
