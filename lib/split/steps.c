#include "lib/split/steps.h"

#include "lib/split/split.h"

status step_conclude(manifest *from, size_t split, const char *action, cJSON *record,
                     status outcome, error *err) {
    if (outcome)
        cJSON_Delete(record);
    else
        outcome = record_write(from, split, action, record, err);
    /* An attempt that outlasts the commit has to clear away its own files. */
    bool found;
    if (work_find(&from->work, MANIFEST_NAME, &found, &(error){0}) || found)
        return outcome;
    *err = (error){0};
    TRY(work_clear(&from->work, err));
    return blame(FAIL(err, STATUS_MISSING, "the conversion was committed or cleared meanwhile"),
                 NULL, &from->work.place, err);
}

static status perform(step_function *action, manifest from, const cJSON *document, cJSON *out,
                      error *err) {
    status result = manifest_find(&from, document, err);
    if (!result)
        result = action ? manifest_read(&from, err) : work_clear(&from.work, err);
    if (!result && action)
        result = action(&from, document, out, err);
    if (!result && !json_member(out, "status"))
        report_add_text(out, "status", "done");
    manifest_release(&from);
    /* That is no way out here. */
    char *advice = strstr(err->hint, HINT_REJECTS);
    if (advice)
        *advice = '\0';
    return result;
}

status split_survey(request *whole, const cJSON *document, const into_context *context, cJSON *out,
                    error *err) {
    return perform(step_survey, (manifest){whole, context}, document, out, err);
}

status split_merge(request *whole, const cJSON *document, const into_context *context, cJSON *out,
                   error *err) {
    return perform(step_merge, (manifest){whole, context}, document, out, err);
}

status split_part(request *whole, const cJSON *document, const into_context *context, cJSON *out,
                  error *err) {
    return perform(step_part, (manifest){whole, context}, document, out, err);
}

status split_commit(request *whole, const cJSON *document, const into_context *context, cJSON *out,
                    error *err) {
    return perform(step_commit, (manifest){whole, context}, document, out, err);
}

status split_clear(request *whole, const cJSON *document, const into_context *context, cJSON *out,
                   error *err) {
    return perform(NULL, (manifest){whole, context}, document, out, err);
}
