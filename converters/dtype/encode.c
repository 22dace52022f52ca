#include <math.h>

#include "converters/dtype/values.h"

#include "core/utf8.h"

#define LONGEST_PASCAL_BYTES 255

static bool is_time(const dtype *self) {
    return self->kind >= DTYPE_DATE && self->kind <= DTYPE_DURATION;
}

/* The bits of a float of 16 bits, or -1 if none has that value. */
static int half_of(float value) {
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return sign | (isnan(value) ? 0x7E00 : 0x7C00);
    int exponent = value == 0 ? -14 : LARGER(ilogbf(value), -14);
    float digits = ldexpf(fabsf(value), 10 - exponent);
    return exponent > 15 || digits != floorf(digits)
               ? -1
               : sign | (((exponent + 14) << 10) + (int)digits);
}

static status admit_nulls(const dtype *self, const column *values, bool fills_nulls, error *err) {
    bool can_fill =
        self->kind == DTYPE_FLOAT || (self->kind >= DTYPE_BYTES && self->kind <= DTYPE_PASCAL);
    if (!values->null_count || is_time(self) || (fills_nulls && can_fill))
        return STATUS_OK;
    for (err->row = 1; !column_is_null(values, err->row - 1);)
        err->row++;
    if (can_fill)
        error_hint(
            err,
            "To write %s instead, add --fill-nulls. To set such rows aside, add --rejects FILE.",
            self->kind == DTYPE_FLOAT ? "NaN" : "empty text");
    else if (self->kind == DTYPE_INT || self->kind == DTYPE_UINT)
        error_hint(err, "A column of floats can hold NaN instead: add --type COLUMN=float64 "
                        "--fill-nulls. To set such rows aside, add --rejects FILE.");
    return FAIL(err, STATUS_UNFIT, "the target cannot hold a null here");
}

static status admit_text(dtype *self, const column *values, error *err) {
    size_t unit_bytes = self->kind == DTYPE_UNICODE ? 4 : 1;
    bool is_pascal = self->kind == DTYPE_PASCAL;
    size_t room = is_pascal ? SMALLER(LARGER(self->size_bytes, 1) - 1, LONGEST_PASCAL_BYTES)
                            : self->size_bytes / unit_bytes;
    for (size_t row = 0, size; row < values->length; row++) {
        const char *text = column_bytes(values, row, &size);
        if (size && !is_pascal && !text[size - 1]) {
            err->row = row + 1;
            return FAIL(err, STATUS_UNFIT,
                        "the value ends with a NUL, which would be taken for padding");
        }
        size_t needed = size > room && unit_bytes > 1 ? utf8_count(text, size) : size;
        if (LIKELY(needed <= room))
            continue;
        if (!self->grows) {
            err->row = row + 1;
            return FAIL(err, STATUS_UNFIT, "'%s' has %zu %s, but the target holds %zu",
                        excerpt_of(text, size).text, needed,
                        unit_bytes > 1 ? "characters" : "bytes", room);
        }
        room = needed;
        self->size_bytes = needed * unit_bytes;
    }
    return STATUS_OK;
}

static int64_t time_at(const dtype *self, const column *values, size_t row) {
    return self->kind == DTYPE_DATE ? ((const int32_t *)values->values.data)[row]
                                    : ((const int64_t *)values->values.data)[row];
}

static status admit_times(const dtype *self, const column *values, error *err) {
    if (self->in_months)
        return FAIL(err, STATUS_UNFIT, "writing dates in months or years is not supported");
    for (size_t row = 0; row < values->length; row++) {
        int64_t value = time_at(self, values, row);
        if (UNLIKELY(value == NOT_A_TIME || (self->step > 1 && value % self->step)) &&
            !column_is_null(values, row)) {
            err->row = row + 1;
            return FAIL(err, STATUS_UNFIT, "the target's unit of time cannot hold the value");
        }
    }
    return STATUS_OK;
}

static status admit_halves(const column *values, error *err) {
    for (size_t row = 0; row < values->length; row++) {
        float value = ((const float *)values->values.data)[row];
        if (!column_is_null(values, row) && half_of(value) < 0) {
            err->row = row + 1;
            return FAIL(err, STATUS_UNFIT, "a float of 16 bits cannot hold the value");
        }
    }
    return STATUS_OK;
}

status dtype_admit(dtype *self, const column *values, bool fills_nulls, error *err) {
    TRY(admit_nulls(self, values, fills_nulls, err));
    for (size_t i = 0; i < self->child_count; i++) {
        status result = dtype_admit(&self->children[i], &values->children[i], fills_nulls, err);
        if (result && self->kind == DTYPE_STRUCT)
            error_at_column(err, values->children[i].field->name);
        else if (result && err->row)
            err->row = column_row_of_item(values, err->row - 1) + 1;
        TRY(result);
    }
    if (self->kind >= DTYPE_BYTES && self->kind <= DTYPE_PASCAL)
        return admit_text(self, values, err);
    if (self->kind == DTYPE_FLOAT && self->size_bytes == 2)
        return admit_halves(values, err);
    return is_time(self) ? admit_times(self, values, err) : STATUS_OK;
}

status dtype_widen(dtype *self, const dtype *other, error *err) {
    size_t added = self->grows && other->size_bytes > self->size_bytes
                       ? other->size_bytes - self->size_bytes
                       : 0;
    for (size_t i = 0; i < self->child_count; i++) {
        dtype *child = &self->children[i];
        size_t before = child->size_bytes;
        child->offset_bytes += added;
        TRY(dtype_widen(child, &other->children[i], err));
        added += (child->size_bytes - before) * (self->kind == DTYPE_ARRAY ? self->count : 1);
    }
    self->size_bytes += added;
    return self->size_bytes > LIMIT_DTYPE_BYTES
               ? FAIL(err, STATUS_LIMIT, "a record would pass 2 GiB")
               : STATUS_OK;
}

static void store_unicode(char *to, const char *text, size_t size, bool big_endian) {
    for (const uint8_t *at = (const uint8_t *)text, *end = at + size; at < end; to += 4) {
        uint32_t point = *at++;
        if (UNLIKELY(point >= 0x80)) {
            int more = 1 + (point >= 0xE0) + (point >= 0xF0);
            for (point &= 0x3FU >> more; more--;)
                point = point << 6 | (*at++ & 0x3F);
        }
        point = big_endian ? __builtin_bswap32(point) : point;
        memcpy(to, &point, 4);
    }
}

static void encode_text(const dtype *self, const column *from, size_t start, size_t count,
                        strided to) {
    for (size_t i = 0, size; i < count && self->size_bytes; i++, to.first += to.stride_bytes) {
        const char *text = column_bytes(from, start + i, &size);
        if (self->kind == DTYPE_UNICODE)
            store_unicode(to.first, text, size, self->big_endian);
        else
            memcpy(to.first + (self->kind == DTYPE_PASCAL), text, size);
        if (self->kind == DTYPE_PASCAL)
            *to.first = (char)size;
    }
}

static void encode_times(const dtype *self, const column *from, size_t start, size_t count,
                         strided to) {
    for (size_t i = 0; i < count; i++) {
        int64_t value = time_at(self, from, start + i);
        uint64_t bits = (uint64_t)(column_is_null(from, start + i) ? NOT_A_TIME
                                   : UNLIKELY(self->step > 1)      ? value / self->step
                                                                   : value);
        store_64(to.first + i * to.stride_bytes, self->big_endian ? __builtin_bswap64(bits) : bits);
    }
}

static void encode_numbers(const dtype *self, const column *from, size_t start, size_t count,
                           strided to) {
    size_t size = self->size_bytes;
    bool is_half = self->kind == DTYPE_FLOAT && size == 2;
    if (!is_half)
        strided_copy(to, (strided){from->values.data + start * size, size}, count, size,
                     self->big_endian);
    for (size_t i = 0; (is_half || from->null_count) && i < count; i++) {
        uint64_t bits = size == 8 ? 0x7FF8000000000000 : size == 4 ? 0x7FC00000 : 0x7E00;
        if (!column_is_null(from, start + i)) {
            if (!is_half)
                continue;
            bits = (uint64_t)half_of(((const float *)from->values.data)[start + i]);
        }
        strided_copy((strided){to.first + i * to.stride_bytes}, (strided){(char *)&bits}, 1, size,
                     self->big_endian);
    }
}

void dtype_encode(const dtype *self, const column *from, size_t start, size_t count, strided to) {
    if (self->kind == DTYPE_STRUCT) {
        for (size_t i = 0; i < self->child_count; i++)
            dtype_encode(&self->children[i], &from->children[i], start, count,
                         (strided){to.first + self->children[i].offset_bytes, to.stride_bytes});
    } else if (self->kind == DTYPE_ARRAY) {
        for (size_t i = 0; i < count; i++)
            dtype_encode(self->children, from->children, (start + i) * self->count, self->count,
                         (strided){to.first + i * to.stride_bytes, self->children->size_bytes});
    } else if (self->kind == DTYPE_BOOL) {
        for (size_t i = 0; i < count; i++)
            to.first[i * to.stride_bytes] = (char)bit_get(from->values.data, start + i);
    } else if (self->kind <= DTYPE_FLOAT) {
        encode_numbers(self, from, start, count, to);
    } else if (is_time(self)) {
        encode_times(self, from, start, count, to);
    } else {
        encode_text(self, from, start, count, to);
    }
}

void dtype_move(const dtype *narrow, strided from, size_t count, const dtype *wide, strided to) {
    bool by_member = narrow->kind == DTYPE_STRUCT && narrow->size_bytes != wide->size_bytes;
    for (size_t i = 0; by_member && i < narrow->child_count; i++)
        dtype_move(&narrow->children[i],
                   (strided){from.first + narrow->children[i].offset_bytes, from.stride_bytes},
                   count, &wide->children[i],
                   (strided){to.first + wide->children[i].offset_bytes, to.stride_bytes});
    for (size_t i = 0; !by_member && i < count; i++)
        memcpy(to.first + i * to.stride_bytes, from.first + i * from.stride_bytes,
               narrow->size_bytes);
}
