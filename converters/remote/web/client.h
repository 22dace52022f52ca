/* Requests over HTTP, on connections that are kept. It follows no redirect by itself, and no
 * failure shows a URL's query or a header. */
#ifndef INTO_CONVERTERS_REMOTE_WEB_CLIENT_H
#define INTO_CONVERTERS_REMOTE_WEB_CLIENT_H

#include <curl/curl.h>

#include "converters/remote/ranged.h"

/* Any thread may use it. A zeroed client may be released. */
typedef struct web_client {
    job *job;
    long connect_seconds;
    long idle_seconds;
    uint64_t retries;
    buffer certificates;
    atomic_bool has_answered;
    pthread_mutex_t lock;
    CURL *idle[LIMIT_CREW];
    size_t idle_count;
} web_client;

typedef struct web_answer {
    long code;             /* 0 if none came */
    uint64_t length_bytes; /* these three are SIZE_UNKNOWN unless it tells them */
    uint64_t range_start;
    uint64_t total_bytes;
    char etag[LIMIT_VERSION];
    char modified[64];
    char region[64];
    char tag[64]; /* x-amz-meta-into-upload */
    unsigned long retry_seconds;
} web_answer;

/* Starts zeroed but for what it asks. Release it also after a failure. */
typedef struct web_call {
    const char *method; /* NULL for GET */
    const char *url;
    struct curl_slist *headers; /* see web_add_header() */
    const char *body;
    size_t body_bytes;
    const char *user; /* may be NULL */
    const char *password;
    bool cleans_up;               /* it goes on after the job is cancelled, but not for long */
    bool is_local;                /* for a service of this machine: no proxy, and little patience */
    const atomic_bool *abandoned; /* may be NULL */
    /* May be NULL. Gets the body of a success, in the place of `text`. */
    status (*take)(struct web_call *self, const char *data, size_t size, error *err);
    void *context;

    web_answer answer;
    buffer text;
    buffer redirect;
    bool may_pass; /* trying again could help; `take` may set it too */
    unsigned failures;
} web_call;

/* `ca_file` may be NULL, and counts unless the options name one. */
MUST_USE status web_client_init(web_client *self, job *owner, const options *given,
                                const char *ca_file, error *err);
void web_client_release(web_client *self);

/* Refuses a line with control characters, which could start another header. */
MUST_USE PRINTF_LIKE(3) status web_add_header(web_call *call, error *err, const char *format, ...);
void web_clear_headers(web_call *call);
/* Asks once. Any whole answer is a success here, whatever its code. */
MUST_USE status web_perform(web_client *self, web_call *call, error *err);
/* After a failure: if another try could help and is left, backs off, clears `err` and says so. */
bool web_retries(const web_client *self, web_call *call, error *err);
/* The status that an answer's code stands for. */
status web_status(long code);
/* Sleeps, unless the job is or gets cancelled. */
void web_sleep(const job *owner, uint64_t milliseconds);
void web_call_release(web_call *call);

/* Appends the text with all but letters, digits, `-._~` and, in a path, slashes escaped. */
void web_escape(buffer *to, const char *text, bool is_path);

/* The context of web_take_range(), which checks that the bytes are those that were asked for. What
 * a broken transfer has brought is taken off the range, so that the next try resumes. */
typedef struct range_sink {
    const remote_file *file;
    byte_range range;
    char *to;
} range_sink;

MUST_USE status web_take_range(web_call *call, const char *data, size_t size, error *err);
/* The answer's strong ETag, or else its time; empty if it has neither. */
const char *web_version(const web_answer *answer);

#endif
