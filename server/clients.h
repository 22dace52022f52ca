/* The open connections: how long each may still take, and what its request has got to. A client
 * that sends a byte now and then never meets libmicrohttpd's own time-out. */
#ifndef INTO_SERVER_CLIENTS_H
#define INTO_SERVER_CLIENTS_H

#include "server/pool.h"

#define REQUEST_ID_SIZE 129

typedef struct client {
    int socket;
    _Atomic int64_t deadline_microseconds;
    char request_id[REQUEST_ID_SIZE]; /* empty between requests */
    progress progress;
    struct client *next;
    struct client **link;
} client;

typedef struct clients {
    const settings *settings;
    pthread_mutex_t lock;
    client *first;
    _Atomic uint64_t count;
    _Atomic uint64_t cut_count;
} clients;

/* NULL if there is no memory. */
MUST_USE client *clients_add(clients *self, int socket);
void clients_remove(clients *self, client *which);
/* Shuts the connections that are past their deadlines. */
void clients_cut_slow(clients *self);

/* It may take the idle time, and the time for so many bytes at the least rate. */
void client_allow(const clients *all, client *self, uint64_t size_bytes);
/* It has sent these bytes, which earns it their time, up to the idle time from now. */
void client_credit(const clients *all, client *self, uint64_t size_bytes);
/* It waits for the daemon. */
void client_excuse(client *self);

/* Starts the progress anew, under this id. */
void client_name_request(clients *all, client *self, const char *request_id);
/* Adds the progress of the request to the object. False if there is no such request. */
bool clients_describe(clients *self, const char *request_id, cJSON *out);
void progress_describe(const progress *self, cJSON *out);

#endif
