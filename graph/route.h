/* The cheapest way from one form to another. */
#ifndef INTO_GRAPH_ROUTE_H
#define INTO_GRAPH_ROUTE_H

#include "graph/endpoint.h"

#define LIMIT_ROUTE 32

/* Always of this shape: unwrapping layers, a reader, steps, a writer, wrapping layers. A route
 * that starts or ends at a node of rows lacks that half. Or else it is one relay. */
typedef struct route {
    const edge *edges[LIMIT_ROUTE];
    const void *ops[LIMIT_ROUTE]; /* of each edge, once run_find_route() has loaded them */
    size_t count;
    double cost;
    /* Before and after those, for files on another machine; else NULL. */
    const edge *fetch;
    const edge *send;
} route;

typedef struct route_query {
    stack from;
    stack to;
    const node *via; /* a node of rows that the route must pass; may be NULL */
    const edge *const *excluded;
    size_t excluded_count;
    bool may_relay;          /* nothing needs to see the rows */
    const node *from_remote; /* may be NULL */
    const node *to_remote;
    const struct run *run; /* for the edges that ask whether they apply; may be NULL */
} route_query;

/* Of equally cheap routes it takes the one with fewer edges, and then the one whose last edge was
 * added to the graph first. False if there is none. */
MUST_USE bool route_find(const graph *known, const route_query *query, route *out);

static inline bool edge_writes(const edge *self) {
    return self->to && self->to->kind != NODE_ROWS;
}

#endif
