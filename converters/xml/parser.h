/* Drives libxml2's push parser over an input. What lies within a record goes to the gatherer, and
 * all else into the outline. No file or address that the document names is ever opened. */
#ifndef INTO_CONVERTERS_XML_PARSER_H
#define INTO_CONVERTERS_XML_PARSER_H

#include <libxml/parser.h>

#include "converters/xml/gather.h"
#include "converters/xml/outline.h"

/* It must not move. A zeroed parser may be closed. */
typedef struct xml_parser {
    job *job;
    input *input;
    const char *wanted; /* the records' path; NULL makes all of the document outline */
    gatherer gatherer;
    outline top;
    outline *current;
    uint64_t record_count;
    uint64_t fed_bytes;
    bool ended;

    uint64_t root_end;       /* the offset after the root's last tag */
    char *child_space;       /* the namespace of the root's first child; may be NULL */
    bool has_other_encoding; /* than UTF-8 */

    xmlParserCtxt *context;
    buffer block;
    size_t block_used;
    uint64_t expanded_bytes; /* by entities */
    bool after_return;       /* the latest CDATA ended with a carriage return */
    status result;
    error *err;
} xml_parser;

/* `is_recoded` says that the input is UTF-8 by now, whatever it declares. */
MUST_USE status xml_parser_open(xml_parser *self, job *owner, input *from, bool is_recoded,
                                error *err);
/* Parses some more: a few KiB, or only as far as the next tag's end. Sets `ended`. */
MUST_USE status xml_parser_step(xml_parser *self, bool by_tag, error *err);
uint64_t xml_parser_line(const xml_parser *self);
void xml_parser_close(xml_parser *self);

#endif
