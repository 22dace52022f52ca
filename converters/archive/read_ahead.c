#include "converters/archive/read_ahead.h"

#define STRETCH_BYTES (512 * KIB)
/* Past the samples that readers take before they start over. */
#define LONG_BYTES (2 * MIB)
#define LEAST_MEMORY_BYTES (64 * MIB)

static void stop(read_ahead *self) {
    if (self->crew)
        crew_withdraw(self->crew, &self->errand);
    crew_free(self->crew);
    self->crew = NULL;
    buffer_release(&self->filling);
    buffer_release(&self->ready);
    self->used_bytes = 0;
    self->has_ended = false;
}

status read_ahead_start(read_ahead *self, const job *owner, const packed_range *packed,
                        error *err) {
    stop(self);
    return decoding_start(&self->stream, owner, packed, err);
}

static status fill(errand *base, error *err) {
    read_ahead *self = (read_ahead *)base;
    return decoding_read(&self->stream, self->filling.data, STRETCH_BYTES, &self->filling.size,
                         err);
}

/* A pipe could keep the thread waiting for bytes that nobody wants any more. */
static bool is_worth_a_thread(const decoding *stream) {
    return stream->plain_bytes >= LONG_BYTES && stream->packed.input->random_access &&
           stream->owner->threads > 1 && stream->owner->memory_bytes >= LEAST_MEMORY_BYTES;
}

static status begin(read_ahead *self, error *err) {
    if (!buffer_reserve(&self->filling, STRETCH_BYTES) ||
        !buffer_reserve(&self->ready, STRETCH_BYTES) ||
        !(self->crew = crew_new((job *)self->stream.owner, 1)))
        return FAIL_MEMORY(err);
    self->errand.run = fill;
    crew_send(self->crew, &self->errand);
    return STATUS_OK;
}

static void take_stretch(read_ahead *self) {
    status result = crew_wait(self->crew, &self->errand, &(error){0});
    buffer_swap(&self->ready, &self->filling);
    self->used_bytes = 0;
    self->has_ended = result || self->ready.size < STRETCH_BYTES;
    if (!self->has_ended)
        crew_send(self->crew, &self->errand);
}

status read_ahead_read(read_ahead *self, char *to, size_t size, size_t *got, error *err) {
    if (!self->crew && !is_worth_a_thread(&self->stream))
        return decoding_read(&self->stream, to, size, got, err);
    *got = 0;
    if (!self->crew)
        TRY(begin(self, err));
    for (size_t part; *got < size; *got += part, self->used_bytes += part) {
        if (self->used_bytes == self->ready.size && self->has_ended)
            return crew_wait(self->crew, &self->errand, err);
        if (self->used_bytes == self->ready.size)
            take_stretch(self);
        part = SMALLER(size - *got, self->ready.size - self->used_bytes);
        memcpy(to + *got, self->ready.data + self->used_bytes, part);
    }
    return STATUS_OK;
}

void read_ahead_release(read_ahead *self) {
    stop(self);
    decoding_release(&self->stream);
}
