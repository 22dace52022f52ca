#include "converters/remote/ssh/login.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/place.h"
#include "graph/address.h"
#include "graph/store.h"

#define DEFAULT_PORT 22

/* The user's ~/.ssh/config may say which host, port, user and keys a name stands for. */
static status read_settings(ssh_session connection, const job *owner, error *err) {
    ssh_options_set(connection, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false});
    if (job_is_confined(owner)) {
        ssh_options_set(connection, SSH_OPTIONS_KNOWNHOSTS, "/dev/null");
        ssh_options_set(connection, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
        return STATUS_OK;
    }
    char path[PATH_MAX];
    const char *home = getenv("HOME");
    snprintf(path, sizeof path, "%s/.ssh", home ? home : "~");
    ssh_options_set(connection, SSH_OPTIONS_SSH_DIR, path);
    return ssh_options_parse_config(connection, "%d/config")
               ? FAIL(err, STATUS_USAGE, "~/.ssh/config cannot be used: %s",
                      ssh_get_error(connection))
               : STATUS_OK;
}

static status set_address(ssh_session connection, const job *owner, const endpoint *about,
                          error *err) {
    const char *path = strchr(about->location + strlen("ssh://"), '/');
    char *authority = memory_copy(about->location, (size_t)(path - about->location));
    address where = {0};
    status result = authority ? address_parse(authority, &where, err) : FAIL_MEMORY(err);
    if (!result)
        result = address_check(&where, owner, about, &(address_rules){DEFAULT_PORT, true}, err);
    /* A ProxyCommand would hand both names to a shell. */
    if (!result &&
        (*where.hosts[0].name == '-' ||
         (where.user && (*where.user == '-' || strpbrk(where.user, "'`\";&<>|(){}$ \t\n")))))
        result = FAIL(err, STATUS_USAGE, "no host or user has such a name");
    if (!result && ssh_options_set(connection, SSH_OPTIONS_HOST, where.hosts[0].name))
        result = FAIL(err, STATUS_USAGE, "no host has such a name");
    if (!result)
        result = read_settings(connection, owner, err);
    if (!result && where.user)
        ssh_options_set(connection, SSH_OPTIONS_USER, where.user);
    if (!result && where.hosts[0].port)
        ssh_options_set(connection, SSH_OPTIONS_PORT, &(unsigned){where.hosts[0].port});
    address_release(&where);
    memory_free(authority);
    return result;
}

static status check_host_key(ssh_session connection, const options *given, error *err) {
    const char *pinned = option_text(given, "host-key", NULL);
    ssh_key key = NULL;
    unsigned char *hash = NULL;
    size_t size;
    char *print = ssh_get_server_publickey(connection, &key) ||
                          ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size)
                      ? NULL
                      : ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size);
    enum ssh_known_hosts_e known = !print                  ? SSH_KNOWN_HOSTS_ERROR
                                   : !pinned               ? ssh_session_is_known_server(connection)
                                   : strcmp(print, pinned) ? SSH_KNOWN_HOSTS_CHANGED
                                                           : SSH_KNOWN_HOSTS_OK;
    status result = STATUS_OK;
    if (known == SSH_KNOWN_HOSTS_CHANGED || known == SSH_KNOWN_HOSTS_OTHER) {
        error_hint(
            err, "Somebody may be posing as the host. Ask its operator before you trust this key.");
        result =
            FAIL(err, STATUS_DENIED, "the host's key, %s, is not the one that is trusted", print);
    } else if (known != SSH_KNOWN_HOSTS_OK) {
        error_hint(err, "Check the fingerprint with the host's operator. Then log in once with "
                        "ssh, or name it with --host-key.");
        result = FAIL(err, STATUS_DENIED, "the host's key, %s, is not known",
                      print ? print : "which cannot be read");
    }
    ssh_string_free_char(print);
    ssh_clean_pubkey_hash(&hash);
    ssh_key_free(key);
    return result;
}

/* libssh opens the file by name, so it gets the name of one that is open within the job's root. */
static status connect_checked(ssh_session connection, const job *owner, const options *given,
                              error *err) {
    const char *file = option_text(given, "known-hosts", NULL);
    int descriptor = -1;
    if (file && path_open(owner, file, O_RDONLY, &descriptor, err)) {
        error_at_place(err, file);
        return STATUS_DENIED;
    }
    if (file) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        ssh_options_set(connection, SSH_OPTIONS_KNOWNHOSTS, path);
    }
    ssh_options_set(
        connection, SSH_OPTIONS_TIMEOUT,
        &(long){(long)SMALLER(option_number(given, "connect-timeout", DEFAULT_CONNECT_SECONDS),
                              INT32_MAX / 1000)});
    ssh_options_set(connection, SSH_OPTIONS_NODELAY, &(int){1});
    status result = ssh_connect(connection) ? FAIL(err, STATUS_IO, "cannot reach the host: %s",
                                                   ssh_get_error(connection))
                                            : check_host_key(connection, given, err);
    if (file)
        close(descriptor);
    return result;
}

static status read_key(job *owner, const char *path, const char *passphrase, ssh_key *out,
                       error *err) {
    input *file = NULL;
    buffer text = {0};
    status result = input_open_path(owner, path, &file, err)
                        ? STATUS_DENIED
                        : input_read_all(file, MIB, &text, err);
    if (!result && ssh_pki_import_privkey_base64(buffer_text(&text), passphrase, NULL, NULL, out))
        result = FAIL(err, STATUS_DENIED, "it is no private key, or needs the right --passphrase");
    if (result)
        error_at_place(err, path);
    input_close(file);
    buffer_release(&text);
    return result;
}

static status authenticate(ssh_session connection, job *owner, const options *given, error *err) {
    const char *identity = option_text(given, "identity", NULL);
    const char *password = option_text(given, "uri-password", NULL);
    /* Without one, OpenSSL would ask on the terminal. */
    const char *passphrase = option_text(given, "passphrase", "");
    int outcome = SSH_AUTH_DENIED;
    if (identity) {
        ssh_key key;
        TRY(read_key(owner, identity, passphrase, &key, err));
        outcome = ssh_userauth_publickey(connection, NULL, key);
        ssh_key_free(key);
    } else if (!password && !job_is_confined(owner)) {
        outcome = ssh_userauth_publickey_auto(connection, NULL, passphrase);
    }
    if (outcome != SSH_AUTH_SUCCESS && password)
        outcome = ssh_userauth_password(connection, NULL, password);
    if (outcome == SSH_AUTH_SUCCESS)
        return STATUS_OK;
    error_hint(err, "Name a private key with --identity FILE, and the user as in ssh://USER@HOST.");
    return FAIL(err, STATUS_DENIED, "the host does not let this user in");
}

status ssh_log_in(ssh_session connection, job *owner, const endpoint *about, error *err) {
    TRY(set_address(connection, owner, about, err));
    TRY(connect_checked(connection, owner, &about->options, err));
    return authenticate(connection, owner, &about->options, err);
}
