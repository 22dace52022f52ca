/* From a URI to a connection with the settings that the rest relies on. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "converters/postgresql/connection.h"
#include "graph/address.h"

#define SYSTEM_AUTHORITIES "/etc/ssl/certs/ca-certificates.crt"

enum {
    DEFAULT_CONNECTIONS = 4,
    DEFAULT_PORT = 5432,

    VERSION_LEAST = 120000,
    VERSION_CHECKS_CLIENT = 140000
};

/* libpq's settings, of which the last under a name counts. */
static status add_defaults(options *to, const job *owner, const endpoint *about, error *err) {
    char seconds[24];
    /* With these, a server that has vanished is noticed within two minutes. */
    TRY(options_add(to, "keepalives_idle", "60", err));
    TRY(options_add(to, "keepalives_interval", "10", err));
    TRY(options_add(to, "keepalives_count", "6", err));
    TRY(options_add(to, "fallback_application_name", "into", err));
    if (!job_is_confined(owner) && getenv("PGCONNECT_TIMEOUT") &&
        !option_text(&about->options, "connect-timeout", NULL))
        return STATUS_OK;
    uint64_t wanted = option_number(&about->options, "connect-timeout", DEFAULT_CONNECT_SECONDS);
    snprintf(seconds, sizeof seconds, "%d", (int)SMALLER(wanted, INT_MAX));
    return options_add(to, "connect_timeout", seconds, err);
}

static bool is_harmless(const char *parameter) {
    static const char *const names[] = {"password",
                                        "dbname",
                                        "sslmode",
                                        "sslsni",
                                        "channel_binding",
                                        "connect_timeout",
                                        "application_name",
                                        "options",
                                        "target_session_attrs",
                                        "client_encoding",
                                        "keepalives",
                                        "keepalives_idle",
                                        "keepalives_interval",
                                        "keepalives_count",
                                        "tcp_user_timeout",
                                        "ssl_min_protocol_version"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(parameter, names[i]))
            return true;
    return false;
}

/* libpq fills gaps from files in the home folder, unless it is given others, and from variables,
 * which it cannot be told to pass over. */
static status confine(options *to, const address *given, error *err) {
    static const char *const files[] = {"passfile", "sslcert", "sslkey", "sslcrl", "sslrootcert"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        TRY(options_add(to, files[i], "/dev/null/none", err));
    if (!strncmp(option_text(&given->parameters, "sslmode", ""), "verify", strlen("verify")))
        TRY(options_add(to, "sslrootcert", SYSTEM_AUTHORITIES, err));
    TRY(options_add(to, "gssencmode", "disable", err));
    PQconninfoOption *known = PQconninfoParse("", NULL);
    status result = known ? STATUS_OK : FAIL_MEMORY(err);
    for (const PQconninfoOption *each = known; !result && each->keyword; each++)
        if (each->envvar && getenv(each->envvar))
            result = FAIL(err, STATUS_DENIED,
                          "a confined call cannot reach PostgreSQL while %s is set", each->envvar);
    PQconninfoFree(known);
    return result;
}

static status add_given(options *to, const char *name, const char *value, error *err) {
    return value ? options_add(to, name, value, err) : STATUS_OK;
}

static status add_hosts(options *to, const address *given, error *err) {
    buffer names = {0};
    buffer ports = {0};
    for (size_t i = 0; i < given->host_count; i++) {
        buffer_format(&names, "%s%s", i ? "," : "", given->hosts[i].name);
        buffer_append_text(&ports, i ? "," : "");
        if (given->hosts[i].port)
            buffer_format(&ports, "%u", given->hosts[i].port);
    }
    status result = options_add(to, "host", buffer_text(&names), err);
    if (!result)
        result = options_add(to, "port", buffer_text(&ports), err);
    if (!result && (names.failed || ports.failed))
        result = FAIL_MEMORY(err);
    buffer_release(&names);
    buffer_release(&ports);
    return result;
}

static status add_address(options *to, const address *given, error *err) {
    TRY(add_hosts(to, given, err));
    TRY(add_given(to, "user", given->user, err));
    TRY(add_given(to, "password", given->password, err));
    TRY(add_given(to, "dbname", given->database, err));
    for (size_t i = 0; i < given->parameters.count; i++)
        TRY(options_add(to, given->parameters.items[i].name, given->parameters.items[i].value,
                        err));
    return options_add(to, "client_encoding", "UTF8", err);
}

/* Of several hosts, or several addresses of one, it must be the same each time. */
static status add_reached(options *to, const PGconn *first, error *err) {
    TRY(options_add(to, "host", PQhost(first), err));
    TRY(options_add(to, "hostaddr", PQhostaddr(first), err));
    return options_add(to, "port", PQport(first), err);
}

static status connect_with(connection *self, const options *settings, error *err) {
    const char **names = memory_new(2 * (settings->count + 1), sizeof *names);
    if (!names)
        return FAIL_MEMORY(err);
    const char **values = names + settings->count + 1;
    for (size_t i = 0; i < settings->count; i++) {
        names[i] = settings->items[i].name;
        values[i] = settings->items[i].value;
    }
    self->handle = PQconnectdbParams(names, values, 0);
    memory_free(names);
    if (!self->handle)
        return FAIL_MEMORY(err);
    if (PQstatus(self->handle) == CONNECTION_OK && !PQsetnonblocking(self->handle, 1))
        return STATUS_OK;
    status result = connection_lost(self, err);
    if (PQconnectionNeedsPassword(self->handle))
        error_hint(err, "Give the password in the URI%s.",
                   job_is_confined(self->base.session.job) ? ""
                                                           : ", in PGPASSWORD or in ~/.pgpass");
    if (PQconnectionNeedsPassword(self->handle) || strstr(err->cause, "authentication failed"))
        result = err->code = STATUS_DENIED;
    return result;
}

static void take_notice(void *owner, const PGresult *notice) {
    const char *text = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    if (text)
        job_note(owner, "PostgreSQL says: %s", text);
}

/* The time zone stays the server's, since the meaning of queries and defaults depends on it. */
static status set_up(connection *self, const endpoint *about, session_use use, error *err) {
    int version = PQserverVersion(self->handle);
    if (version < VERSION_LEAST)
        return FAIL(err, STATUS_IO, "the server is older than PostgreSQL 12");
    PQsetNoticeReceiver(self->handle, take_notice, self->base.session.job);
    uint64_t seconds = option_number(&about->options, "lock-timeout", DEFAULT_LOCK_SECONDS);
    buffer sql = {0};
    buffer_format(&sql,
                  "SET DateStyle = ISO; SET IntervalStyle = iso_8601; SET extra_float_digits = 3; "
                  "SET standard_conforming_strings = on; SET synchronize_seqscans = off; "
                  "SET client_min_messages = %s; SET lock_timeout = %d",
                  use == SESSION_SCRIPT ? "notice" : "warning",
                  seconds ? (int)SMALLER(seconds, INT_MAX / 1000) * 1000 : 1);
    status result = connection_run(self, &sql, err);
    buffer_release(&sql);
    /* With this the server stops working for a client that was killed. Not every system has it. */
    if (!result && version >= VERSION_CHECKS_CLIENT &&
        sql_run(&self->base, &(error){0}, "SET client_connection_check_interval = 1000"))
        return connection_check(self, err);
    return result;
}

static status open_at(connection *self, const endpoint *about, session_use use, const PGconn *first,
                      error *err) {
    address given;
    options settings = {0};
    status result = address_parse(about->location, &given, err);
    const job *owner = self->base.session.job;
    if (!result)
        result = address_check(&given, owner, about,
                               &(address_rules){DEFAULT_PORT, true, is_harmless}, err);
    if (!result)
        result = add_defaults(&settings, owner, about, err);
    if (!result && job_is_confined(owner))
        result = confine(&settings, &given, err);
    if (!result)
        result = add_address(&settings, &given, err);
    if (!result && first)
        result = add_reached(&settings, first, err);
    if (!result)
        result = connect_with(self, &settings, err);
    options_release(&settings);
    address_release(&given);
    return result ? result : set_up(self, about, use, err);
}

status connection_open(sql_connection *base, const endpoint *about, session_use use, error *err) {
    return open_at((connection *)base, about, use, NULL, err);
}

void connection_close(sql_connection *base) {
    PQfinish(((connection *)base)->handle);
}

size_t connection_limit(const job *owner, const endpoint *about) {
    uint64_t wanted =
        option_number(&about->options, "connections", SMALLER(owner->threads, DEFAULT_CONNECTIONS));
    return about->session ? 1 : SMALLER(LARGER(wanted, 1), LIMIT_CONNECTIONS);
}

connection *connection_another(const connection *first, const endpoint *about) {
    connection *self = memory_new(1, sizeof *self);
    if (!self)
        return NULL;
    self->base = first->base;
    if (!open_at(self, about, SESSION_READ, first->handle, &(error){0}))
        return self;
    connection_free(self);
    return NULL;
}

void connection_free(connection *self) {
    if (self)
        connection_close(&self->base);
    memory_free(self);
}
