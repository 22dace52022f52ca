/* Finds credentials where AWS's own tools do, and in their order. */
#ifndef INTO_CONVERTERS_REMOTE_AWS_CREDENTIALS_H
#define INTO_CONVERTERS_REMOTE_AWS_CREDENTIALS_H

#include <time.h>

#include "converters/remote/aws/settings.h"
#include "converters/remote/web/client.h"

typedef struct aws_keys {
    bool is_known;
    time_t asked_at;
    time_t expires; /* 0 for never */
    char id[256];   /* empty for anonymous requests */
    char secret[256];
    char token[8 * KIB];
} aws_keys;

/* Sets the last four members of keys in which those are zeroed. */
MUST_USE status aws_find_keys(const aws_settings *settings, web_client *client, aws_keys *out,
                              error *err);

#endif
