/* Reads a request's body: JSON into memory, and data into the spool. */
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "server/exchange.h"

enum {
    FORM_BUFFER_BYTES = 64 << 10,
    LIMIT_FIELDS = 1000
};

/* One part of a form is the file, and the others are options. */
typedef struct form {
    struct MHD_PostProcessor *parser;
    char *field_name; /* of the one in the exchange's `body`; NULL if there is none */
    size_t field_count;
    uint64_t field_bytes;
    bool has_file;
    char *file_name;
    char *media_type;
} form;

static bool has_media_type(const exchange *self, const char *start) {
    const char *given = exchange_header(self, MHD_HTTP_HEADER_CONTENT_TYPE);
    return given && !strncasecmp(given, start, strlen(start));
}

static status check_size(exchange *self, uint64_t size_bytes) {
    uint64_t limit_bytes =
        self->takes_data ? self->settings->most_upload_bytes : LIMIT_REQUEST_BYTES;
    if (size_bytes <= limit_bytes)
        return STATUS_OK;
    if (self->takes_data)
        error_hint(&self->failure, "Start the daemon with a larger --max-upload.");
    return FAIL(&self->failure, STATUS_LIMIT, "the body may have at most %llu bytes",
                (unsigned long long)limit_bytes);
}

uint64_t body_announced_bytes(const exchange *self) {
    const char *length = exchange_header(self, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoull(length, NULL, 10) : 0;
}

status body_classify(exchange *self) {
    body_kind kind = self->resource->body;
    bool has_query =
        MHD_get_connection_values(self->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL) > 0 ||
        exchange_header(self, "Into-Request");
    bool is_form = kind != BODY_FILE && has_media_type(self, "multipart/");
    bool looks_like_data = kind == BODY_EITHER && !has_media_type(self, "application/json") &&
                           node_of_media_type(&self->settings->known,
                                              exchange_header(self, MHD_HTTP_HEADER_CONTENT_TYPE));
    self->takes_data = kind == BODY_DATA || kind == BODY_FILE ||
                       (kind == BODY_EITHER && (has_query || is_form || looks_like_data));
    if (has_query && kind == BODY_REQUEST)
        return exchange_refuse(
            self, MHD_HTTP_BAD_REQUEST,
            "this endpoint takes its options in the JSON body, not in the query");
    if (is_form && (!self->takes_data || !has_media_type(self, "multipart/form-data")))
        return exchange_refuse(self, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                               "only data comes as a form, and only as multipart/form-data");
    const char *encoding = exchange_header(self, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && strcasecmp(encoding, "identity") != 0 &&
        (!self->takes_data || is_form || kind == BODY_FILE ||
         (strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "x-gzip") != 0 &&
          strcasecmp(encoding, "zstd") != 0)))
        return exchange_refuse(
            self, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
            "Content-Encoding may be gzip or zstd, and only for data that is the whole body");
    return check_size(self, body_announced_bytes(self));
}

static status check_spool(exchange *self, status result) {
    return result ? exchange_fail(self, problem_of_spool(&self->failure)) : STATUS_OK;
}

static status add_data(exchange *self, const char *data, size_t size) {
    if (self->digest)
        gnutls_hash(self->digest, data, size);
    return check_spool(self, spooled_append(&self->upload, data, size, &self->failure));
}

static status end_field(exchange *self) {
    form *parts = self->form;
    if (parts->field_name)
        query_add(self, parts->field_name, self->body.size ? buffer_text(&self->body) : NULL);
    memory_free(parts->field_name);
    parts->field_name = NULL;
    self->body.size = 0;
    return buffer_status(&self->body, &self->failure);
}

static status begin_file(exchange *self, const char *file_name, const char *media_type) {
    form *parts = self->form;
    if (parts->has_file && self->upload.charged_bytes)
        return FAIL(&self->failure, STATUS_USAGE, "a form may have only one file");
    parts->has_file = true;
    memory_free(parts->file_name);
    memory_free(parts->media_type);
    parts->file_name = file_name ? memory_copy_text(file_name) : NULL;
    parts->media_type = media_type ? memory_copy_text(media_type) : NULL;
    return STATUS_OK;
}

/* The parser may announce a part without bytes, and then start it again with its first. */
static status begin_field(exchange *self, const char *name) {
    form *parts = self->form;
    if (parts->field_name && !self->body.size && !strcmp(parts->field_name, name))
        return STATUS_OK;
    TRY(end_field(self));
    parts->field_count++;
    return (parts->field_name = memory_copy_text(name)) ? STATUS_OK : FAIL_MEMORY(&self->failure);
}

static status take_part(exchange *self, const char *name, const char *file_name,
                        const char *media_type, const char *data, uint64_t offset, size_t size) {
    form *parts = self->form;
    if (file_name || !strcmp(name, "file")) {
        if (!offset)
            TRY(begin_file(self, file_name, media_type));
        return add_data(self, data, size);
    }
    if (!offset)
        TRY(begin_field(self, name));
    if (parts->field_count > LIMIT_FIELDS || (parts->field_bytes += size) > LIMIT_REQUEST_BYTES)
        return FAIL(&self->failure, STATUS_LIMIT, "a form may have %d fields of %zu MiB together",
                    LIMIT_FIELDS, LIMIT_REQUEST_BYTES / MIB);
    buffer_append(&self->body, data, size);
    return STATUS_OK;
}

static enum MHD_Result visit_part(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *file_name, const char *media_type,
                                  const char *encoding, const char *data, uint64_t offset,
                                  size_t size) {
    exchange *self = context;
    (void)kind;
    if (encoding && !strcasestr("7bit 8bit binary", encoding))
        self->failure.code = FAIL(&self->failure, STATUS_USAGE,
                                  "the parts of a form take no Content-Transfer-Encoding");
    if (!self->failure.code)
        self->failure.code =
            take_part(self, name ? name : "", file_name, media_type, data, offset, size);
    return self->failure.code ? MHD_NO : MHD_YES;
}

static status refuse_form(exchange *self) {
    return self->failure.code
               ? self->failure.code
               : exchange_refuse(self, MHD_HTTP_BAD_REQUEST, "the form is malformed or cut short");
}

static status open_upload(exchange *self) {
    spool *room = &self->service->spool;
    error *err = &self->failure;
    uint64_t size_bytes = body_announced_bytes(self);
    if (size_bytes && room->used_bytes + size_bytes > room->limit_bytes)
        return spool_refuse(room, err);
    if (self->upload_folder < 0)
        return spooled_open(&self->upload, room, SPOOL_UPLOAD, size_bytes <= SMALL_UPLOAD_BYTES,
                            err);
    id_draw(self->upload_name);
    int descriptor =
        openat(self->upload_folder, self->upload_name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return FAIL_SYSTEM(err, "cannot keep the upload");
    spooled_adopt(&self->upload, room, descriptor, 0);
    return STATUS_OK;
}

status body_begin(exchange *self) {
    if (!self->takes_data)
        return STATUS_OK;
    TRY(check_spool(self, open_upload(self)));
    if (self->resource->body == BODY_FILE)
        return STATUS_OK;
    TRY(query_begin(self));
    if (!has_media_type(self, "multipart/"))
        return STATUS_OK;
    if (!(self->form = memory_new(1, sizeof *self->form)))
        return FAIL_MEMORY(&self->failure);
    self->form->parser =
        MHD_create_post_processor(self->connection, FORM_BUFFER_BYTES, visit_part, self);
    return self->form->parser
               ? STATUS_OK
               : exchange_refuse(self, MHD_HTTP_BAD_REQUEST,
                                 "a form needs a boundary of at least two characters");
}

status body_receive(exchange *self, const char *data, size_t size) {
    TRY(check_size(self, self->received_bytes));
    if (self->form)
        return MHD_post_process(self->form->parser, data, size) == MHD_YES ? STATUS_OK
                                                                           : refuse_form(self);
    if (self->takes_data)
        return add_data(self, data, size);
    if (self->resource->body != BODY_NONE)
        buffer_append(&self->body, data, size);
    return buffer_status(&self->body, &self->failure);
}

static status finish_form(exchange *self) {
    form *parts = self->form;
    bool is_whole = MHD_destroy_post_processor(parts->parser) == MHD_YES;
    parts->parser = NULL;
    if (!is_whole)
        return refuse_form(self);
    TRY(end_field(self));
    return query_finish(self, parts->media_type, parts->file_name);
}

status body_finish(exchange *self) {
    if (self->request) {
        TRY(self->form
                ? finish_form(self)
                : query_finish(self, exchange_header(self, MHD_HTTP_HEADER_CONTENT_TYPE), NULL));
        return spooled_cut(&self->upload, &self->failure);
    }
    if (!self->resource->command)
        return STATUS_OK;
    const char *text = self->resource->body == BODY_NONE ? "{}" : buffer_text(&self->body);
    self->request = strlen(text) < self->body.size ? NULL : cJSON_ParseWithOpts(text, NULL, true);
    buffer_release(&self->body);
    return cJSON_IsObject(self->request)
               ? STATUS_OK
               : FAIL(&self->failure, STATUS_USAGE, "the request is not a JSON object");
}

status body_keep(exchange *self, int folder, const char *path) {
    if (renameat(self->upload_folder, self->upload_name, folder, path) != 0)
        return FAIL_SYSTEM(&self->failure, "cannot keep the upload");
    *self->upload_name = '\0';
    spooled_close(&self->upload);
    return STATUS_OK;
}

void body_release(exchange *self) {
    calls_abandon(self);
    if (self->form) {
        if (self->form->parser)
            MHD_destroy_post_processor(self->form->parser);
        memory_free(self->form->field_name);
        memory_free(self->form->file_name);
        memory_free(self->form->media_type);
    }
    memory_free(self->form);
    self->form = NULL;
    if (self->digest)
        gnutls_hash_deinit(self->digest, NULL);
    self->digest = NULL;
    if (*self->upload_name)
        unlinkat(self->upload_folder, self->upload_name, 0);
    *self->upload_name = '\0';
    spooled_close(&self->upload);
    buffer_release(&self->body);
}
