#include "converters/files/remote_tree.h"

#include <stdlib.h>

#include "converters/files/shard.h"
#include "converters/files/walker.h"
#include "graph/store.h"

typedef struct new_file {
    char *path;
    upload *upload;
    bool overwrites;
    bool is_visible;
} new_file;

struct remote_tree {
    const writing *context;
    site *site;
    char *folder; /* with a slash at its end */
    char *marker;
    bool is_marked;
    name_list old; /* in order, without the marker */
    const set_layout *layout;
    pthread_mutex_t lock;
    buffer files;
};

static new_file *new_files(const remote_tree *self, size_t *count) {
    *count = self->files.size / sizeof(new_file);
    return (new_file *)self->files.data;
}

/* Also for new files, which start with their paths. */
static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool is_old(const remote_tree *self, const char *path) {
    return self->old.count &&
           bsearch(&path, self->old.names, self->old.count, sizeof path, compare_paths);
}

static bool is_new(const remote_tree *self, const char *path) {
    size_t count;
    const new_file *files = new_files(self, &count);
    return count && bsearch(&path, files, count, sizeof *files, compare_paths);
}

status remote_tree_refuse_unfinished(const char *marker, error *err) {
    error_hint(
        err,
        "If no run is at work, write it anew with --replace, or check its files and drop %.180s.",
        marker);
    return FAIL(err, STATUS_IO, "a run is changing this data set, or died while it did");
}

static status note_old(void *context, const remote_file *found, error *err) {
    remote_tree *self = context;
    bool is_marker = !strcmp(found->path, self->marker);
    self->is_marked |= is_marker;
    return is_marker || !*last_name(found->path) ? STATUS_OK
                                                 : name_list_add(&self->old, found->path, err);
}

static status list_old(remote_tree *self, error *err) {
    name_list_release(&self->old);
    TRY(self->site->ops->list(self->site, self->folder, true, note_old, self, err));
    if (self->old.count)
        qsort(self->old.names, self->old.count, sizeof(char *), compare_paths);
    return STATUS_OK;
}

static status tree_new(const writing *context, size_t size, remote_tree **out, error *err) {
    const char *location = context->target->location;
    remote_tree *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (remote_tree){context, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->folder =
        memory_format("%.*s%s", (int)size, location, location[size - 1] == '/' ? "" : "/");
    if (!self->folder || !(self->marker = memory_format("%s" COMMITTING, self->folder)))
        return FAIL_MEMORY(err);
    TRY(endpoint_site(context->target, context->job, &self->site, err));
    return list_old(self, err);
}

status remote_tree_open(const writing *context, remote_tree **out, bool *occupied, error *err) {
    const char *location = context->target->location;
    if (strchr(location, '*'))
        return FAIL(err, STATUS_USAGE, "a pattern cannot be written to");
    TRY(tree_new(context, strlen(location), out, err));
    *occupied = (*out)->old.count;
    return (*out)->is_marked && context->mode != IF_EXISTS_REPLACE
               ? remote_tree_refuse_unfinished((*out)->marker, err)
               : STATUS_OK;
}

status remote_tree_check_disposable(const remote_tree *self, error *err) {
    const node *format = NULL;
    size_t count;
    new_file *files = new_files(self, &count);
    if (count)
        qsort(files, count, sizeof *files, compare_paths);
    for (size_t i = 0; i < self->old.count; i++)
        if (!is_new(self, self->old.names[i]))
            TRY(tree_check_file(self->context->run->graph,
                                self->old.names[i] + strlen(self->folder), true, &format, err));
    return STATUS_OK;
}

uint64_t remote_tree_next_number(const remote_tree *self) {
    uint64_t number = 0;
    for (size_t i = 0; i < self->old.count; i++)
        number = LARGER(number, shard_number_after(last_name(self->old.names[i])));
    return number;
}

static status tell_catalog(const remote_tree *self, const buffer *partitions, error *err) {
    const set_layout *layout = self->layout;
    if (!layout || !self->site->ops->register_table)
        return STATUS_OK;
    field keys = {.type = TYPE_STRUCT};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < layout->keys.child_count; i++) {
        const field *key = &layout->table.children[layout->key_columns[i]];
        result = field_add_copy(&keys, key->name, key, err);
    }
    table_description table = {self->context->target, self->folder, &layout->stored, &keys,
                               partitions};
    if (!result)
        result = self->site->ops->register_table(self->site, &table, err);
    field_release(&keys);
    return result;
}

status remote_tree_describe(remote_tree *self, const set_layout *layout, error *err) {
    self->layout = layout;
    return tell_catalog(self, NULL, err);
}

static bool overwrites(const remote_tree *self, const char *path) {
    return self->context->mode == IF_EXISTS_REPLACE && is_old(self, path);
}

if_exists remote_tree_place(const remote_tree *self, endpoint *file) {
    file->remote = self->context->target->remote;
    file->site = self->site;
    file->location = file->label;
    file->data_set = self->folder;
    return overwrites(self, file->label) ? IF_EXISTS_REPLACE : IF_EXISTS_FAIL;
}

void remote_tree_keep(remote_tree *self, const char *path, upload *sent) {
    new_file added = {memory_copy_text(path), sent, overwrites(self, path)};
    pthread_mutex_lock(&self->lock);
    bool fits = added.path && buffer_reserve(&self->files, sizeof added);
    if (fits)
        buffer_append(&self->files, &added, sizeof added);
    self->files.failed |= !fits;
    pthread_mutex_unlock(&self->lock);
    if (fits)
        return;
    memory_free(added.path);
    output_close(&sent->output);
}

static status send_file(remote_tree *self, const char *path, input *from, site *home,
                        const remote_file *original, upload **out, error *err) {
    const site_ops *ops = self->site->ops;
    upload_terms terms = {path, overwrites(self, path) ? NULL : "", self->folder, true};
    if (terms.replaces && is_old(self, path))
        return FAIL(err, STATUS_EXISTS, "it has %s already", path + strlen(self->folder));
    if (home && home->ops == ops && ops->copy) {
        TRY(ops->open_upload(self->site, &terms, out, err));
        status result = ops->copy(*out, home, original, err);
        if (result != STATUS_UNIMPLEMENTED)
            return result ? result : output_finish(&(*out)->output, err);
        *err = (error){0};
        output_close(&(*out)->output);
        *out = NULL;
    }
    if (!home)
        return site_send(self->site, &terms, from, out, err);
    TRY(home->ops->open_input(home, original, &from, err));
    status result = site_send(self->site, &terms, from, out, err);
    input_close(from);
    return result;
}

status remote_tree_add(remote_tree *self, const char *name, input *from, site *home,
                       const remote_file *original, error *err) {
    if (self->context->run->dry)
        return STATUS_OK;
    upload *sent = NULL;
    char *path = memory_format("%s%s", self->folder, name);
    status result =
        path ? send_file(self, path, from, home, original, &sent, err) : FAIL_MEMORY(err);
    if (result)
        output_close((output *)sent);
    else
        remote_tree_keep(self, path, sent);
    memory_free(path);
    return result;
}

static status set_marker(remote_tree *self, error *err) {
    upload *sent = NULL;
    /* Only a replacement takes over from a run that has died. */
    upload_terms terms = {self->marker, self->is_marked ? NULL : "", self->folder};
    status result = site_send(self->site, &terms, NULL, &sent, err);
    if (!result)
        result = self->site->ops->commit(sent, err);
    output_close((output *)sent);
    return result == STATUS_EXISTS ? remote_tree_refuse_unfinished(self->marker, err) : result;
}

static status reveal(void *context, size_t index, error *err) {
    remote_tree *self = context;
    new_file *file = (new_file *)self->files.data + index;
    TRY(job_check(self->context->job, err));
    status result = self->site->ops->commit(file->upload, err);
    /* Where no answer came, it may be visible all the same. */
    file->is_visible = result != STATUS_EXISTS && result != STATUS_DENIED;
    return result;
}

static status reveal_all(remote_tree *self, error *err) {
    size_t count;
    new_file *files = new_files(self, &count);
    TRY(list_old(self, err));
    if (self->old.count && self->context->mode != IF_EXISTS_APPEND) {
        TRY(writing_meets_existing(&(writing){.mode = self->context->mode == IF_EXISTS_REPLACE
                                                          ? IF_EXISTS_REPLACE
                                                          : IF_EXISTS_FAIL},
                                   err));
        TRY(remote_tree_check_disposable(self, err));
    }
    /* Taking back a commit that got no answer would delete that run's file, and some stores would
     * just overwrite it. */
    for (size_t i = 0; i < count; i++)
        if (!files[i].overwrites && is_old(self, files[i].path))
            return FAIL(err, STATUS_EXISTS, "another writer has made %.500s meanwhile",
                        files[i].path + strlen(self->folder));
    if (count)
        qsort(files, count, sizeof *files, compare_paths);
    return crew_each(self->site->crew, count, reveal, self, err);
}

static status remove_listed(const remote_tree *self, buffer *paths, error *err) {
    status result = buffer_status(paths, err);
    if (!result && paths->size)
        result = self->site->ops->remove(self->site, (const char *const *)paths->data,
                                         paths->size / sizeof(char *), self->folder, err);
    buffer_release(paths);
    return result;
}

/* Whether the target is as it was again. */
static bool take_back(const remote_tree *self) {
    size_t count;
    const new_file *files = new_files(self, &count);
    buffer paths = {0};
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        if (files[i].is_visible && !files[i].overwrites)
            buffer_append(&paths, &files[i].path, sizeof(char *));
        whole &= !files[i].is_visible || !files[i].overwrites ||
                 starts_with(last_name(files[i].path), MARKER_START);
    }
    return !remove_listed(self, &paths, &(error){0}) && whole;
}

static bool is_superseded(const remote_tree *self, const char *path) {
    if (self->context->mode == IF_EXISTS_APPEND)
        return self->files.size && starts_with(path + strlen(self->folder), PLACEHOLDER ".");
    return !is_new(self, path);
}

static status remove_superseded(const remote_tree *self, error *err) {
    buffer paths = {0};
    for (size_t i = 0; i < self->old.count; i++)
        if (is_superseded(self, self->old.names[i]))
            buffer_append(&paths, &self->old.names[i], sizeof(char *));
    return remove_listed(self, &paths, err);
}

static void add_partition(const remote_tree *self, const char *path, buffer *folders,
                          size_t *latest) {
    path += strlen(self->folder);
    size_t size = (size_t)(last_name(path) - path);
    if (!size || name_is_private(last_name(path), false) || folders->failed ||
        (folders->data && folders->size - *latest == size + 1 &&
         !memcmp(folders->data + *latest, path, size)))
        return;
    *latest = folders->size;
    buffer_append(folders, path, size);
    buffer_append_byte(folders, '\0');
}

static status register_partitions(const remote_tree *self, error *err) {
    size_t count;
    const new_file *files = new_files(self, &count);
    buffer folders = {0};
    size_t latest = 0;
    for (size_t old = 0, fresh = 0; old < self->old.count || fresh < count;) {
        bool takes_old = fresh == count || (old < self->old.count &&
                                            strcmp(self->old.names[old], files[fresh].path) < 0);
        const char *path = takes_old ? self->old.names[old++] : files[fresh++].path;
        if (!takes_old || !is_superseded(self, path))
            add_partition(self, path, &folders, &latest);
    }
    status result = folders.failed ? FAIL_MEMORY(err) : tell_catalog(self, &folders, err);
    buffer_release(&folders);
    return result;
}

status remote_tree_commit(remote_tree *self, error *err) {
    const char *marker = self->marker;
    bool was_marked = self->is_marked;
    TRY(buffer_status(&self->files, err));
    TRY(set_marker(self, err));
    status result = reveal_all(self, err);
    /* From here on, giving up for want of the job's memory would only do harm. */
    budget *charged = memory_charge(NULL);
    bool is_sound =
        result ? take_back(self) && !was_marked : !(result = remove_superseded(self, err));
    status unmarked = is_sound ? self->site->ops->remove(self->site, &marker, 1, self->folder,
                                                         result ? &(error){0} : err)
                               : result;
    memory_charge(charged);
    if (unmarked)
        error_hint(err,
                   "The data set is marked as unfinished. Write it anew with --replace, or check "
                   "its files and drop %.180s.",
                   marker);
    TRY(result ? result : unmarked);
    return register_partitions(self, err);
}

static status close_file(void *context, size_t index, error *err) {
    new_file *file = (new_file *)context + index;
    (void)err;
    output_close((output *)file->upload);
    file->upload = NULL;
    return STATUS_OK;
}

void remote_tree_free(remote_tree *self) {
    if (!self)
        return;
    size_t count;
    new_file *files = new_files(self, &count);
    bool closed = !count || !crew_each(self->site->crew, count, close_file, files, &(error){0});
    for (size_t i = 0; i < count; i++) {
        if (!closed)
            close_file(files, i, NULL);
        memory_free(files[i].path);
    }
    buffer_release(&self->files);
    name_list_release(&self->old);
    memory_free(self->folder);
    memory_free(self->marker);
    memory_free(self);
}

static status drop_matches(remote_tree *self, const char *pattern, error *err) {
    const char *suffix = option_text(&self->context->target->options, "suffix", NULL);
    bool is_choosy = pattern || suffix;
    if (suffix && !*suffix)
        return FAIL(err, STATUS_USAGE, "--suffix is empty");
    /* An empty shell variable must not turn a folder into its whole bucket. */
    if (!is_choosy && !strchr(strstr(self->folder, "://") + 3, '/')[1]) {
        error_hint(err, "To delete all that it holds, end the URI in /**.");
        return FAIL(err, STATUS_USAGE, "it names no folder");
    }
    if (!is_choosy && !self->site->ops->is_flat)
        TRY(remote_tree_check_disposable(self, err));
    buffer paths = {0};
    for (size_t i = 0; i < self->old.count; i++) {
        const char *below = self->old.names[i] + strlen(self->folder);
        if ((!pattern || path_matches(pattern, below, true) == MATCH_FILE) &&
            (!suffix || ends_with(below, suffix)))
            buffer_append(&paths, &self->old.names[i], sizeof(char *));
    }
    size_t count = paths.size / sizeof(char *);
    if (!is_choosy && self->is_marked)
        buffer_append(&paths, &self->marker, sizeof(char *));
    if (!paths.size && !paths.failed)
        return FAIL(err, STATUS_MISSING, "no file matches");
    TRY(remove_listed(self, &paths, err));
    job_note(self->context->job, "deleted %zu file%s", count, plural(count));
    return STATUS_OK;
}

status remote_tree_drop(const writing *context, error *err) {
    const char *location = context->target->location;
    bool is_pattern = strchr(location, '*');
    size_t size = is_pattern ? remote_base_size(location) : strlen(location);
    remote_tree *self = NULL;
    status result = tree_new(context, size, &self, err);
    if (!result)
        result = drop_matches(self, is_pattern ? location + size : NULL, err);
    remote_tree_free(self);
    return result;
}
