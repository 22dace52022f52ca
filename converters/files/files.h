/* Many files as one table: a pattern or a folder. Each file takes its own route through the graph,
 * so nothing here knows a format. */
#ifndef INTO_CONVERTERS_FILES_FILES_H
#define INTO_CONVERTERS_FILES_FILES_H

#include "graph/stage.h"

extern const node files_node;
extern const reader_ops files_reader;
extern const writer_ops files_writer;
/* The relay that copies files byte for byte, where --as-is asks for that. */
extern const writer_ops files_copier;
bool files_copy_applies(const struct run *run);

typedef enum path_meaning {
    MEANS_FILE,
    MEANS_FOLDER,
    MEANS_PATTERN /* only as a source */
} path_meaning;

/* What is there under that very name counts first; after that, a last slash or a wildcard. */
path_meaning files_meaning_of(const job *owner, const char *path);

/* Converts, and after the commit deletes the files that were read, unless they have changed. */
MUST_USE status files_convert_and_delete(struct run *run, error *err);

#endif
