/* Reads an ArrowArrayStream. Each array becomes a body whose buffers lie in the address space,
 * which is then sliced and checked as that of a file is. */
#include "converters/arrow/c/file.h"
#include "converters/arrow/reader.h"
#include "converters/arrow_schema/c_schema.h"

/* The interface gives no sizes of buffers. */
#define ANY_BYTES ((uint64_t)1 << 56)

typedef struct importer {
    arrow_reader reader;
    struct ArrowArrayStream *stream;
    bool is_table;
    const struct ArrowArray **dictionaries; /* of the latest array, */
    body *latest;                           /* which is held so that its addresses are not reused */
    outside_file file;
    struct ArrowArrayStream own;
} importer;

static status read_memory(input *self, uint64_t offset, char *to, size_t size, size_t *got,
                          error *err) {
    const char *from;
    (void)self;
    (void)err;
    memcpy(&from, &offset, sizeof from);
    if (size)
        memcpy(to, from, size);
    *got = size;
    return STATUS_OK;
}

static void close_memory(input *self) {
    memory_free(self);
}

static status stream_status(importer *self, int code, error *err) {
    if (self->file.failure.code || !code)
        return outside_file_status(&self->file, code ? INTO_FAILED : INTO_DONE, err);
    const char *cause =
        self->stream->get_last_error ? self->stream->get_last_error(self->stream) : NULL;
    return FAIL(err, STATUS_DATA, "%s", cause ? cause : strerror(code));
}

typedef struct binding {
    importer *owner;
    body *body;
    buffer buffers;
    error *err;
} binding;

static void add_buffer(binding *self, const void *data, uint64_t start, uint64_t size) {
    buffer_append(&self->buffers, &(arrow_buffer){(uintptr_t)data + start, data ? size : 0},
                  sizeof(arrow_buffer));
}

static status bind_dictionary(importer *self, const layout *form, const struct ArrowArray *values,
                              error *err);

/* A struct's offset counts for its children too, so `skipped` of the array's rows are not in view.
 */
static status bind_array(binding *self, const layout *form, const struct ArrowArray *from,
                         uint64_t skipped) {
    size_t count = body_buffer_count(form->kind);
    bool is_encoded = form->kind == LAYOUT_INDICES;
    bool has_views = form->kind == LAYOUT_VIEWS;
    if (from->length < (int64_t)skipped || from->offset < 0 ||
        from->n_buffers < (int64_t)count + has_views ||
        (is_encoded ? !from->dictionary : from->n_children != (int64_t)form->child_count))
        return FAIL_DAMAGED(self->err, "an array does not agree with its schema");
    uint64_t start = (uint64_t)from->offset + skipped;
    size_t more = has_views ? (size_t)from->n_buffers - count - 1 : 0;
    self->body->arrays[form->node] = (body_array){
        {(uint64_t)from->length - skipped, count && from->buffers[0] && from->null_count},
        self->buffers.size / sizeof(arrow_buffer),
        count + more,
        start};
    for (size_t i = 0; i < count; i++) {
        bool by_row = i && form->kind != LAYOUT_BITS && (i == 1 || form->kind == LAYOUT_LIST_VIEW);
        add_buffer(self, from->buffers[i],
                   by_row ? start * (has_views ? sizeof(arrow_view) : form->width) : 0, ANY_BYTES);
    }
    for (size_t i = 0; i < more; i++)
        add_buffer(self, from->buffers[count + i], 0,
                   load_64((const char *)from->buffers[count + more] + 8 * i));
    if (is_encoded)
        return bind_dictionary(self->owner, form, from->dictionary, self->err);
    uint64_t each = form->kind == LAYOUT_STRUCT       ? 1
                    : form->kind == LAYOUT_FIXED_LIST ? form->width
                                                      : 0;
    for (size_t i = 0; i < form->child_count; i++)
        TRY(bind_array(self, &form->children[i], from->children[i], start * each));
    return STATUS_OK;
}

/* Hands the buffers to the body, with the dictionaries as they are now. */
static status end_binding(binding *self, status result) {
    if (!result)
        result = buffer_status(&self->buffers, self->err);
    if (!result)
        result = body_take_buffers(self->body, self->buffers.data,
                                   self->buffers.size / sizeof(arrow_buffer), self->err);
    buffer_release(&self->buffers);
    return result;
}

static bool same_array(const struct ArrowArray *a, const struct ArrowArray *b) {
    return a && !b->n_children && a->length == b->length && a->offset == b->offset &&
           a->n_buffers == b->n_buffers && b->n_buffers &&
           !memcmp(a->buffers, b->buffers, (size_t)b->n_buffers * sizeof(void *));
}

static status bind_dictionary(importer *self, const layout *form, const struct ArrowArray *values,
                              error *err) {
    const dictionary_kind *kind = &self->reader.messages.schema.dictionaries[form->dictionary];
    bool is_known = same_array(self->dictionaries[form->dictionary], values);
    self->dictionaries[form->dictionary] = values;
    if (is_known)
        return STATUS_OK;
    binding work = {self, .err = err};
    status result = body_new(&self->reader.source, kind->node_count, &work.body, err);
    if (!result) {
        work.body->length = (uint64_t)values->length;
        result = end_binding(&work, bind_array(&work, kind->values, values, 0));
    }
    if (!result)
        result = arrow_reader_set_dictionary(&self->reader, form->dictionary, work.body, err);
    body_let_go(work.body);
    return result;
}

static status bind_table(binding *self, const struct ArrowArray *rows) {
    const layout *root = &self->owner->reader.messages.schema.root;
    if (!self->owner->is_table)
        return bind_array(self, root->children, rows, 0);
    if (rows->n_children != (int64_t)root->child_count || rows->length < 0 || rows->offset < 0)
        return FAIL_DAMAGED(self->err, "an array does not agree with its schema");
    const char *validity = rows->n_buffers && rows->null_count ? rows->buffers[0] : NULL;
    for (int64_t row = 0; validity && row < rows->length; row++)
        if (!bit_get(validity, (size_t)(rows->offset + row)))
            return FAIL(self->err, STATUS_UNFIT, "a whole row is null, which no table can hold");
    for (size_t i = 0; i < root->child_count; i++)
        TRY(bind_array(self, &root->children[i], rows->children[i], (uint64_t)rows->offset));
    return STATUS_OK;
}

static status next_array(arrow_reader *reader, bool *ended, error *err) {
    importer *self = (importer *)reader;
    binding work = {self, .err = err};
    TRY(body_new(&reader->source, reader->messages.schema.node_count, &reader->current, err));
    work.body = reader->current;
    struct ArrowArray *rows = &work.body->borrowed;
    /* Whatever else is forgotten of a source, that it has been read must not be. */
    reader->context->source->spent = !self->file.edge;
    TRY(stream_status(self, self->stream->get_next(self->stream, rows), err));
    *ended = !rows->release;
    if (*ended)
        return STATUS_OK;
    work.body->length = (uint64_t)rows->length;
    TRY(end_binding(&work, bind_table(&work, rows)));
    body_let_go(self->latest);
    self->latest = work.body;
    self->latest->holders++;
    return STATUS_OK;
}

static status open_stream(importer *self, reading *context, error *err) {
    static const input_ops memory_ops = {read_memory, close_memory};
    container *messages = &self->reader.messages;
    struct ArrowSchema given = {0};
    messages->owner = context->job;
    if (!(messages->input = memory_new(1, sizeof(input))))
        return FAIL_MEMORY(err);
    *messages->input = (input){&memory_ops, SIZE_UNKNOWN, true};
    TRY(stream_status(self, self->stream->get_schema(self->stream, &given), err));
    self->is_table = !strcmp(given.format, "+s");
    status result = c_schema_read(&given, &messages->schema, err);
    given.release(&given);
    TRY(result);
    if (!(self->dictionaries = memory_new(messages->schema.dictionary_count, sizeof(void *))))
        return FAIL_MEMORY(err);
    return arrow_reader_start(&self->reader, context, next_array, err);
}

static status stream_open(void *state, reading *context, error *err) {
    importer *self = state;
    self->stream = context->source->handle;
    if (context->source->spent)
        return FAIL(err, STATUS_DATA,
                    "the run has to start over, but these rows can be read only once");
    /* No decimal can be widened on a second reading, so there is nothing to guess. */
    context->source->settled = true;
    return open_stream(self, context, err);
}

static status outside_open(void *state, reading *context, error *err) {
    importer *self = state;
    self->stream = &self->own;
    outside_file_start(&self->file, context->edge, context->source, context->input, NULL);
    TRY(outside_file_status(&self->file, self->file.edge->read(&self->file.face, &self->own), err));
    return open_stream(self, context, err);
}

static void importer_close(void *state) {
    importer *self = state;
    body_let_go(self->latest);
    arrow_reader_close(&self->reader);
    memory_free(self->dictionaries);
    if (self->own.release)
        self->own.release(&self->own);
    outside_file_close(&self->file);
}

const reader_ops array_reader_ops = ARROW_READER_OPS(importer, stream_open, importer_close);
const reader_ops outside_reader_ops = ARROW_READER_OPS(importer, outside_open, importer_close);
