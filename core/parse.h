/* Text to values of a type that is already chosen. The text needs BUFFER_PADDING after it. */
#ifndef INTO_CORE_PARSE_H
#define INTO_CORE_PARSE_H

#include "core/column.h"

typedef enum parse_mode {
    PARSE_EXACT, /* only where nothing is lost */
    PARSE_ASKED, /* the user named the type: also 007 for 7, rounding to a float, yes for true */
} parse_mode;

/* Reads a number or time into the type_width() bytes at `slot`, or a boolean into one byte. */
MUST_USE bool value_parse(const field *type, const char *text, size_t size, parse_mode mode,
                          void *slot);
/* Appends a value to a column of any type that is not nested. False, with nothing appended, if
 * the text is no such value. Binary is read as base64. For json, text that is not JSON is taken
 * as a string. */
MUST_USE bool column_append_parsed(column *self, const char *text, size_t size, parse_mode mode);
/* Appends a list, struct or map, given as json_minify() leaves it. False if it is none of the
 * column's type; the column is then fit only to be reset. A lack of memory shows in `scratch`. */
MUST_USE bool column_append_json(column *to, const char *json, size_t size, buffer *scratch);
/* Appends the bytes that the text spells. After a failure some of them may be there. */
MUST_USE bool parse_base64(buffer *to, const char *text, size_t size);
/* Each writes the bytes that the text spells in either letter case: `count` of them, or UUID_BYTES.
 * False if it spells anything else. */
MUST_USE bool parse_hexadecimal(char *to, size_t count, const char *text, size_t size);
MUST_USE bool parse_uuid(char *to, const char *text, size_t size);
/* The failure to give when the text is no value of the type. */
MUST_USE status value_refuse(const field *type, const char *text, size_t size, error *err);

#endif
