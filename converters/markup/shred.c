/* From branches to columns. Their shape is added to the evidence first. If the guess had all of
 * it they are converted, and otherwise only looked at. */
#include "converters/markup/branch.h"

typedef struct shredding {
    const text_reader *reader;
    markup_lane *lane;
    typing *typing;
} shredding;

/* One name, as the piece has it (if at all), as the guess had it, and as the lane knows it. */
typedef struct subject {
    branch *found;
    const profile *basis;
    profile *seen;
} subject;

static unsigned shape_of(const branch *self) {
    unsigned shape = self->shape | SHAPE_ELEMENT;
    const occurrence *each = branch_at(self, 0);
    for (size_t i = 0, count = branch_size(self); i < count; i++)
        shape |= (each[i].text.size >= 0 ? SHAPE_TEXT : 0) |
                 (i && each[i].parent == each[i - 1].parent ? SHAPE_REPEATED : 0);
    return shape;
}

static const profile *basis_member(const profile *basis, const char *name) {
    size_t found = basis ? name_index_find(&basis->index, name, strlen(name)) : NAME_ABSENT;
    return found == NAME_ABSENT ? NULL : basis->members[found];
}

static typed_column describe(const shredding *self, subject leaf) {
    return (typed_column){&leaf.seen->evidence,
                          spelling_rules_for(&self->reader->context->source->options,
                                             leaf.seen->name,
                                             leaf.basis ? &leaf.basis->evidence : NULL)};
}

static status observe(shredding *self, subject each, error *err) {
    column *spare = &self->lane->spare;
    spare->length = branch_size(each.found);
    if (!buffer_resize(&spare->cells, spare->length * sizeof(cell)))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < spare->length; i++) {
        cell text = branch_at(each.found, i)->text;
        column_cells(spare)[i] = (cell){text.start, LARGER(text.size, CELL_NULL)};
    }
    typed_column about = describe(self, each);
    return typing_observe(self->typing, spare, &about, err);
}

static status survey(shredding *self, subject each, error *err) {
    /* In a leaf, the first text changes no more than the evidence says. */
    unsigned minded =
        each.seen->member_count || branch_member_count(each.found) ? ~0U : ~(unsigned)SHAPE_TEXT;
    each.seen->shape |= shape_of(each.found);
    self->typing->missed |= !each.basis || each.seen->shape & ~each.basis->shape & minded;
    return each.seen->shape & SHAPE_WRAPPER &&
                   (each.seen->shape & SHAPE_TEXT || branch_member_count(each.found) > 1)
               ? FAIL(err, STATUS_DATA, "'%s' has both an inner list and other content",
                      excerpt_of(each.seen->name, each.seen->name_size).text)
               : STATUS_OK;
}

typedef status visitor(shredding *self, subject each, error *err);

static status visit_members(shredding *self, subject parent, visitor *visit, error *err) {
    for (size_t i = 0; i < branch_member_count(parent.found); i++) {
        branch *found = branch_member_at(parent.found, i);
        subject each = {found, basis_member(parent.basis, found->name),
                        profile_member(parent.seen, found->name, strlen(found->name))};
        if (!each.seen)
            return FAIL_MEMORY(err);
        TRY(visit(self, each, err));
        TRY(visit_members(self, each, visit, err));
    }
    return STATUS_OK;
}

static uint32_t *rows_of(const branch *self) {
    return (uint32_t *)self->rows.data;
}

/* Gives the column `length` null cells. */
static status blank(column *to, size_t length, error *err) {
    if (!buffer_resize(&to->cells, length * sizeof(cell)))
        return FAIL_MEMORY(err);
    to->length = length;
    for (size_t row = 0; row < length; row++)
        column_cells(to)[row] = (cell){0, CELL_NULL};
    return STATUS_OK;
}

/* Takes `rows` from those of the lists to those of their items. */
static status fill_list(branch *from, column *to, size_t length, error *err) {
    TRY(blank(to, length, err));
    if (!buffer_resize(&to->offsets, (length + 1) * sizeof(int32_t)))
        return FAIL_MEMORY(err);
    int32_t *offsets = memset(to->offsets.data, 0, to->offsets.size);
    for (uint32_t i = 0, items = 0; i < branch_size(from); i++) {
        int32_t size = branch_at(from, i)->text.size;
        uint32_t row = rows_of(from)[i];
        if (size != CELL_NULL_LIST)
            column_cells(to)[row].size = 0;
        rows_of(from)[i] = items;
        items += size > CELL_EMPTY_LIST;
        offsets[row + 1] += size > CELL_EMPTY_LIST;
    }
    for (size_t row = 0; row < length; row++)
        offsets[row + 1] += offsets[row];
    return column_validity_from_cells(to, err);
}

/* Puts each occurrence's text into its row, unless its size is below `least`. */
static status spread(const branch *from, int32_t least, column *to, size_t length, error *err) {
    TRY(blank(to, length, err));
    for (size_t i = 0, count = branch_size(from); i < count; i++) {
        cell text = branch_at(from, i)->text;
        if (text.size >= least && text.size != CELL_NULL)
            column_cells(to)[rows_of(from)[i]] = (cell){text.start, LARGER(text.size, 0)};
    }
    return STATUS_OK;
}

static status fill_text(shredding *self, subject each, column *to, size_t length, error *err) {
    typed_column about = describe(self, each);
    TRY(spread(each.found, 0, to, length, err));
    return (self->typing->missed ? typing_observe : typing_convert)(self->typing, to, &about, err);
}

static status fill_member(shredding *self, subject parent, size_t index, column *to, size_t length,
                          error *err);

static status fill_value(shredding *self, subject each, column *to, size_t length, error *err) {
    size_t member_count = each.basis->member_count;
    if (!member_count)
        return fill_text(self, each, to, length, err);
    if (each.basis->shape & SHAPE_WRAPPER && member_count == 1)
        return fill_member(self, each, 0, to, length, err);
    TRY(spread(each.found, CELL_MEMBERS, to, length, err));
    TRY(column_validity_from_cells(to, err));
    for (size_t i = 0; i < member_count; i++)
        TRY(fill_member(self, each, i, &to->children[i], length, err));
    return to->child_count > member_count
               ? fill_text(self, each, &to->children[member_count], length, err)
               : STATUS_OK;
}

static status fill_member(shredding *self, subject parent, size_t index, column *to, size_t length,
                          error *err) {
    const profile *basis = parent.basis->members[index];
    subject each = {branch_find(parent.found, basis->name), basis, parent.seen->members[index]};
    size_t count = branch_size(each.found);
    if (count && !buffer_resize(&each.found->rows, count * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        rows_of(each.found)[i] = rows_of(parent.found)[branch_at(each.found, i)->parent];
    if (to->field->type != TYPE_LIST)
        return fill_value(self, each, to, length, err);

    TRY(fill_list(each.found, to, length, err));
    faults *unfit = self->typing->faults;
    size_t known = faults_count(unfit);
    status result = fill_value(self, each, to->children, (size_t)column_offsets(to)[length], err);
    for (; known < faults_count(unfit); known++)
        faults_at(unfit, known)->row = column_row_of_item(to, faults_at(unfit, known)->row);
    if (result == STATUS_UNFIT)
        error_at_cell(err, column_row_of_item(to, err->row - 1), to->field->name);
    return result;
}

status markup_decode(void *state, void *lane, piece *next, error *err) {
    text_reader *reader = state;
    markup_lane *mine = lane;
    TRY(text_begin(reader, &mine->text, next, err));
    shredding self = {reader, mine, &mine->text.typing};
    subject root = {&mine->records, &reader->guess->basis, &mine->text.seen};
    size_t length = mine->text.row_count = branch_size(root.found);
    TRY(visit_members(&self, root, survey, err));
    if (self.typing->missed || !text_wants_rows(reader)) {
        self.typing->missed = true;
        return visit_members(&self, root, observe, err);
    }
    if (!buffer_resize(&root.found->rows, length * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    for (uint32_t row = 0; row < length; row++)
        rows_of(root.found)[row] = row;
    for (size_t i = 0; i < root.basis->member_count; i++)
        TRY(fill_member(&self, root, i, &mine->text.rows.children[i], length, err));
    text_end(reader, &mine->text, next);
    return STATUS_OK;
}
