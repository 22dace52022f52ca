/* SAS deletes a row by marking it, and ReadStat does not know the marks. So each page of a sas7bdat
 * file is looked at on its way to ReadStat. */
#ifndef INTO_CONVERTERS_READSTAT_SAS_PAGES_H
#define INTO_CONVERTERS_READSTAT_SAS_PAGES_H

#include "core/input.h"

/* The start of a page that tells its type. */
#define PAGE_TYPE_BYTES 34

typedef struct sas_pages {
    size_t word_bytes;
    bool big_endian;
    uint64_t header_bytes;
    size_t page_bytes; /* 0 in other files */
    size_t row_bytes;

    /* Of the latest page. */
    size_t hidden_count; /* compressed rows that ReadStat now passes over */
    const char *marks;   /* within the page: a bit for each row; may be NULL */
    size_t mark_count;
} sas_pages;

MUST_USE status sas_pages_open(sas_pages *self, const job *owner, input *file, error *err);
/* Finds the marks of the page, which must stay in place, and hides deleted compressed rows. */
MUST_USE status sas_pages_inspect(sas_pages *self, char *page, error *err);

static inline bool sas_pages_deleted(const sas_pages *self, size_t row_in_page) {
    return row_in_page < self->mark_count && self->marks[row_in_page / 8] & 0x80 >> row_in_page % 8;
}

#endif
