#include "converters/remote/web/client.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/random.h>

#include "graph/store.h"

#define DEFAULT_RETRIES 8
#define LIMIT_TEXT_BYTES (32 * MIB)
#define TRANSFER_BYTES (128 * KIB)
#define FIRST_PAUSE_MILLISECONDS 50
#define LONGEST_PAUSE_SECONDS 20
#define CLEAN_UP_SECONDS 10
#define LOCAL_SECONDS 2

/* One try of a call. */
typedef struct exchange {
    const web_client *client;
    web_call *call;
    size_t sent_bytes;
    status result;
    error *err;
} exchange;

status web_client_init(web_client *self, job *owner, const options *given, const char *ca_file,
                       error *err) {
    *self = (web_client){
        owner,
        (long)SMALLER(option_number(given, "connect-timeout", DEFAULT_CONNECT_SECONDS),
                      INT32_MAX / 1000),
        (long)SMALLER(option_number(given, "idle-timeout", DEFAULT_IDLE_SECONDS), INT32_MAX / 1000),
        option_number(given, "retries", DEFAULT_RETRIES), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!(ca_file = option_text(given, "ca-file", ca_file)))
        return STATUS_OK;
    input *file = NULL;
    status result = input_open_path(owner, ca_file, &file, err);
    if (!result)
        result = input_read_all(file, 4 * MIB, &self->certificates, err);
    input_close(file);
    if (result)
        error_at_place(err, ca_file);
    return result;
}

void web_client_release(web_client *self) {
    while (self->idle_count)
        curl_easy_cleanup(self->idle[--self->idle_count]);
    buffer_release(&self->certificates);
}

status web_add_header(web_call *call, error *err, const char *format, ...) {
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (size < 0)
        return FAIL_MEMORY(err);
    bool is_text = true;
    for (const char *at = line; *at; at++)
        is_text &= (unsigned char)*at >= ' ' || *at == '\t';
    struct curl_slist *longer = is_text ? curl_slist_append(call->headers, line) : NULL;
    free(line);
    if (!is_text)
        return FAIL(err, STATUS_USAGE,
                    "a header or a credential holds a line break or another control character");
    call->headers = longer ? longer : call->headers;
    return longer ? STATUS_OK : FAIL_MEMORY(err);
}

void web_clear_headers(web_call *call) {
    curl_slist_free_all(call->headers);
    call->headers = NULL;
}

void web_call_release(web_call *call) {
    web_clear_headers(call);
    buffer_release(&call->text);
    buffer_release(&call->redirect);
}

void web_escape(buffer *to, const char *text, bool is_path) {
    while (*text) {
        size_t size = strcspn(text, is_path ? "/" : "");
        char *escaped = size ? curl_easy_escape(NULL, text, (int)size) : NULL;
        to->failed |= size && !escaped;
        buffer_append_text(to, escaped ? escaped : "/");
        curl_free(escaped);
        text += LARGER(size, 1);
    }
}

/* A value that does not fit is left out, since a part of it would mean something else. */
static bool header_value(const char *line, size_t size, const char *name, char *to, size_t room) {
    size_t start = strlen(name);
    if (size < start || strncasecmp(line, name, start) != 0)
        return false;
    while (start < size && line[start] == ' ')
        start++;
    while (size > start && (unsigned char)line[size - 1] <= ' ')
        size--;
    snprintf(to, room, "%.*s", size - start < room ? (int)(size - start) : 0, line + start);
    return true;
}

static size_t on_header(char *line, size_t one, size_t size, void *context) {
    web_answer *answer = &((exchange *)context)->call->answer;
    char value[96];
    if (header_value(line, size, "HTTP/", value, sizeof value)) {
        const char *space = memchr(line, ' ', size);
        bool has_code = space && line + size - space > 4;
        *answer = (web_answer){has_code ? strtol(space, NULL, 10) : 0, SIZE_UNKNOWN, SIZE_UNKNOWN,
                               SIZE_UNKNOWN};
    }
    header_value(line, size, "etag:", answer->etag, sizeof answer->etag);
    header_value(line, size, "last-modified:", answer->modified, sizeof answer->modified);
    header_value(line, size, "x-amz-bucket-region:", answer->region, sizeof answer->region);
    header_value(line, size, "x-amz-meta-into-upload:", answer->tag, sizeof answer->tag);
    if (header_value(line, size, "retry-after:", value, sizeof value))
        answer->retry_seconds = strtoul(value, NULL, 10);
    if (header_value(line, size, "content-length:", value, sizeof value) && is_digit(*value))
        answer->length_bytes = strtoull(value, NULL, 10);
    if (header_value(line, size, "content-range: bytes", value, sizeof value)) {
        const char *slash = strchr(value, '/');
        answer->range_start = is_digit(*value) ? strtoull(value, NULL, 10) : SIZE_UNKNOWN;
        answer->total_bytes =
            slash && is_digit(slash[1]) ? strtoull(slash + 1, NULL, 10) : SIZE_UNKNOWN;
    }
    return one * size;
}

static status take_body(web_call *call, const char *data, size_t size, error *err) {
    if (call->take && call->answer.code / 100 == 2)
        return call->take(call, data, size, err);
    if (call->text.size + size > LIMIT_TEXT_BYTES)
        return FAIL(err, STATUS_LIMIT, "the server's answer has more than %zu MiB",
                    LIMIT_TEXT_BYTES / MIB);
    buffer_append(&call->text, data, size);
    return buffer_status(&call->text, err);
}

static size_t on_body(char *data, size_t one, size_t size, void *context) {
    exchange *self = context;
    self->result = take_body(self->call, data, size, self->err);
    return self->result ? CURL_WRITEFUNC_ERROR : one * size;
}

static size_t on_send(char *to, size_t one, size_t room, void *context) {
    exchange *self = context;
    size_t size = SMALLER(one * room, self->call->body_bytes - self->sent_bytes);
    if (size)
        memcpy(to, self->call->body + self->sent_bytes, size);
    self->sent_bytes += size;
    return size;
}

/* A kept connection that turns out dead makes libcurl send the body again. */
static int on_rewind(void *context, curl_off_t offset, int origin) {
    ((exchange *)context)->sent_bytes = (size_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static int on_progress(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    exchange *self = context;
    (void)expected, (void)received, (void)to_send, (void)sent;
    if (!self->result && self->call->abandoned && *self->call->abandoned)
        self->result = FAIL(self->err, STATUS_CANCELLED, "it is no longer needed");
    if (!self->result && !self->call->cleans_up)
        self->result = job_check(self->client->job, self->err);
    return self->result != STATUS_OK;
}

static void set_limits(const web_client *self, const web_call *call, CURL *handle) {
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    /* Over HTTP/2 an answer would wait for the windows of a connection that it has to itself. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, call->is_local ? 1L : self->connect_seconds);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME,
                     call->is_local ? (long)LOCAL_SECONDS : self->idle_seconds);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(call->take ? TRANSFER_BYTES : 16 * KIB));
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BYTES);
    if (call->cleans_up && job_check(self->job, &(error){0}))
        curl_easy_setopt(handle, CURLOPT_TIMEOUT, (long)CLEAN_UP_SECONDS);
    if (call->is_local || job_is_confined(self->job))
        curl_easy_setopt(handle, CURLOPT_PROXY, "");
    /* Each connection would parse all of the system's bundle, but takes only what it needs from
     * the folder of the same certificates. */
    if (self->certificates.data || curl_version_info(CURLVERSION_NOW)->capath)
        curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    if (!self->certificates.data)
        return;
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(
        handle, CURLOPT_CAINFO_BLOB,
        &((struct curl_blob){self->certificates.data, self->certificates.size, CURL_BLOB_NOCOPY}));
}

static void set_request(exchange *self, CURL *handle) {
    const web_call *call = self->call;
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "into/" INTO_VERSION);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(handle, CURLOPT_USERNAME, call->user);
    curl_easy_setopt(handle, CURLOPT_PASSWORD, call->password);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, self);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, self);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    if (!call->method)
        return;
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(handle, CURLOPT_NOBODY, (long)!strcmp(call->method, "HEAD"));
    if (*call->method != 'P')
        return;
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)call->body_bytes);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, on_send);
    curl_easy_setopt(handle, CURLOPT_READDATA, self);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, self);
}

static status explain(web_call *call, CURLcode code, const char *host, const char *detail,
                      error *err) {
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
        error_hint(err,
                   "If a private authority has signed it, name its certificate with --ca-file.");
        return FAIL(err, STATUS_DENIED, "the certificate of %s is not trusted: %s", host, detail);
    }
    call->may_pass = code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_URL_MALFORMAT &&
                     code != CURLE_OUT_OF_MEMORY;
    if (code == CURLE_PARTIAL_FILE)
        return FAIL(err, STATUS_IO, "%s has sent less than it announced: %s", host, detail);
    return FAIL(err, STATUS_IO, "the request to %s has failed: %s", host, detail);
}

static status run_handle(web_client *self, web_call *call, CURL *handle, CURLU *url,
                         const char *host, error *err) {
    char detail[CURL_ERROR_SIZE] = "";
    exchange work = {self, call, .err = err};
    set_limits(self, call, handle);
    set_request(&work, handle);
    curl_easy_setopt(handle, CURLOPT_CURLU, url);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
    CURLcode code = curl_easy_perform(handle);
    const char *redirect = NULL;
    curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
    buffer_append_text(&call->redirect, redirect ? redirect : "");
    curl_easy_reset(handle);
    long answered = call->answer.code;
    if (answered)
        self->has_answered = true;
    TRY(work.result);
    if (code)
        return explain(call, code, host, *detail ? detail : curl_easy_strerror(code), err);
    call->may_pass = answered == 408 || answered == 429 || (answered >= 500 && answered != 501);
    return STATUS_OK;
}

static status perform_at(web_client *self, web_call *call, CURLU *url, const char *host,
                         error *err) {
    pthread_mutex_lock(&self->lock);
    CURL *handle = self->idle_count ? self->idle[--self->idle_count] : curl_easy_init();
    pthread_mutex_unlock(&self->lock);
    if (!handle)
        return FAIL_MEMORY(err);
    status result = run_handle(self, call, handle, url, host, err);
    pthread_mutex_lock(&self->lock);
    if (self->idle_count < COUNT_OF(self->idle))
        self->idle[self->idle_count++] = handle;
    else
        curl_easy_cleanup(handle);
    pthread_mutex_unlock(&self->lock);
    return result;
}

status web_perform(web_client *self, web_call *call, error *err) {
    call->answer = (web_answer){0};
    call->may_pass = false;
    buffer_reset(&call->text);
    buffer_reset(&call->redirect);
    if (!call->cleans_up)
        TRY(job_check(self->job, err));
    /* The URL is parsed once, so that the host that is checked is the host that is reached. */
    CURLU *url = curl_url();
    char *host = NULL;
    char *port = NULL;
    bool is_url =
        url && (!strncasecmp(call->url, "http://", 7) || !strncasecmp(call->url, "https://", 8)) &&
        !curl_url_set(url, CURLUPART_URL, call->url, CURLU_PATH_AS_IS) &&
        !curl_url_get(url, CURLUPART_HOST, &host, 0) &&
        !curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    status result =
        is_url ? job_may_connect(self->job, host, (uint16_t)strtoul(port, NULL, 10), err)
               : FAIL(err, STATUS_USAGE, "the address to ask is no URL of http:// or https://");
    if (!result)
        result = perform_at(self, call, url, host, err);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(url);
    return result;
}

void web_sleep(const job *owner, uint64_t milliseconds) {
    for (uint64_t step; milliseconds && !job_check(owner, &(error){0}); milliseconds -= step) {
        step = SMALLER(milliseconds, 50);
        poll(NULL, 0, (int)step);
    }
}

bool web_retries(const web_client *self, web_call *call, error *err) {
    /* A server that has never answered is more likely misspelt than busy. */
    bool is_hopeful = self->has_answered && !call->is_local && !job_check(self->job, &(error){0});
    if (!call->may_pass ||
        call->failures >= (is_hopeful ? self->retries : SMALLER(self->retries, 2)))
        return false;
    /* The chance keeps the requests that failed together from coming back together. */
    uint8_t chance;
    uint64_t pause = (uint64_t)FIRST_PAUSE_MILLISECONDS << SMALLER(call->failures, 8);
    pause -= getentropy(&chance, 1) ? 0 : pause * chance / 512;
    pause = LARGER(pause, SMALLER(call->answer.retry_seconds, LONGEST_PAUSE_SECONDS) * 1000);
    call->failures++;
    *err = (error){0};
    web_sleep(self->job, pause);
    return true;
}

status web_status(long code) {
    return code == 404 || code == 410   ? STATUS_MISSING
           : code == 401 || code == 403 ? STATUS_DENIED
           : code == 412                ? STATUS_EXISTS
                                        : STATUS_IO;
}

const char *web_version(const web_answer *answer) {
    return *answer->etag && strncmp(answer->etag, "W/", 2) != 0 ? answer->etag : answer->modified;
}

status web_take_range(web_call *call, const char *data, size_t size, error *err) {
    range_sink *sink = call->context;
    web_answer *answer = &call->answer;
    /* A server may answer a range that is all of the file without calling it a range. */
    if (answer->code == 200 && answer->range_start == SIZE_UNKNOWN) {
        answer->range_start = 0;
        answer->total_bytes = answer->length_bytes;
    }
    const char *version = web_version(answer);
    if (*version && strcmp(version, sink->file->version) != 0)
        return ranged_refuse_change(err);
    if (!*version || answer->total_bytes != sink->file->size_bytes ||
        answer->range_start != sink->range.offset || size > sink->range.size_bytes) {
        call->may_pass = true;
        return FAIL(err, STATUS_IO, "the server has answered with other bytes than were asked for");
    }
    sink->to = mempcpy(sink->to, data, size);
    sink->range = (byte_range){sink->range.offset + size, sink->range.size_bytes - size};
    answer->range_start += size;
    call->failures = 0;
    return STATUS_OK;
}
