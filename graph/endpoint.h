/* A source or a target: where it is, what it is made of, and the options meant for it. */
#ifndef INTO_GRAPH_ENDPOINT_H
#define INTO_GRAPH_ENDPOINT_H

#include "core/input.h"
#include "graph/graph.h"
#include "graph/share.h"

#define LIMIT_STACK 4

/* A format and the layers around it, from the inside out: `a.csv.gz` is csv, gzip. */
typedef struct stack {
    const node *nodes[LIMIT_STACK];
    size_t count;
} stack;

typedef struct endpoint {
    stack stack;
    stack parts; /* for a store of files, what each is made of; starts with NULL if that is open */
    char *label; /* for messages and reports; never holds a password */
    char *location; /* a path, or a server's URI with its password; NULL for a stream */
    char *item;     /* what follows `::`; NULL if nothing does */
    options options;
    const node *remote; /* where its files are, if not here; `location` then holds no secret */
    struct site *site;  /* see graph/site.h; one of many files borrows it */
    struct mirror *mirror;
    const char *data_set; /* the folder of the remote data set that it is a new file of; or NULL */
    bool named; /* a named connection: the operator wrote its URI, and `label` does not show that */
    struct session *session; /* borrowed; NULL unless runs share a connection: see graph/store.h */
    const struct staging *earlier; /* borrowed; what a plan has written to this file so far */
    int descriptor;                /* of a stream; borrowed */
    void *handle; /* borrowed; of an end within this process, such as an operator of a plan */
    bool scratch; /* the stream is a file that may be emptied and written again */

    /* Both are borrowed, and NULL unless several processes share the work. */
    const source_share *share; /* of a source */
    struct joint *joint;       /* of a data set: see converters/files/joint.h */

    /* A source keeps these from one pass to the next. */
    input *input;
    void *learnt; /* what the reader found out, so that its next guess is right */
    void (*learnt_free)(void *learnt);
    bool spent;   /* rows have been taken that cannot be read again */
    bool settled; /* a pass has seen all of it */
    /* Set for one of many files that make one table. Readers that can unite such files keep what
     * they learn there, and go by its `settled`. */
    struct endpoint *family;
} endpoint;

static inline const node *endpoint_format(const endpoint *self) {
    return self->stack.nodes[0];
}

/* Reads a file name's endings. The stack starts with NULL unless they name a format. */
stack stack_of_path(const graph *known, const char *path);
/* The bytes of a source as they are stored, opened on first use. The endpoint owns them. */
MUST_USE status endpoint_input(endpoint *self, job *owner, input **out, error *err);
/* The bytes that a target has now, for a writer that keeps some of them. `*out` is the caller's,
 * and NULL unless there is such a file with bytes. */
MUST_USE status endpoint_open_existing(const endpoint *self, job *owner, input **out, error *err);
/* The bytes of a staged file, for the caller to close. */
MUST_USE status endpoint_open_staged(const struct staging *file, job *owner, input **out,
                                     error *err);
void endpoint_forget(endpoint *self);
/* A zeroed endpoint may be released. */
void endpoint_release(endpoint *self);

#endif
