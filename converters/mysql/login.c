/* From a URI to an open connection. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "converters/mysql/upload.h"
#include "graph/address.h"

/* Left out: the plugins that prompt, or that send the password as it is. */
#define SAFE_PLUGINS                                                                               \
    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec"

enum {
    DEFAULT_PORT = 3306
};

typedef enum tls_mode {
    TLS_DISABLED,
    TLS_PREFERRED,
    TLS_REQUIRED,
    TLS_VERIFIED
} tls_mode;

typedef struct login {
    const char *user;
    const char *password;
    const char *socket;
    const char *option_file;
    const char *authority;
    const char *certificate;
    const char *key;
    const char *mode;
    const char *timeout;
    const char *character_set; /* taken for the sake of other programs' URIs; ours is utf8mb4 */
    tls_mode tls;
    unsigned connect_seconds;
} login;

/* Drivers differ in letter case, and in what they put between words. */
static bool is_spelling_of(const char *given, const char *word) {
    for (; *given; given++)
        if (*given != '-' && *given != '_' && ascii_lower(*given) != *word++)
            return false;
    return !*word;
}

static bool is_harmless(const char *parameter) {
    return is_spelling_of(parameter, "password") || is_spelling_of(parameter, "sslmode") ||
           is_spelling_of(parameter, "connecttimeout") || is_spelling_of(parameter, "charset");
}

static status take_parameter(login *self, const option *given, error *err) {
    const struct {
        const char *name;
        const char **value;
    } known[] = {{"user", &self->user},
                 {"password", &self->password},
                 {"socket", &self->socket},
                 {"unixsocket", &self->socket},
                 {"readdefaultfile", &self->option_file},
                 {"sslca", &self->authority},
                 {"sslcert", &self->certificate},
                 {"sslkey", &self->key},
                 {"sslmode", &self->mode},
                 {"connecttimeout", &self->timeout},
                 {"charset", &self->character_set}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (is_spelling_of(given->name, known[i].name)) {
            *known[i].value = given->value;
            return STATUS_OK;
        }
    }
    error_hint(err, "There are user, password, socket, read_default_file, ssl_mode, ssl_ca, "
                    "ssl_cert, ssl_key, connect_timeout and charset.");
    return FAIL(err, STATUS_USAGE, "a MySQL URI has no parameter '%s'",
                excerpt_of(given->name, strlen(given->name)).text);
}

static status login_read(login *self, const address *where, const options *given, error *err) {
    static const char *const modes[] = {"disabled", "preferred", "required", "verifyidentity",
                                        "verifyca"};
    *self = (login){.user = where->user, .password = where->password};
    for (size_t i = 0; i < where->parameters.count; i++)
        TRY(take_parameter(self, &where->parameters.items[i], err));
    uint64_t seconds =
        option_number(given, "connect-timeout",
                      self->timeout ? strtoull(self->timeout, NULL, 10) : DEFAULT_CONNECT_SECONDS);
    self->connect_seconds = (unsigned)SMALLER(seconds, 86400);
    self->tls = self->authority ? TLS_VERIFIED : TLS_PREFERRED;
    if (!self->mode)
        return STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        self->tls = (tls_mode)SMALLER(i, TLS_VERIFIED);
        if (is_spelling_of(self->mode, modes[i]))
            return STATUS_OK;
    }
    return FAIL(err, STATUS_USAGE,
                "ssl_mode is one of disabled, preferred, required, verify_ca and verify_identity");
}

static void set_options(server *self, const login *as, const host *at) {
    MYSQL *handle = self->handle;
    bool confined = job_is_confined(self->sql.session.job);
    if (!confined)
        mysql_optionsv(handle, MYSQL_READ_DEFAULT_GROUP, "client");
    if (as->option_file)
        mysql_optionsv(handle, MYSQL_READ_DEFAULT_FILE, as->option_file);
    mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(handle, MYSQL_OPT_CONNECT_TIMEOUT, &as->connect_seconds);
    mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &(unsigned){1});
    mysql_optionsv(handle, MYSQL_OPT_MAX_ALLOWED_PACKET,
                   &(size_t){job_record_limit_bytes(self->sql.session.job) + 64 * KIB});
    mysql_optionsv(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "into");
    mysql_optionsv(handle, MARIADB_OPT_IO_WAIT, server_wait);
    mysql_optionsv(handle, MARIADB_OPT_RESTRICTED_AUTH,
                   as->tls == TLS_VERIFIED ? SAFE_PLUGINS ",mysql_clear_password" : SAFE_PLUGINS);
    /* Otherwise `localhost` means the socket, whatever the port. */
    if ((at->port || confined) && !as->socket)
        mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
    if (as->tls != TLS_DISABLED)
        mysql_ssl_set(handle, as->key, as->certificate, as->authority, NULL, NULL);
    mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT,
                   &(my_bool){(my_bool)(as->tls == TLS_VERIFIED)});
    upload_set_handler(self);
}

/* A query may rightly take hours, so it is TCP that notices a server that has vanished. */
static void keep_alive(int descriptor) {
    static const int settings[][3] = {{SOL_SOCKET, SO_KEEPALIVE, 1},
                                      {IPPROTO_TCP, TCP_KEEPIDLE, 30},
                                      {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                                      {IPPROTO_TCP, TCP_KEEPCNT, 6}};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setsockopt(descriptor, settings[i][0], settings[i][1], &settings[i][2], sizeof(int));
}

static status reach_host(server *self, const login *as, const host *at, const char *database,
                         error *err) {
    /* The library would take such a name for a connection string, or for a plugin to load. */
    if (strpbrk(at->name, ";=,/"))
        return FAIL(err, STATUS_USAGE, "the URI's host is not a host name");
    if (self->handle)
        mysql_close(self->handle);
    self->handle = mysql_init(NULL);
    if (!self->handle)
        return FAIL_MEMORY(err);
    set_options(self, as, at);
    const char *name = as->socket ? "localhost" : *at->name ? at->name : NULL;
    /* The library fills in what is left out from the environment. */
    bool confined = job_is_confined(self->sql.session.job);
    const char *password = as->password || !confined ? as->password : "";
    unsigned port = at->port || !confined ? at->port : DEFAULT_PORT;
    if (!mysql_real_connect(server_use(self), name, as->user, password, database, port, as->socket,
                            CLIENT_MULTI_RESULTS))
        return server_fail(self, err);
    if (as->tls >= TLS_REQUIRED && !mysql_get_ssl_cipher(self->handle))
        return FAIL(err, STATUS_DENIED, "the URI asks for TLS, which the server does not offer");
    /* An option file may have turned this on, and a new connection would lack our transaction. */
    mysql_optionsv(self->handle, MYSQL_OPT_RECONNECT, &(my_bool){0});
    keep_alive(mysql_get_socket(self->handle));
    return STATUS_OK;
}

static status reach_any_host(server *self, const address *where, const options *given, error *err) {
    login as;
    TRY(login_read(&as, where, given, err));
    if (!where->database || !*where->database) {
        error_hint(err, "Add it after the host, as in mysql://user@host/shop::orders.");
        return FAIL(err, STATUS_USAGE, "the URI names no database");
    }
    for (size_t i = 0;; i++) {
        status result = reach_host(self, &as, &where->hosts[i], where->database, err);
        if (result != STATUS_IO || i + 1 == where->host_count)
            return result;
        *err = (error){0};
    }
}

status server_log_in(server *self, const endpoint *about, error *err) {
    address where;
    status result = address_parse(about->location, &where, err);
    if (!result)
        result = address_check(&where, self->sql.session.job, about,
                               &(address_rules){DEFAULT_PORT, true, is_harmless}, err);
    if (!result)
        result = reach_any_host(self, &where, &about->options, err);
    address_release(&where);
    return result;
}
