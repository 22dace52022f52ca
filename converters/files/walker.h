/* What the walks through local and remote folders share, on their way to a listing. */
#ifndef INTO_CONVERTERS_FILES_WALKER_H
#define INTO_CONVERTERS_FILES_WALKER_H

#include "converters/files/listing.h"
#include "converters/folder/paths.h"
#include "core/regex.h"

typedef struct walker {
    listing *out;
    const run *run;
    bool takes_all;
    buffer path; /* of the entry at hand */
    buffer files;
    struct stat target; /* zeroed if there is none yet */
    const regex_ops *regex_ops;
    regex *regex;
} walker;

/* Stands for a pattern where a whole folder is read. It is known by its address. */
extern const char walk_everything[];

static inline bool walker_passes_over(const walker *self, const char *name, bool is_folder) {
    return self->takes_all ? *name == '.' : name_is_private(name, is_folder);
}

MUST_USE status walker_omit(walker *self, omission why, error *err);
/* Takes the file at the path if it is wanted. `doubt` is OMISSION_COUNT unless the caller knows a
 * reason to pass it over. */
MUST_USE status walker_add_file(walker *self, uint64_t size_bytes, const char *version,
                                omission doubt, error *err);
MUST_USE status walk_remote(walker *self, error *err);

typedef enum match {
    MATCH_NONE,
    MATCH_FILE,
    MATCH_FOLDER
} match;

/* What the pattern makes of the file at this path: MATCH_FOLDER if it only matches a folder on the
 * way, which it does not go into. */
match path_matches(const char *pattern, const char *path, bool takes_all);

#endif
