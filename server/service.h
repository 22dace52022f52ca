/* The daemon as a whole. Each connection has a thread, which waits while a worker converts. */
#ifndef INTO_SERVER_SERVICE_H
#define INTO_SERVER_SERVICE_H

#include <microhttpd.h>

#include "server/clients.h"
#include "server/jobs.h"
#include "server/metrics.h"
#include "server/workspace.h"

typedef struct service {
    settings settings;
    spool spool;
    pool pool;
    clients clients;
    workspaces workspaces;
    jobs jobs;
    metrics metrics;
    atomic_bool draining;
    _Atomic uint64_t exchange_count; /* of requests under way */
} service;

/* libmicrohttpd's callbacks; `context` is the service. */
void service_connect(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_ConnectionNotificationCode code);
enum MHD_Result service_answer(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **state);
void service_complete(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode reason);

#endif
