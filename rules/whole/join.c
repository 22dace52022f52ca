#include "rules/whole/join.h"

static status held_start(void *state, const field *schema, error *err) {
    held_rows *self = state;
    const join_kind *kind = join_kind_of(self->asked);
    join_table_release(&self->table);
    sorter_start(self->by_key, self->asked->scope->job);
    self->is_sorted = kind->keeps_held;
    return join_side_start(&self->side, self->asked, !kind->probing, schema, true, err);
}

static status held_encode(void *state, void *lane, batch *rows, error *err) {
    records *made = lane;
    TRY(records_encode(made, &((held_rows *)state)->side.format, rows, err));
    for (size_t i = 0; i < made->count; i++)
        join_set_tag(records_at(made, i), NO_RECORD);
    return STATUS_OK;
}

/* The sorter still needs some room if the table must move there. */
static bool table_has_room(const held_rows *self, const records *more) {
    const job *owner = self->asked->scope->job;
    size_t size = join_table_size_bytes(&self->table, more);
    size_t free_bytes = spill_free_bytes(owner) + self->table.bytes.capacity;
    return size < LIMIT_JOIN_TABLE_BYTES &&
           (size < free_bytes / 16 || size + owner->budget.limit_bytes / 6 < free_bytes);
}

static status move_to_sorter(held_rows *self, error *err) {
    self->is_sorted = true;
    join_table_drop_index(&self->table);
    if (self->table.count)
        TRY(sorter_add(self->by_key, &self->table.bytes, self->table.count, err));
    join_table_release(&self->table);
    return STATUS_OK;
}

static status held_write(void *state, void *lane, batch *rows, error *err) {
    held_rows *self = state;
    const records *made = lane;
    for (size_t i = 0; i < self->side.key_count; i++)
        self->side.has_values[i] |= rows->children[self->side.keys[i]].null_count < rows->length;
    if (!self->is_sorted && table_has_room(self, made))
        return join_table_add(&self->table, made, err);
    TRY(move_to_sorter(self, err));
    return sorter_add(self->by_key, &made->bytes, made->count, err);
}

static status join_sides(held_rows *held, flow *const *inputs, flow **out, error *err) {
    static const sink_ops sink = {sizeof(records), held_start, held_encode, held_write,
                                  records_lane_release};
    side probing = join_kind_of(held->asked)->probing;
    TRY(sink_drain(inputs[!probing], &sink, held, err));
    if (!held->is_sorted)
        TRY(join_by_hash(held, inputs[probing], out, err));
    if (!held->is_sorted)
        return STATUS_OK;
    TRY(move_to_sorter(held, err));
    return join_by_sort(held, inputs[probing], out, err);
}

static status join_apply(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    sorter by_key = {0};
    held_rows held = {asked, .by_key = &by_key};
    status result = join_sides(&held, inputs, outputs, err);
    sorter_release(&by_key);
    join_side_release(&held.side);
    join_table_release(&held.table);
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
