/* A radix sort from the most significant end, on eight bytes of the keys at a time. Each digit is
 * fitted to the span of the words at hand, so bytes that all keys share cost next to nothing. */
#include "rules/spill/order.h"

enum {
    DIGIT_BITS = 11,
    FEW = 16,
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

static void insert_each(const char *bytes, entry *entries, size_t count, size_t depth) {
    for (size_t i = 1; i < count; i++) {
        entry moved = entries[i];
        size_t at = i;
        for (; at && comes_before(bytes, moved, &entries[at - 1], depth); at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

/* What the words of a range have in common. */
typedef struct spread {
    uint64_t least;
    uint64_t most;
    bool goes_on; /* some key is longer than its word */
} spread;

static ALWAYS_INLINE spread find_spread(const sorting *self, range part, bool loads) {
    entry *entries = self->entries + part.first;
    spread found = {UINT64_MAX};
    uint32_t longest = 0;
    for (size_t i = 0; i < part.count; i++) {
        if (loads)
            entries[i].word = word_at(self->bytes, &entries[i], part.depth);
        found.least = SMALLER(found.least, entries[i].word);
        found.most = LARGER(found.most, entries[i].word);
        longest = LARGER(longest, entries[i].key_size);
    }
    found.goes_on = longest > part.depth + 8;
    return found;
}

static void counts_to_starts(uint32_t *counts, size_t count) {
    for (uint32_t i = 0, total = 0; i < count; i++) {
        uint32_t own = counts[i];
        counts[i] = total;
        total += own;
    }
}

/* Sorts by the `bits` of each word's distance from `least` that lie above `shift`, in two digits.
 */
static void sort_by_digits(entry *entries, entry *spare, size_t count, uint64_t least, int shift,
                           int bits) {
    uint32_t low[1 << DIGIT_BITS];
    uint32_t high[1 << DIGIT_BITS];
    int low_width = (bits + 1) / 2;
    uint32_t mask = (1U << low_width) - 1;
    memset(low, 0, sizeof *low << low_width);
    memset(high, 0, sizeof *high << (bits - low_width));
    for (size_t i = 0; i < count; i++) {
        uint64_t digits = (entries[i].word - least) >> shift;
        low[digits & mask]++;
        high[digits >> low_width]++;
    }
    counts_to_starts(low, (size_t)1 << low_width);
    counts_to_starts(high, (size_t)1 << (bits - low_width));
    for (size_t i = 0; i < count; i++)
        spare[low[(entries[i].word - least) >> shift & mask]++] = entries[i];
    for (size_t i = 0; i < count; i++)
        entries[high[(spare[i].word - least) >> shift >> low_width]++] = spare[i];
}

/* Finds where the digits have left entries that may be out of order, and sorts those or lists them.
 */
static void settle_ties(const sorting *self, range part, spread words, int shift) {
    entry *entries = self->entries + part.first;
    for (uint32_t i = 1; i < part.count; i++) {
        uint64_t word = entries[i].word;
        if (LIKELY(words.goes_on ? word > entries[i - 1].word : word >= entries[i - 1].word))
            continue;
        uint64_t digits = (word - words.least) >> shift;
        uint32_t first = i - 1;
        while (first && (entries[first - 1].word - words.least) >> shift == digits)
            first--;
        while (i < part.count && (entries[i].word - words.least) >> shift == digits)
            i++;
        if (i - first <= FEW)
            insert_each(self->bytes, entries + first, i - first, part.depth);
        else
            buffer_append(self->ranges, &(range){part.first + first, i - first, part.depth},
                          sizeof part);
    }
}

static void sort_range(const sorting *self, range part, spread words) {
    /* New words are worth their loads if the old ones would leave many ties. */
    while (words.goes_on && (words.least ^ words.most) <= UINT32_MAX) {
        uint64_t differing = words.least ^ words.most;
        part.depth += differing ? (uint32_t)__builtin_clzll(differing) / 8 : 8;
        words = find_spread(self, part, true);
    }
    if (words.least == words.most)
        return;
    int span_bits = 64 - __builtin_clzll(words.most - words.least);
    int count_bits = 32 - __builtin_clz(part.count);
    int bits = SMALLER(span_bits, SMALLER(2 * DIGIT_BITS, 2 * count_bits - 2));
    sort_by_digits(self->entries + part.first, self->spare + part.first, part.count, words.least,
                   span_bits - bits, bits);
    if (bits < span_bits || words.goes_on)
        settle_ties(self, part, words, span_bits - bits);
}

/* Returns how many of their first eight bytes all keys share. */
static uint32_t list_entries(order *self, const char *bytes, entry *entries, size_t count) {
    uint64_t first = load_64(bytes + RECORD_HEAD_BYTES);
    uint64_t differing = 0;
    size_t longest_bytes = 0;
    for (size_t i = 0, at = 0, size; i < count; i++, at += size) {
        size = record_size(bytes + at);
        longest_bytes = LARGER(longest_bytes, size);
        differing |= load_64(bytes + at + RECORD_HEAD_BYTES) ^ first;
        entries[i] = (entry){0, (uint32_t)at, (uint32_t)record_key_size(bytes + at)};
    }
    self->longest_bytes = longest_bytes;
    return differing ? (uint32_t)__builtin_ctzll(differing) / 8 : 8;
}

status order_records(order *self, const buffer *bytes, size_t count, bool is_sorted, error *err) {
    if (!buffer_resize(&self->spare, count * sizeof(entry)) ||
        !buffer_resize(&self->entries, is_sorted ? 0 : count * sizeof(entry)))
        return FAIL_MEMORY(err);
    const sorting with = {bytes->data, (entry *)self->entries.data, (entry *)self->spare.data,
                          &self->ranges};
    const char **sorted = self->records = (const char **)self->spare.data;
    self->count = count;
    for (size_t i = 0, at = 0; is_sorted && i < count; at += record_size(sorted[i++]))
        sorted[i] = with.bytes + at;
    if (is_sorted || !count)
        return STATUS_OK;
    range part = {0, (uint32_t)count, list_entries(self, with.bytes, with.entries, count)};
    sort_range(&with, part, find_spread(&with, part, true));
    while (self->ranges.size) {
        self->ranges.size -= sizeof part;
        memcpy(&part, self->ranges.data + self->ranges.size, sizeof part);
        sort_range(&with, part, find_spread(&with, part, false));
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
