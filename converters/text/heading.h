/* Tells a table's header from its rows, by what the first cells look like. */
#ifndef INTO_CONVERTERS_TEXT_HEADING_H
#define INTO_CONVERTERS_TEXT_HEADING_H

#include "core/job.h"
#include "core/schema.h"

/* The rows from `top` up to `end` of a sample. */
typedef struct top_rows {
    const void *context;
    /* The text needs padding. A cell that is not there has the size 0. */
    const char *(*cell)(const void *context, size_t row, size_t index, size_t *size);
    bool (*is_quoted)(const void *context, size_t row, size_t index); /* may be NULL */
    size_t top;
    size_t end;
    size_t width; /* of the top row */
} top_rows;

/* What a row says for itself, over the columns that are typed below it. */
typedef struct verdict {
    size_t alike; /* cells of their column's kind */
    size_t unlike;
    size_t years;     /* cells that are years, above numbers that are not */
    size_t positions; /* cells that are their own index, as pandas writes nameless columns */
} verdict;

verdict heading_judge(top_rows rows);
/* Whether the row is numbers that serve as names. */
bool heading_is_labels(verdict found, size_t width);
/* The top row is a header unless it is like the rest in every column that has a type. A note tells
 * where that is so. */
bool heading_is_there(top_rows rows, job *owner);
/* field_make_names_unique(), with a note. */
MUST_USE status heading_make_names_unique(field *columns, job *owner, error *err);
/* Whether a row that starts with this text probably sums up those above it. */
bool is_word_for_totals(const char *text, size_t size);

#endif
