#include "converters/csv/reader.h"

#include "converters/text/heading.h"
#include "graph/run.h"

static bool is_edge(const csv_marks *marks, char byte) {
    return byte == marks->delimiter || byte == '\n' || byte == '\r';
}

/* The first lone quote that has a field's edge on just one side shows what lies within quotes. */
static size_t guess_start(const void *state, const char *text, size_t size) {
    const csv_marks *marks = &((const csv_reader *)state)->dialect.marks;
    const char *end = text + size;
    bool inside = false;
    for (const char *at = text;
         (at = memchr(at + 1, marks->quote, (size_t)(end - at - 1))) && at + 1 < end;) {
        if (at[-1] == *at || at[1] == *at || is_edge(marks, at[-1]) == is_edge(marks, at[1]))
            continue;
        inside = is_edge(marks, at[1]) != count_byte(text, (size_t)(at - text), *at) % 2;
        break;
    }
    for (size_t i = 0; i < size; i++) {
        inside ^= text[i] == marks->quote;
        if (text[i] == '\n' && !inside)
            return i + 1;
    }
    return 0;
}

status csv_open_reader(csv_reader *self, reading *context, const reader_ops *ops,
                       status (*check)(const csv_marks *marks, error *err), error *err) {
    const options *given = &context->source->options;
    TRY(text_start(&self->text, context, SYNTAX_PLAIN, err));
    TRY(csv_detect(context->job, context->source, context->input, false, &self->dialect, err));
    if (check)
        TRY(check(&self->dialect.marks, err));
    TRY(csv_describe(&self->dialect, given, &context->dialect, err));
    if (!(self->tallies = memory_new(csv_column_count(self), sizeof *self->tallies)))
        return FAIL_MEMORY(err);
    memcpy(
        self->filler,
        (char[]){self->dialect.marks.delimiter, '\r', '\n', self->dialect.marks.pads ? ' ' : '\0'},
        4);
    self->drops_empty_rows = option_is(given, "empty-rows", "drop");
    self->keeps_empty_rows = option_is(given, "empty-rows", "keep") || self->dialect.is_sparse;
    self->text.records = self->dialect.records;
    self->text.guess_start = guess_start;
    return text_open(&self->text, ops, err);
}

status csv_claim(csv_reader *self, csv_lane *lane, cut_function *find_cut, piece *next,
                 error *err) {
    const passage *taken = &lane->text.passage;
    lane->reader = self;
    TRY(text_claim(&self->text, &lane->text, find_cut, lane, next, err));
    lane->is_tail = taken->last;
    const char *end = passage_start(taken) + taken->size;
    bool may_end_bare =
        taken->size > 2 && strchr(self->filler, end[-2]) && strchr(self->filler, end[-3]);
    if (taken->last || !(may_end_bare || end[-2] == *self->filler))
        return STATUS_OK;
    return window_rest_is_only(&self->text.window, self->filler, &lane->is_tail, err);
}

static bool is_unwanted(const reading *context, const char *name) {
    const options *hints = &context->source->options;
    if (!option_flag(hints, "columns-may-lack", false) || context->run->rejects_path ||
        pin_find(context->pins, "", name))
        return false;
    for (const option *each = hints->items; each < hints->items + hints->count; each++)
        if (!strcmp(each->name, "columns") && !strcmp(each->value, name))
            return false;
    return true;
}

static status find_destinations(csv_lane *lane, error *err) {
    const csv_reader *self = lane->reader;
    const profile *basis = &self->text.guess->basis;
    profile *seen = &lane->text.seen;
    lane->destinations = memory_new(csv_column_count(self), sizeof *lane->destinations);
    if (!lane->destinations)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < csv_column_count(self); i++) {
        const char *name = self->dialect.columns.children[i].name;
        profile *member = profile_member(seen, name, strlen(name));
        if (!member)
            return FAIL_MEMORY(err);
        size_t position = name_index_find(&seen->index, name, strlen(name));
        bool is_known = position < lane->text.rows.child_count;
        if (!is_known && !lane->spares &&
            !(lane->spares = memory_new(csv_column_count(self), sizeof(column))))
            return FAIL_MEMORY(err);
        spelling_rules rules =
            spelling_rules_for(&self->text.context->source->options, name,
                               is_known ? &basis->members[position]->evidence : NULL);
        lane->destinations[i] =
            (destination){is_known ? &lane->text.rows.children[position] : &lane->spares[i],
                          {&member->evidence, rules},
                          is_known && is_unwanted(self->text.context, name)};
    }
    return STATUS_OK;
}

status csv_begin_rows(csv_lane *lane, size_t most_rows,
                      row_origin (*locate)(void *lane, size_t row), piece *next, error *err) {
    TRY(text_begin(&lane->reader->text, &lane->text, next, err));
    next->faults->locate = lane->locate = locate;
    next->faults->lane = lane;
    lane->oddities = (oddities){0};
    lane->empty_run = 0;
    if (!lane->destinations)
        TRY(find_destinations(lane, err));
    return buffer_resize(&lane->rows, most_rows * sizeof(uint32_t)) ? STATUS_OK : FAIL_MEMORY(err);
}

/* It gives a status only so that callers can return it. */
static status count_oddity(csv_lane *lane, oddity kind, const char *start) {
    if (!lane->oddities.count[kind]++)
        lane->oddities.first_line[kind] = passage_line(&lane->text.passage, start);
    return STATUS_OK;
}

/* Whether the record's last `count` fields are empty. */
static bool ends_empty(const csv_marks *marks, const char *start, const char *end, size_t count) {
    for (; count; count--) {
        while (end > start && end[-1] == ' ' && marks->delimiter != ' ')
            end--;
        end -= end - start > 2 && end[-1] == marks->quote && end[-2] == marks->quote ? 2 : 0;
        while (end > start && end[-1] == ' ' && marks->delimiter != ' ')
            end--;
        if (end == start || *--end != marks->delimiter)
            return false;
    }
    return true;
}

static status refuse_record(csv_lane *lane, const char *start, const char *end, size_t field_count,
                            piece *next, error *err) {
    const csv_reader *self = lane->reader;
    const passage *from = &lane->text.passage;
    if (field_count)
        error_set(err, STATUS_DATA, "%zu field%s, but the %s has %zu", field_count,
                  plural(field_count), self->dialect.has_header ? "header" : "first row",
                  csv_column_count(self));
    if (next->faults->tolerated)
        return faults_add_record(next->faults, lane->text.row_count,
                                 passage_origin(from, start, end), err);
    passage_locate(from, start, err);
    if (field_count &&
        memmem(start, (size_t)(end - start), (char[]){'\\', self->dialect.marks.delimiter}, 2))
        error_hint(err,
                   "If a backslash makes the separator text, add --escape '\\'. " HINT_REJECTS);
    else if (from->first && !lane->text.row_count)
        error_hint(err,
                   "If a title stands above the table, add --skip-lines N. If '%s' is not the "
                   "separator, add --from-delimiter. " HINT_REJECTS,
                   excerpt_of(&self->dialect.marks.delimiter, 1).text);
    else
        error_hint(err, HINT_REJECTS);
    return STATUS_DATA;
}

status csv_admit(csv_lane *lane, const char *start, const char *end, size_t field_count,
                 uint32_t handle, piece *next, error *err) {
    const csv_reader *self = lane->reader;
    const csv_dialect *dialect = &self->dialect;
    size_t wanted = csv_column_count(self);
    while (end > start && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    size_t size = (size_t)(end - start);
    bool fits = field_count == wanted ||
                (field_count > wanted && field_count - wanted <= dialect->trailing &&
                 ends_empty(&dialect->marks, start, end, field_count - wanted));
    if (size && (*start == dialect->marks.comment ||
                 (*start == '#' && dialect->guesses_comments && !fits &&
                  (field_count == 1 || start[1] == ' ' || start[1] == '#'))))
        return count_oddity(lane, ODD_COMMENT, start);
    /* DOS ends a file with Ctrl-Z. */
    if (!fits && field_count == 1 && strspn(start, " \t\x1A") >= size)
        return count_oddity(lane, ODD_BLANK, start);
    bool is_bare = field_count > 1 && strspn(start, self->filler) >= size;
    if (is_bare && (!fits || self->drops_empty_rows))
        return count_oddity(lane, ODD_TAIL, start);
    if (!fits)
        return refuse_record(lane, start, end, field_count, next, err);
    if (lane->text.has_bad_bytes && record_check_encoding(start, end, err))
        return refuse_record(lane, start, end, 0, next, err);
    if (size >= 4 && size == dialect->header.size && wanted > 1 &&
        !memcmp(start, dialect->header.data, size))
        TRY(count_oddity(lane, ODD_HEADER, start));
    if (is_bare && !self->keeps_empty_rows) {
        lane->empty_run = lane->empty_end == lane->text.row_count ? lane->empty_run + 1 : 1;
        lane->empty_end = lane->text.row_count + 1;
        TRY(count_oddity(lane, ODD_EMPTY, start));
    }
    ((uint32_t *)lane->rows.data)[lane->text.row_count++] = handle;
    return STATUS_OK;
}

static bool looks_like_totals(const csv_marks *marks, row_origin row) {
    const char *at = row.raw + strspn(row.raw, (char[]){marks->delimiter, marks->quote, ' ', '\0'});
    size_t size = strcspn(at, (char[]){marks->delimiter, marks->quote, ':', '\r', '\n', '\0'});
    return at < row.raw + row.raw_size && is_word_for_totals(at, size);
}

status csv_end_rows(csv_lane *lane, error *err) {
    size_t *row_count = &lane->text.row_count;
    if (lane->is_tail && lane->empty_end == *row_count) {
        *row_count -= lane->empty_run;
        lane->oddities.count[ODD_EMPTY] -= lane->empty_run;
        lane->oddities.count[ODD_TAIL] += lane->empty_run;
    }
    if (lane->is_tail && *row_count && csv_column_count(lane->reader) > 1) {
        row_origin last = lane->locate(lane, *row_count - 1);
        if (looks_like_totals(&lane->reader->dialect.marks, last))
            TRY(count_oddity(lane, ODD_TOTALS, last.raw));
    }
    for (size_t i = 0; i < csv_column_count(lane->reader); i++) {
        column *target = lane->destinations[i].column;
        target->length = *row_count;
        if (!buffer_resize(&target->cells, *row_count * sizeof(cell)))
            return FAIL_MEMORY(err);
    }
    return STATUS_OK;
}

status csv_type_rows(csv_lane *lane, piece *next, error *err) {
    text_reader *reader = &lane->reader->text;
    typing *types = &lane->text.typing;
    size_t count = csv_column_count(lane->reader);
    for (destination *to = lane->destinations; to < lane->destinations + count; to++) {
        types->missed |= !to->column->field;
        if (to->is_skipped) {
            to->column->length = to->column->cells.size = 0;
            column_append_nulls(to->column, lane->text.row_count);
            TRY(column_status(to->column, err));
            continue;
        }
        TRY((types->missed || !text_wants_rows(reader) ? typing_observe : typing_convert)(
            types, to->column, &to->about, err));
    }
    text_end(reader, &lane->text, next);
    if (!next->rows || next->rows->child_count == count)
        return STATUS_OK;
    for (size_t i = 0; i < next->rows->child_count; i++)
        if (!next->rows->children[i].length)
            column_append_nulls(&next->rows->children[i], next->rows->length);
    return column_status(next->rows, err);
}

status csv_absorb(void *state, void *lane, piece *next, error *err) {
    csv_reader *self = state;
    csv_lane *mine = lane;
    for (size_t kind = 0; kind < ODDITY_COUNT; kind++) {
        if (!self->oddities.count[kind])
            self->oddities.first_line[kind] = mine->oddities.first_line[kind];
        self->oddities.count[kind] += mine->oddities.count[kind];
    }
    for (size_t i = 0; i < csv_column_count(self); i++) {
        destination *from = &mine->destinations[i];
        column_tally *total = &self->tallies[i];
        if (!total->tally.odd && from->about.tally.odd) {
            total->tally.first = from->about.tally.first;
            total->first_line = mine->locate(mine, from->about.tally.first_row).line;
        }
        total->tally.typed += from->about.tally.typed - from->typed;
        total->tally.odd += from->about.tally.odd - from->odd;
        total->tally.amounts += from->about.tally.amounts - from->amounts;
        from->typed = from->about.tally.typed;
        from->odd = from->about.tally.odd;
        from->amounts = from->about.tally.amounts;
    }
    return text_absorb(state, lane, next, err);
}

void csv_release_lane(void *lane) {
    csv_lane *self = lane;
    for (size_t i = 0; self->spares && i < csv_column_count(self->reader); i++)
        column_release(&self->spares[i]);
    memory_free(self->spares);
    memory_free(self->destinations);
    buffer_release(&self->rows);
    csv_scan_release(&self->scan);
    csv_records_release(&self->records);
    text_release(lane);
}

void csv_close_reader(void *state) {
    csv_reader *self = state;
    csv_dialect_release(&self->dialect);
    memory_free(self->tallies);
    text_close(state);
}
