/* Responses. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/utf8.h"
#include "lib/answer.h"
#include "lib/report.h"
#include "server/exchange.h"
#include "server/log.h"

enum {
    /* Proxies refuse much longer headers. A client that knows better can ask for more. */
    REPORT_HEADER_BYTES = 3500,
    LIMIT_REPORT_HEADER_BYTES = 60000
};

status exchange_fail(exchange *self, cJSON *problem) {
    cJSON_Delete(self->problem);
    self->problem = problem;
    return STATUS_IO;
}

status exchange_refuse(exchange *self, unsigned http_status, const char *format, ...) {
    error why = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.cause, sizeof why.cause, format, arguments);
    va_end(arguments);
    return exchange_fail(self, problem_new(http_status, NULL, &why));
}

void exchange_add_header(exchange *self, const char *name, const char *format, ...) {
    size_t at = 0;
    while (at < COUNT_OF(self->header_names) && self->header_names[at])
        at++;
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (at < COUNT_OF(self->header_names) && vasprintf(&text, format, arguments) >= 0) {
        self->header_names[at] = name;
        self->header_values[at] = memory_copy_text(text);
        free(text);
    }
    va_end(arguments);
}

static status send_response(exchange *self, unsigned http_status, struct MHD_Response *response,
                            const char *media_type, uint64_t size_bytes) {
    if (!response)
        return FAIL_MEMORY(&self->failure);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Request-Id", self->id);
    if (self->service->draining)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    for (size_t i = 0; i < COUNT_OF(self->header_names) && self->header_values[i]; i++)
        MHD_add_response_header(response, self->header_names[i], self->header_values[i]);
    enum MHD_Result queued = MHD_queue_response(self->connection, http_status, response);
    MHD_destroy_response(response);
    self->http_status = http_status;
    self->sent_bytes = size_bytes;
    client_allow(&self->service->clients, self->client, size_bytes);
    return queued == MHD_YES ? STATUS_OK
                             : FAIL(&self->failure, STATUS_IO, "cannot send the response");
}

status reply_text(exchange *self, unsigned http_status, const char *media_type, const char *text) {
    return send_response(
        self, http_status,
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY),
        media_type, strlen(text));
}

status reply_line(exchange *self, unsigned http_status, const char *json) {
    char *line = json ? memory_format("%s\n", json) : NULL;
    status result =
        line ? reply_text(self, http_status,
                          http_status < 400 ? "application/json" : "application/problem+json", line)
             : FAIL_MEMORY(&self->failure);
    memory_free(line);
    return result;
}

status reply_json(exchange *self, unsigned http_status, cJSON *document) {
    char *text = cJSON_PrintUnformatted(document);
    status result = reply_line(self, http_status, text);
    cJSON_free(text);
    cJSON_Delete(document);
    return result;
}

status reply_failure(exchange *self) {
    cJSON *problem = self->problem ? self->problem : report_problem(&self->failure);
    unsigned http_status = problem_status(problem);
    self->problem = NULL;
    if (http_status == MHD_HTTP_TOO_MANY_REQUESTS || http_status == MHD_HTTP_SERVICE_UNAVAILABLE)
        exchange_add_header(self, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (!self->log_line && http_status >= 500) {
        self->log_line = log_begin(self->settings, LOG_WARNING, "request");
        cJSON_AddStringToObject(self->log_line, "request_id", self->id);
    }
    log_add_answer(self->log_line, problem);
    cJSON_AddStringToObject(problem, "request_id", self->id);
    return reply_json(self, http_status, problem);
}

/* It has a length, so a client can tell if it is cut short. */
static status send_data(exchange *self, struct MHD_Response *response, const char *media_type,
                        uint64_t size_bytes) {
    /* A result in HTML or XML must not act as a page of the daemon's. */
    if (response)
        MHD_add_response_header(response, "Content-Security-Policy", "sandbox; default-src 'none'");
    return send_response(self, MHD_HTTP_OK, response,
                         media_type ? media_type : "application/octet-stream", size_bytes);
}

status reply_file(exchange *self, int descriptor, const char *media_type) {
    struct stat found = {0};
    struct MHD_Response *response =
        descriptor < 0 || fstat(descriptor, &found)
            ? NULL
            : MHD_create_response_from_fd64((uint64_t)found.st_size, descriptor);
    if (response)
        return send_data(self, response, media_type, (uint64_t)found.st_size);
    status result = FAIL_SYSTEM(&self->failure, "cannot send the file");
    descriptor_close(&descriptor);
    return result;
}

/* A header holds only ASCII, so the rest goes as JSON's escapes. */
static void spell_in_ascii(const char *text, buffer *out) {
    out->size = 0;
    for (size_t at = 0, size = text ? strlen(text) : 0; at < size;) {
        size_t start = at;
        while ((unsigned char)(text[at] - 1) < 0x7E)
            at++;
        buffer_append(out, text + start, at - start);
        if (at == size)
            break;
        size_t length = LARGER(utf8_character_size(text + at, size - at), 1);
        uint32_t point = (unsigned char)text[at++] & (length == 1 ? 0x7F : 0xFF >> (length + 1));
        for (size_t i = 1; i < length; i++)
            point = point << 6 | (text[at++] & 0x3F);
        if (point < 0x10000)
            buffer_format(out, "\\u%04x", point);
        else
            buffer_format(out, "\\u%04x\\u%04x", 0xD7C0 + (point >> 10), 0xDC00 + (point & 0x3FF));
    }
}

static void print_ascii(const cJSON *report, buffer *out) {
    char *text = cJSON_PrintUnformatted(report);
    spell_in_ascii(text, out);
    cJSON_free(text);
}

static void remove_members(cJSON *within, const char *name) {
    cJSON_DeleteItemFromObjectCaseSensitive(cJSON_IsObject(within) ? within : NULL, name);
    for (cJSON *each = within->child; each; each = each->next)
        remove_members(each, name);
}

/* What /v1/discover can give goes first; then the last notes. */
static void shorten(cJSON *report, size_t limit_bytes, buffer *out) {
    remove_members(report, "schema");
    print_ascii(report, out);
    if (out->size > limit_bytes)
        remove_members(report, "dialect");
    cJSON *notes = cJSON_GetObjectItemCaseSensitive(report, "notes");
    int kept = cJSON_GetArraySize(notes);
    for (print_ascii(report, out); out->size > limit_bytes && kept; print_ascii(report, out)) {
        cJSON_DeleteItemFromArray(notes, kept--);
        cJSON_ReplaceItemInArray(notes, kept, cJSON_CreateString("further notes are left out"));
    }
}

static void add_report(exchange *self, cJSON *report, const char *text) {
    const char *asked = exchange_header(self, "Into-Report-Limit");
    size_t limit_bytes = asked ? strtoull(asked, NULL, 10) : REPORT_HEADER_BYTES;
    buffer header = {0};
    limit_bytes = SMALLER(limit_bytes, LIMIT_REPORT_HEADER_BYTES);
    if (text)
        spell_in_ascii(text, &header);
    else
        print_ascii(report, &header);
    if (header.size > limit_bytes)
        shorten(report, limit_bytes, &header);
    exchange_add_header(self, "Into-Report", "%s", buffer_text(&header));
    buffer_release(&header);
}

status reply_result(exchange *self, int descriptor, cJSON *report) {
    add_report(self, report, NULL);
    return reply_file(self, descriptor, text_of(report, "media_type"));
}

/* The socket may hold on to the pages of a file that is sent, so one that will be written again is
 * copied. A larger one is not kept. */
status reply_spooled(exchange *self, const spooled *result, cJSON *report,
                     const char *report_text) {
    size_t size = (size_t)result->charged_bytes;
    if (!result->bytes || size > SMALL_UPLOAD_BYTES)
        return reply_result(self, fcntl(result->descriptor, F_DUPFD_CLOEXEC, 0), report);
    add_report(self, report, report_text);
    return send_data(self,
                     MHD_create_response_from_buffer(size, result->bytes, MHD_RESPMEM_PERSISTENT),
                     text_of(report, "media_type"), size);
}
