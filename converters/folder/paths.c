#include "converters/folder/paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/utf8.h"

status path_look(const job *owner, const char *path, struct stat *out, error *err) {
    int descriptor;
    TRY(path_open(owner, path, O_PATH, &descriptor, err));
    status result = fstat(descriptor, out) ? FAIL_SYSTEM(err, "cannot open it") : STATUS_OK;
    close(descriptor);
    return result;
}

excerpt file_version(const struct stat *found) {
    excerpt version;
    snprintf(version.text, sizeof version.text, "%llx %llx %lx", (unsigned long long)found->st_ino,
             (long long)found->st_mtim.tv_sec, found->st_mtim.tv_nsec);
    return version;
}

status folder_names(int folder, buffer *names, error *err) {
    _Alignas(struct dirent64) char entries[8 * KIB];
    ssize_t size;
    while ((size = getdents64(folder, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                buffer_append(names, name, strlen(name) + 1);
        }
    }
    return size ? FAIL_SYSTEM(err, "cannot list its folder") : buffer_status(names, err);
}

/* Steps over a character, and gives a number that sorts as it does. A stray byte is one too. */
static uint32_t take_character(const char **at, const char *end) {
    size_t size = LARGER(utf8_character_size(*at, (size_t)(end - *at)), 1);
    uint32_t bytes = 0;
    for (size_t i = 0; i < size; i++)
        bytes = bytes << 8 | (unsigned char)*(*at)++;
    return bytes;
}

/* Steps over one element of the pattern other than `*`. */
static bool element_matches(const char **pattern, const char *end, uint32_t character) {
    const char *at = *pattern + 1;
    bool negated = at < end && (*at == '!' || *at == '^');
    at += negated;
    const char *closer =
        **pattern == '[' && at < end ? memchr(at + 1, ']', (size_t)(end - at - 1)) : NULL;
    if (!closer) {
        uint32_t wanted = take_character(pattern, end);
        return wanted == '?' || wanted == character;
    }
    bool found = false;
    while (at < closer) {
        uint32_t lowest = take_character(&at, closer);
        uint32_t highest = lowest;
        if (*at == '-' && at + 1 < closer) {
            at++;
            highest = take_character(&at, closer);
        }
        found |= character >= lowest && character <= highest;
    }
    *pattern = closer + 1;
    return found != negated;
}

bool name_matches(const char *pattern, size_t size, const char *name) {
    const char *pattern_end = pattern + size;
    const char *name_end = name + strlen(name);
    /* Only the latest star ever needs to take more. */
    const char *after_star = NULL;
    const char *star_took = NULL;
    if (*name == '.' && *pattern != '.')
        return false;
    while (name < name_end) {
        if (pattern < pattern_end && *pattern == '*') {
            after_star = ++pattern;
            star_took = name;
        } else if (pattern == pattern_end ||
                   !element_matches(&pattern, pattern_end, take_character(&name, name_end))) {
            if (!after_star)
                return false;
            take_character(&star_took, name_end);
            name = star_took;
            pattern = after_star;
        }
    }
    while (pattern < pattern_end && *pattern == '*')
        pattern++;
    return pattern == pattern_end;
}
