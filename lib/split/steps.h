/* The steps that follow `into split`. */
#ifndef INTO_LIB_SPLIT_STEPS_H
#define INTO_LIB_SPLIT_STEPS_H

#include "lib/report.h"
#include "lib/split/task.h"

/* Takes a manifest that has been read, and adds to the report. */
typedef status step_function(manifest *from, const cJSON *document, cJSON *out, error *err);

step_function step_survey, step_merge, step_part, step_commit;

static inline bool manifest_surveys(const manifest *self) {
    return cJSON_IsTrue(json_member(self->splits.header, "surveys"));
}

/* Ends an attempt at a split: writes its record if it went well, and deletes `record`. */
MUST_USE status step_conclude(manifest *from, size_t split, const char *action, cJSON *record,
                              status outcome, error *err);

#endif
