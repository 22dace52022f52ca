#include <math.h>

#include "converters/dtype/values.h"
#include "core/moment.h"
#include "core/utf8.h"

static ALWAYS_INLINE void copy_each(strided to, strided from, size_t count, size_t size,
                                    bool swaps) {
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, from.first + i * from.stride_bytes, size);
        bits = swaps ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
        memcpy(to.first + i * to.stride_bytes, &bits, size);
    }
}

void strided_copy(strided to, strided from, size_t count, size_t size_bytes, bool swaps) {
    if (!swaps && to.stride_bytes == size_bytes && from.stride_bytes == size_bytes)
        memcpy(to.first, from.first, count * size_bytes);
    else if (size_bytes == 8)
        copy_each(to, from, count, 8, swaps);
    else if (size_bytes == 4)
        copy_each(to, from, count, 4, swaps);
    else if (size_bytes == 2)
        copy_each(to, from, count, 2, swaps);
    else
        copy_each(to, from, count, 1, false);
}

static void decode_halves(const dtype *self, strided from, column *to) {
    for (size_t row = 0; row < to->length; row++) {
        const uint8_t *at = (const uint8_t *)from.first + row * from.stride_bytes;
        int bits = at[!self->big_endian] << 8 | at[self->big_endian];
        int exponent = bits >> 10 & 31;
        int fraction = bits & 1023;
        float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                    : ldexpf((float)(fraction | (exponent ? 1024 : 0)),
                                             LARGER(exponent, 1) - 25);
        ((float *)to->values.data)[row] = bits >> 15 ? -size : size;
    }
}

static bool months_to_days(int64_t *value) {
    /* The calendar repeats every 400 years, which are 4800 months. */
    int64_t cycles = *value / 4800 - (*value % 4800 < 0);
    int months = (int)((*value % 4800 + 4800) % 4800);
    int128 days = (int128)cycles * 146097 + date_days(1970 + months / 12, months % 12 + 1, 1);
    *value = (int64_t)days;
    return *value == days;
}

static status decode_times(const dtype *self, strided from, column *to, error *err) {
    bool is_date = self->kind == DTYPE_DATE;
    size_t count = to->length;
    char *values = to->values.data;
    for (size_t row = 0; row < count; row++) {
        uint64_t bits = load_64(from.first + row * from.stride_bytes);
        int64_t value = (int64_t)(self->big_endian ? __builtin_bswap64(bits) : bits);
        if (UNLIKELY(value == NOT_A_TIME)) {
            bit_set(to->validity.data, row, false);
            to->null_count++;
            value = 0;
        }
        if (UNLIKELY(__builtin_mul_overflow(value, self->step, &value) ||
                     (is_date &&
                      ((self->in_months && !months_to_days(&value)) || value != (int32_t)value)))) {
            err->row = row + 1;
            return FAIL(err, STATUS_DATA, "the value is out of the range of %s",
                        type_excerpt(to->field).text);
        }
        if (is_date)
            ((int32_t *)values)[row] = (int32_t)value;
        else
            ((int64_t *)values)[row] = value;
    }
    return STATUS_OK;
}

static ALWAYS_INLINE size_t unpadded_size(const char *text, size_t size) {
    for (; size >= 8; size -= 8) {
        uint64_t last = load_64(text + size - 8);
        if (last)
            return size - (size_t)__builtin_clzll(last) / 8;
    }
    uint64_t first = load_64(text) & (((uint64_t)1 << 8 * size) - 1);
    return first ? 8 - (size_t)__builtin_clzll(first) / 8 : 0;
}

/* Returns the end of the UTF-8, or NULL if there is a number that is no character. */
static char *append_unicode(char *to, const char *text, size_t count, bool big_endian) {
    size_t done = 0;
    for (uint64_t two; !big_endian && done + 2 <= count &&
                       !((two = load_64(text + 4 * done)) & 0xFFFFFF80FFFFFF80);
         done += 2) {
        *to++ = (char)two;
        *to++ = (char)(two >> 32);
    }
    for (; done < count; done++) {
        uint32_t point =
            big_endian ? __builtin_bswap32(load_32(text + 4 * done)) : load_32(text + 4 * done);
        if (LIKELY(point < 0x80))
            *to++ = (char)point;
        else if (point > 0x10FFFF || point - 0xD800 < 0x800)
            return NULL;
        else
            to = utf8_encode(to, point);
    }
    return to;
}

static status decode_text(const dtype *self, strided from, charset *encoding, column *to,
                          error *err) {
    size_t width = self->size_bytes;
    if (!buffer_resize(&to->values, to->length * width))
        return FAIL_MEMORY(err);
    char *end = to->values.data;
    int32_t *offsets = column_offsets(to);
    for (size_t row = 0; row < to->length; row++) {
        const char *text = from.first + row * from.stride_bytes;
        if (self->kind == DTYPE_UNICODE)
            end = append_unicode(end, text, (unpadded_size(text, width) + 3) / 4, self->big_endian);
        else if (self->kind == DTYPE_PASCAL && width)
            end = copy_padded(end, text + 1, SMALLER((uint8_t)*text, width - 1));
        else
            end = copy_padded(end, text,
                              self->kind == DTYPE_VOID ? width : unpadded_size(text, width));
        if (!end) {
            err->row = row + 1;
            return FAIL(err, STATUS_DATA, "the text is not valid UTF-32");
        }
        offsets[row + 1] = (int32_t)(end - to->values.data);
    }
    to->values.size = (size_t)(end - to->values.data);
    return self->kind != DTYPE_UNICODE && to->field->type == TYPE_STRING
               ? charset_decode(encoding, to, err)
               : STATUS_OK;
}

static status decode_arrays(const dtype *self, strided from, charset *encoding, column *to,
                            error *err) {
    buffer items = {0};
    if (!buffer_resize(&items, to->length * self->size_bytes))
        return FAIL_MEMORY(err);
    for (size_t row = 0; row < to->length; row++) {
        memcpy(items.data + row * self->size_bytes, from.first + row * from.stride_bytes,
               self->size_bytes);
        column_offsets(to)[row + 1] = (int32_t)((row + 1) * self->count);
    }
    status result = dtype_decode(self->children, (strided){items.data, self->children->size_bytes},
                                 to->length * self->count, encoding, to->children, err);
    if (result && err->row)
        err->row = (err->row - 1) / self->count + 1;
    buffer_release(&items);
    return result;
}

static status decode_members(const dtype *self, strided from, charset *encoding, column *to,
                             error *err) {
    for (size_t i = 0; i < self->child_count; i++) {
        const dtype *member = &self->children[i];
        status result =
            dtype_decode(member, (strided){from.first + member->offset_bytes, from.stride_bytes},
                         to->length, encoding, &to->children[i], err);
        if (result) {
            error_at_column(err, to->children[i].field->name);
            return result;
        }
    }
    return STATUS_OK;
}

status dtype_decode(const dtype *self, strided from, size_t count, charset *encoding, column *to,
                    error *err) {
    TRY(column_resize(to, count, err));
    switch (self->kind) {
    case DTYPE_STRUCT:
        return decode_members(self, from, encoding, to, err);
    case DTYPE_ARRAY:
        return decode_arrays(self, from, encoding, to, err);
    case DTYPE_BOOL:
        memset(to->values.data, 0, to->values.size);
        for (size_t row = 0; row < count; row++)
            ((uint8_t *)to->values.data)[row / 8] |=
                (uint8_t)((from.first[row * from.stride_bytes] != 0) << row % 8);
        return STATUS_OK;
    case DTYPE_INT:
    case DTYPE_UINT:
    case DTYPE_FLOAT:
        if (self->kind == DTYPE_FLOAT && self->size_bytes == 2)
            decode_halves(self, from, to);
        else
            strided_copy((strided){to->values.data, self->size_bytes}, from, count,
                         self->size_bytes, self->big_endian);
        return STATUS_OK;
    case DTYPE_DATE:
    case DTYPE_TIMESTAMP:
    case DTYPE_DURATION:
        return decode_times(self, from, to, err);
    case DTYPE_OBJECT:
        return FAIL(err, STATUS_DATA, "Python objects within records are not supported");
    default:
        return decode_text(self, from, encoding, to, err);
    }
}
