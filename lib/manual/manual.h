/* A program's help, its man page and its completions, all from its tables of options. */
#ifndef INTO_LIB_MANUAL_MANUAL_H
#define INTO_LIB_MANUAL_MANUAL_H

#include "core/buffer.h"
#include "core/options.h"

#define MANUAL_OPTION                                                                              \
    { "manual", OPTION_CHOICE, "man|bash|zsh|fish", "print the man page, or a shell's completions" }

typedef struct manual_usage {
    const char *word; /* of a subcommand; else NULL */
    const char *operands;
    const char *summary;
} manual_usage;

typedef struct manual_section {
    const char *title;
    const option_spec *options;
    const char *prefix; /* that each of them may also have, such as "from-"; else NULL */
} manual_section;

/* Borrows it all. Each list ends with a zeroed member. */
typedef struct manual {
    const char *program;
    const char *summary; /* follows the program's name, as a sentence without its full stop */
    const manual_usage *usages;
    const char *examples; /* lines */
    const manual_section *sections;
    const char *closing; /* lines */
    const char *see_also;
    const char *formats; /* the words for a FORMAT, with bars between; may be NULL */
} manual;

/* `style` is a choice of MANUAL_OPTION, or NULL for --help. */
void manual_write(const manual *self, const char *style, buffer *out);
/* lib/manual/completions.c */
void manual_write_completions(const manual *self, const char *name, buffer *out);

#endif
