#include "converters/xlsx/package.h"

#include <stdlib.h>

typedef struct splice {
    uint64_t start;
    uint64_t end;
    size_t text_start;
    size_t text_end;
    size_t order;
    bool after_rows;
} splice;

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
        TRY(output_copy_range(owner, to, from, done, all[i].start, err));
        if (all[i].after_rows)
            TRY(self->write_rows(self->context, to, err));
        if (all[i].text_end > all[i].text_start)
            TRY(output_write(to, part->texts.data + all[i].text_start,
                             all[i].text_end - all[i].text_start, err));
    }
    TRY(output_copy_range(owner, to, from, done, part->source->plain_bytes, err));
    return output_finish(to, err);
}

static status write_part(const package *self, const changed_part *part, const writing *context,
                         zip_builder *archive, error *err) {
    input *from = NULL;
    output *to;
    TRY(zip_builder_open_member(archive, part->name, &to, err));
    status result = zip_member_open(context->job, part->archive, part->source, &from, err);
    result = result ? result : write_spliced(self, part, context->job, from, to, err);
    input_close(from);
    output_close(to);
    return result;
}

static bool is_changed(const void *context, const zip_member *member) {
    const package *self = context;
    for (size_t i = 0; i < self->count; i++)
        if (span_is(member_name(member), self->parts[i].name))
            return true;
    return false;
}

status package_write(package *self, const workbook *base, const writing *context, error *err) {
    for (size_t i = 0; i < self->count; i++)
        if (!self->parts[i].name || self->parts[i].splices.failed || self->parts[i].texts.failed)
            return FAIL_MEMORY(err);
    zip_builder archive = {context->job, context->output};
    status result = zip_builder_keep(&archive, &base->archive, is_changed, self, err);
    for (size_t i = 0; !result && i < self->count; i++)
        if (self->parts[i].source)
            result = write_part(self, &self->parts[i], context, &archive, err);
    result = result ? result : zip_builder_finish(&archive, &base->archive.comment, err);
    buffer_release(&archive.directory);
    return result;
}

void package_release(package *self) {
    for (size_t i = 0; i < self->count; i++) {
        memory_free(self->parts[i].name);
        buffer_release(&self->parts[i].splices);
        buffer_release(&self->parts[i].texts);
    }
}
