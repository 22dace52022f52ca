/* How a value lies in a record: an HDF5 type, in a form that needs no call of the library. */
#ifndef INTO_CONVERTERS_HDF5_SLOT_H
#define INTO_CONVERTERS_HDF5_SLOT_H

#include "converters/hdf5/file.h"
#include "converters/hdf5/labels.h"
#include "core/moment.h"

/* Where NaN stands for null, this one stands for NaN. As a float it has the same leading bits. */
#define KEPT_NAN_BITS 0x7FFC000000000000
#define KEPT_NAN_BITS_32 0x7FE00000

typedef enum slot_kind {
    SLOT_INTEGER,
    SLOT_BOOL,
    SLOT_FLOAT,
    SLOT_TIMEVAL, /* PyTables' seconds and microseconds, in the halves of 64 bits */
    SLOT_TEXT,
    SLOT_OPAQUE,
    SLOT_LONG_TEXT,  /* a char pointer */
    SLOT_LONG_BYTES, /* an hvl_t */
    SLOT_SEQUENCE,   /* an hvl_t of its child */
    SLOT_ARRAY,      /* `count` of its child */
    SLOT_RECORD,
} slot_kind;

/* The value that stands for null. */
typedef enum null_rule {
    NULLS_NONE,
    NULLS_NAN,
    NULLS_NAT,
    NULLS_TEXT,
    NULLS_NEGATIVE
} null_rule;

/* An integer times `step`, plus `shift`, counts these since 1970. */
typedef enum period_base {
    PERIOD_NONE,
    PERIOD_UNITS,
    PERIOD_WEEKDAYS,
    PERIOD_MONTHS
} period_base;

/* Owns its children and labels. A zeroed one may be released. */
typedef struct slot {
    slot_kind kind;
    size_t offset_bytes;
    size_t size_bytes;
    bool big_endian;
    bool is_signed;
    bool is_usual; /* a number whose bits are those of a type of C */
    size_t low_bit;
    size_t bit_count;
    struct {
        size_t sign_at, exponent_at, exponent_bits, mantissa_at, mantissa_bits, bias;
        bool implies_one;
    } real;
    H5T_str_t padding;
    null_rule nulls;
    labels *labels; /* that integers stand for, or NULL */
    period_base base;
    int64_t step;
    int64_t shift;
    int64_t scale; /* if times are stored in a finer unit than their own, by how much; else 0 */
    size_t count;
    size_t child_count;
    struct slot *children;
} slot;

/* Fills a zeroed slot, and gives the field the type that such values have. */
MUST_USE status slot_describe(hdf5_file *file, hid_t type, slot *self, field *to, error *err);
/* Turns the slot and its field into an array of what they were. */
MUST_USE status slot_repeat(slot *self, field *type, uint64_t count, error *err);
void slot_release(slot *self);
/* Whether it can be the form in which values of that type are kept. */
bool slot_stands_for(const slot *self, const field *type);
/* Reads `datetime64[us]` or `m8[s]` as the type of a slot of 64 bits. False if it is no such text.
 */
bool slot_take_numpy_time(slot *self, const char *name, field *type);

/* In one day of a date, or in one unit of another time. */
static inline int64_t nanoseconds_in(const field *type) {
    int64_t second = unit_per_second(UNIT_NANOSECOND);
    return type->type == TYPE_DATE ? SECONDS_PER_DAY * second
                                   : second / unit_per_second(type->unit);
}

static inline uint128 slot_bits(const slot *self, const char *at) {
    uint128 bits = 0;
    for (size_t i = 0; i < self->size_bytes; i++)
        bits = bits << 8 | (uint8_t)at[self->big_endian ? i : self->size_bytes - 1 - i];
    return bits;
}

static inline int128 slot_integer(const slot *self, const char *at) {
    uint128 top = slot_bits(self, at) << (128 - self->low_bit - self->bit_count);
    return self->is_signed ? (int128)top >> (128 - self->bit_count)
                           : (int128)(top >> (128 - self->bit_count));
}

/* Whether values of the type are copied bit for bit, but for the order of their bytes. */
static inline bool slot_is_same(const slot *self, const field *type) {
    if (!self->is_usual || self->labels || self->base || self->scale ||
        self->size_bytes != type_width(type->type))
        return false;
    if (self->kind == SLOT_FLOAT)
        return type_is_float(type->type);
    return self->kind == SLOT_INTEGER && !type_is_float(type->type) && type->type != TYPE_TIME &&
           self->is_signed == (!type_is_integer(type->type) || type_is_signed(type->type));
}

#endif
