/* Files on another machine. A NODE_REMOTE names a `site_ops` in its module, and the run does the
 * rest, so that no format knows where its bytes are.
 *
 * A path here is a whole URI without secrets, such as `s3://bucket/a b.csv`, and may be shown. */
#ifndef INTO_GRAPH_SITE_H
#define INTO_GRAPH_SITE_H

#include "core/crew.h"
#include "graph/stage.h"

#define LIMIT_VERSION 128

typedef struct remote_file {
    const char *path; /* borrowed; that of a folder ends in a slash */
    uint64_t size_bytes;
    char version[LIMIT_VERSION]; /* changes with the contents; empty if nothing is known yet */
} remote_file;

/* The first member of each kind of site. Any thread may use it. */
typedef struct site {
    const struct site_ops *ops;
    job *job;
    crew *crew;
    size_t sharers; /* further endpoints that own it */
} site;

typedef struct upload_terms {
    const char *path;
    /* The version that must still be there at the commit: "" for no file, NULL for anything. */
    const char *replaces;
    const char *folder; /* of the data set that it is a file of, which need not exist; or NULL */
    bool waits;         /* its commit comes much later, so it holds few bytes after its finish */
    const char *media_type; /* may be NULL */
} upload_terms;

/* A file that nobody sees before its commit. Closing the output rolls it back until then. */
typedef struct upload {
    output output;
    struct site *site;
} upload;

/* A written data set, for a catalog. */
typedef struct table_description {
    const endpoint *target;
    const char *folder;
    const field *stored; /* the columns of its files */
    const field *keys;
    const buffer *partitions; /* their folders within it, each with a NUL after it */
} table_description;

typedef status remote_visitor(void *context, const remote_file *found, error *err);

/* A site that can only be read has just `open`, `open_input` and `close`. */
typedef struct site_ops {
    size_t size;
    bool is_flat; /* it has keys, and folders are only their prefixes */
    status (*open)(site *self, const endpoint *about, error *err); /* `close` always follows */
    /* Every read gives bytes of one version, which is the file's if it names one. */
    status (*open_input)(site *self, const remote_file *file, input **out, error *err);
    /* Sets the size and the version, or says STATUS_MISSING. */
    status (*look)(site *self, remote_file *file, error *err);
    /* Visits the files and folders whose paths start so, in any order. If `deep`, it visits the
     * files within those folders in their place. Finding nothing is no failure. */
    status (*list)(site *self, const char *start, bool deep, remote_visitor *visit, void *context,
                   error *err);
    status (*open_upload)(site *self, const upload_terms *terms, upload **out, error *err);
    /* May be NULL. Fills an empty upload on the server, or says STATUS_UNIMPLEMENTED. */
    status (*copy)(upload *to, site *from, const remote_file *file, error *err);
    /* After the output's finish. STATUS_EXISTS says that the terms no longer hold. */
    status (*commit)(upload *file, error *err);
    /* Deletes files, also if the job is cancelled. Folders that this empties go too, up to and
     * with `folder`, unless that is NULL. */
    status (*remove)(site *self, const char *const *paths, size_t count, const char *folder,
                     error *err);
    /* May be NULL. Enters a data set in the catalog that its options name, if any. Without
     * `partitions` it only checks that it could. */
    status (*register_table)(site *self, const table_description *table, error *err);
    void (*close)(site *self);
} site_ops;

/* The site of a remote endpoint, opened on first use. The endpoint owns it. */
MUST_USE status endpoint_site(endpoint *self, job *owner, site **out, error *err);
/* Gives the site one more owner. `self` may be NULL, in both of these. */
site *site_share(site *self);
void site_close(site *self);

/* As `look`, but a file that is not there is just left without a version. */
MUST_USE status site_find(site *self, remote_file *file, error *err);
/* Puts all of an input at a remote path. The caller commits and closes the upload, which may be
 * set after a failure too. */
MUST_USE status site_send(site *self, const upload_terms *terms, input *from, upload **out,
                          error *err);

/* A library that opens files by itself, such as SQLite, works on a local copy. This makes one for
 * such an endpoint, and lets its `location` name that until mirror_close(). For any other endpoint
 * these do nothing. */
MUST_USE status mirror_open(endpoint *self, job *owner, bool must_exist, error *err);
/* The same for one remote file of any format. */
MUST_USE status mirror_open_any(endpoint *self, job *owner, bool must_exist, error *err);
/* Once the library has closed the copy, sends it back if it has changed. Refuses if the remote file
 * has changed too. */
MUST_USE status mirror_commit(endpoint *self, error *err);
void mirror_close(endpoint *self);

/* The relay that has the server copy one file. */
extern const writer_ops site_copier;
/* Whether the target would get the source's own format, with nothing changed on the way. */
bool site_copy_applies(const struct run *run);

#endif
