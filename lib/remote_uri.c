#include "lib/remote_uri.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

typedef struct splitting {
    const char *at;
    endpoint *out;
    buffer location;
} splitting;

static status keep_secret(splitting *self, const char *name, const char *text, const char *end,
                          bool unescapes, error *err) {
    buffer value = {0};
    while (text < end)
        buffer_append_byte(&value, (char)(unescapes ? percent_take(&text, end) : *text++));
    const char *plain = buffer_text(&value);
    status result =
        value.failed ? FAIL_MEMORY(err) : options_add(&self->out->options, name, plain, err);
    buffer_release(&value);
    return result;
}

/* A web address may have a token in the place of its user. */
static status take_login(splitting *self, bool is_web, error *err) {
    const char *end = memrchr(self->at, '@', strcspn(self->at, is_web ? "/?#" : "/"));
    if (!end)
        return STATUS_OK;
    const char *mark = self->at + strcspn(self->at, ":");
    mark = SMALLER(mark, end);
    if (is_web)
        TRY(keep_secret(self, "uri-user", self->at, mark, true, err));
    else
        buffer_format(&self->location, "%.*s@", (int)(mark - self->at), self->at);
    self->at = end + 1;
    return mark < end ? keep_secret(self, "uri-password", mark + 1, end, true, err) : STATUS_OK;
}

/* Gives the size of `host` or `host:port`; 0 if the text starts with neither. */
static size_t host_size(const char *text, bool is_web) {
    size_t size = *text == '[' ? strspn(text + 1, "0123456789abcdefABCDEF:.") + 2
                               : strspn(text, HOST_LETTERS);
    if (!size || (*text == '[' && text[size - 1] != ']'))
        return 0;
    size_t digits = text[size] == ':' ? strspn(text + size + 1, "0123456789") : 0;
    if (digits && digits <= 5 && strchr(is_web ? "/?#" : "/:", text[size + 1 + digits]))
        size += 1 + digits;
    return strchr(is_web ? "/?#" : "/:", text[size]) ? size : 0;
}

static status split_uri(splitting *self, const char *text, error *err) {
    endpoint *out = self->out;
    bool is_web = !out->remote->write_options;
    bool is_shell = !strcmp(out->remote->name, "ssh");
    self->at = strstr(text, "://") + 3;
    for (const char *each = is_web ? text : out->remote->name; *each && *each != ':'; each++)
        buffer_append_byte(&self->location, ascii_lower(*each));
    buffer_append_text(&self->location, "://");
    if (is_web || is_shell)
        TRY(take_login(self, is_web, err));
    size_t size = host_size(self->at, is_web);
    const char *path = self->at + size;
    /* What has a colon before an @ further on may be a password with a slash in it. */
    if (!size || (!is_web && !is_shell && self->at[strcspn(self->at, ":/")] == ':') ||
        (*path == ':' && !strchr(buffer_text(&self->location), '@') && strchr(path, '@'))) {
        error_hint(err, "The forms are s3://BUCKET/KEY, https://HOST/PATH and "
                        "ssh://USER@HOST:PORT/PATH. In a password, write / as %%2F.");
        return FAIL(err, STATUS_USAGE, "the URI of the remote file is malformed");
    }
    buffer_append(&self->location, self->at, size);
    const char *item = strstr(path, "::");
    /* Taken for an item, the rest of a signed query would be shown. */
    while (is_web && item && item > path + strcspn(path, "?") && strpbrk(item, "=&"))
        item = strstr(item + 2, "::");
    const char *end = item ? item : path + strlen(path);
    if (item && !item[2])
        return FAIL(err, STATUS_USAGE, "a name must follow the ::");
    if (item && !(out->item = memory_copy_text(item + 2)))
        return FAIL_MEMORY(err);
    if (is_web) {
        const char *query_end = SMALLER(end, path + strcspn(path, "#"));
        end = SMALLER(query_end, path + strcspn(path, "?"));
        if (end < query_end)
            TRY(keep_secret(self, "uri-query", end + 1, query_end, false, err));
    }
    bool is_relative = path < end && *path == ':' && *++path != '/';
    buffer_append_text(&self->location, is_relative && strncmp(path, "~/", 2) != 0 ? "/~/"
                                        : *path == '/'                             ? ""
                                                                                   : "/");
    buffer_append(&self->location, path, (size_t)(end - path));
    return buffer_status(&self->location, err);
}

status remote_uri_parse(const char *text, const node *remote, endpoint *out, error *err) {
    splitting work = {.out = out};
    out->remote = remote;
    status result = split_uri(&work, text, err);
    if (!result) {
        out->location = memory_copy(work.location.data, work.location.size);
        out->label = memory_format("%.*s%s%s%s", (int)work.location.size, work.location.data,
                                   option_text(&out->options, "uri-query", NULL) ? "?***" : "",
                                   out->item ? "::" : "", out->item ? out->item : "");
        result = out->location && out->label ? STATUS_OK : FAIL_MEMORY(err);
    }
    buffer_release(&work.location);
    return result;
}
