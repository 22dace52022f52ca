#include "rules/spill/sorter.h"

#include "rules/spill/merge.h"

#define LARGEST_RUN_BYTES (256 * MIB)

/* One fills while the others are being sorted. */
typedef struct run_slot {
    spill *spill;
    buffer bytes;
    size_t count;
    size_t limit_bytes;
    order order;
    buffer chunk;
    sorted_run result;
    bool busy;
    task_group task;
} run_slot;

void sorter_start(sorter *self, job *owner) {
    sorter_release(self);
    self->spill.job = owner;
}

static status sort_slot(void *context, size_t index, size_t thread, error *err) {
    (void)index;
    (void)thread;
    run_slot *slot = context;
    TRY(order_records(&slot->order, &slot->bytes, slot->count, false, err));
    sorted_run *made = &slot->result;
    TRY(spill_reserve(slot->spill, slot->bytes.size, &made->where, err));
    made->longest_bytes = slot->order.longest_bytes;
    if (slot->count == 1)
        return spill_write(slot->spill, made->where, 0, slot->bytes.data, slot->bytes.size, err);
    size_t enough_bytes = SMALLER(BATCH_BYTES, slot->bytes.size / 4 + 1);
    for (size_t next = 0, at = 0; next < slot->count; at += slot->chunk.size) {
        buffer_reset(&slot->chunk);
        TRY(order_copy(&slot->order, &next, &slot->chunk, enough_bytes, err));
        TRY(spill_write(slot->spill, made->where, at, slot->chunk.data, slot->chunk.size, err));
    }
    return STATUS_OK;
}

static void release_slot(run_slot *slot) {
    buffer_release(&slot->bytes);
    buffer_release(&slot->chunk);
    order_release(&slot->order);
}

static status collect(sorter *self, run_slot *slot, error *err) {
    if (!slot->busy)
        return STATUS_OK;
    slot->busy = false;
    TRY(workers_end(self->spill.job->workers, &slot->task, err));
    buffer_append(&self->runs, &slot->result, sizeof slot->result);
    if (slot->bytes.size > self->most_run_bytes)
        release_slot(slot);
    slot->result = (sorted_run){0};
    slot->bytes.size = 0;
    slot->count = 0;
    return buffer_status(&self->runs, err);
}

static status hand_off(sorter *self, error *err) {
    run_slot *full = &self->slots[self->filling];
    if (full->count) {
        full->spill = &self->spill;
        full->busy = true;
        workers_begin(self->spill.job->workers, &full->task, 1, sort_slot, full);
    }
    self->filling = (self->filling + 1) % self->slot_count;
    return collect(self, &self->slots[self->filling], err);
}

static status await_all(sorter *self, error *err) {
    for (size_t i = 0; i < self->slot_count; i++)
        TRY(hand_off(self, err));
    return STATUS_OK;
}

static status make_slots(sorter *self, error *err) {
    const job *owner = self->spill.job;
    size_t share_bytes = spill_free_bytes(owner) / 3;
    size_t count = owner->threads == 1 ? 1 : owner->threads + 1;
    count = SMALLER(count, share_bytes / MIB + 1);
    if (!(self->slots = memory_new(count, sizeof *self->slots)))
        return FAIL_MEMORY(err);
    self->slot_count = count;
    self->most_run_bytes = SMALLER(share_bytes / count + KIB, LARGEST_RUN_BYTES);
    return STATUS_OK;
}

/* Short runs stay in cache, and long ones keep their number down. */
static size_t run_limit_bytes(const sorter *self) {
    size_t size = SMALLER(LARGE_PAGE_BYTES + self->size_bytes / 16, self->most_run_bytes);
    return size < LARGE_PAGE_BYTES ? size : size / LARGE_PAGE_BYTES * LARGE_PAGE_BYTES;
}

/* How many of the records fit `room_bytes` along with their sorting, and their size. */
static size_t count_fitting(const char *bytes, size_t room_bytes, size_t *size, size_t count) {
    if (*size + count * ORDER_BYTES <= room_bytes)
        return count;
    size_t taken = 0;
    for (*size = 0; *size + record_size(bytes + *size) + (taken + 1) * ORDER_BYTES <= room_bytes;
         taken++)
        *size += record_size(bytes + *size);
    return taken;
}

status sorter_add(sorter *self, const buffer *bytes, size_t count, error *err) {
    TRY(buffer_status(bytes, err));
    if (!self->slots)
        TRY(make_slots(self, err));
    for (size_t at = 0; count;) {
        run_slot *slot = &self->slots[self->filling];
        if (!slot->count)
            slot->limit_bytes = run_limit_bytes(self);
        size_t used_bytes = slot->bytes.size + slot->count * ORDER_BYTES;
        size_t size = bytes->size - at;
        size_t taken =
            count_fitting(bytes->data + at, slot->limit_bytes - used_bytes, &size, count);
        bool is_outsized = !taken && !slot->count;
        if (is_outsized) {
            taken = 1;
            size = record_size(bytes->data + at);
        }
        if (self->size_bytes + size > BATCH_BYTES &&
            !buffer_reserve_large(&slot->bytes, LARGER(slot->limit_bytes, size) + 2 * ORDER_BYTES))
            return FAIL_MEMORY(err);
        buffer_append(&slot->bytes, bytes->data + at, size);
        TRY(buffer_status(&slot->bytes, err));
        slot->count += taken;
        self->size_bytes += size;
        at += size;
        count -= taken;
        if (count || is_outsized)
            TRY(is_outsized ? await_all(self, err) : hand_off(self, err));
    }
    return STATUS_OK;
}

static void release_slots(sorter *self) {
    for (size_t i = 0; i < self->slot_count; i++) {
        if (self->slots[i].busy)
            workers_abandon(self->spill.job->workers, &self->slots[i].task);
        release_slot(&self->slots[i]);
    }
    memory_free(self->slots);
    self->slots = NULL;
    self->slot_count = 0;
    self->filling = 0;
}

/* Several runs on their way to being one. */
typedef struct uniting {
    sorter *to;
    sorted_run made;
    uint64_t written_bytes;
} uniting;

static status unite_work(void *context, void *lane, merged *next, error *err) {
    (void)context;
    buffer_reset(lane);
    return order_copy(&next->order, &(size_t){0}, lane, SIZE_MAX, err);
}

static status unite_turn(void *context, void *lane, merged *next, error *err) {
    (void)next;
    uniting *self = context;
    const buffer *bytes = lane;
    uint64_t at = self->written_bytes;
    self->written_bytes += bytes->size;
    return spill_write(&self->to->spill, self->made.where, at, bytes->data, bytes->size, err);
}

static status unite_runs(const sorter *from, sorter *to, error *err) {
    static const merge_ops ops = {sizeof(buffer), unite_work, unite_turn, merge_release_buffer};
    const sorted_run *runs = (const sorted_run *)from->runs.data;
    size_t count = from->runs.size / sizeof *runs;
    for (size_t first = 0, taken; first < count; first += taken) {
        taken = merge_most_runs(from, first);
        uniting self = {to};
        uint64_t size = 0;
        for (size_t i = first; i < first + taken; i++) {
            size += runs[i].where.size;
            self.made.longest_bytes = LARGER(self.made.longest_bytes, runs[i].longest_bytes);
        }
        TRY(spill_reserve(&to->spill, size, &self.made.where, err));
        sorter some = {.spill = from->spill,
                       .runs = {(char *)(runs + first), taken * sizeof *runs}};
        TRY(merge_each(&some, &ops, &self, err));
        buffer_append(&to->runs, &self.made, sizeof self.made);
    }
    return buffer_status(&to->runs, err);
}

status sorter_settle(sorter *self, sorter_mark *reached, error *err) {
    TRY(await_all(self, err));
    release_slots(self);
    if (self->size_bytes > self->most_run_bytes)
        memory_give_back();
    *reached = (sorter_mark){self->runs.size, self->size_bytes};
    return STATUS_OK;
}

void sorter_rewind(sorter *self, sorter_mark to) {
    release_slots(self);
    self->runs.size = to.runs_bytes;
    self->size_bytes = to.size_bytes;
}

status sorter_finish(sorter *self, error *err) {
    TRY(sorter_settle(self, &(sorter_mark){0}, err));
    while (merge_most_runs(self, 0) < self->runs.size / sizeof(sorted_run)) {
        sorter fewer = {.spill.job = self->spill.job, .size_bytes = self->size_bytes};
        status result = unite_runs(self, &fewer, err);
        sorter_release(self);
        *self = fewer;
        TRY(result);
    }
    return STATUS_OK;
}

void sorter_release(sorter *self) {
    release_slots(self);
    spill_release(&self->spill);
    buffer_release(&self->runs);
    *self = (sorter){0};
}
