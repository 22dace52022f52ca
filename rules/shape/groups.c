#include "rules/shape/groups.h"

#include "rules/spill/key.h"
#include "rules/spill/sink.h"

status column_list_find(column_list *self, const field *table, const setting *names, error *err) {
    column_list_release(self);
    if (!(self->positions = memory_new(setting_count(names) + 1, sizeof *self->positions)))
        return FAIL_MEMORY(err);
    for (; self->count < setting_count(names); self->count++)
        TRY(rule_find_column(table, setting_at(names, self->count)->text,
                             &self->positions[self->count], err));
    return STATUS_OK;
}

status column_list_key(const column_list *self, const batch *rows, size_t row, buffer *key,
                       error *err) {
    if (!buffer_resize(key, 0))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < self->count; i++)
        key_append(key, &rows->children[self->positions[i]], row, (key_style){0});
    return buffer_status(key, err);
}

void column_list_release(column_list *self) {
    memory_free(self->positions);
    *self = (column_list){0};
}

static status count_start(void *state, const field *schema, error *err) {
    strata *self = state;
    strata_release(self);
    return column_list_find(&self->columns, schema, self->names, err);
}

static status count_rows(void *state, void *lane, batch *rows, error *err) {
    strata *self = state;
    size_t stride = self->columns.count ? 1 : rows->length;
    (void)lane;
    for (size_t row = 0; row < rows->length; row += stride) {
        TRY(column_list_key(&self->columns, rows, row, &self->key, err));
        size_t found = name_index_find(&self->index, self->key.data, self->key.size);
        if (found == NAME_ABSENT) {
            found = self->index.count;
            if (!buffer_reserve(&self->list, sizeof(stratum)))
                return FAIL_MEMORY(err);
            stratum added = {memory_copy(self->key.data, self->key.size)};
            buffer_append(&self->list, &added, sizeof added);
            if (!added.key || !name_index_add(&self->index, added.key, self->key.size, found))
                return FAIL_MEMORY(err);
        }
        ((stratum *)self->list.data)[found].row_count += stride;
    }
    self->row_count += rows->length;
    return STATUS_OK;
}

status strata_count(strata *self, flow *rows, const setting *names, error *err) {
    static const sink_ops ops = {0, count_start, NULL, count_rows};
    self->names = names;
    return sink_drain(rows, &ops, self, err);
}

void strata_release(strata *self) {
    for (size_t i = 0; i < self->list.size / sizeof(stratum); i++)
        memory_free(((stratum *)self->list.data)[i].key);
    buffer_release(&self->list);
    buffer_release(&self->key);
    name_index_release(&self->index);
    column_list_release(&self->columns);
    *self = (strata){self->names};
}
