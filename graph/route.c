/* Dijkstra's search. A state is a node and a phase, since a format may be both ends of a route,
 * and since rows are read once and written once: no route stops over in some third format, which
 * might not hold them exactly. */
#include "graph/route.h"

typedef enum phase {
    PHASE_SOURCE,
    PHASE_BEFORE_VIA,
    PHASE_ROWS,
    PHASE_TARGET
} phase;

/* States are numbered: in the first and last phase by the level in the stack, else by the node. */
enum {
    STATE_COUNT = 4 * LIMIT_NODES,
    NO_STATE = -1
};

typedef struct visit {
    double cost;
    size_t hops;
    size_t edge; /* that led here, as its place in the graph */
    int previous;
    int state;
} visit;

typedef struct search {
    const graph *known;
    const route_query *query;
    bool out_of_core;
    visit best[STATE_COUNT];
    bool settled[STATE_COUNT];
    /* An edge is followed at most twice between nodes of rows, or once for each level. */
    visit heap[LIMIT_STACK * LIMIT_EDGES + 1];
    size_t heap_size;
} search;

static bool comes_first(const visit *a, const visit *b) {
    if (a->cost != b->cost)
        return a->cost < b->cost;
    return a->hops != b->hops ? a->hops < b->hops : a->edge < b->edge;
}

static void heap_push(search *self, visit added) {
    size_t at = self->heap_size++;
    for (; at && comes_first(&added, &self->heap[(at - 1) / 2]); at = (at - 1) / 2)
        self->heap[at] = self->heap[(at - 1) / 2];
    self->heap[at] = added;
}

static visit heap_pop(search *self) {
    visit first = self->heap[0];
    visit last = self->heap[--self->heap_size];
    size_t at = 0;
    for (size_t child = 1; child < self->heap_size; at = child, child = 2 * at + 1) {
        child +=
            child + 1 < self->heap_size && comes_first(&self->heap[child + 1], &self->heap[child]);
        if (!comes_first(&self->heap[child], &last))
            break;
        self->heap[at] = self->heap[child];
    }
    self->heap[at] = last;
    return first;
}

static int state_of(phase when, size_t number) {
    return (int)when * LIMIT_NODES + (int)number;
}

static int rows_state(const search *self, const node *rows, bool passed_via) {
    if (self->out_of_core && rows->in_memory)
        return NO_STATE;
    passed_via |= !self->query->via || rows == self->query->via;
    for (size_t i = 0; i < self->known->node_count; i++)
        if (self->known->nodes[i] == rows)
            return state_of(passed_via ? PHASE_ROWS : PHASE_BEFORE_VIA, i);
    return NO_STATE;
}

/* Where the edge leads from this state, if it starts there. */
static int follow(const search *self, int state, const edge *along) {
    const stack *source = &self->query->from;
    const stack *target = &self->query->to;
    phase when = (phase)(state / LIMIT_NODES);
    size_t number = (size_t)state % LIMIT_NODES;
    if (when == PHASE_TARGET)
        return !along->from && number + 1 < target->count && along->to == target->nodes[number + 1]
                   ? state + 1
                   : NO_STATE;
    if (along->from != (when == PHASE_SOURCE ? source->nodes : self->known->nodes)[number])
        return NO_STATE;
    if (!along->to)
        return when == PHASE_SOURCE && number ? state - 1 : NO_STATE;
    if (along->to->kind == NODE_ROWS)
        return rows_state(self, along->to, when == PHASE_ROWS);
    bool may_write = when == PHASE_ROWS || (when == PHASE_SOURCE && self->query->may_relay);
    return may_write && along->to == target->nodes[0] ? state_of(PHASE_TARGET, 0) : NO_STATE;
}

static bool is_excluded(const route_query *query, const edge *candidate) {
    for (size_t i = 0; i < query->excluded_count; i++)
        if (query->excluded[i] == candidate)
            return true;
    return candidate->applies && !(query->run && candidate->applies(query->run));
}

static void expand(search *self, const visit *here) {
    for (size_t i = 0; i < self->known->edge_count && here->hops < LIMIT_ROUTE; i++) {
        const edge *along = self->known->edges[i];
        int next = follow(self, here->state, along);
        if (next != NO_STATE && !self->settled[next] && !is_excluded(self->query, along))
            heap_push(self,
                      (visit){here->cost + along->cost, here->hops + 1, i, here->state, next});
    }
}

static bool find_between_stacks(const graph *known, const route_query *query, route *out) {
    const node *first = query->from.nodes[0];
    const node *last = query->to.nodes[0];
    search self = {known, query, .out_of_core = !first->in_memory && !last->in_memory};
    int start = first->kind == NODE_ROWS ? rows_state(&self, first, false)
                                         : state_of(PHASE_SOURCE, query->from.count - 1);
    int goal = last->kind == NODE_ROWS ? rows_state(&self, last, true)
                                       : state_of(PHASE_TARGET, query->to.count - 1);
    if (start == NO_STATE || goal == NO_STATE)
        return false;

    heap_push(&self, (visit){.previous = NO_STATE, .state = start});
    while (self.heap_size && !self.settled[goal]) {
        visit here = heap_pop(&self);
        if (self.settled[here.state])
            continue;
        self.settled[here.state] = true;
        self.best[here.state] = here;
        expand(&self, &here);
    }
    if (!self.settled[goal])
        return false;
    *out = (route){.count = self.best[goal].hops, .cost = self.best[goal].cost};
    int state = goal;
    for (size_t left = out->count; left-- > 0; state = self.best[state].previous)
        out->edges[left] = known->edges[self.best[state].edge];
    return true;
}

static const edge *cheapest_edge(const graph *known, const route_query *query, const node *from,
                                 const node *to) {
    const edge *best = NULL;
    for (size_t i = 0; i < known->edge_count; i++) {
        const edge *each = known->edges[i];
        if (each->from == from && each->to == to && !is_excluded(query, each) &&
            (!best || each->cost < best->cost))
            best = each;
    }
    return best;
}

/* Every route between the stacks needs the same way there and back, so those are found apart. */
static bool find_through_here(const graph *known, const route_query *query, route *out) {
    if (!find_between_stacks(known, query, out))
        return false;
    out->fetch = query->from_remote ? cheapest_edge(known, query, query->from_remote, NULL) : NULL;
    out->send = query->to_remote ? cheapest_edge(known, query, NULL, query->to_remote) : NULL;
    out->cost += (out->fetch ? out->fetch->cost : 0) + (out->send ? out->send->cost : 0);
    return !out->fetch == !query->from_remote && !out->send == !query->to_remote;
}

bool route_find(const graph *known, const route_query *query, route *out) {
    bool found = find_through_here(known, query, out);
    const edge *relay = query->may_relay && query->from_remote && query->to_remote
                            ? cheapest_edge(known, query, query->from_remote, query->to_remote)
                            : NULL;
    if (relay && (!found || relay->cost < out->cost))
        *out = (route){{relay}, .count = 1, .cost = relay->cost};
    return found || relay;
}
