/* The folder of a data set, which is staged either here or on another host. */
#ifndef INTO_CONVERTERS_FILES_TREE_H
#define INTO_CONVERTERS_FILES_TREE_H

#include "converters/folder/staged.h"
#include "graph/stage.h"

/* A zeroed tree may be closed. */
typedef struct tree {
    struct remote_tree *remote; /* if set, it does all the work: see remote_tree.h */
    staged_folder local;
    bool occupied; /* the target is there, and is not empty */
} tree;

/* Waits for the lock. Close the tree also after a failure. */
MUST_USE status tree_open(tree *self, const writing *context, error *err);
/* Refuses a target that holds anything but the files of one data set. */
MUST_USE status tree_check_disposable(const tree *self, const graph *known, error *err);
/* Makes the hidden folder. */
MUST_USE status tree_begin(tree *self, error *err);
/* Makes an empty file. */
MUST_USE status tree_create_empty(const tree *self, const char *path, error *err);
/* Makes a file of a local tree with the bytes of an input whose size is known. */
MUST_USE status tree_copy_in(const tree *self, const char *name, input *from, error *err);
/* Opens a nameless file, and tells whether the target takes `a` and `A` for one name. */
MUST_USE status tree_open_scratch(const tree *self, int *descriptor, bool *caseless, error *err);
/* Syncs the hidden folder and makes it the target. If it `adds`, the target keeps its files. */
MUST_USE status tree_commit(tree *self, bool adds, error *err);
/* Removes the hidden folder, which after a commit holds what was replaced. */
void tree_close(tree *self);

/* Refuses a file, given by its path within the target, that no data set would have. `*format`
 * starts as NULL, and becomes that of the first data file. */
MUST_USE status tree_check_file(const graph *known, const char *path, bool is_plain,
                                const node **format, error *err);

#endif
