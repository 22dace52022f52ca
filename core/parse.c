#include "core/parse.h"

#include <math.h>

#include "core/json_text.h"
#include "core/moment.h"
#include "core/number.h"
#include "core/number_print.h"
#include "core/powers.h"

static bool parse_bool(const char *text, size_t size, parse_mode mode, char *slot) {
    static const char *const words[] = {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"};
    for (size_t i = 0; i < (mode == PARSE_ASKED ? COUNT_OF(words) : 4); i++) {
        *slot = (char)(i % 2);
        if (spells(text, size, words[i]))
            return true;
    }
    return false;
}

/* A float32 loses nothing if it has the same value, or prints as the same number. */
static bool single_is_exact(float single, double value) {
    char text[2 * PRINTED_BYTES] = {0};
    number printed;
    return single == value ||
           (number_scan(text, (size_t)(print_float(text, single) - text), &printed) &&
            number_to_double(&printed, NULL) == value);
}

static bool parse_float(type_id type, const char *text, size_t size, parse_mode mode, void *slot) {
    number spelt;
    double value = 0;
    float single = 0;
    bool exact = true;
    if (number_scan(text, size, &spelt)) {
        value = number_to_double(&spelt, mode == PARSE_EXACT ? &exact : NULL);
        if (type == TYPE_FLOAT32) {
            single = number_to_float(&spelt);
            exact = exact && (mode == PARSE_ASKED || single_is_exact(single, value));
        }
        bool vanishes = spelt.digits && (type == TYPE_FLOAT32 ? single == 0 : value == 0);
        if (isinf(value) || isinf(single) || vanishes || (mode == PARSE_EXACT && spelt.is_code))
            return false;
    } else if (non_finite_parse(text, size, &value)) {
        single = (float)value;
    } else {
        return false;
    }
    memcpy(slot, type == TYPE_FLOAT32 ? (void *)&single : (void *)&value, type_width(type));
    return exact;
}

static bool parse_scaled(const field *type, const char *text, size_t size, parse_mode mode,
                         void *slot) {
    size_t width = type_width(type->type);
    bool decimal = type->type == TYPE_DECIMAL;
    bool is_signed = type_is_signed(type->type);
    number spelt;
    int128 value;
    if (!number_scan(text, size, &spelt) || (mode == PARSE_EXACT && spelt.is_code) ||
        !number_to_scaled(&spelt, decimal ? type->scale : 0, &value))
        return false;
    int128 above =
        decimal ? power_of_ten_128(type->precision) : (int128)1 << (8 * width - is_signed);
    int128 lowest = decimal ? 1 - above : is_signed ? -above : 0;
    memcpy(slot, &value, width);
    return value >= lowest && value < above;
}

static bool parse_temporal(const field *type, const char *text, size_t size, parse_mode mode,
                           void *slot) {
    moment when;
    int64_t count;
    if (!(type->type == TYPE_DURATION ? duration_parse : moment_parse)(text, size, &when))
        return false;
    if ((when.kind == MOMENT_TIME) != (type->type == TYPE_TIME))
        return false;
    bool zoned = type->type == TYPE_TIMESTAMP && type->zone;
    /* A time without a zone names no instant, unless the user has said that it is in UTC. */
    if (when.kind == MOMENT_ZONED
            ? !zoned
            : zoned && (mode == PARSE_EXACT || strcmp(type->zone, "UTC") != 0))
        return false;
    if (type->type == TYPE_DATE) {
        memcpy(slot, &(int32_t){(int32_t)(when.seconds / SECONDS_PER_DAY)}, sizeof(int32_t));
        return when.seconds % SECONDS_PER_DAY == 0 && !when.nanoseconds;
    }
    bool fits = moment_in_unit(&when, type->unit, &count);
    if (fits)
        memcpy(slot, &count, sizeof count);
    return fits;
}

bool value_parse(const field *type, const char *text, size_t size, parse_mode mode, void *slot) {
    if (type->type == TYPE_BOOL)
        return parse_bool(text, size, mode, slot);
    if (type_is_float(type->type))
        return parse_float(type->type, text, size, mode, slot);
    if (type_is_number(type->type))
        return parse_scaled(type, text, size, mode, slot);
    return type_is_temporal(type->type) && parse_temporal(type, text, size, mode, slot);
}

static int base64_value(char letter) {
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A';
    if (letter >= 'a' && letter <= 'z')
        return letter - 'a' + 26;
    return is_digit(letter) ? letter - '0' + 52 : letter == '+' ? 62 : letter == '/' ? 63 : -1;
}

bool parse_base64(buffer *to, const char *text, size_t size) {
    if (size % 4)
        return false;
    for (int i = 0; i < 2 && size && text[size - 1] == '='; i++)
        size--;
    uint32_t bits = 0;
    for (size_t i = 0; i < size; i++) {
        int value = base64_value(text[i]);
        if (value < 0)
            return false;
        bits = bits << 6 | (uint32_t)value;
        if (i % 4)
            buffer_append_byte(to, (char)(bits >> (6 - 2 * (i % 4))));
    }
    return true;
}

bool parse_hexadecimal(char *to, size_t count, const char *text, size_t size) {
    if (size != 2 * count)
        return false;
    int signs = 0;
    for (size_t i = 0; i < count; i++) {
        int high = hex_value(text[2 * i]);
        int low = hex_value(text[2 * i + 1]);
        to[i] = (char)(high * 16 + low);
        signs |= high | low;
    }
    return signs >= 0;
}

bool parse_uuid(char *to, const char *text, size_t size) {
    bool spelt = size == UUID_TEXT_BYTES && parse_hexadecimal(to, 4, text, 8);
    for (size_t done = 4, dash = 8; spelt && done <= 10; done += 2, dash += 5) {
        size_t count = done == 10 ? 6 : 2;
        spelt =
            text[dash] == '-' && parse_hexadecimal(to + done, count, text + dash + 1, 2 * count);
    }
    return spelt;
}

static bool append_annotated(buffer *to, annotation kind, const char *text, size_t size) {
    char bytes[UUID_BYTES];
    bool spelt = kind == ANNOTATION_UUID ? parse_uuid(bytes, text, size)
                                         : parse_hexadecimal(bytes, OBJECT_ID_BYTES, text, size);
    for (size_t i = 0; spelt && i < size; i++)
        buffer_append_byte(to, ascii_lower(text[i]));
    return spelt;
}

static bool append_bytes_parsed(const field *type, const char *text, size_t size, buffer *to) {
    size_t before = to->size;
    if (type->type == TYPE_BINARY)
        return parse_base64(to, text, size) &&
               (!type->fixed_size || to->size - before == type->fixed_size);
    if (type->annotation)
        return append_annotated(to, type->annotation, text, size);
    if (type->type == TYPE_STRING)
        buffer_append(to, text, size);
    else if (!json_minify(text, size, to))
        json_append_string(to, text, size);
    return true;
}

bool column_append_parsed(column *self, const char *text, size_t size, parse_mode mode) {
    if (type_is_bytes(self->field->type)) {
        size_t before = self->values.size;
        bool parsed = append_bytes_parsed(self->field, text, size, &self->values);
        if (parsed)
            column_append_bytes(self, "", 0);
        else
            self->values.size = before;
        return parsed;
    }
    char slot[sizeof(int128)] = {0};
    if (!value_parse(self->field, text, size, mode, slot))
        return false;
    if (self->field->type == TYPE_BOOL)
        column_append_bool(self, *slot);
    else
        column_append_fixed(self, slot);
    return true;
}

status value_refuse(const field *type, const char *text, size_t size, error *err) {
    return FAIL(err, STATUS_UNFIT, "'%s' does not fit the type %s", excerpt_of(text, size).text,
                type_excerpt(type).text);
}
