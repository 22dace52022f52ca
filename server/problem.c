#include "server/problem.h"

#include <microhttpd.h>
#include <stdio.h>

#include "lib/report.h"

#define TYPE_PREFIX "urn:into:problem:"

cJSON *problem_new(unsigned http_status, const char *kind, const error *err) {
    char type[64];
    snprintf(type, sizeof type, "%s%s", kind ? TYPE_PREFIX : "about:blank", kind ? kind : "");
    cJSON *problem = report_problem(err);
    cJSON_ReplaceItemInObject(problem, "type", cJSON_CreateString(type));
    cJSON_ReplaceItemInObject(problem, "title",
                              cJSON_CreateString(MHD_get_reason_phrase_for(http_status)));
    cJSON_ReplaceItemInObject(problem, "status", cJSON_CreateNumber(http_status));
    return problem;
}

cJSON *problem_queue_full(void) {
    return problem_new(MHD_HTTP_TOO_MANY_REQUESTS, "queue-full",
                       &(error){.cause = "too much work is waiting already",
                                .hint = "Try again after the time in Retry-After."});
}

cJSON *problem_of_spool(const error *err) {
    return err->code == STATUS_LIMIT
               ? problem_new(MHD_HTTP_INSUFFICIENT_STORAGE, "spool-full", err)
               : problem_new(MHD_HTTP_INTERNAL_SERVER_ERROR, status_name(STATUS_IO), err);
}

bool problem_is(const cJSON *problem, const char *kind) {
    const char *type = text_of(problem, "type");
    return type && !strncmp(type, TYPE_PREFIX, strlen(TYPE_PREFIX)) &&
           !strcmp(type + strlen(TYPE_PREFIX), kind);
}

unsigned problem_status(const cJSON *problem) {
    double number = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(problem, "status"));
    return number >= 400 && number < 600 ? (unsigned)number : MHD_HTTP_INTERNAL_SERVER_ERROR;
}
