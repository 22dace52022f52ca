#include "converters/html/grid.h"

#include <stdlib.h>
#include <unistd.h>

#include "converters/text/heading.h"
#include "core/number.h"
#include "core/output.h"
#include "core/place.h"

#define RUN_BYTES MIB

enum {
    /* As in the HTML standard. */
    MOST_COLUMNS_SPANNED = 1000,
    MOST_ROWS_SPANNED = 65534,
    JUDGED_ROWS = 20,
};

typedef struct span {
    size_t rows_left;
    size_t offset; /* of the cell, in the part */
} span;

static size_t span_count(const grid *self) {
    return self->spans.size / sizeof(span);
}

static span *span_at(const grid *self, size_t index) {
    return (span *)self->spans.data + index;
}

void grid_start_section(grid *self) {
    self->spans.size = 0;
}

static size_t span_of(const GumboNode *node, const char *name, size_t most, size_t for_zero) {
    const char *text = html_attribute(node, name);
    char *end = NULL;
    long count = text ? strtol(text, &end, 10) : 1;
    return end == text || count < 0 ? 1 : count ? SMALLER((size_t)count, most) : for_zero;
}

static status make_room(grid *self, buffer *part, size_t extra, error *err) {
    size_t total = extra;
    for (size_t i = 0; i < GRID_PARTS; i++)
        total += self->parts[i].size;
    if (total <= self->limit_bytes)
        return buffer_reserve(part, extra) ? STATUS_OK : FAIL_MEMORY(err);
    error_hint(err, "Raise --memory: the head, the foot and the rows that one cell spans are held "
                    "whole, in up to half of it.");
    return FAIL(err, STATUS_LIMIT, "the table's cells take more than %zu MiB",
                self->limit_bytes / MIB);
}

static status add_cell(grid *self, buffer *part, const char *text, int32_t size, error *err) {
    TRY(make_room(self, part, sizeof size + (size_t)LARGER(size, 0), err));
    buffer_append(part, &size, sizeof size);
    buffer_append(part, text, (size_t)LARGER(size, 0));
    return STATUS_OK;
}

static status repeat_cell(grid *self, buffer *part, size_t offset, error *err) {
    size_t size = sizeof(int32_t) + (size_t)LARGER((int32_t)load_32(part->data + offset), 0);
    TRY(make_room(self, part, size, err));
    buffer_append(part, part->data + offset, size);
    return STATUS_OK;
}

/* Adds the cells that reach down into the next places. With `to_end`, gaps among them are null. */
static status add_spanned(grid *self, buffer *part, grid_row *row, bool to_end, error *err) {
    for (; row->cell_count < span_count(self); row->cell_count++) {
        span *above = span_at(self, row->cell_count);
        if (!above->rows_left && !to_end)
            break;
        TRY(above->rows_left ? repeat_cell(self, part, above->offset, err)
                             : add_cell(self, part, "", CELL_NULL, err));
        above->rows_left -= above->rows_left > 0;
        row->is_banner = false;
    }
    return STATUS_OK;
}

static status add_own(grid *self, buffer *part, grid_row *row, const GumboNode *node, error *err) {
    span own = {span_of(node, "rowspan", MOST_ROWS_SPANNED, SIZE_MAX) - 1, part->size};
    size_t start = row->cell_count;
    size_t end = start + span_of(node, "colspan", MOST_COLUMNS_SPANNED, 1);
    if (end > LIMIT_COLUMNS)
        return FAIL(err, STATUS_LIMIT, "it has more than %d columns", LIMIT_COLUMNS);
    bool has_text = html_cell_text(&self->shown, node, &self->text);
    TRY(buffer_status(&self->text, err));
    TRY(make_room(self, part, self->text.size, err));
    TRY(add_cell(self, part, self->text.data, has_text ? (int32_t)self->text.size : CELL_NULL,
                 err));
    if (own.rows_left && end > span_count(self))
        buffer_append_repeated(&self->spans, 0, (end - span_count(self)) * sizeof(span));
    for (size_t at = start; at < end; at++) {
        if (at > start)
            TRY(repeat_cell(self, part, own.offset, err));
        if (at < span_count(self))
            *span_at(self, at) = own;
    }
    row->cell_count = (uint32_t)end;
    row->is_heading &= html_is(node, GUMBO_TAG_TH) || (!start && !has_text);
    row->is_banner = !start && end > 1;
    return buffer_status(&self->spans, err);
}

status grid_store_rows(grid *self, error *err) {
    buffer *rows = &self->parts[GRID_LATER];
    if (!rows->size)
        return STATUS_OK;
    if (!write_fully(self->descriptor, (const char *)&rows->size, sizeof rows->size) ||
        !write_fully(self->descriptor, rows->data, rows->size))
        return FAIL_SYSTEM(err, "cannot keep its rows in a scratch file");
    self->stored_bytes += sizeof rows->size + rows->size;
    rows->size = 0;
    return STATUS_OK;
}

/* The last row decides the width, so all wait. Those that the header is judged by stay in memory,
 * and so do those that a span still points into. */
static status make_way(grid *self, error *err) {
    if (span_count(self) || self->body_rows <= JUDGED_ROWS ||
        self->parts[self->is_long ? GRID_LATER : GRID_BODY].size < RUN_BYTES)
        return STATUS_OK;
    if (!self->is_long)
        TRY(scratch_open(&self->descriptor, err));
    self->is_long = true;
    return grid_store_rows(self, err);
}

status grid_add_row(grid *self, const GumboNode *row, error *err) {
    TRY(make_way(self, err));
    buffer *part = &self->parts[html_is(row->parent, GUMBO_TAG_THEAD)   ? GRID_HEAD
                                : html_is(row->parent, GUMBO_TAG_TFOOT) ? GRID_FOOT
                                : self->is_long                         ? GRID_LATER
                                                                        : GRID_BODY];
    grid_row added = {.is_heading = true};
    bool has_heading = false;
    size_t start = part->size;
    TRY(make_room(self, part, sizeof added, err));
    part->size += sizeof added;
    for (const GumboNode *each = html_first_child(row); each; each = html_next_sibling(each)) {
        bool is_cell = html_is(each, GUMBO_TAG_TD) || html_is(each, GUMBO_TAG_TH);
        if (!is_cell || !html_is_shown(&self->shown, each))
            continue;
        has_heading |= html_is(each, GUMBO_TAG_TH);
        TRY(add_spanned(self, part, &added, false, err));
        TRY(add_own(self, part, &added, each, err));
    }
    TRY(add_spanned(self, part, &added, true, err));
    while (span_count(self) && !span_at(self, span_count(self) - 1)->rows_left)
        self->spans.size -= sizeof(span);
    added.is_heading &= has_heading;
    memcpy(part->data + start, &added, sizeof added);
    part->size = added.cell_count ? part->size : start;
    self->body_rows += part == &self->parts[GRID_BODY] && added.cell_count && !added.is_banner;
    /* Authors let a banner span any large number of columns. */
    self->width = LARGER(self->width, added.is_banner ? 1 : added.cell_count);
    return STATUS_OK;
}

void grid_release(grid *self) {
    if (self->is_long)
        close(self->descriptor);
    for (size_t i = 0; i < GRID_PARTS; i++)
        buffer_release(&self->parts[i]);
    buffer_release(&self->spans);
    buffer_release(&self->text);
}

int32_t grid_next_cell(grid_cursor *self, const char **text) {
    static const char nothing[BUFFER_PADDING];
    *text = nothing;
    if (!self->row.cell_count)
        return CELL_NULL;
    const char *start = self->grid->parts[self->part].data + self->offset;
    int32_t size = (int32_t)load_32(start);
    *text = start + sizeof size;
    self->offset += sizeof size + (size_t)LARGER(size, 0);
    self->row.cell_count--;
    return size;
}

/* Sees only the rows that are in memory. False at their end. */
static bool step(grid_cursor *self) {
    for (const char *text; self->row.cell_count;)
        grid_next_cell(self, &text);
    for (; self->offset == self->grid->parts[self->part].size; self->part++) {
        if (self->part == GRID_FOOT)
            return false;
        self->offset = 0;
    }
    memcpy(&self->row, self->grid->parts[self->part].data + self->offset, sizeof self->row);
    self->offset += sizeof self->row;
    return true;
}

static status read_stored(grid_cursor *self, void *to, size_t size, error *err) {
    if (pread(self->grid->descriptor, to, size, (off_t)self->loaded_bytes) != (ssize_t)size)
        return FAIL_SYSTEM(err, "cannot read its rows from a scratch file");
    self->loaded_bytes += size;
    return STATUS_OK;
}

status grid_next_row(grid_cursor *self, bool *found, error *err) {
    buffer *later = &self->grid->parts[GRID_LATER];
    /* An earlier cursor may have left its last rows there. */
    later->size *= self->loaded_bytes > 0;
    *found = step(self);
    if (self->part != GRID_FOOT || self->loaded_bytes == self->grid->stored_bytes)
        return STATUS_OK;
    size_t size;
    TRY(read_stored(self, &size, sizeof size, err));
    if (!buffer_resize(later, size))
        return FAIL_MEMORY(err);
    TRY(read_stored(self, later->data, size, err));
    *self = (grid_cursor){self->grid, self->loaded_bytes, GRID_LATER};
    *found = step(self);
    return STATUS_OK;
}

typedef struct sampled {
    const char *text;
    int32_t size;
} sampled;

typedef struct sample {
    sampled *cells;
    size_t width;
    size_t row_count;
} sample;

static const char *sampled_cell(const void *context, size_t row, size_t index, size_t *size) {
    const sample *self = context;
    const sampled *found = &self->cells[row * self->width + index];
    *size = (size_t)LARGER(found->size, 0);
    return found->text;
}

/* A column's name is its cells in the header's rows, each different one once. */
static status name_columns(const sample *top, size_t row_count, field *names, error *err) {
    buffer name = {0};
    for (size_t i = 0; i < top->width && !name.failed; i++) {
        const char *above = "";
        size_t above_size = name.size = 0;
        for (size_t row = 0, size; row < row_count; row++) {
            const char *text = sampled_cell(top, row, i, &size);
            if (!size || (size == above_size && !memcmp(text, above, size)))
                continue;
            buffer_append_text(&name, name.size ? " " : "");
            buffer_append(&name, above = text, above_size = size);
        }
        if (!field_add(names, buffer_text(&name), name.size, TYPE_NULL))
            name.failed = true;
    }
    status result = buffer_status(&name, err);
    buffer_release(&name);
    return result;
}

/* For a table without <th>. Codes such as 05 say nothing by their type, but are no names. */
static bool has_plain_header(const sample *top, job *owner) {
    top_rows rows = {top, sampled_cell, NULL, 0, top->row_count, top->width};
    bool all_numbers = true;
    for (size_t i = 0, size; i < top->width; i++) {
        const char *text = sampled_cell(top, 0, i, &size);
        all_numbers &= size && number_scan(text, size, &(number){0});
    }
    if (!all_numbers || heading_judge(rows).alike)
        return heading_is_there(rows, owner);
    job_note(owner, "the first row is all numbers, so it is read as data; --from-header takes it "
                    "for the names");
    return false;
}

static void skip_titles(grid_cursor *self, job *owner) {
    for (grid_cursor next = *self; self->grid->width > 1 && step(&next); *self = next) {
        const char *text;
        if (!next.row.is_banner)
            return;
        int32_t size = grid_next_cell(&next, &text);
        job_note(owner, "passed over the title '%s'",
                 excerpt_of(text, (size_t)LARGER(size, 0)).text);
    }
}

status grid_take_header(grid_cursor *self, job *owner, const options *given, field *names,
                        error *err) {
    sample top = {memory_new(JUDGED_ROWS * self->grid->width, sizeof(sampled)), self->grid->width};
    if (!top.cells)
        return FAIL_MEMORY(err);
    if (option_flag(given, "header", true))
        skip_titles(self, owner);
    size_t marked = 0;
    size_t in_head = 0;
    for (grid_cursor next = *self; top.row_count < JUDGED_ROWS && step(&next);) {
        in_head += next.part == GRID_HEAD;
        marked += marked == top.row_count && next.row.is_heading && !next.row.is_banner;
        sampled *row = top.cells + top.row_count++ * top.width;
        for (size_t i = 0; i < top.width; i++)
            row[i].size = grid_next_cell(&next, &row[i].text);
    }
    /* Where all rows are of <th>, that says nothing. */
    size_t count = in_head ? in_head : marked == top.row_count ? SMALLER(marked, 1) : marked;
    if (option_text(given, "header", NULL))
        count = option_flag(given, "header", true) && top.row_count;
    else if (!count && top.row_count)
        count = has_plain_header(&top, owner);
    if (count > 1)
        job_note(owner, "the names are joined from %zu rows; --from-header takes only the first",
                 count);
    for (size_t i = 0; i < count; i++)
        step(self);
    names->type = TYPE_STRUCT;
    status result = name_columns(&top, count, names, err);
    memory_free(top.cells);
    TRY(result);
    return heading_make_names_unique(names, owner, err);
}
