#include "converters/xlsx/strings.h"

#include <unistd.h>

#include "core/place.h"

#define PAGE_BYTES (4 * KIB)
#define PAGE_COUNT 128
#define FLUSH_BYTES (64 * KIB)

typedef struct shelf_page {
    uint64_t number; /* from 1; 0 while it is unused */
    char bytes[PAGE_BYTES];
} shelf_page;

static status shelf_flush(shelf *self, error *err) {
    TRY(buffer_status(&self->kept, err));
    TRY(buffer_status(&self->pending, err));
    if (!self->pending.size)
        return STATUS_OK;
    if (!self->has_file) {
        TRY(scratch_open(&self->descriptor, err));
        self->has_file = true;
        if (!(self->pages = memory_new(PAGE_COUNT, sizeof *self->pages)))
            return FAIL_MEMORY(err);
    }
    if (!write_fully(self->descriptor, self->pending.data, self->pending.size))
        return FAIL_SYSTEM(err, "cannot keep its strings in a scratch file");
    self->pending.size = 0;
    return STATUS_OK;
}

static status shelf_add(shelf *self, const void *data, size_t size, error *err) {
    self->size += size;
    buffer_append(self->size <= self->limit_bytes ? &self->kept : &self->pending, data, size);
    return self->pending.size >= FLUSH_BYTES ? shelf_flush(self, err) : STATUS_OK;
}

/* Strings are numbered as the cells first use them, so those in the file are mostly read in order.
 */
static status shelf_read(shelf *self, uint64_t offset, char *to, size_t size, error *err) {
    for (size_t part; size; offset += part, to += part, size -= part) {
        if (offset < self->kept.size) {
            part = (size_t)SMALLER(size, self->kept.size - offset);
            memcpy(to, self->kept.data + offset, part);
            continue;
        }
        uint64_t index = (offset - self->kept.size) / PAGE_BYTES;
        size_t within = (offset - self->kept.size) % PAGE_BYTES;
        shelf_page *page = &self->pages[index % PAGE_COUNT];
        part = SMALLER(size, PAGE_BYTES - within);
        if (page->number != index + 1 &&
            pread(self->descriptor, page->bytes, PAGE_BYTES, (off_t)(index * PAGE_BYTES)) <
                (ssize_t)(within + part))
            return FAIL_SYSTEM(err, "cannot read its strings from a scratch file");
        page->number = index + 1;
        memcpy(to, page->bytes + within, part);
    }
    return STATUS_OK;
}

static void shelf_release(shelf *self) {
    if (self->has_file)
        close(self->descriptor);
    buffer_release(&self->kept);
    buffer_release(&self->pending);
    memory_free(self->pages);
}

static void append_run(xml_stream *xml, buffer *to) {
    size_t start = to->size;
    xml_text(xml, to);
    cell_text_unescape(to, start);
}

void rich_text_append(xml_stream *xml, buffer *to) {
    for (size_t depth = xml->depth; xml_child(xml, depth);) {
        if (xml_is(xml, "t"))
            append_run(xml, to);
        else if (xml_is(xml, "r"))
            while (xml_child_named(xml, depth + 1, "t"))
                append_run(xml, to);
    }
}

static status read_items(shared_strings *self, xml_stream *xml, buffer *text, error *err) {
    TRY(shelf_add(&self->bounds, &self->texts.size, sizeof(uint64_t), err));
    for (; xml_child_named(xml, 1, "si"); self->count++) {
        text->size = 0;
        rich_text_append(xml, text);
        TRY(buffer_status(text, err));
        TRY(shelf_add(&self->texts, text->data, text->size, err));
        TRY(shelf_add(&self->bounds, &self->texts.size, sizeof(uint64_t), err));
    }
    TRY(xml_finish(xml));
    TRY(shelf_flush(&self->texts, err));
    return shelf_flush(&self->bounds, err);
}

status shared_strings_read(shared_strings *self, const workbook *book, error *err) {
    const zip_member *part = workbook_part_of_type(book, "sharedStrings");
    if (!part && !(part = workbook_part(book, "xl/sharedStrings.xml")))
        return STATUS_OK;
    self->texts.limit_bytes = book->owner->memory_bytes / 16;
    self->bounds.limit_bytes = book->owner->memory_bytes / 32;
    xml_stream xml;
    buffer text = {0};
    status result = xml_open(&xml, book->owner, &book->archive, part, err);
    result = result ? result : read_items(self, &xml, &text, err);
    xml_release(&xml);
    buffer_release(&text);
    return result;
}

status shared_strings_append(shared_strings *self, size_t index, buffer *to, error *err) {
    uint64_t bounds[2] = {0};
    TRY(shelf_read(&self->bounds, index * sizeof *bounds, (char *)bounds, sizeof bounds, err));
    size_t size = (size_t)(bounds[1] - bounds[0]);
    if (!buffer_resize(to, to->size + size))
        return FAIL_MEMORY(err);
    return shelf_read(&self->texts, bounds[0], to->data + to->size - size, size, err);
}

void shared_strings_release(shared_strings *self) {
    shelf_release(&self->texts);
    shelf_release(&self->bounds);
}
