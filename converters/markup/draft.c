#include "converters/markup/draft.h"

#include "core/conform.h"
#include "core/print.h"

status draft_open(draft *self, writing *context, error *err) {
    self->context = context;
    return recoding_open(&self->recoding, context, err);
}

const char *draft_encoding(const draft *self) {
    return self->recoding.output ? option_text(&self->context->target->options, "encoding", "")
                                 : "utf-8";
}

status draft_match(draft *self, const field *schema, error *err) {
    const field *written = self->columns.child_count ? &self->columns : schema;
    self->column_count = written->child_count;
    if (!(self->sources = memory_new(self->column_count, sizeof *self->sources)))
        return FAIL_MEMORY(err);
    memset(self->sources, 0xFF, self->column_count * sizeof *self->sources);
    name_index places = {0};
    status result = field_index(written, &places, err);
    for (size_t i = 0; !result && i < schema->child_count; i++) {
        const char *name = schema->children[i].name;
        size_t place = name_index_find(&places, name, strlen(name));
        if (place != NAME_ABSENT)
            self->sources[place] = i;
        else
            result = conform_refuse_column(name, err);
    }
    name_index_release(&places);
    return result;
}

static status print_columns(const draft *self, batch *rows, error *err) {
    if (!self->column_count)
        return FAIL(err, STATUS_UNFIT, "a table cannot hold rows that have no columns");
    for (column *each = rows->children; each < rows->children + rows->child_count; each++) {
        if (column_print_flat(each, self->context->job, err)) {
            error_at_column(err, each->field->name);
            return error_failed(err->code);
        }
    }
    return STATUS_OK;
}

static status put_value(buffer *to, const column *from, size_t row, cell_writer *put, error *err) {
    cell value = from ? column_cells(from)[row] : (cell){0, CELL_NULL};
    if (value.size == CELL_NULL)
        return put(to, NULL, 0, err);
    const char *text = from->text + value.start;
    char moment[2 * BUFFER_PADDING];
    if (from->field->type == TYPE_TIMESTAMP && value.size <= BUFFER_PADDING) {
        text = memcpy(moment, text, BUFFER_PADDING);
        timestamp_set_mark(moment, ' ');
    }
    status result = put(to, text, (size_t)value.size, err);
    if (result)
        error_at_cell(err, row, from->field->name);
    return result;
}

status draft_encode(const draft *self, buffer *lane, batch *rows, const char *before,
                    cell_writer *put, const char *after, error *err) {
    buffer_reset(lane);
    TRY(print_columns(self, rows, err));
    for (size_t row = 0; row < rows->length; row++) {
        buffer_append_text(lane, before);
        for (size_t i = 0; i < self->column_count; i++) {
            size_t source = self->sources[i];
            TRY(put_value(lane, source == NAME_ABSENT ? NULL : &rows->children[source], row, put,
                          err));
        }
        buffer_append_text(lane, after);
    }
    return buffer_status(lane, err);
}

static status begin(draft *self, error *err) {
    const writing *context = self->context;
    if (self->begun)
        return STATUS_OK;
    self->begun = true;
    if (context->existing)
        TRY(output_copy(context->job, context->output, context->existing, self->kept_bytes, err));
    return output_write_buffer(context->output, &self->head, err);
}

status draft_write(void *state, void *lane, batch *rows, error *err) {
    draft *self = state;
    (void)rows;
    TRY(begin(self, err));
    TRY(output_write_buffer(self->context->output, lane, err));
    buffer_reset(lane);
    return STATUS_OK;
}

status draft_finish(void *state, error *err) {
    draft *self = state;
    const writing *context = self->context;
    TRY(begin(self, err));
    TRY(output_write_buffer(context->output, &self->tail, err));
    char block[16 * KIB];
    for (size_t got = sizeof block; context->existing && got == sizeof block;
         self->resumed_at += got) {
        TRY(job_check(context->job, err));
        TRY(input_read(context->existing, self->resumed_at, block, sizeof block, &got, err));
        TRY(output_write(context->output, block, got, err));
    }
    return recoding_finish(&self->recoding, err);
}

void draft_release(void *lane) {
    buffer_release(lane);
}

void draft_close(void *state) {
    draft *self = state;
    recoding_close(&self->recoding);
    buffer_release(&self->head);
    buffer_release(&self->tail);
    field_release(&self->columns);
    memory_free(self->sources);
}

/* NULL if the byte stands for itself. */
static const char *escape_of(char byte, escaping how) {
    switch (byte) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '\r':
        return "&#13;";
    case '"':
        return how == ESCAPE_XML_TEXT ? NULL : "&quot;";
    case '\t':
        return how == ESCAPE_XML_ATTRIBUTE ? "&#9;" : NULL;
    case '\n':
        return how == ESCAPE_HTML ? "<br>" : how == ESCAPE_XML_ATTRIBUTE ? "&#10;" : NULL;
    default:
        return NULL;
    }
}

/* The code point at `text` if the format has no place for it; else -1. */
static int forbidden(const char *text, escaping how) {
    unsigned char byte = (unsigned char)*text;
    if (how == ESCAPE_HTML)
        return byte ? -1 : 0;
    if (byte == 0xEF && text[1] == '\xBF' && (text[2] | 1) == '\xBF')
        return 0xFFFE | (text[2] & 1);
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r' ? byte : -1;
}

status markup_escape(buffer *to, const char *text, size_t size, escaping how, error *err) {
    for (const char *end = text + size; text < end; text++) {
        if (!buffer_reserve(to, (size_t)(end - text)))
            return FAIL_MEMORY(err);
        size_t copied = copy_harmless(to->data + to->size, text, (size_t)(end - text));
        to->size += copied;
        if ((text += copied) == end)
            break;
        const char *escape = escape_of(*text, how);
        if (escape) {
            buffer_append_text(to, escape);
        } else if (forbidden(text, how) < 0) {
            buffer_append_byte(to, *text);
        } else {
            error_hint(err, HINT_REJECTS " JSON and CSV hold any text.");
            return FAIL(err, STATUS_UNFIT, "%s cannot hold the character U+%04X",
                        how == ESCAPE_HTML ? "HTML" : "XML", forbidden(text, how));
        }
    }
    return buffer_status(to, err);
}

status markup_escape_string(buffer *to, const char *text, escaping how, error *err) {
    buffer padded = {0};
    buffer_append_text(&padded, text);
    status result =
        padded.failed ? FAIL_MEMORY(err) : markup_escape(to, padded.data, padded.size, how, err);
    buffer_release(&padded);
    return result;
}
