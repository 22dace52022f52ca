#include "converters/xlsx/merges.h"

#include <stdlib.h>

typedef struct active_merge {
    cell_range range;
    char *text;
    sheet_cell first;
} active_merge;

static int compare_ranges(const void *a, const void *b) {
    uint32_t first = ((const cell_range *)a)->first.row;
    uint32_t second = ((const cell_range *)b)->first.row;
    return (first > second) - (first < second);
}

static void drop_those_above(merges *self, uint32_t row) {
    active_merge *all = (active_merge *)self->active.data;
    size_t kept = 0;
    for (size_t i = 0; i < self->active.size / sizeof *all; i++) {
        if (all[i].range.last.row >= row)
            all[kept++] = all[i];
        else
            memory_free(all[i].text);
    }
    self->active.size = kept * sizeof *all;
}

void merges_rewind(merges *self) {
    drop_those_above(self, UINT32_MAX);
    self->started = 0;
    if (self->ranges.size)
        qsort(self->ranges.data, merges_count(self), sizeof(cell_range), compare_ranges);
}

static status activate(merges *self, cell_range range, const sheet *from, error *err) {
    for (size_t i = 0; range.first.row == from->row && i < sheet_cell_count(&from->cells); i++) {
        const sheet_cell *each = sheet_cell_at(&from->cells, i);
        if (each->column != range.first.column)
            continue;
        active_merge added = {range, NULL, *each};
        if (!buffer_reserve(&self->active, sizeof added) ||
            !(added.text =
                  memory_copy(from->text.data + each->text.start, (size_t)each->text.size)))
            return FAIL_MEMORY(err);
        buffer_append(&self->active, &added, sizeof added);
        break;
    }
    return STATUS_OK;
}

status merges_fill(merges *self, sheet *into, error *err) {
    drop_those_above(self, into->row);
    for (; self->started < merges_count(self) &&
           merges_at(self, self->started)->first.row <= into->row;
         self->started++)
        TRY(activate(self, *merges_at(self, self->started), into, err));
    const active_merge *all = (const active_merge *)self->active.data;
    for (size_t i = 0; i < self->active.size / sizeof *all; i++) {
        sheet_cell copy = all[i].first;
        copy.text.start = (uint32_t)into->text.size;
        buffer_append(&into->text, all[i].text, (size_t)copy.text.size);
        buffer_append_byte(&into->text, '\t');
        for (; copy.column <= SMALLER(all[i].range.last.column, into->range.last.column);
             copy.column++)
            buffer_append(&into->cells, &copy, sizeof copy);
    }
    TRY(buffer_status(&into->text, err));
    return buffer_status(&into->cells, err);
}

void merges_release(merges *self) {
    drop_those_above(self, UINT32_MAX);
    buffer_release(&self->ranges);
    buffer_release(&self->active);
}
