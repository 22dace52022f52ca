/* The header has the number of rows and the width of text, so all rows wait in a backlog. To
 * append, the old rows go there first. */
#include "converters/dtype/identifiers.h"
#include "converters/dtype/packer.h"
#include "converters/readstat/cells.h"
#include "converters/readstat/emit.h"
#include "converters/readstat/feed.h"
#include "converters/readstat/fixed.h"
#include "core/conform.h"

#define SHORT_NAME_BYTES 8
#define SHORT_TEXT_BYTES 200
#define SHORT_LABEL_BYTES 40

static const struct limits {
    identifier_rules names;
    size_t text_bytes;
    size_t column_count;
    int version;
} limits[] = {
    [FILE_XPT] = {{32, " _n_ _error_ _numeric_ _character_ _all_ ", "_", "", .ignores_case = true},
                  32767,
                  9999,
                  8},
    [FILE_DTA] = {{32,
                   " _all _b byte _coef _cons double float if in int long _n _N _pi _pred _rc _se "
                   "_skip strL using with ",
                   "_", "", .unicode = true, .reserved_start = "str"},
                  2045,
                  32767,
                  118},
    [FILE_SAV] = {{64, " all and by eq ge gt le lt ne not or to with ", "@", ".@#$",
                   .unicode = true, .ignores_case = true},
                  32767 - SEGMENT_MARGIN_BYTES,
                  LIMIT_COLUMNS,
                  2},
};

typedef struct target {
    writing *context;
    capacity room;
    identifier_rules rules;
    int version; /* of a transport file; 0 while it is open */
    dictionary old;
    field existing;
    field names;
    field stored; /* what the rows are conformed to, under the source's names */
    field raw;
    declaration *columns;
    meaning *meanings;
    backlog backlog;
    bool ends_blank;
} target;

typedef struct target_lane {
    batch stored;
    batch raw;
    buffer extents;
    buffer packed;
} target_lane;

static status refuse_append(const char *obstacle, error *err) {
    error_hint(err, "Write a new file, or use --replace.");
    return FAIL(err, STATUS_UNFIT, "appending to a file with %s is not supported", obstacle);
}

static status adopt_existing(target *self, error *err) {
    dictionary *old = &self->old;
    TRY(dictionary_read(old, self->context->job, self->context->target, self->context->existing,
                        err));
    TRY(old->is_fixed ? fixed_measure(old, err) : STATUS_OK);
    if (old->extras)
        return refuse_append(old->extras, err);
    if (!spells(old->encoding, strlen(old->encoding), "UTF-8"))
        return refuse_append("another encoding than UTF-8", err);
    self->version =
        self->version || self->room.kind != FILE_XPT ? self->version : (int)old->version;
    self->existing.type = TYPE_STRUCT;
    for (size_t i = 0; i < old->count; i++) {
        const variable *each = &old->variables[i];
        const char *name = old->raw.children[i].name;
        meaning counts = variable_is_text(each) ? (meaning){0}
                                                : meaning_of_format(self->room.kind, each->format);
        field *added = field_add(&self->existing, name, strlen(name), TYPE_NULL);
        if (!added)
            return FAIL_MEMORY(err);
        if (counts.periods_per_year || each->type == READSTAT_TYPE_STRING_REF)
            return refuse_append("long strings, or dates in weeks or longer periods,", err);
        cells_type(each, counts.type, added);
        added->type = type_is_integer(added->type) ? TYPE_INT64 : added->type;
    }
    self->context->existing_schema = &self->existing;
    return STATUS_OK;
}

static status writer_open(void *state, writing *context, error *err) {
    target *self = state;
    const options *asked = &context->target->options;
    file_kind kind = file_kind_of(endpoint_format(context->target)->name);
    self->context = context;
    self->backlog.job = context->job;
    self->rules = limits[kind].names;
    self->room = (capacity){context->job, kind, limits[kind].text_bytes,
                            option_flag(asked, "fill-nulls", false),
                            option_flag(asked, "trim-spaces", false)};
    self->version = *option_text(asked, "transport-version", "0") - '0';
    TRY(context->existing ? adopt_existing(self, err) : STATUS_OK);
    if (self->version == 5) {
        self->rules.most_bytes = SHORT_NAME_BYTES;
        self->room.text_bytes = SHORT_TEXT_BYTES;
    }
    return STATUS_OK;
}

static status plan_new_column(target *self, const field *from, size_t index, error *err) {
    static const readstat_type_t types[TYPE_STRUCT + 1] = {
        READSTAT_TYPE_STRING, READSTAT_TYPE_INT8,  READSTAT_TYPE_INT8,   READSTAT_TYPE_INT16,
        READSTAT_TYPE_INT32,  READSTAT_TYPE_INT32, READSTAT_TYPE_INT16,  READSTAT_TYPE_INT32,
        READSTAT_TYPE_INT32,  READSTAT_TYPE_INT32, READSTAT_TYPE_FLOAT,  READSTAT_TYPE_DOUBLE,
        READSTAT_TYPE_DOUBLE, READSTAT_TYPE_INT32, READSTAT_TYPE_DOUBLE, READSTAT_TYPE_DOUBLE,
        READSTAT_TYPE_DOUBLE};
    job *owner = self->context->job;
    declaration *about = &self->columns[index];
    *about = (declaration){self->names.children[index].name, NULL,
                           format_of_type(self->room.kind, from), types[from->type]};
    if (type_is_temporal(from->type) && !about->format)
        about->type = READSTAT_TYPE_STRING;
    if (strcmp(about->name, from->name) != 0 &&
        strlen(from->name) <= (self->room.kind == FILE_XPT ? 1 : 2) * (size_t)SHORT_LABEL_BYTES)
        about->label = from->name;
    if (self->room.kind == FILE_SAV && !about->format && about->type &&
        about->type <= READSTAT_TYPE_INT32)
        about->format = "F8.0";
    if (from->zone)
        job_note(owner, NOTE_AS_UTC, from->name);
    if (about->type == READSTAT_TYPE_STRING && from->type != TYPE_STRING && from->type != TYPE_NULL)
        job_note(owner, NOTE_AS_TEXT, from->name, type_excerpt(from).text);
    const field *type = about->type == READSTAT_TYPE_STRING ? &(field){.type = TYPE_STRING}
                        : from->type == TYPE_DECIMAL        ? &(field){.type = TYPE_FLOAT64}
                                                            : from;
    return field_add_copy(&self->stored, from->name, type, err);
}

static status plan_old_columns(target *self, const field *schema, error *err) {
    TRY(field_set_type(&self->stored, &self->existing, err));
    TRY(identifiers_match(&self->rules, schema, &self->stored, err));
    for (size_t i = 0; i < self->old.count; i++) {
        const variable *each = &self->old.variables[i];
        field *type = &self->stored.children[i];
        bool is_text = variable_is_text(each);
        self->columns[i] =
            (declaration){self->existing.children[i].name, each->label,
                          is_text || !*each->format ? NULL : each->format, each->type};
        const field *given = type_is_temporal(type->type) ? field_find(schema, type->name) : NULL;
        /* One display format serves for times of day and for durations. */
        bool widens = given && given->type == TYPE_DURATION &&
                      meaning_of_format(self->room.kind, each->format).wider == TYPE_DURATION;
        if (widens || (given && given->type == TYPE_TIMESTAMP && type->type == TYPE_TIMESTAMP))
            TRY(field_set_type(type, given, err));
    }
    return STATUS_OK;
}

static status measure_and_pack(target_lane *lane, error *err) {
    const batch *rows = &lane->raw;
    buffer_reset(&lane->extents);
    buffer_reset(&lane->packed);
    for (const column *each = rows->children; each < rows->children + rows->child_count; each++) {
        extent seen = {0};
        bool is_text = each->field->type == TYPE_BINARY;
        for (size_t row = 0; row < rows->length; row++) {
            double value = is_text ? column_offsets(each)[row + 1] - column_offsets(each)[row]
                                   : ((const double *)each->values.data)[row];
            seen = (extent){SMALLER(value, seen.least), LARGER(value, seen.most)};
        }
        buffer_append(&lane->extents, &seen, sizeof seen);
    }
    column_pack(rows, &lane->packed);
    return buffer_status(&lane->extents, err);
}

static status writer_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    target *self = state;
    const target_lane *mine = lane;
    size_t last = mine->raw.length - 1;
    self->ends_blank = true;
    for (size_t i = 0; i < self->raw.child_count; i++) {
        const column *each = &mine->raw.children[i];
        extent seen = ((const extent *)mine->extents.data)[i];
        extent *all = &self->columns[i].extent;
        *all = (extent){SMALLER(all->least, seen.least), LARGER(all->most, seen.most)};
        self->ends_blank &= each->field->type == TYPE_BINARY &&
                            column_offsets(each)[last] == column_offsets(each)[last + 1];
    }
    return backlog_add(&self->backlog, &mine->packed, mine->raw.length, err);
}

static void writer_release(void *lane) {
    target_lane *mine = lane;
    column_release(&mine->stored);
    column_release(&mine->raw);
    buffer_release(&mine->extents);
    buffer_release(&mine->packed);
}

static status take_old_batch(target *self, feed *from, target_lane *lane, error *err) {
    const dictionary *old = &self->old;
    uint64_t done = self->backlog.row_count;
    TRY(job_check(self->context->job, err));
    TRY(from ? feed_next(from, &lane->raw, &(double){0}, err)
             : fixed_read(old, done, SMALLER(dictionary_batch_rows(old), old->row_count - done),
                          &lane->packed, &lane->raw, err));
    if (!lane->raw.length)
        return STATUS_ENOUGH;
    for (const column *each = lane->raw.children; each < lane->raw.children + old->count; each++)
        for (size_t row = 0; each->field->type == TYPE_FLOAT64 && row < each->length; row++)
            if (isnan(((const double *)each->values.data)[row]) &&
                each->values.data[row * sizeof(double)])
                return refuse_append("missing values that have letters", err);
    TRY(measure_and_pack(lane, err));
    return writer_write(self, lane, NULL, err);
}

static status take_old_rows(target *self, error *err) {
    target_lane lane = {0};
    feed *from = NULL;
    status result = self->old.is_fixed ? STATUS_OK : feed_open(&self->old, &from, err);
    while (!result)
        result = take_old_batch(self, from, &lane, err);
    feed_close(from);
    writer_release(&lane);
    return result == STATUS_ENOUGH ? STATUS_OK : result;
}

static status writer_start(void *state, const field *schema, error *err) {
    target *self = state;
    bool appends = self->context->existing;
    size_t count = appends ? self->old.count : schema->child_count;
    if (!count || count > limits[self->room.kind].column_count)
        return FAIL(err, STATUS_UNFIT, "it holds from 1 to %zu columns, not %zu",
                    limits[self->room.kind].column_count, count);
    self->columns = memory_new(count, sizeof(declaration));
    self->meanings = memory_new(count, sizeof(meaning));
    if (!self->columns || !self->meanings)
        return FAIL_MEMORY(err);
    self->stored.type = self->raw.type = TYPE_STRUCT;
    TRY(appends ? plan_old_columns(self, schema, err)
                : identifiers_make(&self->rules, schema, self->context->job, &self->names, err));
    for (size_t i = 0; i < count; i++) {
        const declaration *each = &self->columns[i];
        TRY(appends ? STATUS_OK : plan_new_column(self, &schema->children[i], i, err));
        self->meanings[i] = meaning_of_format(self->room.kind, each->format ? each->format : "");
        if (!field_add(&self->raw, each->name, strlen(each->name),
                       each->type == READSTAT_TYPE_STRING ? TYPE_BINARY : TYPE_FLOAT64))
            return FAIL_MEMORY(err);
    }
    TRY(conform_check(schema, &self->stored, err));
    return appends ? take_old_rows(self, err) : STATUS_OK;
}

static status writer_encode(void *state, void *lane, batch *rows, error *err) {
    const target *self = state;
    target_lane *mine = lane;
    TRY(column_renew(&mine->stored, &self->stored, err));
    TRY(column_renew(&mine->raw, &self->raw, err));
    TRY(conform_rows(rows, &mine->stored, PARSE_EXACT, self->context->job, err));
    mine->raw.length = mine->stored.length;
    for (size_t i = 0; i < self->raw.child_count; i++) {
        status result = cells_write(&self->room, &self->meanings[i], &mine->stored.children[i],
                                    &mine->raw.children[i], err);
        if (result) {
            error_at_column(err, self->stored.children[i].name);
            return result;
        }
    }
    return measure_and_pack(mine, err);
}

static status writer_finish(void *state, error *err) {
    target *self = state;
    file_kind kind = self->room.kind;
    bool is_short = kind == FILE_XPT;
    for (const declaration *each = self->columns; each < self->columns + self->raw.child_count;
         each++)
        is_short &= strlen(each->name) <= SHORT_NAME_BYTES &&
                    (each->type != READSTAT_TYPE_STRING || each->extent.most <= SHORT_TEXT_BYTES);
    if (kind == FILE_XPT && self->ends_blank) {
        error_hint(err, "Add a column of numbers, or leave out the blank rows with --filter.");
        return FAIL(err, STATUS_UNFIT, "its last row is blank, and would be taken for padding");
    }
    int version = self->version ? self->version : is_short ? 5 : limits[kind].version;
    return emit_file(&(emission){kind, version, self->old.title, self->old.table_name, &self->raw,
                                 self->columns, &self->backlog, self->context->output},
                     err);
}

static void writer_close(void *state) {
    target *self = state;
    backlog_release(&self->backlog);
    memory_free(self->columns);
    memory_free(self->meanings);
    field_release(&self->existing);
    field_release(&self->names);
    field_release(&self->stored);
    field_release(&self->raw);
    dictionary_release(&self->old);
}

const writer_ops statistics_writer = {
    .state_size = sizeof(target),
    .lane_size = sizeof(target_lane),
    .holds_back = true,
    .open = writer_open,
    .start = writer_start,
    .encode = writer_encode,
    .write = writer_write,
    .finish = writer_finish,
    .release = writer_release,
    .close = writer_close,
};
