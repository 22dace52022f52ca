#include "lib/client/link.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/output.h"
#include "lib/answer.h"
#include "lib/token.h"

enum {
    CONNECT_SECONDS = 10,
    WATCH_MILLISECONDS = 200,
    WATCH_TIMEOUT_MILLISECONDS = 2000,
    BUSY_TRIES = 60,
    TRANSFER_BYTES = 512 << 10,
    LIMIT_ANSWER_BYTES = 64 << 20
};

typedef struct transfer {
    client_link *link;
    const message *what;
    CURL *curl;
    struct curl_slist *headers;
    buffer url;
    buffer answer;
    char *body;
    char id[24];
    bool has_read; /* from an input that cannot be read again */
    error *err;
} transfer;

status link_open(client_link *self, const client_call *what, error *err) {
    *self = (client_link){what, curl_multi_init(), curl_easy_init(), curl_easy_init()};
    return self->transfers && self->main && self->watcher ? STATUS_OK : FAIL_MEMORY(err);
}

void link_close(client_link *self) {
    curl_easy_cleanup(self->main);
    curl_easy_cleanup(self->watcher);
    curl_multi_cleanup(self->transfers);
    cJSON_Delete(self->problem);
}

static long status_of(const transfer *self) {
    long http_status = 0;
    curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &http_status);
    return http_status;
}

static const char *header_of(const transfer *self, const char *name) {
    struct curl_header *found = NULL;
    return curl_easy_header(self->curl, name, 0, CURLH_HEADER, -1, &found) ? NULL : found->value;
}

static status check_cancel(const transfer *self, error *err) {
    const volatile int *cancel = self->link->what->context->cancel;
    return cancel && *cancel && !self->what->is_cleanup ? FAIL(err, STATUS_CANCELLED, "cancelled")
                                                        : STATUS_OK;
}

static size_t send_more(char *to, size_t one, size_t size, void *context) {
    transfer *self = context;
    ssize_t got;
    self->has_read = true;
    do
        got = read(self->what->input, to, one * size);
    while (got < 0 && errno == EINTR && !check_cancel(self, self->err));
    /* Ctrl-C also ends the program that feeds a pipe, and that must not pass for the end. */
    if (!check_cancel(self, self->err) && got < 0)
        self->err->code = FAIL_SYSTEM(self->err, "cannot read %s",
                                      self->what->path ? self->what->path : "standard input");
    return self->err->code ? CURL_READFUNC_ABORT : (size_t)got;
}

static size_t receive_more(char *data, size_t one, size_t count, void *context) {
    transfer *self = context;
    const message *what = self->what;
    size_t size = one * count;
    if (!what->output || status_of(self) != 200 ||
        (what->request && !header_of(self, "Into-Report"))) {
        buffer_append(&self->answer, data, size);
        return self->answer.size > LIMIT_ANSWER_BYTES ? 0 : size;
    }
    if (write_fully(what->output, data, size))
        return size;
    self->err->code =
        FAIL_SYSTEM(self->err, "cannot write to %s", what->path ? what->path : "standard output");
    return 0;
}

static void add_header(transfer *self, const char *name, const char *value) {
    char *line = memory_format("%s: %s", name, value);
    struct curl_slist *longer = line ? curl_slist_append(self->headers, line) : NULL;
    memory_free(line);
    self->url.failed |= !longer;
    self->headers = longer ? longer : self->headers;
}

static void set_body(transfer *self) {
    const message *what = self->what;
    bool uploads = what->is_data && what->input >= 0;
    struct stat found;
    if (what->request && !(self->body = cJSON_PrintUnformatted(what->request)))
        self->url.failed = true;
    /* A query would put the request's passwords into the logs of proxies. */
    if (what->is_data && self->body)
        add_header(self, "Into-Request", self->body);
    add_header(self, "Content-Type",
               what->is_data ? "application/octet-stream" : "application/json");
    if (!uploads && (what->is_data || self->body))
        curl_easy_setopt(self->curl, CURLOPT_POSTFIELDS, what->is_data ? "" : self->body);
    if (!uploads)
        return;
    curl_easy_setopt(self->curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(self->curl, CURLOPT_READFUNCTION, send_more);
    curl_easy_setopt(self->curl, CURLOPT_READDATA, self);
    curl_easy_setopt(self->curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BYTES);
    if (!fstat(what->input, &found) && S_ISREG(found.st_mode) && found.st_size)
        curl_easy_setopt(self->curl, CURLOPT_INFILESIZE_LARGE,
                         (curl_off_t)(found.st_size - lseek(what->input, 0, SEEK_CUR)));
}

static status prepare(transfer *self, error *err) {
    const client_call *call = self->link->what;
    const message *what = self->what;
    const char *authority = option_text(call->own, "server-ca", getenv("INTO_SERVER_CA"));
    CURL *curl = self->curl;
    size_t size = strlen(call->server);
    char *path = curl_easy_escape(curl, what->path ? what->path : "", 0);
    buffer_format(&self->url, "%.*s%s%s", (int)(size - (call->server[size - 1] == '/')),
                  call->server, what->endpoint, path ? path : "");
    self->url.failed |= !path;
    curl_free(path);
    curl_easy_reset(curl);
    set_body(self);
    snprintf(self->id, sizeof self->id, "into-%08x%08x", arc4random(), arc4random());
    add_header(self, "X-Request-Id", self->id);
    add_header(self, "Into-Report-Limit", "60000");
    if (*self->link->workspace)
        add_header(self, "Into-Workspace", self->link->workspace);
    if (call->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, (long)CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, call->token);
    }
    /* A proxy would get the token, and has a loopback of its own. */
    if (is_loopback(call->server))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (authority && *authority)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authority);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, what->method);
    curl_easy_setopt(curl, CURLOPT_URL, buffer_text(&self->url));
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, what->is_cleanup ? (long)CONNECT_SECONDS : 0L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)TRANSFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_more);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
    return buffer_status(&self->url, err);
}

static void transfer_release(transfer *self) {
    curl_slist_free_all(self->headers);
    cJSON_free(self->body);
    buffer_release(&self->url);
    buffer_release(&self->answer);
}

/* False if the daemon does not tell. */
static bool ask_progress(const transfer *of, double *rows, double *fraction) {
    error ignored = {0};
    transfer self = {of->link, &(message){"GET", "/v1/requests/", of->id}, of->link->watcher,
                     .err = &ignored};
    bool answered =
        !prepare(&self, &ignored) &&
        !curl_easy_setopt(self.curl, CURLOPT_TIMEOUT_MS, (long)WATCH_TIMEOUT_MILLISECONDS) &&
        !curl_easy_perform(self.curl);
    cJSON *answer = answered ? answer_parse(buffer_text(&self.answer)) : NULL;
    bool is_running = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(answer, "running"));
    *rows = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(answer, "rows"));
    *fraction = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(answer, "fraction"));
    cJSON_Delete(answer);
    transfer_release(&self);
    return is_running && *rows >= 0 && *rows < 1e18;
}

/* Of the conversion while that runs, and else of the bytes that are on their way. */
static void show_progress(const transfer *self) {
    const into_context *context = self->link->what->context;
    bool downloads = status_of(self) >= 200;
    curl_off_t done = 0;
    curl_off_t total = 0;
    curl_easy_getinfo(self->curl, downloads ? CURLINFO_SIZE_DOWNLOAD_T : CURLINFO_SIZE_UPLOAD_T,
                      &done);
    curl_easy_getinfo(
        self->curl,
        downloads ? CURLINFO_CONTENT_LENGTH_DOWNLOAD_T : CURLINFO_CONTENT_LENGTH_UPLOAD_T, &total);
    double rows;
    double fraction;
    if (done < total)
        context->progress(context->progress_argument, 0, (double)done / (double)total);
    else if (self->what->request && !downloads && ask_progress(self, &rows, &fraction))
        context->progress(context->progress_argument, (uint64_t)rows, fraction);
}

static status perform(transfer *self, error *err) {
    CURLM *all = self->link->transfers;
    CURLMcode failure = curl_multi_add_handle(all, self->curl);
    curl_off_t shown_microseconds = 0;
    int running = 1;
    while (!failure && !curl_multi_perform(all, &running) && running && !check_cancel(self, err)) {
        curl_off_t microseconds = 0;
        curl_easy_getinfo(self->curl, CURLINFO_TOTAL_TIME_T, &microseconds);
        if (self->link->what->context->progress &&
            microseconds - shown_microseconds >= WATCH_MILLISECONDS * 1000) {
            shown_microseconds = microseconds;
            show_progress(self);
        }
        failure = curl_multi_poll(all, NULL, 0, WATCH_MILLISECONDS / 2, NULL);
    }
    const CURLMsg *end = curl_multi_info_read(all, &running);
    CURLcode outcome = end ? end->data.result : CURLE_FAILED_INIT;
    curl_multi_remove_handle(all, self->curl);
    TRY(err->code);
    if (outcome == CURLE_COULDNT_CONNECT)
        error_hint(err, "Start intod, or convert here without --server and INTO_SERVER.");
    if (outcome == CURLE_PEER_FAILED_VERIFICATION)
        error_hint(
            err, "If the daemon has a certificate of its own making, name that with --server-ca.");
    return outcome ? FAIL(err, STATUS_IO, "no full answer from the daemon: %s",
                          curl_easy_strerror(outcome))
                   : STATUS_OK;
}

static status read_answer(transfer *self, cJSON **answer, error *err) {
    bool succeeded = status_of(self) / 100 == 2;
    if (succeeded && !answer)
        return STATUS_OK;
    const char *report = header_of(self, "Into-Report");
    cJSON *found = answer_parse(report ? report : buffer_text(&self->answer));
    if (!cJSON_IsObject(found) || (!succeeded && !cJSON_HasObjectItem(found, "detail"))) {
        cJSON_Delete(found);
        return status_of(self) == 431
                   ? FAIL(err, STATUS_LIMIT,
                          "the request is too long for a header; with --files here, a schema goes "
                          "as a file")
                   : FAIL(err, STATUS_IO, "what answered, with HTTP status %ld, is not intod",
                          status_of(self));
    }
    if (succeeded)
        *answer = found;
    else if (self->what->is_cleanup)
        cJSON_Delete(found);
    else
        self->link->problem = found;
    return succeeded ? STATUS_OK : STATUS_IO;
}

status link_send(client_link *self, const message *what, cJSON **answer, error *err) {
    for (int tries = 1;; tries++) {
        transfer one = {self, what, self->main, .err = err};
        status result = prepare(&one, err);
        if (!result)
            result = perform(&one, err);
        /* A daemon that is busy has not begun, so asking again does no harm. */
        bool is_busy = !result && status_of(&one) == 429 && !one.has_read && tries < BUSY_TRIES;
        if (!result && !is_busy)
            result = read_answer(&one, answer, err);
        transfer_release(&one);
        if (!is_busy)
            return result;
        poll(NULL, 0, 500 + (int)arc4random_uniform(1000));
    }
}
