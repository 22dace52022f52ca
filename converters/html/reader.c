#include "converters/html/page.h"
#include "converters/markup/branch.h"
#include "converters/text/heading.h"

typedef struct html_input {
    text_reader text;
    html_table table;
    grid_cursor next;
    bool ends_in_totals;
} html_input;

extern const reader_ops html_reader;

static status html_open(void *state, reading *context, error *err) {
    html_input *self = state;
    TRY(text_start(&self->text, context, SYNTAX_PLAIN, err));
    TRY(html_table_read(&self->table, context->job, context->source, context->input, err));
    if (self->table.grid.shown.met_hidden)
        job_note(context->job, "passed over what the page hides; --hidden reads it too");
    return text_open(&self->text, &html_reader, err);
}

static status take_row(html_input *self, markup_lane *lane, error *err) {
    buffer *to = &lane->text.passage.text;
    size_t row = branch_size(&lane->records);
    bool added = markup_add_record(lane);
    if (self->next.part == GRID_FOOT)
        job_note(self->text.context->job, "kept the table's footer as data");
    for (size_t i = 0; added && i < self->table.names.child_count; i++) {
        const char *text;
        cell value = {(uint32_t)to->size, grid_next_cell(&self->next, &text)};
        size_t size = (size_t)LARGER(value.size, 0);
        if (!i)
            self->ends_in_totals = is_word_for_totals(text, size);
        buffer_append(to, text, size);
        added = branch_add(branch_member_at(&lane->records, i), value, row);
    }
    return added ? buffer_status(to, err) : FAIL_MEMORY(err);
}

static status html_claim(void *state, void *lane, piece *next, error *err) {
    html_input *self = state;
    markup_lane *mine = lane;
    const field *names = &self->table.names;
    if (!self->text.window.started)
        self->next = self->table.data;
    self->text.window.started = true;
    TRY(markup_start_piece(mine, err));
    for (size_t i = branch_member_count(&mine->records); i < names->child_count; i++)
        if (!branch_member(&mine->records, names->children[i].name))
            return FAIL_MEMORY(err);
    for (size_t i = 0; i < names->child_count; i++)
        branch_member_at(&mine->records, i)->shape |= SHAPE_CELL;
    size_t *weight = &next->claim.weight_bytes;
    for (*weight = 0; *weight < self->text.piece_bytes;) {
        bool found;
        TRY(grid_next_row(&self->next, &found, err));
        if ((next->claim.last = !found))
            break;
        TRY(take_row(self, mine, err));
        *weight = mine->text.passage.text.size +
                  branch_size(&mine->records) * names->child_count * sizeof(occurrence);
    }
    if (next->claim.last && self->ends_in_totals)
        job_note(self->text.context->job,
                 "kept the last row as data, although it looks like totals");
    return STATUS_OK;
}

static void html_close(void *state) {
    html_table_release(&((html_input *)state)->table);
    text_close(state);
}

const reader_ops html_reader =
    MARKUP_READER(html_input, html_open, html_claim, markup_finish, html_close);
