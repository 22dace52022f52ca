/* Where the columns of fixed-width text lie. Positions count characters, from 0. */
#ifndef INTO_CONVERTERS_LINES_WIDTHS_H
#define INTO_CONVERTERS_LINES_WIDTHS_H

#include "converters/lines/line.h"

#define LIMIT_LINE_CHARACTERS 1000000
/* The end of a last column that takes the rest of the line. */
#define OPEN_END SIZE_MAX

typedef struct stretch {
    size_t start;
    size_t end;
} stretch;

/* Zeroed is empty and ready. */
typedef struct fixed_layout {
    buffer stretches; /* in order; what lies between them is filler */
    size_t line_end;  /* after the last of them and any filler */
    field columns;    /* only their names count */
    bool is_named;    /* by the user */
    bool has_header;
    extent records;
} fixed_layout;

static inline size_t fixed_count(const fixed_layout *self) {
    return self->stretches.size / sizeof(stretch);
}

static inline stretch *fixed_at(const fixed_layout *self, size_t index) {
    return (stretch *)self->stretches.data + index;
}

/* Reads the value of --widths, such as `id:6,-2,name:*`. */
MUST_USE status widths_parse(fixed_layout *self, const char *text, error *err);
/* Appends them in that form, without names. */
void widths_format(const fixed_layout *self, buffer *to);
/* Finds what the options leave open. Without widths, that takes a look at every line. */
MUST_USE status fixed_detect(fixed_layout *self, job *owner, input *from, const options *given,
                             error *err);
void fixed_layout_release(fixed_layout *self);

/* Walks along a line, whose characters may have several bytes. */
typedef struct line_walk {
    line rest;
    size_t position;
    bool is_ascii;
} line_walk;

static inline line_walk walk_start(line text) {
    return (line_walk){text, 0, utf8_count(text.start, line_size(text)) == line_size(text)};
}

/* Goes on to that position, or to the end of the line. */
static inline const char *walk_to(line_walk *self, size_t position) {
    line *rest = &self->rest;
    if (self->is_ascii)
        rest->start += SMALLER(position - self->position, line_size(*rest));
    for (; !self->is_ascii && self->position < position && rest->start < rest->end;
         self->position++)
        for (rest->start++; rest->start < rest->end && (*rest->start & 0xC0) == 0x80;)
            rest->start++;
    self->position = position;
    return rest->start;
}

/* The text of a stretch that is still ahead, without its padding. */
static inline line walk_take(line_walk *self, stretch wanted) {
    const char *start = walk_to(self, wanted.start);
    return line_trim((line){start, walk_to(self, wanted.end)});
}

#endif
