#include "lib/call.h"

#include <time.h>

#include "converters/files/files.h"
#include "lib/answer.h"
#include "lib/client/client.h"
#include "lib/database.h"
#include "lib/describe.h"
#include "lib/plan_call.h"
#include "lib/report.h"
#include "lib/split/split.h"
#include "lib/token.h"

typedef struct command {
    const char *name;
    int shape;
    status (*perform)(run *plan, error *err); /* may be NULL */
    void (*report)(const request *done, cJSON *out);
    /* In the place of those three: reads the request, performs it and reports. */
    status (*handle)(request *self, const cJSON *document, const into_context *context, cJSON *out,
                     error *err);
} command;

static status settle(request *self, const cJSON *document, const into_context *context, cJSON *out,
                     error *err) {
    static const char *const fates[] = {"unknown", "undone", "committed"};
    const char *receipt =
        cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(document, "receipt"));
    if (!receipt)
        return FAIL(err, STATUS_USAGE, "the request needs a \"receipt\", as text");
    cJSON *rest = cJSON_Duplicate(document, true);
    cJSON_DeleteItemFromObjectCaseSensitive(rest, "receipt");
    status result =
        request_read(self, rest, NEEDS_SOURCE | NEEDS_TARGET | TAKES_RULES, context, err);
    cJSON_Delete(rest);
    TRY(result);
    commit_fate fate;
    TRY(run_settle(&self->run, receipt, &fate, err));
    cJSON_AddStringToObject(out, "fate", fates[fate]);
    return STATUS_OK;
}

static const command commands[] = {
    {"convert", NEEDS_SOURCE | NEEDS_TARGET | TAKES_RULES, run_convert, report_conversion},
    {"run", .handle = plan_call_run},
    {"route", NEEDS_SOURCE | NEEDS_TARGET | TAKES_RULES, run_route, report_route},
    {"discover", .handle = database_discover},
    {"describe", .handle = describe_source},
    {"sql", .handle = database_run_script},
    {"drop", NEEDS_TARGET, run_drop, report_drop},
    {"settle", .handle = settle},
    {"split", .handle = split_begin},
    {"survey", .handle = split_survey},
    {"merge", .handle = split_merge},
    {"part", .handle = split_part},
    {"commit", .handle = split_commit},
    {"clear", .handle = split_clear},
    {"graph", 0, NULL, report_graph},
};

static int64_t now_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static status handle(const command *wanted, request *self, const cJSON *document,
                     const into_context *context, cJSON *out, error *err) {
    if (wanted->handle)
        return wanted->handle(self, document, context, out, err);
    if (wanted->perform == run_convert && split_wants_spark(document))
        return split_on_spark(self, document, context, out, err);
    if (wanted->perform == run_convert && database_is_source(document, context))
        return database_convert(self, document, context, out, err);
    TRY(request_read(self, document, wanted->shape, context, err));
    bool deletes =
        wanted->perform == run_convert && option_flag(&self->general, "delete-source", false);
    if (deletes && self->has_rules)
        return FAIL(err, STATUS_USAGE,
                    "--delete-source cannot go with rules, which may leave rows out");
    if (deletes)
        TRY(files_convert_and_delete(&self->run, err));
    else if (wanted->perform == run_convert && self->has_rules)
        TRY(plan_call_convert(self, context, err));
    else if (wanted->perform)
        TRY(wanted->perform(&self->run, err));
    /* What is done is done, so the report must not fail on the job's budget. */
    memory_charge(NULL);
    wanted->report(self, out);
    return STATUS_OK;
}

static status perform(const command *wanted, const call *asked, cJSON *out, error *err) {
    static const into_context plain = INTO_CONTEXT_INIT;
    int64_t began = now_microseconds();
    request *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    self->target = (endpoint){{{asked->sink_node}}, .handle = asked->sink};
    status result =
        handle(wanted, self, asked->document, asked->context ? asked->context : &plain, out, err);
    if (!result && (wanted->perform == run_convert || wanted->handle == database_run_script ||
                    wanted->handle == plan_call_run || wanted->handle == split_commit))
        cJSON_AddNumberToObject(out, "seconds", (double)(now_microseconds() - began) / 1e6);
    request_release(self);
    memory_free(self);
    return result;
}

static void answer_with(cJSON *document, char **answer) {
    if (answer)
        *answer = cJSON_PrintUnformatted(document);
    cJSON_Delete(document);
}

bool call_refuse(const error *err, char **answer) {
    answer_with(report_problem(err), answer);
    return false;
}

static status send_to_server(const call *asked, cJSON **answer, bool *succeeded, error *err) {
    const into_context *context = asked->context;
    const options *own = asked->own ? asked->own : &(options){0};
    const client_ops *client;
    token found = {0};
    if (context->rows || asked->sink || context->root != INTO_ROOT_ANYWHERE)
        return FAIL(err, STATUS_USAGE, "a call with a server takes no arrays, and has no root");
    if (!cJSON_IsObject(cJSON_GetObjectItemCaseSensitive(asked->document, "options")))
        return FAIL(err, STATUS_USAGE,
                    "a request for a server needs \"options\", as a JSON object");
    TRY(module_symbol("client", "http_client", (const void **)&client, err));
    if (!context->token)
        TRY(token_for_client(option_text(own, "token-file", NULL), context->server, &found, err));
    client_call what = {context->server,
                        *found.text ? found.text : context->token,
                        asked->command,
                        asked->document,
                        own,
                        context};
    return client->call(&what, answer, succeeded, err);
}

static bool call_server(const call *asked, char **answer) {
    error err = {0};
    cJSON *document = NULL;
    bool succeeded = false;
    if ((err.code = send_to_server(asked, &document, &succeeded, &err)))
        return call_refuse(&err, answer);
    if (answer)
        *answer = answer_print(document, false);
    cJSON_Delete(document);
    return succeeded;
}

bool call_perform(const call *asked, char **answer) {
    if (asked->context && asked->context->server && *asked->context->server)
        return call_server(asked, answer);
    const command *wanted = NULL;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(commands[i].name, asked->command))
            wanted = &commands[i];
    error err = {0};
    cJSON *out = cJSON_CreateObject();
    /* The caller may be within another call, as the source of its rows. */
    budget *outer = memory_charge(NULL);
    err.code = wanted ? perform(wanted, asked, out, &err)
                      : FAIL(&err, STATUS_USAGE, "there is no such command");
    answer_with(out, err.code ? NULL : answer);
    bool succeeded = !err.code || call_refuse(&err, answer);
    memory_charge(outer);
    return succeeded;
}

bool call_compose(call asked, const char *source_name, const char *source, const char *target,
                  const char *options_text, char **answer) {
    cJSON *document = cJSON_CreateObject();
    cJSON *given = cJSON_ParseWithOpts(options_text ? options_text : "{}", NULL, true);
    /* What is left out for want of memory, or is not JSON, is then refused as the request is read.
     */
    if (!cJSON_AddItemToObjectCS(document, "options", given ? given : cJSON_CreateNull())) {
        cJSON_Delete(given);
        source = target = NULL;
    }
    if (source)
        cJSON_AddStringToObject(document, source_name, source);
    if (target)
        cJSON_AddStringToObject(document, "target", target);
    asked.document = document;
    bool succeeded = call_perform(&asked, answer);
    cJSON_Delete(document);
    return succeeded;
}
