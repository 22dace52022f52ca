#include "converters/files/tree.h"

#include <fcntl.h>
#include <unistd.h>

#include "converters/files/hive.h"
#include "converters/files/remote_tree.h"
#include "converters/folder/paths.h"

status tree_open(tree *self, const writing *context, error *err) {
    if (context->target->remote)
        return remote_tree_open(context, &self->remote, &self->occupied, err);
    TRY(staged_folder_open(&self->local, context->job, context->target->location, err));
    self->occupied = self->local.occupied;
    return STATUS_OK;
}

typedef struct inspection {
    const graph *known;
    const node *format; /* of the first data file */
    buffer path;        /* within the target */
} inspection;

/* The names that into, Spark, Hive, PyArrow and DuckDB give to the files that they write. */
static bool is_generated(const char *name) {
    static const char digits[] = "0123456789";
    if (starts_with(name, "part-") || starts_with(name, "part."))
        return is_digit(name[5]) || (name[5] == 'x' && is_digit(name[6]));
    if (starts_with(name, "data_"))
        return is_digit(name[5]) && strspn(name + 5, digits) <= 3 &&
               name[5 + strspn(name + 5, digits)] == '.';
    return strspn(name, "0123456789abcdef") == 32 || starts_with(name, PLACEHOLDER ".");
}

static bool is_bookkeeping(const char *name) {
    static const char *const names[] = {"_SUCCESS", "_metadata", "_common_metadata", ".DS_Store"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return starts_with(name, MARKER_START) || (*name == '.' && !strcmp(strrchr(name, '.'), ".crc"));
}

status tree_check_file(const graph *known, const char *path, bool is_plain, const node **format,
                       error *err) {
    const char *name = last_name(path);
    const node *found = stack_of_path(known, name).nodes[0];
    for (const char *at = path; at < name; at += strcspn(at, "/") + 1)
        is_plain &= at[strcspn(at, "=/")] == '=';
    if (is_plain && is_bookkeeping(name))
        return STATUS_OK;
    *format = *format ? *format : found;
    if (is_plain && found && found == *format && (name > path || is_generated(name)))
        return STATUS_OK;
    error_hint(err, "Only a folder that holds nothing but a data set is replaced or dropped.");
    return FAIL(err, STATUS_DENIED, "it holds %s, which does not look like a part of a data set",
                excerpt_of(path, strlen(path)).text);
}

static status inspect_entry(void *context, entry found, error *err) {
    inspection *self = context;
    size_t size = self->path.size;
    buffer_format(&self->path, "%s%s", size ? "/" : "", found.name);
    TRY(S_ISDIR(found.mode) && strchr(found.name, '=')
            ? each_entry(found.folder, found.name, inspect_entry, self, err)
            : tree_check_file(self->known, buffer_text(&self->path), S_ISREG(found.mode),
                              &self->format, err));
    self->path.size = size;
    return STATUS_OK;
}

status tree_check_disposable(const tree *self, const graph *known, error *err) {
    if (self->remote)
        return remote_tree_check_disposable(self->remote, err);
    inspection work = {known};
    const place *target = &self->local.lock.target;
    status result = self->local.lock.target_exists
                        ? each_entry(target->folder, target->name, inspect_entry, &work, err)
                        : STATUS_OK;
    buffer_release(&work.path);
    return result;
}

status tree_begin(tree *self, error *err) {
    return self->remote ? STATUS_OK : staged_folder_begin(&self->local, err);
}

status tree_create_empty(const tree *self, const char *path, error *err) {
    int descriptor;
    if (self->remote)
        return remote_tree_add(self->remote, path, NULL, NULL, NULL, err);
    TRY(staged_folder_create(&self->local, path, &descriptor, err));
    close(descriptor);
    return STATUS_OK;
}

status tree_copy_in(const tree *self, const char *name, input *from, error *err) {
    int descriptor;
    output *to = NULL;
    /* A key is any text, and must not lead out of the target. */
    for (const char *at = name; at; at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL)
        if (strspn(at, ".") >= strcspn(at, "/") && strcspn(at, "/") <= 2)
            return FAIL(err, STATUS_DENIED, "no file within a folder can have this name");
    TRY(staged_folder_create(&self->local, name, &descriptor, err));
    status result = output_open_descriptor(descriptor, true, &to, err);
    if (!result)
        result = output_copy(self->local.job, to, from, from->size_bytes, err);
    output_close(to);
    close(descriptor);
    return result;
}

status tree_open_scratch(const tree *self, int *descriptor, bool *caseless, error *err) {
    if (self->remote)
        return scratch_open(descriptor, err);
    TRY(staged_folder_create(&self->local, ".scratch", descriptor, err));
    *caseless = !faccessat(self->local.folder, ".SCRATCH", F_OK, 0);
    unlinkat(self->local.folder, ".scratch", 0);
    return STATUS_OK;
}

status tree_commit(tree *self, bool adds, error *err) {
    return self->remote ? remote_tree_commit(self->remote, err)
                        : staged_folder_commit(&self->local, adds, err);
}

void tree_close(tree *self) {
    remote_tree_free(self->remote);
    staged_folder_close(&self->local);
    *self = (tree){0};
}
