#include "converters/parquet/read/convert.h"

#include <math.h>

#include "core/json_text.h"
#include "core/powers.h"
#include "core/print.h"
#include "core/utf8.h"

/* The stored values of a slice. */
typedef struct stored_values {
    const char *bytes;
    const uint32_t *offsets; /* into `bytes`; NULL if all have one width */
    size_t width;
    size_t count;
} stored_values;

static ALWAYS_INLINE byte_span value_at(const stored_values *from, size_t index) {
    if (from->offsets)
        return (byte_span){from->bytes + from->offsets[index],
                           from->offsets[index + 1] - from->offsets[index]};
    return (byte_span){from->bytes + index * from->width, from->width};
}

static status refuse_value(size_t index, const column *to, error *err) {
    err->row = index + 1;
    return FAIL(err, STATUS_DATA, "a stored value lies outside its type, %s",
                type_excerpt(to->field).text);
}

static status narrow_integers(const stored_values *from, column *to, error *err) {
    size_t width = type_width(to->field->type);
    uint32_t span = 1U << 8 * width;
    uint32_t bias = type_is_signed(to->field->type) ? span / 2 : 0;
    for (size_t i = 0; i < from->count; i++) {
        uint32_t value = load_32(from->bytes + 4 * i);
        if (UNLIKELY(value + bias >= span))
            return refuse_value(i, to, err);
        memcpy(to->values.data + i * width, &value, sizeof value);
    }
    return STATUS_OK;
}

/* Two's complement, high byte first, of any length. False if it needs more than 128 bits. */
static ALWAYS_INLINE bool read_big_endian(byte_span bytes, int128 *out) {
    for (; UNLIKELY(bytes.size > sizeof *out); bytes.data++, bytes.size--)
        if ((int8_t)bytes.data[0] != (int8_t)bytes.data[1] >> 7)
            return false;
    uint128 bits = (uint128)__builtin_bswap64(load_64(bytes.data)) << 64 |
                   __builtin_bswap64(load_64(bytes.data + 8));
    *out = bytes.size ? (int128)bits >> 8 * (sizeof *out - bytes.size) : 0;
    return bytes.size > 0;
}

static status widen_decimals(const stored_values *from, physical_type physical, column *to,
                             error *err) {
    int128 above = power_of_ten_128(to->field->precision);
    int128 *values = (int128 *)to->values.data;
    for (size_t i = 0; i < from->count; i++) {
        int128 value;
        if (physical == PHYSICAL_INT32)
            value = (int32_t)load_32(from->bytes + 4 * i);
        else if (physical == PHYSICAL_INT64)
            value = (int64_t)load_64(from->bytes + 8 * i);
        else if (!read_big_endian(value_at(from, i), &value))
            return refuse_value(i, to, err);
        if (UNLIKELY(value >= above || value <= -above))
            return refuse_value(i, to, err);
        values[i] = value;
    }
    return STATUS_OK;
}

static status convert_int96(const stored_values *from, column *to, error *err) {
    bool coarse = to->field->unit == UNIT_MICROSECOND;
    for (size_t i = 0; i < from->count; i++) {
        int128 nanoseconds = int96_nanoseconds(from->bytes + i * INT96_BYTES);
        int128 count = coarse ? nanoseconds / 1000 : nanoseconds;
        if (UNLIKELY(count != (int64_t)count || (coarse && count * 1000 != nanoseconds))) {
            err->row = i + 1;
            error_hint(err, "Leave the column out with --columns.");
            return FAIL(
                err, STATUS_UNFIT,
                "no timestamp type holds both this INT96 value and the column's farthest date");
        }
        ((int64_t *)to->values.data)[i] = (int64_t)count;
    }
    return STATUS_OK;
}

static float widen_half(uint32_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    uint32_t fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                : (float)(exponent ? fraction | 1024 : 2 * fraction) *
                                      (float)(1U << exponent) * 0x1p-25F;
    return bits & 0x8000 ? -size : size;
}

static status convert_fixed(const stored_values *from, const leaf_layout *about, column *to,
                            error *err) {
    type_id type = to->field->type;
    size_t width = type == TYPE_BOOL ? 1 : type_width(type);
    if (type == TYPE_DECIMAL)
        return widen_decimals(from, about->stored.physical, to, err);
    if (about->stored.physical == PHYSICAL_INT96)
        return convert_int96(from, to, err);
    if (width < from->width)
        return narrow_integers(from, to, err);
    if (width == from->width)
        memcpy(to->values.data, from->bytes, from->count * width);
    else if (type == TYPE_TIME)
        for (size_t i = 0; i < from->count; i++)
            ((int64_t *)to->values.data)[i] = (int32_t)load_32(from->bytes + 4 * i);
    else
        for (size_t i = 0; i < from->count; i++)
            ((float *)to->values.data)[i] = widen_half(load_32(from->bytes + 2 * i));
    return STATUS_OK;
}

static void copy_arrays(const stored_values *from, column *to) {
    int32_t *restrict offsets = column_offsets(to);
    size_t count = from->count;
    uint32_t first = from->offsets ? from->offsets[0] : 0;
    if (from->offsets)
        for (size_t i = 0; i <= count; i++)
            offsets[i] = (int32_t)(from->offsets[i] - first);
    else
        for (size_t i = 0; i <= count; i++)
            offsets[i] = (int32_t)(i * from->width);
    buffer_append(&to->values, from->bytes + first, (size_t)offsets[count]);
}

static void print_uuids(const stored_values *from, column *to) {
    for (size_t i = 0; i < from->count; i++) {
        print_uuid(&to->values, from->bytes + 16 * i);
        column_offsets(to)[i + 1] = (int32_t)to->values.size;
    }
}

static status check_utf8(const column *text, size_t count, simd_level simd, error *err) {
    size_t index = utf8_find_invalid(text, count, simd);
    if (index == count)
        return STATUS_OK;
    size_t size;
    const char *value = column_bytes(text, index, &size);
    err->row = index + 1;
    error_hint(err, "Leave the column out with --columns.");
    return FAIL(err, STATUS_DATA, "the string '%s' is not UTF-8", excerpt_of(value, size).text);
}

static status minify_documents(const stored_values *from, column *to, error *err) {
    to->values.size = 0;
    for (size_t i = 0; i < from->count; i++) {
        byte_span value = value_at(from, i);
        if (!json_minify(value.data, value.size, &to->values) && !to->values.failed) {
            err->row = i + 1;
            return FAIL(err, STATUS_DATA, "'%s' is stored as JSON, but is not JSON",
                        excerpt_of(value.data, value.size).text);
        }
        column_offsets(to)[i + 1] = (int32_t)to->values.size;
    }
    return column_status(to, err);
}

status convert_values(const slice *from, const leaf_layout *about, simd_level simd, column *to,
                      error *err) {
    stored_values stored = {from->from->values.data + from->start.values * about->width, NULL,
                            about->width, from->count.values};
    if (!about->width)
        stored.offsets = (const uint32_t *)from->from->offsets.data + from->start.values;
    type_id type = to->field->type;
    if (type == TYPE_BOOL && !buffer_resize(&to->values, to->length))
        return FAIL_MEMORY(err);
    if (!type_is_bytes(type))
        return convert_fixed(&stored, about, to, err);
    if (to->field->annotation) {
        print_uuids(&stored, to);
        return column_status(to, err);
    }
    copy_arrays(&stored, to);
    TRY(column_status(to, err));
    if (type != TYPE_BINARY)
        TRY(check_utf8(to, stored.count, simd, err));
    return type == TYPE_JSON ? minify_documents(&stored, to, err) : STATUS_OK;
}
