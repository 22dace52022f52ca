/* Writes a table of one column, a value on each line. */
#include "converters/lines/lines.h"
#include "converters/text/append.h"
#include "converters/text/encoding.h"
#include "core/print.h"

typedef struct lines_output {
    writing *context;
    recoding recoding;
    const char *ending;
    bool begun;
} lines_output;

status lines_choose_ending(const writing *context, const char **out, error *err) {
    char first[16 * KIB];
    size_t size = 0;
    if (context->existing)
        TRY(input_read(context->existing, 0, first, sizeof first, &size, err));
    const char *found = size ? memchr(first, '\n', size) : NULL;
    *out = (found ? found > first && found[-1] == '\r'
                  : option_is(&context->target->options, "line-end", "crlf"))
               ? "\r\n"
               : "\n";
    return STATUS_OK;
}

status lines_check_value(const char *text, size_t size, error *err) {
    if (!memchr(text, '\n', size) && !memchr(text, '\r', size))
        return STATUS_OK;
    error_hint(err, "CSV holds such values. " HINT_REJECTS);
    return FAIL(err, STATUS_UNFIT, "the value has a line end within it");
}

static status lines_open(void *state, writing *context, error *err) {
    lines_output *self = state;
    self->context = context;
    TRY(recoding_open(&self->recoding, context, err));
    return lines_choose_ending(context, &self->ending, err);
}

static status lines_start(void *state, const field *schema, error *err) {
    (void)state;
    if (schema->child_count <= 1)
        return STATUS_OK;
    error_hint(err, "Choose one with --select, or write CSV or fixed-width text.");
    return FAIL(err, STATUS_UNFIT, "plain lines hold one column, and the table has %zu",
                schema->child_count);
}

static status append_line(buffer *text, const column *values, size_t row, error *err) {
    cell each = column_cells(values)[row];
    if (each.size == CELL_NULL) {
        error_hint(err, "Leave such rows out with --filter. " HINT_REJECTS);
        return FAIL(err, STATUS_UNFIT, "a line cannot be null");
    }
    buffer_append(text, values->text + each.start, (size_t)each.size);
    return lines_check_value(values->text + each.start, (size_t)each.size, err);
}

static status lines_encode(void *state, void *lane, batch *rows, error *err) {
    const lines_output *self = state;
    buffer *text = lane;
    buffer_reset(text);
    if (!rows->child_count)
        return FAIL(err, STATUS_UNFIT, "the rows have no column");
    TRY(column_print_flat(rows->children, self->context->job, err));
    for (size_t row = 0; row < rows->length; row++) {
        if (append_line(text, rows->children, row, err)) {
            error_at_cell(err, row, rows->children->field->name);
            return STATUS_UNFIT;
        }
        buffer_append_text(text, self->ending);
    }
    return STATUS_OK;
}

static status begin(lines_output *self, error *err) {
    bool keeps = !self->begun && self->context->existing;
    self->begun = true;
    return keeps ? append_keep_lines(self->context, self->ending, err) : STATUS_OK;
}

static status lines_write(void *state, void *lane, batch *rows, error *err) {
    lines_output *self = state;
    (void)rows;
    TRY(begin(self, err));
    return output_write_buffer(self->context->output, lane, err);
}

static status finish_lines(void *state, error *err) {
    lines_output *self = state;
    TRY(begin(self, err));
    return recoding_finish(&self->recoding, err);
}

static void release_text(void *lane) {
    buffer_release(lane);
}

static void close_lines(void *state) {
    recoding_close(&((lines_output *)state)->recoding);
}

const writer_ops lines_writer = {
    .state_size = sizeof(lines_output),
    .lane_size = sizeof(buffer),
    .open = lines_open,
    .start = lines_start,
    .encode = lines_encode,
    .write = lines_write,
    .finish = finish_lines,
    .release = release_text,
    .close = close_lines,
};
