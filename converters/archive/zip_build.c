#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "converters/archive/deflate.h"
#include "converters/archive/zip.h"
#include "core/utf8.h"

enum {
    VERSION_DEFLATE = 20,
    VERSION_LARGE = 45,
    MADE_ON_UNIX = 3 << 8
};

typedef struct new_member {
    block_output content;
    zip_builder *archive;
    const char *name;
    zip_facts facts;
    uint64_t offset; /* of its header */
} new_member;

static int compare_members(const void *a, const void *b) {
    uint64_t first = ((const zip_member *)a)->offset;
    uint64_t second = ((const zip_member *)b)->offset;
    return (first > second) - (first < second);
}

/* Members only move towards the start, so their offsets fit where they are. */
static status keep_member(zip_builder *self, input *from, const zip_member *kept, uint64_t end,
                          error *err) {
    memcpy(kept->offset_place, &self->to->written_bytes, kept->offset_width);
    buffer_append(&self->directory, kept->entry, kept->entry_bytes);
    self->count++;
    if (end == kept->offset)
        return FAIL(err, STATUS_DATA, "it is damaged: two members lie in one place");
    return output_copy_range(self->owner, self->to, from, kept->offset, end, err);
}

status zip_builder_keep(zip_builder *self, const zip_directory *from, zip_member_test *is_dropped,
                        const void *context, error *err) {
    if (!from->count)
        return STATUS_OK;
    zip_member *members = memory_new(from->count + 1, sizeof *members);
    if (!members)
        return FAIL_MEMORY(err);
    memcpy(members, from->members, from->count * sizeof *members);
    qsort(members, from->count, sizeof *members, compare_members);
    members[from->count].offset = from->offset;
    /* A program that unpacks the archive may stand before it. */
    status result = output_copy(self->owner, self->to, from->archive, members->offset, err);
    for (size_t i = 0; !result && i < from->count; i++)
        if (!is_dropped(context, &members[i]))
            result = keep_member(self, from->archive, &members[i], members[i + 1].offset, err);
    memory_free(members);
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

static status begin_member(block_output *content, error *err) {
    new_member *self = (new_member *)content;
    self->offset = content->inner->written_bytes;
    TRY(output_write(content->inner, &(zip_local){ZIP_LOCAL_MARK, self->facts}, sizeof(zip_local),
                     err));
    return output_write(content->inner, self->name, self->facts.name_bytes, err);
}

/* What follows the member's bytes, and the member's entry in the directory. */
static void describe_member(const new_member *self, buffer *descriptor, buffer *entry) {
    const block_output *content = &self->content;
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

static status end_member(block_output *content, error *err) {
    new_member *self = (new_member *)content;
    buffer descriptor = {0};
    TRY(deflate_end(content->inner, err));
    describe_member(self, &descriptor, &self->archive->directory);
    self->archive->count++;
    status result = output_write_buffer(content->inner, &descriptor, err);
    buffer_release(&descriptor);
    return result;
}

status zip_builder_open_member(zip_builder *self, const char *name, output **out, error *err) {
    static const frame_ops frame = {begin_member, deflate_checksum, end_member, sizeof(new_member)};
    TRY(block_output_open(self->owner, self->given, &deflate_encoder, &frame, self->to, out, err));
    new_member *added = (new_member *)*out;
    added->archive = self;
    added->name = name;
    added->facts = new_facts(name);
    return STATUS_OK;
}

status zip_builder_finish(zip_builder *self, const buffer *comment, error *err) {
    buffer *directory = &self->directory;
    output *to = self->to;
    uint64_t count = self->count;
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
