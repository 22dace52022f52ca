#include "converters/text/columns.h"

static status fill_with_nulls(column *target, size_t row_count, error *err) {
    if (!buffer_resize(&target->cells, row_count * sizeof(cell)))
        return FAIL_MEMORY(err);
    for (size_t row = 0; row < row_count; row++)
        column_cells(target)[row] = (cell){LEAD_BYTES, CELL_NULL};
    return STATUS_OK;
}

status lane_columns_add(lane_columns *self, const text_reader *reader, text_lane *lane,
                        const char *name, error *err) {
    profile *member = profile_member(&lane->seen, name, strlen(name));
    lane_column *added = member && buffer_reserve(&self->list, sizeof(lane_column *))
                             ? memory_new(1, sizeof *added)
                             : NULL;
    if (!added)
        return FAIL_MEMORY(err);
    buffer_append(&self->list, &added, sizeof(lane_column *));
    size_t position = name_index_find(&lane->seen.index, name, strlen(name));
    bool is_known = position < lane->rows.child_count;
    added->column = is_known ? &lane->rows.children[position] : &added->spare;
    added->about = (typed_column){
        &member->evidence,
        spelling_rules_for(&reader->context->source->options, member->name,
                           is_known ? &reader->guess->basis.members[position]->evidence : NULL)};
    return fill_with_nulls(added->column, lane->row_count, err);
}

status lane_columns_clear(lane_columns *self, size_t row_count, error *err) {
    for (size_t i = 0; i < lane_columns_count(self); i++)
        TRY(fill_with_nulls(lane_columns_at(self, i)->column, row_count, err));
    return STATUS_OK;
}

status lane_columns_type(lane_columns *self, text_reader *reader, text_lane *lane, piece *next,
                         error *err) {
    for (size_t i = 0; i < lane_columns_count(self); i++) {
        lane_column *each = lane_columns_at(self, i);
        each->column->length = lane->row_count;
        each->column->cells.size = lane->row_count * sizeof(cell);
        lane->typing.missed |= !each->column->field;
        bool converts = !lane->typing.missed && text_wants_rows(reader);
        TRY((converts ? typing_convert : typing_observe)(&lane->typing, each->column, &each->about,
                                                         err));
    }
    text_end(reader, lane, next);
    /* The schema may have columns from other pieces, or other files. */
    for (size_t i = 0; next->rows && i < next->rows->child_count; i++)
        if (!next->rows->children[i].length)
            column_append_nulls(&next->rows->children[i], next->rows->length);
    return next->rows ? column_status(next->rows, err) : STATUS_OK;
}

void lane_columns_release(lane_columns *self) {
    for (size_t i = 0; i < lane_columns_count(self); i++) {
        column_release(&lane_columns_at(self, i)->spare);
        memory_free(lane_columns_at(self, i));
    }
    buffer_release(&self->list);
}
