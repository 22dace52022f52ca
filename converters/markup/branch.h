/* The records of one piece of markup, gathered by name before their shape and types are known. */
#ifndef INTO_CONVERTERS_MARKUP_BRANCH_H
#define INTO_CONVERTERS_MARKUP_BRANCH_H

#include "converters/text/reader.h"

/* Sizes of a cell that has no text, besides CELL_NULL for an element with nothing in it. */
enum {
    CELL_MEMBERS = -2,
    CELL_EMPTY_LIST = -3, /* these two stand for the whole list, and are no item of it */
    CELL_NULL_LIST = -4,
};

typedef struct occurrence {
    cell text;       /* in the lane's passage */
    uint32_t parent; /* an occurrence of the branch above; never less than the one before */
} occurrence;

/* All that has one name within one parent. A zeroed branch is ready. Members never move. */
typedef struct branch {
    char *name;
    unsigned shape; /* the SHAPE_ bits that the occurrences do not show by themselves */
    buffer occurrences;
    buffer members; /* pointers */
    name_index index;
    buffer rows; /* while columns are made: the row of each occurrence */

    /* Free for a reader's use. */
    const void *key;
    const void *space;
    size_t next_member;
} branch;

static inline size_t branch_size(const branch *self) {
    return self ? self->occurrences.size / sizeof(occurrence) : 0;
}

static inline occurrence *branch_at(const branch *self, size_t index) {
    return (occurrence *)self->occurrences.data + index;
}

static inline size_t branch_member_count(const branch *self) {
    return self->members.size / sizeof(branch *);
}

static inline branch *branch_member_at(const branch *self, size_t index) {
    return ((branch **)self->members.data)[index];
}

/* False if there is no memory. */
MUST_USE static inline bool branch_add(branch *self, cell text, size_t parent) {
    buffer_append(&self->occurrences, &(occurrence){text, (uint32_t)parent}, sizeof(occurrence));
    return !self->occurrences.failed;
}

/* NULL if there is none, or if `self` is NULL. */
branch *branch_find(const branch *self, const char *name);
/* Finds or adds it. NULL if there is no memory. */
MUST_USE branch *branch_member(branch *self, const char *name);

/* The lane of a reader of markup, whose state starts with a text_reader. Its `claim` calls
 * markup_start_piece(), and then adds text to the passage and occurrences to the branches. */
typedef struct markup_lane {
    text_lane text;
    branch records;
    column spare; /* for cells that are only looked at */
} markup_lane;

MUST_USE status markup_start_piece(markup_lane *lane, error *err);
/* False if there is no memory. */
MUST_USE static inline bool markup_add_record(markup_lane *lane) {
    return branch_add(&lane->records, (cell){0, CELL_MEMBERS}, 0);
}

/* These fit reader_ops. */
status markup_decode(void *state, void *lane, piece *next, error *err);
status markup_finish(void *state, error *err);
void markup_release(void *lane);

#define MARKUP_READER(state, opening, claiming, finishing, closing)                                \
    {                                                                                              \
        .state_size = sizeof(state), .lane_size = sizeof(markup_lane), .open = (opening),          \
        .claim = (claiming), .decode = markup_decode, .absorb = text_absorb,                       \
        .finish = (finishing), .release = markup_release, .close = (closing)                       \
    }

#endif
