/* Validity, offsets, nesting, dictionaries and runs. */
#include "converters/arrow/slice.h"

#include "core/simd.h"

#define NO_VALUE (-1)

void slicer_release(slicer *self) {
    buffer_release(&self->numbers);
    buffer_release(&self->bytes);
}

status slice_check(const slicer *self, const layout *form, span rows, error *err) {
    uint64_t length = self->body->arrays[form->node].node.length;
    return rows.start <= length && rows.count <= length - rows.start
               ? STATUS_OK
               : FAIL_DAMAGED(err, "a nested value lies past the end of its array");
}

status slice_bits(const slicer *self, const layout *form, size_t which, span rows, buffer *to,
                  error *err) {
    rows.start += self->body->arrays[form->node].first_row;
    size_t shift = rows.start % 8;
    TRY(body_copy(self->body, form, (extent){which, rows.start / 8, (shift + rows.count + 7) / 8},
                  to, err));
    to->size = (rows.count + 7) / 8;
    for (size_t at = 0; shift && at < to->size; at += 8)
        store_64(to->data + at, load_64(to->data + at) >> shift | load_64(to->data + at + 8)
                                                                      << (64 - shift));
    return STATUS_OK;
}

status slice_integers(const slicer *self, const layout *form, size_t which, span rows, buffer *to,
                      error *err) {
    size_t width = form->width;
    TRY(body_copy(self->body, form, (extent){which, rows.start * width, rows.count * width}, to,
                  err));
    if (!buffer_resize(to, rows.count * 8))
        return FAIL_MEMORY(err);
    char *data = to->data;
    size_t spare_bits = 64 - 8 * width;
    uint64_t kept = form->is_unsigned ? UINT64_MAX >> spare_bits : UINT64_MAX;
    for (size_t i = rows.count; width < 8 && i-- > 0;)
        store_64(data + i * 8,
                 (uint64_t)((int64_t)(load_64(data + i * width) << spare_bits) >> spare_bits) &
                     kept);
    return STATUS_OK;
}

static status refuse_offsets(error *err) {
    return FAIL_DAMAGED(err, "its offsets are negative, out of order or too far apart");
}

status slice_offsets(slicer *self, const layout *form, span rows, column *to, span *covered,
                     error *err) {
    size_t count = rows.count;
    extent all = {1, rows.start * form->width, (count + 1) * form->width};
    TRY(body_copy(self->body, form, all, form->width == 4 ? &to->offsets : &self->numbers, err));
    uint32_t *offsets = (uint32_t *)to->offsets.data;
    const uint64_t *large = (const uint64_t *)self->numbers.data;
    uint64_t first = form->width == 4 ? offsets[0] : large[0];
    uint64_t excess = first >> (8 * form->width - 1);
    uint32_t signs = 0;
    for (size_t i = 0; form->width == 8 && i <= count; i++) {
        excess |= (large[i] - first) >> 31;
        offsets[i] = (uint32_t)large[i];
    }
    for (size_t i = 0; i <= count; i++)
        offsets[i] -= (uint32_t)first;
    for (size_t i = 0; i < count; i++)
        signs |= offsets[i + 1] | (offsets[i + 1] - offsets[i]);
    *covered = (span){first, offsets[count]};
    return excess || signs >> 31 ? refuse_offsets(err) : STATUS_OK;
}

static status read_validity(slicer *self, const layout *form, span rows, const column *parent,
                            column *to, error *err) {
    bool has_own = form->kind != LAYOUT_RUNS && self->body->arrays[form->node].node.null_count;
    bool inherits = parent && parent->null_count;
    TRY(column_resize(to, rows.count, err));
    if (has_own)
        TRY(slice_bits(self, form, 0, rows, &to->validity, err));
    for (size_t row = 0; (has_own || inherits) && row < rows.count; row += 64) {
        char *at = to->validity.data + row / 8;
        uint64_t valid =
            load_64(at) & (inherits ? load_64(parent->validity.data + row / 8) : UINT64_MAX);
        store_64(at, valid);
        to->null_count += (size_t)__builtin_popcountll(~valid & low_bits(rows.count - row));
    }
    return STATUS_OK;
}

/* `parent` is the struct that holds the column, or NULL. */
static status check_required(const column *self, const column *parent, error *err) {
    if (!self->field->required || self->null_count == (parent ? parent->null_count : 0))
        return STATUS_OK;
    size_t row = 0;
    while (!column_is_null(self, row) || (parent && column_is_null(parent, row)))
        row++;
    err->row = row + 1;
    error_hint(err, "Write the file again with the field marked as nullable.");
    return FAIL(err, STATUS_DATA, "a value is null, though the file's schema says that none is");
}

status slice_read_members(slicer *self, const layout *form, span rows, column *to, error *err) {
    for (size_t i = 0; i < to->child_count; i++) {
        column *member = &to->children[i];
        status result = slice_read(self, &form->children[i], rows, to, member, err);
        if (!result)
            result = check_required(member, to, err);
        if (result)
            error_at_column(err, member->field->name);
        TRY(result);
    }
    return STATUS_OK;
}

/* Lists may have gaps, under their nulls or between their views. Their items are gathered. */
typedef struct gathering {
    buffer *spans;
    column *list; /* may be NULL */
    uint64_t item_count;
} gathering;

static void gather_row(gathering *self, size_t row, span items) {
    if (items.count && !(self->list && column_is_null(self->list, row))) {
        span *last = self->spans->size ? (span *)(self->spans->data + self->spans->size) - 1 : NULL;
        if (last && last->start + last->count == items.start)
            last->count += items.count;
        else
            buffer_append(self->spans, &items, sizeof items);
        self->item_count += items.count;
    }
    if (self->list)
        column_offsets(self->list)[row + 1] = (int32_t)self->item_count;
}

status slice_view_items(slicer *self, const layout *form, span rows, column *to, buffer *spans,
                        error *err) {
    TRY(slice_integers(self, form, 1, rows, &self->numbers, err));
    TRY(slice_integers(self, form, 2, rows, &self->bytes, err));
    gathering all = {spans, to};
    for (size_t row = 0; row < rows.count; row++) {
        span items = {load_64(self->numbers.data + row * 8), load_64(self->bytes.data + row * 8)};
        if (items.count)
            TRY(slice_check(self, form->children, items, err));
        gather_row(&all, row, items);
    }
    return buffer_status(spans, err);
}

static status find_items(slicer *self, const layout *form, span rows, column *to, buffer *spans,
                         error *err) {
    gathering all = {spans, to};
    if (form->kind == LAYOUT_LIST_VIEW)
        return slice_view_items(self, form, rows, to, spans, err);
    if (form->kind == LAYOUT_FIXED_LIST) {
        if (form->width && rows.start + rows.count >
                               self->body->arrays[form->children->node].node.length / form->width)
            return FAIL_DAMAGED(err, "lists of a fixed size lack some of their items");
        for (size_t row = 0; row < rows.count; row++)
            gather_row(&all, row, (span){(rows.start + row) * form->width, form->width});
        return buffer_status(spans, err);
    }
    span covered;
    TRY(slice_offsets(self, form, rows, to, &covered, err));
    if (!to->null_count && covered.count)
        buffer_append(spans, &covered, sizeof covered);
    for (size_t row = 0, start = 0; to->null_count && row < rows.count; row++) {
        size_t end = (size_t)column_offsets(to)[row + 1];
        gather_row(&all, row, (span){covered.start + start, end - start});
        start = end;
    }
    return buffer_status(spans, err);
}

static status read_items(slicer *self, const layout *form, const buffer *spans, column *to,
                         error *err) {
    const span *each = (const span *)spans->data;
    size_t count = spans->size / sizeof *each;
    column part = {0};
    status result = count ? slice_read(self, form, each[0], NULL, to, err) : STATUS_OK;
    for (size_t i = 1; !result && i < count; i++) {
        result = column_renew(&part, to->field, err);
        if (!result)
            result = slice_read(self, form, each[i], NULL, &part, err);
        if (!result)
            column_append_range(to, &part, 0, part.length);
        else if (err->row)
            err->row += to->length;
    }
    column_release(&part);
    TRY(result);
    TRY(count > 1 ? column_status(to, err) : STATUS_OK);
    return check_required(to, NULL, err);
}

static status read_list(slicer *self, const layout *form, span rows, column *to, error *err) {
    buffer spans = {0};
    status result = find_items(self, form, rows, to, &spans, err);
    if (!result)
        result = read_items(self, form->children, &spans, to->children, err);
    if (result && err->row)
        err->row = column_row_of_item(to, err->row - 1) + 1;
    buffer_release(&spans);
    return result;
}

static status take_bytes(const column *values, const int64_t *indices, column *to, error *err) {
    if (!buffer_resize(&to->cells, to->length * sizeof(cell)))
        return FAIL_MEMORY(err);
    const int32_t *offsets = column_offsets(values);
    cell *cells = column_cells(to);
    for (size_t row = 0, length = to->length; row < length; row++) {
        int64_t at = indices[row];
        cells[row] = at == NO_VALUE ? (cell){0, CELL_NULL}
                                    : (cell){(uint32_t)offsets[at], offsets[at + 1] - offsets[at]};
    }
    to->text = values->values.data;
    to->cells_only = true;
    return column_gather(to, err);
}

/* Gives each row of `to` that is not null the value at its index. `values` is NULL for none. */
static status take(const column *values, int64_t *indices, column *to, error *err) {
    size_t length = to->length;
    size_t width = type_width(to->field->type);
    uint64_t value_count = values ? values->length : 0;
    for (size_t row = 0; row < length; row++) {
        bool is_null = column_is_null(to, row);
        if (!is_null && (uint64_t)indices[row] >= value_count) {
            err->row = row + 1;
            return FAIL_DAMAGED(err, "the index is %lld, but the dictionary has %llu value%s",
                                (long long)indices[row], (unsigned long long)value_count,
                                plural(value_count));
        }
        if (is_null || column_is_null(values, (size_t)indices[row]))
            indices[row] = NO_VALUE;
    }
    if (values && type_is_bytes(to->field->type))
        return take_bytes(values, indices, to, err);
    if (values && width && !values->null_count) {
        /* Each copy runs over into the next value's place, or into the padding. */
        for (size_t row = 0; value_count && row < length; row++)
            memcpy(to->values.data + row * width,
                   values->values.data + LARGER(indices[row], 0) * width, 16);
        return STATUS_OK;
    }
    column_reset(to);
    for (size_t row = 0; row < length; row++) {
        if (indices[row] == NO_VALUE)
            column_append_nulls(to, 1);
        else
            column_append_range(to, values, (size_t)indices[row], 1);
    }
    return column_status(to, err);
}

static status read_indices(slicer *self, const layout *form, span rows, column *to, error *err) {
    const dictionary *known = self->body->dictionaries[form->dictionary];
    TRY(slice_integers(self, form, 1, rows, &self->numbers, err));
    return take(known ? &known->values : NULL, (int64_t *)self->numbers.data, to, err);
}

/* The first run that ends after the row, or the count of runs. */
static status find_run(slicer *self, const layout *ends, uint64_t row, uint64_t *run, error *err) {
    *run = 0;
    for (uint64_t above = self->body->arrays[ends->node].node.length; *run < above;) {
        uint64_t middle = (*run + above) / 2;
        TRY(slice_integers(self, ends, 1, (span){middle, 1}, &self->numbers, err));
        if (load_64(self->numbers.data) > row)
            above = middle;
        else
            *run = middle + 1;
    }
    return STATUS_OK;
}

status slice_runs(slicer *self, const layout *form, span rows, span *runs, error *err) {
    const layout *ends = &form->children[0];
    uint64_t last;
    rows.start += self->body->arrays[form->node].first_row;
    TRY(find_run(self, ends, rows.start, &runs->start, err));
    TRY(find_run(self, ends, rows.start + rows.count - 1, &last, err));
    runs->count = last - runs->start + 1;
    bool sound = last >= runs->start && runs->count <= rows.count &&
                 last < self->body->arrays[ends->node].node.length;
    if (sound)
        TRY(slice_integers(self, ends, 1, *runs, &self->numbers, err));
    int64_t *each = (int64_t *)self->numbers.data;
    for (size_t i = 0; sound && i < runs->count; i++) {
        sound = each[i] > (int64_t)rows.start + (i ? each[i - 1] : 0);
        each[i] = (int64_t)SMALLER((uint64_t)each[i] - rows.start, rows.count);
    }
    return sound && each[runs->count - 1] == (int64_t)rows.count
               ? STATUS_OK
               : FAIL_DAMAGED(err, "its runs are out of order, or end too soon");
}

static status read_runs(slicer *self, const layout *form, span rows, column *to, error *err) {
    span runs;
    TRY(slice_runs(self, form, rows, &runs, err));
    int64_t *indices = memory_new(rows.count, sizeof *indices);
    if (!indices)
        return FAIL_MEMORY(err);
    for (size_t run = 0, row = 0; run < runs.count; run++)
        for (uint64_t end = load_64(self->numbers.data + run * 8); row < end; row++)
            indices[row] = (int64_t)run;
    column values = {0};
    status result = column_init(&values, to->field, err);
    if (!result)
        result = slice_read(self, &form->children[1], runs, NULL, &values, err);
    if (result)
        err->row = 0; /* it counts runs */
    else
        result = take(&values, indices, to, err);
    column_release(&values);
    memory_free(indices);
    return result;
}

status slice_read(slicer *self, const layout *form, span rows, const column *parent, column *to,
                  error *err) {
    TRY(slice_check(self, form, rows, err));
    if (!rows.count)
        return STATUS_OK;
    if (form->kind == LAYOUT_NULL) {
        column_append_nulls(to, rows.count);
        return column_status(to, err);
    }
    TRY(read_validity(self, form, rows, parent, to, err));
    switch (form->kind) {
    case LAYOUT_STRUCT:
        return slice_read_members(self, form, rows, to, err);
    case LAYOUT_LIST:
    case LAYOUT_LIST_VIEW:
    case LAYOUT_FIXED_LIST:
        return read_list(self, form, rows, to, err);
    case LAYOUT_INDICES:
        return read_indices(self, form, rows, to, err);
    case LAYOUT_RUNS:
        return read_runs(self, form, rows, to, err);
    default:
        return slice_values(self, form, rows, to, err);
    }
}
