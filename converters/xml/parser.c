#include "converters/xml/parser.h"

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>

#include "converters/xml/names.h"

#define BLOCK_BYTES (64 * KIB)
#define STEP_BYTES (4 * KIB)
/* Entities may make a document this many times larger, and a small one this large. */
#define MOST_GROWTH 20
#define FREE_GROWTH_BYTES (4 * MIB)
/* The library compares each attribute of a tag with all those before it. */
#define LIMIT_ATTRIBUTES 10000

/* The library must be started before threads use it. */
__attribute__((constructor)) static void start_library(void) {
    xmlInitParser();
}

/* The text of an entity is parsed in a context of its own, which inherits this. */
static xml_parser *parser_of(void *context) {
    return ((xmlParserCtxt *)context)->_private;
}

uint64_t xml_parser_line(const xml_parser *self) {
    return self->context->inputNr ? (unsigned)self->context->inputTab[0]->line : 0;
}

/* Keeps the first failure, after which the callbacks do nothing. */
static void record(xml_parser *self, status result) {
    if (LIKELY(!result))
        return;
    self->result = result;
    self->err->line = xml_parser_line(self);
}

static xml_name name_of(const xmlChar *local, const xmlChar *prefix, const xmlChar *space) {
    return (xml_name){(const char *)local, (const char *)prefix, (const char *)space};
}

static status enter_outline(xml_parser *self, const xml_name *name, int space_count,
                            const xmlChar **spaces) {
    outline *parent = self->current;
    if (parent->depth == LIMIT_NESTING)
        return FAIL(self->err, STATUS_LIMIT, "it nests deeper than %d elements", LIMIT_NESTING);
    outline *entered = outline_enter(parent, name->local);
    if (!entered)
        return FAIL_MEMORY(self->err);
    self->current = entered;
    for (int i = 0; i < space_count; i++)
        entered->is_marked |= xmlStrEqual(spaces[2 * i + 1], BAD_CAST INTO_NAMESPACE);
    if (entered->count > 1)
        return STATUS_OK;
    entered->is_record = self->wanted && outline_matches(entered, self->wanted);
    bool is_first_child = entered->depth == 2 && !self->child_space;
    if (is_first_child && name->space && !(self->child_space = memory_copy_text(name->space)))
        return FAIL_MEMORY(self->err);
    return STATUS_OK;
}

/* Unless it may expand all entities, external ones too, the library leaves those in attributes. */
static status take_attribute(xml_parser *self, xmlParserCtxt *context, const xmlChar **parts) {
    xml_attribute given = {name_of(parts[0], parts[1], parts[2]), (const char *)parts[3],
                           (size_t)(parts[4] - parts[3])};
    if (!xml_is_instruction(&given.name) && self->gatherer.depth <= 1)
        self->current->has_members = self->current->has_data = true;
    if (!self->gatherer.depth)
        return STATUS_OK;
    xmlChar *expanded = NULL;
    if (memchr(given.value, '&', given.size)) {
        expanded = xmlStringLenDecodeEntities(context, parts[3], (int)given.size,
                                              XML_SUBSTITUTE_REF, 0, 0, 0);
        if (!expanded)
            return self->result ? self->result : FAIL_MEMORY(self->err);
        given.value = (const char *)expanded;
        given.size = strlen(given.value);
    }
    status result = gather_attribute(&self->gatherer, &given, self->err);
    xmlFree(expanded);
    return result;
}

static status check_attribute_count(xml_parser *self, size_t count) {
    if (count <= LIMIT_ATTRIBUTES)
        return STATUS_OK;
    return FAIL(self->err, STATUS_LIMIT, "a tag has more than %d attributes", LIMIT_ATTRIBUTES);
}

/* Those of the tag whose end the library is waiting for, before it starts on them. */
static size_t count_waiting_attributes(const xmlParserCtxt *context) {
    size_t count = 0;
    if (context->instate != XML_PARSER_START_TAG)
        return 0;
    const xmlChar *end = context->input->end;
    for (const xmlChar *at = context->input->cur; at < end && *at != '>'; at++) {
        if (*at != '"' && *at != '\'')
            continue;
        if (!(at = memchr(at + 1, *at, (size_t)(end - at - 1))))
            break;
        count++;
    }
    return count;
}

static void on_start(void *context, const xmlChar *local, const xmlChar *prefix,
                     const xmlChar *space, int space_count, const xmlChar **spaces,
                     int attribute_count, int defaulted_count, const xmlChar **attributes) {
    xml_parser *self = parser_of(context);
    xml_name name = name_of(local, prefix, space);
    (void)defaulted_count;
    if (!self->result)
        record(self, check_attribute_count(self, (size_t)attribute_count + (size_t)space_count));
    if (self->result)
        return;
    if (self->gatherer.depth)
        self->current->has_members = true;
    else
        record(self, enter_outline(self, &name, space_count, spaces));
    if (!self->result && self->current->is_record) {
        self->record_count += !self->gatherer.depth;
        record(self, gather_start(&self->gatherer, &name, self->err));
    }
    for (size_t i = 0; i < (size_t)attribute_count && !self->result; i++)
        record(self, take_attribute(self, context, attributes + 5 * i));
}

static void on_end(void *context, const xmlChar *local, const xmlChar *prefix,
                   const xmlChar *space) {
    xml_parser *self = parser_of(context);
    xml_name name = name_of(local, prefix, space);
    if (self->result)
        return;
    if (self->gatherer.depth)
        record(self, gather_end(&self->gatherer, &name, self->err));
    if (self->gatherer.depth)
        return;
    self->current = self->current->parent;
    if (self->current != &self->top)
        return;
    self->root_end = (uint64_t)xmlByteConsumed(self->context);
    self->has_other_encoding = self->context->input->buf && self->context->input->buf->encoder;
}

static void take_text(void *context, const xmlChar *text, int size, bool is_quoted) {
    xml_parser *self = parser_of(context);
    if (self->result)
        return;
    if (self->gatherer.depth)
        gather_text(&self->gatherer, (const char *)text, (size_t)size, is_quoted);
    else
        self->current->has_data |= !xml_is_blank((const char *)text, (size_t)size);
}

static void on_text(void *context, const xmlChar *text, int size) {
    take_text(context, text, size, false);
}

/* The push parser hands CDATA on with the line ends that the file has. */
static void on_quoted_text(void *context, const xmlChar *text, int size) {
    xml_parser *self = parser_of(context);
    const xmlChar *end = text + size;
    text += size && *text == '\n' && self->after_return && self->gatherer.quoted_end;
    self->after_return = size && end[-1] == '\r';
    for (const xmlChar *stop; (stop = memchr(text, '\r', (size_t)(end - text)));) {
        take_text(context, text, (int)(stop - text), true);
        take_text(context, BAD_CAST "\n", 1, true);
        text = stop + 1 + (stop + 1 < end && stop[1] == '\n');
    }
    take_text(context, text, (int)(end - text), true);
}

static xmlEntity *on_entity(void *context, const xmlChar *name) {
    xml_parser *self = parser_of(context);
    xmlEntity *found = xmlGetDocEntity(self->context->myDoc, name);
    if (self->result || ((xmlParserCtxt *)context)->inSubset)
        return self->result ? NULL : found;
    excerpt shown = excerpt_of((const char *)name, (size_t)xmlStrlen(name));
    if (!found) {
        error_hint(self->err, "No external DTD is read. Declare it in the file, or write the "
                              "character itself.");
        record(self, FAIL(self->err, STATUS_DATA, "the entity &%s; is not declared", shown.text));
    } else if (found->etype != XML_INTERNAL_GENERAL_ENTITY &&
               found->etype != XML_INTERNAL_PREDEFINED_ENTITY) {
        record(self, FAIL(self->err, STATUS_DATA,
                          "&%s; is an external entity, and those are never read", shown.text));
    } else if ((self->expanded_bytes += (uint64_t)found->length + 16) >
               FREE_GROWTH_BYTES + MOST_GROWTH * self->fed_bytes) {
        record(self, FAIL(self->err, STATUS_LIMIT, "its entities make it more than %d times larger",
                          MOST_GROWTH));
    }
    return self->result ? NULL : found;
}

static bool is_about_encoding(const xmlError *found) {
    return found->domain == XML_FROM_I18N || found->code == XML_ERR_UNSUPPORTED_ENCODING ||
           found->code == XML_ERR_INVALID_ENCODING || found->code == XML_IO_ENCODER ||
           strstr(found->message, "UTF-8");
}

/* Lesser errors, such as a prefix that is not declared, change nothing that is read. */
static void on_error(void *context, xmlError *found) {
    xml_parser *self = context;
    if (self->result || found->level != XML_ERR_FATAL || !found->message)
        return;
    if (strstr(found->message, "Huge input lookup")) {
        record(self, FAIL(self->err, STATUS_LIMIT,
                          "one tag, comment or CDATA section takes more than 10 MB"));
        return;
    }
    bool is_cut = self->ended && found->code == XML_ERR_DOCUMENT_END && !self->root_end;
    const char *cause = !is_cut                       ? found->message
                        : self->current == &self->top ? "it has no element"
                                                      : "it ends before its elements are closed";
    if (is_about_encoding(found))
        error_hint(self->err, "Name its encoding, as in --from-encoding windows-1252.");
    error_set(self->err, STATUS_DATA, "not well-formed XML: %s",
              excerpt_of(cause, strcspn(cause, "\n")).text);
    record(self, STATUS_DATA);
}

status xml_parser_open(xml_parser *self, job *owner, input *from, bool is_recoded, error *err) {
    xmlSAXHandler handlers = {.initialized = XML_SAX2_MAGIC,
                              .startDocument = xmlSAX2StartDocument,
                              .internalSubset = xmlSAX2InternalSubset,
                              .entityDecl = xmlSAX2EntityDecl,
                              .getParameterEntity = xmlSAX2GetParameterEntity,
                              .getEntity = on_entity,
                              .startElementNs = on_start,
                              .endElementNs = on_end,
                              .characters = on_text,
                              .ignorableWhitespace = on_text,
                              .cdataBlock = on_quoted_text};
    *self = (xml_parser){.job = owner, .input = from, .gatherer.job = owner, .current = &self->top};
    self->context = xmlCreatePushParserCtxt(&handlers, NULL, NULL, 0, NULL);
    if (!self->context || !buffer_reserve(&self->block, BLOCK_BYTES))
        return FAIL_MEMORY(err);
    xmlCtxtUseOptions(self->context, XML_PARSE_NONET | (is_recoded ? XML_PARSE_IGNORE_ENC : 0));
    self->context->_private = self;
    return STATUS_OK;
}

status xml_parser_step(xml_parser *self, bool by_tag, error *err) {
    self->err = err;
    if (self->block_used == self->block.size) {
        TRY(job_check(self->job, err));
        record(self, check_attribute_count(self, count_waiting_attributes(self->context)));
        TRY(self->result);
        self->block_used = 0;
        TRY(input_read(self->input, self->fed_bytes, self->block.data, BLOCK_BYTES,
                       &self->block.size, err));
    }
    const char *start = self->block.data + self->block_used;
    size_t size = SMALLER(self->block.size - self->block_used, STEP_BYTES);
    const char *stop = by_tag ? memchr(start, '>', size) : NULL;
    size = stop ? (size_t)(stop + 1 - start) : size;
    self->block_used += size;
    self->fed_bytes += size;
    self->ended = !size;
    /* The thread's handler also gets the errors of decoding, which would be printed otherwise. */
    xmlStructuredErrorFunc other_handler = xmlStructuredError;
    void *other_context = xmlStructuredErrorContext;
    xmlSetStructuredErrorFunc(self, on_error);
    int code = xmlParseChunk(self->context, start, (int)size, self->ended);
    xmlSetStructuredErrorFunc(other_context, other_handler);
    xmlResetLastError();
    if (!self->result && (self->context->disableSAX || (self->ended && !self->root_end)))
        record(self, FAIL(err, STATUS_DATA, "the XML parser stopped with its error %d", code));
    return self->result;
}

void xml_parser_close(xml_parser *self) {
    if (self->context) {
        xmlFreeDoc(self->context->myDoc);
        xmlFreeParserCtxt(self->context);
    }
    gatherer_release(&self->gatherer);
    outline_release(&self->top);
    buffer_release(&self->block);
    memory_free(self->child_space);
    *self = (xml_parser){0};
}
