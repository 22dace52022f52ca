/* `into survey` gathers the evidence of one split's cells, and `into merge` that of all. The types
 * follow from it by the code of a local run. */
#include "converters/rows/rows.h"
#include "converters/text/reader.h"
#include "lib/split/steps.h"

static status add_evidence(profile *families, const char *name, const profile *seen, error *err) {
    profile *family = profile_member(families, name, strlen(name));
    return family ? profile_merge(family, seen, &(bool){0}, err) : FAIL_MEMORY(err);
}

static status survey_source(task *self, const char *family, profile *families, error *err) {
    run *plan = &self->request.run;
    endpoint rows = {.stack = {{&batches_node}, 1}};
    endpoint_forget(plan->source);
    plan->step_count = 0;
    plan->target = &rows;
    status result = run_discover(plan, err);
    plan->target = &self->request.target;
    TRY(result);
    const endpoint *home = plan->source->parts.count
                               ? ((const catalog *)plan->source->learnt)->families
                               : plan->source;
    return add_evidence(families, family, &((const guess *)home->learnt)->all, err);
}

static const char *family_of(const task *self, const listed_file *file) {
    const run *plan = &self->request.run;
    return plan->source->parts.count ? listing_stack_of(plan, file->path).nodes[0]->family
                                     : endpoint_format(plan->source)->family;
}

/* One family at a time, since their types need go together only once they are settled. */
static status survey_families(task *self, profile *families, error *err) {
    const listed_file *files = (const listed_file *)self->files.data;
    size_t count = self->files.size / sizeof *files;
    listed_file *kin = memory_new(count, sizeof *kin);
    status result = kin ? STATUS_OK : FAIL_MEMORY(err);
    for (size_t i = 0; !result && i < count; i++) {
        const char *name = family_of(self, &files[i]);
        if (!name || name_index_find(&families->index, name, strlen(name)) != NAME_ABSENT)
            continue;
        self->choice.files = kin;
        self->choice.count = 0;
        for (size_t at = i; at < count; at++)
            if (family_of(self, &files[at]) && !strcmp(family_of(self, &files[at]), name))
                kin[self->choice.count++] = files[at];
        result = survey_source(self, name, families, err);
    }
    memory_free(kin);
    return result;
}

static status survey_text(task *self, cJSON *record, error *err) {
    const share_range *range = self->share.range;
    profile families = {0};
    status result = survey_families(self, &families, err);
    /* A fault after a guessed start may be the guess's. The merge knows, and knows the line. */
    bool is_doubtful = range && !range->starts_on_record &&
                       (result == STATUS_DATA || result == STATUS_LIMIT || result == STATUS_UNFIT);
    if (is_doubtful) {
        *err = (error){0};
        cJSON_AddTrueToObject(record, "doubtful");
    } else if (range && families.member_count) {
        json_put_count(record, "start", range->found_start);
        json_put_count(record, "end", range->reached);
        json_put_count(record, "lines", range->line_count);
    }
    cJSON_AddItemToObject(record, "evidence", profile_to_json(&families));
    profile_release(&families);
    return task_check_files(self, is_doubtful ? STATUS_OK : result, err);
}

static status survey_keys(task *self, size_t split, cJSON *record, error *err) {
    self->checksum.drops_rows = self->request.run.dry = true;
    TRY(task_stage(self, split, err));
    TRY(task_convert(self, err));
    cJSON_AddStringToObject(record, "checksum", keys_checksum(self).text);
    return STATUS_OK;
}

/* `known` may be NULL; else it has the true start of the split's range. */
static status survey_split(manifest *from, size_t split, const share_range *known, cJSON *record,
                           error *err) {
    task *self;
    status result = task_new(from, &self, err);
    if (!result)
        result = task_add_split(self, split, true, err);
    if (!result && known)
        self->range = (share_range){known->start, self->range.end, known->line, true};
    if (!result)
        result = self->files.size ? survey_text(self, record, err)
                                  : survey_keys(self, split, record, err);
    task_free(self);
    return result;
}

status step_survey(manifest *from, const cJSON *document, cJSON *out, error *err) {
    size_t split;
    (void)out;
    TRY(manifest_split_number(from, document, &split, err));
    if (!manifest_surveys(from))
        return STATUS_OK;
    cJSON *record = cJSON_CreateObject();
    status result = survey_split(from, split, NULL, record, err);
    return step_conclude(from, split, "survey", record, result, err);
}

typedef struct merger {
    manifest *manifest;
    profile families;
    share_range next; /* where the latest range of text has stopped */
    buffer lines;
    size_t repeated;
} merger;

static status take_survey(merger *self, const cJSON *record, bool is_last, error *err) {
    profile found = {0};
    status result = profile_from_json(json_member(record, "evidence"), &found, err);
    for (size_t i = 0; !result && i < found.member_count; i++)
        result = add_evidence(&self->families, found.members[i]->name, found.members[i], err);
    profile_release(&found);
    cJSON *line = cJSON_CreateObject();
    if (json_member(record, "checksum"))
        option_copy(line, json_member(record, "checksum"));
    if (json_member(record, "end")) {
        json_put_count(line, "start", self->next.start);
        json_put_count(line, "line", self->next.line);
        self->next.start = json_count(record, "end", 0);
        self->next.line += json_count(record, "lines", 0);
        if (!is_last)
            json_put_count(line, "end", self->next.start);
    }
    json_append_line(&self->lines, line);
    return result;
}

static status merge_record(void *context, size_t split, cJSON *record, error *err) {
    merger *self = context;
    cJSON *line;
    TRY(ledger_line(&self->manifest->splits, split, &line, err));
    bool follows = json_count(line, "start", 0);
    bool is_last = !json_member(line, "end");
    cJSON_Delete(line);
    if (!follows)
        self->next = (share_range){.line = 1};
    if (!follows || (!json_member(record, "doubtful") &&
                     json_count(record, "start", self->next.start) == self->next.start))
        return take_survey(self, record, is_last, err);
    cJSON *again = cJSON_CreateObject();
    status result = survey_split(self->manifest, split, &self->next, again, err);
    if (!result)
        result = take_survey(self, again, is_last, err);
    cJSON_Delete(again);
    self->repeated++;
    return result;
}

/* The conversion of all files, without rows, unites their schemas and checks the rules. */
static status rehearse(task *self, cJSON *findings, error *err) {
    const endpoint *source = &self->request.source;
    for (size_t i = 0; i < self->manifest->count; i++)
        TRY(task_add_split(self, i, false, err));
    if (!self->files.size)
        return STATUS_OK;
    self->share.use = SHARE_SETTLES;
    self->request.run.dry = true;
    TRY(task_take_findings(self, findings, err));
    TRY(task_stage(self, 0, err));
    status result = task_convert(self, err);
    TRY(result ? task_check_files(self, result, err) : STATUS_OK);
    const catalog *known = source->parts.count ? source->learnt : NULL;
    if (known) {
        cJSON_AddItemToObject(findings, "stored", columns_to_json(&known->stored));
        cJSON_AddBoolToObject(findings, "widened", known->widened);
    }
    return STATUS_OK;
}

status step_merge(manifest *from, const cJSON *document, cJSON *out, error *err) {
    merger self = {from};
    task *trial = NULL;
    buffer text = {0};
    cJSON *findings = cJSON_CreateObject();
    (void)document;
    status result = manifest_surveys(from) ? records_visit(from, "survey", merge_record, &self, err)
                                           : STATUS_OK;
    option_copy(findings, json_member(from->splits.header, "id"));
    cJSON_AddItemToObject(findings, "evidence", profile_to_json(&self.families));
    if (!result && from->count > 1 && !(result = task_new(from, &trial, err)))
        result = rehearse(trial, findings, err);
    task_free(trial);
    json_append_line(&text, findings);
    buffer_append(&text, self.lines.data, self.lines.size);
    text.failed |= self.lines.failed;
    if (!result)
        result = work_write(&from->work, MERGED_NAME, &text, true, err);
    report_add_count(out, "surveyed_again", self.repeated);
    profile_release(&self.families);
    buffer_release(&self.lines);
    buffer_release(&text);
    return result;
}
