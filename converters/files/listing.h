/* The files that a pattern or a folder stands for. */
#ifndef INTO_CONVERTERS_FILES_LISTING_H
#define INTO_CONVERTERS_FILES_LISTING_H

#include "graph/run.h"

typedef struct listed_file {
    char *path;
    uint64_t size_bytes;
    char *version; /* changes with the contents */
    /* The rest starts zeroed and is the catalog's. */
    input *fetched; /* see listing_fetch() */
    void *learnt;
    void (*learnt_free)(void *learnt);
    uint32_t kind;
    bool settled;
    bool skipped;
} listed_file;

typedef enum omission {
    OMITTED_UNKNOWN,
    OMITTED_SPECIAL,
    OMITTED_FOLDER,
    OMITTED_LINK,
    OMITTED_TARGET,
    OMITTED_LOG,
    OMISSION_COUNT
} omission;

/* A zeroed listing may be released. */
typedef struct listing {
    listed_file *files; /* at least one, in the order of their paths' bytes */
    size_t count;
    size_t base_size; /* of the folder that the source names, with which every path starts */
    bool is_folder;
    buffer markers; /* the names of those in that folder: see hive.h and next_name() */
    struct {
        size_t count;
        char *first;
    } omitted[OMISSION_COUNT];
} listing;

/* Lists the run's source, without the run's target. `takes_all` adds the files that are no tables.
 * Release the listing also after a failure. */
MUST_USE status listing_find(listing *self, const run *owner, bool takes_all, error *err);
/* Opens a remote file as it was listed, and leaves that in `fetched` for whoever reads it. The
 * bytes of a small one start to come at once. Does nothing for a local file. */
MUST_USE status listing_fetch(const listing *self, const run *owner, size_t index, error *err);
/* Tells of what was passed over. */
void listing_note(const listing *self, job *owner);
void listing_release(listing *self);

/* What the source says that its files are made of, and for the rest what this one's name says. */
stack listing_stack_of(const run *owner, const char *path);

/* The part of a file's path that lies within the source's folder. */
static inline const char *listing_below(const listing *self, size_t index) {
    return self->files[index].path + self->base_size;
}

#endif
