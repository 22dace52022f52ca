#include "lib/uri.h"

#include "converters/arrow/process.h"
#include "converters/files/files.h"
#include "converters/folder/paths.h"
#include "core/buffer.h"
#include "graph/address.h"
#include "lib/option_table.h"
#include "lib/remote_uri.h"

#define DEFAULT_PARTS "parquet"

typedef struct uri_parts {
    const char *scheme; /* NULL if there is none */
    size_t scheme_size; /* without SQLAlchemy's +driver */
    const char *path;
    size_t path_size;
    const char *item; /* NULL if there is none */
} uri_parts;

static uri_parts split(const char *text) {
    uri_parts parts = {.path = text};
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+._");
    if (size && !strncmp(text + size, "://", 3))
        parts = (uri_parts){text, SMALLER(size, strcspn(text, "+")), text + size + 3};
    const char *mark = strstr(parts.path, "::");
    parts.path_size = mark ? (size_t)(mark - parts.path) : strlen(parts.path);
    parts.item = mark ? mark + 2 : NULL;
    return parts;
}

bool uri_is_stream(const char *text) {
    static const char *const names[] = {"-", "/dev/stdin", "/dev/stdout"};
    uri_parts parts = split(text);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == parts.path_size && !memcmp(parts.path, names[i], parts.path_size))
            return true;
    return false;
}

static const node *find_node(const graph *known, const char *name, size_t size) {
    const node *found = graph_node_named(known, name, size);
    return found ? found : graph_node_with_extension(known, name, size);
}

static void hint_formats(const graph *known, const char *start, error *err) {
    buffer names = {0};
    for (size_t i = 0; i < known->node_count; i++)
        if (known->nodes[i]->kind == NODE_BYTES || known->nodes[i]->kind == NODE_STORE)
            buffer_format(&names, "%s%s", names.size ? ", " : "", known->nodes[i]->name);
    error_hint(err, "%sThe formats are %s.", start, buffer_text(&names));
    buffer_release(&names);
}

/* Reads `csv` or `csv.gz`. Layers that it names take the place of those of the file's name. */
static status force_format(const graph *known, const char *name, size_t size, stack *out,
                           error *err) {
    for (size_t level = 0, at = 0; at <= size; level++) {
        size_t length = SMALLER(strcspn(name + at, "."), size - at);
        const node *found = find_node(known, name + at, length);
        if (!found || found->kind == NODE_ROWS || found->kind == NODE_REMOTE ||
            (found->kind == NODE_LAYER) != (level > 0) || level == LIMIT_STACK) {
            hint_formats(known, "", err);
            return FAIL(err, STATUS_USAGE, "there is no format '%s'", excerpt_of(name, size).text);
        }
        out->nodes[level] = found;
        if (level)
            out->count = level + 1;
        at += length + 1;
    }
    return STATUS_OK;
}

static status add_layer(const graph *known, const char *name, stack *out, error *err) {
    const node *layer = find_node(known, name, strlen(name));
    if (!strcmp(name, "none"))
        out->count = 1;
    else if (!layer || layer->kind != NODE_LAYER)
        return FAIL(
            err, STATUS_USAGE, "there is no compression '%s' for %s; `into formats` lists them",
            excerpt_of(name, strlen(name)).text, out->nodes[0] ? out->nodes[0]->name : "files");
    else if (out->count > 1 && out->nodes[1] != layer)
        return FAIL(err, STATUS_USAGE, "its name says %s, but the option says %s",
                    out->nodes[1]->name, layer->name);
    else
        *out = (stack){{out->nodes[0], layer}, 2};
    return STATUS_OK;
}

/* Checks the stack of one file, and adds the compression to it. */
static status complete_stack(const graph *known, const uri_request *given, endpoint *out,
                             error *err) {
    const node *format = endpoint_format(out);
    if (!format) {
        hint_formats(
            known, given->is_source ? "Name it with --from FORMAT. " : "Name it with --to FORMAT. ",
            err);
        return FAIL(err, STATUS_USAGE,
                    out->location ? "its name does not tell its format"
                                  : "its format is not given");
    }
    if (format == &array_stream_node || format == &array_table_node)
        return FAIL(err, STATUS_USAGE, "%s is reached only through the library", format->name);
    if (format->on_server)
        return FAIL(err, STATUS_USAGE, "%s needs a URI such as %s://HOST/DATABASE::NAME",
                    format->name, format->name);
    /* A format that compresses its own pages takes the option itself. */
    if (given->compression && !option_of_node(format, given->is_source, "compression"))
        TRY(add_layer(known, given->compression, &out->stack, err));
    if (format->kind == NODE_STORE && (!out->location || out->stack.count > 1))
        return FAIL(err, STATUS_USAGE, "%s needs a plain file, not a stream or a compressed one",
                    format->name);
    if (format->folder_marks && out->remote)
        return FAIL(err, STATUS_USAGE, "%s needs a local folder", format->name);
    bool takes_item = false;
    for (size_t i = 0; i < out->stack.count; i++)
        takes_item |= out->stack.nodes[i]->item != NULL;
    return !out->item || takes_item
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE,
                      "%s holds one table, so nothing can follow ::", format->name);
}

static status parse_server(const graph *known, const uri_request *given, const node *store,
                           endpoint *out, error *err) {
    if (given->compression ||
        (given->format && find_node(known, given->format, strlen(given->format)) != store))
        return FAIL(err, STATUS_USAGE, "a %s URI takes no other format and no compression",
                    store->name);
    address parsed;
    status result = address_parse(given->text, &parsed, err);
    if (!result) {
        *out = (endpoint){.stack = {{store}, 1},
                          .label = parsed.label,
                          .item = parsed.item,
                          .location = memory_copy(given->text, parsed.located_size)};
        parsed.label = parsed.item = NULL;
        result = out->location ? STATUS_OK : FAIL_MEMORY(err);
    }
    address_release(&parsed);
    return result;
}

/* Makes the stack that of each of many files. A source may leave it to their names. */
static status make_many(const graph *known, const uri_request *given, endpoint *out, error *err) {
    if (endpoint_format(out) == &files_node)
        out->stack.nodes[0] = NULL;
    if (!endpoint_format(out) && !given->is_source)
        out->stack.nodes[0] = find_node(known, DEFAULT_PARTS, strlen(DEFAULT_PARTS));
    if (endpoint_format(out))
        TRY(complete_stack(known, given, out, err));
    else if (given->compression)
        TRY(add_layer(known, given->compression, &out->stack, err));
    out->parts = out->stack;
    out->stack = (stack){{&files_node}, 1};
    return STATUS_OK;
}

/* Only the name can tell, since parsing asks no server. */
static path_meaning remote_meaning(const graph *known, const uri_request *given,
                                   const endpoint *about) {
    const char *path = strchr(strstr(about->location, "://") + 3, '/');
    if (!about->remote->write_options)
        return MEANS_FILE;
    if (strpbrk(path, given->is_source ? "*?[" : "*"))
        return MEANS_PATTERN;
    stack named = stack_of_path(known, path);
    bool is_nameless = given->is_source && !given->format && !named.nodes[0] && named.count == 1;
    return is_nameless || path[strlen(path) - 1] == '/' ? MEANS_FOLDER : MEANS_FILE;
}

/* The store that a folder is by what it holds, or NULL. */
static const node *marked_store(const graph *known, const job *owner, const char *folder) {
    for (size_t i = 0; i < known->node_count; i++) {
        for (const char *mark = known->nodes[i]->folder_marks; mark && *mark;
             mark += *mark == ' ') {
            size_t size = strcspn(mark, " ");
            char *path = memory_format("%s/%.*s", folder, (int)size, mark);
            bool found = path && !path_look(owner, path, &(struct stat){0}, &(error){0});
            memory_free(path);
            if (found)
                return known->nodes[i];
            mark += size;
        }
    }
    return NULL;
}

static status find_stack(const graph *known, const uri_request *given, const uri_parts *parts,
                         endpoint *out, error *err) {
    path_meaning meaning = !out->location ? MEANS_FILE
                           : out->remote  ? remote_meaning(known, given, out)
                                          : files_meaning_of(given->job, out->location);
    /* A folder that is read has a format only if one is forced, whatever its name ends in. */
    bool by_name = out->location && (meaning != MEANS_FOLDER || !given->is_source);
    out->stack = by_name ? stack_of_path(known, out->location) : (stack){.count = 1};
    if (meaning == MEANS_FOLDER && !endpoint_format(out) && !out->remote)
        out->stack.nodes[0] = marked_store(known, given->job, out->location);
    if (parts->scheme && !spells(parts->scheme, parts->scheme_size, "file"))
        TRY(force_format(known, parts->scheme, parts->scheme_size, &out->stack, err));
    /* The member of an archive tells its format, as in a.zip::b.csv. */
    if (!endpoint_format(out) && out->stack.count > 1 && out->item)
        out->stack.nodes[0] = stack_of_path(known, out->item).nodes[0];
    if (given->format)
        TRY(force_format(known, given->format, strlen(given->format), &out->stack, err));
    if (out->remote && !given->many && endpoint_format(out) && endpoint_format(out)->folder_marks) {
        error_hint(err, "Copy the folder with --as-is, and convert it here.");
        return FAIL(err, STATUS_USAGE, "%s is read and written only on this machine",
                    endpoint_format(out)->name);
    }
    if (meaning == MEANS_FOLDER && !out->remote && endpoint_format(out) &&
        endpoint_format(out)->folder_marks)
        meaning = MEANS_FILE;
    bool many = given->many || endpoint_format(out) == &files_node || meaning == MEANS_FOLDER ||
                (meaning == MEANS_PATTERN && (given->is_source || out->remote));
    return many && out->location ? make_many(known, given, out, err)
                                 : complete_stack(known, given, out, err);
}

static status parse_remote(const graph *known, const uri_request *given, const node *remote,
                           endpoint *out, error *err) {
    TRY(remote_uri_parse(given->text, remote, out, err));
    status result =
        !remote->write_options && (!given->is_source || given->many)
            ? FAIL(err, STATUS_USAGE, "%s gives one file to read, and takes none", remote->name)
            : find_stack(known, given, &(uri_parts){0}, out, err);
    if (result)
        error_at_place(err, out->label);
    return result;
}

/* Taken for a path, `jdbc:mysql://...` or `mysql:/user:password@host` would be shown in full. */
static bool misspells_server(const graph *known, const char *text) {
    for (size_t size; text[size = strcspn(text, ":/")] == ':'; text += size + 1) {
        const node *named = graph_node_named(known, text, SMALLER(size, strcspn(text, "+")));
        if (named && (named->on_server || (named->kind == NODE_REMOTE && text[size + 1] == '/')) &&
            text[size + 1] != ':')
            return true;
    }
    return false;
}

status uri_parse(const graph *known, const uri_request *given, endpoint *out, error *err) {
    uri_parts parts = split(given->text);
    const node *scheme =
        parts.scheme ? find_node(known, parts.scheme, strcspn(parts.scheme, "+.:")) : NULL;
    /* The rest of such a URI may hold a password, so it is not shown. */
    if (parts.scheme && !scheme && !spells(parts.scheme, parts.scheme_size, "file"))
        return force_format(known, parts.scheme, parts.scheme_size, &out->stack, err);
    if (scheme && scheme->kind == NODE_REMOTE)
        return parse_remote(known, given, scheme, out, err);
    if (scheme && scheme->on_server)
        return parse_server(known, given, scheme, out, err);
    if (misspells_server(known, given->text))
        return FAIL(err, STATUS_USAGE,
                    "a server's URI has the form SCHEME://USER:PASSWORD@HOST:PORT/DATABASE::TABLE");
    if (parts.scheme && strstr(parts.path, "://") && misspells_server(known, parts.path))
        return FAIL(err, STATUS_USAGE, "a URI has one scheme; name the format with --from or --to");
    if (scheme && scheme->slash_before_path && *parts.path == '/') {
        parts.path++;
        parts.path_size--;
    }
    /* An empty shell variable must not turn a table into its whole database. */
    if (parts.item && !*parts.item)
        return FAIL(err, STATUS_USAGE, "a name must follow the ::");
    bool is_stream = uri_is_stream(given->text);
    if (!parts.path_size)
        return FAIL(err, STATUS_USAGE, "the %s has no path",
                    given->is_source ? "source" : "target");
    if (is_stream && given->descriptor < 0)
        return FAIL(err, STATUS_USAGE, "there is no stream here for - to stand for");
    out->descriptor = given->descriptor;
    out->label = memory_copy_text(!is_stream         ? given->text
                                  : given->is_source ? "standard input"
                                                     : "standard output");
    out->location = is_stream ? NULL : memory_copy(parts.path, parts.path_size);
    out->item = parts.item ? memory_copy_text(parts.item) : NULL;
    if (!out->label || (!is_stream && !out->location) || (parts.item && !out->item))
        return FAIL_MEMORY(err);
    status result = find_stack(known, given, &parts, out, err);
    if (result)
        error_at_place(err, out->label);
    return result;
}
