/* `into part` converts a split into a folder of that attempt's own, and then leaves a record that
 * names its files. `into commit` takes the files of one record for each split, and no others. */
#include "converters/folder/paths.h"
#include "graph/store.h"
#include "lib/split/steps.h"

static status list_staged(task *self, cJSON *record, error *err) {
    const endpoint *target = &self->request.target;
    listing found = {0};
    status result = joint_list(&self->request.run, target, target->location, &found, err);
    /* The work folder may have another path on the machine that commits. */
    size_t start = strlen(self->manifest->work.place.location);
    cJSON *files = cJSON_AddArrayToObject(record, "files");
    for (size_t i = 0; !result && i < found.count; i++) {
        const listed_file *each = &found.files[i];
        cJSON_AddItemToArray(files, file_to_json(&(listed_file){each->path + start,
                                                                each->size_bytes, each->version}));
    }
    listing_release(&found);
    return result;
}

/* `merged` is the merge's line for the split, if it has any. */
static status convert_split(task *self, size_t split, const cJSON *merged, cJSON *record,
                            error *err) {
    const run *done = &self->request.run;
    const char *checksum = json_text(merged, "checksum", NULL);
    TRY(task_add_split(self, split, true, err));
    TRY(task_take_findings(self, self->manifest->merged.header, err));
    if (json_member(merged, "start"))
        self->range =
            (share_range){json_count(merged, "start", 0), json_count(merged, "end", UINT64_MAX),
                          json_count(merged, "line", 1), true, true};
    TRY(task_stage(self, split, err));
    TRY(task_check_files(self, task_convert(self, err), err));
    if (checksum && strcmp(checksum, keys_checksum(self).text) != 0)
        return refuse_changed_source(done->source->label, err);
    if (checksum)
        cJSON_AddStringToObject(record, "checksum", checksum);
    json_put_count(record, "rows_read", done->rows_read);
    json_put_count(record, "rows_written", done->rows_written);
    cJSON_AddItemToObject(record, "schema", columns_to_json(&done->schema));
    report_add_notes(record, done->job);
    return done->rows_written ? list_staged(self, record, err) : STATUS_OK;
}

status step_part(manifest *from, const cJSON *document, cJSON *out, error *err) {
    size_t split;
    cJSON *merged = NULL;
    task *self;
    TRY(manifest_split_number(from, document, &split, err));
    TRY(manifest_read_merged(from, err));
    if (manifest_surveys(from))
        TRY(ledger_line(&from->merged, split, &merged, err));
    cJSON *record = cJSON_CreateObject();
    status result = task_new(from, &self, err);
    if (!result)
        result = convert_split(self, split, merged, record, err);
    report_add_count(out, "rows_written", json_count(record, "rows_written", 0));
    task_free(self);
    cJSON_Delete(merged);
    return step_conclude(from, split, "part", record, result, err);
}

typedef struct committer {
    task *task;
    buffer files;    /* of staged_file */
    name_list texts; /* that those borrow */
} committer;

static status take_file(committer *self, const cJSON *given, error *err) {
    listed_file file = file_from_json(given);
    const char *folder = self->task->manifest->work.place.location;
    if (!starts_with(file.path, SPLIT_NAME) || !strchr(file.path, '/') ||
        strstr(file.path, "/../") || strstr(file.path, "//"))
        return FAIL(err, STATUS_DATA, "the record of a part names a file that is not its own");
    char *path = memory_format("%s%s", folder, file.path);
    status result = path ? name_list_add(&self->texts, path, err) : FAIL_MEMORY(err);
    memory_free(path);
    TRY(result);
    TRY(name_list_add(&self->texts, file.version, err));
    char **kept = self->texts.names + self->texts.count - 2;
    staged_file added = {kept[0], strchr(kept[0] + strlen(folder), '/') + 1, kept[1],
                         file.size_bytes};
    buffer_append(&self->files, &added, sizeof added);
    return buffer_status(&self->files, err);
}

/* A table may have been surveyed and merged anew since a part of it was converted. */
static status check_current(manifest *from, size_t split, const char *checksum, error *err) {
    cJSON *merged;
    if (!from->merged.header)
        TRY(manifest_read_merged(from, err));
    TRY(ledger_line(&from->merged, split, &merged, err));
    bool is_current = !strcmp(json_text(merged, "checksum", ""), checksum);
    cJSON_Delete(merged);
    if (is_current)
        return STATUS_OK;
    error_hint(err, "Run `into part` for it again.");
    return FAIL(err, STATUS_DATA, "split %zu has changed since it was converted", split);
}

static status take_part(void *context, size_t split, cJSON *record, error *err) {
    committer *self = context;
    run *total = &self->task->request.run;
    const char *checksum = json_text(record, "checksum", NULL);
    if (checksum)
        TRY(check_current(self->task->manifest, split, checksum, err));
    field schema = {0};
    status result =
        columns_from_json(json_member(record, "schema"), split ? &schema : &total->schema, err);
    bool differs = split && !field_same_type(&schema, &total->schema);
    field_release(&schema);
    TRY(result);
    if (differs || !total->schema.type)
        return blame(
            FAIL(err, STATUS_DATA, "split %zu has other columns or types than the first", split),
            NULL, total->source, err);
    total->rows_read += json_count(record, "rows_read", 0);
    total->rows_written += json_count(record, "rows_written", 0);
    for (const cJSON *each = json_first(record, "notes"); cJSON_IsString(each); each = each->next)
        job_note(total->job, "%s", each->valuestring);
    for (const cJSON *each = json_first(record, "files"); each; each = each->next)
        TRY(take_file(self, each, err));
    return STATUS_OK;
}

static status check_source(task *self, error *err) {
    run *plan = &self->request.run;
    const char *listed = json_text(self->manifest->splits.header, "source_checksum", "");
    listing now = {0};
    status result = task_list_source(self, &now, err);
    if (!result && strcmp(listing_checksum(&now).text, listed) != 0)
        result = refuse_changed_source(plan->source->label, err);
    for (size_t i = 0; !result && i < now.count; i++)
        plan->bytes_read += now.files[i].size_bytes;
    listing_release(&now);
    return result;
}

static status publish(committer *self, outflow *out, error *err) {
    task *own = self->task;
    run *plan = &own->request.run;
    own->joint.tag = json_text(own->manifest->splits.header, "id", "");
    /* Without splits, the target was there to be skipped. */
    TRY(own->manifest->count ? task_open_target(own, JOINT_COMMITS, out, err) : STATUS_ENOUGH);
    job_keep_notes(plan->job);
    TRY(records_visit(own->manifest, "part", take_part, self, err));
    TRY(check_source(own, err));
    own->joint.files = (const staged_file *)self->files.data;
    own->joint.file_count = self->files.size / sizeof(staged_file);
    TRY(outflow_start(out, &plan->schema, err));
    TRY(outflow_finish(out, err));
    TRY(outflow_commit(out, err));
    plan->bytes_written = outflow_written_bytes(out);
    return STATUS_OK;
}

status step_commit(manifest *from, const cJSON *document, cJSON *out, error *err) {
    committer self = {0};
    outflow target = {0};
    error left = {0};
    (void)document;
    status result = task_new(from, &self.task, err);
    if (!result)
        result = publish(&self, &target, err);
    outflow_close(&target);
    buffer_release(&self.files);
    name_list_release(&self.texts);
    if (!result || result == STATUS_ENOUGH) {
        self.task->request.run.skipped = result == STATUS_ENOUGH;
        result = STATUS_OK;
        if (work_clear(&from->work, &left))
            job_note(&from->whole->job, "%s is left for `into clear`: %s", from->work.place.label,
                     left.cause);
        report_conversion(&self.task->request, out);
        report_add_count(out, "splits", from->count);
    }
    task_free(self.task);
    return result;
}
