#include "converters/archive/unpacked_input.h"

#define FIRST_WINDOW_BYTES MIB

void unpacked_input_init(unpacked_input *self, const input_ops *ops, const job *owner,
                         packed_range packed) {
    *self =
        (unpacked_input){{ops, SIZE_UNKNOWN}, owner, packed, .window_bytes = FIRST_WINDOW_BYTES};
    self->base.origin = input_origin(packed.input);
}

static status start_over(unpacked_input *self, error *err) {
    self->unpacked_bytes = 0;
    if (!buffer_resize(&self->window, self->window_bytes))
        return FAIL_MEMORY(err);
    TRY(read_ahead_start(&self->ahead, self->owner, &self->packed, err));
    self->started = true;
    return STATUS_OK;
}

/* How many of the `size` bytes from `offset` on lie before the end of the ring. */
static size_t unbroken_size(const unpacked_input *self, uint64_t offset, uint64_t size) {
    return (size_t)SMALLER(size, self->window.size - offset % self->window.size);
}

static char *ring_at(const unpacked_input *self, uint64_t offset) {
    return self->window.data + offset % self->window.size;
}

static status unpack(unpacked_input *self, char *to, size_t size, size_t *got, error *err) {
    status result = read_ahead_read(&self->ahead, to, size, got, err);
    if (result == STATUS_DATA && !self->ahead.stream.member_count)
        error_hint(err, "If it is not compressed, read it with --from-compression none.");
    /* A failed decoder cannot go on. */
    self->started = !result;
    self->unpacked_bytes += *got;
    if (!result && *got < size)
        self->base.size_bytes = self->unpacked_bytes;
    return result;
}

static void remember(unpacked_input *self, const char *end, size_t size) {
    for (size_t left = SMALLER(size, self->window.size), part; left; left -= part) {
        part = unbroken_size(self, self->unpacked_bytes - left, left);
        memcpy(ring_at(self, self->unpacked_bytes - left), end - left, part);
    }
}

status unpacked_input_read(input *base, uint64_t offset, char *to, size_t size, size_t *got,
                           error *err) {
    unpacked_input *self = (unpacked_input *)base;
    uint64_t back_bytes = self->unpacked_bytes - SMALLER(offset, self->unpacked_bytes);
    bool forgotten = back_bytes > self->window.size;
    /* A reader that steps back this far in the midst of the data will do so again. */
    if (forgotten && back_bytes < offset && back_bytes <= self->owner->memory_bytes / 4)
        self->window_bytes = (size_t)SMALLER(2 * back_bytes, self->owner->memory_bytes / 4);
    *got = 0;
    if (forgotten || !self->started)
        TRY(start_over(self, err));
    size_t part;
    while (self->unpacked_bytes < SMALLER(offset, base->size_bytes)) {
        uint64_t at = self->unpacked_bytes;
        size_t wanted = unbroken_size(self, at, offset - at);
        TRY(unpack(self, ring_at(self, at), wanted, &part, err));
        if (part < wanted)
            return STATUS_OK;
    }
    for (; *got < size && offset + *got < self->unpacked_bytes; *got += part) {
        uint64_t at = offset + *got;
        part = unbroken_size(self, at, SMALLER(size - *got, self->unpacked_bytes - at));
        memcpy(to + *got, ring_at(self, at), part);
    }
    TRY(unpack(self, to + *got, size - *got, &part, err));
    *got += part;
    remember(self, to + *got, part);
    return STATUS_OK;
}

void unpacked_input_close(input *base) {
    unpacked_input *self = (unpacked_input *)base;
    read_ahead_release(&self->ahead);
    buffer_release(&self->window);
    memory_free(self);
}

status unpacked_input_open(const job *owner, const decoder_ops *decoder, input *inner, input **out,
                           error *err) {
    static const input_ops ops = {unpacked_input_read, unpacked_input_close};
    unpacked_input *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    unpacked_input_init(self, &ops, owner, (packed_range){decoder, inner, 0, SIZE_UNKNOWN});
    *out = &self->base;
    return STATUS_OK;
}
