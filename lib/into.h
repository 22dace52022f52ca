/* libinto: a request in, a report out. Both are JSON; docs/http.md describes them.
 * Calls share nothing, so any number may run at once. */
#ifndef INTO_H
#define INTO_H

#include <stdbool.h>
#include <stdint.h>

/* Values of `root` other than an open folder. */
enum {
    INTO_ROOT_ANYWHERE = -1,
    INTO_ROOT_NOWHERE = -2
};

/* What a call may touch. Descriptors are borrowed. */
typedef struct into_context {
    int root;               /* paths are relative to this folder, and cannot leave it */
    int input;              /* what `-` stands for as a source; -1 if nothing */
    int output;             /* and as a target */
    bool output_is_scratch; /* a file that the call may empty, which spares it a pass */
    uint64_t most_threads;  /* 0 for no limit on what a request may ask for */
    uint64_t most_memory_bytes;
    const volatile int *cancel; /* may be NULL; set it to stop the call */
    /* May be NULL. Calls come one at a time, from any thread; `fraction` is 0 when unknown. */
    void (*progress)(void *argument, uint64_t rows, double fraction);
    void *progress_argument;

    /* The rest may be left zero. Unless `root` is INTO_ROOT_ANYWHERE, a call reaches only these
     * hosts: a list that ends with NULL, of `HOST`, `*.DOMAIN` or `[IPV6]`, each perhaps with
     * `:PORT`. */
    const char *const *allowed_hosts;
    /* What URIs that start with `@NAME` stand for: `{"NAME": {"uri": ..., "options": {...}}}`. */
    const char *connections;
    bool root_is_top; /* `/` and `..` end at the root, rather than being refused */
    int rejects; /* a file that the call may empty, for which `-` stands in the option `rejects` */
    /* Called, with `progress_argument`, before each change of a target becomes visible. False stops
     * the call. If the change is the renaming of a file, the two paths are given; else NULL. */
    bool (*before_commit)(void *argument, const char *staged_path, const char *target_path);
} into_context;

/* Runs "convert", "run", "discover", "describe", "route", "drop", "sql" or "graph". On success it
 * returns true and
 * `*answer` is the report; otherwise `*answer` is an RFC 9457 problem document. Free it with
 * into_free(). It is NULL only if memory ran out. */
bool into_call(const char *command_name, const char *request_text, const into_context *context,
               char **answer);
void into_free(char *answer);
const char *into_version(void);

#endif
