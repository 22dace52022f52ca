/* What each value of a batch becomes in a sheet. */
#ifndef INTO_CONVERTERS_XLSX_CELLS_H
#define INTO_CONVERTERS_XLSX_CELLS_H

#include "converters/xlsx/styles.h"

/* libxlsxwriter prints only 16 digits of a double, and leaves out the empty string. So those go to
 * it as text that starts with this mark, and copy_rows() mends them. No other text starts so, since
 * it is the escape of half a character. */
#define MARK_TO_MEND "_xD800_"

typedef enum entry_kind {
    ENTRY_NONE,
    ENTRY_NUMBER,
    ENTRY_TEXT,
    ENTRY_BOOL
} entry_kind;

typedef struct cell_entry {
    union {
        double number;
        size_t text; /* where it starts among the texts */
    };
    uint32_t text_size;
    uint8_t kind;
    uint8_t style;
} cell_entry;

/* Zeroed is ready. */
typedef struct cell_entries {
    buffer list;  /* column by column */
    buffer texts; /* escaped, each with a NUL after it */
    bool needs_mending;
} cell_entries;

/* Replaces the entries. A value that no cell holds is STATUS_UNFIT. */
MUST_USE status entries_from_rows(cell_entries *self, batch *rows, bool from_1904, job *owner,
                                  error *err);
/* The same, for one row with the names. */
MUST_USE status entries_from_names(cell_entries *self, const field *schema, error *err);
void entries_release(cell_entries *self);

#endif
