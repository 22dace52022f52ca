/* Any name as a name of XML. As in SQL/XML, a character that may not stand there is _xHHHH_. */
#ifndef INTO_CONVERTERS_XML_NAMES_H
#define INTO_CONVERTERS_XML_NAMES_H

#include "core/buffer.h"

/* Of the marks for the lists that repeats cannot show. */
#define INTO_NAMESPACE "urn:into:table"

void xml_append_name(buffer *to, const char *name);
void xml_append_unescaped_name(buffer *to, const char *name);

#endif
