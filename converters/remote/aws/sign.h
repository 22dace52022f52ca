/* Signature Version 4. libcurl 7.88 has one too, but it sorts a header before another whose name
 * starts its own, as those of a part's copy do, and S3 refuses that. */
#ifndef INTO_CONVERTERS_REMOTE_AWS_SIGN_H
#define INTO_CONVERTERS_REMOTE_AWS_SIGN_H

#include "converters/remote/aws/service.h"

/* Sets the headers of the call, whose URL is made: its own, and those that sign it. Without an
 * `id` in the keys it stays unsigned. */
MUST_USE status aws_sign(aws_call *call, const char *service, const char *region,
                         const aws_keys *keys, error *err);

#endif
