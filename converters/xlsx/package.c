#include "converters/xlsx/package.h"

#include <stdlib.h>

#include "converters/archive/deflate.h"

#define COPY_BYTES (64 * KIB)

typedef struct splice {
    uint64_t start;
    uint64_t end;
    size_t text_start;
    size_t text_end;
    size_t order;
    bool after_rows;
} splice;

typedef struct part_output {
    block_output base;
    const char *name;
    zip_new_member member;
    buffer *directory;
} part_output;

changed_part *package_change(package *self, xml_span name, const zip_directory *archive,
                             const zip_member *source) {
    changed_part *added = &self->parts[self->count++];
    *added = (changed_part){memory_copy(name.text, name.size), archive, source};
    return added;
}

static size_t splice_count(const changed_part *self) {
    return self->splices.size / sizeof(splice);
}

void part_splice(changed_part *self, uint64_t start, uint64_t end) {
    buffer_append(&self->splices,
                  &(splice){start, end, self->texts.size, .order = splice_count(self)},
                  sizeof(splice));
}

void part_splice_rows(changed_part *self) {
    if (self->splices.failed)
        return;
    uint64_t end = ((splice *)self->splices.data)[splice_count(self) - 1].end;
    buffer_append(
        &self->splices,
        &(splice){end, end, self->texts.size, .order = splice_count(self), .after_rows = true},
        sizeof(splice));
}

static int compare_splices(const void *a, const void *b) {
    const splice *first = a;
    const splice *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (first->order > second->order) - (first->order < second->order);
}

static status copy_stretch(const job *owner, input *from, uint64_t start, uint64_t end, output *to,
                           error *err) {
    char bytes[COPY_BYTES];
    for (size_t size; start < end; start += size) {
        size = (size_t)SMALLER(end - start, sizeof bytes);
        TRY(job_check(owner, err));
        TRY(input_read_exactly(from, start, bytes, size, err));
        TRY(output_write(to, bytes, size, err));
    }
    return STATUS_OK;
}

static status write_spliced(const package *self, const changed_part *part, const job *owner,
                            input *from, output *to, error *err) {
    splice *all = (splice *)part->splices.data;
    size_t count = splice_count(part);
    for (size_t i = 0; i < count; i++)
        all[i].text_end = i + 1 < count ? all[i + 1].text_start : part->texts.size;
    if (count)
        qsort(all, count, sizeof *all, compare_splices);
    uint64_t done = 0;
    for (size_t i = 0; i < count; done = all[i++].end) {
        TRY(copy_stretch(owner, from, done, all[i].start, to, err));
        if (all[i].after_rows)
            TRY(self->write_rows(self->context, to, err));
        if (all[i].text_end > all[i].text_start)
            TRY(output_write(to, part->texts.data + all[i].text_start,
                             all[i].text_end - all[i].text_start, err));
    }
    TRY(copy_stretch(owner, from, done, part->source->plain_bytes, to, err));
    return output_finish(to, err);
}

static status begin_part(block_output *base, error *err) {
    part_output *self = (part_output *)base;
    return zip_begin_member(&self->member, self->name, base->inner, err);
}

static status end_part(block_output *base, error *err) {
    part_output *self = (part_output *)base;
    return zip_end_member(&self->member, base, self->directory, err);
}

static status write_part(const package *self, const changed_part *part, const writing *context,
                         buffer *directory, error *err) {
    static const frame_ops frame = {begin_part, deflate_checksum, end_part, NULL,
                                    sizeof(part_output)};
    input *from = NULL;
    output *to;
    TRY(block_output_open(context->job, &(endpoint){0}, &deflate_encoder, &frame, context->output,
                          &to, err));
    ((part_output *)to)->name = part->name;
    ((part_output *)to)->directory = directory;
    status result = zip_member_open(context->job, part->archive, part->source, &from, err);
    result = result ? result : write_spliced(self, part, context->job, from, to, err);
    input_close(from);
    output_close(to);
    return result;
}

static int compare_members(const void *a, const void *b) {
    uint64_t first = ((const zip_member *)a)->offset;
    uint64_t second = ((const zip_member *)b)->offset;
    return (first > second) - (first < second);
}

/* Members only move towards the start, so their offsets fit where they are. */
static status copy_members(const package *self, const zip_directory *from, zip_member *members,
                           const writing *context, buffer *directory, uint64_t *count, error *err) {
    memcpy(members, from->members, from->count * sizeof *members);
    qsort(members, from->count, sizeof *members, compare_members);
    for (size_t i = 0; i < from->count; i++) {
        bool is_kept = true;
        for (size_t j = 0; j < self->count; j++)
            is_kept &= !span_is(member_name(&members[i]), self->parts[j].name);
        if (!is_kept)
            continue;
        memcpy(members[i].offset_place, &context->output->written_bytes, members[i].offset_width);
        buffer_append(directory, members[i].entry, members[i].entry_bytes);
        ++*count;
        TRY(zip_copy(context->job, from, members[i].offset,
                     i + 1 < from->count ? members[i + 1].offset : from->offset, context->output,
                     err));
    }
    return STATUS_OK;
}

status package_write(package *self, const workbook *base, const writing *context, error *err) {
    for (size_t i = 0; i < self->count; i++)
        if (!self->parts[i].name || self->parts[i].splices.failed || self->parts[i].texts.failed)
            return FAIL_MEMORY(err);
    buffer directory = {0};
    uint64_t count = 0;
    zip_member *members = memory_new(base->archive.count, sizeof *members);
    status result =
        members ? copy_members(self, &base->archive, members, context, &directory, &count, err)
                : FAIL_MEMORY(err);
    for (size_t i = 0; !result && i < self->count; i++) {
        count += self->parts[i].source != NULL;
        if (self->parts[i].source)
            result = write_part(self, &self->parts[i], context, &directory, err);
    }
    result = result
                 ? result
                 : zip_end_archive(&directory, count, &base->archive.comment, context->output, err);
    memory_free(members);
    buffer_release(&directory);
    return result;
}

void package_release(package *self) {
    for (size_t i = 0; i < self->count; i++) {
        memory_free(self->parts[i].name);
        buffer_release(&self->parts[i].splices);
        buffer_release(&self->parts[i].texts);
    }
}
