/* Every leaf beneath a list or struct describes it. The first leaf is believed, and what the others
 * give is checked against it. */
#include "converters/parquet/read/assemble.h"

#include "converters/parquet/read/convert.h"
#include "core/simd.h"

/* The next of each, depth first. */
typedef struct assembly {
    const nesting *nesting;
    const leaf_layout *leaf;
    const slice *slice;
    simd_level simd;
} assembly;

static status refuse_levels(error *err) {
    return FAIL(err, STATUS_DATA, "the levels of a nested column contradict each other");
}

/* Bit i tells whether level i of the 64 is at least `least`. */
static ALWAYS_INLINE uint64_t levels_reaching(const buffer *levels, size_t first, uint8_t least) {
    uint64_t mask = 0;
    for (size_t at = 0; at < 64; at += 16)
        mask |= (uint64_t)bytes16_mask((bytes16)(bytes16_load(levels->data + first + at) >= least))
                << at;
    return mask;
}

/* Which of the 64 levels from `at` on begin a value, or a null, of a field. */
static ALWAYS_INLINE uint64_t entry_starts(const assembly *self, size_t at, uint8_t depth,
                                           uint8_t present) {
    const block *from = self->slice->from;
    size_t first = self->slice->start.levels + at;
    uint64_t starts = low_bits(self->slice->count.levels - at);
    if (present)
        starts &= levels_reaching(&from->definitions, first, present);
    if (depth < self->leaf->levels.repetition)
        starts &= ~levels_reaching(&from->repetitions, first, depth + 1);
    return starts;
}

static size_t count_bits(uint64_t bits) {
    return (size_t)__builtin_popcountll(bits);
}

/* Sets the validity of a field that has a value or a null for every level. */
static void mark_each_level(const assembly *self, nesting levels, column *to) {
    const slice *from = self->slice;
    for (size_t at = 0; at < to->length; at += 64) {
        uint64_t valid =
            levels_reaching(&from->from->definitions, from->start.levels + at, levels.defined);
        store_64(to->validity.data + at / 8, valid);
        to->null_count += count_bits(~valid & low_bits(to->length - at));
    }
}

/* Sets the validity of any field, and gives the number of its values and nulls. Nulls past the
 * column's length are not marked. */
static size_t mark_entries(const assembly *self, nesting levels, column *to) {
    const slice *from = self->slice;
    size_t count = 0;
    for (size_t at = 0; at < from->count.levels; at += 64) {
        uint64_t starts = entry_starts(self, at, levels.repetition, levels.present);
        uint64_t nulls = starts & ~levels_reaching(&from->from->definitions,
                                                   from->start.levels + at, levels.defined);
        for (; nulls; nulls &= nulls - 1, to->null_count++) {
            size_t row = count + count_bits(starts & (nulls - 1) & ~nulls);
            if (row < to->length)
                bit_set(to->validity.data, row, false);
        }
        count += count_bits(starts);
    }
    return count;
}

static status set_validity(const assembly *self, nesting levels, size_t length, column *to,
                           error *err) {
    const slice *from = self->slice;
    TRY(column_resize(to, length, err));
    bool entry_per_level = !self->leaf->levels.repetition;
    if (!entry_per_level)
        return mark_entries(self, levels, to) == length ? STATUS_OK : refuse_levels(err);
    if (from->count.values < from->count.levels)
        mark_each_level(self, levels, to);
    return STATUS_OK;
}

/* The list's length is already known to match the levels. */
static status set_offsets(const assembly *self, nesting levels, column *list, error *err) {
    int32_t *offsets = column_offsets(list);
    size_t row = 0;
    size_t items = 0;
    for (size_t at = 0; at < self->slice->count.levels; at += 64) {
        uint64_t item_starts = entry_starts(self, at, levels.repetition + 1, levels.defined + 1);
        for (uint64_t starts = entry_starts(self, at, levels.repetition, levels.present); starts;
             starts &= starts - 1)
            offsets[row++] = (int32_t)(items + count_bits(item_starts & (starts - 1) & ~starts));
        items += count_bits(item_starts);
    }
    offsets[row] = (int32_t)items;
    bool wrong = offsets[0] != 0;
    for (row = 0; list->null_count && row < list->length; row++)
        wrong |= !bit_get(list->validity.data, row) & (offsets[row] != offsets[row + 1]);
    return wrong ? refuse_levels(err) : STATUS_OK;
}

/* Moves `count` leading values to the rows that are not null. It goes backwards, so that none is
 * overwritten before it has moved. If it `fills`, a null gets the value before it, which is what
 * offsets need. */
static ALWAYS_INLINE void spread(char *values, size_t width, bool fills, size_t count,
                                 const column *to) {
    size_t done = to->length;
    for (size_t word = (to->length + 63) / 64; word-- > 0 && done > count;) {
        uint64_t valid = load_64(to->validity.data + 8 * word) & low_bits(to->length - 64 * word);
        while (valid) {
            size_t bit = 63 - (size_t)__builtin_clzll(valid);
            size_t row = 64 * word + bit;
            char value[sizeof(int128)];
            memcpy(value, values + --count * width, width);
            memcpy(values + row * width, value, width);
            for (size_t null = row + 1; fills && null < done; null++)
                memcpy(values + null * width, value, width);
            valid ^= (uint64_t)1 << bit;
            done = row;
        }
    }
    if (fills && !count)
        memset(values, 0, done * width);
}

static void spread_values(size_t count, column *to) {
    type_id type = to->field->type;
    if (type_is_bytes(type))
        spread(to->offsets.data + sizeof(int32_t), sizeof(int32_t), true, count, to);
    else if (type == TYPE_BOOL)
        spread(to->values.data, 1, false, count, to);
    else if (type_width(type) == 8)
        spread(to->values.data, 8, false, count, to);
    else if (type_width(type) == 4)
        spread(to->values.data, 4, false, count, to);
    else
        spread(to->values.data, type_width(type), false, count, to);
}

static void pack_booleans(column *to) {
    for (size_t at = 0; at < to->length; at += 64)
        store_64(to->values.data + at / 8, levels_reaching(&to->values, at, 1));
    to->values.size = (to->length + 7) / 8;
}

/* The row of the value with this index among those that are not null. */
static size_t row_of_value(const column *self, size_t index) {
    size_t row = 0;
    while (column_is_null(self, row) || index--)
        row++;
    return row;
}

static status assemble_leaf(assembly *self, column *to, error *err) {
    const slice *from = self->slice++;
    const leaf_layout *about = self->leaf++;
    if (to->field->type == TYPE_NULL) {
        memset(to->validity.data, 0, to->validity.size);
        to->null_count = to->length;
        return STATUS_OK;
    }
    status result = convert_values(from, about, self->simd, to, err);
    if (result && err->row)
        err->row = row_of_value(to, err->row - 1) + 1;
    TRY(result);
    if (to->null_count)
        spread_values(from->count.values, to);
    if (to->field->type == TYPE_BOOL)
        pack_booleans(to);
    return STATUS_OK;
}

static status check_member(const column *parent, const column *member, error *err) {
    uint64_t strays = 0;
    for (size_t row = 0; parent->null_count && row < parent->length; row += 64)
        strays |= ~load_64(parent->validity.data + row / 8) &
                  load_64(member->validity.data + row / 8) & low_bits(parent->length - row);
    if (strays)
        return refuse_levels(err);
    return member->field->required && member->null_count > parent->null_count
               ? FAIL(err, STATUS_DATA, "a map's key or a required member is null")
               : STATUS_OK;
}

static status assemble_column(assembly *self, size_t length, column *to, error *err) {
    nesting levels = *self->nesting++;
    TRY(set_validity(self, levels, length, to, err));
    if (!to->child_count)
        return assemble_leaf(self, to, err);
    if (type_is_repeated(to->field->type)) {
        TRY(set_offsets(self, levels, to, err));
        status result =
            assemble_column(self, (size_t)column_offsets(to)[length], to->children, err);
        if (result && err->row)
            err->row = column_row_of_item(to, err->row - 1) + 1;
        return result;
    }
    for (size_t i = 0; i < to->child_count; i++) {
        TRY(assemble_column(self, length, &to->children[i], err));
        TRY(check_member(to, &to->children[i], err));
    }
    return STATUS_OK;
}

status assemble_batch(const layout *about, const slice *slices, size_t rows, simd_level simd,
                      batch *to, error *err) {
    assembly state = {about->nestings, about->leaves, slices, simd};
    to->length = rows;
    for (size_t i = 0; i < to->child_count; i++) {
        status result = assemble_column(&state, rows, &to->children[i], err);
        if (result) {
            error_at_column(err, to->children[i].field->name);
            return result;
        }
    }
    return STATUS_OK;
}
