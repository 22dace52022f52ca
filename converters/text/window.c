#include "converters/text/window.h"

#include "core/utf8.h"

void window_start(window *self, input *from, extent where, size_t limit_bytes) {
    self->carry.size = 0;
    *self = (window){.input = from,
                     .rest = where,
                     .carry = self->carry,
                     .limit_bytes = limit_bytes,
                     .most_rows = SIZE_MAX};
}

/* Reads until the piece has `size` bytes or the text ends. */
static status fill(window *self, passage *out, size_t size, error *err) {
    size_t wanted =
        (size_t)SMALLER(size - SMALLER(size, out->size), self->rest.end - self->rest.start);
    size_t got = 0;
    if (!buffer_resize(&out->text, LEAD_BYTES + out->size + wanted + 1))
        return FAIL_MEMORY(err);
    if (!self->drained)
        TRY(input_read(self->input, self->rest.start, passage_start(out) + out->size, wanted, &got,
                       err));
    self->rest.start += got;
    self->drained |= got < wanted || self->rest.start == self->rest.end;
    out->size += got;
    passage_start(out)[out->size] = '\0';
    return STATUS_OK;
}

status window_next(window *self, size_t target_bytes, cut_function *find_cut, void *context,
                   passage *out, error *err) {
    buffer_reset(&out->text);
    *out = (passage){.text = out->text,
                     .size = self->carry.size,
                     .line = self->rest.line,
                     .first = !self->started};
    self->started = true;
    buffer_append_repeated(&out->text, '\n', LEAD_BYTES);
    buffer_append(&out->text, self->carry.data, self->carry.size);
    TRY(buffer_status(&out->text, err));
    cut found = {0};
    bool ends_whole = !self->goes_on || self->ends_on_record;
    for (size_t size = target_bytes; !found.size;
         size = SMALLER(out->size + out->size / 2 + 1, self->limit_bytes)) {
        TRY(fill(self, out, size, err));
        TRY(find_cut(context, out, self->drained && ends_whole, &found, err));
        out->overlong = !found.size && !self->drained && out->size >= self->limit_bytes;
        if (self->drained || out->overlong)
            break;
    }
    while (found.rows > self->most_rows) {
        passage part = *out;
        cut shorter = {0};
        part.size = (size_t)((uint64_t)found.size * self->most_rows / found.rows * 7 / 8);
        TRY(find_cut(context, &part, false, &shorter, err));
        if (!shorter.size)
            break;
        found = shorter;
    }
    size_t size = found.size || (self->drained && !ends_whole) ? found.size : out->size;
    buffer_reset(&self->carry);
    buffer_append(&self->carry, passage_start(out) + size, out->size - size);
    self->rest.line += found.lines;
    self->stopped = self->drained && (size == out->size || !size);
    out->last = out->overlong || (self->stopped && !self->goes_on);
    out->size = size;
    out->text.size = LEAD_BYTES + size + 1;
    passage_start(out)[size] = '\0';
    return buffer_status(&self->carry, err);
}

void window_release(window *self) {
    buffer_release(&self->carry);
}

size_t count_byte(const char *text, size_t size, char byte) {
    size_t count = 0;
    size_t at = 0;
    while (size - at >= 64) {
        /* A lane of the sum holds up to 255. */
        bytes16 sum = {0};
        for (size_t stop = at + SMALLER((size - at) / 64, 63) * 64; at < stop; at += 64) {
            bytes16 matches = {0};
            for (size_t i = 0; i < 64; i += 16)
                matches += (bytes16)(bytes16_load(text + at + i) == (unsigned char)byte);
            sum -= matches;
        }
        for (int i = 0; i < 16; i++)
            count += sum[i];
    }
    for (; at < size; at++)
        count += text[at] == byte;
    return count;
}

uint64_t passage_line(const passage *self, const char *at) {
    const char *start = passage_start(self);
    size_t size = (size_t)(at - start);
    uint64_t line = self->line + count_byte(start, size, '\n');
    for (const char *each = start; (each = memchr(each, '\r', (size_t)(at - each))); each++)
        line += each[1] != '\n';
    return line;
}

void passage_locate(const passage *self, const char *at, error *err) {
    enum {
        BYTES_BEFORE = 60
    };
    const char *start = passage_start(self);
    const char *line = at;
    while (line > start && at - line < BYTES_BEFORE && line[-1] != '\n' && line[-1] != '\r')
        line--;
    while (line < at && (*line & 0xC0) == 0x80)
        line++;
    err->line = passage_line(self, at);
    error_show(err, line, (size_t)(start + self->size - line));
}

row_origin passage_origin(const passage *self, const char *start, const char *end) {
    while (end > start && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    return (row_origin){passage_line(self, start), start, (size_t)(end - start)};
}

status window_rest_is_only(window *self, const char *bytes, bool *out, error *err) {
    char block[4096 + 1];
    *out = self->content_at <= self->rest.start &&
           strspn(buffer_text(&self->carry), bytes) == self->carry.size;
    size_t got = self->drained && !self->goes_on ? 0 : sizeof block - 1;
    for (uint64_t at = self->rest.start; *out && !self->only_filler && got == sizeof block - 1;
         at += got) {
        TRY(input_read(self->input, at, block, sizeof block - 1, &got, err));
        block[got] = '\0';
        *out = strspn(block, bytes) == got;
        self->content_at = *out ? 0 : at + strspn(block, bytes) + 1;
    }
    self->only_filler = *out;
    return STATUS_OK;
}

status passage_check_encoding(const passage *self, simd_level level, error *err) {
    const char *start = passage_start(self);
    size_t valid = utf8_valid_size(start, self->size, level);
    if (valid + (self->overlong ? 3 : 0) >= self->size)
        return STATUS_OK;
    passage_locate(self, start + valid, err);
    return record_check_encoding(start + valid, start + self->size, err);
}

status record_check_encoding(const char *start, const char *end, error *err) {
    size_t valid = utf8_valid_size(start, (size_t)(end - start), SIMD_PORTABLE);
    if (start + valid == end)
        return STATUS_OK;
    error_hint(err, "Name its encoding, as in --from-encoding windows-1252.");
    return FAIL(err, STATUS_DATA, "the byte 0x%02X is not UTF-8", (unsigned char)start[valid]);
}

status passage_refuse_length(const passage *self, const char *at, error *err) {
    passage_locate(self, at, err);
    error_hint(err, "If no closing quote or bracket is missing here, raise --memory: a record may "
                    "take an eighth of it.");
    return FAIL(err, STATUS_LIMIT, "this record does not end within %zu MiB", self->size / MIB);
}

status skip_byte_order_mark(const char *text, size_t size, size_t *mark_size, error *err) {
    *mark_size = size >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3) ? 3 : 0;
    if (size < 2 || (memcmp(text, "\xFF\xFE", 2) != 0 && memcmp(text, "\xFE\xFF", 2) != 0))
        return STATUS_OK;
    err->line = 1;
    error_hint(err, "Add --from-encoding utf-16.");
    return FAIL(err, STATUS_DATA,
                "it starts with the byte-order mark of UTF-16, so it is not UTF-8");
}
