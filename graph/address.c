#include "graph/address.h"

#include "core/buffer.h"
#include "core/memory.h"

typedef struct span {
    const char *start;
    size_t size;
} span;

/* What follows the user and the password. */
typedef struct outline {
    span hosts[LIMIT_HOSTS];
    uint16_t ports[LIMIT_HOSTS];
    size_t host_count;
    span database;
    span query;
    const char *end; /* of all but `::item` */
} outline;

static bool at_item(const char *at) {
    return at[0] == ':' && at[1] == ':';
}

/* Returns what follows the host and its port, or NULL if there is no such thing here. */
static const char *outline_host(const char *at, span *name, uint16_t *port) {
    bool bracketed = *at == '[';
    *name = (span){at + bracketed, strcspn(at + bracketed, bracketed ? "]/?@" : ":,/?@")};
    at = name->start + name->size;
    if (bracketed && *at++ != ']')
        return NULL;
    if (*at != ':' || at_item(at))
        return at;
    unsigned number = 0;
    for (at++; is_digit(*at) && number <= UINT16_MAX; at++)
        number = number * 10 + (unsigned)(*at - '0');
    *port = (uint16_t)number;
    return number && number <= UINT16_MAX ? at : NULL;
}

/* A parameter's value may hold :: too, as `host=::1` does. Returns the end if there is no item. */
static const char *find_last_item(const char *query) {
    const char *end = query + strlen(query);
    for (const char *at = end; at > query && *at != '&'; at--)
        if (at_item(at) && at[-1] != '=')
            return at;
    return end;
}

/* False if the text is not hosts, a database, parameters and an item, as when it starts within a
 * password. */
static bool outline_rest(const char *at, outline *out) {
    *out = (outline){0};
    for (bool more = true; more; at += more) {
        size_t i = out->host_count++;
        if (i == LIMIT_HOSTS || !(at = outline_host(at, &out->hosts[i], &out->ports[i])))
            return false;
        more = *at == ',';
    }
    if (*at == '/') {
        for (out->database.start = ++at; *at && *at != '?' && *at != '@' && !at_item(at);)
            at++;
        out->database.size = (size_t)(at - out->database.start);
    }
    if (*at == '?') {
        out->query.start = ++at;
        if (*at && !at_item(at) && at[strcspn(at, "=@&")] != '=')
            return false;
        at = find_last_item(at);
        out->query.size = (size_t)(at - out->query.start);
    }
    out->end = at;
    return !*at || (at_item(at) && (out->database.size || !strchr(at, '@')));
}

static status decode(span text, char **out, error *err) {
    char *to = *out = memory_new(text.size + 1, 1);
    if (!to)
        return FAIL_MEMORY(err);
    for (const char *at = text.start, *end = at + text.size; at < end; to++) {
        *to = percent_take(&at, end);
        if (!*to)
            return FAIL(err, STATUS_USAGE, "a URI cannot hold %%00");
    }
    return STATUS_OK;
}

static status decode_given(span text, char **out, error *err) {
    return text.size ? decode(text, out, err) : STATUS_OK;
}

static bool is_secret(const char *name) {
    static const char *const words[] = {"pass", "pwd", "secret", "token", "properties"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static status add_parameter(address *self, span pair, buffer *label, error *err) {
    const char *mark = memchr(pair.start, '=', pair.size);
    if (!mark) {
        error_hint(err, "Within a value, write & as %%26.");
        return FAIL(err, STATUS_USAGE, "each parameter of a URI is NAME=VALUE");
    }
    size_t name_size = (size_t)(mark - pair.start);
    char *name = NULL;
    char *value = NULL;
    status result = decode((span){pair.start, name_size}, &name, err);
    if (!result)
        result = decode((span){mark + 1, pair.size - name_size - 1}, &value, err);
    if (!result) {
        buffer_append_byte(label, self->parameters.count ? '&' : '?');
        buffer_append(label, pair.start, is_secret(name) ? name_size : pair.size);
        buffer_append_text(label, is_secret(name) ? "=***" : "");
        result = options_add(&self->parameters, name, value, err);
    }
    memory_free(name);
    memory_free(value);
    return result;
}

static status read_login(address *self, span login, buffer *label, error *err) {
    const char *mark = memchr(login.start, ':', login.size);
    span user = {login.start, mark ? (size_t)(mark - login.start) : login.size};
    buffer_append(label, user.start, user.size);
    buffer_append_text(label, mark ? ":***@" : "@");
    TRY(decode_given(user, &self->user, err));
    return mark ? decode((span){mark + 1, login.size - user.size - 1}, &self->password, err)
                : STATUS_OK;
}

static status read_parts(address *self, const char *uri, buffer *label, error *err) {
    const char *start = strstr(uri, "://");
    const char *rest = start ? start + 3 : NULL;
    outline parts;
    while (rest && !outline_rest(rest, &parts))
        rest = strchr(rest, '@') ? strchr(rest, '@') + 1 : NULL;
    if (!rest) {
        error_hint(err, "The form is SCHEME://USER:PASSWORD@HOST:PORT/DATABASE::TABLE.");
        return FAIL(err, STATUS_USAGE, "the URI of the server is malformed");
    }
    const char *plus = memchr(uri, '+', (size_t)(start - uri));
    if (plus)
        TRY(decode_given((span){plus + 1, (size_t)(start - plus - 1)}, &self->driver, err));
    start += 3;
    buffer_append(label, uri, (size_t)(start - uri));
    if (rest > start)
        TRY(read_login(self, (span){start, (size_t)(rest - start - 1)}, label, err));
    buffer_append(label, rest,
                  (size_t)((parts.query.start ? parts.query.start - 1 : parts.end) - rest));
    self->host_count = parts.host_count;
    for (size_t i = 0; i < parts.host_count; i++) {
        self->hosts[i].port = parts.ports[i];
        TRY(decode(parts.hosts[i], &self->hosts[i].name, err));
    }
    TRY(decode_given(parts.database, &self->database, err));
    for (size_t at = 0, size; at < parts.query.size; at += size + 1) {
        size = SMALLER(strcspn(parts.query.start + at, "&"), parts.query.size - at);
        TRY(add_parameter(self, (span){parts.query.start + at, size}, label, err));
    }
    buffer_append_text(label, parts.end);
    self->located_size = (size_t)(parts.end - uri);
    if (*parts.end && !parts.end[2])
        return FAIL(err, STATUS_USAGE, "a name must follow the ::");
    if (*parts.end && !(self->item = memory_copy_text(parts.end + 2)))
        return FAIL_MEMORY(err);
    return buffer_status(label, err);
}

status address_parse(const char *uri, address *out, error *err) {
    buffer label = {0};
    *out = (address){0};
    status result = read_parts(out, uri, &label, err);
    if (!result && !(out->label = memory_copy_text(buffer_text(&label))))
        result = FAIL_MEMORY(err);
    buffer_release(&label);
    return result;
}

status address_check(const address *self, const job *owner, const endpoint *about,
                     const address_rules *rules, error *err) {
    if (!job_is_confined(owner))
        return STATUS_OK;
    for (const host *each = self->hosts; each < self->hosts + self->host_count; each++)
        if (!about->named || (*each->name && *each->name != '/'))
            TRY(job_may_connect(owner, each->name, each->port ? each->port : rules->default_port,
                                err));
    for (size_t i = 0; !about->named && i < self->parameters.count; i++) {
        const char *name = self->parameters.items[i].name;
        if (rules->is_harmless(name))
            continue;
        error_hint(err, "The daemon's operator can put it into a named connection.");
        return FAIL(err, STATUS_DENIED, "a URI cannot have the parameter '%s' here",
                    excerpt_of(name, strlen(name)).text);
    }
    return about->named || !rules->needs_user || self->user
               ? STATUS_OK
               : FAIL(err, STATUS_DENIED,
                      "here the URI must name its user, as in USER:PASSWORD@HOST");
}

void address_release(address *self) {
    char *texts[] = {self->driver,   self->user, self->password,
                     self->database, self->item, self->label};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        memory_free(texts[i]);
    for (size_t i = 0; i < self->host_count; i++)
        memory_free(self->hosts[i].name);
    options_release(&self->parameters);
    *self = (address){0};
}
