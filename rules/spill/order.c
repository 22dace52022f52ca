/* A radix sort from the most significant end, on eight bytes of the keys at a time. Each digit is
 * fitted to the span of the words at hand, so bytes that all keys share cost next to nothing. */
#include "rules/spill/order.h"

enum {
    MOST_DIGIT_BITS = 13,
    FEW = 24,
    AHEAD = 16,
};

typedef struct entry {
    uint64_t word;
    uint32_t start;
    uint32_t key_size;
} entry;

_Static_assert(2 * sizeof(entry) == ORDER_BYTES, "an entry and its spare");

/* Entries whose keys agree before `depth`, and whose words are the bytes from there. */
typedef struct range {
    uint32_t first;
    uint32_t count;
    uint32_t depth;
} range;

typedef struct sorting {
    const char *bytes;
    entry *entries;
    entry *spare;
    buffer *ranges; /* those that wait; recursion could go as deep as a key is long */
} sorting;

static ALWAYS_INLINE uint64_t word_at(const char *bytes, const entry *of, size_t depth) {
    if (depth >= of->key_size)
        return 0;
    size_t left = of->key_size - depth;
    uint64_t word = __builtin_bswap64(load_64(bytes + of->start + RECORD_HEAD_BYTES + depth));
    return left >= 8 ? word : word & ~(UINT64_MAX >> 8 * left);
}

static void load_words(const sorting *self, range part) {
    entry *entries = self->entries + part.first;
    for (size_t i = 0; i < part.count; i++)
        entries[i].word = word_at(self->bytes, &entries[i], part.depth);
}

static ALWAYS_INLINE bool comes_before(const char *bytes, entry a, const entry *b, size_t depth) {
    if (LIKELY(a.word != b->word))
        return a.word < b->word;
    for (depth += 8; depth < a.key_size; depth += 8) {
        uint64_t mine = word_at(bytes, &a, depth);
        uint64_t other = word_at(bytes, b, depth);
        if (mine != other)
            return mine < other;
    }
    return false;
}

/* Quick if no entry has far to go. */
static void insert_each(const char *bytes, const entry *from, entry *to, size_t count,
                        size_t depth) {
    for (size_t i = 0; i < count; i++) {
        entry moved = from[i];
        size_t at = i;
        for (; at && comes_before(bytes, moved, &to[at - 1], depth); at--)
            to[at] = to[at - 1];
        to[at] = moved;
    }
}

static void distribute(const sorting *self, range part, uint64_t least, uint64_t span) {
    entry *entries = self->entries + part.first;
    entry *spare = self->spare + part.first;
    int bits = SMALLER(MOST_DIGIT_BITS, 33 - __builtin_clz(part.count));
    int shift = LARGER(64 - __builtin_clzll(span) - bits, 0);
    size_t bucket_count = (size_t)(span >> shift) + 1;
    uint32_t ends[1 << MOST_DIGIT_BITS];
    memset(ends, 0, bucket_count * sizeof *ends);
    for (size_t i = 0; i < part.count; i++)
        ends[(entries[i].word - least) >> shift]++;
    uint32_t largest = 0;
    for (uint32_t i = 0, total = 0; i < bucket_count; i++) {
        uint32_t count = ends[i];
        largest = LARGER(largest, count);
        ends[i] = total;
        total += count;
    }
    for (size_t i = 0; i < part.count; i++)
        spare[ends[(entries[i].word - least) >> shift]++] = entries[i];
    /* Small buckets in a row are finished together, on their way back. */
    uint32_t done = 0;
    for (uint32_t i = 0, first = 0; largest > FEW && i < bucket_count; first = ends[i++]) {
        uint32_t count = ends[i] - first;
        if (count <= FEW)
            continue;
        insert_each(self->bytes, spare + done, entries + done, first - done, part.depth);
        memcpy(entries + first, spare + first, count * sizeof *entries);
        buffer_append(self->ranges, &(range){part.first + first, count, part.depth}, sizeof part);
        done = ends[i];
    }
    insert_each(self->bytes, spare + done, entries + done, part.count - done, part.depth);
}

static void sort_range(const sorting *self, range part) {
    entry *entries = self->entries + part.first;
    for (;;) {
        uint64_t least = UINT64_MAX;
        uint64_t most = 0;
        for (size_t i = 0; i < part.count; i++) {
            least = SMALLER(least, entries[i].word);
            most = LARGER(most, entries[i].word);
        }
        bool goes_on = entries[0].key_size > part.depth + 8;
        uint32_t shared_bytes = least == most ? 8 : (uint32_t)__builtin_clzll(least ^ most) / 8;
        if (least == most && !goes_on)
            return;
        /* New words are worth their loads if the old ones would leave many ties. */
        if (!goes_on || shared_bytes < 4) {
            distribute(self, part, least, most - least);
            return;
        }
        part.depth += shared_bytes;
        load_words(self, part);
    }
}

status order_records(order *self, const buffer *bytes, size_t count, bool is_sorted, error *err) {
    if (!buffer_resize(&self->spare, count * sizeof(entry)) ||
        !buffer_resize(&self->entries, is_sorted ? 0 : count * sizeof(entry)))
        return FAIL_MEMORY(err);
    const sorting with = {bytes->data, (entry *)self->entries.data, (entry *)self->spare.data,
                          &self->ranges};
    const char **sorted = self->records = (const char **)self->spare.data;
    self->count = count;
    size_t longest_bytes = 0;
    for (size_t i = 0, at = 0, size; i < count; i++, at += size) {
        size = record_size(with.bytes + at);
        longest_bytes = LARGER(longest_bytes, size);
        if (is_sorted) {
            sorted[i] = with.bytes + at;
            continue;
        }
        entry made = {0, (uint32_t)at, (uint32_t)record_key_size(with.bytes + at)};
        made.word = word_at(with.bytes, &made, 0);
        with.entries[i] = made;
    }
    self->longest_bytes = longest_bytes;
    if (is_sorted || !count)
        return STATUS_OK;
    sort_range(&with, (range){0, (uint32_t)count, 0});
    while (self->ranges.size) {
        self->ranges.size -= sizeof(range);
        sort_range(&with, *(const range *)(self->ranges.data + self->ranges.size));
    }
    for (size_t i = 0; i < count; i++)
        sorted[i] = with.bytes + with.entries[i].start;
    return buffer_status(&self->ranges, err);
}

status order_copy(const order *self, size_t *next, buffer *to, size_t enough_bytes, error *err) {
    const char *const *sorted = self->records;
    size_t count = self->count;
    if (!buffer_reserve(to, 0))
        return FAIL_MEMORY(err);
    char *cursor = to->data + to->size;
    size_t i = *next;
    for (; i < count && (size_t)(cursor - to->data) < enough_bytes; i++) {
        if (i + AHEAD < count) {
            __builtin_prefetch(sorted[i + AHEAD]);
            __builtin_prefetch(sorted[i + AHEAD] + 64);
        }
        size_t size = record_size(sorted[i]);
        if (!(cursor = buffer_room(to, cursor, size)))
            return FAIL_MEMORY(err);
        cursor = copy_padded(cursor, sorted[i], size);
    }
    to->size = (size_t)(cursor - to->data);
    *next = i;
    return STATUS_OK;
}

void order_release(order *self) {
    buffer_release(&self->entries);
    buffer_release(&self->spare);
    buffer_release(&self->ranges);
}
