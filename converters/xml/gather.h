/* From the elements, attributes and text within records to a lane's branches. */
#ifndef INTO_CONVERTERS_XML_GATHER_H
#define INTO_CONVERTERS_XML_GATHER_H

#include "converters/markup/branch.h"

/* Each level may become a list of structs. */
#define LIMIT_RECORD_DEPTH (LIMIT_NESTING / 2 - 2)

/* A name as libxml2 gives it: equal strings have one address, for as long as the parser lives. */
typedef struct xml_name {
    const char *local;
    const char *prefix; /* these two may be NULL */
    const char *space;
} xml_name;

typedef struct xml_attribute {
    xml_name name;
    const char *value;
    size_t size;
} xml_attribute;

typedef struct open_element {
    branch *branch;
    size_t text_start; /* in the passage, of the text since the latest tag */
    size_t held_start; /* in `held` */
    bool has_members;
    bool has_elements;
    bool keeps_space;
    bool says_so; /* by an xml:space of its own */
} open_element;

/* Zeroed, with the first three set, it is ready. */
typedef struct gatherer {
    job *job;
    bool keeps_prefixes;
    markup_lane *lane;

    size_t depth; /* 0 between records */
    open_element open[LIMIT_RECORD_DEPTH];
    buffer held;         /* text that stood before or between the children of open elements */
    size_t quoted_start; /* the extent of CDATA in the latest text; the end is 0 without any */
    size_t quoted_end;
    buffer name;
    size_t added_count; /* occurrences, for the caller to reset */
    bool told_of_mixing;
    bool told_of_merging;
} gatherer;

/* Whether the attribute speaks of the document, and is no data: xml:space, xsi:type and the like.
 */
bool xml_is_instruction(const xml_name *name);
bool xml_is_blank(const char *text, size_t size);

MUST_USE status gather_start(gatherer *self, const xml_name *name, error *err);
MUST_USE status gather_attribute(gatherer *self, const xml_attribute *given, error *err);
void gather_text(gatherer *self, const char *text, size_t size, bool is_quoted);
MUST_USE status gather_end(gatherer *self, const xml_name *name, error *err);
void gatherer_release(gatherer *self);

#endif
