#include "converters/archive/block_output.h"

#include "core/workers.h"

#define LIMIT_BLOCK_BYTES (16 * MIB)

typedef struct block_slot {
    void *state;
    buffer packed;
} block_slot;

static status compress_block(void *context, size_t index, size_t thread, error *err) {
    (void)thread;
    const block_output *self = context;
    block_slot *slot = &self->slots[index];
    size_t start = index * self->settings.block_bytes;
    size_t size = SMALLER(self->plain.size - start, self->settings.block_bytes);
    slot->packed.size = 0;
    return self->encoder->compress(&slot->state, &self->settings, self->plain.data + start, size,
                                   &slot->packed)
               ? STATUS_OK
               : FAIL_MEMORY(err);
}

/* Even no bytes at all make one block, since an empty file is not valid compressed data. */
static status flush_blocks(block_output *self, error *err) {
    size_t block_bytes = self->settings.block_bytes;
    size_t count = LARGER((self->plain.size + block_bytes - 1) / block_bytes, (size_t)!self->begun);
    if (!buffer_reserve(&self->plain, 0))
        return FAIL_MEMORY(err);
    TRY(workers_each(self->owner->workers, count, compress_block, self, err));
    if (self->frame && !self->begun)
        TRY(self->frame->begin(self, err));
    self->begun = true;
    self->plain.size = 0;
    for (size_t i = 0; i < count; i++)
        TRY(output_write_buffer(self->inner, &self->slots[i].packed, err));
    return STATUS_OK;
}

static status write_blocks(output *base, const char *data, size_t size, error *err) {
    block_output *self = (block_output *)base;
    size_t full_bytes = self->slot_count * self->settings.block_bytes;
    if (self->frame)
        self->checksum = self->frame->checksum(self->checksum, data, size);
    for (size_t done = 0, part; done < size; done += part) {
        part = SMALLER(size - done, full_bytes - self->plain.size);
        buffer_append(&self->plain, data + done, part);
        TRY(buffer_status(&self->plain, err));
        if (self->plain.size == full_bytes)
            TRY(flush_blocks(self, err));
    }
    return STATUS_OK;
}

static status finish_blocks(output *base, error *err) {
    block_output *self = (block_output *)base;
    TRY(flush_blocks(self, err));
    return self->frame ? self->frame->end(self, err) : STATUS_OK;
}

static void close_blocks(output *base) {
    block_output *self = (block_output *)base;
    for (size_t i = 0; i < self->slot_count; i++) {
        if (self->slots[i].state)
            self->encoder->release(self->slots[i].state);
        buffer_release(&self->slots[i].packed);
    }
    buffer_release(&self->plain);
    memory_free(self->slots);
    memory_free(self);
}

/* Two blocks a thread even out their speeds, if a quarter of the memory holds them. Half of it is
 * taken only to keep threads from idling. */
static size_t count_slots(const job *owner, const block_settings *settings) {
    size_t fitting = owner->memory_bytes / 2 / (settings->state_bytes + 2 * settings->block_bytes);
    if (owner->threads > 1 && fitting >= 4 * owner->threads)
        return 2 * owner->threads;
    return LARGER(SMALLER(fitting, owner->threads), 1);
}

status block_output_open(job *owner, const options *given, const encoder_ops *encoder,
                         const frame_ops *frame, output *inner, output **out, error *err) {
    static const output_ops ops = {write_blocks, finish_blocks, close_blocks};
    uint64_t level = (uint64_t)encoder->default_level;
    level = given ? option_number(given, "compression-level", level) : level;
    if (level < 1 || level > (uint64_t)encoder->highest_level)
        return FAIL(err, STATUS_USAGE, "the compression levels of %s are 1 to %d", encoder->name,
                    encoder->highest_level);
    block_settings settings = {(int)level, SMALLER(owner->memory_bytes / 64, LIMIT_BLOCK_BYTES)};
    encoder->plan(&settings);
    size_t slot_count = count_slots(owner, &settings);
    block_output *self = memory_new(1, frame ? frame->output_size : sizeof *self);
    block_slot *slots = memory_new(slot_count, sizeof *slots);
    if (!self || !slots) {
        memory_free(self);
        memory_free(slots);
        return FAIL_MEMORY(err);
    }
    *self = (block_output){
        {&ops}, owner, inner, encoder, frame, settings, .slot_count = slot_count, .slots = slots};
    *out = &self->base;
    return STATUS_OK;
}
