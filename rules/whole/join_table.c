#include "rules/whole/join_table.h"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/memory.h"

enum {
    SLOTS_PER_RECORD = 2,
    /* So many keys are on their way from memory at once. */
    AT_ONCE = 128,
};

size_t join_table_size_bytes(const join_table *self, const records *more) {
    return self->bytes.size + more->bytes.size +
           (self->count + more->count) * SLOTS_PER_RECORD * sizeof *self->slots;
}

status join_table_add(join_table *self, const records *more, error *err) {
    size_t size = self->bytes.size + more->bytes.size;
    size_t spare_bytes = SMALLER(size, LARGE_PAGE_BYTES - size % LARGE_PAGE_BYTES);
    if (size > self->bytes.capacity && !buffer_reserve_large(&self->bytes, size + spare_bytes))
        return FAIL_MEMORY(err);
    buffer_append(&self->bytes, more->bytes.data, more->bytes.size);
    self->count += more->count;
    return STATUS_OK;
}

static ALWAYS_INLINE size_t first_slot(const join_table *self, uint64_t hash) {
    return (hash >> 32) * self->slot_count >> 32;
}

static ALWAYS_INLINE uint64_t start_search(const join_table *self, const char *record) {
    uint64_t hash =
        XXH3_64bits_withSeed(record + RECORD_HEAD_BYTES, record_key_size(record), self->seed);
    __builtin_prefetch(&self->slots[first_slot(self, hash)]);
    return hash;
}

/* The slot of the record's key, or an empty one. Without a record, the first that may be so. */
static ALWAYS_INLINE uint32_t *slot_for(const join_table *self, uint64_t hash, const char *record) {
    for (size_t at = first_slot(self, hash);; at = at + 1 < self->slot_count ? at + 1 : 0) {
        uint32_t slot = self->slots[at];
        if (slot == NO_RECORD ||
            ((slot ^ (uint32_t)hash) <= self->place_bits &&
             (!record || record_same_key(record, self->bytes.data + (slot & self->place_bits)))))
            return &self->slots[at];
    }
}

static ALWAYS_INLINE uint32_t place_in(const join_table *self, uint32_t slot) {
    return slot == NO_RECORD ? NO_RECORD : slot & self->place_bits;
}

/* Each record goes before the earlier ones of its key. Returns the place after these. */
static size_t insert_some(join_table *self, size_t first) {
    uint64_t hashes[AT_ONCE];
    size_t count = 0;
    for (size_t at = first; count < AT_ONCE && at < self->bytes.size;
         at += record_size(self->bytes.data + at))
        hashes[count++] = start_search(self, self->bytes.data + at);
    for (size_t i = 0; i < count; i++) {
        char *record = self->bytes.data + first;
        uint32_t *slot = slot_for(self, hashes[i], record);
        self->most_matches = LARGER(self->most_matches, *slot == NO_RECORD ? 1 : 2);
        self->most_matched_bytes = LARGER(self->most_matched_bytes, held_values_bytes(record));
        join_set_tag(record, place_in(self, *slot));
        *slot = ((uint32_t)hashes[i] & ~self->place_bits) | (uint32_t)first;
        first += record_size(record);
    }
    return first;
}

static void reverse_matches(join_table *self, uint32_t *slot) {
    size_t count = 0;
    size_t size = 0;
    uint32_t later = NO_RECORD;
    for (uint32_t at = place_in(self, *slot); at != NO_RECORD; count++) {
        char *record = self->bytes.data + at;
        uint32_t earlier = join_tag(record);
        join_set_tag(record, later);
        size += held_values_bytes(record);
        later = at;
        at = earlier;
    }
    *slot = (*slot & ~self->place_bits) | later;
    self->most_matches = LARGER(self->most_matches, count);
    self->most_matched_bytes = LARGER(self->most_matched_bytes, size);
}

__attribute__((flatten)) status join_table_index(join_table *self, error *err) {
    if (getentropy(&self->seed, sizeof self->seed) != 0)
        return FAIL_SYSTEM(err, "cannot seed a hash");
    self->slot_count = self->count * SLOTS_PER_RECORD + KIB;
    self->place_bits = UINT32_MAX >> __builtin_clz((uint32_t)self->bytes.size | 1);
    if (!buffer_reserve(&self->bytes, 0) ||
        !(self->slots = memory_new_large(self->slot_count * sizeof *self->slots)))
        return FAIL_MEMORY(err);
    memset(self->slots, 0xFF, self->slot_count * sizeof *self->slots);
    for (size_t at = 0; at < self->bytes.size;)
        at = insert_some(self, at);
    for (size_t i = 0; self->most_matches > 1 && i < self->slot_count; i++)
        reverse_matches(self, &self->slots[i]);
    return STATUS_OK;
}

__attribute__((flatten)) status join_table_find(const join_table *self, const records *keys,
                                                buffer *places, error *err) {
    if (!buffer_resize(places, keys->count * sizeof(uint32_t)))
        return FAIL_MEMORY(err);
    const join_table table = *self;
    for (size_t first = 0; first < keys->count; first += AT_ONCE) {
        uint32_t *found = (uint32_t *)places->data + first;
        size_t count = SMALLER(keys->count - first, AT_ONCE);
        uint64_t hashes[AT_ONCE];
        for (size_t i = 0; i < count; i++)
            hashes[i] = start_search(&table, records_at(keys, first + i));
        for (size_t i = 0; i < count; i++) {
            uint32_t slot = *slot_for(&table, hashes[i], NULL);
            const char *likely =
                table.bytes.data + (slot == NO_RECORD ? 0 : slot & table.place_bits);
            __builtin_prefetch(likely);
            __builtin_prefetch(likely + BUFFER_PADDING - 1);
        }
        for (size_t i = 0; i < count; i++)
            found[i] = place_in(&table, *slot_for(&table, hashes[i], records_at(keys, first + i)));
    }
    return STATUS_OK;
}

void join_table_drop_index(join_table *self) {
    for (size_t at = 0; self->slots && at < self->bytes.size;
         at += record_size(self->bytes.data + at))
        join_set_tag(self->bytes.data + at, NO_RECORD);
    memory_free(self->slots);
    self->slots = NULL;
}

void join_table_release(join_table *self) {
    buffer_release(&self->bytes);
    memory_free(self->slots);
    *self = (join_table){0};
}
