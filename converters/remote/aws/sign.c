#include "converters/remote/aws/sign.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

typedef struct hex_digest {
    char text[2 * SHA256_DIGEST_LENGTH + 1];
} hex_digest;

static void spell(const unsigned char *bytes, size_t size, char *to) {
    OPENSSL_buf2hexstr_ex(to, 2 * size + 1, NULL, bytes, size, '\0');
    for (; *to; to++)
        *to = ascii_lower(*to);
}

status aws_make_token(char out[33], error *err) {
    unsigned char bytes[16];
    if (getentropy(bytes, sizeof bytes) != 0)
        return FAIL_SYSTEM(err, "cannot make a random name");
    spell(bytes, sizeof bytes, out);
    return STATUS_OK;
}

static hex_digest hash(const char *data, size_t size) {
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    hex_digest out;
    SHA256((const unsigned char *)(size ? data : ""), size, digest);
    spell(digest, sizeof digest, out.text);
    return out;
}

/* Each part of the scope, and last the text, is keyed with the result of the one before. */
static hex_digest make_signature(const char *secret, const char *scope, const char *text) {
    unsigned char key[4 + sizeof(((aws_keys *)0)->secret)];
    unsigned char next[SHA256_DIGEST_LENGTH] = {0};
    int key_size = snprintf((char *)key, sizeof key, "AWS4%s", secret);
    for (size_t size; *scope; scope += size + (scope[size] == '/')) {
        size = strcspn(scope, "/");
        HMAC(EVP_sha256(), key, key_size, (const unsigned char *)scope, size, next, NULL);
        memcpy(key, next, key_size = sizeof next);
    }
    hex_digest out;
    HMAC(EVP_sha256(), key, key_size, (const unsigned char *)text, strlen(text), next, NULL);
    spell(next, sizeof next, out.text);
    return out;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const aws_header *)a)->name, ((const aws_header *)b)->name);
}

typedef struct signing {
    aws_header headers[LIMIT_AWS_HEADERS + 4];
    size_t count;
    char moment[20];
    char scope[128];
    hex_digest payload;
} signing;

static status authorise(aws_call *call, const signing *self, const char *path, const aws_keys *keys,
                        error *err) {
    buffer text = {0};
    buffer names = {0};
    buffer_format(&text, "%s\n%.*s\n%s\n", call->web.method ? call->web.method : "GET",
                  (int)strcspn(path, "?"), path, call->query ? call->query : "");
    for (size_t i = 0; i < self->count; i++) {
        buffer_format(&text, "%s:%s\n", self->headers[i].name, self->headers[i].value);
        buffer_format(&names, "%s%s", i ? ";" : "", self->headers[i].name);
    }
    buffer_format(&text, "\n%s\n%s", buffer_text(&names), self->payload.text);
    char summary[256];
    snprintf(summary, sizeof summary, ALGORITHM "\n%s\n%s\n%s", self->moment, self->scope,
             hash(text.data, text.size).text);
    status result = text.failed || names.failed
                        ? FAIL_MEMORY(err)
                        : web_add_header(&call->web, err,
                                         "Authorization: " ALGORITHM
                                         " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                         keys->id, self->scope, buffer_text(&names),
                                         make_signature(keys->secret, self->scope, summary).text);
    buffer_release(&text);
    buffer_release(&names);
    return result;
}

status aws_sign(aws_call *call, const char *service, const char *region, const aws_keys *keys,
                error *err) {
    web_call *web = &call->web;
    signing self = {.payload = {"UNSIGNED-PAYLOAD"}};
    struct tm now;
    strftime(self.moment, sizeof self.moment, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){time(NULL)}, &now));
    snprintf(self.scope, sizeof self.scope, "%.8s/%s/%s/aws4_request", self.moment, region,
             service);
    /* TLS guards a file's bytes already. */
    bool is_file = call->path && web->method && !strcmp(web->method, "PUT");
    if (!is_file || strncmp(web->url, "https:", 6) != 0)
        self.payload = hash(web->body, web->body_bytes);
    const char *authority = strstr(web->url, "://") + 3;
    const char *path = strchr(authority, '/');
    char host[512];
    snprintf(host, sizeof host, "%.*s", (int)(path - authority), authority);
    const aws_header own[] = {{"host", host},
                              {"x-amz-content-sha256", self.payload.text},
                              {"x-amz-date", self.moment},
                              {"x-amz-security-token", *keys->token ? keys->token : NULL}};
    web_clear_headers(web);
    for (size_t i = 0; i < COUNT_OF(self.headers); i++) {
        aws_header each = i < COUNT_OF(own) ? own[i] : call->headers[i - COUNT_OF(own)];
        if (!each.value)
            continue;
        self.headers[self.count++] = each;
        TRY(web_add_header(web, err, "%s: %s", each.name, each.value));
    }
    qsort(self.headers, self.count, sizeof *self.headers, compare_names);
    /* Waiting for a server's leave to send would cost a round trip. */
    TRY(web_add_header(web, err, "Expect:"));
    return *keys->id ? authorise(call, &self, path, keys, err) : STATUS_OK;
}
