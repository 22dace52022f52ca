/* One command, from its request to its answer. lib/public/ has the library's ways to it. */
#ifndef INTO_LIB_CALL_H
#define INTO_LIB_CALL_H

#include <cjson/cJSON.h>

#include "converters/arrow/process.h"

typedef struct call {
    const char *command;
    const cJSON *document;       /* NULL if the request is not JSON */
    const into_context *context; /* may be NULL */
    /* If they are set, what `-` stands for as the target. */
    const node *sink_node;
    array_sink *sink;
    const options *own; /* may be NULL; the command line's for a daemon, such as --files */
} call;

/* As into_call(). */
bool call_perform(const call *asked, char **answer);
/* Answers with the problem, and returns false. */
bool call_refuse(const error *err, char **answer);
/* Performs a request that has these members, each of which may be NULL. `options` is JSON. */
bool call_compose(call asked, const char *source_name, const char *source, const char *target,
                  const char *options_text, char **answer);

#endif
