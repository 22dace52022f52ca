/* Escaping text without a branch for each escape, which is what text full of quotes would cost. */
#ifndef INTO_CORE_ESCAPE_H
#define INTO_CORE_ESCAPE_H

#include "core/simd.h"

#if HAS_X86_VECTORS
/* Writes the first `count` of the 32 `bytes`, with `lead` before each whose bit in `escaped` is
 * set, and returns the end. It scribbles on 64 bytes. */
TARGET_AVX512 static ALWAYS_INLINE char *escape_avx512(char *to, __m256i bytes, size_t count,
                                                       uint32_t escaped, char lead) {
    const uint64_t leads = 0x5555555555555555;
    __m512i pairs =
        _mm512_slli_epi16(_mm512_cvtepu8_epi16(bytes), 8) | _mm512_set1_epi16((unsigned char)lead);
    uint64_t kept = _bzhi_u64(_pdep_u64(escaped, leads) | ~leads, 2 * (unsigned)count);
    _mm512_storeu_si512(to, _mm512_maskz_compress_epi8(kept, pairs));
    return to + __builtin_popcountll(kept);
}
#endif

#endif
