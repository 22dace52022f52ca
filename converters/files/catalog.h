/* What is known of a source of many files: which they are, how each is read, and the one schema
 * that holds them all. It is kept with the source from pass to pass. */
#ifndef INTO_CONVERTERS_FILES_CATALOG_H
#define INTO_CONVERTERS_FILES_CATALOG_H

#include "converters/files/hive.h"
#include "core/parse.h"

#define LIMIT_FAMILIES 8

/* The files that are made of the same formats. */
typedef struct file_kind {
    stack stack;
    route route;
    endpoint *family; /* NULL if each file has types of its own */
} file_kind;

/* How one of the table's columns is filled. */
typedef struct column_plan {
    size_t label;    /* its place among the labels, or NAME_ABSENT */
    parse_mode mode; /* for a file that has it in another type */
} column_plan;

/* The files of one share, and what was found out about all. It borrows everything. */
typedef struct file_choice {
    const listed_file *files; /* with just their paths, sizes and versions */
    size_t count;
    size_t base_size;
    const hive *hive;
    const field *stored; /* NULL until it is known */
    bool widened;
} file_choice;

typedef struct catalog {
    run *run;
    listing listing;
    buffer kinds;
    endpoint families[LIMIT_FAMILIES]; /* each has the stack of its first file */
    size_t family_count;
    uint64_t family_rows[LIMIT_FAMILIES]; /* once settled */
    bool mixed;                           /* a family has to be united with other files */
    bool prunes;

    /* These are made anew for each pass. */
    const field *hints;
    hive hive;
    options options; /* for each file */
    field stored;    /* the columns that the files have */
    bool widened;    /* some file has a column in another type */
    field schema;
    name_index names;  /* of the schema's columns */
    field labels;      /* the columns that a file's path fills */
    size_t path_label; /* that of --filename-column, or NAME_ABSENT */
    column_plan *plans;
    uint64_t row_count; /* or SIZE_UNKNOWN */
    bool provisional;
    bool undecided; /* the files' types can be united only once a pass has settled them */
} catalog;

/* Gives the source an empty catalog, which it owns. */
MUST_USE status catalog_new(run *owner, endpoint *source, catalog **out, error *err);
/* Readies the catalog for a pass. The source owns it. */
MUST_USE status catalog_open(reading *context, catalog **out, error *err);
/* Says that a pass has seen every file. */
void catalog_settle(catalog *self);

static inline const file_kind *catalog_kind(const catalog *self, size_t index) {
    return (const file_kind *)self->kinds.data + self->listing.files[index].kind;
}

#endif
