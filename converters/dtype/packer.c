#include "converters/dtype/packer.h"

#include "core/conform.h"

status packer_adopt(packer *self, bool widens, error *err) {
    for (size_t i = 0; i < self->layout.child_count; i++) {
        dtype *member = &self->layout.children[i];
        member->grows = widens && (member->kind == DTYPE_BYTES || member->kind == DTYPE_UNICODE);
    }
    self->context->existing_schema = &self->existing;
    return dtype_to_field(&self->layout, &self->existing, err);
}

static bool grows(const dtype *layout) {
    for (size_t i = 0; i < layout->child_count; i++)
        if (grows(&layout->children[i]))
            return true;
    return layout->grows;
}

static void note_changes(job *owner, const field *source, const field *stored) {
    if (stored->zone)
        job_note(owner, NOTE_AS_UTC, source->name);
    else if (stored->type == TYPE_STRING && source->type != TYPE_STRING &&
             source->type != TYPE_NULL)
        job_note(owner, NOTE_AS_TEXT, source->name, type_excerpt(source).text);
    for (size_t i = 0; i < stored->child_count && stored->child_count == source->child_count; i++)
        note_changes(owner, &source->children[i], &stored->children[i]);
}

status packer_start(packer *self, const field *source, error *err) {
    if (!self->layout.size_bytes)
        return FAIL(err, STATUS_UNFIT, "it cannot hold a table without columns");
    self->backlog.job = self->context->job;
    self->waits |= grows(&self->layout);
    TRY(dtype_copy(&self->widest, &self->layout, err));
    TRY(dtype_to_field(&self->layout, &self->stored, err));
    TRY(dtype_suit(&self->layout, source, &self->stored, err));
    if (!self->context->existing_schema)
        note_changes(self->context->job, source, &self->stored);
    return conform_check(source, &self->stored, err);
}

static status encode_records(const dtype *layout, const batch *rows, size_t start, size_t count,
                             buffer *to, error *err) {
    if (!buffer_resize(to, count * layout->size_bytes))
        return FAIL_MEMORY(err);
    memset(to->data, 0, to->size);
    dtype_encode(layout, rows, start, count, (strided){to->data, layout->size_bytes});
    return STATUS_OK;
}

/* Wide records of short values are made bit by bit, in their turn. */
static bool is_bulky(const packer *self, const batch *rows) {
    return rows->length * self->layout.size_bytes > 8 * BATCH_BYTES;
}

status packer_encode(void *state, void *lane, batch *rows, error *err) {
    const packer *self = state;
    packer_lane *mine = lane;
    if (!mine->seen.child_count)
        TRY(dtype_copy(&mine->seen, &self->layout, err));
    TRY(column_renew(&mine->rows, &self->stored, err));
    TRY(conform_rows(rows, &mine->rows, PARSE_EXACT, self->context->job, err));
    TRY(dtype_admit(&mine->seen, &mine->rows,
                    option_flag(&self->context->target->options, "fill-nulls", false), err));
    buffer_reset(&mine->bytes);
    if (self->waits)
        column_pack(&mine->rows, &mine->bytes);
    else if (!self->by_column && !is_bulky(self, &mine->rows))
        TRY(encode_records(&self->layout, &mine->rows, 0, mine->rows.length, &mine->bytes, err));
    return STATUS_OK;
}

status packer_write(void *state, void *lane, batch *rows, error *err) {
    (void)rows;
    packer *self = state;
    packer_lane *mine = lane;
    size_t length = mine->rows.length;
    self->row_count += length;
    if (self->waits) {
        TRY(dtype_widen(&self->widest, &mine->seen, err));
        return backlog_add(&self->backlog, &mine->bytes, length, err);
    }
    if (self->by_column)
        return STATUS_OK;
    if (!is_bulky(self, &mine->rows))
        return output_write_buffer(self->context->output, &mine->bytes, err);
    for (size_t start = 0, most = BATCH_BYTES / self->layout.size_bytes + 1; start < length;
         start += most) {
        TRY(encode_records(&self->layout, &mine->rows, start, SMALLER(most, length - start),
                           &mine->bytes, err));
        TRY(output_write_buffer(self->context->output, &mine->bytes, err));
    }
    return STATUS_OK;
}

static status encode_slice(void *context, backlog_slice *next, error *err) {
    const packer *self = context;
    return encode_records(&self->widest, next->rows, next->start, next->count, &next->bytes, err);
}

static status write_slice(void *context, backlog_slice *next, error *err) {
    const packer *self = context;
    return output_write_buffer(self->context->output, &next->bytes, err);
}

status packer_flush(packer *self, error *err) {
    return backlog_replay(
        &self->backlog,
        &(replay){&self->stored, self->widest.size_bytes, self, encode_slice, write_slice}, err);
}

void packer_release_lane(void *lane) {
    packer_lane *mine = lane;
    column_release(&mine->rows);
    dtype_release(&mine->seen);
    buffer_release(&mine->bytes);
}

void packer_release(packer *self) {
    dtype_release(&self->layout);
    dtype_release(&self->widest);
    field_release(&self->existing);
    field_release(&self->stored);
    backlog_release(&self->backlog);
}
