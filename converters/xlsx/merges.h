/* Gives every cell of a merged range the value of its first. */
#ifndef INTO_CONVERTERS_XLSX_MERGES_H
#define INTO_CONVERTERS_XLSX_MERGES_H

#include "converters/xlsx/sheet.h"

/* Zeroed, it fills nothing. */
typedef struct merges {
    buffer ranges; /* as sheet_finish() gives them */
    size_t started;
    buffer active; /* those that reach the latest row, with their values */
} merges;

/* Call it before the first row of each reading. */
void merges_rewind(merges *self);
/* Adds cells to the sheet's latest row. */
MUST_USE status merges_fill(merges *self, sheet *into, error *err);
void merges_release(merges *self);

static inline size_t merges_count(const merges *self) {
    return self->ranges.size / sizeof(cell_range);
}

static inline const cell_range *merges_at(const merges *self, size_t index) {
    return (const cell_range *)self->ranges.data + index;
}

#endif
