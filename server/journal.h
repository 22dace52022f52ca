/* What a job's worker has done to the target, on disk before it is true. With it, no attempt is
 * made again whose rows may be in the target already. The worker keeps the file locked, so that a
 * new daemon can wait for one that has outlived the old. */
#ifndef INTO_SERVER_JOURNAL_H
#define INTO_SERVER_JOURNAL_H

#include "core/base.h"

typedef enum journal_verdict {
    JOURNAL_UNTOUCHED, /* the target is as it was */
    JOURNAL_REPORTED,  /* the job is done, and its report is there */
    JOURNAL_COMMITTED, /* the one commit that began has happened */
    JOURNAL_RECEIPT,   /* one commit began, and its store may know the rest */
    JOURNAL_DOUBTFUL
} journal_verdict;

/* Both sync the entry, and return false if they cannot. The paths and the receipt are as in
 * into_context. */
MUST_USE bool journal_add_commit(int journal, const char *staged_path, const char *target_path,
                                 const char *receipt);
bool journal_add_report(int journal, const char *report);

/* Looks at the target where that can tell. `answered` says that the worker lived to report a
 * failure. `*text` is set to the report or the receipt, if the verdict has one, for memory_free().
 */
journal_verdict journal_judge(int journal, bool answered, char **text);

#endif
