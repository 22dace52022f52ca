/* The sheet is unpacked and parsed in order, as pieces are claimed. Typing runs on every core. */
#include <stdio.h>

#include "converters/text/columns.h"
#include "converters/text/heading.h"
#include "converters/text/notes.h"
#include "converters/xlsx/layout.h"
#include "converters/xlsx/merges.h"
#include "core/utf8.h"

/* How far one reading of the sheet has come. */
typedef struct position {
    uint32_t next_row;     /* after the last that was looked at */
    uint64_t waiting_rows; /* empty ones, which count only if values follow */
    uint64_t skipped_rows; /* likewise, but they are passed over */
    bool holds_row;        /* the sheet's latest row is still to be passed on */
    bool ends_in_totals;
    uint32_t last_row;
    sighting kept_empty;
    sighting dropped_empty;
    sighting hidden;
} position;

typedef struct xlsx_input {
    text_reader text;
    sheet sheet;
    sheet_layout layout;
    merges merges;
    uint64_t first_row;
    bool keeps_empty_rows;
    bool drops_empty_rows;
    bool fills_merges;
    position now;
} xlsx_input;

typedef struct row_place {
    uint32_t number;
    uint32_t text_start;
} row_place;

typedef struct xlsx_lane {
    text_lane text;
    lane_columns columns;
    buffer slots; /* by the sheet's column: a uint16, its place among `columns` from 1 */
    buffer cells;
    buffer rows; /* a row_place for each, and one more */
} xlsx_lane;

extern const reader_ops xlsx_reader;

static status read_layout(xlsx_input *self, const sheet_entry *entry, error *err) {
    TRY(sheet_start(&self->sheet, entry, err));
    return layout_find(&self->sheet, &self->text.context->source->options, &self->layout, err);
}

static status open_named_sheet(xlsx_input *self, const char *name, error *err) {
    const workbook *book = &self->sheet.book;
    const sheet_entry *entry = workbook_sheet_named(book, name);
    uint32_t place = span_number((xml_span){name, strlen(name)}, 0);
    if (!entry && place && place <= workbook_sheet_count(book))
        entry = workbook_sheet_at(book, place - 1);
    if (entry)
        return read_layout(self, entry, err);
    error_hint(err, "It has %s.", workbook_list_sheets(book, NULL).text);
    return FAIL(err, STATUS_MISSING, "the workbook has no sheet '%s'",
                excerpt_of(name, strlen(name)).text);
}

/* The first that is visible and not empty. */
static status open_first_sheet(xlsx_input *self, error *err) {
    const workbook *book = &self->sheet.book;
    for (size_t i = 0; i < workbook_sheet_count(book) && !self->layout.columns.child_count; i++) {
        const sheet_entry *each = workbook_sheet_at(book, i);
        if (!each->hidden && workbook_has_cells(book, each))
            TRY(read_layout(self, each, err));
    }
    const sheet_entry *chosen = self->sheet.entry;
    if (!chosen) {
        error_hint(err, "Name one as in FILE.xlsx::SHEET. It has %s.",
                   workbook_list_sheets(book, NULL).text);
        return FAIL(err, STATUS_USAGE, "the workbook has no visible sheet of cells");
    }
    if (workbook_sheet_count(book) > 1)
        job_note(book->owner, "read only the sheet '%s'; FILE.xlsx::SHEET names another: %s",
                 excerpt_of(chosen->name, strlen(chosen->name)).text,
                 workbook_list_sheets(book, chosen).text);
    return STATUS_OK;
}

static status describe_layout(const xlsx_input *self, options *out, error *err) {
    const sheet_layout *layout = &self->layout;
    char lines[16];
    snprintf(lines, sizeof lines, "%u", layout->top.row);
    if (*layout->title.text)
        job_note(self->sheet.book.owner,
                 "passed over %s row%s above the table, from '%s'; --skip-lines says how many",
                 lines, plural(layout->top.row), layout->title.text);
    if (layout->top.row)
        TRY(options_add(out, "skip-lines", lines, err));
    return options_add(out, "header", layout->has_header ? "true" : "false", err);
}

/* A date that has lost its format is still a date if the user says so. */
static status heed_pins(xlsx_input *self, error *err) {
    static const shown_as by_type[TYPE_STRUCT + 1] = {[TYPE_DATE] = SHOWN_DATE,
                                                      [TYPE_TIME] = SHOWN_TIME,
                                                      [TYPE_TIMESTAMP] = SHOWN_TIMESTAMP,
                                                      [TYPE_DURATION] = SHOWN_DURATION};
    const reading *context = self->text.context;
    buffer *asked = &self->sheet.asked;
    buffer_append_repeated(asked, SHOWN_GENERAL, self->layout.top.column);
    for (size_t i = 0; i < self->layout.columns.child_count; i++) {
        const char *name = self->layout.columns.children[i].name;
        const field *pin = pin_find(context->pins, "", name);
        bool is_serial =
            pin && !spelling_rules_for(&context->source->options, name, NULL).date_format;
        buffer_append_byte(asked, (char)(is_serial ? by_type[pin->type] : SHOWN_GENERAL));
    }
    return buffer_status(asked, err);
}

static status xlsx_open(void *state, reading *context, error *err) {
    xlsx_input *self = state;
    const options *given = &context->source->options;
    const char *range = option_text(given, "range", "A1");
    if (!range_parse((xml_span){range, strlen(range)}, &self->sheet.range))
        return FAIL(err, STATUS_USAGE, "'%s' is no range of cells, such as B3:F100, B:F or B3",
                    excerpt_of(range, strlen(range)).text);
    self->sheet.drops_errors = option_is(given, "error-cells", "null");
    self->keeps_empty_rows = option_is(given, "empty-rows", "keep");
    self->drops_empty_rows = option_is(given, "empty-rows", "drop");
    self->fills_merges = option_is(given, "merged-cells", "fill");
    TRY(text_start(&self->text, context, SYNTAX_PLAIN, err));
    TRY(workbook_read(&self->sheet.book, context->job, context->input, err));
    TRY(sheet_prepare(&self->sheet, err));
    const char *item = context->source->item;
    TRY(item ? open_named_sheet(self, item, err) : open_first_sheet(self, err));
    TRY(describe_layout(self, &context->dialect, err));
    TRY(heed_pins(self, err));
    self->first_row = LARGER(self->layout.top.row, option_number(given, "skip-lines", 0)) +
                      self->layout.has_header + option_number(given, "skip-rows", 0);
    /* A sheet lists its merged cells only after its rows. */
    if (self->fills_merges)
        TRY(sheet_finish(&self->sheet, &self->merges.ranges, err));
    return text_open(&self->text, &xlsx_reader, err);
}

/* Rows that the sheet leaves out are like blank lines of text, and rows of cells without values are
 * like bare separators. */
static void count_empty_rows(xlsx_input *self) {
    const sheet *from = &self->sheet;
    position *now = &self->now;
    uint64_t absent = from->row - LARGER(now->next_row, self->first_row);
    uint64_t bare = !from->cells.size;
    bool keeps_absent = self->keeps_empty_rows || self->layout.columns.child_count == 1;
    uint64_t kept = self->drops_empty_rows ? 0 : bare + (keeps_absent ? absent : 0);
    now->waiting_rows += kept;
    now->skipped_rows += absent + bare - kept;
    now->next_row = from->row + 1;
}

/* Goes to the next row that has values. */
static status advance(xlsx_input *self, error *err) {
    sheet *from = &self->sheet;
    position *now = &self->now;
    do {
        TRY(sheet_next_row(from, err));
        if (from->ended) {
            now->waiting_rows *= self->keeps_empty_rows;
            return STATUS_OK;
        }
        if (self->fills_merges && from->row >= self->first_row)
            TRY(merges_fill(&self->merges, from, err));
        if (from->row >= self->first_row && (from->has_cells || from->cells.size))
            count_empty_rows(self);
    } while (from->row < self->first_row || !from->cells.size);
    cell_place gap = {from->row - (uint32_t)(now->waiting_rows + now->skipped_rows)};
    sighting_add(&now->kept_empty, gap, now->waiting_rows);
    sighting_add(&now->dropped_empty, gap, now->skipped_rows);
    sighting_add(&now->hidden, (cell_place){from->row}, from->is_hidden);
    now->skipped_rows = 0;
    now->holds_row = true;
    return STATUS_OK;
}

static void add_row_place(xlsx_lane *lane, uint64_t row) {
    buffer_append(&lane->rows,
                  &(row_place){(uint32_t)row + 1, (uint32_t)lane->text.passage.text.size},
                  sizeof(row_place));
}

static status take_rows(xlsx_input *self, xlsx_lane *lane, error *err) {
    const sheet *from = &self->sheet;
    position *now = &self->now;
    buffer *text = &lane->text.passage.text;
    size_t most_rows = SMALLER(self->text.window.most_rows,
                               LARGER(BATCH_BYTES / 4 / (self->layout.columns.child_count + 1), 2));
    for (uint32_t count = 0; count < most_rows && text->size < self->text.piece_bytes; count++) {
        if (!now->holds_row && !from->ended)
            TRY(advance(self, err));
        if (now->waiting_rows) {
            add_row_place(lane, now->next_row - now->holds_row - now->waiting_rows--);
        } else if (now->holds_row) {
            add_row_place(lane, now->last_row = from->row);
            sheet_copy_row(from, count, text, &lane->cells);
            cell first = sheet_cell_at(&from->cells, 0)->text;
            now->ends_in_totals =
                is_word_for_totals(from->text.data + first.start, (size_t)first.size);
            now->holds_row = false;
        } else {
            lane->text.passage.last = true;
            break;
        }
    }
    return STATUS_OK;
}

static status xlsx_claim(void *state, void *lane, piece *next, error *err) {
    xlsx_input *self = state;
    xlsx_lane *mine = lane;
    buffer *text = &mine->text.passage.text;
    /* The window has no text here, but it tells when the reading starts over. */
    if (!self->text.window.started) {
        self->text.window.started = true;
        self->now = (position){0};
        merges_rewind(&self->merges);
        TRY(sheet_start(&self->sheet, self->sheet.entry, err));
    }
    buffer_reset(text);
    buffer_append_repeated(text, '\t', LEAD_BYTES);
    mine->cells.size = mine->rows.size = 0;
    mine->text.passage.last = false;
    TRY(take_rows(self, mine, err));
    add_row_place(mine, 0);
    next->claim.last = mine->text.passage.last;
    next->claim.weight_bytes = text->size + mine->cells.size;
    next->progress =
        (double)xml_offset(&self->sheet.xml) / (double)self->sheet.xml.member->plain_bytes;
    TRY(buffer_status(text, err));
    TRY(buffer_status(&mine->rows, err));
    return buffer_status(&mine->cells, err);
}

static row_origin locate(void *lane, size_t row) {
    const xlsx_lane *self = lane;
    const row_place *place = (const row_place *)self->rows.data + row;
    size_t size = place[1].text_start - place->text_start;
    return (row_origin){place->number, self->text.passage.text.data + place->text_start,
                        size - (size > 0)};
}

static status add_column(xlsx_input *self, xlsx_lane *lane, size_t index, const char *name,
                         error *err) {
    size_t size = (index + 1) * sizeof(uint16_t);
    buffer_append_repeated(&lane->slots, 0, size - SMALLER(size, lane->slots.size));
    TRY(buffer_status(&lane->slots, err));
    TRY(lane_columns_add(&lane->columns, &self->text, &lane->text, name, err));
    ((uint16_t *)lane->slots.data)[index] = (uint16_t)lane_columns_count(&lane->columns);
    return STATUS_OK;
}

/* A value beside the table gets a column of its own, named after the sheet's. */
static status add_stray_column(xlsx_input *self, xlsx_lane *lane, uint32_t index, error *err) {
    buffer name = {0};
    buffer_format(&name, "column_%s", column_letters(index).text);
    while (!name.failed && field_find(&self->layout.columns, buffer_text(&name)))
        buffer_append_byte(&name, '_');
    status result =
        name.failed ? FAIL_MEMORY(err) : add_column(self, lane, index, buffer_text(&name), err);
    buffer_release(&name);
    return result;
}

static status place_cells(xlsx_input *self, xlsx_lane *lane, error *err) {
    /* A number's point is a decimal point, whatever text stands in the same column. */
    static const uint32_t shows[] = {[CELL_TEXT] = SPELT_TEXT_CELLS,
                                     [CELL_LITERAL] = SPELT_TEXT_CELLS,
                                     [CELL_SPELT] = SPELT_TYPED_CELLS,
                                     [CELL_SPELT_DURATION] =
                                         SPELT_TYPED_CELLS | SPELT_DURATION_CELLS,
                                     [CELL_ERROR] = SPELT_TEXT_CELLS,
                                     [CELL_VALUE] = SPELT_TYPED_CELLS,
                                     [CELL_FRACTION] = SPELT_TYPED_CELLS | SPELT_POINT,
                                     [CELL_DURATION] = SPELT_TYPED_CELLS | SPELT_DURATION_CELLS};
    uint32_t heeded = option_is(&self->text.context->source->options, "text-cells", "infer")
                          ? ~(uint32_t)SPELT_TEXT_CELLS
                          : UINT32_MAX;
    for (size_t i = 0; i < sheet_cell_count(&lane->cells); i++) {
        const sheet_cell *each = sheet_cell_at(&lane->cells, i);
        if (each->column >= lane->slots.size / sizeof(uint16_t) ||
            !((uint16_t *)lane->slots.data)[each->column]) {
            if (!each->text.size)
                continue;
            TRY(add_stray_column(self, lane, each->column, err));
        }
        lane_column *target =
            lane_columns_at(&lane->columns, ((uint16_t *)lane->slots.data)[each->column] - 1U);
        column_cells(target->column)[each->row] = each->text;
        target->about.known->spelt |= shows[each->kind] & heeded;
    }
    return STATUS_OK;
}

static status check_encoding(xlsx_lane *lane, simd_level level, error *err) {
    const buffer *text = &lane->text.passage.text;
    size_t valid = utf8_valid_size(text->data, text->size, level);
    if (valid == text->size)
        return STATUS_OK;
    const row_place *place = (const row_place *)lane->rows.data;
    while (place[1].text_start <= valid)
        place++;
    return FAIL(err, STATUS_DATA, "it is damaged: the text in row %u is not UTF-8", place->number);
}

static status xlsx_decode(void *state, void *lane, piece *next, error *err) {
    xlsx_input *self = state;
    xlsx_lane *mine = lane;
    const field *named = &self->layout.columns;
    TRY(check_encoding(mine, self->text.context->job->simd, err));
    TRY(text_begin(&self->text, &mine->text, next, err));
    next->faults->locate = locate;
    next->faults->lane = lane;
    for (size_t i = lane_columns_count(&mine->columns); i < named->child_count; i++)
        TRY(add_column(self, mine, self->layout.top.column + i, named->children[i].name, err));
    mine->text.row_count = mine->rows.size / sizeof(row_place) - 1;
    TRY(lane_columns_clear(&mine->columns, mine->text.row_count, err));
    TRY(place_cells(self, mine, err));
    return lane_columns_type(&mine->columns, &self->text, &mine->text, next, err);
}

static void note(const xlsx_input *self, sighting seen, const char *verb, const char *noun,
                 const char *rest) {
    const endpoint *source = self->text.context->source;
    bool is_rows = strstr(noun, "row");
    cell_name place = place_name(seen.first);
    if (seen.count)
        job_note(self->sheet.book.owner, "%s%s%s %llu %s%s (%s%s%s)%s",
                 source->family ? source->label : "", source->family ? ": " : "", verb,
                 (unsigned long long)seen.count, noun, plural(seen.count),
                 seen.count > 1 ? "from " : "", is_rows ? "row " : "", place.text + is_rows, rest);
}

static status xlsx_finish(void *state, error *err) {
    xlsx_input *self = state;
    const position *now = &self->now;
    sighting merged = {0};
    TRY(sheet_finish(&self->sheet, &self->merges.ranges, err));
    for (size_t i = 0; i < merges_count(&self->merges) && !self->fills_merges; i++) {
        cell_place first = merges_at(&self->merges, i)->first;
        sighting_add(&merged, first, first.row >= self->first_row && first.row <= now->last_row);
    }
    note(self, merged, "found", "merged range",
         ", with the value only in the first cell; --merged-cells fill repeats it");
    note(self, self->sheet.uncomputed, "read as null", "formula",
         " without a stored result; to compute the results, open and save the workbook in a "
         "spreadsheet");
    note(self, self->sheet.errors, self->sheet.drops_errors ? "read as null" : "found",
         "error cell", self->sheet.drops_errors ? "" : "; --error-cells null reads them as null");
    note(self, now->kept_empty, "kept", "empty row",
         " as nulls; --empty-rows drop passes over them");
    note(self, now->dropped_empty, "passed over", "empty row", "; --empty-rows keep keeps them");
    note(self, now->hidden, "kept", "hidden row", "");
    note(self,
         (sighting){now->ends_in_totals && self->layout.columns.child_count > 1, {now->last_row}},
         "kept", "row", " as data, although it looks like totals; --range can leave it out");
    note_mixed_columns(self->sheet.book.owner, &self->text.guess->all);
    return text_finish(state, err);
}

static void xlsx_release(void *lane) {
    xlsx_lane *self = lane;
    lane_columns_release(&self->columns);
    buffer_release(&self->slots);
    buffer_release(&self->cells);
    buffer_release(&self->rows);
    text_release(lane);
}

static void xlsx_close(void *state) {
    xlsx_input *self = state;
    merges_release(&self->merges);
    field_release(&self->layout.columns);
    sheet_release(&self->sheet);
    text_close(state);
}

const reader_ops xlsx_reader = {
    .state_size = sizeof(xlsx_input),
    .lane_size = sizeof(xlsx_lane),
    .open = xlsx_open,
    .claim = xlsx_claim,
    .decode = xlsx_decode,
    .absorb = text_absorb,
    .finish = xlsx_finish,
    .release = xlsx_release,
    .close = xlsx_close,
};
