/* The records around the members of an archive that is written. */
#include <sys/stat.h>
#include <time.h>

#include "converters/archive/deflate.h"
#include "converters/archive/zip.h"
#include "core/utf8.h"

#define COPY_BYTES (256 * KIB)

enum {
    VERSION_DEFLATE = 20,
    VERSION_LARGE = 45,
    MADE_ON_UNIX = 3 << 8
};

status zip_copy(const job *owner, const zip_directory *from, uint64_t start, uint64_t end,
                output *to, error *err) {
    buffer *bytes = &(buffer){0};
    status result =
        start == end || buffer_reserve(bytes, COPY_BYTES) ? STATUS_OK : FAIL_MEMORY(err);
    for (; !result && start < end; start += bytes->size) {
        bytes->size = (size_t)SMALLER(end - start, COPY_BYTES);
        result = job_check(owner, err);
        if (!result)
            result = input_read_exactly(from->archive, start, bytes->data, bytes->size, err);
        if (!result)
            result = output_write_buffer(to, bytes, err);
    }
    buffer_release(bytes);
    return result;
}

static zip_facts new_facts(const char *name) {
    bool is_utf8 = utf8_valid_size(name, strlen(name), SIMD_PORTABLE) == strlen(name);
    struct tm now;
    gmtime_r(&(time_t){time(NULL)}, &now);
    return (zip_facts){
        VERSION_DEFLATE,
        ZIP_HAS_DESCRIPTOR | (is_utf8 ? ZIP_UTF8 : 0),
        ZIP_DEFLATED,
        .time = (uint16_t)(now.tm_hour << 11 | now.tm_min << 5 | now.tm_sec / 2),
        .date = (uint16_t)(LARGER(now.tm_year - 80, 0) << 9 | (now.tm_mon + 1) << 5 | now.tm_mday),
        .name_bytes = (uint16_t)strlen(name)};
}

status zip_begin_member(zip_new_member *self, const char *name, output *to, error *err) {
    *self = (zip_new_member){name, new_facts(name), to->written_bytes};
    TRY(output_write(to, &(zip_local){ZIP_LOCAL_MARK, self->facts}, sizeof(zip_local), err));
    return output_write(to, name, self->facts.name_bytes, err);
}

/* What follows the member's bytes, and the member's entry in the directory. */
static void describe_member(const zip_new_member *self, const block_output *content,
                            buffer *descriptor, buffer *entry) {
    uint64_t plain_bytes = content->base.written_bytes;
    uint64_t packed_bytes =
        content->inner->written_bytes - self->offset - sizeof(zip_local) - self->facts.name_bytes;
    bool has_large_sizes = LARGER(plain_bytes, packed_bytes) >= ZIP_SEE_LARGE;
    bool is_large = has_large_sizes || self->offset >= ZIP_SEE_LARGE;
    buffer_append(descriptor, (uint32_t[]){ZIP_DESCRIPTOR_MARK, content->checksum}, 8);
    buffer_append(descriptor, &packed_bytes, has_large_sizes ? 8 : 4);
    buffer_append(descriptor, &plain_bytes, has_large_sizes ? 8 : 4);

    zip_entry head = {ZIP_ENTRY_MARK, MADE_ON_UNIX | VERSION_LARGE, self->facts,
                      .outer_attributes = (S_IFREG | 0644U) << 16,
                      .offset = is_large ? ZIP_SEE_LARGE : (uint32_t)self->offset};
    head.facts.version_needed = is_large ? VERSION_LARGE : VERSION_DEFLATE;
    head.facts.checksum = content->checksum;
    head.facts.plain_bytes = has_large_sizes ? ZIP_SEE_LARGE : (uint32_t)plain_bytes;
    head.facts.packed_bytes = has_large_sizes ? ZIP_SEE_LARGE : (uint32_t)packed_bytes;
    uint16_t number_bytes = has_large_sizes ? 24 : 8;
    head.facts.extra_bytes = is_large ? (uint16_t)(4 + number_bytes) : 0;
    buffer_append(entry, &head, sizeof head);
    buffer_append_text(entry, self->name);
    if (!is_large)
        return;
    buffer_append(entry, (uint16_t[]){ZIP_LARGE_EXTRA, number_bytes}, 4);
    buffer_append(entry, (uint64_t[]){plain_bytes, packed_bytes}, has_large_sizes ? 16 : 0);
    buffer_append(entry, &self->offset, 8);
}

status zip_end_member(const zip_new_member *self, const block_output *content, buffer *directory,
                      error *err) {
    buffer descriptor = {0};
    TRY(deflate_end(content->inner, err));
    describe_member(self, content, &descriptor, directory);
    status result = output_write_buffer(content->inner, &descriptor, err);
    buffer_release(&descriptor);
    return result;
}

status zip_end_archive(buffer *directory, uint64_t count, const buffer *comment, output *to,
                       error *err) {
    uint64_t offset = to->written_bytes;
    uint64_t size = directory->size;
    if (count >= UINT16_MAX || LARGER(offset, size) >= ZIP_SEE_LARGE) {
        buffer_append(directory,
                      &(zip_large_end){ZIP_LARGE_END_MARK, sizeof(zip_large_end) - 12,
                                       MADE_ON_UNIX | VERSION_LARGE, VERSION_LARGE, 0, 0, count,
                                       count, size, offset},
                      sizeof(zip_large_end));
        buffer_append(directory, &(zip_locator){ZIP_LOCATOR_MARK, 0, offset + size, 1},
                      sizeof(zip_locator));
    }
    uint16_t short_count = (uint16_t)SMALLER(count, UINT16_MAX);
    buffer_append(directory,
                  &(zip_end){ZIP_END_MARK, 0, 0, short_count, short_count,
                             (uint32_t)SMALLER(size, ZIP_SEE_LARGE),
                             (uint32_t)SMALLER(offset, ZIP_SEE_LARGE), (uint16_t)comment->size},
                  sizeof(zip_end));
    buffer_append(directory, comment->data, comment->size);
    return output_write_buffer(to, directory, err);
}
