/* A file is written under a hidden name, synced, and renamed. */
#include <inttypes.h>
#include <sys/random.h>

#include "converters/remote/ssh/sftp.h"

#define SENT_BYTES (2 * MIB)

typedef struct sftp_upload {
    upload base;
    sftp_site *site;
    char *name;
    char *replaces;
    size_t folder_size; /* of a data set's folder, with which the name starts; else 0 */
    char *hidden;       /* NULL unless that file is there */
    sftp_handle handle;
    buffer held;
    uint64_t sent_bytes;
} sftp_upload;

static size_t folders_in(const char *name, size_t size) {
    const char *slash = memrchr(name, '/', size);
    return slash ? (size_t)(slash - name) + 1 : 0;
}

static status create_within(sftp_upload *self, size_t folder_size, uint32_t mode, error *err) {
    uint64_t number;
    if (getentropy(&number, sizeof number) != 0)
        return FAIL_SYSTEM(err, "cannot make a random name");
    const char *own_name = self->name + folders_in(self->name, strlen(self->name));
    char *hidden = memory_format("%.*s.%.200s.%0*" PRIx64 STAGED_ENDING, (int)folder_size,
                                 self->name, own_name, STAGED_DIGITS, number);
    status result = hidden
                        ? sftp_open(self->site, hidden, SFTP_FOR_CREATING, mode, &self->handle, err)
                        : FAIL_MEMORY(err);
    if (result)
        memory_free(hidden);
    else
        self->hidden = hidden;
    return result;
}

/* A link stays, and the file that it leads to is replaced. */
static status follow_links(sftp_upload *self, error *err) {
    sftp_answer answer = {0};
    status result = sftp_ask(self->site, &answer, err, SFTP_REALPATH, "s", self->name);
    size_t size;
    sftp_take_number(&answer);
    const char *name = sftp_take_text(&answer, &size);
    if (!result && size) {
        memory_free(self->name);
        result = (self->name = memory_copy(name, size)) ? STATUS_OK : FAIL_MEMORY(err);
    }
    buffer_release(&answer.bytes);
    return result;
}

static status create_hidden(sftp_upload *self, error *err) {
    /* A data set's folders are made only by its commit, so until then its files may lie beside. */
    if (self->folder_size) {
        status result = create_within(self, self->folder_size, 0, err);
        return result == STATUS_MISSING
                   ? create_within(self, folders_in(self->name, self->folder_size - 1), 0, err)
                   : result;
    }
    sftp_attributes old;
    bool exists = !sftp_stat(self->site, self->name, NULL, &old, &(error){0});
    if (exists)
        TRY(follow_links(self, err));
    /* What replaces a file stays private until it gets that file's permissions. */
    status result =
        create_within(self, folders_in(self->name, strlen(self->name)), exists ? 0600 : 0, err);
    if (result == STATUS_MISSING)
        error_hint(err, "Its folder must be there.");
    return result;
}

static status flush(sftp_upload *self, error *err) {
    byte_range range = {self->sent_bytes, self->held.size};
    self->sent_bytes += self->held.size;
    self->held.size = 0;
    return sftp_transfer(self->site, SFTP_WRITE, &self->handle, range, self->held.data, err);
}

static status upload_write(output *base, const char *data, size_t size, error *err) {
    sftp_upload *self = (sftp_upload *)base;
    for (size_t taken; size; data += taken, size -= taken) {
        taken = SMALLER(size, SENT_BYTES - self->held.size);
        buffer_append(&self->held, data, taken);
        TRY(buffer_status(&self->held, err));
        if (self->held.size == SENT_BYTES)
            TRY(flush(self, err));
    }
    return STATUS_OK;
}

static status upload_finish(output *base, error *err) {
    sftp_upload *self = (sftp_upload *)base;
    TRY(flush(self, err));
    buffer_release(&self->held);
    if (self->site->can_sync)
        TRY(sftp_ask(self->site, NULL, err, SFTP_EXTENDED, "sh", "fsync@openssh.com",
                     &self->handle));
    return sftp_close(self->site, &self->handle, err);
}

static void upload_close(output *base) {
    sftp_upload *self = (sftp_upload *)base;
    sftp_close(self->site, &self->handle, &(error){0});
    if (self->hidden)
        sftp_ask(self->site, NULL, &(error){0}, SFTP_REMOVE, "s", self->hidden);
    buffer_release(&self->held);
    memory_free(self->name);
    memory_free(self->replaces);
    memory_free(self->hidden);
    memory_free(self);
}

status sftp_open_upload(site *base, const upload_terms *terms, upload **out, error *err) {
    static const output_ops ops = {upload_write, upload_finish, upload_close};
    sftp_upload *self = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    const char *name = sftp_name(terms->path);
    *self = (sftp_upload){{{&ops}, base},
                          (sftp_site *)base,
                          memory_copy_text(name),
                          terms->replaces ? memory_copy_text(terms->replaces) : NULL,
                          terms->folder ? strlen(terms->folder) - (size_t)(name - terms->path) : 0};
    status result = self->name && !self->replaces == !terms->replaces ? create_hidden(self, err)
                                                                      : FAIL_MEMORY(err);
    if (result) {
        upload_close(&self->base.output);
        return result;
    }
    *err = (error){0};
    *out = &self->base;
    return STATUS_OK;
}

/* One that is there already is refused, and any other failure shows in the rename. */
static void make_folders(const sftp_upload *self) {
    for (char *slash = self->name + self->folder_size - 1; (slash = strchr(slash, '/'));
         *slash++ = '/') {
        *slash = '\0';
        sftp_ask(self->site, NULL, &(error){0}, SFTP_MKDIR, "su", self->name, 0);
    }
}

static status replace(const sftp_upload *self, uint32_t mode, error *err) {
    if (!self->site->can_replace) {
        error_hint(err, "Drop the file first, or write to another name.");
        return FAIL(err, STATUS_DENIED, "this server cannot replace a file in one step");
    }
    TRY(sftp_ask(self->site, NULL, err, SFTP_SETSTAT, "suu", self->hidden, SFTP_HAS_MODE,
                 mode & 0777));
    return sftp_ask(self->site, NULL, err, SFTP_EXTENDED, "sss", "posix-rename@openssh.com",
                    self->hidden, self->name);
}

static status refuse_as_overtaken(error *err) {
    return FAIL(err, STATUS_EXISTS,
                "another writer has changed it meanwhile, and it stays as that left it");
}

status sftp_commit(upload *file, error *err) {
    sftp_upload *self = (sftp_upload *)file;
    sftp_attributes old;
    remote_file found = {0};
    /* This clears what killed runs have left. It also stands in for a lock: a run that has passed
     * the check below either renames before ours is made, or has nothing left to rename. */
    if (!self->folder_size)
        TRY(sftp_remove_rivals(self->site, self->hidden, err));
    if (!sftp_stat(self->site, self->name, NULL, &old, &(error){0}))
        sftp_describe(old, &found);
    if (self->replaces && strcmp(self->replaces, found.version) != 0 && !self->site->is_broken)
        return refuse_as_overtaken(err);
    if (self->folder_size)
        make_folders(self);
    /* The protocol's own rename refuses a name that is taken. */
    status result = *found.version ? replace(self, old.mode, err)
                                   : sftp_ask(self->site, NULL, err, SFTP_RENAME, "ss",
                                              self->hidden, self->name);
    if (result && self->site->is_broken)
        error_hint(err, "The rename may have reached the host, so look at the target.");
    TRY(result == STATUS_MISSING && !self->folder_size ? refuse_as_overtaken(err) : result);
    memory_free(self->hidden);
    self->hidden = NULL;
    return STATUS_OK;
}
