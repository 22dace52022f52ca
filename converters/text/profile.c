#include "converters/text/profile.h"

profile *profile_member(profile *self, const char *name, size_t size) {
    size_t count = self->member_count;
    size_t found = name_index_find(&self->index, name, size);
    if (found != NAME_ABSENT)
        return self->members[found];
    if ((count & (count - 1)) == 0) {
        profile **members = memory_resize(self->members, LARGER(count * 2, 1), sizeof(profile *));
        if (!members)
            return NULL;
        self->members = members;
    }
    profile *added = memory_new(1, sizeof *added);
    if (!added)
        return NULL;
    added->name = memory_copy(name, size);
    added->name_size = size;
    if (!added->name || !name_index_add(&self->index, added->name, size, count)) {
        memory_free(added->name);
        memory_free(added);
        return NULL;
    }
    return self->members[self->member_count++] = added;
}

profile *profile_item(profile *self) {
    return self->item ? self->item : (self->item = memory_new(1, sizeof(profile)));
}

static status merge(profile *self, const profile *more, bool nested, bool *changed, error *err) {
    *changed |= evidence_merge(&self->evidence, &more->evidence) || more->shape & ~self->shape;
    self->shape |= more->shape;
    for (size_t i = 0; i < more->member_count && !(self->evidence.seen & SEEN_IRREGULAR); i++) {
        const profile *given = more->members[i];
        size_t count = self->member_count;
        bool in_step = i < count && !strcmp(self->members[i]->name, given->name);
        profile *member =
            in_step ? self->members[i] : profile_member(self, given->name, given->name_size);
        if (!member)
            return FAIL_MEMORY(err);
        *changed |= self->member_count > count;
        if (nested && !self->shape && self->member_count > LIMIT_MEMBERS)
            self->evidence.seen |= SEEN_IRREGULAR;
        if (self->member_count > LIMIT_COLUMNS)
            return FAIL(err, STATUS_LIMIT, "it has more than %d columns", LIMIT_COLUMNS);
        TRY(merge(member, given, true, changed, err));
    }
    if (!more->item)
        return STATUS_OK;
    return profile_item(self) ? merge(self->item, more->item, true, changed, err)
                              : FAIL_MEMORY(err);
}

status profile_merge(profile *self, const profile *more, bool *changed, error *err) {
    return merge(self, more, false, changed, err);
}

static void free_node(profile *self) {
    if (self)
        profile_release(self);
    memory_free(self);
}

void profile_release(profile *self) {
    for (size_t i = 0; i < self->member_count; i++)
        free_node(self->members[i]);
    free_node(self->item);
    name_index_release(&self->index);
    memory_free(self->members);
    memory_free(self->name);
    *self = (profile){0};
}

typedef struct deciding {
    syntax syntax;
    const reading *context;
    buffer path;
} deciding;

static status decide(deciding *self, profile *known, const field *pin, field *out, error *err);

/* What goes into a text column of the target stays text, so that 1.50 does not arrive as 1.5. */
static const field *text_hint(const field *hints, const char *name) {
    const field *hint = field_find(hints, name);
    return hint && hint->type == TYPE_STRING && !hint->annotation ? hint : NULL;
}

static status decide_member(deciding *self, profile *known, const char *name,
                            const field *parent_pin, field *parent, error *err) {
    size_t path_size = self->path.size;
    const field *pin = pin_find(self->context->pins, buffer_text(&self->path), name);
    if (!pin)
        pin = path_size ? field_find(parent_pin, name) : text_hint(self->context->hints, name);
    field *added = field_add(parent, name, strlen(name), TYPE_NULL);
    if (!added)
        return FAIL_MEMORY(err);
    if (path_size)
        buffer_append_byte(&self->path, '.');
    buffer_append_text(&self->path, name);
    TRY(decide(self, known, pin, added, err));
    self->path.size = path_size;
    return STATUS_OK;
}

static status decide_members(deciding *self, profile *known, const field *pin, field *out,
                             error *err) {
    out->type = TYPE_STRUCT;
    for (size_t i = 0; i < known->member_count; i++)
        TRY(decide_member(self, known->members[i], known->members[i]->name, pin, out, err));
    return STATUS_OK;
}

static status decide_element(deciding *self, profile *known, const field *pin, field *out,
                             error *err) {
    bool is_pinned_list =
        pin && (pin->type == TYPE_LIST || pin->type == TYPE_MAP) && !(known->shape & SHAPE_CELL);
    if (known->shape & SHAPE_REPEATED || is_pinned_list) {
        out->type = TYPE_LIST;
        pin = is_pinned_list ? pin->children : NULL;
        if (!(out = field_add(out, "item", 4, TYPE_NULL)))
            return FAIL_MEMORY(err);
    }
    if (known->shape & SHAPE_WRAPPER && known->member_count == 1)
        return decide(self, known->members[0], pin, out, err);
    profile text = {.evidence = known->evidence};
    if (!known->member_count) {
        TRY(decide(self, &text, pin && !type_is_nested(pin->type) ? pin : NULL, out, err));
    } else {
        pin = pin && pin->type == TYPE_STRUCT ? pin : NULL;
        TRY(decide_members(self, known, pin, out, err));
        if (known->shape & SHAPE_TEXT) {
            TRY(decide_member(self, &text, "value", pin, out, err));
            TRY(field_make_names_unique(out, &(size_t){0}, err));
        }
    }
    known->evidence = text.evidence;
    return STATUS_OK;
}

static status decide(deciding *self, profile *known, const field *pin, field *out, error *err) {
    if (known->shape)
        return decide_element(self, known, pin, out, err);
    uint32_t seen = known->evidence.seen;
    field leaf = evidence_type(&known->evidence, self->syntax);
    /* A struct could not tell an absent key from a null, so a map is made from the value's text. */
    static const field any = {.type = TYPE_JSON};
    pin = pin && pin->type == TYPE_MAP ? &any : pin;
    if (pin && !type_is_nested(pin->type)) {
        known->evidence.seen |= SEEN_PINNED;
        leaf = *pin;
        leaf.required = false;
    } else if (seen == SEEN_OBJECT && known->member_count) {
        return decide_members(self, known, pin && pin->type == TYPE_STRUCT ? pin : NULL, out, err);
    } else if (seen == SEEN_ARRAY) {
        out->type = TYPE_LIST;
        if (!profile_item(known) || !field_add(out, "item", 4, TYPE_NULL))
            return FAIL_MEMORY(err);
        return decide(self, known->item, pin && pin->type == TYPE_LIST ? pin->children : NULL,
                      out->children, err);
    }
    return field_set_type(out, &leaf, err);
}

/* Beside a column with decimal commas, 1.234 may well be a thousand and more. */
static void share_decimal_comma(profile *root) {
    bool found = false;
    for (size_t i = 0; i < root->member_count; i++) {
        const evidence *each = &root->members[i]->evidence;
        found |= each->spelt & SPELT_COMMA_FRACTION && evidence_spelling(each).decimal == ',' &&
                 type_is_number(evidence_type(each, SYNTAX_PLAIN).type);
    }
    for (size_t i = 0; i < root->member_count; i++) {
        evidence *each = &root->members[i]->evidence;
        each->spelt = (each->spelt & ~SPELT_COMMA_ELSEWHERE) | (found ? SPELT_COMMA_ELSEWHERE : 0);
    }
}

status profile_decide(profile *root, syntax written, const reading *context, field *schema,
                      error *err) {
    deciding self = {written, context, {0}};
    schema->type = TYPE_STRUCT;
    if (written == SYNTAX_PLAIN)
        share_decimal_comma(root);
    status result = profile_has_columns(root)
                        ? decide_members(&self, root, NULL, schema, err)
                        : decide_member(&self, root, "value", NULL, schema, err);
    if (!result)
        result = buffer_status(&self.path, err);
    buffer_release(&self.path);
    return result;
}
