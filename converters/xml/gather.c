#include "converters/xml/gather.h"

#include "converters/xml/names.h"
#include "core/json_text.h"

#define XML_NAMESPACE "http://www.w3.org/XML/1998/namespace"
#define SCHEMA_INSTANCE_NAMESPACE "http://www.w3.org/2001/XMLSchema-instance"

static bool is_in(const xml_name *name, const char *space) {
    return name->space && !strcmp(name->space, space);
}

bool xml_is_instruction(const xml_name *name) {
    return is_in(name, INTO_NAMESPACE) || is_in(name, SCHEMA_INSTANCE_NAMESPACE) ||
           (is_in(name, XML_NAMESPACE) && !strcmp(name->local, "space"));
}

bool xml_is_blank(const char *text, size_t size) {
    return json_skip_space(text, text + size) == text + size;
}

static buffer *passage_of(const gatherer *self) {
    return &self->lane->text.passage.text;
}

static branch *look_up(gatherer *self, branch *parent, const xml_name *name) {
    self->name.size = 0;
    if (self->keeps_prefixes && name->prefix)
        buffer_format(&self->name, "%s:", name->prefix);
    xml_append_unescaped_name(&self->name, name->local);
    const char *text = buffer_text(&self->name);
    branch *member = self->name.failed ? NULL : branch_member(parent, text);
    if (!member)
        return NULL;
    if (member->key && member->space != name->space && !self->keeps_prefixes &&
        !self->told_of_merging) {
        self->told_of_merging = true;
        job_note(self->job,
                 "names from several namespaces are read as one, such as '%s'; --namespaces "
                 "prefix keeps them apart",
                 excerpt_of(text, self->name.size).text);
    }
    /* One namespace may have several prefixes, so then the next look-up cannot be skipped. */
    member->key = self->keeps_prefixes && name->space ? NULL : name->local;
    member->space = name->space;
    parent->next_member = name_index_find(&parent->index, text, self->name.size) + 1;
    if (parent != &self->lane->records && is_in(name, INTO_NAMESPACE)) {
        parent->shape |= SHAPE_WRAPPER | SHAPE_REPEATED;
        member->shape |= SHAPE_REPEATED;
    }
    return member;
}

/* Adds an occurrence within the innermost open element. NULL if there is no memory. */
static ALWAYS_INLINE branch *add_member(gatherer *self, const xml_name *name, cell text) {
    open_element *within = &self->open[self->depth - 1];
    branch *parent = within->branch;
    /* Records mostly have their members in one order. */
    branch *member = parent->next_member < branch_member_count(parent)
                         ? branch_member_at(parent, parent->next_member++)
                         : NULL;
    if (UNLIKELY(!member || member->key != name->local || member->space != name->space))
        member = look_up(self, parent, name);
    within->has_members = true;
    self->added_count++;
    return member && branch_add(member, text, branch_size(parent) - 1) ? member : NULL;
}

/* Takes the text beside a child out of the passage. White space there is only layout. */
static void hold_text(gatherer *self, const open_element *element) {
    buffer *text = passage_of(self);
    size_t size = text->size - element->text_start;
    if (self->quoted_end || !xml_is_blank(text->data + element->text_start, size))
        buffer_append(&self->held, text->data + element->text_start, size);
    text->size = element->text_start;
    self->quoted_end = 0;
}

status gather_start(gatherer *self, const xml_name *name, error *err) {
    if (self->depth == LIMIT_RECORD_DEPTH)
        return FAIL(err, STATUS_LIMIT, "a record nests deeper than %d elements",
                    LIMIT_RECORD_DEPTH);
    open_element added = {&self->lane->records};
    if (self->depth) {
        open_element *parent = &self->open[self->depth - 1];
        hold_text(self, parent);
        parent->has_elements = true;
        added.keeps_space = parent->keeps_space;
        added.branch = add_member(self, name, (cell){0, CELL_NULL});
    }
    self->added_count += !self->depth;
    if (!added.branch || (!self->depth && !markup_add_record(self->lane)))
        return FAIL_MEMORY(err);
    added.branch->next_member = 0;
    added.text_start = passage_of(self)->size;
    added.held_start = self->held.size;
    self->open[self->depth++] = added;
    return STATUS_OK;
}

static cell *own_cell(const open_element *element) {
    return &branch_at(element->branch, branch_size(element->branch) - 1)->text;
}

static void follow_instruction(open_element *element, const xml_attribute *given) {
    if (is_in(&given->name, XML_NAMESPACE))
        element->keeps_space = element->says_so = spells(given->value, given->size, "preserve");
    if (!is_in(&given->name, INTO_NAMESPACE) || strcmp(given->name.local, "list") != 0)
        return;
    element->branch->shape |= SHAPE_REPEATED;
    if (spells(given->value, given->size, "empty"))
        own_cell(element)->size = CELL_EMPTY_LIST;
    if (spells(given->value, given->size, "null"))
        own_cell(element)->size = CELL_NULL_LIST;
}

status gather_attribute(gatherer *self, const xml_attribute *given, error *err) {
    open_element *element = &self->open[self->depth - 1];
    if (xml_is_instruction(&given->name)) {
        follow_instruction(element, given);
        return STATUS_OK;
    }
    buffer *text = passage_of(self);
    cell value = {(uint32_t)text->size, (int32_t)given->size};
    buffer_append(text, given->value, given->size);
    element->text_start = text->size;
    return add_member(self, &given->name, value) ? STATUS_OK : FAIL_MEMORY(err);
}

void gather_text(gatherer *self, const char *text, size_t size, bool is_quoted) {
    buffer *to = passage_of(self);
    if (is_quoted && !self->quoted_end)
        self->quoted_start = to->size;
    buffer_append(to, text, size);
    if (is_quoted)
        self->quoted_end = to->size;
}

/* The element's text, without the line breaks and indentation around text on lines of its own. */
static cell own_text(const gatherer *self, const open_element *element) {
    const buffer *text = passage_of(self);
    const char *start = text->data + element->text_start;
    const char *end = text->data + text->size;
    const char *first = json_skip_space(start, end);
    if (first != start && !element->keeps_space) {
        const char *last = end;
        while (last > first && json_is_space(last[-1]))
            last--;
        bool is_blank = first == end && !self->quoted_end;
        if (self->quoted_end) {
            first = SMALLER(first, text->data + self->quoted_start);
            last = first == text->data + self->quoted_start &&
                           xml_is_blank(first, (size_t)(end - first))
                       ? text->data + self->quoted_end
                       : LARGER(last, text->data + self->quoted_end);
        }
        bool is_laid_out = memchr(start, '\n', (size_t)(first - start)) &&
                           (is_blank || memchr(last, '\n', (size_t)(end - last)));
        if (is_laid_out || (is_blank && element->has_members)) {
            start = first;
            end = last;
        }
    }
    if (start == end && !self->quoted_end && !element->says_so)
        return (cell){0, element->has_members ? CELL_MEMBERS : CELL_NULL};
    return (cell){(uint32_t)(start - text->data), (int32_t)(end - start)};
}

/* Puts the text that stood among the children into the passage, as one. */
static void join_held_text(gatherer *self, open_element *element) {
    hold_text(self, element);
    element->says_so = false;
    size_t size = self->held.size - element->held_start;
    if (!size)
        return;
    buffer_append(passage_of(self), self->held.data + element->held_start, size);
    self->held.size = element->held_start;
    if (!self->told_of_mixing)
        job_note(self->job, "text among an element's children is joined into one value, so its "
                            "place among them is not kept");
    self->told_of_mixing = true;
}

status gather_end(gatherer *self, const xml_name *name, error *err) {
    open_element *element = &self->open[self->depth - 1];
    if (element->has_elements)
        join_held_text(self, element);
    cell text = own_text(self, element);
    self->quoted_end = 0;
    if (self->depth > 1) {
        if (text.size != CELL_NULL)
            *own_cell(element) = text;
        element[-1].text_start = passage_of(self)->size;
    } else if (text.size >= 0 && !add_member(self, name, text)) {
        return FAIL_MEMORY(err);
    }
    self->depth--;
    return self->held.failed ? FAIL_MEMORY(err) : buffer_status(passage_of(self), err);
}

void gatherer_release(gatherer *self) {
    buffer_release(&self->held);
    buffer_release(&self->name);
}
