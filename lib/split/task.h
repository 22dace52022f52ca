/* The conversion that a manifest describes, at work on some of its splits. */
#ifndef INTO_LIB_SPLIT_TASK_H
#define INTO_LIB_SPLIT_TASK_H

#include "converters/files/catalog.h"
#include "converters/files/joint.h"
#include "lib/split/manifest.h"

/* Rows in a range of keys, whatever their order. */
typedef struct key_checksum {
    _Atomic uint64_t sum;
    bool drops_rows;
} key_checksum;

typedef struct task {
    manifest *manifest;
    request request;
    source_share share;
    share_range range;
    file_choice choice;
    buffer files; /* of listed_file; they borrow from `lines` */
    cJSON *lines;
    hive hive;
    field stored;
    profile evidence;
    joint joint;
    key_checksum checksum;
} task;

/* Reads the manifest's request, with all of the source and with the real target. Free the task also
 * after a failure. */
MUST_USE status task_new(manifest *from, task **out, error *err);
/* The same for a request of the caller's. */
MUST_USE status task_new_for(manifest *from, const cJSON *document, task **out, error *err);
/* Adds a split to what is read. Its bounds are heeded only if it `is_alone`. */
MUST_USE status task_add_split(task *self, size_t split, bool is_alone, error *err);
/* Lets the merge's findings, in the form of its header, decide the types. */
MUST_USE status task_take_findings(task *self, const cJSON *findings, error *err);
/* Takes the target's place with a new folder within the work folder. */
MUST_USE status task_stage(task *self, size_t split, error *err);
MUST_USE status task_convert(task *self, error *err);
/* Gives the outcome of reading the task's files, unless one of them is not as it was listed. */
MUST_USE status task_check_files(task *self, status outcome, error *err);
/* Opens the real target's writer. Close it also after a failure. */
MUST_USE status task_open_target(task *self, joint_step action, outflow *out, error *err);
/* `self` may be NULL. */
void task_free(task *self);

/* The files of the source as they are now; none if it has no such. Release it also after a failure.
 */
MUST_USE status task_list_source(task *self, listing *out, error *err);
/* Changes with any of the files. */
excerpt listing_checksum(const listing *files);
/* Always fails. */
MUST_USE status refuse_changed_source(const char *name, error *err);

/* lib/split/keys.c. Appends a line for each range of about `rows` rows, and counts them. Types that
 * a range alone would not show are added to `pins`, as values of --type. */
MUST_USE status keys_split(manifest *from, const cJSON *document, const char *key, uint64_t rows,
                           cJSON *pins, buffer *lines, size_t *count, error *err);
/* Reads only the rows that match, and sums them up in the task's `checksum`. */
MUST_USE status keys_narrow(task *self, const char *condition, error *err);
excerpt keys_checksum(const task *self);

/* lib/split/begin.c. Writes and reads a manifest that has been started, and sets its `secrets`.
 * Without `work` the folder is a new one beside the target. */
MUST_USE status manifest_write(manifest *self, const cJSON *document, const char *work, error *err);

#endif
