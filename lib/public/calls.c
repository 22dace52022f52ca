#include "converters/outside.h"
#include "converters/registry.h"
#include "lib/call.h"

bool into_call(const char *command_name, const char *request_text, const into_context *context,
               char **answer) {
    cJSON *document = cJSON_ParseWithOpts(request_text, NULL, true);
    bool succeeded = call_perform(&(call){command_name, document, context}, answer);
    cJSON_Delete(document);
    return succeeded;
}

bool into_convert(const char *source, const char *target, const char *options_text,
                  const into_context *context, char **answer) {
    return call_compose((call){"convert", NULL, context}, "source", source, target, options_text,
                        answer);
}

bool into_discover(const char *source, const char *options_text, const into_context *context,
                   char **answer) {
    return call_compose((call){"discover", NULL, context}, "source", source, NULL, options_text,
                        answer);
}

bool into_route(const char *source, const char *target, const char *options_text,
                const into_context *context, char **answer) {
    return call_compose((call){"route", NULL, context}, "source", source, target, options_text,
                        answer);
}

bool into_drop(const char *target, const char *options_text, const into_context *context,
               char **answer) {
    return call_compose((call){"drop", NULL, context}, NULL, NULL, target, options_text, answer);
}

bool into_run(const char *plan, const char *options_text, const into_context *context,
              char **answer) {
    return call_compose((call){"run", NULL, context}, "plan", plan, NULL, options_text, answer);
}

bool into_write(struct ArrowArrayStream *rows, const char *target, const char *options_text,
                const into_context *context, char **answer) {
    into_context own = context ? *context : (into_context)INTO_CONTEXT_INIT;
    own.rows = rows;
    bool succeeded = into_convert("-", target, options_text, &own, answer);
    if (rows && rows->release)
        rows->release(rows);
    return succeeded;
}

bool into_add_module(const into_module *module, char **answer) {
    graph known = {0};
    error err = {0};
    if (answer)
        *answer = NULL;
    return (!registry_fill(&known, &err) && !outside_add(&known, module, &err)) ||
           call_refuse(&err, answer);
}

void into_free(char *answer) {
    cJSON_free(answer);
}

const char *into_version(void) {
    return INTO_VERSION;
}
