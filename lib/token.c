#include "lib/token.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/folders.h"
#include "core/output.h"

bool is_loopback(const char *address) {
    const char *after_scheme = address + strspn(address, "htps");
    const char *authority = strncmp(after_scheme, "://", 3) ? address : after_scheme + 3;
    size_t size = strcspn(authority, "/?#");
    const char *colon = memrchr(authority, ':', size);
    if (colon && colon + 1 + strspn(colon + 1, "0123456789") == authority + size)
        size = (size_t)(colon - authority);
    char host[INET_ADDRSTRLEN] = "";
    struct in_addr number;
    if (size < sizeof host)
        memcpy(host, authority, size);
    return spells(authority, size, "localhost") || spells(authority, size, "[::1]") ||
           (inet_pton(AF_INET, host, &number) == 1 && ntohl(number.s_addr) >> 24 == 127);
}

static status take_text(const char *text, token *out, error *err) {
    size_t size = strcspn(text, "\r\n");
    bool plain = size > 0 && size < sizeof out->text;
    for (size_t i = 0; plain && i < size; i++)
        plain = text[i] > ' ' && text[i] < 0x7F;
    if (!plain)
        return FAIL(err, STATUS_USAGE,
                    "a token is one line of 1 to 511 ASCII characters, without spaces");
    snprintf(out->text, sizeof out->text, "%.*s", (int)size, text);
    return STATUS_OK;
}

static status read_file(token *out, error *err) {
    char text[sizeof out->text + 2] = "";
    int descriptor = open(out->path, O_RDONLY | O_CLOEXEC);
    status result = descriptor < 0 || read(descriptor, text, sizeof text - 1) < 0
                        ? FAIL_SYSTEM(err, "cannot read the token")
                        : take_text(text, out, err);
    if (descriptor >= 0)
        close(descriptor);
    if (result)
        error_at_place(err, out->path);
    return result;
}

bool user_state_path(const char *name, char out[PATH_MAX]) {
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (state && *state)
        snprintf(out, PATH_MAX, "%s/into/%s", state, name);
    else if (home && *home)
        snprintf(out, PATH_MAX, "%s/.local/state/into/%s", home, name);
    return (state && *state) || (home && *home);
}

static status store_new(token *out, error *err) {
    folders_make(AT_FDCWD, out->path, 0700);
    unsigned char secret[32];
    char text[2 * sizeof secret + 2];
    if (getentropy(secret, sizeof secret) != 0)
        return FAIL_SYSTEM(err, "cannot make a token");
    for (size_t i = 0; i < sizeof secret; i++)
        snprintf(text + 2 * i, 4, "%02x\n", secret[i]);
    int descriptor = open(out->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0 && errno == EEXIST)
        return STATUS_OK;
    status result = descriptor >= 0 && write_fully(descriptor, text, strlen(text))
                        ? STATUS_OK
                        : FAIL_SYSTEM(err, "cannot store a token in %s", out->path);
    if (descriptor >= 0)
        close(descriptor);
    return result;
}

status token_given(const char *path, const char *variable, token *out, error *err) {
    const char *text = getenv(variable);
    *out = (token){0};
    if (!path)
        return text && *text ? take_text(text, out, err) : STATUS_OK;
    snprintf(out->path, sizeof out->path, "%s", path);
    return read_file(out, err);
}

status token_for_daemon(const char *path, bool needed, token *out, error *err) {
    TRY(token_given(path, "INTO_TOKEN", out, err));
    if (*out->text || !needed)
        return STATUS_OK;
    if (!user_state_path("token", out->path))
        return FAIL(err, STATUS_USAGE, "a token is needed: give --token-file or INTO_TOKEN");
    TRY(store_new(out, err));
    return read_file(out, err);
}

status token_for_client(const char *path, const char *server, token *out, error *err) {
    TRY(token_given(path, "INTO_TOKEN", out, err));

    if (*out->text || !is_loopback(server) || !user_state_path("token", out->path) ||
        access(out->path, R_OK) != 0)
        return STATUS_OK;
    return read_file(out, err);
}

bool token_matches(const token *self, const char *given) {
    size_t size = strlen(self->text);
    size_t given_size = strlen(given);
    volatile unsigned char difference = size != given_size;
    for (size_t i = 0; i < size; i++)
        difference |= (unsigned char)(self->text[i] ^ given[i < given_size ? i : 0]);
    return !difference;
}
