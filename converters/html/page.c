/* A tree takes many times the room of its text, so a page is parsed in stretches. Each ends where
 * the parser has found the start of a row of an outermost table. The next begins with the tags
 * of that table and section again, which brings the parser back into the same state. */
#include "converters/html/page.h"

#include <stdlib.h>

#include "converters/text/window.h"

#define STRETCH_BYTES (64 * KIB)

enum {
    MOST_LISTED = 8
};

typedef struct search {
    html_table *out;
    job *job;
    input *input;
    const char *id;  /* of the wanted table; may be NULL */
    uint64_t number; /* its number, once that is known */

    passage stretch;
    uint64_t offset;     /* in the input, of what follows the reopened tags */
    size_t reopened;     /* their size */
    uint64_t open_table; /* the number of the table that they are of */
    uint64_t table_count;
    buffer listing;
} search;

static bool is_section(const GumboNode *each) {
    return html_is(each, GUMBO_TAG_TBODY) || html_is(each, GUMBO_TAG_THEAD) ||
           html_is(each, GUMBO_TAG_TFOOT);
}

/* The row after `row`, or the first if that is NULL. */
static const GumboNode *next_row(const GumboNode *table, const GumboNode *row) {
    const GumboNode *each = row ? html_next(row, table, false) : html_first_child(table);
    while (each && !html_is(each, GUMBO_TAG_TR))
        each = html_next(each, table, is_section(each));
    return each;
}

static const char *own_text(const search *self) {
    return passage_start(&self->stretch) + self->reopened;
}

/* The row with which the next stretch can start, if any. */
static const GumboNode *find_cut(const search *self, const GumboNode *root) {
    const GumboNode *last = NULL;
    for (const GumboNode *each = root; each;) {
        bool is_table = html_is(each, GUMBO_TAG_TABLE);
        for (const GumboNode *row = NULL; is_table && (row = next_row(each, row));) {
            GumboStringPiece tag = row->v.element.original_tag;
            if (tag.length && tag.data > own_text(self) && is_section(row->parent))
                last = row;
        }
        each = html_next(each, root, !is_table);
    }
    return last;
}

static status take_rows(search *self, const GumboNode *table, bool goes_on, const GumboNode *stop,
                        error *err) {
    grid *cells = &self->out->grid;
    const GumboNode *section = goes_on ? html_first_child(table) : NULL;
    for (const GumboNode *row = NULL; (row = next_row(table, row));) {
        if (row->parent != section)
            grid_start_section(cells);
        section = row->parent;
        if (row == stop)
            return STATUS_OK;
        if (html_is_shown(&cells->shown, section) && html_is_shown(&cells->shown, row))
            TRY(grid_add_row(cells, row, err));
    }
    GumboStringPiece end = table->v.element.original_end_tag;
    if (end.length > 7 && spells(end.data, 7, "</table"))
        self->out->end_tag = self->offset + (uint64_t)(end.data - own_text(self));
    return STATUS_OK;
}

static uint64_t count_table(search *self, const GumboNode *table) {
    const char *id = html_attribute(table, "id");
    unsigned long long place = ++self->table_count;
    if (!self->number && id && self->id && !strcmp(id, self->id))
        self->number = place;
    if (place <= MOST_LISTED)
        buffer_format(&self->listing, "%s%llu%s%s%s", place > 1 ? ", " : "", place, id ? " (#" : "",
                      id ? excerpt_of(id, strlen(id)).text : "", id ? ")" : "");
    if (place == MOST_LISTED + 1)
        buffer_append_text(&self->listing, " and more");
    return place;
}

static status visit_tables(search *self, const GumboNode *root, const GumboNode *stop, error *err) {
    bool goes_on = self->reopened;
    for (const GumboNode *each = root; each && each != stop; each = html_next(each, root, true)) {
        if (!html_is(each, GUMBO_TAG_TABLE))
            continue;
        uint64_t place = goes_on ? self->open_table : count_table(self, each);
        if (stop && stop->parent->parent == each)
            self->open_table = place;
        if (place == self->number)
            TRY(take_rows(self, each, goes_on, stop, err));
        goes_on = false;
    }
    return STATUS_OK;
}

/* Makes the stretch start at that row. */
static status move_on(search *self, const GumboNode *row, error *err) {
    const char *start = row->v.element.original_tag.data;
    GumboStringPiece section = row->parent->v.element.original_tag;
    size_t passed = (size_t)(start - own_text(self));
    buffer next = {0};
    if (!section.length)
        section = (GumboStringPiece){"<tbody>", 7};
    buffer_append_repeated(&next, '\n', LEAD_BYTES);
    buffer_append_text(&next, "<table>");
    buffer_append(&next, section.data, section.length);
    size_t reopened = next.size - LEAD_BYTES;
    buffer_append(&next, start, self->stretch.size - self->reopened - passed);
    self->stretch.line =
        passage_line(&self->stretch, start) - count_byte(section.data, section.length, '\n');
    self->offset += passed;
    self->reopened = reopened;
    buffer_swap(&next, &self->stretch.text);
    buffer_release(&next);
    self->stretch.size = self->stretch.text.size - LEAD_BYTES;
    return buffer_status(&self->stretch.text, err);
}

/* Makes the stretch at least twice as long, unless the input ends. */
static status read_more(search *self, error *err) {
    passage *to = &self->stretch;
    size_t wanted = LARGER(to->size, STRETCH_BYTES);
    size_t got = 0;
    if (!buffer_resize(&to->text, LEAD_BYTES + to->size + wanted + 1))
        return FAIL_MEMORY(err);
    TRY(input_read(self->input, self->offset + to->size - self->reopened,
                   passage_start(to) + to->size, wanted, &got, err));
    to->size += got;
    to->last = got < wanted;
    to->overlong = !to->last;
    passage_start(to)[to->size] = '\0';
    TRY(skip_byte_order_mark(passage_start(to), to->size, &(size_t){0}, err));
    TRY(passage_check_encoding(to, self->job->simd, err));
    if (strlen(passage_start(to)) == to->size)
        return STATUS_OK;
    err->line = passage_line(to, passage_start(to) + strlen(passage_start(to)));
    error_hint(err, "Name its encoding, as in --from-encoding utf-16le or utf-32.");
    return FAIL(err, STATUS_DATA, "it has a NUL byte, so it is no HTML in UTF-8");
}

static status take_stretch(search *self, html_tree *tree, error *err) {
    TRY(read_more(self, err));
    TRY(html_tree_parse(tree, self->job, passage_start(&self->stretch), self->stretch.size,
                        !self->stretch.last, err));
    if (self->stretch.last)
        return visit_tables(self, tree->root, NULL, err);
    const GumboNode *row = find_cut(self, tree->root);
    if (!row)
        return STATUS_OK;
    TRY(visit_tables(self, tree->root, row, err));
    return move_on(self, row, err);
}

static status check_choice(search *self, const char *item, error *err) {
    unsigned long long count = self->table_count;
    if (!count)
        return FAIL(err, STATUS_MISSING, "it has no <table>");
    if (item ? self->number && self->number <= count : count == 1)
        return STATUS_OK;
    error_hint(err, "Name one by its number or id, as in FILE::1 or 'FILE::#id'.");
    if (item)
        return FAIL(err, STATUS_MISSING, "it has no table '%s', but only %s",
                    excerpt_of(item, strlen(item)).text, buffer_text(&self->listing));
    return FAIL(err, STATUS_USAGE, "it has %llu tables: %s", count, buffer_text(&self->listing));
}

status html_table_read(html_table *self, job *owner, const endpoint *about, input *from,
                       error *err) {
    const char *item = about->item;
    search state = {self, owner, from, .number = !item, .stretch.line = 1};
    if (item && item[strspn(item, "0123456789")])
        state.id = item + (*item == '#');
    else if (item)
        state.number = strtoull(item, NULL, 10);
    self->grid.limit_bytes = SMALLER(owner->memory_bytes / 2, LIMIT_COLUMN_BYTES);
    self->grid.shown.reads_hidden = option_flag(&about->options, "hidden", false);
    status result = STATUS_OK;
    while (!result && !state.stretch.last) {
        html_tree tree = {0};
        result = take_stretch(&state, &tree, err);
        html_tree_release(&tree);
    }
    if (!result)
        result = check_choice(&state, item, err);
    buffer_release(&state.stretch.text);
    buffer_release(&state.listing);
    TRY(result);
    TRY(grid_store_rows(&self->grid, err));
    self->data.grid = &self->grid;
    return grid_take_header(&self->data, owner, &about->options, &self->names, err);
}

void html_table_release(html_table *self) {
    grid_release(&self->grid);
    field_release(&self->names);
}
