/* The held records of a join, and a hash index of their keys that takes eight bytes for each. A
 * place is where a record starts in `bytes`. */
#ifndef INTO_RULES_WHOLE_JOIN_TABLE_H
#define INTO_RULES_WHOLE_JOIN_TABLE_H

#include "rules/spill/record.h"

#define NO_RECORD UINT32_MAX
#define LIMIT_JOIN_TABLE_BYTES (2047 * MIB)

/* A zeroed table is empty and ready. */
typedef struct join_table {
    buffer bytes;
    size_t count;

    /* Set by join_table_index(). */
    size_t most_matches;       /* of any key */
    size_t most_matched_bytes; /* of the values of any key's records */
    uint64_t seed;
    uint32_t *slots; /* a place, and in the bits above it more of its key's hash */
    size_t slot_count;
    uint32_t place_bits;
} join_table;

/* What the table would take with these records too, and with its index. */
size_t join_table_size_bytes(const join_table *self, const records *more);
/* The records have a tag of four bytes. */
MUST_USE status join_table_add(join_table *self, const records *more, error *err);
/* After the last records. It overwrites their tags. */
MUST_USE status join_table_index(join_table *self, error *err);
/* Any thread. Sets `places` to a uint32 for each key: the place of its first record, or NO_RECORD.
 */
MUST_USE status join_table_find(const join_table *self, const records *keys, buffer *places,
                                error *err);
/* Frees the index, and sets each tag to NO_RECORD. */
void join_table_drop_index(join_table *self);
void join_table_release(join_table *self);

/* The last four bytes of a record. In an indexed table, the place of the next one of its key. */
static inline uint32_t join_tag(const char *record) {
    return load_32(record + record_size(record) - sizeof(uint32_t));
}

static inline void join_set_tag(char *record, uint32_t tag) {
    memcpy(record + record_size(record) - sizeof tag, &tag, sizeof tag);
}

static inline size_t held_values_bytes(const char *record) {
    return record_size(record) - RECORD_HEAD_BYTES - record_key_size(record) - sizeof(uint32_t);
}

#endif
