#include "rules/spill/key_table.h"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/memory.h"

enum {
    FIRST_SLOTS = 1024,
    /* Up to this many slots stay in a core's cache, so they may as well be sparse. */
    CACHED_SLOTS = 32768,
    AHEAD = 16,
};

/* A slot has a hash in its upper half and in its lower the place of an entry, which is never 0.
 * An entry has its number where a record has its size. */
static uint32_t slot_hash(uint64_t slot) {
    return (uint32_t)(slot >> 32);
}

static const char *slot_entry(const key_table *self, uint64_t slot) {
    return self->entries.data + (uint32_t)slot;
}

void lookup_release(lookup *self) {
    buffer_release(&self->hashes);
    buffer_release(&self->numbers);
}

status key_table_start(key_table *self, error *err) {
    key_table_release(self);
    *self = (key_table){.slots = memory_new(FIRST_SLOTS, sizeof(uint64_t)),
                        .mask = FIRST_SLOTS - 1,
                        .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    if (getentropy(&self->seed, sizeof self->seed) != 0)
        return FAIL_SYSTEM(err, "cannot seed a hash");
    return self->slots && buffer_resize(&self->entries, sizeof(uint64_t)) ? STATUS_OK
                                                                          : FAIL_MEMORY(err);
}

size_t key_table_size_bytes(const key_table *self) {
    return self->entries.size + (self->mask + 1) * sizeof(uint64_t);
}

void key_table_release(key_table *self) {
    buffer_release(&self->entries);
    memory_free(self->slots);
    *self = (key_table){0};
}

/* Short keys are filled up with zeros, since a branch on their size would be hard to foresee. */
static ALWAYS_INLINE uint32_t hash_key(const char *record, uint64_t seed) {
    static const char ones_then_zeros[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                             -1, -1, -1, -1, -1, -1, -1, -1};
    size_t size = record_key_size(record);
    const char *key = record + RECORD_HEAD_BYTES;
    if (size > 16)
        return (uint32_t)XXH3_64bits_withSeed(key, size, seed);
    const char *kept = ones_then_zeros + 16 - size;
    uint64_t filled[2] = {load_64(key) & load_64(kept), load_64(key + 8) & load_64(kept + 8)};
    return (uint32_t)XXH3_64bits_withSeed(filled, sizeof filled, seed);
}

static ALWAYS_INLINE uint64_t *slot_for(const key_table *self, const char *record, uint32_t hash) {
    for (size_t at = hash;; at++) {
        uint64_t *slot = &self->slots[at & self->mask];
        if (!*slot ||
            (slot_hash(*slot) == hash && record_same_key(record, slot_entry(self, *slot))))
            return slot;
    }
}

static ALWAYS_INLINE size_t find_all(const key_table table, const records keys,
                                     const uint32_t *hashes, uint32_t *numbers, bool fetches) {
    size_t absent_count = 0;
    for (size_t i = 0; i < keys.count; i++) {
        if (fetches && i + 2 * (size_t)AHEAD < keys.count) {
            __builtin_prefetch(&table.slots[hashes[i + 2 * (size_t)AHEAD] & table.mask]);
            __builtin_prefetch(slot_entry(&table, table.slots[hashes[i + AHEAD] & table.mask]));
        }
        uint64_t slot = *slot_for(&table, records_at(&keys, i), hashes[i]);
        numbers[i] = slot ? load_32(slot_entry(&table, slot)) : KEY_ABSENT;
        absent_count += numbers[i] == KEY_ABSENT;
    }
    return absent_count;
}

__attribute__((flatten)) status key_table_find(key_table *self, const records *keys, lookup *out,
                                               error *err) {
    if (!buffer_resize(&out->hashes, keys->count * sizeof(uint32_t)) ||
        !buffer_resize(&out->numbers, keys->count * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    uint32_t *hashes = (uint32_t *)out->hashes.data;
    const records list = *keys;
    uint64_t seed = self->seed;
    for (size_t i = 0; i < list.count; i++)
        hashes[i] = hash_key(records_at(&list, i), seed);
    pthread_rwlock_rdlock(&self->lock);
    const key_table view = {seed, self->entries, self->slots, self->mask};
    out->absent_count = self->mask < CACHED_SLOTS
                            ? find_all(view, list, hashes, lookup_numbers(out), false)
                            : find_all(view, list, hashes, lookup_numbers(out), true);
    pthread_rwlock_unlock(&self->lock);
    return STATUS_OK;
}

static bool grow(key_table *self) {
    size_t mask = self->mask * 2 + 1;
    uint64_t *slots = memory_new(mask + 1, sizeof *slots);
    if (!slots)
        return false;
    for (const uint64_t *old = self->slots; old <= self->slots + self->mask; old++) {
        if (!*old)
            continue;
        size_t at = slot_hash(*old);
        while (slots[at & mask])
            at++;
        slots[at & mask] = *old;
    }
    memory_free(self->slots);
    self->slots = slots;
    self->mask = mask;
    return true;
}

static bool add_entry(key_table *self, const char *record, uint32_t hash, uint64_t *slot) {
    size_t key_size = record_key_size(record);
    size_t size = RECORD_HEAD_BYTES + key_size;
    size_t place = self->entries.size;
    if (place + size > UINT32_MAX || !buffer_resize(&self->entries, place + size))
        return false;
    char *to = self->entries.data + place;
    copy_padded(to, record, size);
    record_set_sizes(to, self->count, key_size);
    *slot = (uint64_t)hash << 32 | place;
    self->count++;
    return true;
}

static bool add_all(key_table *self, const records *keys, lookup *found, buffer *added) {
    const uint32_t *hashes = (const uint32_t *)found->hashes.data;
    uint32_t *numbers = lookup_numbers(found);
    for (uint32_t i = 0; i < keys->count; i++) {
        if (numbers[i] != KEY_ABSENT)
            continue;
        if (self->count > self->mask / (self->mask < CACHED_SLOTS ? 8 : 2) && !grow(self))
            return false;
        if (i + AHEAD < keys->count)
            __builtin_prefetch(&self->slots[hashes[i + AHEAD] & self->mask]);
        uint64_t *slot = slot_for(self, records_at(keys, i), hashes[i]);
        if (!*slot && added)
            buffer_append(added, &i, sizeof i);
        if (!*slot && !add_entry(self, records_at(keys, i), hashes[i], slot))
            return false;
        numbers[i] = load_32(slot_entry(self, *slot));
    }
    return !added || !added->failed;
}

status key_table_add(key_table *self, const records *keys, lookup *found, buffer *added,
                     error *err) {
    if (!found->absent_count)
        return STATUS_OK;
    pthread_rwlock_wrlock(&self->lock);
    bool done = add_all(self, keys, found, added);
    pthread_rwlock_unlock(&self->lock);
    return done ? STATUS_OK : FAIL_MEMORY(err);
}
