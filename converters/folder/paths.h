/* Looking at folders, and matching names. */
#ifndef INTO_CONVERTERS_FOLDER_PATHS_H
#define INTO_CONVERTERS_FOLDER_PATHS_H

#include <sys/stat.h>

#include "core/buffer.h"
#include "core/place.h"

#define WILDCARDS "*?["

/* As stat(2), within the job's root. */
MUST_USE status path_look(const job *owner, const char *path, struct stat *out, error *err);
/* Text that changes when the file is written or replaced. */
excerpt file_version(const struct stat *found);
/* Appends the names in an open folder, each with a NUL after it, in no order. */
MUST_USE status folder_names(int folder, buffer *names, error *err);

/* Steps through such names: `for (name = NULL; (name = next_name(&names, name));)`. */
static inline const char *next_name(const buffer *names, const char *name) {
    size_t at = name ? (size_t)(name - names->data) + strlen(name) + 1 : 0;
    return at < names->size ? names->data + at : NULL;
}

static inline const char *last_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static inline bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* Whether a name matches the `size` bytes of a pattern with `*`, `?` and `[...]`. These count in
 * characters of UTF-8, whatever the locale, and none matches a dot at the start. */
bool name_matches(const char *pattern, size_t size, const char *name);

static inline bool ends_with(const char *text, const char *end) {
    size_t size = strlen(text);
    return size >= strlen(end) && !strcmp(text + size - strlen(end), end);
}

/* Gives the pattern after its first name. */
static inline const char *pattern_rest(const char *pattern) {
    pattern += strcspn(pattern, "/");
    return pattern + strspn(pattern, "/");
}

static inline bool goes_to_any_depth(const char *pattern) {
    return starts_with(pattern, "**") && (!pattern[2] || pattern[2] == '/');
}

/* What programs keep beside their data. Only a partition's name may start so. */
static inline bool name_is_private(const char *name, bool is_folder) {
    return *name == '.' || (*name == '_' && !(is_folder && strchr(name, '=')));
}

#endif
