#include "converters/mongodb/server.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "converters/mongodb/bson/extended.h"
#include "core/json_text.h"
#include "core/utf8.h"
#include "graph/address.h"

/* Building an index or running a pipeline may keep a sound server silent for long. */
#define SILENCE_MILLISECONDS (3600 * 1000)
#define LIMIT_SECONDS (INT32_MAX / 2000)

static void append_escaped(buffer *to, const char *text, const char *kept) {
    for (; *text; text++) {
        char letter = ascii_lower(*text);
        if (is_digit(letter) || (letter >= 'a' && letter <= 'z') || strchr(kept, letter))
            buffer_append_byte(to, *text);
        else
            buffer_format(to, "%%%02X", (unsigned char)*text);
    }
}

/* The driver is stricter about escapes than users are, so the URI is written anew. */
static void spell_uri(const job *owner, const address *parts, buffer *to) {
    const char *password =
        parts->password || job_is_confined(owner) ? parts->password : getenv("MONGODB_PASSWORD");
    buffer_append_text(to, parts->driver && !strcmp(parts->driver, "srv") ? "mongodb+srv://"
                                                                          : "mongodb://");
    if (parts->user) {
        append_escaped(to, parts->user, "");
        buffer_append_text(to, password ? ":" : "");
        append_escaped(to, password ? password : "", "");
        buffer_append_byte(to, '@');
    }
    for (size_t i = 0; i < parts->host_count; i++) {
        const char *name = *parts->hosts[i].name ? parts->hosts[i].name : "localhost";
        bool bracketed = strchr(name, ':');
        buffer_format(to, "%s%s", i ? "," : "", bracketed ? "[" : "");
        append_escaped(to, name, ".-_:");
        buffer_append_text(to, bracketed ? "]" : "");
        if (parts->hosts[i].port)
            buffer_format(to, ":%u", parts->hosts[i].port);
    }
    buffer_append_byte(to, '/');
    append_escaped(to, parts->database, "");
    for (size_t i = 0; i < parts->parameters.count; i++) {
        buffer_format(to, "%c%s=", i ? '&' : '?', parts->parameters.items[i].name);
        append_escaped(to, parts->parameters.items[i].value, ":,");
    }
}

/* The driver would pass over a misspelt name, even that of `tls`. */
static bool is_parameter(const char *name) {
    static const char *const others[] = {
        "authMechanism",     "authMechanismProperties", "authSource",     "compressors",
        "gssapiServiceName", "readConcernLevel",        "readPreference", "readPreferenceTags"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (spells(name, strlen(name), others[i]))
            return true;
    return mongoc_uri_option_is_bool(name) || mongoc_uri_option_is_int32(name) ||
           mongoc_uri_option_is_int64(name) || mongoc_uri_option_is_utf8(name);
}

/* Certificates and keys are files of the process. */
static bool is_harmless(const char *parameter) {
    return !strcasestr(parameter, "file") && !strcasestr(parameter, "kerberos") &&
           !strcasestr(parameter, "gssapi") && !strcasestr(parameter, "properties");
}

static status check_parts(const address *parts, bool is_callers, error *err) {
    if (!parts->database) {
        error_hint(err, "The form is mongodb://HOST:PORT/DATABASE::COLLECTION.");
        return FAIL(err, STATUS_USAGE, "the URI names no database");
    }
    for (size_t i = 0; i < parts->parameters.count; i++) {
        const option *each = &parts->parameters.items[i];
        size_t size = strlen(each->name);
        if (!is_parameter(each->name))
            return FAIL(err, STATUS_USAGE, "a MongoDB URI has no parameter '%s'",
                        excerpt_of(each->name, size).text);
        if (spells(each->name, size, "authMechanism") && strcasestr(each->value, "MONGODB-AWS"))
            return FAIL(err, STATUS_USAGE,
                        "MONGODB-AWS is not supported, since the driver would look for credentials "
                        "on other hosts");
        if (is_callers && spells(each->name, size, "authMechanism") &&
            strcasestr(each->value, "GSSAPI"))
            return FAIL(err, STATUS_DENIED, "GSSAPI would use the daemon's own tickets");
    }
    return STATUS_OK;
}

static status make_uri(const job *owner, const endpoint *about, mongoc_uri_t **out, error *err) {
    address parts;
    buffer text = {0};
    status result = address_parse(about->location, &parts, err);
    if (!result)
        result = check_parts(&parts, job_is_confined(owner) && !about->named, err);
    if (!result)
        result = address_check(&parts, owner, about,
                               &(address_rules){MONGOC_DEFAULT_PORT, false, is_harmless}, err);
    if (!result) {
        spell_uri(owner, &parts, &text);
        /* The driver's own words are left out, because they may quote a password. */
        if (!(*out = mongoc_uri_new_with_error(buffer_text(&text), NULL)))
            result = FAIL(err, STATUS_USAGE,
                          "the URI has a host, a database name or a parameter's value that MongoDB "
                          "does not allow");
    }
    buffer_release(&text);
    address_release(&parts);
    return result;
}

static void set_default(mongoc_uri_t *uri, const char *name, long long value) {
    if (!mongoc_uri_has_option(uri, name))
        mongoc_uri_set_option_as_int32(uri, name, (int32_t)value);
}

/* The driver exports this for initiators that wrap its own, but its headers leave it out. */
mongoc_stream_t *mongoc_client_default_stream_initiator(const mongoc_uri_t *uri,
                                                        const mongoc_host_list_t *host,
                                                        void *client, bson_error_t *failure);

/* A replica set or a DNS record names further hosts, which the driver connects to by itself. */
static mongoc_stream_t *connect_if_allowed(const mongoc_uri_t *uri, const mongoc_host_list_t *to,
                                           void *context, bson_error_t *failure) {
    server *self = context;
    bool is_allowed = to->family == AF_UNIX
                          ? self->named
                          : !job_may_connect(self->job, to->host, to->port, &self->refusal);
    mongoc_stream_t *stream =
        is_allowed ? mongoc_client_default_stream_initiator(uri, to, self->client, failure) : NULL;
    /* The driver locks itself up if a host that it has just learnt of fails at once. A socket that
     * is not connected fails a moment later. */
    mongoc_socket_t *unconnected = stream ? NULL : mongoc_socket_new(AF_INET, SOCK_STREAM, 0);
    return unconnected ? mongoc_stream_socket_new(unconnected) : stream;
}

/* Takes the URI. */
static status make_client(server *self, mongoc_uri_t *uri, error *err) {
    bson_error_t failure;
    self->client = mongoc_client_new_from_uri_with_error(uri, &failure);
    mongoc_uri_destroy(uri);
    if (!self->client)
        return server_fail(self, &failure, err);
    if (job_is_confined(self->job))
        mongoc_client_set_stream_initiator(self->client, connect_if_allowed, self);
    mongoc_client_set_error_api(self->client, MONGOC_ERROR_API_VERSION_2);
    self->database = mongoc_uri_get_database(mongoc_client_get_uri(self->client));
    return STATUS_OK;
}

static void start_driver(void) {
    mongoc_log_set_handler(NULL, NULL);
    mongoc_init();
    /* The driver keeps counters in shared memory, which a killed process would leave behind. */
    char counters[32];
    snprintf(counters, sizeof counters, "/mongoc-%u", (unsigned)getpid());
    shm_unlink(counters);
}

static long long option_milliseconds(const endpoint *about, const char *name, uint64_t otherwise) {
    uint64_t seconds = option_number(&about->options, name, otherwise);
    return seconds ? (long long)SMALLER(seconds, LIMIT_SECONDS) * 1000 : 1;
}

status server_open(server *self, job *owner, const endpoint *about, const char *application,
                   error *err) {
    *self = (server){.job = owner,
                     .named = about->named,
                     .lock_milliseconds =
                         option_milliseconds(about, "lock-timeout", DEFAULT_LOCK_SECONDS)};
    start_driver();
    mongoc_uri_t *uri = NULL;
    TRY(make_uri(owner, about, &uri, err));
    long long patience = option_milliseconds(about, "connect-timeout", DEFAULT_CONNECT_SECONDS);
    set_default(uri, MONGOC_URI_CONNECTTIMEOUTMS, patience);
    set_default(uri, MONGOC_URI_SERVERSELECTIONTIMEOUTMS, patience);
    set_default(uri, MONGOC_URI_SOCKETTIMEOUTMS, SILENCE_MILLISECONDS);
    mongoc_uri_set_appname(uri, application);
    return make_client(self, uri, err);
}

status server_open_another(server *self, const server *model, error *err) {
    *self = (server){
        .job = model->job, .named = model->named, .lock_milliseconds = model->lock_milliseconds};
    mongoc_uri_t *uri = mongoc_uri_copy(mongoc_client_get_uri(model->client));
    int32_t patience = mongoc_uri_get_option_as_int32(uri, MONGOC_URI_CONNECTTIMEOUTMS, 0);
    if (mongoc_uri_get_option_as_int32(uri, MONGOC_URI_SOCKETTIMEOUTMS, 0) == SILENCE_MILLISECONDS)
        mongoc_uri_set_option_as_int32(
            uri, MONGOC_URI_SOCKETTIMEOUTMS,
            (int32_t)SMALLER(self->lock_milliseconds + patience, INT32_MAX));
    return make_client(self, uri, err);
}

void server_close(server *self) {
    bson_destroy(self->reply);
    mongoc_client_destroy(self->client);
    for (size_t i = 0; i < COUNT_OF(self->quotes); i++)
        buffer_release(&self->quotes[i]);
    *self = (server){0};
}

status server_find_kind(server *self, server_kind *out, error *err) {
    bson_error_t failure;
    mongoc_server_description_t *found =
        mongoc_client_select_server(self->client, true, NULL, &failure);
    if (!found)
        return server_fail(self, &failure, err);
    const char *type = mongoc_server_description_type(found);
    *out = !strcmp(type, "Standalone") ? SERVER_STANDALONE
           : !strncmp(type, "RS", 2)   ? SERVER_REPLICA_SET
                                       : SERVER_ROUTER;
    mongoc_server_description_destroy(found);
    return STATUS_OK;
}

/* The server's words may quote a value, which must not reach a terminal as it is. */
static status fail_with(server *self, int64_t code, const char *words, error *err) {
    self->code = code;
    status result = code == CODE_DUPLICATE_KEY || code == CODE_VALIDATION_FAILED ? STATUS_UNFIT
                    : code == CODE_UNAUTHORIZED                                  ? STATUS_DENIED
                    : code == CODE_NAMESPACE_EXISTS                              ? STATUS_EXISTS
                                                                                 : STATUS_IO;
    const char *key = code == CODE_DUPLICATE_KEY ? strstr(words, "dup key: ") : NULL;
    if (key)
        error_set(err, result, "two documents would have the same key %s",
                  key + strlen("dup key: "));
    else if (code == CODE_VALIDATION_FAILED)
        error_set(err, result, "the collection's validator refuses a document");
    else
        error_set(err, result, "%s%s", code ? "MongoDB says: " : "", words);
    utf8_make_printable(err->cause);
    return result;
}

status server_fail(server *self, const bson_error_t *failure, error *err) {
    self->code = 0;
    if (failure->domain == MONGOC_ERROR_SERVER)
        return fail_with(self, failure->code, failure->message, err);
    if (failure->domain == MONGOC_ERROR_CLIENT &&
        failure->code == MONGOC_ERROR_CLIENT_AUTHENTICATE) {
        error_hint(err,
                   "If the user belongs to another database, add ?authSource=admin to the URI.");
        return FAIL(err, STATUS_DENIED, "cannot log in: %s", failure->message);
    }
    if (failure->domain == MONGOC_ERROR_SERVER_SELECTION && self->refusal.code) {
        error_hint(err, "%s", self->refusal.hint);
        return FAIL(err, STATUS_DENIED, "%s", self->refusal.cause);
    }
    if (failure->domain == MONGOC_ERROR_SERVER_SELECTION) {
        const char *reason = strchr(failure->message, '[');
        return FAIL(err, STATUS_IO, "cannot reach the server: %s",
                    reason ? reason : failure->message);
    }
    if (failure->domain == MONGOC_ERROR_STREAM)
        return FAIL(err, STATUS_IO, "the connection to the server is lost: %s", failure->message);
    return fail_with(self, 0, failure->message, err);
}

const char *server_quote(server *self, const char *text) {
    buffer *to = &self->quotes[self->quote_count++ % COUNT_OF(self->quotes)];
    to->size = 0;
    json_append_string(to, text, strlen(text));
    return buffer_text(to);
}

/* The driver's own parser would take the operator `$type` for a part of a binary value. */
status document_from_json(const char *text, bson_t **out, error *err) {
    size_t size = strlen(text);
    buffer padded = {0};
    buffer plain = {0};
    element_kind kind = KIND_NULL;
    buffer_append(&padded, text, size);
    status result = buffer_status(&padded, err);
    if (!result && utf8_valid_size(text, size, SIMD_PORTABLE) < size)
        result = FAIL(err, STATUS_USAGE, "a name or a query is not UTF-8");
    if (!result && json_minify(padded.data, size, &plain) && !plain.failed) {
        padded.size = 0;
        result = extended_parse(&padded, plain.data, plain.size, true, &kind, err) ? STATUS_USAGE
                                                                                   : STATUS_OK;
    }
    if (!result)
        result = buffer_status(&plain, err);
    bool made = !result && (kind == KIND_DOCUMENT || kind == KIND_ARRAY);
    *out = made ? bson_new_from_data((const uint8_t *)padded.data, padded.size) : NULL;
    if (!result && !*out) {
        error_hint(err, "Keys stand in double quotes, as in {\"age\": {\"$gt\": 30}}.");
        result = FAIL(err, STATUS_USAGE, "%s is not a JSON object or array",
                      excerpt_of(text, size).text);
    }
    buffer_release(&padded);
    buffer_release(&plain);
    return result ? (err->code = result) : STATUS_OK;
}

static status compose(server *self, bson_t **out, error *err, const char *format,
                      va_list arguments) {
    char *text = bson_strdupv_printf(format, arguments);
    status result = document_from_json(text, out, err);
    bson_free(text);
    self->code = 0;
    return result;
}

mongoc_write_concern_t *server_durable_concern(const server *self) {
    mongoc_write_concern_t *concern =
        mongoc_write_concern_copy(mongoc_client_get_write_concern(self->client));
    if (mongoc_write_concern_is_default(concern) || !mongoc_write_concern_is_acknowledged(concern))
        mongoc_write_concern_set_wmajority(concern, (int32_t)self->lock_milliseconds);
    return concern;
}

static const mongoc_read_prefs_t *preference(const server *self, unsigned manner) {
    return manner & SEND_ANYWHERE ? mongoc_client_get_read_prefs(self->client) : NULL;
}

status server_send(server *self, const bson_t *command, unsigned manner, error *err) {
    bson_t extra = BSON_INITIALIZER;
    bson_t reply;
    bson_error_t failure;
    if (manner & SEND_DURABLY) {
        mongoc_write_concern_t *concern = server_durable_concern(self);
        mongoc_write_concern_append(concern, &extra);
        mongoc_write_concern_destroy(concern);
    }
    self->sent_count++;
    bool done = mongoc_client_command_with_opts(
        self->client, manner & SEND_TO_ADMIN ? "admin" : self->database, command,
        preference(self, manner), &extra, &reply, &failure);
    bson_destroy(self->reply);
    self->reply = bson_copy(&reply);
    bson_destroy(&reply);
    bson_destroy(&extra);
    /* The driver cuts the server's words short. */
    if (!done && failure.domain == MONGOC_ERROR_SERVER && *part_text(self->reply, "errmsg"))
        return fail_with(self, failure.code, part_text(self->reply, "errmsg"), err);
    if (!done)
        return server_fail(self, &failure, err);
    self->code = part_integer(self->reply, "writeErrors.0.code");
    if (self->code)
        return fail_with(self, self->code, part_text(self->reply, "writeErrors.0.errmsg"), err);
    const char *doubt = part_text(self->reply, "writeConcernError.errmsg");
    if (*doubt)
        job_note(self->job, "the change is made, but too few servers have confirmed it: %s", doubt);
    return STATUS_OK;
}

status server_ask(server *self, unsigned manner, error *err, const char *format, ...) {
    bson_t *command;
    va_list arguments;
    va_start(arguments, format);
    status result = compose(self, &command, err, format, arguments);
    va_end(arguments);
    if (!result)
        result = server_send(self, command, manner, err);
    bson_destroy(command);
    return result;
}

/* A cursor lives in the session and on the server that opened it. */
static mongoc_cursor_t *open_cursor(server *self, const bson_t *command, unsigned manner,
                                    mongoc_client_session_t *within, bson_error_t *failure) {
    mongoc_server_description_t *chosen =
        mongoc_client_select_server(self->client, false, preference(self, manner), failure);
    if (!chosen)
        return NULL;
    bson_t extra = BSON_INITIALIZER;
    bson_t reply;
    mongoc_cursor_t *cursor = NULL;
    BSON_APPEND_INT32(&extra, "serverId", (int32_t)mongoc_server_description_id(chosen));
    mongoc_server_description_destroy(chosen);
    if (mongoc_client_session_append(within, &extra, failure)) {
        if (mongoc_client_command_with_opts(
                self->client, manner & SEND_TO_ADMIN ? "admin" : self->database, command,
                preference(self, manner), &extra, &reply, failure))
            cursor = mongoc_cursor_new_from_command_reply_with_opts(self->client, &reply, &extra);
        else
            bson_destroy(&reply);
    }
    bson_destroy(&extra);
    return cursor;
}

status server_visit(server *self, unsigned manner, visit_function *visit, void *context, error *err,
                    const char *format, ...) {
    bson_t *command;
    va_list arguments;
    va_start(arguments, format);
    status result = compose(self, &command, err, format, arguments);
    va_end(arguments);
    TRY(result);
    bson_error_t failure;
    mongoc_client_session_t *within = mongoc_client_start_session(self->client, NULL, &failure);
    mongoc_cursor_t *cursor = within ? open_cursor(self, command, manner, within, &failure) : NULL;
    for (const bson_t *each; cursor && !result && mongoc_cursor_next(cursor, &each);)
        result = visit(context, each, err);
    if (!result && (!cursor || mongoc_cursor_error(cursor, &failure)))
        result = server_fail(self, &failure, err);
    mongoc_cursor_destroy(cursor);
    mongoc_client_session_destroy(within);
    bson_destroy(command);
    return result;
}

bool part_find(const bson_t *document, const char *path, bson_iter_t *out) {
    bson_iter_t top;
    return document && bson_iter_init(&top, document) && bson_iter_find_descendant(&top, path, out);
}

int64_t part_integer(const bson_t *document, const char *path) {
    bson_iter_t found;
    return part_find(document, path, &found) ? bson_iter_as_int64(&found) : 0;
}

const char *part_text(const bson_t *document, const char *path) {
    bson_iter_t found;
    return part_find(document, path, &found) && BSON_ITER_HOLDS_UTF8(&found)
               ? bson_iter_utf8(&found, NULL)
               : "";
}

bool part_document(const bson_t *document, const char *path, bson_t *out) {
    bson_iter_t found;
    if (!part_find(document, path, &found) || !BSON_ITER_HOLDS_DOCUMENT(&found))
        return false;
    const uint8_t *data;
    uint32_t size;
    bson_iter_document(&found, &size, &data);
    return bson_init_static(out, data, size);
}

excerpt document_excerpt(const bson_t *document) {
    size_t size = 0;
    char *text = bson_as_relaxed_extended_json(document, &size);
    excerpt shown = excerpt_of(text ? text : "", size);
    bson_free(text);
    return shown;
}
