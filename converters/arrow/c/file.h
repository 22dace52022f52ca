/* What the edge of a module from outside sees of its file. */
#ifndef INTO_CONVERTERS_ARROW_C_FILE_H
#define INTO_CONVERTERS_ARROW_C_FILE_H

#include "converters/arrow/process.h"

typedef struct outside_file {
    into_file face;
    const into_edge *edge;
    const endpoint *about;
    input *input; /* one of these two is NULL */
    output *output;
    uint64_t offset;
    error failure;
} outside_file;

void outside_file_start(outside_file *self, const edge *along, const endpoint *about, input *from,
                        output *to);
/* What an outcome of the edge means for the run. */
MUST_USE status outside_file_status(const outside_file *self, into_outcome outcome, error *err);
/* A zeroed one may be closed. */
void outside_file_close(outside_file *self);

#endif
