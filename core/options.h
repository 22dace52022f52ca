/* Named settings, and the description of those that a format or the program knows. */
#ifndef INTO_CORE_OPTIONS_H
#define INTO_CORE_OPTIONS_H

#include "core/error.h"

typedef enum option_kind {
    OPTION_TEXT,
    OPTION_FLAG,      /* true or false; `--NAME` and `--no-NAME` on the command line */
    OPTION_COUNT,     /* a whole number from 0 */
    OPTION_SIZE,      /* bytes, with K, M or G for powers of 1024 */
    OPTION_CHARACTER, /* one ASCII character, or a name such as `tab` */
    OPTION_CHOICE,    /* one of the words of `value`, which has bars between them */
} option_kind;

/* A row of the table of options. Lists of them end with a row without a name. */
typedef struct option_spec {
    const char *name;
    option_kind kind;
    const char *value; /* what help shows after the name */
    const char *help;
    bool repeats;
} option_spec;

/* Such an option stands for `*` when it has no value. */
static inline bool option_may_stand_alone(const option_spec *spec) {
    return spec->value && *spec->value == '[' && spec->value[strlen(spec->value) - 1] == ']';
}

typedef struct option {
    char *name;
    char *value;
} option;

/* Owns its text. A zeroed list is empty and ready. */
typedef struct options {
    option *items;
    size_t count;
} options;

MUST_USE status options_add(options *list, const char *name, const char *value, error *err);
/* Adds the value in the plain form that the getters below read, or refuses it. */
MUST_USE status options_add_checked(options *list, const option_spec *spec, const char *value,
                                    error *err);
/* Whether it is one of the words, which have bars between them. */
bool is_choice(const char *choices, const char *text);
void options_release(options *list);

/* Each gives the last value under that name, or `otherwise`. */
const char *option_text(const options *list, const char *name, const char *otherwise);
bool option_flag(const options *list, const char *name, bool otherwise);
uint64_t option_number(const options *list, const char *name, uint64_t otherwise);
/* Whether the option was given, with this value. */
bool option_is(const options *list, const char *name, const char *value);

#endif
