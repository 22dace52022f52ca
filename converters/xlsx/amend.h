/* Puts the rows of a draft into a workbook. libxlsxwriter cannot open one, and whatever else that
 * holds must stay as it is. */
#ifndef INTO_CONVERTERS_XLSX_AMEND_H
#define INTO_CONVERTERS_XLSX_AMEND_H

#include "converters/xlsx/draft.h"

typedef struct amendment {
    const draft *draft;
    const workbook *base;     /* may be the draft's own */
    const sheet_entry *sheet; /* of the base; NULL adds one */
    const char *name;         /* of a sheet that is added */
    /* For appending: the rows replace this stretch of the sheet's part, which ends with the end tag
     * of its rows. The start is 0 if no row is kept. */
    bool appends;
    uint64_t cut_start;
    uint64_t cut_end;
} amendment;

MUST_USE status amendment_write(const amendment *self, const writing *context, error *err);

#endif
