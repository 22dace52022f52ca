#include "converters/readstat/feed.h"

#include <errno.h>
#include <inttypes.h>

#include "graph/stage.h"

#define AHEAD_BATCHES 4

struct feed {
    const dictionary *about;
    bool keeps_declared;
    size_t batch_rows;
    pthread_t thread;
    bool started;

    /* For the thread alone, until it has `ended`. */
    stream stream;
    batch filling;
    size_t text_bytes;
    bool skips_row;
    uint64_t seen_rows;
    uint64_t deleted_rows;
    bool saw_declared;
    status outcome;
    error err;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    batch ready[AHEAD_BATCHES];
    uint64_t offset; /* that the latest of them reached */
    size_t given;
    size_t taken;
    bool ended;
    bool stopped;
};

size_t dictionary_batch_rows(const dictionary *about) {
    size_t row_bytes = about->record_bytes + 8 * about->count + 1;
    return LARGER(2 * BATCH_BYTES / row_bytes, SMALLER(256, 4 * BATCH_BYTES / row_bytes + 1));
}

static status begin_batch(feed *self, error *err) {
    batch *rows = &self->filling;
    self->text_bytes = 0;
    TRY(column_renew(rows, &self->about->raw, err));
    for (size_t i = 0; i < rows->child_count; i++)
        TRY(column_resize(&rows->children[i], self->batch_rows, err));
    return STATUS_OK;
}

static status hand_over(feed *self, error *err) {
    batch *rows = &self->filling;
    for (size_t i = 0; i < rows->child_count; i++)
        TRY(column_resize(&rows->children[i], rows->length, err));
    TRY(column_status(rows, err));
    pthread_mutex_lock(&self->lock);
    while (self->given - self->taken == AHEAD_BATCHES && !self->stopped)
        pthread_cond_wait(&self->changed, &self->lock);
    bool stopped = self->stopped;
    if (!stopped) {
        batch *slot = &self->ready[self->given++ % AHEAD_BATCHES];
        batch emptied = *slot;
        *slot = *rows;
        *rows = emptied;
    }
    self->offset = self->stream.offset;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return stopped ? FAIL(err, STATUS_CANCELLED, "stopped") : begin_batch(self, err);
}

static status take_text(feed *self, size_t index, const char *text, error *err) {
    const variable *about = &self->about->variables[index];
    column *to = &self->filling.children[index];
    size_t size = text ? strlen(text) : 0;
    if (self->stream.kind == FILE_DTA) {
        const char *stored = self->stream.latest + about->offset_bytes;
        if (self->stream.latest_bytes != self->about->record_bytes)
            return FAIL(err, STATUS_DATA, "its variables do not add up to a row");
        if (about->type == READSTAT_TYPE_STRING_REF && !text && load_64(stored))
            return FAIL(err, STATUS_DATA, "binary long strings (strL) are not supported");
        /* ReadStat drops the spaces at its end, which in Stata belong to the value. */
        if (about->type == READSTAT_TYPE_STRING)
            size = strnlen(text = stored, about->width_bytes);
    }
    if (self->stream.kind == FILE_SAV && size > SEGMENT_BYTES && size < about->width_bytes &&
        size + SEGMENT_MARGIN_BYTES / 2 > about->width_bytes)
        job_note(
            self->stream.job,
            "text in column '%s' nearly fills its width, where ReadStat may lose the last bytes",
            to->field->name);
    buffer_append(&to->values, text, size);
    column_offsets(to)[self->filling.length + 1] = (int32_t)to->values.size;
    self->text_bytes += size;
    return STATUS_OK;
}

static status end_row(feed *self, error *err) {
    self->seen_rows++;
    self->deleted_rows += self->skips_row;
    self->filling.length += !self->skips_row;
    return self->filling.length == self->batch_rows || self->text_bytes > 4 * BATCH_BYTES
               ? hand_over(self, err)
               : STATUS_OK;
}

static int on_value(int row, readstat_variable_t *from, readstat_value_t value, void *context) {
    (void)row;
    feed *self = context;
    size_t index = (size_t)from->index;
    if (UNLIKELY(index >= self->about->count))
        return stream_answer(&self->stream,
                             FAIL(&self->err, STATUS_DATA, "it has a value without a variable"));
    if (!index)
        self->skips_row = sas_pages_deleted(&self->stream.pages, self->stream.row_in_page++);
    bool declared = from->missingness.missing_ranges_count && !self->keeps_declared &&
                    readstat_value_is_defined_missing(value, from);
    self->saw_declared |= declared;
    column *to = &self->filling.children[index];
    status result = STATUS_OK;
    if (to->field->type == TYPE_FLOAT64)
        ((double *)to->values.data)[self->filling.length] =
            declared ? raw_missing(0) : raw_number(&value);
    else if (!self->skips_row)
        result = take_text(self, index, declared ? " " : readstat_string_value(value), &self->err);
    if (!result && index + 1 == self->about->count)
        result = end_row(self, &self->err);
    return stream_answer(&self->stream, result);
}

static status parse(feed *self, error *err) {
    job *owner = self->stream.job;
    TRY(begin_batch(self, err));
    status result =
        stream_parse(&self->stream, &(readstat_callbacks_t){.value = on_value}, self, err);
    uint64_t found = self->seen_rows + self->stream.hidden_count;
    uint64_t promised = self->about->row_count;
    if (self->stream.outcome || (result && self->stream.code != READSTAT_ERROR_ROW_COUNT_MISMATCH))
        return result;
    if (self->about->count && found != promised && promised != SIZE_UNKNOWN)
        return FAIL(err, STATUS_DATA,
                    "it is cut short or damaged: it has %" PRIu64 " of %" PRIu64 " rows", found,
                    promised);
    uint64_t deleted = self->deleted_rows + self->stream.hidden_count;
    if (deleted)
        job_note(owner, "left out %" PRIu64 " row%s that SAS marks as deleted", deleted,
                 plural(deleted));
    if (self->saw_declared)
        job_note(owner,
                 "values that the file declares to be missing are null; --user-missing keeps them");
    return self->filling.length ? hand_over(self, err) : STATUS_OK;
}

static void *run_thread(void *context) {
    feed *self = context;
    memory_charge(&self->stream.job->budget);
    self->outcome = parse(self, &self->err);
    pthread_mutex_lock(&self->lock);
    self->ended = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

status feed_open(const dictionary *about, feed **out, error *err) {
    feed *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->about = about;
    self->stream = about->stream;
    self->keeps_declared = option_flag(about->asked, "user-missing", false);
    self->batch_rows = dictionary_batch_rows(about);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    errno = pthread_create(&self->thread, NULL, run_thread, self);
    self->started = !errno;
    return self->started ? STATUS_OK : FAIL_SYSTEM(err, "cannot start a thread");
}

/* The thread sees a cancellation whenever it reads, so this wait needs no clock. */
status feed_next(feed *self, batch *to, double *progress, error *err) {
    TRY(column_renew(to, &self->about->raw, err));
    pthread_mutex_lock(&self->lock);
    while (self->given == self->taken && !self->ended)
        pthread_cond_wait(&self->changed, &self->lock);
    if (self->given > self->taken)
        column_swap(to, &self->ready[self->taken++ % AHEAD_BATCHES]);
    *progress = (double)self->offset / (double)self->stream.input->size_bytes;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (to->length || !self->outcome)
        return STATUS_OK;
    *err = self->err;
    return self->outcome;
}

void feed_close(feed *self) {
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopped = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (self->started)
        pthread_join(self->thread, NULL);
    column_release(&self->filling);
    for (size_t i = 0; i < AHEAD_BATCHES; i++)
        column_release(&self->ready[i]);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    memory_free(self);
}
