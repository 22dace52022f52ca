#include "rules/whole/join.h"

/* What a hash table takes for a record, besides a copy of its key. */
#define TABLE_BYTES 96

/* Steps that come earlier in the flow keep their tables too, and half of the budget is for the
 * source and the target. */
static size_t table_room_bytes(const job *owner) {
    size_t free_bytes = spill_free_bytes(owner);
    size_t spare_bytes = free_bytes - SMALLER(free_bytes, owner->budget.limit_bytes / 2);
    return SMALLER(LARGER(spare_bytes, free_bytes / 16), 2048 * MIB);
}

static status held_start(void *state, const field *schema, error *err) {
    held_rows *self = state;
    const join_kind *kind = join_kind_of(self->asked);
    job *owner = self->asked->scope->job;
    records_release(&self->kept);
    sorter_start(self->by_key, owner);
    self->room_bytes = table_room_bytes(owner);
    self->is_sorted = kind->keeps_held;
    return join_side_start(&self->side, self->asked, !kind->probing, schema, true, err);
}

static status held_encode(void *state, void *lane, batch *rows, error *err) {
    records *made = lane;
    TRY(records_encode(made, &((held_rows *)state)->side.format, rows, err));
    for (size_t i = 0; i < made->count; i++)
        record_set_tag(records_at(made, i), HELD_TAG);
    return STATUS_OK;
}

/* The buffer grows in few steps, and no further than the records that may follow. */
static status keep_records(records *kept, const records *more, size_t room_bytes, error *err) {
    size_t size = kept->bytes.size + more->bytes.size;
    if (size > kept->bytes.capacity &&
        !buffer_reserve_large(&kept->bytes, size + SMALLER(size, room_bytes / 2)))
        return FAIL_MEMORY(err);
    buffer_append(&kept->bytes, more->bytes.data, more->bytes.size);
    kept->count += more->count;
    return STATUS_OK;
}

static status held_write(void *state, void *lane, batch *rows, error *err) {
    held_rows *self = state;
    const records *made = lane;
    records *kept = &self->kept;
    for (size_t i = 0; i < self->side.key_count; i++)
        self->side.has_values[i] |= rows->children[self->side.keys[i]].null_count < rows->length;
    size_t needed_bytes = made->bytes.size + made->count * TABLE_BYTES;
    for (size_t i = 0; !self->is_sorted && i < made->count; i++)
        needed_bytes += record_key_size(records_at(made, i));
    if (!self->is_sorted && needed_bytes <= self->room_bytes) {
        self->room_bytes -= needed_bytes;
        return keep_records(kept, made, self->room_bytes, err);
    }
    self->is_sorted = true;
    if (kept->count) {
        TRY(sorter_add(self->by_key, &kept->bytes, kept->count, err));
        records_release(kept);
    }
    return sorter_add(self->by_key, &made->bytes, made->count, err);
}

static status join_apply(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    static const sink_ops sink = {sizeof(records), held_start, held_encode, held_write,
                                  records_lane_release};
    side probing = join_kind_of(asked)->probing;
    sorter by_key = {0};
    held_rows held = {asked, .by_key = &by_key};
    status result = sink_drain(inputs[!probing], &sink, &held, err);
    if (!result)
        result =
            (held.is_sorted ? join_by_sort : join_by_hash)(&held, inputs[probing], outputs, err);
    sorter_release(&by_key);
    join_side_release(&held.side);
    records_release(&held.kept);
    return result;
}

static const parameter parameters[] = {{"key_columns_left", PARAMETER_TEXTS, true, true},
                                       {"key_columns_right", PARAMETER_TEXTS, false, true},
                                       {"suffixes", PARAMETER_ANY},
                                       {0}};

#define JOIN_RULE(name, ...)                                                                       \
    {                                                                                              \
        name, parameters, 2, .use = COLUMNS_PASSED, .detail = &(const join_kind){__VA_ARGS__},     \
                             .check = join_check, .need = join_need, .apply = join_apply           \
    }

const rule_kind left_join_rule = JOIN_RULE("LeftJoinRule", SIDE_LEFT, true);
const rule_kind inner_join_rule = JOIN_RULE("InnerJoinRule", SIDE_LEFT);
const rule_kind right_join_rule = JOIN_RULE("RightJoinRule", SIDE_RIGHT, true);
const rule_kind outer_join_rule = JOIN_RULE("OuterJoinRule", SIDE_LEFT, true, true);
