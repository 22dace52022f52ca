/* What the readers of text share: the whole input decides the types, in at most two passes.
 *
 * The first piece gives a guess. Every piece is then converted by that guess, and its evidence is
 * merged in order. From the first piece that does not fit, rows are only looked at; the run then
 * starts over with types that are settled. */
#ifndef INTO_CONVERTERS_TEXT_READER_H
#define INTO_CONVERTERS_TEXT_READER_H

#include "converters/text/profile.h"
#include "converters/text/typing.h"
#include "converters/text/window.h"

/* With what is made of it, this much text stays within a core's cache. */
#define PIECE_BYTES (128 * KIB)

/* Kept with the source from pass to pass. During a pass, only absorbing changes it. */
typedef struct guess {
    profile all;   /* the evidence so far */
    profile basis; /* the evidence that `schema` was decided from */
    field schema;  /* TYPE_NULL while the first piece is looked at */
    unsigned pass;
    uint64_t row_count;
    atomic_bool missed;
} guess;

/* Where a record is likely to start, in text from the middle of a file; 0 if nowhere. */
typedef size_t start_function(const void *state, const char *text, size_t size);

/* The first member of a text reader's state. */
typedef struct text_reader {
    reading *context;
    syntax syntax;
    extent records;
    start_function *guess_start; /* of a format that `has_ranges` */
    share_range *range;          /* NULL for all records */
    size_t piece_bytes;
    input *recoded;
    window window;
    guess *guess;
    endpoint *home; /* of the guess */
} text_reader;

/* The first member of a text reader's lane. */
typedef struct text_lane {
    passage passage;
    profile seen;
    bool seen_started;
    bool has_bad_bytes; /* so each record must be checked for them */
    batch rows;
    size_t row_count;
    typing typing;
} text_lane;

/* Turns the input into UTF-8, if the options name another encoding. */
MUST_USE status text_start(text_reader *self, reading *context, syntax written, error *err);
/* Call it once `records` is set. It tries `ops` on the first piece. */
MUST_USE status text_open(text_reader *self, const reader_ops *ops, error *err);
MUST_USE status text_claim(text_reader *self, text_lane *lane, cut_function *find_cut,
                           void *context, piece *next, error *err);
/* Starts decoding a piece: checks its encoding, and readies `seen`, `typing` and, if there is a
 * schema, `rows`. The format then sets `row_count`. */
MUST_USE status text_begin(text_reader *self, text_lane *lane, piece *next, error *err);
/* Passes the rows on, unless the guess has missed. */
void text_end(text_reader *self, text_lane *lane, piece *next);

/* Whether there is any use in converting, rather than only looking. */
static inline bool text_wants_rows(const text_reader *self) {
    return self->guess->schema.type && !self->guess->missed;
}

/* These fit reader_ops. */
status text_absorb(void *state, void *lane, piece *next, error *err);
status text_finish(void *state, error *err);
void text_release(void *lane);
void text_close(void *state);

#endif
