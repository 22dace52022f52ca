/* An input over a file that is fetched in ranges. It fetches ahead of its reader, several ranges at
 * once, and holds an eighth of the job's memory at most. */
#ifndef INTO_CONVERTERS_REMOTE_RANGED_H
#define INTO_CONVERTERS_REMOTE_RANGED_H

#include "graph/site.h"

#define DEFAULT_IDLE_SECONDS 60

typedef struct range_source {
    site *site;
    remote_file file; /* the input keeps a copy of the path */
    void *context;
    /* Gets all of the range, from the file's version. Any thread. */
    status (*fetch)(const struct range_source *self, byte_range range, char *to, error *err);
    void (*close)(struct range_source *self); /* may be NULL; also runs after a failed start */
} range_source;

/* A small file starts to come at once. */
MUST_USE status ranged_open(range_source source, input **out, error *err);
/* Always fails. */
MUST_USE status ranged_refuse_change(error *err);

#endif
