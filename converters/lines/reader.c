#include "converters/lines/reader.h"

#include "converters/text/notes.h"

status lines_claim(void *state, void *lane, piece *next, error *err) {
    return text_claim(state, lane, lines_cut, NULL, next, err);
}

static row_origin locate(void *lane, size_t row) {
    const lines_lane *self = lane;
    const passage *from = &self->text.passage;
    const char *at = from->text.data + ((const uint32_t *)self->rows.data)[row];
    line found = line_take(&at, passage_start(from) + from->size);
    return passage_origin(from, found.start, found.end);
}

static status reject(lines_lane *lane, line text, uint64_t line_number, piece *next, error *err) {
    if (next->faults->tolerated)
        return faults_add_record(next->faults, lane->text.row_count,
                                 (row_origin){line_number, text.start, line_size(text)}, err);
    passage_locate(&lane->text.passage, text.start, err);
    if (!*err->hint)
        error_hint(err, HINT_REJECTS);
    return STATUS_DATA;
}

static status split_lines(lines_input *self, lines_lane *lane, piece *next, error *err) {
    const passage *from = &lane->text.passage;
    const char *end = passage_start(from) + from->size;
    uint64_t line_number = from->line;
    for (const char *at = passage_start(from); at < end; line_number++) {
        line text = line_take(&at, end);
        if (line_size(text) < self->blank_row_size && line_is_blank(text)) {
            lane->first_blank_line = lane->blank_count++ ? lane->first_blank_line : line_number;
            continue;
        }
        status result =
            lane->text.has_bad_bytes ? record_check_encoding(text.start, text.end, err) : STATUS_OK;
        result = result ? result : self->split(self, lane, text, err);
        if (result && result != STATUS_DATA) {
            passage_locate(from, text.start, err);
            return result;
        }
        if (result)
            TRY(reject(lane, text, line_number, next, err));
        else
            ((uint32_t *)lane->rows.data)[lane->text.row_count++] =
                (uint32_t)(text.start - from->text.data);
    }
    return STATUS_OK;
}

status lines_decode(void *state, void *lane, piece *next, error *err) {
    lines_input *self = state;
    lines_lane *mine = lane;
    const passage *from = &mine->text.passage;
    if (from->overlong)
        return passage_refuse_length(from, passage_start(from), err);
    TRY(text_begin(&self->text, &mine->text, next, err));
    next->faults->locate = locate;
    next->faults->lane = lane;
    mine->blank_count = 0;
    for (size_t i = lane_columns_count(&mine->columns); i < self->columns.child_count; i++) {
        TRY(lane_columns_add(&mine->columns, &self->text, &mine->text,
                             self->columns.children[i].name, err));
        lane_columns_at(&mine->columns, i)->about.known->spelt |= self->spelt;
    }
    size_t most_rows = passage_line(from, passage_start(from) + from->size) - from->line + 1;
    if (!buffer_resize(&mine->rows, most_rows * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    TRY(lane_columns_clear(&mine->columns, most_rows, err));
    TRY(split_lines(self, mine, next, err));
    return lane_columns_type(&mine->columns, &self->text, &mine->text, next, err);
}

status lines_absorb(void *state, void *lane, piece *next, error *err) {
    lines_input *self = state;
    const lines_lane *mine = lane;
    self->first_blank_line = self->blank_count ? self->first_blank_line : mine->first_blank_line;
    self->blank_count += mine->blank_count;
    return text_absorb(state, lane, next, err);
}

status lines_finish(void *state, error *err) {
    lines_input *self = state;
    const endpoint *source = self->text.context->source;
    job *owner = self->text.context->job;
    if (self->blank_count)
        job_note(owner, "%s%spassed over %llu blank line%s, from line %llu",
                 source->family ? source->label : "", source->family ? ": " : "",
                 (unsigned long long)self->blank_count, plural(self->blank_count),
                 (unsigned long long)self->first_blank_line);
    note_mixed_columns(owner, &self->text.guess->all);
    return text_finish(state, err);
}

void lines_release(void *lane) {
    lines_lane *self = lane;
    lane_columns_release(&self->columns);
    buffer_release(&self->rows);
    text_release(lane);
}

void lines_close(void *state) {
    field_release(&((lines_input *)state)->columns);
    text_close(state);
}
