/* Numbers, times and bytes: from the widths and layouts that Arrow has to ours. */
#include <math.h>

#include "converters/arrow/slice.h"
#include "core/json_text.h"
#include "core/parse.h"
#include "core/powers.h"
#include "core/print.h"
#include "core/row_walk.h"
#include "core/utf8.h"

/* Views that point within this much of one buffer are served by one read. */
#define WINDOW_BYTES (512 * KIB)

static float half_to_float(uint16_t half) {
    int exponent = half >> 10 & 0x1F;
    int fraction = half & 0x3FF;
    float size = exponent == 0x1F
                     ? (fraction ? NAN : INFINITY)
                     : ldexpf((float)(fraction + (exponent ? 0x400 : 0)), LARGER(exponent, 1) - 25);
    return half >> 15 ? -size : size;
}

static status refuse_value(size_t row, const char *why, error *err) {
    err->row = row + 1;
    return FAIL_DAMAGED(err, "%s", why);
}

static status convert_dates(slicer *self, const char *from, column *to, error *err) {
    bool has_clock = false;
    for (size_t row = 0; row < to->length; row++) {
        int64_t milliseconds = column_is_null(to, row) ? 0 : (int64_t)load_64(from + row * 8);
        int64_t rest = milliseconds % MILLISECONDS_PER_DAY;
        int64_t days = milliseconds / MILLISECONDS_PER_DAY - (rest < 0);
        if (days != (int32_t)days)
            return refuse_value(row, "a date is millions of years away", err);
        ((int32_t *)to->values.data)[row] = (int32_t)days;
        has_clock |= rest != 0;
    }
    if (has_clock)
        job_note(self->owner,
                 "the dates of '%s' have times of day, which Arrow does not allow; only the days "
                 "are kept",
                 excerpt_of(to->field->name, strlen(to->field->name)).text);
    return STATUS_OK;
}

static status convert_decimals(const layout *form, const char *from, column *to, error *err) {
    int128 factor = power_of_ten_128(form->zeros);
    for (size_t row = 0; row < to->length; row++, from += form->width) {
        int128 halves[2];
        memset(halves, from[form->width - 1] & 0x80 ? 0xFF : 0, sizeof halves);
        memcpy(halves, from, form->width);
        int128 *value = (int128 *)to->values.data + row;
        if ((halves[1] != halves[0] >> 127 || __builtin_mul_overflow(halves[0], factor, value)) &&
            !column_is_null(to, row))
            return refuse_value(row, "a decimal has far more digits than its type", err);
    }
    return STATUS_OK;
}

static status convert_fixed(slicer *self, const layout *form, const char *from, column *to,
                            error *err) {
    type_id type = to->field->type;
    if (type == TYPE_DATE)
        return convert_dates(self, from, to, err);
    if (type == TYPE_DECIMAL)
        return convert_decimals(form, from, to, err);
    if (type == TYPE_BOOL)
        memset(to->values.data, 0, to->values.size);
    for (size_t row = 0; row < to->length; row++) {
        if (type == TYPE_TIME)
            ((int64_t *)to->values.data)[row] = (int32_t)load_32(from + row * 4);
        else if (type == TYPE_FLOAT32)
            ((float *)to->values.data)[row] = half_to_float((uint16_t)load_32(from + row * 2));
        else
            bit_set(to->values.data, row, from[row]);
    }
    return STATUS_OK;
}

static void check_digits(slicer *self, const layout *form, const column *decimals) {
    const int128 *values = (const int128 *)decimals->values.data;
    int128 bound = power_of_ten_128(decimals->field->precision);
    for (size_t row = 0; row < decimals->length; row++) {
        if (UNLIKELY(values[row] >= bound || values[row] <= -bound) &&
            !column_is_null(decimals, row)) {
            self->overflows[form->decimal] = true;
            return;
        }
    }
}

static status read_fixed(slicer *self, const layout *form, span rows, column *to, error *err) {
    extent all = {1, rows.start * form->width, rows.count * form->width};
    if (form->width == type_width(to->field->type) && !form->zeros) {
        TRY(body_copy(self->body, form, all, &to->values, err));
    } else {
        const char *from;
        TRY(body_view(self->body, form, all, &self->bytes, &from, err));
        TRY(convert_fixed(self, form, from, to, err));
    }
    if (to->field->type == TYPE_DECIMAL)
        check_digits(self, form, to);
    return STATUS_OK;
}

/* Arrow lets a null cover bytes, and we do not. */
static void drop_null_bytes(column *self) {
    int32_t *offsets = column_offsets(self);
    /* Whichever rows are fewer are added up. */
    bool of_values = self->null_count > self->length / 2;
    size_t covered = 0;
    for (row_walk at = (of_values ? rows_with_values : rows_with_nulls)(self); row_walk_next(&at);)
        covered += (size_t)(offsets[at.row + 1] - offsets[at.row]);
    if (covered == (of_values ? self->values.size : 0))
        return;
    int32_t start = 0;
    for (size_t row = 0; row < self->length; row++) {
        int32_t size = column_is_null(self, row) ? 0 : offsets[row + 1] - start;
        memmove(self->values.data + offsets[row], self->values.data + start, (size_t)size);
        start = offsets[row + 1];
        offsets[row + 1] = offsets[row] + size;
    }
    self->values.size = (size_t)offsets[self->length];
}

static status read_bytes(slicer *self, const layout *form, span rows, column *to, error *err) {
    extent all = {1, rows.start * form->width, rows.count * form->width};
    if (form->kind == LAYOUT_BYTES) {
        span covered;
        TRY(slice_offsets(self, form, rows, to, &covered, err));
        all = (extent){2, covered.count ? covered.start : 0, covered.count};
    } else {
        for (size_t row = 0; row <= rows.count; row++)
            column_offsets(to)[row] = (int32_t)(row * form->width);
    }
    TRY(body_copy(self->body, form, all, &to->values, err));
    drop_null_bytes(to);
    return STATUS_OK;
}

/* The extent that serves the view at `row` and as many of the next ones as lie near it. */
static extent find_window(const arrow_view *views, size_t row, size_t count) {
    uint32_t source = views[row].buffer;
    uint64_t low = views[row].offset;
    uint64_t high = low + views[row].size;
    while (++row < count) {
        arrow_view next = views[row];
        if (next.size <= VIEW_INLINE_BYTES)
            continue;
        uint64_t lower = SMALLER(low, next.offset);
        uint64_t higher = LARGER(high, (uint64_t)next.offset + next.size);
        if (next.buffer != source || higher - lower > WINDOW_BYTES)
            break;
        low = lower;
        high = higher;
    }
    return (extent){2 + (size_t)source, low, high - low};
}

static status read_views(slicer *self, const layout *form, span rows, column *to, error *err) {
    TRY(body_copy(self->body, form,
                  (extent){1, rows.start * sizeof(arrow_view), rows.count * sizeof(arrow_view)},
                  &self->numbers, err));
    arrow_view *views = (arrow_view *)self->numbers.data;
    int32_t *offsets = column_offsets(to);
    uint64_t total = 0;
    for (size_t row = 0; row < rows.count; row++) {
        views[row].size = column_is_null(to, row) ? 0 : views[row].size;
        total += views[row].size;
        offsets[row + 1] = (int32_t)total;
    }
    if (total > LIMIT_COLUMN_BYTES || !buffer_resize(&to->values, total))
        return FAIL_MEMORY(err);
    char *cursor = to->values.data;
    extent window = {0};
    const char *bytes = NULL;
    for (size_t row = 0; row < rows.count; row++) {
        const arrow_view *view = &views[row];
        if (view->size <= VIEW_INLINE_BYTES) {
            cursor =
                copy_padded(cursor, (const char *)view + offsetof(arrow_view, prefix), view->size);
            continue;
        }
        if (!bytes || 2 + (size_t)view->buffer != window.buffer || view->offset < window.offset ||
            view->offset - window.offset + view->size > window.size) {
            window = find_window(views, row, rows.count);
            TRY(body_view(self->body, form, window, &self->bytes, &bytes, err));
        }
        cursor = copy_padded(cursor, bytes + (view->offset - window.offset), view->size);
    }
    return STATUS_OK;
}

static status check_utf8(const slicer *self, const column *text, error *err) {
    size_t row = utf8_find_invalid(text, text->length, self->owner->simd);
    if (row == text->length)
        return STATUS_OK;
    size_t size;
    const char *value = column_bytes(text, row, &size);
    err->row = row + 1;
    return FAIL(err, STATUS_DATA, "'%s' is not UTF-8", excerpt_of(value, size).text);
}

static bool append_object_id(buffer *to, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!is_digit(text[i]) && (text[i] < 'a' || text[i] > 'f'))
            return false;
    buffer_append(to, text, size);
    return size == 24;
}

/* Gives JSON and annotated strings the spelling that our columns promise. */
static status respell(slicer *self, column *to, error *err) {
    buffer stored = to->values;
    to->values = self->bytes;
    self->bytes = stored;
    to->values.size = 0;
    buffer_append(&to->values, "", 0);
    int32_t *offsets = column_offsets(to);
    annotation kind = to->field->annotation;
    for (size_t row = 0, start = 0; row < to->length; row++) {
        const char *value = stored.data + start;
        size_t size = (size_t)offsets[row + 1] - start;
        if (kind == ANNOTATION_UUID && !column_is_null(to, row))
            print_uuid(&to->values, value);
        bool fits = column_is_null(to, row) || kind == ANNOTATION_UUID ||
                    (kind ? append_object_id(&to->values, value, size)
                          : json_minify(value, size, &to->values));
        TRY(buffer_status(&to->values, err));
        if (!fits) {
            err->row = row + 1;
            return FAIL(err, STATUS_DATA, "'%s' is not of the file's type %s",
                        excerpt_of(value, size).text, type_excerpt(to->field).text);
        }
        start += size;
        offsets[row + 1] = (int32_t)to->values.size;
    }
    return STATUS_OK;
}

status slice_values(slicer *self, const layout *form, span rows, column *to, error *err) {
    const field *type = to->field;
    if (form->kind == LAYOUT_BITS)
        return slice_bits(self, form, 1, rows, &to->values, err);
    if (form->kind == LAYOUT_FIXED)
        return read_fixed(self, form, rows, to, err);
    TRY(form->kind == LAYOUT_VIEWS ? read_views(self, form, rows, to, err)
                                   : read_bytes(self, form, rows, to, err));
    if (type->type != TYPE_BINARY && type->annotation != ANNOTATION_UUID)
        TRY(check_utf8(self, to, err));
    return type->type == TYPE_JSON || type->annotation ? respell(self, to, err) : STATUS_OK;
}
