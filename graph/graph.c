#include "graph/graph.h"

#include "core/names.h"

status graph_add(graph *self, const converter *part, error *err) {
    for (const node *const *each = part->nodes; *each; each++) {
        if (self->node_count == LIMIT_NODES)
            return FAIL(err, STATUS_LIMIT, "the graph has more than %d nodes", LIMIT_NODES);
        self->nodes[self->node_count++] = *each;
    }
    for (const edge *each = part->edges; each->name; each++) {
        if (self->edge_count == LIMIT_EDGES)
            return FAIL(err, STATUS_LIMIT, "the graph has more than %d edges", LIMIT_EDGES);
        self->edges[self->edge_count++] = each;
    }
    return STATUS_OK;
}

const node *graph_node_named(const graph *self, const char *name, size_t size) {
    for (size_t i = 0; i < self->node_count; i++)
        if (spells(name, size, self->nodes[i]->name) ||
            has_word(self->nodes[i]->aliases, name, size))
            return self->nodes[i];
    return NULL;
}

const node *graph_node_with_extension(const graph *self, const char *extension, size_t size) {
    for (size_t i = 0; i < self->node_count; i++)
        if (has_word(self->nodes[i]->extensions, extension, size))
            return self->nodes[i];
    return NULL;
}

const edge *graph_edge_named(const graph *self, const char *name) {
    for (size_t i = 0; i < self->edge_count; i++)
        if (!strcmp(self->edges[i]->name, name))
            return self->edges[i];
    return NULL;
}
