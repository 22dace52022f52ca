/* A plan's sources and targets. No target is committed before the last rule has run, yet a rule
 * that reads must see what an earlier one wrote. */
#include <fnmatch.h>
#include <unistd.h>

#include "converters/files/files.h"
#include "graph/pass.h"
#include "lib/plan_call.h"

static endpoint *endpoint_of(const plan_end *self) {
    return self->is_target ? &self->request->target : &self->request->source;
}

static bool is_database(const plan_end *self) {
    return endpoint_format(endpoint_of(self))->store_symbol;
}

static bool is_scratch(const plan_call *call, const plan_end *self) {
    const char *path = endpoint_of(self)->location;
    return path && call->scratch_folder && !strstr(path, "/../") &&
           !strncmp(path, call->scratch_folder, strlen(call->scratch_folder));
}

static status find_place(plan_end *self, job *owner, error *err) {
    const endpoint *about = endpoint_of(self);
    place found = {0};
    if (!about->location)
        return STATUS_OK;
    bool is_file = !endpoint_format(about)->on_server &&
                   !place_find(owner, about->location, &found, &(error){0});
    self->place = memory_copy_text(is_file ? found.path : about->location);
    place_release(&found);
    return self->place ? STATUS_OK : FAIL_MEMORY(err);
}

/* Whether a source of many files might take in the target's. */
static bool may_list(const plan_end *source, const plan_end *target) {
    size_t size = strlen(source->place);
    return endpoint_format(endpoint_of(source)) == &files_node &&
           (!fnmatch(source->place, target->place, 0) ||
            (!strncmp(source->place, target->place, size) && target->place[size] == '/'));
}

static status refuse_after(const plan_end *self, const plan_end *earlier, error *err) {
    error_hint(err, "Targets are committed at the end of a plan. Take the earlier rule's input "
                    "instead, or use two plans.");
    return FAIL(err, STATUS_USAGE, "it %s %s, which an earlier rule writes",
                self->is_target ? "writes" : "reads", endpoint_of(earlier)->label);
}

static status meet_earlier(const plan_call *call, plan_end *self, plan_end *earlier, error *err) {
    if (!self->place && !earlier->place && self->is_target == earlier->is_target)
        return FAIL(err, STATUS_USAGE, "two rules cannot share %s", endpoint_of(self)->label);
    if (!self->place || !earlier->place)
        return STATUS_OK;
    bool same = !strcmp(self->place, earlier->place);
    earlier->is_written_too |= same && self->is_target;
    if (!earlier->is_target)
        return STATUS_OK;
    if (same)
        self->earlier_write = earlier;
    if (is_scratch(call, earlier) || is_database(self))
        return STATUS_OK;
    return (self->is_target ? same : may_list(self, earlier)) ? refuse_after(self, earlier, err)
                                                              : STATUS_OK;
}

status plan_end_add(const rule *owner, const cJSON *document, bool is_target, error *err) {
    plan_call *call = owner->state;
    plan_end **link = &call->ends;
    while (*link)
        link = &(*link)->next;
    plan_end *self = *link = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (plan_end){owner, document ? memory_new(1, sizeof(request)) : call->whole, is_target};
    if (!self->request)
        return FAIL_MEMORY(err);
    if (document)
        TRY(request_read_part(self->request, owner->scope->job, document,
                              is_target ? NEEDS_TARGET : NEEDS_SOURCE, call->context, err));
    if (document)
        TRY(request_refuse_options(
            self->request,
            is_target ? "to if-exists append replace exclude-edge"
                      : "from type schema rejects max-rejects columns filter flatten exclude-edge",
            is_target ? "a rule that writes" : "a rule that reads", err));
    TRY(find_place(self, owner->scope->job, err));
    for (plan_end *each = call->ends; each != self; each = each->next)
        TRY(meet_earlier(call, self, each, err));
    return STATUS_OK;
}

static plan_end *end_of(const rule *owner) {
    plan_end *found = ((plan_call *)owner->state)->ends;
    while (found->rule != owner)
        found = found->next;
    return found;
}

/* Whether a source may be of the table that the target is. */
static bool may_name(const endpoint *source, const endpoint *target) {
    const char *named = source->item ? source->item : option_text(&source->options, "query", NULL);
    const char *dot = target->item ? strrchr(target->item, '.') : NULL;
    return !named || !target->item || strcasestr(named, dot ? dot + 1 : target->item);
}

/* Only a session whose tables change within its transaction shows them before the commit. */
static status join_session(plan_end *self, error *err) {
    endpoint *about = endpoint_of(self);
    about->session = endpoint_of(self->earlier_write)->session;
    if (about->session && endpoint_format(about)->transacts_tables)
        return STATUS_OK;
    for (const plan_end *each = self->earlier_write; each; each = each->earlier_write) {
        const endpoint *written = endpoint_of(each);
        if (self->is_target ? about->item && written->item && !strcmp(about->item, written->item)
                            : may_name(about, written))
            return refuse_after(self, each, err);
    }
    about->session = self->is_target ? about->session : NULL;
    return STATUS_OK;
}

static status read_staged(plan_end *self, error *err) {
    const plan_end *earlier = self->earlier_write;
    endpoint *source = endpoint_of(self);
    if (is_scratch(self->rule->state, earlier))
        return STATUS_OK;
    if (is_database(self))
        return join_session(self, err);
    if (earlier->staged->run.skipped)
        return STATUS_OK;
    const staging *file = &earlier->staged->run.staged->out.staging;
    if (!file->name || endpoint_format(source)->kind != NODE_BYTES)
        return refuse_after(self, earlier, err);
    if (lseek(file->descriptor, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(err, "cannot read it");
    return input_open_descriptor(self->rule->scope->job, file->descriptor, &source->input, err);
}

status plan_end_read(const rule *owner, flow *const *inputs, flow **outputs, error *err) {
    plan_end *self = end_of(owner);
    const node *format = endpoint_format(endpoint_of(self));
    (void)inputs;
    /* To open these is much of the work of reading them. */
    bool is_dear = is_database(self) || format->on_server || format->read_once || format->in_memory;
    bool follows_scratch = is_scratch(owner->state, self);
    if (owner->scope->rehearsal && (is_dear || self->earlier_write || follows_scratch))
        return STATUS_OK;
    if (self->earlier_write)
        TRY(read_staged(self, err));
    flow *rows = NULL;
    TRY(flow_from_source(owner->scope, &self->request->run, &rows, err));
    /* Read later, it would see what later rules write, or wait for their locks. */
    bool reads_now = (is_database(self) || follows_scratch) &&
                     (self->earlier_write || self->is_written_too) &&
                     self->request != ((plan_call *)owner->state)->whole;
    if (!reads_now && !self->request->keeps_rows) {
        *outputs = rows;
        return STATUS_OK;
    }
    status result = flow_keep(rows, outputs, err);
    flow_release(rows);
    return result;
}

/* All that a plan does in one database, from its first write on, is one transaction. */
static status open_session(plan_end *self, error *err) {
    endpoint *target = endpoint_of(self);
    const store_ops *ops;
    bool is_shared = false;
    for (const plan_end *later = self->next; later; later = later->next)
        is_shared |= later->earlier_write == self;
    if (self->earlier_write)
        return join_session(self, err);
    TRY(store_ops_of(endpoint_format(target), &ops, err));
    if (!is_shared || !ops->open)
        return STATUS_OK;
    if (target->remote)
        return FAIL(err, STATUS_USAGE,
                    "after a rule that writes a remote database, no other can use it");
    TRY(ops->open(ops, self->rule->scope->job, target, SESSION_WRITE, &self->session, err));
    target->session = self->session;
    return STATUS_OK;
}

status plan_end_write(const rule *owner, flow *const *inputs, flow **outputs, error *err) {
    plan_end *self = end_of(owner);
    endpoint *target = endpoint_of(self);
    bool at_once = is_scratch(owner->state, self);
    (void)outputs;
    if (owner->scope->rehearsal && (self->earlier_write || at_once))
        return STATUS_OK;
    if (!owner->scope->rehearsal && !at_once && is_database(self))
        TRY(blame(open_session(self, err), NULL, target, err));
    /* What a session or the scratch folder gets is undone all the same, and later rules need it. */
    bool dry = owner->scope->dry;
    at_once |= target->session && endpoint_format(target)->transacts_tables;
    owner->scope->dry &= !at_once;
    status result = flow_stage(inputs[0], &self->request->run, &self->staged, err);
    owner->scope->dry = dry;
    TRY(result);
    self->committed = at_once;
    return at_once ? run_commit(&self->staged->run, err) : STATUS_OK;
}

static status commit_end(const plan_call *call, plan_end *self, error *err) {
    if (!self->committed)
        TRY(run_commit(&self->staged->run, err));
    self->committed = true;
    for (const plan_end *later = self->next; later; later = later->next)
        if (later->is_target && endpoint_of(later)->session == endpoint_of(self)->session)
            return STATUS_OK;
    session *shared = endpoint_of(self)->session;
    return shared && !call->plan.scope.dry
               ? blame(shared->ops->commit(shared, err), NULL, endpoint_of(self), err)
               : STATUS_OK;
}

static status commit_ends(plan_call *self, buffer *done, error *err) {
    TRY(flow_commit_rejects(&self->plan.scope, err));
    /* A database may still refuse, and a file hardly can, so databases go first. */
    for (int files = 0; files < 2; files++) {
        for (plan_end *each = self->ends; each; each = each->next) {
            if (!each->staged || is_database(each) == files || is_scratch(self, each))
                continue;
            TRY(commit_end(self, each, err));
            /* Stopping between two commits would leave half of the plan done. */
            self->plan.scope.job->cancel = NULL;
            if (!endpoint_of(each)->session || each->session)
                buffer_format(done, "%s%s", done->size ? ", " : "", endpoint_of(each)->label);
        }
    }
    return STATUS_OK;
}

status plan_ends_commit(plan_call *self, error *err) {
    buffer done = {0};
    status result = commit_ends(self, &done, err);
    if (result && done.size)
        error_hint(err, "These may be in place already: %s.", buffer_text(&done));
    buffer_release(&done);
    return result;
}

void plan_ends_release(plan_call *self) {
    while (self->ends) {
        plan_end *first = self->ends;
        self->ends = first->next;
        if (first->session)
            first->session->ops->close(first->session);
        if (first->request && first->request != self->whole) {
            request_release(first->request);
            memory_free(first->request);
        }
        memory_free(first->place);
        memory_free(first);
    }
}
