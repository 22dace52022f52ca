#include "converters/xlsx/xml.h"

#include "core/utf8.h"

#define READ_BYTES (64 * KIB)

typedef enum token_kind {
    TOKEN_NONE,
    TOKEN_START,
    TOKEN_END,
    TOKEN_TEXT,
    TOKEN_VERBATIM,
    TOKEN_OTHER
} token_kind;

static bool is_space(char c) {
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static excerpt part_name(const xml_stream *self) {
    return self->member ? excerpt_of(self->member->name, self->member->name_bytes)
                        : excerpt_of("a scratch file", 14);
}

void xml_refuse(xml_stream *self, const char *what) {
    if (!self->result)
        self->result = FAIL(self->err, STATUS_DATA, "it is damaged: %s, near byte %llu of %s", what,
                            (unsigned long long)xml_offset(self), part_name(self).text);
}

/* Keeps what is not used yet, and reads at least as much again. */
static status refill(xml_stream *self) {
    buffer *window = &self->window;
    size_t kept = window->size - self->at;
    size_t wanted = LARGER(kept, READ_BYTES);
    size_t got;
    TRY(job_check(self->owner, self->err));
    if (kept > job_record_limit_bytes(self->owner) / 2) {
        error_hint(self->err, "Raise --memory.");
        return FAIL(self->err, STATUS_LIMIT, "a tag or text in %s does not end within %zu MiB",
                    part_name(self).text, kept / MIB);
    }
    if (!buffer_resize(window, LARGER(window->size, kept + wanted + 1)))
        return FAIL_MEMORY(self->err);
    memmove(window->data, window->data + self->at, kept);
    self->window_offset += self->at;
    self->at = 0;
    window->size = kept;
    window->data[kept] = '\0';
    status result = input_read(self->input, self->window_offset + kept, window->data + kept, wanted,
                               &got, self->err);
    if (result) {
        *self->err->hint = '\0';
        return result;
    }
    window->size += got;
    window->data[window->size] = '\0';
    self->drained = got < wanted;
    return STATUS_OK;
}

/* The `>` that ends a tag, which may have others within quotes; NULL if more must be read. */
static const char *find_tag_end(const char *at, const char *end) {
    for (; at < end; at++) {
        if (*at == '>')
            return at;
        if (*at != '"' && *at != '\'')
            continue;
        for (char quote = *at++; at < end && *at != quote;)
            at++;
    }
    return NULL;
}

static token_kind take_special(xml_stream *self, const char *start, const char *end,
                               xml_span *text) {
    static const char *const marks[][2] = {{"<![CDATA[", "]]>"}, {"<!--", "-->"}, {"<?", "?>"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (strncmp(start, marks[i][0], strlen(marks[i][0])) != 0)
            continue;
        start += strlen(marks[i][0]);
        const char *stop = memmem(start, (size_t)(end - start), marks[i][1], strlen(marks[i][1]));
        if (!stop)
            return TOKEN_NONE;
        *text = (xml_span){start, (size_t)(stop - start)};
        self->at = (size_t)(stop - self->window.data) + strlen(marks[i][1]);
        return i ? TOKEN_OTHER : TOKEN_VERBATIM;
    }
    if (end - start > 9)
        xml_refuse(self, "a workbook may not have a document type");
    return TOKEN_NONE;
}

/* TOKEN_NONE if the window does not hold a whole one. */
static token_kind take(xml_stream *self, xml_span *text) {
    const char *start = self->window.data + self->at;
    const char *end = self->window.data + self->window.size;
    if (*start != '<') {
        const char *stop = memchr(start, '<', (size_t)(end - start));
        if (!stop)
            return TOKEN_NONE;
        *text = (xml_span){start, (size_t)(stop - start)};
        self->at += text->size;
        return TOKEN_TEXT;
    }
    if (start[1] == '!' || start[1] == '?')
        return take_special(self, start, end, text);
    const char *stop = find_tag_end(start, end);
    if (!stop)
        return TOKEN_NONE;
    self->tag = (xml_span){start, (size_t)(stop + 1 - start)};
    self->at += self->tag.size;
    if (start[1] == '/')
        return TOKEN_END;
    const char *name = start + 1;
    const char *at = name;
    for (; at < stop && !is_space(*at) && *at != '/'; at++)
        name = *at == ':' ? at + 1 : name;
    self->name = (xml_span){name, (size_t)(at - name)};
    self->is_empty = stop[-1] == '/';
    return TOKEN_START;
}

/* Only within the root element, or before it. TOKEN_NONE after a failure. */
static token_kind next(xml_stream *self, xml_span *text) {
    token_kind kind = self->is_empty ? TOKEN_END : TOKEN_NONE;
    self->is_empty = false;
    while (!self->result && !kind && !(kind = take(self, text))) {
        if (self->drained)
            xml_refuse(self, "the XML is cut short");
        if (!self->result)
            self->result = refill(self);
    }
    if (kind == TOKEN_END && !self->depth)
        xml_refuse(self, "an element ends that did not start");
    if (self->result)
        return TOKEN_NONE;
    self->depth += (size_t)((kind == TOKEN_START) - (kind == TOKEN_END));
    return kind;
}

bool xml_child(xml_stream *self, size_t depth) {
    xml_span text;
    while (!self->result && self->depth >= depth)
        if (next(self, &text) == TOKEN_START && self->depth == depth + 1)
            return true;
    return false;
}

bool xml_child_named(xml_stream *self, size_t depth, const char *name) {
    while (xml_child(self, depth))
        if (xml_is(self, name))
            return true;
    return false;
}

void xml_leave(xml_stream *self, size_t depth) {
    while (xml_child(self, depth))
        continue;
}

static status find_root(xml_stream *self, error *err) {
    TRY(refill(self));
    if (memchr(self->window.data, 0, SMALLER(self->window.size, 4)))
        return FAIL(err, STATUS_DATA, "workbooks with parts in UTF-16 are not supported");
    xml_child(self, 0);
    return self->result;
}

status xml_open(xml_stream *self, job *owner, const zip_directory *archive,
                const zip_member *member, error *err) {
    *self = (xml_stream){.owner = owner, .err = err, .member = member};
    TRY(zip_member_open(owner, archive, member, &self->input, err));
    return find_root(self, err);
}

status xml_open_input(xml_stream *self, job *owner, input *from, error *err) {
    *self = (xml_stream){.owner = owner, .err = err, .input = from};
    return find_root(self, err);
}

status xml_finish(xml_stream *self) {
    xml_leave(self, 1);
    while (!self->result && !self->drained) {
        self->at = self->window.size;
        self->result = refill(self);
    }
    return self->result;
}

void xml_release(xml_stream *self) {
    if (self->member)
        input_close(self->input);
    buffer_release(&self->window);
    *self = (xml_stream){0};
}

void xml_text(xml_stream *self, buffer *to) {
    xml_span text = {0};
    for (size_t depth = self->depth; !self->result && self->depth >= depth;) {
        token_kind kind = next(self, &text);
        if (kind == TOKEN_TEXT)
            xml_decode(self, text, to);
        else if (kind == TOKEN_VERBATIM)
            buffer_append(to, text.text, text.size);
    }
}

/* Takes the attribute at `*at`, if there is one. */
static bool take_attribute(const char **at, const char *end, xml_span *name, xml_span *value) {
    const char *each = *at;
    while (each < end && is_space(*each))
        each++;
    name->text = each;
    while (each < end && *each != '=' && !is_space(*each))
        each++;
    name->size = (size_t)(each - name->text);
    while (each < end && *each != '"' && *each != '\'')
        each++;
    const char *stop = each < end ? memchr(each + 1, *each, (size_t)(end - each - 1)) : NULL;
    if (!stop)
        return false;
    *value = (xml_span){each + 1, (size_t)(stop - each - 1)};
    *at = stop + 1;
    return true;
}

xml_span xml_attribute(const xml_stream *self, const char *name) {
    const char *at = self->name.text + self->name.size;
    xml_span found;
    xml_span value;
    while (take_attribute(&at, self->tag.text + self->tag.size, &found, &value)) {
        const char *colon = found.size > strlen(name) ? memchr(found.text, ':', found.size) : NULL;
        if (colon && strncmp(found.text, "xmlns:", 6) != 0)
            found = (xml_span){colon + 1, found.size - (size_t)(colon + 1 - found.text)};
        if (span_is(found, name))
            return value;
    }
    return (xml_span){0};
}

xml_span xml_namespace(const xml_stream *self) {
    xml_span prefix = xml_prefix(self);
    char *name = memory_format("xmlns%s%.*s", prefix.size ? ":" : "",
                               (int)(prefix.size - !!prefix.size), prefix.text);
    xml_span found = name ? xml_attribute(self, name) : (xml_span){0};
    memory_free(name);
    return found;
}

bool xml_flag(const xml_stream *self, const char *name) {
    xml_span value = xml_attribute(self, name);
    return span_is(value, "1") || span_is(value, "true");
}

uint32_t span_number(xml_span self, uint32_t otherwise) {
    uint32_t value = 0;
    if (!self.size || self.size > 9)
        return otherwise;
    for (size_t i = 0; i < self.size; i++) {
        if (!is_digit(self.text[i]))
            return otherwise;
        value = value * 10 + (uint32_t)(self.text[i] - '0');
    }
    return value;
}

/* The character for what stands between `&` and `;`, or -1. */
static int32_t resolve(xml_span name) {
    static const char *const names[] = {"amp", "lt", "gt", "quot", "apos"};
    if (name.size < 2 || *name.text != '#') {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (span_is(name, names[i]))
                return "&<>\"'"[i];
        return -1;
    }
    bool is_hex = name.text[1] == 'x';
    int32_t base = is_hex ? 16 : 10;
    int32_t value = 0;
    for (size_t i = 1 + is_hex; i < name.size; i++) {
        int digit = hex_value(name.text[i]);
        value = value * base + digit;
        if (digit < 0 || digit >= base || value > 0x10FFFF)
            return -1;
    }
    return value;
}

void xml_decode(xml_stream *self, xml_span text, buffer *to) {
    if (!text.size || !buffer_reserve(to, text.size))
        return;
    char *out = to->data + to->size;
    for (const char *at = text.text, *end = at + text.size; at < end; at++) {
        if (*at == '\r') {
            at += at + 1 < end && at[1] == '\n';
            *out++ = '\n';
        } else if (*at != '&') {
            *out++ = *at;
        } else {
            const char *stop = memchr(at, ';', (size_t)(end - at));
            int32_t character = stop ? resolve((xml_span){at + 1, (size_t)(stop - at - 1)}) : -1;
            if (character < 0) {
                xml_refuse(self, "an & starts no reference");
                return;
            }
            out = utf8_encode(out, (uint32_t)character);
            at = stop;
        }
    }
    to->size = (size_t)(out - to->data);
}

/* The UTF-16 unit of the escape that starts here, or -1. */
static int32_t escaped_unit(const char *text, size_t size) {
    int32_t unit = 0;
    if (size < 7 || text[0] != '_' || text[1] != 'x' || text[6] != '_')
        return -1;
    for (int i = 2; i < 6; i++) {
        if (hex_value(text[i]) < 0)
            return -1;
        unit = unit * 16 + hex_value(text[i]);
    }
    return unit;
}

void cell_text_unescape(buffer *text, size_t start) {
    char *out = text->size > start ? memchr(text->data + start, '_', text->size - start) : NULL;
    if (!out)
        return;
    for (const char *at = out, *end = text->data + text->size; at < end;) {
        int32_t unit = escaped_unit(at, (size_t)(end - at));
        int32_t second = unit >> 10 == 0x36 ? escaped_unit(at + 7, (size_t)(end - at - 7)) : -1;
        if (second >> 10 == 0x37) {
            out = utf8_encode(out, (uint32_t)(0x10000 + ((unit & 0x3FF) << 10) + (second & 0x3FF)));
            at += 14;
        } else if (unit >= 0 && unit >> 11 != 0x1B) {
            out = utf8_encode(out, (uint32_t)unit);
            at += 7;
        } else {
            *out++ = *at++;
        }
    }
    text->size = (size_t)(out - text->data);
}
