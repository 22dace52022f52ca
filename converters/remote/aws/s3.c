/* Amazon S3, and the stores that speak its protocol. An object's version is its ETag. */
#include "converters/remote/aws/s3.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#include "converters/remote/aws/xml.h"

#define DELETE_KEYS 1000

status s3_head(s3_store *self, const char *path, bool cleans_up, web_answer *out, error *err) {
    aws_call call = {{"HEAD", .cleans_up = cleans_up}, path, .needs_etag = true};
    status result = aws_send(&self->service, &call, err);
    *out = call.web.answer;
    web_call_release(&call.web);
    return result;
}

static status s3_look(site *base, remote_file *file, error *err) {
    s3_store *self = (s3_store *)base;
    web_answer answer;
    status result = s3_head(self, file->path, false, &answer, err);
    /* An answer to HEAD has no body, so it cannot say what is wrong. */
    if (answer.code / 100 == 4) {
        aws_call call = {
            .path = file->path, .headers = {{"range", "bytes=0-0"}}, .needs_etag = true};
        result = aws_send(&self->service, &call, err);
        answer = call.web.answer;
        answer.length_bytes = answer.total_bytes;
        web_call_release(&call.web);
    }
    if (result == STATUS_MISSING)
        error_hint(err, "If it is a folder, end it in a slash.");
    TRY(result);
    if (answer.length_bytes == SIZE_UNKNOWN)
        return FAIL(err, STATUS_IO, "the server does not tell its size");
    file->size_bytes = answer.length_bytes;
    memcpy(file->version, answer.etag, sizeof file->version);
    return STATUS_OK;
}

static status fetch_range(const range_source *source, byte_range range, char *to, error *err) {
    range_sink sink = {&source->file, range, to};
    aws_call call = {
        .path = source->file.path, .headers = {{"if-match", source->file.version}}, .sink = &sink};
    status result = aws_send(&((s3_store *)source->site)->service, &call, err);
    web_call_release(&call.web);
    return result == STATUS_EXISTS || result == STATUS_MISSING ? ranged_refuse_change(err) : result;
}

static status s3_open_input(site *base, const remote_file *file, input **out, error *err) {
    range_source source = {base, *file, .fetch = fetch_range};
    if (!*file->version)
        TRY(s3_look(base, &source.file, err));
    return ranged_open(source, out, err);
}

typedef struct lister {
    remote_visitor *visit;
    void *context;
    const char *start;
    bool is_escaped;
    bool is_truncated;
    buffer path;
    remote_file file;
    buffer token;
} lister;

static status set_key(lister *self, const char *text, error *err) {
    self->path.size = 0;
    buffer_append(&self->path, self->start, (size_t)(s3_key(self->start) - self->start));
    for (const char *end = text + strlen(text); text < end;) {
        bool is_space = self->is_escaped && *text == '+';
        char byte = (char)(self->is_escaped ? percent_take(&text, end) : *text++);
        buffer_append_byte(&self->path, (char)(is_space ? ' ' : byte));
    }
    self->file.path = buffer_text(&self->path);
    TRY(buffer_status(&self->path, err));
    bool is_sound = strlen(self->file.path) == self->path.size &&
                    !strncmp(self->file.path, self->start, strlen(self->start));
    return is_sound ? STATUS_OK
                    : FAIL(err, STATUS_IO, "the server lists a key that was not asked for");
}

static status take_element(void *context, const char *name, const char *text, int depth,
                           error *err) {
    lister *self = context;
    if (depth == 2 && (!strcmp(name, "Key") || !strcmp(name, "Prefix")))
        return set_key(self, text, err);
    if (depth == 2 && !strcmp(name, "Size"))
        self->file.size_bytes = strtoull(text, NULL, 10);
    /* Some stores leave out the quotes here that their headers have. */
    if (depth == 2 && !strcmp(name, "ETag") && *text)
        snprintf(self->file.version, sizeof self->file.version, *text == '"' ? "%s" : "\"%s\"",
                 text);
    if (!strcmp(name, "IsTruncated"))
        self->is_truncated = !strcmp(text, "true");
    if (!strcmp(name, "NextContinuationToken"))
        web_escape(&self->token, text, false);
    if (!self->file.path || (strcmp(name, "Contents") != 0 && strcmp(name, "CommonPrefixes") != 0))
        return STATUS_OK;
    remote_file found = self->file;
    self->file = (remote_file){0};
    return self->visit(self->context, &found, err);
}

static status list_page(s3_store *self, lister *work, const char *bucket, bool deep, error *err) {
    static const char escaped[] = "<EncodingType>url<";
    buffer query = {0};
    if (work->token.size)
        buffer_format(&query, "continuation-token=%s&", buffer_text(&work->token));
    buffer_format(&query, "%sencoding-type=url&list-type=2&prefix=", deep ? "" : "delimiter=%2F&");
    web_escape(&query, s3_key(work->start), false);
    aws_call call = {.path = bucket, .query = buffer_text(&query), .root = "ListBucketResult"};
    status result = query.failed || work->token.failed ? FAIL_MEMORY(err)
                                                       : aws_send(&self->service, &call, err);
    work->token.size = 0;
    work->is_truncated = false;
    if (!result) {
        work->is_escaped = memmem(call.web.text.data, call.web.text.size, escaped, strlen(escaped));
        result = xml_walk(&call.web.text, take_element, work, err);
    }
    if (!result && work->is_truncated && !work->token.size)
        result = FAIL(err, STATUS_IO, "the server's listing breaks off without a way to go on");
    web_call_release(&call.web);
    buffer_release(&query);
    return result;
}

static char *bucket_of(const char *path) {
    return memory_copy(path, (size_t)(s3_key(path) - path) - 1);
}

static status s3_list(site *base, const char *start, bool deep, remote_visitor *visit,
                      void *context, error *err) {
    lister work = {visit, context, start, .is_truncated = true};
    char *bucket = bucket_of(start);
    status result = bucket ? STATUS_OK : FAIL_MEMORY(err);
    while (!result && work.is_truncated)
        result = list_page((s3_store *)base, &work, bucket, deep, err);
    memory_free(bucket);
    buffer_release(&work.path);
    buffer_release(&work.token);
    return result;
}

typedef struct removal {
    s3_store *store;
    const char *const *paths;
    size_t count;
} removal;

static status remove_one(void *context, size_t index, error *err) {
    const removal *self = context;
    aws_call call = {{"DELETE", .cleans_up = true}, self->paths[index]};
    status result = aws_send(&self->store->service, &call, err);
    web_call_release(&call.web);
    if (result == STATUS_MISSING)
        *err = (error){0};
    else if (result)
        error_at_place(err, call.path);
    return result == STATUS_MISSING ? STATUS_OK : result;
}

static bool remove_together(const removal *self) {
    buffer body = {0};
    buffer_append_text(&body, "<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < self->count; i++) {
        buffer_append_text(&body, "<Object>");
        xml_append_element(&body, "Key", s3_key(self->paths[i]));
        buffer_append_text(&body, "</Object>");
    }
    buffer_append_text(&body, "</Delete>");
    unsigned char digest[16] = {0};
    unsigned char checksum[25];
    EVP_Digest(body.data, body.size, digest, NULL, EVP_md5(), NULL);
    EVP_EncodeBlock(checksum, digest, sizeof digest);
    char *bucket = bucket_of(self->paths[0]);
    aws_call call = {{"POST", .body = body.data, .body_bytes = body.size, .cleans_up = true},
                     bucket,
                     "delete=",
                     {{"content-md5", (char *)checksum}},
                     .root = "DeleteResult"};
    bool is_done = bucket && !body.failed && !aws_send(&self->store->service, &call, &(error){0}) &&
                   !strstr(buffer_text(&call.web.text), "<Error>");
    web_call_release(&call.web);
    buffer_release(&body);
    memory_free(bucket);
    return is_done;
}

/* Keys that XML cannot spell, and those that were refused, go one by one. */
static status s3_remove(site *base, const char *const *paths, size_t count, const char *folder,
                        error *err) {
    (void)folder;
    for (size_t done = 0; done < count; done += DELETE_KEYS) {
        removal some = {(s3_store *)base, paths + done, SMALLER(count - done, DELETE_KEYS)};
        if (some.count == 1 || !remove_together(&some))
            TRY(crew_each(base->crew, some.count, remove_one, &some, err));
    }
    return STATUS_OK;
}

static status s3_open(site *base, const endpoint *about, error *err) {
    const options *given = &about->options;
    if (option_text(given, "glue-table", NULL) && !about->parts.count)
        return FAIL(err, STATUS_USAGE,
                    "--glue-table registers a folder, so end the target in a slash");
    return aws_open(&((s3_store *)base)->service, base->job, "s3", given,
                    option_text(given, "endpoint", NULL), err);
}

static void s3_close(site *base) {
    aws_close(&((s3_store *)base)->service);
}

const site_ops s3_site = {
    .size = sizeof(s3_store),
    .is_flat = true,
    .open = s3_open,
    .open_input = s3_open_input,
    .look = s3_look,
    .list = s3_list,
    .open_upload = s3_open_upload,
    .copy = s3_copy,
    .commit = s3_commit,
    .remove = s3_remove,
    .register_table = glue_register,
    .close = s3_close,
};
