/* Copies the files of a folder or a pattern byte for byte, all or none. */
#include <stdio.h>

#include "converters/files/catalog.h"
#include "converters/files/files.h"
#include "converters/files/remote_tree.h"
#include "converters/files/tree.h"

typedef struct copier {
    writing *context;
    tree tree;
    const listing *files;
} copier;

bool files_copy_applies(const run *owner) {
    const options *given = &owner->target->options;
    return option_flag(given, "as-is", false) && owner->target->parts.count == 1 &&
           !option_text(given, "partition-by", NULL) &&
           !option_text(given, "max-file-size", NULL) && !option_text(given, "glue-table", NULL) &&
           !option_text(given, "compression", NULL) &&
           !option_text(&owner->source->options, "filename-column", NULL) && !owner->source->item;
}

static status copier_open(void *state, writing *context, error *err) {
    copier *self = state;
    self->context = context;
    TRY(tree_open(&self->tree, context, err));
    if (self->tree.occupied)
        TRY(writing_meets_existing(context, err));
    return tree_begin(&self->tree, err);
}

static status copy_file(const copier *self, size_t index, error *err) {
    const run *owner = self->context->run;
    listed_file *file = &self->files->files[index];
    const char *name = listing_below(self->files, index);
    remote_tree *there = self->tree.remote;
    if (there && owner->source->remote) {
        remote_file original = {file->path, file->size_bytes};
        snprintf(original.version, sizeof original.version, "%s", file->version);
        return remote_tree_add(there, name, NULL, owner->source->site, &original, err);
    }
    TRY(owner->source->remote ? listing_fetch(self->files, owner, index, err)
                              : input_open_path(owner->job, file->path, &file->fetched, err));
    input *whole = NULL;
    status result = input_open_random(owner->job, file->fetched, &whole, err);
    if (!result)
        result = there ? remote_tree_add(there, name, whole, NULL, NULL, err)
                       : tree_copy_in(&self->tree, name, whole, err);
    input_close(whole);
    input_close(file->fetched);
    file->fetched = NULL;
    return result;
}

static status copy_if(const copier *self, size_t index, bool small, error *err) {
    const listed_file *file = &self->files->files[index];
    if ((file->size_bytes <= self->context->job->memory_bytes / 4 / LIMIT_CREW) != small)
        return STATUS_OK;
    TRY(job_check(self->context->job, err));
    status result = copy_file(self, index, err);
    if (result)
        error_at_place(err, file->path);
    return result;
}

static status copy_small(void *context, size_t index, error *err) {
    return copy_if(context, index, true, err);
}

/* Small files go side by side, and a large one is in parts that do. */
static status copier_transfer(void *state, error *err) {
    copier *self = state;
    run *owner = self->context->run;
    catalog *known;
    endpoint_forget(owner->source);
    TRY(catalog_new(owner, owner->source, &known, err));
    self->files = &known->listing;
    TRY(blame(listing_find(&known->listing, owner, true, err), NULL, owner->source, err));
    listing_note(self->files, owner->job);
    const site *there = owner->target->site ? owner->target->site : owner->source->site;
    size_t count = self->files->count;
    if (there)
        TRY(crew_each(there->crew, count, copy_small, self, err));
    for (size_t i = 0; i < count; i++) {
        if (!there)
            TRY(copy_small(self, i, err));
        TRY(copy_if(self, i, false, err));
        self->context->written_bytes += self->files->files[i].size_bytes;
    }
    owner->bytes_read = self->context->written_bytes;
    job_note(owner->job, "%zu file%s copied byte for byte, so no rows were read", count,
             count == 1 ? " is" : "s are");
    return STATUS_OK;
}

static status copier_finish(void *state, error *err) {
    const copier *self = state;
    return self->context->mode == IF_EXISTS_APPEND
               ? STATUS_OK
               : tree_check_disposable(&self->tree, self->context->run->graph, err);
}

static status copier_commit(void *state, error *err) {
    copier *self = state;
    return tree_commit(&self->tree, self->context->mode == IF_EXISTS_APPEND, err);
}

static void copier_close(void *state) {
    tree_close(&((copier *)state)->tree);
}

const writer_ops files_copier = {.state_size = sizeof(copier),
                                 .open = copier_open,
                                 .transfer = copier_transfer,
                                 .finish = copier_finish,
                                 .commit = copier_commit,
                                 .close = copier_close};
