/* The bearer token that a daemon and its clients share. */
#ifndef INTO_LIB_TOKEN_H
#define INTO_LIB_TOKEN_H

#include <limits.h>

#include "core/error.h"

typedef struct token {
    char text[512];      /* empty if there is none */
    char path[PATH_MAX]; /* of the file that it came from; else empty */
} token;

/* Both take it from `path` if that is not NULL, else from $INTO_TOKEN, else from the user's stored
 * one. The daemon makes and stores one if it is `needed`. The client sends the stored one only to
 * a `server` on loopback. */
MUST_USE status token_for_daemon(const char *path, bool needed, token *out, error *err);
MUST_USE status token_for_client(const char *path, const char *server, token *out, error *err);
/* From `path` if that is not NULL, else from the variable. It is empty if neither gives one. */
MUST_USE status token_given(const char *path, const char *variable, token *out, error *err);
/* Takes a time that does not depend on where the two differ. */
bool token_matches(const token *self, const char *given);

/* Where the user's stored token, and other state of this name, is kept. False without a home. */
bool user_state_path(const char *name, char out[PATH_MAX]);

/* Whether a URL, or a bare `host` or `host:port`, names this machine's loopback. */
bool is_loopback(const char *address);

#endif
