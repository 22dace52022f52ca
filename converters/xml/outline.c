#include "converters/xml/outline.h"

enum {
    MOST_LISTED = 5
};

static outline *add_member(outline *parent, const char *name) {
    size_t position = parent->members.size / sizeof(outline *);
    outline *added =
        buffer_reserve(&parent->members, sizeof(outline *)) ? memory_new(1, sizeof *added) : NULL;
    if (!added)
        return NULL;
    buffer_append(&parent->members, &added, sizeof(outline *));
    *added =
        (outline){.name = memory_copy_text(name), .parent = parent, .depth = parent->depth + 1};
    return added->name && name_index_add(&parent->index, added->name, strlen(name), position)
               ? added
               : NULL;
}

static size_t member_count(const outline *self) {
    return self->members.size / sizeof(outline *);
}

static outline *member_at(const outline *self, size_t index) {
    return ((outline **)self->members.data)[index];
}

outline *outline_enter(outline *parent, const char *name) {
    size_t found = name_index_find(&parent->index, name, strlen(name));
    outline *self = found == NAME_ABSENT ? add_member(parent, name) : member_at(parent, found);
    if (!self)
        return NULL;
    self->repeats |= self->count++ && self->parent_count == parent->count;
    self->parent_count = parent->count;
    parent->has_members = true;
    return self;
}

void outline_release(outline *self) {
    for (size_t i = 0; i < member_count(self); i++) {
        outline_release(member_at(self, i));
        memory_free(member_at(self, i));
    }
    memory_free(self->name);
    buffer_release(&self->members);
    name_index_release(&self->index);
    *self = (outline){0};
}

void outline_path(const outline *self, buffer *to) {
    if (!self->parent)
        return;
    outline_path(self->parent, to);
    buffer_format(to, "/%s", self->name);
}

bool outline_matches(const outline *self, const char *wanted) {
    /* XPath's spellings of "anywhere". */
    wanted += !strncmp(wanted, ".//", 3) ? 3 : !strncmp(wanted, "//", 2) ? 2 : 0;
    for (const char *end = wanted + strlen(wanted); self->parent; self = self->parent) {
        const char *slash = memrchr(wanted, '/', (size_t)(end - wanted));
        const char *step = slash ? slash + 1 : wanted;
        const char *colon = memchr(step, ':', (size_t)(end - step));
        step = colon ? colon + 1 : step;
        size_t size = (size_t)(end - step);
        bool is_any = size == 1 && *step == '*';
        if (!is_any && (strlen(self->name) != size || memcmp(self->name, step, size) != 0))
            return false;
        if (!slash || slash == wanted)
            return !slash || self->depth == 1;
        end = slash;
    }
    return false;
}

typedef struct listing {
    buffer text;
    size_t count;
    const outline *first;
} listing;

/* Lists the topmost elements that pass the test, without looking into records. */
static void list_topmost(const outline *self, bool (*test)(const outline *), listing *out) {
    for (size_t i = 0; i < member_count(self); i++) {
        const outline *each = member_at(self, i);
        bool passes = test(each);
        if (passes && !out->count++)
            out->first = each;
        if (passes && out->count <= MOST_LISTED) {
            buffer_append_text(&out->text, out->count > 1 ? ", " : "");
            outline_path(each, &out->text);
        } else if (passes && out->count == MOST_LISTED + 1) {
            buffer_append_text(&out->text, " and more");
        }
        if (!passes && !each->is_record)
            list_topmost(each, test, out);
    }
}

static bool could_be_record(const outline *self) {
    return self->repeats && self->has_members;
}

/* The root's children, if they are all of one kind. */
static const outline *only_child(const outline *top) {
    const outline *root = member_count(top) ? member_at(top, 0) : NULL;
    return root && member_count(root) == 1 ? member_at(root, 0) : NULL;
}

status outline_find_repeats(const outline *top, const outline **out, error *err) {
    listing found = {0};
    const outline *only = only_child(top);
    list_topmost(top, could_be_record, &found);
    *out = only && only->repeats ? only : found.first;
    if (found.count > 1) {
        error_hint(err, "Name one after the file, as in FILE::%s.", found.first->name);
        error_set(err, STATUS_USAGE, "several elements could be its records: %s",
                  buffer_text(&found.text));
    }
    buffer_release(&found.text);
    return found.count > 1 ? STATUS_USAGE : STATUS_OK;
}

status outline_choose(const outline *top, const outline **out, error *err) {
    const outline *root = member_at(top, 0);
    const outline *only = only_child(top);
    *out = only;
    if (only && (root->is_marked || only->is_marked || !strcmp(only->name, "row")))
        return STATUS_OK;
    TRY(outline_find_repeats(top, out, err));
    if (*out)
        return STATUS_OK;
    if (only && only->has_members)
        *out = only;
    else if (root->has_members || root->has_data)
        *out = root;
    return STATUS_OK;
}

static bool is_below_root(const outline *self) {
    return self->depth > 1;
}

status outline_refuse_name(const outline *top, const char *wanted, error *err) {
    listing found = {0};
    list_topmost(top, could_be_record, &found);
    if (!found.count)
        list_topmost(top, is_below_root, &found);
    if (found.count)
        error_hint(err, "It has %s.", buffer_text(&found.text));
    buffer_release(&found.text);
    return FAIL(err, STATUS_MISSING, "it has no element '%s'",
                excerpt_of(wanted, strlen(wanted)).text);
}

static bool is_passed_over(const outline *self) {
    return self->has_data && !self->is_record;
}

void outline_note_rest(const outline *top, job *owner) {
    listing found = {0};
    list_topmost(top, is_passed_over, &found);
    if (found.count)
        job_note(owner, "passed over what lies outside the records, in %s",
                 buffer_text(&found.text));
    buffer_release(&found.text);
}
