/* Evaluates a bound predicate: on values, and on summaries of them. */
#include "core/predicate.h"

static ALWAYS_INLINE int128 key_at(const column *from, type_id type, size_t row) {
    const char *values = from->values.data;
    switch (type) {
    case TYPE_BOOL:
        return bit_get(values, row);
    case TYPE_FLOAT32:
        return predicate_key(((const float *)values)[row]);
    case TYPE_FLOAT64:
        return predicate_key(((const double *)values)[row]);
    case TYPE_INT32:
        return ((const int32_t *)values)[row];
    case TYPE_INT64:
        return ((const int64_t *)values)[row];
    default:
        return column_integer(from, row);
    }
}

/* Whether any of the keys of an IN lies from `low` to `high`. */
static ALWAYS_INLINE bool has_key_between(const predicate *self, int128 low, int128 high) {
    const int128 *keys = (const int128 *)self->keys.data;
    size_t count = self->keys.size / sizeof *keys;
    if (!count)
        return false;
    for (; count > 1; count -= count / 2)
        keys += keys[count / 2] <= high ? count / 2 : 0;
    return (*keys >= low) & (*keys <= high);
}

static ALWAYS_INLINE uint64_t test_keys(const predicate *self, const column *from, type_id type,
                                        size_t first, size_t count) {
    const int128 *keys = (const int128 *)self->keys.data;
    bool is_list = self->kind == PREDICATE_IN;
    uint64_t passed = 0;
    if (is_list && self->keys.size != sizeof *keys) {
        for (size_t i = count; i-- > 0;) {
            int128 key = key_at(from, type, first + i);
            passed = passed * 2 + has_key_between(self, key, key);
        }
        return passed;
    }
    /* Where the keys have 64 bits, one unsigned comparison tests both ends of the range. */
    bool is_narrow = type == TYPE_INT32 || type == TYPE_INT64 || type == TYPE_FLOAT64;
    int128 low = is_narrow ? LARGER(keys[0], INT64_MIN) : keys[0];
    int128 high = is_narrow ? SMALLER(keys[!is_list], INT64_MAX) : keys[!is_list];
    for (size_t i = low <= high ? count : 0; i-- > 0;) {
        int128 key = key_at(from, type, first + i);
        passed = passed * 2 + (is_narrow ? (uint64_t)key - (uint64_t)low <= (uint64_t)(high - low)
                                         : (key >= low) & (key <= high));
    }
    return passed;
}

static int compare_to_row(const literal *value, const column *from, size_t row) {
    size_t size;
    const char *data = column_bytes(from, row, &size);
    return literal_compare(value, data, size);
}

/* Whether any of the literals of an IN lies from the value in one row to that in another. */
static bool has_bytes_between(const predicate *self, const column *from, size_t low_row,
                              size_t high_row) {
    size_t count;
    const literal *literals = predicate_literals(self, &count);
    for (size_t first = 0; first < count;) {
        size_t middle = (first + count) / 2;
        int order = compare_to_row(&literals[middle], from, low_row);
        if (order < 0)
            first = middle + 1;
        else if (order &&
                 (low_row == high_row || compare_to_row(&literals[middle], from, high_row) > 0))
            count = middle;
        else
            return true;
    }
    return false;
}

static bool test_bytes(const predicate *self, const column *from, size_t row) {
    if (self->kind == PREDICATE_IN)
        return has_bytes_between(self, from, row, row);
    int order = compare_to_row((const literal *)self->literals.data, from, row);
    if (!order)
        return self->kind == PREDICATE_AT_MOST || self->kind == PREDICATE_AT_LEAST;
    return (order > 0) == (self->kind == PREDICATE_LESS || self->kind == PREDICATE_AT_MOST);
}

/* Size and first word rule out most rows without a branch. */
static uint64_t test_equal_bytes(const literal *value, const column *from, size_t first,
                                 size_t count) {
    const int32_t *offsets = column_offsets(from) + first;
    const char *data = from->values.data;
    size_t size = value->text.size;
    uint64_t mask = size < 8 ? ((uint64_t)1 << 8 * size) - 1 : UINT64_MAX;
    uint64_t word = load_64(value->text.data) & mask;
    uint64_t passed = 0;
    for (size_t i = count; i-- > 0;)
        passed = passed * 2 + (((size_t)(offsets[i + 1] - offsets[i]) == size) &
                               ((load_64(data + offsets[i]) & mask) == word));
    for (uint64_t left = size > 8 ? passed : 0; left; left &= left - 1)
        if (memcmp(data + offsets[__builtin_ctzll(left)], value->text.data, size) != 0)
            passed ^= left & -left;
    return passed;
}

/* Tests up to 64 rows. */
static uint64_t test_word(const predicate *self, const column *from, size_t first, size_t count) {
    type_id type = from->field->type;
    if (type == TYPE_INT32 || type == TYPE_DATE)
        return test_keys(self, from, TYPE_INT32, first, count);
    if (type == TYPE_INT64 || type_is_temporal(type))
        return test_keys(self, from, TYPE_INT64, first, count);
    if (type == TYPE_FLOAT64)
        return test_keys(self, from, TYPE_FLOAT64, first, count);
    if (!type_is_bytes(type))
        return type == TYPE_BOOL || type_width(type) ? test_keys(self, from, type, first, count)
                                                     : 0;
    size_t literal_count;
    const literal *literals = predicate_literals(self, &literal_count);
    bool are_few = self->kind == PREDICATE_IN && literal_count <= 8;
    uint64_t passed = 0;
    for (size_t i = 0; are_few && i < literal_count; i++)
        passed |= test_equal_bytes(&literals[i], from, first, count);
    for (size_t i = 0; !are_few && i < count; i++)
        passed |= (uint64_t)test_bytes(self, from, first + i) << i;
    return passed;
}

void predicate_test_values(const predicate *self, const column *values, char *bits) {
    for (size_t first = 0; first < values->length; first += 64)
        store_64(bits + first / 8,
                 test_word(self, values, first, SMALLER(values->length - first, 64)));
}

/* `not in` with a null among the values is never true. */
static bool matches_nothing(const predicate *self) {
    return self->target->type == TYPE_NULL || (self->negated && self->has_null);
}

static bool bounds_are_equal(const column *bounds) {
    type_id type = bounds->field->type;
    if (!type_is_bytes(type))
        return key_at(bounds, type, 0) == key_at(bounds, type, 1);
    const int32_t *ends = column_offsets(bounds);
    return ends[2] - ends[1] == ends[1] &&
           !memcmp(bounds->values.data, bounds->values.data + ends[1], (size_t)ends[1]);
}

static bool bounds_may_match(const predicate *self, const column *bounds) {
    type_id type = bounds->field->type;
    /* NaN passes every negated test, and no bound tells of it. */
    if (self->negated && type_is_float(type))
        return true;
    uint64_t passed = test_word(self, bounds, 0, 2);
    if (self->kind != PREDICATE_IN)
        return passed != (self->negated ? 3 : 0);
    if (self->negated)
        return !passed || !bounds_are_equal(bounds);
    return type_is_bytes(type)
               ? has_bytes_between(self, bounds, 0, 1)
               : has_key_between(self, key_at(bounds, type, 0), key_at(bounds, type, 1));
}

bool predicate_may_match(const predicate *self, summary_function *summarise, void *context) {
    size_t count;
    const predicate *parts = predicate_parts(self, &count);
    bool any = self->kind == PREDICATE_ANY;
    for (size_t i = 0; i < count; i++)
        if (predicate_may_match(&parts[i], summarise, context) == any)
            return any;
    if (count)
        return !any;
    if (!self->target)
        return true;
    column_summary known = summarise(context, self->target);
    if (self->kind == PREDICATE_IS_NULL)
        return self->negated ? !known.only_nulls : !known.no_nulls;
    return !matches_nothing(self) && !known.only_nulls &&
           (!known.bounds || bounds_may_match(self, known.bounds));
}

void predicate_mark_columns(const predicate *self, bool *used) {
    for (size_t at = 0; at < self->columns.size; at += sizeof(size_t))
        used[*(const size_t *)(self->columns.data + at)] = true;
}
