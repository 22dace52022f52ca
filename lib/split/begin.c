/* `into split`: checks the request, cuts the source, and writes the manifest. */
#include <limits.h>
#include <unistd.h>

#include "converters/files/files.h"
#include "converters/folder/paths.h"
#include "lib/database.h"
#include "lib/option_table.h"
#include "lib/report.h"
#include "lib/split/split.h"
#include "lib/split/task.h"
#include "rules/yaml/yaml.h"

#define DEFAULT_SPLIT_BYTES (256 * MIB)
#define DEFAULT_SPLIT_ROWS 2000000
#define LIMIT_SPLITS 1000000

typedef struct splitter {
    manifest *manifest;
    cJSON *header;
    options own;     /* the SPLIT_OPTIONS */
    cJSON *document; /* without those */
    task *task;
    listing single; /* of a source that is one file */
    buffer lines;
    size_t count;
    bool surveys;
} splitter;

static status take_own_option(splitter *self, const cJSON *given, error *err) {
    const option_spec *spec = general_options;
    while (spec->name && !option_is_among(given, spec->name))
        spec++;
    char *printed = cJSON_IsString(given) ? NULL : cJSON_PrintUnformatted(given);
    status result =
        options_add_checked(&self->own, spec, printed ? printed : given->valuestring, err);
    cJSON_free(printed);
    return result;
}

static status take_document(splitter *self, const cJSON *document, error *err) {
    self->document = cJSON_CreateObject();
    cJSON *kept = cJSON_AddObjectToObject(self->document, "options");
    for (const cJSON *each = document->child; each; each = each->next)
        if (strcmp(each->string, "options") != 0 && strcmp(each->string, "work") != 0)
            option_copy(self->document, each);
    for (const cJSON *each = json_first(document, "options"); each; each = each->next) {
        if (option_is_among(each, "rejects max-rejects delete-source dry-run as-is") &&
            !cJSON_IsFalse(each) && !cJSON_IsNull(each))
            return FAIL(err, STATUS_USAGE, "--%s cannot go with splits", each->string);
        if (option_is_among(each, SPLIT_OPTIONS))
            TRY(take_own_option(self, each, err));
        else if (!option_is_among(each, PROCESS_OPTIONS))
            option_copy(kept, each);
    }
    if (!option_number(&self->own, "split-size", 1) || !option_number(&self->own, "split-rows", 1))
        return FAIL(err, STATUS_USAGE, "--split-size and --split-rows must be above 0");
    return database_is_source(self->document, self->manifest->context)
               ? FAIL(err, STATUS_USAGE, "a whole database cannot be split; name one table")
               : STATUS_OK;
}

static status check_ends(const splitter *self, error *err) {
    const request *own = &self->task->request;
    const node *format = endpoint_format(&own->source);
    bool by_keys = option_text(&self->own, "split-by", NULL);
    if (!own->source.location || format->read_once)
        return blame(FAIL(err, STATUS_USAGE, "it can be read only once, so it cannot be split"),
                     NULL, &own->source, err);
    if (endpoint_format(&own->target) != &files_node ||
        (own->target.remote && strcmp(own->target.remote->name, "s3") != 0)) {
        error_hint(err, "End the target in a slash, as in out/ or s3://bucket/out/.");
        return blame(
            FAIL(err, STATUS_USAGE, "splits are written to a data set, in a folder or in S3"), NULL,
            &own->target, err);
    }
    if (by_keys && !format->store_symbol)
        return FAIL(err, STATUS_USAGE, "--split-by is for a database; files go by --split-size");
    if (!by_keys && option_text(&self->own, "split-rows", NULL))
        return FAIL(err, STATUS_USAGE, "--split-rows needs --split-by");
    return own->run.checks_in_order
               ? FAIL(err, STATUS_USAGE, "the schema's check of unique values cannot run on splits")
               : STATUS_OK;
}

/* Gives the path of a local folder without links, and that of any folder with a last slash. */
static void append_folder(job *owner, const endpoint *about, buffer *to) {
    place found = {0};
    buffer_append_text(to, about->location);
    while (to->size > 1 && to->data[to->size - 1] == '/')
        to->size--;
    if (!about->remote && !place_find(owner, buffer_text(to), &found, &(error){0})) {
        to->size = 0;
        buffer_append_text(to, found.path);
    }
    buffer_append_byte(to, '/');
    place_release(&found);
}

static status open_work(splitter *self, const char *work, error *err) {
    manifest *made = self->manifest;
    const endpoint *target = &self->task->request.target;
    const endpoint *at = &made->work.place;
    buffer outer = {0};
    buffer inner = {0};
    append_folder(&made->whole->job, target, &outer);
    /* Readers of the folder around it pass over a name that starts so. */
    if (!work) {
        const char *text = buffer_text(&outer);
        const char *slash = memrchr(text, '/', outer.size - (outer.size > 0));
        buffer_format(&inner, "%.*s_into-work-%s",
                      slash && (slash == text || slash[-1] != '/') ? (int)(slash + 1 - text)
                                                                   : (int)outer.size,
                      text, json_text(self->header, "id", ""));
    }
    status result = work_open(&made->work, made->whole, work ? work : buffer_text(&inner),
                              json_member(self->document, "options"), err);
    inner.size = 0;
    if (!result)
        append_folder(&made->whole->job, at, &inner);
    bool is_within = !result && starts_with(buffer_text(&inner), buffer_text(&outer));
    buffer_release(&outer);
    buffer_release(&inner);
    TRY(result);
    if (is_within || at->remote != target->remote)
        return blame(FAIL(err, STATUS_USAGE,
                          "the work folder must be outside of the target, and %s like it",
                          target->remote ? "in S3" : "a local or shared folder"),
                     NULL, at, err);
    bool found;
    TRY(work_find(&made->work, MANIFEST_NAME, &found, err));
    if (found)
        error_hint(err, "Commit that conversion, or give it up with `into clear`.");
    return found ? blame(FAIL(err, STATUS_EXISTS, "it has a manifest already"), NULL, at, err)
                 : STATUS_OK;
}

/* Other machines need not have these files, and a change to them must not reach half the splits. */
static status embed_files(splitter *self, error *err) {
    request *own = &self->task->request;
    cJSON *given = cJSON_GetObjectItemCaseSensitive(self->document, "options");
    const char *path = option_text(&own->general, "schema", NULL);
    cJSON *schema = NULL;
    if (path) {
        TRY(json_from_file(own->run.job, path, &schema, err));
        while (json_member(given, "schema"))
            cJSON_DeleteItemFromObjectCaseSensitive(given, "schema");
        cJSON_AddItemToObject(given, "schema", schema);
    }
    if (!(path = option_text(&own->general, "plan", NULL)))
        return STATUS_OK;
    buffer text = {0};
    status result = input_read_path(own->run.job, path, LIMIT_PLAN_BYTES, &text, err);
    if (result)
        error_at_place(err, path);
    else
        own->plan_text =
            cJSON_GetStringValue(cJSON_AddStringToObject(self->header, "plan", buffer_text(&text)));
    buffer_release(&text);
    return result;
}

static const catalog *catalog_of(const splitter *self) {
    const endpoint *source = &self->task->request.source;
    return source->parts.count ? source->learnt : NULL;
}

/* The conversion without rows finds the files, and the mistakes that do not depend on types. */
static status rehearse(splitter *self, error *err) {
    task *trial = self->task;
    const endpoint *source = &trial->request.source;
    trial->share.use = SHARE_OPENS;
    status result = task_convert(trial, err);
    const catalog *known = catalog_of(self);
    bool is_guess = known ? known->provisional && known->plans : source->learnt && !source->settled;
    if (is_guess && (result == STATUS_UNFIT || result == STATUS_MISSING)) {
        *err = (error){0};
        return STATUS_OK;
    }
    return result;
}

static void end_line(splitter *self, cJSON **line) {
    if (!*line)
        return;
    json_append_line(&self->lines, *line);
    self->count++;
    *line = NULL;
}

static void add_file(cJSON **line, const listed_file *file) {
    if (!*line)
        cJSON_AddArrayToObject(*line = cJSON_CreateObject(), "files");
    cJSON_AddItemToArray(cJSON_GetObjectItemCaseSensitive(*line, "files"), file_to_json(file));
}

static void cut_file(splitter *self, const listed_file *file, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        cJSON *line = NULL;
        add_file(&line, file);
        json_put_count(line, "start", (uint64_t)((int128)file->size_bytes * i / count));
        if (i + 1 < count)
            json_put_count(line, "end", (uint64_t)((int128)file->size_bytes * (i + 1) / count));
        end_line(self, &line);
    }
}

/* Large files are cut into ranges, and small ones that follow each other share a split. */
static status cut_files(splitter *self, const listing *found, error *err) {
    const endpoint *source = &self->task->request.source;
    uint64_t split_bytes = option_number(&self->own, "split-size", DEFAULT_SPLIT_BYTES);
    uint64_t held_bytes = 0;
    cJSON *line = NULL;
    /* If a filter rules out every file, the first still tells the columns. */
    bool has_any = false;
    for (size_t i = 0; i < found->count; i++)
        has_any |= !found->files[i].skipped;
    for (size_t i = 0; i < found->count; i++) {
        const listed_file *file = &found->files[i];
        const stack *made_of =
            catalog_of(self) ? &catalog_kind(catalog_of(self), i)->stack : &source->stack;
        if (file->skipped && (has_any || i))
            continue;
        self->surveys |= made_of->nodes[0]->family != NULL;
        if (held_bytes + file->size_bytes > split_bytes)
            end_line(self, &line);
        held_bytes = (line ? held_bytes : 0) + file->size_bytes;
        bool can_cut = made_of->nodes[0]->has_ranges && made_of->count == 1 &&
                       !option_text(&source->options, "encoding", NULL);
        uint64_t count = can_cut && file->size_bytes ? (file->size_bytes - 1) / split_bytes + 1 : 1;
        if (self->count + count > LIMIT_SPLITS) {
            cJSON_Delete(line);
            return FAIL(err, STATUS_LIMIT, "that makes more than %d splits; raise --split-size",
                        LIMIT_SPLITS);
        }
        if (count > 1)
            cut_file(self, file, count);
        else
            add_file(&line, file);
        if (!can_cut && file->size_bytes / 2 > split_bytes)
            job_note(&self->manifest->whole->job,
                     "%.500s is one split, since only plain CSV, TSV and JSON in UTF-8, and "
                     "Parquet, can be cut",
                     file->path);
    }
    end_line(self, &line);
    return STATUS_OK;
}

static status cut_source(splitter *self, error *err) {
    const char *key = option_text(&self->own, "split-by", NULL);
    const catalog *known = catalog_of(self);
    if (!known)
        TRY(task_list_source(self->task, &self->single, err));
    const listing *found = known ? &known->listing : &self->single;
    cJSON_AddStringToObject(self->header, "source_checksum", listing_checksum(found).text);
    if (known) {
        json_put_count(self->header, "base_size", found->base_size);
        cJSON_AddItemToObject(self->header, "hive", hive_to_json(&known->hive));
    }
    if (found->count)
        return cut_files(self, found, err);
    if (key) {
        self->surveys = true;
        return keys_split(self->manifest, self->document, key,
                          option_number(&self->own, "split-rows", DEFAULT_SPLIT_ROWS),
                          cJSON_GetObjectItemCaseSensitive(self->document, "options"), &self->lines,
                          &self->count, err);
    }
    const endpoint *source = &self->task->request.source;
    job_note(&self->manifest->whole->job, "%.500s is one split%s", source->label,
             endpoint_format(source)->store_symbol ? "; --split-by COLUMN cuts it into ranges"
                                                   : "");
    end_line(self, &(cJSON *){cJSON_CreateObject()});
    return STATUS_OK;
}

static bool is_relative(const endpoint *about) {
    return !about->remote && !endpoint_format(about)->on_server && *about->location != '/';
}

/* Moves the request into the header, but its secrets and what gives access to `secrets`. */
static status describe_request(splitter *self, error *err) {
    const request *own = &self->task->request;
    manifest *made = self->manifest;
    char directory[PATH_MAX];
    if (is_relative(&own->source) || is_relative(&own->target)) {
        if (!getcwd(directory, sizeof directory))
            return FAIL_SYSTEM(err, "cannot name the current folder");
        cJSON_AddStringToObject(self->header, "directory", directory);
    }
    cJSON *shown = cJSON_AddObjectToObject(self->header, "request");
    cJSON *withheld = cJSON_AddArrayToObject(self->header, "withheld");
    made->secrets = cJSON_CreateObject();
    const cJSON *source = json_member(self->document, "source");
    bool hides =
        (own->source.remote || endpoint_format(&own->source)->on_server) &&
        (strstr(own->source.label, "***") || option_text(&own->source.options, "uri-user", NULL) ||
         option_text(&own->source.options, "uri-password", NULL));
    option_copy(hides ? made->secrets : shown, source);
    if (hides)
        report_add_text(withheld, NULL, "source");
    option_copy(shown, json_member(self->document, "target"));
    cJSON *lists[] = {cJSON_AddObjectToObject(shown, "options"),
                      cJSON_AddObjectToObject(made->secrets, "options")};
    for (const cJSON *each = json_first(self->document, "options"); each; each = each->next) {
        if (option_gives_access(&own->graph, each))
            option_copy(lists[1], each);
        if (option_is_secret(each))
            report_add_text(withheld, NULL, each->string);
        else
            option_copy(lists[0], each);
    }
    return STATUS_OK;
}

static status look_at_target(splitter *self, bool *is_skipped, error *err) {
    outflow out = {0};
    self->task->request.run.dry = true;
    status result = task_open_target(self->task, JOINT_LOOKS, &out, err);
    outflow_close(&out);
    cJSON_AddItemToObject(self->header, "layout", layout_to_json(&self->task->joint.found));
    *is_skipped = result == STATUS_ENOUGH;
    return *is_skipped ? STATUS_OK : result;
}

static status write_manifest(splitter *self, const cJSON *document, const char *work, error *err) {
    manifest *made = self->manifest;
    random_tag id;
    bool is_skipped;
    TRY(random_tag_make(&id, err));
    cJSON_AddStringToObject(self->header, "format", MANIFEST_FORMAT);
    json_put_count(self->header, "version", MANIFEST_VERSION);
    cJSON_AddStringToObject(self->header, "program", INTO_VERSION);
    cJSON_AddStringToObject(self->header, "id", id.text);
    TRY(take_document(self, document, err));
    TRY(task_new_for(made, self->document, &self->task, err));
    TRY(check_ends(self, err));
    TRY(open_work(self, work, err));
    TRY(embed_files(self, err));
    TRY(look_at_target(self, &is_skipped, err));
    if (!is_skipped) {
        TRY(rehearse(self, err));
        TRY(cut_source(self, err));
    }
    TRY(describe_request(self, err));
    json_put_count(self->header, "splits", self->count);
    /* One split settles its types by itself. */
    cJSON_AddBoolToObject(self->header, "surveys", self->surveys && self->count > 1);
    buffer text = {0};
    json_append_line(&text, cJSON_Duplicate(self->header, true));
    buffer_append(&text, self->lines.data, self->lines.size);
    status result = self->lines.failed ? FAIL_MEMORY(err) : work_make(&made->work, err);
    if (!result)
        result = work_write(&made->work, MANIFEST_NAME, &text, false, err);
    buffer_release(&text);
    return result;
}

status manifest_write(manifest *self, const cJSON *document, const char *work, error *err) {
    splitter made = {self, cJSON_CreateObject()};
    status result = write_manifest(&made, document, work, err);
    task_free(made.task);
    listing_release(&made.single);
    buffer_release(&made.lines);
    options_release(&made.own);
    cJSON_Delete(made.document);
    cJSON_Delete(made.header);
    return result ? result : manifest_read(self, err);
}

status split_begin(request *whole, const cJSON *document, const into_context *context, cJSON *out,
                   error *err) {
    manifest made = {whole, context};
    status result = manifest_start(&made, document, err);
    if (!result)
        result = manifest_write(&made, document, json_text(document, "work", ""), err);
    if (!result) {
        report_add_text(out, "work", made.work.place.label);
        report_add_count(out, "splits", made.count);
        option_copy(out, json_member(made.splits.header, "surveys"));
        report_add_notes(out, &whole->job);
    }
    manifest_release(&made);
    return result;
}
