#include "lib/split/task.h"

#include <inttypes.h>
#include <stdio.h>

#include "converters/files/files.h"
#include "converters/rows/rows.h"
#include "lib/plan_call.h"

status task_new_for(manifest *from, const cJSON *document, task **out, error *err) {
    task *self = *out = memory_new(1, sizeof *self);
    if (!self || !(self->lines = cJSON_CreateArray()))
        return FAIL_MEMORY(err);
    request *own = &self->request;
    job *owner = &from->whole->job;
    self->manifest = from;
    TRY(request_read_part(own, owner, document, NEEDS_SOURCE | NEEDS_TARGET | TAKES_RULES,
                          from->context, err));
    owner->non_finite = request_non_finite(own);
    own->plan_text = json_text(from->splits.header, "plan", NULL);
    own->source.share = &self->share;
    own->target.joint = &self->joint;
    return own->source.remote ? blame(endpoint_site(&own->source, owner, &(site *){NULL}, err),
                                      NULL, &own->source, err)
                              : STATUS_OK;
}

static status add_secrets(const manifest *from, cJSON *document, error *err) {
    cJSON *given = cJSON_GetObjectItemCaseSensitive(document, "options");
    for (const cJSON *each = json_first(from->secrets, "options"); each; each = each->next)
        option_copy(given, each);
    if (!json_member(document, "source") && json_member(from->secrets, "source"))
        option_copy(document, json_member(from->secrets, "source"));
    for (const cJSON *each = json_first(from->splits.header, "withheld"); cJSON_IsString(each);
         each = each->next) {
        const char *name = each->valuestring;
        if (json_member(strcmp(name, "source") ? given : document, name))
            continue;
        error_hint(err, "Give it in " SECRETS_VARIABLE
                        ", as in {\"source\": URI, \"options\": {NAME: VALUE}}.");
        return FAIL(err, STATUS_USAGE, "the manifest leaves out '%s', which may hold a secret",
                    excerpt_of(name, strlen(name)).text);
    }
    return STATUS_OK;
}

status task_new(manifest *from, task **out, error *err) {
    const cJSON *header = from->splits.header;
    cJSON *document = cJSON_Duplicate(json_member(header, "request"), true);
    status result = add_secrets(from, document, err);
    *out = NULL;
    if (!result)
        result = task_new_for(from, document, out, err);
    cJSON_Delete(document);
    TRY(result);
    task *self = *out;
    if (endpoint_format(&self->request.target) != &files_node)
        return blame(FAIL(err, STATUS_USAGE, "it is no folder any more"), NULL,
                     &self->request.target, err);
    self->choice =
        (file_choice){.base_size = json_count(header, "base_size", 0), .hive = &self->hive};
    TRY(hive_from_json(json_member(header, "hive"), &self->hive, err));
    return layout_from_json(json_member(header, "layout"), &self->joint.found, err);
}

status task_add_split(task *self, size_t split, bool is_alone, error *err) {
    cJSON *line;
    TRY(ledger_line(&self->manifest->splits, split, &line, err));
    cJSON_AddItemToArray(self->lines, line);
    uint64_t start = json_count(line, "start", 0);
    for (const cJSON *each = json_first(line, "files"); each && (is_alone || !start);
         each = each->next) {
        listed_file file = file_from_json(each);
        if (strlen(file.path) <= self->choice.base_size ||
            (self->request.source.parts.count &&
             !listing_stack_of(&self->request.run, file.path).nodes[0]))
            return FAIL(err, STATUS_DATA, "the manifest's line for split %zu is damaged", split);
        buffer_append(&self->files, &file, sizeof file);
    }
    TRY(buffer_status(&self->files, err));
    self->choice.files = (const listed_file *)self->files.data;
    self->choice.count = self->files.size / sizeof(listed_file);
    self->share.files = self->choice.count ? &self->choice : NULL;
    if (is_alone && json_member(line, "start")) {
        self->range = (share_range){start, json_count(line, "end", UINT64_MAX), 1, !start};
        self->share.range = &self->range;
    }
    const char *condition = json_text(line, "where", NULL);
    return is_alone && condition ? keys_narrow(self, condition, err) : STATUS_OK;
}

status task_take_findings(task *self, const cJSON *findings, error *err) {
    TRY(profile_from_json(json_member(findings, "evidence"), &self->evidence, err));
    TRY(columns_from_json(json_member(findings, "stored"), &self->stored, err));
    self->share.evidence = &self->evidence;
    self->choice.stored = self->stored.type ? &self->stored : NULL;
    self->choice.widened = cJSON_IsTrue(json_member(findings, "widened"));
    return STATUS_OK;
}

status task_stage(task *self, size_t split, error *err) {
    endpoint *target = &self->request.target;
    random_tag attempt;
    TRY(random_tag_make(&attempt, err));
    memory_free(target->location);
    target->location = memory_format("%s%s/", self->manifest->work.place.location,
                                     record_name(self->manifest, split, attempt.text).text);
    /* Only the commit may tell a catalog. */
    for (option *each = target->options.items; each < target->options.items + target->options.count;
         each++)
        if (!strncmp(each->name, "glue-", strlen("glue-")))
            *each->name = '\0';
    self->request.run.mode = IF_EXISTS_FAIL;
    self->joint.step = JOINT_STAGES;
    return target->location ? STATUS_OK : FAIL_MEMORY(err);
}

status task_convert(task *self, error *err) {
    request *own = &self->request;
    if (!own->has_rules)
        return run_convert(&own->run, err);
    if (own->run.dry)
        TRY(options_add(&own->general, "dry-run", "true", err));
    return plan_call_convert(own, self->manifest->context, err);
}

status refuse_changed_source(const char *name, error *err) {
    *err = (error){0};
    error_at_place(err, name);
    error_hint(err, "Clear what is staged, and split anew.");
    return FAIL(err, STATUS_DATA, "it has changed since it was split");
}

status task_check_files(task *self, status outcome, error *err) {
    const endpoint *source = &self->request.source;
    const listed_file *files = (const listed_file *)self->files.data;
    /* Each of many remote files is read in its listed version, or not at all. */
    bool is_pinned = source->remote && source->parts.count && !outcome;
    for (size_t i = 0;
         !is_pinned && outcome != STATUS_CANCELLED && i < self->files.size / sizeof *files; i++) {
        remote_file now = {files[i].path};
        error failure = {0};
        status result = file_look(self->request.run.job, source, &now, &failure);
        if (result && !outcome)
            *err = failure;
        if (result)
            return outcome ? outcome : blame(result, NULL, source, err);
        if (now.size_bytes != files[i].size_bytes || strcmp(now.version, files[i].version) != 0)
            return refuse_changed_source(now.path, err);
    }
    return outcome;
}

status task_open_target(task *self, joint_step action, outflow *out, error *err) {
    run *plan = &self->request.run;
    self->joint.step = action;
    TRY(run_find_route(plan, &(stack){{&batches_node}, 1}, &plan->target->stack, NULL, &plan->route,
                       err));
    return outflow_open(out, plan, plan->target, plan->mode, &plan->route, err);
}

void task_free(task *self) {
    if (!self)
        return;
    request_release(&self->request);
    buffer_release(&self->files);
    cJSON_Delete(self->lines);
    hive_release(&self->hive);
    field_release(&self->stored);
    profile_release(&self->evidence);
    layout_release(&self->joint.found);
    memory_free(self);
}

status task_list_source(task *self, listing *out, error *err) {
    const endpoint *source = &self->request.source;
    remote_file only = {source->location};
    if (source->parts.count)
        return blame(listing_find(out, &self->request.run, false, err), NULL, source, err);
    if (endpoint_format(source)->kind != NODE_BYTES || (source->remote && !source->site->ops->look))
        return STATUS_OK;
    TRY(blame(file_look(self->request.run.job, source, &only, err), NULL, source, err));
    if (!(out->files = memory_new(1, sizeof *out->files)))
        return FAIL_MEMORY(err);
    out->files[out->count++] =
        (listed_file){memory_copy_text(only.path), only.size_bytes, memory_copy_text(only.version)};
    return out->files->path && out->files->version ? STATUS_OK : FAIL_MEMORY(err);
}

excerpt listing_checksum(const listing *files) {
    uint64_t sum = 0;
    for (size_t i = 0; i < files->count; i++) {
        const listed_file *each = &files->files[i];
        sum = sum * 31 + name_hash(each->path, strlen(each->path), NULL);
        sum = sum * 31 + name_hash(each->version, strlen(each->version), NULL) + each->size_bytes;
    }
    excerpt text;
    snprintf(text.text, sizeof text.text, "%016" PRIx64, sum);
    return text;
}
