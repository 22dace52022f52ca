#include "core/place.h"
#include "core/utf8.h"
#include "graph/site.h"
#include "lib/database.h"
#include "lib/report.h"

typedef struct scripting {
    request *request;
    const char *path;
    buffer text;
    const store_ops *ops;
    script_outcome outcome;
    bool committed;
} scripting;

bool database_is_same_file(const job *owner, const endpoint *a, const endpoint *b) {
    if (endpoint_format(a) != endpoint_format(b) || endpoint_format(a)->on_server)
        return false;
    if (a->remote || b->remote)
        return a->location && b->location && !strcmp(a->location, b->location);
    place first = {0};
    place second = {0};
    error ignored = {0};
    bool same = !place_find(owner, a->location, &first, &ignored) &&
                !place_find(owner, b->location, &second, &ignored) &&
                !strcmp(first.path, second.path);
    place_release(&first);
    place_release(&second);
    return same;
}

static status read_script(scripting *self, const into_context *context, error *err) {
    job *owner = &self->request->job;
    input *from = NULL;
    bool is_stream = !strcmp(self->path, "-");
    status result = is_stream ? input_open_descriptor(owner, context->input, &from, err)
                              : input_open_path(owner, self->path, &from, err);
    if (is_stream)
        self->path = "standard input";
    if (!result)
        result = input_read_all(from, owner->memory_bytes / 4, &self->text, err);
    input_close(from);
    if (result == STATUS_LIMIT)
        error_hint(err, "A script may take a quarter of --memory SIZE.");
    const char *text = buffer_text(&self->text);
    size_t size = self->text.size;
    if (!result && (strlen(text) != size || utf8_valid_size(text, size, owner->simd) != size))
        result = FAIL(err, STATUS_DATA, "it is not UTF-8 text");
    if (result)
        error_at_place(err, self->path);
    return result;
}

static status check_request(const request *asked, bool has_target, error *err) {
    if (asked->source.item || option_text(&asked->source.options, "query", NULL))
        return FAIL(err, STATUS_USAGE,
                    "a script runs on a whole database, so it takes no ::name and no --query");
    /* Not every store can undo a script, so there is no trying one out. */
    if (asked->run.dry || asked->run.rejects_path)
        return FAIL(err, STATUS_USAGE, "a script takes no --dry-run and no --rejects");
    if (!has_target && (asked->run.step_count || asked->run.mode))
        return FAIL(err, STATUS_USAGE,
                    "options for the last result need a target after the script");
    if (!has_target || !database_is_same_file(&asked->job, &asked->source, &asked->target))
        return STATUS_OK;
    error_hint(err, "To keep a result there, use CREATE TABLE ... AS or INSERT ... SELECT.");
    return FAIL(err, STATUS_USAGE,
                "the result cannot go to the database that the script has locked");
}

/* The target is staged before the script is committed, so a failure of either undoes both. */
static status run_statements(scripting *self, bool has_target, error *err) {
    request *asked = self->request;
    endpoint *source = &asked->source;
    const char *text = buffer_text(&self->text);
    text += strncmp(text, "\xEF\xBB\xBF", 3) ? 0 : 3;
    TRY(blame(mirror_open(source, &asked->job, false, err), NULL, source, err));
    TRY(blame(
        self->ops->open(self->ops, &asked->job, source, SESSION_SCRIPT, &source->session, err),
        NULL, source, err));
    status result =
        self->ops->run_script(source->session, source, text, has_target, &self->outcome, err);
    if (result) {
        error_at_place(err, self->path);
        return result;
    }
    if (has_target) {
        TRY(options_add(&source->options, "query", self->outcome.last, err));
        TRY(run_stage(&asked->run, err));
        self->outcome.statement_count++;
    }
    if (asked->run.skipped)
        return STATUS_OK;
    TRY(job_check(&asked->job, err));
    TRY(blame(self->ops->commit(source->session, err), NULL, source, err));
    if (source->mirror) {
        self->ops->close(source->session);
        source->session = NULL;
        TRY(blame(mirror_commit(source, err), NULL, source, err));
    }
    self->committed = true;
    asked->job.cancel = NULL;
    return has_target ? run_commit(&asked->run, err) : STATUS_OK;
}

static void tell_what_stays(const scripting *self, error *err) {
    uint64_t kept = self->outcome.statements_kept;
    if (self->committed)
        error_hint(err, "The script's changes are committed. Only its result is not in place.");
    else if (kept)
        error_hint(err,
                   "The script's first %llu statement%s stayed, since this store commits at each "
                   "change of a definition. The rest is undone.",
                   (unsigned long long)kept, plural(kept));
}

static void report_script(const scripting *self, bool has_target, cJSON *out) {
    request *done = self->request;
    const script_outcome *outcome = &self->outcome;
    if (done->run.skipped && outcome->statements_kept)
        job_note(&done->job, "the script is undone, but for its first %llu statement%s",
                 (unsigned long long)outcome->statements_kept, plural(outcome->statements_kept));
    if (!has_target && outcome->ended_with_rows)
        job_note(&done->job, "the last result is dropped; to see it, add `- --to preview`");
    if (has_target) {
        report_conversion(done, out);
    } else {
        report_add_text(out, "status", "done");
        report_add_text(out, "source", done->source.label);
        report_add_notes(out, &done->job);
    }
    report_add_count(out, "statements",
                     done->run.skipped ? outcome->statements_kept : outcome->statement_count);
    report_add_count(out, "rows_changed", done->run.skipped ? 0 : outcome->rows_changed);
}

static status perform(scripting *self, const cJSON *document, const into_context *context,
                      cJSON *out, error *err) {
    request *asked = self->request;
    bool has_target = cJSON_HasObjectItem(document, "target");
    TRY(request_read(asked, document, NEEDS_SOURCE | (has_target ? NEEDS_TARGET : 0), context,
                     err));
    const node *format = endpoint_format(&asked->source);
    TRY(blame(store_ops_of(format, &self->ops, err), NULL, &asked->source, err));
    if (!self->ops->run_script)
        return FAIL(err, STATUS_USAGE, "%s does not run SQL", format->name);
    TRY(check_request(asked, has_target, err));
    if (has_target)
        TRY(run_route(&asked->run, err));
    TRY(read_script(self, context, err));
    TRY(run_statements(self, has_target, err));
    memory_charge(NULL);
    report_script(self, has_target, out);
    return STATUS_OK;
}

status database_run_script(request *self, const cJSON *document, const into_context *context,
                           cJSON *out, error *err) {
    scripting current = {
        self, cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(document, "script"))};
    if (!current.path)
        return FAIL(err, STATUS_USAGE, "the request needs a \"script\": the path of a file");
    cJSON *rest = cJSON_Duplicate(document, true);
    cJSON_DeleteItemFromObjectCaseSensitive(rest, "script");
    status result = rest ? perform(&current, rest, context, out, err) : FAIL_MEMORY(err);
    if (result)
        tell_what_stays(&current, err);
    if (self->source.session)
        self->source.session->ops->close(self->source.session);
    self->source.session = NULL;
    cJSON_Delete(rest);
    memory_free(current.outcome.last);
    buffer_release(&current.text);
    return result;
}
