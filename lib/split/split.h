/* One conversion on many machines: see docs/cluster.md. The steps talk only through the files of a
 * shared folder, so any scheduler can run them, and each may be run again. */
#ifndef INTO_LIB_SPLIT_SPLIT_H
#define INTO_LIB_SPLIT_SPLIT_H

#include "lib/plan_call.h"

/* Reads a command's request, performs it, and reports. */
typedef status split_command(request *whole, const cJSON *document, const into_context *context,
                             cJSON *out, error *err);

/* The steps, in their order. The second and the fourth run once for each split. */
split_command split_begin, split_survey, split_merge, split_part, split_commit;
/* Deletes all that they have staged. */
split_command split_clear;

bool split_wants_spark(const cJSON *document);
/* All of the steps, with Spark as their scheduler. */
split_command split_on_spark;

/* Refuses the rules that need more than the row at hand. */
MUST_USE status split_check_rules(const plan_call *call, error *err);

#endif
