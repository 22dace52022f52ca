#include "rules/steps.h"

#include "core/conform.h"
#include "rules/rule.h"

/* Each of these steps owns its schema, and each lane is a batch of that schema. */
typedef struct reshaping {
    job *job;
    field schema;
    bool unchanged;
} reshaping;

void batch_lane_release(void *lane) {
    column_release(lane);
}

static void reshape_close(void *state) {
    reshaping *self = state;
    field_release(&self->schema);
}

static void reshape_start(reshaping *self, stepping *context) {
    self->job = context->job;
    self->schema.type = TYPE_STRUCT;
    context->schema = &self->schema;
}

static bool is_flattened(const field *type) {
    return type->type == TYPE_STRUCT && type->child_count;
}

static status add_flattened(field *out, const field *parent, buffer *path, bool required,
                            error *err) {
    size_t size = path->size;
    for (const field *each = parent->children; each < parent->children + parent->child_count;
         each++) {
        path->size = size;
        buffer_append_text(path, each->name);
        if (is_flattened(each)) {
            buffer_append_byte(path, '.');
            TRY(add_flattened(out, each, path, required && each->required, err));
        } else {
            TRY(field_add_copy(out, buffer_text(path), each, err));
            out->children[out->child_count - 1].required &= required;
        }
    }
    return buffer_status(path, err);
}

static status flatten_open(void *state, stepping *context, error *err) {
    reshaping *self = state;
    buffer path = {0};
    size_t renamed = 0;
    reshape_start(self, context);
    status result = add_flattened(&self->schema, context->input, &path, true, err);
    buffer_release(&path);
    TRY(result);
    TRY(field_make_names_unique(&self->schema, &renamed, err));
    if (renamed)
        job_note(
            self->job,
            "%zu flattened name%s got an ending such as _2, since another column has that name",
            renamed, plural(renamed));
    return STATUS_OK;
}

static column *take_members(column *parent, column *to) {
    for (column *each = parent->children; each < parent->children + parent->child_count; each++) {
        if (is_flattened(each->field))
            to = take_members(each, to);
        else
            column_swap(each, to++);
    }
    return to;
}

static status flatten_apply(void *state, void *lane, piece *next, error *err) {
    batch *out = lane;
    TRY(column_renew(out, &((reshaping *)state)->schema, err));
    out->length = next->rows->length;
    take_members(next->rows, out->children);
    next->rows = out;
    return STATUS_OK;
}

const step_ops flatten_step = {sizeof(reshaping),  sizeof(batch), flatten_open,       flatten_apply,
                               batch_lane_release, reshape_close, .takes_cells = true};

/* Follows a name with dots into structs, and through the lists on the way. */
static field *find_nested(field *parent, const char *path) {
    while (parent->type == TYPE_LIST)
        parent = parent->children;
    field *found = parent->type == TYPE_STRUCT ? (field *)field_find(parent, path) : NULL;
    for (size_t i = 0; !found && parent->type == TYPE_STRUCT && i < parent->child_count; i++) {
        size_t size = strlen(parent->children[i].name);
        if (!strncmp(path, parent->children[i].name, size) && path[size] == '.')
            found = find_nested(&parent->children[i], path + size + 1);
    }
    return found;
}

static status retype_open(void *state, stepping *context, error *err) {
    reshaping *self = state;
    const wanted_types *wanted = context->argument;
    const field *given = context->input;
    reshape_start(self, context);
    TRY(field_set_type(&self->schema, wanted->layout->type ? wanted->layout : given, err));
    for (size_t i = 0; i < wanted->layout->child_count; i++) {
        field *each = &self->schema.children[i];
        const field *found = field_find(given, each->name);
        if (!each->type)
            TRY(field_set_type(each, found ? found : &(field){.type = TYPE_STRING}, err));
    }
    for (const field *pin = wanted->pins.children;
         pin < wanted->pins.children + wanted->pins.child_count; pin++) {
        field *found = find_nested(&self->schema, pin->name);
        if (!found) {
            hint_nearest_column(&self->schema, pin->name, err);
            return FAIL(err, STATUS_MISSING, "it has no column '%s', which --type names",
                        excerpt_of(pin->name, strlen(pin->name)).text);
        }
        TRY(field_set_type(found, pin, err));
    }
    for (size_t i = 0; wanted->layout->type && i < given->child_count; i++) {
        const char *name = given->children[i].name;
        if (field_find(&self->schema, name))
            continue;
        error_hint(err, "Add the column to the schema, or choose the columns with --columns.");
        return FAIL(err, STATUS_UNFIT, "it has a column '%s', which the schema does not",
                    excerpt_of(name, strlen(name)).text);
    }
    self->unchanged = field_same_type(given, &self->schema);
    /* An empty file cannot name its columns. If there are rows after all, each is checked. */
    return given->child_count ? conform_check(given, &self->schema, err) : STATUS_OK;
}

/* Goes row by row, to find every value that does not fit, and leaves a null in its place. */
static status retype_singly(const reshaping *self, const column *from, column *to, faults *found,
                            error *err) {
    column one = {0};
    column converted = {0};
    status result = STATUS_OK;
    column_reset(to);
    for (size_t row = 0; !result && row < from->length; row++) {
        result = column_renew(&one, from->field, err);
        if (!result)
            result = column_renew(&converted, to->field, err);
        if (!result)
            column_append_range(&one, from, row, 1);
        if (!result)
            result = column_status(&one, err);
        if (!result)
            result = conform_rows(&one, &converted, PARSE_ASKED, self->job, err);
        if (!result)
            column_append_range(to, &converted, 0, 1);
        if (result != STATUS_UNFIT)
            continue;
        column_append_nulls(to, 1);
        error_at_cell(err, row, to->field->name);
        result = faults_add_value(found, FAULT_TYPE, err);
    }
    column_release(&one);
    column_release(&converted);
    return result ? result : column_status(to, err);
}

static status retype_tolerantly(const reshaping *self, column *from, column *to, faults *found,
                                error *err) {
    column copy = {0};
    status result = column_copy(&copy, from, err);
    if (!result)
        result = conform_rows(&copy, to, PARSE_ASKED, self->job, err);
    column_release(&copy);
    return result == STATUS_UNFIT ? retype_singly(self, from, to, found, err) : result;
}

static status retype_apply(void *state, void *lane, piece *next, error *err) {
    const reshaping *self = state;
    batch *from = next->rows;
    batch *to = lane;
    if (self->unchanged)
        return STATUS_OK;
    TRY(column_renew(to, &self->schema, err));
    next->rows = to;
    if (!next->faults->tolerated)
        return conform_rows(from, to, PARSE_ASKED, self->job, err);
    to->length = from->length;
    for (column *each = to->children; each < to->children + to->child_count; each++) {
        const field *given = field_find(from->field, each->field->name);
        if (given)
            TRY(retype_tolerantly(self, &from->children[given - from->field->children], each,
                                  next->faults, err));
        else
            column_append_nulls(each, to->length);
    }
    return column_status(to, err);
}

const step_ops retype_step = {sizeof(reshaping), sizeof(batch),      retype_open,
                              retype_apply,      batch_lane_release, reshape_close};
