/* What the options, AWS's variables and its two files say. A confined job sees only the options. */
#ifndef INTO_CONVERTERS_REMOTE_AWS_SETTINGS_H
#define INTO_CONVERTERS_REMOTE_AWS_SETTINGS_H

#include "core/input.h"
#include "core/options.h"

/* Zeroed settings may be released. */
typedef struct aws_settings {
    job *job;
    options options;
    options files; /* named PROFILE]KEY */
    const char *profile;
} aws_settings;

MUST_USE status aws_settings_read(aws_settings *self, job *owner, const options *given, error *err);
void aws_settings_release(aws_settings *self);

/* These give NULL for what is not set, or is empty. */
const char *aws_profile_setting(const aws_settings *self, const char *profile, const char *key);
/* The variable, or else that key of the profile in use. Either name may be NULL. */
const char *aws_setting(const aws_settings *self, const char *variable, const char *key);

/* Reads a small file, and ends it with a NUL in the place of the white space at its end. */
MUST_USE status aws_read_file(job *owner, const char *path, buffer *out, error *err);

#endif
