#include "converters/files/shard.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "converters/files/remote_tree.h"
#include "converters/folder/paths.h"

#define NAME_START "part-"
/* No format tells beforehand how large rows will be, so a file that comes out too large, or less
 * than LEAST_FILL of the limit, is written again with as many rows as should make AIMED_FILL. */
#define AIMED_FILL 0.95
#define LEAST_FILL 0.75
#define MOST_GROWTHS 3
#define TRIAL_BYTES (4 * MIB)

void shard_name_file(buffer *to, const stack *made_of, uint64_t number, const char *tag) {
    /* The x keeps the names in order past five digits. */
    if (number == NO_NUMBER)
        buffer_append_text(to, PLACEHOLDER);
    else
        buffer_format(to, number < 100000 ? NAME_START "%05" PRIu64 : NAME_START "x%012" PRIu64,
                      number);
    if (tag)
        buffer_format(to, "-%s", tag);
    for (size_t i = 0; i < made_of->count; i++) {
        const char *endings = made_of->nodes[i]->extensions;
        buffer_format(to, ".%.*s", (int)strcspn(endings, " "), endings);
    }
}

uint64_t shard_number_after(const char *name) {
    if (!starts_with(name, NAME_START))
        return 0;
    name += strlen(NAME_START);
    name += *name == 'x';
    size_t digits = strspn(name, "0123456789");
    return digits && digits <= 12 ? strtoull(name, NULL, 10) + 1 : 0;
}

status shard_open(shard *self, shard_plan *plan, const char *folder, uint64_t number, error *err) {
    const endpoint *whole = plan->context->target;
    *self = (shard){plan};
    buffer_format(&self->label, "%s%s", whole->location, *last_name(whole->location) ? "/" : "");
    size_t start = self->label.size;
    buffer_append_text(&self->label, folder);
    shard_name_file(&self->label, &whole->parts, number, NULL);
    const char *label = buffer_text(&self->label);
    TRY(buffer_status(&self->label, err));
    self->target = (endpoint){.stack = whole->parts,
                              .label = self->label.data,
                              .item = whole->item,
                              .options = whole->options};
    if_exists mode = IF_EXISTS_FAIL;
    if (plan->tree->remote) {
        mode = remote_tree_place(plan->tree->remote, &self->target);
    } else {
        TRY(blame(
            staged_folder_create(&plan->tree->local, label + start, &self->target.descriptor, err),
            NULL, &self->target, err));
        self->path = label + start;
    }
    TRY(outflow_open(&self->out, plan->context->run, &self->target, mode, &plan->route, err));
    return outflow_start(&self->out, plan->schema, err);
}

void shard_close(shard *self, bool kept) {
    if (kept)
        self->plan->written_bytes += outflow_written_bytes(&self->out);
    if (kept && self->out.upload)
        remote_tree_keep(self->plan->tree->remote, self->label.data,
                         outflow_take_upload(&self->out));
    outflow_close(&self->out);
    if (self->path)
        close(self->target.descriptor);
    if (self->path && !kept)
        unlinkat(self->plan->tree->local.folder, self->path, 0);
    buffer_release(&self->label);
    *self = (shard){0};
}

/* A row among a partition's segments. */
typedef struct cursor {
    const segment *segment;
    size_t row;
} cursor;

/* Steps over up to `count` rows of one segment, and returns how many those are. */
static size_t cursor_step(cursor *self, uint64_t count) {
    size_t taken = (size_t)SMALLER(count, self->segment->row_count - self->row);
    self->row += taken;
    if (self->row == self->segment->row_count)
        *self = (cursor){self->segment + 1};
    return taken;
}

typedef struct feed_lane {
    cursor start;
    size_t row_count;
    spool_room room;
    batch rows;
    void *encoded;
} feed_lane;

/* Moves rows from the spool to one file after another. */
typedef struct feed {
    shard_plan *plan;
    const spool *spool;
    feed_lane *lanes;
    size_t lane_count; /* with more than one, it uses every thread */
    buffer segments;
    shard file;
    cursor next;
    uint64_t rows_left;
    uint64_t rows_written;
} feed;

static status feed_claim(void *context, size_t lane, claim *claimed, error *err) {
    feed *self = context;
    feed_lane *mine = &self->lanes[lane];
    (void)err;
    mine->start = self->next;
    mine->row_count = 0;
    while (self->rows_left && claimed->weight_bytes < BATCH_BYTES / 2) {
        claimed->weight_bytes += self->next.segment->size_bytes;
        size_t taken = cursor_step(&self->next, self->rows_left);
        mine->row_count += taken;
        self->rows_left -= taken;
    }
    claimed->last = !self->rows_left;
    return STATUS_OK;
}

static status feed_work(void *context, size_t lane, error *err) {
    feed *self = context;
    feed_lane *mine = &self->lanes[lane];
    TRY(column_renew(&mine->rows, self->plan->schema, err));
    for (cursor at = mine->start; mine->rows.length < mine->row_count;) {
        cursor from = at;
        size_t count = cursor_step(&at, mine->row_count - mine->rows.length);
        TRY(spool_read(self->spool, from.segment, from.row, count, &mine->room, &mine->rows, err));
    }
    return outflow_encode(&self->file.out, &mine->encoded, &mine->rows, err);
}

static status feed_turn(void *context, size_t lane, status outcome, error *err) {
    feed *self = context;
    feed_lane *mine = &self->lanes[lane];
    if (!outcome)
        outcome = outflow_write(&self->file.out, mine->encoded, &mine->rows, err);
    if (outcome && err->row)
        err->row += self->rows_written;
    self->rows_written += mine->row_count;
    TRY(outcome);
    return outflow_written_bytes(&self->file.out) > self->plan->limit_bytes ? STATUS_ENOUGH
                                                                            : STATUS_OK;
}

static status feed_alone(feed *self, error *err) {
    while (self->rows_left) {
        TRY(job_check(self->plan->context->job, err));
        TRY(feed_claim(self, 0, &(claim){0}, err));
        TRY(feed_turn(self, 0, feed_work(self, 0, err), err));
    }
    return STATUS_OK;
}

/* Writes rows to the open file, but gives up once that is past the limit. */
static status feed_rows(feed *self, cursor start, uint64_t count, error *err) {
    static const pipeline_ops ops = {feed_claim, feed_work, feed_turn};
    self->next = start;
    self->rows_left = count;
    self->rows_written = 0;
    status result = self->lane_count > 1
                        ? pipeline_run(self->plan->context->job->workers, &ops, self, err)
                        : feed_alone(self, err);
    for (size_t i = 0; i < self->lane_count; i++)
        outflow_release_lane(&self->file.out, &self->lanes[i].encoded);
    return result && result != STATUS_ENOUGH ? result : outflow_finish(&self->file.out, err);
}

/* How far a partition is written. */
typedef struct progress {
    cursor start;
    uint64_t rows_left;
    uint64_t number;        /* of the next file */
    uint64_t rows;          /* to try for it */
    uint64_t rows_too_many; /* the fewest that have not fitted in it */
    int growths;
} progress;

/* Judges the file that was just written, and chooses the rows for the next try. */
static status judge_file(const feed *self, progress *at, bool *kept, error *err) {
    uint64_t limit_bytes = self->plan->limit_bytes;
    uint64_t size_bytes = outflow_written_bytes(&self->file.out);
    uint64_t rows = self->rows_written;
    double fill = (double)LARGER(size_bytes, 1) / (double)limit_bytes;
    double aimed = SMALLER((double)rows * AIMED_FILL / fill, (double)at->rows_left);
    if (size_bytes > limit_bytes && rows == 1) {
        error_hint(err, "Raise --max-file-size.");
        return blame(FAIL(err, STATUS_UNFIT,
                          "with only one row it takes %" PRIu64 " bytes, and the limit is %" PRIu64,
                          size_bytes, limit_bytes),
                     NULL, &self->file.target, err);
    }
    if (size_bytes > limit_bytes)
        at->rows_too_many = rows;
    at->rows = LARGER(SMALLER((uint64_t)aimed, at->rows_too_many - 1), 1);
    *kept = size_bytes <= limit_bytes &&
            (fill >= LEAST_FILL || at->rows <= rows || at->growths++ == MOST_GROWTHS);
    if (*kept)
        *at = (progress){self->next, at->rows_left - rows, at->number + 1,
                         LARGER((uint64_t)aimed, 1), UINT64_MAX};
    return STATUS_OK;
}

static status write_partition(feed *self, const partition *about, progress *at, error *err) {
    TRY(spool_list(self->spool, about, &self->segments, err));
    at->start.segment = (const segment *)self->segments.data;
    for (uint64_t done = about->row_count - at->rows_left; done;)
        done -= cursor_step(&at->start, done);
    while (at->rows_left) {
        bool kept = false;
        status result = shard_open(&self->file, self->plan, about->folder, at->number, err);
        if (!result)
            result = feed_rows(self, at->start, SMALLER(at->rows, at->rows_left), err);
        if (!result)
            result = judge_file(self, at, &kept, err);
        shard_close(&self->file, kept);
        TRY(result);
    }
    return STATUS_OK;
}

static void feed_release(feed *self) {
    for (size_t i = 0; self->lanes && i < self->lane_count; i++) {
        spool_room_release(&self->lanes[i].room);
        column_release(&self->lanes[i].rows);
    }
    memory_free(self->lanes);
    buffer_release(&self->segments);
    self->lanes = NULL;
}

typedef struct writing_all {
    const partition *partitions;
    progress *progresses;
    feed *feeds; /* for each thread, and then the one for all together */
    uint64_t small_bytes;
} writing_all;

static status feed_partition(writing_all *self, size_t index, feed *by, error *err) {
    if (!by->lanes && !(by->lanes = memory_new(by->lane_count, sizeof *by->lanes)))
        return FAIL_MEMORY(err);
    return write_partition(by, &self->partitions[index], &self->progresses[index], err);
}

/* What does not fit in memory beside other partitions is left for later, when it is alone. */
static status write_small(void *context, size_t index, size_t thread, error *err) {
    writing_all *self = context;
    if (self->partitions[index].size_bytes > self->small_bytes)
        return STATUS_OK;
    status result = feed_partition(self, index, &self->feeds[thread], err);
    return result == STATUS_LIMIT ? STATUS_OK : result;
}

static progress first_progress(const shard_plan *plan, const partition *about) {
    double share =
        about->size_bytes <= plan->limit_bytes
            ? 1
            : (double)SMALLER(plan->limit_bytes, TRIAL_BYTES) / (double)about->size_bytes;
    uint64_t rows = (uint64_t)(share * (double)about->row_count);
    return (progress){.rows_left = about->row_count,
                      .number = plan->first_number,
                      .rows = LARGER(rows, 1),
                      .rows_too_many = UINT64_MAX};
}

/* Small partitions are written side by side, and then each large one by all threads. */
static status write_all(writing_all *self, size_t count, job *owner, error *err) {
    TRY(workers_each(owner->workers, count, write_small, self, err));
    for (size_t i = 0; i < owner->threads; i++)
        feed_release(&self->feeds[i]);
    for (size_t i = 0; i < count; i++)
        if (self->progresses[i].rows_left)
            TRY(feed_partition(self, i, &self->feeds[owner->threads], err));
    return STATUS_OK;
}

status shards_write(shard_plan *plan, const spool *rows, error *err) {
    job *owner = plan->context->job;
    size_t count;
    writing_all self = {spool_partitions(rows, &count)};
    self.progresses = memory_new(count, sizeof *self.progresses);
    self.feeds = memory_new(owner->threads + 1, sizeof *self.feeds);
    self.small_bytes = count < owner->threads ? 0 : owner->memory_bytes / 4 / owner->threads;
    bool ready = self.progresses && self.feeds;
    for (size_t i = 0; ready && i < count; i++)
        self.progresses[i] = first_progress(plan, &self.partitions[i]);
    for (size_t i = 0; ready && i <= owner->threads; i++)
        self.feeds[i] =
            (feed){plan, rows, .lane_count = i < owner->threads ? 1 : pipeline_lane_count(owner)};
    status result = ready ? write_all(&self, count, owner, err) : FAIL_MEMORY(err);
    for (size_t i = 0; ready && i <= owner->threads; i++)
        feed_release(&self.feeds[i]);
    memory_free(self.progresses);
    memory_free(self.feeds);
    return result;
}
