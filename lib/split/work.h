/* The folder, here or in S3, through which the steps talk. Each file in it appears whole, and each
 * name in it that is ours starts with one of these. */
#ifndef INTO_LIB_SPLIT_WORK_H
#define INTO_LIB_SPLIT_WORK_H

#include <cjson/cJSON.h>

#include "graph/site.h"
#include "lib/request.h"

#define MANIFEST_NAME "into-manifest.jsonl"
#define MERGED_NAME "into-merged.jsonl"
#define SPLIT_NAME "into-split-"

/* A zeroed one may be closed. */
typedef struct work_folder {
    job *job;
    endpoint place; /* its location ends in a slash */
} work_folder;

/* Takes those of the `access` options that its site knows. Close it also after a failure. */
MUST_USE status work_open(work_folder *self, request *whole, const char *uri, const cJSON *access,
                          error *err);
/* Makes the folder, unless it is there. */
MUST_USE status work_make(const work_folder *self, error *err);
/* Any thread. A file that is not there is STATUS_MISSING. */
MUST_USE status work_read(const work_folder *self, const char *name, buffer *out, error *err);
MUST_USE status work_find(const work_folder *self, const char *name, bool *found, error *err);
MUST_USE status work_write(const work_folder *self, const char *name, const buffer *text,
                           bool replaces, error *err);
/* Deletes the manifest, then all else that is ours, and the folder if that empties it. */
MUST_USE status work_clear(const work_folder *self, error *err);
void work_close(work_folder *self);

/* Sets the size and the version of a file at the endpoint's site, or else here. */
MUST_USE status file_look(job *owner, const endpoint *beside, remote_file *file, error *err);

#endif
