#include "rules/spill/shelf.h"

typedef struct shelved {
    parcel where;
    size_t row_count;
} shelved;

status shelf_start(shelf *self, job *owner, const field *schema, error *err) {
    shelf_release(self);
    self->spill.job = owner;
    return field_set_type(&self->schema, schema, err);
}

status shelf_put(shelf *self, shelf_lane *lane, const batch *rows, error *err) {
    if (!rows->length)
        return STATUS_OK;
    shelved item = {.row_count = rows->length};
    buffer_reset(&lane->bytes);
    column_pack(rows, &lane->bytes);
    TRY(spill_put(&self->spill, &lane->bytes, &item.where, err));
    buffer_append(&lane->items, &item, sizeof item);
    return buffer_status(&lane->items, err);
}

status shelf_place(shelf *self, shelf_lane *lane, error *err) {
    for (size_t i = 0; i < lane->items.size / sizeof(shelved); i++)
        self->row_count += ((const shelved *)lane->items.data)[i].row_count;
    buffer_append(&self->items, lane->items.data, lane->items.size);
    lane->items.size = 0;
    return buffer_status(&self->items, err);
}

status shelf_add(shelf *self, const batch *rows, error *err) {
    shelf_lane lane = {0};
    status result = shelf_put(self, &lane, rows, err);
    if (!result)
        result = shelf_place(self, &lane, err);
    shelf_lane_release(&lane);
    return result;
}

void shelf_claim(const shelf *self, shelf_cursor *at, shelf_lane *lane, piece *next) {
    size_t count = self->items.size / sizeof(shelved);
    next->claim.ended = at->index == count;
    if (next->claim.ended)
        return;
    const shelved *item = (const shelved *)self->items.data + at->index;
    lane->index = at->index++;
    lane->first_row = at->row;
    at->row += item->row_count;
    next->claim.last = at->index == count;
    next->claim.weight_bytes = item->where.size;
    next->progress = (double)at->index / (double)count;
}

status shelf_decode(const shelf *self, shelf_lane *lane, piece *next, error *err) {
    parcel where = ((const shelved *)self->items.data)[lane->index].where;
    buffer_reset(&lane->bytes);
    if (!where.held)
        TRY(spill_read(&self->spill, where, 0, where.size, &lane->bytes, err));
    TRY(column_renew(&lane->rows, &self->schema, err));
    column_unpack(&lane->rows, where.held ? where.held : lane->bytes.data);
    next->rows = &lane->rows;
    return column_status(&lane->rows, err);
}

void shelf_lane_release(void *lane) {
    shelf_lane *mine = lane;
    buffer_release(&mine->bytes);
    buffer_release(&mine->items);
    column_release(&mine->rows);
}

void shelf_release(shelf *self) {
    spill_release(&self->spill);
    field_release(&self->schema);
    buffer_release(&self->items);
    *self = (shelf){0};
}

typedef struct replay {
    const shelf *kept;
    shelf_cursor at;
} replay;

static status replay_open(void *state, reading *context, error *err) {
    (void)err;
    replay *self = state;
    self->kept = context->source->handle;
    context->schema = &self->kept->schema;
    context->row_count = self->kept->row_count;
    return STATUS_OK;
}

static status replay_claim(void *state, void *lane, piece *next, error *err) {
    (void)err;
    replay *self = state;
    shelf_claim(self->kept, &self->at, lane, next);
    return STATUS_OK;
}

static status replay_decode(void *state, void *lane, piece *next, error *err) {
    return shelf_decode(((const replay *)state)->kept, lane, next, err);
}

static void shelf_free(void *kept) {
    shelf_release(kept);
    memory_free(kept);
}

status shelf_replay(shelf *self, flow_scope *scope, flow **out, error *err) {
    static const reader_ops replay_reader = {
        .state_size = sizeof(replay),
        .lane_size = sizeof(shelf_lane),
        .open = replay_open,
        .claim = replay_claim,
        .decode = replay_decode,
        .release = shelf_lane_release,
    };
    shelf *moved = memory_new(1, sizeof *moved);
    if (!moved)
        return FAIL_MEMORY(err);
    *moved = *self;
    *self = (shelf){0};
    return flow_from_reader(scope, &replay_reader, moved, shelf_free, out, err);
}
