#include "converters/arrow/export.h"

#include "core/parse.h"
#include "core/row_walk.h"

static const char *unwritable_feature(const layout *form, const field *type) {
    if (form->kind == LAYOUT_INDICES)
        return "a dictionary";
    if (form->kind == LAYOUT_RUNS)
        return "run-end encoding";
    if (form->kind == LAYOUT_LIST_VIEW)
        return "list views";
    if (form->kind != LAYOUT_FIXED)
        return NULL;
    if (type->type == TYPE_FLOAT32 && form->width == 2)
        return "16-bit floats";
    return type->type == TYPE_BOOL ? "8-bit booleans" : form->zeros ? "a negative scale" : NULL;
}

status export_check(const layout *form, const field *type, error *err) {
    const char *feature = unwritable_feature(form, type);
    if (feature) {
        error_hint(err, "Convert the file to a new Arrow file, which will have plain columns, and "
                        "append to that.");
        return FAIL(err, STATUS_UNFIT, "rows cannot be appended to a column with %s", feature);
    }
    for (size_t i = 0; i < form->child_count; i++) {
        status result = export_check(&form->children[i], &type->children[i], err);
        if (result)
            error_at_column(err, type->children[i].name);
        TRY(result);
    }
    return STATUS_OK;
}

uint64_t export_row_bytes(const layout *form) {
    if (form->kind == LAYOUT_FIXED_LIST)
        return SMALLER(form->width * export_row_bytes(form->children), UINT32_MAX);
    if (form->kind != LAYOUT_STRUCT)
        return form->kind == LAYOUT_VIEWS ? sizeof(arrow_view) : LARGER(form->width, 1);
    uint64_t bytes = 1;
    for (size_t i = 0; i < form->child_count; i++)
        bytes += export_row_bytes(&form->children[i]);
    return SMALLER(bytes, UINT32_MAX);
}

static void trim_bits(buffer *bits, size_t count) {
    bits->size = (count + 7) / 8;
    if (count % 8)
        bits->data[count / 8] = (char)(bits->data[count / 8] & low_bits(count % 8));
}

static ALWAYS_INLINE void clear_nulls_of_width(column *self, size_t width) {
    char *values = self->values.data;
    size_t done = 0;
    if (self->null_count <= self->length - self->length / 8) {
        for (row_walk nulls = rows_with_nulls(self); row_walk_next(&nulls);)
            memset(values + nulls.row * width, 0, width);
        return;
    }
    for (row_walk kept = rows_with_values(self); row_walk_next(&kept); done = kept.row + 1)
        memset(values + done * width, 0, (kept.row - done) * width);
    memset(values + done * width, 0, (self->length - done) * width);
}

/* A null's value is whatever was in memory, which must not get into a file. */
static void clear_null_values(column *self) {
    size_t width = type_width(self->field->type);
    for (size_t at = 0; !width && self->null_count && at < (self->length + 7) / 8; at++)
        self->values.data[at] = (char)(self->values.data[at] & self->validity.data[at]);
    if (width == 8)
        clear_nulls_of_width(self, 8); /* a constant size needs no call */
    else if (width)
        clear_nulls_of_width(self, width);
}

static void replace_buffer(buffer *old, buffer fresh) {
    buffer_release(old);
    *old = fresh;
}

static status resize_values(const layout *form, column *self, error *err) {
    buffer stored = {0};
    if (!buffer_resize(&stored, self->length * form->width))
        return FAIL_MEMORY(err);
    int factor = self->field->type == TYPE_DATE ? MILLISECONDS_PER_DAY : 1;
    bool fits = true;
    for (size_t row = 0; row < self->length; row++) {
        int128 value = column_integer(self, row) * factor;
        fits &=
            form->width == 4 ? value == (int32_t)value : form->width > 8 || value == (int64_t)value;
        /* Each copy runs over into the next value's place, or into the padding. */
        memcpy(stored.data + row * form->width, (int128[]){value, value >> 127}, 32);
    }
    replace_buffer(&self->values, stored);
    return fits ? STATUS_OK
                : FAIL(err, STATUS_UNFIT, "a value does not fit the %zu bits that Arrow has for %s",
                       8 * form->width, type_excerpt(self->field).text);
}

static status widen_offsets(column *self, error *err) {
    if (!buffer_resize(&self->offsets, (self->length + 1) * 8))
        return FAIL_MEMORY(err);
    for (size_t i = self->length + 1; i-- > 0;)
        store_64(self->offsets.data + i * 8, load_32(self->offsets.data + i * 4));
    return STATUS_OK;
}

static status make_views(column *self, error *err) {
    buffer views = {0};
    for (size_t row = 0, size; row < self->length; row++) {
        const char *value = column_bytes(self, row, &size);
        arrow_view view = {(uint32_t)size, .offset = size > VIEW_INLINE_BYTES
                                                         ? (uint32_t)column_offsets(self)[row]
                                                         : 0};
        memcpy((char *)&view + offsetof(arrow_view, prefix), value,
               size > VIEW_INLINE_BYTES ? sizeof view.prefix : size);
        buffer_append(&views, &view, sizeof view);
    }
    replace_buffer(&self->offsets, views);
    return buffer_status(&views, err);
}

static status check_sizes(const column *self, size_t size, error *err) {
    const int32_t *offsets = column_offsets(self);
    for (size_t row = 0; row < self->length; row++)
        if ((size_t)(offsets[row + 1] - offsets[row]) != size && !column_is_null(self, row))
            return FAIL(err, STATUS_UNFIT, "the target holds only values of size %zu, not %d", size,
                        offsets[row + 1] - offsets[row]);
    return STATUS_OK;
}

static status make_fixed_bytes(const layout *form, column *self, error *err) {
    bool is_uuid = self->field->annotation == ANNOTATION_UUID;
    TRY(check_sizes(self, is_uuid ? UUID_TEXT_BYTES : form->width, err));
    if (!is_uuid && !self->null_count)
        return STATUS_OK;
    buffer stored = {0};
    buffer_append_repeated(&stored, 0, self->length * form->width);
    for (size_t row = 0, size; row < self->length && !stored.failed; row++) {
        const char *value = column_bytes(self, row, &size);
        if (is_uuid && size)
            (void)!parse_uuid(stored.data + row * form->width, value, size);
        else
            memcpy(stored.data + row * form->width, value, size);
    }
    replace_buffer(&self->values, stored);
    return buffer_status(&stored, err);
}

/* Even a null list of a fixed size has its items in Arrow. */
static status fill_fixed_lists(const layout *form, column *self, error *err) {
    TRY(check_sizes(self, form->width, err));
    if (!self->null_count)
        return STATUS_OK;
    column items;
    status result = column_init(&items, self->children->field, err);
    for (size_t row = 0; !result && row < self->length; row++) {
        if (column_is_null(self, row))
            column_append_nulls(&items, form->width);
        else
            column_append_range(&items, self->children, (size_t)column_offsets(self)[row],
                                form->width);
    }
    if (!result)
        result = column_status(&items, err);
    if (!result)
        column_swap(&items, self->children);
    column_release(&items);
    return result;
}

static status export_values(const layout *form, column *self, error *err) {
    switch (form->kind) {
    case LAYOUT_BITS:
        clear_null_values(self);
        trim_bits(&self->values, self->length);
        return STATUS_OK;
    case LAYOUT_FIXED:
        clear_null_values(self);
        return form->width == type_width(self->field->type) ? STATUS_OK
                                                            : resize_values(form, self, err);
    case LAYOUT_BYTES:
    case LAYOUT_LIST:
        return form->width == 8 ? widen_offsets(self, err) : STATUS_OK;
    case LAYOUT_VIEWS:
        return make_views(self, err);
    case LAYOUT_FIXED_BYTES:
        return make_fixed_bytes(form, self, err);
    case LAYOUT_FIXED_LIST:
        return fill_fixed_lists(form, self, err);
    default:
        return STATUS_OK;
    }
}

/* `hidden_count` of the column's nulls only stand in for rows of a null parent. */
static status export_array(const layout *form, column *self, size_t hidden_count, error *err) {
    TRY(export_values(form, self, err));
    size_t per_null = form->kind == LAYOUT_FIXED_LIST ? form->width : form->kind == LAYOUT_STRUCT;
    for (size_t i = 0; i < self->child_count; i++)
        TRY(export_array(&form->children[i], &self->children[i], self->null_count * per_null, err));
    if (form->required && self->null_count > hidden_count)
        return FAIL(err, STATUS_UNFIT, "the target allows no null here");
    /* Some readers refuse any null in a field that is declared to have none, hidden or not. */
    if (form->required)
        self->null_count = 0;
    trim_bits(&self->validity, self->null_count ? self->length : 0);
    return STATUS_OK;
}

status export_column(const layout *form, column *self, error *err) {
    status result = export_array(form, self, 0, err);
    if (result)
        error_at_column(err, self->field->name);
    return result;
}

static void list_part(listing *to, buffer *part) {
    buffer_append(&to->parts, &part, sizeof(buffer *));
}

void export_list(const layout *form, column *self, listing *to) {
    layout_kind kind = form->kind;
    buffer_append(
        &to->nodes,
        &(arrow_node){self->length, kind == LAYOUT_NULL ? self->length : self->null_count},
        sizeof(arrow_node));
    if (kind != LAYOUT_NULL)
        list_part(to, &self->validity);
    if (kind == LAYOUT_BYTES || kind == LAYOUT_VIEWS || kind == LAYOUT_LIST)
        list_part(to, &self->offsets);
    if (kind != LAYOUT_NULL && !type_is_nested(self->field->type))
        list_part(to, &self->values);
    if (kind == LAYOUT_VIEWS)
        buffer_append(&to->variadic_counts, &(int64_t){1}, 8);
    for (size_t i = 0; i < self->child_count; i++)
        export_list(&form->children[i], &self->children[i], to);
}
