/* Each column has chunks of its own length. A claim unpacks, on every core, the next window of the
 * columns that need one, and lanes then share the windows. */
#include "converters/bcolz/ctable.h"
#include "converters/dtype/unpacker.h"
#include "converters/pickle/values.h"

/* Only claims, and what follows the last one, change the count of users. */
typedef struct window {
    size_t users;
    uint64_t first_row;
    uint64_t end_row;
    buffer bytes;
} window;

typedef struct bcolz_source {
    unpacker front;
    ctable table;
    window **windows; /* for each carray; NULL for objects */
    size_t window_rows;
    uint64_t first_row; /* of the piece that is claimed */
    buffer due;         /* the numbers of the carrays that need a window */
} bcolz_source;

typedef struct bcolz_lane {
    unpacker_lane front;
    window **windows;
    size_t window_count;
} bcolz_lane;

static void window_leave(window *self) {
    if (self && !--self->users) {
        buffer_release(&self->bytes);
        memory_free(self);
    }
}

static bool has_objects(const carray *array) {
    return carray_item(array->row)->kind == DTYPE_OBJECT;
}

/* Gives each object either to the survey or to the column. */
static status take_objects(const carray *array, job *owner, uint64_t first_row, uint64_t count,
                           pickle_survey *seen, column *to, error *err) {
    buffer bytes = {0};
    buffer scratch = {0};
    pickle loaded = {0};
    status result = STATUS_OK;
    for (uint64_t row = first_row; !result && row < first_row + count; row++) {
        result = job_check(owner, err);
        result = result ? result : carray_read(array, owner, row, 1, &bytes, err);
        result = result ? result : pickle_load(&loaded, bytes.data, bytes.size, err);
        if (!result)
            result =
                seen ? pickle_survey_add(seen, loaded.root, err)
                     : pickle_append(to, loaded.root, job_record_limit_bytes(owner), &scratch, err);
    }
    pickle_release(&loaded);
    buffer_release(&bytes);
    buffer_release(&scratch);
    return result;
}

static status reader_open(void *state, reading *context, error *err) {
    bcolz_source *self = state;
    ctable *table = &self->table;
    self->front.context = context;
    TRY(ctable_open(table, context->job, context->source->location, err));
    self->front.row_count = table->row_count;
    TRY(dtype_copy(&self->front.layout, &table->layout, err));
    TRY(unpacker_start(&self->front, err));
    self->window_rows = context->job->memory_bytes / 5 / LARGER(table->layout.size_bytes, 1) + 1;
    for (size_t i = 0; i < table->array_count; i++) {
        pickle_survey seen = {0};
        if (!has_objects(&table->arrays[i]))
            continue;
        TRY(take_objects(&table->arrays[i], context->job, 0, table->row_count, &seen, NULL, err));
        TRY(pickle_survey_type(&seen, &self->front.schema.children[i], err));
    }
    self->windows = memory_new(table->array_count + 1, sizeof(window *));
    return self->windows ? STATUS_OK : FAIL_MEMORY(err);
}

static status load_window(void *context, size_t index, size_t thread, error *err) {
    (void)thread;
    bcolz_source *self = context;
    size_t number = ((const size_t *)self->due.data)[index];
    const carray *array = &self->table.arrays[number];
    window *next = self->windows[number];
    uint64_t first = self->first_row;
    uint64_t count = SMALLER(array->chunk_rows - first % array->chunk_rows, array->length - first);
    next->first_row = first;
    next->end_row = first + SMALLER(count, self->window_rows);
    return carray_read(array, self->front.context->job, first, next->end_row - first, &next->bytes,
                       err);
}

static status load_windows(bcolz_source *self, bcolz_lane *lane, error *err) {
    self->due.size = 0;
    for (size_t i = 0; i < self->table.array_count; i++) {
        window **current = &self->windows[i];
        window_leave(lane->windows[i]);
        lane->windows[i] = NULL;
        if (has_objects(&self->table.arrays[i]) ||
            (*current && (*current)->end_row > self->first_row))
            continue;
        window_leave(*current);
        if (!(*current = memory_new(1, sizeof(window))))
            return FAIL_MEMORY(err);
        (*current)->users = 1;
        buffer_append(&self->due, &i, sizeof i);
    }
    TRY(buffer_status(&self->due, err));
    return workers_each(self->front.context->job->workers, self->due.size / sizeof(size_t),
                        load_window, self, err);
}

static status reader_claim(void *state, void *lane, piece *next, error *err) {
    bcolz_source *self = state;
    bcolz_lane *mine = lane;
    self->first_row = self->front.next_row;
    TRY(unpacker_claim(state, lane, next, err));
    if (next->claim.ended)
        return STATUS_OK;
    if (!mine->windows && !(mine->windows = memory_new(self->table.array_count, sizeof(window *))))
        return FAIL_MEMORY(err);
    mine->window_count = self->table.array_count;
    TRY(load_windows(self, mine, err));
    for (size_t i = 0; i < mine->window_count; i++) {
        window *shared = mine->windows[i] = self->windows[i];
        if (shared) {
            shared->users++;
            self->front.next_row = SMALLER(self->front.next_row, shared->end_row);
        }
    }
    mine->front.count = self->front.next_row - self->first_row;
    next->claim.last = self->front.next_row == self->table.row_count;
    return STATUS_OK;
}

static status reader_decode(void *state, void *lane, piece *next, error *err) {
    const bcolz_source *self = state;
    bcolz_lane *mine = lane;
    unpacker_lane *front = &mine->front;
    TRY(unpacker_prepare(&self->front, front, next, err));
    front->rows.length = front->count;
    for (size_t i = 0; i < mine->window_count; i++) {
        const carray *array = &self->table.arrays[i];
        const window *from = mine->windows[i];
        size_t row_bytes = array->row->size_bytes;
        column *to = &front->rows.children[i];
        status result =
            !from
                ? take_objects(array, self->front.context->job, front->first_row, front->count,
                               NULL, to, err)
                : dtype_decode(
                      array->row,
                      (strided){from->bytes.data + (front->first_row - from->first_row) * row_bytes,
                                row_bytes},
                      front->count, &front->encoding, self->table.is_lone ? &front->rows : to, err);
        if (result && !self->table.is_lone)
            error_at_column(err, to->field->name);
        TRY(result);
    }
    return column_status(&front->rows, err);
}

static void reader_release(void *lane) {
    bcolz_lane *mine = lane;
    for (size_t i = 0; i < mine->window_count; i++)
        window_leave(mine->windows[i]);
    memory_free(mine->windows);
    unpacker_release_lane(lane);
}

static void reader_close(void *state) {
    bcolz_source *self = state;
    for (size_t i = 0; self->windows && i < self->table.array_count; i++)
        window_leave(self->windows[i]);
    memory_free(self->windows);
    buffer_release(&self->due);
    ctable_release(&self->table);
    unpacker_close(state);
}

const reader_ops bcolz_reader = {
    .state_size = sizeof(bcolz_source),
    .lane_size = sizeof(bcolz_lane),
    .open = reader_open,
    .claim = reader_claim,
    .decode = reader_decode,
    .release = reader_release,
    .close = reader_close,
};
