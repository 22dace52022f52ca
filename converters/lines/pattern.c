/* Reads whole lines, or the named groups of a pattern in each. */
#include "converters/lines/lines.h"
#include "converters/lines/reader.h"
#include "core/regex.h"

typedef struct pattern_input {
    lines_input lines;
    const regex_ops *ops;
    regex *pattern;
    size_t group_count;
    size_t *columns; /* for each group number; NAME_ABSENT if it has no name */
} pattern_input;

typedef struct pattern_lane {
    lines_lane lines;
    const regex_ops *ops;
    regex_matcher *matcher;
} pattern_lane;

static status take_whole(void *state, lines_lane *lane, line text, error *err) {
    (void)state;
    (void)err;
    lines_put(lane, 0, text.start, line_size(text));
    return STATUS_OK;
}

static status take_groups(void *state, lines_lane *lane, line text, error *err) {
    const pattern_input *self = state;
    pattern_lane *mine = (pattern_lane *)lane;
    const regex_span *groups;
    mine->ops = self->ops;
    TRY(self->ops->match(self->pattern, &mine->matcher, text.start, line_size(text), 0, &groups,
                         err));
    if (!groups)
        return FAIL(err, STATUS_DATA, "the line does not match the pattern");
    for (size_t i = 1; i <= self->group_count; i++)
        if (self->columns[i] != NAME_ABSENT && groups[i].end > groups[i].start)
            lines_put(lane, self->columns[i], text.start + groups[i].start,
                      groups[i].end - groups[i].start);
    return STATUS_OK;
}

/* With (?J), groups in different branches may share a name, and so a column. */
static status read_pattern(pattern_input *self, const char *text, error *err) {
    field *named = &self->lines.columns;
    TRY(module_symbol("regex", "pcre_regex", (const void **)&self->ops, err));
    TRY(self->ops->compile(text, &self->pattern, err));
    self->group_count = self->ops->group_count(self->pattern);
    if (!(self->columns = memory_new(self->group_count + 1, sizeof *self->columns)))
        return FAIL_MEMORY(err);
    for (size_t i = 1; i <= self->group_count; i++) {
        const char *name = self->ops->group_name(self->pattern, i);
        const field *found = name ? field_find(named, name) : NULL;
        if (name && !found && !(found = field_add(named, name, strlen(name), TYPE_STRING)))
            return FAIL_MEMORY(err);
        self->columns[i] = found ? (size_t)(found - named->children) : NAME_ABSENT;
    }
    self->lines.split = take_groups;
    self->lines.blank_row_size = SIZE_MAX;
    if (named->child_count)
        return STATUS_OK;
    error_hint(err, "Name what is to become a column, as in (?<status>\\d+).");
    return FAIL(err, STATUS_USAGE, "the pattern has no named group");
}

static status pattern_open(void *state, reading *context, error *err) {
    pattern_input *self = state;
    lines_input *lines = &self->lines;
    const char *pattern = option_text(&context->source->options, "pattern", NULL);
    TRY(text_start(&lines->text, context, SYNTAX_PLAIN, err));
    if (pattern) {
        TRY(read_pattern(self, pattern, err));
    } else {
        lines->split = take_whole;
        lines->spelt = SPELT_TEXT_CELLS | SPELT_MOSTLY_TEXT;
        if (!field_add(&lines->columns, "line", strlen("line"), TYPE_STRING))
            return FAIL_MEMORY(err);
    }
    TRY(lines_find_start(context->job, context->input, &context->source->options,
                         &lines->text.records, err));
    return text_open(&lines->text, &lines_reader, err);
}

static void pattern_release(void *lane) {
    pattern_lane *self = lane;
    if (self->ops)
        self->ops->matcher_free(self->matcher);
    lines_release(lane);
}

static void pattern_close(void *state) {
    pattern_input *self = state;
    if (self->ops)
        self->ops->free(self->pattern);
    memory_free(self->columns);
    lines_close(state);
}

const reader_ops lines_reader = {
    .state_size = sizeof(pattern_input),
    .lane_size = sizeof(pattern_lane),
    .open = pattern_open,
    .claim = lines_claim,
    .decode = lines_decode,
    .absorb = lines_absorb,
    .finish = lines_finish,
    .release = pattern_release,
    .close = pattern_close,
};
