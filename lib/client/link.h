/* The client's connection to the daemon, and one request after another over it. */
#ifndef INTO_LIB_CLIENT_LINK_H
#define INTO_LIB_CLIENT_LINK_H

#include <curl/curl.h>

#include "core/buffer.h"
#include "lib/client/client.h"

typedef struct client_link {
    const client_call *what;
    CURLM *transfers;
    CURL *main;
    CURL *watcher;      /* asks for progress, while `main` waits */
    char workspace[64]; /* the id of the one that calls use; else empty */
    /* Set once the daemon has refused: the problem, which stands for the failure that is returned.
     */
    cJSON *problem;
} client_link;

typedef struct message {
    const char *method;
    const char *endpoint;
    const char *path;     /* may be NULL; it is escaped and follows the endpoint */
    const cJSON *request; /* may be NULL */
    bool is_data;         /* the body is not the request, which then goes in a header */
    int input;            /* with `is_data`, the body; -1 if that is empty */
    int output;           /* for the bytes of a result or a file; else 0 */
    bool is_cleanup;      /* it is sent even after Ctrl-C */
} message;

/* Close the link also after a failure. */
MUST_USE status link_open(client_link *self, const client_call *what, error *err);
void link_close(client_link *self);
/* `answer` may be NULL. Otherwise it gets the JSON or the result's report, to be deleted. */
MUST_USE status link_send(client_link *self, const message *what, cJSON **answer, error *err);

#endif
