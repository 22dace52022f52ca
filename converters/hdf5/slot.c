#include "converters/hdf5/slot.h"

#include "converters/dtype/dtype.h"
#include "core/utf8.h"

#define NUMPY_TAG "NUMPY:"

static status describe(hdf5_file *file, hid_t type, slot *self, field *to, size_t depth,
                       error *err);

static status refuse_type(const char *what, error *err) {
    return FAIL(err, STATUS_DATA, "%s are not supported", what);
}

static status refuse_damaged(error *err) {
    return FAIL(err, STATUS_DATA, "the type of a dataset is damaged");
}

static bool is_within(size_t start, size_t count, size_t limit) {
    return count && count <= limit && start <= limit - count;
}

static status describe_integer(hid_t type, slot *self, field *to, error *err) {
    size_t size = self->size_bytes;
    if (size > 8)
        return refuse_type("integers of more than 64 bits", err);
    self->kind = SLOT_INTEGER;
    self->big_endian = H5Tget_order(type) == H5T_ORDER_BE;
    self->is_signed = H5Tget_class(type) == H5T_TIME ||
                      (H5Tget_class(type) != H5T_BITFIELD && H5Tget_sign(type) == H5T_SGN_2);
    self->low_bit = (size_t)H5Tget_offset(type);
    self->bit_count = H5Tget_precision(type);
    self->is_usual = self->bit_count == 8 * size && !(size & (size - 1));
    to->type = (self->is_signed ? TYPE_INT8 : TYPE_UINT8) + (size > 1) + (size > 2) + (size > 4);
    return is_within(self->low_bit, self->bit_count, 8 * size) ? STATUS_OK : refuse_damaged(err);
}

static status describe_float(hdf5_file *file, hid_t type, slot *self, field *to, error *err) {
    size_t bits = 8 * self->size_bytes;
    self->kind = SLOT_FLOAT;
    self->big_endian = H5Tget_order(type) == H5T_ORDER_BE;
    self->real.bias = H5Tget_ebias(type);
    self->real.implies_one = H5Tget_norm(type) == H5T_NORM_IMPLIED;
    TRY_HDF5(file, H5Tget_fields(type, &self->real.sign_at, &self->real.exponent_at,
                                 &self->real.exponent_bits, &self->real.mantissa_at,
                                 &self->real.mantissa_bits));
    if (bits > 128 || self->real.exponent_bits > 16 || self->real.bias > UINT16_MAX ||
        H5Tget_order(type) == H5T_ORDER_VAX)
        return refuse_type("floats of this form", err);
    const hid_t usual[] = {H5T_IEEE_F32LE, H5T_IEEE_F32BE, H5T_IEEE_F64LE, H5T_IEEE_F64BE};
    self->is_usual = H5Tequal(type, usual[2 * (bits == 64) + self->big_endian]) > 0;
    to->type = self->real.mantissa_bits <= 23 && self->real.exponent_bits <= 8 ? TYPE_FLOAT32
                                                                               : TYPE_FLOAT64;
    bool sound = self->real.sign_at < bits &&
                 is_within(self->real.exponent_at, self->real.exponent_bits, bits) &&
                 is_within(self->real.mantissa_at, self->real.mantissa_bits, bits - 1);
    return sound ? STATUS_OK : refuse_damaged(err);
}

/* A member's name, fit to be a column's. */
static status read_name(hdf5_file *file, hid_t type, unsigned index, buffer *to, error *err) {
    char *name = H5Tget_member_name(type, index);
    TRY_HDF5(file, name ? 0 : -1);
    if (utf8_valid_size(name, strlen(name), file->job->simd) < strlen(name))
        utf8_make_printable(name);
    to->size = 0;
    buffer_append_text(to, name);
    H5free_memory(name);
    return buffer_status(to, err);
}

static status describe_enumeration(hdf5_file *file, hid_t type, slot *self, field *to, error *err) {
    SCOPED_ID base = H5Tget_super(type);
    SCOPED_BUFFER name = {0};
    if (H5Tget_size(base) != self->size_bytes)
        return refuse_damaged(err);
    TRY(describe_integer(base, self, to, err));
    to->type = TYPE_STRING;
    TRY(labels_new(to, &self->labels, err));
    int count = H5Tget_nmembers(type);
    bool boolean = count == 2 && self->size_bytes == 1;
    for (int i = 0; i < count; i++) {
        char stored[8];
        TRY_HDF5(file, H5Tget_member_value(type, (unsigned)i, stored));
        TRY(read_name(file, type, (unsigned)i, &name, err));
        int64_t code = (int64_t)slot_integer(self, stored);
        boolean &=
            (code == 0 || code == 1) && spells(name.data, name.size, code ? "true" : "false");
        buffer_append(&self->labels->codes, &code, sizeof code);
        column_append_bytes(&self->labels->values, name.data, name.size);
    }
    if (!boolean)
        return labels_index_codes(self->labels, err);
    labels_free(self->labels);
    self->labels = NULL;
    self->kind = SLOT_BOOL;
    to->type = TYPE_BOOL;
    return STATUS_OK;
}

bool slot_take_numpy_time(slot *self, const char *name, field *type) {
    dtype time = {0};
    bool bare = !strcmp(name, "datetime64") || !strcmp(name, "timedelta64");
    if (bare)
        name = *name == 'd' ? "M8[ns]" : "m8[ns]";
    if (self->size_bytes != 8 || (self->kind != SLOT_INTEGER && self->kind != SLOT_OPAQUE) ||
        self->labels || !(strstr(name, "M8[") || strstr(name, "m8[") || strstr(name, "64[")) ||
        dtype_parse(name, &time, &(error){0}))
        return false;
    *self = (slot){SLOT_INTEGER,
                   self->offset_bytes,
                   8,
                   self->big_endian || time.big_endian,
                   .is_signed = true,
                   .is_usual = true,
                   .bit_count = 64,
                   .nulls = NULLS_NAT,
                   .step = time.step,
                   .base = time.in_months   ? PERIOD_MONTHS
                           : time.step != 1 ? PERIOD_UNITS
                                            : PERIOD_NONE};
    type->type = time.kind == DTYPE_DATE       ? TYPE_DATE
                 : time.kind == DTYPE_DURATION ? TYPE_DURATION
                                               : TYPE_TIMESTAMP;
    type->unit = time.unit;
    type->fixed_size = 0;
    return true;
}

/* h5py keeps NumPy's times as bytes with a tag. */
static void describe_opaque(hid_t type, slot *self, field *to) {
    char *tag = H5Tget_tag(type);
    self->kind = SLOT_OPAQUE;
    to->type = TYPE_BINARY;
    to->fixed_size = (uint32_t)self->size_bytes;
    if (tag && !strncmp(tag, NUMPY_TAG, strlen(NUMPY_TAG)))
        slot_take_numpy_time(self, tag + strlen(NUMPY_TAG), to);
    H5free_memory(tag);
}

static status describe_record(hdf5_file *file, hid_t type, slot *self, field *to, size_t depth,
                              error *err) {
    SCOPED_BUFFER name = {0};
    int count = H5Tget_nmembers(type);
    TRY_HDF5(file, count);
    self->kind = SLOT_RECORD;
    to->type = TYPE_STRUCT;
    if (!(self->children = memory_new((size_t)count, sizeof *self->children)))
        return FAIL_MEMORY(err);
    for (unsigned i = 0; i < (unsigned)count; i++) {
        TRY(read_name(file, type, i, &name, err));
        field *member = field_add(to, name.data, name.size, TYPE_NULL);
        if (!member)
            return FAIL_MEMORY(err);
        slot *child = &self->children[self->child_count++];
        SCOPED_ID member_type = H5Tget_member_type(type, i);
        status result = describe(file, member_type, child, member, depth + 1, err);
        if (result) {
            error_at_column(err, member->name);
            return result;
        }
        child->offset_bytes = H5Tget_member_offset(type, i);
        if (!is_within(child->offset_bytes, child->size_bytes, self->size_bytes))
            return refuse_damaged(err);
    }
    return field_make_names_unique(to, &(size_t){0}, err);
}

status slot_repeat(slot *self, field *type, uint64_t count, error *err) {
    if (count > INT32_MAX / LARGER(self->size_bytes, 1))
        return refuse_damaged(err);
    field list = {.name = type->name, .type = TYPE_LIST, .fixed_size = (uint32_t)count};
    slot *child = memory_new(1, sizeof *child);
    field *item = child ? field_add(&list, "item", strlen("item"), TYPE_NULL) : NULL;
    if (!item) {
        memory_free(child);
        return FAIL_MEMORY(err);
    }
    type->name = item->name;
    *item = *type;
    *type = list;
    *child = *self;
    *self = (slot){SLOT_ARRAY, .size_bytes = count * child->size_bytes, .count = count,
                   .child_count = 1, .children = child};
    return STATUS_OK;
}

static status describe_repeated(hdf5_file *file, hid_t type, slot *self, field *to, size_t depth,
                                error *err) {
    hsize_t shape[H5S_MAX_RANK] = {1};
    bool varies = H5Tget_class(type) == H5T_VLEN;
    int rank = varies ? 1 : H5Tget_array_dims2(type, shape);
    TRY_HDF5(file, rank);
    SCOPED_ID item = H5Tget_super(type);
    size_t size_bytes = self->size_bytes;
    if (varies && H5Tget_class(item) == H5T_INTEGER && H5Tget_size(item) == 1 &&
        H5Tget_sign(item) == H5T_SGN_NONE) {
        self->kind = SLOT_LONG_BYTES;
        to->type = TYPE_BINARY;
    } else {
        TRY(describe(file, item, self, to, depth + (size_t)rank, err));
        while (rank-- > 0)
            TRY(slot_repeat(self, to, shape[rank], err));
        self->kind = varies ? SLOT_SEQUENCE : SLOT_ARRAY;
    }
    if (varies) {
        self->size_bytes = sizeof(hvl_t);
        to->fixed_size = 0;
    }
    return self->size_bytes == size_bytes ? STATUS_OK : refuse_damaged(err);
}

static status describe(hdf5_file *file, hid_t type, slot *self, field *to, size_t depth,
                       error *err) {
    if (depth > LIMIT_NESTING - H5S_MAX_RANK)
        return FAIL(err, STATUS_LIMIT, "the type of a dataset is nested too deeply");
    self->size_bytes = H5Tget_size(type);
    switch (H5Tget_class(type)) {
    case H5T_INTEGER:
        return describe_integer(type, self, to, err);
    case H5T_FLOAT:
        return describe_float(file, type, self, to, err);
    case H5T_ENUM:
        return describe_enumeration(file, type, self, to, err);
    case H5T_COMPOUND:
        return describe_record(file, type, self, to, depth, err);
    case H5T_ARRAY:
    case H5T_VLEN:
        return describe_repeated(file, type, self, to, depth, err);
    case H5T_OPAQUE:
        describe_opaque(type, self, to);
        return STATUS_OK;
    case H5T_BITFIELD:
        TRY(describe_integer(type, self, to, err));
        self->kind = self->size_bytes == 1 ? SLOT_BOOL : SLOT_INTEGER;
        to->type = self->size_bytes == 1 ? TYPE_BOOL : to->type;
        return STATUS_OK;
    case H5T_TIME:
        TRY(describe_integer(type, self, to, err));
        self->kind = self->size_bytes == 8 ? SLOT_TIMEVAL : SLOT_INTEGER;
        to->type = TYPE_TIMESTAMP;
        to->unit = self->size_bytes == 8 ? UNIT_MICROSECOND : UNIT_SECOND;
        return (to->zone = memory_copy_text("UTC")) ? STATUS_OK : FAIL_MEMORY(err);
    case H5T_STRING:
        self->kind = H5Tis_variable_str(type) > 0 ? SLOT_LONG_TEXT : SLOT_TEXT;
        self->padding = H5Tget_strpad(type);
        to->type = TYPE_STRING;
        return self->kind == SLOT_TEXT || self->size_bytes == sizeof(char *) ? STATUS_OK
                                                                             : refuse_damaged(err);
    case H5T_REFERENCE:
        return refuse_type("references to objects and regions", err);
    default:
        return refuse_damaged(err);
    }
}

status slot_describe(hdf5_file *file, hid_t type, slot *self, field *to, error *err) {
    return describe(file, type, self, to, 0, err);
}

void slot_release(slot *self) {
    for (size_t i = 0; i < self->child_count; i++)
        slot_release(&self->children[i]);
    memory_free(self->children);
    labels_free(self->labels);
    *self = (slot){0};
}

bool slot_stands_for(const slot *self, const field *type) {
    if (self->labels || self->base)
        return false;
    if (self->kind == SLOT_FLOAT)
        return type->type <= TYPE_FLOAT64;
    if (self->kind == SLOT_INTEGER)
        return type_is_integer(type->type) || type_is_temporal(type->type);
    return self->kind == SLOT_TEXT || self->kind == SLOT_LONG_TEXT || self->kind == SLOT_LONG_BYTES;
}
