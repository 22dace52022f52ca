/* Each table is a request of its own, made from the user's, within the one job. */
#include <stdlib.h>

#include "converters/registry.h"
#include "graph/pass.h"
#include "lib/connection.h"
#include "lib/database.h"
#include "lib/folder.h"
#include "lib/option_table.h"
#include "lib/report.h"
#include "lib/uri.h"

/* A database or a folder. */
typedef struct side {
    const char *uri;
    folder folder;
    const store_ops *ops; /* NULL for a folder */
    session *session;
    store_listing listing;
} side;

typedef struct part {
    const store_item *table;
    const char *source_file; /* NULL for a table of a database */
    request *request;        /* once it is staged */
    bool visited;
} part;

typedef struct moving {
    request *whole;
    const cJSON *document;
    const into_context *context;
    side from;
    side to;
    const char *pattern;
    char *ending; /* of the target's files */
    name_list source_files;
    request *sample; /* has the endpoints that the sessions are opened with */
    part *parts;     /* by name */
    size_t count;
    part **order; /* in which they were staged */
    size_t staged_count;
    cJSON *tables;
    cJSON *notes;
} moving;

static const char *text_of(const cJSON *document, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(document, name));
    return text ? text : "";
}

/* The size of `path/` in `path/` or `path/::pattern`; 0 if the URI is no folder's. */
static size_t folder_size(const char *uri) {
    const char *mark = strstr(uri, "::");
    size_t size = mark ? (size_t)(mark - uri) : strlen(uri);
    bool has_scheme = uri[strcspn(uri, ":/")] == ':' && !folder_is_remote(uri);
    return size && uri[size - 1] == '/' && !has_scheme ? size : 0;
}

bool database_is_source(const cJSON *document, const into_context *context) {
    const char *uri = text_of(document, "source");
    const char *mark = strstr(uri, "::");
    if (!mark || !strchr(mark, '*'))
        return false;
    if (folder_size(uri))
        return true;
    graph known = {0};
    endpoint source = {0};
    error ignored = {0};
    const char *format = text_of(cJSON_GetObjectItemCaseSensitive(document, "options"), "from");
    uri_request given = {.job = &(job){.root = context->root},
                         .text = uri,
                         .is_source = true,
                         .format = *format ? format : NULL,
                         .descriptor = -1};
    bool found = !registry_fill(&known, &ignored) &&
                 !connection_parse(&known, context->connections, &given, &source, &ignored) &&
                 endpoint_format(&source)->store_symbol && source.item && strchr(source.item, '*');
    endpoint_release(&source);
    return found;
}

static status check_options(const request *whole, error *err) {
    static const char *const for_one_table[] = {"type",  "schema",       "columns", "filter",
                                                "query", "param",        "key",     "primary-key",
                                                "index", "delete-source"};
    if (option_text(&whole->general, "rejects", NULL) ||
        option_flag(&whole->general, "dry-run", false))
        return FAIL(err, STATUS_USAGE, "--rejects and --dry-run work on one table at a time");
    const options *lists[] = {&whole->general, &whole->specific};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            const char *name = lists[list]->items[i].name;
            const char *bare = name + (!strncmp(name, "from-", 5) ? 5
                                       : !strncmp(name, "to-", 3) ? 3
                                                                  : 0);
            for (size_t j = 0; j < COUNT_OF(for_one_table); j++)
                if (!strcmp(bare, for_one_table[j]))
                    return FAIL(err, STATUS_USAGE, "--%s is for one table, not for ::*", name);
        }
    }
    return STATUS_OK;
}

static void append_extension(const graph *known, const char *name, size_t size, buffer *ending) {
    const node *found =
        graph_node_with_extension(known, name, size) ? NULL : graph_node_named(known, name, size);
    bool renames = found && found->extensions;
    buffer_append_text(ending, ending->size ? "." : "");
    buffer_append(ending, renames ? found->extensions : name,
                  renames ? strcspn(found->extensions, " ") : size);
}

/* Names the files so that they tell their format when they are read. */
static status choose_ending(moving *self, error *err) {
    const request *whole = self->whole;
    const char *format = option_text(&whole->general, "to", "parquet");
    const char *layer = option_text(&whole->specific, "to-compression",
                                    option_text(&whole->specific, "compression", "none"));
    const node *written = graph_node_named(&whole->graph, format, strlen(format));
    if (written && (written->kind != NODE_BYTES || !written->extensions))
        return FAIL(err, STATUS_USAGE, "a folder of tables cannot be written as %s", written->name);
    buffer ending = {0};
    for (const char *at = format; *at; at += *at == '.') {
        append_extension(&whole->graph, at, strcspn(at, "."), &ending);
        at += strcspn(at, ".");
    }
    if (strcmp(layer, "none") != 0 && !strchr(format, '.') &&
        !(written && option_of_node(written, false, "compression")))
        append_extension(&whole->graph, layer, strlen(layer), &ending);
    self->ending = ending.failed ? NULL : memory_copy_text(buffer_text(&ending));
    buffer_release(&ending);
    return self->ending ? STATUS_OK : FAIL_MEMORY(err);
}

static bool set_file(cJSON *document, const char *name, const side *in, const char *file) {
    char *path = memory_format("%.*s%s", (int)folder_size(in->uri), in->uri, file);
    bool done =
        path && cJSON_ReplaceItemInObjectCaseSensitive(document, name, cJSON_CreateString(path));
    memory_free(path);
    return done;
}

/* The user's request with these files in the place of folders; each is NULL for a database. */
static status read_request(const moving *self, const char *source_file, const char *target_file,
                           request **out, error *err) {
    const cJSON *schema = source_file ? folder_schema(&self->from.folder, source_file) : NULL;
    if (!(*out = memory_new(1, sizeof **out)))
        return FAIL_MEMORY(err);
    cJSON *document = cJSON_Duplicate(self->document, true);
    cJSON *given = cJSON_GetObjectItemCaseSensitive(document, "options");
    bool ready = document && (given || (given = cJSON_AddObjectToObject(document, "options"))) &&
                 (!source_file || set_file(document, "source", &self->from, source_file)) &&
                 (!target_file || set_file(document, "target", &self->to, target_file)) &&
                 (!schema || cJSON_AddItemToObject(given, "schema", cJSON_Duplicate(schema, true)));
    status result = ready ? request_read_part(*out, &self->whole->job, document,
                                              NEEDS_SOURCE | NEEDS_TARGET, self->context, err)
                          : FAIL_MEMORY(err);
    cJSON_Delete(document);
    return result;
}

static void free_request(request *self) {
    if (self)
        request_release(self);
    memory_free(self);
}

static status open_database(side *self, job *owner, endpoint *about, session_use use, error *err) {
    TRY(store_ops_of(endpoint_format(about), &self->ops, err));
    TRY(mirror_open(about, owner, use == SESSION_READ, err));
    if (self->ops->open)
        TRY(self->ops->open(self->ops, owner, about, use, &self->session, err));
    about->session = self->session;
    return self->ops->list(self->ops, owner, about, &self->listing, err);
}

static status at_folder(status result, const side *about, error *err) {
    if (result && !*err->place)
        error_at_place(err, about->folder.path ? about->folder.path : "");
    return result;
}

static status list_source_folder(moving *self, error *err) {
    side *from = &self->from;
    request *whole = self->whole;
    self->pattern = from->uri + folder_size(from->uri) + 2;
    TRY(folder_open_source(&from->folder, whole, from->uri, folder_size(from->uri), err));
    TRY(folder_list(&from->folder, &whole->job, &whole->graph, &from->listing, &self->source_files,
                    err));
    return from->listing.count ? STATUS_OK
                               : FAIL(err, STATUS_MISSING, "the folder has no files of tables");
}

static status check_target(const moving *self, error *err) {
    const endpoint *target = &self->sample->target;
    const char *mark = self->ending ? strstr(self->to.uri, "::") : NULL;
    const char *item = mark ? mark + 2 : target->item;
    if ((!self->ending && !endpoint_format(target)->store_symbol) ||
        (item && strcmp(item, "*") != 0)) {
        error_hint(err, "Name a database without a table, or a folder with / at its end.");
        return FAIL(err, STATUS_USAGE,
                    "::* stands for many tables, but this target takes only one");
    }
    if (!self->ending && database_is_same_file(&self->whole->job, &self->sample->source, target))
        return FAIL(err, STATUS_USAGE, "the source and the target are the same database");
    return STATUS_OK;
}

static status open_source(moving *self, error *err) {
    bool from_folder = folder_size(self->from.uri);
    if (folder_size(self->to.uri))
        TRY(choose_ending(self, err));
    if (from_folder)
        TRY(at_folder(list_source_folder(self, err), &self->from, err));
    char *file = self->ending ? folder_file_name("table", self->ending) : NULL;
    if (self->ending && !file)
        return FAIL_MEMORY(err);
    status result = read_request(self, from_folder ? self->source_files.names[0] : NULL, file,
                                 &self->sample, err);
    memory_free(file);
    if (result == STATUS_USAGE && !self->ending && !strcmp(err->place, self->to.uri))
        error_hint(err, "For a folder with a file for each table, end its name with /.");
    TRY(result);
    TRY(check_target(self, err));
    if (from_folder)
        return STATUS_OK;
    endpoint *source = &self->sample->source;
    self->pattern = source->item;
    return blame(open_database(&self->from, &self->whole->job, source, SESSION_READ, err), NULL,
                 source, err);
}

static status open_target(moving *self, error *err) {
    side *to = &self->to;
    job *owner = &self->whole->job;
    endpoint *target = &self->sample->target;
    return self->ending
               ? at_folder(folder_open_target(&to->folder, self->whole, to->uri,
                                              folder_size(to->uri), err),
                           to, err)
               : blame(open_database(to, owner, target, SESSION_WRITE, err), NULL, target, err);
}

static int compare_parts(const void *a, const void *b) {
    return strcmp(((const part *)a)->table->name, ((const part *)b)->table->name);
}

static status choose_tables(moving *self, error *err) {
    const store_listing *found = &self->from.listing;
    self->parts = memory_new(found->count + 1, sizeof *self->parts);
    if (!self->parts)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < found->count; i++) {
        const store_item *each = &found->items[i];
        if (!pattern_matches(self->pattern, each->name))
            continue;
        if (each->is_view)
            job_note(&self->whole->job, "the view '%s' is left out",
                     excerpt_of(each->name, strlen(each->name)).text);
        else
            self->parts[self->count++] =
                (part){each, self->from.ops ? NULL : self->source_files.names[i]};
    }
    qsort(self->parts, self->count, sizeof *self->parts, compare_parts);
    for (const part *each = self->parts + 1; each < self->parts + self->count; each++)
        if (!compare_parts(each - 1, each))
            return FAIL(err, STATUS_USAGE, "two files stand for the table '%s'",
                        excerpt_of(each->table->name, strlen(each->table->name)).text);
    return self->count ? STATUS_OK
                       : FAIL(err, STATUS_MISSING, "no table of the source matches ::%s",
                              excerpt_of(self->pattern, strlen(self->pattern)).text);
}

static const store_item *find_in_target(const moving *self, const char *name) {
    for (size_t i = 0; i < self->to.listing.count; i++)
        if (!strcmp(self->to.listing.items[i].name, name))
            return &self->to.listing.items[i];
    return NULL;
}

static status aim(endpoint *about, const side *in, const char *table, error *err) {
    about->site = site_share(in->folder.remote.site);
    if (!in->ops)
        return STATUS_OK;
    size_t size = strlen(about->label) - (about->item ? strlen(about->item) + 2 : 0);
    char *label = memory_format("%.*s::%s", (int)size, about->label, table);
    memory_free(about->label);
    memory_free(about->item);
    about->label = label;
    about->item = memory_copy_text(table);
    about->session = in->session;
    return about->label && about->item ? STATUS_OK : FAIL_MEMORY(err);
}

/* A table that is there already keeps its own key. */
static status pass_on_key(const moving *self, const store_item *table, endpoint *target,
                          error *err) {
    if (!table->primary_key.count ||
        !option_of_node(endpoint_format(target), false, "primary-key") ||
        find_in_target(self, table->name))
        return STATUS_OK;
    buffer names = {0};
    name_list_format(&table->primary_key, &names);
    const char *text = buffer_text(&names);
    status result =
        names.failed ? FAIL_MEMORY(err) : options_add(&target->options, "primary-key", text, err);
    buffer_release(&names);
    return result;
}

/* Keeps the job's notes, which the next table's run would clear. */
static void take_notes(moving *self, const char *table) {
    job *owner = &self->whole->job;
    for (size_t i = 0; i < owner->note_count; i++) {
        char *note = memory_format("%s%s%s", table, *table ? ": " : "", owner->notes[i]);
        report_add_text(self->notes, NULL, note);
        memory_free(note);
    }
    if (owner->notes_dropped)
        report_add_text(self->notes, NULL, "further notes are left out");
    job_clear_notes(owner);
}

static status stage_to(moving *self, part *each, const char *file, error *err) {
    const store_item *table = each->table;
    TRY(read_request(self, each->source_file, file, &each->request, err));
    run *plan = &each->request->run;
    TRY(aim(plan->source, &self->from, table->name, err));
    TRY(aim(plan->target, &self->to, table->name, err));
    TRY(pass_on_key(self, table, plan->target, err));
    TRY(run_stage(plan, err));
    if (plan->skipped)
        job_note(plan->job, "left as it is, since it exists");
    else if (file)
        TRY(folder_describe(&self->to.folder, table, file, &plan->schema, plan->appended, err));
    cJSON *entry = report_add_object(self->tables);
    report_add_text(entry, "name", table->name);
    report_conversion(each->request, entry);
    take_notes(self, table->name);
    return STATUS_OK;
}

/* A table comes after those that the target's foreign keys make it depend on. */
static status stage(moving *self, part *each, error *err) {
    if (each->visited)
        return STATUS_OK;
    each->visited = true;
    const store_item *existing = find_in_target(self, each->table->name);
    for (size_t i = 0; existing && i < existing->parents.count; i++) {
        part wanted = {&(store_item){existing->parents.names[i]}};
        part *parent = bsearch(&wanted, self->parts, self->count, sizeof wanted, compare_parts);
        if (parent)
            TRY(stage(self, parent, err));
    }
    char *file = self->ending ? folder_file_name(each->table->name, self->ending) : NULL;
    status result = self->ending && !file ? FAIL_MEMORY(err) : stage_to(self, each, file, err);
    memory_free(file);
    self->order[self->staged_count++] = each;
    return result;
}

static void tell_what_stays(const moving *self, size_t committed, error *err) {
    if (!committed || self->to.session)
        return;
    const char *last = self->order[committed - 1]->table->name;
    error_hint(err,
               "The first %zu of %zu tables by name, up to '%s', are in place and stay. Those "
               "after this one are as they were.",
               committed, self->count, excerpt_of(last, strlen(last)).text);
}

static status commit_database(moving *self, error *err) {
    side *to = &self->to;
    TRY(to->ops->commit(to->session, err));
    if (!self->sample->target.mirror)
        return STATUS_OK;
    /* The copy of a remote file is whole only once it is closed, which its writers must be first.
     */
    for (size_t i = 0; i < self->count; i++)
        outflow_close(&self->order[i]->request->run.staged->out);
    to->ops->close(to->session);
    to->session = NULL;
    return mirror_commit(&self->sample->target, err);
}

static status commit_all(moving *self, error *err) {
    side *to = &self->to;
    job *owner = &self->whole->job;
    if (self->ending)
        TRY(at_folder(folder_finish(&to->folder, err), to, err));
    TRY(job_check(owner, err));
    /* Stopping between two commits would leave half a database. */
    if (!to->session)
        owner->cancel = NULL;
    for (size_t i = 0; i < self->count; i++) {
        status result = run_commit(&self->order[i]->request->run, err);
        if (result) {
            tell_what_stays(self, i, err);
            return result;
        }
        take_notes(self, self->order[i]->table->name);
    }
    if (to->session)
        return blame(commit_database(self, err), NULL, &self->sample->target, err);
    status result = self->ending ? at_folder(folder_commit(&to->folder, err), to, err) : STATUS_OK;
    if (result)
        error_hint(err,
                   "The tables' files are in place, but not the list of their types and keys.");
    return result;
}

/* A remote folder's URI may hold a password. */
static const char *folder_label(const side *self) {
    return self->folder.remote.site ? self->folder.path : self->uri;
}

static void report_totals(const moving *self, cJSON *out) {
    uint64_t rows_read = 0;
    uint64_t rows_written = 0;
    bool skipped = true;
    for (size_t i = 0; i < self->count; i++) {
        const run *done = &self->parts[i].request->run;
        rows_read += done->rows_read;
        rows_written += done->rows_written;
        skipped &= done->skipped;
    }
    report_add_text(out, "status", skipped ? "skipped" : "done");
    report_add_text(out, "source",
                    self->from.ops ? self->sample->source.label : folder_label(&self->from));
    report_add_text(out, "target",
                    self->to.ops ? self->sample->target.label : folder_label(&self->to));
    report_add_count(out, "rows_read", rows_read);
    report_add_count(out, "rows_written", rows_written);
}

static status move_tables(moving *self, cJSON *out, error *err) {
    TRY(request_start(self->whole, self->document, NEEDS_SOURCE | NEEDS_TARGET, self->context,
                      err));
    TRY(check_options(self->whole, err));
    TRY(open_source(self, err));
    TRY(choose_tables(self, err));
    TRY(open_target(self, err));
    self->order = memory_new(self->count, sizeof(part *));
    if (!self->order)
        return FAIL_MEMORY(err);
    take_notes(self, "");
    for (size_t i = 0; i < self->count; i++)
        TRY(stage(self, &self->parts[i], err));
    TRY(commit_all(self, err));
    take_notes(self, "");
    report_totals(self, out);
    return STATUS_OK;
}

static void side_close(side *self) {
    if (self->session)
        self->ops->close(self->session);
    folder_close(&self->folder);
    store_listing_release(&self->listing);
}

status database_convert(request *self, const cJSON *document, const into_context *context,
                        cJSON *out, error *err) {
    moving current = {self,
                      document,
                      context,
                      {text_of(document, "source")},
                      {text_of(document, "target")},
                      .tables = cJSON_AddArrayToObject(out, "tables"),
                      .notes = cJSON_AddArrayToObject(out, "notes")};
    status result = move_tables(&current, out, err);
    for (size_t i = 0; i < current.count; i++)
        free_request(current.parts[i].request);
    side_close(&current.to);
    side_close(&current.from);
    free_request(current.sample);
    name_list_release(&current.source_files);
    memory_free(current.order);
    memory_free(current.parts);
    memory_free(current.ending);
    return result;
}
