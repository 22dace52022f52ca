/* What the daemon says of itself. */
#include <fcntl.h>

#include "core/place.h"
#include "lib/into.h"
#include "lib/report.h"
#include "server/exchange.h"

status status_health(exchange *self) {
    return reply_text(self, MHD_HTTP_OK, "application/json", "{\"status\":\"ok\"}\n");
}

/* A full queue does not count: if busy daemons dropped out, the others would only get busier. */
status status_readiness(exchange *self) {
    const spool *room = &self->service->spool;
    TRY(exchange_admit_work(self));
    if (room->used_bytes >= room->limit_bytes)
        return exchange_refuse(self, MHD_HTTP_SERVICE_UNAVAILABLE, "the spool is full");
    return reply_text(self, MHD_HTTP_OK, "application/json", "{\"status\":\"ready\"}\n");
}

status status_access(exchange *self) {
    const settings *with = self->settings;
    const char *path = exchange_argument(self, "path");
    cJSON *out = cJSON_CreateObject();
    cJSON_AddStringToObject(out, "version", into_version());
    cJSON_AddBoolToObject(out, "writes", self->caller == CALLER_WRITER);
    cJSON_AddBoolToObject(out, "root", with->root >= 0);
    cJSON_AddBoolToObject(out, "jobs", self->service->jobs.is_open);
    report_add_count(out, "max_upload_bytes", with->most_upload_bytes);
    cJSON *hosts = cJSON_AddArrayToObject(out, "hosts");
    for (size_t i = 0; i < with->allowed_hosts.count; i++)
        report_add_text(hosts, NULL, with->allowed_hosts.names[i]);
    cJSON *names = cJSON_AddArrayToObject(out, "connections");
    cJSON *connections = cJSON_Parse(with->connections);
    for (const cJSON *each = connections ? connections->child : NULL; each; each = each->next)
        report_add_text(names, NULL, each->string);
    cJSON_Delete(connections);
    int descriptor = -1;
    if (path)
        cJSON_AddBoolToObject(
            out, "found",
            !path_open(&(job){.root = with->root}, path, O_PATH, &descriptor, &(error){0}));
    descriptor_close(&descriptor);
    return reply_json(self, MHD_HTTP_OK, out);
}

status status_request(exchange *self) {
    cJSON *out = cJSON_CreateObject();
    if (clients_describe(&self->service->clients, self->item, out))
        return reply_json(self, MHD_HTTP_OK, out);
    cJSON_Delete(out);
    return FAIL(&self->failure, STATUS_MISSING, "no request with this id is under way");
}
