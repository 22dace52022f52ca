/* ExplodeValuesRule: a row for each item of a list, and one with a null for an empty or null list.
 * The other columns are repeated, so one batch may become many, which takes a reader. */
#include "core/conform.h"
#include "rules/cursor.h"
#include "rules/shape/shape.h"
#include "rules/steps.h"

enum {
    MOST_ROWS = 8192
};

typedef struct exploded {
    const rule *rule;
    flow *rows;
} exploded;

typedef struct exploding {
    job *job;
    flow_cursor cursor;
    field schema;
    const field *item;
    size_t position;
    batch *rest;
    size_t row; /* of `rest`, and how many of its items are passed on */
    size_t items_taken;
    buffer sources;
} exploding;

typedef struct explode_lane {
    column items;
    batch out;
} explode_lane;

static status explode_open(void *state, reading *context, error *err) {
    exploding *self = state;
    const exploded *given = context->source->handle;
    const char *type = setting_text(given->rule->settings, "column_type", NULL);
    self->job = context->job;
    context->schema = &self->schema;
    TRY(flow_cursor_open(&self->cursor, given->rows, err));
    const field *table = self->cursor.in.schema;
    TRY(rule_find_column(table, setting_text(given->rule->settings, "input_column", ""),
                         &self->position, err));
    const field *list = &table->children[self->position];
    if (list->type == TYPE_JSON) {
        error_at_column(err, list->name);
        error_hint(err, "Read it with a type such as list<string>.");
        return FAIL(err, STATUS_UNFIT, "its values are not all lists of one kind");
    }
    self->item = type_is_repeated(list->type) ? list->children : list;
    TRY(field_set_type(&self->schema, table, err));
    field named = {0};
    status result = type ? rule_parse_type(type, &named, err) : STATUS_OK;
    if (!result)
        result =
            field_set_type(&self->schema.children[self->position], type ? &named : self->item, err);
    self->schema.children[self->position].required = false;
    field_release(&named);
    return result;
}

static size_t repeated_bytes(const exploding *self) {
    size_t size = 1;
    for (size_t i = 0; i < self->rest->child_count; i++)
        size += i == self->position
                    ? 0
                    : column_range_bytes(&self->rest->children[i], self->row, self->row + 1);
    return size;
}

static void take_items(exploding *self, column *items, uint32_t *sources) {
    const column *list = &self->rest->children[self->position];
    bool is_list = type_is_repeated(list->field->type);
    for (size_t bytes = 0, count = 0;
         self->row < list->length && count < MOST_ROWS && bytes < BATCH_BYTES;) {
        size_t start =
            is_list ? (size_t)column_offsets(list)[self->row] + self->items_taken : self->row;
        size_t left = is_list ? (size_t)column_offsets(list)[self->row + 1] - start : 1;
        size_t each = left > 1 ? repeated_bytes(self) : 1;
        size_t taken = SMALLER(left, SMALLER(MOST_ROWS - count, 1 + BATCH_BYTES / each));
        if (left)
            column_append_range(items, is_list ? list->children : list, start, taken);
        else
            column_append_nulls(items, 1);
        for (size_t i = 0; i < LARGER(taken, 1); i++)
            sources[count++] = (uint32_t)self->row;
        bytes += taken * each;
        self->items_taken = taken == left ? 0 : self->items_taken + taken;
        self->row += taken == left;
    }
}

static status explode_claim(void *state, void *lane, piece *next, error *err) {
    exploding *self = state;
    explode_lane *mine = lane;
    if (!self->rest || self->row == self->rest->length) {
        TRY(flow_cursor_next(&self->cursor, &self->rest, err));
        self->row = 0;
    }
    next->claim.ended = !self->rest;
    if (!self->rest)
        return STATUS_OK;
    if (!buffer_resize(&self->sources, MOST_ROWS * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    uint32_t *sources = (uint32_t *)self->sources.data;
    TRY(column_renew(&mine->items, self->item, err));
    TRY(column_renew(&mine->out, &self->schema, err));
    take_items(self, &mine->items, sources);
    TRY(column_status(&mine->items, err));
    mine->out.length = mine->items.length;
    for (size_t i = 0; i < mine->out.child_count; i++)
        if (i != self->position)
            column_append_rows(&mine->out.children[i], &self->rest->children[i], sources,
                               mine->out.length);
    return column_status(&mine->out, err);
}

static status explode_decode(void *state, void *lane, piece *next, error *err) {
    const exploding *self = state;
    explode_lane *mine = lane;
    next->rows = &mine->out;
    return conform_rows(&mine->items, &mine->out.children[self->position], PARSE_ASKED, self->job,
                        err);
}

static status explode_finish(void *state, error *err) {
    return flow_cursor_finish(&((exploding *)state)->cursor, err);
}

static void explode_release(void *lane) {
    explode_lane *mine = lane;
    column_release(&mine->items);
    column_release(&mine->out);
}

static void explode_close(void *state) {
    exploding *self = state;
    flow_cursor_close(&self->cursor);
    field_release(&self->schema);
    buffer_release(&self->sources);
}

static void exploded_free(void *argument) {
    flow_release(((exploded *)argument)->rows);
    memory_free(argument);
}

static status explode_check(const rule *self, error *err) {
    field named = {0};
    status result =
        rule_parse_type(setting_text(self->settings, "column_type", "string"), &named, err);
    field_release(&named);
    return result;
}

static status explode_apply(const rule *self, flow *const *inputs, flow **outputs, error *err) {
    static const reader_ops ops = {sizeof(exploding), sizeof(explode_lane), explode_open,
                                   explode_claim,     explode_decode,       NULL,
                                   explode_finish,    explode_release,      explode_close};
    flow *rows = NULL;
    TRY(flow_repeatable(inputs[0], &rows, err));
    exploded *argument = memory_new(1, sizeof *argument);
    if (!argument) {
        flow_release(rows);
        return FAIL_MEMORY(err);
    }
    *argument = (exploded){self, rows};
    return flow_from_reader(self->scope, &ops, argument, exploded_free, outputs, err);
}

const rule_kind explode_rule = {"ExplodeValuesRule",
                                (const parameter[]){{"input_column", PARAMETER_TEXT, true, true},
                                                    {"column_type", PARAMETER_TEXT},
                                                    {0}},
                                1,
                                .use = COLUMNS_PASSED,
                                .check = explode_check,
                                .apply = explode_apply};
