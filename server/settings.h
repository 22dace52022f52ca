/* The daemon's configuration, from flags and INTO_* variables. It does not change once read. */
#ifndef INTO_SERVER_SETTINGS_H
#define INTO_SERVER_SETTINGS_H

#include "graph/graph.h"
#include "graph/store.h"
#include "lib/token.h"

typedef enum log_level {
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR
} log_level;

typedef struct settings {
    options given;
    graph known;
    const char *listen;
    int root; /* as in into_context */
    name_list allowed_hosts;
    char *connections; /* as in into_context; may be NULL */
    token token;
    token read_token;
    token job_key;
    char *certificate; /* both NULL without TLS */
    char *private_key;
    const char *spool_path;
    const char *state_path; /* NULL for the default */
    log_level log_level;

    uint64_t cores;
    uint64_t most_upload_bytes;
    uint64_t most_spool_bytes;
    uint64_t most_memory_bytes;
    uint64_t most_running;
    uint64_t most_waiting;
    uint64_t most_connections;
    uint64_t most_jobs;
    uint64_t most_queued_jobs;
    uint64_t request_seconds;
    uint64_t job_seconds;
    uint64_t idle_seconds;
    uint64_t least_bytes_per_second;
    uint64_t drain_seconds;
    uint64_t keep_seconds;
    uint64_t retries;
    uint64_t retry_milliseconds;
} settings;

/* Fills in `given` of zeroed settings. Release them also after a failure. */
MUST_USE status settings_read(settings *self, char **words, error *err);
/* Fills in the rest, opening and reading the files that are named. */
MUST_USE status settings_apply(settings *self, error *err);
void settings_release(settings *self);
/* `style` is as for manual_write(). */
void settings_print_help(const char *style);

/* Whether callers can name this file or folder. */
bool settings_root_holds(const settings *self, const char *path);

/* Checks the text of a file of connections, and gives it as into_context takes it, for
 * cJSON_free(). */
MUST_USE status connections_prepare(const graph *known, const char *text, char **out, error *err);

#endif
