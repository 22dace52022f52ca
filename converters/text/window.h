/* Cuts text into pieces of whole records. */
#ifndef INTO_CONVERTERS_TEXT_WINDOW_H
#define INTO_CONVERTERS_TEXT_WINDOW_H

#include "converters/text/kernels.h"
#include "core/input.h"
#include "graph/faults.h"

/* Where the records lie in an input. */
typedef struct extent {
    uint64_t start;
    uint64_t end;  /* or SIZE_UNKNOWN, for all that follows */
    uint64_t line; /* at `start`, from 1 */
} extent;

typedef struct window {
    input *input;
    extent rest;  /* what is not read yet; its line is that of the next piece */
    buffer carry; /* read, but after the last cut */
    size_t limit_bytes;
    size_t most_rows; /* in a piece, unless one record has more */
    bool started;
    bool drained;
    bool goes_on;        /* the text does, after the extent; no piece is then the `last` */
    bool ends_on_record; /* if it goes on; else a record that crosses the end stays in `carry` */
    bool stopped;        /* at that end */
    uint64_t content_at; /* what window_rest_is_only() has found out */
    bool only_filler;
} window;

/* The records start LEAD_BYTES into `text`, and a NUL follows them. More may be added after it. */
typedef struct passage {
    buffer text;
    size_t size;
    uint64_t line;
    bool first;
    bool last;
    bool overlong; /* no record ends within the limit, so this is only the start of one */
} passage;

static inline char *passage_start(const passage *self) {
    return self->text.data + LEAD_BYTES;
}

typedef struct cut {
    size_t size;    /* of the whole records at the start; 0 if more text is needed */
    uint64_t lines; /* line ends within them */
    size_t rows;    /* at least as many as they have; 0 if the cut minds `most_rows` itself */
} cut;

/* `ended` says that no text follows, so that the last record needs no ending. */
typedef status cut_function(void *context, const passage *text, bool ended, cut *out, error *err);

/* Starts, or starts over, on a window that is zeroed or in use. */
void window_start(window *self, input *from, extent where, size_t limit_bytes);
/* Takes about `target_bytes`, or more if one record needs it. The last piece may be empty. */
MUST_USE status window_next(window *self, size_t target_bytes, cut_function *find_cut,
                            void *context, passage *out, error *err);
/* Whether all that follows the last piece is made of these bytes, which are the same each time. */
MUST_USE status window_rest_is_only(window *self, const char *bytes, bool *out, error *err);
void window_release(window *self);

size_t count_byte(const char *text, size_t size, char byte);
uint64_t passage_line(const passage *self, const char *at);
/* The record from `start` to `end`, without its line end. */
row_origin passage_origin(const passage *self, const char *start, const char *end);
/* Puts the line of `at`, and the text around it, into the error. */
void passage_locate(const passage *self, const char *at, error *err);
/* Refuses text that is not UTF-8. A piece that is `overlong` may end within a character. */
MUST_USE status passage_check_encoding(const passage *self, simd_level level, error *err);
MUST_USE status record_check_encoding(const char *start, const char *end, error *err);
/* The failure for a record at `at` that passes the limit. */
MUST_USE status passage_refuse_length(const passage *self, const char *at, error *err);
/* The size of UTF-8's byte-order mark, if the text starts with it. Refuses that of UTF-16. */
MUST_USE status skip_byte_order_mark(const char *text, size_t size, size_t *mark_size, error *err);

#endif
