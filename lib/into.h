/* libinto moves a table from any format or store to any other: exactly, and all or nothing.
 *
 * Sources, targets and options are those of the command `into`. Options and answers are JSON, as in
 * the daemon's API. All text is UTF-8, and is borrowed only for the call. Calls share nothing, so
 * any number may run at once, from any threads. The library prints nothing and handles no signal.
 *
 *     char *answer;
 *     if (!into_convert("a.csv", "a.parquet", "{\"replace\": true}", NULL, &answer))
 *         fprintf(stderr, "%s\n", answer);
 *     into_free(answer);
 */
#ifndef INTO_H
#define INTO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The structs of Arrow's C data and stream interfaces, under the guards that those prescribe. */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

/* Values of `root` other than an open folder. */
enum {
    INTO_ROOT_ANYWHERE = -1,
    INTO_ROOT_NOWHERE = -2
};

/* What a call may touch, and how it is watched. Start from INTO_CONTEXT_INIT, for which a NULL
 * context also stands. Descriptors are borrowed. */
typedef struct into_context {
    int root;               /* paths are relative to this folder, and cannot leave it */
    int input;              /* what `-` stands for as a source; -1 if nothing */
    int output;             /* and as a target */
    bool output_is_scratch; /* a file that the call may empty, which spares it a pass */
    uint64_t most_threads;  /* 0 for no limit on what a request may ask for */
    uint64_t most_memory_bytes;
    const volatile int *cancel; /* may be NULL; set it to stop the call */
    /* May be NULL. Calls come one at a time, from any thread; `fraction` is 0 when unknown. */
    void (*progress)(void *argument, uint64_t rows, double fraction);
    void *progress_argument;
    /* Rows for which `-` stands as a source, in the place of `input`. The call reads them once,
     * from any of its threads, and does not release the stream. Its arrays are trusted to be as
     * long as they say; their values are checked. */
    struct ArrowArrayStream *rows;
    /* May be NULL. The URL of a daemon that is to do the work, as with `into --server`, and its
     * token. Without one, $INTO_TOKEN or the one that the daemon stored is used. */
    const char *server;
    const char *token;

    /* The rest may be left zero. Unless `root` is INTO_ROOT_ANYWHERE, a call reaches only these
     * hosts: a list that ends with NULL, of `HOST`, `*.DOMAIN` or `[IPV6]`, each perhaps with
     * `:PORT`. */
    const char *const *allowed_hosts;
    /* What URIs that start with `@NAME` stand for: `{"NAME": {"uri": ..., "options": {...}}}`. */
    const char *connections;
    bool root_is_top; /* `/` and `..` end at the root, rather than being refused */
    int rejects; /* a file that the call may empty, for which `-` stands in the option `rejects` */
    /* Called, with `progress_argument`, before each change of a target becomes visible. False stops
     * the call. If the change is the renaming of a file, the two paths are given. If the
     * store can tell later whether it happened, a receipt is. What is not given is NULL.
     *
     * The command "settle" takes the conversion's request with that "receipt" added, and answers
     * with a "fate": "committed", "undone" or "unknown". */
    bool (*before_commit)(void *argument, const char *staged_path, const char *target_path,
                          const char *receipt);
    /* If not 0, `input` is a file that is still being written, and will have this many bytes. */
    uint64_t arriving_bytes;
} into_context;

#define INTO_CONTEXT_INIT                                                                          \
    { INTO_ROOT_ANYWHERE, -1, -1 }

/* On success each of these returns true, and `*answer` is the report. Otherwise `*answer` is an
 * RFC 9457 problem document, and the target is as it was. Free it with into_free(); it is NULL only
 * if memory ran out. `answer` may be NULL, and so may `options_text`, which is a JSON object. */
bool into_convert(const char *source, const char *target, const char *options_text,
                  const into_context *context, char **answer);
bool into_discover(const char *source, const char *options_text, const into_context *context,
                   char **answer);
bool into_route(const char *source, const char *target, const char *options_text,
                const into_context *context, char **answer);
bool into_drop(const char *target, const char *options_text, const into_context *context,
               char **answer);
/* `plan` is the text of its YAML or JSON. */
bool into_run(const char *plan, const char *options_text, const into_context *context,
              char **answer);
/* Any command by its name, such as "convert", "sql" or "graph", with the daemon's request for it.
 */
bool into_call(const char *command_name, const char *request_text, const into_context *context,
               char **answer);

/* Writes a stream of struct arrays, and releases it, also after a failure. */
bool into_write(struct ArrowArrayStream *rows, const char *target, const char *options_text,
                const into_context *context, char **answer);
/* Reads all of a source into memory, beyond what the option `memory` limits. Text takes one pass.
 * After success the caller releases `rows`; its arrays may outlive it. */
bool into_read_all(const char *source, const char *options_text, const into_context *context,
                   struct ArrowArrayStream *rows, char **answer);
/* The same in bounded memory: a thread reads on as the caller takes arrays, and uses what `context`
 * points at until the stream is released. Text takes one more pass, to settle its types first.
 * After success `*answer` is NULL. */
bool into_read(const char *source, const char *options_text, const into_context *context,
               struct ArrowArrayStream *rows, char **answer);
/* The report or problem of such a stream once its get_next() has ended or failed; else NULL. It
 * lasts as long as the stream. */
const char *into_read_answer(struct ArrowArrayStream *rows);

void into_free(char *answer);
const char *into_version(void);

/* Modules. One adds formats, which are nodes, and the edges that read and write them. Compression,
 * patterns, remote files, rules and the commit are the library's work, and come with it. */

typedef enum into_outcome {
    INTO_DONE,
    INTO_FAILED,
    INTO_DECLINED /* this edge cannot do it; the run takes another, if there is one */
} into_outcome;

/* One reading or writing of a file. Calls on it, and of the edge's functions, come one at a time.
 */
typedef struct into_file {
    void *state; /* the edge's own; it starts as NULL */
    /* False means failure, whose cause is noted already. Reading gets fewer bytes only at the end.
     */
    bool (*read)(struct into_file *self, void *to, size_t size, size_t *got);
    bool (*write)(struct into_file *self, const void *data, size_t size);
    /* The value of one of the node's options; NULL if it is not given. */
    const char *(*option)(struct into_file *self, const char *name);
    /* Gives the cause, before an outcome other than INTO_DONE. */
    void (*explain)(struct into_file *self, const char *cause);
} into_file;

typedef struct into_option {
    const char *name;
    const char *value; /* what help shows after the name */
    const char *help;
} into_option;

typedef struct into_node {
    const char *name;
    const char *summary;
    const char *extensions;     /* without dots, with spaces between; may be NULL */
    const into_option *options; /* may be NULL */
} into_node;

/* It has either `read` or the other three. */
typedef struct into_edge {
    const char *name;
    const char *node; /* of this module, of an earlier one, or a built-in format */
    double cost;      /* nanoseconds for each value; the cheapest route is taken */
    /* Sets a stream of struct arrays, which the library releases. */
    into_outcome (*read)(into_file *file, struct ArrowArrayStream *rows);
    /* The schema lasts until `close`, and each array for its call. A target that exists can be
     * replaced, but not appended to. */
    into_outcome (*start)(into_file *file, const struct ArrowSchema *schema);
    into_outcome (*write)(into_file *file, const struct ArrowArray *rows);
    into_outcome (*finish)(into_file *file); /* may be NULL */
    void (*close)(into_file *file);          /* may be NULL; for both kinds, and always runs last */
} into_edge;

#define INTO_MODULE_VERSION 1

/* Each list ends with a member without a name. All of it lasts as long as the process. */
typedef struct into_module {
    int version; /* INTO_MODULE_VERSION */
    const into_node *nodes;
    const into_edge *edges;
} into_module;

/* Adds a module for all later calls, and answers as those above do. A shared library is added by
 * itself if it defines `const into_module into_module_main`, and is either named in $INTO_MODULES,
 * a list with colons, or lies in `outside` within the folder of the built-in modules. */
bool into_add_module(const into_module *module, char **answer);

#ifdef __cplusplus
}
#endif

#endif
