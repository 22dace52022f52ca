#include "converters/files/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "converters/files/files.h"
#include "converters/files/hive.h"
#include "converters/files/walker.h"
#include "converters/folder/paths.h"

const char walk_everything[] = "**";

stack listing_stack_of(const run *owner, const char *path) {
    const stack *given = &owner->source->parts;
    stack found = given->count > 1 ? *given : stack_of_path(owner->graph, path);
    found.nodes[0] = given->nodes[0] ? given->nodes[0] : stack_of_path(owner->graph, path).nodes[0];
    return found;
}

status walker_omit(walker *self, omission why, error *err) {
    const char *path = buffer_text(&self->path);
    char **first = &self->out->omitted[why].first;
    if (self->out->omitted[why].count++ && strcmp(*first, path) <= 0)
        return STATUS_OK;
    memory_free(*first);
    *first = memory_copy_text(path);
    return *first ? STATUS_OK : FAIL_MEMORY(err);
}

static status blame_path(walker *self, status result, error *err) {
    if (result && self->path.size)
        error_at_place(err, buffer_text(&self->path));
    return result;
}

static bool is_target(const walker *self, const struct stat *found) {
    return found->st_ino == self->target.st_ino && found->st_dev == self->target.st_dev;
}

status walker_add_file(walker *self, uint64_t size_bytes, const char *version, omission doubt,
                       error *err) {
    const char *path = buffer_text(&self->path);
    bool wanted = true;
    if (self->regex)
        TRY(self->regex_ops->search(self->regex, path + self->out->base_size,
                                    strlen(path + self->out->base_size), &wanted, err));
    /* A pattern that takes everything still does not mean _SUCCESS and its like. */
    bool has_format = self->takes_all || listing_stack_of(self->run, path).nodes[0];
    bool is_marker = !self->takes_all && *last_name(path) == '_' && (!size_bytes || !has_format);
    if (!wanted || is_marker)
        return STATUS_OK;
    if (!has_format && doubt != OMITTED_TARGET)
        doubt = OMITTED_UNKNOWN;
    if (doubt != OMISSION_COUNT)
        return walker_omit(self, doubt, err);
    if (!buffer_reserve(&self->files, sizeof(listed_file)))
        return FAIL_MEMORY(err);
    listed_file added = {memory_copy_text(path), size_bytes, memory_copy_text(version)};
    buffer_append(&self->files, &added, sizeof added);
    return added.path && added.version ? STATUS_OK : FAIL_MEMORY(err);
}

static status add_file(walker *self, const struct stat *found, error *err) {
    omission doubt = is_target(self, found)    ? OMITTED_TARGET
                     : S_ISREG(found->st_mode) ? OMISSION_COUNT
                                               : OMITTED_SPECIAL;
    return walker_add_file(self, (uint64_t)found->st_size, file_version(found).text, doubt, err);
}

static status walk(walker *self, const char *pattern, error *err);

/* Goes into the folder at the path. */
static status descend(walker *self, const struct stat *found, const char *pattern, error *err) {
    if (is_target(self, found))
        return walker_omit(self, OMITTED_TARGET, err);
    size_t size = self->path.size;
    buffer_append_byte(&self->path, '/');
    TRY(walk(self, pattern, err));
    self->path.size = size;
    return STATUS_OK;
}

/* Takes an entry that the pattern's first name matches. `found` is what any link leads to. */
static status take_match(walker *self, const struct stat *found, const char *pattern, error *err) {
    const char *rest = pattern_rest(pattern);
    bool asks_for_folder = strchr(pattern, '/');
    if (!S_ISDIR(found->st_mode))
        return asks_for_folder ? STATUS_OK : add_file(self, found, err);
    if (*rest)
        return descend(self, found, rest, err);
    return asks_for_folder || strchr(last_name(buffer_text(&self->path)), '=')
               ? descend(self, found, walk_everything, err)
               : walker_omit(self, OMITTED_FOLDER, err);
}

/* Looks at the entry at the path, whose name is `name`. */
static status visit(walker *self, int folder, const char *name, const char *pattern, error *err) {
    bool deep = goes_to_any_depth(pattern);
    const char *wanted = pattern;
    while (goes_to_any_depth(wanted))
        wanted = pattern_rest(wanted);
    bool matches = *wanted ? name_matches(wanted, strcspn(wanted, "/"), name) : *name != '.';
    struct stat found;
    if (!matches && (!deep || *name == '.'))
        return STATUS_OK;
    if (fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? STATUS_OK
                               : blame_path(self, FAIL_SYSTEM(err, "cannot open it"), err);
    if (!*wanted && walker_passes_over(self, name, S_ISDIR(found.st_mode)) &&
        (pattern == walk_everything || S_ISDIR(found.st_mode)))
        return strcmp(name, "_delta_log") ? STATUS_OK : walker_omit(self, OMITTED_LOG, err);
    bool is_link = S_ISLNK(found.st_mode);
    error broken = {0};
    if (is_link &&
        path_look(self->run->job, buffer_text(&self->path), &found, matches ? err : &broken))
        return matches ? blame_path(self, err->code, err) : STATUS_OK;
    bool enters = deep && S_ISDIR(found.st_mode) && !walker_passes_over(self, name, true);
    /* Links may go in a circle, or lead to files that are read anyway. */
    if (enters)
        TRY(is_link ? walker_omit(self, OMITTED_LINK, err) : descend(self, &found, pattern, err));
    if (!matches || (enters && !strchr(wanted, '/')))
        return STATUS_OK;
    return take_match(self, &found, wanted, err);
}

/* Looks at each entry of the folder at the path, which is empty or ends in a slash. */
static status walk(walker *self, const char *pattern, error *err) {
    const job *owner = self->run->job;
    size_t size = self->path.size;
    int folder;
    TRY(job_check(owner, err));
    TRY(buffer_status(&self->path, err));
    TRY(blame_path(self,
                   path_open(owner, size ? buffer_text(&self->path) : ".", O_RDONLY | O_DIRECTORY,
                             &folder, err),
                   err));
    buffer names = {0};
    /* No list of entries has these, so they are taken at their word. */
    if (starts_with(pattern, "../") || starts_with(pattern, "./")) {
        buffer_append(&names, pattern, strcspn(pattern, "/"));
        buffer_append_byte(&names, '\0');
    }
    status result = blame_path(self, folder_names(folder, &names, err), err);
    for (const char *name = NULL; !result && (name = next_name(&names, name));) {
        if (size == self->out->base_size && starts_with(name, MARKER_START))
            buffer_append(&self->out->markers, name, strlen(name) + 1);
        self->path.size = size;
        buffer_append_text(&self->path, name);
        result = visit(self, folder, name, pattern, err);
    }
    close(folder);
    buffer_release(&names);
    return result ? result : buffer_status(&self->path, err);
}

/* The size of the folders before the first wildcard. One that is really named so has none. */
static size_t find_base(walker *self, const char *pattern) {
    size_t size = 0;
    for (const char *slash; (slash = strchr(pattern + size, '/'));) {
        struct stat found;
        size_t longer = (size_t)(slash - pattern) + 1;
        self->path.size = 0;
        buffer_append(&self->path, pattern, longer);
        if (strcspn(pattern + size, WILDCARDS) < longer - size &&
            path_look(self->run->job, buffer_text(&self->path), &found, &(error){0}))
            break;
        size = longer;
    }
    return size;
}

static void find_target(walker *self) {
    const endpoint *target = self->run->target;
    if (target->remote || (endpoint_format(target)->kind == NODE_ROWS && !target->location))
        return;
    if (target->location
            ? path_look(self->run->job, target->location, &self->target, &(error){0}) != STATUS_OK
            : fstat(target->descriptor, &self->target) != 0)
        self->target = (struct stat){0};
}

static status gather(walker *self, const endpoint *source, error *err) {
    const char *location = source->location;
    const char *expression = option_text(&source->options, "match", NULL);
    if (expression) {
        TRY(module_symbol("regex", "pcre_regex", (const void **)&self->regex_ops, err));
        TRY(self->regex_ops->compile(expression, &self->regex, err));
    }
    if (source->remote)
        return walk_remote(self, err);
    path_meaning meaning = files_meaning_of(self->run->job, location);
    self->out->is_folder = meaning == MEANS_FOLDER;
    size_t base_size = meaning == MEANS_FOLDER ? strlen(location) : find_base(self, location);
    self->path.size = 0;
    buffer_append(&self->path, location, base_size);
    if (meaning == MEANS_FOLDER && *last_name(location))
        buffer_append_byte(&self->path, '/');
    self->out->base_size = self->path.size;
    if (meaning != MEANS_FILE) {
        find_target(self);
        return walk(self, meaning == MEANS_FOLDER ? walk_everything : location + base_size, err);
    }
    struct stat found;
    buffer_append_text(&self->path, location + base_size);
    TRY(buffer_status(&self->path, err));
    TRY(path_look(self->run->job, location, &found, err));
    return add_file(self, &found, err);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const listed_file *)a)->path, ((const listed_file *)b)->path);
}

static void release_file(listed_file *self) {
    if (self->learnt)
        self->learnt_free(self->learnt);
    input_close(self->fetched);
    memory_free(self->path);
    memory_free(self->version);
}

/* A pattern with `**` twice can reach a file in several ways. */
static void sort_uniquely(listing *self) {
    qsort(self->files, self->count, sizeof *self->files, compare_paths);
    size_t kept = 1;
    for (size_t i = 1; i < self->count; i++) {
        if (compare_paths(&self->files[i], &self->files[kept - 1]))
            self->files[kept++] = self->files[i];
        else
            release_file(&self->files[i]);
    }
    self->count = kept;
}

static const char *const reasons[OMISSION_COUNT] = {
    [OMITTED_UNKNOWN] = "the name does not tell the format, which --from FORMAT would",
    [OMITTED_SPECIAL] = "only plain files are read",
    [OMITTED_FOLDER] = "a pattern goes into folders only with ** or a slash",
    [OMITTED_LINK] = "links to folders are not followed",
    [OMITTED_TARGET] = "it is the target",
    [OMITTED_LOG] = "a Delta table's log is not read, so rows that it has deleted come too",
};

static status refuse_nothing(const listing *self, bool has_expression, error *err) {
    for (size_t why = OMISSION_COUNT; why-- > 0;)
        if (self->omitted[why].count)
            error_hint(err, "%.200s is passed over: %s.", self->omitted[why].first, reasons[why]);
    return FAIL(err, STATUS_MISSING,
                self->is_folder && !has_expression ? "it has no file to read" : "no file matches");
}

status listing_find(listing *self, const run *owner, bool takes_all, error *err) {
    walker work = {self, owner, takes_all};
    status result = gather(&work, owner->source, err);
    self->files = (listed_file *)work.files.data;
    self->count = work.files.size / sizeof(listed_file);
    buffer_release(&work.path);
    if (work.regex)
        work.regex_ops->free(work.regex);
    TRY(result);
    if (!self->count)
        return refuse_nothing(self, work.regex_ops, err);
    sort_uniquely(self);
    return buffer_status(&self->markers, err);
}

void listing_note(const listing *self, job *owner) {
    for (size_t why = 0; why < OMISSION_COUNT; why++) {
        size_t count = self->omitted[why].count;
        const char *first = self->omitted[why].first;
        if (count == 1)
            job_note(owner, "passed over %s: %s", excerpt_of(first, strlen(first)).text,
                     reasons[why]);
        else if (count)
            job_note(owner, "passed over %s and %zu more: %s",
                     excerpt_of(first, strlen(first)).text, count - 1, reasons[why]);
    }
}

void listing_release(listing *self) {
    for (listed_file *each = self->files; self->count && each < self->files + self->count; each++)
        release_file(each);
    for (size_t why = 0; why < OMISSION_COUNT; why++)
        memory_free(self->omitted[why].first);
    memory_free(self->files);
    buffer_release(&self->markers);
    *self = (listing){0};
}
