#include "core/syntax.h"

#include "core/memory.h"

status phrase_new(syntax_tree *tree, phrase_kind kind, const char *text, size_t size, phrase **out,
                  error *err) {
    phrase *made = memory_new(1, sizeof *made + size + 1 + BUFFER_PADDING);
    if (!made)
        return FAIL_MEMORY(err);
    *made = (phrase){kind, memcpy(made + 1, text, size), size, .older = tree->newest};
    *out = tree->newest = made;
    return STATUS_OK;
}

status phrase_add(phrase *parent, phrase *part, error *err) {
    size_t count = parent->count;
    /* The room doubles whenever the count reaches a power of two. */
    if (!(count & (count - 1))) {
        phrase **parts = memory_resize(parent->parts, LARGER(2 * count, 1), sizeof(phrase *));
        if (!parts)
            return FAIL_MEMORY(err);
        parent->parts = parts;
    }
    parent->parts[parent->count++] = part;
    parent->height = LARGER(parent->height, part->height + 1);
    return STATUS_OK;
}

bool phrase_lists_literals(const phrase *self) {
    for (size_t i = 0; i < self->count; i++)
        if (!phrase_is_literal(self->parts[i]))
            return false;
    return self->kind == PHRASE_LIST;
}

status syntax_visit_names(const syntax_tree *tree, name_visitor *visit, void *context, error *err) {
    status result = STATUS_OK;
    for (const phrase *each = tree->newest; !result && each; each = each->older) {
        if (!phrase_is_name(each) && !each->is_doubtful)
            continue;
        char *name = memory_copy_text(each->text);
        if (!name)
            return FAIL_MEMORY(err);
        for (char *end = strchr(name, 0); !result && end; end = strrchr(name, '.')) {
            *end = 0;
            result = visit(context, name, err);
        }
        memory_free(name);
    }
    return result;
}

void syntax_blame(const syntax_source *source, size_t position, error *err) {
    error was = *err;
    error_set(err, was.code, "%s, at character %zu: %s", source->label, position, was.cause);
    error_show(err, source->text, strlen(source->text));
}

void syntax_release(syntax_tree *tree) {
    while (tree->newest) {
        phrase *gone = tree->newest;
        tree->newest = gone->older;
        memory_free(gone->parts);
        memory_free(gone);
    }
}
