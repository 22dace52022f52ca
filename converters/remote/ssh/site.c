/* Files over SFTP. A file's version is its size and its time, which counts in seconds. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "converters/remote/ssh/sftp.h"

static status ssh_look(site *base, remote_file *file, error *err) {
    sftp_attributes found;
    TRY(sftp_stat((sftp_site *)base, sftp_name(file->path), NULL, &found, err));
    if (S_ISDIR(found.mode))
        return FAIL(err, STATUS_USAGE, "it is a folder, so end it in a slash");
    if (found.mode & S_IFMT && !S_ISREG(found.mode))
        return FAIL(err, STATUS_USAGE, "it is not a plain file");
    sftp_describe(found, file);
    return STATUS_OK;
}

static status check_unchanged(sftp_site *self, const sftp_handle *handle, const remote_file *file,
                              error *err) {
    sftp_attributes found;
    remote_file now;
    TRY(sftp_stat(self, NULL, handle, &found, err));
    sftp_describe(found, &now);
    return strcmp(now.version, file->version) ? ranged_refuse_change(err) : STATUS_OK;
}

/* The open handle holds on to the file even if another takes its name. */
static status fetch_range(const range_source *source, byte_range range, char *to, error *err) {
    sftp_site *self = (sftp_site *)source->site;
    TRY(sftp_transfer(self, SFTP_READ, source->context, range, to, err));
    return check_unchanged(self, source->context, &source->file, err);
}

static void close_file(range_source *source) {
    sftp_close((sftp_site *)source->site, source->context, &(error){0});
    memory_free(source->context);
}

static status ssh_open_input(site *base, const remote_file *file, input **out, error *err) {
    range_source source = {base, *file, .fetch = fetch_range, .close = close_file};
    if (!*file->version)
        TRY(ssh_look(base, &source.file, err));
    if (!(source.context = memory_new(1, sizeof(sftp_handle))))
        return FAIL_MEMORY(err);
    status result = sftp_open((sftp_site *)base, sftp_name(file->path), SFTP_FOR_READING, 0,
                              source.context, err);
    if (result)
        close_file(&source);
    return result ? result : ranged_open(source, out, err);
}

typedef struct lister {
    sftp_site *site;
    const char *start;
    bool deep;
    remote_visitor *visit;
    void *context;
    buffer path;
    const char *staged; /* if set, nothing is visited, and this file's rivals are removed */
} lister;

static status list_folder(lister *self, error *err);

static status take_entry(lister *self, sftp_attributes found, error *err) {
    const char *path = buffer_text(&self->path);
    size_t ending_size = strlen(STAGED_ENDING);
    bool is_link = S_ISLNK(found.mode);
    TRY(buffer_status(&self->path, err));
    if (strncmp(path, self->start, strlen(self->start)) != 0 ||
        (self->path.size > ending_size &&
         !strcmp(path + self->path.size - ending_size, STAGED_ENDING)))
        return STATUS_OK;
    if (self->path.size > PATH_MAX)
        return FAIL(err, STATUS_LIMIT, "its folders are nested too deeply");
    status result = is_link ? sftp_stat(self->site, sftp_name(path), NULL, &found, err) : STATUS_OK;
    if (result)
        error_at_place(err, path);
    TRY(result);
    if (S_ISDIR(found.mode))
        buffer_append_byte(&self->path, '/');
    remote_file file = {buffer_text(&self->path)};
    sftp_describe(found, &file);
    /* Links may go in a circle. */
    if (S_ISDIR(found.mode) && self->deep && !is_link)
        return list_folder(self, err);
    if (S_ISDIR(found.mode) && self->deep)
        job_note(self->site->base.job, "passed over %.500s: links to folders are not followed",
                 file.path);
    return S_ISDIR(found.mode) || S_ISREG(found.mode) ? self->visit(self->context, &file, err)
                                                      : STATUS_OK;
}

static status remove_if_rival(lister *self, error *err) {
    const char *name = buffer_text(&self->path);
    size_t size = strlen(self->staged);
    size_t common_size = size - strlen(STAGED_ENDING) - STAGED_DIGITS;
    TRY(buffer_status(&self->path, err));
    if (self->path.size == size && strcmp(name, self->staged) != 0 &&
        !strncmp(name, self->staged, common_size) &&
        !strcmp(name + common_size + STAGED_DIGITS, STAGED_ENDING))
        sftp_ask(self->site, NULL, &(error){0}, SFTP_REMOVE, "s", name);
    return STATUS_OK;
}

static status take_names(lister *self, sftp_answer *names, error *err) {
    size_t folder_size = self->path.size;
    for (uint32_t count = sftp_take_number(names); count; count--) {
        size_t size;
        const char *name = sftp_take_text(names, &size);
        sftp_take_text(names, &(size_t){0}); /* the line that `ls -l` would print */
        sftp_attributes found = sftp_take_attributes(names);
        if (names->is_short || !size || memchr(name, '/', size) || memchr(name, '\0', size))
            return FAIL(err, STATUS_IO, "the host's listing is malformed");
        if (spells(name, size, ".") || spells(name, size, ".."))
            continue;
        buffer_append(&self->path, name, size);
        TRY(self->staged ? remove_if_rival(self, err) : take_entry(self, found, err));
        self->path.size = folder_size;
    }
    return job_check(self->site->base.job, err);
}

static status list_folder(lister *self, error *err) {
    sftp_handle folder = {0};
    sftp_answer names = {0};
    const char *path = buffer_text(&self->path);
    TRY(buffer_status(&self->path, err));
    const char *name = !self->staged ? sftp_name(path) : *path ? path : ".";
    status result = sftp_open(self->site, name, 0, 0, &folder, err);
    if (result == STATUS_MISSING) {
        *err = (error){0};
        return STATUS_OK;
    }
    if (result)
        error_at_place(err, path);
    while (!result && !(result = sftp_ask(self->site, &names, err, SFTP_READDIR, "h", &folder)))
        result = take_names(self, &names, err);
    sftp_close(self->site, &folder, &(error){0});
    buffer_release(&names.bytes);
    return result == STATUS_ENOUGH ? STATUS_OK : result;
}

static status ssh_list(site *base, const char *start, bool deep, remote_visitor *visit,
                       void *context, error *err) {
    lister work = {(sftp_site *)base, start, deep, visit, context};
    buffer_append(&work.path, start, (size_t)(strrchr(start, '/') - start) + 1);
    status result = list_folder(&work, err);
    buffer_release(&work.path);
    return result;
}

status sftp_remove_rivals(sftp_site *self, const char *staged, error *err) {
    lister work = {self, .staged = staged};
    const char *slash = strrchr(staged, '/');
    buffer_append(&work.path, staged, slash ? (size_t)(slash - staged) + 1 : 0);
    status result = list_folder(&work, err);
    buffer_release(&work.path);
    /* Some folders take files, but may not be listed. */
    if (result != STATUS_DENIED)
        return result;
    *err = (error){0};
    return STATUS_OK;
}

static void remove_empty_folders(sftp_site *self, const char *path, const char *folder) {
    char name[2 * PATH_MAX];
    snprintf(name, sizeof name, "%s", path);
    for (char *slash; (slash = strrchr(name, '/')) && (size_t)(slash - name) + 1 >= strlen(folder);
         *slash = '\0') {
        slash[1] = '\0';
        if (sftp_ask(self, NULL, &(error){0}, SFTP_RMDIR, "s", sftp_name(name)))
            return;
    }
}

static status ssh_remove(site *base, const char *const *paths, size_t count, const char *folder,
                         error *err) {
    for (size_t i = 0; i < count; i++) {
        error refusal = {0};
        status result =
            sftp_ask((sftp_site *)base, NULL, &refusal, SFTP_REMOVE, "s", sftp_name(paths[i]));
        if (result && result != STATUS_MISSING) {
            *err = refusal;
            error_at_place(err, paths[i]);
            return result;
        }
        if (folder)
            remove_empty_folders((sftp_site *)base, paths[i], folder);
    }
    return STATUS_OK;
}

static status ssh_open(site *base, const endpoint *about, error *err) {
    return sftp_connect((sftp_site *)base, about, err);
}

static void ssh_close(site *base) {
    sftp_disconnect((sftp_site *)base);
}

const site_ops ssh_site = {
    .size = sizeof(sftp_site),
    .open = ssh_open,
    .open_input = ssh_open_input,
    .look = ssh_look,
    .list = ssh_list,
    .open_upload = sftp_open_upload,
    .commit = sftp_commit,
    .remove = ssh_remove,
    .close = ssh_close,
};
