#include "converters/readstat/sas_pages.h"

enum {
    PAGE_HAS_MARKS = 0x80,
    PAGE_DATA = 0x100,
    PAGE_KINDS = 0xF00,
    PAGE_OF_OFFSETS = 0x9000
};
enum {
    PART_PLAIN = 0,
    PART_SKIPPED = 1,
    PART_DELETED_ROW = 5
};

static uint64_t number_at(const sas_pages *self, const char *at, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, at, size);
    return self->big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

status sas_pages_open(sas_pages *self, const job *owner, input *file, error *err) {
    char header[208];
    TRY(input_read_exactly(file, 0, header, sizeof header, err));
    self->word_bytes = header[32] == '3' ? 8 : 4;
    self->big_endian = !header[37];
    const char *sizes = header + (header[35] == '3' ? 200 : 196);
    self->header_bytes = number_at(self, sizes, 4);
    self->page_bytes = number_at(self, sizes + 4, 4);
    if (self->page_bytes < KIB ||
        self->page_bytes > SMALLER(file->size_bytes, job_record_limit_bytes(owner)))
        return FAIL(err, STATUS_DATA,
                    "it is cut short, or no SAS data set: its pages would have %zu bytes",
                    self->page_bytes);
    return STATUS_OK;
}

/* A pointer has a part's offset and size, and then a byte that says how it is stored. */
static void inspect_part(sas_pages *self, const char *page, char *pointer) {
    size_t word = self->word_bytes;
    uint64_t offset = number_at(self, pointer, word);
    uint64_t size = number_at(self, pointer + word, word);
    char *storage = pointer + 2 * word;
    if (*storage == PART_DELETED_ROW) {
        *storage = PART_SKIPPED;
        self->hidden_count++;
    }
    bool may_tell_size = !self->row_bytes && *storage == PART_PLAIN && size >= 6 * word &&
                         offset <= self->page_bytes - 6 * word;
    if (may_tell_size &&
        (load_32(page + offset) == 0xF7F7F7F7 || load_32(page + offset + word - 4) == 0xF7F7F7F7))
        self->row_bytes = (uint32_t)number_at(self, page + offset + 5 * word, word);
}

status sas_pages_inspect(sas_pages *self, char *page, error *err) {
    size_t word = self->word_bytes;
    uint64_t type = number_at(self, page + 4 * word, 2);
    size_t block_count = number_at(self, page + 4 * word + 2, 2);
    size_t part_count =
        (type & PAGE_KINDS) == PAGE_DATA ? 0 : number_at(self, page + 4 * word + 4, 2);
    size_t start = 4 * word + 8;
    size_t end = start + part_count * 3 * word;
    self->hidden_count = self->mark_count = 0;
    if (type & PAGE_OF_OFFSETS)
        return STATUS_OK;
    if (end > self->page_bytes)
        return FAIL(err, STATUS_DATA, "a page is damaged");
    for (size_t at = start; at < end; at += 3 * word)
        inspect_part(self, page, page + at);
    if (!(type & PAGE_HAS_MARKS) || !(type & PAGE_KINDS) || block_count <= part_count)
        return STATUS_OK;
    /* The marks follow the rows, after a gap whose size the page gives. */
    size_t row_count = block_count - part_count;
    uint128 marks = (uint128)number_at(self, page + 3 * word, word) + end + end % 8 +
                    (uint128)row_count * self->row_bytes;
    if (!self->row_bytes || marks + (row_count + 7) / 8 > self->page_bytes)
        return FAIL(err, STATUS_DATA, "the marks of a page's deleted rows are damaged");
    self->marks = page + (size_t)marks;
    self->mark_count = row_count;
    return STATUS_OK;
}
