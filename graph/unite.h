/* One schema for the rows of several. Columns and members are matched by name, and each gets the
 * narrowest type that holds both. Where no type holds every possible value of both, as for int64
 * and float64, conforming the rows checks each one. */
#ifndef INTO_GRAPH_UNITE_H
#define INTO_GRAPH_UNITE_H

#include "core/schema.h"

typedef struct union_report {
    bool widened; /* the two differed in the type of some column that both have */
    /* After STATUS_UNFIT, the types that do not go together. The error names the column. */
    excerpt had;
    excerpt met;
} union_report;

/* Widens `all`, which starts zeroed. Columns that `pins` (may be NULL) names take that type. */
MUST_USE status unite_schemas(field *all, const field *more, const field *pins,
                              union_report *report, error *err);

#endif
