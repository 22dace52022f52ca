/* Rows within this process, as Arrow's C interfaces have them: the ends of the library's calls, and
 * the edges of modules from outside. */
#ifndef INTO_CONVERTERS_ARROW_PROCESS_H
#define INTO_CONVERTERS_ARROW_PROCESS_H

#include "graph/stage.h"
#include "lib/into.h"

/* As a source, the endpoint's `handle` is an ArrowArrayStream. As a target it is an array_sink. */
extern const node array_stream_node;
/* A target that keeps all its arrays, so it can start over. Its `handle` is an array_sink. */
extern const node array_table_node;

typedef struct array_sink {
    /* Runs again if the run starts over. */
    status (*start)(struct array_sink *self, const field *schema, error *err);
    /* Takes over the array, unless it fails. */
    status (*take)(struct array_sink *self, struct ArrowArray *rows, error *err);
} array_sink;

/* Its ops are the module arrow's `outside_reader_ops` or `outside_writer_ops`. */
typedef struct outside_edge {
    edge edge;
    const into_edge *given;
} outside_edge;

#endif
