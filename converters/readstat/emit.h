/* Writes raw rows that were kept back, through ReadStat. */
#ifndef INTO_CONVERTERS_READSTAT_EMIT_H
#define INTO_CONVERTERS_READSTAT_EMIT_H

#include "converters/dtype/backlog.h"
#include "converters/readstat/dictionary.h"

/* The extremes of a raw column's numbers, or of the sizes of its text, and of 0. */
typedef struct extent {
    double least;
    double most;
} extent;

/* Everything is borrowed. */
typedef struct declaration {
    const char *name;
    const char *label;    /* may be NULL */
    const char *format;   /* may be NULL */
    readstat_type_t type; /* a wider one is taken if the extent needs it */
    extent extent;
} declaration;

typedef struct emission {
    file_kind kind;
    int version;
    const char *title;
    const char *table_name;
    const field *raw;
    const declaration *columns;
    const backlog *rows;
    output *output;
} emission;

MUST_USE status emit_file(const emission *what, error *err);

#endif
