#include "converters/codec/decoding.h"

#define CHUNK_BYTES (128 * KIB)
#define STEP_BYTES (16 * MIB)
/* A member starts with this much at hand, so that its magic and usual header are in one piece. */
#define HEADER_BYTES (4 * KIB)
/* Twice what deflate can reach. It holds only past so many times --memory. */
#define LIMIT_EXPANSION 2000
#define FREE_MEMORIES 8

static void release_state(decoding *self) {
    if (self->state && self->packed.decoder->release)
        self->packed.decoder->release(self->state);
    memory_free(self->state);
    self->state = NULL;
}

status decoding_start(decoding *self, const job *owner, const packed_range *packed, error *err) {
    if (packed->decoder != self->packed.decoder)
        release_state(self);
    *self = (decoding){owner, *packed, self->state, self->chunk, .next_offset = packed->start};
    self->chunk.size = 0;
    if (!self->state)
        self->state = memory_new(1, packed->decoder->state_size);
    return self->state && buffer_reserve(&self->chunk, CHUNK_BYTES) ? STATUS_OK : FAIL_MEMORY(err);
}

static size_t bytes_at_hand(const decoding *self) {
    return self->chunk.size - self->used_bytes;
}

/* Afterwards `wanted` bytes are at hand, or all that are left. */
static status refill(decoding *self, size_t wanted, error *err) {
    size_t kept = bytes_at_hand(self);
    size_t size = (size_t)SMALLER(CHUNK_BYTES - kept, self->packed.end - self->next_offset);
    size_t got;
    if (kept >= wanted || !size)
        return STATUS_OK;
    memmove(self->chunk.data, self->chunk.data + self->used_bytes, kept);
    self->used_bytes = 0;
    self->chunk.size = kept;
    TRY(input_read(self->packed.input, self->next_offset, self->chunk.data + kept, size, &got,
                   err));
    self->chunk.size += got;
    self->next_offset += got;
    if (got < size)
        self->packed.end = self->next_offset;
    return STATUS_OK;
}

static status refuse(const decoding *self, status result, error *err) {
    const char *name = self->packed.decoder->name;
    if (result != STATUS_LIMIT)
        return FAIL(err, STATUS_DATA, "its %s data is damaged before offset %llu", name,
                    (unsigned long long)self->next_offset);
    error_set_memory(err);
    return FAIL(err, STATUS_LIMIT, "unpacking its %s data needs more memory than is allowed", name);
}

static status check_magic(const decoding *self, error *err) {
    const decoder_ops *decoder = self->packed.decoder;
    const char *start = self->chunk.data + self->used_bytes;
    size_t size = bytes_at_hand(self);
    if (!decoder->magic || !memcmp(start, decoder->magic, SMALLER(size, strlen(decoder->magic))) ||
        (decoder->skippable && size >= 4 && load_32(start) >> 4 == 0x184D2A5))
        return STATUS_OK;
    if (!self->member_count)
        return FAIL(err, STATUS_DATA, "it does not start as %s data does", decoder->name);
    return FAIL(err, STATUS_DATA, "its %s data ends at offset %llu, but other bytes follow",
                decoder->name, (unsigned long long)(self->next_offset - size));
}

/* Leaves `in_member` false at the end of the data. */
static status start_member(decoding *self, error *err) {
    const decoder_ops *decoder = self->packed.decoder;
    if (self->member_count && !decoder->magic)
        return STATUS_OK;
    TRY(refill(self, HEADER_BYTES, err));
    while (self->member_count && decoder->padded && bytes_at_hand(self) &&
           !self->chunk.data[self->used_bytes]) {
        self->used_bytes++;
        TRY(refill(self, HEADER_BYTES, err));
    }
    if (self->member_count && !bytes_at_hand(self))
        return STATUS_OK;
    TRY(check_magic(self, err));
    status result = decoder->start(self->state, self->packed.argument);
    if (result)
        return refuse(self, result, err);
    self->member_count++;
    self->in_member = true;
    return STATUS_OK;
}

/* The measure is the outermost file, so that layers within layers do not multiply the limit. */
static status check_expansion(const decoding *self, error *err) {
    if (self->plain_bytes / FREE_MEMORIES <= self->owner->memory_bytes)
        return STATUS_OK;
    const input *file = input_origin(self->packed.input);
    uint64_t file_bytes = file->size_bytes == SIZE_UNKNOWN ? file->reached_bytes : file->size_bytes;
    if (self->plain_bytes / LIMIT_EXPANSION <= file_bytes)
        return STATUS_OK;
    error_hint(
        err,
        "If it is meant to, raise --memory: up to %d times that may be unpacked from any file.",
        FREE_MEMORIES);
    return FAIL(err, STATUS_LIMIT, "it unpacks to more than %d times its size", LIMIT_EXPANSION);
}

status decoding_read(decoding *self, char *to, size_t size, size_t *got, error *err) {
    for (*got = 0; *got < size;) {
        TRY(job_check(self->owner, err));
        if (!self->in_member)
            TRY(start_member(self, err));
        if (!self->in_member)
            break;
        TRY(refill(self, 1, err));
        size_t offered = bytes_at_hand(self);
        size_t room = SMALLER(size - *got, STEP_BYTES);
        flow work = {self->chunk.data + self->used_bytes, offered, to + *got, room};
        bool ended = false;
        status result = self->packed.decoder->step(self->state, &work, &ended);
        bool stuck = !ended && work.from_size == offered && work.to_size == room;
        if (!result && stuck && !offered)
            return FAIL(err, STATUS_DATA, "it is cut short: its %s data breaks off at offset %llu",
                        self->packed.decoder->name, (unsigned long long)self->next_offset);
        if (result || stuck)
            return refuse(self, result, err);
        self->used_bytes += offered - work.from_size;
        *got += room - work.to_size;
        self->plain_bytes += room - work.to_size;
        self->in_member = !ended;
        TRY(check_expansion(self, err));
    }
    return STATUS_OK;
}

void decoding_release(decoding *self) {
    release_state(self);
    buffer_release(&self->chunk);
    *self = (decoding){0};
}
