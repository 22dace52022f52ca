/* A conversion that is split, as each step finds it in the work folder. */
#ifndef INTO_LIB_SPLIT_MANIFEST_H
#define INTO_LIB_SPLIT_MANIFEST_H

#include "lib/split/notation.h"
#include "lib/split/work.h"

#define MANIFEST_FORMAT "into-manifest"
#define MANIFEST_VERSION 1
#define SECRETS_VARIABLE "INTO_SECRETS"
/* What each process chooses for itself. */
#define PROCESS_OPTIONS "threads memory simd"

typedef struct random_tag {
    char text[17];
} random_tag;

/* A file of JSON Lines: a header, and a line for each split, which is parsed only if asked for. */
typedef struct ledger {
    buffer text;
    buffer starts; /* a size_t for each split */
    cJSON *header;
} ledger;

/* Starts zeroed but for the first two members. */
typedef struct manifest {
    request *whole; /* has the job, and no ends */
    const into_context *context;
    work_folder work;
    cJSON *secrets; /* as in SECRETS_VARIABLE, with the step's own options */
    ledger splits;
    ledger merged;
    size_t count;
} manifest;

MUST_USE status random_tag_make(random_tag *out, error *err);
/* Whether the option, which may have a prefix, is among the words. */
bool option_is_among(const cJSON *given, const char *words);
bool option_is_secret(const cJSON *given);
/* Whether it is a secret, or says how a remote site is reached. */
bool option_gives_access(const graph *known, const cJSON *given);
/* Adds a copy under its name, also if that is taken. */
void option_copy(cJSON *to, const cJSON *given);

/* Starts the job with the request's PROCESS_OPTIONS. */
MUST_USE status manifest_start(manifest *self, const cJSON *document, error *err);
/* That, and opens the work folder of a step's request. */
MUST_USE status manifest_find(manifest *self, const cJSON *document, error *err);
MUST_USE status manifest_read(manifest *self, error *err);
MUST_USE status manifest_read_merged(manifest *self, error *err);
void manifest_release(manifest *self);

/* Reads the number of the split that a request names. */
MUST_USE status manifest_split_number(const manifest *self, const cJSON *document, size_t *out,
                                      error *err);
/* The caller deletes `*out`. */
MUST_USE status ledger_line(const ledger *self, size_t split, cJSON **out, error *err);

/* The name in the work folder of something that belongs to a split. */
excerpt record_name(const manifest *self, size_t split, const char *ending);
/* Leaves what an `action`, "survey" or "part", has found. Deletes `record`. Of several attempts the
 * last one counts. */
MUST_USE status record_write(const manifest *self, size_t split, const char *action, cJSON *record,
                             error *err);
typedef status record_visitor(void *context, size_t split, cJSON *record, error *err);
/* Visits that action's record of each split, in order. */
MUST_USE status records_visit(const manifest *self, const char *action, record_visitor *visit,
                              void *context, error *err);

#endif
