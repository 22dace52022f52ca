#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "lib/report.h"
#include "server/exchange.h"
#include "server/log.h"

#define ID_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:=-"

const resource resources[] = {
    {"POST", "/v1/stream", CALLER_READER, calls_perform, BODY_DATA, "convert", calls_begin},
    {"POST", "/v1/convert", CALLER_READER, calls_perform, BODY_REQUEST, "convert", calls_begin},
    {"POST", "/v1/discover", CALLER_READER, calls_perform, BODY_EITHER, "discover", calls_begin},
    {"POST", "/v1/describe", CALLER_READER, calls_perform, BODY_EITHER, "describe", calls_begin},
    {"POST", "/v1/route", CALLER_READER, calls_perform, BODY_REQUEST, "route", calls_begin},
    {"POST", "/v1/drop", CALLER_READER, calls_perform, BODY_REQUEST, "drop", calls_begin},
    {"POST", "/v1/sql", CALLER_READER, calls_perform, BODY_EITHER, "sql", calls_begin},
    {"POST", "/v1/run", CALLER_READER, calls_perform, BODY_EITHER, "run", calls_begin},
    {"GET", "/v1/formats", CALLER_READER, calls_perform, BODY_NONE, "graph"},
    {"GET", "/v1/graph", CALLER_READER, calls_perform, BODY_NONE, "graph"},
    {"GET", "/v1/access", CALLER_READER, status_access},
    {"GET", "/v1/requests/{id}", CALLER_READER, status_request},
    {"POST", "/v1/jobs", CALLER_WRITER, jobs_submit, BODY_EITHER, "convert", jobs_begin},
    {"GET", "/v1/jobs", CALLER_READER, jobs_list},
    {"GET", "/v1/jobs/{id}", CALLER_READER, jobs_show},
    {"DELETE", "/v1/jobs/{id}", CALLER_WRITER, jobs_delete},
    {"GET", "/v1/jobs/{id}/result", CALLER_READER, jobs_send_result},
    {"GET", "/v1/jobs/{id}/rejects", CALLER_READER, jobs_send_rejects},
    {"POST", "/v1/workspaces", CALLER_READER, workspace_create},
    {"GET", "/v1/workspaces/{id}", CALLER_READER, workspace_list, .begin = workspace_begin},
    {"DELETE", "/v1/workspaces/{id}", CALLER_READER, workspace_delete, .begin = workspace_begin},
    {"PUT", "/v1/workspaces/{id}/{path}", CALLER_READER, workspace_put, BODY_FILE,
     .begin = workspace_begin},
    {"GET", "/v1/workspaces/{id}/{path}", CALLER_READER, workspace_get, .begin = workspace_begin},
    {"GET", "/healthz", CALLER_ANY, status_health},
    {"GET", "/readyz", CALLER_ANY, status_readiness},
    {"GET", "/metrics", CALLER_READER, metrics_send},
    {"GET", "/openapi.json", CALLER_ANY, openapi_send},
    {"GET", "/", CALLER_ANY, page_send},
    {"GET", "/page/{id}", CALLER_ANY, page_send},
    {0},
};

_Static_assert(COUNT_OF(resources) <= LIMIT_RESOURCES, "each has its metrics");

static bool match_path(exchange *self, const char *pattern, const char *path) {
    size_t fixed = strcspn(pattern, "{");
    if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
        return !pattern[fixed] && !strcmp(pattern, path);
    pattern += fixed;
    path += fixed;
    if (!strcmp(pattern, "{path}"))
        return *(self->item_path = path);
    size_t size = strcspn(path, "/");
    snprintf(self->item, sizeof self->item, "%.*s", (int)size, path);
    return size && match_path(self, pattern + strlen("{id}"), path + size);
}

static status find_resource(exchange *self, const char *path, const char *method) {
    char allowed[32] = "";
    for (const resource *each = resources; each->path; each++) {
        if (!match_path(self, each->path, path))
            continue;
        if (!strcmp(each->method, strcmp(method, "HEAD") ? method : "GET")) {
            self->resource = each;
            return STATUS_OK;
        }
        size_t size = strlen(allowed);
        snprintf(allowed + size, sizeof allowed - size, "%s%s", size ? ", " : "", each->method);
    }
    if (!*allowed)
        return exchange_refuse(
            self, MHD_HTTP_NOT_FOUND,
            "there is no such endpoint; conversions go to /v1/convert and /v1/stream");
    exchange_add_header(self, MHD_HTTP_HEADER_ALLOW, "%s", allowed);
    return exchange_refuse(self, MHD_HTTP_METHOD_NOT_ALLOWED, "this endpoint takes %s", allowed);
}

/* A page of another site can make a browser send requests to loopback, also under a name of its
 * own that it has pointed there. */
static status check_site(exchange *self) {
    const char *host = exchange_header(self, MHD_HTTP_HEADER_HOST);
    const char *origin = exchange_header(self, MHD_HTTP_HEADER_ORIGIN);
    const char *origin_host = origin ? strstr(origin, "://") : NULL;
    const char *site = exchange_header(self, "Sec-Fetch-Site");
    if ((origin && (!host || !origin_host || strcasecmp(origin_host + 3, host) != 0)) ||
        (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0))
        return exchange_refuse(self, MHD_HTTP_FORBIDDEN,
                               "pages of other sites may not call this daemon");
    return *self->settings->token.text || !host || is_loopback(host)
               ? STATUS_OK
               : exchange_refuse(self, MHD_HTTP_FORBIDDEN,
                                 "without a token, this daemon answers only to localhost");
}

static status check_caller(exchange *self) {
    const settings *with = self->settings;
    if (self->resource->caller == CALLER_ANY)
        return STATUS_OK;
    TRY(check_site(self));
    const char *given = exchange_header(self, MHD_HTTP_HEADER_AUTHORIZATION);
    given = given && !strncasecmp(given, "Bearer ", 7) ? given + 7 : "";
    bool reads = *with->read_token.text && token_matches(&with->read_token, given);
    bool writes = !*with->token.text || token_matches(&with->token, given);
    self->caller = writes ? CALLER_WRITER : reads ? CALLER_READER : CALLER_ANY;
    if (self->caller >= self->resource->caller)
        return STATUS_OK;
    if (reads)
        return FAIL(&self->failure, STATUS_DENIED, "this token may only read");
    exchange_add_header(self, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    return exchange_refuse(self, MHD_HTTP_UNAUTHORIZED,
                           "this daemon needs its token: send `Authorization: Bearer TOKEN`, or "
                           "give the command --token-file or INTO_TOKEN");
}

status exchange_admit_work(exchange *self) {
    return self->service->draining
               ? FAIL(&self->failure, STATUS_CANCELLED, "the daemon is stopping")
               : STATUS_OK;
}

static status begin(exchange *self, const char *path, const char *method) {
    TRY(find_resource(self, path, method));
    TRY(check_caller(self));
    TRY(body_classify(self));
    if (self->resource->begin)
        TRY(self->resource->begin(self));
    TRY(body_begin(self));
    return self->resource->handle == calls_perform ? calls_start_early(self) : STATUS_OK;
}

static void name_request(exchange *self, const char *path, const char *method) {
    const char *given = exchange_header(self, "X-Request-Id");
    if (given && *given && strlen(given) < sizeof self->id && !given[strspn(given, ID_LETTERS)])
        snprintf(self->id, sizeof self->id, "%s", given);
    else
        id_draw(self->id);
    client_name_request(&self->service->clients, self->client, self->id);
    client_allow(&self->service->clients, self->client, 0);
    if (!(self->log_line = log_begin(self->settings, LOG_INFO, "request")))
        return;
    cJSON_AddStringToObject(self->log_line, "request_id", self->id);
    report_add_text(self->log_line, "method", excerpt_of(method, strlen(method)).text);
    report_add_text(self->log_line, "path", excerpt_of(path, strlen(path)).text);
}

/* An answer before the body closes the connection, and a client that is still sending may then
 * miss it. So a short body is read first. */
static bool answers_at_once(const exchange *self) {
    return exchange_header(self, MHD_HTTP_HEADER_EXPECT) || body_announced_bytes(self) > 4 * MIB;
}

static enum MHD_Result start_exchange(service *owner, struct MHD_Connection *connection,
                                      const char *path, const char *method, void **state) {
    client *from =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange *self = from ? memory_new(1, sizeof *self) : NULL;
    if (!(*state = self))
        return MHD_NO;
    *self = (exchange){owner,
                       &owner->settings,
                       connection,
                       from,
                       .began_microseconds = clock_microseconds(),
                       .upload_folder = -1};
    owner->exchange_count++;
    name_request(self, path, method);
    self->failure.code = begin(self, path, method);
    return self->failure.code && answers_at_once(self) && reply_failure(self) ? MHD_NO : MHD_YES;
}

static enum MHD_Result take_bytes(exchange *self, const char *data, size_t size) {
    client_credit(&self->service->clients, self->client, size);
    if (!self->failure.code) {
        self->received_bytes += size;
        self->failure.code = body_receive(self, data, size);
        if (self->failure.code)
            body_release(self);
        return MHD_YES;
    }
    /* A failed upload is read to its end so that it can be answered, but not without bound. */
    uint64_t most_bytes =
        LIMIT_REQUEST_BYTES + (self->caller ? self->settings->most_upload_bytes : 0);
    return (self->received_bytes += size) > most_bytes ? MHD_NO : MHD_YES;
}

enum MHD_Result service_answer(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **state) {
    exchange *self = *state;
    size_t size = *upload_size;
    (void)version;
    if (!self)
        return start_exchange(context, connection, path, method, state);
    *upload_size = 0;
    if (size)
        return take_bytes(self, upload, size);
    client_excuse(self->client);
    if (!self->failure.code && !(self->failure.code = body_finish(self)))
        self->failure.code = self->resource->handle(self);
    return self->failure.code && reply_failure(self) ? MHD_NO : MHD_YES;
}

void service_complete(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode reason) {
    service *owner = context;
    exchange *self = *state;
    (void)connection;
    if (!self)
        return;
    /* As is the custom, 499 stands for a client that went away. */
    unsigned http_status = reason == MHD_REQUEST_TERMINATED_COMPLETED_OK && self->http_status
                               ? self->http_status
                               : 499;
    int64_t microseconds = clock_microseconds() - self->began_microseconds;
    metrics_count_request(&owner->metrics,
                          self->resource ? (size_t)(self->resource - resources)
                                         : COUNT_OF(resources) - 1,
                          http_status, microseconds, self->received_bytes, self->sent_bytes);
    if (self->log_line) {
        report_add_count(self->log_line, "status", http_status);
        report_add_count(self->log_line, "microseconds", (uint64_t)microseconds);
        report_add_count(self->log_line, "bytes_in", self->received_bytes);
        report_add_count(self->log_line, "bytes_out", self->sent_bytes);
        log_end(self->log_line);
    }
    /* First, since it ends an early call, whose thread uses the client's progress. */
    body_release(self);
    client_name_request(&owner->clients, self->client, "");
    spooled_close(&self->result);
    workspace_leave(&owner->workspaces, self->workspace);
    client_allow(&owner->clients, self->client, 0);
    cJSON_Delete(self->request);
    cJSON_Delete(self->problem);
    for (size_t i = 0; i < COUNT_OF(self->header_values); i++)
        memory_free(self->header_values[i]);
    memory_free(self);
    *state = NULL;
    owner->exchange_count--;
}

void service_connect(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_ConnectionNotificationCode code) {
    clients *all = &((service *)context)->clients;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *state = clients_add(
            all,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*state)
        clients_remove(all, *state);
}
