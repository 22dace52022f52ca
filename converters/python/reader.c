/* Reads all frames once for their types, and then again for their rows. */
#include <stdio.h>

#include "converters/python/shape.h"
#include "graph/stage.h"

typedef struct frame {
    buffer bytes;
    pickle rows;
} frame;

typedef struct python_rows {
    reading *context;
    pickle_kind row_kind; /* PICKLE_LIST, PICKLE_DICT, or PICKLE_NONE for single values */
    shape table;
    field schema;
    uint64_t offset;
} python_rows;

typedef struct python_lane {
    frame frame;
    appending tools;
    batch rows;
} python_lane;

static status read_frame(python_rows *self, frame *to, bool *ended, error *err) {
    input *from = self->context->input;
    uint64_t size = 0;
    size_t got;
    TRY(input_read(from, self->offset, (char *)&size, sizeof size, &got, err));
    *ended = !got;
    if (size > job_record_limit_bytes(self->context->job)) {
        error_set_memory(err);
        return FAIL(err, STATUS_LIMIT, "a row takes more than %zu MiB",
                    job_record_limit_bytes(self->context->job) / MIB);
    }
    if (!buffer_resize(&to->bytes, size))
        return FAIL_MEMORY(err);
    self->offset += got ? sizeof size + size : 0;
    return size ? input_read_exactly(from, self->offset - size, to->bytes.data, size, err)
                : STATUS_OK;
}

static status load_frame(frame *self, error *err) {
    TRY(pickle_load(&self->rows, self->bytes.data, self->bytes.size, err));
    return self->rows.root->kind == PICKLE_LIST
               ? STATUS_OK
               : FAIL(err, STATUS_DATA, "a frame is not a list of rows");
}

static void frame_release(frame *self) {
    pickle_release(&self->rows);
    buffer_release(&self->bytes);
}

static pickle_kind kind_of_row(const pickle_value *row) {
    return row->kind == PICKLE_LIST || row->kind == PICKLE_DICT ? row->kind : PICKLE_NONE;
}

/* Tuples have no names. They get those that are given, or the target's, or numbers. */
static status name_columns(python_rows *self, size_t count, error *err) {
    const options *given = &self->context->source->options;
    const field *target = self->context->hints;
    shape *added;
    for (const option *each = given->items; each < given->items + given->count; each++)
        if (!strcmp(each->name, "names"))
            TRY(shape_find_member(&self->table, each->value, strlen(each->value), &added, err));
    bool is_named = self->table.members.size;
    for (size_t i = 0; !is_named && i < (target ? target->child_count : count); i++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "column_%zu", i + 1);
        const char *name = target ? target->children[i].name : numbered;
        TRY(shape_find_member(&self->table, name, strlen(name), &added, err));
    }
    return STATUS_OK;
}

static status check_row(const python_rows *self, const pickle_value *row, error *err) {
    static const char *const kinds[] = {
        [PICKLE_NONE] = "a single value", [PICKLE_LIST] = "a tuple", [PICKLE_DICT] = "a dict"};
    size_t count = self->row_kind == PICKLE_LIST ? row->size : 1;
    if (kind_of_row(row) != self->row_kind)
        return FAIL(err, STATUS_DATA, "it is %s, but the first row is %s", kinds[kind_of_row(row)],
                    kinds[self->row_kind]);
    if (self->row_kind == PICKLE_DICT || count == shape_member_count(&self->table))
        return STATUS_OK;
    return FAIL(err, STATUS_DATA, "it has %zu value%s, but there are %zu columns", count,
                plural(count), shape_member_count(&self->table));
}

static status survey_row(python_rows *self, const pickle_value *row, error *err) {
    size_t visits_left = job_record_limit_bytes(self->context->job);
    size_t stride = 1 + (self->row_kind == PICKLE_DICT);
    TRY(check_row(self, row, err));
    for (size_t i = 0; i < (self->row_kind ? row->size / stride : 1); i++) {
        const pickle_value *key = stride == 2 ? row->items[2 * i] : NULL;
        shape *each = key ? NULL : shape_member(&self->table, i);
        if (key && (key->kind != PICKLE_TEXT || !key->size))
            return FAIL(err, STATUS_DATA, "a key is not the text of a name");
        if (key)
            TRY(shape_find_member(&self->table, key->text, key->size, &each, err));
        status result = shape_add(each, self->row_kind ? row->items[i * stride + stride - 1] : row,
                                  0, &visits_left, err);
        if (result)
            error_at_column(err, each->name);
        TRY(result);
    }
    return STATUS_OK;
}

static status survey(python_rows *self, frame *latest, uint64_t *row_count, error *err) {
    for (bool ended;;) {
        TRY(job_check(self->context->job, err));
        TRY(read_frame(self, latest, &ended, err));
        if (ended)
            return *row_count ? STATUS_OK : name_columns(self, 0, err);
        TRY(load_frame(latest, err));
        for (size_t i = 0; i < latest->rows.root->size; i++) {
            const pickle_value *row = latest->rows.root->items[i];
            if (!*row_count && (self->row_kind = kind_of_row(row)) != PICKLE_DICT)
                TRY(name_columns(self, self->row_kind ? row->size : 1, err));
            err->row = ++*row_count;
            TRY(survey_row(self, row, err));
            err->row = 0;
        }
    }
}

static status reader_open(void *state, reading *context, error *err) {
    python_rows *self = state;
    frame latest = {0};
    self->context = context;
    self->schema.type = TYPE_STRUCT;
    context->schema = &self->schema;
    context->row_count = 0;
    status result = survey(self, &latest, &context->row_count, err);
    frame_release(&latest);
    self->offset = 0;
    return result ? result : shape_type_members(&self->table, &self->schema, err);
}

static status reader_claim(void *state, void *lane, piece *next, error *err) {
    frame *taken = &((python_lane *)lane)->frame;
    TRY(read_frame(state, taken, &next->claim.ended, err));
    next->claim.weight_bytes = taken->bytes.size;
    return STATUS_OK;
}

static status append_row(const python_rows *self, const pickle_value *row, python_lane *lane,
                         error *err) {
    TRY(check_row(self, row, err));
    if (self->row_kind == PICKLE_DICT)
        return shape_append_dict(&self->table, row, &lane->rows, &lane->tools, err);
    for (size_t i = 0; i < lane->rows.child_count; i++) {
        status result =
            shape_append(shape_member(&self->table, i), self->row_kind ? row->items[i] : row,
                         &lane->rows.children[i], &lane->tools, err);
        if (result)
            error_at_column(err, self->schema.children[i].name);
        TRY(result);
    }
    column_append_nested(&lane->rows);
    return STATUS_OK;
}

static status reader_decode(void *state, void *lane, piece *next, error *err) {
    const python_rows *self = state;
    python_lane *mine = lane;
    mine->tools.limit_bytes = job_record_limit_bytes(self->context->job);
    TRY(load_frame(&mine->frame, err));
    TRY(column_renew(&mine->rows, &self->schema, err));
    for (size_t i = 0; i < mine->frame.rows.root->size; i++) {
        status result = append_row(self, mine->frame.rows.root->items[i], mine, err);
        err->row = result ? i + 1 : 0;
        TRY(result);
    }
    next->rows = &mine->rows;
    return column_status(&mine->rows, err);
}

static void reader_release(void *lane) {
    python_lane *mine = lane;
    frame_release(&mine->frame);
    buffer_release(&mine->tools.scratch);
    column_release(&mine->rows);
}

static void reader_close(void *state) {
    python_rows *self = state;
    shape_release(&self->table);
    field_release(&self->schema);
}

const reader_ops python_reader = {
    sizeof(python_rows), sizeof(python_lane),       reader_open,          reader_claim,
    reader_decode,       .release = reader_release, .close = reader_close};
