/* Turns batches into ArrowArrays. Their memory is whoever's takes them, and no job's. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "converters/arrow/body.h"
#include "converters/arrow/c/file.h"
#include "converters/arrow/export.h"
#include "converters/arrow_schema/c_schema.h"
#include "graph/run.h"

#define ALIGNMENT_BYTES 64
#define SMALL_TABLE_BYTES (2 * MIB)
#define SLAB_BYTES (16 * MIB)

/* Starts some memory that arrays share. Each holds it, since a child may be moved out. */
typedef struct slab {
    atomic_size_t holders;
    size_t mapped_bytes; /* 0 if it is from malloc */
} slab;

typedef struct exporter {
    writing *context;
    array_sink *sink;
    arrow_schema layouts;

    /* Faults on fresh memory are much of the work of a large table, so its pages are asked for a
     * batch at a time. Huge pages are faster still once warm, but on virtual machines that hand
     * free memory back they made a first reading twice as slow. */
    bool keeps_all;
    pthread_mutex_t lock;
    uint64_t total_bytes;
    slab *filling;
    size_t filled_bytes;

    outside_file file;
    struct ArrowSchema schema;
} exporter;

typedef struct export_lane {
    listing listing;
    struct ArrowArray rows;
} export_lane;

static size_t aligned(size_t size) {
    return size + -size % ALIGNMENT_BYTES;
}

static void slab_let_go(slab *self) {
    if (!self || --self->holders)
        return;
    if (self->mapped_bytes)
        munmap(self, self->mapped_bytes);
    else
        free(self);
}

static slab *slab_map(void) {
    slab *self = mmap(NULL, SLAB_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (self == MAP_FAILED)
        return NULL;
    *self = (slab){1, SLAB_BYTES};
    return self;
}

/* Gives room, and the slab that it is in, which the caller then holds. */
static char *take_room(exporter *self, size_t size, slab **home) {
    char *room = NULL;
    pthread_mutex_lock(&self->lock);
    self->total_bytes += size;
    bool shares = self->keeps_all && self->total_bytes > SMALL_TABLE_BYTES && size < SLAB_BYTES / 4;
    if (shares && (!self->filling || self->filled_bytes + size > SLAB_BYTES)) {
        slab_let_go(self->filling);
        self->filling = slab_map();
        self->filled_bytes = ALIGNMENT_BYTES;
    }
    if (shares && (*home = self->filling)) {
        (*home)->holders++;
        room = (char *)*home + self->filled_bytes;
        self->filled_bytes += size;
    }
    pthread_mutex_unlock(&self->lock);
    if (room) {
        size_t into_page = (uintptr_t)room % (size_t)getpagesize();
        madvise(room - into_page, into_page + size, MADV_POPULATE_WRITE);
    }
    if (shares || !(*home = aligned_alloc(ALIGNMENT_BYTES, ALIGNMENT_BYTES + size)))
        return room;
    **home = (slab){1};
    return (char *)*home + ALIGNMENT_BYTES;
}

static void release_array(struct ArrowArray *self) {
    for (int64_t i = 0; i < self->n_children; i++)
        if (self->children[i]->release)
            self->children[i]->release(self->children[i]);
    self->release = NULL;
    slab_let_go(self->private_data);
}

/* Walks a listing, and the room that it is copied to. */
typedef struct copying {
    slab *home;
    const arrow_node *node;
    buffer *const *part;
    struct ArrowArray *arrays;
    void **pointers;
    char *bytes;
} copying;

static void copy_array(copying *self, const layout *form, arrow_node counts, bool is_table,
                       struct ArrowArray *out) {
    size_t buffer_count = body_buffer_count(form->kind);
    *out = (struct ArrowArray){(int64_t)counts.length,
                               (int64_t)counts.null_count,
                               0,
                               (int64_t)buffer_count,
                               (int64_t)form->child_count,
                               (const void **)self->pointers,
                               (struct ArrowArray **)self->pointers + buffer_count,
                               NULL,
                               release_array,
                               self->home};
    self->home->holders++;
    self->pointers += buffer_count + form->child_count;
    for (size_t i = 0; i < buffer_count; i++) {
        const buffer *part = is_table ? &(buffer){0} : *self->part++;
        out->buffers[i] = i || counts.null_count ? self->bytes : NULL;
        /* An array without rows still has one offset. */
        memset(self->bytes, 0, ALIGNMENT_BYTES);
        if (part->size)
            memcpy(self->bytes, part->data, part->size);
        self->bytes += aligned(part->size + 1);
    }
    for (size_t i = 0; i < form->child_count; i++)
        copy_array(self, &form->children[i], *self->node++, false,
                   out->children[i] = self->arrays++);
}

static status exporter_encode(void *state, void *lane, batch *rows, error *err) {
    exporter *self = state;
    export_lane *mine = lane;
    listing *all = &mine->listing;
    const layout *root = &self->layouts.root;
    if (mine->rows.release)
        mine->rows.release(&mine->rows);
    all->nodes.size = all->parts.size = 0;
    for (size_t i = 0; i < rows->child_count; i++) {
        TRY(export_column(&root->children[i], &rows->children[i], err));
        export_list(&root->children[i], &rows->children[i], all);
    }
    if (all->nodes.failed || all->parts.failed)
        return FAIL_MEMORY(err);
    copying work = {NULL, (const arrow_node *)all->nodes.data, (buffer *const *)all->parts.data};
    size_t array_count = self->layouts.node_count;
    size_t part_count = all->parts.size / sizeof(buffer *);
    size_t head_bytes =
        aligned(array_count * sizeof mine->rows + (array_count + part_count + 1) * sizeof(void *));
    size_t size = head_bytes + ALIGNMENT_BYTES;
    for (size_t i = 0; i < part_count; i++)
        size += aligned(work.part[i]->size + 1);
    char *room = take_room(self, size, &work.home);
    if (!room)
        return FAIL(err, STATUS_LIMIT, "there is no memory left for the rows");
    work.arrays = (struct ArrowArray *)room;
    work.pointers = (void **)(work.arrays + array_count);
    work.bytes = room + head_bytes;
    copy_array(&work, root, (arrow_node){rows->length}, true, &mine->rows);
    slab_let_go(work.home);
    return STATUS_OK;
}

static void exporter_release(void *lane) {
    export_lane *mine = lane;
    if (mine->rows.release)
        mine->rows.release(&mine->rows);
    buffer_release(&mine->listing.nodes);
    buffer_release(&mine->listing.parts);
}

static void exporter_close(void *state) {
    exporter *self = state;
    outside_file_close(&self->file);
    if (self->schema.release)
        self->schema.release(&self->schema);
    slab_let_go(self->filling);
    arrow_schema_release(&self->layouts);
}

static status find_layouts(exporter *self, const field *schema, error *err) {
    return c_schema_write(schema, &self->schema) ? c_schema_read(&self->schema, &self->layouts, err)
                                                 : FAIL_MEMORY(err);
}

static status sink_open(void *state, writing *context, error *err) {
    exporter *self = state;
    (void)err;
    *self = (exporter){context, context->run->dry ? NULL : context->target->handle,
                       .keeps_all = endpoint_format(context->target)->in_memory,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    context->is_final = self->sink && !self->keeps_all;
    return STATUS_OK;
}

static status sink_start(void *state, const field *schema, error *err) {
    exporter *self = state;
    TRY(find_layouts(self, schema, err));
    return self->sink ? self->sink->start(self->sink, schema, err) : STATUS_OK;
}

static status sink_write(void *state, void *lane, batch *rows, error *err) {
    exporter *self = state;
    struct ArrowArray *made = &((export_lane *)lane)->rows;
    if (!self->sink)
        return STATUS_OK;
    TRY(self->sink->take(self->sink, made, err));
    made->release = NULL;
    self->context->written_bytes += column_size_bytes(rows) + 1;
    return STATUS_OK;
}

static status sink_finish(void *state, error *err) {
    (void)state;
    (void)err;
    return STATUS_OK;
}

const writer_ops array_writer_ops = {
    sizeof(exporter),      sizeof(export_lane),         .open = sink_open,
    .start = sink_start,   .encode = exporter_encode,   .write = sink_write,
    .finish = sink_finish, .release = exporter_release, .close = exporter_close};

static status outside_open(void *state, writing *context, error *err) {
    exporter *self = state;
    *self = (exporter){context, .lock = PTHREAD_MUTEX_INITIALIZER};
    outside_file_start(&self->file, context->edge, context->target, NULL, context->output);
    return context->existing ? FAIL(err, STATUS_UNIMPLEMENTED, "it cannot append") : STATUS_OK;
}

static status outside_start(void *state, const field *schema, error *err) {
    exporter *self = state;
    TRY(find_layouts(self, schema, err));
    return outside_file_status(&self->file, self->file.edge->start(&self->file.face, &self->schema),
                               err);
}

static status outside_write(void *state, void *lane, batch *rows, error *err) {
    outside_file *file = &((exporter *)state)->file;
    (void)rows;
    return outside_file_status(file, file->edge->write(&file->face, &((export_lane *)lane)->rows),
                               err);
}

static status outside_finish(void *state, error *err) {
    outside_file *file = &((exporter *)state)->file;
    return file->edge->finish ? outside_file_status(file, file->edge->finish(&file->face), err)
                              : STATUS_OK;
}

const writer_ops outside_writer_ops = {
    sizeof(exporter),         sizeof(export_lane),         .open = outside_open,
    .start = outside_start,   .encode = exporter_encode,   .write = outside_write,
    .finish = outside_finish, .release = exporter_release, .close = exporter_close};
