/* A plan's sources and targets. No target is committed before the last rule has run, yet a rule
 * that reads must see what an earlier one wrote. */
#include "graph/pass.h"
#include "lib/plan_call.h"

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
    return plan_end_locate(call, self, err);
}

static plan_end *end_of(const rule *owner) {
    plan_end *found = ((plan_call *)owner->state)->ends;
    while (found->rule != owner)
        found = found->next;
    return found;
}

/* Only a session whose tables change within its transaction shows them before the commit. */
static status join_session(plan_end *self, error *err) {
    endpoint *about = endpoint_of(self);
    about->session = endpoint_of(self->earlier_write)->session;
    if (about->session && endpoint_format(about)->transacts_tables)
        return STATUS_OK;
    for (const plan_end *each = self->earlier_write; each; each = each->earlier_write)
        if (plan_end_may_share_table(self, each))
            return plan_end_refuse_after(self, each, err);
    about->session = self->is_target ? about->session : NULL;
    return STATUS_OK;
}

static staging *staging_of(const plan_end *self) {
    return &self->staged->run.staged->out.staging;
}

/* The end that holds what earlier rules have written to the file; NULL if they all were skipped. */
static const plan_end *first_write(const plan_end *self) {
    const plan_end *first = NULL;
    for (const plan_end *each = self->earlier_write; each; each = each->earlier_write)
        first = each->staged->run.skipped ? first : each;
    return first;
}

/* A file that is written again starts from what the plan has made of it, and takes that one's
 * place. */
static status write_again(plan_end *self, const plan_end *first, flow *rows, error *err) {
    if (!staging_of(first)->name)
        return plan_end_refuse_after(self, first, err);
    endpoint_of(self)->earlier = staging_of(first);
    TRY(flow_stage(rows, &self->request->run, &self->staged, err));
    self->committed = true;
    return self->staged->run.skipped ? STATUS_OK
                                     : staging_hand_over(staging_of(self), staging_of(first), err);
}

static status read_staged(plan_end *self, error *err) {
    const plan_end *earlier = self->earlier_write;
    endpoint *source = endpoint_of(self);
    if (plan_end_is_scratch(earlier))
        return STATUS_OK;
    if (is_database(self))
        return join_session(self, err);
    const plan_end *first = first_write(self);
    if (!first)
        return STATUS_OK;
    if (!staging_of(first)->name || endpoint_format(source)->kind != NODE_BYTES)
        return plan_end_refuse_after(self, earlier, err);
    return endpoint_open_staged(staging_of(first), self->rule->scope->job, &source->input, err);
}

status plan_end_read(const rule *owner, flow *const *inputs, flow **outputs, error *err) {
    plan_end *self = end_of(owner);
    const node *format = endpoint_format(endpoint_of(self));
    (void)inputs;
    /* To open these is much of the work of reading them. */
    bool is_dear = is_database(self) || format->on_server || format->read_once || format->in_memory;
    bool follows_scratch = plan_end_is_scratch(self);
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
    bool at_once = plan_end_is_scratch(self);
    (void)outputs;
    if (owner->scope->rehearsal && (self->earlier_write || at_once))
        return STATUS_OK;
    if (!owner->scope->rehearsal && !at_once && is_database(self))
        TRY(blame(open_session(self, err), NULL, target, err));
    if (!at_once && !is_database(self) && first_write(self))
        return write_again(self, first_write(self), inputs[0], err);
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
            if (!each->staged || is_database(each) == files || plan_end_is_scratch(each))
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
    name_list_release(&self->rejects_places);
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
