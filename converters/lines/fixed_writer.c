/* Values are first listed, each with a line feed after it, and then padded. If the widths are still
 * to be found, the list waits in a scratch file. */
#include <unistd.h>

#include "converters/lines/lines.h"
#include "converters/lines/widths.h"
#include "converters/text/append.h"
#include "converters/text/encoding.h"
#include "core/conform.h"
#include "core/place.h"
#include "core/print.h"

#define GAP_CHARACTERS 2

typedef struct fixed_output {
    writing *context;
    recoding recoding;
    const char *ending;
    fixed_layout layout;
    const field *schema;
    size_t count;
    size_t *sources; /* for each stretch, the schema's column or NAME_ABSENT */
    size_t *widest;
    bool finds_widths;
    bool begun;
    bool has_scratch;
    int scratch;
} fixed_output;

typedef struct fixed_lane {
    buffer listed;
    buffer padded;
    buffer widest;
} fixed_lane;

static status fixed_open(void *state, writing *context, error *err) {
    fixed_output *self = state;
    const options *given = &context->target->options;
    const char *widths = option_text(given, "widths", NULL);
    self->context = context;
    TRY(recoding_open(&self->recoding, context, err));
    TRY(lines_choose_ending(context, &self->ending, err));
    if (context->existing)
        TRY(fixed_detect(&self->layout, context->job, context->existing, given, err));
    else if (widths)
        TRY(widths_parse(&self->layout, widths, err));
    self->finds_widths = !fixed_count(&self->layout);
    /* Widths that were found can be found again only while their gaps stay blank. */
    for (size_t i = 1; !widths && i < fixed_count(&self->layout); i++)
        fixed_at(&self->layout, i - 1)->end--;
    return STATUS_OK;
}

static status match_columns(fixed_output *self, const name_index *known, error *err) {
    bool by_name = self->layout.is_named || self->layout.has_header;
    if (!by_name && self->count != self->schema->child_count)
        return FAIL(err, STATUS_UNFIT, "there are %zu widths, but the table has %zu columns",
                    self->count, self->schema->child_count);
    for (size_t i = 0; i < self->count; i++)
        self->sources[i] = by_name ? NAME_ABSENT : i;
    for (size_t i = 0; by_name && i < self->schema->child_count; i++) {
        const char *name = self->schema->children[i].name;
        size_t found = name_index_find(known, name, strlen(name));
        if (found == NAME_ABSENT)
            return conform_refuse_column(name, err);
        self->sources[found] = i;
    }
    return STATUS_OK;
}

static status fixed_start(void *state, const field *schema, error *err) {
    fixed_output *self = state;
    name_index known = {0};
    self->schema = schema;
    self->count = self->finds_widths ? schema->child_count : fixed_count(&self->layout);
    self->sources = memory_new(self->count + 1, sizeof(size_t));
    self->widest = memory_new(self->count + 1, sizeof(size_t));
    if (!self->sources || !self->widest)
        return FAIL_MEMORY(err);
    status result = field_index(&self->layout.columns, &known, err);
    result = result ? result : match_columns(self, &known, err);
    name_index_release(&known);
    return result;
}

static status list_value(const fixed_output *self, size_t index, const char *text, size_t size,
                         size_t *widest, buffer *to, error *err) {
    size_t width = utf8_count(text, size);
    size_t room = self->finds_widths
                      ? LIMIT_LINE_CHARACTERS
                      : fixed_at(&self->layout, index)->end - fixed_at(&self->layout, index)->start;
    TRY(lines_check_value(text, size, err));
    if (size && (*text == ' ' || text[size - 1] == ' ')) {
        error_hint(err, "Trim the value, or write CSV. " HINT_REJECTS);
        return FAIL(err, STATUS_UNFIT, "'%s' has a space at an end, which would pass for padding",
                    excerpt_of(text, size).text);
    }
    if (width > room) {
        error_hint(err, "Name wider columns with --widths. " HINT_REJECTS);
        return FAIL(err, STATUS_UNFIT, "'%s' has %zu characters, and the column is %zu wide",
                    excerpt_of(text, size).text, width, room);
    }
    widest[index] = LARGER(widest[index], width);
    buffer_append(to, text, size);
    buffer_append_byte(to, '\n');
    return STATUS_OK;
}

/* Pads listed values, of which the first is that of stretch `*index`. Numbers stand on the right.
 */
static void pad(const fixed_output *self, const char *at, const char *end, size_t *index,
                buffer *to) {
    for (; at < end; *index = *index + 1 < self->count ? *index + 1 : 0) {
        line value = line_take(&at, end);
        const stretch *each = fixed_at(&self->layout, *index);
        size_t source = self->sources[*index];
        bool is_last = *index + 1 == self->count;
        size_t next = is_last ? self->layout.line_end : each[1].start;
        size_t spare = each->end == OPEN_END
                           ? !line_size(value)
                           : each->end - each->start - utf8_count(value.start, line_size(value));
        size_t before = source != NAME_ABSENT && type_is_number(self->schema->children[source].type)
                            ? spare
                            : 0;
        size_t after = spare - before + (next - each->end);
        before += *index ? 0 : each->start;
        if (!buffer_reserve(to, before + line_size(value) + after))
            return;
        memset(to->data + to->size, ' ', before + line_size(value) + after);
        memcpy(to->data + to->size + before, value.start, line_size(value));
        to->size += before + line_size(value) + after;
        if (is_last)
            buffer_append_text(to, self->ending);
    }
}

static status list_rows(const fixed_output *self, fixed_lane *lane, const batch *rows, error *err) {
    bool has_empty_text = false;
    for (size_t row = 0; row < rows->length; row++) {
        for (size_t i = 0; i < self->count; i++) {
            const column *from =
                self->sources[i] == NAME_ABSENT ? NULL : &rows->children[self->sources[i]];
            cell each = from ? column_cells(from)[row] : (cell){0, CELL_NULL};
            has_empty_text |= !each.size;
            if (each.size <= 0) {
                buffer_append_byte(&lane->listed, '\n');
            } else if (list_value(self, i, from->text + each.start, (size_t)each.size,
                                  (size_t *)lane->widest.data, &lane->listed, err)) {
                error_at_cell(err, row, from->field->name);
                return STATUS_UNFIT;
            }
        }
    }
    if (has_empty_text)
        job_note(self->context->job,
                 "empty strings are written as blanks, which are read back as null");
    return buffer_status(&lane->listed, err);
}

static status fixed_encode(void *state, void *lane, batch *rows, error *err) {
    const fixed_output *self = state;
    fixed_lane *mine = lane;
    buffer_reset(&mine->listed);
    buffer_reset(&mine->padded);
    mine->widest.size = 0;
    buffer_append_repeated(&mine->widest, 0, self->count * sizeof(size_t));
    TRY(buffer_status(&mine->widest, err));
    for (size_t i = 0; i < rows->child_count; i++)
        TRY(column_print_flat(&rows->children[i], self->context->job, err));
    TRY(list_rows(self, mine, rows, err));
    if (!self->finds_widths)
        pad(self, mine->listed.data, mine->listed.data + mine->listed.size, &(size_t){0},
            &mine->padded);
    return STATUS_OK;
}

static status list_names(fixed_output *self, buffer *to, error *err) {
    for (size_t i = 0; i < self->count; i++) {
        const char *name = self->layout.is_named ? self->layout.columns.children[i].name
                                                 : self->schema->children[i].name;
        if (list_value(self, i, name, strlen(name), self->widest, to, err)) {
            error_at_column(err, name);
            error_hint(
                err,
                "That is the column's name. Rename it, name wider columns, or add --no-to-header.");
            return STATUS_UNFIT;
        }
    }
    return buffer_status(to, err);
}

static status pass_on(fixed_output *self, const fixed_lane *lane, error *err) {
    if (!self->finds_widths)
        return output_write_buffer(self->context->output, &lane->padded, err);
    return write_fully(self->scratch, lane->listed.data, lane->listed.size)
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot keep the rows in a scratch file");
}

static void fixed_release(void *lane) {
    fixed_lane *self = lane;
    buffer_release(&self->listed);
    buffer_release(&self->padded);
    buffer_release(&self->widest);
}

static status begin(fixed_output *self, error *err) {
    if (self->begun)
        return STATUS_OK;
    self->begun = true;
    if (!self->finds_widths && self->context->existing)
        return append_keep_lines(self->context, self->ending, err);
    if (self->finds_widths)
        TRY(scratch_open(&self->scratch, err));
    self->has_scratch = self->finds_widths;
    if (!self->count ||
        !option_flag(&self->context->target->options, "header", !self->layout.is_named))
        return STATUS_OK;
    fixed_lane names = {0};
    status result = list_names(self, &names.listed, err);
    if (!result && !self->finds_widths)
        pad(self, names.listed.data, names.listed.data + names.listed.size, &(size_t){0},
            &names.padded);
    result = result ? result : pass_on(self, &names, err);
    fixed_release(&names);
    return result;
}

static status fixed_write(void *state, void *lane, batch *rows, error *err) {
    fixed_output *self = state;
    const fixed_lane *mine = lane;
    (void)rows;
    TRY(begin(self, err));
    for (size_t i = 0; i < self->count; i++)
        self->widest[i] = LARGER(self->widest[i], ((const size_t *)mine->widest.data)[i]);
    return pass_on(self, mine, err);
}

static status settle_widths(fixed_output *self, error *err) {
    fixed_layout *layout = &self->layout;
    for (size_t i = 0; i < self->count; i++) {
        size_t start = i ? layout->line_end + GAP_CHARACTERS : 0;
        layout->line_end = start + LARGER(self->widest[i], 1);
        buffer_append(&layout->stretches, &(stretch){start, layout->line_end}, sizeof(stretch));
    }
    TRY(buffer_status(&layout->stretches, err));
    buffer text = {0};
    widths_format(layout, &text);
    job_note(self->context->job, "the widths are %s", buffer_text(&text));
    buffer_release(&text);
    return STATUS_OK;
}

/* Value by value, since a few long ones may make the padding far larger than the list. */
static status pad_waiting(fixed_output *self, window *source, passage *listed, buffer *padded,
                          error *err) {
    for (size_t index = 0; !listed->last;) {
        TRY(job_check(self->context->job, err));
        TRY(window_next(source, BATCH_BYTES, lines_cut, NULL, listed, err));
        for (const char *at = passage_start(listed), *end = at + listed->size; at < end;) {
            line value = line_take(&at, end);
            pad(self, value.start, at, &index, padded);
            if (padded->size < BATCH_BYTES)
                continue;
            TRY(output_write_buffer(self->context->output, padded, err));
            padded->size = 0;
        }
    }
    return output_write_buffer(self->context->output, padded, err);
}

static status write_waiting(fixed_output *self, error *err) {
    input *waiting;
    TRY(settle_widths(self, err));
    if (lseek(self->scratch, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(err, "cannot read its scratch file");
    TRY(input_open_descriptor(self->context->job, self->scratch, &waiting, err));
    window source = {0};
    passage listed = {0};
    buffer padded = {0};
    window_start(&source, waiting, (extent){0, SIZE_UNKNOWN, 1}, SIZE_MAX);
    status result = pad_waiting(self, &source, &listed, &padded, err);
    window_release(&source);
    buffer_release(&listed.text);
    buffer_release(&padded);
    input_close(waiting);
    return result;
}

static status fixed_finish(void *state, error *err) {
    fixed_output *self = state;
    TRY(begin(self, err));
    if (self->finds_widths && self->count)
        TRY(write_waiting(self, err));
    return recoding_finish(&self->recoding, err);
}

static void fixed_close(void *state) {
    fixed_output *self = state;
    if (self->has_scratch)
        close(self->scratch);
    memory_free(self->sources);
    memory_free(self->widest);
    fixed_layout_release(&self->layout);
    recoding_close(&self->recoding);
}

const writer_ops fixed_writer = {
    .state_size = sizeof(fixed_output),
    .lane_size = sizeof(fixed_lane),
    .open = fixed_open,
    .start = fixed_start,
    .encode = fixed_encode,
    .write = fixed_write,
    .finish = fixed_finish,
    .release = fixed_release,
    .close = fixed_close,
};
