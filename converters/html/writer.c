#include "converters/html/page.h"
#include "converters/markup/draft.h"

/* New rows get a body of their own at the table's end, which no span from above can reach. */
static status follow_existing(draft *self, html_table *table, error *err) {
    const writing *context = self->context;
    TRY(html_table_read(table, context->job, context->target, context->existing, err));
    if (!table->end_tag || !table->names.child_count)
        return FAIL(err, STATUS_UNFIT, "its table has no %s, so it cannot be appended to",
                    table->end_tag ? "columns" : "</table>");
    self->kept_bytes = self->resumed_at = table->end_tag;
    return field_set_type(&self->columns, &table->names, err);
}

static status html_open(void *state, writing *context, error *err) {
    const char *item = context->target->item;
    html_table table = {0};
    if (item && !context->existing && *item != '#')
        return FAIL(err, STATUS_USAGE, "a new table can only be given an id, as in 'FILE::#id'");
    TRY(draft_open(state, context, err));
    status result = context->existing ? follow_existing(state, &table, err) : STATUS_OK;
    html_table_release(&table);
    return result;
}

static bool is_no_break_space(const char *text) {
    return !memcmp(text, "\xC2\xA0", 2);
}

/* Whether a browser, or a reader, would change the text's white space unless told to keep it. */
static bool has_fragile_space(const char *text, size_t size) {
    if (!size || (unsigned char)text[0] <= ' ' || (unsigned char)text[size - 1] <= ' ' ||
        (size > 1 && (is_no_break_space(text) || is_no_break_space(text + size - 2))))
        return true;
    uint32_t found = 0;
    for (size_t at = 0; at < size; at += 16) {
        bytes16 block = bytes16_load(text + at);
        bytes16 after = bytes16_load(text + at + 1);
        found |= bytes16_mask((bytes16)(((block <= ' ') & (after <= ' ')) |
                                        ((block < ' ') & (block != '\n')))) &
                 (uint32_t)low_bits(SMALLER(size - at, 16));
    }
    return found;
}

/* `text` is padded, or NULL for a null. */
static ALWAYS_INLINE status put_cell(buffer *to, bool is_heading, const char *text, size_t size,
                                     error *err) {
    buffer_append(to, is_heading ? "<th" : "<td", 3);
    if (text && has_fragile_space(text, size))
        buffer_append_text(to, " style=\"white-space:pre-wrap\"");
    buffer_append_byte(to, '>');
    if (text)
        TRY(markup_escape(to, text, size, ESCAPE_HTML, err));
    buffer_append(to, is_heading ? "</th>" : "</td>", 5);
    return buffer_status(to, err);
}

static status put_header(draft *self, const field *schema, error *err) {
    const char *item = self->context->target->item;
    buffer_append_text(&self->head, item ? "<table id=\"" : "<table");
    if (item)
        TRY(markup_escape_string(&self->head, item + 1, ESCAPE_XML_ATTRIBUTE, err));
    buffer_format(&self->head, "%s>\n<thead>\n<tr>", item ? "\"" : "");
    buffer padded = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < schema->child_count; i++) {
        padded.size = 0;
        buffer_append_text(&padded, schema->children[i].name);
        result = padded.failed ? FAIL_MEMORY(err)
                               : put_cell(&self->head, true, padded.data, padded.size, err);
    }
    buffer_release(&padded);
    buffer_append_text(&self->head, "</tr>\n</thead>\n");
    return result;
}

static status html_start(void *state, const field *schema, error *err) {
    draft *self = state;
    bool is_new = !self->context->existing;
    bool is_page = is_new && !option_flag(&self->context->target->options, "fragment", false);
    if (is_page)
        buffer_format(&self->head,
                      "<!DOCTYPE html>\n<html>\n<head><meta charset=\"%s\"><title>Table</title>"
                      "</head>\n<body>\n",
                      draft_encoding(self));
    if (is_new)
        TRY(put_header(self, schema, err));
    buffer_append_text(&self->head, "<tbody>\n");
    buffer_format(&self->tail, "</tbody>\n%s%s", is_new ? "</table>\n" : "",
                  is_page ? "</body>\n</html>\n" : "");
    return draft_match(self, schema, err);
}

static status put_value(buffer *to, const char *text, size_t size, error *err) {
    return put_cell(to, false, text, size, err);
}

static status html_encode(void *state, void *lane, batch *rows, error *err) {
    return draft_encode(state, lane, rows, "<tr>", put_value, "</tr>\n", err);
}

const writer_ops html_writer = DRAFT_WRITER(draft, html_open, html_start, html_encode, draft_close);
