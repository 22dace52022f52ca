/* Runs ReadStat's parser over an input. */
#ifndef INTO_CONVERTERS_READSTAT_STREAM_H
#define INTO_CONVERTERS_READSTAT_STREAM_H

#include <readstat.h>

#include "converters/readstat/meaning.h"
#include "converters/readstat/sas_pages.h"

/* Set the members up to `most_bytes`, and leave the rest zeroed. */
typedef struct stream {
    job *job;
    input *input; /* with random access */
    file_kind kind;
    const char *encoding; /* that the user named; may be NULL */
    uint64_t most_bytes;  /* to read, where ReadStat keeps what it reads; 0 for no limit */

    uint64_t offset;
    uint64_t read_bytes;
    const char *latest; /* where ReadStat had the latest read put */
    size_t latest_bytes;
    sas_pages pages;
    size_t row_in_page; /* zeroed for each page; the handler counts it */
    uint64_t hidden_count;
    /* A handler that aborts sets the outcome. STATUS_ENOUGH ends the parsing well. */
    status outcome;
    error *err;
    readstat_error_t code;

    buffer window;
    uint64_t window_offset;
} stream;

/* Text reaches the handlers in the file's encoding. */
MUST_USE status stream_parse(stream *self, const readstat_callbacks_t *handlers, void *context,
                             error *err);

/* What a handler returns. */
static inline int stream_answer(stream *self, status outcome) {
    self->outcome = outcome;
    return outcome ? READSTAT_HANDLER_ABORT : READSTAT_HANDLER_OK;
}

#endif
