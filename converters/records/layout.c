#include "converters/records/layout.h"

#include <stdlib.h>

#include "core/memory.h"
#include "core/utf8.h"

#define SPACES " \t\n\r\v\f"

static const struct code {
    char letter;
    dtype_kind kind;
    size_t standard_bytes; /* 0 if it has only a native size */
    size_t native_bytes;
} codes[] = {
    {'x', DTYPE_VOID, 1, 1},
    {'c', DTYPE_BYTES, 1, 1},
    {'s', DTYPE_BYTES, 1, 1},
    {'p', DTYPE_PASCAL, 1, 1},
    {'?', DTYPE_BOOL, 1, 1},
    {'b', DTYPE_INT, 1, 1},
    {'B', DTYPE_UINT, 1, 1},
    {'h', DTYPE_INT, 2, 2},
    {'H', DTYPE_UINT, 2, 2},
    {'i', DTYPE_INT, 4, 4},
    {'I', DTYPE_UINT, 4, 4},
    {'l', DTYPE_INT, 4, sizeof(long)},
    {'L', DTYPE_UINT, 4, sizeof(long)},
    {'q', DTYPE_INT, 8, 8},
    {'Q', DTYPE_UINT, 8, 8},
    {'n', DTYPE_INT, 0, sizeof(size_t)},
    {'N', DTYPE_UINT, 0, sizeof(size_t)},
    {'P', DTYPE_UINT, 0, sizeof(void *)},
    {'e', DTYPE_FLOAT, 2, 2},
    {'f', DTYPE_FLOAT, 4, 4},
    {'d', DTYPE_FLOAT, 8, 8},
};

/* Takes one code with its count. */
static status take_values(const char **text, char order, dtype *out, error *err) {
    const char *start = *text;
    uint64_t count = is_digit(*start) ? strtoull(start, (char **)text, 10) : 1;
    const struct code *code = codes;
    while (code < codes + COUNT_OF(codes) && code->letter != **text)
        code++;
    size_t size = code == codes + COUNT_OF(codes) ? 0
                  : order == '@'                  ? code->native_bytes
                                                  : code->standard_bytes;
    if (!size || count > LIMIT_DTYPE_BYTES) {
        error_hint(err, "A layout is one of @=<>! and then codes of xcbB?hHiIlLqQefdsp, each after "
                        "an optional count. The codes nNP need @.");
        return FAIL(err, STATUS_USAGE, "the layout cannot be read from '%s' on",
                    excerpt_of(start, strlen(start)).text);
    }
    ++*text;
    if (order == '@')
        out->size_bytes += -out->size_bytes % size;
    if (code->letter == 'x') {
        out->size_bytes += count;
        return STATUS_OK;
    }
    bool counts_bytes = code->letter == 's' || code->letter == 'p';
    for (uint64_t i = 0; i < (counts_bytes ? 1 : count); i++) {
        dtype *member = dtype_add(out, "", 0);
        if (!member)
            return FAIL_MEMORY(err);
        *member = (dtype){member->name, code->kind, 0, counts_bytes ? count : size,
                          order == '>' || order == '!'};
        TRY(dtype_place_last(out, err));
    }
    return STATUS_OK;
}

static status name_members(const options *asked, dtype *out, error *err) {
    size_t count = 0;
    for (const option *each = asked->items; each < asked->items + asked->count; each++) {
        size_t size = strlen(each->value);
        if (strcmp(each->name, "fields") != 0 || count++ >= out->child_count)
            continue;
        if (utf8_valid_size(each->value, size, SIMD_PORTABLE) != size)
            return FAIL(err, STATUS_USAGE, "--fields is not valid UTF-8");
        TRY(dtype_rename(&out->children[count - 1], each->value, size, err));
    }
    if (count && count != out->child_count)
        return FAIL(err, STATUS_USAGE, "--fields has %zu name%s, but the layout has %zu value%s",
                    count, plural(count), out->child_count, plural(out->child_count));
    return STATUS_OK;
}

status record_layout(const options *asked, dtype *out, error *err) {
    const char *text = option_text(asked, "struct", NULL);
    if (!text) {
        error_hint(err, "Give it in the notation of Python's struct, as in --struct '<i10sif'.");
        return FAIL(err, STATUS_USAGE, "binary records need a layout");
    }
    char order = (char)(*text && strchr("@=<>!", *text) ? *text++ : '@');
    while (*(text += strspn(text, SPACES)))
        TRY(take_values(&text, order, out, err));
    if (!out->child_count || !out->size_bytes || out->size_bytes > LIMIT_DTYPE_BYTES)
        return FAIL(err, STATUS_USAGE, "a layout needs a value, and from 1 byte to 2 GiB");
    return name_members(asked, out, err);
}
