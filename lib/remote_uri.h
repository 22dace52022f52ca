/* The URIs of files on another machine:
 *
 *   s3://bucket/key
 *   http[s]://[user:password@]host[:port]/path[?query]
 *   ssh://[user[:password]@]host[:port]/absolute, or host[:port]:relative as for scp
 *
 * Each may end in ::item. Only a web address has percent escapes in its path. */
#ifndef INTO_LIB_REMOTE_URI_H
#define INTO_LIB_REMOTE_URI_H

#include "graph/endpoint.h"

/* Sets `remote`, `label`, `item` and `location`, which has a slash after its host. The secrets are
 * left out of those, and become the options `uri-user`, `uri-password` and `uri-query`. No failure
 * quotes the text. */
MUST_USE status remote_uri_parse(const char *text, const node *remote, endpoint *out, error *err);

#endif
