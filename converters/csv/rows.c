#include "converters/csv/rows.h"

#include "core/escape.h"
#include "core/print.h"

status csv_append_field(csv_marks marks, buffer *to, const char *text, size_t size,
                        bool prefer_quotes, error *err) {
    bool needs_quotes = !size;
    for (size_t i = 0; i < size && !needs_quotes; i++)
        needs_quotes = text[i] == marks.delimiter || text[i] == marks.quote || text[i] == '\n' ||
                       text[i] == '\r';
    if (marks.quote != NO_MARK && (needs_quotes || prefer_quotes))
        buffer_append_quoted(to, text, size, marks.quote);
    else if (!needs_quotes)
        buffer_append(to, text, size);
    else {
        error_hint(err, "Leave out --quote none.");
        return FAIL(err, STATUS_UNFIT, "'%s' cannot be written without quotes",
                    excerpt_of(text, size).text);
    }
    return buffer_status(to, err);
}

/* What one level of processor does in its own way. */
typedef struct text_tools {
    size_t block_bytes;
    /* Bit i tells whether byte i of the block is either of the two. */
    uint64_t (*find)(const char *block, char one, char other);
    /* Copies the text with its quotes doubled. */
    char *(*copy_doubling)(char *to, const char *text, size_t size, char quote);
} text_tools;

static ALWAYS_INLINE uint64_t find_portable(const char *block, char one, char other) {
    uint64_t found = 0;
    for (int at = 0; at < 32; at += 16) {
        bytes16 bytes = bytes16_load(block + at);
        found |= bytes16_mask((bytes16)((bytes == (uint8_t)one) | (bytes == (uint8_t)other))) << at;
    }
    return found;
}

static ALWAYS_INLINE char *copy_doubling_portable(char *to, const char *text, size_t size,
                                                  char quote) {
    while (size) {
        size_t count = SMALLER(size, 32);
        uint64_t quotes = find_portable(text, quote, quote) & low_bits(count);
        memcpy(to, text, 32);
        count = quotes ? (size_t)__builtin_ctzll(quotes) + 1 : count;
        to[count] = quote;
        to += count + (quotes != 0);
        text += count;
        size -= count;
    }
    return to;
}

/* Bare, these could pass for padding and for another quote. */
static ALWAYS_INLINE bool starts_oddly(const char *text) {
    return (*text == ' ') | (*text == '\'');
}

bool csv_needs_no_quotes(const column *text, csv_marks marks) {
    const char *bytes = text->values.data;
    uint64_t spaces = 0;
    if (text->text != bytes)
        return false;
    for (size_t at = 0, size = text->values.size; at < size; at += 32) {
        uint64_t present = low_bits(size - at);
        if ((find_portable(bytes + at, '\n', '\r') |
             find_portable(bytes + at, marks.delimiter, marks.quote)) &
            present)
            return false;
        spaces |= find_portable(bytes + at, ' ', '\'') & present;
    }
    const cell *cells = column_cells(text);
    uint32_t odd = 0;
    for (size_t row = 0; row < text->length; row++)
        odd |= !cells[row].size;
    for (size_t row = 0; spaces && row < text->length; row++)
        odd |= starts_oddly(bytes + cells[row].start) & (cells[row].size > 0);
    return !odd;
}

/* In a lone column, any usual separator could mislead a reader that detects the dialect. */
static ALWAYS_INLINE bool wants_quotes(const char *text, size_t size, csv_marks marks, bool alone,
                                       text_tools tools, bool *may_have_quotes) {
    uint64_t found = 0;
    uint64_t quotes = 0;
    size_t left = size;
    for (const char *block = text;; block += tools.block_bytes, left -= tools.block_bytes) {
        uint64_t others = tools.find(block, '\n', '\r');
        for (size_t i = 0; UNLIKELY(alone) && i + 1 < sizeof SEPARATORS; i++)
            others |= tools.find(block, SEPARATORS[i], SEPARATORS[i]);
        quotes |= tools.find(block, marks.quote, marks.quote) & low_bits(left);
        found |= (others | tools.find(block, marks.delimiter, marks.delimiter)) & low_bits(left);
        if (LIKELY(left <= tools.block_bytes) || (left < size && quotes))
            break;
    }
    *may_have_quotes = quotes;
    return (found | quotes | starts_oddly(text) | !size) != 0;
}

/* Returns the end of the field, or NULL with the error set. */
static char *put_awkward(csv_marks marks, buffer *to, char *at, const char *text, size_t size,
                         error *err) {
    to->size = (size_t)(at - to->data);
    return csv_append_field(marks, to, text, size, true, err) ? NULL : to->data + to->size;
}

static ALWAYS_INLINE status put_rows(printed_rows rows, text_tools tools, buffer *to, error *err) {
    csv_marks marks = rows.dialect->marks;
    bool carriage = *rows.dialect->line_end == '\r';
    const printed_column *stop = rows.columns + rows.column_count;
    char *at = to->data;
    char *limit = at + to->capacity;
    for (size_t row = 0; row < rows.row_count; row++) {
        for (const printed_column *how = rows.columns; how < stop; how++) {
            cell value = how->cells[row];
            cell_style style = how->style;
            size_t size = (size_t)LARGER(value.size, 0);
            const char *text = how->text + value.start;
            if (UNLIKELY(at + size + 4 > limit)) {
                if (!(at = buffer_room(to, at, size + 4)))
                    return FAIL_MEMORY(err);
                limit = to->data + to->capacity;
            }
            if (style != STYLE_TEXT || value.size == CELL_NULL) {
                copy_padded(at, text, size);
                if (style == STYLE_TIMESTAMP)
                    timestamp_set_mark(at, ' ');
                at += size;
                *at++ = marks.delimiter;
                continue;
            }
            bool doubles;
            bool quoted = wants_quotes(text, size, marks, rows.column_count == 1, tools, &doubles);
            /* Room for every byte twice is not asked for, since a field may be huge. */
            if (UNLIKELY(marks.quote == NO_MARK || at + 2 * size + 4 > limit) && quoted) {
                if (!(at = put_awkward(marks, to, at, text, size, err))) {
                    error_at_cell(err, row, how->name);
                    return err->code;
                }
                limit = to->data + to->capacity;
            } else {
                *at = marks.quote;
                at = doubles ? tools.copy_doubling(at + 1, text, size, marks.quote)
                             : copy_padded(at + quoted, text, size);
                *at = marks.quote;
                at += quoted;
            }
            *at++ = marks.delimiter;
        }
        at[-1] = '\r';
        at += carriage;
        at[-1] = '\n';
    }
    to->size = (size_t)(at - to->data);
    return STATUS_OK;
}

#if HAS_X86_VECTORS
TARGET_AVX512 static ALWAYS_INLINE uint64_t find_avx512(const char *block, char one, char other) {
    return block_match_avx512(block, one) | (one == other ? 0 : block_match_avx512(block, other));
}

TARGET_AVX512 static ALWAYS_INLINE char *copy_doubling_avx512(char *to, const char *text,
                                                              size_t size, char quote) {
    for (size_t done = 0; done < size; done += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + done));
        to = escape_avx512(to, bytes, SMALLER(size - done, 32),
                           _mm256_cmpeq_epi8_mask(bytes, _mm256_set1_epi8(quote)), quote);
    }
    return to;
}

TARGET_AVX512 static status put_rows_avx512(printed_rows rows, buffer *to, error *err) {
    return put_rows(rows, (text_tools){64, find_avx512, copy_doubling_avx512}, to, err);
}
#endif

status csv_put_rows(const printed_rows *rows, simd_level simd, buffer *to, error *err) {
    if (!buffer_reserve(to, 0))
        return FAIL_MEMORY(err);
#if HAS_X86_VECTORS
    if (simd == SIMD_AVX512)
        return put_rows_avx512(*rows, to, err);
#else
    (void)simd;
#endif
    return put_rows(*rows, (text_tools){32, find_portable, copy_doubling_portable}, to, err);
}
