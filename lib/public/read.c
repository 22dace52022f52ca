/* A source as an ArrowArrayStream: a queue of arrays, which a conversion fills. */
#include <errno.h>

#include "converters/arrow_schema/c_schema.h"
#include "lib/call.h"

/* So many arrays may wait for a caller who reads as the conversion goes. */
#define WAITING_ARRAYS 4

typedef struct queue {
    array_sink sink;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    field schema;
    buffer arrays;
    size_t taken_bytes;
    bool started;
    bool ended;
    bool succeeded;
    char *answer;
    char *detail; /* of the problem */

    /* For a conversion on a thread of its own. */
    bool has_thread;
    pthread_t thread;
    into_context context;
    int abandoned;
    const char *source; /* these two are read before the call returns */
    const char *options;
} queue;

static size_t waiting_count(const queue *self) {
    return (self->arrays.size - self->taken_bytes) / sizeof(struct ArrowArray);
}

static void take_first(queue *self, struct ArrowArray *out) {
    memcpy(out, self->arrays.data + self->taken_bytes, sizeof *out);
    self->taken_bytes += sizeof *out;
    if (self->taken_bytes < self->arrays.size / 2)
        return;
    self->arrays.size -= self->taken_bytes;
    memmove(self->arrays.data, self->arrays.data + self->taken_bytes, self->arrays.size);
    self->taken_bytes = 0;
}

static void drop_arrays(queue *self) {
    for (struct ArrowArray first; waiting_count(self); first.release(&first))
        take_first(self, &first);
}

static void unlock_changed(queue *self) {
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

/* The queue outlives the job, so it is not charged to it. */
static status queue_start(array_sink *sink, const field *schema, error *err) {
    queue *self = (queue *)sink;
    pthread_mutex_lock(&self->lock);
    budget *charged = memory_charge(NULL);
    bool is_told = self->has_thread && self->started;
    drop_arrays(self);
    status result = !is_told ? field_set_type(&self->schema, schema, err)
                    : field_same_type(&self->schema, schema)
                        ? STATUS_OK
                        : FAIL(err, STATUS_IO, "its columns changed while it was being read");
    if (!result && !buffer_reserve(&self->arrays, 0))
        result = FAIL_MEMORY(err);
    memory_charge(charged);
    self->started |= !result;
    unlock_changed(self);
    return result;
}

static status queue_take(array_sink *sink, struct ArrowArray *rows, error *err) {
    queue *self = (queue *)sink;
    pthread_mutex_lock(&self->lock);
    while (self->has_thread && !self->abandoned && waiting_count(self) >= WAITING_ARRAYS)
        pthread_cond_wait(&self->changed, &self->lock);
    if (!self->abandoned)
        buffer_append(&self->arrays, rows, sizeof *rows);
    status result = self->abandoned ? FAIL(err, STATUS_CANCELLED, "the stream is released")
                                    : buffer_status(&self->arrays, err);
    unlock_changed(self);
    return result;
}

static void *fill(void *argument) {
    queue *self = argument;
    char *answer;
    call asked = {"convert", NULL, &self->context,
                  self->has_thread ? &array_stream_node : &array_table_node, &self->sink};
    bool succeeded = call_compose(asked, "source", self->source, "-", self->options, &answer);
    cJSON *problem = succeeded ? NULL : cJSON_Parse(answer);
    const char *detail = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(problem, "detail"));
    pthread_mutex_lock(&self->lock);
    self->detail = detail ? memory_copy_text(detail) : NULL;
    self->answer = answer;
    self->succeeded = succeeded;
    self->ended = true;
    unlock_changed(self);
    cJSON_Delete(problem);
    return NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    return c_schema_write(&((queue *)stream->private_data)->schema, out) ? 0 : ENOMEM;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    queue *self = stream->private_data;
    pthread_mutex_lock(&self->lock);
    while (!waiting_count(self) && !self->ended)
        pthread_cond_wait(&self->changed, &self->lock);
    out->release = NULL;
    if (waiting_count(self))
        take_first(self, out);
    bool failed = !out->release && !self->succeeded;
    unlock_changed(self);
    return failed ? EIO : 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    return ((queue *)stream->private_data)->detail;
}

static void queue_free(queue *self) {
    pthread_mutex_lock(&self->lock);
    __atomic_store_n(&self->abandoned, 1, __ATOMIC_RELAXED);
    unlock_changed(self);
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    drop_arrays(self);
    buffer_release(&self->arrays);
    field_release(&self->schema);
    cJSON_free(self->answer);
    memory_free(self->detail);
    memory_free(self);
}

static void release(struct ArrowArrayStream *stream) {
    queue_free(stream->private_data);
    stream->release = NULL;
}

static bool open_stream(const char *source, const char *options_text, const into_context *context,
                        bool has_thread, struct ArrowArrayStream *rows, char **answer) {
    error err = {0};
    rows->release = NULL;
    budget *charged = memory_charge(NULL);
    queue *self = memory_new(1, sizeof *self);
    memory_charge(charged);
    if (!self)
        return call_refuse((error_set_memory(&err), &err), answer);
    *self = (queue){{queue_start, queue_take},
                    PTHREAD_MUTEX_INITIALIZER,
                    PTHREAD_COND_INITIALIZER,
                    .has_thread = has_thread,
                    .context = context ? *context : (into_context)INTO_CONTEXT_INIT,
                    .source = source,
                    .options = options_text};
    if (!self->context.cancel)
        self->context.cancel = &self->abandoned;
    if (!has_thread) {
        fill(self);
    } else if (pthread_create(&self->thread, NULL, fill, self) != 0) {
        memory_free(self);
        error_set(&err, STATUS_LIMIT, "no thread can be started");
        return call_refuse(&err, answer);
    }
    pthread_mutex_lock(&self->lock);
    while (!self->started && !self->ended)
        pthread_cond_wait(&self->changed, &self->lock);
    bool is_open = self->started && (has_thread || self->succeeded);
    bool is_dry = !is_open && self->succeeded;
    pthread_mutex_unlock(&self->lock);
    if (answer)
        *answer = NULL;
    if (answer && !is_dry && !(is_open && has_thread)) {
        *answer = self->answer;
        self->answer = NULL;
    }
    if (is_open)
        *rows = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    else
        queue_free(self);
    if (is_dry)
        error_set(&err, STATUS_USAGE, "a dry run gives no rows");
    return is_dry ? call_refuse(&err, answer) : is_open;
}

bool into_read_all(const char *source, const char *options_text, const into_context *context,
                   struct ArrowArrayStream *rows, char **answer) {
    return open_stream(source, options_text, context, false, rows, answer);
}

bool into_read(const char *source, const char *options_text, const into_context *context,
               struct ArrowArrayStream *rows, char **answer) {
    return open_stream(source, options_text, context, true, rows, answer);
}

const char *into_read_answer(struct ArrowArrayStream *rows) {
    queue *self = rows->release == release ? rows->private_data : NULL;
    if (!self)
        return NULL;
    pthread_mutex_lock(&self->lock);
    const char *answer = self->ended ? self->answer : NULL;
    pthread_mutex_unlock(&self->lock);
    return answer;
}
