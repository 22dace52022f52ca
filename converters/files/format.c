#include "converters/files/files.h"
#include "converters/folder/paths.h"
#include "converters/rows/rows.h"

path_meaning files_meaning_of(const job *owner, const char *path) {
    struct stat found;
    if (!path_look(owner, path, &found, &(error){0}))
        return S_ISDIR(found.st_mode) ? MEANS_FOLDER : MEANS_FILE;
    if (strpbrk(path, WILDCARDS))
        return MEANS_PATTERN;
    return *last_name(path) ? MEANS_FILE : MEANS_FOLDER;
}

static const option_spec read_options[] = {
    {"match", OPTION_TEXT, "REGEX", "read only the files whose path within the folder matches"},
    {"filename-column", OPTION_TEXT, "NAME", "add a column with the path of each row's file"},
    {"hive", OPTION_FLAG, NULL, "read folders named KEY=VALUE as columns (default yes)"},
    {0},
};

static const option_spec write_options[] = {
    {"partition-by", OPTION_TEXT, "A,B,...",
     "write a folder named KEY=VALUE for each value of these columns", .repeats = true},
    {"max-file-size", OPTION_SIZE, "SIZE", "start another file before one would be larger"},
    {"as-is", OPTION_FLAG, NULL,
     "copy the files of a folder or a pattern byte for byte, tables or not"},
    {0},
};

const node files_node = {
    .name = "files",
    .kind = NODE_STORE,
    .summary = "many files as one table: a pattern such as 'logs/*.csv', or a folder",
    .read_options = read_options,
    .write_options = write_options,
};

/* The costs are on top of those of each file's own route. */
static const edge edges[] = {
    {"files.read", &files_node, &fields_node, 0.1, .reader = &files_reader},
    {"files.write", &batches_node, &files_node, 4, .writer = &files_writer},
    {"files.copy", &files_node, &files_node, 0.5, .writer = &files_copier,
     .applies = files_copy_applies},
    {0},
};

const converter files_converter = {(const node *const[]){&files_node, NULL}, edges};
