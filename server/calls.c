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
    const char *workspace_id = exchange_header(self, "Into-Workspace");
    if (workspace_id)
        return workspace_enter(self, workspace_id);
    TRY(exchange_admit_work(self));
    /* It is kinder to say so before the upload than after. */
    bool is_large = self->takes_data && body_announced_bytes(self) > SMALL_UPLOAD_BYTES;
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
                   (!request_has_stream(self->request, "source") &&
                    is_large_file(root, text_of(self->request, "source")))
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

static status conclude(exchange *self, task *call) {
    if (!is_command(self, "route") && !is_command(self, "graph"))
        metrics_count_call(&self->service->metrics, &self->settings->known, call);
    if (call->succeeded)
        return send_outcome(self, call);
    cJSON *problem = call->answer;
    call->answer = NULL;
    return exchange_fail(self, problem);
}

/* Release the call also after a failure. */
static status prepare(exchange *self, task *call, bool is_large) {
    int root = self->workspace ? self->workspace->folder.descriptor : self->settings->root;
    /* A route touches no data, so any descriptor can stand for its streams. */
    int stand_in = is_command(self, "route") ? self->service->spool.folder : -1;
    *call = (task){
        .order = {self->resource->command,
                  cJSON_PrintUnformatted(self->request),
                  {root, self->takes_data ? self->upload.descriptor : stand_in, stand_in, -1, -1},
                  .in_workspace = self->workspace},
        .lane = is_large ? LANE_LARGE : choose_lane(self, root),
        .limit_seconds = self->settings->request_seconds,
        .client = self->client->socket,
        .progress = &self->client->progress,
        .folder = self->workspace ? &self->workspace->folder : NULL,
    };
    if (!call->order.request)
        return FAIL_MEMORY(&self->failure);
    TRY(check_rights(self, &call->order));
    if (!is_command(self, "run") && !((self->takes_data || is_command(self, "sql")) &&
                                      request_has_stream(self->request, "target")))
        return STATUS_OK;
    call->output = &self->result;
    spooled_close(call->output);
    return spooled_open(call->output, &self->service->spool, SPOOL_RESULT, call->lane == LANE_SMALL,
                        &self->failure)
               ? exchange_fail(self, problem_of_spool(&self->failure))
               : STATUS_OK;
}

static void release(task *call) {
    cJSON_free((char *)call->order.request);
    cJSON_Delete(call->answer);
    memory_free(call->answer_text);
}

typedef struct early_call {
    pool *pool;
    pthread_t thread;
    bool is_running;
    task call;
} early_call;

static void *run_early(void *argument) {
    early_call *self = argument;
    pool_run(self->pool, &self->call);
    return NULL;
}

/* Only a call that changes nothing may start on an upload that could still break off. */
status calls_start_early(exchange *self) {
    pool *all = &self->service->pool;
    uint64_t size_bytes = body_announced_bytes(self);
    if (!self->takes_data || self->form || size_bytes <= 4 * SMALL_UPLOAD_BYTES ||
        exchange_header(self, MHD_HTTP_HEADER_TRANSFER_ENCODING) ||
        all->lanes[LANE_LARGE].running == all->lanes[LANE_LARGE].places)
        return STATUS_OK;
    TRY(query_finish(self, exchange_header(self, MHD_HTTP_HEADER_CONTENT_TYPE), NULL));
    const cJSON *asked = self->request;
    if (runs_anything(self) || request_option(asked, "rejects") ||
        !request_has_stream(asked, "source") ||
        (text_of(asked, "target") && !request_has_stream(asked, "target")))
        return STATUS_OK;
    early_call *early = self->early = memory_new(1, sizeof *early);
    if (!early)
        return FAIL_MEMORY(&self->failure);
    early->pool = all;
    TRY(prepare(self, &early->call, true));
    early->call.order.arriving_bytes = size_bytes;
    early->call.awaits_input = true;
    early->is_running = !pthread_create(&early->thread, NULL, run_early, early);
    return STATUS_OK;
}

void calls_abandon(exchange *self) {
    early_call *early = self->early;
    if (!early)
        return;
    self->client->progress.cancel = true;
    if (early->is_running)
        pthread_join(early->thread, NULL);
    self->client->progress.cancel = false;
    release(&early->call);
    memory_free(early);
    self->early = NULL;
}

status calls_perform(exchange *self) {
    early_call *early = self->early;
    if (early && early->is_running) {
        early->call.awaits_input = false;
        pthread_join(early->thread, NULL);
        early->is_running = false;
        /* Unless it had to give its place to another. */
        if (early->call.end != TASK_CANCELLED && early->call.end != TASK_QUEUE_FULL)
            return conclude(self, &early->call);
    }
    task call;
    status result = prepare(self, &call, false);
    if (!result) {
        pool_run(&self->service->pool, &call);
        result = conclude(self, &call);
    }
    release(&call);
    return result;
}
