/* From the words of the command line to a request. */
#ifndef INTO_CLI_ARGUMENTS_H
#define INTO_CLI_ARGUMENTS_H

#include <cjson/cJSON.h>

#include "graph/graph.h"

typedef struct subcommand {
    const char *word;
    const char *call;        /* the library's command */
    const char *operands[3]; /* the request's members that they become; a third is optional */
    const char *summary;
    void (*show)(const cJSON *report, bool dot);
    const char *usage; /* of its operands, all of which it needs; NULL for the usual ones */
} subcommand;

/* Both end with a row without a `call` or a name. The first subcommand is the one without a word.
 */
extern const subcommand subcommands[];
extern const option_spec command_options[];

typedef struct invocation {
    const subcommand *what;
    cJSON *request;
    options own; /* those of `command_options` */
} invocation;

/* Release the invocation also after a failure. */
MUST_USE status arguments_read(const graph *known, char **words, invocation *out, error *err);
void invocation_release(invocation *self);
/* `style` is as for manual_write(). */
void help_print(const graph *known, const char *style);

#endif
