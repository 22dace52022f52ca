/* As near to all or nothing as a remote folder gets. Its files are sent unseen, and are made
 * visible together at the end. While that goes on the folder holds the file COMMITTING, with which
 * no run reads it or adds to it. */
#ifndef INTO_CONVERTERS_FILES_REMOTE_TREE_H
#define INTO_CONVERTERS_FILES_REMOTE_TREE_H

#include "converters/files/layout.h"
#include "converters/folder/paths.h"
#include "graph/site.h"

#define COMMITTING MARKER_START "committing"

typedef struct remote_tree remote_tree;

/* Lists the target. Free the tree also after a failure. */
MUST_USE status remote_tree_open(const writing *context, remote_tree **out, bool *occupied,
                                 error *err);
/* Refuses a target of which anything but the files of a data set would be deleted. */
MUST_USE status remote_tree_check_disposable(const remote_tree *self, error *err);
/* The first number that no old file has, so that those stay whole until the new are all there. */
uint64_t remote_tree_next_number(const remote_tree *self);
/* Tells the columns, for a catalog, and checks that this takes them. Borrows the layout. */
MUST_USE status remote_tree_describe(remote_tree *self, const set_layout *layout, error *err);

/* Makes a labelled endpoint one of the tree's files, and gives the mode to write it in. */
if_exists remote_tree_place(const remote_tree *self, endpoint *file);
/* Takes over a finished upload. Any thread. A lack of memory shows at the commit. */
void remote_tree_keep(remote_tree *self, const char *path, upload *sent);
/* Sends and keeps a file, whose `name` is its path within the tree. It gets the bytes of `from`,
 * or none if that is NULL. If those are `original` at the site `home`, the server may copy them.
 * Any thread. */
MUST_USE status remote_tree_add(remote_tree *self, const char *name, input *from, site *home,
                                const remote_file *original, error *err);

MUST_USE status remote_tree_commit(remote_tree *self, error *err);
/* Rolls back what is not committed. `self` may be NULL. */
void remote_tree_free(remote_tree *self);

/* Deletes the files of a folder or a pattern. */
MUST_USE status remote_tree_drop(const writing *context, error *err);
/* Always fails: `marker` is the path of a COMMITTING that is in the way. */
MUST_USE status remote_tree_refuse_unfinished(const char *marker, error *err);

/* The first wildcard in the path of a URI, or else its end. */
static inline const char *remote_wildcard(const char *location) {
    const char *path = strchr(strstr(location, "://") + 3, '/');
    return path + strcspn(path, WILDCARDS);
}

/* The size of the folders before that. */
static inline size_t remote_base_size(const char *location) {
    const char *slash = memrchr(location, '/', (size_t)(remote_wildcard(location) - location));
    return (size_t)(slash - location) + 1;
}

#endif
