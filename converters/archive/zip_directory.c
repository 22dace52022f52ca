#include "converters/archive/zip.h"

#define LISTED_BYTES 150

static status refuse_directory(error *err) {
    return FAIL(err, STATUS_DATA, "it is damaged: the zip archive's directory is malformed");
}

/* The end record is followed by its comment, and by nothing else. */
static status read_end(zip_directory *self, zip_end *end, uint64_t *end_offset, error *err) {
    uint64_t size = self->archive->size_bytes;
    buffer *tail = &self->comment;
    if (!buffer_resize(tail, (size_t)SMALLER(size, sizeof *end + UINT16_MAX)))
        return FAIL_MEMORY(err);
    TRY(input_read_exactly(self->archive, size - tail->size, tail->data, tail->size, err));
    for (size_t back = sizeof *end; back <= tail->size; back++) {
        memcpy(end, tail->data + tail->size - back, sizeof *end);
        if (end->mark != ZIP_END_MARK || end->comment_bytes != back - sizeof *end)
            continue;
        memmove(tail->data, tail->data + tail->size - end->comment_bytes, end->comment_bytes);
        tail->size = end->comment_bytes;
        *end_offset = size - back;
        return STATUS_OK;
    }
    return FAIL(err, STATUS_DATA,
                "it does not end as a zip archive does: it is none, or it is cut short, or other "
                "bytes follow");
}

static status read_totals(zip_directory *self, zip_large_end *totals, error *err) {
    zip_end end;
    uint64_t end_offset;
    zip_locator locator = {0};
    TRY(read_end(self, &end, &end_offset, err));
    *totals = (zip_large_end){ZIP_LARGE_END_MARK, .disk = end.disk, .entry_count = end.entry_count,
                              .directory_bytes = end.directory_bytes,
                              .directory_offset = end.directory_offset};
    if (end_offset >= sizeof locator)
        TRY(input_read_exactly(self->archive, end_offset - sizeof locator, (char *)&locator,
                               sizeof locator, err));
    if (locator.mark == ZIP_LOCATOR_MARK && locator.large_end_offset < end_offset) {
        end_offset = locator.large_end_offset;
        TRY(input_read_exactly(self->archive, end_offset, (char *)totals, sizeof *totals, err));
    }
    if (totals->disk)
        return FAIL(err, STATUS_DATA, "zip archives in several parts are not supported");
    bool sound = totals->mark == ZIP_LARGE_END_MARK && totals->directory_offset <= end_offset &&
                 totals->directory_bytes <= end_offset - totals->directory_offset &&
                 totals->entry_count <= totals->directory_bytes / sizeof(zip_entry);
    return sound ? STATUS_OK : refuse_directory(err);
}

/* The Zip64 extra field has just those of the three numbers that the entry could not hold. */
static void read_large_numbers(zip_member *member, char *extra, size_t size) {
    for (size_t at = 0, end; at + 4 <= size; at = end) {
        uint32_t head = load_32(extra + at);
        end = SMALLER(at + 4 + (head >> 16), size);
        if ((uint16_t)head != ZIP_LARGE_EXTRA)
            continue;
        at += 4;
        uint64_t *numbers[] = {&member->plain_bytes, &member->packed_bytes, &member->offset};
        for (size_t i = 0; i < COUNT_OF(numbers) && at + 8 <= end; i++) {
            if (*numbers[i] != ZIP_SEE_LARGE)
                continue;
            *numbers[i] = load_64(extra + at);
            if (numbers[i] == &member->offset) {
                member->offset_place = extra + at;
                member->offset_width = 8;
            }
            at += 8;
        }
    }
}

static status read_members(zip_directory *self, size_t count, error *err) {
    char *at = self->entries.data;
    size_t left = self->entries.size;
    for (; self->count < count; self->count++) {
        const zip_entry *entry = (const zip_entry *)at;
        if (left < sizeof *entry || entry->mark != ZIP_ENTRY_MARK)
            return refuse_directory(err);
        size_t name_bytes = entry->facts.name_bytes;
        size_t size = sizeof *entry + name_bytes + entry->facts.extra_bytes + entry->comment_bytes;
        if (left < size)
            return refuse_directory(err);
        zip_member *member = &self->members[self->count];
        *member = (zip_member){entry,
                               size,
                               at + sizeof *entry,
                               name_bytes,
                               entry->facts.plain_bytes,
                               entry->facts.packed_bytes,
                               entry->offset,
                               at + offsetof(zip_entry, offset),
                               4};
        read_large_numbers(member, at + sizeof *entry + name_bytes, entry->facts.extra_bytes);
        if (member->offset >= self->offset || member->packed_bytes > self->offset - member->offset)
            return refuse_directory(err);
        at += size;
        left -= size;
    }
    return left ? refuse_directory(err) : STATUS_OK;
}

status zip_directory_read(zip_directory *self, job *owner, input *from, error *err) {
    zip_large_end totals;
    TRY(input_open_random(owner, from, &self->archive, err));
    TRY(read_totals(self, &totals, err));
    self->offset = totals.directory_offset;
    self->members = memory_new(totals.entry_count, sizeof *self->members);
    if (!self->members || !buffer_resize(&self->entries, totals.directory_bytes))
        return FAIL_MEMORY(err);
    TRY(input_read_exactly(self->archive, self->offset, self->entries.data, self->entries.size,
                           err));
    return read_members(self, totals.entry_count, err);
}

static bool is_file(const zip_member *member) {
    static const char macos[] = "__MACOSX/";
    static const char finder[] = ".DS_Store";
    const char *end = member->name + member->name_bytes;
    return member->name_bytes && end[-1] != '/' &&
           !(member->name_bytes >= strlen(macos) && !memcmp(member->name, macos, strlen(macos))) &&
           !(member->name_bytes >= strlen(finder) &&
             !memcmp(end - strlen(finder), finder, strlen(finder)));
}

void zip_directory_hint(const zip_directory *self, error *err) {
    buffer names = {0};
    size_t unlisted = 0;
    for (const zip_member *each = self->members; each < self->members + self->count; each++) {
        if (!is_file(each))
            continue;
        if (names.size < LISTED_BYTES)
            buffer_format(&names, "%s%s", names.size ? ", " : "",
                          excerpt_of(each->name, each->name_bytes).text);
        else
            unlisted++;
    }
    if (unlisted)
        buffer_format(&names, " and %zu more", unlisted);
    if (names.size)
        error_hint(err, "Name one as in ARCHIVE.zip::MEMBER. It has %s.", buffer_text(&names));
    buffer_release(&names);
}

status zip_directory_find(const zip_directory *self, const char *name, const zip_member **found,
                          error *err) {
    size_t matches = 0;
    *found = NULL;
    for (const zip_member *each = self->members; each < self->members + self->count; each++) {
        if (name ? each->name_bytes != strlen(name) ||
                       memcmp(each->name, name, each->name_bytes) != 0
                 : !is_file(each))
            continue;
        *found = each;
        matches++;
    }
    if (matches <= 1)
        return STATUS_OK;
    if (name)
        return FAIL(err, STATUS_DATA, "the archive has %zu files named '%s'", matches,
                    excerpt_of(name, strlen(name)).text);
    zip_directory_hint(self, err);
    return FAIL(err, STATUS_USAGE, "the archive has %zu files", matches);
}

void zip_directory_release(zip_directory *self) {
    input_close(self->archive);
    buffer_release(&self->entries);
    buffer_release(&self->comment);
    memory_free(self->members);
    *self = (zip_directory){0};
}

const char *zip_member_asked(const endpoint *about) {
    const node *format = endpoint_format(about);
    return format && format->item ? NULL : about->item;
}
