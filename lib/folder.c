#include "lib/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "converters/folder/paths.h"
#include "lib/option_table.h"
#include "lib/remote_uri.h"
#include "lib/schema_file.h"

#define MANIFEST_NAME "_tables.json"

static cJSON *member(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static cJSON *find_entry(const folder *self, const char *file) {
    for (cJSON *each = member(self->manifest, "tables")->child; each; each = each->next) {
        const char *named = cJSON_GetStringValue(member(each, "file"));
        if (named && !strcmp(named, file))
            return each;
    }
    return NULL;
}

bool folder_is_remote(const char *uri) {
    static const char *const starts[] = {"s3://", "s3a://", "ssh://", "sftp://"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (spells(uri, strnlen(uri, strlen(starts[i])), starts[i]))
            return true;
    return false;
}

/* Sets `path`, and opens the site of a remote folder with those options that are for it. */
static status reach(folder *self, request *whole, const char *uri, size_t size, bool is_source,
                    error *err) {
    *self = (folder){.path = memory_copy(uri, size)};
    if (!self->path || !folder_is_remote(uri))
        return self->path ? STATUS_OK : FAIL_MEMORY(err);
    endpoint *about = &self->remote;
    status result = remote_uri_parse(
        self->path, graph_node_named(&whole->graph, uri, strcspn(uri, ":")), about, err);
    memory_free(self->path);
    self->path = result ? NULL : memory_copy_text(about->location);
    TRY(result);
    const char *prefix = is_source ? "from-" : "to-";
    for (size_t i = 0; i < whole->specific.count; i++) {
        const option *each = &whole->specific.items[i];
        const char *name = each->name + (starts_with(each->name, prefix) ? strlen(prefix) : 0);
        const option_spec *spec = option_of_node(about->remote, is_source, name);
        if (spec)
            TRY(options_add_checked(&about->options, spec, each->value, err));
    }
    return self->path ? endpoint_site(about, &whole->job, &(site *){0}, err) : FAIL_MEMORY(err);
}

static status fetch_manifest(folder *self, const char *path, error *err) {
    site *there = self->remote.site;
    input *from;
    self->old_manifest.path = path;
    TRY(there->ops->look(there, &self->old_manifest, err));
    TRY(there->ops->open_input(there, &self->old_manifest, &from, err));
    return json_from_input(from, &self->manifest, err);
}

static status read_manifest(folder *self, job *owner, const char *path, error *err) {
    status result = self->remote.site ? fetch_manifest(self, path, err)
                                      : json_from_file(owner, path, &self->manifest, err);
    if (result == STATUS_MISSING) {
        *err = (error){0};
        self->manifest = cJSON_Parse("{\"tables\": []}");
        return self->manifest ? STATUS_OK : FAIL_MEMORY(err);
    }
    if (!result && !cJSON_IsArray(member(self->manifest, "tables"))) {
        error_hint(err, "Without this file, the tables' types are inferred and they have no keys.");
        result = FAIL(err, STATUS_DATA, "it is not a JSON object with a list of \"tables\"");
    }
    if (result)
        error_at_place(err, path);
    return result;
}

static status open_manifest(folder *self, job *owner, bool for_writing, error *err) {
    char *path = memory_format("%s" MANIFEST_NAME, self->path);
    site *there = self->remote.site;
    status result = !path                   ? FAIL_MEMORY(err)
                    : for_writing && !there ? staging_open(owner, path, &self->staging, err)
                                            : STATUS_OK;
    if (!result)
        result = read_manifest(self, owner, path, err);
    if (!result && for_writing && there)
        result = there->ops->open_upload(there, &(upload_terms){path, self->old_manifest.version},
                                         &self->upload, err);
    memory_free(path);
    return result;
}

status folder_open_source(folder *self, request *whole, const char *path, size_t size, error *err) {
    TRY(reach(self, whole, path, size, true, err));
    return open_manifest(self, &whole->job, false, err);
}

static status make_folder(folder *self, const job *owner, size_t size, error *err) {
    int descriptor;
    status result = path_open(owner, self->path, O_PATH | O_DIRECTORY, &descriptor, err);
    if (!result)
        close(descriptor);
    if (result != STATUS_MISSING)
        return result;
    *err = (error){0};
    while (size > 1 && self->path[size - 1] == '/')
        size--;
    char *bare = memory_copy(self->path, size);
    result = bare ? place_find(owner, bare, &self->made, err) : FAIL_MEMORY(err);
    memory_free(bare);
    if (!result && mkdirat(self->made.folder, self->made.name, 0777) == 0)
        return STATUS_OK;
    if (!result && errno != EEXIST)
        result = FAIL_SYSTEM(err, "cannot make it");
    place_release(&self->made);
    return result;
}

status folder_open_target(folder *self, request *whole, const char *path, size_t size, error *err) {
    TRY(reach(self, whole, path, size, false, err));
    if (!self->remote.site)
        TRY(make_folder(self, &whole->job, size, err));
    return open_manifest(self, &whole->job, true, err);
}

static status add_table(const folder *self, const char *file, size_t ending_count,
                        store_listing *tables, error *err) {
    const cJSON *entry = find_entry(self, file);
    const char *name = cJSON_GetStringValue(member(entry, "name"));
    store_item *added = store_listing_add(tables, name ? name : file);
    if (!added)
        return FAIL_MEMORY(err);
    while (!name && ending_count--)
        *strrchr(added->name, '.') = 0;
    const cJSON *key = member(entry, "primary_key");
    for (const cJSON *each = key ? key->child : NULL; each && cJSON_IsString(each);
         each = each->next)
        TRY(name_list_add(&added->primary_key, each->valuestring, err));
    return STATUS_OK;
}

static status list_file(const folder *self, job *owner, const graph *known, const char *file,
                        store_listing *tables, name_list *files, error *err) {
    if (*file == '.' || !strcmp(file, MANIFEST_NAME))
        return STATUS_OK;
    stack formats = stack_of_path(known, file);
    if (!formats.nodes[0] || formats.nodes[0]->kind != NODE_BYTES || strstr(file, "::")) {
        job_note(owner, "%s is left out, since its name does not tell the format of a table",
                 excerpt_of(file, strlen(file)).text);
        return STATUS_OK;
    }
    TRY(name_list_add(files, file, err));
    return add_table(self, file, formats.count, tables, err);
}

static status list_here(const char *path, const job *owner, buffer *names, error *err) {
    int descriptor;
    TRY(path_open(owner, path, O_RDONLY | O_DIRECTORY, &descriptor, err));
    status result = folder_names(descriptor, names, err);
    close(descriptor);
    return result;
}

static status add_remote_name(void *context, const remote_file *found, error *err) {
    const char *name = last_name(found->path);
    buffer_append(context, name, *name ? strlen(name) + 1 : 0);
    return buffer_status(context, err);
}

status folder_list(const folder *self, job *owner, const graph *known, store_listing *tables,
                   name_list *files, error *err) {
    site *there = self->remote.site;
    buffer names = {0};
    status result = there ? there->ops->list(there, self->path, false, add_remote_name, &names, err)
                          : list_here(self->path, owner, &names, err);
    for (const char *name = NULL; !result && (name = next_name(&names, name));)
        result = list_file(self, owner, known, name, tables, files, err);
    buffer_release(&names);
    for (const cJSON *each = member(self->manifest, "tables")->child; each; each = each->next) {
        const char *file = cJSON_GetStringValue(member(each, "file"));
        if (!result && file && !name_list_has(files, file))
            job_note(owner, MANIFEST_NAME " names %s, which is not there",
                     excerpt_of(file, strlen(file)).text);
    }
    return result;
}

const cJSON *folder_schema(const folder *self, const char *file) {
    const cJSON *schema = member(find_entry(self, file), "schema");
    return cJSON_IsArray(schema) && schema->child ? schema : NULL;
}

char *folder_file_name(const char *table, const char *ending) {
    buffer name = {0};
    for (const char *at = table; *at; at++) {
        bool hides = at == table && (*at == '.' || !strcmp(table, "_tables"));
        if (hides || (unsigned char)*at < ' ' || strchr("/\\%:*?[]{}", *at))
            buffer_format(&name, "%%%02X", (unsigned)*at);
        else
            buffer_append_byte(&name, *at);
    }
    buffer_format(&name, ".%s", ending);
    char *copy = name.failed ? NULL : memory_copy(name.data, name.size);
    buffer_release(&name);
    return copy;
}

status folder_describe(folder *self, const store_item *table, const char *file, const field *schema,
                       bool appended, error *err) {
    cJSON *tables = member(self->manifest, "tables");
    cJSON *old = cJSON_DetachItemViaPointer(tables, find_entry(self, file));
    cJSON *columns = schema_to_json(schema);
    cJSON *entry = cJSON_CreateObject();
    /* Rows of another schema are in the file too, so only the file can tell their types. */
    bool is_mixed = appended && !cJSON_Compare(member(old, "schema"), columns, true);
    bool whole = cJSON_AddStringToObject(entry, "name", table->name) &&
                 cJSON_AddStringToObject(entry, "file", file);
    cJSON *key = cJSON_AddArrayToObject(entry, "primary_key");
    for (size_t i = 0; i < table->primary_key.count; i++)
        whole &= cJSON_AddItemToArray(key, cJSON_CreateString(table->primary_key.names[i])) != 0;
    if (is_mixed || !cJSON_AddItemToObject(entry, "schema", columns)) {
        whole &= is_mixed;
        cJSON_Delete(columns);
    }
    cJSON_Delete(old);
    return cJSON_AddItemToArray(tables, entry) && whole ? STATUS_OK : FAIL_MEMORY(err);
}

status folder_finish(folder *self, error *err) {
    char *text = cJSON_Print(self->manifest);
    if (!text)
        return FAIL_MEMORY(err);
    output *to = (output *)self->upload;
    size_t size = strlen(text);
    text[size++] = '\n';
    status result = to ? output_write(to, text, size, err)
                    : write_fully(self->staging.descriptor, text, size)
                        ? STATUS_OK
                        : FAIL_SYSTEM(err, "cannot write " MANIFEST_NAME);
    if (!result && to)
        result = output_finish(to, err);
    cJSON_free(text);
    return result;
}

status folder_commit(folder *self, error *err) {
    return self->upload ? self->remote.site->ops->commit(self->upload, err)
                        : staging_commit(&self->staging, err);
}

void folder_close(folder *self) {
    output_close((output *)self->upload);
    endpoint_release(&self->remote);
    staging_close(&self->staging);
    if (self->made.name)
        unlinkat(self->made.folder, self->made.name, AT_REMOVEDIR);
    place_release(&self->made);
    cJSON_Delete(self->manifest);
    memory_free(self->path);
    *self = (folder){0};
}
