/* Reaches a host over SSH: checks its key, and logs in. */
#ifndef INTO_CONVERTERS_REMOTE_SSH_LOGIN_H
#define INTO_CONVERTERS_REMOTE_SSH_LOGIN_H

#include <libssh/libssh.h>

#include "graph/endpoint.h"

/* Disconnect and free the session also after a failure. */
MUST_USE status ssh_log_in(ssh_session connection, job *owner, const endpoint *about, error *err);

#endif
