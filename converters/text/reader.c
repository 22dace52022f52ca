#include "converters/text/reader.h"

#include <limits.h>

#include "converters/text/encoding.h"
#include "converters/text/notes.h"
#include "graph/run.h"

/* A guess is made from one piece, or from up to this many while some column has shown nothing. */
enum {
    SAMPLE_PIECES = 8
};

static void guess_free(void *learnt) {
    guess *self = learnt;
    profile_release(&self->all);
    profile_release(&self->basis);
    field_release(&self->schema);
    memory_free(self);
}

static void rewind_window(text_reader *self) {
    const share_range *range = self->range;
    extent wanted = self->records;
    if (range)
        wanted = (extent){LARGER(range->found_start, wanted.start), range->found_end,
                          range->start ? range->line : wanted.line};
    window_start(&self->window, self->context->input, wanted,
                 job_record_limit_bytes(self->context->job));
    self->window.started = wanted.start > self->records.start;
    self->window.goes_on = range && range->end != UINT64_MAX;
    self->window.ends_on_record = range && range->ends_on_record;
}

/* The same offset gives the same guess in every process. */
static status find_bound(text_reader *self, uint64_t offset, bool is_known, uint64_t *out,
                         error *err) {
    *out = SMALLER(LARGER(offset, self->records.start), self->records.end);
    if (is_known || *out == self->records.start || *out == self->records.end)
        return STATUS_OK;
    byte_range ahead = {offset, SMALLER(self->records.end - offset, PIECE_BYTES)};
    buffer text = {0};
    input_expect(self->context->input, &ahead, 1, 1);
    status result =
        buffer_resize(&text, ahead.size_bytes)
            ? input_read_exactly(self->context->input, offset, text.data, text.size, err)
            : FAIL_MEMORY(err);
    if (!result)
        *out += self->guess_start(self, text.data, text.size);
    buffer_release(&text);
    return result;
}

static status take_range(text_reader *self, share_range *range, error *err) {
    self->range = range;
    TRY(find_bound(self, range->start, range->starts_on_record, &range->found_start, err));
    TRY(find_bound(self, range->end, range->ends_on_record, &range->found_end, err));
    range->found_end = LARGER(range->found_end, range->found_start);
    input_expect(self->context->input,
                 &(byte_range){range->found_start, range->found_end - range->found_start}, 1, 1);
    return STATUS_OK;
}

/* With the evidence of all shares, the types are as settled as after a pass over everything. */
static status take_evidence(text_reader *self, const profile *families, error *err) {
    const char *name = endpoint_format(self->context->source)->family;
    size_t found = name ? name_index_find(&families->index, name, strlen(name)) : NAME_ABSENT;
    if (found == NAME_ABSENT)
        return STATUS_OK;
    self->home->settled = true;
    self->guess->pass = UINT_MAX;
    self->guess->row_count = SIZE_UNKNOWN;
    return profile_merge(&self->guess->all, families->members[found], &(bool){0}, err);
}

static bool has_blank_column(const profile *root) {
    for (size_t i = 0; i < root->member_count; i++)
        if (!root->members[i]->evidence.seen)
            return true;
    return false;
}

static status sample(text_reader *self, const reader_ops *ops, error *err) {
    text_lane *lane = memory_new(1, ops->lane_size);
    if (!lane)
        return FAIL_MEMORY(err);
    status result = STATUS_OK;
    bool changed = false;
    faults found = {0};
    /* Of a small file, a wrong guess costs no more than a sample of all of it would. */
    if (!self->context->source->family && self->context->input->size_bytes <= PIECE_BYTES)
        self->piece_bytes = PIECE_BYTES / 16;
    rewind_window(self);
    for (int count = 0; !result && count < SAMPLE_PIECES; count++) {
        piece next = {.faults = &found};
        faults_reset(&found, self->context->run->rejects_path);
        result = ops->claim(self, lane, &next, err);
        if (!result)
            result = ops->decode(self, lane, &next, err);
        if (!result)
            result = profile_merge(&self->guess->all, &lane->seen, &changed, err);
        if (next.claim.last || !has_blank_column(&self->guess->all))
            break;
    }
    faults_release(&found);
    ops->release(lane);
    memory_free(lane);
    return result;
}

static status start_pass(text_reader *self, const reader_ops *ops, error *err) {
    guess *made = self->guess;
    bool changed = false;
    field_release(&made->schema);
    profile_release(&made->basis);
    if (!made->pass)
        TRY(sample(self, ops, err));
    TRY(profile_decide(&made->all, self->syntax, self->context, &made->schema, err));
    TRY(profile_merge(&made->basis, &made->all, &changed, err));

    if (self->home->settled && !self->context->source->family)
        self->context->row_count = made->row_count;
    made->pass = self->context->run->pass_number;
    made->row_count = 0;
    made->missed = false;
    return STATUS_OK;
}

/* Roughly what one row takes on its way: a cell, a value and, in JSON, a name for every column. */
static size_t row_bytes(const field *type) {
    size_t bytes = 24 + (type->name ? strlen(type->name) : 0);
    for (size_t i = 0; i < type->child_count; i++)
        bytes += row_bytes(&type->children[i]);
    return bytes;
}

/* Work is done a column at a time, so wide tables need larger pieces. But a short row, or one with
 * few keys, takes as much room as a full one, so the rows are limited as well as the bytes. */
static void size_pieces(text_reader *self) {
    const job *owner = self->context->job;
    size_t share_bytes = SMALLER(owner->memory_bytes / 16 / LARGER(owner->threads, 2), 4 * MIB);
    self->piece_bytes =
        LARGER(SMALLER(field_leaf_count(&self->guess->schema) * KIB, share_bytes / 4), PIECE_BYTES);
    self->window.most_rows = LARGER(share_bytes / row_bytes(&self->guess->schema), 2);
}

status text_start(text_reader *self, reading *context, syntax written, error *err) {
    *self = (text_reader){.context = context, .syntax = written};
    TRY(spelling_check_options(&context->source->options, true, err));
    TRY(encoding_open_input(context->job, context->source, context->input, &self->recoded, err));
    if (self->recoded)
        context->input = self->recoded;
    return STATUS_OK;
}

status text_open(text_reader *self, const reader_ops *ops, error *err) {
    reading *context = self->context;
    self->home = context->source->family ? context->source->family : context->source;
    self->piece_bytes = PIECE_BYTES;
    self->records.end = SMALLER(self->records.end, context->input->size_bytes);
    /* Only a family's first file writes here: the others open on several threads at once. */
    if (!self->home->learnt) {
        if (!(self->home->learnt = memory_new(1, sizeof(guess))))
            return FAIL_MEMORY(err);
        self->home->learnt_free = guess_free;
    }
    self->guess = self->home->learnt;
    const source_share *own = context->source->share;
    if (own && own->range)
        TRY(take_range(self, own->range, err));
    if (own && own->evidence && !self->guess->pass)
        TRY(take_evidence(self, own->evidence, err));
    if (self->guess->pass != context->run->pass_number)
        TRY(start_pass(self, ops, err));
    rewind_window(self);
    size_pieces(self);
    context->schema = &self->guess->schema;
    context->provisional = !self->home->settled;
    return self->syntax == SYNTAX_PLAIN
               ? describe_spellings(&self->guess->basis, &self->guess->schema, &context->dialect,
                                    err)
               : STATUS_OK;
}

status text_claim(text_reader *self, text_lane *lane, cut_function *find_cut, void *context,
                  piece *next, error *err) {
    TRY(window_next(&self->window, self->piece_bytes, find_cut, context, &lane->passage, err));
    next->claim.last = lane->passage.last || self->window.stopped;
    next->claim.weight_bytes = lane->passage.size;
    return STATUS_OK;
}

status text_begin(text_reader *self, text_lane *lane, piece *next, error *err) {
    simd_level simd = self->context->job->simd;
    bool changed = false;
    lane->has_bad_bytes = passage_check_encoding(&lane->passage, simd, err);
    if (lane->has_bad_bytes && !next->faults->tolerated)
        return STATUS_DATA;
    if (lane->has_bad_bytes)
        *err = (error){0};
    if (!lane->seen_started)
        TRY(profile_merge(&lane->seen, &self->guess->basis, &changed, err));
    lane->seen_started = true;
    lane->typing = (typing){.text = &lane->passage.text,
                            .syntax = self->syntax,
                            .simd = simd,
                            .settled = !self->context->provisional,
                            .faults = next->faults};
    lane->row_count = 0;
    return self->guess->schema.type ? column_renew(&lane->rows, &self->guess->schema, err)
                                    : STATUS_OK;
}

void text_end(text_reader *self, text_lane *lane, piece *next) {
    if (!text_wants_rows(self) || lane->typing.missed)
        return;
    lane->rows.length = lane->row_count;
    typing_finish(&lane->typing, &lane->rows);
    next->rows = &lane->rows;
}

static bool has_same_spellings(const guess *made) {
    for (size_t i = 0; i < made->basis.member_count && i < made->schema.child_count; i++) {
        const evidence *before = &made->basis.members[i]->evidence;
        spelling was = evidence_spelling(before);
        spelling is = evidence_spelling(&made->all.members[i]->evidence);
        type_id type = made->schema.children[i].type;
        if (type_is_number(type) ? was.decimal != is.decimal
                                 : type_is_temporal(type) && was.order && was.order != is.order)
            return false;
    }
    return true;
}

status text_absorb(void *state, void *lane, piece *next, error *err) {
    text_reader *self = state;
    const text_lane *mine = lane;
    guess *made = self->guess;
    bool changed = false;
    TRY(profile_merge(&made->all, &mine->seen, &changed, err));
    made->row_count += mine->row_count;
    if (mine->typing.missed)
        made->missed = true;
    if (changed && !made->missed) {
        field schema = {0};
        status result = profile_decide(&made->all, self->syntax, self->context, &schema, err);
        made->missed = !field_same_type(&schema, &made->schema) || !has_same_spellings(made);
        field_release(&schema);
        TRY(result);
    }
    if (!made->missed)
        return STATUS_OK;
    next->rows = NULL;
    return self->home->settled ? FAIL(err, STATUS_IO, "it changed while it was being read")
                               : STATUS_OK;
}

status text_finish(void *state, error *err) {
    text_reader *self = state;
    if (self->range) {
        self->range->reached = self->window.rest.start - self->window.carry.size;
        self->range->line_count = self->window.rest.line - self->range->line;
    }
    if (self->syntax == SYNTAX_PLAIN)
        note_evidence(self->context->job, &self->guess->all, &self->guess->schema);
    return self->guess->missed ? FAIL(err, STATUS_AGAIN, "the first rows did not show the types")
                               : STATUS_OK;
}

void text_release(void *lane) {
    text_lane *self = lane;
    buffer_release(&self->passage.text);
    profile_release(&self->seen);
    column_release(&self->rows);
}

void text_close(void *state) {
    text_reader *self = state;
    window_release(&self->window);
    input_close(self->recoded);
}
