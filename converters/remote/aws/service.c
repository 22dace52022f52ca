#include "converters/remote/aws/service.h"

#include <inttypes.h>
#include <stdio.h>

#include "converters/remote/aws/sign.h"
#include "converters/remote/aws/xml.h"

#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
/* Temporary credentials are renewed this long before they expire. */
#define RENEWAL_SECONDS 240

static bool is_plain(const char *text, size_t size) {
    return size && size < 64 && strspn(text, PLAIN_LETTERS) >= size;
}

static status set_endpoint(aws_service *self, const char *url, error *err) {
    size_t start = !strncmp(url, "http://", 7) ? 7 : !strncmp(url, "https://", 8) ? 8 : 0;
    size_t size = strlen(url);
    while (size > start && url[size - 1] == '/')
        size--;
    if (!start || size == start || strpbrk(url, "@?# "))
        return FAIL(err, STATUS_USAGE, "an endpoint has the form https://HOST[:PORT]");
    return (self->endpoint = memory_copy(url, size)) ? STATUS_OK : FAIL_MEMORY(err);
}

status aws_open(aws_service *self, job *owner, const char *name, const options *given,
                const char *url, error *err) {
    *self = (aws_service){.name = name, .lock = PTHREAD_MUTEX_INITIALIZER};
    aws_settings *settings = &self->settings;
    TRY(aws_settings_read(settings, owner, given, err));
    TRY(web_client_init(&self->client, owner, given,
                        aws_setting(settings, "AWS_CA_BUNDLE", "ca_bundle"), err));
    const char *region = option_text(given, "region", aws_setting(settings, "AWS_REGION", NULL));
    region = region ? region : aws_setting(settings, "AWS_DEFAULT_REGION", "region");
    /* It becomes a part of a host's name. */
    if (region && !is_plain(region, strlen(region)))
        return FAIL(err, STATUS_USAGE, "'%s' is no region",
                    excerpt_of(region, strlen(region)).text);
    snprintf(self->region, sizeof self->region, "%s", region ? region : "us-east-1");
    char variable[32];
    snprintf(variable, sizeof variable, "AWS_ENDPOINT_URL_%s", name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at >= 'a' ? *at - ('a' - 'A') : *at);
    url = url ? url : aws_setting(settings, variable, NULL);
    url = url ? url : aws_setting(settings, "AWS_ENDPOINT_URL", "endpoint_url");
    return url ? set_endpoint(self, url, err) : STATUS_OK;
}

void aws_close(aws_service *self) {
    web_client_release(&self->client);
    aws_settings_release(&self->settings);
    memory_free(self->endpoint);
    explicit_bzero(self, sizeof *self);
}

static void make_url(const aws_service *self, const aws_call *call, const char *region,
                     buffer *url) {
    const char *path = call->path ? call->path + strlen("s3://") : "";
    size_t bucket_size = strcspn(path, "/");
    url->size = 0;
    if (self->endpoint) {
        buffer_format(url, "%s/", self->endpoint);
    } else {
        /* AWS's certificate covers a bucket in the host's name only if that has no dot. */
        size_t in_host = is_plain(path, bucket_size) ? bucket_size + 1 : 0;
        buffer_format(url, "https://%.*s%s%s.%s.amazonaws.com%s/", (int)(in_host ? bucket_size : 0),
                      path, in_host ? "." : "", self->name, region,
                      strncmp(region, "cn-", 3) ? "" : ".cn");
        path += SMALLER(in_host, strlen(path));
    }
    web_escape(url, path, true);
    if (call->query)
        buffer_format(url, "?%s", call->query);
}

static status take_keys(aws_service *self, aws_keys *keys, char *region, error *err) {
    pthread_mutex_lock(&self->lock);
    status result = STATUS_OK;
    time_t now = time(NULL);
    if (!self->keys.is_known || (self->keys.expires && now + RENEWAL_SECONDS > self->keys.expires &&
                                 now > self->keys.asked_at)) {
        *keys = (aws_keys){.is_known = true, .asked_at = now};
        result = aws_find_keys(&self->settings, &self->client, keys, err);
        if (!result)
            self->keys = *keys;
    }
    *keys = self->keys;
    memcpy(region, self->region, sizeof self->region);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static bool is_among(const char *code, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(code, words[i]))
            return true;
    return false;
}

/* Only the code and the message are shown: the rest of an error may repeat what was signed. */
static status explain(aws_call *call, const char *code, const char *message, const aws_keys *keys,
                      error *err) {
    static const char *const passing[] = {"InternalError",
                                          "SlowDown",
                                          "RequestTimeout",
                                          "ServiceUnavailable",
                                          "Throttling",
                                          "ThrottlingException",
                                          "TooManyRequestsException",
                                          "InternalServerException",
                                          "InternalServiceException",
                                          "ConditionalRequestConflict",
                                          "IDPCommunicationError",
                                          "IncompleteBody",
                                          "XAmzContentSHA256Mismatch"};
    static const char *const denials[] = {
        "AccessDeniedException", "UnrecognizedClientException", "InvalidSignatureException",
        "ExpiredToken",          "ExpiredTokenException",       "InvalidToken"};
    web_call *web = &call->web;
    long number = web->answer.code;
    snprintf(call->code, sizeof call->code, "%s",
             strrchr(code, '#') ? strrchr(code, '#') + 1 : code);
    web->may_pass |= number / 100 == 2 || is_among(call->code, passing, COUNT_OF(passing));
    status result =
        is_among(call->code, denials, COUNT_OF(denials)) ? STATUS_DENIED : web_status(number);
    if (!*code)
        return error_failed(
            FAIL(err, result,
                 number / 100 == 2 ? "the server's answer is not what its HTTP status %ld promises"
                                   : "the server answers with HTTP status %ld",
                 number));
    if (strcasestr(message, "canonical") || (*keys->token && strstr(message, keys->token)))
        message = "the signature is refused";
    return error_failed(FAIL(err, result, "%s: %.600s", call->code, message));
}

static status read_failure(aws_call *call, const aws_keys *keys, error *err) {
    const buffer *text = &call->web.text;
    cJSON *json = cJSON_ParseWithLength(text->data, text->size);
    char *code = xml_find(text, "Code");
    char *message = xml_find(text, "Message");
    const char *said = json_text(json, json_member(json, "Message") ? "Message" : "message");
    status result =
        explain(call, code ? code : json_text(json, "__type"), message ? message : said, keys, err);
    memory_free(code);
    memory_free(message);
    cJSON_Delete(json);
    return result;
}

/* A bucket tells its region when it is asked in another. */
static void follow_region(aws_service *self, web_call *web, const char *asked) {
    char *named = xml_find(&web->text, "Region");
    const char *region = named ? named : web->answer.region;
    if (is_plain(region, strlen(region)) && strcmp(region, asked) != 0) {
        pthread_mutex_lock(&self->lock);
        snprintf(self->region, sizeof self->region, "%s", region);
        pthread_mutex_unlock(&self->lock);
        web->may_pass = true;
    }
    memory_free(named);
}

/* S3 may report a failure with status 200, so a success must look like one. */
static bool has_succeeded(const aws_call *call) {
    const web_call *web = &call->web;
    if (web->answer.code / 100 != 2 || (call->needs_etag && !*web->answer.etag))
        return false;
    if (call->sink)
        return !call->sink->range.size_bytes;
    if (call->root)
        return xml_has_root(&web->text, call->root);
    cJSON *json = call->path ? NULL : cJSON_ParseWithLength(web->text.data, web->text.size);
    bool is_sound = call->path ? !xml_has_root(&web->text, "Error")
                               : !web->text.size || (json && !json_member(json, "__type"));
    cJSON_Delete(json);
    return is_sound;
}

static status try_once(aws_service *self, aws_call *call, buffer *url, error *err) {
    web_call *web = &call->web;
    aws_keys keys;
    char region[sizeof self->region];
    web->may_pass = false;
    *call->code = '\0';
    TRY(take_keys(self, &keys, region, err));
    make_url(self, call, region, url);
    web->url = buffer_text(url);
    TRY(buffer_status(url, err));
    TRY(aws_sign(call, self->name, region, &keys, err));
    if (call->sink) {
        byte_range range = call->sink->range;
        web->take = web_take_range;
        web->context = call->sink;
        TRY(web_add_header(web, err, "Range: bytes=%" PRIu64 "-%" PRIu64, range.offset,
                           range.offset + range.size_bytes - 1));
    }
    TRY(web_perform(&self->client, web, err));
    if (has_succeeded(call))
        return STATUS_OK;
    if (call->path)
        follow_region(self, web, region);
    return read_failure(call, &keys, err);
}

status aws_send(aws_service *self, aws_call *call, error *err) {
    buffer url = {0};
    status result;
    do
        result = try_once(self, call, &url, err);
    while (result && web_retries(&self->client, &call->web, err));
    buffer_release(&url);
    return result;
}

/* cJSON ends a string at a NUL, and so would cut a value short. */
static bool spells_nul(const buffer *json) {
    for (size_t at = 0; at + 6 <= json->size; at += 1 + (json->data[at] == '\\'))
        if (!memcmp(json->data + at, "\\u0000", 6))
            return true;
    return false;
}

status aws_operate(aws_service *self, const char *operation, cJSON *request, bool cleans_up,
                   aws_reply *out, error *err) {
    char *text = cJSON_PrintUnformatted(request);
    cJSON_Delete(request);
    *out = (aws_reply){0};
    if (!text)
        return FAIL_MEMORY(err);
    aws_call call = {
        {"POST", .body = text, .body_bytes = strlen(text), .cleans_up = cleans_up},
        .headers = {{"content-type", "application/x-amz-json-1.1"}, {"x-amz-target", operation}}};
    status result = aws_send(self, &call, err);
    memcpy(out->code, call.code, sizeof out->code);
    if (!result && spells_nul(&call.web.text))
        result =
            FAIL(err, STATUS_DATA, "a value holds the character U+0000; select it with to_utf8()");
    if (!result && call.web.text.size &&
        !(out->body = cJSON_ParseWithLength(call.web.text.data, call.web.text.size)))
        result = FAIL_MEMORY(err);
    web_call_release(&call.web);
    cJSON_free(text);
    return result;
}
