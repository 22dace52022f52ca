#include "core/regex.h"

#include "core/memory.h"
#include "core/utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* What backtracking may take, in compiled code and in the interpreter. */
#define LIMIT_BACKTRACK_BYTES (8 * MIB)

/* Compiled for text that may be invalid, PCRE2 10.42's machine code lets \S, \D and \W match
 * nothing but ASCII. So such text has a second, interpreted form of the pattern. */
struct regex {
    pcre2_code *code;
    pcre2_code *lenient;
    uint32_t group_count;
};

struct regex_matcher {
    pcre2_match_data *data;
    uint32_t span_count;
    bool is_valid; /* the latest text, so that further matches in it need no check */
    pcre2_match_context *context;
    pcre2_jit_stack *stack; /* made once the default of 32 KiB has proved too small */
};

static status refuse(int code, status kind, const char *what, error *err) {
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof reason);
    return FAIL(err, kind, "the pattern %s: %s", what, (const char *)reason);
}

static void regex_free(regex *self) {
    if (!self)
        return;
    pcre2_code_free(self->code);
    pcre2_code_free(self->lenient);
    memory_free(self);
}

static status regex_compile(const char *pattern, regex **out, error *err) {
    int code;
    PCRE2_SIZE offset;
    regex *self = memory_new(1, sizeof *self);
    *out = NULL;
    if (!self)
        return FAIL_MEMORY(err);
    self->code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &code, &offset, NULL);
    if (self->code)
        self->lenient = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                      PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code, &offset, NULL);
    if (!self->lenient) {
        regex_free(self);
        return refuse(code, STATUS_USAGE, "is no regular expression", err);
    }
    pcre2_pattern_info(self->code, PCRE2_INFO_CAPTURECOUNT, &self->group_count);
    /* Where this fails, the library interprets the pattern. */
    (void)pcre2_jit_compile(self->code, PCRE2_JIT_COMPLETE);
    *out = self;
    return STATUS_OK;
}

static size_t group_count(const regex *self) {
    return self->group_count;
}

/* An entry of the table of names is the group's number, in two bytes, and then its name. */
static const char *group_name(const regex *self, size_t number) {
    uint32_t count = 0;
    uint32_t entry_bytes = 0;
    PCRE2_SPTR entry = NULL;
    pcre2_pattern_info(self->code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(self->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_bytes);
    pcre2_pattern_info(self->code, PCRE2_INFO_NAMETABLE, &entry);
    for (; count; count--, entry += entry_bytes)
        if ((size_t)(entry[0] << 8 | entry[1]) == number)
            return (const char *)entry + 2;
    return NULL;
}

static void matcher_free(regex_matcher *self) {
    if (!self)
        return;
    pcre2_match_data_free(self->data);
    pcre2_match_context_free(self->context);
    pcre2_jit_stack_free(self->stack);
    memory_free(self);
}

static bool renew_matcher(regex_matcher **matcher, uint32_t span_count) {
    matcher_free(*matcher);
    regex_matcher *self = *matcher = memory_new(1, sizeof *self);
    if (!self)
        return false;
    self->data = pcre2_match_data_create(span_count, NULL);
    self->context = pcre2_match_context_create(NULL);
    if (!self->data || !self->context)
        return false;
    pcre2_set_heap_limit(self->context, LIMIT_BACKTRACK_BYTES / KIB);
    self->span_count = span_count;
    return true;
}

static status regex_match(const regex *self, regex_matcher **matcher, const char *text, size_t size,
                          size_t from, const regex_span **groups, error *err) {
    *groups = NULL;
    if ((!*matcher || (*matcher)->span_count <= self->group_count) &&
        !renew_matcher(matcher, self->group_count + 1))
        return FAIL_MEMORY(err);
    regex_matcher *mine = *matcher;
    PCRE2_SPTR subject = (PCRE2_SPTR)(text ? text : "");
    if (!from)
        mine->is_valid = utf8_valid_size((const char *)subject, size, SIMD_PORTABLE) == size;
    const pcre2_code *form = mine->is_valid && (from >= size || (subject[from] & 0xC0) != 0x80)
                                 ? self->code
                                 : self->lenient;
    int code = pcre2_match(form, subject, size, from, form == self->code ? PCRE2_NO_UTF_CHECK : 0,
                           mine->data, mine->context);
    if (code == PCRE2_ERROR_JIT_STACKLIMIT && !mine->stack) {
        mine->stack = pcre2_jit_stack_create(64 * KIB, LIMIT_BACKTRACK_BYTES, NULL);
        pcre2_jit_stack_assign(mine->context, NULL, mine->stack);
        code = pcre2_match(form, subject, size, from, form == self->code ? PCRE2_NO_UTF_CHECK : 0,
                           mine->data, mine->context);
    }
    if (code < 0)
        return code == PCRE2_ERROR_NOMATCH ? STATUS_OK : refuse(code, STATUS_LIMIT, "gave up", err);
    regex_span *spans = (regex_span *)pcre2_get_ovector_pointer(mine->data);
    for (size_t i = (size_t)code; i <= self->group_count; i++)
        spans[i] = (regex_span){REGEX_UNSET, REGEX_UNSET};
    *groups = spans;
    return STATUS_OK;
}

static status regex_search(const regex *self, const char *text, size_t size, bool *found,
                           error *err) {
    regex_matcher *matcher = NULL;
    const regex_span *groups;
    status result = regex_match(self, &matcher, text, size, 0, &groups, err);
    *found = groups;
    matcher_free(matcher);
    return result;
}

const regex_ops pcre_regex = {regex_compile, regex_search, regex_free,  group_count,
                              group_name,    regex_match,  matcher_free};
