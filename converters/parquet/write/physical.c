#include "converters/parquet/write/physical.h"

#include "core/moment.h"
#include "core/parse.h"

/* Some rows of a column. */
typedef struct slice {
    const column *from;
    size_t first;
    size_t count;
} slice;

/* Each value is copied, and the next overwrites it if it was null, so that nothing branches. */
static ALWAYS_INLINE size_t drop_nulls_of_width(char *to, const char *values, slice rows,
                                                size_t width) {
    const char *validity = rows.from->validity.data;
    size_t kept = 0;
    for (size_t i = 0; i < rows.count;) {
        uint64_t bits = load_64(validity + (rows.first + i) / 8) >> (rows.first + i) % 8;
        for (size_t stop = SMALLER(rows.count, i + 56); i < stop; i++, bits >>= 1) {
            memmove(to + kept * width, values + i * width, width);
            kept += bits & 1;
        }
    }
    return kept;
}

/* `values` has one for each of the rows, and may be `to`. Returns how many are left. */
static size_t drop_nulls(char *to, const char *values, slice rows, size_t width) {
    return width == 8    ? drop_nulls_of_width(to, values, rows, 8)
           : width == 4  ? drop_nulls_of_width(to, values, rows, 4)
           : width == 16 ? drop_nulls_of_width(to, values, rows, 16)
                         : drop_nulls_of_width(to, values, rows, width);
}

/* Names the row of the value that is at `index` once the nulls are gone. */
static void blame_value(slice rows, size_t index, error *err) {
    size_t row = rows.first;
    while (column_is_null(rows.from, row) || index--)
        row++;
    err->row = row + 1;
}

/* The conversions return how many values they did before one that does not fit. */

static ALWAYS_INLINE size_t rescale_to_width(char *to, const int64_t *from, size_t count,
                                             int64_t times, int64_t over, size_t width) {
    for (size_t i = 0; i < count; i++) {
        int64_t value = from[i];
        if (over > 1) {
            if (value % over)
                return i;
            value /= over;
        }
        if (__builtin_mul_overflow(value, times, &value) || (width == 4 && value != (int32_t)value))
            return i;
        memcpy(to + i * width, &value, width);
    }
    return count;
}

static size_t rescale(char *to, const int64_t *from, size_t count, time_unit unit,
                      const leaf_plan *leaf) {
    int64_t times = leaf->field->unit > unit ? unit_per_second(leaf->field->unit - unit) : 1;
    int64_t over = leaf->field->unit < unit ? unit_per_second(unit - leaf->field->unit) : 1;
    return leaf->width == 8 && over == 1
               ? rescale_to_width(to, from, count, times, 1, 8)
               : rescale_to_width(to, from, count, times, over, leaf->width);
}

static size_t make_int96(char *to, const int64_t *from, size_t count, time_unit unit) {
    int64_t per_day = SECONDS_PER_DAY * unit_per_second(unit);
    int64_t nanoseconds = unit_per_second(UNIT_NANOSECOND - unit);
    for (size_t i = 0; i < count; i++, to += INT96_BYTES) {
        int64_t rest = from[i] % per_day;
        int64_t day = from[i] / per_day - (rest < 0) + JULIAN_DAY_OF_1970;
        if (day < 0 || day > INT32_MAX)
            return i;
        store_64(to, (uint64_t)((rest < 0 ? rest + per_day : rest) * nanoseconds));
        memcpy(to + 8, &day, 4);
    }
    return count;
}

/* Integers are little-endian, and arrays of bytes big-endian. */
static size_t narrow_decimals(char *to, const int128 *from, size_t count, size_t width,
                              bool big_endian) {
    size_t used = SMALLER(width, sizeof(int128));
    for (size_t i = 0; i < count; i++, to += width) {
        int128 sign = from[i] >> (8 * used - 1);
        if (sign != 0 && sign != -1)
            return i;
        if (!big_endian) {
            store_64(to, (uint64_t)from[i]);
            continue;
        }
        if (width > used)
            memset(to, (int)sign, width - used);
        uint128 raised = (uint128)from[i] << (128 - 8 * used);
        store_64(to + width - used, __builtin_bswap64((uint64_t)(raised >> 64)));
        store_64(to + width - used + 8, __builtin_bswap64((uint64_t)raised));
    }
    return count;
}

static size_t widen_integers(int32_t *to, const char *from, size_t count, type_id type) {
    int32_t mask = type_is_signed(type) ? -1 : (1 << 8 * type_width(type)) - 1;
    if (type_width(type) == 1)
        for (size_t i = 0; i < count; i++)
            to[i] = ((const int8_t *)from)[i] & mask;
    else
        for (size_t i = 0; i < count; i++)
            to[i] = ((const int16_t *)from)[i] & mask;
    return count;
}

static status refuse_number(const leaf_plan *leaf, const field *type, const char *value,
                            error *err) {
    static const char *const units[] = {"seconds", "milliseconds", "microseconds", "nanoseconds"};
    if (type->type != TYPE_TIMESTAMP)
        return FAIL(err, STATUS_UNFIT, "the value is out of the range of %s in this file",
                    type_excerpt(type).text);
    char text[128];
    *print_timestamp(text, (int64_t)load_64(value), type->unit, type->zone != NULL,
                     &(day_cache){0}) = '\0';
    if (leaf->physical == PHYSICAL_INT96) {
        error_hint(err, "Write a new file without --int96.");
        return FAIL(err, STATUS_UNFIT, "%s is out of the range of INT96", text);
    }
    error_hint(err, "Write a new file with another --timestamp-unit, or keep the column as text "
                    "with --type COLUMN=string.");
    return FAIL(err, STATUS_UNFIT, "%s cannot be held in %s", text, units[leaf->field->unit]);
}

static size_t convert_numbers(char *to, const char *from, size_t count, const field *type,
                              const leaf_plan *leaf, size_t width) {
    if (type->type == TYPE_DECIMAL)
        return narrow_decimals(to, (const int128 *)from, count, width,
                               leaf->physical >= PHYSICAL_BYTE_ARRAY);
    if (type_is_integer(type->type))
        return widen_integers((int32_t *)to, from, count, type->type);
    if (leaf->physical == PHYSICAL_INT96)
        return make_int96(to, (const int64_t *)from, count, type->unit);
    return rescale(to, (const int64_t *)from, count, type->unit, leaf);
}

/* Says that each value of a leaf whose widths may vary has `size` bytes. */
static status set_equal_sizes(buffer *arena, leaf_part *part, uint32_t size, error *err) {
    TRY(arena_take(arena, part->value_count * sizeof size, &part->sizes_at, err));
    for (size_t i = 0; i < part->value_count; i++)
        ((uint32_t *)(arena->data + part->sizes_at))[i] = size;
    return STATUS_OK;
}

static status take_numbers(const leaf_plan *leaf, slice rows, buffer *arena, leaf_part *part,
                           error *err) {
    const field *type = rows.from->field;
    size_t width = type_width(type->type);
    const char *values = rows.from->values.data + rows.first * width;
    part->value_count = rows.count;
    if (rows.from->null_count) {
        TRY(arena_take(arena, rows.count * width, &part->values_at, err));
        part->value_count = drop_nulls(arena->data + part->values_at, values, rows, width);
    } else {
        part->borrowed = values;
    }
    size_t stored_width = leaf->width ? leaf->width : width;
    part->value_bytes = part->value_count * stored_width;
    bool has_unit = type->type == TYPE_TIME || type->type == TYPE_TIMESTAMP;
    if (stored_width == width && type->type != TYPE_DECIMAL &&
        (!has_unit || type->unit == leaf->field->unit))
        return STATUS_OK;

    size_t converted_at;
    TRY(arena_take(arena, part->value_bytes, &converted_at, err));
    const char *dense = part->borrowed ? part->borrowed : arena->data + part->values_at;
    size_t done = convert_numbers(arena->data + converted_at, dense, part->value_count, type, leaf,
                                  stored_width);
    if (done < part->value_count) {
        blame_value(rows, done, err);
        return refuse_number(leaf, type, dense + done * width, err);
    }
    part->borrowed = NULL;
    part->values_at = converted_at;
    return leaf->width ? STATUS_OK : set_equal_sizes(arena, part, (uint32_t)stored_width, err);
}

static status take_booleans(slice rows, buffer *arena, leaf_part *part, error *err) {
    TRY(arena_take(arena, rows.count, &part->values_at, err));
    char *to = arena->data + part->values_at;
    const char *values = rows.from->values.data;
    size_t kept = 0;
    if (rows.from->null_count) {
        const char *validity = rows.from->validity.data;
        for (size_t row = rows.first; row < rows.first + rows.count; row++) {
            to[kept] = (char)bit_get(values, row);
            kept += bit_get(validity, row);
        }
    } else {
        for (kept = 0; kept < rows.count; kept += 8)
            store_64(to + kept, bits_as_bytes(values, rows.first + kept));
        kept = rows.count;
    }
    part->value_count = part->value_bytes = kept;
    return STATUS_OK;
}

/* Null strings are empty, so the bytes of the others already lie side by side. */
static void borrow_bytes(slice rows, leaf_part *part) {
    const int32_t *offsets = column_offsets(rows.from) + rows.first;
    part->borrowed = rows.from->values.data + offsets[0];
    part->value_bytes = (size_t)(offsets[rows.count] - offsets[0]);
}

static status take_byte_arrays(slice rows, buffer *arena, leaf_part *part, error *err) {
    TRY(arena_take(arena, rows.count * sizeof(uint32_t), &part->sizes_at, err));
    int32_t *restrict sizes = (int32_t *)(arena->data + part->sizes_at);
    const int32_t *offsets = column_offsets(rows.from) + rows.first;
    for (size_t i = 0; i < rows.count; i++)
        sizes[i] = offsets[i + 1] - offsets[i];
    part->value_count = rows.count;
    if (rows.from->null_count)
        part->value_count = drop_nulls((char *)sizes, (const char *)sizes, rows, sizeof *sizes);
    borrow_bytes(rows, part);
    return STATUS_OK;
}

static status take_fixed_bytes(const leaf_plan *leaf, slice rows, buffer *arena, leaf_part *part,
                               error *err) {
    bool is_uuid = leaf->field->annotation == ANNOTATION_UUID;
    if (is_uuid)
        TRY(arena_take(arena, rows.count * UUID_BYTES, &part->values_at, err));
    else
        borrow_bytes(rows, part);
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        if (column_is_null(rows.from, row))
            continue;
        size_t size;
        const char *value = column_bytes(rows.from, row, &size);
        size_t at = part->values_at + part->value_count++ * UUID_BYTES;
        if (is_uuid ? parse_uuid(arena->data + at, value, size) : size == leaf->width)
            continue;
        err->row = row + 1;
        error_hint(err, "To take any value, use --type COLUMN=%s.", is_uuid ? "string" : "binary");
        return is_uuid ? FAIL(err, STATUS_UNFIT, "'%s' is no UUID", excerpt_of(value, size).text)
                       : FAIL(err, STATUS_UNFIT, "the column holds values of %zu bytes, not %zu",
                              leaf->width, size);
    }
    part->value_bytes = part->value_count * leaf->width;
    return STATUS_OK;
}

static status take_empty_structs(slice rows, buffer *arena, leaf_part *part, error *err) {
    for (size_t row = rows.first; row < rows.first + rows.count; row++)
        part->value_count += !column_is_null(rows.from, row);
    part->value_bytes = 2 * part->value_count;
    TRY(arena_take(arena, part->value_bytes, &part->values_at, err));
    for (size_t at = 0; at < part->value_bytes; at += 2)
        memcpy(arena->data + part->values_at + at, "{}", 2);
    return set_equal_sizes(arena, part, 2, err);
}

status physical_values(const leaf_plan *leaf, const column *from, size_t first, size_t count,
                       buffer *arena, leaf_part *part, error *err) {
    slice rows = {from, first, count};
    type_id type = from->field->type;
    if (!count || type == TYPE_NULL)
        return STATUS_OK;
    if (type_width(type))
        return take_numbers(leaf, rows, arena, part, err);
    if (type == TYPE_BOOL)
        return take_booleans(rows, arena, part, err);
    if (type == TYPE_STRUCT)
        return take_empty_structs(rows, arena, part, err);
    return leaf->width ? take_fixed_bytes(leaf, rows, arena, part, err)
                       : take_byte_arrays(rows, arena, part, err);
}
