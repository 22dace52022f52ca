#include "core/names.h"

#include "core/memory.h"

struct name_slot {
    const char *name;
    size_t size;
    size_t position;
};

uint64_t name_hash(const char *name, size_t size, const void *table) {
    uint64_t hash = (uintptr_t)table;
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ (unsigned char)name[i]) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
    }
    return hash;
}

static struct name_slot *slot_for(const name_index *index, const char *name, size_t size) {
    for (uint64_t hash = name_hash(name, size, index->slots);; hash++) {
        struct name_slot *slot = &index->slots[hash & (index->capacity - 1)];
        if (!slot->name || (slot->size == size && !memcmp(slot->name, name, size)))
            return slot;
    }
}

bool name_index_add(name_index *index, const char *name, size_t size, size_t position) {
    if (index->count >= index->capacity / 2) {
        name_index grown = {.capacity = LARGER(index->capacity * 2, 8), .count = index->count};
        grown.slots = memory_new(grown.capacity, sizeof *grown.slots);
        if (!grown.slots)
            return false;
        for (size_t i = 0; i < index->capacity; i++) {
            const struct name_slot *old = &index->slots[i];
            if (old->name)
                *slot_for(&grown, old->name, old->size) = *old;
        }
        memory_free(index->slots);
        *index = grown;
    }
    *slot_for(index, name, size) = (struct name_slot){name, size, position};
    index->count++;
    return true;
}

size_t name_index_find(const name_index *index, const char *name, size_t size) {
    if (!index->count)
        return NAME_ABSENT;
    const struct name_slot *slot = slot_for(index, name, size);
    return slot->name ? slot->position : NAME_ABSENT;
}

void name_index_release(name_index *index) {
    memory_free(index->slots);
    *index = (name_index){0};
}

size_t name_distance(const char *a, const char *b) {
    enum {
        LONGEST = 48
    };
    size_t a_size = strnlen(a, LONGEST);
    size_t b_size = strnlen(b, LONGEST);
    unsigned char cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            int best = (int)LARGER(i, j);
            if (i && j) {
                int changed = cost[i - 1][j - 1] + (ascii_lower(a[i - 1]) != ascii_lower(b[j - 1]));
                best = SMALLER(changed, SMALLER(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = SMALLER(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_size][b_size];
}

bool has_word(const char *words, const char *word, size_t size) {
    while (words && *words) {
        size_t length = strcspn(words, " ");
        size_t same = 0;
        while (length == size && same < size && words[same] == ascii_lower(word[same]))
            same++;
        if (same == length)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}
