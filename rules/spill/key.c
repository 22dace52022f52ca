#include "rules/spill/key.h"

#include <math.h>

#include "core/moment.h"
#include "core/number.h"
#include "core/powers.h"
#include "core/simd.h"

#define TOP_BIT ((uint64_t)1 << 63)
#define EXACT_INTEGERS ((int64_t)1 << 53)

/* Doubles tell all numbers of 15 digits apart. */
#define SHORT_DIGITS_END 1000000000000000

static uint64_t direction(key_style style) {
    return style.descending ? UINT64_MAX : 0;
}

static ALWAYS_INLINE uint64_t signed_word(int64_t value, key_style style) {
    return __builtin_bswap64((uint64_t)value ^ TOP_BIT ^ direction(style));
}

static ALWAYS_INLINE uint64_t double_word(double value, key_style style) {
    double unsigned_zero = value + 0.0;
    uint64_t bits = load_64(&unsigned_zero);
    bits ^= (uint64_t)((int64_t)bits >> 63) | TOP_BIT;
    if (isnan(value))
        return style.nulls_first ? 0 : UINT64_MAX;
    return __builtin_bswap64(bits ^ direction(style));
}

/* False if the value needs more than a word. */
static ALWAYS_INLINE bool word_of(type_id type, const column *from, size_t row, key_style style,
                                  uint64_t *word) {
    const char *values = from->values.data;
    if (type_is_float(type)) {
        *word = double_word(type == TYPE_FLOAT32 ? ((const float *)values)[row]
                                                 : ((const double *)values)[row],
                            style);
        return true;
    }
    int64_t value = type == TYPE_BOOL                         ? bit_get(values, row)
                    : type_width(type) == 8                   ? ((const int64_t *)values)[row]
                    : type == TYPE_INT32 || type == TYPE_DATE ? ((const int32_t *)values)[row]
                                                              : (int64_t)column_integer(from, row);
    if (style.by_value && type_is_integer(type)) {
        *word = double_word((double)value, style);
        return value <= EXACT_INTEGERS && value >= (type == TYPE_UINT64 ? 0 : -EXACT_INTEGERS);
    }
    if (style.by_value && type == TYPE_DATE)
        value *= SECONDS_PER_DAY;
    *word = signed_word(type == TYPE_UINT64 ? (int64_t)((uint64_t)value ^ TOP_BIT) : value, style);
    return true;
}

static bool may_be_word(type_id type, key_style style) {
    return type >= TYPE_BOOL && type <= TYPE_DURATION && type != TYPE_DECIMAL &&
           !(style.by_value && type >= TYPE_TIME);
}

static ALWAYS_INLINE bool words_of(type_id type, const column *from, key_style style,
                                   uint64_t *words) {
    bool exact = true;
    for (size_t row = 0, length = from->length; row < length; row++)
        exact &= word_of(type, from, row, style, &words[row]) || column_is_null(from, row);
    return exact;
}

bool key_words(const column *from, key_style style, uint64_t *words) {
    type_id type = from->field->type;
    if (!may_be_word(type, style))
        return false;
    if (type == TYPE_INT64 || type >= TYPE_TIME)
        return words_of(TYPE_INT64, from, style, words);
    if (type == TYPE_FLOAT64)
        return words_of(TYPE_FLOAT64, from, style, words);
    return words_of(type, from, style, words);
}

bool key_is_plain_text(const column *from) {
    if (!type_is_bytes(from->field->type))
        return false;
    const unsigned char *bytes = (const unsigned char *)from->values.data;
    unsigned char least = UINT8_MAX;
    for (size_t i = 0, size = (size_t)column_offsets(from)[from->length]; i < size; i++)
        least = SMALLER(least, bytes[i]);
    return least > 1;
}

static void append_word(buffer *to, uint64_t word) {
    buffer_append(to, &word, sizeof word);
}

static void append_wide(buffer *to, int128 value) {
    append_word(to, signed_word((int64_t)(value >> 64), (key_style){0}));
    append_word(to, __builtin_bswap64((uint64_t)value));
}

static double nearest_double(int128 digits, int scale) {
    uint128 size = digits < 0 ? -(uint128)digits : (uint128)digits;
    uint64_t bits = 0;
    bool near = false;
    if (!scale || size > UINT64_MAX || !digits_to_double((uint64_t)size, -scale, &bits, &near))
        return scale ? (double)((long double)digits / (long double)power_of_ten_128(scale))
                     : (double)digits;
    double value;
    memcpy(&value, &bits, sizeof value);
    return digits < 0 ? -value : value;
}

/* The nearest double comes first, and is all there is for a number that a double stands for: the
 * decimal 0.1 meets the float 0.1. Other numbers go on with their side of it, and their digits. */
static void append_exact_number(buffer *to, int128 digits, int scale) {
    for (; scale && digits % 10 == 0; scale--)
        digits /= 10;
    double nearest = nearest_double(digits, scale);
    append_word(to, double_word(nearest, (key_style){0}));
    if (scale ? digits < SHORT_DIGITS_END && digits > -SHORT_DIGITS_END
              : (int128)nearest == digits) {
        buffer_append_byte(to, (char)KEY_EXACT);
        return;
    }
    int128 unit = power_of_ten_128(scale);
    bool below =
        (long double)digits / (long double)unit < nearest || (!scale && digits < (int128)nearest);
    buffer_append_byte(to, (char)(below ? KEY_EXACT - 1 : KEY_EXACT + 1));
    append_wide(to, digits / unit);
    append_wide(to, digits % unit * power_of_ten_128(DECIMAL_DIGITS - scale));
}

static void append_any_unit(buffer *to, int64_t value, time_unit unit) {
    int64_t per_second = unit_per_second(unit);
    int64_t rest = value % per_second;
    append_word(to, signed_word(value / per_second - (rest < 0), (key_style){0}));
    buffer_append_byte(to, (char)(KEY_EXACT + (rest != 0)));
    if (rest)
        append_word(to, signed_word((rest < 0 ? rest + per_second : rest) *
                                        (unit_per_second(UNIT_NANOSECOND) / per_second),
                                    (key_style){0}));
}

/* A NUL ends the bytes, so 0 and 1 among them become 1 1 and 1 2. */
static void append_escaped(buffer *to, const char *bytes, size_t size) {
    size_t done = 0;
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)bytes[i] > 1)
            continue;
        buffer_append(to, bytes + done, i - done);
        buffer_append(to, (char[]){1, (char)(bytes[i] + 1)}, 2);
        done = i + 1;
    }
    buffer_append(to, bytes + done, size - done);
    buffer_append_byte(to, 0);
}

static void append_ascending(buffer *to, const column *from, size_t row, key_style style) {
    const field *type = from->field;
    if (type_is_bytes(type->type)) {
        size_t size = 0;
        const char *bytes = column_bytes(from, row, &size);
        append_escaped(to, bytes, size);
    } else if (type_is_repeated(type->type)) {
        for (int32_t i = column_offsets(from)[row]; i < column_offsets(from)[row + 1]; i++)
            key_append(to, from->children, (size_t)i, style);
        buffer_append_byte(to, 0);
    } else if (type->type == TYPE_STRUCT) {
        for (size_t i = 0; i < from->child_count; i++)
            key_append(to, &from->children[i], row, style);
    } else if (!style.by_value) {
        append_wide(to, column_integer(from, row));
    } else if (type_is_temporal(type->type)) {
        append_any_unit(to, (int64_t)column_integer(from, row), type->unit);
    } else {
        append_exact_number(to, column_integer(from, row),
                            type->type == TYPE_DECIMAL ? type->scale : 0);
    }
}

void key_append(buffer *to, const column *from, size_t row, key_style style) {
    type_id type = from->field->type;
    if (type == TYPE_NULL || column_is_null(from, row)) {
        buffer_append_byte(to, style.nulls_first ? KEY_NULL_FIRST : KEY_NULL_LAST);
        return;
    }
    buffer_append_byte(to, KEY_VALUE);
    uint64_t word = 0;
    if (may_be_word(type, style) && word_of(type, from, row, style, &word)) {
        append_word(to, word);
        if (style.by_value)
            buffer_append_byte(to, (char)KEY_EXACT);
        return;
    }
    size_t start = to->size;
    append_ascending(to, from, row, (key_style){.by_value = style.by_value});
    for (size_t i = start; style.descending && i < to->size; i++)
        to->data[i] = (char)~to->data[i];
}

bool key_is_reversible(type_id type) {
    return type_is_bytes(type) || type_is_integer(type) ||
           (type >= TYPE_DATE && type <= TYPE_DURATION);
}

static void decode_null(column *to, size_t row) {
    bit_set(to->validity.data, row, false);
    to->null_count++;
}

static void decode_words(const char **cursors, column *to) {
    size_t width = type_width(to->field->type);
    uint64_t flipped = to->field->type == TYPE_UINT64 ? 0 : TOP_BIT;
    char *values = to->values.data;
    for (size_t row = 0, length = to->length; row < length; row++) {
        const char *key = cursors[row];
        bool is_null = *key != KEY_VALUE;
        /* The next value overwrites what is too wide of this one. */
        store_64(values + row * width, is_null ? 0 : __builtin_bswap64(load_64(key + 1)) ^ flipped);
        cursors[row] = key + (is_null ? 1 : 1 + sizeof(uint64_t));
        if (UNLIKELY(is_null))
            decode_null(to, row);
    }
}

/* Undoes append_escaped(). Returns the new end of `to`, or NULL for want of memory. */
static ALWAYS_INLINE char *decode_escaped(const char **from, buffer *to, char *end) {
    for (const char *at = *from; (end = buffer_room(to, end, sizeof(bytes16)));) {
        bytes16 some = bytes16_load(at);
        size_t plain =
            (size_t)__builtin_ctz(bytes16_mask((bytes16)(some <= 1)) | 1U << sizeof some);
        memcpy(end, &some, sizeof some);
        end += plain;
        at += plain;
        if (plain == sizeof some)
            continue;
        if (LIKELY(!*at)) {
            *from = at + 1;
            break;
        }
        *end++ = (char)(at[1] - 1);
        at += 2;
    }
    return end;
}

status key_decode(const char **cursors, size_t count, column *to, error *err) {
    TRY(column_resize(to, count, err));
    if (!type_is_bytes(to->field->type)) {
        decode_words(cursors, to);
        return STATUS_OK;
    }
    if (!buffer_reserve(&to->values, 0))
        return FAIL_MEMORY(err);
    char *end = to->values.data;
    int32_t *offsets = column_offsets(to);
    for (size_t row = 0; row < count; row++) {
        if (*cursors[row]++ != KEY_VALUE)
            decode_null(to, row);
        else if (!(end = decode_escaped(&cursors[row], &to->values, end)))
            return FAIL_MEMORY(err);
        offsets[row + 1] = (int32_t)(end - to->values.data);
    }
    to->values.size = (size_t)(end - to->values.data);
    return STATUS_OK;
}

static type_id family_of(type_id type) {
    return type_is_number(type) ? TYPE_FLOAT64 : type == TYPE_DATE ? TYPE_TIMESTAMP : type;
}

bool key_types_match(const field *a, const field *b) {
    if (a->type == TYPE_NULL || b->type == TYPE_NULL)
        return true;
    if (family_of(a->type) != family_of(b->type) || a->child_count != b->child_count ||
        !a->zone != !b->zone)
        return false;
    for (size_t i = 0; i < a->child_count; i++)
        if (!key_types_match(&a->children[i], &b->children[i]) ||
            (a->type == TYPE_STRUCT && strcmp(a->children[i].name, b->children[i].name) != 0))
            return false;
    return true;
}
