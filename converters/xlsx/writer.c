/* libxlsxwriter makes a draft. Its rows go into its own workbook, or into one that is there. */
#include "converters/xlsx/amend.h"
#include "converters/xlsx/layout.h"
#include "core/conform.h"
#include "core/utf8.h"

typedef struct xlsx_output {
    writing *context;
    sheet old;           /* in the workbook that is kept, if there is one */
    sheet_layout layout; /* of the table that is appended to */
    amendment change;
    const field *schema;
    uint16_t *columns; /* the sheet's, for each of the schema's */
    uint32_t next_row;
    draft draft;
    bool ends_empty;
} xlsx_output;

static status check_sheet_name(const char *name, error *err) {
    size_t size = strlen(name);
    size_t units = 0;
    bool is_fit = size && *name != '\'' && name[size - 1] != '\'' && !strpbrk(name, "[]:*?/\\") &&
                  !strstr(name, "_x00");
    for (size_t at = 0, step; is_fit && at < size; at += step) {
        step = utf8_printable_size(name + at, size - at);
        units += 1 + (step == 4);
        is_fit = step;
    }
    if (is_fit && units <= 31)
        return STATUS_OK;
    error_hint(
        err, "A name has 1 to 31 characters, none of [ ] : * ? / \\, and no apostrophe at an end.");
    return FAIL(err, STATUS_USAGE, "'%s' is no name for a sheet", excerpt_of(name, size).text);
}

/* Excel does not open a file whose ending promises another kind. */
static status check_ending(const char *path, error *err) {
    const char *ending = path ? strrchr(path, '.') : NULL;
    if (!ending ||
        (!spells(ending, strlen(ending), ".xls") && !spells(ending, strlen(ending), ".xlsm")))
        return STATUS_OK;
    error_hint(err, "Name the file .xlsx.");
    return FAIL(err, STATUS_USAGE, "new workbooks in the %s format are not supported", ending);
}

static status refuse_unnamed(const workbook *book, error *err) {
    error_hint(err,
               "Name one as in FILE.xlsx::SHEET; the others are then kept. It has %s. To be rid of "
               "them all, use `into drop` first.",
               workbook_list_sheets(book, NULL).text);
    return FAIL(err, STATUS_USAGE, "the workbook has %zu sheets", workbook_sheet_count(book));
}

/* Replacing a whole file is for a workbook of one sheet, or for what is no workbook. */
static status check_replaced_file(const writing *context, error *err) {
    input *old = NULL;
    workbook book = {0};
    error ignored = {0};
    bool has_sheets = !endpoint_open_existing(context->target, context->job, &old, &ignored) &&
                      old && !workbook_read(&book, context->job, old, &ignored) &&
                      workbook_sheet_count(&book) > 1;
    status result = has_sheets ? refuse_unnamed(&book, err) : STATUS_OK;
    workbook_release(&book);
    input_close(old);
    return result;
}

static status check_merged_cells(xlsx_output *self, error *err) {
    buffer merged = {0};
    status result = sheet_finish(&self->old, &merged, err);
    for (size_t i = 0; !result && i < merged.size / sizeof(cell_range); i++) {
        const cell_range *each = (const cell_range *)merged.data + i;
        if (each->last.row >= self->next_row)
            result =
                FAIL(err, STATUS_UNFIT,
                     "the merged cells at %s reach below the last row, and would hide new values",
                     place_name(each->first).text);
    }
    buffer_release(&merged);
    return result;
}

/* New rows follow the last that has a value or a formula. */
static status find_end(xlsx_output *self, error *err) {
    sheet *old = &self->old;
    TRY(sheet_start(old, self->change.sheet, err));
    for (uint64_t formulas = 0; !old->ended; formulas = old->uncomputed.count) {
        TRY(sheet_next_row(old, err));
        if (!old->cells.size && old->uncomputed.count == formulas)
            continue;
        self->next_row = old->row + 1;
        self->change.cut_start = xml_offset(&old->xml);
    }
    self->change.cut_end = xml_offset(&old->xml);
    return check_merged_cells(self, err);
}

static status prepare_appending(xlsx_output *self, error *err) {
    const options *given = &self->context->target->options;
    self->change.appends = true;
    self->old.range.last = (cell_place){UINT32_MAX, LIMIT_SHEET_COLUMNS};
    TRY(sheet_prepare(&self->old, err));
    TRY(sheet_start(&self->old, self->change.sheet, err));
    TRY(layout_find(&self->old, given, &self->layout, err));
    if (self->layout.columns.child_count && !self->layout.has_header &&
        option_flag(given, "header", true)) {
        error_hint(err, "To append by position, add --no-to-header.");
        return FAIL(err, STATUS_UNFIT, "the sheet has no header to match the columns with");
    }
    return find_end(self, err);
}

static status xlsx_open(void *state, writing *context, error *err) {
    xlsx_output *self = state;
    const workbook *book = &self->old.book;
    const char *name = context->target->item;
    self->context = context;
    self->change.name = name;
    if (!context->existing) {
        TRY(check_ending(context->target->location, err));
        if (context->mode == IF_EXISTS_REPLACE)
            TRY(check_replaced_file(context, err));
        return name ? check_sheet_name(name, err) : STATUS_OK;
    }
    TRY(workbook_read(&self->old.book, context->job, context->existing, err));
    if (!name && workbook_sheet_count(book) > 1)
        return refuse_unnamed(book, err);
    self->change.base = book;
    self->change.sheet = name ? workbook_sheet_named(book, name) : workbook_sheet_at(book, 0);
    if (name && !self->change.sheet)
        return check_sheet_name(name, err);
    TRY(writing_meets_existing(context, err));
    return context->mode == IF_EXISTS_APPEND ? prepare_appending(self, err) : STATUS_OK;
}

static status place_columns(xlsx_output *self, const name_index *known, error *err) {
    const sheet_layout *layout = &self->layout;
    for (size_t i = 0; i < self->schema->child_count; i++) {
        const char *name = self->schema->children[i].name;
        size_t index = layout->has_header ? name_index_find(known, name, strlen(name)) : i;
        if (index == NAME_ABSENT)
            return conform_refuse_column(name, err);
        if (layout->top.column + index >= LIMIT_SHEET_COLUMNS)
            return FAIL(err, STATUS_UNFIT, "a sheet holds 16,384 columns, and the table has %zu",
                        self->schema->child_count);
        self->columns[i] = (uint16_t)(layout->top.column + index);
    }
    return STATUS_OK;
}

static status add_rows(xlsx_output *self, const cell_entries *cells, size_t count, error *err) {
    if (self->next_row + count > LIMIT_SHEET_ROWS) {
        error_hint(err, "Split the table over several files or sheets, or write another format.");
        return FAIL(err, STATUS_UNFIT,
                    "a sheet holds 1,048,576 rows, with the header, and there are more");
    }
    self->next_row += (uint32_t)count;
    return draft_add(&self->draft, cells, self->next_row - (uint32_t)count, count, self->columns,
                     err);
}

static status xlsx_start(void *state, const field *schema, error *err) {
    xlsx_output *self = state;
    name_index known = {0};
    self->schema = schema;
    if (!(self->columns = memory_new(schema->child_count + 1, sizeof *self->columns)))
        return FAIL_MEMORY(err);
    status result = field_index(&self->layout.columns, &known, err);
    result = result ? result : place_columns(self, &known, err);
    name_index_release(&known);
    TRY(result);
    TRY(draft_open(&self->draft, self->change.base ? NULL : self->change.name, err));
    if (self->layout.columns.child_count ||
        !option_flag(&self->context->target->options, "header", true))
        return STATUS_OK;
    cell_entries names = {0};
    result = entries_from_names(&names, schema, err);
    result = result ? result : add_rows(self, &names, 1, err);
    entries_release(&names);
    draft_freeze_header(&self->draft);
    return result;
}

static status xlsx_encode(void *state, void *lane, batch *rows, error *err) {
    xlsx_output *self = state;
    return entries_from_rows(lane, rows, self->old.book.from_1904, self->context->job, err);
}

static status xlsx_write(void *state, void *lane, batch *rows, error *err) {
    xlsx_output *self = state;
    const cell_entries *cells = lane;
    self->ends_empty = true;
    for (size_t i = 1; i <= rows->child_count; i++)
        self->ends_empty &= !((const cell_entry *)cells->list.data)[i * rows->length - 1].kind;
    return add_rows(self, cells, rows->length, err);
}

static status xlsx_finish(void *state, error *err) {
    xlsx_output *self = state;
    const writing *context = self->context;
    if (self->ends_empty)
        job_note(context->job, "the last row has only nulls, so it looks like the sheet's empty "
                               "rows; --empty-rows keep reads it back");
    TRY(draft_finish(&self->draft, context->job, err));
    self->change.draft = &self->draft;
    if (!self->change.base) {
        self->change.base = &self->draft.made;
        self->change.sheet = workbook_sheet_at(self->change.base, 0);
    }
    return amendment_write(&self->change, context, err);
}

static void xlsx_release(void *lane) {
    entries_release(lane);
}

static void xlsx_close(void *state) {
    xlsx_output *self = state;
    draft_close(&self->draft);
    memory_free(self->columns);
    field_release(&self->layout.columns);
    sheet_release(&self->old);
}

const writer_ops xlsx_writer = {
    .state_size = sizeof(xlsx_output),
    .lane_size = sizeof(cell_entries),
    .holds_back = true,
    .open = xlsx_open,
    .start = xlsx_start,
    .encode = xlsx_encode,
    .write = xlsx_write,
    .finish = xlsx_finish,
    .release = xlsx_release,
    .close = xlsx_close,
};
