/* Signed requests to one service of AWS, tried again while that could help. */
#ifndef INTO_CONVERTERS_REMOTE_AWS_SERVICE_H
#define INTO_CONVERTERS_REMOTE_AWS_SERVICE_H

#include <cjson/cJSON.h>

#include "converters/remote/aws/credentials.h"

#define LIMIT_AWS_HEADERS 8

/* Any thread may use it. A zeroed service may be closed. */
typedef struct aws_service {
    web_client client;
    const char *name;
    aws_settings settings;
    char *endpoint; /* without a slash at its end; NULL for AWS's own */
    pthread_mutex_t lock;
    char region[64];
    aws_keys keys;
} aws_service;

typedef struct aws_header {
    const char *name; /* in lower case */
    const char *value;
} aws_header;

typedef struct aws_call {
    web_call web;      /* the caller sets the method, the body and what takes the answer */
    const char *path;  /* `s3://bucket/key`; NULL for the root of another service */
    const char *query; /* escaped and sorted; may be NULL */
    aws_header headers[LIMIT_AWS_HEADERS]; /* one without a value is left out */
    range_sink *sink;                      /* may be NULL; asks for its range, and fills it */
    const char *root;                      /* of the XML that only a success has; may be NULL */
    bool needs_etag;                       /* an answer without one is no success */
    char code[64];                         /* after a failure, the service's word for it */
} aws_call;

/* `url`, the endpoint, may be NULL. Close the service also after a failure. */
MUST_USE status aws_open(aws_service *self, job *owner, const char *name, const options *given,
                         const char *url, error *err);
void aws_close(aws_service *self);
/* Release the call's `web` afterwards. */
MUST_USE status aws_send(aws_service *self, aws_call *call, error *err);

typedef struct aws_reply {
    cJSON *body; /* for cJSON_Delete(); may be set after a failure too */
    char code[64];
} aws_reply;

/* Calls an operation of Athena or Glue, and deletes the request. With `cleans_up` it does so even
 * if the job is cancelled. */
MUST_USE status aws_operate(aws_service *self, const char *operation, cJSON *request,
                            bool cleans_up, aws_reply *out, error *err);

/* 32 random hexadecimal digits. */
MUST_USE status aws_make_token(char out[33], error *err);

static inline cJSON *json_member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* "" if there is no such text. */
static inline const char *json_text(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(json_member(object, name));
    return text ? text : "";
}

#endif
