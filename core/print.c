#include "core/print.h"

#include "core/json_text.h"
#include "core/moment.h"
#include "core/number_print.h"
#include "core/print_avx512.h"
#include "core/row_walk.h"

static ALWAYS_INLINE char *print_value(char *to, const column *self, type_id type,
                                       const char *values, size_t row, day_cache *cache) {
    const field *about = self->field;
    switch (type) {
    case TYPE_INT32:
        return print_signed(to, ((const int32_t *)values)[row]);
    case TYPE_INT64:
        return print_signed(to, ((const int64_t *)values)[row]);
    case TYPE_UINT64:
        return print_unsigned(to, ((const uint64_t *)values)[row]);
    case TYPE_FLOAT32:
        return print_float(to, ((const float *)values)[row]);
    case TYPE_FLOAT64:
        return print_double(to, ((const double *)values)[row]);
    case TYPE_DECIMAL:
        return print_decimal(to, ((const int128 *)values)[row], about->scale);
    case TYPE_DATE:
        return print_date(to, ((const int32_t *)values)[row]);
    case TYPE_TIME:
        return print_time(to, ((const int64_t *)values)[row], about->unit);
    case TYPE_TIMESTAMP:
        return print_timestamp(to, ((const int64_t *)values)[row], about->unit, about->zone != NULL,
                               cache);
    case TYPE_DURATION:
        return print_duration(to, ((const int64_t *)values)[row], about->unit);
    default:
        return print_signed(to, (int64_t)column_integer(self, row));
    }
}

/* Gives cells to up to 64 rows if it can, and returns the rows that still need their text. */
static ALWAYS_INLINE uint64_t start_rows(column *self, size_t first, size_t count, bool vectors) {
    uint64_t valid = low_bits(count) &
                     (self->null_count ? load_64(self->validity.data + first / 8) : UINT64_MAX);
#if HAS_X86_VECTORS
    if (vectors)
        return print_rows_avx512(self, first, count, valid);
#else
    (void)vectors;
#endif
    cell *cells = column_cells(self) + first;
    for (size_t i = 0; valid != low_bits(count) && i < count; i++)
        cells[i] = (cell){0, CELL_NULL};
    return valid;
}

/* Inlined once for each common type, so that the type is chosen per column and not per value. */
static ALWAYS_INLINE bool print_values(column *self, type_id type, bool vectors) {
    cell *cells = column_cells(self);
    buffer *text = &self->printed;
    const char *values = self->values.data;
    day_cache cache = {0};
    for (size_t first = 0, length = self->length; first < length; first += 64) {
        size_t count = SMALLER(length - first, 64);
        if (vectors && !buffer_reserve(text, (count + 7) * PRINTED_SLOT_BYTES))
            return false;
        uint64_t left = start_rows(self, first, count, vectors);
        if (left && !buffer_reserve(text, count * PRINTED_BYTES))
            return false;
        char *base = text->data;
        char *at = base + text->size;
        for (; left; left &= left - 1) {
            size_t row = first + (size_t)__builtin_ctzll(left);
            char *end = print_value(at, self, type, values, row, &cache);
            cells[row] = (cell){(uint32_t)(at - base), (int32_t)(end - at)};
            at = end;
        }
        text->size = (size_t)(at - base);
    }
    return true;
}

static bool print_fixed(column *self, simd_level simd) {
    /* Vectors take as long for a null as for a value. */
    bool vectors = simd == SIMD_AVX512 && prints_with_avx512(self->field) &&
                   self->null_count <= self->length - self->length / 8;
    switch (self->field->type) {
    case TYPE_INT32:
        return print_values(self, TYPE_INT32, vectors);
    case TYPE_INT64:
        return print_values(self, TYPE_INT64, vectors);
    case TYPE_FLOAT64:
        return print_values(self, TYPE_FLOAT64, vectors);
    case TYPE_TIMESTAMP:
        return print_values(self, TYPE_TIMESTAMP, vectors);
    default:
        return print_values(self, self->field->type, vectors);
    }
}

static void mark_nulls(column *self) {
    cell *cells = column_cells(self);
    for (row_walk nulls = rows_with_nulls(self); row_walk_next(&nulls);)
        cells[nulls.row].size = CELL_NULL;
}

/* All cells share the two words. */
static void print_booleans(column *self) {
    static const cell words[] = {{0, 5}, {5, 4}};
    buffer_append_text(&self->printed, "falsetrue");
    cell *cells = column_cells(self);
    const char *values = self->values.data;
    for (size_t row = 0, length = self->length; row < length; row += 8)
        for (size_t i = 0, bits = (uint8_t)values[row / 8]; i < 8; i++)
            cells[row + i] = words[bits >> i & 1];
    mark_nulls(self);
}

void print_base64(buffer *to, const char *data, size_t size) {
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if (!buffer_reserve(to, (size + 2) / 3 * 4))
        return;
    for (size_t at = 0; at < size; at += 3) {
        size_t count = SMALLER(size - at, 3);
        uint32_t bits = __builtin_bswap32(load_32(data + at) & (uint32_t)low_bits(8 * count));
        for (size_t i = 0; i < 4; i++)
            to->data[to->size++] = (char)(i <= count ? letters[bits >> (26 - 6 * i) & 63] : '=');
    }
}

static void print_binary(column *self) {
    for (size_t row = 0; row < self->length; row++) {
        size_t size;
        const char *data = column_bytes(self, row, &size);
        size_t start = self->printed.size;
        print_base64(&self->printed, data, size);
        column_cells(self)[row] =
            (cell){(uint32_t)start,
                   column_is_null(self, row) ? CELL_NULL : (int32_t)(self->printed.size - start)};
    }
}

static void point_at_values(column *self) {
    const int32_t *offsets = column_offsets(self);
    cell *cells = column_cells(self);
    size_t length = self->length;
    if (self->null_count <= length / 2) {
        for (size_t row = 0; row < length; row++)
            cells[row] = (cell){(uint32_t)offsets[row], offsets[row + 1] - offsets[row]};
        mark_nulls(self);
    } else {
        for (size_t row = 0; row < length; row++)
            cells[row] = (cell){0, CELL_NULL};
        for (row_walk at = rows_with_values(self); row_walk_next(&at);)
            cells[at.row] =
                (cell){(uint32_t)offsets[at.row], offsets[at.row + 1] - offsets[at.row]};
    }
    self->text = self->values.data;
}

status column_print(column *self, const job *owner, error *err) {
    if (self->text)
        return STATUS_OK;
    type_id type = self->field->type;
    self->printed.size = 0;
    if (!buffer_resize(&self->cells, self->length * sizeof(cell)) ||
        !buffer_reserve(&self->printed, 0))
        return FAIL_MEMORY(err);
    if (type == TYPE_STRING || type == TYPE_JSON) {
        point_at_values(self);
        return STATUS_OK;
    }
    if (type_is_nested(type))
        TRY(json_print_rows(self, owner, "", &self->printed, column_cells(self), err));
    else if (type == TYPE_BINARY)
        print_binary(self);
    else if (type == TYPE_BOOL)
        print_booleans(self);
    else if (!print_fixed(self, owner->simd))
        return FAIL_MEMORY(err);
    if (self->printed.failed || self->printed.size > LIMIT_COLUMN_BYTES)
        return FAIL_MEMORY(err);
    self->text = self->printed.data;
    return STATUS_OK;
}

status column_print_leniently(column *self, const job *owner, error *err) {
    return column_print(self, &(job){.non_finite = NON_FINITE_STRING, .simd = owner->simd}, err);
}

status column_print_plain(column *self, const job *owner, error *err) {
    TRY(column_print(self, owner, err));
    if (self->field->type != TYPE_JSON)
        return STATUS_OK;
    buffer plain = {0};
    cell *cells = column_cells(self);
    for (size_t row = 0; buffer_reserve(&plain, 0) && row < self->length; row++) {
        size_t size = (size_t)cells[row].size;
        if (cells[row].size == CELL_NULL || !buffer_reserve(&plain, size))
            continue;
        const char *text = self->text + cells[row].start;
        char *start = plain.data + plain.size;
        char *end = start;
        if (*text != '"' || !json_read_string(text + 1, text + size, &end, &(json_fault){0}))
            end = mempcpy(start, text, size);
        cells[row] = (cell){(uint32_t)plain.size, (int32_t)(end - start)};
        plain.size += (size_t)(end - start);
    }
    buffer_release(&self->printed);
    self->printed = plain;
    self->text = plain.data;
    return buffer_status(&plain, err);
}

/* Whether a printed json column has a string whose contents are JSON themselves. */
static bool quotes_matter(const column *self) {
    buffer contents = {0};
    buffer minified = {0};
    bool found = false;
    for (size_t row = 0; !found && row < self->length; row++) {
        cell value = column_cells(self)[row];
        const char *text = self->text + value.start;
        if (value.size < 3 || *text != '"' || !strchr("-0123456789[{tfn\\ ", text[1]) ||
            !buffer_reserve(&contents, (size_t)value.size))
            continue;
        char *end = contents.data;
        found = json_read_string(text + 1, text + value.size, &end, &(json_fault){0}) &&
                json_minify(contents.data, (size_t)(end - contents.data), &minified);
    }
    buffer_release(&contents);
    buffer_release(&minified);
    return found;
}

status column_print_flat(column *self, job *owner, error *err) {
    TRY(column_print(self, owner, err));
    if (self->field->type == TYPE_JSON && quotes_matter(self))
        job_note(owner,
                 "strings in column '%s' lose their quotes, so one such as \"1\" looks like "
                 "another value",
                 excerpt_of(self->field->name, strlen(self->field->name)).text);
    return column_print_plain(self, owner, err);
}

char *print_hexadecimal(char *to, const char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        *to++ = "0123456789abcdef"[bytes[i] >> 4 & 15];
        *to++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return to;
}

void print_uuid(buffer *to, const char *bytes) {
    char text[UUID_TEXT_BYTES];
    char *at = print_hexadecimal(text, bytes, 4);
    for (size_t done = 4; done <= 10; done += 2) {
        *at = '-';
        at = print_hexadecimal(at + 1, bytes + done, done == 10 ? 6 : 2);
    }
    buffer_append(to, text, sizeof text);
}
