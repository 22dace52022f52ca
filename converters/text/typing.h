/* From a column's cells to its values, checking each one. All text formats share this. */
#ifndef INTO_CONVERTERS_TEXT_TYPING_H
#define INTO_CONVERTERS_TEXT_TYPING_H

#include "converters/text/kernels.h"
#include "converters/text/spelling.h"
#include "graph/faults.h"

/* Counts the cells of a column that have a type and the odd ones that do not, for as long as the
 * odd ones are few. */
typedef struct tally {
    uint64_t typed;
    uint64_t odd;
    uint64_t amounts; /* odd cells that are a number with a currency or a unit */
    size_t first_row; /* of an odd cell, in the piece that had the first */
    excerpt first;
} tally;

typedef struct typing {
    buffer *text; /* that the cells point into; respelt numbers are added, so it may move */
    syntax syntax;
    simd_level simd;
    bool settled;    /* the spellings are no guess */
    faults *faults;  /* takes cells that do not fit a pinned type; NULL makes them failures */
    bool missed;     /* set when a cell does not fit its column's guessed type */
    bool unreadable; /* set when a cell is not JSON */
} typing;

/* What is known of one column. */
typedef struct typed_column {
    evidence *known;
    spelling_rules rules;
    tally tally;
} typed_column;

/* Types a column that has only `length` and `cells`, and adds them all to the evidence. Cells that
 * mean null become null. A cell that does not fit a pinned type is a fault of its row. */
MUST_USE status typing_convert(typing *self, column *leaf, typed_column *about, error *err);
/* Only adds the cells to the evidence. The column's values serve as scratch space. */
MUST_USE status typing_observe(typing *self, column *leaf, typed_column *about, error *err);
/* Reads one cell of plain text, and adds it to the evidence. Its `seen` is 0 if it is blank. */
void typing_read_cell(typed_column *about, const char *text, size_t size, respelt *plain,
                      token *out);
/* Points the cells that were kept at the text, once that can no longer move. */
void typing_finish(const typing *self, column *rows);

/* What a cell is by itself, as SEEN_ bits; 0 if it is blank. It is added to `known`. */
static inline uint32_t typing_read_alone(const char *text, size_t size, evidence *known,
                                         token *read) {
    respelt plain;
    typing_read_cell(&(typed_column){.known = known}, text, size, &plain, read);
    return read->seen;
}

#endif
