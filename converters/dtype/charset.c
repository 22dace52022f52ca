#include "converters/dtype/charset.h"

#include <errno.h>

#include "core/utf8.h"

/* No encoding takes more bytes of UTF-8 for one of its own. */
#define MOST_GROWTH 12

static bool is_ascii(const char *text, size_t size) {
    unsigned char seen = 0;
    for (size_t i = 0; i < size; i++)
        seen |= (unsigned char)(text[i] | (text[i] == '\x1B' ? 0x80 : 0));
    return seen < 0x80;
}

status charset_open(charset *self, job *owner, const char *name, error *err) {
    if (self->job)
        return STATUS_OK;
    self->job = owner;
    self->name = name ? name : "UTF-8";
    if (spells(self->name, strlen(self->name), "UTF-8"))
        return STATUS_OK;
    /* After a slash come iconv's ways to ignore what it cannot convert. */
    iconv_t converter =
        iconv_open("UTF-8", strchr(self->name, '/') || !*self->name ? "?" : self->name);
    if ((intptr_t)converter == -1) {
        error_hint(err, "Name one that `iconv --list` shows, with --from-encoding.");
        return FAIL(err, STATUS_USAGE, "there is no encoding '%s'",
                    excerpt_of(self->name, strlen(self->name)).text);
    }
    self->converter = converter;
    char ascii[128 - ' '];
    for (size_t i = 0; i < sizeof ascii; i++)
        ascii[i] = (char)(' ' + i);
    self->keeps_ascii = !charset_append(self, ascii, sizeof ascii, &self->spare, &(error){0}) &&
                        self->spare.size == sizeof ascii &&
                        !memcmp(self->spare.data, ascii, sizeof ascii);
    return STATUS_OK;
}

static bool is_cut_character(const char *text, size_t size) {
    unsigned char lead = (unsigned char)*text;
    for (size_t i = 1; i < size; i++)
        if ((text[i] & 0xC0) != 0x80)
            return false;
    return lead >= 0xC2 && lead <= 0xF4 && size < (size_t)2 + (lead >= 0xE0) + (lead >= 0xF0);
}

status charset_append(charset *self, const char *text, size_t size, buffer *to, error *err) {
    size_t left = size;
    bool is_cut;
    if (!self->converter || (self->keeps_ascii && is_ascii(text, size))) {
        left -= utf8_valid_size(text, size, self->job->simd);
        buffer_append(to, text, size - left);
        is_cut = left && is_cut_character(text + size - left, left);
    } else {
        size_t room = size * MOST_GROWTH;
        if (!buffer_reserve(to, room))
            return FAIL_MEMORY(err);
        char *end = to->data + to->size;
        is_cut = iconv(self->converter, &(char *){(char *)text}, &left, &end, &room) == SIZE_MAX &&
                 errno == EINVAL;
        iconv(self->converter, NULL, NULL, &end, &room);
        to->size = (size_t)(end - to->data);
    }
    if (is_cut && self->mends_cuts) {
        job_note(
            self->job,
            "some text was cut off within a character; the rest of that character is left out");
    } else if (left) {
        error_hint(err,
                   "Name its encoding with --from-encoding, or read it with --type COLUMN=binary.");
        return FAIL(err, STATUS_DATA, "'%s' is not valid %s", excerpt_of(text, size).text,
                    self->name);
    }
    return buffer_status(to, err);
}

static bool is_utf8_already(const charset *self, const column *values) {
    const buffer *all = &values->values;
    if (is_ascii(all->data, all->size))
        return !self->converter || self->keeps_ascii;
    if (self->converter || utf8_valid_size(all->data, all->size, self->job->simd) != all->size)
        return false;
    const int32_t *offsets = column_offsets(values);
    for (size_t row = 0; row < values->length && (size_t)offsets[row] < all->size; row++)
        if ((all->data[offsets[row]] & 0xC0) == 0x80)
            return false;
    return true;
}

status charset_decode(charset *self, column *values, error *err) {
    if (is_utf8_already(self, values))
        return STATUS_OK;
    int32_t *offsets = column_offsets(values);
    buffer_reset(&self->spare);
    for (size_t row = 0, start = 0; row < values->length; row++) {
        size_t end = (size_t)offsets[row + 1];
        status result =
            charset_append(self, values->values.data + start, end - start, &self->spare, err);
        if (result) {
            err->row = row + 1;
            return result;
        }
        offsets[row + 1] = (int32_t)self->spare.size;
        start = end;
    }
    buffer_swap(&values->values, &self->spare);
    return column_status(values, err);
}

void charset_close(charset *self) {
    if (self->converter)
        iconv_close(self->converter);
    buffer_release(&self->spare);
    *self = (charset){0};
}
