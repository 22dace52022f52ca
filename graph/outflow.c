#include "graph/outflow.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

status writing_meets_existing(const writing *context, error *err) {
    if (context->mode == IF_EXISTS_SKIP)
        return STATUS_ENOUGH;
    if (context->mode != IF_EXISTS_FAIL)
        return STATUS_OK;
    error_hint(err, "To add the rows to it, use --append. To overwrite it, use --replace.");
    return FAIL(err, STATUS_EXISTS, "it exists already");
}

/* The kind of file at the path, as in `st_mode`; 0 if there is none to be seen. */
static mode_t kind_at(const job *owner, const char *path) {
    int descriptor;
    struct stat found = {0};
    if (path_open(owner, path, O_PATH, &descriptor, &(error){0}))
        return 0;
    fstat(descriptor, &found);
    close(descriptor);
    return found.st_mode & S_IFMT;
}

/* A writer is shown only an input that has bytes. */
static status show_existing(writing *context, input *existing, error *err) {
    size_t got;
    TRY(input_read(existing, 0, (char[1]){0}, 1, &got, err));
    context->existing = got ? existing : NULL;
    return STATUS_OK;
}

static bool changes_one_item(const endpoint *target) {
    return target->item && endpoint_format(target)->keeps_items;
}

static status meet_file(const writing *context, error *err) {
    return changes_one_item(context->target) ? STATUS_OK : writing_meets_existing(context, err);
}

static status open_staged(outflow *self, error *err) {
    writing *context = &self->context;
    const char *path = context->target->location;
    const staging *earlier = context->target->earlier;
    TRY((earlier ? staging_open_next : staging_open)(context->job, path, &self->staging, err));
    if (self->staging.target_exists) {
        TRY(meet_file(context, err));
        if (!earlier && faccessat(self->staging.target.folder, self->staging.target.name, W_OK,
                                  AT_EACCESS) != 0)
            return FAIL_SYSTEM(err, "cannot change it");
    }
    if (self->staging.target_exists &&
        (context->mode == IF_EXISTS_APPEND || changes_one_item(context->target))) {
        TRY(earlier ? endpoint_open_staged(earlier, context->job, &self->existing[0], err)
                    : input_open_path(context->job, path, &self->existing[0], err));
        TRY(show_existing(context, self->existing[0], err));
    }
    return output_open_descriptor(self->staging.descriptor, true, &self->outputs[0], err);
}

static status open_device(outflow *self, const job *owner, const char *path, error *err) {
    TRY(path_open(owner, path, O_WRONLY, &self->device, err));
    self->has_device = true;
    self->final = !self->context.run->dry;
    return output_open_descriptor(self->device, false, &self->outputs[0], err);
}

static status open_remote(outflow *self, error *err) {
    writing *context = &self->context;
    const endpoint *target = context->target;
    const node *outermost = target->stack.nodes[target->stack.count - 1];
    remote_file found = {target->location};
    site *there;
    TRY(endpoint_site(context->target, context->job, &there, err));
    /* What keeps a part of the old file must not undo what others have written meanwhile. */
    bool overwrites = context->mode == IF_EXISTS_REPLACE && !target->item;
    /* To look early shows a wrong address early, but one who may only write can still overwrite. */
    status looked = target->data_set ? STATUS_OK : site_find(there, &found, err);
    TRY(looked == STATUS_DENIED && overwrites && !context->run->dry ? STATUS_OK : looked);
    *err = (error){0};
    if (*found.version)
        TRY(meet_file(context, err));
    if (found.size_bytes && (context->mode == IF_EXISTS_APPEND || changes_one_item(target))) {
        TRY(there->ops->open_input(there, &found, &self->existing[0], err));
        context->existing = self->existing[0];
    }
    if (context->run->dry)
        return open_device(self, &(job){.root = ROOT_ANYWHERE}, "/dev/null", err);
    upload_terms terms = {target->location, overwrites ? NULL : found.version, target->data_set,
                          target->data_set || context->run->staged, outermost->media_type};
    TRY(there->ops->open_upload(there, &terms, &self->upload, err));
    self->outputs[0] = &self->upload->output;
    return STATUS_OK;
}

static status open_stored_bytes(outflow *self, error *err) {
    const endpoint *target = self->context.target;
    if (target->remote)
        return open_remote(self, err);
    if (self->context.run->dry && !target->location)
        return open_device(self, &(job){.root = ROOT_ANYWHERE}, "/dev/null", err);
    if (!target->location) {
        self->final = !target->scratch;
        /* It is cut only at the end, since writing over pages is cheaper than making them anew. */
        if (target->scratch && lseek(target->descriptor, 0, SEEK_SET) != 0)
            return FAIL_SYSTEM(err, "cannot write it");
        return output_open_descriptor(target->descriptor, false, &self->outputs[0], err);
    }
    mode_t kind = kind_at(self->context.job, target->location);
    if (kind == S_IFDIR)
        return FAIL(err, STATUS_USAGE, "it is a folder, not a file");
    if (kind == S_IFREG)
        TRY(meet_file(&self->context, err));
    if (!kind || kind == S_IFREG)
        return open_staged(self, err);
    if (kind == S_IFBLK)
        return FAIL(err, STATUS_DENIED, "it is a disk, not a file");
    return open_device(self, self->context.job,
                       self->context.run->dry ? "/dev/null" : target->location, err);
}

static status open_layer(outflow *self, const layer_ops *ops, size_t level, error *err) {
    writing *context = &self->context;
    TRY(ops->open_output(context->job, context->target, self->outputs[level - 1],
                         &self->outputs[level], err));
    context->output = self->outputs[level];
    if (!context->existing)
        return STATUS_OK;
    status result = ops->open_input(context->job, context->target, context->existing,
                                    &self->existing[level], err);
    if (result != STATUS_MISSING)
        return result ? result : show_existing(context, self->existing[level], err);
    /* The archive is there, but its member is new. */
    context->existing = NULL;
    *err = (error){0};
    return STATUS_OK;
}

status outflow_open(outflow *self, run *owner, endpoint *target, if_exists mode, const route *way,
                    error *err) {
    *self = (outflow){.context = {.run = owner, .job = owner->job, .target = target, .mode = mode}};
    if (endpoint_format(target)->kind == NODE_BYTES)
        TRY(blame(open_stored_bytes(self, err), NULL, target, err));
    TRY(blame(mirror_open(target, owner->job, false, err), NULL, target, err));
    self->context.output = self->outputs[0];
    size_t at = way->count - 1;
    for (size_t level = 1; !way->edges[at]->from; at--, level++)
        TRY(blame(open_layer(self, way->ops[at], level, err), way->edges[at], target, err));
    self->edge = self->context.edge = way->edges[at];
    self->writer = way->ops[at];
    self->state = memory_new(1, self->writer->state_size);
    if (!self->state)
        return FAIL_MEMORY(err);
    TRY(blame(self->writer->open(self->state, &self->context, err), self->edge, target, err));
    self->final |= self->context.is_final;
    return STATUS_OK;
}

static status blame_writer(const outflow *self, status result, error *err) {
    return blame(result, self->edge, self->context.target, err);
}

status outflow_start(outflow *self, const field *schema, error *err) {
    if (!self->writer->start)
        return STATUS_OK;
    return blame_writer(self, self->writer->start(self->state, schema, err), err);
}

status outflow_encode(outflow *self, void **lane, batch *rows, error *err) {
    if (!*lane && !(*lane = memory_new(1, self->writer->lane_size)))
        return FAIL_MEMORY(err);
    return blame_writer(self, self->writer->encode(self->state, *lane, rows, err), err);
}

status outflow_write(outflow *self, void *lane, batch *rows, error *err) {
    return blame_writer(self, self->writer->write(self->state, lane, rows, err), err);
}

status outflow_finish(outflow *self, error *err) {
    status result = self->writer->finish(self->state, err);
    for (size_t level = LIMIT_STACK; !result && level-- > 0;)
        if (self->outputs[level])
            result = output_finish(self->outputs[level], err);
    const endpoint *target = self->context.target;
    if (!result && target->scratch && !target->location && !self->has_device && self->outputs[0] &&
        ftruncate(target->descriptor, (off_t)outflow_written_bytes(self)) != 0)
        result = FAIL_SYSTEM(err, "cannot write it");
    return blame_writer(self, result, err);
}

static void close_writer(outflow *self) {
    if (self->state && self->writer->close)
        self->writer->close(self->state);
    memory_free(self->state);
    self->state = NULL;
    for (size_t level = LIMIT_STACK; level-- > 0;) {
        if (level || !self->upload)
            output_close(self->outputs[level]);
        input_close(self->existing[level]);
        self->outputs[level] = NULL;
        self->existing[level] = NULL;
    }
}

static status announce_commit(outflow *self, error *err) {
    const job *owner = self->context.job;
    const staging *file = &self->staging;
    buffer receipt = {0};
    status result = self->writer->receipt && !self->context.target->remote
                        ? blame_writer(self, self->writer->receipt(self->state, &receipt, err), err)
                        : STATUS_OK;
    if (!result &&
        !owner->before_commit(owner->progress_context, file->path, file->target.path,
                              receipt.size && !receipt.failed ? buffer_text(&receipt) : NULL))
        result = FAIL(err, STATUS_IO, "cannot record that the commit begins, so it does not");
    buffer_release(&receipt);
    return result;
}

status outflow_commit(outflow *self, error *err) {
    TRY(job_check(self->context.job, err));
    if (self->context.job->before_commit && self->context.target->location)
        TRY(announce_commit(self, err));
    self->committing = true;
    if (self->writer->commit)
        TRY(blame_writer(self, self->writer->commit(self->state, err), err));
    /* Until then a database may keep changes in a log beside its file. */
    if (self->context.target->mirror)
        close_writer(self);
    TRY(blame_writer(self, mirror_commit(self->context.target, err), err));
    if (self->upload)
        return blame_writer(self, self->upload->site->ops->commit(self->upload, err), err);
    return self->staging.name ? blame_writer(self, staging_commit(&self->staging, err), err)
                              : STATUS_OK;
}

upload *outflow_take_upload(outflow *self) {
    upload *taken = self->upload;
    self->upload = NULL;
    if (taken)
        self->outputs[0] = NULL;
    return taken;
}

uint64_t outflow_written_bytes(const outflow *self) {
    return self->outputs[0] ? self->outputs[0]->written_bytes : self->context.written_bytes;
}

void outflow_release_lane(const outflow *self, void **lane) {
    if (*lane && self->writer->release)
        self->writer->release(*lane);
    memory_free(*lane);
    *lane = NULL;
}

void outflow_shrink(outflow *self) {
    if (!self->writer->commit)
        close_writer(self);
}

void outflow_close(outflow *self) {
    close_writer(self);
    output_close((output *)self->upload);
    if (self->has_device)
        close(self->device);
    staging_close(&self->staging);
    *self = (outflow){0};
}

static status drop_file(const job *owner, const char *path, error *err) {
    mode_t kind = kind_at(owner, path);
    if (kind && kind != S_IFREG)
        return FAIL(err, STATUS_USAGE, "it is not a plain file");
    staging lock;
    status result = staging_open(owner, path, &lock, err);
    if (!result && unlinkat(lock.target.folder, lock.target.name, 0) != 0)
        result = FAIL_SYSTEM(err, "cannot delete it");
    staging_close(&lock);
    return result;
}

static status drop_remote_file(job *owner, endpoint *target, error *err) {
    site *there;
    const char *path = target->location;
    TRY(endpoint_site(target, owner, &there, err));
    TRY(there->ops->look(there, &(remote_file){path}, err));
    return there->ops->remove(there, &path, 1, NULL, err);
}

static status drop_part(run *self, const writer_ops *writer, error *err) {
    TRY(mirror_open_any(self->target, self->job, true, err));
    TRY(writer->drop(&(writing){.run = self, .job = self->job, .target = self->target}, err));
    return mirror_commit(self->target, err);
}

status run_drop(run *self, error *err) {
    endpoint *target = self->target;
    const node *format = endpoint_format(target);
    if (self->dry)
        return FAIL(err, STATUS_USAGE, "a drop has no dry run");
    if (!target->location)
        return FAIL(err, STATUS_USAGE, "a stream cannot be dropped");
    if (target->remote && !target->item && !target->parts.count)
        return blame(drop_remote_file(self->job, target, err), NULL, target, err);
    if (format->kind == NODE_BYTES && !target->item)
        return blame(drop_file(self->job, target->location, err), NULL, target, err);
    for (size_t i = 0; i < self->graph->edge_count; i++) {
        const writer_ops *writer;
        if (self->graph->edges[i]->to != format)
            continue;
        TRY(edge_ops(self->graph->edges[i], (const void **)&writer, err));
        if (writer->drop)
            return blame(drop_part(self, writer, err), NULL, target, err);
    }
    return FAIL(err, STATUS_USAGE, "a part of a %s file cannot be dropped", format->name);
}

status run_settle(run *self, const char *receipt, commit_fate *out, error *err) {
    *out = FATE_UNKNOWN;
    for (size_t i = 0; i < self->graph->edge_count; i++) {
        const writer_ops *writer;
        if (self->graph->edges[i]->to != endpoint_format(self->target))
            continue;
        TRY(edge_ops(self->graph->edges[i], (const void **)&writer, err));
        writing context = {.run = self, .job = self->job, .target = self->target};
        if (writer->settle)
            return blame(writer->settle(&context, receipt, out, err), NULL, self->target, err);
    }
    return STATUS_OK;
}
