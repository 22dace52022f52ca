/* A module that adds the format `settings`: lines of KEY=VALUE, as a table of two text columns.
 *
 *     cc -shared -fPIC settings.c $(pkg-config --cflags into) -o settings.so
 *     INTO_MODULES=$PWD/settings.so into app.settings.gz app.parquet */
#include <errno.h>
#include <into.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE_BYTES = 4096
};

static char sign_of(into_file *file) {
    const char *given = file->option(file, "sign");
    return *(given ? given : "=");
}

static into_outcome fail(into_file *file, const char *cause) {
    file->explain(file, cause);
    return INTO_FAILED;
}

/* Reading. To keep it short, an array has one row; a fast module gives thousands. The library reads
 * whole arrays and schemas, and moves no child out of them. */

typedef struct line {
    struct ArrowArray columns[2];
    struct ArrowArray *children[2];
    const void *buffers[2][3];
    int32_t offsets[2][2];
    char text[LINE_BYTES];
} line;

static void release_schema(struct ArrowSchema *self) {
    self->release = NULL;
}

static void release_array(struct ArrowArray *self) {
    free(self->private_data);
    self->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    static struct ArrowSchema columns[] = {{"u", "key", .release = release_schema},
                                           {"u", "value", .release = release_schema}};
    static struct ArrowSchema *children[] = {&columns[0], &columns[1]};
    (void)stream;
    *out = (struct ArrowSchema){"+s", "", .n_children = 2, .children = children,
                                .release = release_schema};
    return 0;
}

/* Passes over empty lines, so the size is 0 only at the end. */
static bool read_line(into_file *file, char *text, int32_t *size) {
    for (size_t got; *size < LINE_BYTES;) {
        if (!file->read(file, &text[*size], 1, &got))
            return false;
        if (!got || (text[*size] == '\n' && *size))
            return true;
        *size += text[*size] != '\n';
    }
    file->explain(file, "a line is too long");
    return false;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    static const void *no_validity[] = {NULL};
    into_file *file = stream->private_data;
    line *next = malloc(sizeof *next);
    int32_t size = 0;
    bool is_read = next && read_line(file, next->text, &size);
    const char *sign = is_read ? memchr(next->text, sign_of(file), (size_t)size) : NULL;
    out->release = NULL;
    if (!sign) {
        free(next);
        if (is_read && size)
            file->explain(file, "a line has no sign between key and value");
        return is_read && !size ? 0 : EINVAL;
    }
    int32_t key_size = (int32_t)(sign - next->text);
    memcpy(next->offsets, (int32_t[]){0, key_size, key_size + 1, size}, sizeof next->offsets);
    for (int i = 0; i < 2; i++) {
        memcpy(next->buffers[i], (const void *[]){NULL, next->offsets[i], next->text},
               sizeof next->buffers[i]);
        next->columns[i] = (struct ArrowArray){1, .n_buffers = 3, .buffers = next->buffers[i],
                                               .release = release_array};
        next->children[i] = &next->columns[i];
    }
    *out =
        (struct ArrowArray){1, 0, 0, 1, 2, no_validity, next->children, NULL, release_array, next};
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static into_outcome read_settings(into_file *file, struct ArrowArrayStream *rows) {
    *rows = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, file};
    return INTO_DONE;
}

/* Writing. */

static into_outcome start_settings(into_file *file, const struct ArrowSchema *schema) {
    bool fits = schema->n_children == 2 && !strcmp(schema->children[0]->format, "u") &&
                !strcmp(schema->children[1]->format, "u");
    return fits ? INTO_DONE : fail(file, "settings are two columns of text");
}

static into_outcome write_settings(into_file *file, const struct ArrowArray *rows) {
    const char ends[] = {sign_of(file), '\n'};
    if (rows->children[0]->null_count || rows->children[1]->null_count)
        return fail(file, "a setting cannot be null");
    for (int64_t row = 0; row < rows->length; row++) {
        for (int i = 0; i < 2; i++) {
            const int32_t *offsets = rows->children[i]->buffers[1];
            const char *text = (const char *)rows->children[i]->buffers[2] + offsets[row];
            size_t size = (size_t)(offsets[row + 1] - offsets[row]);
            if (memchr(text, ends[i], size) || memchr(text, '\n', size))
                return fail(file, "a setting holds a line break, or a key holds the sign");
            if (!file->write(file, text, size) || !file->write(file, &ends[i], 1))
                return INTO_FAILED;
        }
    }
    return INTO_DONE;
}

static const into_option options[] = {{"sign", "CHAR", "what stands between key and value (=)"},
                                      {0}};
static const into_node nodes[] = {{"settings", "lines of KEY=VALUE", "settings", options}, {0}};
static const into_edge edges[] = {
    {"settings.read", "settings", 500, .read = read_settings},
    {"settings.write", "settings", 30, .start = start_settings, .write = write_settings},
    {0},
};

const into_module into_module_main = {INTO_MODULE_VERSION, nodes, edges};
