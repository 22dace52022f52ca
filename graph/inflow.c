#include "graph/inflow.h"

#include "graph/site.h"

const field *pin_find(const field *pins, const char *path, const char *name) {
    size_t size = strlen(path);
    for (size_t i = pins ? pins->child_count : 0; i-- > 0;) {
        const char *pinned = pins->children[i].name;
        if (!strncmp(pinned, path, size) && (!size || pinned[size] == '.') &&
            !strcmp(pinned + size + (size > 0), name))
            return &pins->children[i];
    }
    return NULL;
}

static status open_layer(inflow *self, const layer_ops *ops, error *err) {
    input **opened = &self->layers[self->layer_count];
    TRY(ops->open_input(self->context.job, self->context.source, self->context.input, opened, err));
    self->context.input = *opened;
    self->layer_count++;
    return STATUS_OK;
}

static status open_reader(inflow *self, const edge *along, const reader_ops *ops, error *err) {
    self->edge = self->context.edge = along;
    self->reader = ops;
    self->state = memory_new(1, self->reader->state_size);
    if (!self->state)
        return FAIL_MEMORY(err);
    TRY(self->reader->open(self->state, &self->context, err));
    self->schema = self->context.schema;
    return STATUS_OK;
}

static status name_step(const inflow_step *failed, status result, error *err) {
    char cause[sizeof err->cause];
    if (!result || !failed->label || result == STATUS_CANCELLED)
        return result;
    memcpy(cause, err->cause, sizeof cause);
    return FAIL(err, result, "%s: %s", failed->label, cause);
}

static status open_step(inflow *self, const edge *along, step wanted, error *err) {
    void *state = memory_new(1, wanted.ops->state_size);
    if (!state)
        return FAIL_MEMORY(err);
    inflow_step *added = &self->steps[self->step_count++];
    *added = (inflow_step){wanted.ops,
                           along,
                           {self->context.job, wanted.argument, self->schema, self->schema},
                           state,
                           wanted.label};
    if (added->ops->open)
        TRY(name_step(added, added->ops->open(state, &added->context, err), err));
    self->schema = added->context.schema;
    return STATUS_OK;
}

status inflow_open(inflow *self, run *owner, endpoint *source, const route *way, const field *hints,
                   error *err) {
    *self = (inflow){.context = {.run = owner,
                                 .job = owner->job,
                                 .source = source,
                                 .pins = owner->pins,
                                 .hints = hints,
                                 .row_count = SIZE_UNKNOWN},
                     .order_lock = PTHREAD_MUTEX_INITIALIZER,
                     .order_changed = PTHREAD_COND_INITIALIZER};
    if (endpoint_format(source)->kind == NODE_BYTES)
        TRY(blame(endpoint_input(source, owner->job, &self->context.input, err), NULL, source,
                  err));
    TRY(blame(mirror_open(source, owner->job, true, err), NULL, source, err));
    size_t steps_left = source == owner->source ? owner->step_count : 0;
    for (size_t i = 0; i < way->count && !edge_writes(way->edges[i]); i++) {
        const edge *along = way->edges[i];
        status result = !along->to ? open_layer(self, way->ops[i], err)
                        : along->from->kind != NODE_ROWS
                            ? open_reader(self, along, way->ops[i], err)
                            : open_step(self, along, (step){way->ops[i]}, err);
        TRY(blame(result, along, source, err));
        for (; steps_left && along->to && (!owner->via || along->to == owner->via); steps_left--)
            TRY(blame(open_step(self, NULL, owner->steps[owner->step_count - steps_left], err),
                      NULL, source, err));
    }
    return STATUS_OK;
}

static bool withholds_rows(const inflow *self) {
    const source_share *own = self->context.source->share;
    return own && self->context.source == self->context.run->source &&
           (own->use == SHARE_OPENS || (own->use == SHARE_SETTLES && !self->context.provisional));
}

status inflow_claim(inflow *self, inflow_lane *lane, error *err) {
    lane->piece = (piece){.faults = &lane->faults};
    lane->rows_read = 0;
    lane->steps_taken = 0;
    faults_reset(&lane->faults, self->context.run->rejects_path);
    for (size_t i = 0; i <= self->step_count; i++) {
        if (!lane->stages[i])
            lane->stages[i] =
                memory_new(1, i ? self->steps[i - 1].ops->lane_size : self->reader->lane_size);
        if (!lane->stages[i])
            return FAIL_MEMORY(err);
    }
    endpoint *source = self->context.source;
    if ((lane->piece.claim.ended = withholds_rows(self)))
        return STATUS_OK;
    TRY(blame(self->reader->claim(self->state, lane->stages[0], &lane->piece, err), self->edge,
              source, err));
    lane->sequence = self->claimed++;
    const input *stored = source->input;
    if (lane->piece.progress == 0 && stored && stored->size_bytes &&
        stored->size_bytes != SIZE_UNKNOWN)
        lane->piece.progress = (double)stored->reached_bytes / (double)stored->size_bytes;
    return STATUS_OK;
}

static status decode(inflow *self, inflow_lane *lane, bool with_steps, error *err) {
    piece *next = &lane->piece;
    endpoint *source = self->context.source;
    TRY(blame(self->reader->decode(self->state, lane->stages[0], next, err), self->edge, source,
              err));
    lane->rows_read = next->rows ? next->rows->length : 0;
    bool is_whole_source = source == self->context.run->source;
    if (with_steps && is_whole_source && lane->rows_read && lane->faults.tolerated &&
        !lane->faults.locate)
        TRY(column_copy(&lane->original, next->rows, err));
    return STATUS_OK;
}

/* The earlier pieces are each with a thread of their own, so this wait ends. */
static void await_order(inflow *self, const inflow_step *at, uint64_t sequence) {
    pthread_mutex_lock(&self->order_lock);
    while (at->passed != sequence)
        pthread_cond_wait(&self->order_changed, &self->order_lock);
    pthread_mutex_unlock(&self->order_lock);
}

static void pass_order_on(inflow *self, inflow_step *at) {
    pthread_mutex_lock(&self->order_lock);
    at->passed++;
    pthread_cond_broadcast(&self->order_changed);
    pthread_mutex_unlock(&self->order_lock);
}

status inflow_work(inflow *self, inflow_lane *lane, bool with_steps, error *err) {
    piece *next = &lane->piece;
    status result = decode(self, lane, with_steps, err);
    /* Also a piece that has failed, or has no rows left, takes its place in each order. */
    for (size_t i = 0; with_steps && i < self->step_count; i++) {
        inflow_step *each = &self->steps[i];
        if (each->ops->in_order)
            await_order(self, each, lane->sequence);
        if (!result && next->rows && next->rows->length) {
            lane->steps_taken++;
            result =
                name_step(each, each->ops->apply(each->state, lane->stages[i + 1], next, err), err);
            result = blame(result, each->edge, self->context.source, err);
        }
        if (each->ops->in_order)
            pass_order_on(self, each);
    }
    if (!result && next->rows && !next->rows->length)
        next->rows = NULL;
    return result;
}

status inflow_turn(inflow *self, inflow_lane *lane, status outcome, error *err) {
    TRY(outcome);
    const endpoint *source = self->context.source;
    if (self->reader->absorb)
        TRY(blame(self->reader->absorb(self->state, lane->stages[0], &lane->piece, err), self->edge,
                  source, err));
    for (size_t i = 0; i < lane->steps_taken; i++) {
        const inflow_step *each = &self->steps[i];
        if (each->ops->absorb)
            TRY(blame(each->ops->absorb(each->state, lane->stages[i + 1], &lane->piece, err),
                      each->edge, source, err));
    }
    return STATUS_OK;
}

status inflow_finish(inflow *self, error *err) {
    if (withholds_rows(self))
        return STATUS_OK;
    status result = self->reader->finish ? self->reader->finish(self->state, err) : STATUS_OK;
    self->context.source->settled |= result == STATUS_OK || result == STATUS_AGAIN;
    return blame(result, self->edge, self->context.source, err);
}

void inflow_release_lane(const inflow *self, inflow_lane *lane) {
    for (size_t i = 0; i <= self->step_count && lane->stages[i]; i++) {
        void (*release)(void *) = i ? self->steps[i - 1].ops->release : self->reader->release;
        if (release)
            release(lane->stages[i]);
        memory_free(lane->stages[i]);
    }
    faults_release(&lane->faults);
    column_release(&lane->original);
    *lane = (inflow_lane){0};
}

void inflow_close(inflow *self) {
    while (self->step_count) {
        inflow_step *each = &self->steps[--self->step_count];
        if (each->ops->close)
            each->ops->close(each->state);
        memory_free(each->state);
    }
    if (self->state && self->reader->close)
        self->reader->close(self->state);
    memory_free(self->state);
    while (self->layer_count)
        input_close(self->layers[--self->layer_count]);
    options_release(&self->context.dialect);
    *self = (inflow){0};
}
