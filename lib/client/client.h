/* The client of intod. It is a module, since libcurl takes longer to load than a small job to run.
 */
#ifndef INTO_LIB_CLIENT_CLIENT_H
#define INTO_LIB_CLIENT_CLIENT_H

#include <cjson/cJSON.h>

#include "core/options.h"
#include "lib/into.h"

typedef struct client_call {
    const char *server;
    const char *token; /* may be NULL */
    const char *command;
    const cJSON *request;
    const options *own; /* the command's own, such as --files */
    const into_context *context;
} client_call;

typedef struct client_ops {
    /* Gives the daemon's answer, to be deleted, and whether that is a report and not a problem.
     * It fails itself only if there is no answer. */
    status (*call)(const client_call *what, cJSON **answer, bool *succeeded, error *err);
} client_ops;

extern const client_ops http_client;

#endif
