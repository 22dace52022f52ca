#include "converters/files/joint.h"

#include <unistd.h>

#include "converters/files/remote_tree.h"

status joint_list(const run *owner, const endpoint *beside, const char *folder, listing *out,
                  error *err) {
    endpoint source = {.stack = beside->stack,
                       .parts.count = 1,
                       .label = (char *)folder,
                       .location = (char *)folder,
                       .remote = beside->remote,
                       .site = beside->site};
    endpoint nowhere = {.stack = beside->stack, .descriptor = -1};
    run probe = {.job = owner->job, .graph = owner->graph, .source = &source, .target = &nowhere};
    return listing_find(out, &probe, false, err);
}

status joint_check_committed(const writing *context, error *err) {
    const endpoint *target = context->target;
    const joint *self = target->joint;
    /* Replacing twice does no harm, and it takes over from a commit that has died. */
    if (!self || self->step != JOINT_COMMITS || context->mode == IF_EXISTS_REPLACE)
        return STATUS_OK;
    listing old = {0};
    status result = joint_list(context->run, target, target->location, &old, err);
    if (result == STATUS_MISSING) {
        *err = (error){0};
        result = STATUS_OK;
    }
    for (size_t i = 0; !result && i < old.count; i++)
        result = strstr(last_name(old.files[i].path), self->tag) ? STATUS_ENOUGH : STATUS_OK;
    listing_release(&old);
    if (result == STATUS_ENOUGH)
        job_note(context->job, "these splits are committed already");
    return result;
}

static bool has_same_names(const field *a, const field *b) {
    bool same = a->child_count == b->child_count;
    for (size_t i = 0; same && i < a->child_count; i++)
        same = !strcmp(a->children[i].name, b->children[i].name);
    return same;
}

status joint_meet(joint *self, set_layout *layout, error *err) {
    const set_layout *from = self->step == JOINT_LOOKS ? layout : &self->found;
    set_layout *to = self->step == JOINT_LOOKS ? &self->found : layout;
    if (self->step != JOINT_COMMITS) {
        to->keys_stored = from->keys_stored;
        TRY(field_set_type(&to->keys, &from->keys, err));
        TRY(field_set_type(&to->old, &from->old, err));
        return field_set_type(&to->old_types, &from->old_types, err);
    }
    if (to->keys_stored == from->keys_stored && has_same_names(&to->keys, &from->keys) &&
        has_same_names(&to->old, &from->old) && field_same_type(&to->old_types, &from->old_types))
        return STATUS_OK;
    error_hint(err, "Clear what is staged, and split anew.");
    return FAIL(err, STATUS_IO,
                "it has other columns or partitions than when the source was split");
}

static status copy_staged(const shard_plan *plan, const char *path, const char *name, error *err) {
    input *from = NULL;
    status result = input_open_path(plan->context->job, path, &from, err);
    if (!result)
        result = tree_copy_in(plan->tree, name, from, err);
    input_close(from);
    return result;
}

static status link_staged(const shard_plan *plan, const staged_file *file, const char *name,
                          error *err) {
    place found = {0};
    struct stat about;
    status result = path_look(plan->context->job, file->path, &about, err);
    if (!result && (uint64_t)about.st_size != file->size_bytes)
        result = FAIL(err, STATUS_IO, "it has changed since it was staged");
    if (!result)
        result = place_find(plan->context->job, file->path, &found, err);
    if (!result)
        result = staged_folder_make_way(&plan->tree->local, name, err);
    /* It may be on another file system, or on one without links. */
    if (!result && linkat(found.folder, found.name, plan->tree->local.folder, name, 0) != 0)
        result = copy_staged(plan, file->path, name, err);
    place_release(&found);
    return result;
}

static status adopt_file(void *context, size_t index, error *err) {
    shard_plan *plan = context;
    const endpoint *target = plan->context->target;
    const staged_file *file = &target->joint->files[index];
    buffer path = {0};
    TRY(job_check(plan->context->job, err));
    buffer_append(&path, file->below, (size_t)(last_name(file->below) - file->below));
    shard_name_file(&path, &target->parts, plan->first_number + index, target->joint->tag);
    const char *name = buffer_text(&path);
    remote_file original = {file->path, file->size_bytes};
    strncpy(original.version, file->version, sizeof original.version - 1);
    status result = path.failed          ? FAIL_MEMORY(err)
                    : plan->tree->remote ? remote_tree_add(plan->tree->remote, name, NULL,
                                                           target->site, &original, err)
                                         : link_staged(plan, file, name, err);
    buffer_release(&path);
    plan->written_bytes += file->size_bytes;
    if (result)
        error_at_place(err, file->path);
    return result;
}

status joint_adopt(const joint *self, shard_plan *plan, error *err) {
    if (plan->tree->remote)
        return crew_each(plan->context->target->site->crew, self->file_count, adopt_file, plan,
                         err);
    for (size_t i = 0; i < self->file_count; i++)
        TRY(adopt_file(plan, i, err));
    return STATUS_OK;
}
