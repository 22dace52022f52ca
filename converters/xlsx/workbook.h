/* A workbook's package: its sheets, and where its parts are. After ECMA-376. */
#ifndef INTO_CONVERTERS_XLSX_WORKBOOK_H
#define INTO_CONVERTERS_XLSX_WORKBOOK_H

#include "converters/xlsx/xml.h"

#define LIMIT_SHEET_ROWS 1048576
#define LIMIT_SHEET_COLUMNS 16384

/* Points from the workbook to another part. */
typedef struct relation {
    char *id;
    char *type;
    char *path;
    uint64_t start; /* of its element */
    uint64_t end;
} relation;

typedef struct sheet_entry {
    char *name;
    char *relation_id;
    uint32_t id;
    bool hidden;
} sheet_entry;

typedef struct workbook {
    job *owner;
    zip_directory archive;
    char *path; /* of the main part */
    const zip_member *main;
    const zip_member *relations_part;
    buffer relations;
    buffer sheets;
    bool from_1904;
} workbook;

/* Borrows `from`. Release the workbook, which starts zeroed, also after a failure. */
MUST_USE status workbook_read(workbook *self, job *owner, input *from, error *err);
void workbook_release(workbook *self);

static inline size_t workbook_sheet_count(const workbook *self) {
    return self->sheets.size / sizeof(sheet_entry);
}

static inline const sheet_entry *workbook_sheet_at(const workbook *self, size_t index) {
    return (const sheet_entry *)self->sheets.data + index;
}

/* These give NULL if there is none. Names match in any letter case, and the type of a relation by
 * its last word, such as "styles". */
const sheet_entry *workbook_sheet_named(const workbook *self, const char *name);
const relation *workbook_relation_with_id(const workbook *self, const char *id);
const relation *workbook_relation_of_type(const workbook *self, const char *type);
const zip_member *workbook_part(const workbook *self, const char *path);
const zip_member *workbook_part_of_type(const workbook *self, const char *type);
/* The part that lists the relations of another. */
const zip_member *workbook_relations_of(const workbook *self, const char *path);

/* False for a chart, a dialog or macros. */
bool workbook_has_cells(const workbook *self, const sheet_entry *sheet);
MUST_USE status workbook_sheet_part(const workbook *self, const sheet_entry *sheet,
                                    const zip_member **out, error *err);
/* The names of the sheets but `except`, which may be NULL, or of as many as fit. */
typedef struct sheet_list {
    char text[200];
} sheet_list;
sheet_list workbook_list_sheets(const workbook *self, const sheet_entry *except);

/* Counts from 0. */
typedef struct cell_place {
    uint32_t row;
    uint32_t column;
} cell_place;

typedef struct cell_range {
    cell_place first;
    cell_place last;
} cell_range;

typedef struct cell_name {
    char text[24];
} cell_name;

/* Reads `B3:F100`, `B:F`, `3:100` or `B3`. What is left out reaches to the edge of the sheet. */
MUST_USE bool range_parse(xml_span text, cell_range *out);
cell_name column_letters(uint32_t index);
cell_name place_name(cell_place where);

#endif
