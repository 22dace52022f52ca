#include "rules/whole/whole.h"

#include "core/parse.h"

const rule_kind *const whole_rules[] = {
    &sort_rule,
    &dedupe_rule,
    &aggregate_rule,
    &left_join_rule,
    &inner_join_rule,
    &right_join_rule,
    &outer_join_rule,
    &describe_rule,
    &pivot_rule,
    &fill_rule,
    NULL,
};

status format_add_keys(record_format *to, const field *table, const setting *names, key_style style,
                       error *err) {
    for (size_t i = 0, position; i < setting_count(names); i++) {
        TRY(rule_find_column(table, setting_at(names, i)->text, &position, err));
        record_format_add_key(to, position, style);
    }
    return STATUS_OK;
}

void format_add_all(record_format *to, const field *table) {
    for (size_t i = 0; i < table->child_count; i++)
        record_format_add_value(to, i);
}

status flow_from_result(const rule *asked, status result, const reader_ops *ops, void *argument,
                        argument_free *free, flow **out, error *err) {
    if (!result)
        return flow_from_reader(asked->scope, ops, argument, free, out, err);
    free(argument);
    return result;
}

status sorted_open(void *state, reading *context, error *err) {
    sorted_reading *self = state;
    self->table = context->source->handle;
    context->schema = &self->table->schema;
    return merge_open(&self->merge, &self->table->sorter, err);
}

status sorted_claim(void *state, void *lane, piece *next, error *err) {
    return merge_claim(&((sorted_reading *)state)->merge, lane, next, err);
}

void sorted_close(void *state) {
    merge_close(&((sorted_reading *)state)->merge);
}

void sorted_table_release(sorted_table *self) {
    sorter_release(&self->sorter);
    field_release(&self->schema);
}

status batch_from_cursors(batch *to, const field *schema, const char **cursors, size_t count,
                          error *err) {
    TRY(column_renew(to, schema, err));
    to->length = count;
    return records_decode(cursors, count, to->children, to->child_count, err);
}

void records_lane_release(void *lane) {
    records_release(lane);
}

status need_all_unless_named(const rule *self, column_need *need, error *err) {
    (void)err;
    need->all |= !setting_count(setting_find(self->settings, "columns"));
    return STATUS_OK;
}

status column_append_setting(column *to, const setting *value, error *err) {
    buffer text = {0};
    buffer_append_text(&text, value->text);
    status result = buffer_status(&text, err);
    if (!result && (type_is_nested(to->field->type) ||
                    !column_append_parsed(to, text.data, text.size, PARSE_ASKED))) {
        result = value_refuse(to->field, text.data, text.size, err);
        error_at_column(err, to->field->name);
    }
    buffer_release(&text);
    return result ? result : column_status(to, err);
}
