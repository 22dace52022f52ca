#include "converters/xlsx/layout.h"

#include "converters/text/heading.h"
#include "core/utf8.h"

enum {
    SAMPLE_ROWS = 64,
    MOST_TITLE_ROWS = 24
};

typedef struct sampled_row {
    uint32_t number;
    size_t first_cell;
    size_t cell_count;
    size_t filled; /* cells that are not blank */
    uint32_t left; /* the columns of the first and the last of those */
    uint32_t right;
    bool is_text;
} sampled_row;

/* The first rows that are not blank. */
typedef struct sample {
    buffer text;
    buffer cells;
    sampled_row rows[SAMPLE_ROWS];
    size_t count;
    uint32_t left;
} sample;

static xml_span trimmed(const sample *self, const sheet_cell *of) {
    xml_span out = {self->text.data + of->text.start, (size_t)of->text.size};
    while (of->kind != CELL_LITERAL && out.size && (unsigned char)out.text[out.size - 1] <= ' ')
        out.size--;
    for (; of->kind != CELL_LITERAL && out.size && (unsigned char)*out.text <= ' '; out.size--)
        out.text++;
    return out;
}

static void add_row(sample *self, const sheet *from) {
    sampled_row row = {from->row, sheet_cell_count(&self->cells), sheet_cell_count(&from->cells),
                       .left = UINT32_MAX, .is_text = true};
    sheet_copy_row(from, from->row, &self->text, &self->cells);
    for (size_t i = 0; i < row.cell_count && !self->text.failed && !self->cells.failed; i++) {
        const sheet_cell *each = sheet_cell_at(&self->cells, row.first_cell + i);
        if (each->kind != CELL_LITERAL && !trimmed(self, each).size)
            continue;
        row.filled++;
        row.left = SMALLER(row.left, each->column);
        row.right = LARGER(row.right, each->column);
        row.is_text &= each->kind <= CELL_LITERAL;
    }
    if (row.filled)
        self->rows[self->count++] = row;
    else
        self->cells.size = row.first_cell * sizeof(sheet_cell);
}

static status take_sample(sample *self, sheet *from, uint64_t first_row, error *err) {
    size_t limit_bytes = job_record_limit_bytes(from->book.owner) / 4;
    while (self->count < SAMPLE_ROWS && !from->ended &&
           (self->count < 2 || self->text.size + self->cells.size < limit_bytes)) {
        TRY(sheet_next_row(from, err));
        if (from->cells.size && from->row >= first_row)
            add_row(self, from);
        TRY(buffer_status(&self->cells, err));
        TRY(buffer_status(&self->text, err));
    }
    return STATUS_OK;
}

/* Cells are nearly always in order, so the search starts where the cell is if none is missing. */
static const sheet_cell *find_cell(const sample *self, size_t row, uint32_t column_index) {
    const sampled_row *in = &self->rows[row];
    const sheet_cell *cells = sheet_cell_at(&self->cells, in->first_cell);
    size_t likely =
        SMALLER(column_index - SMALLER(column_index, cells->column), in->cell_count - 1);
    for (size_t i = 0; i < in->cell_count; i++) {
        const sheet_cell *each = &cells[i <= likely ? likely - i : i];
        if (each->column == column_index)
            return each;
    }
    return NULL;
}

static const char *cell_text(const void *context, size_t row, size_t index, size_t *size) {
    const sample *self = context;
    const sheet_cell *found = find_cell(self, row, self->left + (uint32_t)index);
    xml_span text = found ? trimmed(self, found) : (xml_span){self->text.data};
    *size = text.size;
    return text.text;
}

/* The rows from `top` on, and the columns that they fill. */
static top_rows rows_from(sample *self, size_t top) {
    uint32_t right = 0;
    self->left = UINT32_MAX;
    for (size_t i = top; i < self->count; i++) {
        self->left = SMALLER(self->left, self->rows[i].left);
        right = LARGER(right, self->rows[i].right);
    }
    return (top_rows){self, cell_text, NULL, top, self->count, right + 1 - self->left};
}

/* Whether the row could well be names, and the rows above it a title. */
static bool stands_out(sample *self, size_t row, size_t widest_above, size_t widest) {
    const sampled_row *each = &self->rows[row];
    bool after_gap = each->number > self->rows[row - 1].number + 1;
    bool spans = each->filled > widest_above && 2 * each->filled > widest;
    if (!spans && !(after_gap && each->filled == widest && row <= 3 && widest <= 2))
        return false;
    top_rows rows = rows_from(self, row);
    verdict found = heading_judge(rows);
    bool is_header = (found.unlike && !found.alike) || heading_is_labels(found, rows.width);
    /* The header of an indexed table leaves just its first cell blank. */
    bool above_is_header = widest_above > 1 ? 2 * widest_above > widest
                                            : self->rows[row - 1].left > self->left && widest == 2;
    if (after_gap)
        return is_header || (spans && (each->is_text || !above_is_header));
    return (is_header && each->is_text) ||
           (!above_is_header &&
            (is_header || (each->is_text && widest > 2 && each->filled == widest)));
}

static size_t find_top(sample *self) {
    size_t widest = 0;
    for (size_t i = 0; i < self->count; i++)
        widest = LARGER(widest, self->rows[i].filled);
    size_t widest_above = 0;
    for (size_t i = 1; i < SMALLER(self->count, MOST_TITLE_ROWS); i++) {
        widest_above = LARGER(widest_above, self->rows[i - 1].filled);
        if (stands_out(self, i, widest_above, widest))
            return i;
    }
    return 0;
}

static status name_columns(const sample *self, top_rows rows, job *owner, sheet_layout *out,
                           error *err) {
    for (size_t i = 0, size; i < rows.width; i++) {
        const char *name = cell_text(self, rows.top, i, &size);
        size *= out->has_header;
        if (utf8_valid_size(name, size, SIMD_PORTABLE) < size || memchr(name, 0, size))
            return FAIL(err, STATUS_DATA, "the name in cell %s has a NUL or is not UTF-8",
                        place_name((cell_place){out->top.row, self->left + (uint32_t)i}).text);
        if (!field_add(&out->columns, name, size, TYPE_STRING))
            return FAIL_MEMORY(err);
    }
    return heading_make_names_unique(&out->columns, owner, err);
}

static status describe(sample *self, job *owner, const options *given, sheet_layout *out,
                       error *err) {
    bool is_placed = option_text(given, "skip-lines", NULL) || option_text(given, "range", NULL) ||
                     !option_flag(given, "header", true);
    size_t top = is_placed ? 0 : find_top(self);
    if (top) {
        xml_span title = trimmed(self, find_cell(self, 0, self->rows[0].left));
        out->title = excerpt_of(title.text, SMALLER(title.size, 60));
    }
    top_rows rows = rows_from(self, top);
    out->top = (cell_place){self->rows[top].number, self->left};
    out->has_header = option_text(given, "header", NULL)
                          ? option_flag(given, "header", true)
                          : self->rows[top].is_text || heading_is_there(rows, owner);
    return name_columns(self, rows, owner, out, err);
}

status layout_find(sheet *from, const options *given, sheet_layout *out, error *err) {
    sample first = {0};
    status result = take_sample(&first, from, option_number(given, "skip-lines", 0), err);
    if (!result && first.count)
        result = describe(&first, from->book.owner, given, out, err);
    buffer_release(&first.text);
    buffer_release(&first.cells);
    return result;
}
