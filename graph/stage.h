/* What readers, steps, writers and layers implement.
 *
 * The run gives each stage a zeroed `state` of `state_size` bytes, and a zeroed `lane` of
 * `lane_size` bytes for each piece that can be under way at once. A lane serves one piece at a
 * time and is then used again, so it is the home of reusable buffers. `release` (for each lane)
 * and then `close` always run, also after a failed `open`; either may be NULL.
 *
 * Any call may say STATUS_UNIMPLEMENTED, with the reason as the cause. */
#ifndef INTO_GRAPH_STAGE_H
#define INTO_GRAPH_STAGE_H

#include "core/column.h"
#include "core/output.h"
#include "core/workers.h"
#include "graph/endpoint.h"
#include "graph/faults.h"

/* Rows go through in batches of about this size, so that they stay in a core's cache. */
#define BATCH_BYTES (256 * KIB)

/* Lives as long as the reader. */
typedef struct reading {
    struct run *run;
    job *job;
    endpoint *source;
    const edge *edge;
    input *input;       /* of a NODE_BYTES format, with its layers taken off */
    const field *pins;  /* the types that the user named (see pin_find); may be NULL */
    const field *hints; /* the columns of the target that is appended to; may be NULL */

    /* Set by `open`. */
    const field *schema; /* owned by the reader */
    bool provisional;    /* the schema is a guess until `finish` has confirmed it */
    uint64_t row_count;  /* if known already; else it stays SIZE_UNKNOWN */
    options dialect;     /* what was detected, under the names of the options that override it */
} reading;

typedef struct piece {
    claim claim;
    double progress; /* the share of the source read with this piece; 0 leaves it to the run */
    /* If the source is many files, the name of this piece's, at one address for all its pieces. */
    const char *file;
    /* Owned by a lane of the stage that set it, and later stages may change or swap out its
     * contents. NULL passes nothing on. */
    batch *rows;
    faults *faults;
    bool enough; /* set by a step that will pass on no later rows */
} piece;

/* A reader whose guess proves wrong passes on no more rows, learns from the rest of the input,
 * keeps that in the source's `learnt`, and says STATUS_AGAIN from `finish`. Once a pass has
 * reached `finish`, the next `open` is not provisional. */
typedef struct reader_ops {
    size_t state_size;
    size_t lane_size;
    status (*open)(void *state, reading *context, error *err);
    status (*claim)(void *state, void *lane, piece *next, error *err);  /* one at a time */
    status (*decode)(void *state, void *lane, piece *next, error *err); /* any thread */
    status (*absorb)(void *state, void *lane, piece *next, error *err); /* in order; may be NULL */
    status (*finish)(void *state, error *err);                          /* may be NULL */
    void (*release)(void *lane);
    void (*close)(void *state);
} reader_ops;

/* Lives as long as the step. */
typedef struct stepping {
    job *job;
    const void *argument;
    const field *input;
    const field *schema; /* starts as `input`; `open` may set one that the step owns */
} stepping;

typedef struct step_ops {
    size_t state_size;
    size_t lane_size;
    status (*open)(void *state, stepping *context, error *err);        /* may be NULL */
    status (*apply)(void *state, void *lane, piece *next, error *err); /* any thread */
    void (*release)(void *lane);
    void (*close)(void *state);
    /* In order, for a piece that `apply` has seen; may be NULL. Its rows are gone by then. */
    status (*absorb)(void *state, void *lane, piece *next, error *err);
    bool in_order;    /* `apply` sees the pieces one at a time and in order, so it can keep state */
    bool takes_cells; /* it works at `fields` too */
    bool keeps_columns; /* each column that it gives is the input's of that name */
} step_ops;

typedef enum if_exists {
    IF_EXISTS_FAIL,
    IF_EXISTS_APPEND,
    IF_EXISTS_REPLACE,
    IF_EXISTS_SKIP,
    IF_EXISTS_UPSERT /* only for a node that has the option `key` */
} if_exists;

/* Lives as long as the writer. */
typedef struct writing {
    struct run *run;
    job *job;
    endpoint *target;
    const edge *edge;
    if_exists mode;
    /* For a NODE_BYTES format. The output always starts empty. When appending to a file that has
     * bytes, `existing` reads them, and the writer copies what it keeps: see output_copy(). */
    output *output;
    input *existing;

    const field *existing_schema; /* `open` sets it when appending to columns that have types */
    bool is_final;                /* a store sets it if it cannot take back what it has written */
    uint64_t written_bytes;       /* a store may set it, for the report */
} writing;

/* What became of a commit whose run broke off. */
typedef enum commit_fate {
    FATE_UNKNOWN,
    FATE_UNDONE,
    FATE_COMMITTED
} commit_fate;

/* Batches are never empty. A failure's `row` counts within the batch. */
typedef struct writer_ops {
    size_t state_size;
    size_t lane_size;
    bool holds_back; /* writes nothing before `finish`, so a pipe need not wait for settled types */
    status (*open)(void *state, writing *context, error *err); /* before the source is opened */
    status (*start)(void *state, const field *schema,
                    error *err); /* writes nothing yet; may be NULL */
    status (*encode)(void *state, void *lane, batch *rows, error *err); /* any thread */
    status (*write)(void *state, void *lane, batch *rows, error *err);  /* in order */
    /* For a relay only, in the place of `start`, `encode` and `write`: moves all rows of the run's
     * source, and sets the run's `schema`, `rows_read` and `rows_written`. A run that has steps
     * takes no relay. */
    status (*transfer)(void *state, error *err);
    status (*finish)(void *state, error *err);
    /* For a store only. `commit` makes everything visible at once; `close` rolls back unless it
     * did. `drop` deletes what the context names, and is called by itself. */
    status (*commit)(void *state, error *err);
    status (*drop)(writing *context, error *err);
    /* Both may be NULL. Just before `commit`, `receipt` may write a text by which `settle`, which
     * is called by itself, can tell that commit's fate. It says only what is certain. */
    status (*receipt)(void *state, buffer *out, error *err);
    status (*settle)(writing *context, const char *receipt, commit_fate *out, error *err);
    void (*release)(void *lane);
    void (*close)(void *state);
} writer_ops;

/* What the mode says of a target that is there: STATUS_OK to change it, STATUS_ENOUGH to
 * skip, or the refusal. A store's `open` calls it, and gives up unless it is STATUS_OK. */
MUST_USE status writing_meets_existing(const writing *context, error *err);

/* The result borrows `inner`. Finishing or closing it leaves `inner` alone. */
typedef struct layer_ops {
    status (*open_input)(job *owner, const endpoint *about, input *inner, input **out, error *err);
    status (*open_output)(job *owner, const endpoint *about, output *inner, output **out,
                          error *err);
} layer_ops;

/* The type that `pins` names for the member `name` of the struct at `path` ("" for the table), or
 * NULL. Members of structs are named with dots, as in `user.id`. */
const field *pin_find(const field *pins, const char *path, const char *name);

#endif
