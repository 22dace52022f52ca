#include "rules/spill/key_table.h"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/memory.h"

enum {
    FIRST_SLOTS = 256,
    /* Up to this many slots stay in a core's cache, so they may as well be sparse. */
    CACHED_SLOTS = 16384,
    AHEAD = 16,
    SHORT_BYTES = 12,
    /* No key starts with this byte. */
    LONG_MARK = 0xFF,
};

/* A short key is its own name, filled up with zeros. A long one's is LONG_MARK and its hash. */
typedef struct key_name {
    uint64_t head;
    uint32_t tail; /* in the slot of a long key, the place of its record */
    uint32_t hash; /* in a slot, 1 + the key's number; 0 if it is empty */
} key_name;

static ALWAYS_INLINE bool is_long(key_name name) {
    return (name.head & 0xFF) == LONG_MARK;
}

void lookup_release(lookup *self) {
    buffer_release(&self->names);
    buffer_release(&self->numbers);
}

size_t lookup_keep_absent(lookup *self, uint32_t *indexes) {
    uint32_t *numbers = lookup_numbers(self);
    key_name *names = (key_name *)self->names.data;
    size_t count = 0;
    for (size_t i = 0, length = self->numbers.size / sizeof *numbers; i < length; i++) {
        indexes[count] = (uint32_t)i;
        names[count] = names[i];
        count += numbers[i] == KEY_ABSENT;
    }
    memset(numbers, 0xFF, count * sizeof *numbers);
    return count;
}

status key_table_start(key_table *self, error *err) {
    key_table_release(self);
    *self = (key_table){.slots = memory_new(FIRST_SLOTS, sizeof(key_name)),
                        .mask = FIRST_SLOTS - 1,
                        .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    if (getentropy(&self->seed, sizeof self->seed) != 0)
        return FAIL_SYSTEM(err, "cannot seed a hash");
    return self->slots ? STATUS_OK : FAIL_MEMORY(err);
}

size_t key_table_size_bytes(const key_table *self) {
    return self->long_keys.size + (self->mask + 1) * sizeof(key_name);
}

void key_table_release(key_table *self) {
    buffer_release(&self->long_keys);
    memory_free(self->slots);
    *self = (key_table){0};
}

static ALWAYS_INLINE uint32_t hash_of(key_name name, uint64_t seed) {
    uint64_t words[2] = {name.head, name.tail};
    return (uint32_t)(is_long(name) ? name.head >> 8
                                    : XXH3_64bits_withSeed(words, sizeof words, seed));
}

static ALWAYS_INLINE key_name name_of(const char *record, uint64_t seed) {
    static const char ones_then_zeros[2 * SHORT_BYTES] = {-1, -1, -1, -1, -1, -1,
                                                          -1, -1, -1, -1, -1, -1};
    size_t size = record_key_size(record);
    const char *key = record + RECORD_HEAD_BYTES;
    key_name name = {0};
    if (size > SHORT_BYTES) {
        name.head = XXH3_64bits_withSeed(key, size, seed) | LONG_MARK;
    } else {
        const char *kept = ones_then_zeros + SHORT_BYTES - size;
        name = (key_name){load_64(key) & load_64(kept), load_32(key + 8) & load_32(kept + 8)};
    }
    name.hash = hash_of(name, seed);
    return name;
}

static ALWAYS_INLINE key_name *slot_for(const key_table *self, key_name name, const records *keys,
                                        size_t index) {
    for (size_t at = name.hash;; at++) {
        key_name *slot = &self->slots[at & self->mask];
        if (!slot->hash || (slot->head == name.head &&
                            (is_long(name) ? record_same_key(records_at(keys, index),
                                                             self->long_keys.data + slot->tail)
                                           : slot->tail == name.tail)))
            return slot;
    }
}

__attribute__((flatten)) status key_table_find(key_table *self, const records *keys, lookup *out,
                                               error *err) {
    const records list = *keys;
    /* The names after the last are only looked ahead at. */
    if (!buffer_resize(&out->names, (list.count + AHEAD) * sizeof(key_name)) ||
        !buffer_resize(&out->numbers, list.count * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    key_name *names = (key_name *)out->names.data;
    uint32_t *numbers = lookup_numbers(out);
    uint64_t seed = self->seed;
    for (size_t i = 0; i < list.count; i++)
        names[i] = name_of(records_at(&list, i), seed);
    memset(names + list.count, 0, AHEAD * sizeof *names);
    pthread_rwlock_rdlock(&self->lock);
    const key_table view = {seed, self->long_keys, self->slots, self->mask};
    size_t absent_count = 0;
    for (size_t i = 0; i < list.count; i++) {
        __builtin_prefetch(&view.slots[names[i + AHEAD].hash & view.mask]);
        uint32_t number = slot_for(&view, names[i], &list, i)->hash - 1;
        absent_count += number == KEY_ABSENT;
        numbers[i] = number;
    }
    pthread_rwlock_unlock(&self->lock);
    out->absent_count = absent_count;
    return STATUS_OK;
}

static size_t most_keys(size_t mask) {
    return mask / (mask < CACHED_SLOTS ? 8 : 2);
}

static status grow(key_table *self, error *err) {
    size_t mask = self->mask * 2 + 1;
    key_name *slots = memory_new_large((mask + 1) * sizeof *slots);
    if (!slots)
        return FAIL_MEMORY(err);
    memset(slots, 0, (mask + 1) * sizeof *slots);
    for (const key_name *old = self->slots; old <= self->slots + self->mask; old++) {
        if (!old->hash)
            continue;
        size_t at = hash_of(*old, self->seed);
        while (slots[at & mask].hash)
            at++;
        slots[at & mask] = *old;
    }
    memory_free(self->slots);
    self->slots = slots;
    self->mask = mask;
    return STATUS_OK;
}

static status add_all(key_table *self, const records *keys, lookup *found, buffer *added,
                      error *err) {
    const key_name *names = (const key_name *)found->names.data;
    uint32_t *numbers = lookup_numbers(found);
    for (uint32_t i = 0; i < keys->count; i++) {
        if (numbers[i] != KEY_ABSENT)
            continue;
        __builtin_prefetch(&self->slots[names[i + AHEAD].hash & self->mask]);
        key_name *slot = slot_for(self, names[i], keys, i);
        numbers[i] = slot->hash ? slot->hash - 1 : (uint32_t)self->count;
        if (slot->hash)
            continue;
        key_name made = {names[i].head, names[i].tail, (uint32_t)self->count + 1};
        if (is_long(made)) {
            const char *record = records_at(keys, i);
            made.tail = (uint32_t)self->long_keys.size;
            buffer_append(&self->long_keys, record, RECORD_HEAD_BYTES + record_key_size(record));
            TRY(buffer_status(&self->long_keys, err));
        }
        *slot = made;
        if (added)
            buffer_append(added, &i, sizeof i);
        if (++self->count > most_keys(self->mask))
            TRY(grow(self, err));
    }
    return added ? buffer_status(added, err) : STATUS_OK;
}

status key_table_add(key_table *self, const records *keys, lookup *found, buffer *added,
                     error *err) {
    if (!found->absent_count)
        return STATUS_OK;
    pthread_rwlock_wrlock(&self->lock);
    status result = add_all(self, keys, found, added, err);
    pthread_rwlock_unlock(&self->lock);
    return result;
}
