/* A new archive is the old one, if any, without the member that is written, and then that member.
 */
#include "converters/archive/zip.h"

typedef struct member_output {
    output base;
    zip_builder archive;
    char *name;
    output *content;
    input *old_file;
    zip_directory old;
    const zip_member *replaced;
    bool begun;
} member_output;

static bool is_replaced(const void *context, const zip_member *member) {
    const member_output *self = context;
    return self->replaced && member->entry == self->replaced->entry;
}

static status begin(member_output *self, error *err) {
    bool keeps = !self->begun;
    self->begun = true;
    return keeps ? zip_builder_keep(&self->archive, &self->old, is_replaced, self, err) : STATUS_OK;
}

static status write_member(output *base, const char *data, size_t size, error *err) {
    member_output *self = (member_output *)base;
    TRY(begin(self, err));
    return output_write(self->content, data, size, err);
}

static status finish_archive(output *base, error *err) {
    member_output *self = (member_output *)base;
    TRY(begin(self, err));
    TRY(output_finish(self->content, err));
    return zip_builder_finish(&self->archive, &self->old.comment, err);
}

static void close_archive(output *base) {
    member_output *self = (member_output *)base;
    output_close(self->content);
    buffer_release(&self->archive.directory);
    zip_directory_release(&self->old);
    input_close(self->old_file);
    memory_free(self->name);
    memory_free(self);
}

static status open_old(member_output *self, const endpoint *about, error *err) {
    job *owner = self->archive.owner;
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
    return zip_directory_find(&self->old, zip_member_asked(about), &self->replaced, err);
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

static status prepare(member_output *self, const endpoint *about, error *err) {
    TRY(open_old(self, about, err));
    if (!(self->name = choose_name(self, about)))
        return FAIL_MEMORY(err);
    TRY(check_name(self->name, err));
    return zip_builder_open_member(&self->archive, self->name, &self->content, err);
}

static status open_output(job *owner, const endpoint *about, output *inner, output **out,
                          error *err) {
    static const output_ops ops = {write_member, finish_archive, close_archive};
    member_output *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (member_output){{&ops}, {owner, inner, &about->options}};
    status result = prepare(self, about, err);
    if (result)
        close_archive(&self->base);
    else
        *out = &self->base;
    return result;
}

const layer_ops zip_layer = {zip_open_input, open_output};
