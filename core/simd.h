/* What vector code shares. Each vector routine has a portable twin, and tests compare the two. */
#ifndef INTO_CORE_SIMD_H
#define INTO_CORE_SIMD_H

#include "core/base.h"
#include "core/simd_level.h"

#if HAS_X86_VECTORS
#include <immintrin.h>
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt,pclmul")))
#define TARGET_AVX512                                                                              \
    __attribute__((target("avx2,bmi,bmi2,popcnt,pclmul,avx512f,avx512bw,avx512dq,avx512vl,"        \
                          "avx512cd,avx512vbmi,avx512vbmi2")))
#endif

/* Sixteen bytes, in whatever registers the machine's baseline has. Comparing gives 0 or 255. */
typedef unsigned char bytes16 __attribute__((vector_size(16)));

static ALWAYS_INLINE bytes16 bytes16_load(const char *from) {
    bytes16 value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* Bit i is the top bit of byte i. */
static ALWAYS_INLINE uint32_t bytes16_mask(bytes16 flags) {
#if HAS_X86_VECTORS
    return (uint32_t)_mm_movemask_epi8((__m128i)flags);
#else
    const uint64_t tops = 0x8080808080808080;
    const uint64_t gather = 0x0002040810204081;
    uint64_t low = (load_64(&flags) & tops) * gather >> 56;
    uint64_t high = (load_64((const char *)&flags + 8) & tops) * gather >> 56;
    return (uint32_t)(low | high << 8);
#endif
}

/* Bit i tells whether byte i of the 64 at `bytes` is `byte`. */
static ALWAYS_INLINE uint64_t block_match_portable(const char *bytes, char byte) {
    uint64_t mask = 0;
    for (int at = 0; at < 64; at += 16)
        mask |= (uint64_t)bytes16_mask((bytes16)(bytes16_load(bytes + at) == (unsigned char)byte))
                << at;
    return mask;
}

/* Bit i is the parity of bits 0 to i: given the quotes, what lies inside them. */
static ALWAYS_INLINE uint64_t prefix_parity_portable(uint64_t bits) {
    for (int shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

#if HAS_X86_VECTORS
TARGET_AVX2 static ALWAYS_INLINE uint64_t block_match_avx2(const char *bytes, char byte) {
    __m256i wanted = _mm256_set1_epi8(byte);
    __m256i low = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)bytes), wanted);
    __m256i high = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(bytes + 32)), wanted);
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high)
                                                     << 32;
}

TARGET_AVX512 static ALWAYS_INLINE uint64_t block_match_avx512(const char *bytes, char byte) {
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8(byte));
}

TARGET_AVX2 static ALWAYS_INLINE uint64_t prefix_parity_clmul(uint64_t bits) {
    return (uint64_t)_mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0));
}
#endif

/* A scanner is written once, as an always-inlined function of these two, and compiled per level. */
typedef uint64_t block_match_function(const char *bytes, char byte);
typedef uint64_t prefix_parity_function(uint64_t bits);

/* The lowest `count` bits; all of them from 64 on. */
static ALWAYS_INLINE uint64_t low_bits(size_t count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

#endif
