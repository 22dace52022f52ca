#include "converters/hdf5/decode.h"

#include <math.h>

#include "converters/dtype/values.h"
#include "core/moment.h"
#include "core/parse.h"
#include "graph/stage.h"

/* A wide table takes more bytes than a batch's, so that each column has some rows. */
#define FEWEST_ROWS 256
#define MOST_ROWS 16384
#define FIRST_VARYING_ROWS 16
#define LAST_MONTH (12 * 1000000)

typedef struct decoding {
    stretch *lane;
    const table *table;
    bool raw;
} decoding;

static status refuse_range(const column *to, error *err) {
    return FAIL(err, STATUS_DATA, "a value is out of the range of %s",
                type_excerpt(to->field).text);
}

static int128 period_start(const slot *self, int128 ordinal) {
    int128 count = ordinal * self->step + self->shift;
    /* 1970 began on a Thursday. */
    if (self->base == PERIOD_WEEKDAYS)
        return count + 2 * (int128)floor_divide((int64_t)(count + 3), 5, &(int64_t){0});
    if (self->base == PERIOD_UNITS)
        return count;
    count += 1970 * 12;
    return count < 0 || count > LAST_MONTH ? INT64_MAX
                                           : date_days((int)(count / 12), (int)(count % 12) + 1, 1);
}

static status append_integer(column *to, int128 value, error *err) {
    const field *type = to->field;
    if (type->type == TYPE_BOOL) {
        column_append_bool(to, value);
        return STATUS_OK;
    }
    int128 span = (int128)1 << 8 * type_width(type->type);
    int128 lowest = type->type >= TYPE_UINT8 && type->type <= TYPE_UINT64 ? 0 : -span / 2;
    if (type->type == TYPE_TIME) {
        lowest = 0;
        span = SECONDS_PER_DAY * unit_per_second(type->unit) + 1;
    }
    if (type->type == TYPE_NULL || value < lowest || value >= lowest + span)
        return refuse_range(to, err);
    column_append_fixed(to, &value);
    return STATUS_OK;
}

static status append_coded(const slot *self, const char *at, column *to, error *err) {
    int128 value = slot_integer(self, at);
    if ((self->nulls == NULLS_NAT && value == NOT_A_TIME) ||
        (self->nulls == NULLS_NEGATIVE && value < 0)) {
        column_append_nulls(to, 1);
        return STATUS_OK;
    }
    if (self->labels) {
        size_t row = labels_row(self->labels, value);
        if (row == NAME_ABSENT)
            return FAIL(err, STATUS_DATA, "the code %lld stands for no name or category",
                        (long long)value);
        column_append_range(to, &self->labels->values, row, 1);
        return STATUS_OK;
    }
    if (self->scale && (int64_t)value % self->scale)
        return refuse_range(to, err);
    if (self->kind == SLOT_TIMEVAL)
        value = (value >> 32) * 1000000 + (int32_t)value;
    return append_integer(to,
                          self->scale  ? (int64_t)value / self->scale
                          : self->base ? period_start(self, value)
                                       : value,
                          err);
}

static uint128 bits_at(uint128 bits, size_t start, size_t count) {
    return bits >> start & (((uint128)1 << count) - 1);
}

/* Reads a float of any width. False if a double has to round it. */
static bool read_unusual(const slot *self, uint128 bits, double *out) {
    size_t fraction_bits = self->real.mantissa_bits - !self->real.implies_one;
    int exponent = (int)bits_at(bits, self->real.exponent_at, self->real.exponent_bits);
    uint128 mantissa = bits_at(bits, self->real.mantissa_at, self->real.mantissa_bits);
    double sign = bits_at(bits, self->real.sign_at, 1) ? -1 : 1;
    if (exponent == (1 << self->real.exponent_bits) - 1) {
        *out = bits_at(mantissa, 0, fraction_bits) ? NAN : sign * INFINITY;
        return true;
    }
    mantissa |= (uint128)(exponent && self->real.implies_one) << fraction_bits;
    exponent = LARGER(exponent, 1) - (int)self->real.bias - (int)fraction_bits;
    *out = sign * ldexp((double)mantissa, exponent);
    return isfinite(*out) && (uint128)ldexp(fabs(*out), -exponent) == mantissa;
}

static status append_real(const decoding *how, const slot *self, const char *at, column *to,
                          error *err) {
    union {
        uint128 bits;
        float single;
        double real;
    } stored = {slot_bits(self, at)};
    double value = self->size_bytes == 4 ? stored.single : stored.real;
    if (!self->is_usual && !read_unusual(self, stored.bits, &value) && !how->raw) {
        error_hint(err, "To round it, use --type COLUMN=float64.");
        return FAIL(err, STATUS_UNFIT, "a float of extended precision is not exactly a float64");
    }
    if (isnan(value) && self->nulls &&
        stored.bits != (self->size_bytes == 4 ? KEPT_NAN_BITS_32 : KEPT_NAN_BITS))
        column_append_nulls(to, 1);
    else if (to->field->type == TYPE_FLOAT32)
        column_append_fixed(to, &(float){(float)value});
    else if (to->field->type == TYPE_FLOAT64)
        column_append_fixed(to, &value);
    else if (!(fabs(value) < 0x1p63) || value != (double)(int64_t)value)
        return refuse_range(to, err);
    else
        return append_integer(to, (int64_t)value, err);
    return STATUS_OK;
}

static size_t unpadded_size(const slot *self, const char *at) {
    size_t size = self->size_bytes;
    if (self->padding == H5T_STR_NULLTERM)
        return strnlen(at, size);
    while (size >= 8 && !load_64(at + size - 8))
        size -= 8;
    while (size && (!at[size - 1] || (self->padding == H5T_STR_SPACEPAD && at[size - 1] == ' ')))
        size--;
    return size;
}

static status append_spelt(const decoding *how, const char *text, size_t size, column *to,
                           error *err) {
    buffer *padded = &how->lane->text;
    padded->size = 0;
    TRY(charset_append(&how->lane->encoding, text, size, padded, err));
    if (!type_is_nested(to->field->type))
        return column_append_parsed(to, padded->data, padded->size, PARSE_EXACT)
                   ? STATUS_OK
                   : value_refuse(to->field, text, size, err);
    bool fits = column_append_json(to, padded->data, padded->size, &how->lane->scratch);
    TRY(buffer_status(&how->lane->scratch, err));
    return fits ? STATUS_OK : value_refuse(to->field, text, size, err);
}

static status append_bytes(const decoding *how, const slot *self, const char *text, size_t size,
                           column *to, error *err) {
    const char *null_text = how->table->null_text;
    type_id type = to->field->type;
    if (self->nulls == NULLS_TEXT && size == strlen(null_text) && !memcmp(text, null_text, size))
        column_append_nulls(to, 1);
    else if (type == TYPE_STRING ||
             (type == TYPE_BINARY &&
              (how->raw || self->kind == SLOT_OPAQUE || self->kind == SLOT_LONG_BYTES)))
        column_append_bytes(to, text, size);
    else
        return append_spelt(how, text, size, to, err);
    return STATUS_OK;
}

static status append_value(const decoding *how, const slot *self, const char *at, column *to,
                           error *err) {
    hvl_t items = {self->count, (void *)at};
    if (self->kind == SLOT_LONG_BYTES || self->kind == SLOT_SEQUENCE)
        memcpy(&items, at, sizeof items);
    switch (self->kind) {
    case SLOT_INTEGER:
    case SLOT_BOOL:
    case SLOT_TIMEVAL:
        return append_coded(self, at, to, err);
    case SLOT_FLOAT:
        return append_real(how, self, at, to, err);
    case SLOT_TEXT:
        return append_bytes(how, self, at, unpadded_size(self, at), to, err);
    case SLOT_OPAQUE:
        return append_bytes(how, self, at, self->size_bytes, to, err);
    case SLOT_LONG_TEXT:
        memcpy(&at, at, sizeof(char *));
        return append_bytes(how, self, at ? at : "", at ? strlen(at) : 0, to, err);
    case SLOT_LONG_BYTES:
        return append_bytes(how, self, items.p ? items.p : "", items.len, to, err);
    case SLOT_RECORD:
        for (size_t i = 0; i < self->child_count; i++)
            TRY(append_value(how, &self->children[i], at + self->children[i].offset_bytes,
                             &to->children[i], err));
        break;
    default:
        for (size_t i = 0; i < items.len; i++)
            TRY(append_value(how, self->children, (char *)items.p + i * self->children->size_bytes,
                             to->children, err));
    }
    column_append_nested(to);
    return STATUS_OK;
}

/* Text was appended as it is stored. That of labels, and what was parsed, is UTF-8 already. */
static status decode_text(charset *encoding, const slot *self, column *values, error *err) {
    if (values->field->type == TYPE_STRING && !self->labels)
        return charset_decode(encoding, values, err);
    for (size_t i = 0; i < self->child_count; i++) {
        status result = decode_text(encoding, &self->children[i], &values->children[i], err);
        if (result && err->row && self->kind != SLOT_RECORD)
            err->row = column_row_of_item(values, err->row - 1) + 1;
        TRY(result);
    }
    return STATUS_OK;
}

static void set_null(column *self, size_t row) {
    bit_set(self->validity.data, row, false);
    self->null_count++;
}

static void mark_nulls(const slot *self, strided mask, column *to) {
    const uint64_t *wide = (const uint64_t *)to->values.data;
    const uint32_t *narrow = (const uint32_t *)to->values.data;
    size_t count = to->length;
    if (mask.first) {
        for (size_t row = 0; row < count; row++)
            if (mask.first[row * mask.stride_bytes])
                set_null(to, row);
    } else if (self->nulls == NULLS_NAT) {
        for (size_t row = 0; row < count; row++)
            if (UNLIKELY(wide[row] == (uint64_t)NOT_A_TIME))
                set_null(to, row);
    } else if (self->nulls == NULLS_NAN && self->size_bytes == 8) {
        for (size_t row = 0; row < count; row++)
            if (UNLIKELY(isnan(((const double *)wide)[row])) && wide[row] != KEPT_NAN_BITS)
                set_null(to, row);
    } else if (self->nulls == NULLS_NAN) {
        for (size_t row = 0; row < count; row++)
            if (UNLIKELY(isnan(((const float *)narrow)[row])) && narrow[row] != KEPT_NAN_BITS_32)
                set_null(to, row);
    }
}

static status decode_column(stretch *self, const table *from, size_t index, error *err) {
    const binding *where = &from->bindings[index];
    column *to = &self->rows.children[index];
    if (where->held) {
        column_append_range(to, &where->held->values, self->first, self->count);
        return column_status(to, err);
    }
    const slot *stored = table_slot(from, index);
    strided values = table_locate(from, self->records, where->member, where->position);
    strided mask =
        where->mask == NO_MEMBER ? (strided){0} : table_locate(from, self->records, where->mask, 0);
    if (slot_is_same(stored, to->field)) {
        TRY(column_resize(to, self->count, err));
        strided_copy((strided){to->values.data, stored->size_bytes}, values, self->count,
                     stored->size_bytes, stored->big_endian);
        mark_nulls(stored, mask, to);
        return STATUS_OK;
    }
    decoding how = {self, from, where->raw};
    for (size_t row = 0; row < self->count; row++) {
        if (mask.first && mask.first[row * mask.stride_bytes])
            column_append_nulls(to, 1);
        else if (append_value(&how, stored, values.first + row * values.stride_bytes, to, err)) {
            err->row = row + 1;
            return err->code;
        }
    }
    TRY(column_status(to, err));
    return decode_text(&self->encoding, stored, to, err);
}

static status fetch(stretch *self, const table *from, error *err) {
    if (!self->records && !(self->records = memory_new(from->part_count, sizeof *self->records)))
        return FAIL_MEMORY(err);
    self->part_count = from->part_count;
    value_room_release(&self->room.values);
    self->room.values.limit_bytes =
        job_record_limit_bytes(from->file->job) / (self->count > 1 ? 4 : 1);
    for (size_t i = 0; i < from->part_count; i++)
        TRY(dataset_read(&from->parts[i], self->first, self->count, &self->records[i], &self->room,
                         err));
    self->fetched = true;
    return STATUS_OK;
}

/* How many rows are best read at once. */
static size_t table_stretch_rows(const table *self) {
    size_t size = table_row_bytes(self);
    size_t rows = LARGER(BATCH_BYTES / size, SMALLER(FEWEST_ROWS, 4 * BATCH_BYTES / size));
    size_t chunk_rows = 1;
    for (size_t i = 0; i < self->part_count; i++)
        if (self->parts[i].access == ACCESS_CHUNKS)
            chunk_rows = LARGER(chunk_rows, self->parts[i].chunk[0]);
    chunk_rows = SMALLER(chunk_rows, LARGER(self->file->job->memory_bytes / 16 / size, 1));
    return LARGER(SMALLER(rows, MOST_ROWS) / chunk_rows, 1) * chunk_rows;
}

/* Labels and held columns make rows larger than their records. */
static size_t rows_for_labels(const table *self, uint64_t first, size_t count) {
    size_t size = 1;
    for (size_t i = 0; i < self->schema.child_count; i++) {
        const labels *each =
            self->bindings[i].held ? self->bindings[i].held : table_slot(self, i)->labels;
        size += each ? each->values.values.size / (each->values.length + 1) : 0;
    }
    return (size_t)SMALLER(SMALLER(count, 4 * BATCH_BYTES / size + 1), self->row_count - first);
}

status stretch_claim(stretch *self, const table *from, cursor *at, error *err) {
    bool in_order = false;
    bool varies = false;
    for (size_t i = 0; i < from->part_count; i++) {
        in_order |= from->parts[i].access == ACCESS_LIBRARY;
        varies |= from->parts[i].has_pointers;
    }
    self->first = at->row;
    self->count = rows_for_labels(from, at->row, table_stretch_rows(from));
    self->fetched = false;
    if (varies)
        self->count = SMALLER(self->count, at->most_rows ? at->most_rows : FIRST_VARYING_ROWS);
    status result = in_order && self->count ? fetch(self, from, err) : STATUS_OK;
    while (result && self->room.values.overflowed && self->count > 1) {
        *err = (error){0};
        self->count = LARGER(self->count / 8, 1);
        result = fetch(self, from, err);
    }
    at->most_rows = SMALLER(4 * self->count,
                            self->count * 2 * BATCH_BYTES / (self->room.values.used_bytes + 1)) +
                    1;
    at->row += self->count;
    return result;
}

size_t stretch_weight_bytes(const stretch *self, const table *from) {
    return self->count * table_row_bytes(from) + self->room.values.used_bytes;
}

status table_fetch_first(const table *self, error *err) {
    RELEASED_BY(stretch_release) stretch lane = {.count = self->row_count > 0};
    return fetch(&lane, self, err);
}

status stretch_decode(stretch *self, const table *from, error *err) {
    if (!self->fetched)
        TRY(fetch(self, from, err));
    TRY(charset_open(&self->encoding, from->file->job, from->encoding, err));
    TRY(column_renew(&self->rows, &from->schema, err));
    for (size_t i = 0; i < from->schema.child_count; i++) {
        status result = decode_column(self, from, i, err);
        if (result) {
            error_at_column(err, from->schema.children[i].name);
            return result;
        }
    }
    self->rows.length = self->count;
    return STATUS_OK;
}

void stretch_release(stretch *self) {
    for (size_t i = 0; i < self->part_count; i++)
        buffer_release(&self->records[i]);
    memory_free(self->records);
    work_room_release(&self->room);
    buffer_release(&self->text);
    buffer_release(&self->scratch);
    charset_close(&self->encoding);
    column_release(&self->rows);
}

status table_read_labels(const table *self, labels **out, error *err) {
    RELEASED_BY(stretch_release) stretch lane = {0};
    if (!self->schema.child_count)
        return FAIL(err, STATUS_DATA, "the labels of an axis or of categories are missing");
    size_t last = self->schema.child_count - 1;
    TRY(labels_new(&self->schema.children[last], out, err));
    for (cursor at = {0}; at.row < self->row_count;) {
        TRY(stretch_claim(&lane, self, &at, err));
        TRY(stretch_decode(&lane, self, err));
        column_append_range(&(*out)->values, &lane.rows.children[last], 0, lane.count);
        TRY(column_status(&(*out)->values, err));
    }
    return STATUS_OK;
}

typedef struct counting {
    const table *table;
    const member *index;
    size_t rows_per_task;
    stretch *lanes;
} counting;

static status check_counts(void *context, size_t task, size_t thread, error *err) {
    const counting *self = context;
    const dataset *part = &self->table->parts[self->index->part];
    stretch *lane = &self->lanes[thread];
    uint64_t first = task * self->rows_per_task;
    size_t count = (size_t)SMALLER(self->rows_per_task, part->row_count - first);
    TRY(job_check(part->file->job, err));
    TRY(dataset_read(part, first, count, &lane->text, &lane->room, err));
    const char *at = lane->text.data + self->index->slot.offset_bytes;
    for (size_t row = 0; row < count; row++, at += part->record_bytes)
        if (load_64(at) != first + row)
            return FAIL(err, STATUS_ENOUGH, "the index does not count the rows");
    return STATUS_OK;
}

status table_counts_rows(const table *self, const member *index, bool *counts, error *err) {
    job *owner = self->file->job;
    const dataset *part = &self->parts[index->part];
    const table alone = {.file = self->file, .parts = (dataset *)part, .part_count = 1};
    counting work = {self, index, table_stretch_rows(&alone)};
    *counts = false;
    if (part->has_pointers || index->count != 1 ||
        !slot_is_same(&index->slot, &(field){.type = TYPE_INT64}))
        return STATUS_OK;
    if (!(work.lanes = memory_new(owner->threads, sizeof *work.lanes)))
        return FAIL_MEMORY(err);
    size_t task_count = (part->row_count + work.rows_per_task - 1) / work.rows_per_task;
    status result = workers_each(owner->workers, task_count, check_counts, &work, err);
    for (size_t i = 0; i < owner->threads; i++)
        stretch_release(&work.lanes[i]);
    memory_free(work.lanes);
    *counts = !result;
    if (result != STATUS_ENOUGH)
        return result;
    *err = (error){0};
    return STATUS_OK;
}
