/* The answers of S3 and STS. */
#ifndef INTO_CONVERTERS_REMOTE_AWS_XML_H
#define INTO_CONVERTERS_REMOTE_AWS_XML_H

#include "core/buffer.h"

/* Called at the end of each element, with the text after its last child. The root has depth 0. */
typedef status xml_visitor(void *context, const char *name, const char *text, int depth,
                           error *err);

/* What is not well-formed is STATUS_IO. */
MUST_USE status xml_walk(const buffer *document, xml_visitor *visit, void *context, error *err);
/* Whether the document is whole, and has this root. */
bool xml_has_root(const buffer *document, const char *name);
/* The text of the last element of that name, for memory_free(); NULL if there is none. */
char *xml_find(const buffer *document, const char *name);
void xml_append_element(buffer *to, const char *name, const char *text);

#endif
