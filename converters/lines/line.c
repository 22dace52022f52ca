#include "converters/lines/line.h"

status lines_cut(void *context, const passage *from, bool ended, cut *out, error *err) {
    (void)context;
    (void)err;
    const char *text = passage_start(from);
    size_t size = from->size;
    /* A CR at the very end may have its LF still to come. */
    if (!ended)
        for (size -= size && text[size - 1] == '\r';
             size && text[size - 1] != '\n' && text[size - 1] != '\r';)
            size--;
    out->size = size;
    out->lines = passage_line(from, text + size) - from->line;
    out->rows = out->lines;
    return STATUS_OK;
}

static status skip_lines(const job *owner, window *source, passage *text, uint64_t count,
                         extent *out, error *err) {
    while (out->line <= count && !text->last) {
        TRY(job_check(owner, err));
        TRY(window_next(source, 16 * KIB, lines_cut, NULL, text, err));
        const char *start = passage_start(text);
        const char *at = start;
        if (text->overlong)
            return passage_refuse_length(text, at, err);
        for (; out->line <= count && at < start + text->size; out->line++)
            line_take(&at, start + text->size);
        out->start += (uint64_t)(at - start);
    }
    return STATUS_OK;
}

status lines_find_start(const job *owner, input *from, const options *given, extent *out,
                        error *err) {
    char first[4];
    size_t size;
    size_t mark_size;
    TRY(input_read(from, 0, first, sizeof first, &size, err));
    TRY(skip_byte_order_mark(first, size, &mark_size, err));
    if (size == sizeof first && ((!first[0] && !first[2]) || (!first[1] && !first[3]))) {
        error_hint(err, "If it is UTF-16, add --from-encoding utf-16le or utf-16be.");
        return FAIL(err, STATUS_DATA, "it starts with NUL bytes");
    }
    *out = (extent){mark_size, SIZE_UNKNOWN, 1};
    window source = {0};
    passage text = {0};
    window_start(&source, from, *out, job_record_limit_bytes(owner));
    status result =
        skip_lines(owner, &source, &text, option_number(given, "skip-lines", 0), out, err);
    window_release(&source);
    buffer_release(&text.text);
    return result;
}
