/* A radix sort from the most significant end, on eight bytes of the keys at a time. The digits are
 * fitted to the words at hand, so bits that all keys share cost next to nothing. */
#include "rules/spill/order.h"

enum {
    DIGIT_BITS = 11,
    LONE_DIGIT_BITS = 13,
    FEW = 16,
    WORTH_RANKING = 512,
    AHEAD = 16,
};

typedef struct entry {
    uint64_t word;
    uint32_t start;
    uint32_t digits; /* a larger word never has smaller ones */
} entry;

_Static_assert(2 * sizeof(entry) == ORDER_BYTES, "an entry and its spare");

/* Entries whose keys agree before `depth`, and whose words are the bytes from there. */
typedef struct range {
    uint32_t first;
    uint32_t count;
    uint32_t depth;
    bool goes_on; /* some key may be longer than its word */
} range;

typedef struct sorting {
    const char *bytes;
    entry *entries;
    entry *spare;
    buffer *ranges; /* those that wait; recursion could go as deep as a key is long */
} sorting;

static ALWAYS_INLINE uint64_t word_at(const char *record, size_t depth) {
    size_t size = record_key_size(record);
    if (UNLIKELY(depth >= size))
        return 0;
    uint64_t word = __builtin_bswap64(load_64(record + RECORD_HEAD_BYTES + depth));
    return word & UINT64_MAX << 8 * (8 - SMALLER(size - depth, 8));
}

static void insert_each(const char *bytes, entry *entries, size_t count, bool goes_on) {
    for (size_t i = 1; i < count; i++) {
        entry moved = entries[i];
        entry *at = entries + i;
        for (; at > entries && (moved.word < at[-1].word ||
                                (goes_on && moved.word == at[-1].word &&
                                 record_compare(bytes + moved.start, bytes + at[-1].start) < 0));
             at--)
            *at = at[-1];
        *at = moved;
    }
}

/* What the words of a range have in common. */
typedef struct spread {
    uint64_t least;
    uint64_t most;
    uint64_t varying; /* the bits that are not the same in all */
} spread;

static ALWAYS_INLINE spread find_spread(const sorting *self, range *part, bool loads) {
    entry *entries = self->entries + part->first;
    const char *bytes = self->bytes;
    spread found = {UINT64_MAX};
    uint64_t shared = UINT64_MAX;
    size_t longest = 0;
    for (size_t i = 0, count = part->count, depth = part->depth; i < count; i++) {
        if (loads) {
            entries[i].word = word_at(bytes + entries[i].start, depth);
            longest = LARGER(longest, record_key_size(bytes + entries[i].start));
        }
        uint64_t word = entries[i].word;
        found.least = SMALLER(found.least, word);
        found.most = LARGER(found.most, word);
        found.varying |= word;
        shared &= word;
    }
    found.varying ^= shared;
    if (loads)
        part->goes_on = longest > part->depth + 8;
    return found;
}

static int width_of(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

/* By the top bits of the first three bytes from where the words differ. */
static bool looks_like_text(uint64_t varying) {
    return !(varying << __builtin_clzll(varying) / 8 * 8 & 0x8080800000000000);
}

/* Text has few of the 256 values in each byte, so their ranks tell more than as many bits in a row.
 * The digits stay below `most`, and the result is their bound. */
static uint32_t set_ranks(entry *entries, size_t count, uint32_t most, bool *is_whole) {
    uint8_t ranks[8][256] = {0};
    uint32_t bases[8];
    for (size_t i = 0; i < count; i++) {
        uint64_t word = entries[i].word;
#pragma GCC unroll 8
        for (int place = 0; place < 8; place++)
            ranks[place][word >> 8 * place & 0xFF] = 1;
    }
    uint32_t bound = 1;
    *is_whole = true;
    for (int place = 7; place >= 0; place--) {
        uint32_t distinct = 0;
        for (int byte = 0; byte < 256; byte++)
            distinct += ranks[place][byte];
        bases[place] = SMALLER(distinct, most / bound);
        bound *= bases[place];
        *is_whole &= bases[place] == distinct;
        /* Neighbours share a rank where the digits run out. */
        uint32_t step = (bases[place] << 16) / distinct;
        for (uint32_t byte = 0, rank = 0; byte < 256; byte++) {
            uint32_t is_there = ranks[place][byte];
            ranks[place][byte] = (uint8_t)(rank * step >> 16);
            rank += is_there;
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t word = entries[i].word;
        uint32_t digits = 0;
#pragma GCC unroll 8
        for (int place = 7; place >= 0; place--)
            digits = digits * bases[place] + ranks[place][word >> 8 * place & 0xFF];
        entries[i].digits = digits;
    }
    return bound;
}

/* Returns how many bits the digits have. `is_whole` tells that they order the words fully. */
static int set_digits(entry *entries, size_t count, spread words, bool *is_whole) {
    int span_bits = width_of(words.most - words.least);
    int needed_bits = span_bits - __builtin_ctzll(words.varying);
    int bits = SMALLER(needed_bits, SMALLER(2 * DIGIT_BITS, 2 * width_of(count / 2)));
    int shift = span_bits - bits;
    *is_whole = bits == needed_bits;
    if (!*is_whole && count >= WORTH_RANKING && looks_like_text(words.varying))
        return width_of(set_ranks(entries, count, 1U << bits, is_whole) - 1);
    for (size_t i = 0; i < count; i++)
        entries[i].digits = (uint32_t)((entries[i].word - words.least) >> shift);
    return bits;
}

static void counts_to_starts(uint32_t *counts, size_t count) {
    for (uint32_t i = 0, total = 0; i < count; i++) {
        uint32_t own = counts[i];
        counts[i] = total;
        total += own;
    }
}

static void sort_by_one_digit(entry *entries, entry *spare, size_t count, int bits) {
    uint32_t starts[1 << LONE_DIGIT_BITS];
    memset(starts, 0, sizeof *starts << bits);
    for (size_t i = 0; i < count; i++) {
        spare[i] = entries[i];
        starts[entries[i].digits]++;
    }
    counts_to_starts(starts, (size_t)1 << bits);
    for (size_t i = 0; i < count; i++)
        entries[starts[spare[i].digits]++] = spare[i];
}

static void sort_by_two_digits(entry *entries, entry *spare, size_t count, int bits) {
    uint32_t low[1 << DIGIT_BITS];
    uint32_t high[1 << DIGIT_BITS];
    int low_width = (bits + 1) / 2;
    uint32_t mask = (1U << low_width) - 1;
    memset(low, 0, sizeof *low << low_width);
    memset(high, 0, sizeof *high << (bits - low_width));
    for (size_t i = 0; i < count; i++) {
        uint32_t digits = entries[i].digits;
        low[digits & mask]++;
        high[digits >> low_width]++;
    }
    counts_to_starts(low, (size_t)1 << low_width);
    counts_to_starts(high, (size_t)1 << (bits - low_width));
    for (size_t i = 0; i < count; i++) {
        entry moved = entries[i];
        spare[low[moved.digits & mask]++] = moved;
    }
    for (size_t i = 0; i < count; i++) {
        entry moved = spare[i];
        entries[high[moved.digits >> low_width]++] = moved;
    }
}

/* Finds where the digits have left entries that may be out of order, and sorts those or lists them.
 */
static void settle_ties(const sorting *self, range part) {
    entry *entries = self->entries + part.first;
    for (uint32_t i = 1; i < part.count; i++) {
        uint64_t word = entries[i].word;
        if (LIKELY(part.goes_on ? word > entries[i - 1].word : word >= entries[i - 1].word))
            continue;
        uint32_t digits = entries[i].digits;
        uint32_t first = i - 1;
        while (first && entries[first - 1].digits == digits)
            first--;
        while (i < part.count && entries[i].digits == digits)
            i++;
        if (i - first <= FEW)
            insert_each(self->bytes, entries + first, i - first, part.goes_on);
        else
            buffer_append(self->ranges,
                          &(range){part.first + first, i - first, part.depth, part.goes_on},
                          sizeof part);
    }
}

static void sort_range(const sorting *self, range part, bool loads) {
    spread words = loads ? find_spread(self, &part, true) : find_spread(self, &part, false);
    /* New words are worth their loads if the old ones would leave many ties. */
    while (part.goes_on && words.varying <= UINT32_MAX) {
        part.depth += (uint32_t)(64 - width_of(words.varying)) / 8;
        words = find_spread(self, &part, true);
    }
    if (!words.varying)
        return;
    bool is_whole = false;
    int bits = set_digits(self->entries + part.first, part.count, words, &is_whole);
    bool is_narrow = bits <= SMALLER(LONE_DIGIT_BITS, width_of(part.count) + 1);
    (is_narrow ? sort_by_one_digit : sort_by_two_digits)(
        self->entries + part.first, self->spare + part.first, part.count, bits);
    if (!is_whole || part.goes_on)
        settle_ties(self, part);
}

static void sort_all(const sorting *self, range part, bool loads) {
    sort_range(self, part, loads);
    while (self->ranges->size) {
        self->ranges->size -= sizeof part;
        memcpy(&part, self->ranges->data + self->ranges->size, sizeof part);
        sort_range(self, part, false);
    }
}

/* Returns how many of their first eight bytes all keys share. */
static uint32_t list_entries(order *self, const char *bytes, entry *entries, size_t count) {
    uint64_t first = load_64(bytes + RECORD_HEAD_BYTES);
    uint64_t differing = 0;
    size_t longest_bytes = 0;
    for (size_t i = 0, at = 0, size; i < count; i++, at += size) {
        __builtin_prefetch(bytes + at + KIB);
        size = record_size(bytes + at);
        longest_bytes = LARGER(longest_bytes, size);
        differing |= load_64(bytes + at + RECORD_HEAD_BYTES) ^ first;
        entries[i].start = (uint32_t)at;
    }
    self->longest_bytes = longest_bytes;
    return differing ? (uint32_t)__builtin_ctzll(differing) / 8 : 8;
}

status order_records(order *self, buffer *bytes, size_t count, bool is_sorted, error *err) {
    size_t gap = -bytes->size % sizeof(entry);
    if (!buffer_reserve(bytes, gap + count * ORDER_BYTES))
        return FAIL_MEMORY(err);
    entry *spare = (entry *)(bytes->data + bytes->size + gap);
    const sorting with = {bytes->data, spare + count, spare, &self->ranges};
    const char **sorted = self->records = (const char **)spare;
    self->count = count;
    for (size_t i = 0, at = 0; is_sorted && i < count; at += record_size(sorted[i++]))
        sorted[i] = with.bytes + at;
    if (is_sorted || !count)
        return STATUS_OK;
    sort_all(&with,
             (range){0, (uint32_t)count, list_entries(self, with.bytes, with.entries, count)},
             true);
    for (size_t i = 0; i < count; i++)
        sorted[i] = with.bytes + with.entries[i].start;
    return buffer_status(&self->ranges, err);
}

status order_indexes(order *self, buffer *room, const uint64_t *words, uint32_t *indexes,
                     size_t count, error *err) {
    if (!buffer_resize(room, count * ORDER_BYTES))
        return FAIL_MEMORY(err);
    entry *entries = (entry *)room->data;
    for (size_t i = 0; i < count; i++)
        entries[i] = (entry){words ? __builtin_bswap64(words[indexes[i]]) : indexes[i], indexes[i]};
    if (count <= FEW)
        insert_each(NULL, entries, count, false);
    else
        sort_all(&(sorting){NULL, entries, entries + count, &self->ranges},
                 (range){0, (uint32_t)count}, false);
    for (size_t i = 0; i < count; i++)
        indexes[i] = entries[i].start;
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
    buffer_release(&self->ranges);
}
