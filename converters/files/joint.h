/* A data set that many processes write. Each stages a data set of its own, in the layout that the
 * target had at the start, and the commit adopts their files. */
#ifndef INTO_CONVERTERS_FILES_JOINT_H
#define INTO_CONVERTERS_FILES_JOINT_H

#include "converters/files/layout.h"
#include "converters/files/shard.h"

typedef enum joint_step {
    JOINT_LOOKS,  /* sets `found` */
    JOINT_STAGES, /* follows `found` */
    JOINT_COMMITS /* refuses a target that is no longer as `found` says */
} joint_step;

typedef struct staged_file {
    const char *path;
    const char *below; /* the end of that: its partition's folders, and its name */
    const char *version;
    uint64_t size_bytes;
} staged_file;

/* A target has it in `joint`. */
typedef struct joint {
    joint_step step;
    set_layout found; /* only what layout_learn() sets */

    /* For the commit. The files are at the target's site, in the order of their rows. */
    const char *tag; /* is in their new names, so that a second commit can tell of the first */
    const staged_file *files;
    size_t file_count;
} joint;

/* For the writer's `open`. Says STATUS_ENOUGH if the target has the tagged files already. */
MUST_USE status joint_check_committed(const writing *context, error *err);
MUST_USE status joint_meet(joint *self, set_layout *layout, error *err);
/* Adds the files to the plan's tree, and leaves them where they are too. */
MUST_USE status joint_adopt(const joint *self, shard_plan *plan, error *err);

/* Lists the data files in a folder at the site of `beside`. Release it also after a failure. */
MUST_USE status joint_list(const run *owner, const endpoint *beside, const char *folder,
                           listing *out, error *err);

#endif
