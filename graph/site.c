#include "graph/site.h"

#include "graph/run.h"

#define DEFAULT_CONNECTIONS 8

site *site_share(site *self) {
    if (self)
        self->sharers++;
    return self;
}

void site_close(site *self) {
    if (!self || self->sharers--)
        return;
    crew_free(self->crew);
    self->ops->close(self);
    memory_free(self);
}

static status site_open(const endpoint *about, job *owner, site **out, error *err) {
    const site_ops *ops;
    uint64_t connections = option_number(&about->options, "requests", DEFAULT_CONNECTIONS);
    if (!connections || connections > LIMIT_CREW)
        return FAIL(err, STATUS_USAGE, "--requests must be from 1 to %d", LIMIT_CREW);
    TRY(module_symbol(about->remote->module, about->remote->site_symbol, (const void **)&ops, err));
    site *self = memory_new(1, ops->size);
    if (!self)
        return FAIL_MEMORY(err);
    *self = (site){ops, owner, crew_new(owner, (size_t)connections)};
    status result = self->crew ? ops->open(self, about, err) : FAIL_MEMORY(err);
    if (result)
        site_close(self);
    else
        *out = self;
    return result;
}

status endpoint_site(endpoint *self, job *owner, site **out, error *err) {
    if (!self->site)
        TRY(site_open(self, owner, &self->site, err));
    *out = self->site;
    return STATUS_OK;
}

status site_find(site *self, remote_file *file, error *err) {
    status result = self->ops->look(self, file, err);
    if (result == STATUS_MISSING)
        *err = (error){0};
    return result == STATUS_MISSING ? STATUS_OK : result;
}

status site_send(site *self, const upload_terms *terms, input *from, upload **out, error *err) {
    TRY(self->ops->open_upload(self, terms, out, err));
    if (from)
        TRY(output_copy(self->job, &(*out)->output, from, from->size_bytes, err));
    return output_finish(&(*out)->output, err);
}

/* Any option but the site's own may say how the rows are read or written. */
static bool has_format_options(const endpoint *about, const option_spec *own) {
    for (size_t i = 0; i < about->options.count; i++) {
        const option_spec *each = own;
        while (each->name && strcmp(each->name, about->options.items[i].name) != 0)
            each++;
        if (!each->name)
            return true;
    }
    return about->item;
}

bool site_copy_applies(const run *owner) {
    const endpoint *source = owner->source;
    const endpoint *target = owner->target;
    const stack *made_of = &source->stack;
    /* An archive's member is named after the archive, and a staged run's rows are counted. */
    return source->remote && source->remote == target->remote && !owner->dry && !owner->staged &&
           owner->mode != IF_EXISTS_APPEND && made_of->count == target->stack.count &&
           !memcmp(made_of->nodes, target->stack.nodes, made_of->count * sizeof *made_of->nodes) &&
           made_of->nodes[0]->kind == NODE_BYTES &&
           (made_of->count == 1 || !made_of->nodes[made_of->count - 1]->item) &&
           !has_format_options(source, source->remote->read_options) &&
           !has_format_options(target, target->remote->write_options);
}

static status copier_open(void *state, writing *context, error *err) {
    (void)err;
    *(writing **)state = context;
    return STATUS_OK;
}

static status copier_transfer(void *state, error *err) {
    const writing *context = *(writing **)state;
    run *owner = context->run;
    remote_file file = {owner->source->location};
    upload *to = (upload *)context->output;
    site *from;
    TRY(blame(endpoint_site(owner->source, context->job, &from, err), NULL, owner->source, err));
    TRY(blame(from->ops->look(from, &file, err), NULL, owner->source, err));
    TRY(to->site->ops->copy(to, from, &file, err));
    job_note(context->job, "the server has copied the file as it is, so no rows were read");
    owner->bytes_read = file.size_bytes;
    return STATUS_OK;
}

static status copier_finish(void *state, error *err) {
    (void)state;
    (void)err;
    return STATUS_OK;
}

const writer_ops site_copier = {.state_size = sizeof(writing *),
                                .open = copier_open,
                                .transfer = copier_transfer,
                                .finish = copier_finish};
