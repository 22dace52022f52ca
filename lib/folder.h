/* A database as a folder, with a file for each table. What files cannot say (the tables' exact
 * names and types, NOT NULL and primary keys) stands beside them in `_tables.json`. */
#ifndef INTO_LIB_FOLDER_H
#define INTO_LIB_FOLDER_H

#include <cjson/cJSON.h>

#include "core/staging.h"
#include "graph/site.h"
#include "graph/store.h"
#include "lib/request.h"

/* A zeroed folder may be closed. */
typedef struct folder {
    char *path; /* ends with a slash */
    cJSON *manifest;
    staging staging; /* of the manifest */
    place made;      /* the folder, if it was not there before */
    /* In the place of those two, for a folder on another machine: */
    endpoint remote;
    remote_file old_manifest;
    upload *upload;
} folder;

bool folder_is_remote(const char *uri);

/* Each takes `size` bytes of `path`. Close the folder also after a failure. */
MUST_USE status folder_open_source(folder *self, request *whole, const char *path, size_t size,
                                   error *err);
/* Makes it if need be, and waits until other runs into it are done. */
MUST_USE status folder_open_target(folder *self, request *whole, const char *path, size_t size,
                                   error *err);

/* Adds a table for each file whose name tells a format; `files` gets their names in that order. */
MUST_USE status folder_list(const folder *self, job *owner, const graph *known,
                            store_listing *tables, name_list *files, error *err);
/* The columns of the table in this file, as --schema takes them; NULL if they are not known. */
const cJSON *folder_schema(const folder *self, const char *file);

/* The file for a table, for memory_free(). Bytes that mean something in a path are escaped. */
MUST_USE char *folder_file_name(const char *table, const char *ending);
/* Records a table. `appended` says that the file may also hold earlier rows. */
MUST_USE status folder_describe(folder *self, const store_item *table, const char *file,
                                const field *schema, bool appended, error *err);
MUST_USE status folder_finish(folder *self, error *err);
MUST_USE status folder_commit(folder *self, error *err);
/* After the files' own stagings are closed. Removes a folder that was made and has stayed empty. */
void folder_close(folder *self);

#endif
