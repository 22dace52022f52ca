/* What the files of the S3 site share. */
#ifndef INTO_CONVERTERS_REMOTE_AWS_S3_H
#define INTO_CONVERTERS_REMOTE_AWS_S3_H

#include "converters/remote/aws/service.h"

typedef struct s3_store {
    site base;
    aws_service service;
} s3_store;

static inline const char *s3_key(const char *path) {
    return strchr(path + strlen("s3://"), '/') + 1;
}

/* Asks for an object's headers. */
MUST_USE status s3_head(s3_store *self, const char *path, bool cleans_up, web_answer *out,
                        error *err);

/* As in site_ops. */
MUST_USE status s3_open_upload(site *base, const upload_terms *terms, upload **out, error *err);
MUST_USE status s3_copy(upload *to, site *from, const remote_file *file, error *err);
MUST_USE status s3_commit(upload *file, error *err);
MUST_USE status glue_register(site *base, const table_description *table, error *err);

#endif
