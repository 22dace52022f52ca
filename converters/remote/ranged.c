#include "converters/remote/ranged.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/place.h"

#define LEAST_BLOCK_BYTES (64 * KIB)
#define SMALL_FILE_BYTES (512 * KIB)
/* Fetching a gap of this size costs less than another request. */
#define GAP_BYTES (4 * KIB)
/* Streams that would each get less than this are served through a scratch file instead. */
#define LEAST_SHARE_BYTES (256 * KIB)
/* A reader that has gone straight on for some bytes is taken to go on this many times as far. */
#define AHEAD_FACTOR 4
/* A block that is not read while so many others are fetched was a wrong guess. */
#define STALE_AGE 512

typedef struct block {
    errand errand;
    const range_source *source;
    byte_range range;
    uint64_t streak_bytes; /* read straight on before it */
    uint64_t used_at;
    size_t users;
    bool is_spent; /* read to its end */
    char *bytes;
    struct block *next;
} block;

typedef struct planned_range {
    byte_range range;
    bool was_fetched;
    bool is_saved; /* in the scratch file, at its own offset */
} planned_range;

typedef struct ranged_input {
    input base;
    range_source source;
    pthread_mutex_t lock;
    block *blocks;
    size_t held_bytes;
    size_t limit_bytes;
    size_t block_bytes;
    uint64_t clock; /* counts the fetches */
    buffer plan;    /* in the order of the file */

    /* With many streams, ranges stay large, and wait in a scratch file until all have passed. */
    int scratch;          /* or -1 */
    uint64_t reach_bytes; /* how far the streams lie apart */
    uint64_t passed_offset;
    size_t passed_count; /* of the planned ranges before that */
} ranged_input;

status ranged_refuse_change(error *err) {
    return FAIL(err, STATUS_IO, "it changed while it was being read");
}

static uint64_t end_of(byte_range range) {
    return range.offset + range.size_bytes;
}

static bool covers(byte_range range, uint64_t offset) {
    return offset >= range.offset && offset < end_of(range);
}

static block *find_block(const ranged_input *self, uint64_t offset) {
    block *each = self->blocks;
    while (each && !covers(each->range, offset))
        each = each->next;
    return each;
}

static int compare_to_range(const void *offset, const void *range) {
    uint64_t at = *(const uint64_t *)offset;
    return covers(*(const byte_range *)range, at)     ? 0
           : at < ((const byte_range *)range)->offset ? -1
                                                      : 1;
}

static planned_range *find_planned(const ranged_input *self, uint64_t offset) {
    size_t count = self->plan.size / sizeof(planned_range);
    return count ? bsearch(&offset, self->plan.data, count, sizeof(planned_range), compare_to_range)
                 : NULL;
}

static status fetch_block(errand *base, error *err) {
    block *self = (block *)base;
    return self->source->fetch(self->source, self->range, self->bytes, err);
}

static bool is_wanted(const ranged_input *self, const block *about) {
    return !about->is_spent && self->clock - about->used_at < STALE_AGE;
}

/* If this fails, the range is just fetched again. */
static void save_block(const ranged_input *self, const block *about) {
    byte_range range = about->range;
    planned_range *planned = self->scratch < 0 ? NULL : find_planned(self, range.offset);
    if (planned && !about->errand.result && range.offset >= self->passed_offset &&
        !memcmp(&planned->range, &range, sizeof range))
        planned->is_saved = pwrite(self->scratch, about->bytes, (size_t)range.size_bytes,
                                   (off_t)range.offset) == (ssize_t)range.size_bytes;
}

/* Gives back the room of what lies so far before the offset that no stream needs it. */
static void pass_ranges(ranged_input *self, uint64_t offset) {
    planned_range *all = (planned_range *)self->plan.data;
    for (planned_range *each;
         end_of((each = &all[self->passed_count])->range) + self->reach_bytes < offset;
         self->passed_count++) {
        if (each->is_saved)
            fallocate(self->scratch, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)each->range.offset, (off_t)each->range.size_bytes);
        each->is_saved = false;
        self->passed_offset = end_of(each->range);
    }
}

/* Takes out the block that will be missed least. Only a reader that waits may push out one that is
 * still wanted. */
static block *evict(ranged_input *self, bool is_urgent) {
    block **best = NULL;
    for (block **link = &self->blocks, *each; (each = *link); link = &each->next) {
        bool wanted = is_wanted(self, each);
        bool is_better =
            !best ||
            (wanted == is_wanted(self, *best) ? each->used_at <= (*best)->used_at : !wanted);
        if (is_better && !each->users && (is_urgent || !wanted) &&
            crew_is_done(self->source.site->crew, &each->errand))
            best = link;
    }
    block *taken = best ? *best : NULL;
    if (taken) {
        save_block(self, taken);
        *best = taken->next;
        self->held_bytes -= (size_t)taken->range.size_bytes;
    }
    return taken;
}

static void block_free(block *self) {
    if (self)
        memory_free(self->bytes);
    memory_free(self);
}

/* A block of the same size is used again, since fresh pages cost as much as filling them. */
static block *make_block(ranged_input *self, size_t size, bool is_urgent) {
    const budget *funds = &self->source.site->job->budget;
    bool is_tight = funds->used_bytes + size > funds->limit_bytes / 4 * 3;
    while (is_tight || self->held_bytes + size > self->limit_bytes) {
        block *old = evict(self, is_urgent);
        if (old && old->range.size_bytes == size)
            return old;
        if (!old && !is_urgent)
            return NULL;
        if (!old)
            break;
        is_tight &= old->range.size_bytes < size;
        block_free(old);
    }
    block *made = memory_new(1, sizeof *made);
    if (made && (made->bytes = memory_resize(NULL, size, 1)))
        return made;
    memory_free(made);
    return NULL;
}

/* Starts to fetch the range, or as much of it as lies before the end and the next block. */
static block *start_block(ranged_input *self, byte_range range, uint64_t streak_bytes,
                          bool is_urgent) {
    uint64_t end = SMALLER(end_of(range), self->base.size_bytes);
    for (const block *each = self->blocks; each; each = each->next)
        if (each->range.offset > range.offset)
            end = SMALLER(end, each->range.offset);
    range.size_bytes = end - range.offset;
    block *made = make_block(self, (size_t)range.size_bytes, is_urgent);
    if (!made)
        return NULL;
    *made = (block){{fetch_block},        &self->source,       range, streak_bytes, ++self->clock,
                    .bytes = made->bytes, .next = self->blocks};
    self->blocks = made;
    self->held_bytes += (size_t)range.size_bytes;
    crew_send(self->source.site->crew, &made->errand);
    return made;
}

static uint64_t guess_size(const ranged_input *self, uint64_t bytes) {
    return LARGER(SMALLER(bytes, self->block_bytes), LEAST_BLOCK_BYTES);
}

static block *demand_block(ranged_input *self, uint64_t offset, size_t size) {
    planned_range *planned = find_planned(self, offset);
    if (planned) {
        /* The columns of one small range may be read in any order. */
        uint64_t start =
            find_block(self, planned->range.offset) || (planned->was_fetched && self->scratch < 0)
                ? offset
                : planned->range.offset;
        planned->was_fetched = true;
        block *made =
            start_block(self, (byte_range){start, end_of(planned->range) - start}, 0, true);
        if (!made || covers(made->range, offset))
            return made;
        return start_block(self, (byte_range){offset, end_of(planned->range) - offset}, 0, true);
    }
    const block *before = offset ? find_block(self, offset - 1) : NULL;
    uint64_t streak_bytes = before ? before->streak_bytes + before->range.size_bytes : 0;
    /* Who looks at the end of a file wants its footer next. */
    if (!before && self->base.size_bytes - offset < LEAST_BLOCK_BYTES) {
        uint64_t start = self->base.size_bytes - SMALLER(self->base.size_bytes, LEAST_BLOCK_BYTES);
        for (const block *each = self->blocks; each; each = each->next)
            start = each->range.offset < offset ? LARGER(start, end_of(each->range)) : start;
        offset = start;
    }
    return start_block(
        self, (byte_range){offset, guess_size(self, LARGER(size, AHEAD_FACTOR * streak_bytes))},
        streak_bytes, true);
}

static void follow_plan(ranged_input *self, planned_range *here) {
    const planned_range *end = (const planned_range *)(self->plan.data + self->plan.size);
    size_t depth = SMALLER(crew_size(self->source.site->crew), (size_t)(end - here - 1));
    for (planned_range *next = here + 1; next <= here + depth; next++) {
        if (next->was_fetched || find_block(self, next->range.offset))
            continue;
        /* Half of the room is kept for the next range of each other stream. */
        size_t wanted_bytes = 0;
        for (const block *each = self->blocks; next > here + 1 && each; each = each->next)
            wanted_bytes += is_wanted(self, each) ? (size_t)each->range.size_bytes : 0;
        if (wanted_bytes > self->limit_bytes / 2 || !start_block(self, next->range, 0, false))
            return;
        next->was_fetched = true;
    }
}

static void fetch_ahead(ranged_input *self, const block *here) {
    planned_range *planned = find_planned(self, here->range.offset);
    if (planned)
        follow_plan(self, planned);
    if (self->plan.size)
        return;
    uint64_t stop =
        SMALLER(end_of(here->range) + AHEAD_FACTOR * here->streak_bytes, self->base.size_bytes);
    for (const block *last = here; last && end_of(last->range) < stop;) {
        uint64_t at = end_of(last->range);
        uint64_t streak_bytes = last->streak_bytes + last->range.size_bytes;
        block *next = find_block(self, at);
        if (next)
            next->is_spent = false;
        last = next ? next
                    : start_block(self, (byte_range){at, guess_size(self, streak_bytes)},
                                  streak_bytes, false);
    }
}

static bool read_saved(ranged_input *self, uint64_t offset, char *to, size_t size, size_t *got) {
    planned_range *planned = self->scratch < 0 ? NULL : find_planned(self, offset);
    if (planned)
        pass_ranges(self, offset);
    if (!planned || !planned->is_saved)
        return false;
    follow_plan(self, planned);
    *got = (size_t)SMALLER(size, end_of(planned->range) - offset);
    return pread(self->scratch, to, *got, (off_t)offset) == (ssize_t)*got;
}

static status read_from_block(ranged_input *self, uint64_t offset, char *to, size_t size,
                              size_t *got, error *err) {
    pthread_mutex_lock(&self->lock);
    if (read_saved(self, offset, to, size, got)) {
        pthread_mutex_unlock(&self->lock);
        return STATUS_OK;
    }
    block *found = find_block(self, offset);
    if (!found)
        found = demand_block(self, offset, size);
    if (found) {
        found->users++;
        found->used_at = self->clock;
        fetch_ahead(self, found);
    }
    pthread_mutex_unlock(&self->lock);
    if (!found)
        return FAIL_MEMORY(err);
    status result = crew_wait(self->source.site->crew, &found->errand, err);
    *got = (size_t)SMALLER(size, end_of(found->range) - offset);
    if (!result)
        memcpy(to, found->bytes + (offset - found->range.offset), *got);
    pthread_mutex_lock(&self->lock);
    found->users--;
    found->is_spent |= self->scratch >= 0 || offset + *got == end_of(found->range);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static status ranged_read(input *base, uint64_t offset, char *to, size_t size, size_t *got,
                          error *err) {
    size = (size_t)SMALLER(size, base->size_bytes - SMALLER(offset, base->size_bytes));
    for (size_t done = 0, more; done < size; done += more)
        TRY(read_from_block((ranged_input *)base, offset + done, to + done, size - done, &more,
                            err));
    *got = size;
    return STATUS_OK;
}

static int compare_offsets(const void *a, const void *b) {
    uint64_t first = ((const byte_range *)a)->offset;
    uint64_t second = ((const byte_range *)b)->offset;
    return (first > second) - (first < second);
}

/* Cuts a large range, and joins a small one to the one before if that is near. */
static void plan_range(buffer *plan, byte_range range, size_t most_bytes) {
    planned_range *last = plan->size ? (planned_range *)(plan->data + plan->size) - 1 : NULL;
    uint64_t end = end_of(range);
    uint64_t start = last ? LARGER(range.offset, end_of(last->range)) : range.offset;
    if (last && start < end && start - end_of(last->range) <= GAP_BYTES &&
        end - last->range.offset <= most_bytes) {
        last->range.size_bytes = end - last->range.offset;
        return;
    }
    for (; start < end && !plan->failed; start += most_bytes)
        buffer_append(plan, &(planned_range){{start, SMALLER(end - start, most_bytes)}},
                      sizeof(planned_range));
}

/* The ranges come a round at a time, one for each stream, and streams may be a round apart. */
static uint64_t measure_reach(const byte_range *ranges, size_t count, size_t streams) {
    uint64_t widest = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t first = ranges[i - i % streams].offset;
        widest = LARGER(widest, end_of(ranges[i]) - SMALLER(first, ranges[i].offset));
    }
    return 2 * widest;
}

static void ranged_expect(input *base, const byte_range *ranges, size_t count, size_t streams) {
    ranged_input *self = (ranged_input *)base;
    byte_range *sorted = count ? memory_new(count, sizeof *sorted) : NULL;
    if (!sorted)
        return;
    qsort(memcpy(sorted, ranges, count * sizeof *sorted), count, sizeof *sorted, compare_offsets);
    /* Each stream should have room for the range that it reads and for its next. */
    size_t most_bytes = (size_t)guess_size(self, self->limit_bytes / (2 * streams + 2));
    pthread_mutex_lock(&self->lock);
    if (most_bytes < SMALLER(LEAST_SHARE_BYTES, self->block_bytes) &&
        self->base.size_bytes > SMALL_FILE_BYTES &&
        (self->scratch >= 0 || !scratch_open(&self->scratch, &(error){0})))
        most_bytes = self->block_bytes;
    self->reach_bytes = measure_reach(ranges, count, streams);
    self->passed_offset = self->passed_count = 0;
    buffer_release(&self->plan);
    for (size_t i = 0; i < count; i++)
        plan_range(&self->plan, sorted[i], most_bytes);
    pthread_mutex_unlock(&self->lock);
    memory_free(sorted);
}

static void ranged_close(input *base) {
    ranged_input *self = (ranged_input *)base;
    for (block *each = self->blocks, *next; each; each = next) {
        next = each->next;
        crew_withdraw(self->source.site->crew, &each->errand);
        block_free(each);
    }
    if (self->scratch >= 0)
        close(self->scratch);
    if (self->source.close)
        self->source.close(&self->source);
    buffer_release(&self->plan);
    memory_free((char *)self->source.file.path);
    memory_free(self);
}

status ranged_open(range_source source, input **out, error *err) {
    static const input_ops ops = {ranged_read, ranged_close, ranged_expect};
    ranged_input *self = memory_new(1, sizeof *self);
    char *path = memory_copy_text(source.file.path);
    if (!self || !path) {
        if (source.close)
            source.close(&source);
        memory_free(self);
        memory_free(path);
        return FAIL_MEMORY(err);
    }
    source.file.path = path;
    uint64_t size_bytes = source.file.size_bytes;
    size_t limit_bytes = SMALLER(source.site->job->memory_bytes / 8, 1024 * MIB);
    *self = (ranged_input){
        {&ops, size_bytes, true},
        source,
        PTHREAD_MUTEX_INITIALIZER,
        .limit_bytes = limit_bytes,
        .scratch = -1,
        .block_bytes = SMALLER(limit_bytes / LARGER(crew_size(source.site->crew), 4), 16 * MIB)};
    if (size_bytes && size_bytes <= SMALL_FILE_BYTES)
        start_block(self, (byte_range){0, size_bytes}, 0, false);
    *out = &self->base;
    return STATUS_OK;
}
