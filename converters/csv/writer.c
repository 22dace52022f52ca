/* Writes cells as CSV. Columns that come without cells are printed first. */
#include "converters/csv/rows.h"
#include "converters/text/append.h"
#include "converters/text/encoding.h"
#include "converters/text/typing.h"
#include "core/conform.h"
#include "core/print.h"

typedef struct csv_output {
    writing *context;
    csv_dialect dialect; /* when appending, that of the file */
    size_t *sources;     /* for each column of the file, the batch's, or NAME_ABSENT */
    size_t count;
    buffer header;
    recoding recoding;
    bool for_excel;
    bool begun;
} csv_output;

typedef struct output_lane {
    buffer plans;
    buffer blanks; /* empty cells, for the columns of the file that the rows lack */
    buffer text;
} output_lane;

static status csv_open(void *state, writing *context, error *err) {
    csv_output *self = state;
    const options *given = &context->target->options;
    self->context = context;
    self->for_excel = option_is(given, "dialect", "excel");
    TRY(spelling_check_options(given, false, err));
    TRY(recoding_open(&self->recoding, context, err));
    if (context->existing)
        TRY(csv_detect(context->job, context->target, context->existing, true, &self->dialect,
                       err));
    if (self->dialect.marks.pads || (context->existing && self->dialect.marks.escape != NO_MARK)) {
        error_hint(err, "Convert it to plain CSV first.");
        return FAIL(err, STATUS_UNFIT, "it has %s, which into reads but does not write",
                    self->dialect.marks.pads ? "padded fields" : "escapes");
    }
    if (self->dialect.columns.child_count)
        return STATUS_OK;
    self->dialect.has_header = option_flag(given, "header", true);
    self->dialect.line_end =
        option_is(given, "line-end", "crlf") || self->for_excel ? "\r\n" : "\n";
    /* Only by this mark does Excel know UTF-8. */
    if (self->for_excel && !self->recoding.output && !context->existing)
        buffer_append_text(&self->header, "\xEF\xBB\xBF");
    return csv_marks_of(context->target, &self->dialect.marks, err);
}

/* A spreadsheet would run such text. An apostrophe before it keeps it text. */
static bool is_formula(const char *text, size_t size) {
    size_t at = 0;
    while (at + 1 < size && text[at] == ' ')
        at++;
    return size && text[at] && strchr("=+-@\t\r\n", text[at]);
}

/* A reader that detects the dialect could take such a name for data, a comment or padding. */
static bool is_odd_name(const char *name, size_t size, bool alone) {
    token read;
    respelt plain;
    char padded[LONGEST_RESPELT + BUFFER_PADDING] = "";
    typing_read_cell(&(typed_column){.known = &(evidence){0}},
                     memcpy(padded, name, SMALLER(size, LONGEST_RESPELT)),
                     SMALLER(size, LONGEST_RESPELT), &plain, &read);
    return !(read.seen & (SEEN_TEXT | SEEN_NULL_WORD)) || strchr("#' \xEF", *name) ||
           name[size - 1] == ' ' || spells(name, SMALLER(size, 4), "sep=") ||
           (alone && strchr(name, ' ')) || strpbrk(name, SEPARATORS);
}

static status print_name(csv_output *self, const char *name, bool alone, error *err) {
    char *shown =
        memory_format("%s%s", self->for_excel && is_formula(name, strlen(name)) ? "'" : "", name);
    status result = shown
                        ? csv_append_field(self->dialect.marks, &self->header, shown, strlen(shown),
                                           is_odd_name(shown, strlen(shown), alone), err)
                        : FAIL_MEMORY(err);
    memory_free(shown);
    return result;
}

static status print_header(csv_output *self, const field *schema, error *err) {
    for (size_t i = 0; i < schema->child_count; i++) {
        if (i)
            buffer_append_byte(&self->header, self->dialect.marks.delimiter);
        TRY(print_name(self, schema->children[i].name, schema->child_count == 1, err));
    }
    if (schema->child_count)
        buffer_append_text(&self->header, self->dialect.line_end);
    return STATUS_OK;
}

static status match_columns(csv_output *self, const field *schema, error *err) {
    name_index known = {0};
    status result = field_index(&self->dialect.columns, &known, err);
    for (size_t i = 0; i < self->count; i++)
        self->sources[i] = NAME_ABSENT;
    for (size_t i = 0; !result && i < schema->child_count; i++) {
        const char *name = schema->children[i].name;
        /* Where the user says that there are no names to match, the order decides. */
        bool by_order = option_is(&self->context->target->options, "header", "false") &&
                        schema->child_count == self->count;
        size_t found = by_order ? i : name_index_find(&known, name, strlen(name));
        if (found == NAME_ABSENT)
            result = conform_refuse_column(name, err);
        else
            self->sources[found] = i;
    }
    name_index_release(&known);
    if (result == STATUS_UNFIT && !self->dialect.has_header)
        error_hint(err, "Its first row looks like data. If that has the names, add --to-header; to "
                        "append by position, add --no-to-header.");
    return result;
}

static const evidence *spelling_in_file(const csv_output *self, size_t index) {
    static const evidence plain;
    return self->dialect.spellings.size ? (const evidence *)self->dialect.spellings.data + index
                                        : &plain;
}

/* What is appended must not give a column a second spelling, which could change what the first
 * means. */
static status check_spellings(const csv_output *self, const field *schema, error *err) {
    for (size_t i = 0; i < self->count; i++) {
        const evidence *old = spelling_in_file(self, i);
        const field *added =
            self->sources[i] == NAME_ABSENT ? NULL : &schema->children[self->sources[i]];
        if (!added || old->seen & SEEN_TEXT)
            continue;
        bool is_dated =
            (added->type == TYPE_DATE || added->type == TYPE_TIMESTAMP) &&
            !spelling_rules_for(&self->context->target->options, added->name, NULL).date_format;
        bool other_dates = is_dated && old->spelt & (SPELT_ANY_DATE - SPELT_ISO);
        if (!other_dates && !(type_is_number(added->type) && !type_is_integer(added->type) &&
                              !evidence_spelling(old).decimal))
            continue;
        error_at_column(err, added->name);
        error_hint(err, other_dates ? "Name its spelling with --to-date-format."
                                    : "Convert it to plain CSV first.");
        return FAIL(err, STATUS_UNFIT,
                    other_dates ? "its dates are not written as ISO 8601"
                                : "it is unclear whether its commas are decimal");
    }
    return STATUS_OK;
}

static status csv_start(void *state, const field *schema, error *err) {
    csv_output *self = state;
    bool appends = self->dialect.columns.child_count;
    self->count = appends ? self->dialect.columns.child_count : schema->child_count;
    self->sources = memory_new(self->count, sizeof *self->sources);
    if (!self->sources)
        return FAIL_MEMORY(err);
    if (appends) {
        TRY(match_columns(self, schema, err));
        return check_spellings(self, schema, err);
    }
    for (size_t i = 0; i < self->count; i++)
        self->sources[i] = i;
    return self->dialect.has_header ? print_header(self, schema, err) : STATUS_OK;
}

static void print_formatted(const column *from, size_t row, const char *format, buffer *to) {
    int128 value = column_integer(from, row);
    int64_t per_second = from->field->type == TYPE_DATE ? 1 : unit_per_second(from->field->unit);
    int64_t fraction = (int64_t)((value % per_second + per_second) % per_second);
    int64_t seconds = (int64_t)(from->field->type == TYPE_DATE ? value * SECONDS_PER_DAY
                                                               : (value - fraction) / per_second);
    date_print_formatted(to, format, seconds, (int32_t)(fraction * (1000000000 / per_second)));
}

/* Prints the cells again: by the date format; or else numbers with a decimal comma, and text so
 * that it is no formula. */
static status reprint(column *from, const char *format, error *err) {
    buffer text = {0};
    for (size_t row = 0; buffer_reserve(&text, 0) && row < from->length; row++) {
        cell *each = &column_cells(from)[row];
        size_t start = text.size;
        if (each->size == CELL_NULL) {
            each->start = 0;
            continue;
        }
        const char *old = from->text + each->start;
        if (format)
            print_formatted(from, row, format, &text);
        bool is_number = type_is_number(from->field->type);
        if (!format && !is_number && is_formula(old, (size_t)each->size))
            buffer_append_byte(&text, '\'');
        if (!format)
            buffer_append(&text, old, (size_t)each->size);
        char *point = is_number ? memchr(text.data + start, '.', text.size - start) : NULL;
        if (point)
            *point = ',';
        *each = (cell){(uint32_t)start, (int32_t)(text.size - start)};
    }
    buffer_release(&from->printed);
    from->printed = text;
    from->text = text.data;
    return buffer_status(&text, err);
}

static status plan_column(const csv_output *self, column *from, const evidence *in_file,
                          printed_column *out, error *err) {
    type_id type = from->field->type;
    status result = column_print_flat(from, self->context->job, err);
    if (result)
        error_at_column(err, from->field->name);
    TRY(result);
    const options *given = &self->context->target->options;
    const char *format = type == TYPE_DATE || type == TYPE_TIMESTAMP
                             ? spelling_rules_for(given, from->field->name, NULL).date_format
                             : NULL;
    bool with_comma = type_is_number(type) && !(in_file->seen & SEEN_TEXT) &&
                      evidence_spelling(in_file).decimal == ',';
    if (format || with_comma || (self->for_excel && type >= TYPE_DURATION))
        TRY(reprint(from, format, err));
    /* Printed numbers and times hold none of the usual marks. */
    bool bare = type < TYPE_STRING && !format && !with_comma &&
                strchr(SEPARATORS, self->dialect.marks.delimiter) &&
                strchr("\"'\xFF", self->dialect.marks.quote);
    bare |=
        type == TYPE_STRING && self->count > 1 && csv_needs_no_quotes(from, self->dialect.marks);
    *out = (printed_column){!bare                    ? STYLE_TEXT
                            : type == TYPE_TIMESTAMP ? STYLE_TIMESTAMP
                                                     : STYLE_BARE,
                            column_cells(from), from->text, from->field->name};
    return STATUS_OK;
}

static status csv_encode(void *state, void *lane, batch *rows, error *err) {
    static const char nothing[BUFFER_PADDING];
    const csv_output *self = state;
    output_lane *mine = lane;
    if (!self->count)
        return FAIL(err, STATUS_UNFIT, "CSV cannot hold rows that have no columns");
    buffer_reset(&mine->text);
    if (!buffer_resize(&mine->plans, self->count * sizeof(printed_column)))
        return FAIL_MEMORY(err);
    mine->blanks.size = 0;
    if (self->count > rows->child_count)
        buffer_append_repeated(&mine->blanks, 0, rows->length * sizeof(cell));
    TRY(buffer_status(&mine->blanks, err));
    printed_column *plans = (printed_column *)mine->plans.data;
    for (size_t i = 0; i < self->count; i++) {
        if (self->sources[i] == NAME_ABSENT)
            plans[i] = (printed_column){STYLE_BARE, (const cell *)mine->blanks.data, nothing};
        else
            TRY(plan_column(self, &rows->children[self->sources[i]], spelling_in_file(self, i),
                            &plans[i], err));
    }
    return csv_put_rows(&(printed_rows){&self->dialect, plans, self->count, rows->length},
                        self->context->job->simd, &mine->text, err);
}

/* Writes what comes before the rows, if that is still to do. */
static status csv_begin(void *state, error *err) {
    csv_output *self = state;
    if (self->begun)
        return STATUS_OK;
    self->begun = true;
    if (self->context->existing)
        TRY(append_keep_lines(self->context, self->dialect.line_end, err));
    return output_write_buffer(self->context->output, &self->header, err);
}

static status csv_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    TRY(csv_begin(state, err));
    buffer *text = &((output_lane *)lane)->text;
    TRY(output_write_buffer(((csv_output *)state)->context->output, text, err));
    buffer_reset(text);
    return STATUS_OK;
}

static status csv_end(void *state, error *err) {
    TRY(csv_begin(state, err));
    return recoding_finish(&((csv_output *)state)->recoding, err);
}

static void csv_release(void *lane) {
    buffer_release(&((output_lane *)lane)->plans);
    buffer_release(&((output_lane *)lane)->blanks);
    buffer_release(&((output_lane *)lane)->text);
}

static void csv_close(void *state) {
    csv_output *self = state;
    csv_dialect_release(&self->dialect);
    recoding_close(&self->recoding);
    memory_free(self->sources);
    buffer_release(&self->header);
}

const writer_ops csv_writer = {
    .state_size = sizeof(csv_output),
    .lane_size = sizeof(output_lane),
    .open = csv_open,
    .start = csv_start,
    .encode = csv_encode,
    .write = csv_write,
    .finish = csv_end,
    .release = csv_release,
    .close = csv_close,
};
