#include "converters/lines/widths.h"

static status refuse_widths(line item, error *err) {
    error_hint(err, "Write them as in 6,20,8 or id:6,-2,name:20,note:*. A negative width is "
                    "filler, and * is the rest of the line.");
    return FAIL(err, STATUS_USAGE, "'%s' does not fit into a list of widths",
                excerpt_of(item.start, line_size(item)).text);
}

static status add_item(fixed_layout *self, line item, error *err) {
    const char *colon = memrchr(item.start, ':', line_size(item));
    line name = line_trim((line){item.start, colon ? colon : item.start});
    line digits = line_trim((line){colon ? colon + 1 : item.start, item.end});
    bool is_rest = line_size(digits) == 1 && *digits.start == '*';
    bool is_filler = !colon && line_size(digits) && *digits.start == '-';
    size_t width = 0;
    for (digits.start += is_filler;
         digits.start < digits.end && is_digit(*digits.start) && width <= LIMIT_LINE_CHARACTERS;
         digits.start++)
        width = width * 10 + (size_t)(*digits.start - '0');
    size_t start = self->line_end;
    if (start == OPEN_END ||
        (!is_rest && (!width || line_size(digits) || start + width > LIMIT_LINE_CHARACTERS)))
        return refuse_widths(item, err);
    self->line_end = is_rest ? OPEN_END : start + width;
    if (is_filler)
        return STATUS_OK;
    if (fixed_count(self) && self->is_named != (line_size(name) > 0))
        return FAIL(err, STATUS_USAGE, "either all the widths have names, or none");
    self->is_named = line_size(name);
    buffer_append(&self->stretches, &(stretch){start, self->line_end}, sizeof(stretch));
    if (self->is_named && !field_add(&self->columns, name.start, line_size(name), TYPE_STRING))
        return FAIL_MEMORY(err);
    return buffer_status(&self->stretches, err);
}

status widths_parse(fixed_layout *self, const char *text, error *err) {
    line item = {text, text};
    do {
        item.end = item.start + strcspn(item.start, ",");
        TRY(add_item(self, item, err));
        item.start = item.end + 1;
    } while (*item.end);
    size_t repeated;
    TRY(field_make_names_unique(&self->columns, &repeated, err));
    if (repeated)
        return FAIL(err, STATUS_USAGE, "two widths have the same name");
    return fixed_count(self) ? STATUS_OK : refuse_widths((line){text, item.end}, err);
}

void widths_format(const fixed_layout *self, buffer *to) {
    size_t position = 0;
    for (size_t i = 0; i < fixed_count(self); position = fixed_at(self, i++)->end) {
        const stretch *each = fixed_at(self, i);
        buffer_append_text(to, i ? "," : "");
        if (each->start > position)
            buffer_format(to, "-%zu,", each->start - position);
        if (each->end == OPEN_END)
            buffer_append_byte(to, '*');
        else
            buffer_format(to, "%zu", each->end - each->start);
    }
    if (self->line_end > position)
        buffer_format(to, ",-%zu", self->line_end - position);
}

void fixed_layout_release(fixed_layout *self) {
    buffer_release(&self->stretches);
    field_release(&self->columns);
}
