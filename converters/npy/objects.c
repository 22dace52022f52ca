#include "converters/npy/objects.h"

#include "converters/pickle/values.h"

static const pickle_value *value_at(const npy_objects *self, const unpacker *table, uint64_t row,
                                    size_t index) {
    return self->is_plain ? pickle_item(self->values, row * table->layout.child_count + index)
                          : pickle_item(pickle_item(self->values, row), index);
}

/* Times in nanoseconds are pickled as bare counts, since Python's own types cannot hold them. */
static bool is_counted(const dtype *member) {
    return member->unit == UNIT_NANOSECOND && member->step == 1;
}

static status survey_column(const npy_objects *self, unpacker *table, size_t index, error *err) {
    pickle_survey seen = {0};
    for (uint64_t row = 0; row < table->row_count; row++) {
        const pickle_value *value = value_at(self, table, row, index);
        if (!value)
            return FAIL(err, STATUS_DATA, "its pickle does not match its header");
        TRY(pickle_survey_add(&seen, value, err));
    }
    field type = {0};
    status result = is_counted(&table->layout.children[index])
                        ? STATUS_OK
                        : pickle_survey_type(&seen, &type, err);
    if (!result && !is_counted(&table->layout.children[index]))
        result = field_set_type(&table->schema.children[index], &type, err);
    field_release(&type);
    return result;
}

static status load_values(npy_objects *self, const npy_header *header, unpacker *table,
                          error *err) {
    uint64_t size = table->input->size_bytes - header->size_bytes;
    status result =
        buffer_resize(&self->bytes, size)
            ? input_read_exactly(table->input, header->size_bytes, self->bytes.data, size, err)
            : FAIL_MEMORY(err);
    result = result ? result : pickle_load(&self->pickle, self->bytes.data, size, err);
    if (result == STATUS_LIMIT)
        error_hint(err, "An array of Python objects is read whole. Raise --memory, or save it "
                        "without objects.");
    TRY(result);
    const pickle_value *root = self->pickle.root;
    self->values = pickle_made_by(root, "_reconstruct") ? pickle_item(root->items[2], 4) : NULL;
    uint128 count = (uint128)table->row_count * (self->is_plain ? table->layout.child_count : 1);
    if (!self->values || self->values->kind != PICKLE_LIST || self->values->size != count)
        return FAIL(err, STATUS_DATA, "its pickle does not match its header");
    return STATUS_OK;
}

status npy_objects_load(npy_objects *self, const npy_header *header, unpacker *table, error *err) {
    self->is_plain = header->is_plain;
    if (self->is_plain && table->layout.child_count && table->layout.children->kind != DTYPE_OBJECT)
        return FAIL(err, STATUS_DATA,
                    "Python objects in an array of so many axes are not supported");
    TRY(load_values(self, header, table, err));
    for (size_t i = 0; i < table->layout.child_count; i++) {
        TRY(job_check(table->context->job, err));
        status result = survey_column(self, table, i, err);
        if (result) {
            error_at_column(err, table->schema.children[i].name);
            return result;
        }
    }
    return STATUS_OK;
}

status npy_objects_decode(const npy_objects *self, const unpacker *table, unpacker_lane *lane,
                          error *err) {
    size_t limit_bytes = job_record_limit_bytes(table->context->job);
    lane->rows.length = lane->count;
    for (size_t i = 0; i < lane->rows.child_count; i++) {
        column *to = &lane->rows.children[i];
        for (size_t row = 0; row < lane->count; row++) {
            const pickle_value *value = value_at(self, table, lane->first_row + row, i);
            if (is_counted(&table->layout.children[i]) && value->kind == PICKLE_INTEGER) {
                column_append_fixed(to, &(int64_t){(int64_t)value->integer});
            } else if (pickle_append(to, value, limit_bytes, &lane->bytes, err)) {
                error_at_cell(err, row, to->field->name);
                return error_failed(err->code);
            }
        }
    }
    return column_status(&lane->rows, err);
}

void npy_objects_release(npy_objects *self) {
    pickle_release(&self->pickle);
    buffer_release(&self->bytes);
}
