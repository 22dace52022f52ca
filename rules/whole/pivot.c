/* PivotRule: an aggregation gives the cells, sorted by their row and then their column. A second
 * finds the columns, and the cells are then dealt out to them. */
#include "core/print.h"
#include "rules/spill/key_table.h"
#include "rules/spill/shelf.h"
#include "rules/whole/whole.h"

/* A batch of the result has about this many cells. */
#define BATCH_CELLS 32768

/* The cells' columns are the index, the heading, the value, and perhaps a count of values. */
typedef struct pivoting {
    const rule *asked;
    size_t index_count;
    record_format index, heading;
    key_table headings; /* their numbers */
    field names;        /* of the new columns */
    shelf result;

    batch rows;    /* in the making; only their index is filled in */
    column values; /* of those rows, after the one that stands for no value */
    buffer cells;  /* uint32 rows of `values`: `most_rows` for each new column */
    size_t most_rows;
    buffer latest; /* a record of the latest index */
} pivoting;

typedef struct pivot_lane {
    records index, headings;
    lookup found;
} pivot_lane;

static status pivot_check(const rule *self, error *err) {
    const setting *index = setting_find(self->settings, "index");
    const char *heading = setting_text(self->settings, "columns", "");
    const char *value = setting_text(self->settings, "values", "");
    bool repeats = !strcmp(heading, value);
    for (size_t i = 0; i < setting_count(index); i++) {
        const char *name = setting_at(index, i)->text;
        repeats |= !strcmp(name, heading) || !strcmp(name, value);
        for (size_t k = 0; k < i; k++)
            repeats |= !strcmp(name, setting_at(index, k)->text);
    }
    return repeats ? FAIL(err, STATUS_USAGE,
                          "'index', 'columns' and 'values' must name different columns")
                   : STATUS_OK;
}

/* Groups by the index, if `has_index`, and the heading. Without a function, takes the first value
 * and counts them. */
static status aggregate(const rule *asked, bool has_index, const char *name, const char *function,
                        flow **table, error *err) {
    const setting *index = has_index ? setting_find(asked->settings, "index") : NULL;
    setting settings = {SETTING_MAP};
    setting *list = setting_add(&settings, "group_by", SETTING_LIST, NULL);
    bool made = list;
    for (size_t i = 0; made && i <= setting_count(index); i++)
        made = setting_add(list, NULL, SETTING_TEXT,
                           i < setting_count(index) ? setting_at(index, i)->text
                                                    : setting_text(asked->settings, "columns", ""));
    list = made ? setting_add(&settings, "aggregations", SETTING_MAP, NULL) : NULL;
    list = list ? setting_add(list, name, function ? SETTING_TEXT : SETTING_LIST, function) : NULL;
    if (!list || !(function || (setting_add(list, NULL, SETTING_TEXT, "first") &&
                                setting_add(list, NULL, SETTING_TEXT, "count")))) {
        setting_release(&settings);
        return FAIL_MEMORY(err);
    }
    rule strictly = *asked;
    strictly.strict = true;
    return rule_apply_part(&strictly, "AggregateRule", &settings, table, err);
}

static status headings_start(void *state, const field *schema, error *err) {
    (void)schema;
    pivoting *self = state;
    record_format_add_key(&self->heading, 0, (key_style){0});
    return key_table_start(&self->headings, err);
}

static status pivot_encode(void *state, void *lane, batch *rows, error *err) {
    pivoting *self = state;
    pivot_lane *mine = lane;
    TRY(records_encode(&mine->index, &self->index, rows, err));
    TRY(records_encode(&mine->headings, &self->heading, rows, err));
    return key_table_find(&self->headings, &mine->headings, &mine->found, err);
}

static status headings_write(void *state, void *lane, batch *rows, error *err) {
    pivoting *self = state;
    pivot_lane *mine = lane;
    column *values = rows->children;
    if (self->index_count + self->names.child_count + rows->length > LIMIT_COLUMNS)
        return FAIL(err, STATUS_LIMIT, "'%s' has too many values to make a column of each",
                    excerpt_of(values->field->name, strlen(values->field->name)).text);
    TRY(key_table_add(&self->headings, &mine->headings, &mine->found, NULL, err));
    TRY(column_print_leniently(values, self->asked->scope->job, err));
    for (size_t row = 0; row < rows->length; row++) {
        cell where = column_cells(values)[row];
        const char *name = where.size == CELL_NULL ? "null" : values->text + where.start;
        field *added =
            field_add(&self->names, name,
                      where.size == CELL_NULL ? strlen(name) : (size_t)where.size, TYPE_NULL);
        if (!added)
            return FAIL_MEMORY(err);
        if (values->field->type == TYPE_TIMESTAMP && where.size != CELL_NULL)
            timestamp_set_mark(added->name, 'T');
    }
    return STATUS_OK;
}

static void pivot_release(void *lane) {
    pivot_lane *mine = lane;
    records_release(&mine->index);
    records_release(&mine->headings);
    lookup_release(&mine->found);
}

static status make_columns(pivoting *self, const field *cells, error *err) {
    field *schema = &self->result.schema;
    size_t renamed = 0;
    TRY(shelf_start(&self->result, self->asked->scope->job, &(field){.type = TYPE_STRUCT}, err));
    for (size_t i = 0; i < self->index_count; i++)
        TRY(field_add_copy(schema, cells->children[i].name, &cells->children[i], err));
    for (size_t i = 0; i < self->names.child_count; i++)
        TRY(field_add_copy(schema, self->names.children[i].name,
                           &cells->children[self->index_count + 1], err));
    for (size_t i = self->index_count; i < schema->child_count; i++)
        schema->children[i].is_blank &= !setting_find(self->asked->settings, "fill_value");
    TRY(field_make_names_unique(schema, &renamed, err));
    if (renamed)
        job_note(self->asked->scope->job,
                 "%zu pivoted column%s had a name that was taken, and got a number after it",
                 renamed, plural(renamed));
    return column_init(&self->rows, schema, err);
}

static status start_rows(pivoting *self, error *err) {
    const setting *fill = setting_find(self->asked->settings, "fill_value");
    column_reset(&self->rows);
    column_reset(&self->values);
    self->cells.size = 0;
    buffer_append_repeated(&self->cells, 0,
                           self->most_rows * self->names.child_count * sizeof(uint32_t));
    TRY(buffer_status(&self->cells, err));
    if (fill)
        return column_append_setting(&self->values, fill, err);
    column_append_nulls(&self->values, 1);
    return column_status(&self->values, err);
}

static status cells_start(void *state, const field *schema, error *err) {
    pivoting *self = state;
    record_format_release(&self->heading);
    record_format_add_key(&self->heading, self->index_count, (key_style){0});
    for (size_t i = 0; i < self->index_count; i++)
        record_format_add_key(&self->index, i, (key_style){0});
    TRY(make_columns(self, schema, err));
    if (!self->names.child_count)
        return STATUS_OK;
    self->most_rows = BATCH_CELLS / self->names.child_count + 1;
    TRY(column_init(&self->values, &self->result.schema.children[self->index_count], err));
    return start_rows(self, err);
}

static status pass_rows_on(pivoting *self, error *err) {
    if (!self->rows.length)
        return STATUS_OK;
    TRY(column_status(&self->values, err));
    for (size_t i = 0; i < self->names.child_count; i++)
        column_append_rows(&self->rows.children[self->index_count + i], &self->values,
                           (const uint32_t *)self->cells.data + i * self->most_rows,
                           self->rows.length);
    TRY(column_status(&self->rows, err));
    TRY(shelf_add(&self->result, &self->rows, err));
    return start_rows(self, err);
}

static status open_row(pivoting *self, const batch *cells, size_t row, const char *index,
                       error *err) {
    size_t size = column_size_bytes(&self->values);
    for (size_t i = 0; i < self->index_count; i++)
        size += column_size_bytes(&self->rows.children[i]);
    if (self->rows.length == self->most_rows || size > BATCH_BYTES)
        TRY(pass_rows_on(self, err));
    for (size_t i = 0; i < self->index_count; i++)
        column_append_range(&self->rows.children[i], &cells->children[i], row, 1);
    self->rows.length++;
    self->latest.size = 0;
    buffer_append(&self->latest, index, record_size(index));
    return buffer_status(&self->latest, err);
}

static status cells_write(void *state, void *lane, batch *rows, error *err) {
    pivoting *self = state;
    const pivot_lane *mine = lane;
    const column *values = &rows->children[self->index_count + 1];
    bool has_counts = rows->child_count > self->index_count + 2;
    for (size_t row = 0; row < rows->length; row++) {
        const char *index = records_at(&mine->index, row);
        size_t number = lookup_numbers(&mine->found)[row];
        if (has_counts && column_integer(values + 1, row) > 1) {
            const char *name = self->names.children[number].name;
            error_hint(err, "Say how to combine them with 'aggregation', such as sum.");
            return FAIL(err, STATUS_UNFIT, "several rows have a value for one cell of '%s'",
                        excerpt_of(name, strlen(name)).text);
        }
        if (!self->latest.size || !record_same_key(index, self->latest.data))
            TRY(open_row(self, rows, row, index, err));
        if (column_is_null(values, row))
            continue;
        ((uint32_t *)self->cells.data)[number * self->most_rows + self->rows.length - 1] =
            (uint32_t)self->values.length;
        column_append_range(&self->values, values, row, 1);
    }
    return STATUS_OK;
}

/* `tables` become the cells and the headings. */
static status pivot_all(pivoting *self, flow **tables, flow **out, error *err) {
    static const sink_ops headings = {sizeof(pivot_lane), headings_start, pivot_encode,
                                      headings_write, pivot_release};
    static const sink_ops cells = {sizeof(pivot_lane), cells_start, pivot_encode, cells_write,
                                   pivot_release};
    const rule *asked = self->asked;
    const char *function = setting_text(asked->settings, "aggregation", NULL);
    TRY(aggregate(asked, true, setting_text(asked->settings, "values", ""), function, &tables[0],
                  err));
    tables[1] = flow_retain(tables[0]);
    TRY(aggregate(asked, false, setting_text(asked->settings, "columns", ""), NULL, &tables[1],
                  err));
    TRY(sink_drain(tables[1], &headings, self, err));
    TRY(sink_drain(tables[0], &cells, self, err));
    TRY(pass_rows_on(self, err));
    return shelf_replay(&self->result, asked->scope, out, err);
}

static status pivot_apply(const rule *asked, flow *const *inputs, flow **outputs, error *err) {
    pivoting self = {asked, setting_count(setting_find(asked->settings, "index"))};
    flow *tables[2] = {flow_retain(inputs[0])};
    status result = pivot_all(&self, tables, outputs, err);
    flow_release(tables[0]);
    flow_release(tables[1]);
    record_format_release(&self.index);
    record_format_release(&self.heading);
    key_table_release(&self.headings);
    field_release(&self.names);
    shelf_release(&self.result);
    column_release(&self.rows);
    column_release(&self.values);
    buffer_release(&self.cells);
    buffer_release(&self.latest);
    return result;
}

const rule_kind pivot_rule = {
    "PivotRule",
    (const parameter[]){{"index", PARAMETER_TEXTS, false, true},
                        {"columns", PARAMETER_TEXT, true, true},
                        {"values", PARAMETER_TEXT, true, true},
                        {"aggregation", PARAMETER_CHOICE,
                         .choices = "min|max|mean|count|countNoNA|sum|first|last|list|tuple|csv"},
                        {"fill_value", PARAMETER_TEXT},
                        {0}},
    1,
    .columns_from_rows = true,
    .use = COLUMNS_NAMED,
    .check = pivot_check,
    .apply = pivot_apply,
};
