/* A hash table that numbers the keys of records from 0, as they are added. Its hash has a
 * random seed, so no data can be made to collide. */
#ifndef INTO_RULES_SPILL_KEY_TABLE_H
#define INTO_RULES_SPILL_KEY_TABLE_H

#include <pthread.h>

#include "rules/spill/record.h"

#define KEY_ABSENT UINT32_MAX

/* A zeroed table may be released. Its user keeps it under 4 GiB. */
typedef struct key_table {
    uint64_t seed;
    buffer long_keys;
    struct key_name *slots;
    size_t mask;
    size_t count;
    pthread_rwlock_t lock;
} key_table;

/* What was looked up for some records. A zeroed one is ready. */
typedef struct lookup {
    buffer names;
    buffer numbers; /* uint32 */
    size_t absent_count;
} lookup;

static inline uint32_t *lookup_numbers(const lookup *self) {
    return (uint32_t *)self->numbers.data;
}

/* Forgets the records that were found. Lists the indexes of the others, and returns their number.
 */
size_t lookup_keep_absent(lookup *self, uint32_t *indexes);
void lookup_release(lookup *self);

/* Empties the table. */
MUST_USE status key_table_start(key_table *self, error *err);
/* Any thread, also while another adds. */
MUST_USE status key_table_find(key_table *self, const records *keys, lookup *out, error *err);
/* One at a time: gives a number to each record that key_table_find() left without. Unless it is
 * NULL, `added` gets the index, as uint32, of each record whose key is new. */
MUST_USE status key_table_add(key_table *self, const records *keys, lookup *found, buffer *added,
                              error *err);
size_t key_table_size_bytes(const key_table *self);
void key_table_release(key_table *self);

#endif
