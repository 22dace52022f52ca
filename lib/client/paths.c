#include "lib/client/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>

#include "converters/registry.h"
#include "lib/option_table.h"
#include "lib/uri.h"

char *workspace_name(const char *path) {
    char *name = memory_new(strlen(path) + 1, 1);
    size_t size = 0;
    for (const char *at = path; name && *at; at += *at == '/') {
        size_t length = strcspn(at, "/");
        if (spells(at, length, "..")) {
            const char *slash = memrchr(name, '/', size);
            size = slash ? (size_t)(slash - name) : 0;
        } else if (length && !spells(at, length, ".")) {
            if (size)
                name[size++] = '/';
            memcpy(name + size, at, length);
            size += length;
        }
        name[size] = '\0';
        at += length;
    }
    return name;
}

static status add_path(operands *self, operand added, const char *path, size_t size, error *err) {
    operand *items = memory_resize(self->items, self->count + 1, sizeof *items);
    if (!items)
        return FAIL_MEMORY(err);
    self->items = items;
    added.path = memory_copy(path, size);
    added.name = added.path ? workspace_name(added.path) : NULL;
    items[self->count++] = added;
    return added.name ? STATUS_OK : FAIL_MEMORY(err);
}

/* Adds nothing for a stream, a named connection, or what lies on a server. */
static status add_uri(operands *self, const graph *known, operand added, const char *uri,
                      error *err) {
    if (!uri || uri_is_stream(uri) || *uri == '@')
        return STATUS_OK;
    const char *mark = strstr(uri, "://");
    const node *format = NULL;
    if (mark && mark == uri + strcspn(uri, ":/")) {
        size_t size = strcspn(uri, "+.:");
        format = graph_node_named(known, uri, size);
        format = format ? format : graph_node_with_extension(known, uri, size);
        if (!spells(uri, size, "file") &&
            (!format || format->on_server ||
             (format->kind != NODE_BYTES && format->kind != NODE_STORE)))
            return STATUS_OK;
        uri = mark + 3 + (format && format->slash_before_path && mark[3] == '/');
    }
    const char *item = strstr(uri, "::");
    stack named = stack_of_path(known, uri);
    format = format ? format : named.nodes[0];
    /* A file that can hold several tables keeps the others. */
    added.is_overwritten &= !item && format && format->kind == NODE_BYTES && !format->item;
    size_t size = item ? (size_t)(item - uri) : strlen(uri);
    return size ? add_path(self, added, uri, size, err) : STATUS_OK;
}

/* An option that is not known here is the daemon's to refuse. */
static status add_option(operands *self, const graph *known, const char *name, const cJSON *given,
                         error *err) {
    const option_spec *spec;
    const char *value = given->valuestring;
    for (const cJSON *each = cJSON_IsArray(given) ? given->child : NULL; each; each = each->next)
        TRY(add_option(self, known, name, each, err));
    if (!value || option_lookup(known, name, &spec, &(error){0}))
        return STATUS_OK;
    bool is_written = !strcmp(spec->name, "rejects") || !strcmp(spec->name, "output");
    operand role = {.is_read = !is_written, .is_written = is_written};
    if (!spec->value)
        return STATUS_OK;
    if (!strcmp(spec->value, "NAME=URI") && strchr(value, '='))
        return add_uri(self, known, role, strchr(value, '=') + 1, err);
    return strcmp(spec->value, "FILE") != 0 || uri_is_stream(value)
               ? STATUS_OK
               : add_path(self, role, value, strlen(value), err);
}

static const char *member_of(const cJSON *object, const char *name) {
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

status operands_find(const client_call *what, operands *out, error *err) {
    graph known = {0};
    TRY(registry_fill(&known, err));
    const cJSON *given = cJSON_GetObjectItemCaseSensitive(what->request, "options");
    bool appends = false;
    bool changes_source = !strcmp(what->command, "sql");
    for (const cJSON *each = given->child; each; each = each->next) {
        appends |= !strcmp(each->string, "append") ||
                   (each->valuestring && !strcmp(each->valuestring, "append")) ||
                   !strcmp(each->string, "to");
        changes_source |= strstr(each->string, "delete-source") != NULL;
    }
    TRY(add_uri(out, &known, (operand){.is_read = true, .is_written = changes_source},
                member_of(what->request, "source"), err));
    TRY(add_uri(out, &known, (operand){.is_written = true, .is_overwritten = !appends},
                member_of(what->request, "target"), err));
    TRY(add_uri(out, &known, (operand){.is_read = true}, member_of(what->request, "script"), err));
    for (const cJSON *each = given->child; each; each = each->next)
        TRY(add_option(out, &known, each->string, each, err));
    for (const option *each = what->own->items; each < what->own->items + what->own->count; each++)
        if (!strcmp(each->name, "with"))
            TRY(add_path(out, (operand){.is_read = true, .is_written = true}, each->value,
                         strlen(each->value), err));
    return STATUS_OK;
}

void operands_release(operands *self) {
    for (size_t i = 0; i < self->count; i++) {
        memory_free(self->items[i].path);
        memory_free(self->items[i].name);
    }
    memory_free(self->items);
}

/* As in reading a folder, links to files are followed, and links to folders are not. */
static status visit_entry(const FTSENT *entry, const char *pattern, file_visitor *visit,
                          void *context, error *err) {
    struct stat found;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
        errno = entry->fts_errno;
        return FAIL_SYSTEM(err, "cannot read %s", entry->fts_path);
    }
    if (entry->fts_info == FTS_DP || stat(entry->fts_path, &found) != 0)
        return STATUS_OK;
    bool is_wanted = entry->fts_info == FTS_D ? !pattern || !entry->fts_level
                                              : !entry->fts_level || S_ISREG(found.st_mode);
    if (is_wanted && pattern && entry->fts_level)
        is_wanted = !fnmatch(pattern, entry->fts_path, FNM_LEADING_DIR);
    return is_wanted ? visit(context, entry->fts_path, &found, err) : STATUS_OK;
}

static status visit_trees(const operand *of, char **paths, const char *pattern, file_visitor *visit,
                          void *context, error *err) {
    FTS *walk = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return FAIL_SYSTEM(err, "cannot read %s", *paths);
    status result = STATUS_OK;
    /* No reader takes a name that starts with a dot unasked, and such as .env must stay here. */
    bool wants_hidden = !of->is_read || (pattern && strstr(strstr(of->path, "**"), "/."));
    for (FTSENT *each; !result && (each = fts_read(walk));) {
        if (each->fts_level && *each->fts_name == '.' && !wants_hidden)
            fts_set(walk, each, FTS_SKIP);
        else
            result = visit_entry(each, pattern, visit, context, err);
    }
    fts_close(walk);
    return result;
}

/* glob() knows no `**`. So the folders before that are walked, for what ends as the pattern does;
 * the daemon then picks from those files by the whole pattern. */
status operand_visit(const operand *self, file_visitor *visit, void *context, error *err) {
    struct stat found;
    if (!stat(self->path, &found))
        return visit_trees(self, (char *[]){self->path, NULL}, NULL, visit, context, err);
    const char *deep = strstr(self->path, "**");
    const char *end = deep ? memrchr(self->path, '/', (size_t)(deep - self->path)) : NULL;
    char *start = !deep ? memory_copy_text(self->path)
                  : end ? memory_copy(self->path, (size_t)(end - self->path) + 1)
                        : memory_copy_text(".");
    const char *last = strrchr(self->path, '/');
    char *ending = memory_format("*%s", deep && last > deep && last[1] ? last + 1 : "");
    glob_t matches = {0};
    status result = start && ending ? STATUS_OK : FAIL_MEMORY(err);
    if (!result && self->is_read && !glob(start, GLOB_NOESCAPE, NULL, &matches))
        result = visit_trees(self, matches.gl_pathv, deep ? ending : NULL, visit, context, err);
    globfree(&matches);
    memory_free(start);
    memory_free(ending);
    return result;
}
