/* A new archive is the old one, if any, without the member that is written, and then that member.
 */
#include "converters/archive/deflate.h"
#include "converters/archive/zip.h"

typedef struct member_output {
    block_output base;
    char *name;
    zip_new_member member;
    input *old_file;
    zip_directory old;
    const zip_member *replaced;
    uint64_t gap_start; /* the bytes of that member in the old archive */
    uint64_t gap_end;
} member_output;

static status begin(block_output *base, error *err) {
    member_output *self = (member_output *)base;
    TRY(zip_copy(base->owner, &self->old, 0, self->gap_start, base->inner, err));
    TRY(zip_copy(base->owner, &self->old, self->gap_end, self->old.offset, base->inner, err));
    return zip_begin_member(&self->member, self->name, base->inner, err);
}

/* Members only move towards the start, so their offsets fit where they are. */
static void list_kept_members(const member_output *self, buffer *directory) {
    for (const zip_member *each = self->old.members; each < self->old.members + self->old.count;
         each++) {
        uint64_t offset =
            each->offset - (each->offset >= self->gap_end ? self->gap_end - self->gap_start : 0);
        memcpy(each->offset_place, &offset, each->offset_width);
        if (each != self->replaced)
            buffer_append(directory, each->entry, each->entry_bytes);
    }
}

static status end(block_output *base, error *err) {
    member_output *self = (member_output *)base;
    buffer directory = {0};
    list_kept_members(self, &directory);
    status result = zip_end_member(&self->member, base, &directory, err);
    if (!result)
        result = zip_end_archive(&directory, self->old.count + !self->replaced, &self->old.comment,
                                 base->inner, err);
    buffer_release(&directory);
    return result;
}

static void release(block_output *base) {
    member_output *self = (member_output *)base;
    zip_directory_release(&self->old);
    input_close(self->old_file);
    memory_free(self->name);
}

static status open_old(member_output *self, const endpoint *about, error *err) {
    job *owner = self->base.owner;
    char start[2];
    size_t got;
    TRY(endpoint_open_existing(about, owner, &self->old_file, err));
    if (!self->old_file)
        return STATUS_OK;
    if (strcmp(about->stack.nodes[about->stack.count - 1]->name, "zip") != 0) {
        error_hint(err, "Drop the file first, or unpack the outer layer.");
        return FAIL(err, STATUS_USAGE, "a zip archive within another layer cannot be changed");
    }
    TRY(input_read(self->old_file, 0, start, sizeof start, &got, err));
    status result = zip_directory_read(&self->old, owner, self->old_file, err);
    if (result == STATUS_DATA && (got < sizeof start || memcmp(start, "PK", sizeof start) != 0)) {
        /* What is no archive has no members to lose. */
        zip_directory_release(&self->old);
        *err = (error){0};
        return STATUS_OK;
    }
    TRY(result);
    TRY(zip_directory_find(&self->old, zip_member_asked(about), &self->replaced, err));
    self->gap_start = self->replaced ? self->replaced->offset : self->old.offset;
    self->gap_end = self->old.offset;
    for (const zip_member *each = self->old.members; each < self->old.members + self->old.count;
         each++)
        if (each != self->replaced && each->offset >= self->gap_start)
            self->gap_end = SMALLER(self->gap_end, each->offset);
    return STATUS_OK;
}

/* The archive's own name without `.zip`, and with the format's ending if it has none. */
static char *default_name(const endpoint *about) {
    const char *path = about->location ? about->location : "data";
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t size = strlen(name);
    for (size_t i = 0; i + 4 <= strlen(name); i++)
        if (spells(name + i, 4, ".zip") && (!name[i + 4] || name[i + 4] == '.'))
            size = i;
    const char *endings = endpoint_format(about)->extensions;
    if (memchr(name, '.', size) || !endings)
        return memory_copy(name, size);
    return memory_format("%.*s.%.*s", (int)size, name, (int)strcspn(endings, " "), endings);
}

/* The only member of an archive keeps its name, as long as its ending stays true. */
static char *choose_name(const member_output *self, const endpoint *about) {
    if (zip_member_asked(about))
        return memory_copy_text(about->item);
    char *name = default_name(about);
    const char *ending = name ? strrchr(name, '.') : NULL;
    const zip_member *old = self->replaced;
    if (!ending || !old || old->name_bytes < strlen(ending) ||
        !spells(old->name + old->name_bytes - strlen(ending), strlen(ending), ending))
        return name;
    memory_free(name);
    return memory_copy(old->name, old->name_bytes);
}

/* Other programs unpack a member to its name, which must not lead out of their folder. */
static status check_name(const char *name, error *err) {
    size_t size = strlen(name);
    bool climbs = !strncmp(name, "../", 3) || strstr(name, "/../") || strchr(name, '\\');
    if (size && size <= UINT16_MAX && name[0] != '/' && name[size - 1] != '/' && !climbs)
        return STATUS_OK;
    return FAIL(err, STATUS_USAGE, "'%s' is no name for a file within an archive",
                excerpt_of(name, size).text);
}

static status open_output(job *owner, const endpoint *about, output *inner, output **out,
                          error *err) {
    static const frame_ops frame = {begin, deflate_checksum, end, release, sizeof(member_output)};
    output *opened;
    TRY(block_output_open(owner, about, &deflate_encoder, &frame, inner, &opened, err));
    member_output *self = (member_output *)opened;
    status result = open_old(self, about, err);
    if (!result)
        self->name = choose_name(self, about);
    if (!result)
        result = self->name ? check_name(self->name, err) : FAIL_MEMORY(err);
    if (result)
        output_close(opened);
    else
        *out = opened;
    return result;
}

const layer_ops zip_layer = {zip_open_input, open_output};
