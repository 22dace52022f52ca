/* The buffers of one record batch, from which any thread reads the parts that it needs. They stay
 * in the file unless they are compressed; then they are unpacked to memory or to a scratch file. */
#ifndef INTO_CONVERTERS_ARROW_BODY_H
#define INTO_CONVERTERS_ARROW_BODY_H

#include "converters/arrow/container.h"
#include "converters/codec/decoding.h"
#include "core/column.h"
#include "lib/into.h"

/* Decoded values. They do not change while a body holds them. */
typedef struct dictionary {
    atomic_size_t holders;
    column values;
    size_t largest_bytes; /* of one value */
} dictionary;

/* One node, and where its buffers are among the body's. */
typedef struct body_array {
    arrow_node node;
    size_t first_buffer;
    size_t buffer_count;
    uint64_t first_row; /* of a sliced array in memory, among its bits and in its runs */
} body_array;

typedef struct body {
    struct body_source *source;
    atomic_size_t holders;
    uint64_t length;
    body_array *arrays; /* by a layout's `node` */
    arrow_buffer *buffers;
    size_t buffer_count;
    dictionary **dictionaries; /* as they were when the batch came; NULL where none had */
    size_t dictionary_count;

    input *input; /* that the buffers' offsets count in; NULL if they count in `held` */
    buffer held;
    int scratch;                /* or -1 */
    struct ArrowArray borrowed; /* that the buffers lie in, if any; the body releases it */
} body;

/* What one reader's bodies share. It outlives them. */
typedef struct body_source {
    container *messages;
    dictionary **dictionaries; /* the latest */
    decoding *decodings;       /* for each thread */
    /* The memory of a body that is done with. Were it freed, malloc would come to keep as much for
     * every thread. */
    buffer spare;
    pthread_mutex_t spare_lock;
} body_source;

/* Checks the RecordBatch table `records` of the message against the layouts. Let go of the body
 * also after a failure. */
MUST_USE status body_open(body_source *source, const message *from, flat_table records,
                          const layout *forms, size_t form_count, size_t node_count, body **out,
                          error *err);
/* For a body that is put together by hand: fill its arrays and its length between these two. The
 * second gives it its buffers, and the dictionaries as they are by then. */
MUST_USE status body_new(body_source *source, size_t node_count, body **out, error *err);
MUST_USE status body_take_buffers(body *self, const void *buffers, size_t count, error *err);
/* Without the variadic ones of views. */
size_t body_buffer_count(layout_kind kind);
/* Both take NULL, and free what nobody holds any more. */
void body_let_go(body *self);
void dictionary_let_go(dictionary *self);

/* Some bytes of one of an array's buffers, which are numbered from its validity on. */
typedef struct extent {
    size_t buffer;
    uint64_t offset;
    uint64_t size;
} extent;

/* Each refuses an extent that the buffer does not have, before anything is allocated. */
MUST_USE status body_check(const body *self, const layout *form, extent wanted, error *err);
/* Replaces the contents of `to`. */
MUST_USE status body_copy(const body *self, const layout *form, extent wanted, buffer *to,
                          error *err);
/* Points at the bytes, in `room` unless they are in memory. They are padded, but not aligned. */
MUST_USE status body_view(const body *self, const layout *form, extent wanted, buffer *room,
                          const char **bytes, error *err);

#endif
