#include "graph/run.h"

#include "graph/pass.h"
#include "graph/store.h"

/* A source that needs more fresh starts than this is changing as it is read. */
enum {
    LIMIT_RESTARTS = 4
};

/* Sets the point that a fresh start goes back to, or goes back there. */
static status rewind_session(const endpoint *about, bool is_first, error *err) {
    session *shared = about->session;
    if (!shared)
        return STATUS_OK;
    return blame((is_first ? shared->ops->mark : shared->ops->undo)(shared, err), NULL, about, err);
}

static status pass_open_source(pass *self, error *err) {
    run *owner = self->run;
    TRY(rewind_session(owner->source, !owner->passes, err));
    owner->rows_read = 0;
    owner->rows_rejected = owner->rejects_before ? owner->rejects_before->rows_rejected : 0;
    owner->rows_written = 0;
    owner->passes++;
    owner->pass_number = ++owner->job->pass_count;
    return inflow_open(&self->in, owner, owner->source, &owner->route,
                       owner->ignores_hints ? NULL : self->out.context.existing_schema, err);
}

/* Opens the source; if `settled`, with a schema that is no longer a guess. */
static status pass_open(pass *self, bool settled, error *err) {
    job_clear_notes(self->run->job);
    status opened = pass_open_source(self, err);
    /* A step may miss a column, or a type, that only the rest of the source shows. */
    bool doubtful =
        self->in.context.provisional && (opened == STATUS_UNFIT || opened == STATUS_MISSING);
    TRY(doubtful ? STATUS_OK : opened);
    if (doubtful || (settled && self->in.context.provisional)) {
        *err = (error){0};
        status result = pass_move_rows(self, err);
        TRY(result == STATUS_AGAIN ? STATUS_OK : result);
        *err = (error){0};
        inflow_close(&self->in);
        /* If no pass follows, what this one noted is all that will be known. */
        if (self->out.writer)
            job_clear_notes(self->run->job);
        TRY(pass_open_source(self, err));
    }
    run *owner = self->run;
    options_release(&owner->dialect);
    owner->dialect = self->in.context.dialect;
    self->in.context.dialect = (options){0};
    return field_set_type(&owner->schema, self->in.schema, err);
}

static status pass_discover(pass *self, bool settled, error *err) {
    TRY(pass_open(self, settled || !self->run->without_rows, err));
    self->run->rows_read = self->in.context.row_count;
    return STATUS_OK;
}

static status pass_write(pass *self, bool settled, error *err) {
    const source_share *own = self->run->source->share;
    settled |= own && own->use == SHARE_SETTLES;
    TRY(pass_open(self, settled || (self->out.final && !self->out.writer->holds_back), err));
    /* A staged writer outlives the reader, and so must its schema. */
    TRY(outflow_start(&self->out, self->run->staged ? &self->run->schema : self->in.schema, err));
    TRY(rejects_open(&self->rejects, self->run, err));
    self->writes = true;
    return self->run->without_rows ? STATUS_OK : pass_move_rows(self, err);
}

static status pass_relay(pass *self, error *err) {
    outflow *out = &self->out;
    TRY(rewind_session(self->run->source, !self->run->passes++, err));
    return blame(out->writer->transfer(out->state, err), out->edge, self->run->target, err);
}

static status pass_commit(pass *self, error *err) {
    if (self->rejects.run)
        TRY(rejects_commit(&self->rejects, err));
    return self->run->dry ? STATUS_OK : outflow_commit(&self->out, err);
}

static status pass_convert(pass *self, bool settled, error *err) {
    run *owner = self->run;
    status opened = outflow_open(&self->out, owner, owner->target, owner->mode, &owner->route, err);
    owner->skipped = opened == STATUS_ENOUGH;
    if (opened)
        return owner->skipped ? STATUS_OK : opened;
    TRY(self->out.writer->transfer ? pass_relay(self, err) : pass_write(self, settled, err));
    TRY(outflow_finish(&self->out, err));
    owner->appended = self->out.context.existing;
    if (!owner->staged)
        TRY(pass_commit(self, err));
    owner->bytes_written = outflow_written_bytes(&self->out);
    return STATUS_OK;
}

void run_exclude(run *self, const edge *unwanted) {
    for (size_t i = 0; i < self->excluded_count; i++)
        if (self->excluded[i] == unwanted)
            return;
    self->excluded[self->excluded_count++] = unwanted;
}

status run_exclude_for(run *self, const edge *unwanted, const char *reason, error *err) {
    size_t at = self->excluded_count;
    run_exclude(self, unwanted);
    return at == self->excluded_count || (self->reasons[at] = memory_copy_text(reason))
               ? STATUS_OK
               : FAIL_MEMORY(err);
}

/* Takes the failure as an edge's refusal, and clears it. */
static status note_decline(run *self, error *err) {
    size_t at = self->excluded_count;
    run_exclude(self, err->declined_by);
    if (at == self->excluded_count)
        return STATUS_UNIMPLEMENTED;
    self->reasons[at] =
        err->line ? memory_format("line %llu: %s", (unsigned long long)err->line, err->cause)
                  : memory_copy_text(err->cause);
    *err = (error){0};
    return self->reasons[at] ? STATUS_OK : FAIL_MEMORY(err);
}

static status check_route(const run *self, route *way, error *err) {
    for (size_t i = 0; i < way->count; i++) {
        const edge *along = way->edges[i];
        err->declined_by = along;
        if (along->check)
            TRY(along->check(self, err));
        TRY(edge_ops(along, &way->ops[i], err));
    }
    err->declined_by = NULL;
    if (way->fetch)
        TRY(edge_ops(way->fetch, &(const void *){0}, err));
    return way->send ? edge_ops(way->send, &(const void *){0}, err) : STATUS_OK;
}

static status refuse_route(const run *self, const stack *from, const stack *to, error *err) {
    buffer why = {0};
    for (size_t i = 0; i < self->excluded_count; i++) {
        const char *name = self->excluded[i]->name;
        if (self->reasons[i])
            buffer_format(&why, "; %s declined: %s", name, self->reasons[i]);
        else
            buffer_format(&why, "; %s is excluded", name);
    }
    error_set(err, STATUS_UNIMPLEMENTED, "no route from %s to %s%s", from->nodes[0]->name,
              to->nodes[0]->name, buffer_text(&why));
    buffer_release(&why);
    return STATUS_UNIMPLEMENTED;
}

status run_find_route(run *self, const stack *from, const stack *to, const node *via, route *out,
                      error *err) {
    for (;;) {
        route_query query = {*from,
                             *to,
                             via,
                             self->excluded,
                             self->excluded_count,
                             !via && !self->step_count && !self->pins && !self->rejects_path};
        if (from == &self->source->stack) {
            query.from_remote = self->source->remote;
            query.to_remote = to == &self->target->stack ? self->target->remote : NULL;
            query.run = self;
        }
        if (!route_find(self->graph, &query, out))
            return refuse_route(self, from, to, err);
        status result = check_route(self, out, err);
        if (result != STATUS_UNIMPLEMENTED)
            return result;
        TRY(note_decline(self, err));
    }
}

status run_route(run *self, error *err) {
    return run_find_route(self, &self->source->stack, &self->target->stack, self->via, &self->route,
                          err);
}

static status run_passes(run *self, status (*attempt)(pass *, bool settled, error *), error *err) {
    bool settled = self->settles_first;
    bool is_first = true;
    pass own;
    for (int restarts = 0; restarts <= LIMIT_RESTARTS;) {
        TRY(run_route(self, err));
        TRY(rewind_session(self->target, is_first, err));
        is_first = false;
        pass *current = self->staged ? self->staged : &own;
        *current = (pass){.run = self};
        status result = attempt(current, settled, err);
        bool guessed = current->in.context.provisional;
        bool spoilt =
            current->out.committing || (current->out.final && outflow_written_bytes(&current->out));
        if (self->staged && !result && !self->skipped) {
            outflow_shrink(&current->out);
        } else {
            outflow_close(&current->out);
            rejects_close(&current->rejects);
        }
        inflow_close(&current->in);
        const input *stored = self->source->input;
        if (stored)
            self->bytes_read =
                stored->size_bytes == SIZE_UNKNOWN ? stored->reached_bytes : stored->size_bytes;

        if (result == STATUS_UNIMPLEMENTED && err->declined_by && !spoilt) {
            TRY(note_decline(self, err));
            endpoint_forget(self->source);
            continue;
        }
        /* What does not fit as the guessed type may fit as the true one. */
        bool doubtful =
            (result == STATUS_UNFIT || result == STATUS_MISSING) && guessed && !settled && !spoilt;
        if (result != STATUS_AGAIN && !doubtful)
            return result;
        if (spoilt)
            break;
        settled |= doubtful;
        restarts++;
        *err = (error){0};
    }
    return blame(FAIL(err, STATUS_IO, "it changed while it was being read"), NULL, self->source,
                 err);
}

status run_discover(run *self, error *err) {
    return run_passes(self, pass_discover, err);
}

status run_convert(run *self, error *err) {
    return run_passes(self, pass_convert, err);
}

status run_stage(run *self, error *err) {
    self->staged = memory_new(1, sizeof *self->staged);
    return self->staged ? run_convert(self, err) : FAIL_MEMORY(err);
}

status run_commit(run *self, error *err) {
    return self->skipped || self->dry ? STATUS_OK : outflow_commit(&self->staged->out, err);
}

status run_commit_rejects(run *self, error *err) {
    return self->staged->rejects.run ? rejects_commit(&self->staged->rejects, err) : STATUS_OK;
}

void run_release(run *self) {
    if (self->staged) {
        outflow_close(&self->staged->out);
        rejects_close(&self->staged->rejects);
    }
    memory_free(self->staged);
    for (size_t i = 0; i < self->excluded_count; i++)
        memory_free(self->reasons[i]);
    field_release(&self->schema);
    options_release(&self->dialect);
}
