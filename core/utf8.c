#include "core/utf8.h"

#include "core/column.h"

size_t utf8_character_size(const char *text, size_t size) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || size < length)
        return 0;
    /* These ranges shut out overlong forms, surrogates and what lies past U+10FFFF. */
    int lowest = bytes[0] == 0xE0 ? 0xA0 : bytes[0] == 0xF0 ? 0x90 : 0x80;
    int highest = bytes[0] == 0xED ? 0x9F : bytes[0] == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < lowest || bytes[1] > highest)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

size_t utf8_printable_size(const char *text, size_t size) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = utf8_character_size(text, size);
    bool control =
        bytes[0] < 0x20 || bytes[0] == 0x7F || (length == 2 && bytes[0] == 0xC2 && bytes[1] < 0xA0);
    return control ? 0 : length;
}

static size_t valid_size_portable(const char *text, size_t size) {
    size_t at = 0;
    while (at < size) {
        if (size - at >= 16 && !bytes16_mask(bytes16_load(text + at))) {
            at += 16;
            continue;
        }
        size_t length = utf8_character_size(text + at, size - at);
        if (!length)
            break;
        at += length;
    }
    return at;
}

#if HAS_X86_VECTORS
#define SPLAT(byte) _mm256_set1_epi8((char)(byte))

/* Nonzero where a byte at `text` does not go with the three before it. */
TARGET_AVX2 static ALWAYS_INLINE __m256i faults_avx2(const char *text) {
    __m256i here = _mm256_loadu_si256((const __m256i *)text);
    __m256i back1 = _mm256_loadu_si256((const __m256i *)(text - 1));
    __m256i back2 = _mm256_loadu_si256((const __m256i *)(text - 2));
    __m256i back3 = _mm256_loadu_si256((const __m256i *)(text - 3));
    /* The top bit is set where a lead byte calls for a continuation here. */
    __m256i wanted = _mm256_subs_epu8(back1, SPLAT(0x40)) | _mm256_subs_epu8(back2, SPLAT(0x60)) |
                     _mm256_subs_epu8(back3, SPLAT(0x70));
    __m256i faults = wanted ^ _mm256_cmpgt_epi8(SPLAT(0xC0), here);
    faults |=
        _mm256_subs_epu8(here, SPLAT(0x75)) | _mm256_cmpeq_epi8(here & SPLAT(0xFE), SPLAT(0xC0));
    __m256i below_a0 = _mm256_cmpgt_epi8(SPLAT(0xA0), here);
    __m256i below_90 = _mm256_cmpgt_epi8(SPLAT(0x90), here);
    faults |= _mm256_cmpeq_epi8(back1, _mm256_blendv_epi8(SPLAT(0xED), SPLAT(0xE0), below_a0));
    return faults |
           _mm256_cmpeq_epi8(back1, _mm256_blendv_epi8(SPLAT(0xF4), SPLAT(0xF0), below_90));
}

/* Skips what is surely valid, and returns the start of a character at which to go on. */
TARGET_AVX2 static size_t valid_start_avx2(const char *text, size_t size) {
    /* The vector loop looks three bytes back, so the first ones are checked on their own. */
    size_t at = valid_size_portable(text, 8);
    if (at < 3)
        return 0;
    for (; at + 128 <= size; at += 128) {
        const __m256i *block = (const __m256i *)(text + at);
        __m256i any = _mm256_loadu_si256((const __m256i *)(text + at - 3));
        for (int i = 0; i < 4; i++)
            any |= _mm256_loadu_si256(block + i);
        if (!_mm256_movemask_epi8(any))
            continue;
        __m256i faults = _mm256_setzero_si256();
        for (size_t i = 0; i < 128; i += 32)
            faults |= faults_avx2(text + at + i);
        if (_mm256_movemask_epi8(faults))
            break;
    }
    do
        at--;
    while ((text[at] & 0xC0) == 0x80);
    return at;
}
#endif

size_t utf8_valid_size(const char *text, size_t size, simd_level level) {
    size_t start = 0;
#if HAS_X86_VECTORS
    if (level >= SIMD_AVX2 && size >= 256)
        start = valid_start_avx2(text, size);
#else
    (void)level;
#endif
    return start + valid_size_portable(text + start, size - start);
}

static bool is_ascii(const char *text, size_t size) {
    char any = 0;
    for (size_t at = 0; at < size && !(any & 0x80); at += 4 * KIB)
        for (size_t i = at, stop = SMALLER(size, at + 4 * KIB); i < stop; i++)
            any = (char)(any | text[i]);
    return !(any & 0x80);
}

/* The values are valid if they are so together, and none starts within a character. */
size_t utf8_find_invalid(const column *values, size_t count, simd_level level) {
    if (!count)
        return 0;
    const char *text = values->values.data;
    const int32_t *offsets = column_offsets(values);
    size_t size = (size_t)(offsets[count] - offsets[0]);
    if (!size || is_ascii(text + offsets[0], size))
        return count;
    bool doubtful = utf8_valid_size(text + offsets[0], size, level) < size;
    for (size_t i = 1; i < count; i++)
        doubtful |= (text[offsets[i]] & 0xC0) == 0x80;
    for (size_t i = 0; doubtful && i < count; i++) {
        size = (size_t)(offsets[i + 1] - offsets[i]);
        if (utf8_valid_size(text + offsets[i], size, level) < size)
            return i;
    }
    return count;
}

char *utf8_encode(char *to, uint32_t code_point) {
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *to++ = (char)(leads[more] | code_point >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (code_point >> 6 * more & 0x3F));
    return to;
}

void utf8_make_printable(char *text) {
    for (const char *end = text + strlen(text); text < end;) {
        size_t size = utf8_printable_size(text, (size_t)(end - text));
        if (!size)
            *text = '?';
        text += LARGER(size, 1);
    }
}
