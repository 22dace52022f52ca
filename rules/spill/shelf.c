#include "rules/spill/shelf.h"

typedef struct shelved {
    parcel where;
    size_t row_count;
} shelved;

typedef struct column_head {
    uint32_t length;
    uint32_t null_count;
    uint32_t sizes[3];
} column_head;

status shelf_start(shelf *self, job *owner, const field *schema, error *err) {
    shelf_release(self);
    self->spill.job = owner;
    return field_set_type(&self->schema, schema, err);
}

static void pack(const column *from, buffer *to) {
    size_t length = from->length;
    type_id type = from->field->type;
    size_t bitmap_bytes = (length + 7) / 8;
    bool has_offsets = type_is_bytes(type) || type_is_repeated(type);
    size_t value_bytes = type == TYPE_BOOL     ? bitmap_bytes
                         : type_is_bytes(type) ? (size_t)column_offsets(from)[length]
                                               : length * type_width(type);
    column_head head = {(uint32_t)length,
                        (uint32_t)from->null_count,
                        {(uint32_t)(from->null_count ? bitmap_bytes : 0),
                         (uint32_t)(has_offsets ? (length + 1) * sizeof(int32_t) : 0),
                         (uint32_t)value_bytes}};
    buffer_append(to, &head, sizeof head);
    buffer_append(to, from->validity.data, head.sizes[0]);
    buffer_append(to, from->offsets.data, head.sizes[1]);
    buffer_append(to, from->values.data, head.sizes[2]);
    for (size_t i = 0; i < from->child_count; i++)
        pack(&from->children[i], to);
}

static const char *unpack(const char *from, column *to) {
    column_head head;
    memcpy(&head, from, sizeof head);
    from += sizeof head;
    to->length = head.length;
    to->null_count = head.null_count;
    buffer *parts[] = {&to->validity, &to->offsets, &to->values};
    for (size_t i = 0; i < COUNT_OF(parts); from += head.sizes[i++]) {
        parts[i]->size = 0;
        if (head.sizes[i])
            buffer_append(parts[i], from, head.sizes[i]);
    }
    for (size_t i = 0; i < to->child_count; i++)
        from = unpack(from, &to->children[i]);
    return from;
}

status shelf_put(shelf *self, shelf_lane *lane, const batch *rows, error *err) {
    if (!rows->length)
        return STATUS_OK;
    shelved item = {.row_count = rows->length};
    buffer_reset(&lane->bytes);
    pack(rows, &lane->bytes);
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
    unpack(where.held ? where.held : lane->bytes.data, &lane->rows);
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
