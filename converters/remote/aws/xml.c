#include "converters/remote/aws/xml.h"

#include <expat.h>

#include "core/memory.h"

typedef struct xml_walker {
    xml_visitor *visit;
    void *context;
    error *err;
    status result;
    buffer text;
    int depth;
} xml_walker;

static void on_start(void *context, const char *name, const char **attributes) {
    xml_walker *self = context;
    (void)name, (void)attributes;
    self->depth++;
    self->text.size = 0;
}

static void on_text(void *context, const char *text, int size) {
    buffer_append(&((xml_walker *)context)->text, text, (size_t)size);
}

static void on_end(void *context, const char *name) {
    xml_walker *self = context;
    const char *text = buffer_text(&self->text);
    self->depth--;
    if (!self->result)
        self->result = self->text.failed
                           ? FAIL_MEMORY(self->err)
                           : self->visit(self->context, name, text, self->depth, self->err);
    self->text.size = 0;
}

status xml_walk(const buffer *document, xml_visitor *visit, void *context, error *err) {
    /* S3 sends white space first to keep a slow answer alive. */
    size_t start = 0;
    while (start < document->size && (unsigned char)document->data[start] <= ' ')
        start++;
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return FAIL_MEMORY(err);
    xml_walker work = {visit, context, err};
    XML_SetUserData(parser, &work);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool is_whole =
        start < document->size && XML_Parse(parser, document->data + start,
                                            (int)(document->size - start), true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    buffer_release(&work.text);
    TRY(work.result);
    return is_whole ? STATUS_OK : FAIL(err, STATUS_IO, "the server's answer is not XML");
}

static status check_root(void *context, const char *name, const char *text, int depth, error *err) {
    (void)text, (void)err;
    return depth || !strcmp(name, context) ? STATUS_OK : STATUS_IO;
}

bool xml_has_root(const buffer *document, const char *name) {
    return !xml_walk(document, check_root, (char *)name, &(error){0});
}

typedef struct xml_search {
    const char *name;
    char *text;
} xml_search;

static status keep_if_named(void *context, const char *name, const char *text, int depth,
                            error *err) {
    xml_search *self = context;
    (void)depth;
    if (strcmp(name, self->name) != 0)
        return STATUS_OK;
    memory_free(self->text);
    return (self->text = memory_copy_text(text)) ? STATUS_OK : FAIL_MEMORY(err);
}

char *xml_find(const buffer *document, const char *name) {
    xml_search search = {name};
    if (!xml_walk(document, keep_if_named, &search, &(error){0}))
        return search.text;
    memory_free(search.text);
    return NULL;
}

void xml_append_element(buffer *to, const char *name, const char *text) {
    buffer_format(to, "<%s>", name);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || strchr("<>&", *text))
            buffer_format(to, "&#%d;", *text);
        else
            buffer_append_byte(to, *text);
    }
    buffer_format(to, "</%s>", name);
}
