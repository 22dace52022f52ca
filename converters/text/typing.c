#include "converters/text/typing.h"

#include "core/number_print.h"
#include "core/parse.h"

/* One column being typed. */
typedef struct work {
    typing *typing;
    column *leaf;
    typed_column *about;
    kernel_task task;
} work;

static status work_start(work *self, typing *types, column *leaf, const field *type,
                         typed_column *about, error *err) {
    const spelling_rules *rules = &about->rules;
    if (!buffer_resize(&leaf->values, leaf->length * LARGER(type_width(type->type), 8)))
        return FAIL_MEMORY(err);
    *self = (work){types,
                   leaf,
                   about,
                   {types->text->data, column_cells(leaf), leaf->length, leaf->values.data,
                    about->known, *type, types->syntax == SYNTAX_PLAIN}};
    if (rules->given.decimal)
        about->known->spelt |= rules->given.decimal == '.' ? SPELT_POINT : SPELT_COMMA;
    return STATUS_OK;
}

static void apply_null_words(const typing *types, column *leaf, const spelling_rules *rules) {
    cell *cells = column_cells(leaf);
    for (size_t row = 0; rules->nulls && row < leaf->length; row++)
        if (cells[row].size != CELL_NULL &&
            spelling_is_null(rules, types->text->data + cells[row].start, (size_t)cells[row].size))
            cells[row].size = CELL_NULL;
}

/* Kernels know only the plain spellings, so none serves where the rules could give another sense.
 */
static kernel *choose_kernel(const work *self) {
    const spelling_rules *rules = &self->about->rules;
    type_id type = self->task.type.type;
    if (type == TYPE_FLOAT64 && rules->chosen.decimal != '.')
        return NULL;
    if (rules->date_format &&
        (type_is_temporal(type) || !(self->about->known->spelt & SPELT_NUMBER)))
        return NULL;
    return kernel_for(&self->task.type, self->typing->simd);
}

void typing_read_cell(typed_column *about, const char *text, size_t size, respelt *plain,
                      token *out) {
    evidence *known = about->known;
    uint32_t shown = spelling_observe(&about->rules, text, size, plain);
    uint32_t before = known->seen;
    out->seen = 0;
    if (plain->formatted_number)
        evidence_add_cell(known, SYNTAX_PLAIN, text, size, out);
    if (plain->size)
        evidence_add_cell(known, SYNTAX_PLAIN, plain->text, plain->size, out);
    if (plain->formatted_number)
        known->seen = (known->seen & ~SEEN_TEXT) | (before & SEEN_TEXT);
    else if (shown & SPELT_FORMATTED)
        shown |= SPELT_DATE_NOT_NUMBER;
    /* With the decimal comma given, a point that makes no groups of three makes no number. */
    if (out->seen & SEEN_NUMBER && out->seen != SEEN_NON_FINITE && !(shown & SPELT_NUMBER))
        known->seen |= out->seen = SEEN_TEXT;
    if (plain->doubtful && out->seen & SEEN_INTEGER)
        known->seen = (known->seen & ~SEEN_INTEGER) | (before & SEEN_INTEGER) | SEEN_GROUPS;
    /* An exponent or a minus zero makes a fraction by either spelling. */
    if (out->seen & (SEEN_FRACTION | SEEN_CODE_OR_EXPONENT) &&
        (out->number.has_exponent || !out->number.has_point))
        shown |= SPELT_COMMA_FRACTION;
    known->spelt |= out->seen == SEEN_TEXT ? shown & SPELT_SHORT_YEAR : shown;
}

/* `$12`, `12.5%` or `3 kg`. */
static bool is_amount(const char *text, size_t size) {
    static const char *const signs[] = {"$", "\u20AC", "\u00A3", "\u00A5", "\u20B9", "%"};
    size_t start = 0;
    while (start < size && start < 4 && !is_digit(text[start]))
        start++;
    size_t end = start;
    while (end < size && (is_digit(text[end]) || text[end] == '.' || text[end] == ','))
        end++;
    if (end == start || size - end > 4 || (start && end < size))
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (memmem(text, size, signs[i], strlen(signs[i])))
            return true;
    return !start && size - end > 1 && text[end] == ' ' && text[end + 1] >= 'a' &&
           text[end + 1] <= 'z';
}

static void count_cell(typed_column *about, size_t row, const char *text, size_t size,
                       const token *read) {
    enum {
        FEW = 8
    };
    tally *count = &about->tally;
    count->typed += read->seen && !(read->seen & (SEEN_TEXT | SEEN_NULL_WORD));
    if (read->seen != SEEN_TEXT)
        return;
    if (is_amount(text, size)) {
        count->amounts++;
        about->known->spelt |= SPELT_AMOUNT;
    }
    if (!count->odd++) {
        count->first_row = row;
        count->first = excerpt_of(text, SMALLER(size, 40));
    }
    if (count->odd > FEW + count->typed)
        about->known->spelt |= SPELT_MOSTLY_TEXT;
}

static void read_cell(work *self, size_t row, respelt *plain, token *out) {
    const char *text = self->task.text + self->task.cells[row].start;
    size_t size = (size_t)self->task.cells[row].size;
    if (self->task.plain) {
        typing_read_cell(self->about, text, size, plain, out);
        count_cell(self->about, row, text, size, out);
    } else {
        evidence_add_cell(self->about->known, SYNTAX_JSON, text, size, out);
        self->typing->unreadable |= !out->seen;
    }
}

static size_t run_kernel(work *self, kernel *take, size_t row) {
    size_t end = take ? take(&self->task, row) : row;
    uint64_t nulls = 0;
    for (size_t at = row; at < end; at++)
        nulls += (uint32_t)self->task.cells[at].size >> 31;
    self->about->tally.typed += end - row - nulls;
    return end;
}

static bool is_decided(const evidence *known) {
    return known->spelt & SPELT_MOSTLY_TEXT && !(known->seen & SEEN_PINNED);
}

/* Goes on from `row`, with whichever kernel suits the evidence so far. */
static void observe_rest(work *self, size_t row) {
    evidence *known = self->about->known;
    kernel *take = NULL;
    for (uint32_t chosen_for = 0; row < self->task.count && !is_decided(known); row++) {
        if (chosen_for != known->seen) {
            evidence without_text = *known;
            without_text.seen &= ~SEEN_TEXT;
            chosen_for = known->seen;
            self->task.type = evidence_type(&without_text, self->typing->syntax);
            take = choose_kernel(self);
        }
        if ((row = run_kernel(self, take, row)) == self->task.count)
            break;
        respelt plain;
        token read;
        if (self->task.cells[row].size > 0)
            read_cell(self, row, &plain, &read);
    }
}

status typing_observe(typing *self, column *leaf, typed_column *about, error *err) {
    work state;
    apply_null_words(self, leaf, &about->rules);
    if (is_decided(about->known) ||
        (about->known->seen & SEEN_PINNED && leaf->field && type_is_bytes(leaf->field->type)))
        return STATUS_OK;
    TRY(work_start(&state, self, leaf, &(field){0}, about, err));
    observe_rest(&state, 0);
    return STATUS_OK;
}

static bool store_moment(kernel_task *task, const token *read, char *slot) {
    const moment *when = &read->moment;
    uint32_t kinds = task->type.type == TYPE_TIME       ? SEEN_TIME
                     : task->type.type == TYPE_DURATION ? SEEN_DURATION
                     : task->type.zone                  ? SEEN_ZONED
                                                        : SEEN_LOCAL | SEEN_DATE;
    if (!(read->seen & kinds))
        return false;
    task->respelt |= !when->as_printed || when->kind == MOMENT_DATE;
    return moment_in_unit(when, task->type.unit, (int64_t *)slot);
}

static bool store_token(kernel_task *task, const token *read, char *slot) {
    uint32_t seen = read->seen;
    switch (task->type.type) {
    case TYPE_BOOL:
        task->respelt = true;
        return seen == SEEN_BOOL && (*slot = (char)read->truth, true);
    case TYPE_INT64:
        if (!(seen & SEEN_INTEGER) || seen & SEEN_PAST_INT64)
            return false;
        store_64(slot, read->number.negative ? -read->number.digits : read->number.digits);
        return true;
    case TYPE_FLOAT64:
        return seen & SEEN_NUMBER && !(seen & SEEN_PAST_DOUBLE) &&
               (*(double *)slot = read->real, true);
    case TYPE_DECIMAL:
        return seen & SEEN_NUMBER && seen != SEEN_NON_FINITE &&
               number_to_scaled(&read->number, task->type.scale, (int128 *)slot);
    case TYPE_DATE:
        return seen & SEEN_DATE &&
               (*(int32_t *)slot = (int32_t)(read->moment.seconds / SECONDS_PER_DAY), true);
    default:
        return store_moment(task, read, slot);
    }
}

/* A number keeps its digits as typed, but for its marks and for what JSON would not take. */
static bool respell_number(work *self, const respelt *plain, const token *read, const char *slot,
                           cell *spelt) {
    buffer *text = self->typing->text;
    const field *type = &self->task.type;
    bool prints = read->seen == SEEN_NON_FINITE || read->number.bare_point;
    if (!prints && plain->text != plain->room) {
        *spelt = (cell){(uint32_t)(plain->text - self->task.text), (int32_t)plain->size};
        return true;
    }
    if (!buffer_reserve(text, LONGEST_RESPELT))
        return false;
    char *start = text->data + text->size;
    char *end = !prints ? mempcpy(start, plain->room, plain->size)
                : type->type == TYPE_DECIMAL
                    ? print_decimal(start, *(const int128 *)slot, type->scale)
                    : print_double(start, read->real);
    *spelt = (cell){(uint32_t)text->size, (int32_t)(end - start)};
    text->size += (size_t)spelt->size;
    self->task.text = text->data;
    return true;
}

static status refuse_cell(typing *types, column *leaf, size_t row, bool is_unclear, error *err) {
    cell *each = &column_cells(leaf)[row];
    error_at_cell(err, row, leaf->field->name);
    if (is_unclear)
        error_hint(err, "Say how it is written, with --date-order, --date-format or --decimal.");
    status result =
        value_refuse(leaf->field, types->text->data + each->start, (size_t)each->size, err);
    each->size = CELL_NULL;
    return types->faults ? faults_add_value(types->faults, FAULT_TYPE, err) : result;
}

static status convert_pinned(work *self, size_t row, respelt *plain, bool followed, char *slot,
                             bool *fits, error *err) {
    *fits = followed || self->typing->settled || !self->task.plain;
    if (!*fits ||
        (followed && value_parse(self->leaf->field, plain->text, plain->size, PARSE_ASKED, slot)))
        return STATUS_OK;
    return refuse_cell(self->typing, self->leaf, row, !followed, err);
}

/* Does what the kernel left. Sets `*fits` unless the guess is wrong. */
static status convert_cell(work *self, size_t row, bool *fits, error *err) {
    kernel_task *task = &self->task;
    const spelling_rules *rules = &self->about->rules;
    cell *each = &column_cells(self->leaf)[row];
    const char *text = task->text + each->start;
    size_t size = (size_t)each->size;
    size_t width = LARGER(type_width(task->type.type), 1);
    char *slot = memset(task->values + row * width, 0, width);
    bool pinned = task->evidence->seen & SEEN_PINNED;
    bool wants_number = type_is_number(task->type.type);
    *fits = true;
    if (each->size == CELL_NULL)
        return STATUS_OK;
    respelt plain;
    token read = {0};
    plain.text = text;
    plain.size = size;
    if (!task->plain && pinned) {
        if (rules->date_format && !wants_number)
            date_respell_formatted(text, size, rules->date_format, &plain);
        return convert_pinned(self, row, &plain, true, slot, fits, err);
    }
    read_cell(self, row, &plain, &read);
    if (task->plain && (!read.seen || read.seen == SEEN_NULL_WORD)) {
        each->size = CELL_NULL;
        return STATUS_OK;
    }

    bool is_number_too = task->plain && plain.formatted_number && wants_number;
    if (is_number_too)
        spelling_observe(&(spelling_rules){.given = rules->given}, text, size, &plain);
    bool is_as_read = !task->plain || spelling_is_chosen(rules, &plain);
    bool followed = is_as_read || spelling_follow_choice(rules, text, size, &plain);
    if (pinned)
        return convert_pinned(self, row, &plain,
                              followed && (read.seen != SEEN_TEXT || rules->given.decimal != ',' ||
                                           !memchr(text, '.', size)),
                              slot, fits, err);
    if (followed && (is_number_too || !is_as_read))
        evidence_add_cell(&(evidence){0}, SYNTAX_PLAIN, plain.text, plain.size, &read);
    *fits = followed && store_token(task, &read, slot);
    task->respelt |= !wants_number && (plain.text != text || plain.size != size);
    return !*fits || !wants_number || respell_number(self, &plain, &read, slot, each)
               ? STATUS_OK
               : FAIL_MEMORY(err);
}

static void pack_bools(column *leaf) {
    char *values = leaf->values.data;
    for (size_t row = 0; row < leaf->length; row += 8)
        values[row / 8] =
            (char)((load_64(values + row) & 0x0101010101010101) * 0x0102040810204080 >> 56);
    leaf->values.size = (leaf->length + 7) / 8;
}

static status convert_fixed(typing *types, column *leaf, typed_column *about, error *err) {
    work self;
    apply_null_words(types, leaf, &about->rules);
    TRY(work_start(&self, types, leaf, leaf->field, about, err));
    kernel *take = choose_kernel(&self);
    for (size_t row = 0; (row = run_kernel(&self, take, row)) < leaf->length; row++) {
        bool fits;
        TRY(convert_cell(&self, row, &fits, err));
        if (fits)
            continue;
        types->missed = true;
        observe_rest(&self, row + 1);
        return STATUS_OK;
    }
    if (leaf->field->type == TYPE_BOOL)
        pack_bools(leaf);
    else
        leaf->values.size = leaf->length * type_width(leaf->field->type);
    leaf->text = self.task.respelt || about->known->seen & SEEN_PINNED ? NULL : self.task.text;
    return column_validity_from_cells(leaf, err);
}

/* For pinned types whose values are bytes, but not the cell's own. */
static status convert_bytes(typing *self, column *leaf, error *err) {
    size_t count = leaf->length;
    leaf->length = 0;
    for (size_t row = 0; row < count; row++) {
        const cell *each = &column_cells(leaf)[row];
        if (each->size != CELL_NULL && !column_append_parsed(leaf, self->text->data + each->start,
                                                             (size_t)each->size, PARSE_ASKED))
            TRY(refuse_cell(self, leaf, row, false, err));
        if (each->size == CELL_NULL)
            column_append_nulls(leaf, 1);
    }
    return column_status(leaf, err);
}

status typing_convert(typing *self, column *leaf, typed_column *about, error *err) {
    type_id type = leaf->field->type;
    evidence *known = about->known;
    if (!type_is_bytes(type))
        return convert_fixed(self, leaf, about, err);
    bool plain = self->syntax == SYNTAX_PLAIN;
    if (plain)
        TRY(typing_observe(self, leaf, about, err));
    leaf->values.size = 0;
    if (type == TYPE_BINARY || leaf->field->annotation || (type == TYPE_JSON && plain))
        return convert_bytes(self, leaf, err);
    for (size_t row = 0; !plain && type == TYPE_STRING && row < leaf->length &&
                         !(known->seen & (SEEN_TEXT | SEEN_PINNED));
         row++)
        known->seen |= column_cells(leaf)[row].size == CELL_NULL ? 0 : SEEN_TEXT;
    leaf->cells_only = true;
    leaf->text = self->text->data;
    return STATUS_OK;
}

void typing_finish(const typing *self, column *rows) {
    if (rows->text)
        rows->text = self->text->data;
    for (size_t i = 0; i < rows->child_count; i++)
        typing_finish(self, &rows->children[i]);
}
