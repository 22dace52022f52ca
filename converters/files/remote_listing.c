/* Patterns and folders at a remote site. Each request costs far more than the names in its answer,
 * so whatever is read to any depth is listed at once, and matched here. */
#include <stdio.h>

#include "converters/files/hive.h"
#include "converters/files/remote_tree.h"
#include "converters/files/walker.h"

/* A key of S3 has at most this many bytes, so no name within it has more. */
#define LIMIT_NAME 1024

match path_matches(const char *pattern, const char *path, bool takes_all) {
    for (;; path += strcspn(path, "/") + 1) {
        char name[LIMIT_NAME + 1];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(path, "/"), path);
        bool is_folder = strchr(path, '/');
        const char *rest = pattern_rest(pattern);
        if (goes_to_any_depth(pattern)) {
            while (goes_to_any_depth(rest))
                rest = pattern_rest(rest);
            if (*rest && path_matches(rest, path, takes_all) == MATCH_FILE)
                return MATCH_FILE;
            bool is_hidden = takes_all || (!is_folder && pattern != walk_everything)
                                 ? *name == '.'
                                 : name_is_private(name, is_folder);
            if (is_hidden || !is_folder)
                return is_hidden || *rest ? MATCH_NONE : MATCH_FILE;
            continue;
        }
        size_t size = strcspn(pattern, "/");
        bool is_named_so = size == strlen(name) && !memcmp(pattern, name, size);
        if (!is_named_so && !name_matches(pattern, size, name))
            return MATCH_NONE;
        if (!is_folder)
            return pattern[size] ? MATCH_NONE : MATCH_FILE;
        if (!pattern[size] && !strchr(name, '='))
            return MATCH_FOLDER;
        pattern = *rest ? rest : walk_everything;
    }
}

/* The listing of one folder. */
typedef struct level {
    walker *walker;
    site *site;
    const char *whole_pattern;
    const char *pattern; /* what is left of that here */
    size_t folder_size;
} level;

/* A folder may be written anew from its own files. */
static bool is_in_target(const walker *self, const char *path) {
    const endpoint *target = self->run->target;
    if (!target->location || !starts_with(path, target->location) ||
        strlen(target->location) <= self->out->base_size)
        return false;
    path += strlen(target->location);
    return !*path || *path == '/' || path[-1] == '/';
}

static status set_path(walker *self, const char *path, error *err) {
    self->path.size = 0;
    buffer_append_text(&self->path, path);
    return buffer_status(&self->path, err);
}

static status take_file(const level *self, const remote_file *found, error *err) {
    walker *work = self->walker;
    const char *below = found->path + work->out->base_size;
    if (!strcmp(last_name(below), COMMITTING))
        return remote_tree_refuse_unfinished(found->path, err);
    if (starts_with(below, MARKER_START))
        buffer_append(&work->out->markers, below, strlen(below) + 1);
    TRY(set_path(work, found->path, err));
    if (starts_with(below, "_delta_log/") && self->whole_pattern == walk_everything &&
        !work->takes_all)
        return walker_omit(work, OMITTED_LOG, err);
    if (path_matches(self->whole_pattern, below, work->takes_all) != MATCH_FILE)
        return STATUS_OK;
    return walker_add_file(work, found->size_bytes, found->version,
                           is_in_target(work, found->path) ? OMITTED_TARGET : OMISSION_COUNT, err);
}

static status walk_level(level self, const char *folder, error *err);

static status visit(void *context, const remote_file *found, error *err) {
    level inner = *(const level *)context;
    const char *name = found->path + inner.folder_size;
    if (*last_name(found->path))
        return take_file(&inner, found, err);
    if (goes_to_any_depth(inner.pattern) || !*name)
        return STATUS_OK;
    /* Whether some file in the folder could match depends on the pattern's first name alone. */
    size_t size = strcspn(inner.pattern, "/");
    char *first = memory_format("%.*s%s", (int)size, inner.pattern, inner.pattern[size] ? "/" : "");
    char *within = memory_format("%sfile", name);
    bool ready = first && within;
    match outcome = ready ? path_matches(first, within, false) : MATCH_NONE;
    memory_free(first);
    memory_free(within);
    if (outcome == MATCH_NONE)
        return ready ? STATUS_OK : FAIL_MEMORY(err);
    TRY(set_path(inner.walker, found->path, err));
    if (outcome == MATCH_FOLDER)
        return walker_omit(inner.walker, OMITTED_FOLDER, err);
    inner.pattern = *pattern_rest(inner.pattern) ? pattern_rest(inner.pattern) : walk_everything;
    return walk_level(inner, found->path, err);
}

static status walk_level(level self, const char *folder, error *err) {
    /* The markers lie beside the first level's names, whatever those start with. */
    size_t fixed = strcspn(self.pattern, WILDCARDS "/");
    bool wants_markers = self.pattern == self.whole_pattern && memchr(self.pattern, '=', fixed);
    char *start = memory_format("%s%.*s", folder, wants_markers ? 0 : (int)fixed, self.pattern);
    self.folder_size = strlen(folder);
    status result = start ? self.site->ops->list(self.site, start, goes_to_any_depth(self.pattern),
                                                 visit, &self, err)
                          : FAIL_MEMORY(err);
    memory_free(start);
    return result;
}

/* A file that really has the pattern for its name is the only one that is meant. */
static void prefer_exact_name(walker *self, const char *location) {
    listed_file *files = (listed_file *)self->files.data;
    size_t count = self->files.size / sizeof *files;
    size_t exact = 0;
    while (exact < count && strcmp(files[exact].path, location) != 0)
        exact++;
    for (size_t i = 0; exact < count && i < count; i++) {
        if (i == exact)
            continue;
        memory_free(files[i].path);
        memory_free(files[i].version);
    }
    if (exact == count)
        return;
    files[0] = files[exact];
    self->files.size = sizeof *files;
}

status walk_remote(walker *self, error *err) {
    endpoint *source = self->run->source;
    const char *location = source->location;
    level top = {self};
    TRY(endpoint_site(source, self->run->job, &top.site, err));
    bool is_pattern =
        *remote_wildcard(location) || stack_of_path(self->run->graph, location).nodes[0];
    size_t size = is_pattern ? remote_base_size(location) : strlen(location);
    char *folder =
        memory_format("%.*s%s", (int)size, location, location[size - 1] == '/' ? "" : "/");
    if (!folder)
        return FAIL_MEMORY(err);
    self->out->is_folder = !is_pattern;
    self->out->base_size = strlen(folder);
    top.whole_pattern = top.pattern = is_pattern ? location + size : walk_everything;
    status result = walk_level(top, folder, err);
    memory_free(folder);
    prefer_exact_name(self, location);
    return result;
}

status listing_fetch(const listing *self, const run *owner, size_t index, error *err) {
    listed_file *file = &self->files[index];
    site *there = owner->source->site;
    if (!there || file->fetched)
        return STATUS_OK;
    remote_file wanted = {file->path, file->size_bytes};
    snprintf(wanted.version, sizeof wanted.version, "%s", file->version);
    return there->ops->open_input(there, &wanted, &file->fetched, err);
}
