/* The command "describe": DescribeRule on a request's source, after any rules of its options. */
#ifndef INTO_LIB_DESCRIBE_H
#define INTO_LIB_DESCRIBE_H

#include "lib/request.h"

MUST_USE status describe_source(request *self, const cJSON *document, const into_context *context,
                                cJSON *out, error *err);

#endif
