/* The endpoints that are a call of the library, made while the client waits. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/place.h"
#include "server/exchange.h"
#include "server/log.h"

static bool is_command(const exchange *self, const char *name) {
    return !strcmp(self->resource->command, name);
}

status calls_begin(exchange *self) {
    const char *length = exchange_header(self, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *workspace_id = exchange_header(self, "Into-Workspace");
    if (workspace_id)
        return workspace_enter(self, workspace_id);
    TRY(exchange_admit_work(self));
    /* It is kinder to say so before the upload than after. */
    bool is_large = self->takes_data && length && strtoull(length, NULL, 10) > SMALL_UPLOAD_BYTES;
    return is_large && pool_is_full(&self->service->pool, LANE_LARGE)
               ? exchange_fail(self, problem_queue_full())
               : STATUS_OK;
}

static bool runs_anything(const exchange *self) {
    return is_command(self, "sql") || is_command(self, "run") || request_has_effects(self->request);
}

/* A reader may write only in a workspace. Whatever could also write elsewhere gets no hosts. */
static status check_rights(exchange *self, order *what) {
    const char *target = text_of(self->request, "target");
    bool has_target = target && !request_has_stream(self->request, "target");
    if (self->caller == CALLER_WRITER || is_command(self, "route"))
        return STATUS_OK;
    what->without_hosts =
        runs_anything(self) || (has_target && (*target == '@' || strstr(target, "://")));
    what->without_commits = !self->workspace;
    if (self->workspace ||
        !(runs_anything(self) || has_target || request_option(self->request, "rejects")))
        return STATUS_OK;
    error_hint(&self->failure, "Take the result as the response, with /v1/stream.");
    return FAIL(&self->failure, STATUS_DENIED, "this token may only read");
}

static bool is_large_file(int root, const char *path) {
    int descriptor = -1;
    struct stat found;
    bool is_large = root >= 0 && path &&
                    !path_open(&(job){.root = root}, path, O_PATH, &descriptor, &(error){0}) &&
                    !fstat(descriptor, &found) && (uint64_t)found.st_size > 4 * SMALL_UPLOAD_BYTES;
    descriptor_close(&descriptor);
    return is_large;
}

/* What is tried as small may be undone and done again, which not every script or plan can be. */
static lane_kind choose_lane(const exchange *self, int root) {
    const char *format = cJSON_GetStringValue(request_option(self->request, "to"));
    if (runs_anything(self) || is_command(self, "drop"))
        return LANE_LARGE;
    if (is_command(self, "route") || (format && !strcmp(format, "preview")) ||
        request_option(self->request, "limit"))
        return LANE_SMALL;
    return self->upload.charged_bytes > SMALL_UPLOAD_BYTES ||
                   is_large_file(root, text_of(self->request, "source"))
               ? LANE_LARGE
               : LANE_SMALL;
}

/* The result is finished before its first byte is sent, so a failure cannot look like success. */
static status send_outcome(exchange *self, const task *call) {
    log_add_answer(self->log_line, call->answer);
    return !call->output || (is_command(self, "run") && !plan_has_result(call->answer))
               ? reply_line(self, MHD_HTTP_OK, call->answer_text)
               : reply_spooled(self, call->output, call->answer, call->answer_text);
}

static status run_call(exchange *self, task *call) {
    char *text = cJSON_PrintUnformatted(self->request);
    if (!text)
        return FAIL_MEMORY(&self->failure);
    call->order.request = text;
    pool_run(&self->service->pool, call);
    cJSON_free(text);
    if (!is_command(self, "route") && !is_command(self, "graph"))
        metrics_count_call(&self->service->metrics, &self->settings->known, call);
    status result = call->succeeded ? send_outcome(self, call) : exchange_fail(self, call->answer);
    if (call->succeeded)
        cJSON_Delete(call->answer);
    memory_free(call->answer_text);
    return result;
}

status calls_perform(exchange *self) {
    int root = self->workspace ? self->workspace->folder.descriptor : self->settings->root;
    /* A route touches no data, so any descriptor can stand for its streams. */
    int stand_in = is_command(self, "route") ? self->service->spool.folder : -1;
    task call = {
        .order = {self->resource->command,
                  .files = {root, self->takes_data ? self->upload.descriptor : stand_in, stand_in,
                            -1, -1}},
        .lane = choose_lane(self, root),
        .limit_seconds = self->settings->request_seconds,
        .client = self->client->socket,
        .progress = &self->client->progress,
        .folder = self->workspace ? &self->workspace->folder : NULL,
    };
    TRY(check_rights(self, &call.order));
    call.order.in_workspace = self->workspace;
    if (is_command(self, "run") || ((self->takes_data || is_command(self, "sql")) &&
                                    request_has_stream(self->request, "target"))) {
        call.output = &self->result;
        if (spooled_open(call.output, &self->service->spool, SPOOL_RESULT, call.lane == LANE_SMALL,
                         &self->failure))
            return exchange_fail(self, problem_of_spool(&self->failure));
    }
    return run_call(self, &call);
}
