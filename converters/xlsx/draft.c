#include "converters/xlsx/draft.h"

#include <locale.h>
#include <stdio_ext.h>
#include <unistd.h>
#include <xlsxwriter.h>

#include "core/place.h"

enum {
    DEFAULT_WIDTH = 8,
    MOST_WIDTH = 50
};

static status check(lxw_error code, error *err) {
    return code ? FAIL(err, code == LXW_ERROR_MEMORY_MALLOC_FAILED ? STATUS_LIMIT : STATUS_IO,
                       "libxlsxwriter failed: %s", lxw_strerror(code))
                : STATUS_OK;
}

static status add_formats(draft *self, error *err) {
    for (own_style each = 0; each < STYLE_COUNT; each++) {
        if (!(self->formats[each] = workbook_add_format(self->book)))
            return FAIL_MEMORY(err);
        if (each == STYLE_HEADER)
            format_set_bold(self->formats[each]);
        if (each)
            format_set_num_format(self->formats[each], own_formats[each]);
        if (lxw_format_get_xf_index(self->formats[each]) != (int32_t)each)
            return FAIL(err, STATUS_IO, "libxlsxwriter numbers its styles in an unknown way");
    }
    return STATUS_OK;
}

status draft_open(draft *self, const char *sheet_name, error *err) {
    char path[32];
    TRY(scratch_open(&self->descriptor, err));
    self->has_file = true;
    snprintf(path, sizeof path, "/proc/self/fd/%d", self->descriptor);
    if (!(self->book = workbook_new_opt(path, &(lxw_workbook_options){.constant_memory = true})))
        return FAIL_MEMORY(err);
    if (!(self->sheet = workbook_add_worksheet(self->book, sheet_name)))
        return FAIL_SYSTEM(err, "libxlsxwriter cannot start a sheet");
    self->rows_file = self->sheet->optimize_tmpfile;
    __fsetlocking(self->rows_file, FSETLOCKING_BYCALLER);
    fputs(ROWS_START, self->rows_file);
    return add_formats(self, err);
}

/* A number or date that is wider than its column shows as ####. */
static size_t width_of(const cell_entry *each) {
    if (each->kind != ENTRY_NUMBER)
        return SMALLER(each->text_size, MOST_WIDTH);
    if (each->style == STYLE_INTEGER)
        return each->number > -1e7 && each->number < 1e8 ? DEFAULT_WIDTH : 17;
    return each->style ? strlen(own_formats[each->style]) : 11;
}

static lxw_error add_cell(draft *self, const cell_entries *cells, const cell_entry *each,
                          uint32_t row, uint16_t index) {
    lxw_format *format = each->style ? self->formats[each->style] : NULL;
    self->widths.data[index] = (char)LARGER((size_t)self->widths.data[index], width_of(each));
    if (each->kind == ENTRY_TEXT)
        return worksheet_write_string(self->sheet, row, index, cells->texts.data + each->text,
                                      format);
    return each->kind == ENTRY_BOOL
               ? worksheet_write_boolean(self->sheet, row, index, each->number != 0, format)
               : worksheet_write_number(self->sheet, row, index, each->number, format);
}

static status add_rows(draft *self, const cell_entries *cells, uint32_t first_row, size_t row_count,
                       const uint16_t *columns, error *err) {
    size_t column_count = cells->list.size / sizeof(cell_entry) / row_count;
    for (size_t i = 0; i < column_count; i++)
        buffer_append_repeated(&self->widths, 0,
                               columns[i] + 1U - SMALLER(columns[i] + 1U, self->widths.size));
    TRY(buffer_status(&self->widths, err));
    for (uint32_t row = 0; row < row_count && column_count; row++) {
        bool is_empty = true;
        for (size_t i = 0; i < column_count; i++) {
            const cell_entry *each = (const cell_entry *)cells->list.data + i * row_count + row;
            if (each->kind)
                TRY(check(add_cell(self, cells, each, first_row + row, columns[i]), err));
            is_empty &= !each->kind;
        }
        /* A cell without a value tells a row of nulls from a gap. */
        if (is_empty)
            TRY(check(worksheet_write_blank(self->sheet, first_row + row, *columns, *self->formats),
                      err));
        self->has_cells = true;
    }
    /* The library does not look whether its writes succeed. */
    return ferror(self->rows_file) ? FAIL_SYSTEM(err, "cannot keep the sheet in a scratch file")
                                   : STATUS_OK;
}

/* The library prints numbers by the thread's locale. */
static locale_t enter_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_plain_locale(locale_t before) {
    freelocale(uselocale(before));
}

status draft_add(draft *self, const cell_entries *cells, uint32_t first_row, size_t row_count,
                 const uint16_t *columns, error *err) {
    locale_t before = enter_plain_locale();
    status result = add_rows(self, cells, first_row, row_count, columns, err);
    leave_plain_locale(before);
    self->needs_mending |= cells->needs_mending;
    return result;
}

void draft_freeze_header(draft *self) {
    worksheet_freeze_panes(self->sheet, 1, 0);
}

static status close_book(draft *self, error *err) {
    for (size_t i = 0; i < self->widths.size; i++)
        if (self->widths.data[i] > DEFAULT_WIDTH)
            TRY(check(worksheet_set_column(self->sheet, (lxw_col_t)i, (lxw_col_t)i,
                                           self->widths.data[i] + 1, NULL),
                      err));
    lxw_worksheet_write_single_row(self->sheet);
    fputs(ROWS_END, self->rows_file);
    if (fflush(self->rows_file) != 0 || ferror(self->rows_file) ||
        lseek(fileno(self->rows_file), 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(err, "cannot keep the sheet in a scratch file");
    /* The library reads its rows back, and closes their file, only if there are any. */
    if (self->has_cells && !(self->sheet->optimize_tmpfile = fmemopen(NULL, 1, "w+")))
        return FAIL_MEMORY(err);
    lxw_workbook *book = self->book;
    self->book = NULL;
    return check(workbook_close(book), err);
}

/* The library does not notice when its scratch files are cut short. */
static status read_back(draft *self, job *owner, error *err) {
    const zip_directory *parts = &self->made.archive;
    status result = workbook_read(&self->made, owner, self->archive, err);
    for (size_t i = 0; !result && i < parts->count; i++) {
        xml_stream xml;
        result = xml_open(&xml, owner, parts, &parts->members[i], err);
        result = result ? result : xml_finish(&xml);
        xml_release(&xml);
    }
    return result == STATUS_DATA
               ? FAIL(err, STATUS_IO,
                      "cannot keep the sheet in a scratch file: the disk of $TMPDIR may be full")
               : result;
}

status draft_finish(draft *self, job *owner, error *err) {
    locale_t before = enter_plain_locale();
    status result = close_book(self, err);
    leave_plain_locale(before);
    TRY(result);
    TRY(input_open_descriptor(owner, fileno(self->rows_file), &self->rows, err));
    TRY(input_open_descriptor(owner, self->descriptor, &self->archive, err));
    return read_back(self, owner, err);
}

void draft_close(draft *self) {
    workbook_release(&self->made);
    input_close(self->archive);
    input_close(self->rows);
    if (self->rows_file)
        fclose(self->rows_file);
    if (self->book)
        lxw_workbook_free(self->book);
    if (self->has_file)
        close(self->descriptor);
    buffer_release(&self->widths);
}
