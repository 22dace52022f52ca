/* Pulls the elements of a workbook's part, in bounded memory. The parts use only the plainest XML,
 * and a general parser would take most of a conversion's time. Names are compared without their
 * prefixes, so the transitional and the strict namespaces are alike.
 *
 * A failure sticks: nothing more is found, and `result` has it. */
#ifndef INTO_CONVERTERS_XLSX_XML_H
#define INTO_CONVERTERS_XLSX_XML_H

#include "converters/archive/zip.h"

typedef struct xml_span {
    const char *text; /* NULL if there is none */
    size_t size;
} xml_span;

typedef struct xml_stream {
    job *owner;
    error *err; /* set it before each use */
    status result;
    const zip_member *member; /* NULL if the input is borrowed */
    input *input;
    buffer window; /* has a NUL and padding after it */
    uint64_t window_offset;
    size_t at;
    bool drained;
    size_t depth;
    /* The latest tag. Valid until the stream moves. */
    xml_span tag;
    xml_span name;
    bool is_empty; /* it ends with `/>`, and that end is still to be met */
} xml_stream;

/* Goes to the root element. Release the stream also after a failure. */
MUST_USE status xml_open(xml_stream *self, job *owner, const zip_directory *archive,
                         const zip_member *member, error *err);
/* The same, for XML that is in no archive. It borrows the input. */
MUST_USE status xml_open_input(xml_stream *self, job *owner, input *from, error *err);
void xml_release(xml_stream *self);

/* Goes to the next child of the open element that has this depth; false once that has ended. */
bool xml_child(xml_stream *self, size_t depth);
/* The same, for children of one name. */
bool xml_child_named(xml_stream *self, size_t depth, const char *name);
/* Goes past the end of the open element that has this depth. */
void xml_leave(xml_stream *self, size_t depth);
/* Appends the text of the element that was just entered, and goes past its end. */
void xml_text(xml_stream *self, buffer *to);
/* Reads on, so that the part's checksum is checked, and gives `result`. */
MUST_USE status xml_finish(xml_stream *self);
/* Records that the part is malformed. */
void xml_refuse(xml_stream *self, const char *what);

static inline bool span_is(xml_span self, const char *word) {
    return self.size == strlen(word) && self.text && !memcmp(self.text, word, self.size);
}

static inline bool xml_is(const xml_stream *self, const char *name) {
    return span_is(self->name, name);
}

/* With its colon; empty if there is none. */
static inline xml_span xml_prefix(const xml_stream *self) {
    return (xml_span){self->tag.text + 1, (size_t)(self->name.text - self->tag.text - 1)};
}

/* The place in the part of a byte in the window, and that of the stream. */
static inline uint64_t xml_offset_of(const xml_stream *self, const char *at) {
    return self->window_offset + (uint64_t)(at - self->window.data);
}

static inline uint64_t xml_offset(const xml_stream *self) {
    return self->window_offset + self->at;
}

/* These look at the start tag that was just entered. A value is as it is written. */
xml_span xml_attribute(const xml_stream *self, const char *name);
xml_span xml_namespace(const xml_stream *self);
bool xml_flag(const xml_stream *self, const char *name);
/* Gives `otherwise` unless the value is a whole number. */
uint32_t span_number(xml_span self, uint32_t otherwise);
/* Appends text with its references resolved. */
void xml_decode(xml_stream *self, xml_span text, buffer *to);

/* Excel writes characters that XML cannot hold as `_x000D_`. Resolves those from `start` on. */
void cell_text_unescape(buffer *text, size_t start);

#endif
