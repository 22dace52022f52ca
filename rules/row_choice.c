#include "rules/steps.h"

uint32_t *row_choice_room(row_choice *self, size_t count) {
    return buffer_resize(&self->rows, count * sizeof(uint32_t)) ? (uint32_t *)self->rows.data
                                                                : NULL;
}

status row_choice_keep(row_choice *self, size_t count, piece *next, error *err) {
    const batch *all = next->rows;
    const uint32_t *rows = (const uint32_t *)self->rows.data;
    if (count == all->length)
        return STATUS_OK;
    next->rows = count ? &self->kept : NULL;
    if (!count)
        return STATUS_OK;
    TRY(faults_keep_rows(next->faults, rows, count, err));
    TRY(column_renew(&self->kept, all->field, err));
    column_append_rows(&self->kept, all, rows, count);
    return column_status(&self->kept, err);
}

void row_choice_release(void *lane) {
    row_choice *self = lane;
    buffer_release(&self->rows);
    column_release(&self->kept);
}
