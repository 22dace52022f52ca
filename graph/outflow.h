/* The second half of a route at work: the writer, the target's layers, and its staged file. */
#ifndef INTO_GRAPH_OUTFLOW_H
#define INTO_GRAPH_OUTFLOW_H

#include "core/staging.h"
#include "graph/run.h"
#include "graph/site.h"

/* Must not move once it is open. */
typedef struct outflow {
    writing context;
    const edge *edge;
    const writer_ops *writer;
    void *state;
    staging staging;
    upload *upload; /* in the place of the staging, for a remote file; it is outputs[0] */
    int device;     /* open while `has_device`: a pipe or device that the target's path names */
    bool has_device;
    bool final;                   /* what is written cannot be taken back */
    bool committing;              /* so some of it may have stayed, even after a failure */
    output *outputs[LIMIT_STACK]; /* from the stored bytes inwards */
    input *existing[LIMIT_STACK];
} outflow;

/* Opens the route's edges from its writer on. STATUS_ENOUGH says that the target is there and is
 * to be skipped. Close the outflow also after a failure. */
MUST_USE status outflow_open(outflow *self, run *owner, endpoint *target, if_exists mode,
                             const route *way, error *err);
MUST_USE status outflow_start(outflow *self, const field *schema, error *err);
/* `*lane` starts as NULL, and then serves one outflow. */
MUST_USE status outflow_encode(outflow *self, void **lane, batch *rows, error *err);
MUST_USE status outflow_write(outflow *self, void *lane, batch *rows, error *err);
/* Writes the last bytes. Nothing is visible before the commit. */
MUST_USE status outflow_finish(outflow *self, error *err);
/* After that, frees all that the commit does not need. */
void outflow_shrink(outflow *self);
MUST_USE status outflow_commit(outflow *self, error *err);
/* After the finish, hands the commit of a remote file to the caller. NULL in a dry run. */
upload *outflow_take_upload(outflow *self);
uint64_t outflow_written_bytes(const outflow *self);
/* Leaves `*lane` NULL. */
void outflow_release_lane(const outflow *self, void **lane);
/* After its lanes are released. Rolls back unless committed. A zeroed outflow may be closed. */
void outflow_close(outflow *self);

#endif
