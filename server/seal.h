/* A job's request may hold passwords, and must outlast the daemon. So it is stored only encrypted,
 * under a key that comes from a secret which is kept elsewhere. */
#ifndef INTO_SERVER_SEAL_H
#define INTO_SERVER_SEAL_H

#include "core/buffer.h"

#define DIGEST_BYTES 32

/* The job's id is bound in, so that a request opens only as that job's. */
MUST_USE status seal_close(const char *secret, const char *id, const char *text, buffer *out,
                           error *err);
/* For memory_free(). NULL if the secret is another, or the bytes have been changed. */
MUST_USE char *seal_open(const char *secret, const char *id, const void *sealed, size_t size);
/* Changes a request's digest into one that is of no use for guessing at its passwords. */
void seal_fingerprint(const char *secret, unsigned char digest[DIGEST_BYTES]);

#endif
