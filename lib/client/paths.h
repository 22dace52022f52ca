/* The paths that a request names, and the files that they stand for on this machine. */
#ifndef INTO_LIB_CLIENT_PATHS_H
#define INTO_LIB_CLIENT_PATHS_H

#include <sys/stat.h>

#include "lib/client/link.h"

typedef struct operand {
    char *path;
    char *name; /* in a workspace, where `/` and `..` end at the top */
    bool is_read;
    bool is_written;
    bool is_overwritten; /* at most: what it holds does not matter */
} operand;

/* A zeroed list is empty and ready. The source comes first. */
typedef struct operands {
    operand *items;
    size_t count;
} operands;

/* Release the list also after a failure. */
MUST_USE status operands_find(const client_call *what, operands *out, error *err);
void operands_release(operands *self);
/* The name of a path in a workspace, for memory_free(); NULL if there is no memory. */
MUST_USE char *workspace_name(const char *path);

/* Calls `visit` for each file that is there, or that matches, and for each folder and what it
 * holds. It stops at the first failure. */
typedef status file_visitor(void *context, const char *path, const struct stat *found, error *err);
MUST_USE status operand_visit(const operand *self, file_visitor *visit, void *context, error *err);

/* lib/client/files.c: sends the files to a workspace, makes the call there, and puts what that has
 * written in place here. */
MUST_USE status call_with_files(client_link *link, const operands *named, const message *last,
                                cJSON **answer, error *err);

#endif
