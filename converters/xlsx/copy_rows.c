#include "converters/xlsx/copy_rows.h"

#include "core/number_print.h"

#define FLUSH_BYTES (64 * KIB)

void xml_append_escaped(buffer *to, const char *text, size_t size) {
    size_t done = 0;
    for (size_t at = 0; at < size; at++) {
        const char *entity = text[at] == '&'   ? "&amp;"
                             : text[at] == '<' ? "&lt;"
                             : text[at] == '>' ? "&gt;"
                             : text[at] == '"' ? "&quot;"
                                               : NULL;
        if (!entity)
            continue;
        buffer_append(to, text + done, at - done);
        buffer_append_text(to, entity);
        done = at + 1;
    }
    buffer_append(to, text + done, size - done);
}

static void append_tag(buffer *to, const row_copy *self, const char *opening, const char *rest) {
    buffer_append_text(to, opening);
    buffer_append_text(to, self->prefix);
    buffer_append_text(to, rest);
}

/* Leaves the attribute's value open. */
static void start_element(buffer *to, const row_copy *self, const xml_stream *xml,
                          const char *start) {
    xml_span place = xml_attribute(xml, "r");
    append_tag(to, self, "<", start);
    buffer_append(to, place.text, place.size);
}

static void append_string(buffer *to, const row_copy *self, const char *text, size_t size) {
    bool is_padded = size && ((unsigned char)*text <= ' ' || (unsigned char)text[size - 1] <= ' ');
    append_tag(to, self, "\" t=\"inlineStr\"><", "is>");
    append_tag(to, self, "<", is_padded ? "t xml:space=\"preserve\">" : "t>");
    xml_append_escaped(to, text, size);
    append_tag(to, self, "</", "t>");
    append_tag(to, self, "</", "is>");
}

static void copy_cell(const row_copy *self, xml_stream *xml, buffer *text, buffer *to) {
    uint32_t style = self->styles[span_number(xml_attribute(xml, "s"), 0) % STYLE_COUNT];
    xml_span type = xml_attribute(xml, "t");
    bool is_text = span_is(type, "inlineStr");
    bool is_bool = span_is(type, "b");
    start_element(to, self, xml, "c r=\"");
    if (style) {
        char digits[PRINTED_BYTES];
        buffer_append_text(to, "\" s=\"");
        buffer_append(to, digits, (size_t)(print_unsigned(digits, style) - digits));
    }
    text->size = 0;
    xml_text(xml, text);
    size_t mark =
        strncmp(buffer_text(text), MARK_TO_MEND, strlen(MARK_TO_MEND)) ? 0 : strlen(MARK_TO_MEND);
    if (is_text && (!mark || mark == text->size)) {
        append_string(to, self, buffer_text(text) + mark, text->size - mark);
    } else if (text->size) {
        append_tag(to, self, is_bool ? "\" t=\"b\"><" : "\"><", "v>");
        buffer_append(to, text->data + mark, text->size - mark);
        append_tag(to, self, "</", "v>");
    } else {
        buffer_append_text(to, "\">");
    }
    append_tag(to, self, "</", "c>");
}

static status copy_all(const row_copy *self, xml_stream *xml, buffer *text, buffer *rows,
                       output *to, error *err) {
    while (xml_child(xml, 1)) {
        start_element(rows, self, xml, "row r=\"");
        buffer_append_text(rows, "\">");
        while (xml_child(xml, 2))
            copy_cell(self, xml, text, rows);
        append_tag(rows, self, "</", "row>");
        if (rows->size < FLUSH_BYTES)
            continue;
        TRY(output_write_buffer(to, rows, err));
        rows->size = 0;
    }
    TRY(xml_finish(xml));
    TRY(buffer_status(text, err));
    return output_write_buffer(to, rows, err);
}

static bool changes_nothing(const row_copy *self) {
    for (own_style each = 0; each < STYLE_COUNT; each++)
        if (self->styles[each] != each)
            return false;
    return !*self->prefix && !self->from->needs_mending;
}

status copy_rows(void *context, output *to, error *err) {
    const row_copy *self = context;
    job *owner = self->from->made.owner;
    input *written = self->from->rows;
    if (changes_nothing(self))
        return output_copy_range(owner, to, written, strlen(ROWS_START),
                                 written->size_bytes - strlen(ROWS_END), err);
    xml_stream xml;
    buffer text = {0};
    buffer rows = {0};
    status result = xml_open_input(&xml, owner, written, err);
    result = result ? result : copy_all(self, &xml, &text, &rows, to, err);
    xml_release(&xml);
    buffer_release(&text);
    buffer_release(&rows);
    return result;
}
