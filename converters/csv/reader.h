/* What the two reading edges share. They differ only in how they find records and cells. */
#ifndef INTO_CONVERTERS_CSV_READER_H
#define INTO_CONVERTERS_CSV_READER_H

#include "converters/csv/records.h"
#include "converters/csv/scan.h"
#include "converters/text/reader.h"

/* Lines that are passed over or look odd, for the notes. */
typedef enum oddity {
    ODD_BLANK,
    ODD_COMMENT,
    ODD_TAIL,   /* bare separators below the data, or anywhere if the user says so */
    ODD_EMPTY,  /* bare separators within it, which are a row of nulls */
    ODD_HEADER, /* the header once more */
    ODD_TOTALS,
    ODDITY_COUNT,
} oddity;

typedef struct oddities {
    uint64_t count[ODDITY_COUNT];
    uint64_t first_line[ODDITY_COUNT];
} oddities;

/* A tally over the whole file. */
typedef struct column_tally {
    tally tally;
    uint64_t first_line;
} column_tally;

typedef struct csv_reader {
    text_reader text;
    csv_dialect dialect;
    char filler[5]; /* what rows of bare separators are made of */
    bool drops_empty_rows;
    bool keeps_empty_rows;
    oddities oddities;
    column_tally *tallies;
} csv_reader;

/* Where one of the file's columns goes. */
typedef struct destination {
    column *column;
    typed_column about;
    bool is_unwanted; /* by the plan that reads the file */
    bool is_skipped;  /* in this piece: it gets no cells, and becomes nulls */
    /* The parts of its tally that are counted already. */
    uint64_t typed;
    uint64_t odd;
    uint64_t amounts;
} destination;

typedef struct csv_lane {
    text_lane text;
    csv_reader *reader;
    csv_scan scan;
    csv_records records;
    buffer rows; /* a uint32 for each row, by which the edge finds it again */
    row_origin (*locate)(void *lane, size_t row);
    bool is_tail;     /* only bare separators follow the piece */
    size_t empty_run; /* rows of bare separators at the end of `rows` */
    size_t empty_end;
    oddities oddities;
    destination *destinations;
    column *spares; /* take the cells of columns that the schema does not have */
} csv_lane;

static inline size_t csv_column_count(const csv_reader *self) {
    return self->dialect.columns.child_count;
}

/* csv_detect() and text_open() in one. `check` may decline the dialect. */
MUST_USE status csv_open_reader(csv_reader *self, reading *context, const reader_ops *ops,
                                status (*check)(const csv_marks *marks, error *err), error *err);
MUST_USE status csv_claim(csv_reader *self, csv_lane *lane, cut_function *find_cut, piece *next,
                          error *err);
MUST_USE status csv_begin_rows(csv_lane *lane, size_t most_rows,
                               row_origin (*locate)(void *lane, size_t row), piece *next,
                               error *err);
/* Adds the record to the lane's rows under `handle`, or passes it over, or finds it at fault. */
MUST_USE status csv_admit(csv_lane *lane, const char *start, const char *end, size_t field_count,
                          uint32_t handle, piece *next, error *err);
/* Settles the rows, and makes room for each column's cells. */
MUST_USE status csv_end_rows(csv_lane *lane, error *err);
/* Types the cells, and passes the rows on. */
MUST_USE status csv_type_rows(csv_lane *lane, piece *next, error *err);

/* These fit reader_ops. */
status csv_absorb(void *state, void *lane, piece *next, error *err);
status csv_finish(void *state, error *err);
void csv_release_lane(void *lane);
void csv_close_reader(void *state);

#endif
