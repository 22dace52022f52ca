/* ReadStat's functions that store one value keep no state, so every core fills records with them.
 * The records then pass through its writer in order. */
#include "converters/readstat/emit.h"

#include <limits.h>

typedef struct emitter {
    const emission *what;
    readstat_writer_t *writer;
    buffer bytes;
} emitter;

static status flush(emitter *self, error *err) {
    TRY(output_write_buffer(self->what->output, &self->bytes, err));
    self->bytes.size = 0;
    return STATUS_OK;
}

static ssize_t on_bytes(const void *data, size_t size, void *context) {
    buffer_append(&((emitter *)context)->bytes, data, size);
    return (ssize_t)size;
}

static status check(readstat_error_t code, error *err) {
    return code ? FAIL(err, STATUS_UNFIT, "ReadStat cannot write it: %s",
                       readstat_error_message(code))
                : STATUS_OK;
}

/* Stata keeps the highest values of each type for missing ones. */
static readstat_type_t widened(const declaration *about) {
    static const extent ranges[] = {[READSTAT_TYPE_INT8] = {-127, 100},
                                    {-32767, 32740},
                                    {-2147483647, 2147483620},
                                    {-1.7e38, 1.7e38}};
    readstat_type_t type = about->type;
    while (type != READSTAT_TYPE_STRING && type != READSTAT_TYPE_DOUBLE &&
           (about->extent.least < ranges[type].least || about->extent.most > ranges[type].most))
        type = type == READSTAT_TYPE_INT32 ? READSTAT_TYPE_DOUBLE : type + 1;
    return type;
}

static status declare(emitter *self, error *err) {
    const emission *what = self->what;
    for (size_t i = 0; i < what->raw->child_count; i++) {
        const declaration *each = &what->columns[i];
        bool is_text = each->type == READSTAT_TYPE_STRING;
        readstat_type_t type =
            what->kind == FILE_DTA || is_text ? widened(each) : READSTAT_TYPE_DOUBLE;
        size_t width = is_text ? (size_t)LARGER(each->extent.most, 1) : 8;
        width += what->kind == FILE_SAV && width > SEGMENT_BYTES ? SEGMENT_MARGIN_BYTES : 0;
        readstat_variable_t *added = readstat_add_variable(self->writer, each->name, type, width);
        readstat_variable_set_label(added, each->label);
        readstat_variable_set_format(added, each->format);
        if (readstat_validate_variable(self->writer, added)) {
            error_at_column(err, each->name);
            return check(readstat_validate_variable(self->writer, added), err);
        }
    }
    return STATUS_OK;
}

static readstat_error_t store_number(const readstat_writer_callbacks_t *store,
                                     const readstat_variable_t *about, double number, char *to) {
    if (isnan(number))
        return store->write_missing_number(to, about);
    switch (about->type) {
    case READSTAT_TYPE_INT8:
        return store->write_int8(to, about, (int8_t)number);
    case READSTAT_TYPE_INT16:
        return store->write_int16(to, about, (int16_t)number);
    case READSTAT_TYPE_INT32:
        return store->write_int32(to, about, (int32_t)number);
    case READSTAT_TYPE_FLOAT:
        return store->write_float(to, about, (float)number);
    default:
        return store->write_double(to, about, number);
    }
}

static status encode_slice(void *context, backlog_slice *next, error *err) {
    const readstat_writer_t *writer = ((const emitter *)context)->writer;
    if (!buffer_resize(&next->bytes, next->count * writer->row_len))
        return FAIL_MEMORY(err);
    memset(next->bytes.data, 0, next->bytes.size);
    readstat_error_t code = READSTAT_OK;
    for (size_t i = 0; i < next->rows->child_count; i++) {
        const readstat_variable_t *about = writer->variables[i];
        const column *from = &next->rows->children[i];
        char *to = next->bytes.data + about->offset;
        for (size_t row = next->start, size; !code && row < next->start + next->count;
             row++, to += writer->row_len) {
            if (about->type != READSTAT_TYPE_STRING) {
                code = store_number(&writer->callbacks, about,
                                    ((const double *)from->values.data)[row], to);
                continue;
            }
            /* The slice has the batch to itself, and padding follows the last value. */
            char *text = (char *)column_bytes(from, row, &size);
            char after = text[size];
            text[size] = 0;
            code = writer->callbacks.write_string(to, about, text);
            text[size] = after;
        }
    }
    return check(code, err);
}

static status write_slice(void *context, backlog_slice *next, error *err) {
    emitter *self = context;
    readstat_writer_t *writer = self->writer;
    for (size_t row = 0; row < next->count; row++) {
        memcpy(writer->row, next->bytes.data + row * writer->row_len, writer->row_len);
        TRY(check(readstat_end_row(writer), err));
    }
    return flush(self, err);
}

static status emit(emitter *self, error *err) {
    const emission *what = self->what;
    readstat_writer_t *writer = self->writer;
    long row_count = (long)what->rows->row_count;
    if (row_count > INT_MAX)
        return FAIL(err, STATUS_LIMIT, "it would have more than %d rows", INT_MAX);
    readstat_set_data_writer(writer, on_bytes);
    readstat_writer_set_file_label(writer, what->title);
    readstat_writer_set_table_name(writer, what->table_name);
    readstat_writer_set_file_format_version(writer, (uint8_t)what->version);
    readstat_writer_set_compression(writer, what->kind == FILE_SAV ? READSTAT_COMPRESS_ROWS
                                                                   : READSTAT_COMPRESS_NONE);
    TRY(check((what->kind == FILE_DTA   ? readstat_begin_writing_dta
               : what->kind == FILE_SAV ? readstat_begin_writing_sav
                                        : readstat_begin_writing_xport)(writer, self, row_count),
              err));
    TRY(declare(self, err));
    if (row_count) {
        TRY(check(readstat_begin_row(writer), err));
        TRY(backlog_replay(what->rows,
                           &(replay){what->raw, writer->row_len, self, encode_slice, write_slice},
                           err));
    }
    TRY(check(readstat_end_writing(writer), err));
    return flush(self, err);
}

status emit_file(const emission *what, error *err) {
    emitter work = {what, readstat_writer_init()};
    status result = work.writer ? emit(&work, err) : FAIL_MEMORY(err);
    readstat_writer_free(work.writer);
    buffer_release(&work.bytes);
    return result;
}
