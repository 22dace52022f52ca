#include "converters/hdf5/labels.h"

#include "converters/pickle/values.h"
#include "core/print.h"

status labels_new(const field *type, labels **out, error *err) {
    if (!(*out = memory_new(1, sizeof **out)))
        return FAIL_MEMORY(err);
    TRY(field_set_type(&(*out)->type, type, err));
    return column_init(&(*out)->values, &(*out)->type, err);
}

status labels_of_pickles(const job *owner, const pickle_value *const *values, size_t count,
                         size_t stride, labels **out, error *err) {
    pickle_survey seen = {0};
    for (size_t row = 0; row < count; row++)
        TRY(pickle_survey_add(&seen, values[row * stride], err));
    field type = {0};
    buffer scratch = {0};
    status result = pickle_survey_type(&seen, &type, err);
    if (!result)
        result = labels_new(&type, out, err);
    for (size_t row = 0; !result && row < count; row++) {
        result = pickle_append(&(*out)->values, values[row * stride], job_record_limit_bytes(owner),
                               &scratch, err);
        if (!result)
            result = column_status(&(*out)->values, err);
    }
    buffer_release(&scratch);
    field_release(&type);
    return result;
}

void labels_free(labels *self) {
    if (!self)
        return;
    column_release(&self->values);
    field_release(&self->type);
    buffer_release(&self->codes);
    name_index_release(&self->rows_by_code);
    name_index_release(&self->rows_by_text);
    memory_free(self);
}

static status index_once(name_index *index, const char *key, size_t size, size_t row, error *err) {
    bool done =
        name_index_find(index, key, size) != NAME_ABSENT || name_index_add(index, key, size, row);
    return done ? STATUS_OK : FAIL_MEMORY(err);
}

status labels_index_codes(labels *self, error *err) {
    TRY(buffer_status(&self->codes, err));
    TRY(column_status(&self->values, err));
    for (size_t row = 0; row < self->values.length; row++)
        TRY(index_once(&self->rows_by_code, self->codes.data + row * sizeof(int64_t),
                       sizeof(int64_t), row, err));
    return STATUS_OK;
}

status labels_index_texts(labels *self, const job *owner, error *err) {
    TRY(column_print_leniently(&self->values, owner, err));
    const cell *cells = column_cells(&self->values);
    for (size_t row = 0; row < self->values.length; row++)
        if (cells[row].size != CELL_NULL)
            TRY(index_once(&self->rows_by_text, self->values.text + cells[row].start,
                           (size_t)cells[row].size, row, err));
    return STATUS_OK;
}

size_t labels_row(const labels *self, int128 code) {
    if (self->codes.size)
        return name_index_find(&self->rows_by_code, (const char *)&code, sizeof(int64_t));
    return code >= 0 && code < self->values.length ? (size_t)code : NAME_ABSENT;
}

bool labels_code(const labels *self, const char *text, size_t size, int128 *code) {
    size_t row = name_index_find(&self->rows_by_text, text, size);
    if (row == NAME_ABSENT)
        return false;
    *code = self->codes.size ? ((const int64_t *)self->codes.data)[row] : (int64_t)row;
    return true;
}

status label_spell(column *values, const job *owner, size_t row, buffer *to, error *err) {
    if (!values->text)
        TRY(column_print_plain(values, owner, err));
    cell text = column_cells(values)[row];
    if (text.size != CELL_NULL)
        buffer_append(to, values->text + text.start, (size_t)text.size);
    return buffer_status(to, err);
}
