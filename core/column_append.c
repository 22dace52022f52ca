/* Growing a column by single values and by rows of another. */
#include "core/column.h"

/* Makes room for `count` more bits after `length`, and sets them all to `value`. */
static bool bits_fill(buffer *bits, size_t length, size_t count, bool value) {
    if (!buffer_resize(bits, (length + count + 7) / 8))
        return false;
    size_t at = length;
    for (; at % 8 && at < length + count; at++)
        bit_set(bits->data, at, value);
    if (at < length + count)
        memset(bits->data + at / 8, value ? 0xFF : 0, bits->size - at / 8);
    return true;
}

/* Appends bits to the `length` that are there, and returns how many of them are clear. */
static size_t bits_append(buffer *bits, size_t length, const char *from, size_t start,
                          size_t count) {
    if (!buffer_resize(bits, (length + count + 7) / 8))
        return 0;
    size_t set = 0;
    for (size_t done = 0; done < count; done += 56) {
        size_t source = start + done;
        size_t target = length + done;
        uint64_t word = load_64(from + source / 8) >> source % 8 &
                        (((uint64_t)1 << SMALLER(count - done, 56)) - 1);
        uint64_t kept =
            target % 8 ? (unsigned char)bits->data[target / 8] & ((1U << target % 8) - 1) : 0;
        store_64(bits->data + target / 8, kept | word << target % 8);
        set += (size_t)__builtin_popcountll(word);
    }
    return count - set;
}

/* The bitmap is written only from the first null on. */
static bool start_validity(column *self) {
    return self->null_count || bits_fill(&self->validity, 0, self->length, true);
}

static void count_valid(column *self, size_t count) {
    if (self->null_count)
        bits_fill(&self->validity, self->length, count, true);
    self->length += count;
}

static ALWAYS_INLINE void append_offsets(column *self, size_t count) {
    int32_t end = (int32_t)(self->child_count ? self->children[0].length : self->values.size);
    if (!buffer_reserve(&self->offsets, count * sizeof end))
        return;
    int32_t *ends = (int32_t *)(self->offsets.data + self->offsets.size);
    for (size_t i = 0; i < count; i++)
        ends[i] = end;
    self->offsets.size += count * sizeof end;
}

void column_append_nulls(column *self, size_t count) {
    type_id type = self->field->type;
    if (type == TYPE_BOOL)
        bits_fill(&self->values, self->length, count, false);
    else if (type == TYPE_STRUCT)
        for (size_t i = 0; i < self->child_count; i++)
            column_append_nulls(&self->children[i], count);
    else if (type_is_bytes(type) || type_is_repeated(type))
        append_offsets(self, count);
    else
        buffer_append_repeated(&self->values, 0, count * type_width(type));
    if (start_validity(self))
        bits_fill(&self->validity, self->length, count, false);
    self->null_count += count;
    self->length += count;
}

void column_append_bool(column *self, bool value) {
    bits_fill(&self->values, self->length, 1, value);
    count_valid(self, 1);
}

void column_append_fixed(column *self, const void *value) {
    size_t width = type_width(self->field->type);
    if (width == 8)
        buffer_append(&self->values, value, 8); /* a constant size needs no call */
    else
        buffer_append(&self->values, value, width);
    count_valid(self, 1);
}

void column_append_bytes(column *self, const char *data, size_t size) {
    buffer_append(&self->values, data, size);
    append_offsets(self, 1);
    count_valid(self, 1);
}

void column_append_nested(column *self) {
    if (type_is_repeated(self->field->type))
        append_offsets(self, 1);
    count_valid(self, 1);
}

static void append_offset_range(column *self, const column *from, size_t start, size_t count) {
    const int32_t *source = column_offsets(from) + start;
    size_t first = (size_t)source[0];
    size_t size = (size_t)source[count] - first;
    uint32_t shift =
        (uint32_t)((self->child_count ? self->children[0].length : self->values.size) - first);
    if (!buffer_reserve(&self->offsets, count * sizeof(int32_t)))
        return;
    int32_t *target = (int32_t *)(self->offsets.data + self->offsets.size);
    for (size_t i = 0; i < count; i++)
        target[i] = (int32_t)((uint32_t)source[i + 1] + shift);
    self->offsets.size += count * sizeof(int32_t);
    if (self->child_count)
        column_append_range(self->children, from->children, first, size);
    else
        buffer_append(&self->values, from->values.data + first, size);
}

void column_append_range(column *self, const column *from, size_t start, size_t count) {
    type_id type = self->field->type;
    size_t width = type_width(type);
    if (!count)
        return;
    if (width)
        buffer_append(&self->values, from->values.data + start * width, count * width);
    else if (type == TYPE_BOOL)
        bits_append(&self->values, self->length, from->values.data, start, count);
    else if (type == TYPE_STRUCT)
        for (size_t i = 0; i < self->child_count; i++)
            column_append_range(&self->children[i], &from->children[i], start, count);
    else if (type != TYPE_NULL)
        append_offset_range(self, from, start, count);

    if (!from->null_count || (count == 1 && !column_is_null(from, start))) {
        count_valid(self, count);
        return;
    }
    if (start_validity(self))
        self->null_count +=
            bits_append(&self->validity, self->length, from->validity.data, start, count);
    self->length += count;
}

/* Appends the chosen bits to the `length` that are there, and returns how many are clear. */
static size_t bits_pick(buffer *bits, size_t length, const char *from, const uint32_t *rows,
                        size_t count) {
    size_t clear = 0;
    for (size_t done = 0; done < count; done += 56) {
        uint64_t words[2] = {0};
        size_t taken = SMALLER(count - done, 56);
        for (size_t i = 0; i < taken; i++)
            words[0] |= (uint64_t)bit_get(from, rows[done + i]) << i;
        clear += bits_append(bits, length + done, (const char *)words, 0, taken);
    }
    return clear;
}

static ALWAYS_INLINE void pick_fixed(buffer *values, const char *from, const uint32_t *rows,
                                     size_t count, size_t width) {
    if (!buffer_reserve(values, count * width))
        return;
    char *to = values->data + values->size;
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * width, from + rows[i] * width, width);
    values->size += count * width;
}

static void pick_bytes(column *self, const column *from, const uint32_t *rows, size_t count) {
    const int32_t *source = column_offsets(from);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += (size_t)(source[rows[i] + 1] - source[rows[i]]);
    if (!buffer_reserve(&self->values, total) ||
        !buffer_reserve(&self->offsets, count * sizeof(int32_t)))
        return;
    int32_t *ends = (int32_t *)(self->offsets.data + self->offsets.size);
    const char *text = from->values.data;
    char *base = self->values.data;
    char *to = base + self->values.size;
    for (size_t i = 0; i < count; i++) {
        to = copy_padded(to, text + source[rows[i]],
                         (size_t)(source[rows[i] + 1] - source[rows[i]]));
        ends[i] = (int32_t)(to - base);
    }
    self->values.size += total;
    self->offsets.size += count * sizeof(int32_t);
}

void column_append_rows(column *self, const column *from, const uint32_t *rows, size_t count) {
    type_id type = self->field->type;
    size_t width = type_width(type);
    if (type_is_repeated(type) || type == TYPE_NULL) {
        for (size_t i = 0, run; i < count; i += run) {
            run = 1;
            while (i + run < count && rows[i + run] == rows[i] + run)
                run++;
            column_append_range(self, from, rows[i], run);
        }
        return;
    }
    /* A constant width needs no call for each value. */
    if (width == 8)
        pick_fixed(&self->values, from->values.data, rows, count, 8);
    else if (width == 4)
        pick_fixed(&self->values, from->values.data, rows, count, 4);
    else if (width)
        pick_fixed(&self->values, from->values.data, rows, count, width);
    else if (type == TYPE_BOOL)
        bits_pick(&self->values, self->length, from->values.data, rows, count);
    else if (type_is_bytes(type))
        pick_bytes(self, from, rows, count);
    for (size_t i = 0; i < self->child_count; i++)
        column_append_rows(&self->children[i], &from->children[i], rows, count);
    if (!from->null_count) {
        count_valid(self, count);
        return;
    }
    if (start_validity(self))
        self->null_count +=
            bits_pick(&self->validity, self->length, from->validity.data, rows, count);
    self->length += count;
}
