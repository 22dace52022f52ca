/* Which vector code a processor runs. It stands apart from core/simd.h, whose intrinsics take the
 * compiler longer than most of our files do. */
#ifndef INTO_CORE_SIMD_LEVEL_H
#define INTO_CORE_SIMD_LEVEL_H

#if defined(__x86_64__)
#define HAS_X86_VECTORS 1
#else
#define HAS_X86_VECTORS 0
#endif

typedef enum simd_level {
    SIMD_PORTABLE,
    SIMD_AVX2,
    SIMD_AVX512
} simd_level;

/* The best that this processor runs. */
static inline simd_level simd_detect(void) {
#if HAS_X86_VECTORS
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") ||
        !__builtin_cpu_supports("pclmul"))
        return SIMD_PORTABLE;
    return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vbmi")
               ? SIMD_AVX512
               : SIMD_AVX2;
#else
    return SIMD_PORTABLE;
#endif
}

#endif
