#include "converters/readstat/fixed.h"

#include <inttypes.h>

#include "converters/dtype/values.h"

#define CARD_BYTES 80
#define MEMBER_MARK "HEADER RECORD*******MEMB"
#define FIRST_LETTERED_DTA 113

/* A transport file is padded with spaces to a whole card, and does not count its rows. */
static status count_transport_rows(dictionary *about, uint64_t data_bytes, error *err) {
    input *file = about->stream.input;
    for (const variable *each = about->variables; each < about->variables + about->count; each++)
        if (!variable_is_text(each) && (each->width_bytes < 2 || each->width_bytes > 8))
            return FAIL(err, STATUS_DATA, "it has a number of %zu bytes", each->width_bytes);
    char last[CARD_BYTES];
    TRY(input_read_exactly(file, file->size_bytes - CARD_BYTES, last, CARD_BYTES, err));
    size_t blank = 0;
    while (blank < SMALLER(CARD_BYTES - 1, data_bytes) && last[CARD_BYTES - 1 - blank] == ' ')
        blank++;
    about->row_count = (data_bytes - blank + about->record_bytes - 1) / about->record_bytes;
    if (file->size_bytes % CARD_BYTES == 0 && about->row_count * about->record_bytes <= data_bytes)
        return STATUS_OK;
    return FAIL(err, STATUS_DATA,
                "it is cut short, or has several data sets, which is not supported");
}

status fixed_measure(dictionary *about, error *err) {
    uint64_t data_bytes = about->stream.input->size_bytes - about->data_offset;
    if (!about->record_bytes) {
        about->row_count = 0;
        return STATUS_OK;
    }
    if (about->stream.kind == FILE_XPT)
        return count_transport_rows(about, data_bytes, err);
    if (about->row_count > data_bytes / about->record_bytes)
        return FAIL(err, STATUS_DATA, "it is cut short: its header promises %" PRIu64 " rows",
                    about->row_count);
    return STATUS_OK;
}

/* IBM's floats have a sign, seven bits of a power of 16, and a fraction. */
static void read_transport_numbers(strided from, size_t width, size_t count, double *to) {
    uint64_t kept = ~(uint64_t)0 << (64 - 8 * width);
    for (size_t row = 0; row < count; row++) {
        uint64_t bits = __builtin_bswap64(load_64(from.first + row * from.stride_bytes)) & kept;
        int first = (int)(bits >> 56);
        int64_t fraction = (int64_t)(bits << 8 >> 8);
        double scale;
        store_64(&scale, (bits >> 63 << 63) | (uint64_t)(1023 + 4 * ((first & 127) - 64) - 56)
                                                  << 52);
        bool is_missing =
            !fraction && (first == '.' || first == '_' || (first >= 'A' && first <= 'Z'));
        to[row] =
            UNLIKELY(is_missing) ? raw_missing(first == '.' ? 0 : first) : (double)fraction * scale;
    }
}

/* The highest values of each type are missing: first `.`, and then `.a` to `.z`. */
static ALWAYS_INLINE void read_stata_numbers(const dictionary *about, strided from, size_t width,
                                             bool is_float, size_t count, double *to) {
    int shift = 64 - 8 * (int)width;
    int64_t first_missing =
        is_float ? (width == 4 ? 0x7F000000 : 0x7FE0000000000000)
                 : (INT64_MAX >> shift) - (about->version < FIRST_LETTERED_DTA ? 0 : 26);
    for (size_t row = 0; row < count; row++) {
        uint64_t loaded = load_64(from.first + row * from.stride_bytes);
        int64_t bits =
            (int64_t)(about->big_endian ? __builtin_bswap64(loaded) : loaded << shift) >> shift;
        if (UNLIKELY(bits >= first_missing)) {
            int64_t place = (bits - first_missing) >> (!is_float ? 0 : width == 4 ? 11 : 40);
            to[row] = raw_missing(place && place <= 26 ? 'a' + (int)place - 1 : 0);
        } else if (is_float && width == 4) {
            float single;
            memcpy(&single, &bits, sizeof single);
            to[row] = single;
        } else if (is_float) {
            store_64(&to[row], (uint64_t)bits);
        } else {
            to[row] = (double)bits;
        }
    }
}

static status read_text(strided from, size_t width, bool is_stata, column *to, error *err) {
    if (!buffer_resize(&to->values, to->length * width))
        return FAIL_MEMORY(err);
    char *end = to->values.data;
    for (size_t row = 0; row < to->length; row++) {
        const char *text = from.first + row * from.stride_bytes;
        size_t size = is_stata ? strnlen(text, width) : width;
        while (!is_stata && size >= 8 && load_64(text + size - 8) == 0x2020202020202020)
            size -= 8;
        while (!is_stata && size && !(text[size - 1] & ~' '))
            size--;
        end = copy_padded(end, text, size);
        column_offsets(to)[row + 1] = (int32_t)(end - to->values.data);
    }
    to->values.size = (size_t)(end - to->values.data);
    return STATUS_OK;
}

static status read_variable(const dictionary *about, const variable *each, strided from, column *to,
                            error *err) {
    double *numbers = (double *)to->values.data;
    if (variable_is_text(each))
        return read_text(from, each->width_bytes, about->stream.kind == FILE_DTA, to, err);
    if (about->stream.kind == FILE_XPT)
        read_transport_numbers(from, each->width_bytes, to->length, numbers);
    else if (each->type == READSTAT_TYPE_DOUBLE)
        read_stata_numbers(about, from, 8, true, to->length, numbers);
    else if (each->type == READSTAT_TYPE_FLOAT)
        read_stata_numbers(about, from, 4, true, to->length, numbers);
    else
        read_stata_numbers(about, from, each->width_bytes, false, to->length, numbers);
    return STATUS_OK;
}

static status check_one_member(uint64_t offset, const buffer *bytes, error *err) {
    for (size_t at = (CARD_BYTES - offset % CARD_BYTES) % CARD_BYTES;
         at + strlen(MEMBER_MARK) <= bytes->size; at += CARD_BYTES) {
        if (!memcmp(bytes->data + at, MEMBER_MARK, strlen(MEMBER_MARK))) {
            error_hint(err, "Write each to a transport file of its own.");
            return FAIL(err, STATUS_DATA, "it has several data sets, which is not supported");
        }
    }
    return STATUS_OK;
}

status fixed_read(const dictionary *about, uint64_t first_row, size_t count, buffer *scratch,
                  batch *to, error *err) {
    input *file = about->stream.input;
    uint64_t offset = about->data_offset + first_row * about->record_bytes;
    if (!buffer_resize(
            scratch, SMALLER(count * about->record_bytes + CARD_BYTES, file->size_bytes - offset)))
        return FAIL_MEMORY(err);
    TRY(input_read_exactly(file, offset, scratch->data, scratch->size, err));
    if (about->stream.kind == FILE_XPT)
        TRY(check_one_member(offset, scratch, err));
    TRY(column_renew(to, &about->raw, err));
    to->length = count;
    for (size_t i = 0; i < about->count; i++) {
        const variable *each = &about->variables[i];
        TRY(column_resize(&to->children[i], count, err));
        TRY(read_variable(about, each,
                          (strided){scratch->data + each->offset_bytes, about->record_bytes},
                          &to->children[i], err));
    }
    return STATUS_OK;
}
