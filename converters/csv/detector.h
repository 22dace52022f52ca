/* What the parts of csv_detect() share. */
#ifndef INTO_CONVERTERS_CSV_DETECTOR_H
#define INTO_CONVERTERS_CSV_DETECTOR_H

#include "converters/csv/records.h"
#include "converters/text/typing.h"

typedef struct detector {
    job *job;
    const options *given;
    csv_dialect *out;
    bool for_appending;
    bool delimiter_known;
    passage sample;
    bool ended;
    csv_records records; /* the first of the sample, by the marks tried last */
    csv_marks split_by;  /* those marks, if `is_split` */
    bool is_split;
} detector;

MUST_USE status detector_split(detector *self, csv_marks marks, error *err);
/* The commonest number of fields above one among the records, and how many have it. */
size_t detector_usual_width(const detector *self, size_t *count);
/* The record at which the table starts, below any title. */
size_t detector_find_top(const detector *self);
/* Sets the marks that are not given. */
MUST_USE status detect_marks(detector *self, error *err);
/* Sets the header, the columns and where the rows start. */
MUST_USE status detect_header(detector *self, error *err);

static inline const char *detector_cell(const detector *self, const csv_record *record,
                                        size_t index, size_t *size) {
    cell found =
        index < record->cell_count ? csv_record_cell(&self->records, record, index) : (cell){0};
    *size = (size_t)LARGER(found.size, 0);
    return self->records.text.data + found.start;
}

#endif
