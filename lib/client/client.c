#include "lib/client/client.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/input.h"
#include "lib/answer.h"
#include "lib/call.h"
#include "lib/client/paths.h"
#include "lib/uri.h"

#define LIMIT_SCHEMA_BYTES (8 * MIB)

typedef struct calling {
    client_link link;
    cJSON *request; /* a copy, to be changed */
    operands named;
    message message;
    char endpoint[32];
    int script; /* -1 unless it is sent from here */
} calling;

static const char *text_in(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
    return text ? text : "";
}

/* Asks whether the daemon has a root, and this path beneath it. */
static status ask_daemon(calling *self, const char *path, bool *has_root, bool *has_path,
                         error *err) {
    cJSON *answer = NULL;
    TRY(link_send(&self->link, &(message){"GET", "/v1/access?path=", path}, &answer, err));
    *has_root = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(answer, "root"));
    *has_path = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(answer, "found"));
    cJSON_Delete(answer);
    return STATUS_OK;
}

static status keep_first(void *out, const char *path, const struct stat *found, error *err) {
    (void)err;
    snprintf(out, PATH_MAX, "%s", path);
    return S_ISDIR(found->st_mode) ? STATUS_OK : STATUS_ENOUGH;
}

/* Paths are the daemon's wherever they can be. */
static status choose_side(calling *self, bool *is_here, error *err) {
    const options *own = self->link.what->own;
    const operands *named = &self->named;
    *is_here = named->count && !option_is(own, "files", "there");
    if (!*is_here || option_is(own, "files", "here") || option_text(own, "with", NULL))
        return STATUS_OK;
    for (size_t i = 0; i < named->count; i++)
        if (*named->items[i].path == '/' || !strncmp(named->items[i].path, "../", 3))
            return STATUS_OK;
    char first[PATH_MAX] = "";
    bool has_source =
        named->items[0].is_read && strstr(text_in(self->request, "source"), named->items[0].path);
    status found = has_source ? operand_visit(&named->items[0], keep_first, first, err) : STATUS_OK;
    TRY(found == STATUS_ENOUGH ? STATUS_OK : found);
    bool has_root;
    bool has_path;
    TRY(ask_daemon(self, first, &has_root, &has_path, err));
    *is_here = !has_root || (*first && !has_path);
    return STATUS_OK;
}

static status is_only_here(calling *self, const char *path, bool *out, error *err) {
    bool has_root;
    bool has_path = true;
    if (!option_is(self->link.what->own, "files", "there") && !uri_is_stream(path) &&
        !access(path, R_OK))
        TRY(ask_daemon(self, path, &has_root, &has_path, err));
    *out = !has_path;
    return STATUS_OK;
}

/* A script or a schema of the user's also serves for data that is the daemon's. */
static status attach_small_files(calling *self, error *err) {
    cJSON *given = cJSON_GetObjectItemCaseSensitive(self->request, "options");
    job here = {.root = ROOT_ANYWHERE};
    bool attaches;
    TRY(is_only_here(self, text_in(self->request, "script"), &attaches, err));
    if (attaches) {
        if ((self->script = open(text_in(self->request, "script"), O_RDONLY | O_CLOEXEC)) < 0)
            return FAIL_SYSTEM(err, "cannot open the script");
        cJSON_ReplaceItemInObjectCaseSensitive(self->request, "script", cJSON_CreateString("-"));
    }
    TRY(is_only_here(self, text_in(given, "schema"), &attaches, err));
    if (!attaches)
        return STATUS_OK;
    buffer text = {0};
    status result =
        input_read_path(&here, text_in(given, "schema"), LIMIT_SCHEMA_BYTES, &text, err);
    const char *start = buffer_text(&text);
    if (!result && !cJSON_ReplaceItemInObjectCaseSensitive(given, "schema",
                                                           cJSON_ParseWithOpts(start, NULL, true)))
        result = FAIL(err, STATUS_USAGE, "the schema is not JSON");
    buffer_release(&text);
    return result;
}

static bool reads_standard_input(const cJSON *request) {
    const cJSON *given = cJSON_GetObjectItemCaseSensitive(request, "options");
    for (const cJSON *each = given->child; each; each = each->next)
        if (!strcmp(each->string, "input") && each->valuestring && strchr(each->valuestring, '=') &&
            uri_is_stream(strchr(each->valuestring, '=') + 1))
            return true;
    return uri_is_stream(text_in(request, "source")) || uri_is_stream(text_in(request, "script"));
}

static void compose(calling *self) {
    const client_call *what = self->link.what;
    bool is_conversion = !strcmp(what->command, "convert");
    bool is_listing = !strcmp(what->command, "graph");
    bool uploads = reads_standard_input(self->request) && strcmp(what->command, "route") != 0;
    bool is_data = uploads || (is_conversion && uri_is_stream(text_in(self->request, "target")));
    snprintf(self->endpoint, sizeof self->endpoint, "/v1/%s",
             is_conversion && is_data ? "stream" : what->command);
    self->message = (message){is_listing ? "GET" : "POST",
                              self->endpoint,
                              NULL,
                              is_listing ? NULL : self->request,
                              is_data,
                              self->script >= 0 ? self->script
                              : uploads         ? what->context->input
                                                : -1,
                              is_listing ? 0 : what->context->output};
}

/* Neither moves any data, so the daemon has nothing to add. */
static status call_here(calling *self, cJSON **answer, error *err) {
    const client_call *what = self->link.what;
    into_context here = *what->context;
    char *text = NULL;
    here.server = NULL;
    bool succeeded = call_perform(&(call){what->command, self->request, &here}, &text);
    *(succeeded ? answer : &self->link.problem) = answer_parse(text);
    cJSON_free(text);
    return *answer ? STATUS_OK : FAIL_MEMORY(err);
}

static status perform(calling *self, const client_call *what, cJSON **answer, error *err) {
    bool is_here;
    TRY(link_open(&self->link, what, err));
    if (!self->request)
        return FAIL_MEMORY(err);
    TRY(operands_find(what, &self->named, err));
    TRY(choose_side(self, &is_here, err));
    if (is_here && (!strcmp(what->command, "route") || !strcmp(what->command, "drop")))
        return call_here(self, answer, err);
    if (!is_here)
        TRY(attach_small_files(self, err));
    compose(self);
    return is_here ? call_with_files(&self->link, &self->named, &self->message, answer, err)
                   : link_send(&self->link, &self->message, answer, err);
}

static status call_daemon(const client_call *what, cJSON **answer, bool *succeeded, error *err) {
    calling self = {.request = cJSON_Duplicate(what->request, true), .script = -1};
    *answer = NULL;
    status result = perform(&self, what, answer, err);
    *succeeded = !result;
    if (result) {
        cJSON_Delete(*answer);
        *answer = self.link.problem;
        self.link.problem = NULL;
    }
    link_close(&self.link);
    operands_release(&self.named);
    cJSON_Delete(self.request);
    if (self.script >= 0)
        close(self.script);
    return *answer ? STATUS_OK : result;
}

const client_ops http_client = {call_daemon};
