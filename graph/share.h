/* The part of a source that one of several processes reads: see docs/cluster.md. */
#ifndef INTO_GRAPH_SHARE_H
#define INTO_GRAPH_SHARE_H

#include "core/base.h"

typedef enum share_use {
    SHARE_READS,
    SHARE_OPENS,  /* the source gives no rows, and its types may stay a guess */
    SHARE_SETTLES /* it gives rows only to settle its types */
} share_use;

/* Of one file of a format that `has_ranges`. Its header and dialect are those at its start.
 *
 * Text cannot tell at any offset where a record starts. So a survey guesses at both ends, stops
 * before a record that crosses the second guess, and tells how far it got. If each range starts
 * where the one before it stopped, all of them start on records. */
typedef struct share_range {
    uint64_t start;
    uint64_t end;  /* UINT64_MAX for the last range, and only for that */
    uint64_t line; /* at `start`, from 1 */
    bool starts_on_record;
    bool ends_on_record;

    /* Set by a reader of text. */
    uint64_t found_start;
    uint64_t found_end;
    uint64_t reached; /* by its whole records */
    uint64_t line_count;
} share_range;

/* Borrows what it points to, and each may be NULL. */
typedef struct source_share {
    share_use use;
    share_range *range;
    /* What all shares have shown: a member for each family of formats, under that name. */
    const struct profile *evidence;
    const struct file_choice *files; /* of a source of many: see converters/files/catalog.h */
} source_share;

#endif
