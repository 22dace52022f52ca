/* A file on a web server. If the server offers ranges of one version, it is read in those. If not,
 * it streams into a scratch file, and is read from there as it comes. */
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "converters/remote/web/client.h"
#include "core/place.h"

#define LIMIT_REDIRECTS 10
#define PROBE_BYTES (64 * KIB)

typedef struct web_site {
    site base;
    web_client client;
    options options;
    buffer url;
    buffer found_url; /* where the first request was sent on to; fixed once the input is open */
} web_site;

/* `url` has a scheme, as libcurl gives it. */
static size_t origin_size(const char *url) {
    const char *host = strstr(url, "://");
    return host ? (size_t)(host - url) + 3 + strcspn(host + 3, "/?#") : 0;
}

/* The user's headers and password go to the origin that the user named, and to no other. */
static status prepare(const web_site *self, web_call *call, byte_range range, error *err) {
    size_t size = origin_size(self->url.data);
    bool is_home = size == origin_size(call->url) && !strncasecmp(call->url, self->url.data, size);
    web_clear_headers(call);
    call->user = is_home ? option_text(&self->options, "uri-user", NULL) : NULL;
    call->password = call->user ? option_text(&self->options, "uri-password", "") : NULL;
    for (size_t i = 0; is_home && i < self->options.count; i++)
        if (!strcmp(self->options.items[i].name, "http-header"))
            TRY(web_add_header(call, err, "%s", self->options.items[i].value));
    if (range.size_bytes != SIZE_UNKNOWN)
        return web_add_header(call, err, "Range: bytes=%" PRIu64 "-%" PRIu64, range.offset,
                              range.offset + range.size_bytes - 1);
    return range.offset ? web_add_header(call, err, "Range: bytes=%" PRIu64 "-", range.offset)
                        : STATUS_OK;
}

/* Asks once at `url`, which ends as the address that has answered. */
static status follow(web_site *self, web_call *call, buffer *url, byte_range range, error *err) {
    for (int hops = 0; hops <= LIMIT_REDIRECTS; hops++) {
        call->url = buffer_text(url);
        TRY(buffer_status(url, err));
        TRY(prepare(self, call, range, err));
        TRY(web_perform(&self->client, call, err));
        long code = call->answer.code;
        if (code == 200 || code == 206)
            return STATUS_OK;
        if (code / 100 != 3 || !call->redirect.size)
            return error_failed(
                FAIL(err, web_status(code), "the server answers with HTTP status %ld", code));
        if (!strncasecmp(call->url, "https:", 6) &&
            strncasecmp(buffer_text(&call->redirect), "https:", 6) != 0)
            return FAIL(err, STATUS_DENIED,
                        "the server sends the request on to an address without TLS");
        buffer_swap(url, &call->redirect);
    }
    return FAIL(err, STATUS_IO, "the server sends the request on more than %d times",
                LIMIT_REDIRECTS);
}

static void set_url(buffer *to, const buffer *from) {
    to->size = 0;
    buffer_append(to, from->data, from->size);
}

static status fetch_range(const range_source *source, byte_range range, char *to, error *err) {
    web_site *self = (web_site *)source->site;
    range_sink sink = {&source->file, range, to};
    web_call call = {.take = web_take_range, .context = &sink};
    buffer url = {0};
    status result;
    bool is_direct = true;
    do {
        set_url(&url, is_direct ? &self->found_url : &self->url);
        result = follow(self, &call, &url, sink.range, err);
        if (!result && sink.range.size_bytes) {
            call.may_pass = true;
            result = FAIL(err, STATUS_IO, "the server has sent less than was asked for");
        }
        /* A signed address that the first request was sent on to may have expired. */
        call.may_pass |= result && is_direct && call.answer.code / 100 == 4;
        is_direct = false;
    } while (result && sink.range.size_bytes && web_retries(&self->client, &call, err));
    buffer_release(&url);
    web_call_release(&call);
    return call.answer.code == 416 ? ranged_refuse_change(err) : result;
}

typedef struct download {
    errand errand;
    web_site *site;
    int scratch;
    atomic_bool abandoned;
    remote_file file; /* as the first answer told */
    bool offers_ranges;

    pthread_mutex_t lock;
    pthread_cond_t grown;
    uint64_t saved_bytes;
    bool has_ended;
} download;

typedef struct streamed_input {
    input base;
    download download;
} streamed_input;

static void advance(download *self, size_t size, bool ends) {
    pthread_mutex_lock(&self->lock);
    self->saved_bytes += size;
    self->has_ended = ends;
    pthread_cond_broadcast(&self->grown);
    pthread_mutex_unlock(&self->lock);
}

/* Says STATUS_ENOUGH if this is only the range that was asked for to see if there are ranges. */
static status take_stream(web_call *call, const char *data, size_t size, error *err) {
    download *self = call->context;
    web_answer *answer = &call->answer;
    if (answer->code == 200 && answer->range_start == SIZE_UNKNOWN) {
        answer->range_start = 0;
        answer->total_bytes = answer->length_bytes;
    }
    if (!self->saved_bytes) {
        self->file.size_bytes = answer->total_bytes;
        snprintf(self->file.version, sizeof self->file.version, "%s", web_version(answer));
        if (answer->code == 206 && answer->total_bytes > PROBE_BYTES)
            return STATUS_ENOUGH;
    }
    if (strcmp(web_version(answer), self->file.version) != 0 ||
        answer->range_start > self->saved_bytes ||
        (answer->total_bytes != self->file.size_bytes && self->file.size_bytes != SIZE_UNKNOWN))
        return ranged_refuse_change(err);
    /* A server without ranges starts over. */
    size_t known = (size_t)SMALLER(self->saved_bytes - answer->range_start, size);
    answer->range_start += size;
    if (known == size)
        return STATUS_OK;
    if (!write_fully(self->scratch, data + known, size - known))
        return FAIL_SYSTEM(err, "cannot keep a copy of it in a scratch file");
    call->failures = 0;
    advance(self, size - known, false);
    return STATUS_OK;
}

static status transfer(download *self, web_call *call, error *err) {
    web_site *there = self->site;
    byte_range range = {0, PROBE_BYTES};
    for (;;) {
        set_url(&there->found_url, &there->url);
        status result = follow(there, call, &there->found_url, range, err);
        bool was_probe = range.size_bytes == PROBE_BYTES;
        self->offers_ranges =
            result == STATUS_ENOUGH && *self->file.version && self->file.size_bytes != SIZE_UNKNOWN;
        if (self->offers_ranges)
            return STATUS_OK;
        /* An empty file has no range, and ranges without a version could be of two files. */
        if (was_probe && (result == STATUS_ENOUGH || call->answer.code == 416)) {
            range.size_bytes = SIZE_UNKNOWN;
            *err = (error){0};
            continue;
        }
        bool is_short = self->saved_bytes && self->file.size_bytes != SIZE_UNKNOWN &&
                        self->saved_bytes != self->file.size_bytes;
        if (!result && !is_short)
            return STATUS_OK;
        call->may_pass |= !result;
        if (!result || result == STATUS_ENOUGH)
            result = FAIL(err, STATUS_IO, "the server has sent only a part of it");
        if (self->saved_bytes && !*self->file.version) {
            error_hint(err, "It names no version, such as an ETag, so the transfer cannot resume.");
            return result;
        }
        if (!web_retries(&there->client, call, err))
            return result;
        range = self->saved_bytes ? (byte_range){self->saved_bytes, SIZE_UNKNOWN} : range;
    }
}

static status run_download(errand *base, error *err) {
    download *self = (download *)base;
    web_call call = {.abandoned = &self->abandoned, .take = take_stream, .context = self};
    status result = transfer(self, &call, err);
    web_call_release(&call);
    advance(self, 0, true);
    return result;
}

/* Gives how many bytes are saved, once those reach `end` or are all. */
static status await_bytes(download *self, uint64_t end, uint64_t *saved_bytes, error *err) {
    pthread_mutex_lock(&self->lock);
    while (self->saved_bytes < end && !self->has_ended)
        pthread_cond_wait(&self->grown, &self->lock);
    *saved_bytes = self->saved_bytes;
    pthread_mutex_unlock(&self->lock);
    return *saved_bytes < end ? crew_wait(self->site->base.crew, &self->errand, err) : STATUS_OK;
}

static status streamed_read(input *base, uint64_t offset, char *to, size_t size, size_t *got,
                            error *err) {
    download *self = &((streamed_input *)base)->download;
    uint64_t saved_bytes;
    TRY(await_bytes(self, offset + size, &saved_bytes, err));
    *got = (size_t)SMALLER(size, saved_bytes - SMALLER(offset, saved_bytes));
    return pread(self->scratch, to, *got, (off_t)offset) == (ssize_t)*got
               ? STATUS_OK
               : FAIL_SYSTEM(err, "cannot read its copy in a scratch file");
}

static void streamed_close(input *base) {
    download *self = &((streamed_input *)base)->download;
    self->abandoned = true;
    crew_withdraw(self->site->base.crew, &self->errand);
    if (self->scratch >= 0)
        close(self->scratch);
    memory_free(base);
}

static status http_open_input(site *base, const remote_file *file, input **out, error *err) {
    static const input_ops ops = {streamed_read, streamed_close};
    streamed_input *stream = memory_new(1, sizeof *stream);
    if (!stream)
        return FAIL_MEMORY(err);
    download *work = &stream->download;
    *stream = (streamed_input){{&ops},
                               {{run_download},
                                (web_site *)base,
                                -1,
                                .file = {file->path},
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .grown = PTHREAD_COND_INITIALIZER}};
    uint64_t saved_bytes = 0;
    status result = scratch_open(&work->scratch, err);
    if (!result) {
        crew_send(base->crew, &work->errand);
        result = await_bytes(work, 1, &saved_bytes, err);
    }
    if (!result && (saved_bytes || !work->offers_ranges)) {
        stream->base.size_bytes = saved_bytes ? work->file.size_bytes : 0;
        stream->base.random_access = stream->base.size_bytes != SIZE_UNKNOWN;
        *out = &stream->base;
        return STATUS_OK;
    }
    if (!result)
        result = ranged_open((range_source){base, work->file, .fetch = fetch_range}, out, err);
    streamed_close(&stream->base);
    return result;
}

/* People paste addresses with spaces and other scripts, and with escapes too. */
static void append_address(buffer *to, const char *text) {
    for (; *text; text++)
        buffer_format(to, *text > ' ' && *text < 127 ? "%c" : "%%%02X", (unsigned char)*text);
}

static status http_open(site *base, const endpoint *about, error *err) {
    web_site *self = (web_site *)base;
    const char *query = option_text(&about->options, "uri-query", NULL);
    for (const option *each = about->options.items;
         each < about->options.items + about->options.count; each++) {
        size_t name_size = strcspn(each->value, ": ");
        if (!strcmp(each->name, "http-header") && (!name_size || each->value[name_size] != ':'))
            return FAIL(err, STATUS_USAGE, "--http-header takes 'NAME: VALUE'");
        TRY(options_add(&self->options, each->name, each->value, err));
    }
    append_address(&self->url, about->location);
    buffer_append_text(&self->url, query ? "?" : "");
    append_address(&self->url, query ? query : "");
    buffer_text(&self->url);
    TRY(buffer_status(&self->url, err));
    return web_client_init(&self->client, base->job, &about->options, NULL, err);
}

static void http_close(site *base) {
    web_site *self = (web_site *)base;
    web_client_release(&self->client);
    options_release(&self->options);
    buffer_release(&self->url);
    buffer_release(&self->found_url);
}

const site_ops http_site = {sizeof(web_site), .open = http_open, .open_input = http_open_input,
                            .close = http_close};
