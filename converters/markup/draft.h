/* What the writers of markup share: rows between a head and a tail, or within an existing file. */
#ifndef INTO_CONVERTERS_MARKUP_DRAFT_H
#define INTO_CONVERTERS_MARKUP_DRAFT_H

#include "converters/text/encoding.h"
#include "core/simd.h"

/* The first member of a writer's state. Its lane is a buffer, which `encode` fills. */
typedef struct draft {
    writing *context;
    recoding recoding;
    buffer head;
    buffer tail;
    /* When appending, head, rows and tail take the place of the bytes between these two. */
    uint64_t kept_bytes;
    uint64_t resumed_at;
    field columns;   /* the names of a table that is appended to, if the format has them */
    size_t *sources; /* for each column that is written, the batch's, or NAME_ABSENT */
    size_t column_count;
    bool begun;
} draft;

MUST_USE status draft_open(draft *self, writing *context, error *err);
/* The name by which the document declares its encoding. */
const char *draft_encoding(const draft *self);
/* Sets `sources`, by name if there are `columns`. */
MUST_USE status draft_match(draft *self, const field *schema, error *err);

/* Appends one cell. Its text is padded, or NULL for a null. */
typedef status cell_writer(buffer *to, const char *text, size_t size, error *err);
/* Fills the lane with flat rows, each between `before` and `after`. */
MUST_USE status draft_encode(const draft *self, buffer *lane, batch *rows, const char *before,
                             cell_writer *put, const char *after, error *err);

/* These fit writer_ops. */
status draft_write(void *state, void *lane, batch *rows, error *err);
status draft_finish(void *state, error *err);
void draft_release(void *lane);
void draft_close(void *state);

#define DRAFT_WRITER(state, opening, starting, encoding, closing)                                  \
    {                                                                                              \
        .state_size = sizeof(state), .lane_size = sizeof(buffer), .open = (opening),               \
        .start = (starting), .encode = (encoding), .write = draft_write, .finish = draft_finish,   \
        .release = draft_release, .close = (closing)                                               \
    }

/* Copies padded text up to the first byte that markup may have to escape or refuse: a control
 * character, one of &<>" or the start of U+FFFF and its neighbours. Returns how many it copied. */
static ALWAYS_INLINE size_t copy_harmless(char *to, const char *text, size_t size) {
    for (size_t done = 0; done < size; done += 16) {
        bytes16 block = bytes16_load(text + done);
        memcpy(to + done, &block, 16);
        uint32_t marks = bytes16_mask((bytes16)((block < ' ') | ((block | 4) == '&') |
                                                ((block | 2) == '>') | (block == 0xEF)));
        if (marks)
            return SMALLER(done + (size_t)__builtin_ctz(marks), size);
    }
    return size;
}

typedef enum escaping {
    ESCAPE_XML_TEXT,
    ESCAPE_XML_ATTRIBUTE,
    ESCAPE_HTML, /* a line feed becomes <br> */
} escaping;

/* Appends padded text. A character that the format cannot hold is STATUS_UNFIT. */
MUST_USE status markup_escape(buffer *to, const char *text, size_t size, escaping how, error *err);
/* The same for a C string, which needs no padding. */
MUST_USE status markup_escape_string(buffer *to, const char *text, escaping how, error *err);

#endif
