/* Named connections: `@shop::orders` and `@lake/2024/a.csv` stand for URIs and options that the
 * operator defines, and that the caller never sees. */
#ifndef INTO_LIB_CONNECTION_H
#define INTO_LIB_CONNECTION_H

#include "lib/uri.h"

/* As uri_parse(), and gives the endpoint the connection's options. `connections` is as in
 * into_context; if it is NULL, `@` means nothing special. */
MUST_USE status connection_parse(const graph *known, const char *connections,
                                 const uri_request *given, endpoint *out, error *err);
/* The first `own_count` options are the connection's. Refuses later ones that would change them,
 * or send its credentials elsewhere. */
MUST_USE status connection_check_options(const endpoint *about, size_t own_count, error *err);

#endif
