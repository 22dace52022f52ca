/* Cuts bodies into slices, which any thread then reads. Where the bodies come from is left open. */
#ifndef INTO_CONVERTERS_ARROW_READER_H
#define INTO_CONVERTERS_ARROW_READER_H

#include "converters/arrow/slice.h"
#include "graph/stage.h"

struct arrow_reader;

/* May set `current` to the next body of rows. */
typedef status next_body_function(struct arrow_reader *self, bool *ended, error *err);

/* The start of a reader's state. */
typedef struct arrow_reader {
    reading *context;
    container messages;
    body_source source;
    slicer slicer;
    struct lesson *lesson; /* the source's */
    size_t slice_bytes;
    bool has_deltas;

    next_body_function *next_body;
    body *current;
    message message;
    uint64_t next_row;
    uint64_t slice_rows;
} arrow_reader;

typedef struct reader_lane {
    slicer slicer;
    body *body; /* held from the claim until the rows are read */
    span span;
    batch rows;
} reader_lane;

/* For an `open` that has set the owner, input and schema of `messages`. */
MUST_USE status arrow_reader_start(arrow_reader *self, reading *context,
                                   next_body_function *next_body, error *err);
/* Replaces a dictionary by the values of a body. */
MUST_USE status arrow_reader_set_dictionary(arrow_reader *self, size_t number, const body *values,
                                            error *err);

status arrow_reader_claim(void *state, void *lane_state, piece *next, error *err);
status arrow_reader_decode(void *state, void *lane_state, piece *next, error *err);
status arrow_reader_finish(void *state, error *err);
void arrow_reader_release(void *lane_state);
void arrow_reader_close(void *state);

#define ARROW_READER_OPS(state_type, open, close)                                                  \
    {                                                                                              \
        sizeof(state_type), sizeof(reader_lane), open, arrow_reader_claim, arrow_reader_decode,    \
            NULL, arrow_reader_finish, arrow_reader_release, close                                 \
    }

#endif
