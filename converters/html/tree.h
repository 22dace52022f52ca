/* Gumbo's tree of some HTML, in memory that is charged to the job. */
#ifndef INTO_CONVERTERS_HTML_TREE_H
#define INTO_CONVERTERS_HTML_TREE_H

#include <gumbo.h>

#include "core/buffer.h"
#include "core/job.h"

typedef struct html_tree {
    const GumboNode *root; /* points into the text */
    buffer blocks;
} html_tree;

/* Fills a zeroed tree from text that has a NUL after it. If the page goes on, the tree holds only
 * as far as the start of its last row. Release it also after a failure. */
MUST_USE status html_tree_parse(html_tree *self, const job *owner, const char *text, size_t size,
                                bool goes_on, error *err);
void html_tree_release(html_tree *self);

static inline bool html_is(const GumboNode *node, GumboTag tag) {
    return node->type == GUMBO_NODE_ELEMENT && node->v.element.tag == tag &&
           node->v.element.tag_namespace == GUMBO_NAMESPACE_HTML;
}

/* Both give NULL if there is none. What a template holds is no part of the page. */
const GumboNode *html_first_child(const GumboNode *node);
const GumboNode *html_next_sibling(const GumboNode *node);
/* The next node within `top` in the page's order, with or without looking into `node`. Pages nest
 * without limit, so nothing that walks them recurses. */
const GumboNode *html_next(const GumboNode *node, const GumboNode *top, bool descends);
/* NULL if the node is no element, or lacks it. */
const char *html_attribute(const GumboNode *node, const char *name);

#endif
