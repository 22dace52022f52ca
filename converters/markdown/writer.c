/* A pipe table. Cells are not padded to one width, since that would take all rows at once. */
#include "converters/markup/draft.h"
#include "converters/text/window.h"

static bool is_word_byte(char byte) {
    return is_digit(byte) || (ascii_lower(byte) >= 'a' && ascii_lower(byte) <= 'z');
}

static bool is_special(unsigned char byte) {
    static const bool marks[256] = {
        ['\\'] = 1, ['|'] = 1, ['*'] = 1, ['_'] = 1, ['`'] = 1, ['['] = 1, [']'] = 1,
        ['<'] = 1,  ['>'] = 1, ['&'] = 1, ['~'] = 1, ['$'] = 1, [0x7F] = 1};
    return byte < ' ' || marks[byte];
}

static void put_special(buffer *to, const char *text, size_t size, size_t at) {
    char byte = text[at];
    bool is_within_word =
        at && at + 1 < size && is_word_byte(text[at - 1]) && is_word_byte(text[at + 1]);
    if (byte == '\n') {
        buffer_append_text(to, "<br>");
    } else if (byte == '<' || byte == '>' || byte == '&') {
        /* Not every dialect lets a backslash stop a tag. */
        buffer_append_text(to, byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : "&amp;");
    } else if (byte <= ' ' || byte == 0x7F) {
        buffer_format(to, "&#%d;", byte);
    } else {
        buffer_append(to, "\\", byte != '_' || !is_within_word);
        buffer_append_byte(to, byte);
    }
}

static status put_text(buffer *to, const char *text, size_t size, error *err) {
    for (size_t at = 0; at < size; at++) {
        /* A cell loses the spaces at its ends. */
        size_t stop = size - (text[size - 1] == ' ');
        size_t start = at;
        if (at || *text != ' ')
            while (at < stop && !is_special((unsigned char)text[at]))
                at++;
        buffer_append(to, text + start, at - start);
        if (at == size)
            break;
        if (!text[at]) {
            error_hint(err, HINT_REJECTS);
            return FAIL(err, STATUS_UNFIT, "Markdown cannot hold the character U+0000");
        }
        put_special(to, text, size, at);
    }
    return buffer_status(to, err);
}

static status put_cell(buffer *to, const char *text, size_t size, error *err) {
    buffer_append_byte(to, ' ');
    TRY(put_text(to, text, size, err));
    buffer_append(to, " |", 2);
    return STATUS_OK;
}

/* Takes the names as they are spelt in the line, which starts with a bar. */
static status read_names(field *columns, const char *line, error *err) {
    for (const char *at = line + 1; *(at += strspn(at, " \t\r"));) {
        size_t size = 0;
        while (at[size] && at[size] != '|')
            size += at[size] == '\\' && at[size + 1] ? 2 : 1;
        const char *next = at + size + (at[size] != '\0');
        while (size && strchr(" \t\r", at[size - 1]))
            size--;
        if (!field_add(columns, at, size, TYPE_NULL))
            return FAIL_MEMORY(err);
        at = next;
    }
    return field_make_names_unique(columns, &(size_t){0}, err);
}

/* The last run of lines that start with a bar. */
typedef struct last_table {
    buffer header;
    uint64_t line_count;
    bool is_ruled; /* its second line is of dashes */
    bool is_open;
    bool ends_line;
} last_table;

static void take_line(draft *self, last_table *found, const char *line, size_t size,
                      uint64_t offset) {
    if (*line != '|') {
        found->is_open = false;
        return;
    }
    if (!found->is_open)
        *found = (last_table){.header = found->header, .is_open = true};
    if (++found->line_count == 1) {
        found->header.size = 0;
        buffer_append(&found->header, line, size);
    } else if (found->line_count == 2) {
        found->is_ruled = strspn(line, "|-: \t\r") == size;
    }
    found->ends_line = line[size] == '\n';
    self->kept_bytes = self->resumed_at = offset + size + found->ends_line;
}

static status cut_lines(void *context, const passage *text, bool ended, cut *out, error *err) {
    const char *last = memrchr(passage_start(text), '\n', text->size);
    (void)context, (void)err;
    out->size = ended ? text->size : last ? (size_t)(last + 1 - passage_start(text)) : 0;
    return STATUS_OK;
}

static status follow_existing(draft *self, window *lines, passage *part, last_table *found,
                              error *err) {
    const writing *context = self->context;
    window_start(lines, context->existing, (extent){0, SIZE_UNKNOWN, 1},
                 job_record_limit_bytes(context->job));
    for (uint64_t offset = 0; !part->last; offset += part->size) {
        TRY(job_check(context->job, err));
        TRY(window_next(lines, BATCH_BYTES, cut_lines, NULL, part, err));
        if (part->overlong)
            return passage_refuse_length(part, passage_start(part), err);
        for (size_t at = 0, size; at < part->size; at += size + 1) {
            size = strcspn(passage_start(part) + at, "\n");
            take_line(self, found, passage_start(part) + at, size, offset + at);
        }
    }
    const char *header = buffer_text(&found->header);
    TRY(buffer_status(&found->header, err));
    if (!found->is_ruled)
        return FAIL(err, STATUS_UNFIT, "it has no table whose lines start with a bar to append to");
    buffer_append(&self->head, "\n", !found->ends_line);
    return read_names(&self->columns, header, err);
}

static status markdown_open(void *state, writing *context, error *err) {
    TRY(draft_open(state, context, err));
    if (!context->existing)
        return STATUS_OK;
    window lines = {0};
    passage part = {0};
    last_table found = {0};
    status result = follow_existing(state, &lines, &part, &found, err);
    window_release(&lines);
    buffer_release(&part.text);
    buffer_release(&found.header);
    return result;
}

static status spell_names(const field *schema, field *spelt, buffer *name, error *err) {
    for (size_t i = 0; i < schema->child_count; i++) {
        const field *each = &schema->children[i];
        name->size = 0;
        TRY(put_text(name, each->name, strlen(each->name), err));
        if (!field_add(spelt, buffer_text(name), name->size, each->type))
            return FAIL_MEMORY(err);
    }
    return STATUS_OK;
}

static void put_header(buffer *to, const field *spelt) {
    for (size_t i = 0; i < spelt->child_count; i++)
        buffer_format(to, "| %s ", spelt->children[i].name);
    buffer_append_text(to, "|\n");
    for (size_t i = 0; i < spelt->child_count; i++)
        buffer_append_text(to, type_is_number(spelt->children[i].type) ? "| ---: " : "| --- ");
    buffer_append_text(to, "|\n");
}

static status markdown_start(void *state, const field *schema, error *err) {
    draft *self = state;
    field spelt = {0};
    buffer name = {0};
    status result = spell_names(schema, &spelt, &name, err);
    if (!result)
        result = draft_match(self, &spelt, err);
    if (!self->context->existing && spelt.child_count)
        put_header(&self->head, &spelt);
    field_release(&spelt);
    buffer_release(&name);
    return result;
}

static status markdown_encode(void *state, void *lane, batch *rows, error *err) {
    return draft_encode(state, lane, rows, "|", put_cell, "\n", err);
}

const writer_ops markdown_writer =
    DRAFT_WRITER(draft, markdown_open, markdown_start, markdown_encode, draft_close);
