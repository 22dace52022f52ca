#include "converters/mongodb/bson/reader.h"

#include "converters/mongodb/bson/shred.h"
#include "graph/run.h"

#define SAMPLE_BYTES MIB

/* Whole documents go on as one column, but the run is told of none, since their fields are unknown.
 */
static const field unknown_schema = {.type = TYPE_STRUCT};
static const field documents_schema = {
    .type = TYPE_STRUCT,
    .child_count = 1,
    .children = &(field){.name = "document", .type = TYPE_BINARY, .required = true}};

/* Kept with the source from pass to pass. During a pass, only absorbing changes it. */
typedef struct document_guess {
    profile all;   /* the evidence so far */
    profile basis; /* the evidence that `schema` was decided from */
    field schema;
    unsigned pass;
    uint64_t row_count;
    atomic_bool missed;
} document_guess;

static void guess_free(void *learnt) {
    document_guess *self = learnt;
    profile_release(&self->all);
    profile_release(&self->basis);
    field_release(&self->schema);
    memory_free(self);
}

/* Rows of pieces that were only surveyed are not counted by the run, so the cause has the place. */
static status blame_document(status result, uint64_t index, error *err) {
    char cause[sizeof err->cause];
    memcpy(cause, err->cause, sizeof cause);
    return result == STATUS_DATA
               ? FAIL(err, result, "document %llu: %s", (unsigned long long)index + 1, cause)
               : result;
}

static status survey_all(profile *root, const char *documents, size_t count, uint64_t first,
                         bool *grew, error *err) {
    for (size_t i = 0; i < count; i++, documents += load_32(documents)) {
        status result = document_survey(root, documents, grew, err);
        if (result)
            return blame_document(result, first + i, err);
    }
    return STATUS_OK;
}

static status start_pass(document_reader *self, error *err) {
    document_guess *made = self->guess;
    bool changed = false;
    if (!self->home->settled) {
        document_span sample;
        TRY(document_stream_peek(&self->stream, SAMPLE_BYTES, SIZE_MAX, &sample, err));
        TRY(survey_all(&made->all, sample.data, sample.count, 0, &changed, err));
    } else if (!self->context->source->family) {
        self->context->row_count = made->row_count;
    }
    field_release(&made->schema);
    profile_release(&made->basis);
    TRY(document_decide(&made->all, self->mode, &made->schema, err));
    if (self->has_ids && !made->schema.child_count)
        TRY(field_add_copy(&made->schema, "_id",
                           &(field){.type = TYPE_STRING, .annotation = ANNOTATION_OBJECT_ID}, err));
    TRY(profile_merge(&made->basis, &made->all, &changed, err));
    made->pass = self->context->run->pass_number;
    made->row_count = 0;
    made->missed = false;
    return STATUS_OK;
}

status document_reader_open(document_reader *self, reading *context, error *err) {
    self->context = context;
    self->piece_rows = SIZE_MAX;
    context->schema = &unknown_schema;
    if (self->raw)
        return STATUS_OK;
    const char *mode = option_text(&context->source->options, "json-mode", NULL);
    self->mode = !option_flag(&context->source->options, "extended-json", mode != NULL)
                     ? EXTENDED_NONE
                 : mode && !strcmp(mode, "canonical") ? EXTENDED_CANONICAL
                                                      : EXTENDED_RELAXED;
    endpoint *home = context->source->family ? context->source->family : context->source;
    if (!home->learnt && !(home->learnt = memory_new(1, sizeof(document_guess))))
        return FAIL_MEMORY(err);
    home->learnt_free = guess_free;
    self->home = home;
    self->guess = home->learnt;
    if (self->guess->pass != context->run->pass_number)
        TRY(start_pass(self, err));
    context->schema = &self->guess->schema;
    context->provisional = !home->settled;
    /* Small documents with many different fields make far more cells than they have bytes. */
    size_t cell_count =
        SMALLER(context->job->memory_bytes / context->job->threads / 512, BATCH_BYTES);
    self->piece_rows = LARGER(cell_count / field_leaf_count(context->schema), 1);
    return STATUS_OK;
}

status document_reader_claim(void *state, void *lane, piece *next, error *err) {
    document_reader *self = state;
    document_lane *mine = lane;
    document_span span;
    TRY(document_stream_peek(&self->stream, BATCH_BYTES, self->piece_rows, &span, err));
    next->claim = (claim){.ended = !span.count, .last = span.last, .weight_bytes = span.size};
    mine->count = span.count;
    mine->first = self->stream.taken_count;
    return span.count ? document_stream_take(&self->stream, &span, &mine->documents, err)
                      : STATUS_OK;
}

static status pass_raw(document_lane *mine, error *err) {
    TRY(column_renew(&mine->rows, &documents_schema, err));
    column *to = mine->rows.children;
    TRY(column_resize(to, mine->count, err));
    buffer_swap(&to->values, &mine->documents);
    int32_t *offsets = column_offsets(to);
    for (size_t i = 0; i < mine->count; i++) {
        const char *document = to->values.data + offsets[i];
        if (!document_is_sound(document, 0))
            return blame_document(document_refuse(err), mine->first + i, err);
        offsets[i + 1] = offsets[i] + (int32_t)load_32(document);
    }
    mine->rows.length = mine->count;
    return STATUS_OK;
}

/* Pieces that each fit the guess also fit it together, so a lane can tell a miss by itself. */
static status survey_piece(const document_reader *self, document_lane *mine, error *err) {
    const document_guess *made = self->guess;
    if (!mine->seen_started)
        TRY(profile_merge(&mine->seen, &made->basis, &mine->grew, err));
    mine->seen_started = true;
    mine->grew = false;
    TRY(survey_all(&mine->seen, mine->documents.data, mine->count, mine->first, &mine->grew, err));
    if (!mine->grew || mine->missed)
        return STATUS_OK;
    field schema = {0};
    status result = document_decide(&mine->seen, self->mode, &schema, err);
    mine->missed = !field_same_type(&schema, &made->schema);
    field_release(&schema);
    return result;
}

status document_reader_decode(void *state, void *lane, piece *next, error *err) {
    const document_reader *self = state;
    document_lane *mine = lane;
    TRY(self->raw ? pass_raw(mine, err) : survey_piece(self, mine, err));
    if (self->raw) {
        next->rows = &mine->rows;
    } else if (!mine->missed && !self->guess->missed) {
        TRY(column_renew(&mine->rows, &self->guess->schema, err));
        TRY(documents_shred(&mine->documents, &mine->seen, self->mode, self->context->job,
                            &mine->rows, err));
        next->rows = &mine->rows;
    }
    buffer_reset(&mine->documents);
    return STATUS_OK;
}

status document_reader_absorb(void *state, void *lane, piece *next, error *err) {
    const document_reader *self = state;
    const document_lane *mine = lane;
    document_guess *made = self->guess;
    if (self->raw)
        return STATUS_OK;
    if (mine->grew)
        TRY(profile_merge(&made->all, &mine->seen, &(bool){false}, err));
    made->row_count += mine->count;
    if (mine->missed)
        made->missed = true;
    if (!made->missed)
        return STATUS_OK;
    next->rows = NULL;
    return self->home->settled ? FAIL(err, STATUS_IO, "its fields changed while it was being read")
                               : STATUS_OK;
}

status document_reader_finish(void *state, error *err) {
    const document_reader *self = state;
    return !self->raw && self->guess->missed
               ? FAIL(err, STATUS_AGAIN, "the first documents did not show the types")
               : STATUS_OK;
}

void document_reader_release(void *lane) {
    document_lane *self = lane;
    buffer_release(&self->documents);
    profile_release(&self->seen);
    column_release(&self->rows);
}

void document_reader_close(void *state) {
    document_stream_release(&((document_reader *)state)->stream);
}
