#include "converters/json/depth.h"
#include "converters/json/records.h"

enum {
    MANY_ROWS = 1000
};

typedef struct json_input {
    text_reader text;
    json_layout layout;
} json_input;

typedef struct json_lane {
    text_lane text;
    json_shredder shredder;
    json_form form;
    buffer bounds; /* where each record starts and ends, once that is asked for */
} json_lane;

/* Lines say where they start. Otherwise records are taken to be the objects that follow an object
 * and are indented the least; a range that starts within a record is surveyed again. */
static size_t guess_start(const void *state, const char *text, size_t size) {
    json_form form = ((const json_input *)state)->layout.form;
    const char *end = text + size;
    const char *at = memchr(text, '\n', size);
    if (form == FORM_LINES)
        return at ? (size_t)(at - text) + 1 : 0;
    size_t found = 0;
    size_t least = SIZE_MAX;
    for (at = text; (at = memchr(at, '}', (size_t)(end - at))) && ++at < end;) {
        const char *next = json_skip_space(at + 1, end);
        if (*at != (form == FORM_ARRAY ? ',' : '\n') || next == end || *next != '{' ||
            (size_t)(next - at) >= least)
            continue;
        least = (size_t)(next - at);
        found = (size_t)(at - text) + 1;
    }
    return found;
}

static status json_open(void *state, reading *context, error *err) {
    json_input *self = state;
    TRY(text_start(&self->text, context, SYNTAX_JSON, err));
    TRY(json_find_layout(context->job, context->source, context->input, &self->layout, err));
    TRY(options_add(&context->dialect, "layout",
                    self->layout.form == FORM_ARRAY ? "array" : "lines", err));
    if (self->layout.path.size)
        TRY(options_add(&context->dialect, "path", buffer_text(&self->layout.path), err));
    self->text.records = self->layout.records;
    self->text.guess_start = guess_start;
    return text_open(&self->text, &json_reader, err);
}

static size_t cut_within(const json_input *self, const char *text, size_t size) {
    if (self->layout.form != FORM_LINES)
        return json_last_mark(text, size, self->layout.form == FORM_ARRAY ? ',' : '\n',
                              self->text.context->job->simd);
    const char *last = memrchr(text, '\n', size);
    return last ? (size_t)(last - text) + 1 : 0;
}

static status json_cut(void *context, const passage *from, bool ended, cut *out, error *err) {
    const json_input *self = context;
    const char *text = passage_start(from);
    (void)err;
    out->size = ended ? from->size : cut_within(self, text, from->size);
    out->lines = count_byte(text, out->size, '\n');
    /* Each object within a record may fill a row of some list too. That counts only where there
     * are many columns, and otherwise the lines are counted already. */
    bool by_lines = self->layout.form == FORM_LINES && self->text.window.most_rows > MANY_ROWS;
    out->rows = by_lines ? out->lines : count_byte(text, out->size, '{');
    return STATUS_OK;
}

static status json_claim(void *state, void *lane, piece *next, error *err) {
    return text_claim(state, lane, json_cut, state, next, err);
}

static const char *bound_record(void *context, const char *at, json_fault *fault) {
    json_lane *self = context;
    const char *start = passage_start(&self->text.passage);
    const char *end = json_copy_value(at, start + self->text.passage.size, NULL, fault);
    if (end)
        buffer_append(&self->bounds, (uint32_t[]){(uint32_t)(at - start), (uint32_t)(end - start)},
                      2 * sizeof(uint32_t));
    return end;
}

static row_origin json_locate(void *lane, size_t row) {
    json_lane *self = lane;
    const passage *from = &self->text.passage;
    if (!self->bounds.size)
        json_walk_records(from, self->form, bound_record, self, &(size_t){0}, &(json_fault){0});
    if (self->bounds.size < (row + 1) * 2 * sizeof(uint32_t))
        return (row_origin){from->line, "", 0};
    const uint32_t *bounds = (const uint32_t *)self->bounds.data + 2 * row;
    return passage_origin(from, passage_start(from) + bounds[0], passage_start(from) + bounds[1]);
}

/* In JSON Lines a bad line can be told from its neighbours. It becomes a fault, and is blanked out
 * so that the parsers see nothing of it. */
static status set_bad_lines_aside(json_lane *lane, faults *found, error *err) {
    const passage *from = &lane->text.passage;
    char *start = passage_start(from);
    const char *end = start + from->size;
    size_t row_count = 0;

    uint64_t line = from->line;
    for (char *at = start, *stop; at < end; at = stop + 1, line++) {
        stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : start + from->size;
        size_t size = (size_t)(stop - at);
        size_t records = 0;
        status result = record_check_encoding(at, stop, err);
        if (!result)
            result = json_check_line(at, stop, &records, err);
        row_count += result ? 0 : records;
        if (result != STATUS_DATA) {
            TRY(result);
            continue;
        }
        TRY(faults_add_record(found, row_count, (row_origin){line, at, size - (stop[-1] == '\r')},
                              err));
        memset(at, ' ', size);
    }
    return STATUS_OK;
}

static status json_decode(void *state, void *lane, piece *next, error *err) {
    json_input *self = state;
    json_lane *mine = lane;
    text_lane *text = &mine->text;
    bool taken = false;
    TRY(text_begin(&self->text, text, next, err));
    mine->form = self->layout.form;
    mine->bounds.size = 0;

    next->faults->locate = json_locate;
    next->faults->lane = lane;
    bool can_shred = self->text.guess->schema.type && !text->passage.overlong;
    bool can_set_aside =
        next->faults->tolerated && mine->form == FORM_LINES && !text->passage.overlong;
    if (text->has_bad_bytes && !can_set_aside)
        return passage_check_encoding(&text->passage, SIMD_PORTABLE, err);
    if (can_shred && !text->has_bad_bytes)
        TRY(json_shred(&mine->shredder, &self->text, text, mine->form, &taken, err));
    if (!taken && can_set_aside) {
        next->faults->list.size = 0;
        TRY(set_bad_lines_aside(mine, next->faults, err));
        TRY(text_begin(&self->text, text, next, err));
        if (can_shred)
            TRY(json_shred(&mine->shredder, &self->text, text, mine->form, &taken, err));
    }
    if (!taken) {
        text->typing.missed = true;
        TRY(json_survey(text, mine->form, err));
    }
    text_end(&self->text, text, next);
    return STATUS_OK;
}

static void json_release(void *lane) {
    json_lane *self = lane;
    json_shredder_release(&self->shredder);
    buffer_release(&self->bounds);

    text_release(lane);
}

static void json_close(void *state) {
    buffer_release(&((json_input *)state)->layout.path);
    text_close(state);
}

const reader_ops json_reader = {
    .state_size = sizeof(json_input),
    .lane_size = sizeof(json_lane),
    .open = json_open,
    .claim = json_claim,
    .decode = json_decode,
    .absorb = text_absorb,
    .finish = text_finish,
    .release = json_release,
    .close = json_close,
};
