#include "graph/faults.h"

#include <stdlib.h>

static status add(faults *self, row_fault found, error *err) {
    if (!self->tolerated)
        return error_failed(err->code);
    found.column = self->texts.size;
    buffer_append(&self->texts, err->column, strlen(err->column) + 1);
    found.reason = self->texts.size;
    buffer_append(&self->texts, err->cause, strlen(err->cause) + 1);
    *err = (error){0};
    TRY(buffer_status(&self->texts, err));
    buffer_append(&self->list, &found, sizeof found);
    return buffer_status(&self->list, err);
}

status faults_add_value(faults *self, fault_kind kind, error *err) {
    if (err->code != STATUS_UNFIT || !err->row)
        return error_failed(err->code);
    return add(self, (row_fault){.row = faults_source_row(self, err->row - 1), .kind = kind}, err);
}

status faults_add_record(faults *self, size_t next_row, row_origin where, error *err) {
    size_t raw = self->texts.size;
    buffer_append(&self->texts, where.raw, where.raw_size);
    return add(self,
               (row_fault){next_row, FAULT_RECORD, .line = where.line, .raw = raw,
                           .raw_size = where.raw_size},
               err);
}

status faults_keep_rows(faults *self, const uint32_t *rows, size_t count, error *err) {
    if (!buffer_resize(&self->spare, count * sizeof *rows))
        return FAIL_MEMORY(err);
    uint32_t *sources = (uint32_t *)self->spare.data;
    for (size_t i = 0; i < count; i++)
        sources[i] = (uint32_t)faults_source_row(self, rows[i]);
    buffer_swap(&self->sources, &self->spare);
    return STATUS_OK;
}

static int compare_faults(const void *left, const void *right) {
    const row_fault *a = left;
    const row_fault *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return a->reason < b->reason ? -1 : a->reason > b->reason;
}

void faults_sort(faults *self) {
    if (self->list.size)
        qsort(self->list.data, faults_count(self), sizeof(row_fault), compare_faults);
}

void faults_swap(faults *a, faults *b) {
    faults was_a = *a;
    *a = *b;
    *b = was_a;
}

void faults_reset(faults *self, bool tolerated) {
    buffer_reset(&self->list);
    buffer_reset(&self->texts);
    buffer_reset(&self->sources);
    self->tolerated = tolerated;
    self->locate = NULL;
}

void faults_release(faults *self) {
    buffer_release(&self->list);
    buffer_release(&self->texts);
    buffer_release(&self->sources);
    buffer_release(&self->spare);
}
