/* The table of strings that a workbook's cells share. It may be larger than memory. */
#ifndef INTO_CONVERTERS_XLSX_STRINGS_H
#define INTO_CONVERTERS_XLSX_STRINGS_H

#include "converters/xlsx/workbook.h"

/* Bytes of which the first stay in memory and the rest go to a scratch file. */
typedef struct shelf {
    size_t limit_bytes;
    buffer kept;
    buffer pending; /* on their way to the file */
    uint64_t size;
    bool has_file;
    int descriptor;
    struct shelf_page *pages; /* the latest that were read from the file */
} shelf;

typedef struct shared_strings {
    shelf texts;
    shelf bounds; /* `count` + 1 offsets of 64 bits */
    size_t count;
} shared_strings;

/* Release the table, which starts zeroed, also after a failure. */
MUST_USE status shared_strings_read(shared_strings *self, const workbook *book, error *err);
/* `index` is below the count. One thread at a time. */
MUST_USE status shared_strings_append(shared_strings *self, size_t index, buffer *to, error *err);
void shared_strings_release(shared_strings *self);

/* Appends the text of the string that was just entered, without its formats and phonetic guides. */
void rich_text_append(xml_stream *xml, buffer *to);

#endif
