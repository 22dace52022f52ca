/* The paths that a document's elements have, and which of them are its records. */
#ifndef INTO_CONVERTERS_XML_OUTLINE_H
#define INTO_CONVERTERS_XML_OUTLINE_H

#include "core/buffer.h"
#include "core/job.h"
#include "core/names.h"

/* All elements with one path. The top, which is zeroed at first, stands for the document. */
typedef struct outline {
    char *name; /* without a prefix, and as the document spells it */
    struct outline *parent;
    size_t depth;   /* 1 for the root */
    buffer members; /* pointers */
    name_index index;

    uint64_t count;
    uint64_t parent_count; /* the parent's `count` when the latest came */
    bool repeats;          /* within one parent */
    bool has_members;      /* attributes or elements */
    bool has_data;         /* attributes or text */
    bool is_marked;        /* it declares INTO_NAMESPACE */
    bool is_record;
} outline;

/* Counts one more element within the latest of `parent`. NULL if there is no memory. */
MUST_USE outline *outline_enter(outline *parent, const char *name);
void outline_release(outline *self);

/* Appends the path from the top, as in /rss/channel/item. */
void outline_path(const outline *self, buffer *to);
/* Whether the path is `wanted`, or ends with it if that does not start with a slash. */
bool outline_matches(const outline *self, const char *wanted);

/* The topmost element that repeats, and has members or is the root's only kind of child. `*out` is
 * NULL if there is none yet, and several are a failure that lists them. */
MUST_USE status outline_find_repeats(const outline *top, const outline **out, error *err);
/* The records of a whole document. `*out` is NULL if it is empty. */
MUST_USE status outline_choose(const outline *top, const outline **out, error *err);
/* The failure for a name that no element has. */
MUST_USE status outline_refuse_name(const outline *top, const char *wanted, error *err);
/* Tells of data that lies in no record. */
void outline_note_rest(const outline *top, job *owner);

#endif
