#include "rules/check.h"

#include "core/parse.h"
#include "core/print.h"
#include "core/regex.h"
#include "core/utf8.h"
#include "rules/key_set.h"

options *constraints_add(constraints *self, const char *column_name) {
    options *columns = memory_resize(self->columns, self->count + 1, sizeof *columns);
    if (!columns)
        return NULL;
    self->columns = columns;
    options *added = &columns[self->count++];
    *added = (options){0};
    return options_add(added, "column", column_name, &(error){0}) ? NULL : added;
}

bool constraints_need_order(const constraints *self) {
    for (size_t i = 0; i < self->count; i++)
        if (option_flag(&self->columns[i], "unique", false))
            return true;
    return false;
}

void constraints_release(constraints *self) {
    for (size_t i = 0; i < self->count; i++)
        options_release(&self->columns[i]);
    memory_free(self->columns);
}

/* The constraints of one column, ready for use. */
typedef struct check {
    const options *given;
    size_t position;
    bool required;
    bool unique;
    bool not_null;
    column bounds; /* the minimum and the maximum, each of which may be null */
    uint64_t shortest;
    uint64_t longest;
    regex *pattern;
    key_set allowed;
    key_set met;
} check;

typedef struct checker {
    job *job;
    field schema;
    const regex_ops *regex;
    check *checks;
    size_t count;
} checker;

typedef struct check_lane {
    batch rows;
    buffer keys;    /* of the unique columns: for each cell, a key_head and its text */
    buffer misfits; /* a byte a row: whether its null in this column stands for a bad value */
} check_lane;

typedef struct key_head {
    uint32_t check;
    uint32_t row;
    uint32_t size;
} key_head;

static status append_constant(column *to, const char *name, const char *text, error *err) {
    buffer padded = {0};
    buffer_append_text(&padded, text);
    bool parsed = !padded.failed && !type_is_nested(to->field->type) &&
                  column_append_parsed(to, padded.data, padded.size, PARSE_ASKED);
    buffer_release(&padded);
    if (parsed)
        return column_status(to, err);
    error_at_column(err, to->field->name);
    return FAIL(err, STATUS_USAGE, "the schema's %s '%s' is no %s", name,
                excerpt_of(text, strlen(text)).text, type_excerpt(to->field).text);
}

/* Values are compared as they print, so that 1.50 is 1.5 and the letter case of true is nothing. */
static status read_allowed(const checker *self, check *each, const field *type, error *err) {
    column values;
    status result = column_init(&values, type, err);
    for (const option *given = each->given->items;
         !result && given < each->given->items + each->given->count; given++)
        if (!strcmp(given->name, "enum"))
            result = append_constant(&values, "enum", given->value, err);
    if (!result && values.length)
        result = column_print(&values, self->job, err);
    for (size_t row = 0; !result && row < values.length; row++)
        result = key_set_add(&each->allowed, values.text + column_cells(&values)[row].start,
                             (size_t)column_cells(&values)[row].size, &(bool){0}, err);
    column_release(&values);
    return result;
}

static status read_pattern(checker *self, check *each, const char *pattern, error *err) {
    TRY(module_symbol("regex", "pcre_regex", (const void **)&self->regex, err));
    char *whole = memory_format("\\A(?:%s)\\z", pattern);
    status result = whole ? self->regex->compile(whole, &each->pattern, err) : FAIL_MEMORY(err);
    memory_free(whole);
    return result;
}

static status prepare(checker *self, check *each, const options *given, error *err) {
    static const char *const bounds[] = {"minimum", "maximum"};
    field *type = (field *)field_find(&self->schema, option_text(given, "column", ""));
    *each = (check){given,
                    (size_t)(type - self->schema.children),
                    option_flag(given, "required", false),
                    option_flag(given, "unique", false),
                    .shortest = option_number(given, "minLength", 0),
                    .longest = option_number(given, "maxLength", UINT64_MAX)};
    each->not_null = each->required || option_flag(given, "not-null", false);
    type->required |= each->not_null;
    TRY(column_init(&each->bounds, type, err));
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        const char *text = option_text(given, bounds[i], NULL);
        if (text && type->type == TYPE_BOOL)
            return FAIL(err, STATUS_USAGE, "a bool has no %s", bounds[i]);
        if (text)
            TRY(append_constant(&each->bounds, bounds[i], text, err));
        else
            column_append_nulls(&each->bounds, 1);
    }
    TRY(column_status(&each->bounds, err));
    if (option_text(given, "pattern", NULL))
        TRY(read_pattern(self, each, option_text(given, "pattern", ""), err));
    return read_allowed(self, each, type, err);
}

static status check_open(void *state, stepping *context, error *err) {
    checker *self = state;
    const constraints *wanted = context->argument;
    self->job = context->job;
    context->schema = &self->schema;
    TRY(field_set_type(&self->schema, context->input, err));
    if (!(self->checks = memory_new(wanted->count, sizeof *self->checks)))
        return FAIL_MEMORY(err);
    while (self->count < wanted->count) {
        size_t at = self->count++;
        TRY(prepare(self, &self->checks[at], &wanted->columns[at], err));
    }
    return STATUS_OK;
}

static double real_at(const column *values, size_t row) {
    return values->field->type == TYPE_FLOAT32 ? ((const float *)values->values.data)[row]
                                               : ((const double *)values->values.data)[row];
}

/* Whether the first value is at most the second. NaN never is. */
static bool is_at_most(const column *a, size_t a_row, const column *b, size_t b_row) {
    if (type_is_float(a->field->type))
        return real_at(a, a_row) <= real_at(b, b_row);
    if (!type_is_bytes(a->field->type))
        return column_integer(a, a_row) <= column_integer(b, b_row);
    size_t a_size;
    size_t b_size;
    const char *a_text = column_bytes(a, a_row, &a_size);
    const char *b_text = column_bytes(b, b_row, &b_size);
    int order = memcmp(a_text, b_text, SMALLER(a_size, b_size));
    return order ? order < 0 : a_size <= b_size;
}

/* One value under its checks. */
typedef struct subject {
    const column *values;
    size_t row;
    const char *text;
    size_t size;
    faults *found;
} subject;

static status fault_of(const subject *value, fault_kind kind, const char *what, const char *detail,
                       error *err) {
    error_at_cell(err, value->row, value->values->field->name);
    if (kind == FAULT_PRESENCE)
        error_set(err, STATUS_UNFIT, "%s", what);
    else
        error_set(err, STATUS_UNFIT, "'%s' %s%s", excerpt_of(value->text, value->size).text, what,
                  detail);
    return faults_add_value(value->found, kind, err);
}

static status check_pattern(const checker *self, const check *each, const subject *value,
                            error *err) {
    bool matches = false;
    TRY(self->regex->search(each->pattern, value->text, value->size, &matches, err));
    return matches ? STATUS_OK
                   : fault_of(value, FAULT_RANGE, "does not match the pattern ",
                              option_text(each->given, "pattern", ""), err);
}

static status check_value(const checker *self, const check *each, const subject *value,
                          error *err) {
    const options *given = each->given;
    if (!column_is_null(&each->bounds, 0) &&
        !is_at_most(&each->bounds, 0, value->values, value->row))
        TRY(fault_of(value, FAULT_RANGE, "is below the minimum of ",
                     option_text(given, "minimum", ""), err));
    if (!column_is_null(&each->bounds, 1) &&
        !is_at_most(value->values, value->row, &each->bounds, 1))
        TRY(fault_of(value, FAULT_RANGE, "is above the maximum of ",
                     option_text(given, "maximum", ""), err));
    size_t length =
        each->shortest || each->longest != UINT64_MAX ? utf8_count(value->text, value->size) : 0;
    if (length < each->shortest)
        TRY(fault_of(value, FAULT_RANGE, "is shorter than the minLength of ",
                     option_text(given, "minLength", ""), err));
    if (length > each->longest)
        TRY(fault_of(value, FAULT_RANGE, "is longer than the maxLength of ",
                     option_text(given, "maxLength", ""), err));
    if (each->pattern)
        TRY(check_pattern(self, each, value, err));
    if (each->allowed.count && !key_set_has(&each->allowed, value->text, value->size))
        TRY(fault_of(value, FAULT_RANGE, "is not among the values of the enum", "", err));
    return STATUS_OK;
}

static bool is_blank(const subject *value) {
    size_t at = 0;
    while (at < value->size && (value->text[at] == ' ' || value->text[at] == '\t'))
        at++;
    return value->values->field->type == TYPE_STRING && at == value->size;
}

static bool mark_misfits(const faults *found, const column *values, buffer *misfits) {
    misfits->size = 0;
    buffer_append_repeated(misfits, 0, values->length);
    excerpt name = excerpt_of(values->field->name, strlen(values->field->name));
    for (size_t i = 0; !misfits->failed && i < faults_count(found); i++) {
        const row_fault *each = faults_at(found, i);
        if (each->kind == FAULT_TYPE && !strcmp(found->texts.data + each->column, name.text))
            misfits->data[each->row] = 1;
    }
    return !misfits->failed;
}

static status check_column(const checker *self, const check *each, check_lane *lane, faults *found,
                           error *err) {
    column *values = &lane->rows.children[each->position];
    TRY(column_gather(values, err));
    TRY(column_print_leniently(values, self->job, err));
    if (!mark_misfits(found, values, &lane->misfits))
        return FAIL_MEMORY(err);
    for (size_t row = 0; row < values->length; row++) {
        cell shown = column_cells(values)[row];
        subject value = {values, row, values->text + shown.start, (size_t)LARGER(shown.size, 0),
                         found};
        bool is_null = shown.size == CELL_NULL;
        if (is_null ? each->not_null : each->required && is_blank(&value)) {
            if (!lane->misfits.data[row])
                TRY(fault_of(&value, FAULT_PRESENCE,
                             is_null ? "a value is required, but it is missing"
                                     : "a value is required, but it is blank",
                             "", err));
        } else if (!is_null) {
            TRY(check_value(self, each, &value, err));
            if (!each->unique)
                continue;
            buffer_append(
                &lane->keys,
                &(key_head){(uint32_t)(each - self->checks), (uint32_t)row, (uint32_t)value.size},
                sizeof(key_head));
            buffer_append(&lane->keys, value.text, value.size);
        }
    }
    TRY(column_gather(values, err));
    return buffer_status(&lane->keys, err);
}

static status check_apply(void *state, void *lane, piece *next, error *err) {
    const checker *self = state;
    check_lane *mine = lane;
    buffer_reset(&mine->keys);
    TRY(column_renew(&mine->rows, &self->schema, err));
    column_swap(next->rows, &mine->rows);
    next->rows = &mine->rows;
    for (size_t i = 0; i < self->count; i++)
        TRY(check_column(self, &self->checks[i], mine, next->faults, err));
    return STATUS_OK;
}

static status check_absorb(void *state, void *lane, piece *next, error *err) {
    checker *self = state;
    buffer *keys = &((check_lane *)lane)->keys;
    /* The keys count rows as the reader gave them, whatever later steps have dropped. */
    size_t sources_size = next->faults->sources.size;
    next->faults->sources.size = 0;
    for (size_t at = 0; at < keys->size;) {
        key_head head;
        memcpy(&head, keys->data + at, sizeof head);
        const char *text = keys->data + at + sizeof head;
        check *each = &self->checks[head.check];
        bool is_new = false;
        at += sizeof head + head.size;
        TRY(key_set_add(&each->met, text, head.size, &is_new, err));
        if (!is_new)
            TRY(fault_of(&(subject){&each->bounds, head.row, text, head.size, next->faults},
                         FAULT_DUPLICATE, "is a duplicate, and must be unique", "", err));
    }
    next->faults->sources.size = sources_size;
    keys->size = 0;
    return STATUS_OK;
}

static void check_release(void *lane) {
    check_lane *self = lane;
    column_release(&self->rows);
    buffer_release(&self->keys);
    buffer_release(&self->misfits);
}

static void check_close(void *state) {
    checker *self = state;
    for (check *each = self->checks; each < self->checks + self->count; each++) {
        column_release(&each->bounds);
        if (each->pattern)
            self->regex->free(each->pattern);
        key_set_release(&each->allowed);
        key_set_release(&each->met);
    }
    memory_free(self->checks);
    field_release(&self->schema);
}

const step_ops check_step = {sizeof(checker), sizeof(check_lane), check_open,  check_apply,
                             check_release,   check_close,        check_absorb};
