/* Lines that end in LF, CRLF or CR, in any mix. */
#ifndef INTO_CONVERTERS_LINES_LINE_H
#define INTO_CONVERTERS_LINES_LINE_H

#include "converters/text/window.h"
#include "core/options.h"
#include "core/utf8.h"

/* Without its ending. */
typedef struct line {
    const char *start;
    const char *end;
} line;

static inline size_t line_size(line self) {
    return (size_t)(self.end - self.start);
}

/* Takes the line at `*at`, which is before `end`. The text needs padding. */
static inline line line_take(const char **at, const char *end) {
    line out = {*at, *at};
    for (uint32_t found = 0; !found && out.end < end;
         out.end += found ? __builtin_ctz(found) : 16) {
        bytes16 bytes = bytes16_load(out.end);
        found = bytes16_mask((bytes16)((bytes == '\n') | (bytes == '\r')));
    }
    out.end = SMALLER(out.end, end);
    *at = out.end == end
              ? end
              : out.end + 1 + (*out.end == '\r' && out.end + 1 < end && out.end[1] == '\n');
    return out;
}

static inline line line_trim(line self) {
    while (self.start < self.end && *self.start == ' ')
        self.start++;
    while (self.start < self.end && self.end[-1] == ' ')
        self.end--;
    return self;
}

/* DOS ends a file with Ctrl-Z, and printers start a page with a form feed. */
static inline bool line_is_blank(line self) {
    return self.start + strspn(self.start, " \t\f\x1A") >= self.end;
}

/* Fits window_next(). */
status lines_cut(void *context, const passage *from, bool ended, cut *out, error *err);
/* What follows the byte-order mark and as many lines as the option "skip-lines" says. */
MUST_USE status lines_find_start(const job *owner, input *from, const options *given, extent *out,
                                 error *err);

#endif
