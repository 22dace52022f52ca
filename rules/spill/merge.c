#include "rules/spill/merge.h"

#define LEAST_WINDOW_BYTES (16 * KIB)
#define SLICE_BYTES (4 * KIB)

/* The part of a run that is in memory. */
typedef struct run_window {
    parcel where;
    uint64_t read_bytes;
    buffer bytes;
    buffer starts; /* uint32, for each whole record and for the end of the last */
    size_t next;
    size_t count;
    size_t cut; /* where the piece in the making would end */
} run_window;

static size_t share_bytes(const sorter *from) {
    return spill_free_bytes(from->spill.job) / 4;
}

size_t merge_most_runs(const sorter *from, size_t first) {
    const sorted_run *runs = (const sorted_run *)from->runs.data + first;
    size_t count = from->runs.size / sizeof *runs - first;
    size_t room_bytes = share_bytes(from);
    for (size_t i = 0, needed_bytes = 0; i < count; i++) {
        needed_bytes += 2 * (LEAST_WINDOW_BYTES + runs[i].longest_bytes);
        if (i >= 2 && needed_bytes > room_bytes)
            return i;
    }
    return count;
}

status merge_open(merge *self, const sorter *from, error *err) {
    size_t count = from->runs.size / sizeof(sorted_run);
    size_t window_bytes = share_bytes(from) / 2 / LARGER(count, 1);
    size_t most_piece_bytes = from->spill.job->memory_bytes / 128;
    *self = (merge){
        .from = from,
        .windows = memory_new(count, sizeof *self->windows),
        .window_bytes = LARGER(LEAST_WINDOW_BYTES, SMALLER(window_bytes, BATCH_BYTES / 2)),
        .piece_bytes = SMALLER(LARGER(BATCH_BYTES, count * SLICE_BYTES), most_piece_bytes),
        .step = 16,
    };
    if (!self->windows)
        return FAIL_MEMORY(err);
    self->count = count;
    for (size_t i = 0; i < count; i++)
        self->windows[i].where = ((const sorted_run *)from->runs.data)[i].where;
    return STATUS_OK;
}

void merge_close(merge *self) {
    for (size_t i = 0; i < self->count; i++) {
        buffer_release(&self->windows[i].bytes);
        buffer_release(&self->windows[i].starts);
    }
    memory_free(self->windows);
    buffer_release(&self->open_key);
    *self = (merge){0};
}

static size_t start_of(const run_window *window, size_t index) {
    return window->starts.size ? ((const uint32_t *)window->starts.data)[index] : 0;
}

static const char *record_of(const run_window *window, size_t index) {
    return window->bytes.data + start_of(window, index);
}

static bool has_unread(const run_window *window) {
    return window->read_bytes < window->where.size;
}

static status read_up_to(const merge *self, run_window *window, size_t size, error *err) {
    size_t wanted = size - SMALLER(size, window->bytes.size);
    wanted = (size_t)SMALLER(wanted, window->where.size - window->read_bytes);
    uint64_t at = window->read_bytes;
    window->read_bytes += wanted;
    return spill_read(&self->from->spill, window->where, at, wanted, &window->bytes, err);
}

/* Afterwards the window has a record, unless its run has ended. */
static status refill(const merge *self, run_window *window, error *err) {
    size_t used = start_of(window, window->next);
    if (!has_unread(window) ||
        (window->next < window->count && window->bytes.size - used > self->window_bytes / 4))
        return STATUS_OK;
    window->bytes.size -= used;
    if (used)
        memmove(window->bytes.data, window->bytes.data + used, window->bytes.size);
    TRY(read_up_to(self, window, self->window_bytes, err));
    TRY(read_up_to(self, window, record_size(window->bytes.data), err));
    const char *bytes = window->bytes.data;
    size_t size = window->bytes.size;
    size_t most = SMALLER(size, self->window_bytes) / RECORD_HEAD_BYTES + 2;
    if (!buffer_resize(&window->starts, most * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    uint32_t *starts = (uint32_t *)window->starts.data;
    size_t count = 0;
    for (size_t at = 0;; at += record_size(bytes + at), count++) {
        starts[count] = (uint32_t)at;
        if (size - at < RECORD_HEAD_BYTES || size - at < record_size(bytes + at))
            break;
    }
    window->next = 0;
    window->count = count;
    return STATUS_OK;
}

/* The first record before `end` whose key is at least that of `bound`, or with `past` above it. */
static size_t search(const run_window *window, size_t end, const char *bound, bool past) {
    size_t low = window->next;
    while (low < end) {
        size_t middle = low + (end - low) / 2;
        if (record_compare(record_of(window, middle), bound) < (int)past)
            low = middle + 1;
        else
            end = middle;
    }
    return low;
}

static void take(run_window *window, size_t end, merged *to) {
    if (end == window->next)
        return;
    buffer_append(&to->bytes, record_of(window, window->next),
                  start_of(window, end) - start_of(window, window->next));
    to->count += end - window->next;
    to->slice_count++;
    window->next = end;
}

/* The least key that any run has `step` records on, or at the end of its window. Nothing below it
 * is still unread. NULL if all that is left is nearer than that. */
static const char *find_bound(const merge *self) {
    const char *bound = NULL;
    for (const run_window *each = self->windows; each < self->windows + self->count; each++) {
        size_t at = each->next + self->step;
        if (at >= each->count && !has_unread(each))
            continue;
        const char *mine = record_of(each, SMALLER(at, each->count - 1));
        if (!bound || record_compare(mine, bound) < 0)
            bound = mine;
    }
    return bound;
}

static size_t cut_below(merge *self, const char *bound) {
    size_t size = 0;
    for (run_window *each = self->windows; each < self->windows + self->count; each++) {
        size_t end = SMALLER(each->next + self->step, each->count);
        /* Most of this is about to be copied, and the search need not wait for each line. */
        for (size_t at = start_of(each, each->next), last = start_of(each, end); at < last;
             at += 64)
            __builtin_prefetch(each->bytes.data + at);
        each->cut = bound ? search(each, end, bound, false) : end;
        size += start_of(each, each->cut) - start_of(each, each->next);
    }
    return size;
}

/* Takes the records of the open key run by run, which is their order. */
static status take_open_key(merge *self, merged *to, error *err) {
    while (self->open_run < self->count && !to->goes_on) {
        run_window *window = &self->windows[self->open_run];
        TRY(refill(self, window, err));
        size_t end = search(window, window->count, self->open_key.data, true);
        if (end == window->next)
            self->open_run++;
        else if (to->bytes.size >= self->piece_bytes || to->bytes.failed)
            to->goes_on = true;
        else
            take(window, end, to);
    }
    if (!to->goes_on)
        buffer_reset(&self->open_key);
    to->slice_count = 1;
    return STATUS_OK;
}

static status take_keys(merge *self, merged *to, error *err) {
    while (to->bytes.size < self->piece_bytes / 2 && !to->bytes.failed) {
        for (size_t i = 0; i < self->count; i++)
            TRY(refill(self, &self->windows[i], err));
        const char *bound = find_bound(self);
        size_t size = cut_below(self, bound);
        if (size > self->piece_bytes * 3 / 2 && self->step) {
            self->step = self->step * self->piece_bytes / size;
            continue;
        }
        if (size < self->piece_bytes * 3 / 4 && self->step < self->window_bytes / RECORD_HEAD_BYTES)
            self->step += (size < self->piece_bytes / 2 ? self->step : self->step / 4) + 1;
        if (!size && (!bound || to->count))
            break;
        if (!size) {
            buffer_append(&self->open_key, bound, RECORD_HEAD_BYTES + record_key_size(bound));
            TRY(buffer_status(&self->open_key, err));
            self->open_run = 0;
            return take_open_key(self, to, err);
        }
        for (size_t i = 0; i < self->count; i++)
            take(&self->windows[i], self->windows[i].cut, to);
    }
    return STATUS_OK;
}

status merge_claim(merge *self, merged *next, piece *about, error *err) {
    buffer_reset(&next->bytes);
    next->count = 0;
    next->slice_count = 0;
    next->goes_on = false;
    next->resumes = self->open_key.size > 0;
    TRY(next->resumes ? take_open_key(self, next, err) : take_keys(self, next, err));
    self->taken_bytes += next->bytes.size;
    about->claim = (claim){.ended = !next->count,
                           .last = self->taken_bytes == self->from->size_bytes,
                           .weight_bytes = 2 * next->bytes.size};
    about->progress = (double)self->taken_bytes / (double)LARGER(self->from->size_bytes, 1);
    return buffer_status(&next->bytes, err);
}

status merged_sort(merged *self, error *err) {
    return order_records(&self->order, &self->bytes, self->count, self->slice_count == 1, err);
}

const char **merged_cursors(merged *self) {
    const char **cursors = self->order.records;
    for (size_t i = 0, count = self->count; i < count; i++)
        cursors[i] = record_values(cursors[i]);
    return cursors;
}

void merged_release(merged *self) {
    order_release(&self->order);
    buffer_release(&self->bytes);
}

void merge_release_buffer(void *lane) {
    buffer_release(lane);
}

typedef struct merging {
    merge merge;
    const merge_ops *ops;
    void *context;
    merged *pieces;
    char *lanes;
} merging;

static status merging_claim(void *context, size_t lane, claim *claimed, error *err) {
    merging *self = context;
    piece about = {0};
    TRY(merge_claim(&self->merge, &self->pieces[lane], &about, err));
    *claimed = about.claim;
    return STATUS_OK;
}

static status merging_work(void *context, size_t lane, error *err) {
    const merging *self = context;
    TRY(merged_sort(&self->pieces[lane], err));
    if (!self->ops->work)
        return STATUS_OK;
    return self->ops->work(self->context, self->lanes + lane * self->ops->lane_size,
                           &self->pieces[lane], err);
}

static status merging_turn(void *context, size_t lane, status outcome, error *err) {
    const merging *self = context;
    TRY(outcome);
    return self->ops->turn(self->context, self->lanes + lane * self->ops->lane_size,
                           &self->pieces[lane], err);
}

status merge_each(const sorter *from, const merge_ops *ops, void *context, error *err) {
    static const pipeline_ops steps = {merging_claim, merging_work, merging_turn};
    job *owner = from->spill.job;
    size_t lane_count = pipeline_lane_count(owner);
    merging self = {.ops = ops,
                    .context = context,
                    .pieces = memory_new(lane_count, sizeof(merged)),
                    .lanes = memory_new(lane_count, ops->lane_size)};
    bool has_lanes = self.pieces && self.lanes;
    status result = has_lanes ? merge_open(&self.merge, from, err) : FAIL_MEMORY(err);
    if (!result)
        result = pipeline_run(owner->workers, &steps, &self, err);
    for (size_t i = 0; has_lanes && i < lane_count; i++) {
        merged_release(&self.pieces[i]);
        if (ops->release)
            ops->release(self.lanes + i * ops->lane_size);
    }
    merge_close(&self.merge);
    memory_free(self.pieces);
    memory_free(self.lanes);
    return result;
}
