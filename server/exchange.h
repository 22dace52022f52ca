/* One request, from its headers to its response. */
#ifndef INTO_SERVER_EXCHANGE_H
#define INTO_SERVER_EXCHANGE_H

#include "server/problem.h"
#include "server/service.h"

#define LIMIT_REQUEST_BYTES (16 * MIB)

typedef enum body_kind {
    BODY_NONE,
    BODY_REQUEST, /* JSON */
    BODY_DATA,    /* what `-` stands for; the request is in the query, a form or a header */
    BODY_EITHER,
    BODY_FILE, /* data, whatever the headers say */
} body_kind;

typedef enum caller_kind {
    CALLER_ANY,
    CALLER_READER,
    CALLER_WRITER
} caller_kind;

typedef struct exchange exchange;

typedef struct resource {
    const char *method;
    const char *path; /* `{id}` stands for one name, and `{path}` for the rest */
    caller_kind caller;
    /* Runs once the body is in. Unless it fails, it has sent the response. */
    status (*handle)(exchange *self);
    body_kind body;
    const char *command;
    /* May be NULL. Runs before the body is read, and may set `upload_folder`. */
    status (*begin)(exchange *self);
} resource;

/* Ends with a row without a path. */
extern const resource resources[];

struct exchange {
    service *service;
    const settings *settings;
    struct MHD_Connection *connection;
    client *client;
    const resource *resource; /* NULL if there is no such */
    char id[REQUEST_ID_SIZE];
    char item[REQUEST_ID_SIZE]; /* what stands for {id} */
    const char *item_path;      /* and for {path} */
    caller_kind caller;
    workspace *workspace; /* may be NULL */
    int64_t began_microseconds;
    cJSON *log_line;

    bool takes_data;
    uint64_t received_bytes;
    buffer body; /* the JSON, or the latest field of a form */
    spooled upload;
    int upload_folder; /* borrowed; if not -1, the upload has a name there, so that it can be kept
                        */
    char upload_name[ID_SIZE]; /* empty if it has none */
    struct form *form;         /* NULL unless the body is one */
    struct hash_hd_st *digest; /* may be NULL; it is given the upload */
    cJSON *request;
    spooled result;
    struct early_call *early; /* one that runs while the upload comes; may be NULL */

    /* libmicrohttpd cannot answer in the middle of an upload, so a failure may have to wait. */
    error failure;
    cJSON *problem; /* in the place of the failure's own; may be NULL */
    const char *header_names[3];
    char *header_values[3];
    unsigned http_status; /* once the response is queued */
    uint64_t sent_bytes;
};

/* server/reply.c */

/* Each fails the exchange. The first takes the problem; the second makes one of HTTP's own. */
MUST_USE status exchange_fail(exchange *self, cJSON *problem);
MUST_USE PRINTF_LIKE(3) status
    exchange_refuse(exchange *self, unsigned http_status, const char *format, ...);
/* For the response, whichever it will be. The name must last. */
PRINTF_LIKE(3) void exchange_add_header(exchange *self, const char *name, const char *format, ...);
MUST_USE status reply_failure(exchange *self);
/* Deletes the document. */
MUST_USE status reply_json(exchange *self, unsigned http_status, cJSON *document);
/* The same for its text, which may be NULL for want of memory. */
MUST_USE status reply_line(exchange *self, unsigned http_status, const char *json);
MUST_USE status reply_text(exchange *self, unsigned http_status, const char *media_type,
                           const char *text);
/* Closes the descriptor. The media type may be NULL. */
MUST_USE status reply_file(exchange *self, int descriptor, const char *media_type);
/* The same for a finished result, with its report, which may be cut, in a header. */
MUST_USE status reply_result(exchange *self, int descriptor, cJSON *report);
/* And for one that stays open until the exchange ends; the report is there as text too. */
MUST_USE status reply_spooled(exchange *self, const spooled *result, cJSON *report,
                              const char *report_text);

static inline const char *exchange_header(const exchange *self, const char *name) {
    return MHD_lookup_connection_value(self->connection, MHD_HEADER_KIND, name);
}

static inline const char *exchange_argument(const exchange *self, const char *name) {
    return MHD_lookup_connection_value(self->connection, MHD_GET_ARGUMENT_KIND, name);
}

/* server/body.c */

/* Tells from the headers what the body is, and sets `takes_data`. */
MUST_USE status body_classify(exchange *self);
/* 0 if no length is given. */
uint64_t body_announced_bytes(const exchange *self);
MUST_USE status body_begin(exchange *self);
MUST_USE status body_receive(exchange *self, const char *data, size_t size);
/* Sets `request`, for a resource that has a command. */
MUST_USE status body_finish(exchange *self);
/* Moves an upload that has a name to this path. */
MUST_USE status body_keep(exchange *self, int folder, const char *path);
void body_release(exchange *self);

/* server/query.c */

/* Starts `request` from the query and the header Into-Request. */
MUST_USE status query_begin(exchange *self);
/* A NULL value turns a flag on. */
void query_add(exchange *self, const char *name, const char *value);
/* Fills in what the request leaves to the headers. Either text may be NULL. */
MUST_USE status query_finish(exchange *self, const char *media_type, const char *file_name);
/* The format or compression with this media type, which may have parameters; else NULL. */
const node *node_of_media_type(const graph *known, const char *media_type);
/* Whether the member is a URI that stands for a body. */
bool request_has_stream(const cJSON *request, const char *side);
/* The last value of the option, under any spelling of its name; else NULL. */
cJSON *request_option(const cJSON *request, const char *name);

/* Whether its options change more than its target. */
bool request_has_effects(const cJSON *request);
/* Whether the plan of this report wrote to `-`. */
bool plan_has_result(const cJSON *report);

/* The handlers, by file. */
status calls_begin(exchange *self);
status calls_perform(exchange *self);
status status_health(exchange *self);
status status_readiness(exchange *self);
status status_access(exchange *self);
status status_request(exchange *self);
status metrics_send(exchange *self);
status openapi_send(exchange *self);
status page_send(exchange *self);
status jobs_begin(exchange *self);
status jobs_submit(exchange *self);
status jobs_list(exchange *self);
status jobs_show(exchange *self);
status jobs_delete(exchange *self);
status jobs_send_result(exchange *self);
status jobs_send_rejects(exchange *self);
status workspace_create(exchange *self);
status workspace_begin(exchange *self);
status workspace_list(exchange *self);
status workspace_delete(exchange *self);
status workspace_put(exchange *self);
status workspace_get(exchange *self);

/* Starts the call before the upload is in, where that is safe and there is a place. */
MUST_USE status calls_start_early(exchange *self);
/* Ends such a call, if there is one. */
void calls_abandon(exchange *self);
/* Fails while the daemon drains. */
MUST_USE status exchange_admit_work(exchange *self);
/* Sets `workspace`, which is then kept until the exchange ends. */
MUST_USE status workspace_enter(exchange *self, const char *id);

#endif
