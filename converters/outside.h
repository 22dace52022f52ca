/* Modules from outside the project, as lib/into.h describes them. */
#ifndef INTO_CONVERTERS_OUTSIDE_H
#define INTO_CONVERTERS_OUTSIDE_H

#include "graph/graph.h"
#include "lib/into.h"

/* Adds those of the process to a graph that has the built-in formats. */
MUST_USE status outside_fill(graph *known, error *err);
/* Adds one to the process. `known` is a graph that has been filled. */
MUST_USE status outside_add(graph *known, const into_module *given, error *err);

#endif
