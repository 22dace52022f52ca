#include "core/json_text.h"

#include "core/escape.h"
#include "core/schema.h"
#include "core/utf8.h"

static int32_t take_hex(const char *at, const char *end) {
    int32_t value = 0;
    for (int i = 0; i < 4; i++) {
        int digit = at + i < end ? hex_value(at[i]) : -1;
        if (digit < 0)
            return -1;
        value = value * 16 + digit;
    }
    return value;
}

/* `at` is at a backslash. */
static const char *take_escape(const char *at, const char *end, uint32_t *code_point,
                               json_fault *fault) {
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (end - at < 2)
        return json_fail(fault, end, "a string is not closed");
    if (at[1] != 'u') {
        *code_point = (unsigned char)at[1] < 128 ? (uint32_t)meanings[(unsigned char)at[1]] : 0;
        return *code_point ? at + 2
                           : json_fail(fault, at, "a backslash in a string starts no escape");
    }
    int32_t unit = take_hex(at + 2, end);
    if (unit < 0)
        return json_fail(fault, at, "\\u needs four hexadecimal digits");
    *code_point = (uint32_t)unit;
    if (unit < 0xD800 || unit > 0xDFFF)
        return at + 6;
    int32_t second = end - at >= 12 && at[6] == '\\' && at[7] == 'u' ? take_hex(at + 8, end) : -1;
    if (unit > 0xDBFF || second < 0xDC00 || second > 0xDFFF)
        return json_fail(fault, at,
                         "a \\u escape is half of a surrogate pair, which is no character");
    *code_point = 0x10000 + (uint32_t)((unit - 0xD800) << 10 | (second - 0xDC00));
    return at + 12;
}

const char *json_read_string(const char *at, const char *end, char **to, json_fault *fault) {
    char *out = *to;
    for (;;) {
        uint32_t specials = json_specials(at);
        int plain = specials ? __builtin_ctz(specials) : 32;
        if (out)
            out = (char *)memcpy(out, at, 32) + plain;
        at += plain;
        if (at >= end)
            return json_fail(fault, end, "a string is not closed");
        if (!specials)
            continue;
        if (*at == '"')
            break;
        if (*at != '\\')
            return json_fail(fault, at,
                             *at == '\n' || *at == '\r'
                                 ? "a string is not closed on its line"
                                 : "a control character in a string must be escaped");
        uint32_t code_point = 0;
        if (!(at = take_escape(at, end, &code_point, fault)))
            return NULL;
        if (out && code_point < 0x80)
            *out++ = (char)code_point;
        else if (out)
            out = utf8_encode(out, code_point);
    }
    *to = out;
    return at + 1;
}

/* NULL unless there is at least one. */
static const char *skip_digits(const char *at, const char *end) {
    const char *first = at;
    while (at < end && is_digit(*at))
        at++;
    return at > first ? at : NULL;
}

static const char *why_no_value(int found) {
    switch (found) {
    case '/':
    case '#':
        return "a value should come here, and JSON has no comments";
    case ']':
        return "a value should come here, since a comma may not end an array";
    case '`':
        return "a value should come here, not a code fence";
    case '\'':
        return "a value should come here, and strings take double quotes";
    default:
        return "a value should come here";
    }
}

const char *json_skip_scalar(const char *at, const char *end, json_fault *fault) {
    static const char *const words[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    const char *first = at + (at < end && *at == '-');
    const char *next = skip_digits(first, end);
    if (!next) {
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            size_t size = strlen(words[i]);
            if ((size_t)(end - at) >= size && !memcmp(at, words[i], size))
                return at + size;
        }
        return json_fail(fault, at, why_no_value(at < end ? *at : 0));
    }
    if (*first == '0' && next > first + 1)
        return json_fail(fault, at, "a number may not have a leading zero");
    if (next < end && *next == '.')
        next = skip_digits(next + 1, end);
    if (next && next < end && ascii_lower(*next) == 'e') {
        next++;
        next = skip_digits(next + (next < end && (*next == '-' || *next == '+')), end);
    }
    return next ? next : json_fail(fault, at, "a number is not complete");
}

static const char *copy_token(const char *at, const char *end, buffer *to, json_fault *fault) {
    const char *next = at < end && *at == '"'
                           ? json_read_string(at + 1, end, &(char *){NULL}, fault)
                           : json_skip_scalar(at, end, fault);
    if (next && to)
        buffer_append(to, at, (size_t)(next - at));
    return next;
}

static const char *copy_mark(const char *at, buffer *to) {
    if (to)
        buffer_append_byte(to, *at);
    return at + 1;
}

static const char *copy_value(const char *at, const char *end, buffer *to, int depth,
                              json_fault *fault) {
    at = json_skip_space(at, end);
    if (at == end || (*at != '{' && *at != '['))
        return copy_token(at, end, to, fault);
    if (depth >= 10 * LIMIT_NESTING)
        return json_fail(fault, at, "values nest more than 1000 deep");
    char closer = *at == '{' ? '}' : ']';
    at = json_skip_space(copy_mark(at, to), end);
    if (at < end && *at == closer)
        return copy_mark(at, to);
    for (;;) {
        if (closer == '}') {
            if (at == end || *at != '"')
                return json_fail(fault, at, "a key in double quotes should come here");
            if (!(at = copy_token(at, end, to, fault)))
                return NULL;
            at = json_skip_space(at, end);
            if (at == end || *at != ':')
                return json_fail(fault, at, "a colon should follow the key");
            at = copy_mark(at, to);
        }
        if (!(at = copy_value(at, end, to, depth + 1, fault)))
            return NULL;
        at = json_skip_space(at, end);
        if (at < end && *at == closer)
            return copy_mark(at, to);
        if (at == end || *at != ',')
            return json_fail(fault, at,
                             closer == '}' ? "a comma or } should come here"
                                           : "a comma or ] should come here");
        at = json_skip_space(copy_mark(at, to), end);
    }
}

const char *json_copy_value(const char *at, const char *end, buffer *to, json_fault *fault) {
    return copy_value(at, end, to, 0, fault);
}

bool json_minify(const char *text, size_t size, buffer *to) {
    json_fault fault;
    size_t before = to->size;
    const char *next = json_copy_value(text, text + size, to, &fault);
    if (next && json_skip_space(next, text + size) == text + size)
        return true;
    to->size = before;
    return false;
}

/* What follows the backslash, for the bytes that have a short escape. */
static const char letters[128] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                  ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};

static char *print_escape(char *to, unsigned char byte) {
    store_64(to, load_64("\\u0000\0"));
    if (letters[byte]) {
        to[1] = letters[byte];
        return to + 2;
    }
    to[4] = (char)('0' + byte / 16);
    to[5] = "0123456789abcdef"[byte % 16];
    return to + 6;
}

static ALWAYS_INLINE void append_string(buffer *to, const char *text, size_t size, bool is_padded) {
    if (!buffer_reserve(to, size + 2))
        return;
    char *out = to->data + to->size;
    *out++ = '"';
    while (size) {
        /* Without padding the copy is searched, since that has some. */
        size_t piece = SMALLER(size, 32);
        memcpy(out, text, is_padded ? 32 : piece);
        uint32_t specials = json_specials(is_padded ? text : out) & (uint32_t)low_bits(piece);
        size_t plain = specials ? (size_t)__builtin_ctz(specials) : piece;
        out += plain;
        text += plain;
        size -= plain;
        if (!specials)
            continue;
        if (!(out = buffer_room(to, out, size + 8)))
            return;
        out = print_escape(out, (unsigned char)*text++);
        size--;
    }
    *out++ = '"';
    to->size = (size_t)(out - to->data);
}

void json_append_string(buffer *to, const char *text, size_t size) {
    append_string(to, text, size, false);
}

#if HAS_X86_VECTORS
/* Needs room for the text twice. NULL if it has a byte without a short escape. */
TARGET_AVX512 static char *put_string_avx512(char *to, const char *text, size_t size) {
    const __m256i control_letters = _mm256_loadu_si256((const __m256i *)letters);
    uint32_t awkward = 0;
    *to++ = '"';
    for (size_t done = 0; done < size; done += 32) {
        size_t count = SMALLER(size - done, 32);
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + done));
        uint32_t controls = _mm256_cmplt_epu8_mask(bytes, _mm256_set1_epi8(' '));
        uint32_t escaped = controls | _mm256_cmpeq_epi8_mask(bytes, _mm256_set1_epi8('"')) |
                           _mm256_cmpeq_epi8_mask(bytes, _mm256_set1_epi8('\\'));
        bytes = _mm256_mask_permutexvar_epi8(bytes, controls, bytes, control_letters);
        awkward |= _bzhi_u32(_mm256_testn_epi8_mask(bytes, bytes), (unsigned)count);
        to = escape_avx512(to, bytes, count, escaped, '\\');
    }
    *to = '"';
    return awkward ? NULL : to + 1;
}
#endif

void json_append_padded(buffer *to, const char *text, size_t size, simd_level simd) {
#if HAS_X86_VECTORS
    char *end = simd == SIMD_AVX512 && to->size + 2 * size + 2 <= to->capacity
                    ? put_string_avx512(to->data + to->size, text, size)
                    : NULL;
    if (end) {
        to->size = (size_t)(end - to->data);
        return;
    }
#else
    (void)simd;
#endif
    append_string(to, text, size, true);
}
