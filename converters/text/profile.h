/* The evidence of a whole table: a tree with a node for each column, member and list item. */
#ifndef INTO_CONVERTERS_TEXT_PROFILE_H
#define INTO_CONVERTERS_TEXT_PROFILE_H

#include "converters/text/evidence.h"
#include "graph/stage.h"

/* Nested objects with more different keys than this are data, not columns: they become json. */
#define LIMIT_MEMBERS 1000

/* In markup, one record does not show what is a list or a struct, so that is evidence too. */
enum {
    SHAPE_ELEMENT = 1 << 0,  /* a struct if it has members; `evidence` is that of its own text */
    SHAPE_REPEATED = 1 << 1, /* a list of whatever it is otherwise */
    SHAPE_TEXT = 1 << 2,     /* it has text, which in a struct is the last member, "value" */
    SHAPE_WRAPPER = 1 << 3,  /* it stands for its one member */
    SHAPE_CELL = 1 << 4,     /* it cannot repeat, so a list in it is JSON text */
};

/* A zeroed profile is empty and ready. Nodes never move. */
typedef struct profile {
    char *name;
    size_t name_size;
    evidence evidence;
    unsigned shape;
    struct profile **members; /* in the order in which they first came */
    size_t member_count;
    name_index index;
    struct profile *item;
    uint64_t stamp; /* free for a reader's use */
} profile;

/* Both find or add the node. NULL if there is no memory. */
MUST_USE profile *profile_member(profile *self, const char *name, size_t size);
MUST_USE profile *profile_item(profile *self);
/* Sets `*changed` if the schema may differ now. */
MUST_USE status profile_merge(profile *self, const profile *more, bool *changed, error *err);
void profile_release(profile *self);

/* Whether the records are rows of columns. If not, the table has the one column "value". */
static inline bool profile_has_columns(const profile *root) {
    return !(root->evidence.seen & ~SEEN_OBJECT);
}

/* Fills a zeroed schema, minding the context's pins and hints, and marks the pinned nodes. */
MUST_USE status profile_decide(profile *root, syntax written, const reading *context, field *schema,
                               error *err);

#endif
