#include "converters/outside.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>

#include "converters/arrow/process.h"
#include "converters/rows/rows.h"

#define LIMIT_OPTIONS 256

/* Libraries stay loaded, so this is the process's, and only ever grows. */
static struct {
    bool searched;
    error failure; /* of the search */
    node nodes[LIMIT_NODES];
    outside_edge edges[LIMIT_EDGES];
    option_spec options[LIMIT_OPTIONS];
    size_t node_count, edge_count, option_count;
} added;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static status add_node(graph *known, const into_node *given, error *err) {
    size_t count = 0;
    while (given->options && given->options[count].name)
        count++;
    if (graph_node_named(known, given->name, strlen(given->name)))
        return FAIL(err, STATUS_USAGE, "there is a node '%s' already", given->name);
    if (known->node_count == LIMIT_NODES || added.option_count + count >= LIMIT_OPTIONS)
        return FAIL(err, STATUS_LIMIT, "there are too many nodes or options");
    option_spec *specs = &added.options[added.option_count];
    for (size_t i = 0; i < count; i++)
        specs[i] = (option_spec){given->options[i].name, OPTION_TEXT, given->options[i].value,
                                 given->options[i].help};
    specs[count] = (option_spec){0};
    added.option_count += count + 1;
    node *made = &added.nodes[added.node_count++];
    *made = (node){given->name,
                   NODE_BYTES,
                   given->summary ? given->summary : "",
                   .extensions = given->extensions,
                   .media_type = "application/octet-stream",
                   .read_options = specs,
                   .write_options = specs};
    known->nodes[known->node_count++] = made;
    return STATUS_OK;
}

static status add_edge(graph *known, const into_edge *given, error *err) {
    const node *format =
        given->node ? graph_node_named(known, given->node, strlen(given->node)) : NULL;
    bool reads = given->read;
    if (!format || format->kind != NODE_BYTES || !(given->cost > 0) ||
        graph_edge_named(known, given->name) ||
        (reads ? given->start || given->write : !given->start || !given->write))
        return FAIL(err, STATUS_USAGE,
                    "the edge '%s' needs a name of its own, a format of files, a cost above 0, "
                    "and either `read` or `start` and `write`",
                    given->name);
    /* A plan adds two of its own. */
    if (known->edge_count + 2 >= LIMIT_EDGES)
        return FAIL(err, STATUS_LIMIT, "there are too many edges");
    outside_edge *made = &added.edges[added.edge_count++];
    *made = (outside_edge){{given->name, reads ? format : &batches_node,
                            reads ? &batches_node : format, given->cost, .module = "arrow",
                            .symbol = reads ? "outside_reader_ops" : "outside_writer_ops",
                            .may_restart = !reads},
                           given};
    known->edges[known->edge_count++] = &made->edge;
    return STATUS_OK;
}

static status add_module(graph *known, const into_module *given, error *err) {
    size_t before[] = {added.node_count, added.edge_count, added.option_count};
    status result = given->version == INTO_MODULE_VERSION
                        ? STATUS_OK
                        : FAIL(err, STATUS_USAGE, "the module is of version %d, not %d",
                               given->version, INTO_MODULE_VERSION);
    for (const into_node *each = given->nodes; !result && each && each->name; each++)
        result = add_node(known, each, err);
    for (const into_edge *each = given->edges; !result && each && each->name; each++)
        result = add_edge(known, each, err);
    if (result) {
        added.node_count = before[0];
        added.edge_count = before[1];
        added.option_count = before[2];
    }
    return result;
}

static status load(graph *known, const char *path, error *err) {
    void *library = dlopen(path, RTLD_NOW);
    const into_module *given = library ? dlsym(library, "into_module_main") : NULL;
    status result = given ? add_module(known, given, err)
                          : FAIL(err, STATUS_USAGE, "it is no module: %s", dlerror());
    if (result)
        error_at_place(err, path);
    return result;
}

static status search(graph *known, error *err) {
    char path[PATH_MAX];
    glob_t found = {0};
    status result = STATUS_OK;
    if (module_path("outside", "", path))
        glob(strncat(path, "/*.so", sizeof path - strlen(path) - 1), 0, NULL, &found);
    for (size_t i = 0; !result && i < found.gl_pathc; i++)
        result = load(known, found.gl_pathv[i], err);
    globfree(&found);
    for (const char *at = secure_getenv("INTO_MODULES"); !result && at && *at; at += *at == ':') {
        size_t size = strcspn(at, ":");
        *path = 0;
        result =
            size ? load(known, strncat(path, at, SMALLER(size, sizeof path - 1)), err) : STATUS_OK;
        at += size;
    }
    return result;
}

status outside_fill(graph *known, error *err) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < added.node_count; i++)
        known->nodes[known->node_count++] = &added.nodes[i];
    for (size_t i = 0; i < added.edge_count; i++)
        known->edges[known->edge_count++] = &added.edges[i].edge;
    status result = added.searched ? added.failure.code : search(known, &added.failure);
    added.searched = true;
    pthread_mutex_unlock(&lock);
    if (result)
        *err = added.failure;
    return result;
}

status outside_add(graph *known, const into_module *given, error *err) {
    pthread_mutex_lock(&lock);
    /* Another thread may have added some since the graph was filled. */
    for (size_t i = 0; i < added.node_count; i++)
        if (!graph_node_named(known, added.nodes[i].name, strlen(added.nodes[i].name)))
            known->nodes[known->node_count++] = &added.nodes[i];
    for (size_t i = 0; i < added.edge_count; i++)
        if (!graph_edge_named(known, added.edges[i].edge.name))
            known->edges[known->edge_count++] = &added.edges[i].edge;
    status result = add_module(known, given, err);
    pthread_mutex_unlock(&lock);
    return result;
}
