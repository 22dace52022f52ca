#include "converters/csv/scan.h"

/* Room is made for this much text at once, so that the inner loop need not check. */
enum {
    STRETCH_BYTES = 4096
};

/* Writes the place of each set bit, and may scribble on 64 entries. */
typedef void emit_function(uint32_t *to, uint32_t base, uint64_t bits, int count);

static ALWAYS_INLINE void emit_portable(uint32_t *to, uint32_t base, uint64_t bits, int count) {
    /* In fours, so that the loop's length is easier to predict. */
    for (int done = 0; done < count; done += 4) {
        for (int i = 0; i < 4; i++) {
            to[done + i] = base + (uint32_t)__builtin_ctzll(bits | (uint64_t)1 << 63);
            bits &= bits - 1;
        }
    }
}

static ALWAYS_INLINE uint32_t *room_in(buffer *list, uint32_t *at) {
    return (uint32_t *)buffer_room(list, (char *)at, (STRETCH_BYTES + 64) * sizeof(uint32_t));
}

/* The top bit of each mask of the block before. */
typedef struct carries {
    uint64_t inside; /* all ones or all zeros */
    uint64_t boundary;
    uint64_t closing;
    uint64_t carriage;
} carries;

static ALWAYS_INLINE bool scan(csv_scan *self, csv_marks marks, const passage *from,
                               block_match_function *match, prefix_parity_function *parity,
                               emit_function *emit) {
    const char *text = from->text.data;
    size_t end = LEAD_BYTES + from->size;
    uint32_t *ends = (uint32_t *)self->ends.data + 1;
    uint32_t *lines = (uint32_t *)self->lines.data;
    uint32_t *doubles = (uint32_t *)self->doubles.data;
    uint32_t field_count = 0;
    carries before = {.boundary = 1};
    uint64_t any_quotes = 0;
    uint64_t any_doubled = 0;
    for (size_t at = LEAD_BYTES; at < end;) {
        if (!(ends = room_in(&self->ends, ends)) || !(lines = room_in(&self->lines, lines)) ||
            !(doubles = room_in(&self->doubles, doubles)))
            return false;
        for (size_t stop = SMALLER(at + STRETCH_BYTES, end); at < stop; at += 64) {
            uint64_t present = low_bits(end - at);
            uint64_t quotes = match(text + at, marks.quote) & present;
            uint64_t inside = parity(quotes) ^ before.inside;
            uint64_t outside = ~inside & present;
            uint64_t feeds = match(text + at, '\n') & outside;
            uint64_t carriages = match(text + at, '\r') & outside;
            uint64_t separators = (match(text + at, marks.delimiter) & outside) | feeds;
            uint64_t opening = quotes & inside;
            uint64_t closing = quotes & ~inside;
            uint64_t after_closing = closing << 1 | before.closing;
            uint64_t strays = (opening & ~(separators << 1 | before.boundary | after_closing)) |
                              (after_closing & ~(separators | carriages | opening)) |
                              ((carriages << 1 | before.carriage) & ~feeds);
            if (UNLIKELY(strays & present)) {
                self->irregular = text + at + __builtin_ctzll(strays & present);
                return true;
            }
            before = (carries){(uint64_t)((int64_t)inside >> 63), separators >> 63, closing >> 63,
                               carriages >> 63};
            any_quotes |= quotes;
            uint64_t doubled = opening & after_closing;
            /* Once there are any, the branch need not be guessed anew for each block. */
            if ((any_doubled |= doubled)) {
                emit(doubles, (uint32_t)at, doubled, __builtin_popcountll(doubled));
                doubles += __builtin_popcountll(doubled);
            }

            int count = __builtin_popcountll(separators);
            emit(ends, (uint32_t)at, separators, count);
            do {
                *lines = field_count +
                         (uint32_t)__builtin_popcountll(separators & (feeds ^ (feeds - 1)));
                lines += feeds != 0;
                feeds &= feeds - 1;
            } while (feeds);
            ends += count;
            field_count += (uint32_t)count;
        }
    }
    self->open = before.inside;
    self->has_quotes = any_quotes;
    self->ends.size = (size_t)((char *)ends - self->ends.data);
    self->lines.size = (size_t)((char *)lines - self->lines.data);
    self->doubles.size = (size_t)((char *)doubles - self->doubles.data);
    return true;
}

static bool scan_portable(csv_scan *self, csv_marks marks, const passage *from) {
    return scan(self, marks, from, block_match_portable, prefix_parity_portable, emit_portable);
}

#if HAS_X86_VECTORS
TARGET_AVX2 static bool scan_avx2(csv_scan *self, csv_marks marks, const passage *from) {
    return scan(self, marks, from, block_match_avx2, prefix_parity_clmul, emit_portable);
}

TARGET_AVX512 static ALWAYS_INLINE void emit_avx512(uint32_t *to, uint32_t base, uint64_t bits,
                                                    int count) {
    const int64_t step = 0x0808080808080808;
    const int64_t first = 0x0706050403020100;
    __m512i numbers =
        _mm512_setr_epi64(first, first + step, first + 2 * step, first + 3 * step, first + 4 * step,
                          first + 5 * step, first + 6 * step, first + 7 * step);
    __m512i places = _mm512_maskz_compress_epi8(bits, numbers);
    do {
        _mm512_storeu_si512(to,
                            _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)),
                                             _mm512_set1_epi32((int)base)));
        places = _mm512_alignr_epi32(places, places, 4);
        to += 16;
        count -= 16;
    } while (count > 0);
}

TARGET_AVX512 static bool scan_avx512(csv_scan *self, csv_marks marks, const passage *from) {
    return scan(self, marks, from, block_match_avx512, prefix_parity_clmul, emit_avx512);
}
#endif

bool csv_scan_passage(csv_scan *self, csv_marks marks, const passage *from, simd_level level) {
    buffer_reset(&self->ends);
    buffer_reset(&self->lines);
    buffer_reset(&self->doubles);
    self->irregular = NULL;
    buffer_append(&self->ends, &(uint32_t){LEAD_BYTES - 1}, sizeof(uint32_t));
    if (self->ends.failed || !buffer_reserve(&self->lines, 0) || !buffer_reserve(&self->doubles, 0))
        return false;
#if HAS_X86_VECTORS
    bool scanned = (level == SIMD_AVX512 ? scan_avx512
                    : level == SIMD_AVX2 ? scan_avx2
                                         : scan_portable)(self, marks, from);
#else
    (void)level;
    bool scanned = scan_portable(self, marks, from);
#endif
    if (!scanned || self->irregular || self->open || from->overlong || !from->size ||
        passage_start(from)[from->size - 1] == '\n')
        return scanned;
    buffer_append(&self->lines, &(uint32_t){(uint32_t)(self->ends.size / sizeof(uint32_t))},
                  sizeof(uint32_t));
    buffer_append(&self->ends, &(uint32_t){(uint32_t)(LEAD_BYTES + from->size)}, sizeof(uint32_t));
    return !self->lines.failed && !self->ends.failed;
}

cut csv_scan_cut(const passage *from, bool ended, char quote) {
    const char *text = passage_start(from);
    size_t size = from->size;
    bool inside = memchr(text, quote, size) && count_byte(text, size, quote) % 2;
    for (; !ended && size && (inside || text[size - 1] != '\n'); size--)
        inside ^= text[size - 1] == quote;
    size_t lines = count_byte(text, size, '\n');
    return (cut){size, lines, lines};
}

void csv_scan_release(csv_scan *self) {
    buffer_release(&self->ends);
    buffer_release(&self->lines);
    buffer_release(&self->doubles);
}
