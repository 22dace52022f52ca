/* A column that is shown as dates may hold times of day, and one that is shown as times may pass a
 * day. So those types are a guess until all values are seen. */
#include "converters/readstat/cells.h"
#include "converters/readstat/feed.h"
#include "converters/readstat/fixed.h"
#include "graph/stage.h"

typedef struct source {
    reading *context;
    dictionary about;
    field schema;
    meaning *meanings;
    bool with_labels;
    feed *feed;
    uint64_t next_row;
    atomic_bool missed;
} source;

typedef struct source_lane {
    uint64_t first_row;
    size_t count;
    buffer bytes;
    charset encoding;
    batch raw;
    batch rows;
    type_id *needed;
} source_lane;

static status add_column(source *self, size_t index, error *err) {
    const reading *context = self->context;
    const variable *each = &self->about.variables[index];
    const char *name = self->about.raw.children[index].name;
    type_id learnt = ((const type_id *)context->source->learnt)[index];
    meaning *counts = &self->meanings[index];
    field *added = field_add(&self->schema, name, strlen(name), TYPE_STRING);
    if (!added)
        return FAIL_MEMORY(err);
    if (each->label_set && self->with_labels)
        return STATUS_OK;
    if (each->label_set)
        job_note(context->job,
                 "labelled values are read as their codes; --value-labels gives the labels");
    if (!variable_is_text(each) && option_flag(self->about.asked, "dates", true))
        *counts = meaning_of_format(self->about.stream.kind, each->format);
    if (learnt)
        job_note(context->job, "column '%s' has values that its format %s does not show in full",
                 name, excerpt_of(each->format, strlen(each->format)).text);
    cells_type(each, learnt == TYPE_FLOAT64 ? TYPE_NULL : learnt ? learnt : counts->type, added);
    const field *pin = pin_find(context->pins, "", name);
    if (pin && pin->type == TYPE_BINARY && added->type == TYPE_STRING)
        added->type = TYPE_BINARY;
    self->context->provisional |= counts->type && !context->source->settled;
    return STATUS_OK;
}

static status reader_open(void *state, reading *context, error *err) {
    source *self = state;
    dictionary *about = &self->about;
    endpoint *origin = context->source;
    self->context = context;
    self->with_labels = option_flag(&origin->options, "value-labels", false);
    TRY(dictionary_read(about, context->job, origin, context->input, err));
    TRY(about->is_fixed ? fixed_measure(about, err) : STATUS_OK);
    if (!origin->learnt) {
        origin->learnt = memory_new(about->count + 1, sizeof(type_id));
        origin->learnt_free = memory_free;
    }
    if (!origin->learnt || !(self->meanings = memory_new(about->count + 1, sizeof(meaning))))
        return FAIL_MEMORY(err);
    self->schema.type = TYPE_STRUCT;
    for (size_t i = 0; i < about->count; i++)
        TRY(add_column(self, i, err));
    context->schema = &self->schema;
    context->row_count = about->stream.kind == FILE_SAS7BDAT ? SIZE_UNKNOWN : about->row_count;
    return STATUS_OK;
}

static status reader_claim(void *state, void *lane, piece *next, error *err) {
    source *self = state;
    source_lane *mine = lane;
    const dictionary *about = &self->about;
    if (about->is_fixed) {
        mine->count =
            (size_t)SMALLER(dictionary_batch_rows(about), about->row_count - self->next_row);
        next->progress =
            (double)(self->next_row + mine->count) / (double)LARGER(about->row_count, 1);
    } else {
        TRY(self->feed ? STATUS_OK : feed_open(about, &self->feed, err));
        TRY(feed_next(self->feed, &mine->raw, &next->progress, err));
        mine->count = mine->raw.length;
    }
    mine->first_row = self->next_row;
    self->next_row += mine->count;
    next->claim =
        (claim){!mine->count,
                .weight_bytes = 2 * LARGER(mine->count * about->record_bytes,
                                           about->is_fixed ? 0 : column_size_bytes(&mine->raw))};
    return STATUS_OK;
}

static status decode_column(source *self, source_lane *lane, size_t index, error *err) {
    const variable *each = &self->about.variables[index];
    column *raw = &lane->raw.children[index];
    column *to = &lane->rows.children[index];
    lane->needed[index] = to->field->type;
    if (each->label_set && self->with_labels)
        return cells_read_labels(&self->about, each, &lane->encoding, raw, to, err);
    if (variable_is_text(each))
        return cells_read_text(&self->about, &lane->encoding, raw, to, err);
    TRY(cells_read_numbers(self->context->job, self->meanings[index], raw, to, &lane->needed[index],
                           err));
    if (lane->needed[index] != to->field->type)
        self->missed = true;
    return STATUS_OK;
}

static status reader_decode(void *state, void *lane, piece *next, error *err) {
    source *self = state;
    source_lane *mine = lane;
    if (!mine->needed && !(mine->needed = memory_new(self->about.count, sizeof(type_id))))
        return FAIL_MEMORY(err);
    if (self->about.is_fixed)
        TRY(fixed_read(&self->about, mine->first_row, mine->count, &mine->bytes, &mine->raw, err));
    TRY(dictionary_open_charset(&self->about, &mine->encoding, err));
    TRY(column_renew(&mine->rows, &self->schema, err));
    mine->rows.length = mine->count;
    for (size_t i = 0; i < self->about.count; i++) {
        status result = decode_column(self, mine, i, err);
        if (result) {
            error_at_column(err, self->schema.children[i].name);
            return result;
        }
    }
    next->rows = self->missed ? NULL : &mine->rows;
    return STATUS_OK;
}

static status reader_absorb(void *state, void *lane, piece *next, error *err) {
    (void)next;
    (void)err;
    const source *self = state;
    const type_id *needed = ((const source_lane *)lane)->needed;
    type_id *learnt = self->context->source->learnt;
    for (size_t i = 0; i < self->about.count; i++)
        if (needed[i] != self->schema.children[i].type && learnt[i] != TYPE_FLOAT64)
            learnt[i] = needed[i];
    return STATUS_OK;
}

static status reader_finish(void *state, error *err) {
    const source *self = state;
    if (!self->missed)
        return STATUS_OK;
    return self->context->provisional ? STATUS_AGAIN
                                      : FAIL(err, STATUS_DATA, "it changed while it was read");
}

static void reader_release(void *lane) {
    source_lane *mine = lane;
    buffer_release(&mine->bytes);
    charset_close(&mine->encoding);
    column_release(&mine->raw);
    column_release(&mine->rows);
    memory_free(mine->needed);
}

static void reader_close(void *state) {
    source *self = state;
    feed_close(self->feed);
    memory_free(self->meanings);
    field_release(&self->schema);
    dictionary_release(&self->about);
}

const reader_ops statistics_reader = {
    .state_size = sizeof(source),
    .lane_size = sizeof(source_lane),
    .open = reader_open,
    .claim = reader_claim,
    .decode = reader_decode,
    .absorb = reader_absorb,
    .finish = reader_finish,
    .release = reader_release,
    .close = reader_close,
};
