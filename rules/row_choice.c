#include "rules/steps.h"

size_t column_range_bytes(const column *from, size_t first, size_t end) {
    type_id type = from->field->type;
    size_t size = (end - first) * LARGER(type_width(type), sizeof(int32_t));
    if (type_is_bytes(type) || type_is_repeated(type)) {
        first = (size_t)column_offsets(from)[first];
        end = (size_t)column_offsets(from)[end];
    }
    for (size_t i = 0; i < from->child_count; i++)
        size += column_range_bytes(&from->children[i], first, end);
    return size + (type_is_bytes(type) ? end - first : 0);
}

uint32_t *row_choice_room(row_choice *self, size_t count) {
    return buffer_resize(&self->rows, count * sizeof(uint32_t)) ? (uint32_t *)self->rows.data
                                                                : NULL;
}

/* At `fields`, cells are picked and their text stays where it is. */
static status pick_rows(column *to, column *from, const uint32_t *rows, size_t count, error *err) {
    if (from->child_count)
        TRY(column_gather(from, err));
    if (!from->cells_only)
        column_append_rows(to, from, rows, count);
    if (!from->text)
        return STATUS_OK;
    if (!buffer_resize(&to->cells, count * sizeof(cell)))
        return FAIL_MEMORY(err);
    cell *restrict picked = column_cells(to);
    const cell *cells = column_cells(from);
    for (size_t i = 0; i < count; i++)
        picked[i] = cells[rows[i]];
    to->text = from->text;
    to->length = count;
    to->cells_only = from->cells_only;
    return STATUS_OK;
}

status row_choice_keep(row_choice *self, size_t count, piece *next, error *err) {
    batch *all = next->rows;
    const uint32_t *rows = (const uint32_t *)self->rows.data;
    if (count == all->length)
        return STATUS_OK;
    next->rows = count ? &self->kept : NULL;
    if (!count)
        return STATUS_OK;
    TRY(faults_keep_rows(next->faults, rows, count, err));
    TRY(column_renew(&self->kept, all->field, err));
    self->kept.length = count;
    for (size_t i = 0; i < all->child_count; i++)
        TRY(pick_rows(&self->kept.children[i], &all->children[i], rows, count, err));
    return column_status(&self->kept, err);
}

void row_choice_release(void *lane) {
    row_choice *self = lane;
    buffer_release(&self->rows);
    column_release(&self->kept);
}
