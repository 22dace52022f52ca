#include "converters/markup/branch.h"

#include "converters/text/notes.h"

branch *branch_find(const branch *self, const char *name) {
    size_t found = self ? name_index_find(&self->index, name, strlen(name)) : NAME_ABSENT;
    return found == NAME_ABSENT ? NULL : branch_member_at(self, found);
}

branch *branch_member(branch *self, const char *name) {
    branch *member = branch_find(self, name);
    if (member)
        return member;
    size_t position = branch_member_count(self);
    if (!buffer_reserve(&self->members, sizeof(branch *)) ||
        !(member = memory_new(1, sizeof *member)))
        return NULL;
    member->name = memory_copy_text(name);
    if (member->name && name_index_add(&self->index, member->name, strlen(name), position)) {
        buffer_append(&self->members, &member, sizeof(branch *));
        return member;
    }
    memory_free(member->name);
    memory_free(member);
    return NULL;
}

static void branch_empty(branch *self) {
    buffer_reset(&self->occurrences);
    buffer_reset(&self->rows);
    for (size_t i = 0; i < branch_member_count(self); i++)
        branch_empty(branch_member_at(self, i));
}

static void branch_release(branch *self) {
    for (size_t i = 0; i < branch_member_count(self); i++) {
        branch_release(branch_member_at(self, i));
        memory_free(branch_member_at(self, i));
    }
    memory_free(self->name);
    name_index_release(&self->index);
    buffer_release(&self->occurrences);
    buffer_release(&self->members);
    buffer_release(&self->rows);
}

status markup_start_piece(markup_lane *lane, error *err) {
    buffer *text = &lane->text.passage.text;
    branch_empty(&lane->records);
    buffer_reset(text);
    buffer_append_repeated(text, '\n', LEAD_BYTES);
    return buffer_status(text, err);
}

/* Lists what lies below `parent` under dotted names. */
static bool list_nested(const profile *parent, buffer *path, profile *flat) {
    size_t path_size = path->size;
    for (size_t i = 0; i < parent->member_count; i++) {
        const profile *each = parent->members[i];
        buffer_format(path, "%s%s", path_size ? "." : "", each->name);
        if (path_size && !(each->evidence.seen & SEEN_PINNED)) {
            profile *listed = profile_member(flat, buffer_text(path), strlen(buffer_text(path)));
            if (!listed)
                return false;
            listed->evidence = each->evidence;
        }
        if (!list_nested(each, path, flat))
            return false;
        path->size = path_size;
    }
    return true;
}

status markup_finish(void *state, error *err) {
    const text_reader *self = state;
    profile flat = {0};
    buffer path = {0};
    bool listed = list_nested(&self->guess->all, &path, &flat);
    note_evidence(self->context->job, &flat, &(field){0});
    profile_release(&flat);
    buffer_release(&path);
    return listed ? text_finish(state, err) : FAIL_MEMORY(err);
}

void markup_release(void *lane) {
    markup_lane *self = lane;
    branch_release(&self->records);
    column_release(&self->spare);
    text_release(lane);
}
