/* The URI of a database server, taken apart:
 *
 *   scheme[+driver]://[user[:password]@]host[:port][,host...][/database][?name=value&...][::item]
 *
 * A password may hold `@`, `:` and `/` as they are. No failure quotes the URI. */
#ifndef INTO_GRAPH_ADDRESS_H
#define INTO_GRAPH_ADDRESS_H

#include "graph/endpoint.h"

#define LIMIT_HOSTS 16

typedef struct host {
    char *name;    /* without the brackets of IPv6; may be empty */
    uint16_t port; /* 0 if none is given */
} host;

/* Owns its text, in which percent escapes are undone. A part that is not given is NULL. */
typedef struct address {
    char *driver; /* what follows the + of the scheme, such as "psycopg2" or "srv" */
    char *user;
    char *password;
    host hosts[LIMIT_HOSTS];
    size_t host_count; /* at least 1 */
    char *database;
    options parameters;

    char *item;          /* as typed */
    size_t located_size; /* of the URI without `::item` */
    char *label;         /* the URI with stars in the place of each password */
} address;

/* Release it also after a failure. An endpoint's `location` parses to the same, without `item`. */
MUST_USE status address_parse(const char *uri, address *out, error *err);
/* What a store lets the caller of a confined job put into a URI. */
typedef struct address_rules {
    uint16_t default_port;
    bool needs_user; /* its library would fall back on the account that the process runs as */
    bool (*is_harmless)(const char *parameter); /* names no file, socket or other host */
} address_rules;

/* STATUS_DENIED unless the job may use this address of the endpoint. A named connection may have
 * any parameter, and a socket in the place of a host. */
MUST_USE status address_check(const address *self, const job *owner, const endpoint *about,
                              const address_rules *rules, error *err);
void address_release(address *self);

#endif
