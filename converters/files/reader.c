/* The reader of many files. A piece is a piece of one file's reader, so large files use every core
 * as they do alone. Small ones are opened and decoded ahead, several at once. */
#include "converters/files/files.h"
#include "converters/files/part.h"

/* Two groups of files are open at a time. */
#define MOST_GROUP_FILES 32
#define MOST_GROUP_HANDLES 12
/* The lane of a part in which its first piece is decoded ahead. */
#define AHEAD_LANE 0

typedef struct files_input {
    reading *context;
    catalog *catalog;
    part **parts; /* for each file, while it is open */
    uint64_t total_bytes;
    atomic_bool missed; /* no more rows are passed on, and the run starts over */
    /* For each thread, files that it opened and that are done with. If another thread freed their
     * many small blocks, the two would keep waiting for each other in the allocator. */
    _Atomic(part *) *leftovers;

    /* The claims' own. */
    size_t index; /* of the file that pieces come from */
    bool begun;
    bool drained;
    uint64_t passed_bytes;
    size_t lanes_numbered;
    size_t group_start; /* of the files that tasks are opening */
    size_t group_end;
    bool group_runs;
    task_group group;

    /* The turns' own. */
    size_t spent; /* the file whose last rows were passed on most recently, or NAME_ABSENT */
} files_input;

typedef struct files_lane {
    size_t number; /* of its lane in each part */
    part *file;
    inflow_lane *inner; /* NULL if the piece only ends the file */
    bool decoded;
    bool ends_file;
    batch rows;
} files_lane;

static status files_open(void *state, reading *context, error *err) {
    files_input *self = state;
    self->context = context;
    self->spent = NAME_ABSENT;
    TRY(catalog_open(context, &self->catalog, err));
    const catalog *known = self->catalog;
    for (size_t i = 0; i < known->listing.count; i++)
        self->total_bytes +=
            known->listing.files[i].skipped ? 0 : known->listing.files[i].size_bytes;
    self->missed = known->undecided;
    context->schema = &known->schema;
    context->provisional = known->provisional;
    context->row_count =
        option_text(&context->source->options, "filter", NULL) ? SIZE_UNKNOWN : known->row_count;
    context->run->bytes_read = self->total_bytes;
    self->parts = memory_new(known->listing.count, sizeof *self->parts);
    self->leftovers = memory_new(context->job->threads, sizeof *self->leftovers);
    return self->parts && self->leftovers ? STATUS_OK : FAIL_MEMORY(err);
}

static status open_file(files_input *self, size_t index, error *err) {
    TRY(part_open(self->catalog, index, &self->parts[index], err));
    return self->catalog->undecided ? STATUS_OK : part_plan(self->parts[index], err);
}

static void close_file(files_input *self, size_t index) {
    part_close(self->parts[index]);
    self->parts[index] = NULL;
}

static bool needs_handle(const catalog *known, size_t index) {
    uint64_t size_bytes = known->listing.files[index].size_bytes;
    return !size_bytes || size_bytes > INPUT_KEPT_BYTES ||
           catalog_kind(known, index)->stack.nodes[0]->kind != NODE_BYTES;
}

static void retire_file(files_input *self, size_t index) {
    part *file = self->parts[index];
    if (!file->shaped.field || needs_handle(self->catalog, index)) {
        close_file(self, index);
        return;
    }
    self->parts[index] = NULL;
    while (!atomic_compare_exchange_weak(&self->leftovers[file->thread], &file->next_spent, file)) {
    }
}

static void close_leftovers(files_input *self, size_t thread) {
    for (part *each = atomic_exchange(&self->leftovers[thread], NULL), *next; each; each = next) {
        next = each->next_spent;
        part_close(each);
    }
}

static bool memory_is_past(const files_input *self, size_t sixths) {
    const budget *funds = &self->context->job->budget;
    return funds->used_bytes > funds->limit_bytes / 6 * sixths;
}

/* Leaves the lane's piece with rows in the table's columns, or with none. */
static status decode_piece(const files_input *self, part *file, inflow_lane *lane, batch *room,
                           error *err) {
    TRY(inflow_work(&file->in, lane, true, err));
    batch *rows = self->missed ? NULL : lane->piece.rows;
    lane->piece.rows = rows ? room : NULL;
    return rows ? part_shape(file, rows, room, err) : STATUS_OK;
}

static status decode_ahead(files_input *self, size_t index, size_t thread, error *err) {
    inflow_lane *lane;
    TRY(open_file(self, index, err));
    part *file = self->parts[index];
    file->thread = thread;
    TRY(part_lane(file, AHEAD_LANE, &lane, err));
    TRY(inflow_claim(&file->in, lane, err));
    return lane->piece.claim.ended ? STATUS_OK : decode_piece(self, file, lane, &file->shaped, err);
}

/* A file that fails here is opened again in its turn, when the failure is the one to tell. */
static status ahead_task(void *context, size_t number, size_t thread, error *err) {
    files_input *self = context;
    size_t index = self->group_start + number;
    const listed_file *file = &self->catalog->listing.files[index];
    close_leftovers(self, thread);
    if (!file->skipped && file->size_bytes <= SMALL_FILE_BYTES && !memory_is_past(self, 2) &&
        decode_ahead(self, index, thread, err))
        close_file(self, index);
    return STATUS_OK;
}

static void begin_group(files_input *self) {
    const job *owner = self->context->job;
    const listing *found = &self->catalog->listing;
    size_t stop = SMALLER(found->count, self->group_end + MOST_GROUP_FILES);
    uint64_t bytes = 0;
    size_t handles = 0;
    self->group_start = self->group_end;
    for (; self->group_end < stop && bytes < 2 * SMALL_FILE_BYTES && handles < MOST_GROUP_HANDLES;
         self->group_end++) {
        bytes += found->files[self->group_end].size_bytes;
        handles += needs_handle(self->catalog, self->group_end);
        part_announce(self->catalog, self->group_end);
    }
    self->group_runs = self->group_end > self->group_start;
    if (self->group_runs)
        workers_begin(owner->workers, &self->group, self->group_end - self->group_start, ahead_task,
                      self);
}

/* Waits for the group of the current file, if that is the one at work, and starts on the next. */
static status keep_ahead(files_input *self, error *err) {
    if (self->context->job->threads == 1 || self->index < self->group_start)
        return STATUS_OK;
    if (!self->group_runs)
        begin_group(self);
    self->group_runs = false;
    TRY(workers_end(self->context->job->workers, &self->group, err));
    begin_group(self);
    return STATUS_OK;
}

/* Goes to the next file that is read, if there is one, and has it open. */
static status reach_file(files_input *self, bool *ahead, error *err) {
    const listing *found = &self->catalog->listing;
    for (; self->index < found->count; self->index++) {
        TRY(keep_ahead(self, err));
        if (found->files[self->index].skipped)
            continue;
        *ahead = self->parts[self->index];
        return *ahead ? STATUS_OK : open_file(self, self->index, err);
    }
    return STATUS_OK;
}

static status claim_within(files_input *self, files_lane *mine, piece *next, error *err) {
    mine->inner = NULL;
    if (!self->drained) {
        TRY(part_lane(mine->file, mine->decoded ? AHEAD_LANE : mine->number, &mine->inner, err));
        if (!mine->decoded)
            TRY(inflow_claim(&mine->file->in, mine->inner, err));
    }
    const piece *taken =
        mine->inner ? &mine->inner->piece : &(piece){.claim.ended = true, .progress = 1};
    uint64_t size_bytes = self->catalog->listing.files[self->index].size_bytes;
    next->progress = ((double)self->passed_bytes + taken->progress * (double)size_bytes) /
                     (double)LARGER(self->total_bytes, 1);
    /* If two readers might not fit side by side, one more piece closes this one. Its weight keeps
     * the next from being opened before that. */
    bool crowded = !mine->decoded && memory_is_past(self, 2);
    next->claim.weight_bytes = taken->claim.ended && crowded ? self->context->job->memory_bytes
                                                             : taken->claim.weight_bytes;
    mine->ends_file = taken->claim.ended || (taken->claim.last && !crowded);
    mine->inner = taken->claim.ended ? NULL : mine->inner;
    self->drained = taken->claim.last && !mine->ends_file;
    self->begun = !mine->ends_file;
    self->passed_bytes += mine->ends_file ? size_bytes : 0;
    self->index += mine->ends_file;
    return STATUS_OK;
}

static status files_claim(void *state, void *lane, piece *next, error *err) {
    files_input *self = state;
    files_lane *mine = lane;
    if (!mine->number)
        mine->number = ++self->lanes_numbered;
    mine->decoded = false;
    if (!self->begun)
        TRY(reach_file(self, &mine->decoded, err));
    next->claim.ended = self->index == self->catalog->listing.count;
    if (next->claim.ended)
        return STATUS_OK;
    mine->file = self->parts[self->index];
    next->file = mine->file->source.label;
    return claim_within(self, mine, next, err);
}

static status files_decode(void *state, void *lane, piece *next, error *err) {
    const files_input *self = state;
    files_lane *mine = lane;
    status result = mine->inner && !mine->decoded
                        ? decode_piece(self, mine->file, mine->inner, &mine->rows, err)
                        : STATUS_OK;
    if (mine->inner)
        faults_swap(next->faults, &mine->inner->faults);
    TRY(result);
    next->rows = mine->inner ? mine->inner->piece.rows : NULL;
    return STATUS_OK;
}

static status files_absorb(void *state, void *lane, piece *next, error *err) {
    files_input *self = state;
    const files_lane *mine = lane;
    /* Until this turn the writer still had rows that pointed into that file's text. */
    if (self->spent != NAME_ABSENT)
        retire_file(self, self->spent);
    self->spent = NAME_ABSENT;
    if (mine->inner)
        TRY(inflow_turn(&mine->file->in, mine->inner, STATUS_OK, err));
    if (self->missed || !mine->inner || !mine->inner->piece.rows)
        next->rows = NULL;
    if (!mine->ends_file)
        return STATUS_OK;
    status result = inflow_finish(&mine->file->in, err);
    if (result == STATUS_AGAIN) {
        self->missed = true;
        *err = (error){0};
    }
    if (next->rows || faults_count(next->faults))
        self->spent = mine->file->index;
    else
        close_file(self, mine->file->index);
    return result == STATUS_AGAIN ? STATUS_OK : result;
}

static status files_finish(void *state, error *err) {
    files_input *self = state;
    catalog_settle(self->catalog);
    return self->missed ? FAIL(err, STATUS_AGAIN, "the first files did not show the types")
                        : STATUS_OK;
}

static void files_release(void *lane) {
    column_release(&((files_lane *)lane)->rows);
}

static void files_close(void *state) {
    files_input *self = state;
    if (self->group_runs)
        workers_abandon(self->context->job->workers, &self->group);
    for (size_t i = 0; self->parts && i < self->catalog->listing.count; i++)
        part_close(self->parts[i]);
    for (size_t i = 0; self->leftovers && i < self->context->job->threads; i++)
        close_leftovers(self, i);
    memory_free(self->leftovers);
    memory_free(self->parts);
}

const reader_ops files_reader = {
    .state_size = sizeof(files_input),
    .lane_size = sizeof(files_lane),
    .open = files_open,
    .claim = files_claim,
    .decode = files_decode,
    .absorb = files_absorb,
    .finish = files_finish,
    .release = files_release,
    .close = files_close,
};
