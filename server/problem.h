/* Problem documents for the failures that only a daemon has. Each result is to be deleted. */
#ifndef INTO_SERVER_PROBLEM_H
#define INTO_SERVER_PROBLEM_H

#include <cjson/cJSON.h>

#include "core/error.h"

/* Has the error's words. `kind` is the end of its type; NULL makes it a refusal of HTTP's own. */
cJSON *problem_new(unsigned http_status, const char *kind, const error *err);
cJSON *problem_queue_full(void);
/* For a failure of server/spool.h. */
cJSON *problem_of_spool(const error *err);

bool problem_is(const cJSON *problem, const char *kind);
unsigned problem_status(const cJSON *problem);

/* NULL unless the member is text. */
static inline const char *text_of(const cJSON *object, const char *name) {
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

#endif
