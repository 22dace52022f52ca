/* One connection to MongoDB, for one thread at a time, and the commands sent over it. */
#ifndef INTO_CONVERTERS_MONGODB_SERVER_H
#define INTO_CONVERTERS_MONGODB_SERVER_H

#include <mongoc/mongoc.h>

#include "graph/store.h"

/* The server's codes that are told apart. */
enum {
    CODE_UNAUTHORIZED = 13,
    CODE_NAMESPACE_NOT_FOUND = 26,
    CODE_NAMESPACE_EXISTS = 48,
    CODE_INDEX_HAS_OTHER_NAME = 85,
    CODE_INDEX_NAME_TAKEN = 86,
    CODE_VALIDATION_FAILED = 121,
    CODE_DUPLICATE_KEY = 11000,
};

typedef enum server_kind {
    SERVER_STANDALONE,
    SERVER_REPLICA_SET,
    SERVER_ROUTER
} server_kind;

/* A zeroed server may be closed. An open one must not move. */
typedef struct server {
    job *job;
    bool named;    /* as in its endpoint */
    error refusal; /* of the latest host that the job may not reach */
    mongoc_client_t *client;
    const char *database;
    long long lock_milliseconds;
    bson_t *reply; /* to the latest command, until the next; NULL before the first */
    int64_t code;  /* with which the server refused that command; 0 if it did not, or never said */
    uint64_t sent_count; /* of calls to server_send() */
    buffer quotes[8];
    size_t quote_count;
} server;

/* Connects only once there is a command. The server lists the connection under `application`. */
MUST_USE status server_open(server *self, job *owner, const endpoint *about,
                            const char *application, error *err);
/* Another connection like `model`, whose commands are all expected to be short. */
MUST_USE status server_open_another(server *self, const server *model, error *err);
void server_close(server *self);

/* Connects to the server that takes writes. */
MUST_USE status server_find_kind(server *self, server_kind *out, error *err);

/* The text as a JSON string, for the next command. There is room for eight at a time. */
const char *server_quote(server *self, const char *text);

/* How a command is sent. */
enum {
    SEND_TO_ADMIN = 1,
    SEND_DURABLY = 2,  /* with the URI's write concern, or else a majority's */
    SEND_ANYWHERE = 4, /* by the URI's read preference */
};

/* A write error within the reply is a failure too. */
MUST_USE status server_send(server *self, const bson_t *command, unsigned manner, error *err);
/* Sends a command that is written in Extended JSON. */
MUST_USE PRINTF_LIKE(4) status
    server_ask(server *self, unsigned manner, error *err, const char *format, ...);

/* The document is valid during the call only. */
typedef status visit_function(void *context, const bson_t *document, error *err);
/* Sends a command that answers with a cursor, and visits each of its documents. */
MUST_USE PRINTF_LIKE(6) status server_visit(server *self, unsigned manner, visit_function *visit,
                                            void *context, error *err, const char *format, ...);

/* Gives the driver's failure its status and words, and sets `code`. */
MUST_USE status server_fail(server *self, const bson_error_t *failure, error *err);
/* What SEND_DURABLY asks for, for mongoc_write_concern_destroy(). */
mongoc_write_concern_t *server_durable_concern(const server *self);

/* Parts of a document by their dotted path. Each gives nothing, 0 or "" for one that is absent. */
bool part_find(const bson_t *document, const char *path, bson_iter_t *out);
int64_t part_integer(const bson_t *document, const char *path);
const char *part_text(const bson_t *document, const char *path);
/* `out` borrows from the document, and must not be copied. */
bool part_document(const bson_t *document, const char *path, bson_t *out);
/* Sets `*out`, for bson_destroy(), to an object or array that is written in Extended JSON. */
MUST_USE status document_from_json(const char *text, bson_t **out, error *err);
/* The start of a document as JSON, for use within one expression. */
excerpt document_excerpt(const bson_t *document);

#endif
