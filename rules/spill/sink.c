#include "rules/spill/sink.h"

#include "rules/spill/shelf.h"

typedef struct sink {
    const sink_ops *ops;
    void *self;
} sink;

static status sink_open(void *state, writing *context, error *err) {
    (void)err;
    *(sink *)state = *(const sink *)context->target->handle;
    return STATUS_OK;
}

static status sink_start(void *state, const field *schema, error *err) {
    const sink *to = state;
    return to->ops->start(to->self, schema, err);
}

static status sink_encode(void *state, void *lane, batch *rows, error *err) {
    const sink *to = state;
    return to->ops->encode ? to->ops->encode(to->self, lane, rows, err) : STATUS_OK;
}

static status sink_write(void *state, void *lane, batch *rows, error *err) {
    const sink *to = state;
    return to->ops->write(to->self, lane, rows, err);
}

static status sink_finish(void *state, error *err) {
    (void)state;
    (void)err;
    return STATUS_OK;
}

status sink_drain(flow *in, const sink_ops *ops, void *self, error *err) {
    const writer_ops writer = {
        .state_size = sizeof(sink),
        .lane_size = ops->lane_size,
        .open = sink_open,
        .start = sink_start,
        .encode = sink_encode,
        .write = sink_write,
        .finish = sink_finish,
        .release = ops->release,
    };
    return flow_drain(in, &writer, &(sink){ops, self}, err);
}

typedef struct keeper {
    job *job;
    shelf kept;
} keeper;

static status keep_start(void *state, const field *schema, error *err) {
    keeper *self = state;
    return shelf_start(&self->kept, self->job, schema, err);
}

static status keep_encode(void *state, void *lane, batch *rows, error *err) {
    return shelf_put(&((keeper *)state)->kept, lane, rows, err);
}

static status keep_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    return shelf_place(&((keeper *)state)->kept, lane, err);
}

status flow_keep(flow *in, flow **out, error *err) {
    static const sink_ops ops = {sizeof(shelf_lane), keep_start, keep_encode, keep_write,
                                 shelf_lane_release};
    flow_scope *scope = flow_scope_of(in);
    keeper self = {.job = scope->job};
    status result = sink_drain(in, &ops, &self, err);
    if (!result)
        result = shelf_replay(&self.kept, scope, out, err);
    shelf_release(&self.kept);
    return result;
}
