#include "converters/parquet/write/strips.h"

#include "converters/parquet/write/emit.h"

enum {
    STRIP_COUNT = 8,
    /* The odd part keeps the strips' arrays from falling on the same sets of the cache. */
    STRIP_STEPS = STRIPS_MOST_BYTES / STRIP_COUNT + 9 * 64,
    HASH_BITS = 13,
    LONGEST_MATCH = 32,
    LONGEST_LITERAL = 32,
    PRIMED_BYTES = 24 * KIB,
    TILE_STEPS = 1024,
};

_Static_assert(PRIMED_BYTES + STRIP_STEPS <= UINT16_MAX, "a distance has 16 bits");

/* Each step passes over one literal byte, or over a match of at least four. */
typedef struct strip_steps {
    uint16_t latest[STRIP_COUNT][1 << HASH_BITS]; /* by hash: the low bits of an address */
    uint8_t sizes[STRIP_COUNT][STRIP_STEPS];      /* 1 for a literal */
    uint8_t bytes[STRIP_COUNT][STRIP_STEPS];
    uint16_t distances[STRIP_COUNT][STRIP_STEPS];
} strip_steps;

/* Bit i tells whether byte i of the 32 at `a` equals that at `b`. */
typedef uint32_t compare_function(const char *a, const char *b);

static ALWAYS_INLINE uint32_t compare_portable(const char *a, const char *b) {
    return bytes16_mask((bytes16)(bytes16_load(a) == bytes16_load(b))) |
           bytes16_mask((bytes16)(bytes16_load(a + 16) == bytes16_load(b + 16))) << 16;
}

static ALWAYS_INLINE uint32_t hash_of(uint32_t word) {
    return word * 0x9E3779B1 >> (32 - HASH_BITS);
}

/* Lets a strip refer to what lies before it, back to `first`. */
static ALWAYS_INLINE void prime(uint16_t *latest, const char *first, const char *start) {
    for (size_t i = 0; i < 1 << HASH_BITS; i++)
        latest[i] = (uint16_t)(uintptr_t)start;
#pragma GCC unroll 8
    for (const char *at = start - SMALLER((size_t)(start - first), PRIMED_BYTES); at < start;
         at += 2)
        latest[hash_of(load_32(at))] = (uint16_t)(uintptr_t)at;
}

static ALWAYS_INLINE const char *take_step(strip_steps *self, size_t strip, size_t step,
                                           const char *at, size_t most, compare_function *compare) {
    uint32_t word = load_32(at);
    uint16_t *latest = &self->latest[strip][hash_of(word)];
    size_t distance = (uint16_t)((uintptr_t)at - *latest);
    *latest = (uint16_t)(uintptr_t)at;
    size_t size = (size_t)__builtin_ctzll((uint64_t)compare(at, at - distance) + 1);
    if (most < LONGEST_MATCH)
        size = SMALLER(size, most);
    /* Compilers turn the plain comparison into a branch. */
    static const uint8_t advances[LONGEST_MATCH + 1] = {1,  1,  1,  1,  4,  5,  6,  7,  8,  9,  10,
                                                        11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                        22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};
    size = advances[size];
    self->distances[strip][step] = (uint16_t)distance;
    self->bytes[strip][step] = (uint8_t)word;
    self->sizes[strip][step] = (uint8_t)size;
    return at + size;
}

/* Strip i reaches from `ends[i]` to `ends[i + 1]`. Gives the number of steps in each. */
static ALWAYS_INLINE void find_matches(strip_steps *self, const char *const *ends, size_t *counts,
                                       compare_function *compare) {
    const char *at[STRIP_COUNT];
    for (size_t strip = 0; strip < STRIP_COUNT; strip++) {
        prime(self->latest[strip], ends[0], ends[strip]);
        self->bytes[strip][0] = (uint8_t)*ends[strip];
        self->distances[strip][0] = 0;
        self->sizes[strip][0] = 1;
        at[strip] = ends[strip] + 1;
    }
    size_t step = 1;
    for (size_t safe = 1; safe;) {
        safe = SIZE_MAX;
#pragma GCC unroll 8
        for (size_t strip = 0; strip < STRIP_COUNT; strip++)
            safe = SMALLER(safe, (size_t)(ends[strip + 1] - at[strip]) / LONGEST_MATCH);
        for (size_t stop = step + safe; step < stop; step++) {
#pragma GCC unroll 8
            for (size_t strip = 0; strip < STRIP_COUNT; strip++)
                at[strip] = take_step(self, strip, step, at[strip], LONGEST_MATCH, compare);
        }
    }
    const char *rest[STRIP_COUNT];
#pragma GCC unroll 8
    for (size_t strip = 0; strip < STRIP_COUNT; strip++) {
        rest[strip] = at[strip];
        counts[strip] = step;
    }
    for (bool stepped = true; stepped;) {
        stepped = false;
        for (size_t strip = 0; strip < STRIP_COUNT; strip++) {
            size_t left = (size_t)(ends[strip + 1] - rest[strip]);
            if (left)
                rest[strip] = take_step(self, strip, counts[strip]++, rest[strip], left, compare);
            stepped |= left != 0;
        }
    }
}

/* Spells up to TILE_STEPS steps. All loops but the last turn into vector code. */
static ALWAYS_INLINE char *spell_steps(char *to, const uint8_t *sizes, const uint8_t *bytes,
                                       const uint16_t *distances, size_t count) {
    uint8_t joins[TILE_STEPS + 1]; /* whether a literal goes on from the step before */
    uint8_t follow[TILE_STEPS + LONGEST_LITERAL]; /* how many more steps a literal has */
    uint32_t codes[TILE_STEPS]; /* up to three bytes, and above them their number */
    for (size_t i = 1; i < count; i++)
        joins[i] = (sizes[i] | sizes[i - 1]) == 1;
    for (size_t i = 0; i < count; i += LONGEST_LITERAL)
        joins[i] = 0;
    memcpy(follow, joins + 1, count - 1);
    memset(follow + count - 1, 0, LONGEST_LITERAL);
#pragma GCC unroll 8
    for (int span = 1; span < LONGEST_LITERAL; span *= 2)
        for (size_t i = 0; i < count; i++)
            follow[i] = (uint8_t)(follow[i] + (follow[i + span] & -(follow[i] == (uint8_t)span)));
    for (size_t i = 0; i < count; i++) {
        uint32_t size = sizes[i];
        uint32_t byte = bytes[i];
        uint32_t distance = distances[i];
        uint32_t opening = 2 << 24 | byte << 8 | (uint32_t)follow[i] << 2;
        uint32_t literal = joins[i] ? 1 << 24 | byte : opening;
        uint32_t near = 2 << 24 | (distance & 0xFF) << 8 | distance >> 8 << 5 | (size - 4) << 2 | 1;
        uint32_t far = 3 << 24 | distance << 8 | (size - 1) << 2 | 2;
        uint32_t copy = ((size < 12) & (distance < 2048)) ? near : far;
        codes[i] = size == 1 ? literal : copy;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        memcpy(to, &codes[i], sizeof codes[i]);
        to += codes[i] >> 24;
    }
    return to;
}

static ALWAYS_INLINE char *compress(strip_steps *self, const buffer *from, char *to,
                                    compare_function *compare) {
    const char *ends[STRIP_COUNT + 1];
    size_t counts[STRIP_COUNT];
    for (size_t i = 0; i <= STRIP_COUNT; i++)
        ends[i] = from->data + from->size * i / STRIP_COUNT;
    find_matches(self, ends, counts, compare);
    for (size_t strip = 0; strip < STRIP_COUNT; strip++)
        for (size_t done = 0; done < counts[strip]; done += TILE_STEPS)
            to = spell_steps(to, self->sizes[strip] + done, self->bytes[strip] + done,
                             self->distances[strip] + done,
                             SMALLER(counts[strip] - done, TILE_STEPS));
    return to;
}

static char *compress_portable(strip_steps *self, const buffer *from, char *to) {
    return compress(self, from, to, compare_portable);
}

#if HAS_X86_VECTORS
TARGET_AVX2 static ALWAYS_INLINE uint32_t compare_avx2(const char *a, const char *b) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(
        _mm256_loadu_si256((const __m256i *)a), _mm256_loadu_si256((const __m256i *)b)));
}

TARGET_AVX2 static char *compress_avx2(strip_steps *self, const buffer *from, char *to) {
    return compress(self, from, to, compare_avx2);
}

TARGET_AVX512 static char *compress_avx512(strip_steps *self, const buffer *from, char *to) {
    return compress(self, from, to, compare_avx2);
}

static __typeof__(compress_portable) *const compress_twins[] = {compress_portable, compress_avx2,
                                                                compress_avx512};
#else
static __typeof__(compress_portable) *const compress_twins[] = {compress_portable};
#endif

status strips_compress(const buffer *from, buffer *to, buffer *scratch, simd_level simd,
                       error *err) {
    /* A literal's tag is paid for by the match before it, or else comes once in LONGEST_LITERAL. */
    if (!buffer_resize(scratch, sizeof(strip_steps)) ||
        !buffer_reserve(to, from->size + from->size / 16))
        return FAIL_MEMORY(err);
    char *start = put_varint(to->data + to->size, from->size);
    to->size = (size_t)(compress_twins[simd]((strip_steps *)scratch->data, from, start) - to->data);
    return STATUS_OK;
}
