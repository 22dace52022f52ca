#include "converters/lines/lines.h"
#include "converters/lines/reader.h"
#include "converters/lines/widths.h"

typedef struct fixed_input {
    lines_input lines;
    fixed_layout layout;
} fixed_input;

static status take_stretches(void *state, lines_lane *lane, line text, error *err) {
    const fixed_input *self = state;
    const fixed_layout *layout = &self->layout;
    size_t count = self->lines.columns.child_count;
    line_walk walk = walk_start(text);
    for (size_t i = 0; i < count; i++) {
        line found = walk_take(&walk, *fixed_at(layout, i));
        lines_put(lane, i, found.start, line_size(found) ? line_size(found) : (size_t)CELL_NULL);
    }
    if (line_is_blank((line){walk_to(&walk, layout->line_end), text.end}))
        return STATUS_OK;
    error_hint(err, "End the widths with * to take the rest of each line. " HINT_REJECTS);
    return FAIL(err, STATUS_DATA, "the line goes on after the %zu characters of the widths",
                layout->line_end);
}

static status describe(const fixed_layout *layout, reading *context, error *err) {
    buffer text = {0};
    bool is_found = fixed_count(layout) && !option_text(&context->source->options, "widths", NULL);
    widths_format(layout, &text);
    if (is_found)
        job_note(context->job, "the widths are taken to be %s; --widths names others",
                 excerpt_of(text.data, text.size).text);
    status result = buffer_status(&text, err);
    if (!result && is_found)
        result = options_add(&context->dialect, "widths", buffer_text(&text), err);
    buffer_release(&text);
    return result ? result
                  : options_add(&context->dialect, "header", layout->has_header ? "true" : "false",
                                err);
}

static status fixed_open(void *state, reading *context, error *err) {
    fixed_input *self = state;
    lines_input *lines = &self->lines;
    fixed_layout *layout = &self->layout;
    TRY(text_start(&lines->text, context, SYNTAX_PLAIN, err));
    TRY(fixed_detect(layout, context->job, context->input, &context->source->options, err));
    TRY(describe(layout, context, err));
    lines->columns = layout->columns;
    layout->columns = (field){0};
    lines->split = take_stretches;
    /* Spaces that reach the last column are a row of nulls. */
    lines->blank_row_size = lines->columns.child_count
                                ? fixed_at(layout, fixed_count(layout) - 1)->start + 1
                                : SIZE_MAX;
    lines->text.records = layout->records;
    return text_open(&lines->text, &fixed_reader, err);
}

static void fixed_close(void *state) {
    fixed_layout_release(&((fixed_input *)state)->layout);
    lines_close(state);
}

const reader_ops fixed_reader = {
    .state_size = sizeof(fixed_input),
    .lane_size = sizeof(lines_lane),
    .open = fixed_open,
    .claim = lines_claim,
    .decode = lines_decode,
    .absorb = lines_absorb,
    .finish = lines_finish,
    .release = lines_release,
    .close = fixed_close,
};
