/* Nodes are forms that a table can be in, and edges turn one into another at a cost. */
#ifndef INTO_GRAPH_GRAPH_H
#define INTO_GRAPH_GRAPH_H

#include "core/options.h"

typedef enum node_kind {
    NODE_ROWS,   /* rows on their way; holds any table exactly */
    NODE_BYTES,  /* a format: the run opens, stages and commits its bytes */
    NODE_STORE,  /* its edges reach the data themselves, as for a database */
    NODE_LAYER,  /* bytes around other bytes, such as gzip */
    NODE_REMOTE, /* where files lie on another machine: see graph/site.h */
} node_kind;

typedef struct node {
    const char *name;
    node_kind kind;
    const char *summary;
    bool in_memory;         /* it cannot hold more than memory does */
    const char *aliases;    /* other names for --from, --to and URI schemes, with spaces between */
    const char *extensions; /* without dots, with spaces between */
    const char *item;       /* what `::` selects, such as "table"; NULL if nothing */
    /* Of bytes: when a target names an item, the writer gets the `existing` file in every mode,
     * applies the mode to that item, and keeps the others. */
    bool keeps_items;
    bool slash_before_path; /* `name:///path` is relative, as in SQLAlchemy's URIs */
    bool on_server;         /* a store that is reached by a URI: see graph/address.h */
    bool transacts_tables;  /* what a session does to tables shows at once, and can be undone */
    bool read_once;         /* a second reading may cost money, or give other rows */
    bool has_ranges;        /* its readers heed a range of bytes: see graph/share.h */
    const char *module;     /* of a database: where its store_ops are, and their symbol there */
    const char *store_symbol;
    const char *site_symbol; /* of a NODE_REMOTE: its site_ops in `module` */
    const char *family; /* files of formats with the same one are typed together; may be NULL */
    /* Of a store that is a folder: files in it that tell so, with spaces between. */
    const char *folder_marks;
    const char *media_type;
    const option_spec *read_options; /* may be NULL */
    const option_spec *write_options;
} node;

struct run;

/* The kinds of its two nodes say which ops an edge has:
 *
 *   bytes or store -> rows   a reader        layer -> NULL   unwraps whatever the source has inside
 *   rows -> rows             a step          NULL -> layer   wraps whatever the target has inside
 *   rows -> bytes or store   a writer
 *   store -> store           a relay: a writer with `transfer`, which reads the source itself
 *   remote -> NULL           fetches the source's files      NULL -> remote   sends the target's
 *   remote -> remote         a relay */
typedef struct edge {
    const char *name;
    const node *from;
    const node *to;
    double cost; /* measured nanoseconds per value, above 0 */
    union {
        const struct reader_ops *reader;
        const struct step_ops *step;
        const struct writer_ops *writer;
        const struct layer_ops *layer;
        const void *ops;
    };
    /* Instead of the ops: the module that has them, and their symbol there. */
    const char *module;
    const char *symbol;
    /* May be NULL. Says STATUS_UNIMPLEMENTED if the request alone rules the edge out. */
    status (*check)(const struct run *run, error *err);
    bool may_restart; /* a writer that may make the run start over after it has had rows */
    /* Of a relay; may be NULL. False says that it would not do what the request means. */
    bool (*applies)(const struct run *run);
} edge;

/* What one folder of converters adds. The nodes end with NULL, the edges with a nameless one. */
typedef struct converter {
    const node *const *nodes;
    const edge *edges;
} converter;

#define LIMIT_NODES 64
#define LIMIT_EDGES 256

/* Borrows its nodes and edges. A zeroed graph is empty and ready. */
typedef struct graph {
    const node *nodes[LIMIT_NODES];
    const edge *edges[LIMIT_EDGES];
    size_t node_count;
    size_t edge_count;
} graph;

MUST_USE status graph_add(graph *self, const converter *part, error *err);
/* These give NULL if there is none. Nodes are found in any letter case. */
const node *graph_node_named(const graph *self, const char *name, size_t size);
const node *graph_node_with_extension(const graph *self, const char *extension, size_t size);
const edge *graph_edge_named(const graph *self, const char *name);

/* The edge's ops, from its module if need be. A missing module is STATUS_UNIMPLEMENTED. */
MUST_USE status edge_ops(const edge *self, const void **ops, error *err);
/* Finds a file or folder among the modules. `path` has PATH_MAX bytes. */
bool module_path(const char *name, const char *ending, char *path);
/* A symbol of a module, which stays loaded. */
MUST_USE status module_symbol(const char *module, const char *symbol, const void **out, error *err);

#endif
