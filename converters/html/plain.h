/* The rows of a long table are mostly so plain that HTML5 has nothing to mend in them. Their tree
 * is made here, in a small part of the time that gumbo takes. */
#ifndef INTO_CONVERTERS_HTML_PLAIN_H
#define INTO_CONVERTERS_HTML_PLAIN_H

#include "converters/html/tree.h"

/* The tree that gumbo would give for the start of a table that goes on after the text, as far as
 * its last row's start tag; NULL unless all of it is plain. A NUL follows the text. It allocates
 * through `memory`, which must not fail. */
const GumboNode *html_parse_plain(const GumboOptions *memory, const char *text, size_t size);

#endif
