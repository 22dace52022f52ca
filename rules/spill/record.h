/* Rows as records, which can be sorted, hashed and spilled without a look at their types.
 *
 * A record is its size and its key's size, of 32 bits each; the key (see key.h); the values of some
 * columns; and a tag that is the operator's own. Records lie end to end in padded buffers. */
#ifndef INTO_RULES_SPILL_RECORD_H
#define INTO_RULES_SPILL_RECORD_H

#include "core/simd.h"
#include "rules/spill/key.h"

#define RECORD_HEAD_BYTES 8

static inline size_t record_size(const char *record) {
    return load_32(record);
}

static inline size_t record_key_size(const char *record) {
    return load_32(record + sizeof(uint32_t));
}

static inline const char *record_values(const char *record) {
    return record + RECORD_HEAD_BYTES + record_key_size(record);
}

/* For tags of eight bytes. */
static inline uint64_t record_tag(const char *record) {
    return load_64(record + record_size(record) - sizeof(uint64_t));
}

static inline void record_set_tag(char *record, uint64_t tag) {
    store_64(record + record_size(record) - sizeof tag, tag);
}

static inline void record_set_sizes(char *record, size_t size, size_t key_size) {
    store_64(record, (uint64_t)key_size << 32 | size);
}

static ALWAYS_INLINE bool record_same_key(const char *a, const char *b) {
    size_t left = sizeof(uint32_t) + record_key_size(a);
    for (size_t at = sizeof(uint32_t);; at += 16, left -= 16) {
        uint32_t differing = bytes16_mask((bytes16)(bytes16_load(a + at) != bytes16_load(b + at)));
        if (LIKELY(left <= 16))
            return !(differing & ((1U << left) - 1));
        if (differing)
            return false;
    }
}

/* As memcmp() on the keys. */
static ALWAYS_INLINE int record_compare(const char *a, const char *b) {
    size_t end = RECORD_HEAD_BYTES + record_key_size(a);
    for (size_t at = RECORD_HEAD_BYTES; at < end; at += 16) {
        uint32_t differing = bytes16_mask((bytes16)(bytes16_load(a + at) != bytes16_load(b + at)));
        if (!differing)
            continue;
        at += (size_t)__builtin_ctz(differing);
        return at < end ? (unsigned char)a[at] - (unsigned char)b[at] : 0;
    }
    return 0;
}

/* Which columns make a record. A zeroed format is empty and ready. */
typedef struct record_format {
    buffer keys;
    buffer values;
    size_t tag_bytes; /* they start as zeros */
} record_format;

/* A lack of memory in these shows in records_encode(). */
void record_format_add_key(record_format *self, size_t position, key_style style);
void record_format_add_value(record_format *self, size_t position);
void record_format_release(record_format *self);

/* A zeroed list is empty and ready. */
typedef struct records {
    buffer bytes;
    size_t count;
    buffer starts; /* uint32, for each record */
    buffer plan;
    buffer prepared;
} records;

static inline char *records_at(const records *self, size_t index) {
    return self->bytes.data + ((const uint32_t *)self->starts.data)[index];
}

/* Replaces the records by one for each row. */
MUST_USE status records_encode(records *self, const record_format *format, const batch *rows,
                               error *err);
void records_release(records *self);

/* Fills `count` empty columns from the values of `length` records. Each cursor starts at
 * record_values(), and is left after those values. */
MUST_USE status records_decode(const char **cursors, size_t length, column *columns, size_t count,
                               error *err);
/* Appends values that records_decode() reads as nulls. */
void records_append_nulls(buffer *to, const field *types, size_t count);

#endif
