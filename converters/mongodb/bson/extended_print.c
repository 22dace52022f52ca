#include <math.h>

#include "converters/mongodb/bson/decimal128.h"
#include "converters/mongodb/bson/extended.h"
#include "core/json_text.h"
#include "core/moment.h"
#include "core/number_print.h"
#include "core/print.h"

#define YEAR_10000_MILLISECONDS 253402300800000

static void print_string(buffer *to, const char *lead, const char *string) {
    buffer_append_text(to, lead);
    json_append_string(to, string + 4, load_32(string) - 1);
}

/* `{"keyword":"text"}`, or the bare text without a keyword. */
static void print_wrapped(buffer *to, const char *keyword, const char *text, const char *end) {
    if (keyword)
        buffer_format(to, "{\"%s\":\"%.*s\"}", keyword, (int)(end - text), text);
    else
        buffer_append(to, text, (size_t)(end - text));
}

static void print_object_id(buffer *to, const char *bytes) {
    buffer_append_text(to, "{\"$oid\":\"");
    object_id_print(to, bytes);
    buffer_append_text(to, "\"}");
}

static void print_container(buffer *to, const char *document, bool is_array, bool canonical) {
    buffer_append_byte(to, is_array ? '[' : '{');
    element each;
    const char *end = document_end(document);
    for (const char *at = document + 4; at < end && (at = element_read(at, end, &each));) {
        if (!is_array) {
            json_append_string(to, each.name, each.name_size);
            buffer_append_byte(to, ':');
        }
        extended_print(to, &each, canonical);
        if (at < end)
            buffer_append_byte(to, ',');
    }
    buffer_append_byte(to, is_array ? ']' : '}');
}

static void print_date_value(buffer *to, int64_t milliseconds, bool canonical) {
    char text[2 * PRINTED_BYTES];
    if (!canonical && milliseconds >= 0 && milliseconds < YEAR_10000_MILLISECONDS) {
        print_wrapped(to, "$date", text,
                      print_timestamp(text, milliseconds, UNIT_MILLISECOND, true, &(day_cache){0}));
        return;
    }
    buffer_append_text(to, "{\"$date\":");
    print_wrapped(to, "$numberLong", text, print_signed(text, milliseconds));
    buffer_append_byte(to, '}');
}

/* The values that are an object with a keyword in both modes, but for the closing brace. */
static void print_rare(buffer *to, const element *given, bool canonical) {
    const char *value = given->value;
    switch (given->kind) {
    case KIND_BINARY: {
        size_t start = value[4] == SUBTYPE_OLD_BINARY ? 9 : 5;
        buffer_append_text(to, "{\"$binary\":{\"base64\":\"");
        print_base64(to, value + start, given->size - start);
        buffer_format(to, "\",\"subType\":\"%02x\"}", (unsigned char)value[4]);
        break;
    }
    case KIND_DECIMAL: {
        decimal128 number = decimal128_load(value);
        buffer_append_text(to, "{\"$numberDecimal\":\"");
        decimal128_print(to, &number);
        buffer_append_byte(to, '"');
        break;
    }
    case KIND_REGEX: {
        size_t size = strlen(value);
        buffer_append_text(to, "{\"$regularExpression\":{\"pattern\":");
        json_append_string(to, value, size);
        buffer_append_text(to, ",\"options\":");
        json_append_string(to, value + size + 1, given->size - size - 2);
        buffer_append_byte(to, '}');
        break;
    }
    case KIND_POINTER:
        print_string(to, "{\"$dbPointer\":{\"$ref\":", value);
        buffer_append_text(to, ",\"$id\":");
        print_object_id(to, value + given->size - OBJECT_ID_BYTES);
        buffer_append_byte(to, '}');
        break;
    case KIND_SCOPED_CODE:
        print_string(to, "{\"$code\":", value + 4);
        buffer_append_text(to, ",\"$scope\":");
        print_container(to, value + 8 + load_32(value + 4), false, canonical);
        break;
    case KIND_CODE:
    case KIND_SYMBOL:
        print_string(to, given->kind == KIND_CODE ? "{\"$code\":" : "{\"$symbol\":", value);
        break;
    case KIND_TIMESTAMP:
        buffer_format(to, "{\"$timestamp\":{\"t\":%u,\"i\":%u}", load_32(value + 4),
                      load_32(value));
        break;
    default:
        buffer_append_text(to, given->kind == KIND_UNDEFINED ? "{\"$undefined\":true"
                               : given->kind == KIND_MIN_KEY ? "{\"$minKey\":1"
                                                             : "{\"$maxKey\":1");
    }
}

void extended_print(buffer *to, const element *value, bool canonical) {
    char text[2 * PRINTED_BYTES];
    const char *bytes = value->value;
    switch (value->kind) {
    case KIND_NULL:
        buffer_append_text(to, "null");
        break;
    case KIND_BOOL:
        buffer_append_text(to, *bytes ? "true" : "false");
        break;
    case KIND_STRING:
        print_string(to, "", bytes);
        break;
    case KIND_INT32:
        print_wrapped(to, canonical ? "$numberInt" : NULL, text,
                      print_signed(text, (int32_t)load_32(bytes)));
        break;
    case KIND_INT64:
        print_wrapped(to, canonical ? "$numberLong" : NULL, text,
                      print_signed(text, (int64_t)load_64(bytes)));
        break;
    case KIND_DOUBLE: {
        double real;
        memcpy(&real, bytes, sizeof real);
        print_wrapped(to, canonical || !isfinite(real) ? "$numberDouble" : NULL, text,
                      print_double(text, real));
        break;
    }
    case KIND_DOCUMENT:
    case KIND_ARRAY:
        print_container(to, bytes, value->kind == KIND_ARRAY, canonical);
        break;
    case KIND_OBJECT_ID:
        print_object_id(to, bytes);
        break;
    case KIND_DATE:
        print_date_value(to, (int64_t)load_64(bytes), canonical);
        break;
    default:
        print_rare(to, value, canonical);
        buffer_append_byte(to, '}');
    }
}
